"""`sensitivity`, against each of its specs run alone, and on data with a known flaw."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec
from tests.contract.specs import table

DATA = table()
NORMAL = stats.norm.ppf((np.arange(20) + 0.5) / 20)


def run(spec, data=DATA):
    return modelspec.run(f"sensitivity {spec}", data)


def two(a, b):
    return pd.DataFrame({"y": np.r_[a, b], "g": ["a"] * len(a) + ["b"] * len(b)})


@pytest.mark.parametrize(
    ("spec", "least"),
    [
        ("y ~ 1, null=3, alternative=greater", 6),
        ("y ~ time, id=subject", 6),
        ("y ~ arm, ci=0.9, where=x > -1", 7),
        ("y ~ dose, freq=w", 8),
        ("y ~ arm * time", 6),
        ("y ~ arm * time, id=subject", 4),
        ("y ~ x", 8),
        ("~ x + y", 5),
        ("won ~ 1", 4),
        ("won ~ arm", 4),
        ("colour ~ dose", 3),
        ("won ~ x", 5),
        ("y ~ 1, method=variance", 2),
    ],
)
def test_each_row_is_its_own_spec_run_alone(spec, least):
    tables = run(spec).to_dict()["tables"]
    assert len(tables["methods"]) >= least
    for way in tables["methods"]:
        options = [] if way["options"] == "(default)" else [way["options"]]
        alone = modelspec.run(", ".join([spec.replace(", method=variance", ""), *options]), DATA).to_dict()["tables"]
        for ours, theirs in (("comparison", "estimates"), ("tests", "tests")):
            for row in (row for row in tables.get(ours, []) if row["principle"] == way["principle"]):
                own = next(each for each in alone[theirs] if row["term"] in (each["term"], "overall"))
                assert [row.get(key) for key in ("estimate", "p", "lower")] == [
                    own.get(key) for key in ("estimate", "p", "lower")
                ]


def test_clean_data_agree():
    result = run("y ~ g", two(NORMAL, NORMAL + 2))
    assert result.tables["agreement"]["agree"].all()
    assert "drivers" not in result.tables


def test_the_rows_that_hide_a_difference_are_found():
    data = two(NORMAL, NORMAL + 1.5)
    data.loc[[3, 7], "y"] = 40, 25
    result = run("y ~ g", data)
    assert result.tables["agreement"]["verdict"][0] == "differ in significance"
    drivers, rest = result.tables["drivers"], data.drop([3, 7])
    assert drivers["row"].tolist() == [4, 8]
    welch = stats.ttest_ind(*(rest["y"][rest["g"] == g] for g in "ab"), equal_var=False)
    assert drivers["p_without"].iloc[-1] == pytest.approx(welch.pvalue)
    assert "agrees with trimmed" in result.notes[0]


def test_leverage_points_that_mask_each_other_are_found():
    random = np.random.default_rng(3)
    x = random.normal(size=40)
    data = pd.DataFrame({"x": x, "y": x + random.normal(0, 0.5, 40)})
    data.loc[10:12] = [[9, -12], [9.2, -12], [9.4, -13]]
    result = run("y ~ x", data)
    assert result.tables["agreement"]["verdict"][0] == "differ in sign"
    assert sorted(result.tables["drivers"]["row"]) == [11, 12, 13]
    assert sorted(run("~ x + y", data).tables["drivers"]["row"]) == [11, 12, 13]


def test_a_pair_is_named_by_its_subject():
    data = two(NORMAL, NORMAL + 1 + NORMAL[np.arange(20) * 7 % 20]).assign(s=[f"s{i}" for i in range(20)] * 2)
    data.loc[25, "y"] = -60
    assert run("y ~ g, id=s", data).tables["drivers"]["subject"].tolist() == ["s5"]


def test_unequal_spread_is_named():
    result = run("y ~ g", two(6 * NORMAL[1::3], np.tile(NORMAL, 3) + 3.5))
    assert "Unequal spread" in result.notes[0]


def test_an_option_of_the_question_is_never_dropped():
    result = run("y ~ x, weights=w")
    assert result.tables["methods"]["principle"].tolist() == ["classical", "sandwich", "bootstrap"]
    assert any("weights" in note for note in result.notes)


def test_the_specs_own_method_is_among_them():
    methods = run("y ~ arm, robust=trim(0.1)").tables["methods"]
    assert methods.iloc[-1][["principle", "options"]].tolist() == ["as written", "robust=trim(0.1)"]


def test_a_stratum_equals_its_rows_alone():
    rows = run("y ~ arm | site").to_dict()["tables"]["comparison"]
    alone = run('y ~ arm, where=site == "south"').tables["comparison"]
    assert [row["estimate"] for row in rows if row["stratum"] == {"site": "south"}] == alone["estimate"].tolist()


def test_a_method_that_cannot_fit_is_left_out_with_its_reason():
    result = run("y ~ g", two([1.0] * 9 + [2], [1.0] * 9 + [5]))
    assert "trimmed" not in result.tables["methods"]["principle"].tolist()
    assert any(note.startswith("Left out, trimmed") for note in result.notes)


def test_a_missing_result_brings_its_methods_note():
    assert any("eparation" in note for note in run("(x > 0) ~ x", DATA[:40]).notes)


def test_a_large_table_is_not_resampled():
    result = run("y ~ g", two(np.tile(NORMAL, 1500), np.tile(NORMAL, 1500) + 1))
    assert result.tables["methods"]["principle"].tolist() == ["Student", "Welch", "trimmed", "rank"]
    assert result.notes[0].startswith("Left out, median, Huber and bootstrap")


def test_the_forest_has_a_row_for_each_principle():
    session = modelspec.Session(DATA)
    rows = session.run("sensitivity y ~ arm").tables["comparison"]
    chart = session.run("plot")._output.figures[0].draw
    assert list(chart.panels[0].y.levels) == rows["principle"].tolist()
    assert chart.panels[0].marks[-1].lower.tolist() == rows["lower"].tolist()
    assert chart("svg").startswith(b"<?xml")
