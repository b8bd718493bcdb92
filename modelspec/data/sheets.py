"""What delimited text and spreadsheets share: finding the table among titles, notes and totals."""

import re
from collections.abc import Callable, Sequence
from dataclasses import field
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np

from modelspec.arrays import Ints
from modelspec.data import cells, numerals
from modelspec.data.columns import Labels, Numbers
from modelspec.data.dataset import Dataset, Grid, Reading
from modelspec.data.frames import by_name
from modelspec.data.settings import Origin, Settings
from modelspec.errors import DataError, listing, plural
from modelspec.values import frozen

HEAD = 200  # the rows from which the layout is settled
_SUMMARY = re.compile(
    r"((grand|sub|overall|column)[- ]?)?(totals?|sum|summe|gesamt|totale|totaal|suma|somme|mean|average|median|sd)"
    r"( \(.*\))?:?|.* total",
    re.I,
)
_SHAPE = "A table has a row of names, and then a row for each case."

Row = Sequence[Any]


class Header(NamedTuple):
    names: list[str]  # empty where a column has none
    rows: int  # of the file, down to the last before the data
    notes: tuple[str, ...] = ()


@frozen
class Raw:
    """A table's cells, not yet converted. A column is a sequence, or an Arrow array of text."""

    columns: Sequence[Any]
    rows: Ints  # the number of each in the file
    faults: dict[int, DataError] = field(default_factory=dict)  # by column
    notes: tuple[str, ...] = ()


def spelled(row: Row) -> list[str]:
    return [cells.tidy(cell if type(cell) is str else cells.spell(cell)) for cell in row]


def blank(row: Row) -> bool:
    for cell in row:  # noqa: SIM110 (a generator for each row of a file would take three times as long)
        if cell is not None and (not isinstance(cell, str) or cells.tidy(cell)):
            return False
    return True


def find_header(head: Sequence[Row], settings: Settings, ragged: bool) -> Header:
    """`ragged` says that the length of a row means something, as it does in text and not in a sheet."""
    start = settings.skip or 0
    filled = ((n, spelled(row)) for n, row in enumerate(head, 1) if n > start and not blank(row))
    rows = dict(islice(((n, row) for n, row in filled if n not in (settings.omit or ())), HEAD))
    if not rows:
        raise DataError(f"There is nothing below row {start}." if start else "The data are empty.", _SHAPE)
    first = min(rows)
    at = first if settings.skip is not None else _header_row(rows)
    names, body, notes = [" ".join(name.split()) for name in rows[at]], [rows[n] for n in rows if n > at], []
    if at > first:
        title = " ".join(filter(None, rows[first]))[:40]
        notes.append(f"The table is taken to start in row {at}, below {title!r}. If not, add skip= to `data`.")
    if settings.header is False:
        return Header([f"V{k + 1}" for k in range(max(map(len, [names, *body])))], at - 1, tuple(notes))
    if ragged and body and all(len(row) == len(names) + 1 for row in body) and _row_names(body):
        if settings.header is None and not all(row[0] == str(k) for k, row in enumerate(body, 1)):
            notes.append("The header is one name short, so the first column is taken for row names, as in R.")
        names = ["", *names]
    if settings.header is None and _like_data(names, body):
        example = listing(map(repr, filter(None, names)), most=3)
        notes.append(f"Row {at} is taken for the names: {example}. If it is data, add header=FALSE to `data`.")
    return Header(names, at, tuple(notes))


def _row_names(body: list[list[str]]) -> bool:
    return any(row[-1] for row in body) and len({row[0] for row in body}) == len(body)


def _like_data(names: list[str], body: list[list[str]]) -> bool:
    values = [name for name in names if cells.is_value(name)]
    repeated = any(name and name == cell for row in body for name, cell in zip(names, row, strict=False))
    return bool(values) and (repeated or len(values) == sum(map(bool, names)) or any("." in v for v in values))


