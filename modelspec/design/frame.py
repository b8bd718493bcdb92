"""The model frame: the complete rows of the variables that a spec uses, each with its kind."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import field, replace
from enum import Flag, auto
from functools import cache, cached_property, partial, reduce
from typing import Any, Protocol, TypeVar

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats, Ints, Mask, Rows
from modelspec.data.columns import Indicator, Labels, Numbers, label_of
from modelspec.design.scope import Scope, Value
from modelspec.numerics.order import rows_by_cell
from modelspec.results.blocks import Strata
from modelspec.syntax.nodes import Node
from modelspec.syntax.terms import Term
from modelspec.values import frozen

S = TypeVar("S")


class Kind(Flag):
    NONE = auto()  # no response: association
    NUMERIC = auto()
    BINARY = auto()
    FACTOR = auto()
    ORDERED = auto()

    __hash__ = object.__hash__  # which, unlike that of an Enum, runs no Python


@frozen
class Variable:
    node: Node
    kind: Kind
    column: Value

    @property
    def label(self) -> str:
        return self.node.label

    @property
    def values(self) -> Floats:
        """As numbers: levels count from 0, so a binary variable is 0 or 1."""
        return self.column.codes.astype(float) if isinstance(self.column, Labels) else self.column.values

    @cached_property
    def codes(self) -> Ints:
        """Each row's place in `levels`. Not for a numeric variable."""
        if isinstance(self.column, Labels):
            return self.column.codes
        return (self.column.marks if isinstance(self.column, Indicator) else self.column.values).astype(np.intp)

    @property
    def later(self) -> Mask:
        """Of a binary variable, the rows at its second level."""
        column = self.column
        if isinstance(column, Indicator):
            return column.marks
        return (column.codes if isinstance(column, Labels) else column.values) > 0

    @property
    def levels(self) -> tuple[str, ...]:
        if isinstance(self.column, Labels):
            return self.column.levels
        if isinstance(self.column, Numbers) and self.kind is Kind.BINARY:
            return _zero_and_one(self.column.kind)
        return ()

    def take(self, rows: Rows) -> "Variable":
        return Variable(self.node, self.kind, self.column.take(rows))


@cache
def _zero_and_one(kind: str) -> tuple[str, str]:
    return label_of(0, kind), label_of(1, kind)


class Batches(Protocol):
    def reduce(self, summarise: Callable[["Frame"], S]) -> S: ...

    def counts(self) -> tuple[Floats, int, Mapping[str, int]]:
        """The cases in each stratum, the rows dropped, and those by column."""

    def within(self, stratum: int) -> "Batches": ...


