"""Delimited text, in three steps: settle the dialect, read the raw table, convert a raw column."""

import codecs
import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from modelspec import limits
from modelspec.arrays import Ints
from modelspec.data import cells, files, numerals, sheets
from modelspec.data.dataset import Dataset, Reading
from modelspec.data.files import Content
from modelspec.data.settings import Origin, Settings
from modelspec.data.sheets import HEAD, Header, Raw
from modelspec.errors import DataError
from modelspec.values import frozen

LARGE = 2_000_000  # bytes from which Arrow's parser repays its import
_MODEST = 30_000  # and from which it is the quicker, once imported
LONG, _LISTED = 500_000, 10_000  # of more rows than the first, `data` lists only so many
_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "spaces"}


@frozen
class Dialect:
    encoding: str
    sep: str
    decimal: str | None  # None where the first rows do not tell
    header: Header
    padded: bool  # spaces stand before quotes, or line the columns up


def read(content: Content, name: str, settings: Settings, dialect: Dialect | None = None, above: int = 0) -> Dataset:
    """A stretch of a large file comes with the dialect of the whole, and the number of rows left out above it."""
    dialect = dialect or settle(content, name, settings)
    raw = raw_table(content, name, dialect, settings)
    raw = replace(raw, rows=raw.rows + above) if above else raw
    origin = Origin(settings, dialect.decimal, dialect.sep == ";", lambda index: int(raw.rows[index]))
    facts = {"Separator": _SEPARATORS.get(dialect.sep, dialect.sep)} if dialect.sep != "," else {}
    if dialect.decimal == ",":
        facts["Decimal mark"] = "comma"
    if not settings.encoding and not dialect.encoding.startswith("utf"):
        facts["Encoding"] = dialect.encoding
    table = sheets.dataset(dialect.header, raw, origin, convert, facts, _costly)
    if len(raw.rows) > LONG:
        head = Raw([column[:_LISTED] for column in raw.columns], raw.rows[:_LISTED], raw.faults, raw.notes)
        table.first_rows = lambda: sheets.dataset(dialect.header, head, origin, convert, facts)
    table.grid = table.grid and table.grid._replace(sep=dialect.sep, encoding=dialect.encoding)
    return table


def settle(content: Content, name: str, settings: Settings) -> Dialect:
    encoding = codecs.lookup(settings.encoding or files.encoding_of(content, name)).name
    start = content[: 1_000_000 + 1_000 * (settings.skip or 0)]
    head = start.decode(encoding, "replace").removeprefix("\ufeff")
    lines = list(islice(io.StringIO(head, newline=None), HEAD + (settings.skip or 0)))
    if len(start) < len(content) and len(lines) > 1:
        lines.pop()  # it may be cut short
    if re.match(r"\s*<(!doctype|html|\?xml|table)|version https://git-lfs", head[:100], re.I):
        raise DataError(f"{name} is a web page, XML or a pointer to a file, not a table.", "Save the data as CSV.")
    sep = settings.sep
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):  # a line for Excel
        sep, lines[0] = sep or declared[1], "\n"
    sep = sep or _separator(lines[settings.skip or 0 :])
    text = "".join(lines)
    rows = list(_records(text, sep))
    header = sheets.find_header(rows, settings, ragged=True)
    mark = numerals.decimal_mark({cell.strip() for row in rows[header.rows :] for cell in row})
    if sep == "," and mark == ",":
        mark = None  # among commas, "1,2" may as well be a list: each column says what it made of it
    return Dialect(encoding, sep, settings.decimal or mark, header, sep == " " or (f"{sep} " in text and ' "' in text))


