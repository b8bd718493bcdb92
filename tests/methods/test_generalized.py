"""What R's numbers do not show of likelihood models: separation, hard data, strata, and passes over many rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import modelspec
from modelspec.data import batched
from modelspec.data.frames import from_frame


def sample(seed, n, slope=1.0, levels=3):
    random = np.random.default_rng(seed)
    x, g = random.normal(size=n), random.permutation(n) % levels
    eta = slope * x + random.normal(size=levels)[g]
    return pd.DataFrame(
        {
            "x": x,
            "g": [f"g{level:02}" for level in g],
            "won": (eta + random.logistic(size=n) > 0).astype(int),
            "visits": random.poisson(np.exp(np.minimum(eta / 2 - 1 + random.normal(size=n), 5))),
            "grade": np.digitize(eta + random.logistic(size=n), [-1, 1]),
        }
    )


def matrix(data):
    return np.column_stack([np.ones(len(data)), pd.get_dummies(data["g"], drop_first=True), data["x"]]).astype(float)


def numbers(spec, data, columns=("estimate", "se")):
    return modelspec.run(spec, data).tables["estimates"][list(columns)].to_numpy(dtype=float)


def free_to_run(rising, level=None):
    """By linear programming, the coordinates of directions d with rising @ d >= 0 and level @ d == 0."""

    def reach(goal):
        zeros = None if level is None else np.zeros(len(level))
        return -optimize.linprog(-goal, -rising, np.zeros(len(rising)), level, zeros, bounds=(-1, 1)).fun

    return [max(reach(axis), reach(-axis)) > 1e-7 for axis in np.eye(rising.shape[1])]


def cone(kind, data):
    """The directions along which no row's likelihood falls."""
    x, grade = matrix(data), data["grade"].to_numpy()
    if kind.startswith("won"):
        return (x * (2 * data[["won"]].to_numpy() - 1),)
    if kind.startswith("visits"):
        return -x[data["visits"] == 0], x[data["visits"] > 0]
    if kind.startswith("factor"):
        later = np.eye(3)[:, 1:]
        return (np.array([np.kron(later[y] - other, row) for y, row in zip(grade, x, strict=True) for other in later]),)
    rows, cut = list(zip(grade, x[:, 1:], strict=True)), np.eye(2)
    return (np.array([[*-r, *cut[y]] for y, r in rows if y < 2] + [[*r, *-cut[y - 1]] for y, r in rows if y > 0]),)


@pytest.mark.parametrize(
    "spec",
    [
        *(f"won ~ g + x, family=binomial({link})" for link in ("logit", "probit", "cloglog", "cauchit")),
        "visits ~ g + x, family=poisson",
        "visits ~ g + x, family=negbin",
        "factor(grade) ~ g + x",
        "ordered(grade) ~ g + x",
    ],
)
def test_the_infinite_coefficients_are_those_that_linear_programming_finds(spec):
    separated = []
    for data in (sample(seed, n, slope=2) for seed, n in enumerate([9, 12, 15, 60] * 4)):
        if data["grade"].nunique() == 3 and data["visits"].any():
            result, wanted = modelspec.run(spec, data), free_to_run(*cone(spec, data))
            for column in ("estimate", "se", "p"):
                assert result.tables["estimates"][column].isna().tolist() == wanted
            assert ("separation" in " ".join(result.notes)) == any(wanted)
            separated.append(any(wanted))
    assert 0 < sum(separated) < len(separated)


@pytest.mark.parametrize("spec", ["won ~ x + g", "visits ~ x + g, family=poisson", "won ~ x + g, se=hc0"])
def test_finite_coefficients_are_those_of_the_rows_that_are_not_separated(spec):
    data = sample(1, 90)
    data.loc[data["g"] == "g02", ["won", "visits"]] = 0
    assert numbers(spec, data)[:3] == pytest.approx(numbers(spec, data[data["g"] != "g02"]), rel=1e-6)


def test_an_infinite_coefficient_has_one_finite_profile_bound():
    data = {"k": [4, 8], "n": [10, 8], "g": ["a", "b"]}
    lower, upper = numbers("k of n ~ g, family=binomial, test=lrt", data, ("lower", "upper"))[1]

    def deviance(a, b):
        return -2 * special.log_expit([a, -a, a + b]) @ [4, 6, 8]

    excess = optimize.minimize_scalar(deviance, args=(lower,)).fun - deviance(special.logit(0.4), 100)
    assert (excess, upper) == (pytest.approx(special.chdtri(1, 0.05)), np.inf)


def test_firth_adds_a_half_to_each_cell_of_a_saturated_table():
    found = numbers("k of n ~ g, method=firth", {"k": [0, 7], "n": [9, 7], "g": ["a", "b"]})[:, 0]
    assert found == pytest.approx([np.log(0.5 / 9.5), np.log(7.5 / 0.5 * 9.5 / 0.5)])


@pytest.mark.parametrize("wild", [1e3, 99_999_999])
def test_a_wild_value_that_is_predicted_perfectly_is_not_separation(wild):
    data = sample(2, 60)
    more = pd.concat([data, pd.DataFrame({"x": [wild], "won": [1]})])
    assert numbers("won ~ x", more) == pytest.approx(numbers("won ~ x", data), rel=1e-6)


@pytest.mark.parametrize(
    "spec", ["won ~ x * g", "won ~ x * g, se=hc3", "won ~ x * g, method=firth", "factor(grade) ~ x * g"]
)
def test_slopes_on_timestamps_do_not_depend_on_the_epoch(spec):
    data = sample(3, 200)
    data["x"] = (100 * data["x"]).round()
    assert numbers(spec, data.assign(x=data["x"] + 1.7e9))[-2:] == pytest.approx(numbers(spec, data)[-2:], rel=1e-6)


