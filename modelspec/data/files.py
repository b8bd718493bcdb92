"""Reading local files, and writing output whole or not at all."""

import bz2
import glob
import gzip
import io
import lzma
import mmap
import os
import re
import shutil
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from modelspec import limits
from modelspec.errors import DataError, SpecError, listing, suggest

PACKED = (".gz", ".bz2", ".xz", ".zip")
UNPACKED_BYTES, UNPACKED_RATIO = 250_000_000, 200  # a packed file may grow to the larger of these
_EXAMINED = 10_000_000  # bytes that tell the encoding

Content = bytes | mmap.mmap

_inputs: set[Path] = set()  # all that this process has been given to read, which `write` leaves alone


def input_path(folder: Path, name: str) -> Path:
    """The local file that a spec names."""
    if re.match(r"[A-Za-z][\w+.-]+://|[\\/]{2}", name):
        raise DataError(f"{name} is not a local file.", "Download or copy it first: only local files are read.")
    return folder / os.path.expanduser(name)


def matches(path: Path) -> list[Path]:
    """The file itself, or those that a pattern such as events/*.parquet names, in order."""
    with suppress(OSError, ValueError):
        return (
            [path] if path.exists() else [Path(each) for each in sorted(glob.glob(str(path))) if os.path.isfile(each)]
        )
    return []


def output_path(folder: Path, name: str) -> Path:
    """The file that a spec may write: one inside its own folder, wherever `..` and links lead."""
    if "\0" not in name and not PureWindowsPath(name).anchor:
        home, path = Path(os.path.realpath(folder)), Path(os.path.realpath(folder / name))
        if home in path.parents:
            return path
    raise SpecError(f"{name!r} is not a file inside the folder of the spec.", 'Give a plain name, such as "fit.png".')


def protect(path: Path) -> None:
    """Mark a file as an input, which is never written over."""
    with suppress(OSError, ValueError):
        _inputs.add(path.resolve())


def size_of(path: Path) -> int:
    """The bytes in an input. Only an ordinary file passes: a device or a pipe could be read for ever."""
    try:
        if path.is_file():
            protect(path)
            return path.stat().st_size
        if path.exists():
            what = "a folder" if path.is_dir() else "a device or a pipe"
            raise DataError(f"{path} is {what}, not a file.", "Name a saved file.")
        near = suggest(path.name, os.listdir(path.parent)) if path.parent.is_dir() else ""
    except OSError as fault:
        raise DataError(f"{path} cannot be read: {fault.strerror}.", "Check the path.") from None
    raise DataError(f"There is no file {path}.", near or "Paths in a spec file start from its folder.")


def read_bytes(path: Path) -> Content:
    """A large file is mapped, which spares a copy of it. `content[:]` makes bytes of either."""
    size = size_of(path)
    limits.check_memory(2 * size)
    try:
        with path.open("rb") as file:
            return file.read(size) if size < _EXAMINED else mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)
    except OSError as fault:
        raise DataError(f"{path} cannot be read: {fault.strerror}.", "Check that you may read it.") from None


def check_unpacked(size: int, packed: int, name: str) -> None:
    if size > max(UNPACKED_BYTES, UNPACKED_RATIO * packed):
        limit = f"{UNPACKED_BYTES // 10**6} MB and {UNPACKED_RATIO} times its size"
        raise DataError(f"{name} unpacks past the limit of {limit}.", "If you trust it, unpack it or save it as CSV.")
    limits.check_memory(3 * size)


def unpack(content: bytes, name: str) -> tuple[bytes, str]:
    """What a compressed file holds, and the name of that."""
    inner, suffix = os.path.splitext(name)
    pieces, size = [], 0
    try:
        stream: io.BufferedIOBase | zipfile.ZipExtFile
        if suffix.lower() == ".zip":
            archive = zipfile.ZipFile(io.BytesIO(content))
            members = [each for each in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.", each)]
            if len(members) != 1:
                raise DataError(f"{name} holds {listing(members) or 'nothing'}.", "Unpack it, and name one file.")
            inner, stream = members[0], archive.open(members[0])  # type: ignore[assignment]
        else:
            library = {".gz": gzip, ".bz2": bz2, ".xz": lzma}[suffix.lower()]
            stream = library.open(io.BytesIO(content))
        while piece := stream.read(1 << 24):
            pieces.append(piece)
            check_unpacked(size := size + len(piece), len(content), name)
    except (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as fault:
        raise DataError(f"{name} cannot be unpacked: {fault}.", "Copy or save it again.") from None
    return b"".join(pieces), inner


def encoding_of(content: Content, name: str) -> str:
    import chardet

    start, era = content[: _EXAMINED + 1], chardet.EncodingEra.MODERN_WEB
    if encoding := chardet.detect(start, encoding_era=era, max_bytes=_EXAMINED)["encoding"]:
        return "utf-8" if encoding == "ascii" else encoding
    raise DataError(f"{name} is not text: it holds binary bytes.", "Save it as UTF-8 text, or check its extension.")


def decode(content: bytes, encoding: str, name: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as fault:
        line = content.count(b"\n", 0, getattr(fault, "start", 0)) + 1
        mend = 'Save it as UTF-8. For data, you can name its encoding, as in encoding="windows-1252".'
        raise DataError(f"Line {line:,} of {name} is not {encoding} text.", mend) from None


def read_text(path: Path) -> str:
    """A spec file, with any line ends as newlines."""
    limits.SCRIPT.check(size_of(path) / 4)  # no character takes more bytes
    content = read_bytes(path)[:]
    return re.sub(r"\r\n?", "\n", decode(content, encoding_of(content, path.name), path.name))


def write(path: Path, content: bytes) -> None:
    """Replace a file whole or not at all, and never an input."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".modelspec-{os.urandom(8).hex()}.tmp"
    try:
        if exists := target.exists():
            if not target.is_file():
                raise DataError(f"{path} is not an ordinary file.", "Name a file to write.")
            if any(os.path.exists(each) and target.samefile(each) for each in _inputs):
                raise DataError(f"{path} is an input, and is not written over.", "Choose another name.")
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if exists:
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as fault:
        raise DataError(f"{path} cannot be written: {fault.strerror}.", "Choose another place.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
