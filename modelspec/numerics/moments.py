"""Counts, means and sums of squares by cell: exact to the last digit, and mergeable between batches."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Ints, Mask

NOISE = 1e-14  # a spread this small beside the values is rounding, not data


@dataclass(frozen=True)
class Moments:
    """Arrays of one shape, such as (strata, groups). An empty cell has a mean of 0."""

    n: Floats
    rough: Floats  # the mean, but for...
    residue: Floats  # ...the part that rounding lost, which matters to the difference of two large means
    squares: Floats  # about the mean

    @property
    def mean(self) -> Floats:
        return self.rough + self.residue

    @property
    def variance(self) -> Floats:
        return self.squares / (self.n - 1)

    @property
    def relative(self) -> Floats:
        """The means less one common value along the last axis: take differences of these."""
        origin = np.where(self.n > 0, self.rough, -np.inf).max(axis=-1, keepdims=True)
        return self.rough - origin + self.residue  # type: ignore[no-any-return]

    @property
    def constant(self) -> Mask:
        """Cells whose values differ by rounding noise at most."""
        return self.squares <= self.n * (NOISE * self.rough) ** 2

    def __add__(self, other: "Moments") -> "Moments":
        n = self.n + other.n
        share = other.n / np.maximum(n, 1e-300)
        rough = np.where(self.n > 0, self.rough, other.rough)
        gap = (other.rough - rough) + (other.residue - self.residue)
        return Moments(n, rough, self.residue + share * gap, self.squares + other.squares + self.n * share * gap**2)


def moments(values: Floats, cells: Ints, shape: tuple[int, int], counts: Floats | None = None) -> Moments:
    """Two passes: `cells` holds each value's place in a flattened array of this shape."""
    size = shape[0] * shape[1]

    def total(terms: Floats) -> Any:
        terms = terms if counts is None else terms * counts
        return terms.sum(keepdims=True) if size == 1 else np.bincount(cells, terms, size)

    if size == 1:
        n = np.array([len(values) if counts is None else counts.sum()], dtype=float)
    else:
        n = np.bincount(cells, counts, size).astype(float)
    divisor = np.maximum(n, 1e-300)
    rough = total(values) / divisor
    deviations = values - (rough if size == 1 else rough.take(cells))
    residue = total(deviations) / divisor
    squares = np.maximum(total(np.square(deviations, out=deviations)) - n * residue * residue, 0)
    return Moments(n.reshape(shape), rough.reshape(shape), residue.reshape(shape), squares.reshape(shape))
