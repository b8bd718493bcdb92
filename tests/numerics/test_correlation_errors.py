"""The sandwich variance of a correlation."""

import numpy as np
import pytest

import modelspec
from modelspec.numerics.correlation_errors import sandwich_factor, score_variance
from modelspec.numerics.ranks import rank

OPTIONS = ["robust=trim", "robust=huber", "robust=rank", "method=kendall"]


def test_it_is_the_sum_of_squared_derivatives_by_each_rows_weight():
    scores = np.random.default_rng(0).exponential(size=(3, 30)).cumsum(axis=0)
    scores -= scores.mean(axis=1, keepdims=True)

    def z(weights):
        covariance = np.cov(scores, aweights=weights)
        sd = np.sqrt(covariance.diagonal())
        return np.arctanh((covariance / np.outer(sd, sd))[np.triu_indices(3, 1)])

    slopes = np.array([(z(1 + step) - z(1 - step)) / 2e-5 for step in 1e-5 * np.eye(30)])
    assert sandwich_factor(scores)[0] == pytest.approx(30 * (slopes**2).sum(axis=0), rel=1e-6)


@pytest.mark.parametrize("option", OPTIONS)
def test_resistant_correlations_cover_under_unequal_spread(option):
    x, error = np.random.default_rng(1).normal(size=(2, 20_000))
    spec = f"simulate ~ x + y, {option}, n=100, reps=3000"
    assert 0.93 < modelspec.run(spec, {"x": x, "y": x / 2 + error * abs(x)}).tables["rates"]["coverage"][0] < 0.98


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_strong_correlation_is_covered_in_small_samples_with_outliers(option, sign):
    random = np.random.default_rng(2)
    x, error = random.normal(size=(2, 20_000)) * np.where(random.random((2, 20_000)) < 0.1, 10, 1)
    found = modelspec.run(f"simulate ~ x + y, {option}, n=20, reps=3000", {"x": x, "y": sign * 2.5 * x + error})
    assert found.tables["rates"]["coverage"][0] > 0.93


def by_pairs(x, y):
    """The squared derivatives of tau-b by each case's weight, times its squared denominator."""
    a, b = (np.sign(np.subtract.outer(each, each)) for each in (x, y))

    def tau(w):
        return w @ (a * b) @ w / np.sqrt((w @ a**2 @ w) * (w @ b**2 @ w))

    slopes = np.array([(tau(1 + step) - tau(1 - step)) / 2e-5 for step in 1e-5 * np.eye(len(x))])
    return slopes @ slopes * (a**2).sum() * (b**2).sum() / 4


@pytest.mark.parametrize("digits", [9, 0])
def test_kendalls_variance_is_exact_in_small_cells(digits):
    random = np.random.default_rng(3)
    cells = random.permutation(np.arange(70).repeat(random.integers(8, 17, 70)))
    x, y = random.normal(size=(2, len(cells))).cumsum(axis=0).round(digits)
    counts = random.integers(1, 3, len(cells))
    found = score_variance(rank(x, cells, 70, counts * 1.0), rank(y, cells, 70, counts * 1.0), counts * 1.0)
    x, y, cells = (each.repeat(counts) for each in (x, y, cells))
    assert found == pytest.approx([by_pairs(x[cells == k], y[cells == k]) for k in range(70)], rel=1e-6)


def test_kendalls_variance_changes_little_with_classes_and_not_at_all_with_strata():
    x, y = np.random.default_rng(4).normal(size=(2, 1040)).cumsum(axis=0)
    assert score_variance(rank(x[:200]), rank(y[:200])) == pytest.approx(by_pairs(x[:200], y[:200]), rel=0.05)
    cells = np.zeros(len(x), dtype=np.intp)
    with np.errstate(invalid="ignore"):
        stacked = score_variance(rank(x, cells, 2), rank(y, cells, 2))
    assert score_variance(rank(x), rank(y)) == pytest.approx(stacked[0])


@pytest.mark.parametrize("principle", ["trim", "huber"])
def test_the_error_of_the_bounds_is_counted_under_skew(principle):
    x, error = np.random.default_rng(5).lognormal(size=(2, 20_000))
    found = modelspec.run(f"simulate ~ x + y, robust={principle}, n=150, reps=2000", {"x": x, "y": error - 1.3 * x})
    assert 0.93 < found.tables["rates"]["coverage"][0] < 0.98
