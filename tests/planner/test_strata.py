import numpy as np
import pandas as pd
import pytest

import modelspec


def table(strata, rows=12):
    random = np.random.default_rng(3)
    n = strata * rows
    columns = {"y": random.normal(size=n), "x": random.normal(size=n), "g": np.tile(list("abc"), n // 3)}
    return pd.DataFrame({**columns, "s": np.arange(n) // rows, "unit": np.arange(n) % 6})


@pytest.mark.parametrize("strata", [2, 6])
def test_a_stratum_without_the_reference_level_does_not_take_another(strata):
    data = table(strata)
    result = modelspec.run("y ~ x + g | s", data[(data["s"] != 1) | (data["g"] != "a")])
    estimates = result.tables["estimates"].set_index(["s", "term"])["estimate"]
    assert estimates["1"].isna().to_dict() == {"(Intercept)": True, "x": False, "gb": True, "gc": True}
    assert estimates["0"].notna().all()
    assert result.tables["strata"]["strata"].tolist() == [strata - 1, strata, strata - 1, strata - 1]


@pytest.mark.parametrize("strata", [3, 6])
def test_a_stratum_that_cannot_be_fitted_is_listed_and_the_rest_go_on(strata):
    data = table(strata)
    result = modelspec.run("y ~ x | s", data.assign(y=data["y"].where(data["s"] != 1, 2.0)))
    assert result.to_dict()["tables"]["unfitted"] == [{"stratum": {"s": "1"}, "reason": "`y` is constant."}]
    assert result.n == 12 * (strata - 1)
    assert "s = 1" in result.notes[0]


def test_strata_that_share_clusters_are_not_compared():
    result = modelspec.run("y ~ x | s, se=cluster(unit)", table(2))
    assert "strata" not in result.tables
    assert any("not independent" in note for note in result.notes)


def test_other_strata_and_earlier_statements_change_no_draw():
    spec = "y ~ x | s, robust=trim, boot=percentile(39)"
    two, three = modelspec.run(spec, table(3, 24)[:48]), modelspec.run(f"{spec}, seed=5\n{spec}", table(3, 24))
    pd.testing.assert_frame_equal(two.tables["estimates"], three.tables["estimates"][:4])


def test_many_strata_print_as_one_table():
    text = str(modelspec.run("y ~ 1 | s", table(500)))
    assert text.count("Estimate") == 1
    assert "450 more rows" in text


def test_a_stratum_without_a_whole_pair_is_listed():
    data = {"y": [1, 2, 4, 7, 3, 9, 5], "t": list("abababa"), "who": [1, 1, 2, 2, 3, 3, 4], "s": list("uuuuuuv")}
    assert modelspec.run("y ~ t | s, id=who, robust=median", data).tables["unfitted"]["s"].tolist() == ["v"]
