"""Files that are not delimited text. Each is read by one call to a library."""

import importlib
import io
import json
import os
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from modelspec import limits
from modelspec.data import cells, files, numerals, sheets
from modelspec.data.columns import Column, Labels, Numbers, as_labels, label_of
from modelspec.data.dataset import Dataset, Reading
from modelspec.data.frames import by_name, from_array, from_frame
from modelspec.data.settings import Origin, Settings
from modelspec.errors import DataError, Error, listing, suggest

SHEET_CELLS = 100_000_000  # in the rectangle from A1 to the last cell, all of which the reader lays out


def _library(module: str, extra: str, what: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        mend = f'In the folder of the modelspec source, run: pip install ".[{extra}]"'
        raise DataError(f"Reading {what} needs a library that is not installed.", mend) from None


@contextmanager
def reading(name: str, what: str) -> Iterator[None]:
    """On a damaged file a library may raise anything: one in Rust, even what is no Exception."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (Error, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as fault:
        mend = "Check that its extension is right and that it is whole, or save it again."
        raise DataError(f"{name} cannot be read as {what}: {str(fault)[:200].rstrip('.')}.", mend) from None


def workbook(content: bytes, name: str, settings: Settings) -> Dataset:
    settings.only("a workbook", "na", "decimal", "skip", "header", "omit", "sheet", "dates", "text")
    calamine = _library("python_calamine", "excel", "a workbook")
    with reading(name, "a workbook"):
        if content.startswith(b"PK"):
            _check_size(zipfile.ZipFile(io.BytesIO(content)), len(content), name)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        title, notes = _choose_sheet(book, calamine, settings.sheet)
        grid = book.get_sheet_by_name(title).to_python(skip_empty_area=False)
    header = sheets.find_header(grid, settings, ragged=False)
    raw = sheets.raw_table(grid, header, settings, ragged=False)
    words = {cell.strip() for column in raw.columns for cell in column[: sheets.HEAD] if isinstance(cell, str)}
    origin = Origin(settings, numerals.decimal_mark(words), row=lambda index: int(raw.rows[index]))

    def convert(name: str, column: Any, origin: Origin) -> Reading:
        return cells.from_objects(name, [None if cell == "" else cell for cell in column], origin)

    return sheets.dataset(header._replace(notes=notes + header.notes), raw, origin, convert, {"Sheet": title})


def _check_size(archive: zipfile.ZipFile, packed: int, name: str) -> None:
    """One stray cell far from the table would have the reader ask for more memory than there is, and abort."""
    files.check_unpacked(sum(member.file_size for member in archive.infolist()), packed, name)
    for member in archive.namelist():
        if member.endswith(".xml") and "sheets/" in member:
            xml = archive.read(member)
            if far := set(re.findall(rb' r="([A-Z]{2,3})\d+"[^>/]*>', xml)):
                letters = max(far, key=lambda each: (len(each), each))
                width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
            else:
                width = 26
            height = max(map(int, re.findall(rb'row r="(\d+)"[^>/]*>', xml)), default=0)
            if width * height > SHEET_CELLS:
                cause = f"A sheet of {name} spans {height:,} rows and {width:,} columns"
                mend = "Delete the stray cells far from the table, or save it as CSV."
                raise DataError(f"{cause}, past the limit of {SHEET_CELLS:,} cells.", mend)
            limits.check_memory(50 * width * height * bool(far))


def _choose_sheet(book: Any, calamine: Any, wanted: str | int | None) -> tuple[str, tuple[str, ...]]:
    """The sheet asked for; else the first that shows and looks like a table."""
    titles = book.sheet_names
    if wanted is not None:
        if str(wanted) in titles and not (isinstance(wanted, int) and wanted <= len(titles)):
            return str(wanted), ()
        if isinstance(wanted, int) and wanted <= len(titles):
            return titles[wanted - 1], ()
        raise DataError(f"There is no sheet {wanted!r}.", suggest(str(wanted), titles, "The sheets are"))
    shown = [
        each.name
        for each in book.sheets_metadata
        if each.visible == calamine.SheetVisibleEnum.Visible and each.typ == calamine.SheetTypeEnum.WorkSheet
    ] or titles
    if len(shown) == 1:
        return shown[0], ()
    heads = {title: book.get_sheet_by_name(title).to_python(nrows=sheets.HEAD) for title in shown}
    filled = [title for title, head in heads.items() if not all(map(sheets.blank, head))] or shown[:1]

    def tabular(title: str) -> bool:
        rows = map(sheets.spelled, heads[title])
        return sum(sum(map(bool, row)) > 1 and any(map(cells.is_value, row)) for row in rows) > 2

    title = next(filter(tabular, filled), filled[0])
    others = listing((repr(each) for each in filled if each != title), "or", most=5)
    return title, (f"The sheet {title!r} is read. For {others}, add sheet= to `data`.",) * bool(others)


def parquet(path: Path, origin: Origin) -> Dataset:
    """A column is read from the file when it is first used."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    from modelspec.data.arrow import from_arrow

    with reading(path.name, "Parquet"):
        file = ParquetFile(pa.OSFile(os.fspath(path)))
        names, rows = file.schema_arrow.names, file.metadata.num_rows

    def load(name: str, place: int) -> Reading:
        limits.check_memory(24 * rows)
        with reading(path.name, "Parquet"):
            return from_arrow(name, file.read([name]).column(name), origin)

    return Dataset(rows, [name for name in names if not name.startswith("__index_level_")], by_name(names, load))


def feather(path: Path, origin: Origin) -> Dataset:
    import pyarrow as pa
    from pyarrow.feather import read_table

    with reading(path.name, "Feather"), pa.OSFile(os.fspath(path)) as file:
        return from_frame(read_table(file), origin)


def labelled(path: Path, origin: Origin) -> Dataset:
    """SPSS, Stata and SAS. Their own missing values are missing, and their value labels are levels."""
    what, suffix = "an SPSS, Stata or SAS file", path.suffix.lower()
    library = _library("pyreadstat", "spss", what)
    options = {"encoding": origin.settings.encoding} if origin.settings.encoding else {}
    with reading(path.name, what):
        reader = getattr(library, f"read_{({'.zsav': 'sav', '.xpt': 'xport'}).get(suffix, suffix[1:])}")
        frame, meta = reader(os.fspath(path), **options)
        labels = meta.variable_value_labels
        catalogs = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")] * (suffix == ".sas7bdat")
        if catalog := next(filter(Path.is_file, catalogs), None):
            sets = library.read_sas7bcat(os.fspath(catalog), **options)[1].value_labels
            labels = {name: sets[key] for name, key in meta.variable_to_label.items() if key in sets}

    def load(name: str) -> Column | Reading:
        if not labels.get(name):
            return from_array(name, frame[name], origin)
        found = from_array(name, frame[name], replace(origin, settings=Settings(text=(name,))))
        return _with_labels(name, found.column if isinstance(found, Reading) else found, labels[name], origin)

    return Dataset(len(frame), frame.columns, load)


def _with_labels(name: str, column: Column, labels: dict[Any, str], origin: Origin) -> Reading:
    """Levels in the order of their codes. If some values have no label, as on a scale, the column stays as it is."""
    names = {code.strip() if isinstance(code, str) else label_of(code): label for code, label in labels.items()}
    if isinstance(column, Numbers):
        column = Numbers(cells.without_na(column.values, origin), column.kind)
    coded = as_labels(column)
    if all(level in names for level in coded.levels):
        order = sorted(coded.levels, key=lambda level: numerals.number(level, ".") or 0)
        words = [names[level] for level in order]
        levels = (
            f"{word} ({code})" if words.count(word) > 1 else word for word, code in zip(words, order, strict=True)
        )
        return Reading(Labels(coded.recode(order).codes, tuple(levels), "factor"))
    used = listing((f"{level} is {names[level]!r}" for level in coded.levels if level in names), most=4)
    note = f"`{name}` keeps its values, since only some have labels: {used}. If one means missing, add it to na=."
    return Reading(column, (note,) * bool(used))


def r_data(content: bytes, name: str, origin: Origin) -> Dataset:
    """A data frame from saveRDS() or save(). Nothing in the file is run."""
    rdata = _library("rdata", "rds", "an R data file")
    for magic, suffix in {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ": ".xz"}.items():
        if content.startswith(magic):
            content = files.unpack(content, name + suffix)[0]

    def filled(values: Any) -> Any:
        return np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)

    def table(columns: Any, attributes: Any) -> Dataset:
        def load(name: str) -> Column | Reading:
            values = columns[name]
            return values if isinstance(values, Reading) else from_array(name, values, origin)

        first = next(iter(columns.values()), ())
        return Dataset(len(first.column if isinstance(first, Reading) else first), map(str, columns), load)

    def haven(values: Any, attributes: Any) -> Any:
        codes = attributes.get("labels")
        if codes is None or np.asarray(values).dtype.kind not in "fi":
            return values
        labels = dict(zip(codes.values.tolist(), codes.coords[codes.dims[0]].values.tolist(), strict=True))
        return _with_labels("a labelled column", Numbers(filled(values)), labels, origin)

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": table,
        "haven_labelled": haven,
        "Date": lambda days, _: Reading(Numbers(filled(days), "date")),
        "POSIXct": lambda seconds, _: Reading(Numbers(filled(seconds) / 86_400, "date")),
    }
    with reading(name, "R data"):
        parsed = rdata.parser.parse_data(content, extension=os.path.splitext(name)[1].lower())
        found = rdata.conversion.convert(parsed, constructor_dict=classes, default_encoding="utf-8")
    objects = found if isinstance(found, dict) else {"": found}
    tables = {str(key): each for key, each in objects.items() if isinstance(each, Dataset)}
    wanted = origin.settings.sheet
    if wanted is None and len(tables) == 1:
        return tables.popitem()[1]
    if not tables:
        raise DataError(f"{name} holds no data frame.", "In R, save one: saveRDS(as.data.frame(x), file).")
    if wanted not in tables:
        raise DataError(f"{name} holds the data frames {listing(tables)}.", "Name one with sheet=.")
    return tables[str(wanted)]


