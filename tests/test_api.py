import datetime
import pickle
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import modelspec

EXAMPLES = Path(__file__).parent.parent / "examples"
DATA = pd.DataFrame({"y": [1.0, 3, 2, 5, 4, 9, 7, 8], "x": range(8), "g": ['a", y > 0 | "', "b"] * 4})


def tables(*arguments, **parameters):
    return modelspec.run(*arguments, **parameters).to_dict()["tables"]


def test_python_values_go_in_by_name():
    assert tables("y ~ x, where=x > least, ci=level", DATA, least=1, level=0.9) == tables(
        "y ~ x, where=x > 1, ci=0.9", DATA
    )
    assert tables("y ~ x, alternative=side", DATA, side="less") == tables("y ~ x, alternative=less", DATA)
    assert tables("y ~ x, data=other", other=DATA) == tables("outcome ~ x", DATA, outcome=DATA["y"])
    assert modelspec.run("y ~ 1, where=g == which", DATA, which=DATA["g"][0]).n == 4
    dated = DATA.assign(day=pd.date_range("2024-01-01", periods=8))
    assert modelspec.run("y ~ 1, where=day > start", dated, start=datetime.date(2024, 1, 5)).n == 3


def test_a_parameter_may_not_hide_a_column():
    with pytest.raises(modelspec.SpecError, match="both a column and a parameter"):
        modelspec.run("y ~ 1, where=x > x", DATA, x=3)


def test_a_fault_changes_nothing_in_a_session():
    session = modelspec.Session(DATA)
    before = session.run("m = y ~ x").to_dict()["tables"]
    for fault in ("let y = 0, z = nope", "m = y ~ nope", "set ci=0.5, seed=-1", 'data "nope.csv"'):
        with pytest.raises(modelspec.Error):
            session.run(fault)
    assert session.run("m").to_dict()["tables"] == session.run("y ~ x").to_dict()["tables"] == before


def test_the_example_notebook_runs():
    notebook = nbformat.read(EXAMPLES / "fertility.ipynb", as_version=4)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": EXAMPLES}}).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = "".join(each.get("text/html", "") for each in shown)
    assert pages.count("<table") >= 4 and "Welch Two Sample t-test" in pages
    assert any("95% CI" in each.get("text/plain", "") for each in shown)


@pytest.mark.parametrize("spec", ["y ~ g", "y ~ x | g", "describe y", "m = y ~ x\ndiagnose m"])
def test_a_result_can_come_back_from_another_process(spec):
    result = modelspec.run(spec, DATA)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
