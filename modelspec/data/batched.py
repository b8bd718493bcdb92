"""A table that is read in batches, and only in the columns that are asked for."""

import copy
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from modelspec import limits
from modelspec.arrays import Ints
from modelspec.data.columns import Column, Labels, Numbers, alphabetical
from modelspec.data.dataset import Dataset, of_columns
from modelspec.errors import DataError
from modelspec.values import frozen

T = TypeVar("T")
COMFORTABLE = 100_000_000  # bytes of columns that are simply loaded


class Batch(NamedTuple):
    place: str  # for errors: the file, and the row that its rows count from
    data: Dataset


class Parts(Protocol):
    """The partitions of a table, each of which can be read on its own."""

    @property
    def names(self) -> Sequence[str]:
        """Of the columns."""

    @property
    def rows(self) -> int | None:
        """Their number, where it is known without reading them."""

    @property
    def size(self) -> float:
        """In bytes, by which the table is judged where its rows are not known."""

    def first(self, names: Sequence[str]) -> Dataset:
        """Some first rows."""

    def map(self, names: Sequence[str], work: Callable[[Iterator[Batch]], T]) -> Iterator[T]:
        """What `work` makes of each partition's batches, in order."""


class Step(NamedTuple):
    """A column that is computed in each batch."""

    name: str
    needs: tuple[str, ...]
    compute: Callable[[Dataset], Column]


class Batched(Dataset):
    """Indexing it loads a whole column, as for any table. `reduce` never holds more than a few batches."""

    def __init__(self, parts: Parts, notes: Iterable[str] = ()) -> None:
        super().__init__(0, parts.names, self.__getitem__, notes)
        del self.rows  # counted when first needed
        self._parts = parts
        self._loaded: dict[str, Column] = {}  # kept only while they are few
        self._steps: tuple[Step, ...] = ()
        self._settled: frozenset[str] = frozenset()

    @cached_property
    def rows(self) -> int:  # type: ignore[override]
        known = self._parts.rows
        return self.reduce([], lambda batch: batch.rows) if known is None else known

    @property
    def counted(self) -> bool:
        return self._parts.rows is not None

    def streams(self, names: Sequence[str]) -> bool:
        """Whether these columns are too large to load comfortably, and none of them exists only in memory."""
        return self.is_large(len(names)) and all(self._columns[name] is None for name in names)

    def is_large(self, columns: int) -> bool:
        rows = self._parts.rows
        return (self._parts.size if rows is None else 8 * rows * columns) > COMFORTABLE

    def __getitem__(self, name: str) -> Column:
        if (column := self._columns[name]) is not None:
            return column
        if (column := self._loaded.get(name)) is None:
            limits.check_memory(24 * self.rows, f"Loading the {self.rows:,} rows of `{name}`")
            column = concatenate(self.reduce([name], lambda batch: [batch[name]]))
            if 8 * self.rows * (len(self._loaded) + 1) <= COMFORTABLE:
                self._loaded = {**self._loaded, name: column}
        return column

    def head(self, names: Sequence[str]) -> Dataset:
        raw, steps = self._plan(names)
        return _apply(steps, self._parts.first(raw))

    def preview(self) -> Dataset | None:
        return self.head(list(self)) if self.is_large(len(self)) else None

    def as_loaded(self, names: list[str]) -> Dataset:
        fresh = Batched(self._parts)
        fresh.settle(names)
        return fresh.head(names)

    def with_step(self, step: Step) -> "Batched":
        self.settle(step.needs)
        changed = copy.copy(self)
        changed._columns, changed._steps = {**self._columns, step.name: None}, (*self._steps, step)
        changed._loaded = {name: column for name, column in self._loaded.items() if name != step.name}
        changed._settled = self._settled - {step.name}
        return changed

    def settle(self, names: Iterable[str]) -> None:
        """Give each column one kind, and one list of levels, in all batches: a level may first appear in the last."""
        if not (fresh := [name for name in dict.fromkeys(names) if name not in self._settled]):
            return
        head = self.head(fresh)
        likes = {name: head[name].take(slice(0)) for name in fresh}
        if open_ := [name for name in fresh if isinstance(head[name], Labels) or head[name].missing().all()]:
            likes |= self._reduce(open_, lambda batch: _Likes({name: _like(batch[name]) for name in open_})).columns
        steps = (Step(name, (name,), partial(_conform, name, like)) for name, like in likes.items())
        self._steps, self._settled = (*self._steps, *steps), self._settled | set(fresh)
        self._guesses = {**self._guesses, **{name: head.notes_on([name]) for name in fresh}}

    def notes_on(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.notes, *(note for name in names for note in self._guesses.get(name, ()))]))

    def reduce(self, names: Sequence[str], summarise: Callable[[Dataset], T]) -> T:
        """Summarise each batch of these columns, and merge the summaries with + in the order of the rows."""
        self.settle(names)
        return self._reduce(names, summarise)

    def _reduce(self, names: Sequence[str], summarise: Callable[[Dataset], T]) -> T:
        raw, steps = self._plan(names)
        totals = self._parts.map(raw, partial(_summarise, steps, summarise))
        return reduce(operator.add, (total for total in totals if total is not None))  # type: ignore[no-any-return]

    def gather(self, names: Sequence[str], pick: Callable[[Dataset], Ints]) -> Dataset:
        """The few rows that `pick` chooses from all. It is applied to each batch, and again to what those gave."""
        return self.reduce(names, lambda batch: _Picked(_take(batch, names, pick(batch)), pick)).data

    def _plan(self, names: Sequence[str]) -> tuple[list[str], list[Step]]:
        """The columns to read, and the steps to take, for these."""
        needed, steps = dict.fromkeys(names), []
        for step in reversed(self._steps):
            if step.name in needed:
                del needed[step.name]
                needed |= dict.fromkeys(step.needs)
                steps.append(step)
        return list(needed) or [self._parts.names[0]], steps[::-1]


