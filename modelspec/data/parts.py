"""The partitions of a large table: stretches of Parquet or delimited files, or those of a Dask frame.

Each batch goes through the same reader as a small file, so it is converted with the same care.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from modelspec.data import delimited, files
from modelspec.data.batched import Batch
from modelspec.data.dataset import Dataset
from modelspec.data.formats import reading
from modelspec.data.frames import from_frame
from modelspec.data.settings import Origin, Settings
from modelspec.errors import DataError, listing
from modelspec.numerics import workers
from modelspec.values import frozen

T = TypeVar("T")
Piece = Callable[[Sequence[str]], Iterator[Batch]]  # reads these columns of one partition
Finish = Callable[[Dataset], Dataset]

BATCH_ROWS = 100_000
PIECE_ROWS = 1_000_000
PIECE_BYTES = 16_000_000


@frozen
class Files:
    names: Sequence[str]
    rows: int | None
    pieces: Sequence[Piece]
    size: float = 0

    def first(self, names: Sequence[str]) -> Dataset:
        return next(self.pieces[0](names)).data

    def map(self, names: Sequence[str], work: Callable[[Iterator[Batch]], T]) -> Iterator[T]:
        return workers.spread(lambda piece: work(piece(names)), self.pieces, threads=True)


def _same_names(found: Sequence[Sequence[str]], paths: Sequence[Path]) -> list[str]:
    for names, path in zip(found, paths, strict=True):
        if odd := sorted(set(names) ^ set(found[0])):
            cause = f"{path.name} and {paths[0].name} differ in their columns: only one has {listing(odd)}."
            raise DataError(cause, "Narrow the pattern to files of one table.")
    return list(found[0])


def parquet_metadata(path: Path) -> Any:
    from pyarrow.parquet import read_metadata

    files.size_of(path)
    with reading(path.name, "Parquet"), path.open("rb") as file:
        return read_metadata(file)


def parquet(paths: Sequence[Path], settings: Settings, finish: Finish) -> Files:
    pieces: list[Piece] = []
    names, total = [], 0
    for path in paths:
        about = parquet_metadata(path)
        names.append([name for name in about.schema.to_arrow_schema().names if not name.startswith("__index_level_")])
        groups, start, end = list[int](), 0, 0
        for group in range(about.num_row_groups):
            groups, end = [*groups, group], end + about.row_group(group).num_rows
            if end > start and (end - start >= PIECE_ROWS or group == about.num_row_groups - 1):
                pieces.append(partial(_row_groups, path.resolve(), groups, start, Origin(settings, typed=True), finish))
                groups, start = [], end
        total += end
    if not pieces:
        raise DataError(f"There are no rows in {listing(path.name for path in paths)}.", "Check the files.")
    return Files(_same_names(names, paths), total, pieces)


def _row_groups(
    path: Path, groups: list[int], start: int, origin: Origin, finish: Finish, names: Sequence[str]
) -> Iterator[Batch]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    wanted = list(dict.fromkeys([*names, *(origin.settings.text or ())]))
    try:
        with pa.OSFile(os.fspath(path)) as file:
            # Buffered, so that one huge row group is not held whole.
            reader = ParquetFile(file, buffer_size=1 << 18, pre_buffer=False)
            for batch in reader.iter_batches(BATCH_ROWS, groups, wanted, use_threads=False):
                yield Batch(f"{path.name}, counting from its row {start + 1:,}", finish(from_frame(batch, origin)))
                start += len(batch)
    except (pa.ArrowException, OSError) as fault:
        raise DataError(
            f"{path} cannot be read as Parquet: {fault}", "Check that it is whole, and on every worker."
        ) from None


def text(paths: Sequence[Path], settings: Settings) -> Files:
    pieces: list[Piece] = []
    names = []
    for path in paths:
        files.size_of(path)
        with path.open("rb") as file:
            start = file.read(PIECE_BYTES // 8)
            start = start[: _cut(start)] if file.read(1) else start
        dialect = delimited.settle(start, path.name, settings)
        if dialect.encoding.startswith(("utf-16", "utf-32")) or b"\n" not in start:
            raise DataError(f"{path.name} cannot be read in batches.", "Save it as UTF-8 with ordinary line ends.")
        names.append(list(head := delimited.read(start, path.name, settings)))
        # What the first rows settle holds for all: a later batch may have only digits in a column of labels.
        labels = tuple(name for name in head if not head.costly(name) and _is_text(head, name))
        settled = replace(settings, encoding=dialect.encoding, decimal=dialect.decimal, text=labels)
        header = b"".join(start.splitlines(keepends=True)[: dialect.header.rows])
        pieces += [partial(_stretch, path.resolve(), header, *each, dialect, settled) for each in _stretches(path)]
    return Files(_same_names(names, paths), None, pieces, sum(map(files.size_of, paths)))


def _is_text(head: Dataset, name: str) -> bool:
    try:
        return head[name].kind == "text"
    except DataError:
        return False


def _cut(content: bytes) -> int:
    """The end of the last line that ends outside quotes. After a stray quote none does, and the last line will do."""
    last = end = content.rfind(b"\n") + 1
    quotes = content.count(b'"', 0, end)
    while quotes % 2 and last - end < 1_000_000 and end:
        before = content.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - content.count(b'"', before, end), before
    return end if end and quotes % 2 == 0 else last or len(content)


def _stretches(path: Path) -> Iterator[tuple[int, int, int]]:
    """The offset and size of each stretch of whole records, and the lines above it."""
    offset, lines, size = 0, 0, path.stat().st_size
    with path.open("rb") as file:
        while offset < size:
            file.seek(offset)
            last = size - offset < 1.5 * PIECE_BYTES  # a few rows on their own would tell too little
            content = file.read(-1 if last else PIECE_BYTES)
            length = len(content) if last else _cut(content)
            yield offset, length, lines
            offset, lines = offset + length, lines + content.count(b"\n", 0, length)


def _stretch(
    path: Path,
    header: bytes,
    offset: int,
    size: int,
    lines: int,
    dialect: delimited.Dialect,
    settings: Settings,
    names: Sequence[str],
) -> Iterator[Batch]:
    try:
        with path.open("rb") as file:
            file.seek(offset)
            content = header * bool(offset) + file.read(size)
    except OSError as fault:
        raise DataError(f"{path} cannot be read: {fault.strerror}.", "Check that it is on every worker.") from None
    above = lines - dialect.header.rows if offset else 0
    omit = settings.omit and tuple(row - above for row in settings.omit if row > lines)
    yield Batch(path.name, delimited.read(content, path.name, replace(settings, omit=omit), dialect, above))


@frozen
class DaskFrame:
    """Its own graph is computed once for each pass, by the session's client or else by Dask's current scheduler."""

    frame: Any
    rows, size = None, float("inf")

    @cached_property
    def names(self) -> Sequence[str]:
        return [str(name) for name in self.frame.columns]

    def _columns(self, names: Sequence[str]) -> Any:
        return self.frame[[key for key in self.frame.columns if str(key) in names]]

    def first(self, names: Sequence[str]) -> Dataset:
        columns = self._columns(names)
        heads = (columns.partitions[k].head(1000, compute=False) for k in range(columns.npartitions))
        found = (head.compute(scheduler=workers.CLIENT.get()) for head in heads)
        return from_frame(next((head for head in found if len(head)), columns._meta))

    def map(self, names: Sequence[str], work: Callable[[Iterator[Batch]], T]) -> Iterator[T]:
        import dask

        def task(partition: Any, place: int) -> T:
            return workers.quietly(work, iter([Batch(f"partition {place}", from_frame(partition))]))

        tasks = [dask.delayed(task)(each, k) for k, each in enumerate(self._columns(names).to_delayed())]
        yield from dask.compute(*tasks, scheduler=workers.CLIENT.get())
