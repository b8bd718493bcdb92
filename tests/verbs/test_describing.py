"""`describe`, `normality`, `fit` and `power` as users meet them: kinds of column, gaps, strata and refusals."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec
from modelspec.data import batched
from modelspec.data.frames import from_frame
from modelspec.numerics.distributions import LAWS

RANDOM = np.random.default_rng(8)
DATA = pd.DataFrame(
    {
        "x": RANDOM.gamma(3, 2, 60),
        "gappy": np.where(np.arange(60) % 3 == 1, np.nan, RANDOM.normal(size=60)),
        "g": np.tile(["a", "b", "c"], 20),
        "size": pd.Categorical(
            np.repeat(["small", "medium", "large"], [10, 20, 30]), ["small", "medium", "large"], True
        ),
        "day": pd.date_range("2024-02-01", periods=60),
        "yes": np.arange(60) < 15,
        "empty": np.nan,
        "flat": 0.3,
        "times": RANDOM.integers(0, 4, 60),
    }
)


def tables(spec, data=DATA):
    return modelspec.run(spec, data).to_dict()["tables"]


def test_bare_describe_covers_every_column_within_80_characters():
    for spec in ("describe", "describe . | g + yes"):
        result = modelspec.run(spec, DATA)
        listed = {row["variable"] for rows in result.to_dict()["tables"].values() for row in rows}
        assert listed == set(DATA) - set(spec.split())
        assert max(map(len, str(result).splitlines())) <= 80


def test_no_variable_is_cut_from_a_wide_table():
    assert "v99 " in str(modelspec.run("describe", pd.DataFrame(np.eye(100)).add_prefix("v")))


def test_a_stratum_without_values_keeps_its_row():
    rows = tables("describe gappy + x | g")["moments"]
    assert [(row["n"], row["missing"]) for row in rows] == [(20, 0), (0, 20), (20, 0), (20, 0), (20, 0), (20, 0)]
    assert [row["mean"] for row in rows[:3]] == pytest.approx([DATA.gappy[::3].mean(), None, DATA.gappy[2::3].mean()])


def test_factors_and_ordered():
    found, shares = tables("describe size + yes"), np.array([1, 2, 3]) / 6
    size = found["factors"][0]
    assert (size["mode"], size["gini"], size["entropy"]) == pytest.approx(("large", 11 / 18, stats.entropy(shares)))
    assert [found["ordered"][0][name] for name in ("q1", "median", "q3")] == ["medium", "medium", "large"]
    assert found["levels"][-1] | {"level": "TRUE", "count": 15, "share": 0.25} == found["levels"][-1]


def test_dates_are_summarised_as_dates():
    (row,) = tables("describe day")["dates"]
    assert [row[name] for name in ("min", "median", "max")] == ["2024-02-01", "2024-03-01", "2024-03-31"]
    assert row["sd_days"] == pytest.approx(np.arange(60).std(ddof=1))


class Sevens:
    """The table in batches of seven rows."""

    names, rows = list(DATA), len(DATA)

    def first(self, names):
        return from_frame(DATA[:7][list(names)])

    def map(self, names, work):
        return (work(iter([batched.Batch("", from_frame(DATA[a : a + 7][list(names)]))])) for a in range(0, 60, 7))


@pytest.mark.parametrize(
    "spec", ["describe", "describe gappy + size | g, freq=times", "describe x + g, weights=times, where=yes"]
)
def test_batches_give_the_moments_and_counts_of_the_whole(spec, monkeypatch):
    monkeypatch.setattr(batched, "COMFORTABLE", 0)
    session = modelspec.Session()
    session._workspace.tables["data"] = batched.Batched(Sevens())
    streamed, whole = session.run(spec), modelspec.run(spec, DATA)
    assert (streamed.n, "robust" in streamed.tables, "streamed" in streamed.notes[0]) == (whole.n, False, True)
    for name, table in streamed.tables.items():
        pd.testing.assert_frame_equal(table, whole.tables[name][table.columns], rtol=1e-10)


def test_noise_has_no_shape():
    (row,) = tables("describe [0.3, 0.1 + 0.2, 0.3, 0.3, 0.3]")["moments"]
    assert (row["sd"], row["skewness"], row["kurtosis"]) == (0, None, None)


def test_a_damaged_column_does_not_hide_the_others():
    result = modelspec.run("describe", DATA.assign(bad=np.inf))
    assert "`bad` is left out" in result.notes[0]
    assert "x" in set(result.tables["moments"].variable)


def test_large_strata_agree_with_pandas():
    data = pd.DataFrame({"x": RANDOM.normal(size=50_000), "g": RANDOM.integers(2, size=50_000)})
    found, wanted = modelspec.run("describe x | g", data).tables, data.groupby("g").x.describe()
    np.testing.assert_allclose(found["moments"][["n", "mean", "sd"]], wanted[["count", "mean", "std"]])
    np.testing.assert_allclose(found["quantiles"][["min", "q1", "median", "q3", "max"]], wanted.iloc[:, 3:])


@pytest.mark.parametrize(
    "spec", ["describe x + gappy + size | g", "normality x | g", "fit x | g, dist=[gamma, cauchy]"]
)
def test_freq_is_the_rows_written_out(spec):
    counted, long = tables(f"{spec}, freq=times"), tables(spec, DATA.loc[DATA.index.repeat(DATA.times)])
    for name, rows in long.items():
        pd.testing.assert_frame_equal(pd.DataFrame(counted[name]), pd.DataFrame(rows), rtol=1e-9)


def test_defaults_apply():
    assert tables("set where=yes, quantiles=6\ndescribe x") == tables("describe x, quantiles=6", DATA[DATA.yes])
    assert tables("set alpha=0.01\npower paired, n=20, effect=1")["power"][0]["alpha"] == 0.01


def test_repeated_measures_leave_the_residuals_within_subjects():
    wide = pd.DataFrame(RANDOM.normal(size=(12, 3)) + 9 * RANDOM.normal(size=(12, 1)), columns=list("abc"))
    y = wide.to_numpy()
    wanted = stats.shapiro((y - y.mean(axis=0) - y.mean(axis=1, keepdims=True)).ravel()).statistic
    assert tables("normality [a, b, c] ~ 1", wide)["tests"][0]["statistic"] == pytest.approx(wanted)


def test_a_variable_that_cannot_be_tested_does_not_stop_the_others():
    result = modelspec.run("normality x + flat + gappy", DATA)
    assert list(result.tables["tests"].variable.unique()) == ["x", "gappy"]
    assert "`flat` is left out" in result.notes[-1]


def test_a_list_is_ranked_and_what_cannot_be_fitted_is_named():
    result = modelspec.run("fit x, dist=[exponential, beta, gamma]", DATA)
    assert list(result.tables["fit"].distribution) == ["gamma", "exponential"]
    assert "`beta` is left out" in result.notes[0]


def test_simulated_p_is_lilliefors():
    simulated = tables("fit gappy, dist=normal, draws=1999")["tests"][1]
    assert simulated["p"] == pytest.approx(tables("normality gappy")["tests"][2]["p"], abs=0.08)


@pytest.mark.parametrize("by", ["likelihood", "moments"])
@pytest.mark.parametrize(
    "values",
    ["[1]", "[0, 0, 0]", "[1, 1, 1, 1, 1, 1]", "[0, 1]", "1:40", "1e9 + 1:40", "1e-100 * (1:9)", "10^(1:60)", "flat"],
)
def test_any_sample_gives_a_result_or_a_refusal(values, by):
    fitted = 0
    for name in LAWS:
        try:
            result = modelspec.run(f"fit ({values}), dist={name.replace('binomial', 'binomial(50)')}, by={by}", DATA)
        except modelspec.DataError:
            continue
        found = json.loads(json.dumps(result.to_dict(), allow_nan=False))["tables"]
        assert all(isinstance(row["estimate"], float) for row in found["estimates"]), str(result)
        assert all(0 <= row["p"] <= 1 for row in found.get("tests", [])), str(result)
        fitted += 1
    assert fitted


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("describe x ~ g", "not a formula"),
        ("describe x, weights=times, quantiles=7", "freq="),
        ("describe times of 5", "not one variable"),
        ("describe x, trim=20", "0.2"),
        ("normality flat", "constant"),
        ("normality g", "labels"),
        ("normality I(2 * x) ~ x", "constant"),
        ("normality x, ci=0.9", "no option"),
        ("fit x", "dist="),
        ("fit x, dist=poisson", "whole numbers"),
        ("fit times, dist=[poisson, normal]", "cannot be ranked"),
        ("fit times, dist=binomial", "number of trials"),
        ("fit times, dist=negbin", "poisson"),
        ("fit x, dist=cauchy, by=moments", "no moments"),
        ("fit 1:50, dist=t", "normal"),
        ("power two_sample, effect=0.5", "n and power are left out"),
        ("power two_sample, n=9, effect=1, power=0.8, alpha=0.05", "all given"),
        ("power two_sample, effect=0, power=0.8", "effect of 0"),
        ("power paired, effect=0.5, power=0.8, alternative=less", "other sign"),
        ("power paired, n=9, power=0.03", "above 0.05"),
        ("power anova, n=9, effect=1", "number of groups"),
        ("power anova(3), n=9, effect=1, alternative=less", "no direction"),
        ("power correlation, n=30, effect=1.2", "between -1 and 1"),
        ("power proportion, margin=3", "0.03"),
        ("power proportion, margin=0.03, power=0.8", "margin="),
    ],
)
def test_refusals_name_the_cause(spec, words):
    with pytest.raises(modelspec.Error) as refusal:
        modelspec.run(spec, DATA)
    assert words in f"{refusal.value.cause} {refusal.value.mend}"


def test_power_takes_lists_and_rounds_up():
    rows = tables("power two_sample, effect=[0.2, 0.5, 0.8, 20], power=0.8")["power"]
    assert [row["n_rounded"] for row in rows] == [394, 64, 26, 2]  # Cohen's small, medium and large, by R's pwr
    assert all(row["power_rounded"] >= 0.8 for row in rows)
