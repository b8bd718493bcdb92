"""Frames and values in memory to datasets and columns."""

from __future__ import annotations  # or those of inner functions are evaluated at every call

import datetime
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import replace
from decimal import Decimal
from functools import cache
from itertools import count
from numbers import Real
from typing import Any

import numpy as np

from modelspec.data import cells
from modelspec.data.columns import Column, Indicator, Numbers, strings
from modelspec.data.dataset import Dataset, Reading
from modelspec.data.settings import FRAME, Origin, Settings
from modelspec.errors import DataError, SpecError, listing

_TABLES = "Pass a pandas or polars frame, an Arrow table, a dict of columns or a path."
_EPOCH, _DAY = np.datetime64(0, "D"), np.timedelta64(1, "D")
_BLOCK = 100_000  # whole numbers, which are checked while they are in the cache
_SINGLE = (str, Real, Decimal, np.generic, datetime.date, datetime.timedelta, type(None))


def from_frame(data: Any, origin: Origin = FRAME, lasting: bool = True) -> Dataset:
    """Unless the table is `lasting`, all columns that will be used are loaded before the caller can change any."""
    pandas = sys.modules.get("pandas")  # nobody holds a frame of a library that is not loaded
    if pandas and isinstance(data, (pandas.DataFrame, pandas.Series)):
        return _from_pandas(data if data.ndim == 2 else data.to_frame(), origin, lasting)
    if isinstance(data, Mapping):
        return _from_mapping(data, origin)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _from_mapping({name: data[name] for name in data.dtype.names}, origin)
    if isinstance(data, list | tuple) and data and all(isinstance(record, Mapping) for record in data):
        keys = dict.fromkeys(key for record in data for key in record)
        return _from_mapping({key: [record.get(key) for record in data] for key in keys}, origin)
    if hasattr(data, "__arrow_c_stream__"):
        return _from_arrow(data, origin)
    lazy = "Call .collect() on it first." if hasattr(data, "collect") else _TABLES
    raise DataError(f"The data are of type {type(data).__name__}, which is not a table with named columns.", lazy)


def by_name(names: Sequence[str], load: Callable[[str, int], Column | Reading]) -> Callable[[str], Column | Reading]:
    """Load a column from its name and place. A name that several have is refused when it is used."""
    places = dict(zip(names, count()))

    def load_named(name: str) -> Column | Reading:
        if len(places) < len(names) and names.index(name) != places[name]:
            shared = listing(place for place, each in enumerate(names, 1) if each == name)
            raise DataError(f"Columns {shared} share the name `{name}`.", "Rename all but one.")
        return load(name, places[name])

    return load_named


@cache
def _from_arrow_column() -> Callable[[str, Any, Origin], Reading]:
    """Imported on first use. An import statement would cost a microsecond at each."""
    from modelspec.data.arrow import from_arrow

    return from_arrow


def _from_pandas(frame: Any, origin: Origin, lasting: bool) -> Dataset:
    # The blocks give a column in a twentieth of the time of frame[name]. They are copied, shallowly, so that what
    # the caller does to the frame later does not reach a session.
    manager, index, keys = frame._mgr, frame.index, frame.columns._values
    blocks = [block.copy(deep=False) for block in manager.blocks] if lasting else [*manager.blocks]
    block_of, place_in = manager.blknos.tolist(), manager.blklocs.tolist()
    keys = keys.__arrow_array__().to_pylist() if hasattr(keys, "_pa_array") else keys.tolist()
    names: list[str] = keys if set(map(type, keys)) == {str} else list(map(_name, keys))
    width = len(names)
    levels = {_name(key): level for level, key in enumerate(index.names) if key is not None and _name(key) not in names}
    names += levels

    def load(name: str, place: int) -> Column | Reading:
        if place >= width:
            return from_array(name, index.get_level_values(levels[name]).array, origin)
        if not lasting:  # a result may hold the column
            blocks[block_of[place]] = blocks[block_of[place]].copy(deep=False)
        values = blocks[block_of[place]].iget(place_in[place])
        written_in_place = sys.modules["pandas"].__version__.startswith("2.")
        return from_array(name, values.copy() if written_in_place else values, origin)

    return Dataset(len(index), names, by_name(names, load))


def _name(key: Any) -> str:
    return "_".join(filter(None, map(str, key))) if isinstance(key, tuple) else str(key)


def _from_arrow(data: Any, origin: Origin) -> Dataset:
    import pyarrow as pa

    from modelspec.data.arrow import costly, from_arrow

    if type(data).__module__.startswith("polars") and hasattr(data, "columns"):
        frame, keys = data.clone(), data.columns  # only the columns in use are exported
        return Dataset(len(frame), keys, lambda name: from_array(name, frame[name], origin))
    try:
        table = pa.table(data)
    except (pa.ArrowException, TypeError, ValueError) as fault:
        raise DataError(f"This is not a table: {fault}.", _TABLES) from None
    names = table.column_names
    load = by_name(names, lambda name, place: from_arrow(name, table.column(place), origin))
    shown = [name for name in names if not name.startswith("__index_level_")]
    return Dataset(len(table), shown, load, costly=lambda name: costly(table.column(names.index(name))))


def _from_mapping(columns: Mapping[Any, Any], origin: Origin) -> Dataset:
    pandas = sys.modules.get("pandas")
    indexes = [each.index for each in columns.values() if pandas and isinstance(each, pandas.Series)]
    if not all(index.equals(indexes[0]) for index in indexes[1:]):
        raise DataError("These Series have different indexes.", "Join them into one frame first.")
    names, arrays = [_name(key) for key in columns], [_snapshot(key, each) for key, each in columns.items()]
    lengths = {name: len(each) for name, each in zip(names, arrays, strict=True) if not isinstance(each, _SINGLE)}
    if len(counts := Counter(lengths.values())) > 1:
        sizes = listing(f"`{name}` {length:,}" for name, length in lengths.items())
        raise DataError(f"The columns differ in length: {sizes}.", "Give each one value for each row.")
    rows = next(iter(counts), min(1, len(names)))

    def load(name: str, place: int) -> Column | Reading:
        return from_array(name, arrays[place] if name in lengths else [arrays[place]] * rows, origin)

    return Dataset(rows, names, by_name(names, load))


