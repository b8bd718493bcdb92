"""Against exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

import modelspec
from modelspec.numerics.least_squares import Problem, least_squares
from modelspec.numerics.matrix import Coded, Matrix, of_array


def exact(x, y):
    """The coefficients and the residual sum of squares, by Gauss-Jordan on the normal equations."""
    table = np.array([[Fraction(value) for value in row] for row in np.column_stack([x, y]).tolist()])
    gram = table.T @ table
    for k in range(x.shape[1]):
        gram[k] /= gram[k, k]
        for row in set(range(len(gram))) - {k}:
            gram[row] -= gram[row, k] * gram[k]
    return gram[:-1, -1].astype(float), float(gram[-1, -1])


RANDOM = np.random.default_rng(5)
T = RANDOM.uniform(-9, -3, 80)
PROBLEMS = {
    "ordinary": RANDOM.normal(size=(80, 3)),
    "timestamps": np.column_stack([1.7e9 + np.arange(80.0), RANDOM.normal(size=80)]),
    "nanoseconds": 1.7e18 + 1e9 * RANDOM.uniform(size=(80, 1)),
    "years squared": np.column_stack([(1950 + np.arange(80.0)) ** k for k in (1, 2, 3)]),
    "tenth degree": T[:, None] ** np.arange(1, 11),
    "tiny and huge": RANDOM.normal(size=(80, 2)) * [1e-60, 1e60],
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_digit_that_the_data_hold(name):
    x = np.column_stack([np.ones(80), PROBLEMS[name]])
    y = np.sin(np.arange(80)) + np.arange(80) / 40
    coefficients, rss = exact(x, y)
    fit = least_squares(Problem(of_array(x, intercept=True), y))
    np.testing.assert_allclose(fit.coefficients[0], coefficients, rtol=1e-13)
    assert fit.rss[0] == pytest.approx(rss, rel=1e-12)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("levels", [3, 40])
def test_factors_and_weights_in_many_blocks(intercept, levels):
    random, n = np.random.default_rng(6), 60_000
    factors = [Coded(random.integers(k, size=n), np.eye(k, k - 1, -1)) for k in (levels, 4)]
    matrix = Matrix(n, intercept, (random.normal(5, 1, n), *factors, random.normal(size=n)))
    y, weights = random.normal(size=n), random.uniform(1, 2, n)
    x = matrix.dense() * np.sqrt(weights)[:, None]
    fit = least_squares(Problem(matrix, y, weights))
    np.testing.assert_allclose(fit.coefficients[0], np.linalg.lstsq(x, y * np.sqrt(weights))[0], rtol=1e-8)
    np.testing.assert_allclose(fit.bread[0].matrix, np.linalg.inv(x.T @ x), rtol=1e-6, atol=1e-16)


def test_the_later_of_dependent_columns_is_left_out_as_in_r():
    a, b, c = np.random.default_rng(7).normal(size=(3, 30))
    x = np.column_stack([np.ones(30), a, np.full(30, 0.1), b, 1e6 * (a - b), c, 2 * c + 1])
    fit = least_squares(Problem(of_array(x, intercept=True), a * c))
    assert np.isnan(fit.coefficients[0]).tolist() == [False, False, True, False, True, False, True]
    np.testing.assert_allclose(fit.coefficients[0, [0, 1, 3, 5]], exact(x[:, [0, 1, 3, 5]], a * c)[0], rtol=1e-12)


@pytest.mark.parametrize("se", ["classical", "hc3"])
def test_the_origin_of_a_timestamp_changes_no_slope_or_standard_error(se):
    data = {"t": np.arange(50.0), "y": np.sin(np.arange(50))}
    plain, shifted = (modelspec.run(f"y ~ I(t + {k}), se={se}", data).tables["estimates"] for k in (0, 1.7e9))
    assert shifted[["estimate", "se"]].iloc[1].tolist() == pytest.approx(plain[["estimate", "se"]].iloc[1], rel=1e-11)


def test_an_exact_fit_has_no_p_values():
    result = modelspec.run("y ~ x", {"x": np.arange(9) / 7, "y": 1 + np.arange(9) * 0.3})
    assert result.tables["estimates"]["estimate"].tolist() == pytest.approx([1, 2.1])
    assert result.tables["estimates"]["p"].isna().all()
    assert "exact" in result.notes[0]


@pytest.mark.parametrize(("gap", "aliased"), [(0, True), (1e-6, False)])
def test_a_column_constant_within_many_levels_is_aliased_only_if_exactly_so(gap, aliased):
    random = np.random.default_rng(8)
    codes, (x, y, noise) = random.integers(60, size=900), random.normal(size=(3, 900))
    matrix = Matrix(900, True, (Coded(codes, np.eye(60, 59, -1)), np.sin(codes) + gap * noise, x))
    b = least_squares(Problem(matrix, y)).coefficients[0]
    assert np.flatnonzero(np.isnan(b)).tolist() == [60] * aliased
    np.testing.assert_allclose(b[-1], np.linalg.lstsq(matrix.dense()[:, ~np.isnan(b)], y)[0][-1], rtol=1e-8)


@pytest.mark.parametrize("se", ["hc0", "hc3", "cluster(c)"])
def test_sandwiches_over_many_levels_equal_their_definition(se):
    random, g = np.random.default_rng(9), np.arange(600) % 60
    data = {"g": g, "c": random.integers(30, size=600), "x": random.normal(size=600), "y": random.normal(size=600)}
    x = np.column_stack([np.ones(600), data["x"], np.eye(60, 59, -1)[g]])
    effect = np.linalg.pinv(x)
    pulls = effect * (data["y"] - x @ effect @ data["y"]) / (1 - (se == "hc3") * np.diag(x @ effect))
    if se == "cluster(c)":
        pulls = pulls @ np.eye(30)[data["c"]] * np.sqrt(30 / 29 * 599 / (600 - 61))
    found = modelspec.run(f"y ~ x + factor(g), se={se}", data).tables["estimates"]["se"]
    np.testing.assert_allclose(found, np.linalg.norm(pulls, axis=1), rtol=1e-8)
