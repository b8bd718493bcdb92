import numpy as np
import pandas as pd
import pytest

import modelspec

DATA = pd.DataFrame({"y": [1.0, 3, 2, 5, 4, 9, np.nan, 8], "x": [1.0, 2, 3, 4, 5, 6, 7, 9], "g": list("abababab")})
DATA["w"] = [1, 2, 0, 1, np.nan, 1, 1, 3]


def tables(spec, data=DATA):
    return modelspec.run(spec, data).to_dict()["tables"]


def test_a_default_holds_for_the_methods_that_take_it():
    assert tables("set variance=equal, ci=0.9\ny ~ g") == tables("y ~ g, variance=equal, ci=0.9")
    assert tables("set variance=equal, weights=w\ny ~ x") == tables("y ~ x, weights=w")
    assert tables("set weights=w, se=hc1\ny ~ g") == tables("y ~ g")
    assert tables("set robust=trim(0.1)\ny ~ g, variance=equal") == tables("y ~ g, variance=equal")
    assert tables("set ci=0.5\nset ci=NA\ny ~ g") == tables("y ~ g")


@pytest.mark.parametrize("default", ["ci=95", "cl=0.9", "robust=trimm", "robust=trim(0.7)", "alternative=up"])
def test_a_default_that_nothing_takes_is_refused(default):
    with pytest.raises(modelspec.SpecError):
        modelspec.run(f"set {default}")


def test_an_option_that_does_not_apply_names_the_way_to_it():
    with pytest.raises(modelspec.SpecError, match="method=ols"):
        modelspec.run("y ~ g, weights=w", DATA)


def test_incomplete_rows_are_counted_by_column_and_weight_zero_does_not_count():
    found = modelspec.run("y ~ x, weights=w", DATA).to_dict()
    assert (found["n"], found["dropped"], found["missing"]) == (5, 2, {"y": 1, "w": 1})


def test_rows_lost_to_an_expression_get_a_note_and_infinity_an_error():
    assert "undefined in 1 row" in modelspec.run("sqrt(y - 2) ~ x", DATA).notes[0]
    with pytest.raises(modelspec.DataError, match="infinite in row 1"):
        modelspec.run("log(y - 1) ~ x", DATA)
    assert modelspec.run("log(y - 1) ~ x, where=y > 1", DATA).n == 6


def test_a_named_spec_keeps_its_table_and_takes_further_options():
    assert tables("m = y ~ x, where=x > 1\nlet y = 0\nm, ci=0.9") == tables("y ~ x, where=x > 1, ci=0.9")


def test_wide_form_equals_long_form():
    long = pd.DataFrame({"v": [*DATA["x"], *DATA["y"]], "time": ["x"] * 8 + ["y"] * 8, "who": [*range(8)] * 2})
    assert tables("[x, y] ~ 1") == tables("v ~ time, id=who", long.iloc[np.r_[8:16, :8]])
    assert tables("[x, y] ~ 1")["estimates"] == tables("y - x ~ 1")["estimates"]


def test_an_alphabet_that_reverses_time_gets_the_line_that_mends_it():
    data = DATA.assign(g=["Before", "After"] * 4)
    mend = modelspec.run("y ~ g", data).notes[0].partition(": ")[2]
    assert tables(f"{mend}\ny ~ g", data)["estimates"][0]["term"] == "After - Before"


def test_the_callers_frame_never_changes():
    data = DATA.copy()
    modelspec.run("let y = y * 2\nlet new = 1\ny ~ x", data)
    pd.testing.assert_frame_equal(data, DATA)


def test_a_header_in_another_case_gives_the_same_numbers():
    spec = "let x = x / 2\ny ~ . - g - w, where=w > 0"
    upper, lower = (modelspec.run(spec, data).tables["estimates"] for data in (DATA.rename(columns=str.upper), DATA))
    assert upper["term"].tolist() == ["(Intercept)", "X"]
    assert upper["estimate"].tolist() == lower["estimate"].tolist()
    with pytest.raises(modelspec.SpecError, match="no column `ab`"):
        modelspec.run("ab ~ 1", {"Ab": [1, 2], "AB": [3, 4]})


def test_posthoc_on_several_factors_points_to_means():
    data = {"y": [1, 2, 4, 3, 7, 5, 9, 6], "a": list("uuuuvvvv"), "b": list("ppqqppqq")}
    with pytest.raises(modelspec.SpecError, match="means m ~ a"):
        modelspec.run("y ~ a * b, posthoc=tukey", data)


def test_a_result_shows_the_defaults_that_shaped_it():
    assert modelspec.run("set where=x > 1, se=hc1\ny ~ g, ci=0.9", DATA).to_dict()["facts"] == {"With": "where=x > 1"}