def _records(text: str, sep: str) -> Iterator[list[str]]:
    lines: Iterator[str] = io.StringIO(text, newline=None)
    if sep == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    # R's write.table puts a backslash before a quote within quotes.
    if sep in " \t" and re.search(r'[^\\]\\"[^\t\r\n]', text):
        lines = (line.replace('\\"', '""') for line in lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    try:
        yield from reader
    except csv.Error:
        cause = (
            f"A cell that reaches line {reader.line_num:,} is past the limit of {csv.field_size_limit():,} characters."
        )
        raise DataError(cause, "Look above it for a quote that is not closed.") from None


def _separator(lines: list[str]) -> str:
    """The one that cuts most rows into the same number of cells, the header among them."""
    lines = [line for line in lines if line.strip()]
    text = "".join(lines)

    def score(sep: str) -> tuple[float, int]:
        rows = list(_records(text, sep)) if sep in text else []
        width, count = Counter(map(len, rows[len(rows) // 3 :])).most_common(1)[0] if rows else (0, 0)
        if width < 2:
            return 0, 0
        first = next(k for k, row in enumerate(rows) if len(row) == width)
        named = not all(map(cells.is_value, rows[first][1:]))
        values = sum(cells.is_value(cell.strip()) for row in rows[-5:] for cell in row)
        if sep == " " and not (values and (first == 0 or named or len(rows[first - 1]) > 1 or '"' in lines[0])):
            return 0, 0  # one column of words, or of dates with spaces in them
        if sep in ", " and first and all(cells.is_value(line.strip()) for line in lines[first:]):
            return 0, 0  # one column of numbers such as 1,5
        share = count / (len(rows) - len(rows) // 3)
        return round(share, 1) - 0.5 * (sep == " "), first == 0 or named

    scores = {sep: score(sep) for sep in _SEPARATORS if sep != " " or not re.search("[\t;,]", "".join(lines[:1]))}
    best = max(scores, key=scores.__getitem__)
    if scores[best][0] > 0:
        return best
    return next((sep for sep in "\t;," if lines and sep in lines[0]), ";" if "," in text else ",")


def raw_table(content: Content, name: str, dialect: Dialect, settings: Settings) -> Raw:
    worth_it = len(content) >= LARGE or (len(content) >= _MODEST and "pyarrow.compute" in sys.modules)
    if worth_it and (raw := _regular_table(content, dialect, settings)):
        return raw
    limits.check_memory(20 * len(content))
    text = files.decode(content[:], dialect.encoding, name)
    grid = list(_records(text, dialect.sep))
    for number, row in enumerate(grid if '"' in text else (), 1):
        for cell in row:
            if "\n" in cell and number not in (settings.omit or ()) and _swallowed(cell, dialect):
                cause = f"A quote in row {number:,} of the file is not closed, and takes in the rows below it."
                raise DataError(cause, 'Close it or take it out. Within quotes, a quote is written twice: "".')
    return sheets.raw_table(grid, dialect.header, settings, ragged=True)


def _swallowed(cell: str, dialect: Dialect) -> bool:
    """Does a quoted cell with line breaks hold whole rows?"""
    gaps = len(dialect.header.names) - 1
    lines = cell.split("\n")
    whole = [line for line in lines[1:] if line.count(dialect.sep) == gaps]
    joined = len(lines) == 2 and cell.count(dialect.sep) == gaps and cell.endswith(dialect.sep)
    return joined or any(cells.is_value(each.strip()) for line in whole for each in line.split(dialect.sep))


def _regular_table(content: Content, dialect: Dialect, settings: Settings) -> Raw | None:
    """All cells as text, by Arrow. None if a row needs a closer look: the general path then finds and names it."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv as arrow_csv

    header, quoted = dialect.header, content.find(b'"') >= 0
    if dialect.padded or not dialect.sep.isascii() or (quoted and _has_odd_quotes(content, dialect)):
        return None
    names = [str(k) for k in range(len(header.names))]
    encoding = "utf8" if dialect.encoding in ("utf-8", "utf-8-sig") else dialect.encoding
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(
                column_names=names,
                block_size=min(max(len(content) // 4, 1 << 18), 1 << 22),
                skip_rows_after_names=header.rows,
                encoding=encoding,
            ),
            arrow_csv.ParseOptions(delimiter=dialect.sep, newlines_in_values=quoted, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except (pa.ArrowException, UnicodeError):
        return None
    columns = table.columns
    if quoted and len(table) + header.rows - _line_ends(content) != (content[-1:] != b"\n"):
        columns = [pc.replace_substring_regex(column, "\r\n?", "\n") for column in columns]
        broken = (column.filter(pc.match_substring(column, "\n")) for column in columns)
        if any(_swallowed(cell, dialect) for each in broken for cell in each.to_pylist()):
            return None
    rows = np.arange(header.rows + 1, header.rows + 1 + len(table))
    if (unwanted := _blank_rows(columns)).size or settings.omit:
        kept = ~np.isin(rows, [*rows[unwanted], *(settings.omit or ())])
        columns, rows = [column.filter(kept) for column in columns], rows[kept]
    if len(names) > 1 and len(rows) and sum(map(bool, sheets.spelled([each[-1].as_py() for each in columns]))) <= 1:
        return None  # perhaps a footnote
    for k, name in enumerate(header.names):  # so that a nameless column of spaces is left out
        if not name and len(_blank_rows([columns[k]])) == len(rows):
            columns[k] = pa.nulls(len(rows), pa.string())
    return Raw(columns, rows)


def _has_odd_quotes(content: Content, dialect: Dialect) -> bool:
    """Whether a quote may follow a cell's leading spaces, or a backslash: Arrow would take it as it stands."""
    if dialect.encoding.startswith(("utf-16", "utf-32")) or (dialect.sep == "\t" and content.find(b'\\"') >= 0):
        return True
    opening = rb'[%b\r\n] +"' % re.escape(dialect.sep.encode())
    return content.find(b' "') >= 0 and re.search(opening, content) is not None


def _blank_rows(columns: list[Any]) -> Ints:
    """The places of those with nothing but spaces. The first column mostly rules out all."""
    import pyarrow.compute as pc

    found = None
    for column in columns:
        some = column if found is None else column.take(found)
        blank = pc.utf8_is_space(some).fill_null(True).to_numpy().nonzero()[0]
        if not len(found := blank if found is None else found[blank]):
            break
    return np.asarray(found)


def _line_ends(content: Content) -> int:
    step = 1 << 18
    blocks = (np.frombuffer(content[at : at + step], np.uint8) for at in range(0, len(content), step))
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


def convert(name: str, column: Any, origin: Origin) -> Reading:
    if isinstance(column, tuple):
        return cells.from_strings(name, column, origin)
    from modelspec.data import arrow

    return arrow.from_strings(name, column, origin)


def _costly(column: Any) -> bool:
    if isinstance(column, tuple):
        return False
    from modelspec.data import arrow

    return arrow.costly(column)
