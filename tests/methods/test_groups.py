"""What the reference cases do not reach: degenerate groups, many groups, strata, and terms with numbers."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec


def grouped(*samples):
    return pd.DataFrame([(y, "abcdef"[g]) for g, sample in enumerate(samples) for y in sample], columns=["y", "g"])


def notes(result):
    return " ".join(result.to_dict()["notes"])


A, B, C = [1.0, 2, 4, 3], [2.0, 3, 7], [4.0, 8, 9, 15, 6]


def test_a_single_row_leaves_welchs_test_and_the_family():
    result = modelspec.run("y ~ g", grouped(A, B, C, [7]))
    assert result.tables["tests"]["p"][0] == pytest.approx(stats.f_oneway(A, B, C, equal_var=False).pvalue)
    pairs = result.tables["estimates"].set_index("term")["p"]
    assert pairs["c - a"] == pytest.approx(stats.tukey_hsd(A, B, C, equal_var=False).pvalue[2, 0])
    assert np.isnan(pairs["d - a"]) and "group 'd'" in notes(result)


def test_constant_groups_give_no_p_made_of_rounding():
    result = modelspec.run("y ~ g, posthoc=bonferroni", grouped([0.3, 0.1 + 0.2, 0.3], [0.7] * 3, C))
    assert np.isnan(result.tables["tests"]["p"].astype(float)[0])
    pairs = result.tables["estimates"].set_index("term")["p"]
    assert np.isnan(pairs["b - a"])
    assert pairs["c - b"] == pytest.approx(2 * stats.ttest_1samp(C, 0.7).pvalue)
    assert "groups 'a' and 'b'" in notes(result) and "Mehrotra" in str(result)


def test_brown_and_forsythes_f_is_the_classical_one_in_equal_groups():
    samples = A[:3], B, C[:3]
    found = modelspec.run("y ~ g", grouped(*samples)).tables["brown_forsythe"]
    assert found["statistic"][0] == pytest.approx(stats.f_oneway(*samples).statistic)


def test_many_small_groups_get_notes_in_place_of_pairs():
    data = pd.DataFrame({"y": np.random.default_rng(1).normal(size=600), "g": np.arange(600) % 150})
    result = modelspec.run("y ~ factor(g)", data)
    assert "estimates" not in result.tables
    assert "11,175 pairs" in notes(result) and "rejects too often" in notes(result)
    assert len(modelspec.run("y ~ factor(g), posthoc=tukey", data).tables["estimates"]) == 11_175


@pytest.mark.parametrize("spec", ["y ~ g", "y ~ g, variance=equal", "y ~ g, method=levene"])
def test_a_large_offset_costs_no_digits(spec):
    data = grouped(A, B, C)
    near, far = (modelspec.run(spec, each).tables["tests"] for each in (data, data.assign(y=data["y"] + 2.0**40)))
    assert far["statistic"][0] == pytest.approx(near["statistic"][0], rel=1e-13)


@pytest.mark.parametrize("posthoc", ["tukey", "games_howell", "scheffe", "dunnett", "holm"])
def test_a_level_absent_from_a_stratum_is_not_counted_there(posthoc):
    whole = grouped(A, B, C, [5.0, 6, 9])
    lacking = whole[whole["g"] != "c"]
    data = pd.concat([lacking.assign(s=0), *(whole.assign(s=s) for s in range(1, 6))])
    stacked = modelspec.run(f"y ~ g | s, posthoc={posthoc}", data).to_dict()["tables"]["estimates"]
    found = [[row["p"], row["lower"]] for row in stacked if row["stratum"] == {"s": "0"} and row["p"]]
    alone = modelspec.run(f"y ~ g, posthoc={posthoc}", lacking).tables["estimates"]
    np.testing.assert_allclose(found, alone[["p", "lower"]], rtol=1e-8)


def test_each_stratum_has_its_own_population():
    data = grouped(A, C).assign(size=[10] * 4 + [50] * 5)
    found = modelspec.run("y ~ 1 | g, population=size", data).tables["estimates"]["se"]
    assert found.tolist() == pytest.approx([stats.sem(A) * 0.6**0.5, stats.sem(C) * 0.9**0.5])


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("y ~ 1, population=5", "larger than"),
        ("y ~ 1, population=12", "whole population"),
        ("y ~ 1, population=100 * y", "differs between"),
        ("y ~ 1, method=z, sigma=[1, 2]", "more values"),
        ("y ~ g, posthoc=tukey, alternative=less", "one-sided"),
        ("pmax(y, 4) ~ g, method=bartlett", "group 'a'"),
        ("y ~ g, method=levene, where=y %in% c(1, 2, 7, 8, 9)", "equally far"),
        ("y ~ g * (y > 4), ss=3", "g = a, .*TRUE"),
    ],
)
def test_refusals_name_their_cause(spec, cause):
    with pytest.raises(modelspec.Error, match=cause):
        modelspec.run(spec, grouped(A, B, C))


def measures():
    random = np.random.default_rng(2)
    subject, time = np.divmod(np.arange(36), 3)
    y = random.normal(size=36) + subject
    return pd.DataFrame({"y": y, "id": subject, "time": np.array(list("abc"))[time], "arm": subject % 2})


def test_ids_that_restart_in_each_stratum_are_other_subjects():
    one = measures()
    data = pd.concat([one.assign(s=s, arm=(one["arm"] + s) % 2) for s in range(6)])
    found = modelspec.run("y ~ arm * time | s, id=id", data).tables["tests"]["p"]
    assert found.tolist() == pytest.approx(
        modelspec.run("y ~ arm * time, id=id", one).tables["tests"]["p"].tolist() * 6
    )


def test_subjects_who_all_change_alike_have_no_within_test():
    data = measures().assign(y=lambda d: 0.1 * d["id"] + d["time"].map({"a": 0.1, "b": 0.7, "c": 1.3}))
    result = modelspec.run("y ~ arm * time, id=id, posthoc=holm", data)
    assert result.tables["tests"]["p"].isna().tolist() == [False, True, True]
    assert result.tables["estimates"]["p"].isna().tolist() == [False, True, True, True]
    with pytest.raises(modelspec.Error, match="changes alike"):
        modelspec.run("y ~ time, id=id", data)


def test_a_mixed_design_compares_each_factor_on_subjects_means():
    data = measures()
    wide = data.pivot(index="id", columns="time", values="y")
    found = modelspec.run("y ~ arm * time, id=id, posthoc=bonferroni", data).tables["estimates"].set_index("term")
    means = wide.mean(axis=1).to_numpy()
    assert found["p"]["arm: 1 - 0"] == pytest.approx(stats.ttest_ind(means[1::2], means[::2], equal_var=False).pvalue)
    assert found["statistic"]["time: c - a"] == pytest.approx(stats.ttest_rel(wide["c"], wide["a"]).statistic)


@pytest.mark.parametrize("ss", [1, 2])
@pytest.mark.parametrize("aliased", [False, True])
def test_term_squares_are_differences_between_weighted_fits(ss, aliased):
    random = np.random.default_rng(3)
    x, z, y = random.normal(size=(3, 40))
    g, w = np.arange(40) % 3, random.uniform(0.5, 2, 40)
    z = 2.0 * (g == 1) + 5 if aliased else z
    data = pd.DataFrame({"y": y, "x": x + 100, "z": z, "g": np.array(list("abc"))[g], "w": w})
    columns = {"z": z[:, None], "g": np.eye(3)[g], "x": x[:, None], "g:x": np.eye(3)[g] * x[:, None]}

    def fit(terms):
        matrix = np.column_stack([np.ones(40), *(columns[term] for term in terms)]) * np.sqrt(w)[:, None]
        b, _, rank, _ = np.linalg.lstsq(matrix, y * np.sqrt(w))
        return np.array([np.sum((y * np.sqrt(w) - matrix @ b) ** 2), -rank])

    smaller = {
        1: {"z": [], "g": ["z"], "x": ["z", "g"], "g:x": ["z", "g", "x"]},
        2: {"z": ["g", "x", "g:x"], "g": ["z", "x"], "x": ["z", "g"], "g:x": ["z", "g", "x"]},
    }[ss]
    found = modelspec.run(f"m = y ~ z + g * x, weights=w\nanova m, ss={ss}", data).tables["tests"].set_index("term")
    for term, others in smaller.items():
        squares, df = fit(others) - fit([*others, term])
        assert found["df"][term] == df
        assert found["sum_sq"][term] == pytest.approx(squares if df else np.nan, nan_ok=True)


def test_levene_describes_the_groups_themselves():
    found = modelspec.run("y ~ g, method=levene", grouped(A, B, C)).tables["groups"]
    np.testing.assert_allclose(found[["mean", "sd"]], [[np.mean(s), np.std(s, ddof=1)] for s in (A, B, C)])


@pytest.mark.parametrize("y", [[3, 5, 4, 4.5, 2, 7], [0, 1, 0, 1, 1, 0]])
def test_pairs_that_the_alphabet_reverses_in_time_get_a_note(y):
    data = {"y": y, "when": ["pre", "post"] * 3, "who": [1, 1, 2, 2, 3, 3]}
    assert 'relevel(when, "pre")' in modelspec.run("y ~ when, id=who", data).notes[0]