def _header_row(rows: dict[int, list[str]]) -> int:
    """The row of names, below any title, details of an export, or names of groups of columns."""
    numbers = list(rows)
    sizes = [sum(map(bool, row)) for row in rows.values()]
    wordy = [not any(map(cells.is_value, row)) for row in islice(rows.values(), 60)]
    width = sorted(sizes[len(sizes) // 2 :])[len(sizes) // 4]
    for k in range(len(wordy) - 1):
        if wordy[k] and sizes[k] >= width and not all(wordy[k + 1 : k + 3]):
            above = max(sizes[:k], default=0)
            set_apart = k > 0 and numbers[k] > numbers[k - 1] + 1 and above <= 2
            if above < sizes[k] or set_apart:
                return numbers[k]
    k = next(k for k, size in enumerate(sizes) if 2 * size > width)
    row, before = rows[numbers[k]], rows[numbers[k - 1]]
    if k and width == 2 and not wordy[min(k, 59)] and numbers[k - 1] == numbers[k] - 1 and len(before) <= len(row):
        return numbers[k - 1]  # one name, over row names and a column
    return numbers[k]


def raw_table(grid: Sequence[Row], header: Header, settings: Settings, ragged: bool) -> Raw:
    """The rows below the header as columns, without the empty ones and the footnotes."""
    omit, width, notes = set(settings.omit or ()), len(header.names), []
    kept = [n for n in range(header.rows + 1, len(grid) + 1) if not blank(grid[n - 1]) and n not in omit]
    if (last := footnotes(grid, kept, width if ragged else 0, header)) < len(kept):
        example = next(filter(None, spelled(grid[kept[last] - 1])))[:40]
        notes.append(f"From row {kept[last]:,} on, the file is taken for footnotes and left out: {example!r}.")
        del kept[last:]
    rows = [grid[n - 1] for n in kept]
    faults: dict[int, DataError] = {}
    if ragged and set(map(len, rows)) - {width}:
        named = max((k + 1 for k, name in enumerate(header.names) if name), default=0)
        uneven = [(n, row) for n, row in zip(kept, rows, strict=True) if len(row) < named or not blank(row[width:])]
        for n, row in reversed(uneven):
            cause = f"Row {n:,} of the file has {plural(len(row), 'cell')}, and the header has {width:,}"
            cause += f"; {plural(len(uneven), 'row')} in all do not match it." if len(uneven) > 1 else "."
            hint = "Put quotes round a value that holds the separator" if len(row) > width else "Fill the row"
            fault = DataError(cause, f"{hint}, or add omit={n} to `data`.")
            faults |= dict.fromkeys(range(len(row) if len(row) < width else 0, width), fault)
        if uneven:
            notes.append(f"{cause} If a cell is lacking before the end, later ones are in the wrong columns.")
        rows = [row[:width] for row in rows]
    columns = list(zip_longest(*rows, fillvalue=""))
    columns += [("",) * len(rows)] * (width - len(columns))
    return Raw(columns, np.array(kept, dtype=np.intp), faults, tuple(notes))


def footnotes(grid: Sequence[Row], kept: list[int], width: int, header: Header) -> int:
    """Where the closing lines start: lone pieces of text, below an empty row or shorter than the table."""
    if sum(map(bool, header.names)) < 2:
        return len(kept)
    left = next(k for k, name in enumerate(header.names) if name)
    start = len(kept)
    for k in range(len(kept) - 1, max(0, len(kept) - 30), -1):
        row = spelled(grid[kept[k] - 1])
        if sum(map(bool, row)) > 1 or any(row[left + 1 :]) or any(map(cells.is_value, row)):
            break
        if len(row) < width or (kept[k] > kept[k - 1] + 1 and blank(grid[kept[k] - 2])):
            start = k
    return start


def dataset(
    header: Header,
    raw: Raw,
    origin: Origin,
    convert: Callable[[str, Any, Origin], Reading],
    facts: dict[str, str],
    costly: Callable[[Any], bool] = lambda column: False,
) -> Dataset:
    """Columns without a name are called X, X.1..., as in R, or left out if they are empty too."""
    names, places, taken = [], [], set(header.names)
    spare = (name for k in range(10**6) if (name := f"X.{k}" if k else "X") not in taken)
    for place, (name, column) in enumerate(zip_longest(header.names, raw.columns, fillvalue="")):
        if name or not (column.null_count == len(column) if hasattr(column, "null_count") else blank(column)):
            names.append(name or next(spare))
            places.append(place)
    faults = _other_rows(names, places, raw, origin.settings) | raw.faults

    def load(name: str, place: int) -> Reading:
        if fault := faults.get(places[place]):
            raise DataError(fault.cause, fault.mend)
        column, notes = convert(name, raw.columns[places[place]], origin)
        if isinstance(column, Numbers) and column.kind == "number":
            notes += _sum_row(name, column, raw)
        if isinstance(column, Labels) and name in column.levels and len(names) > 1:
            index = int((column.codes == column.levels.index(name)).argmax())
            if sum(_cut(raw.columns[k], index, index + 1) == header.names[k : k + 1] for k in places[:3]) > 1:
                row = raw.rows[index]
                raise DataError(f"Row {row:,} of the file repeats the header.", f"Add omit={row} to `data`.")
        if isinstance(column, Labels) and "Encoding" in facts and not "".join(column.levels).isascii():
            example = next(level for level in column.levels if not level.isascii())
            notes += (f"`{name}` is read as {facts['Encoding']}. If {example!r} is garbled, add encoding= to `data`.",)
        return Reading(column, notes)

    where, notes = dict(zip(names, places, strict=True)), (*header.notes, *raw.notes)
    table = Dataset(len(raw.rows), names, by_name(names, load), notes, facts, lambda n: costly(raw.columns[where[n]]))
    table.grid = Grid(tuple(header.names), where, raw.rows, origin.decimal)
    return table


def _cut(column: Any, start: int, stop: int | None = None) -> list[str]:
    piece = column[start:stop]
    return spelled(piece.to_pylist() if hasattr(piece, "to_pylist") else piece)


def _other_rows(names: list[str], places: list[int], raw: Raw, settings: Settings) -> dict[int, DataError]:
    """Rows of units or totals spoil each column in which they have a cell."""
    count, found = len(raw.rows), {}
    if count < 3:
        return {}
    free = [place for name, place in zip(names, places, strict=True) if name not in (settings.text or ())]
    heads = [_cut(raw.columns[place], 0, 6) for place in free]
    numeric = [head[0] for head in heads if all(map(numerals.is_number, head[1:]))]
    words = [cell for cell in numeric if cell not in (settings.na or ()) and not numerals.BLANK.fullmatch(cell)]
    if len(words) > 1 and not any(cells.is_value(head[0]) for head in heads):
        found[0] = f"units or more names ({listing(map(repr, words), most=3)})"
    for place in free[:2] + free[2:][-1:]:
        tail = _cut(raw.columns[place], 0 if count <= 5_000 else count - HEAD)
        marked = {label for label in set(tail) if _SUMMARY.fullmatch(label)}
        for index, label in enumerate(tail if marked else (), count - len(tail)):
            if label not in marked:
                continue
            closing = count - index <= len(marked) and tail.count(label) == 1 and marked >= {*tail[index - count :]}
            if closing or ("total" in label.lower() and _adds_up(raw, index, tail, marked)):
                found[index] = f"totals or other summaries ({label!r})"
    faults: dict[int, DataError] = {}
    numbers = [str(raw.rows[index]) for index in sorted(found)]
    omit = numbers[0] if len(numbers) == 1 else f"[{', '.join(numbers[:20])}]"
    for index in sorted(found, reverse=True)[-20:]:
        cause = f"Row {raw.rows[index]:,} of the file seems to hold {found[index]}, not a case."
        fault = DataError(cause, f"Add omit={omit} to `data`. If it is a case, name its column of labels in text=.")
        faults |= {place: fault for place in places if _cut(raw.columns[place], index, index + 1)[0]}
    return faults


def _adds_up(raw: Raw, index: int, tail: list[str], marked: set[str]) -> bool:
    """Is a number in this row the sum of those above it, back to the last such row?"""
    offset = len(raw.rows) - len(tail)
    start = next((k + 1 for k in range(index - 1, offset - 1, -1) if tail[k - offset] in marked), offset)
    for column in raw.columns if index - start > 1 else ():
        *parts, total = (numerals.number(cell, ".") or 0 for cell in _cut(column, start, index + 1))
        if sum(map(bool, parts)) > 1 and total and abs(sum(parts) - total) <= 1e-9 * abs(total):
            return True
    return False


def _sum_row(name: str, column: Numbers, raw: Raw) -> tuple[str, ...]:
    """A last row without a label may be a total too."""
    values = column.values
    if len(values) < 5 or not 0 < abs(values[-1]) < 1e300:
        return ()
    with np.errstate(all="ignore"):
        total = values[:-1].sum()
        total = np.nansum(values[:-1]) if np.isnan(total) else total
    if not abs(total - values[-1]) <= 1e-9 * abs(values[-1]) or np.count_nonzero(np.nan_to_num(values)) < 5:
        return ()
    if abs(values[-1]) <= np.nanmax(np.abs(values[:-1])):  # as with codes of 1 and -1, by chance
        return ()
    row = raw.rows[-1]
    return (
        f"In `{name}`, row {row:,} of the file is the sum of the others. If it is a total, add omit={row} to `data`.",
    )
