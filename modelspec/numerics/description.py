"""Descriptive statistics by cell: those that merge between batches, and those that need the values in order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from modelspec.arrays import Floats, Ints
from modelspec.numerics.moments import NOISE, Moments, moments
from modelspec.numerics.order import Sorted, sort_within

# Hyndman and Fan's (1996) continuous types put the k-th of n values at (k - a) / (n + 1 - a - b).
_POSITIONS = {4: (0, 1), 5: (1 / 2, 1 / 2), 6: (0, 0), 7: (1, 1), 8: (1 / 3, 1 / 3), 9: (3 / 8, 3 / 8)}


@dataclass(frozen=True)
class Summary:
    """Arrays of shape (cells, 1). Weights count as if rescaled to sum to n."""

    n: Floats
    moments: Moments  # whose own `n` is the sum of the weights
    third: Floats  # moments of the standardized values, which cannot overflow; 0 without spread
    fourth: Floats
    least: Floats
    most: Floats

    @property
    def variance(self) -> Floats:
        spread = np.where(self.moments.constant, 0, self.moments.squares / self.moments.n)
        return np.where(self.n > 1, spread * self.n / (self.n - 1), np.nan)

    @property
    def skewness(self) -> Floats:
        """G1 of Joanes and Gill (1998)."""
        n = self.n
        return np.where((n > 2) & ~self.moments.constant, self.third * np.sqrt(n * (n - 1)) / (n - 2), np.nan)

    @property
    def kurtosis(self) -> Floats:
        """Their G2, an excess over the normal's."""
        n = self.n
        excess = ((n + 1) * (self.fourth - 3) + 6) * (n - 1) / ((n - 2) * (n - 3))
        return np.where((n > 3) & ~self.moments.constant, excess, np.nan)

    def __add__(self, other: "Summary") -> "Summary":
        both = self.moments + other.moments
        unit, third, fourth = _unit(both), np.zeros_like(both.n), np.zeros_like(both.n)
        for part in (self, other):
            own = part.moments
            share, spread = own.n / np.maximum(both.n, 1e-300), _spread(own) / unit
            gap = np.where(own.n > 0, (own.rough - both.rough) + (own.residue - both.residue), 0) / unit
            cube = part.third * spread**3
            third += share * (cube + 3 * gap * spread**2 + gap**3)
            fourth += share * (part.fourth * spread**4 + 4 * gap * cube + 6 * (gap * spread) ** 2 + gap**4)
        least, most = np.fmin(self.least, other.least), np.fmax(self.most, other.most)
        return Summary(self.n + other.n, both, third, fourth, least, most)


def _spread(found: Moments) -> Floats:
    return np.sqrt(found.squares / np.maximum(found.n, 1e-300))


def _unit(found: Moments) -> Floats:
    return np.where(found.squares > 0, _spread(found), 1)


def _by_row(of_cells: Floats, cells: Ints) -> Any:
    return of_cells.item() if of_cells.size == 1 else of_cells.take(cells)


def summarise(values: Floats, cells: Ints, n: Floats, weights: Floats | None = None) -> Summary:
    """`n` is the number of cases in each cell, and `weights` what each row counts for."""
    size = len(n)
    found = moments(values, cells, (size, 1), weights)
    unit = _unit(found)
    z = values - _by_row(found.rough, cells)
    z *= _by_row(1 / unit, cells)
    squares = z * z
    weighted = squares if weights is None else squares * weights
    if size == 1:
        sums = np.array([weighted @ z, weighted @ squares])
        ends = np.array([values.min(initial=np.inf), values.max(initial=-np.inf)])
    else:
        sums = np.array([np.bincount(cells, weighted * power, size) for power in (z, squares)])
        ends = np.repeat([[np.inf], [-np.inf]], size, axis=1)
        np.minimum.at(ends[0], cells, values)
        np.maximum.at(ends[1], cells, values)
    third, fourth = sums.reshape(2, size, 1) / np.maximum(found.n, 1e-300)
    off = found.residue / unit  # z is about the rough mean
    third = third - 3 * off - off**3
    fourth = fourth - 4 * off * third - 6 * off**2 - off**4
    least, most = np.where(found.n > 0, ends.reshape(2, size, 1), np.nan)
    return Summary(n.reshape(size, 1), found, third, fourth, least, most)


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

    def inverse(self, shares: Floats, averaged: bool) -> Floats:
        below = self._beside(self.n * shares, -1)
        return (below + self._beside(self.n * shares, 1)) / 2 if averaged else below


def sort_weighted(values: Floats, cells: Ints, n: Floats, weights: Floats) -> Weighted:
    rescaled = weights * (n / np.bincount(cells, weights, len(n))).take(cells)
    found = sort_within(values, cells, (len(n), 1), rescaled)
    return Weighted(found.values, found.cells, found.counts, n.reshape(-1, 1))


def quantile(sample: Sorted, shares: Any, kind: int = 7) -> Floats:
    """R's nine types; under weights, type 1 or else 2. Leading axes of `shares` ask for several."""
    if isinstance(sample, Weighted):
        return sample.inverse(shares, averaged=kind != 1)
    if kind in _POSITIONS:
        a, b = _POSITIONS[kind]
        place = a + shares * (sample.n + 1 - a - b)
    else:
        place = sample.n * shares - (0.5 if kind == 3 else 0)
    whole = np.floor(place * (1 + 1e-15))
    part = np.where(place - whole > 1e-15 * place, place - whole, 0)
    if kind not in _POSITIONS:
        part = np.where(part > 0, 1, {1: 0, 2: 0.5, 3: whole % 2}[kind])
    below, above = sample.at(np.array([whole - 1, whole]))
    return np.where(part == 1, above, below + part * (above - below))  # type: ignore[no-any-return]


def median_deviation(sample: Sorted, median: Floats) -> Floats:
    """The raw MAD, of cells that are not empty."""
    if sample.counts is None and len(sample.values) > 1000:
        middle: Floats = _nearest(sample, median, np.array([(sample.n - 1) // 2, sample.n // 2])).mean(axis=0)
        return middle
    deviations = np.abs(sample.values - _by_row(median, sample.cells))
    found = sort_within(deviations, sample.cells, (len(sample.n), 1), sample.counts)
    return quantile(type(sample)(found.values, found.cells, found.counts, sample.n), 0.5)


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


def mode(sample: Sorted) -> tuple[Floats, Floats]:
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


def gini(shares: Floats) -> Floats:
    """The chance that two draws differ."""
    return (shares * (1 - shares)).sum(axis=-1)  # type: ignore[no-any-return]


def entropy(shares: Floats) -> Floats:
    """In nats."""
    return special.entr(shares).sum(axis=-1) + 0.0  # type: ignore[no-any-return]
