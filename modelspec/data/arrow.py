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
from modelspec.data.columns import Numbers, alphabetical
from modelspec.data.dataset import Reading
from modelspec.data.settings import Origin

_PIECE = 250_000  # the fewest cells worth a thread
_BLOCK = 32_768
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
    head = {cell for cell in column[:200].to_pylist() if cell and cell.strip() not in _NA}
    mark = cells.plain_mark(name, origin)
    with suppress(pa.ArrowInvalid):
        if mark and head and all(numerals.number(cell.strip(), mark) is not None for cell in head):
            if mark == "." or not pc.any(pc.match_substring(column, ".")).as_py():
                digits = column if mark == "." else pc.replace_substring(column, ",", ".")
                if cells.exact(values := _cast(digits, pa.float64(), origin)):
                    return Reading(Numbers(cells.without_na(values, origin)))
        elif head and not origin.settings.na and name not in (origin.settings.text or ()) and len(head) > 100:
            pa.array([*head]).cast(pa.timestamp("us"))
            return Reading(Numbers(_cast(column, pa.timestamp("us"), origin) / _PER_DAY["us"], "date"))
    return cells.convert(name, code(column), origin)


def costly(column: Any) -> bool:
    """Is this a long column of text in which most values differ, such as an identifier?"""
    if len(column) < 100_000 or not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return False
    head = column[:1000].unique()
    return len(head) > 500 and not any(cells.is_value(cell or "") for cell in head.to_pylist())


def code(column: Any) -> Coded:
    if len(column) < 2 * _PIECE:
        whole = _encoded(column)
        return Coded(_codes(whole.indices), whole.dictionary.to_pylist())
    pieces = _in_pieces(lambda start, piece: _encoded(piece), column)
    found = [piece.dictionary.to_pylist() for piece in pieces]
    labels = list(dict.fromkeys(label for each in found for label in each))
    if len(labels) < 100:
        labels.sort(key=alphabetical)  # their final order, which spares a second pass
    places, codes, start = {label: place for place, label in enumerate(labels)}, np.empty(len(column), np.intp), 0
    for piece, each in zip(pieces, found, strict=True):
        lookup = np.array([*map(places.__getitem__, each), -1])
        own = (piece.indices.fill_null(len(each)) if piece.null_count else piece.indices).to_numpy()
        for at in range(0, len(own), _BLOCK):  # in blocks, the widening of the indices stays in the cache
            block = own[at : at + _BLOCK]
            lookup.take(block, out=codes[start : (start := start + len(block))], mode="clip")
    return Coded(codes, labels)


def _encoded(column: Any) -> Any:
    if column.num_chunks == 1:
        return column.chunk(0).dictionary_encode()
    return column.dictionary_encode().combine_chunks()


def _codes(indices: Any) -> Ints:
    return np.asarray((indices.fill_null(-1) if indices.null_count else indices).to_numpy(), dtype=np.intp)


def _unviewed(kind: Any) -> Any:
    return pa.large_string() if pa.types.is_string_view(kind) else kind


def _floats(column: Any) -> Floats:
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())


def _cast(column: Any, kind: Any, origin: Origin) -> Floats:
    """Text to floats or to microseconds, a chunk at a time, so that only the result takes memory."""
    values = np.empty(len(column))

    def convert(start: int, piece: Any) -> None:
        plain = True
        for chunk in piece.chunks:
            if plain:
                try:
                    done = chunk.cast(kind)
                except pa.ArrowInvalid:
                    plain = False  # a failed cast is slow, so the later chunks are tidied first
            if not plain:
                chunk = pc.ascii_trim_whitespace(chunk)
                missing = pc.is_in(chunk, pa.array([*_NA, *(origin.settings.na or ())]))
                done = pc.if_else(missing, None, chunk).cast(kind)
            done = done if kind == pa.float64() else done.cast(pa.int64())
            values[start : (start := start + len(chunk))] = done.to_numpy(zero_copy_only=False)

    _in_pieces(convert, column)
    return values


def _in_pieces(work: Callable[[int, Any], Any], column: Any) -> list[Any]:
    """Arrow's kernels release the interpreter's lock, so the pieces of a long column run side by side."""
    size = -(-len(column) // max(1, min(pa.cpu_count(), len(column) // _PIECE)))
    if size == len(column):
        return [work(0, column)]
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda start: work(start, column[start : start + size]), range(0, len(column), size)))
