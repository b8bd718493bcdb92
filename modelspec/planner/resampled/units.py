"""What a bootstrap draws: groups apart, subjects and clusters whole, and the cases that counts stand for."""

from dataclasses import replace
from typing import Self

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats, Ints
from modelspec.data.columns import Labels, cross
from modelspec.design.frame import Frame, Kind, Variable, varies_within
from modelspec.errors import DataError
from modelspec.numerics import bootstrap, resampling
from modelspec.numerics.resampling import Statistic
from modelspec.planner.resampled.trial import as_strata
from modelspec.values import frozen


def unit_option(frame: Frame) -> str | None:
    """The option that names subjects or clusters."""
    return next((option for option in ("id", "se") if frame.extras.get(option)), None)


def groups_of(frame: Frame, least: float = 1) -> Ints:
    """Each row's group: its cell of the factors, if the terms are factors alone. Else all rows are one group.

    So they are, too, if a cell of several factors has fewer than `least` cases.
    """
    option = unit_option(frame)
    factors = [each for each in frame.predictors if each.kind is not Kind.NUMERIC]
    if least < np.inf and frame.response and len(factors) == len(frame.predictors):
        between = [each for each in factors if not (option and varies_within(each.codes, frame.extras[option][0]))]
        if between:
            cells = cross([(each.codes, len(each.levels)) for each in between])[0]
            if len(between) == 1 or np.bincount(cells, frame.counts).min() >= least:
                return cells
    return np.zeros(frame.size, dtype=np.intp)


@frozen
class Units:
    """Rows, subjects or clusters, numbered group by group. A resample is a row of these numbers."""

    frame: Frame
    sizes: Ints  # the units in each group
    order: Ints  # the frame's rows, unit by unit
    starts: Ints | None = None  # each unit's first place in `order`, unless units are rows
    lengths: Ints | None = None

    @classmethod
    def of(cls, frame: Frame, least: float = 1) -> Self:
        option = unit_option(frame)
        frame = frame.ungrouped() if option == "id" else frame.ungrouped().written_out()
        groups = groups_of(frame, least)
        if option is None:
            return cls(frame, np.bincount(groups), np.argsort(groups, kind="stable"))
        unit = frame.extras[option][0]
        codes, cells = cross([(groups, int(groups.max()) + 1), (unit.codes, len(unit.levels))])
        order, lengths = np.argsort(codes, kind="stable"), np.bincount(codes)
        starts, each = lengths.cumsum() - lengths, np.arange(len(lengths))
        if frame.counts is not None:  # each case is a subject of its own
            limits.ROWS.check(frame.counts.sum())
            each = np.repeat(each, frame.counts[order[starts]].astype(np.intp))
        if len(each) < 2:
            raise DataError(f"All rows have the same `{unit.label}`.", "The bootstrap needs several to draw from.")
        return cls(replace(frame, counts=None), np.bincount(cells[each, 0]), order, starts[each], lengths[each])

    @property
    def width(self) -> int:
        return self.frame.size if self.lengths is None else int(self.lengths.sum())

    @property
    def noun(self) -> str:
        whole = {"id": "subjects", "se": "clusters", None: "rows"}[unit_option(self.frame)]
        return whole + " within groups" * (len(self.sizes) > 1)

    def draw(self, seed: int, draws: range) -> Ints:
        return resampling.cases(seed, draws, self.sizes)

    def samples(self, drawn: Ints) -> Frame:
        option = unit_option(self.frame)
        if option is None or self.starts is None or self.lengths is None:
            return as_strata(self.frame, self.order.take(drawn))
        lengths = self.lengths.take(drawn.ravel())
        places = np.repeat(self.starts.take(drawn.ravel()) - lengths.cumsum() + lengths, lengths)
        rows = self.order.take(places + np.arange(len(places)))
        samples = as_strata(self.frame, rows, lengths.reshape(drawn.shape).sum(axis=1))
        # A unit that is drawn twice is two units.
        names = tuple(map(str, range(drawn.shape[1])))
        labels = Labels(np.repeat(np.tile(np.arange(len(names)), len(drawn)), lengths), names, "factor")
        unit = Variable(self.frame.extras[option][0].node, Kind.FACTOR, labels)
        return replace(samples, extras={**samples.extras, option: (unit,)})

    def acceleration(self, statistic: Statistic, random: np.random.Generator, heavy: bool) -> Floats:
        return bootstrap.acceleration(resampling.jackknife(statistic, self.sizes, random, heavy))


@frozen
class Tallies:
    """A few rows that stand for many cases. A resample is a new count for each row, so its cost is that of the rows."""

    frame: Frame
    counts: Floats
    groups: list[Ints]  # the rows of each

    @classmethod
    def of(cls, frame: Frame, least: float = 1) -> Self | None:
        """None where writing the cases out costs little, and so gives the very draws that such rows would get."""
        frame = frame.ungrouped()
        if frame.counts is None or unit_option(frame) or frame.counts.sum() < max(2_000, 20 * frame.size):
            return None
        groups = groups_of(frame, least)
        return cls(frame, frame.counts, [np.flatnonzero(groups == g) for g in range(groups.max() + 1)])

    @property
    def sizes(self) -> Ints:
        return np.array([int(self.counts[rows].sum()) for rows in self.groups])

    @property
    def width(self) -> int:
        return self.frame.size

    @property
    def noun(self) -> str:
        return "cases" + " within groups" * (len(self.groups) > 1)

    def draw(self, seed: int, draws: range) -> Ints:
        drawn = np.empty((len(draws), self.width), dtype=np.intp)
        laws = [(rows, n, self.counts[rows] / n) for rows, n in zip(self.groups, self.sizes.tolist(), strict=True)]
        for counts, draw in zip(drawn, draws, strict=True):
            random = np.random.default_rng([seed, draw])
            for rows, n, shares in laws:
                counts[rows] = random.multinomial(n, shares)
        return drawn

    def samples(self, drawn: Ints) -> Frame:
        present = drawn > 0
        samples = as_strata(self.frame, np.nonzero(present)[1], present.sum(axis=1))
        return replace(samples, counts=drawn[present].astype(float))

    def acceleration(self, statistic: Statistic, random: np.random.Generator, heavy: bool) -> Floats:
        def batch(rows: range) -> Floats:
            return statistic(self.counts.astype(np.intp) - np.eye(len(rows), self.width, rows.start, dtype=np.intp))

        without = resampling.replicate(batch, self.width, self.width, heavy)
        found = np.concatenate([resampling.influence(without[rows], self.counts[rows]) for rows in self.groups])
        return bootstrap.acceleration(found, self.counts[np.concatenate(self.groups)])
