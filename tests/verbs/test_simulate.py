"""`simulate`, against exact distributions and against the spec run on each sample."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec
from modelspec.planner.simulation import Population
from tests.contract.specs import examples, table

DATA = table()
NORMAL = stats.norm.ppf((np.arange(6000) + 0.5) / 6000)


def groups(*parts):
    return pd.DataFrame({"y": np.concatenate(parts), "g": np.repeat(list("abcd")[: len(parts)], len(parts[0]))})


def last(spec, data, name):
    return modelspec.run(f"simulate {spec}", data).to_dict()["tables"][name][-1]


def assert_near(row, name, wanted):
    assert abs(row[name] - wanted) < 3.5 * row[f"{name}_mc"], (name, row[name], wanted)


def test_the_mean_of_normal_data_follows_the_theory():
    tables = modelspec.run("simulate y ~ 1, n=12", {"y": 0.7 + NORMAL}).to_dict()["tables"]
    row = tables["accuracy"][0] | tables["standard_errors"][0] | tables["rates"][0]
    t = stats.t.isf(0.025, 11)
    power = stats.nct.sf(t, 11, 0.7 * 12**0.5) + stats.nct.cdf(-t, 11, 0.7 * 12**0.5)
    theory = {"bias": 0, "mse": 1 / 12, "true_se": 12**-0.5, "estimated_se": 12**-0.5, "coverage": 0.95, "power": power}
    for name, wanted in theory.items():
        assert_near(row, name, wanted)
    assert row["bias_mc"] == pytest.approx(12**-0.5 / 100, rel=0.03)
    assert row["true_se_mc"] == pytest.approx(12**-0.5 / 20_000**0.5, rel=0.06)
    assert row["power_mc"] == pytest.approx((power * (1 - power)) ** 0.5 / 100, rel=0.03)


def test_an_exact_test_is_judged_by_its_own_p_and_not_by_its_interval():
    row, law = last("300 of 1000 ~ 1, test=exact, n=21, reps=40000", None, "rates"), stats.binom(21, 0.3)
    tests = [stats.binomtest(k, 21, 0.3) for k in range(22)]
    error = law.pmf(range(22)) @ [test.pvalue <= 0.05 for test in tests]
    coverage = law.pmf(range(22)) @ [test.proportion_ci().low <= 0.3 <= test.proportion_ci().high for test in tests]
    assert error + coverage > 1.01
    assert_near(row, "type_one_error", error)
    assert_near(row, "coverage", coverage)


def test_the_truth_of_a_small_table_is_that_of_its_endless_copies():
    y = np.array([1.0, 2, 4, 8, 16, 32, 64])
    assert last("y ~ 1, method=variance, reps=9", {"y": y}, "accuracy")["truth"] == pytest.approx(y.var(), rel=1e-3)
    trimmed = stats.trim_mean(np.repeat(y, 10), 0.2)
    assert last("y ~ 1, robust=trim, reps=9", {"y": y}, "accuracy")["truth"] == pytest.approx(trimmed)


@pytest.mark.parametrize(
    ("option", "sizes"),
    [
        ("n=[10, 30]", [(10, 30)]),
        ("sizes=[10, 30]", [(10, 10), (30, 30)]),
        ("n=[5, 10, 20]", [(5, 5), (10, 10), (20, 20)]),
        ("sizes=[[10, 30], [40, 8]]", [(10, 30), (40, 8)]),
        ("n=observed", [(300, 300)]),
    ],
)
def test_sample_sizes(option, sizes):
    a, b = NORMAL[10::20], 3 * NORMAL[10::20]
    rows = modelspec.run(f"simulate y ~ g, {option}, reps=2000", groups(a, b)).to_dict()["tables"]["standard_errors"]
    for row, (m, n) in zip(rows, sizes, strict=True):
        assert_near(row, "true_se", (a.var() / m + b.var() / n) ** 0.5)


def test_pairs_and_clusters_are_drawn_whole():
    random, unit = np.random.default_rng(1), np.arange(4000) // 2
    data = pd.DataFrame({"y": 5 * random.normal(size=2000)[unit] + random.normal(size=4000), "i": unit})
    data["t"] = np.arange(4000) % 2
    pairs = data["y"].to_numpy().reshape(-1, 2)
    row = last("y ~ t, id=i, n=25, reps=2000", data, "standard_errors")
    assert_near(row, "true_se", np.diff(pairs).std() / 5)
    row = last("y ~ 1, method=ols, se=cluster(i), n=25, reps=500", data, "standard_errors")
    assert_near(row, "true_se", pairs.mean(axis=1).std() / 5)


def test_an_omnibus_test_has_its_power_and_its_error_with_each_group_centred():
    row = last("y ~ g, variance=equal, posthoc=none, n=10", groups(NORMAL, NORMAL, NORMAL + 1), "omnibus")
    assert_near(row, "power", stats.ncf.sf(stats.f.isf(0.05, 2, 27), 2, 27, 10 * 2 / 3))
    assert_near(row, "type_one_error", 0.05)
    unequal = groups(5 * NORMAL + 9, NORMAL, NORMAL)
    random = np.random.default_rng(0)
    p = stats.f_oneway(*(random.normal(0, sd, (n, 100_000)) for sd, n in ((5, 5), (1, 20), (1, 20)))).pvalue
    row = last("y ~ g, variance=equal, posthoc=none, n=[5, 20, 20], reps=3000", unequal, "omnibus")
    assert_near(row, "type_one_error", (p < 0.05).mean())


@pytest.mark.parametrize("spec", ["y ~ dose, robust=rank", "won ~ dose", "colour ~ 1", "~ grade + dose, method=chisq"])
def test_other_omnibus_tests_get_a_true_null(spec):
    assert_near(last(f"{spec}, n=80, reps=1500", DATA, "omnibus"), "type_one_error", 0.05)


def test_tukeys_intervals_cover_all_at_once():
    data = groups(NORMAL, NORMAL + 1, NORMAL, NORMAL)
    assert_near(last("y ~ g, variance=equal, n=8, reps=3000", data, "families"), "coverage", 0.95)


def test_strata_are_their_own_populations_and_their_test_is_welchs():
    tables = modelspec.run("simulate y ~ 1 | g, n=30, reps=4000", groups(NORMAL, NORMAL + 0.5)).to_dict()["tables"]
    assert [row["truth"] for row in tables["accuracy"]] == pytest.approx([0, 0.5], abs=1e-9)
    assert_near(tables["strata"][0], "type_one_error", 0.05)
    assert_near(tables["strata"][0], "power", stats.nct.sf(stats.t.isf(0.025, 58), 58, 0.5 * 15**0.5))


def test_failed_samples_are_counted():
    result = modelspec.run("simulate y ~ 1, n=3", {"y": [2.0, 2, 2, 5]})
    share = 0.75**3 + 0.25**3  # of samples that are constant
    assert abs(result.tables["rates"]["failed"][0] / 10_000 - share) < 3.5 * (share * (1 - share)) ** 0.5 / 100
    assert any("no estimate" in note for note in result.notes)


def test_counts_equal_the_rows_written_out():
    spec = "simulate y ~ arm, reps=200"
    long = modelspec.run(spec, DATA.loc[DATA.index.repeat(DATA["w"])]).tables["accuracy"]
    pd.testing.assert_frame_equal(modelspec.run(f"{spec}, freq=w", DATA).tables["accuracy"], long)


@pytest.mark.parametrize("spec", ["y ~ arm, robust=trim", "y ~ x + dose, se=hc3", "~ x + y, robust=rank", "won ~ x"])
def test_a_batch_equals_the_spec_run_on_each_sample(spec):
    session = modelspec.Session(DATA)
    session.run(spec)
    plan = session._workspace.last.plan
    population = Population.of(plan, plan.frame)
    n = np.full(len(population.units.sizes), 40)
    found = population.replicate(n, 3)
    for draw, sample in enumerate(population.samples(n, range(3)).split()):
        alone = modelspec.run(spec, DATA.iloc[sample.rows]).tables["estimates"]
        np.testing.assert_allclose(alone[["estimate", "p"]].T, [found.estimate[draw], found.p[draw]], rtol=1e-6)


@pytest.mark.parametrize("example", {each.method: each for each in examples()}.values(), ids=str)
def test_every_method_can_be_simulated(example):
    result = modelspec.run(f"simulate {example.spec()}, n=40, reps=2", DATA)
    rates = [row for name in ("rates", "omnibus") for row in result.to_dict()["tables"].get(name, [])]
    assert any(row["power"] is not None or row["coverage"] is not None for row in rates)
    assert "nan" not in str(result).split()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("n=0", "whole number"),
        ("n=2.5", "whole number"),
        ("n=1", "No sample"),
        ("n=5, sizes=[5, 9]", "same thing"),
        ("sizes=[[5, 9]]", "2 sizes"),
        ("population=500", "replacement"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(modelspec.Error, match=words):
        modelspec.run(f"simulate y ~ 1, reps=20, {options}", DATA)


@pytest.mark.parametrize("spec", ["y ~ arm, alternative=less", "won ~ 1, sizes=[9, 30]", "y ~ dose, method=levene"])
def test_plot(spec):
    chart = modelspec.run(f"simulate {spec}, reps=300\nplot", DATA)._output.figures[0].draw
    bars = chart.panels[0].marks[0]
    assert bars.height.sum() * bars.width == pytest.approx(1, abs=0.01)
    assert chart("svg").startswith(b"<?xml")
