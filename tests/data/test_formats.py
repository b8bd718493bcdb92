import datetime as dt
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import modelspec
from modelspec.data import readers
from modelspec.data.settings import Settings
from modelspec.errors import DataError
from tests.data.reading import contents, plain, said

SAMPLES = Path(__file__).parent / "samples"
FRAME = pd.DataFrame(
    {"g": ["b", "None", "a"], "y": [1.234, None, 3.0], "day": [dt.date(2024, 1, day) for day in (29, 30, 31)]}
)
VALUES = {"g": ["b", "None", "a"], "y": [1.234, None, 3], "day": ["2024-01-29", "2024-01-30", "2024-01-31"]}
DATED = FRAME.astype({"day": str})
WRITERS = {
    "d.XLSX": lambda path: FRAME.to_excel(path, index=False, engine="openpyxl"),
    "d.ods": lambda path: FRAME.to_excel(path, index=False),
    "d.parquet": lambda path: FRAME.set_axis([5, 9, 2]).to_parquet(path),
    "d.feather": FRAME.to_feather,
    "d.arrow": lambda path: pl.from_pandas(FRAME).write_ipc(path),
    "d.sav": lambda path: pyreadstat.write_sav(FRAME, str(path)),
    "d.dta": lambda path: pyreadstat.write_dta(FRAME, str(path)),
    "d.xpt": lambda path: pyreadstat.write_xport(FRAME, str(path)),
    "d.jsonl.gz": lambda path: DATED.to_json(path, orient="records", lines=True),
    **{
        f"{form}.json": lambda path, form=form: DATED.to_json(
            path, orient=form, **{"index": False} if form == "table" else {}
        )
        for form in ["records", "columns", "split", "table"]
    },
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_columns(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert contents(readers.load(tmp_path / name)) == VALUES
    assert plain(readers.read(tmp_path / name, Settings(na=("3", "a")))["y"]) == [1.234, None, None]


@pytest.mark.parametrize("name", [*WRITERS, "d.rds", "d.sas7bdat", "d.zip", "d.pkl"])
def test_a_damaged_file_is_named(name, tmp_path):
    (tmp_path / name).write_bytes(b"not what the name says\n" * 20)
    with pytest.raises(DataError, match=name):
        readers.load(tmp_path / name)


def test_parquet_keeps_the_order_of_levels_over_row_groups(tmp_path):
    frame = pd.DataFrame({"g": pd.Categorical(["high", "mid", None, "low"], ["low", "mid", "high"], ordered=True)})
    frame.to_parquet(tmp_path / "d.parquet", row_group_size=1)
    column = readers.load(tmp_path / "d.parquet")["g"]
    assert (column.levels, column.codes.tolist(), column.kind) == (("low", "mid", "high"), [2, 1, -1, 0], "ordered")


def test_r_data():
    table = readers.load(SAMPLES / "frame.rds")
    assert contents(table) == {
        "dose": ["low", "high", None],
        "town": ["Zürich", None, "None"],
        "count": [1, None, 3],
        "y": [0.1, None, 2.5],
        "ok": [True, False, None],
        "day": ["1970-01-02", None, "1970-02-01"],
        "at": ["1970-01-01 12:00:00", None, "1970-01-03"],
    }
    assert (table["dose"].kind, table["dose"].levels) == ("ordered", ("low", "high"))
    assert contents(readers.read(SAMPLES / "two.RData", Settings(sheet="other"))) == {"x": [1, 2]}
    with pytest.raises(DataError, match="d and other"):
        readers.load(SAMPLES / "two.RData")
    with pytest.raises(DataError, match="no data frame"):
        readers.load(SAMPLES / "vector.rds")


def test_value_labels(tmp_path):
    frame = pd.DataFrame({"g": [2.0, 1, 9, 10], "age": [30.0, 99, 41, 52]})
    labels = {"g": {1: "low", 2: "high", 9: "refused", 10: "high"}, "age": {99: "unknown"}}
    pyreadstat.write_sav(frame, str(tmp_path / "d.sav"), variable_value_labels=labels, missing_ranges={"g": [9]})
    table = readers.load(tmp_path / "d.sav")
    assert (table["g"].levels, table["g"].codes.tolist()) == (("low", "high (2)", "high (10)"), [1, 0, -1, 2])
    assert plain(table["age"]) == [30, 99, 41, 52]
    assert "99 is 'unknown'" in said(table)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_table_is_found_among_sheets_titles_and_empty_cells(tmp_path):
    rows = [["Trial"], [], [None, "g", 2020], [None, "a ", 1.234], [], [None, "b", "2.5"], [None, "b", "#N/A"]]
    path = workbook(tmp_path / "d.xlsx", Notes=[["Read me"]], **{"2020": [*rows, [None, "c", 4]]})
    table = readers.load(path)
    assert contents(table) == {"g": ["a", "b", "b", "c"], "2020": [1.234, 2.5, None, 4]}
    assert "'2020' is read" in said(table)
    for sheet in ['"2020"', "2020", "2"]:
        assert "4 rows" in str(modelspec.run(f'data "{path.as_posix()}", sheet={sheet}'))
    with pytest.raises(DataError, match="Did you mean `Notes`"):
        readers.read(path, Settings(sheet="note"))
    with pytest.raises(DataError, match="`sep=` does not apply"):
        readers.read(path, Settings(sep=";"))


@pytest.mark.parametrize(
    ("last", "cause"),
    [(["Total", 7.5], "Row 5 .* totals"), (["d", dt.date(2024, 3, 1)], "row 5"), (["d", "1.234,5"], "row 5")],
)
def test_a_damaged_sheet_names_the_row(last, cause, tmp_path):
    table = readers.load(workbook(tmp_path / "d.xlsx", A=[["g", "y"], ["a", 1.234], ["b", 2.5], ["c", 3.766], last]))
    with pytest.raises(DataError, match=cause):
        table["y"]


def test_a_sheet_past_the_limit_is_refused_before_it_is_laid_out(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "d.xlsx")
    with pytest.raises(DataError, match="limit of 100,000,000 cells"):
        readers.load(tmp_path / "d.xlsx")


def test_a_missing_library_gives_the_command_by_path(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(DataError, match=r'pip install "\.\[excel\]"'):
        readers.load(workbook(tmp_path / "d.xlsx", A=[["x"], [1]]))