def json_table(content: bytes, name: str, origin: Origin) -> Dataset:
    """A list of records, one record a line, or an object of columns; also as pandas writes them."""
    text = files.decode(content, origin.settings.encoding or files.encoding_of(content, name), name)
    limits.check_memory(20 * len(content))
    with reading(name, "JSON"):
        lines = not name.lower().endswith(".json") or re.match(r"\s*\{.*\}\s*\n\s*\{", text[:100_000])
        found = [json.loads(line) for line in text.split("\n") if line.strip()] if lines else json.loads(text)
        if isinstance(found, dict):
            lists = [each for each in found.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
            if {"columns", "data"} <= found.keys() and not lists:
                found = [dict(zip(found["columns"], row, strict=True)) for row in found["data"]]
            elif len(lists) == 1:
                found = lists[0]
            elif found and all(isinstance(each, dict) for each in found.values()):
                keys = dict.fromkeys(key for each in found.values() for key in each)
                found = {column: [each.get(key) for key in keys] for column, each in found.items()}
        if isinstance(found, list) and found and all(isinstance(each, dict) for each in found):
            return from_frame([dict(_flat(record)) for record in found], origin)
    if not isinstance(found, dict):
        raise DataError(f"{name} holds no table.", 'Give a list of records, as in [{"x": 1}, {"x": 2}].')
    return from_frame(found, origin)


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
