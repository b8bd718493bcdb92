"""Hashes of data, for the foot of a report."""

import glob
import hashlib
from contextlib import suppress
from pathlib import Path

from modelspec.data.columns import Labels
from modelspec.data.dataset import Dataset
from modelspec.errors import DataError


def matches(path: Path) -> list[Path]:
    """The file itself, or those that a pattern such as events/*.parquet names, in order."""
    return [path] if path.is_file() else [each for each in map(Path, sorted(glob.glob(str(path)))) if each.is_file()]


def digest_of_files(path: Path) -> str:
    """For one file, what `sha256sum` prints."""
    digest = hashlib.sha256()
    for each in matches(path):
        with each.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest() if matches(path) else "unknown, as the file is gone"


def digest_of(table: Dataset) -> str:
    digest = hashlib.sha256()
    for name in table:
        with suppress(DataError):  # a damaged column has no part in any result
            column = table[name]
            digest.update(repr((name, column.kind, getattr(column, "levels", ()))).encode(errors="replace"))
            digest.update((column.codes if isinstance(column, Labels) else column.values).astype("<f8").tobytes())
    return digest.hexdigest()
