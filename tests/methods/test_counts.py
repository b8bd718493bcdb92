"""What R's numbers do not show of proportions and tables: degenerate data, strata and refusals."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec
from modelspec.numerics.heterogeneity import brown_forsythe


def frequencies(table):
    rows, columns = np.indices(np.shape(table)).reshape(2, -1)
    return pd.DataFrame({"a": [f"a{i}" for i in rows], "b": [f"b{j}" for j in columns], "n": np.ravel(table)})


def test_a_table_too_large_to_list_is_drawn_with_a_note():
    random = np.random.default_rng(1)
    table = random.poisson(40, (5, 5))
    result = modelspec.run("b ~ a, freq=n, test=exact", frequencies(table))
    assert "Monte Carlo" in result.notes[0]
    wanted = stats.fisher_exact(table, method=stats.MonteCarloMethod(n_resamples=30_000, rng=random)).pvalue
    assert result.tables["tests"]["p"][0] == pytest.approx(wanted, abs=0.01)


@pytest.mark.parametrize("test", ["score", "wald", "lrt", "exact"])
def test_counts_in_billions_are_not_written_out(test):
    data = pd.DataFrame({"k": [3e9, 3.0001e9], "n": [8e9, 8e9], "g": ["a", "b"]})
    found = modelspec.run(f"k of n ~ g, test={test}", data)
    assert found.n == 16_000_000_000
    assert found.tables["estimates"]["p"][0] == pytest.approx(0.10247, rel=1e-3)  # z = 1.633


@pytest.mark.parametrize("test", ["score", "wald", "lrt", "exact"])
def test_no_events_at_all_give_a_difference_and_no_test(test):
    result = modelspec.run(f"k of n ~ g, test={test}", {"k": [0, 0], "n": [10, 12], "g": ["a", "b"]})
    rows = result.to_dict()["tables"]["estimates"]
    assert [(row["estimate"], row["p"]) for row in rows] == [(0, None), (None, None), (None, None)]
    assert "nothing to test" in result.notes[0]


def test_strata_of_one_proportion_keep_a_zero_se():
    k, n = np.array([[0.0], [4], [9]]), np.array([[12.0], [10], [20]])
    found = modelspec.run("k of n ~ 1 | s", {"k": k[:, 0], "n": n[:, 0], "s": list("abc")}).tables["strata"]
    wanted = brown_forsythe(k / n, np.sqrt(k / n * (1 - k / n) / (n - 1)), n * 1e12, n)
    assert found["p"][0] == pytest.approx(wanted["p"][0])


def test_a_zero_cell_adds_a_half_only_to_compare_strata():
    data = {"k": [0, 4, 3, 5], "n": [10, 9, 8, 12], "g": list("abab"), "s": list("ppqq")}
    tables = modelspec.run("k of n ~ g | s", data).tables
    assert tables["estimates"]["estimate"][2] == np.inf
    cells = np.array([[4.5, 10.5, 0.5, 5.5], [5, 5, 3, 7]])
    logs = np.log(cells) @ [1, 1, -1, -1]
    assert tables["strata"]["statistic"][2] == pytest.approx(np.diff(logs)[0] ** 2 / (1 / cells).sum())


@pytest.mark.parametrize("options", ["", ", test=exact", ", test=wald, alternative=less"])
def test_many_small_strata_equal_each_alone(options):
    random = np.random.default_rng(3)
    data = pd.DataFrame({"k": random.integers(0, 4, 120), "n": 3, "g": ["a", "b"] * 60, "s": np.arange(120) // 2})
    stacked = modelspec.run("k of n ~ g | s" + options, data).tables["estimates"].drop(columns=["s", "term"])
    alone = pd.concat(modelspec.run("k of n ~ g" + options, rows).tables["estimates"] for _, rows in data.groupby("s"))
    np.testing.assert_allclose(stacked, alone.drop(columns="term"), rtol=1e-8)


def test_a_level_absent_from_a_stratum_leaves_its_test():
    data = pd.concat(
        [frequencies([[9, 4, 7], [3, 8, 6], [5, 5, 9]]).assign(s="p"), frequencies([[9, 4], [3, 8]]).assign(s="q")]
    )
    tests = modelspec.run("b ~ a | s, freq=n", data).tables["tests"]
    assert tests["df"].tolist() == [4, 1]
    assert tests["statistic"][1] == pytest.approx(24 * (9 * 8 - 4 * 3) ** 2 / (13 * 11 * 12 * 12))


def test_goodness_of_fit_names_a_level_without_cases():
    result = modelspec.run("b ~ 1, freq=n", frequencies([[9, 0, 7, 12]]))
    assert "'b1'" in result.notes[0]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("b ~ 1, null=[0.5, 0.5]", "b0, b1 and b2"),
        ("b ~ 1, null=[9, 3, 3]", "sum to 15"),
        ("b ~ 1, null=[0.5, 0.5, 0]", "above 0"),
        ("b ~ a, alternative=less", "does not apply"),
        ("3 of 9 ~ 1, null=1", "below 1"),
        ("3 of 9 ~ 1, population=5", "larger than"),
        ("3 of 9 ~ 1, population=50, test=exact", "population="),
        ("~ ordered(n) + log(n), method=chisq", "is numeric"),
    ],
)
def test_refusals(spec, words):
    with pytest.raises(modelspec.Error, match=words):
        modelspec.run(spec, frequencies([[9, 4, 7], [3, 8, 6]]))


@pytest.mark.parametrize("k", [(39, 33), (0, 4), (0, 0), (50, 41)])
@pytest.mark.parametrize("null", [-0.2, 0.1])
def test_a_margin_is_tested_at_the_likeliest_proportions_that_far_apart(k, null):
    k, n = np.array(k), np.array([50, 45])
    shares = np.linspace(max(0, -null), min(1, 1 - null), 200_001)[:, None] + [0, null]
    likelihoods = stats.binom.logpmf(k, n, shares.clip(0, 1)).sum(axis=1)
    fitted, seen = shares[likelihoods.argmax()], k / n
    gap = seen[1] - seen[0] - null
    wanted = {
        "score": gap / np.sqrt((fitted * (1 - fitted) / n).sum()),
        "lrt": np.sign(gap) * np.sqrt(2 * (stats.binom.logpmf(k, n, seen).sum() - likelihoods.max())),
    }
    if k.any():
        wanted["wald"] = gap / np.sqrt((seen * (1 - seen) / n).sum())
    for test, z in wanted.items():
        spec = f"k of n ~ g, null={null}, test={test}, alternative=greater"
        rows = modelspec.run(spec, {"k": k, "n": n, "g": ["a", "b"]}).tables["estimates"]
        assert rows["statistic"][0] == pytest.approx(z, rel=1e-4)
        assert rows["p"][0] == pytest.approx(stats.norm.sf(rows["statistic"][0]))
        assert rows["p"][1:].isna().all()


def test_a_paired_margin_at_the_end_of_tangos_interval_is_just_rejected():
    data = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "n": [20, 12, 5, 30]}
    lower = modelspec.run("[a, b] ~ 1, freq=n", data).tables["estimates"]["lower"][0]
    assert modelspec.run(f"[a, b] ~ 1, freq=n, null={lower}", data).tables["estimates"]["p"][0] == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("spec", "words"), [("b ~ a, null=0.1, test=exact", "no difference"), ("b ~ 1, null=[0.4, 0.6]", "of the event")]
)
def test_a_null_that_cannot_be_tested_is_refused(spec, words):
    with pytest.raises(modelspec.SpecError, match=words):
        modelspec.run(f"{spec}, freq=n", frequencies([[3, 4], [5, 6]]))


@pytest.mark.parametrize("side", ["two_sided", "greater", "less"])
def test_swapping_within_pairs_is_the_exact_test(side):
    data = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "n": [2, 7, 2, 1]}
    found = modelspec.run(f"[a, b] ~ 1, freq=n, test=permutation, alternative={side}", data).tables["estimates"]
    assert found["p"][0] == pytest.approx(stats.binomtest(7, 9, alternative=side.replace("_", "-")).pvalue)