def _apply(steps: Sequence[Step], batch: Dataset) -> Dataset:
    for step in steps:
        batch = batch.with_column(step.name, step.compute(batch), step.needs)
    return batch


def _summarise(steps: Sequence[Step], summarise: Callable[[Dataset], T], batches: Iterator[Batch]) -> Any:
    total: Any = None
    for batch in batches:
        try:
            summary = summarise(_apply(steps, batch.data))
        except DataError as error:
            raise DataError(f"In {batch.place}: {error.cause}", error.mend, error.span) from None
        total = summary if total is None else total + summary
    return total


def _like(column: Column) -> Column | None:
    """A column's kind and levels without its rows; None if it has no values to tell them by."""
    return None if column.missing().all() else column.take(np.arange(0))


@frozen
class _Likes:
    found: dict[str, Column | None]

    @property
    def columns(self) -> dict[str, Column]:
        return {name: like for name, like in self.found.items() if like is not None}

    def __add__(self, other: "_Likes") -> "_Likes":
        # Where the kinds differ the first stands, and `_conform` then names the batch that has the other.
        both = {
            name: concatenate([mine, theirs])
            for name, mine in self.columns.items()
            if isinstance(mine, Labels) and isinstance(theirs := other.found[name], Labels)
        }
        return _Likes({**self.found, **other.columns, **self.columns, **both})


def _conform(name: str, like: Column, batch: Dataset) -> Column:
    column = batch[name]
    if isinstance(like, Labels) and isinstance(column, Labels):
        return Labels(column.recode(like.levels).codes, like.levels, like.kind)
    if column.kind == like.kind:
        return column
    if not column.missing().all():
        mend = "Give the column one type throughout."
        raise DataError(
            f"`{name}` is of the kind {column.kind} here, but of the kind {like.kind} in the first rows.", mend
        )
    if isinstance(like, Labels):
        return Labels(np.full(batch.rows, -1), like.levels, like.kind)
    return Numbers(np.full(batch.rows, np.nan), like.kind)


def concatenate(columns: Sequence[Column]) -> Column:
    """Columns of one kind, end to end."""
    first = columns[0]
    if isinstance(first, Numbers):
        return Numbers(np.concatenate([each.values for each in columns if isinstance(each, Numbers)]), first.kind)
    labelled = [each for each in columns if isinstance(each, Labels)]
    levels = list(dict.fromkeys(level for each in labelled for level in each.levels))
    if first.kind == "text" and len(levels) > len(first.levels):
        levels.sort(key=alphabetical)
    return Labels(np.concatenate([each.recode(levels).codes for each in labelled]), tuple(levels), first.kind)


def _take(data: Dataset, names: Iterable[str], rows: Ints) -> Dataset:
    return of_columns({name: data[name].take(rows) for name in names}, len(rows))


@frozen
class _Picked:
    data: Dataset
    pick: Callable[[Dataset], Ints]

    def __add__(self, other: "_Picked") -> "_Picked":
        columns = {name: concatenate([column, other.data[name]]) for name, column in self.data.items()}
        both = of_columns(columns, self.data.rows + other.data.rows)
        return _Picked(_take(both, both, self.pick(both)), self.pick)
