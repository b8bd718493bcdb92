import datetime as dt
import gc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import modelspec
from modelspec.data.frames import from_frame, parameter
from modelspec.errors import DataError, SpecError
from tests.data.reading import contents, plain, said

DAY = dt.datetime(2024, 1, 31)
LISTS = {
    "g": ["b", None, "None"],
    "n": [1, None, 3],
    "y": [0.5, None, 2.0],
    "ok": [True, None, False],
    "day": [DAY, None, DAY + dt.timedelta(hours=36)],
    "wait": [dt.timedelta(hours=12), None, dt.timedelta(0)],
}
VALUES = LISTS | {"day": ["2024-01-31", None, "2024-02-01 12:00:00"], "wait": [0.5, None, 0]}
FRAMES = {
    "dict": lambda: LISTS,
    "records": lambda: [dict(zip(LISTS, row, strict=True)) for row in zip(*LISTS.values(), strict=True)],
    "objects": lambda: pd.DataFrame(LISTS, dtype=object),
    "objects with pd.NA": lambda: pd.DataFrame(LISTS).convert_dtypes().astype(object),
    "nullable": lambda: pd.DataFrame(LISTS).convert_dtypes(),
    "python strings": lambda: pd.DataFrame(LISTS).convert_dtypes().astype({"g": "string[python]"}),
    "arrow backend": lambda: pa.table(LISTS).to_pandas(types_mapper=pd.ArrowDtype),
    "index": lambda: pd.DataFrame(LISTS).convert_dtypes().set_index(["g", "day"]),
    "repeated index": lambda: pd.DataFrame(LISTS, index=[7, 7, 0]),
    "dict of series": lambda: dict(pd.DataFrame(LISTS).items()),
    "arrow": lambda: pa.table(LISTS),
    "arrow chunks": lambda: pa.concat_tables([pa.table(LISTS)[:1], pa.table(LISTS)[1:]]),
    "polars": lambda: pl.DataFrame(LISTS),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_frame_gives_the_same_columns(kind):
    table = from_frame(FRAMES[kind]())
    assert contents(table) == VALUES
    assert (table["g"].levels, table["ok"].kind) == (("b", "None"), "logical")
    assert said(table) == "`wait` holds durations, which are read in days."


@pytest.mark.parametrize("kind", ["objects", "nullable", "arrow backend", "arrow", "polars"])
def test_no_rows(kind):
    assert contents(from_frame(FRAMES[kind]()[:0])) == {name: [] for name in LISTS}


@pytest.mark.parametrize(
    ("values", "expected", "note"),
    [
        (np.array([100, -100], np.int8), [100, -100], ""),
        (np.ma.array([1.0, 2.0], mask=[0, 1]), [1, None], ""),
        (np.array(["2024-01", "NaT"], "M8[M]"), ["2024-01-01", None], ""),
        (np.array([2**53, 2**53 + 1]), [str(2**53), str(2**53 + 1)], "too long"),
        (pa.array([2**53, 2**53 + 1]), [str(2**53), str(2**53 + 1)], "too long"),
        (np.array([2**60, 1]), [2.0**60, 1], ""),
        (pd.arrays.SparseArray([0.0, 2.0]), [0, 2], ""),
        (pd.period_range("2024-01", periods=2, freq="M"), ["2024-01-01", "2024-02-01"], ""),
        (pd.DatetimeIndex(["2024-01-31 09:00"], tz="Asia/Tokyo"), ["2024-01-31"], "UTC"),
        (pa.array([dt.date(2024, 1, 31), None]), ["2024-01-31", None], ""),
        (pa.array([Decimal("1.25"), None]), [1.25, None], ""),
        ([1.234, "2.5", None, "NaN"], [1.234, 2.5, None, None], ""),
        ([dt.date(2024, 1, 31), "1 Feb 2024"], ["2024-01-31", "2024-02-01"], ""),
        (["2024-01-31", None], ["2024-01-31", None], "read as dates"),
        (["1", "2", ""], ["1", "2", None], ""),
        (["NA", "EU"], ["NA", "EU"], "taken as a label"),
        (["a", "a "], ["a", "a "], "case or spaces"),
        ([f"{k}.5" for k in range(12)], [f"{k}.5" for k in range(12)], "as.numeric()"),
    ],
)
def test_columns(values, expected, note):
    table = from_frame({"v": values})
    assert plain(table["v"]) == expected
    assert note in said(table) if note else not said(table)


def test_declared_levels_keep_their_order():
    frame = pd.DataFrame({"g": pd.Categorical(["high", None, "low"], ["low", "high"], ordered=True)})
    enum = pl.DataFrame({"g": pl.Series(["high", None, "low"], dtype=pl.Enum(["low", "high"]))})
    for data, kind in [(frame, "ordered"), (pa.table(frame), "ordered"), (enum, "factor")]:
        column = from_frame(data)["g"]
        assert (column.levels, column.codes.tolist(), column.kind) == (("low", "high"), [1, -1, 0], kind)
    assert from_frame(pl.DataFrame({"g": pl.Series(["b", "a"], dtype=pl.Categorical)}))["g"].levels == ("a", "b")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pd.DataFrame({"v": [*map(str, range(30)), "3o"]}), "'3o' in row 31"),
        ({"v": [1.5, "?", 2.5]}, r"'\?' in row 2"),
        ({"v": ["01/02/2024"]}, "day and month"),
        ({"v": [[1], [2]]}, "list in row 1"),
        ({"v": np.array([1j])}, "complex"),
        ({"v": [1, 2], "w": [1, 2, 3]}, "differ in length"),
        ({"v": pd.Series([1, 2]), "w": pd.Series([1, 2], [1, 0])}, "different indexes"),
        (pd.DataFrame([[1, 2]], columns=["v", "v"]), "Columns 1 and 2"),
        (pl.LazyFrame({"v": [1]}), "collect"),
        (np.ones((2, 2)), "named columns"),
    ],
)
def test_refusals(data, cause):
    with pytest.raises(DataError, match=cause):
        from_frame(data)["v"]


