"""`boot=` and `test=permutation`, through specs."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec
from modelspec.methods.declare import Method
from modelspec.numerics import resampling
from modelspec.planner.resampled import t_tests
from tests.contract.specs import examples, table

DATA = table()


def estimates(spec, data=DATA):
    return modelspec.run(spec, data).tables["estimates"]


def assert_close(first, second):
    pd.testing.assert_frame_equal(first, second, rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("example", {each.method: each for each in examples()}.values(), ids=str)
def test_every_method_can_be_resampled_or_says_why_not(example):
    if "robust_regression" in example.method.compute.__module__:  # each fit is a search
        example = example._replace(formula="y ~ x", options={**example.options, "where": "subject < 15"})
    plain = modelspec.run(example.spec(boot="none"), DATA).tables
    if "estimates" in plain:
        found, before = estimates(example.spec(boot="percentile(19)")), plain["estimates"]
        assert found["estimate"].to_numpy() == pytest.approx(before["estimate"].to_numpy())
        assert (found["lower"] <= found["upper"]).all()
        assert ((found["lower"] - 4 * found["se"] <= found["estimate"]) & (found["se"] > 0)).all()
    try:
        permuted = modelspec.run(example.spec(boot="none", test="permutation(19)"), DATA)
    except modelspec.SpecError as refusal:
        assert "no meaning here" in refusal.cause
    else:
        p = pd.concat([t["p"] for name, t in permuted.tables.items() if name in ("tests", "estimates") and "p" in t])
        assert np.isclose(p * 20, (p * 20).round().clip(1)).any()


SPECS = [
    "y ~ arm, boot=bca(199)",
    "y ~ dose, robust=trim, boot=t(99)",
    "y ~ x + dose, boot=bca(99)",
    "y ~ x, boot=wild(99), se=cluster(g)",
    "y ~ x, boot=t(39), se=cluster(g)",
    "y ~ x, robust=trim, boot=percentile(39)",
    "won ~ arm, boot=percentile(99), freq=100 * w",
    "y ~ arm * time, id=subject, robust=huber, boot=percentile(99)",
    "y ~ arm, test=permutation(199)",
    "y ~ x + z, test=permutation(39)",
]


@pytest.mark.parametrize("spec", SPECS)
def test_the_size_of_a_batch_changes_nothing(spec, monkeypatch):
    usual = estimates(spec)
    for numbers in (1, 700):
        monkeypatch.setattr(resampling, "BATCH", numbers)
        assert_close(estimates(spec), usual)


def test_the_number_of_threads_changes_nothing():
    code = (
        "import json, sys, modelspec; from tests.contract.specs import table;"
        "print(json.dumps([modelspec.run(s, table()).to_dict()['tables']['estimates'] for s in sys.argv[1:]]))"
    )
    specs = ["y ~ x + dose, boot=bca", "y ~ x, boot=wild", "y ~ arm, test=permutation"]
    threads = "3" if os.environ.get("OPENBLAS_NUM_THREADS") == "1" else "1"
    environment = os.environ | {"OPENBLAS_NUM_THREADS": threads, "OMP_NUM_THREADS": threads}
    printed = subprocess.check_output(
        [sys.executable, "-c", code, *specs], env=environment, cwd=Path(__file__).parents[2]
    )
    for spec, rows in zip(specs, json.loads(printed), strict=True):
        for name in ("lower", "upper"):
            assert [row[name] for row in rows] == pytest.approx(estimates(spec)[name].tolist(), rel=1e-10)
        assert rows[-1]["p"] == estimates(spec)["p"].iloc[-1]


@pytest.mark.parametrize(
    "spec",
    [
        "y ~ 1, boot=bca(99), null=3",
        "y ~ arm, boot=t(99)",
        "y ~ arm, boot=t(99), variance=equal",
        "y ~ time, id=subject, test=permutation(99)",
        "y ~ arm, test=permutation(99), variance=equal, alternative=less",
        "round(y) ~ arm, test=permutation(99)",
        "y ~ x + dose, boot=bca(99), weights=w",
        "y ~ x + offset(z), boot=percentile(99), freq=w",
        "y ~ dose, method=ols, boot=percentile(99), freq=w",
        "y ~ x + factor(g %% 4 * (subject > 1) + (subject > 1)), boot=percentile(99), where=subject > 0",
        "y ~ dose, robust=trim, boot=bca(99)",
        "y ~ arm * dose, robust=trim, boot=percentile(39)",
        "y ~ arm * time, id=subject, robust=median, boot=percentile(39)",
        "y ~ time, id=subject, method=yuen_paired, boot=percentile(39)",
    ],
)
def test_a_fast_path_equals_running_the_method_again(spec, monkeypatch):
    data = DATA.sort_values("y") if "id=" not in spec else DATA  # the trimmed means number their cases so
    fast, run = estimates(spec, data), Method.run
    monkeypatch.setattr(t_tests, "POOLS", {})
    monkeypatch.setattr(Method, "run", lambda *given: replace(run(*given), resampler=None))
    assert_close(estimates(spec, data), fast)


def test_clusters_are_drawn_whole():
    """Ten copies of each row, as a cluster, hold no more than the row did."""
    rows = DATA.assign(row=np.arange(len(DATA)))
    copied = estimates("y ~ x, se=cluster(row), boot=percentile(199)", pd.concat([rows] * 10))
    assert_close(copied, estimates("y ~ x, boot=percentile(199)", rows))


def test_groups_are_drawn_apart():
    data = pd.DataFrame({"y": [1, 3, *range(60)], "g": ["a"] * 2 + ["b"] * 60})
    assert "failed" not in str(modelspec.run("y ~ g, method=ols, boot=percentile(199)", data))


def test_counts_stand_for_their_cases():
    written = DATA.loc[DATA.index.repeat(DATA["w"])]
    for spec in ("y ~ arm, boot=bca(99)", "won ~ arm, boot=percentile(99)", "y ~ arm, test=permutation(99)"):
        assert_close(estimates(spec + ", freq=w"), estimates(spec, written))
    for n in (1000, 10**7):
        found = estimates(f"{3 * n // 10} of {n} ~ 1, boot=bca(1999)").iloc[0]
        wanted = stats.binom.ppf([0.025, 0.975], n, 0.3) / n
        assert [found["lower"], found["upper"]] == pytest.approx(wanted, abs=0.25 * np.sqrt(0.21 / n))


def test_bca_agrees_with_scipy_in_unequal_groups():
    random = np.random.default_rng(6)
    a, b = random.lognormal(size=15), random.lognormal(0, 1.3, 40)
    found = estimates("y ~ g, boot=bca(99999)", pd.DataFrame({"y": [*a, *b], "g": [0] * 15 + [1] * 40})).iloc[0]
    wanted = stats.bootstrap((a, b), lambda a, b, axis: b.mean(axis) - a.mean(axis), n_resamples=99_999, rng=1)
    assert [found["lower"], found["upper"]] == pytest.approx(wanted.confidence_interval, abs=0.08 * found["se"])


@pytest.mark.parametrize("se", ["hc3", "hc1", "cluster(g)"])
def test_the_wild_bootstrap_is_studentized_by_the_sandwich(se):
    spec = f"y ~ x + arm, weights=w, se={se}"
    wild, plain = estimates(spec + ", boot=wild"), estimates(spec)
    assert wild["se"].to_numpy() == pytest.approx(plain["se"].to_numpy())
    assert (np.abs(wild["upper"] - plain["upper"]) < 0.25 * plain["se"]).all()


@pytest.mark.parametrize("spec", ["y ~ x, boot=wild(199)", "y ~ 1, robust=trim, boot=winsorized(199)"])
def test_intervals_cover(spec):
    random, hits = np.random.default_rng(7), 0
    for _ in range(300):
        x = random.normal(size=40)
        found = modelspec.run(spec, pd.DataFrame({"x": x, "y": random.standard_t(4, 40) * (0.3 + np.abs(x))}))
        row = found.to_dict()["tables"]["estimates"][-1]
        hits += row["lower"] < 0 < row["upper"]
    assert 0.91 < hits / 300 < 0.985


def test_the_winsorized_bootstrap_ignores_how_far_out_a_value_is():
    far, farther = (DATA.assign(y=np.where(DATA.index < 5, size, DATA["y"])) for size in (1e3, 1e9))
    spec = "y ~ arm, boot=winsorized(199)"
    assert_close(estimates(spec, far)[["lower", "upper"]], estimates(spec, farther)[["lower", "upper"]])
    assert "Winsorized data" in str(modelspec.run(spec, far))


def test_failed_resamples_are_counted():
    data = DATA.assign(rare=np.where(DATA.index == 0, "yes", "no"))
    (note,) = (note for note in modelspec.run("y ~ x + rare, boot=percentile(999)", data).notes if "failed" in note)
    assert "`rareyes`" in note and "`x`" not in note
    assert int(note.split()[0]) == pytest.approx(999 / np.e, abs=60)


def test_ratios_are_tested_against_one_and_follow_their_logs():
    found = estimates("won ~ arm, boot=percentile(999)")
    assert found["p"].tolist() == [found["p"][0]] * 3
    tables = modelspec.run("won ~ x, boot=percentile(39)", DATA).tables
    ratios = next(t for name, t in tables.items() if name != "estimates" and "lower" in t)
    assert ratios["lower"].iloc[-1] == pytest.approx(np.exp(tables["estimates"]["lower"].iloc[-1]))


def test_pairwise_p_values_stay_adjusted():
    raw, adjusted = (estimates(f"y ~ dose, robust=median, posthoc={how}")["p"] for how in ("none", "bonferroni"))
    assert adjusted.tolist() == pytest.approx(np.minimum(3 * raw, 1).tolist())


@pytest.mark.parametrize("side", ["two_sided", "less"])
@pytest.mark.parametrize("later", [[2, 3, 3, 5, 8, 1], [7, 7, 7]])
def test_rank_tests_are_exact_under_ties(later, side):
    earlier, every = [1, 1, 2, 3, 0] if len(later) > 3 else [2, 2, 2, 2], stats.PermutationMethod()
    data = pd.DataFrame({"y": earlier + later, "g": [0] * len(earlier) + [1] * len(later)})
    sums = stats.permutation_test((later, earlier), lambda a, b: stats.mannwhitneyu(a, b).statistic).null_distribution
    found = estimates(f"y ~ g, robust=rank, test=permutation, alternative={side}", data).iloc[0]
    hits = sums <= found["statistic"] if side == "less" else abs(sums - sums.mean()) >= found["statistic"] - sums.mean()
    assert found["p"] == pytest.approx(hits.mean())
    wanted = stats.wilcoxon(data["y"] - 2, alternative=side.replace("_", "-"), method=every).pvalue
    found = estimates(f"y ~ 1, null=2, robust=rank, test=permutation, alternative={side}", data)
    assert found["p"][0] == pytest.approx(wanted)


def test_a_biased_estimate_is_noted():
    assert "boot=bca" in " ".join(modelspec.run("colour ~ dose, boot=percentile(499)", DATA).notes)
    assert not modelspec.run("y ~ dose, boot=percentile(499)", DATA).notes


def test_intercepts_and_thresholds_get_no_permutation_p():
    for spec in ("colour ~ x", "grade ~ x", "y ~ x"):
        found = estimates(spec + ", test=permutation(19)")
        assert found["p"].notna().tolist() == found["term"].str.endswith("x").tolist()


def test_a_one_sided_interval_ends_at_its_natural_bound():
    assert estimates("won ~ 1, boot=percentile(99), alternative=greater")["upper"][0] == 1


def test_permuting_residuals_keeps_the_other_terms():
    """z goes with x, and adds nothing to it: shuffling y alone would give its p a wrong reference."""
    data = DATA.assign(z=DATA["x"] + 0.3 * DATA["z"], y=DATA["y"] + 50 * DATA["x"])
    found, classical = estimates("y ~ x + z, test=permutation(1999)", data), estimates("y ~ x + z", data)
    assert found["p"][2] == pytest.approx(classical["p"][2], abs=0.04)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("y ~ arm, boot=wild", "linear regression"),
        ("y ~ arm, robust=median, boot=t", "standard error"),
        ("y ~ 1, boot=bca, population=1000", "population"),
        ("won ~ x + z, test=permutation", "other terms"),
        ("y ~ x, test=permutation, se=cluster(g)", "cluster"),
        ("y ~ arm * time, id=subject, robust=rank", "trim, median or huber"),
    ],
)
def test_refusals(spec, words):
    with pytest.raises(modelspec.SpecError, match=words):
        modelspec.run(spec, DATA)


def test_a_default_holds_only_where_it_can():
    assert "not applied" in str(modelspec.run("set boot=wild(99)\ny ~ arm", DATA))
    assert "wild bootstrap" in str(modelspec.run("set boot=wild(99)\ny ~ x", DATA))


@pytest.mark.parametrize(("method", "groups"), [("f_test", 2), ("levene", 2), ("levene", 3), ("bartlett", 3)])
def test_a_permutation_test_of_spreads_ignores_where_the_groups_lie(method, groups):
    place = np.repeat(np.arange(groups), 20)
    y = np.random.default_rng(0).normal(size=len(place)) * (1 + place / 2)
    spec, table = f"y ~ g, method={method}, test=permutation(999)", "estimates" if method == "f_test" else "tests"
    together, apart = (
        modelspec.run(spec, {"y": y + shift * place, "g": np.array(["a", "b", "c"])[place]}).tables[table]["p"][0]
        for shift in (0, 1000)
    )
    assert apart == together
