"""Hashes of data, for the foot of a report."""

import hashlib
from contextlib import suppress
from pathlib import Path

from modelspec.data.batched import Batched
from modelspec.data.columns import Labels
from modelspec.data.dataset import Dataset
from modelspec.data.files import matches
from modelspec.errors import DataError


def digest_of_files(path: Path) -> str:
    """For one file, what `sha256sum` prints."""
    digest = hashlib.sha256()
    for each in matches(path):
        with each.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest() if matches(path) else "unknown, as the file is gone"


def digest_of(table: Dataset) -> str:
    if isinstance(table, Batched):
        return "not taken, as they are read in batches"
    digest = hashlib.sha256()
    for name in table:
        with suppress(DataError):  # a damaged column has no part in any result
            column = table[name]
            digest.update(repr((name, column.kind, getattr(column, "levels", ()))).encode(errors="replace"))
            digest.update((column.codes if isinstance(column, Labels) else column.values).astype("<f8").tobytes())
    return digest.hexdigest()
