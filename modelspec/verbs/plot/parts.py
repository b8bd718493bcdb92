"""What every kind of plot starts from: one variable's values, axes, and the strata that get a panel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.data.columns import Labels, Numbers, as_labels, cross
from modelspec.design.frame import Frame, Kind, Variable
from modelspec.design.scope import column
from modelspec.numerics.distributions import Sample
from modelspec.numerics.order import Sorted
from modelspec.numerics.sorted_description import Weighted
from modelspec.render.numbers import percent
from modelspec.render.plots.charts import Axis
from modelspec.results.blocks import Strata
from modelspec.syntax.nodes import Call, List, Name
from modelspec.values import frozen
from modelspec.verbs.models.focus import Given

PANELS = 20


@dataclass
class Sheet:
    """What the statement asks of a plot, and what is to be said with it."""

    bins: int | None = None
    at: Given | None = None
    captions: list[str] = field(default_factory=list)  # in the picture: without them it would mislead
    notes: list[str] = field(default_factory=list)

    def first(self, items: Sequence[Any], most: int, what: str) -> Sequence[Any]:
        if len(items) > most:
            self.captions.append(f"The first {most} of {len(items):,} {what}.")
        return items[:most]


@frozen
class Values:
    """Numbers, and the cases that each stands for. Weights share the cases out, and add none."""

    x: Floats
    counts: Floats | None = None
    weights: Floats | None = None

    @classmethod
    def of(cls, frame: Frame) -> Self:
        return cls(frame.y, frame.counts, frame.weights)

    @cached_property
    def n(self) -> float:
        return float(len(self.x) if self.counts is None else self.counts.sum())

    @cached_property
    def sample(self) -> Sample:
        if self.weights is None:
            return Sample.of(self.x, self.counts)
        mass = self.weights * (1 if self.counts is None else self.counts)
        return Sample.of(self.x, mass * (self.n / mass.sum()))

    @cached_property
    def sorted(self) -> Sorted:
        values, counts = self.sample.values, self.sample.counts
        order = Sorted if self.weights is None else Weighted
        return order(values, np.zeros(len(values), dtype=np.intp), counts, np.array([[self.n]]))

    def quantile(self, *shares: float) -> Floats:
        """As `describe` has them."""
        return self.sorted.quantile(np.reshape(shares, (-1, 1, 1))).ravel()

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.sample.variance * self.n / max(self.n - 1, 1)))


def mass_of(frame: Frame) -> Floats:
    mass = frame.mass()
    return np.ones(frame.size) if mass is None else mass


def left_out(frame: Frame) -> list[str]:
    """A plot has no heading in which to count them."""
    gaps = ", ".join(f"{name} {count:,}" for name, count in frame.missing.items())
    return [f"Incomplete rows are left out (missing: {gaps})."] * bool(gaps)


def name_of(variable: Variable) -> str:
    """As a reader would have it: without backticks, or the call that made it a factor."""
    node = variable.node
    while isinstance(node, Call) and node.name in ("factor", "ordered", "relevel") and node.arguments:
        node = node.arguments[0]
    return node.name if isinstance(node, Name) else "Value" if isinstance(node, List) else node.label


def axis_of(variable: Variable) -> Axis:
    if variable.kind is not Kind.NUMERIC:
        return Axis(name_of(variable), levels=variable.levels)
    return number_axis(name_of(variable), variable.column)


def number_axis(label: str, values: Any) -> Axis:
    is_date = isinstance(values, Numbers) and values.kind == "date"
    return Axis(label, "date" if is_date else "linear")


def response(frame: Frame) -> Variable:
    assert frame.response
    return frame.response


def as_levels(variable: Variable) -> Variable:
    labels = as_labels(column(variable.column, variable.node))
    return Variable(variable.node, Kind.FACTOR, labels) if variable.kind is Kind.NUMERIC else variable


def interval(level: float, side: str = "two_sided") -> str:
    return f"{'one-sided ' * (side != 'two_sided')}{percent(level)}% interval"


def each_stratum(frame: Frame) -> str:
    """The end of a description."""
    return f", for each {' and '.join(frame.strata.names)}" if frame.strata else ""


def facets(frame: Frame, sheet: Sheet, most: int = PANELS, among: Any = True) -> Iterator[tuple[int, str, Frame]]:
    """The strata that get a panel, each with its label and rows. Of too many, those with the most cases."""
    if frame.strata is None:
        yield 0, "", frame
        return
    cases, pooled = frame.cases() * among, frame.pooled()
    chosen = np.sort(np.argsort(-cases, kind="stable")[: min(most, np.count_nonzero(cases))])
    if np.count_nonzero(cases) > most:
        sheet.captions.append(f"The {most:,} largest of {frame.width:,} strata.")
    for s in chosen.tolist():
        yield s, frame.strata.label(s), pooled.take(np.flatnonzero(frame.stratum == s))


def into_strata(frame: Frame, moved: Sequence[Variable]) -> Frame:
    """These predictors get panels, as strata do."""
    if not moved:
        return frame
    own = frame.strata or Strata((), (), np.zeros((1, 0), dtype=np.intp))
    stratum, cells = cross([(frame.cells(), frame.width), *((each.codes, len(each.levels)) for each in moved)])
    strata = Strata(
        (*own.names, *map(name_of, moved)),
        (*own.levels, *(each.levels for each in moved)),
        np.column_stack([own.cells[cells[:, 0]], cells[:, 1:]]),
    )
    kept = tuple(each for each in frame.predictors if not any(each is other for other in moved))
    return replace(frame, predictors=kept, terms=(), strata=strata, stratum=stratum)


def into_groups(frame: Frame) -> Frame:
    """The strata of one variable as its groups, to stand side by side in one panel."""
    if (strata := frame.strata) is None:
        return frame
    levels = tuple(", ".join(strata.of(s).values()) for s in range(frame.width))
    node = Name(response(frame).node.span, ", ".join(strata.names))
    return replace(frame.pooled(), predictors=(Variable(node, Kind.FACTOR, Labels(frame.cells(), levels, "factor")),))


def dodged(place: Any, count: int, room: float = 0.8) -> Any:
    """How far from its tick the group with this place among so many stands."""
    return (place - (count - 1) / 2) * room / count


def scattered(values: Floats, cells: Ints | int = 0) -> Floats:
    """Sideways shifts within ±1/2 that keep near values apart. They follow the ranks, so nothing is random."""
    order = np.lexsort([values, np.broadcast_to(cells, len(values))])
    shifts = np.empty(len(values))
    shifts[order] = (0.5 + np.arange(len(values)) * (np.sqrt(5) - 1) / 2) % 1 - 0.5
    return shifts
