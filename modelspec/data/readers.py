"""Files to datasets."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from modelspec.data.dataset import Dataset
from modelspec.data.frames import from_frame
from modelspec.errors import DataError, suggest


def load(data: Any) -> Dataset:
    """What a caller passes as data: a path or a frame."""
    return read(Path(data)) if isinstance(data, str | os.PathLike) else from_frame(data)


def read(path: Path, na: Sequence[str] = ("NA",)) -> Dataset:
    if not path.is_file():
        near = suggest(path.name, os.listdir(path.parent)) if path.parent.is_dir() else ""
        raise DataError(f"There is no file {path}.", near or "Paths start from the folder of the spec file.")
    return _read_csv(path, na)


def read_inline(text: str, na: Sequence[str] = ("NA",)) -> Dataset:
    return _read_csv(io.StringIO(text.strip()), na)


def _read_csv(source: Path | io.StringIO, na: Sequence[str]) -> Dataset:
    import pandas as pd

    try:
        return from_frame(pd.read_csv(source, keep_default_na=False, na_values=["", *na]))
    except (OSError, ValueError) as fault:
        raise DataError(f"The data cannot be read as CSV: {fault}", "Save them as CSV with a header row.") from None
