"""What each robust regression promises: equivariance, breakdown, coverage, and sense on awkward data."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec

SEARCHED = ("lts", "lta", "lms", "deepest")
METHODS = (*SEARCHED, "lad", "huber", "mm", "gm", "theil_sen", "skipped")
every_method = pytest.mark.parametrize("method", METHODS)


def table(n=41, seed=0):
    random = np.random.default_rng(seed)
    x, z, error = random.normal(size=(3, n))
    return pd.DataFrame({"x": x, "z": z, "y": 1 + 2 * x - z + 0.5 * error, "g": random.choice(list("abcd"), n)})


def fit(formula, method, data, options=""):
    return modelspec.run(f"{formula}, method={method}{', boot=none' * (method in SEARCHED)}{options}", data)


def estimates(formula, method, data, column="estimate"):
    return fit(formula, method, data).tables["estimates"][column].to_numpy(dtype=float)


@every_method
def test_is_regression_and_scale_equivariant(method):
    data = table(25)
    moved = data.assign(y=-3e6 * data.y + 7 - 2e6 * data.x, x=data.x / 1000)
    b = estimates("y ~ x", method, data)
    assert estimates("y ~ x", method, moved) == pytest.approx([7 - 3e6 * b[0], (-3e6 * b[1] - 2e6) * 1000], rel=1e-6)


@pytest.mark.parametrize("method", ["lts", "lta", "lms", "lad", "huber", "mm", "gm"])
def test_is_affine_equivariant(method):
    data = table(25)
    b = estimates("y ~ x + z", method, data)
    mixed = estimates("y ~ I(x + z + 100) + I(x - 2 * z)", method, data)
    assert [mixed[0] + 100 * mixed[1], mixed[1] + mixed[2], mixed[1] - 2 * mixed[2]] == pytest.approx(b, rel=1e-5)


@pytest.mark.parametrize(
    ("method", "share"),
    {
        "lts": 0.24,
        "lta": 0.24,
        "lms": 0.45,
        "mm": 0.45,
        "gm": 0.2,
        "skipped": 0.24,
        "theil_sen": 0.25,
        "deepest": 0.3,
    }.items(),
)
def test_bad_leverage_points_below_the_breakdown_point_cannot_carry_the_fit_away(method, share):
    data = table(100)
    bad = data.index < 100 * share
    for far in (1e3, 1e9):
        spoilt = data.assign(x=data.x + 30 * bad, y=data.y + data.z - far * bad)
        assert abs(estimates("y ~ x", method, spoilt)[1] - 2) < (5 if method in ("theil_sen", "deepest") else 0.5)


@pytest.mark.parametrize(
    ("method", "share"), [("lts", 0.27), ("lta", 0.27), ("theil_sen", 0.4), ("lad", 0.05), ("huber", 0.05)]
)
def test_breaks_down_past_that_point(method, share):
    data = table(100)
    bad = data.index < 100 * share
    assert estimates("y ~ x", method, data.assign(x=data.x + 30 * bad, y=data.y - 1e9 * bad * (data.x + 30)))[1] < -1e5


@pytest.mark.parametrize("method", ["lad", "huber"])
def test_resists_outlying_responses_and_warns_of_outlying_predictors(method):
    data = table(100)
    assert estimates("y ~ x + z", method, data.assign(y=data.y + 1e9 * (data.index < 15)))[1] == pytest.approx(
        2, abs=0.3
    )
    assert "method=mm" in fit("y ~ x", method, data.assign(x=data.x + 30 * (data.index < 5))).to_dict()["notes"][-1]


@every_method
def test_finds_an_exact_fit_of_most_rows(method):
    data = table().assign(y=lambda d: np.where(d.index < 5, d.y + 9, 0.3 + 0.7 * d.x))
    assert estimates("y ~ x", method, data) == pytest.approx([0.3, 0.7], rel=1e-9)


@pytest.mark.parametrize("method", ["huber", "mm", "gm"])
def test_a_scale_of_zero_gives_no_tests(method):
    found = fit("y ~ x", method, table().assign(y=lambda d: np.where(d.index < 5, d.y, 0))).to_dict()
    assert [(row["estimate"], row["p"]) for row in found["tables"]["estimates"]] == [(0, None)] * 2
    assert "scale is zero" in found["notes"][0]


@every_method
def test_an_offset_is_subtracted_and_an_aliased_column_is_left_out(method):
    data = table(25)
    found = fit("y ~ x + I(2 * x) + offset(z)", method, data)
    b = found.tables["estimates"]["estimate"].to_numpy(dtype=float)
    assert b[:2] == pytest.approx(estimates("I(y - z) ~ x", method, data))
    assert np.isnan(b[2])
    assert "aliased" in found.to_dict()["notes"][-1]


@pytest.mark.parametrize("method", ["lts", "lta", "lms", "mm", "gm", "lad"])
def test_a_rare_level_in_a_large_table_is_fitted(method):
    data = table(6000).assign(g=lambda d: np.where(d.index < 12, "rare", d.g))
    data["y"] += 50 * (data.g == "rare") + 30 * (data.index % 10 == 0)
    assert estimates("y ~ x + z + g", method, data)[-1] == pytest.approx(50, abs=1)


def test_a_level_that_a_resample_lacks_is_left_out_of_its_interval():
    data = table(60).assign(g=lambda d: np.where(d.index < 2, "rare", "common"))
    data["y"] += 50 * (data.g == "rare")
    found = modelspec.run("y ~ x + g, method=lts(0), boot=percentile(199)", data).to_dict()
    assert found["tables"]["estimates"][-1]["lower"] > 45
    assert "failed to estimate `grare`" in " ".join(found["notes"])


def test_the_order_of_many_rows_does_not_choose_among_equally_good_medians():
    data = table(6000).assign(g=np.repeat(list("abc"), 2000))
    found = fit("y ~ g", "lad", data)
    assert "one solution" in found.to_dict()["notes"][0]
    assert found.to_dict()["tables"] == fit("y ~ g", "lad", data[::-1]).to_dict()["tables"]


@pytest.mark.parametrize("side", ["two_sided", "greater", "less"])
def test_theil_sen_interval_inverts_somers_d_with_its_jackknife(side):
    data = table(30)
    x, y = data.x.to_numpy(), data.y.to_numpy()
    row = fit("y ~ x", "theil_sen", data, f", ci=0.9, alternative={side}").to_dict()["tables"]["estimates"][1]
    assert row["estimate"] == pytest.approx(stats.theilslopes(y, x).slope)
    residuals = (y - row["estimate"] * x).round(12)
    left_out = [stats.kendalltau(np.delete(x, i), np.delete(residuals, i)).statistic for i in range(30)]
    critical = stats.t.ppf(0.95 if side == "two_sided" else 0.9, 28) * np.std(left_out) * np.sqrt(29)
    for end, sign in (("lower", 1), ("upper", -1)):
        if not isinstance(row[end], str):
            inside, outside = (
                stats.kendalltau(x, y - (row[end] + step * sign) * x).statistic for step in (1e-9, -1e-9)
            )
            assert sign * inside <= critical + 2 / 435 and critical < sign * outside


def test_theil_sen_fits_columns_in_the_same_order():
    data = table(300).assign(y=lambda d: d.y + d.z - 0.5 * d.x**3)
    data.loc[:9, "y"] += 100
    rows = fit("y ~ x + I(x^3)", "theil_sen", data).tables["estimates"]
    assert rows.estimate.to_numpy() == pytest.approx([1, 2, -0.5], abs=0.15)


def test_theil_sen_gives_raw_powers_the_curve_of_orthogonal_ones():
    data = table().assign(x=lambda d: d.x + 5)
    raw, orthogonal = (
        modelspec.run(f"m = y ~ {terms}, robust=rank\npredict m, at=grid(x=[4, 5, 7])", data).to_dict()["tables"]
        for terms in ("x + I(x^2)", "poly(x, 2)")
    )
    for name, rows in orthogonal.items():
        assert [row["estimate"] for row in raw[name]] == pytest.approx([row["estimate"] for row in rows], rel=1e-6)


def test_intervals_of_a_tail_quantile_cover_under_skew():
    data = table(600 * 100, seed=2).assign(sample=np.repeat(np.arange(600), 100), y=lambda d: np.exp(d.z))
    rows = fit("y ~ x | sample", "quantile(0.9)", data).tables["estimates"].query("term == 'x'")
    assert 0.93 <= ((rows.lower < 0) & (rows.upper > 0)).mean() <= 0.98


@pytest.mark.parametrize(
    ("method", "terms", "n", "samples"),
    [("theil_sen", "x", 30, 400), ("lad", "x", 20, 4000), ("huber, se=hc3", "x + z", 30, 400)],  # lad is near 93%
)
def test_intervals_cover_under_unequal_spread(method, terms, n, samples):
    data = table(samples * n, seed=1).assign(sample=np.repeat(np.arange(samples), n))
    data["y"] = 2 * data.x + (data.y - 1 - 2 * data.x + data.z) * (0.5 + data.x.abs())
    rows = fit(f"y ~ {terms} | sample", method, data).tables["estimates"].query("term == 'x'")
    assert 0.93 <= ((rows.lower < 2) & (rows.upper > 2)).mean() <= 0.98


def test_a_large_table_is_resampled_in_blocks_that_give_the_asymptotic_standard_error():
    data = table(12_000).assign(y=lambda d: d.y + d.z)
    found = modelspec.run("y ~ x, robust=trim(0.2), boot=percentile(299)", data).to_dict()
    efficiency = stats.chi2.cdf(stats.chi2.ppf(0.8, 1), 3)  # of LTS at the normal
    assert found["tables"]["estimates"][1]["se"] == pytest.approx(0.5 / np.sqrt(12_000 * efficiency), rel=0.15)
    assert "blocks" in found["notes"][0]


@pytest.mark.parametrize("method", ["lad", "huber", "mm", "gm", "theil_sen"])
def test_the_bootstrap_agrees_with_the_sandwich(method):
    data = table(300).assign(y=lambda d: d.y + d.z)
    drawn = fit("y ~ x", method, data, ", boot=percentile(199)").tables["estimates"]["se"].to_numpy()
    assert drawn == pytest.approx(estimates("y ~ x", method, data, "se"), rel=0.3)


@pytest.mark.parametrize("method", ["lad", "huber", "mm", "gm"])
def test_copies_of_a_row_in_one_cluster_add_no_precision(method):
    data = table(2000).assign(unit=np.arange(2000))
    once, twice = (fit("y ~ x + z", method, d, ", se=cluster(unit)") for d in (data, pd.concat([data, data])))
    assert twice.tables["estimates"]["se"].to_numpy() == pytest.approx(once.tables["estimates"]["se"], rel=0.1)


@pytest.mark.parametrize("terms", ["x", "x + z"])
def test_theil_sen_does_not_care_how_far_out_an_outlier_is(terms):
    near, far = (table().assign(y=lambda d, by=by: d.y + by * (d.index < 5)) for by in (1e3, 1e13))
    assert estimates(f"y ~ {terms}", "theil_sen", far, "se") == pytest.approx(
        estimates(f"y ~ {terms}", "theil_sen", near, "se")
    )


@pytest.mark.parametrize("method", METHODS[len(SEARCHED) :])
def test_an_exact_fit_of_all_rows_has_no_p_value(method):
    found = fit("y ~ x + z", method, table().assign(y=lambda d: 0.1 + 0.7 * d.x + d.z / 3)).to_dict()
    assert [row["p"] for row in found["tables"]["estimates"]] == [None] * 3


def test_nothing_is_said_of_a_bootstrap_or_a_sandwich_that_is_not_used():
    assert fit("y ~ x", "lts", table(12_000)).to_dict()["notes"] == []
    assert "Standard errors" not in str(fit("y ~ x", "mm", table(), ", boot=percentile(99)"))


def test_a_bca_interval_leaves_out_the_null_just_when_p_rejects_it():
    data = table(25)
    spec = "z ~ 1, boot=bca(199)"
    ends = modelspec.run(spec, data).tables["estimates"].iloc[0]
    for null, outside in [
        (ends.lower - 1e-7, True),
        (ends.lower + 1e-7, False),
        (ends.upper + 1e-7, True),
        (ends.upper - 1e-7, False),
    ]:
        assert (modelspec.run(f"{spec}, null={null:.12f}", data).tables["estimates"].p[0] <= 0.05) == outside
