"""Arrow columns: those of Arrow tables, polars frames, Parquet files, pandas' text and large delimited files."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from modelspec.arrays import Floats, Ints
from modelspec.data import cells, numerals
from modelspec.data.cells import Coded
from modelspec.data.columns import Numbers, text
from modelspec.data.dataset import Reading
from modelspec.data.settings import Origin

_PIECE = 250_000  # the fewest cells worth a thread
_PER_DAY = {"s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
_NA = ("", "NA", "NaN", "nan", "N/A", "#N/A", ".")


def from_arrow(name: str, column: Any, origin: Origin) -> Reading:
    """`column` is a chunked array of any type."""
    kind, types = column.type, pa.types
    if types.is_large_string(kind) or types.is_string(kind):
        return cells.convert(name, code(column), origin)
    if types.is_string_view(kind):
        return from_arrow(name, column.cast(pa.large_string()), origin)
    if types.is_dictionary(kind):
        whole = column.cast(pa.dictionary(pa.int32(), _unviewed(kind.value_type))).combine_chunks()
        return Reading(cells.categories(_codes(whole.indices), whole.dictionary.to_pylist(), kind.ordered))
    if types.is_floating(kind) or types.is_boolean(kind) or types.is_null(kind):
        return Reading(Numbers(_floats(column), "logical" if types.is_boolean(kind) else "number"))
    if types.is_integer(kind) and cells.exact(values := _floats(column)):
        return Reading(Numbers(values))
    if types.is_date(kind):
        return from_arrow(name, column.cast(pa.timestamp("ms")), origin)
    if types.is_timestamp(kind) or types.is_duration(kind):
        days = _floats(column.cast(pa.int64())) / _PER_DAY[kind.unit]
        return cells.durations(name, days) if types.is_duration(kind) else cells.times(name, days, kind.tz)
    return cells.from_objects(name, column.to_pylist(), origin)


def from_strings(name: str, column: Any, origin: Origin) -> Reading:
    """A large file's raw column. Plain numbers and ISO dates are converted without a Python call for each."""
    head = [cell for cell in map(cells.spell, column[:200].to_pylist()) if cell.strip() not in _NA]
    mark = cells.plain_mark(name, origin)
    with suppress(pa.ArrowInvalid):
        if mark and head and all(numerals.number(cell.strip(), mark) is not None for cell in head):
            if mark == "." or not pc.any(pc.match_substring(column, ".")).as_py():
                digits = column if mark == "." else pc.replace_substring(column, ",", ".")
                if cells.exact(values := _cast(digits, pa.float64(), origin)):
                    return Reading(Numbers(cells.without_na(values, origin)))
        elif head and not origin.settings.na and name not in (origin.settings.text or ()) and len(set(head)) > 100:
            pa.array(head).cast(pa.timestamp("us"))
            return Reading(Numbers(_cast(column, pa.timestamp("us"), origin) / _PER_DAY["us"], "date"))
    return cells.convert(name, code(column), origin)


def costly(column: Any) -> bool:
    """Is this a long column of text in which most values differ, such as an identifier?"""
    if len(column) < 100_000 or not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return False
    head = cells.code([cells.spell(cell) for cell in column[:1000].to_pylist()])
    return len(head.labels) > 500 and not any(map(cells.is_value, head.labels))


def code(column: Any) -> Coded:
    if len(column) < 2 * _PIECE:
        return _code(column)
    pieces = _in_pieces(_code, column)
    labels = list(dict.fromkeys(label for piece in pieces for label in piece.labels))
    if len(labels) < 100:
        labels = list(text(np.zeros(0, np.intp), labels).levels)  # in their final order, to spare a second pass
    places, codes, start = {label: place for place, label in enumerate(labels)}, np.empty(len(column), np.intp), 0
    for piece in pieces:
        lookup = np.array([*map(places.__getitem__, piece.labels), -1])
        lookup.take(piece.codes, out=codes[start : (start := start + len(piece.codes))], mode="wrap")
    return Coded(codes, labels)


def _code(column: Any) -> Coded:
    encoded = pc.dictionary_encode(column)
    whole = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
    return Coded(_codes(whole.indices), whole.dictionary.to_pylist())


def _codes(indices: Any) -> Ints:
    return np.asarray((indices.fill_null(-1) if indices.null_count else indices).to_numpy(), dtype=np.intp)


def _unviewed(kind: Any) -> Any:
    return pa.large_string() if pa.types.is_string_view(kind) else kind


def _floats(column: Any) -> Floats:
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())


def _cast(column: Any, kind: Any, origin: Origin) -> Floats:
    def convert(piece: Any) -> Any:
        converted, plain = [], True
        for chunk in piece.chunks:
            if plain:
                try:
                    converted.append(chunk.cast(kind))
                    continue
                except pa.ArrowInvalid:
                    plain = False  # a failed cast is slow, so the later chunks are tidied first
            chunk = pc.ascii_trim_whitespace(chunk)
            missing = pc.is_in(chunk, pa.array([*_NA, *(origin.settings.na or ())]))
            converted.append(pc.if_else(missing, None, chunk).cast(kind))
        whole = pa.chunked_array(converted, kind)
        return whole if kind == pa.float64() else whole.cast(pa.int64())

    return _floats(pa.chunked_array([chunk for piece in _in_pieces(convert, column) for chunk in piece.chunks]))


def _in_pieces(work: Callable[[Any], Any], column: Any) -> list[Any]:
    """Arrow's kernels release the interpreter's lock, so the pieces of a long column run side by side."""
    size = -(-len(column) // max(1, min(pa.cpu_count(), len(column) // _PIECE)))
    with ThreadPoolExecutor() as pool:
        return list(pool.map(work, [column[start : start + size] for start in range(0, len(column), size)]))
