"""Descriptive statistics by cell that need the values in order: weighted quantiles, the MAD and the mode."""

from typing import Any

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.moments import NOISE
from modelspec.numerics.order import Sorted, sort_within


class Weighted(Sorted):
    """Sorted values whose `counts` are not whole: weights, rescaled to sum to `n` in each cell."""

    def _beside(self, mass: Floats, sign: Any) -> Floats:
        """The value just above (+1) or below (-1) the point that has this weight beneath it."""
        assert self.counts is not None
        place = self.n.cumsum().reshape(self.n.shape) - self.n + mass + sign * 1e-9 * self.n
        return np.where(self.n > 0, self.values.take(np.searchsorted(self.counts.cumsum(), place), mode="clip"), np.nan)

    def at(self, ranks: Floats) -> Floats:
        """The outer end of that rank's unit of weight, so that trimming cuts whole units."""
        upper = 2 * ranks + 1 > self.n
        return self._beside(ranks + upper, np.where(upper, -1, 1))

    def quantile(self, shares: Any, kind: int = 7) -> Floats:
        """Type 1, or else 2."""
        below = self._beside(self.n * shares, -1)
        return below if kind == 1 else (below + self._beside(self.n * shares, 1)) / 2


def sort_weighted(values: Floats, cells: Ints, n: Floats, weights: Floats) -> Weighted:
    rescaled = weights * (n / np.bincount(cells, weights, len(n))).take(cells)
    found = sort_within(values, cells, (len(n), 1), rescaled)
    return Weighted(found.values, found.cells, found.counts, n.reshape(-1, 1))


def median_deviation(sample: Sorted, median: Floats) -> Floats:
    """The raw MAD, of cells that are not empty."""
    if sample.counts is None and len(sample.values) > 1000:
        middle: Floats = _nearest(sample, median, np.array([(sample.n - 1) // 2, sample.n // 2])).mean(axis=0)
        return middle
    deviations = np.abs(sample.values - median.take(sample.cells))
    found = sort_within(deviations, sample.cells, (len(sample.n), 1), sample.counts)
    return type(sample)(found.values, found.cells, found.counts, sample.n).quantile(0.5)


def _nearest(sample: Sorted, centre: Floats, ranks: Floats) -> Floats:
    """The distances of these ranks from the centre, without sorting again.

    The nearest values lie side by side, so bisection finds the stretch of them that is best balanced about it.
    """
    values, width, ends = sample.values, ranks.astype(np.intp), sample.n.cumsum().astype(np.intp)[:, None]
    low, high = ends - sample.n.astype(np.intp) + 0 * width, ends - 1 - width
    while (high - low > 1).any():
        middle = (low + high) // 2
        left = centre - values[middle] > values[middle + width] - centre
        low, high = np.where(left, middle, low), np.where(left, high, middle)
    starts = np.array([low, high])
    return np.maximum(centre - values[starts], values[starts + width] - centre).min(axis=0)  # type: ignore[no-any-return]


def commonest(sample: Sorted) -> tuple[Floats, Floats]:
    """The least of each cell's commonest values, and how many those are. NaN where no value comes twice."""
    values, size = sample.values, len(sample.n)
    fresh = np.ones(len(values) + 1, dtype=bool)
    reach = np.abs(values[:-1])
    reach *= NOISE
    reach += values[:-1]
    np.greater(values[1:], reach, out=fresh[1:-1])
    if size > 1:
        fresh[1:-1] |= sample.cells[1:] != sample.cells[:-1]
    found = np.full((2, size, 1), np.nan)
    if sample.counts is None:  # only values that repeat can be the mode, and they may be few
        starts, ends = np.flatnonzero(fresh[1:] != fresh[:-1]).reshape(-1, 2).T
        counts = (ends + 1 - starts).astype(float)
    else:
        starts = np.flatnonzero(fresh[:-1])
        counts = np.add.reduceat(sample.counts, starts)
    cells, most = sample.cells[starts], np.zeros(size)
    np.maximum.at(most, cells, counts)
    best = np.flatnonzero((counts >= most[cells] * (1 - 1e-12)) & (counts > 1 + 1e-9))[::-1]
    found[0, cells[best], 0] = values[starts[best]]
    found[1, :, 0] = np.where(np.isnan(found[0, :, 0]), np.nan, np.bincount(cells[best], minlength=size))
    return found[0], found[1]
