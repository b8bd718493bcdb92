"""A table of data, whose columns are converted when first used."""

import copy
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from modelspec.arrays import Ints
from modelspec.data.columns import Column, Labels
from modelspec.data.settings import Settings
from modelspec.errors import listing
from modelspec.syntax.nodes import Node


class Reading(NamedTuple):
    """A column, and the guesses made in reading it."""

    column: Column
    notes: tuple[str, ...] = ()


class Loaded(NamedTuple):
    """Where a table came from. A frame from Python, or empty(n), has neither a path nor inline text."""

    path: Path | None = None
    inline: str | None = None
    settings: Settings = Settings()


class Grid(NamedTuple):
    """Where a table's cells lie in a text file or a sheet, and how they are spelled."""

    header: tuple[str, ...]  # empty where a column has no name
    places: Mapping[str, int]  # of each column, from 0
    rows: Ints  # the number of each in the file, from 1
    decimal: str | None
    sep: str = ""
    encoding: str = ""


class Derived(NamedTuple):
    """A `let`."""

    name: str
    node: Node
    parameters: Mapping[str, Column]


class Dataset(Mapping[str, Column]):
    """Columns by name. `load` converts one, and raises a DataError there if it is damaged or ambiguous."""

    history: tuple[Loaded | Derived, ...] = (Loaded(),)
    grid: Grid | None = None
    first_rows: Callable[[], "Dataset"] | None = None

    def __init__(
        self,
        rows: int,
        names: Iterable[str],
        load: Callable[[str], Column | Reading],
        notes: Iterable[str] = (),
        facts: Mapping[str, str] | None = None,
        costly: Callable[[str], bool] = lambda name: False,
    ):
        self.rows = rows
        self.notes = tuple(notes)  # guesses about the whole table that could change a result
        self.facts = facts or {}  # how it was read: the separator, the encoding
        self.costly = costly  # is this text with so many values that a mere listing should not convert it?
        self._columns: dict[str, Column | None] = dict.fromkeys(names)
        self._guesses: dict[str, tuple[str, ...]] = {}
        self._load = load

    def __getitem__(self, name: str) -> Column:
        column = self._columns[name]
        if column is None:
            loaded = self._load(name)
            if isinstance(loaded, Reading):
                loaded, self._guesses[name] = loaded
            column = self._columns[name] = loaded
        return column

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def as_loaded(self, names: list[str]) -> "Dataset":
        """These columns as they were before any `let`; of data past memory, their first rows."""
        table = Dataset(self.rows, names, self._load)
        table.grid = self.grid
        return table

    def preview(self) -> "Dataset | None":
        """Some first rows, where the table is too long to convert just to list its columns."""
        return self.first_rows() if self.first_rows else None

    def has_rows_of(self, other: "Dataset") -> bool:
        """Whether the two are one table, perhaps before and after a `let`."""
        return self._load is other._load

    def notes_on(self, names: Iterable[str]) -> tuple[str, ...]:
        """All that a result from these columns should say of their reading. Other names are passed over."""
        notes = self.notes
        for name in names:
            if (column := self._columns.get(name)) is not None:
                notes += self._guesses.get(name, ())
                if isinstance(column, Labels):
                    notes += (_remembered if len(column.levels) < 100 else _look_alikes)(name, column.levels)
        return notes and tuple(dict.fromkeys(notes))

    def with_column(self, name: str, column: Column, sources: Iterable[str] = ()) -> "Dataset":
        """A table with this column added or replaced. It takes on the guesses about the columns it was made from."""
        changed = copy.copy(self)
        changed.first_rows = None
        changed._columns = {**self._columns, name: column}
        changed._guesses = {**self._guesses, name: tuple(n for each in sources for n in self._guesses.get(each, ()))}
        changed.costly = lambda each: each != name and self.costly(each)
        return changed


def of_columns(columns: Mapping[str, Column], rows: int) -> Dataset:
    return Dataset(rows, columns, columns.__getitem__)


def _look_alikes(name: str, levels: tuple[str, ...]) -> tuple[str, ...]:
    keys = ["".join(unicodedata.normalize("NFKC", level).casefold().split()) for level in levels]
    if len(set(keys)) == len(keys):
        return ()
    groups: dict[str, list[str]] = {}
    for key, level in zip(keys, levels, strict=True):
        groups.setdefault(key, []).append(level)
    alike = [group for group in groups.values() if len(group) > 1]
    shown = listing((" / ".join(map(repr, group)) for group in alike), most=3)
    return (
        f"`{name}` has levels that differ only in case or spaces, and they are kept apart: {shown}. "
        "If they mean the same, mend the data or join them with ifelse().",
    )


_remembered = lru_cache(maxsize=256)(_look_alikes)
