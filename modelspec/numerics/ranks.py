"""Midranks. Values that differ by rounding noise alone are ties. No value may be missing."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.moments import NOISE
from modelspec.values import frozen

_SCALES = 10.0 ** np.arange(7)[:, None]  # of numbers rounded to up to six decimals
_BLOCK = 2**15  # values, whose temporaries stay in the cache


@frozen
class Ranks:
    """Each value's run of ties. Runs are numbered in order of cell, and ascending within each."""

    codes: Ints  # of each value: its run. In one cell these are dense ranks from 0
    sizes: Floats  # of each run: its cases
    cells: Ints  # of each run
    width: int  # the number of cells
    untied: bool = False  # whether it is known that each run is one value and one case

    def total(self, by_run: Floats) -> Any:
        """Sum something over the runs of each cell."""
        return np.add.reduce(by_run, keepdims=True) if self.width == 1 else np.bincount(self.cells, by_run, self.width)

    @cached_property
    def n(self) -> Floats:
        """The cases in each cell."""
        return self.total(self.sizes)  # type: ignore[no-any-return]

    def resized(self, sizes: Floats, codes: Ints | None = None) -> "Ranks":
        """The same runs, among some of the cases."""
        return Ranks(self.codes if codes is None else codes, sizes, self.cells, self.width)

    @property
    def of_runs(self) -> Floats:
        """Each run's midrank within its cell, from 1."""
        middle = np.arange(1.0, len(self.sizes) + 1) if self.untied else self.sizes.cumsum() - (self.sizes - 1) / 2
        return middle if self.width == 1 else middle - (self.n.cumsum() - self.n).take(self.cells)

    @property
    def midranks(self) -> Floats:
        """Each value's midrank within its cell, from 1."""
        return self.of_runs.take(self.codes)

    @property
    def ties(self) -> Floats:
        """The tie correction of each cell: the sum of t^3 - t over its runs."""
        return self.total(self.sizes * (self.sizes * self.sizes - 1))  # type: ignore[no-any-return]


def rank(values: Floats, cells: Ints | None = None, width: int = 1, counts: Floats | None = None) -> Ranks:
    """Rank within each of `width` cells. A value stands for `counts` cases, which must be positive."""
    cells = None if width == 1 else cells
    if grid := on_grid(values, 2 * len(values) / width):
        places, span = grid.steps, grid.span
        places = places if cells is None else cells * span + places
        sizes = np.bincount(places, counts).astype(float)
        used = np.flatnonzero(sizes)
        codes = places if len(used) == len(sizes) else ((sizes > 0).cumsum() - 1).take(places)
        return Ranks(codes, sizes[used], used // span, width)

    order, ascending = _sort(values)
    if cells is not None:
        in_order, by_cell = sort_codes(cells.take(order))
        order, ascending = order.take(by_cell), ascending.take(by_cell)
    starts = np.empty(len(values), dtype=bool)
    starts[:1] = True
    for start in range(1, len(values), _BLOCK):
        part = ascending[start - 1 : start + _BLOCK]
        starts[start : start + _BLOCK] = part[1:] - part[:-1] > NOISE * np.abs(part[1:])
    if cells is not None:
        starts[1:] |= in_order[1:] != in_order[:-1]
    codes = np.empty(len(values), dtype=np.intp)
    if distinct := np.count_nonzero(starts) == len(values):
        codes[order] = np.arange(len(values))
        sizes = np.ones(len(values)) if counts is None else counts.take(order)
    else:
        first = starts.nonzero()[0]
        lengths = np.concatenate([first[1:], [len(values)]]) - first
        codes[order] = np.arange(len(first)).repeat(lengths)
        sizes = lengths.astype(float) if counts is None else np.add.reduceat(counts.take(order), first)
    of_runs = np.zeros(len(sizes), dtype=np.intp) if cells is None else in_order[starts]
    return Ranks(codes, sizes, of_runs, width, bool(distinct) and counts is None)


def midranks(values: Floats) -> tuple[Floats, Floats]:
    """Midranks along the last axis, and the tie correction of each row."""
    rows = values.size // values.shape[-1]
    ranks = rank(values.ravel(), np.repeat(np.arange(rows), values.shape[-1]), rows)
    return ranks.midranks.reshape(values.shape), ranks.ties.reshape(values.shape[:-1])


def _sort(values: Floats) -> tuple[Ints, Floats]:
    """The order that sorts the values, and the values in that order."""
    if len(values) >= _BLOCK:
        return sort_by_keys(values)
    order = values.argsort()
    return order, values.take(order)


def stable_order(values: Floats) -> Ints:
    """The order that sorts the values, tied ones by their places."""
    if len(values) < 1000:
        return values.argsort(kind="stable")
    return sort_by_keys(values + 0.0)[0]  # -0.0 would come before 0.0


def sort_by_keys(values: Floats) -> tuple[Ints, Floats]:
    """As `_sort`, and stable. A plain sort is much faster than argsort, so a value's place rides in its last bits."""
    bits, places = np.ascontiguousarray(values, dtype=float).view(np.int64), (1 << len(values).bit_length()) - 1
    keys = np.empty(len(values), dtype=np.int64)
    for start in range(0, len(values), _BLOCK):
        part = bits[start : start + _BLOCK]
        rising = part ^ (part >> 63 & 2**63 - 1)  # whole numbers in the order of the floats
        keys[start : start + _BLOCK] = rising & ~places | np.arange(start, start + len(part))
    keys.sort()
    order = keys & places
    ascending = values.take(order)
    # Values that differ in those bits alone may be out of order: sort again the stretches that hold them.
    if len(wrong := np.unique(keys[1:][ascending[1:] < ascending[:-1]] | places)):
        ends = np.searchsorted(keys, wrong, "right")
        lengths = ends - np.searchsorted(keys, wrong - places)
        again = np.repeat(ends - lengths.cumsum(), lengths) + np.arange(lengths.sum())
        mended = again[ascending[again].argsort(kind="stable")]
        order[again], ascending[again] = order[mended], ascending[mended]
    return order, ascending


def sort_codes(codes: Ints) -> tuple[Ints, Ints]:
    """Whole numbers from 0 to 2^31 in ascending order, and the stable order that puts them so."""
    keys = codes.astype(np.int64) << 32  # a plain sort of the two packed together beats a stable argsort
    keys |= np.arange(len(codes))
    keys.sort()
    return keys >> 32, keys & (2**32 - 1)


class Grid(NamedTuple):
    """Whole or rounded numbers, each as (least + steps) / scale, with fewer than `span` steps."""

    steps: Ints
    span: int
    least: float
    scale: float


def on_grid(values: Floats, widest: float) -> Grid | None:
    """None if the values are on no grid of at most so many steps, or are so few that sorting is quicker."""
    if len(values) < 1000:
        return None
    first = values[:: len(values) // 16]
    if not (fits := (np.rint(first * _SCALES) / _SCALES == first).all(axis=1)).any():
        return None
    scale = _SCALES.item(fits.argmax())
    least, most = np.rint(values.min() * scale), np.rint(values.max() * scale)
    if not most - least + 1 <= widest or max(most, -least) * NOISE >= 1:
        return None
    steps = np.empty(len(values), dtype=np.intp)
    for start in range(0, len(values), _BLOCK):
        part = values[start : start + _BLOCK]
        whole = np.rint(part * scale)
        if (whole / scale != part).any():
            return None
        steps[start : start + _BLOCK] = whole - least
    return Grid(steps, int(most - least) + 1, least, scale)
