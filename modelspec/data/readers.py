"""Files to datasets: the extension chooses the reader."""

import os
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any

from modelspec.data import cells, files
from modelspec.data.columns import Column, Labels, Numbers, as_labels
from modelspec.data.dataset import Dataset, Reading
from modelspec.data.frames import from_frame
from modelspec.data.settings import Origin, Settings
from modelspec.errors import DataError, suggest

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET, FEATHER = (".parquet", ".pq"), (".feather", ".arrow", ".ipc")
LABELLED = (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt")
R_DATA, JSON = (".rds", ".rda", ".rdata"), (".json", ".jsonl", ".ndjson")
_GUESS = Settings()


def load(data: Any) -> Dataset:
    """What a caller passes as data: a path or a frame."""
    return read(files.input_path(Path(), os.fspath(data))) if isinstance(data, str | os.PathLike) else from_frame(data)


def read(path: Path, settings: Settings = _GUESS) -> Dataset:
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
    return _from_bytes(content, "The inline text", replace(settings, encoding="utf-8"))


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
