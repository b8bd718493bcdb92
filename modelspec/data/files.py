"""Reading spec files, and writing output whole or not at all."""

import os
from pathlib import Path

from modelspec.errors import DataError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as fault:
        raise DataError(f"{path} cannot be read: {fault}.", "Check the path, and save the file as UTF-8.") from None


def write(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as fault:
        draft.unlink(missing_ok=True)
        raise DataError(f"{path} cannot be written: {fault.strerror}.", "Choose another place.") from None
