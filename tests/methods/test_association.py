"""What R's numbers do not show of association: coverage, large and tied data, and comparisons."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec
from modelspec.numerics.comoments import comoments


def normal(n, rho=0.6, seed=1):
    random = np.random.default_rng(seed)
    common = random.normal(size=(n, 1))
    return pd.DataFrame(np.sqrt(rho) * common + np.sqrt(1 - rho) * random.normal(size=(n, 4)), columns=list("xyzw"))


def first(spec, data):
    return modelspec.run(spec, data).tables["estimates"].iloc[0]


@pytest.mark.parametrize(
    "spec",
    [
        "~ x + y{}, method=spearman",
        "~ x + y{}, method=kendall",
        "~ (x > 0) + (y > 0.3){}, method=kendall",
        "~ x + y{}, robust=trim(0.2)",
        "~ x + y{}, robust=huber",
        "~ x + y{}, given=z + w, method=semipartial",
        "~ x + (y > 0.5){}, method=biserial",
        "~ x + round(y){}, method=polyserial",
        "~ round(x) + round(y){}, method=polychoric",
        "~ ordered(round(x)) + (y > 0.3){}",
    ],
)
def test_intervals_cover(spec):
    data = normal(100_000).assign(s=np.arange(100_000) // 100)
    truth, samples = (
        first(spec.format(""), data)["estimate"],
        modelspec.run(spec.format(" | s"), data).tables["estimates"],
    )
    assert 0.925 <= ((samples["lower"] < truth) & (truth < samples["upper"])).mean() <= 0.985


@pytest.mark.parametrize("option", ["robust=trim", "robust=huber", "robust=rank", "method=kendall"])
@pytest.mark.parametrize(("wild", "n"), [(0, 25), (0.1, 50)])
def test_a_strong_correlation_is_covered_with_or_without_outliers(option, wild, n):
    random = np.random.default_rng(3)
    x, error = random.normal(size=(2, 100_000)) * np.where(random.random((2, 100_000)) < wild, 10, 1)
    data = pd.DataFrame({"x": x, "y": error - 4 * x, "s": np.arange(100_000) // n})
    truth = first(f"~ x + y, {option}", data)["estimate"]
    samples = modelspec.run(f"~ x + y | s, {option}", data).tables["estimates"]
    assert 0.93 <= ((samples["lower"] < truth) & (truth < samples["upper"])).mean() <= 0.98


@pytest.mark.parametrize("digits", [(9, 9), (2, 9), (2, 2), (0, 0)])
@pytest.mark.parametrize(("method", "peer"), [("kendall", stats.kendalltau), ("spearman", stats.spearmanr)])
def test_rank_correlations_equal_scipy_with_counts_and_uneven_strata(method, peer, digits):
    random = np.random.default_rng(2)
    data = normal(3000, 0.1).round(dict(zip("xy", digits, strict=True)))
    data = data.assign(n=random.integers(1, 4, 3000), s=random.integers(6, size=3000))
    for options, rows in [("", data), (", freq=n", data.loc[data.index.repeat(data["n"])])]:
        for bar, parts in [("", [rows]), (" | s", [part for _, part in rows.groupby("s")])]:
            found = modelspec.run(f"~ x + y{bar}, method={method}{options}", data).tables["estimates"]
            np.testing.assert_allclose(
                found[["estimate", "p"]], [tuple(peer(p["x"], p["y"])) for p in parts], rtol=1e-8
            )


def test_a_large_offset_costs_no_digits():
    data = (normal(70_000) * 1024).round()
    assert first("~ x + y", data + 1e12)["estimate"] == pytest.approx(data["x"].corr(data["y"]), rel=1e-12)


def test_batches_merge_to_the_whole_with_missing_values():
    data = (normal(200) + np.array([1e6, 0, -5, 9])).mask(normal(200, 0, seed=2) > 1)
    parts = [comoments(list(part.to_numpy().T), None, 1, gaps=True) for part in (data[:1], data[1:90], data[90:])]
    np.testing.assert_allclose((parts[0] + parts[1] + parts[2]).correlations[0], data.corr(), rtol=1e-8)


def test_perfect_ranks_have_the_chance_of_their_order():
    data = {"x": [1, 2, 3, 4, 5], "y": [1, 4, 9, 16, 25]}
    assert first("~ x + y, method=spearman", data)["p"] == pytest.approx(2 / 120)
    assert first("~ x + y, method=kendall", data)["p"] == pytest.approx(2 / 120)


@pytest.mark.parametrize("options", ["", ", method=spearman", ", method=kendall", ", robust=trim", ", robust=huber"])
@pytest.mark.parametrize("z", [0.3, np.nan], ids=["constant", "missing"])
def test_a_pair_without_a_coefficient_leaves_the_family(options, z):
    data = normal(30).assign(z=z)
    result = modelspec.run("~ x + y + z" + options, data)
    assert result.tables["estimates"]["p"].tolist() == pytest.approx(
        [first("~ x + y" + options, data)["p"], np.nan, np.nan], nan_ok=True
    )
    assert any("(x, z) and (y, z)" in note for note in result.notes)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("~ x + I(z - 2 * w), given=z + w", "once the given variables are taken out"),
        ("~ x + y, given=y", "both correlated and given"),
        ("~ x + y, method=semipartial", "given="),
        ("~ x + y, method=polychoric", "a few ordered levels"),
        ("~ x + y + factor(round(z))", "no order"),
        ("~ x + y, robust=median", "median"),
    ],
)
def test_refusals(spec, words):
    with pytest.raises(modelspec.Error, match=words):
        modelspec.run(spec, normal(50))


def compare(one, other, data):
    session = modelspec.Session(data)
    session.run(f"a = {one}\nlet k = 1\nb = {other}")  # a let between them leaves the rows the same
    return session.run("compare a, b")


@pytest.mark.parametrize(
    ("one", "other", "method"),
    [
        ("~ x + y, where=h == 0", "~ x + y, where=h == 1", "fisher_z"),
        ("~ x + y", "~ z + x", "williams_t"),
        ("~ x + y, given=w", "~ x + z, given=w", "williams_t"),
        ("~ x + y, method=spearman", "~ x + z, method=spearman", "williams_t"),
        ("~ x + y", "~ z + w", "steiger_z"),
    ],
)
def test_compare_holds_its_level_and_its_interval_covers(one, other, method):
    results = [compare(one, other, normal(60, seed=seed).assign(h=[0, 1] * 30)) for seed in range(200)]
    assert {result.method for result in results} == {method}
    rows = pd.DataFrame(result.to_dict()["tables"]["estimates"][0] for result in results)
    assert stats.kstest(rows["p"], "uniform").pvalue > 0.01
    assert 0.91 <= ((rows["lower"] < 0) & (rows["upper"] > 0)).mean() <= 0.99


def test_compare_is_second_less_first():
    data = normal(50)
    row = compare("~ x + y", "~ x + z", data).tables["estimates"].iloc[0]
    assert row["estimate"] == pytest.approx(data["x"].corr(data["z"]) - data["x"].corr(data["y"]))
    assert row["estimate"] * row["statistic"] > 0


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ("~ y + I(2 * x)", "same correlation"),
        ("~ x + z, where=w > 0", "all or none"),
        ("~ x + z, method=kendall", "different coefficients"),
        ("~ x + y + z", "not one correlation"),
        ("~ x + z, given=w", "same given="),
    ],
)
def test_compare_refuses(other, words):
    with pytest.raises(modelspec.Error, match=words):
        compare("~ x + y", other, normal(50))
