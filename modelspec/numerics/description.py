"""Descriptive statistics by cell that merge between batches."""

from typing import Any

import numpy as np
from scipy import special

from modelspec.arrays import Floats, Ints
from modelspec.numerics.moments import Moments, moments
from modelspec.values import frozen


@frozen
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


def gini(shares: Floats) -> Floats:
    """The chance that two draws differ."""
    return (shares * (1 - shares)).sum(axis=-1)  # type: ignore[no-any-return]


def entropy(shares: Floats) -> Floats:
    """In nats."""
    return special.entr(shares).sum(axis=-1) + 0.0  # type: ignore[no-any-return]