@pytest.mark.parametrize("last", [0, 1, 2, -1, 256, 257])
def test_a_late_value_decides_whether_whole_numbers_are_0_or_1(last):
    values = np.append(np.arange(250_000) % 2, last)
    assert (from_frame({"v": values})["v"].values == values).all()


def test_later_changes_do_not_reach_a_dataset():
    frame, columns = pd.DataFrame({"v": [1.0, 2.0]}), {"v": [1.0, 2.0]}
    tables = [from_frame(frame), from_frame(columns)]
    frame["v"], columns["v"][0] = 9.0, 9.0
    assert [plain(table["v"]) for table in tables] == [[1, 2], [1, 2]]


@pytest.mark.parametrize("spec", ["show y", "y ~ x", "m = y ~ x\npredict m"])
def test_later_changes_do_not_reach_a_result(spec):
    frame = pd.DataFrame({"y": [1.0, 2, 4, 3, 7], "x": [1.0, 2, 3, 4, 5]})
    expected, result = modelspec.run(spec, frame.copy()).to_dict(), modelspec.run(spec, frame)
    gc.collect()
    frame.loc[:2, ["x", "y"]] = 9.0
    assert result.to_dict() == expected


def test_notes_are_by_column_and_follow_a_derived_one():
    table = from_frame(LISTS)
    derived = table.with_column("w", table["wait"], ["wait"])
    assert derived.notes_on(["y", "no such"]) == ()
    assert derived.notes_on(["w"]) == ("`wait` holds durations, which are read in days.",)


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        (3, "number", [3]),
        (np.float32(0.5), "number", [0.5]),
        (np.array(2), "number", [2]),
        (True, "logical", [True]),
        (None, "number", [None]),
        ("NA", "text", ["NA"]),
        ("01/02/2024", "text", ["01/02/2024"]),
        (DAY.date(), "date", ["2024-01-31"]),
        (np.datetime64("2024-01-31"), "date", ["2024-01-31"]),
        (["b", "a"], "text", ["b", "a"]),
        (range(2), "number", [0, 1]),
        (pd.Series([1, 2]), "number", [1, 2]),
    ],
)
def test_parameters(value, kind, expected):
    column = parameter("p", value)
    assert (column.kind, plain(column)) == (kind, expected)


@pytest.mark.parametrize("value", [print, {"a": 1}, np.ones((2, 2))])
def test_what_cannot_be_a_parameter(value):
    with pytest.raises(SpecError, match="The parameter `p`"):
        parameter("p", value)