@pytest.mark.parametrize(("rows", "levels"), [(40_000, 3), (3_000, 40)], ids=["from a pilot", "by level"])
def test_large_fits_solve_the_score_equations(rows, levels):
    data = sample(4, rows, levels=levels)
    x, (b, se) = matrix(data), numbers("won ~ g + x", data).T
    p = special.expit(x @ b)
    covariance = np.linalg.inv((x.T * p * (1 - p)) @ x)
    assert np.abs(covariance @ x.T @ (data["won"] - p) / se).max() < 1e-6
    assert se == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-6)


@pytest.mark.parametrize(("nudge", "aliased"), [(0, True), (1e-6, False)])
def test_among_many_levels_a_column_is_aliased_only_if_it_is_so_exactly(nudge, aliased):
    data = sample(11, 3000, levels=40)
    data["size"] = np.sqrt(data["g"].str[1:].astype(int)) + nudge * data["grade"]
    found = numbers("won ~ g + x + size", data)
    assert np.isnan(found[-1, 0]) == aliased
    assert found[-2] == pytest.approx(numbers("won ~ g + x" + " + grade" * (not aliased), data)[40], rel=1e-6)


class Parts:
    """A table in batches of 40 rows."""

    def __init__(self, data):
        self.data, self.names, self.rows = data, list(data), len(data)

    def first(self, names):
        return from_frame(self.data[:40][list(names)])

    def map(self, names, work):
        frames = (self.data[start : start + 40][list(names)] for start in range(0, self.rows, 40))
        return (work(iter([batched.Batch("", from_frame(frame))])) for frame in frames)


@pytest.mark.parametrize(
    "spec",
    [
        "won ~ x + g + I(2 * x), se=hc3, standardize=TRUE",
        "won ~ x | g, test=lrt",
        "won ~ x + g, method=firth",
        "won of grade + 1 ~ x, freq=visits, se=cluster(g)",
        "visits ~ g + offset(x / 2), family=negbin",
        'visits * (g != "g01") ~ g + x, family=quasipoisson',
        "visits + 1 ~ x, family=gamma, weights=1 + grade",
        "factor(grade) ~ x + g, se=hc1",
        "ordered(grade) ~ g + offset(x)",
    ],
)
def test_streamed_rows_give_the_fit_of_rows_in_memory(spec, monkeypatch):
    data, session = sample(5, 200).sort_values("g"), modelspec.Session()
    whole = modelspec.run(spec, data)
    monkeypatch.setattr(batched, "COMFORTABLE", 0)
    monkeypatch.setattr(batched.Batched, "__getitem__", lambda self, name: pytest.fail(f"{name} was loaded whole"))
    session._workspace.tables["data"] = batched.Batched(Parts(data))
    streamed = session.run(spec)
    for name, table in whole.tables.items():
        pd.testing.assert_frame_equal(streamed.tables[name], table, rtol=1e-6)


@pytest.mark.parametrize("response", ["factor(grade)", "ordered(grade)"])
def test_a_stratum_without_an_outcome_is_fitted_to_the_others(response):
    data = sample(6, 300)
    data = data[(data["g"] != "g00") | (data["grade"] != 1)]
    result = modelspec.run(f"{response} ~ x | g", data)
    rows = [row for row in result.to_dict()["tables"]["estimates"] if row["stratum"] == {"g": "g00"}]
    slope = [row["estimate"] for row in rows if row["term"] in ("x", "2:x")]
    assert slope == pytest.approx(numbers("(grade == 2) ~ x", data[data["g"] == "g00"])[1:, 0])
    assert "No case has the outcome '1'" in result.notes[0]


@pytest.mark.parametrize("response", ["factor(grade)", "ordered(grade)"])
def test_a_stratum_without_the_reference_level_estimates_slopes_alone(response):
    data = sample(7, 400).assign(site=np.arange(400) % 2)
    data = data[(data["g"] != "g00") | (data["site"] == 0)]
    rows = modelspec.run(f"{response} ~ g + x | site", data).to_dict()["tables"]["estimates"]
    known = {row["term"][-1] for row in rows if row["stratum"] == {"site": "1"} and row["estimate"] is not None}
    assert known == {"x"}


def test_counts_without_overdispersion_have_an_infinite_theta():
    data = sample(8, 80)
    assert "theta is infinite" in modelspec.run("won ~ x, family=negbin", data).notes[0]
    assert numbers("won ~ x, family=negbin", data) == pytest.approx(numbers("won ~ x, family=poisson", data))


def test_an_exact_fit_has_no_tests():
    found = numbers("exp(1 + x) ~ x, family=gamma(log)", sample(9, 20), ("estimate", "p"))
    assert found[:, 0] == pytest.approx([1, 1])
    assert np.isnan(found[:, 1]).all()


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("(x > 0) ~ x, family=binomial(log)", "did not converge: the log link drives a probability to 1"),
        ('visits * (g != "g01") ~ g, family=poisson(identity)', "did not converge: the identity link"),
        ("visits ~ x, family=gamma", "needs positive values"),
        ("visits + 2 ~ x, family=binomial", "needs shares from 0 to 1"),
        ("x ~ g, family=poisson", "needs counts from 0"),
        ("won of 1 ~ x, family=poisson", "offset"),
        ("(x > 9) ~ x", "No case"),
        ("won ~ x, family=binomial(sqrt)", "not a choice"),
        ("won ~ x, test=lrt, se=hc0", "Keep one"),
        ("factor(grade) ~ x, se=hc3", "leverages"),
        ("ordered(grade) ~ 0 + x", "thresholds"),
    ],
)
def test_refusals(spec, words):
    with pytest.raises(modelspec.Error, match=words):
        modelspec.run(spec, sample(10, 60))