@frozen
class Frame:
    """Rows are complete, except where three or more variables are associated, each pair on its own rows."""

    size: int
    response: Variable | None
    predictors: tuple[Variable, ...]
    terms: tuple[Term, ...]  # places among the predictors
    intercept: bool = True
    offsets: tuple[Variable, ...] = ()
    trials: Floats | None = None  # under `cases of total`, the totals; the response holds the cases
    counts: Floats | None = None  # freq=
    extras: Mapping[str, tuple[Variable, ...]] = field(default_factory=dict)  # by option: weights, id, se, given...
    strata: Strata | None = None
    stratum: Ints | None = None  # of each row
    positions: Ints | None = None  # of each row in the table, where they are not 0, 1, 2...
    dropped: int = 0
    missing: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    scope: Scope = field(default_factory=Scope)
    batches: Batches | None = None  # data past memory; the arrays here are then a sample

    @property
    def y(self) -> Floats:
        assert self.response
        return self.response.values

    @cached_property
    def rows(self) -> Ints:
        """Each row's place in the table, from 0."""
        return np.arange(self.size) if self.positions is None else self.positions

    @property
    def offset(self) -> Floats | None:
        return reduce(operator.add, (each.values for each in self.offsets)) if self.offsets else None

    @property
    def weights(self) -> Floats | None:
        return self.extras["weights"][0].values if "weights" in self.extras else None

    @property
    def width(self) -> int:
        """The number of strata: 1 without a bar."""
        return 1 if self.strata is None else len(self.strata)

    @property
    def term_labels(self) -> tuple[str, ...]:
        return tuple(":".join(self.predictors[place].label for place in term) for term in self.terms)

    @property
    def left_out(self) -> tuple[int, Mapping[str, int]]:
        """The rows dropped, and those by column; of every batch."""
        return self.batches.counts()[1:] if self.batches else (self.dropped, self.missing)

    def shares_table(self, other: "Frame") -> bool:
        """Whether a row here is the row of that number there: one table, perhaps before and after a `let`."""
        ours, theirs = self.scope.data, other.scope.data
        return ours is not None and theirs is not None and ours.has_rows_of(theirs)

    def extra(self, option: str) -> Variable | None:
        return self.extras[option][0] if option in self.extras else None

    def reduce(self, summarise: Callable[["Frame"], S]) -> S:
        """Summarise each batch of rows and merge the summaries with +. Data in memory are the one batch."""
        if self.batches is None:
            return summarise(self)
        # Verbs and methods derive frames with other terms, or ungrouped counts: each batch must follow.
        return self.batches.reduce(partial(_as_derived, replace(self, batches=None, scope=Scope()), summarise))

    def cells(self, codes: Ints | None = None, levels: int = 1) -> Ints:
        """Each row's place in a table of strata by levels."""
        if self.stratum is None:
            return np.zeros(self.size, dtype=np.intp) if codes is None else codes
        return self.stratum if codes is None else self.stratum * levels + codes

    def mass(self) -> Floats | None:
        """What each row counts for; None if each counts for one."""
        sizes = [each for each in (self.counts, self.weights, self.trials) if each is not None]
        return reduce(np.multiply, sizes) if sizes else None

    def cases(self) -> Floats:
        """The number of cases in each stratum: rows, or what they stand for."""
        if self.batches:
            return np.asarray(self.batches.counts()[0].reshape(self.width, -1).sum(axis=1))
        counts = self.counts if self.trials is None else self.trials * (1 if self.counts is None else self.counts)
        if self.stratum is None:
            return np.array([self.size if counts is None else counts.sum()], dtype=float)
        return (self._sizes if counts is None else np.bincount(self.stratum, counts, self.width)).astype(float)

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self.cells(), minlength=self.width)

    def take(self, rows: Rows) -> "Frame":
        """Some rows, in any order and with any repeats. Levels and strata stay as they are."""

        def each(variables: Iterable[Variable]) -> tuple[Variable, ...]:
            return tuple(variable.take(rows) for variable in variables)

        arrays: dict[str, Any] = {
            name: array[rows] for name in ("trials", "counts", "stratum") if (array := getattr(self, name)) is not None
        }
        positions = self.rows[rows]
        return replace(
            self,
            size=len(positions),
            response=self.response and self.response.take(rows),
            predictors=each(self.predictors),
            offsets=each(self.offsets),
            extras={option: each(variables) for option, variables in self.extras.items()},
            positions=positions,
            **arrays,
        )

    def pooled(self) -> "Frame":
        """The same rows without strata."""
        return replace(self, strata=None, stratum=None)

    def split(self) -> Iterator["Frame"]:
        """A frame for each stratum, in order."""
        if self.stratum is None:
            yield self
            return
        pooled = self.pooled()
        for s, rows in enumerate(rows_by_cell(self.stratum, self.width)):
            part = pooled.take(rows)
            yield replace(part, batches=self.batches.within(s)) if self.batches else part

    def ungrouped(self) -> "Frame":
        """`cases of total` as a binary response with counts: a row for the events and one for the rest."""
        if self.trials is None:
            return self
        assert self.response
        counts = np.concatenate([self.trials - self.y, self.y]) * np.tile(_or_ones(self.counts, self.size), 2)
        kept = np.flatnonzero(counts)
        response = Variable(self.response.node, Kind.BINARY, Numbers((kept >= self.size).astype(float)))
        return replace(self.take(kept % self.size), response=response, trials=None, counts=counts[kept])

    def written_out(self) -> "Frame":
        """A row for each case, for a method that does not read `counts`."""
        if self.counts is None:
            return self
        limits.ROWS.check(self.counts.sum())
        return replace(self, counts=None).take(np.repeat(np.arange(self.size), self.counts.astype(np.intp)))


def _as_derived(model: Frame, summarise: Callable[[Frame], S], batch: Frame) -> S:
    batch = replace(batch, terms=model.terms, intercept=model.intercept)
    batch = batch if model.strata else batch.pooled()
    return summarise(batch.ungrouped() if model.trials is None else batch)


def _or_ones(values: Floats | None, size: int) -> Floats:
    return np.ones(size) if values is None else values


def is_binary(values: Floats) -> bool:
    """Whether numbers are all 0 or 1. The first few nearly always settle it."""
    for value in values[:8].tolist():
        if value not in (0, 1) and value == value:
            return False
    found = np.count_nonzero(values == 0) + np.count_nonzero(values == 1)
    return bool(found and (found == len(values) or found + np.count_nonzero(np.isnan(values)) == len(values)))


def varies_within(codes: Ints, unit: Variable) -> bool:
    """Whether any subject or cluster has two different codes."""
    return varies(codes, unit.codes, len(unit.levels))


def varies(codes: Ints, unit: Ints, units: int) -> bool:
    last = np.zeros(units, dtype=np.intp)
    for rows in (slice(20_000), slice(None)):  # if any has, the first rows mostly show it
        last[unit[rows]] = codes[rows]
        if (last.take(unit[rows]) != codes[rows]).any():
            return True
    return False