def _snapshot(name: Any, values: Any) -> Any:
    if getattr(values, "ndim", 1) == 0:
        return values[()]
    if isinstance(values, Mapping | set | frozenset) or getattr(values, "ndim", 1) > 1:
        raise DataError(f"`{name}` is not one column of values.", "Give a list or a one-dimensional array.")
    if isinstance(values, _SINGLE):
        return values
    if not isinstance(values, Iterable):
        raise DataError(f"`{name}` is of type {type(values).__name__}.", "Give numbers, text, logicals or dates.")
    return values.copy() if hasattr(values, "copy") else values if isinstance(values, Sized) else list(values)


def from_array(name: str, values: Any, origin: Origin = FRAME) -> Column | Reading:
    """One column of any library, or a list."""
    if isinstance(values, np.ndarray):
        return _from_numpy(name, values, origin)
    library = type(values).__module__.partition(".")[0]
    if library == "pandas":
        return _from_extension(name, getattr(values, "array", values), origin)
    if library == "polars":
        return _from_polars(name, values, origin)
    if library == "pyarrow":
        import pyarrow as pa

        return _from_arrow_column()(name, values if hasattr(values, "chunks") else pa.chunked_array([values]), origin)
    return _from_numpy(name, np.fromiter(values, dtype=object), origin)


def _from_numpy(name: str, values: Any, origin: Origin) -> Column | Reading:
    kind = values.dtype.kind
    if type(values) is not np.ndarray:  # a masked array gives None for what it hides
        return cells.from_objects(name, values.tolist(), origin)
    if kind == "f":
        return Numbers(values.astype(np.float64, copy=False))
    if kind == "b":
        return Indicator(values.copy(), "logical")
    if kind in "iu" and (whole := _from_integers(values)) is not None:
        return whole
    if kind == "M":
        return Numbers((values - _EPOCH) / _DAY, "date")
    if kind == "m":
        return cells.durations(name, values / _DAY)
    if kind == "c":
        raise DataError(f"`{name}` holds complex numbers.", "Use its real part or its modulus.")
    if pandas := sys.modules.get("pandas"):
        if kind == "O" and pandas.api.types.infer_dtype(values) == "string":
            codes, labels = pandas.factorize(values)
            return cells.convert(name, cells.Coded(codes, labels.tolist()), origin)
        values = np.where(pandas.isna(values), np.array(None), values) if kind == "O" else values
    return cells.from_objects(name, values.tolist(), origin)


def _from_integers(whole: Any) -> Numbers | None:
    """None if floats would not keep them apart."""
    unsigned = whole.view(whole.dtype.str.replace("i", "u"))  # so a negative one is huge
    marks = np.empty(len(whole), np.uint8)
    for start in range(0, len(whole), _BLOCK):
        marks[start : start + _BLOCK] = part = unsigned[start : start + _BLOCK]
        if part.item(part.argmax()) > 1:
            values = whole.astype(np.float64)
            return Numbers(values) if unsigned.max() < 2**53 or cells.exact(values) else None
    return Indicator(marks.view(bool), "number") if len(whole) else Numbers(np.empty(0))


def _from_extension(name: str, values: Any, origin: Origin) -> Column | Reading:
    if hasattr(values, "_pa_array"):
        return _from_arrow_column()(name, values.__arrow_array__(), origin)
    dtype = values.dtype
    if dtype.name == "category":
        return cells.categories(values.codes.astype(np.intp), dtype.categories.tolist(), dtype.ordered)
    if dtype.name.startswith("period"):
        return _from_numpy(name, np.asarray(values.to_timestamp()), origin)
    if zone := getattr(dtype, "tz", None):
        return cells.times(name, (np.asarray(values.tz_convert(None)) - _EPOCH) / _DAY, zone)
    if hasattr(values, "_mask") and cells.exact(floats := values.to_numpy(np.float64, na_value=np.nan)):
        return Numbers(floats, "logical" if dtype.kind == "b" else "number")
    return _from_numpy(name, np.asarray(values, dtype=object if hasattr(values, "_mask") else None), origin)


def _from_polars(name: str, series: Any, origin: Origin) -> Column | Reading:
    kind = type(series.dtype).__name__
    if kind == "Enum":
        codes = series.to_physical().cast(int).fill_null(-1).to_numpy()
        return cells.categories(codes, series.dtype.categories.to_list(), ordered=False)
    if kind in ("Object", "Int128", "UInt128"):
        return from_array(name, series.to_list(), origin)
    if kind == "Categorical":  # its order is that of first appearance, which must not choose the reference
        return from_array(name, series.cast(str).to_arrow(), replace(origin, settings=Settings(text=(name,))))
    return from_array(name, series.to_arrow(), origin)


def parameter(name: str, value: Any) -> Column:
    """A Python value as a column: a number, text, a logical, a date, or a list or array of them."""
    try:
        value = _snapshot(name, value)
        values = [value] if isinstance(value, _SINGLE) else value
        if isinstance(values, list | tuple) and values and all(isinstance(each, str) for each in values):
            return strings(values)  # exactly as given: "" and "2024-01-31" are text
        found = from_array(name, values)
    except DataError as fault:
        raise SpecError(f"The parameter {fault.cause}", fault.mend) from None
    return found.column if isinstance(found, Reading) else found
