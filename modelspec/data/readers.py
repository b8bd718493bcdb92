"""Files to datasets: the extension chooses the reader."""

import os
import textwrap
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from modelspec.data import cells, files
from modelspec.data.batched import COMFORTABLE, Batched
from modelspec.data.columns import Column, Labels, Numbers, as_labels
from modelspec.data.dataset import Dataset, Loaded, Reading
from modelspec.data.frames import from_frame
from modelspec.data.settings import Origin, Settings
from modelspec.errors import DataError, listing, suggest

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET, FEATHER = (".parquet", ".pq"), (".feather", ".arrow", ".ipc")
LABELLED = (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt")
R_DATA, JSON = (".rds", ".rda", ".rdata"), (".json", ".jsonl", ".ndjson")
DELIMITED = (".csv", ".tsv", ".txt", ".dat", ".psv")
LARGE_TEXT = 1_200_000_000  # bytes from which a file is read in batches: each pass then parses it again
_GUESS = Settings()


def is_path(data: Any) -> bool:
    return isinstance(data, str) or hasattr(type(data), "__fspath__")


def load(data: Any, lasting: bool = True) -> Dataset:
    """What a caller passes as data: a path or a frame."""
    if is_path(data):
        return read(files.input_path(Path(), os.fspath(data)))
    if hasattr(type(data), "__dask_graph__") and hasattr(data, "columns"):
        from modelspec.data.parts import DaskFrame

        return Batched(DaskFrame(data))
    return from_frame(data, lasting=lasting)


def read(path: Path, settings: Settings = _GUESS) -> Dataset:
    """A file, or the files that a pattern such as events/*.parquet names."""
    paths = files.matches(path)
    several = paths not in ([], [path])
    table = _in_batches(paths, settings) if several or _is_large(path) else _read(path, settings)
    table.history = (Loaded(path, None, settings),)
    return table


def _is_large(path: Path) -> bool:
    size, suffix = files.size_of(path), path.suffix.lower()
    if size and suffix in PARQUET:  # it may unpack to many times its size
        from modelspec.data.parts import parquet_metadata

        about = parquet_metadata(path)
        return bool(8 * about.num_rows * about.num_columns > COMFORTABLE)
    return suffix in DELIMITED and size > LARGE_TEXT


def _in_batches(paths: list[Path], settings: Settings) -> Dataset:
    from modelspec.data import parts

    suffixes = {path.suffix.lower() for path in paths}
    if suffixes <= set(PARQUET):
        settings.only("a .parquet file", "na", "dates", "text")
        return Batched(parts.parquet(paths, settings, partial(_settled, settings=settings)))
    if suffixes <= set(DELIMITED):
        settings.only("delimited text", *vars(settings).keys() - {"sheet"})
        return _checked(Batched(parts.text(paths, settings)), settings)
    cause = f"The pattern names files of the kinds {listing(sorted(suffixes))}."
    raise DataError(cause, "Only Parquet files, or only delimited text files, can be read as one table.")


def _read(path: Path, settings: Settings) -> Dataset:
    if not files.size_of(path):
        raise DataError(f"{path} is empty.", "Save or export it again.")
    if (suffix := path.suffix.lower()) in (*PARQUET, *FEATHER, *LABELLED):
        from modelspec.data import formats

        settings.only(f"a {suffix} file", "na", "dates", "text", *["encoding"] * (suffix in LABELLED))
        reader = formats.parquet if suffix in PARQUET else formats.feather if suffix in FEATHER else formats.labelled
        return _settled(reader(path, Origin(settings, typed=True)), settings)
    content, name = files.read_bytes(path), path.name
    if suffix in files.PACKED:
        content, name = files.unpack(content[:], name)
    return _from_bytes(content, name, settings)


def read_inline(text: str, settings: Settings = _GUESS) -> Dataset:
    settings.only("inline data", *vars(settings).keys() - {"encoding", "sheet"})
    content = textwrap.dedent(text).strip("\r\n").encode(errors="replace")
    table = _from_bytes(content, "The inline text", replace(settings, encoding="utf-8"))
    table.history = (Loaded(None, content.decode(), settings),)
    return table


def _from_bytes(content: files.Content, name: str, settings: Settings) -> Dataset:
    suffix = os.path.splitext(name)[1].lower()
    if suffix in (".pkl", ".pickle", ".joblib"):
        raise DataError(f"{name} is a pickle, which can run code when it is loaded.", "Save it as Parquet or CSV.")
    if suffix in (*PARQUET, *FEATHER, *LABELLED):
        raise DataError(f"{name} cannot be read from within a compressed file.", "Unpack it first.")
    if suffix not in (*WORKBOOKS, *R_DATA, *JSON):
        from modelspec.data import delimited

        settings.only("delimited text", *vars(settings).keys() - {"sheet"})
        return _checked(delimited.read(content, name, settings), settings)
    from modelspec.data import formats

    if suffix in WORKBOOKS:
        return _checked(formats.workbook(content[:], name, settings), settings)
    settings.only(f"a {suffix} file", "na", "dates", "text", "sheet" if suffix in R_DATA else "encoding")
    reader = formats.r_data if suffix in R_DATA else formats.json_table
    return _settled(reader(content[:], name, Origin(settings, typed=True)), settings)


def _checked(table: Dataset, settings: Settings) -> Dataset:
    for name in settings.text or ():
        if name not in table:
            raise DataError(f"text= names `{name}`, which is no column.", suggest(name, table, "The columns are"))
    return table


def _settled(table: Dataset, settings: Settings) -> Dataset:
    """na= and text= for the columns that come with types of their own."""
    if settings.na is None and settings.text is None:
        return table

    def load(name: str) -> Reading:
        column: Column = table[name]
        if isinstance(column, Numbers) and column.kind == "number":
            column = Numbers(cells.without_na(column.values, Origin(settings)))
        if name in (settings.text or ()):
            column = as_labels(column)
        if isinstance(column, Labels):
            column = column.recode([level for level in column.levels if level not in (settings.na or ())])
        return Reading(column, table.notes_on([name]))

    return _checked(Dataset(table.rows, table, load, table.notes, table.facts), settings)
