"""Counts, means and sums of squares by cell: exact to the last digit, and mergeable between batches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Ints, Mask

NOISE = 1e-14  # a spread this small beside the values is rounding, not data
_BLOCK = 32_768  # values at a time, which stay in the processor's cache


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
    blocks = [slice(start, start + _BLOCK) for start in range(0, len(values), _BLOCK)]

    def totals(fill: Callable[[slice, Floats, Floats], Any]) -> tuple[Floats, Floats]:
        """Two sums by cell ride in one complex scatter, which costs less than one `bincount`."""
        sums, pairs = np.zeros(size, dtype=complex), np.full(min(len(values), _BLOCK), 1j)
        for rows in blocks:
            terms = pairs[: len(values[rows])]
            fill(rows, terms.real, terms.imag)
            weighted = terms if counts is None else terms * counts[rows]
            if size == 1:
                sums += weighted.sum()
            else:
                np.add.at(sums, cells[rows], weighted)
        return sums.real.reshape(shape), sums.imag.reshape(shape)

    def deviations(rows: slice, plain: Floats, squared: Floats) -> None:
        centres = rough[0] if size == 1 else rough.take(cells[rows], mode="clip")
        np.square(np.subtract(values[rows], centres, out=plain), out=squared)

    total, n = totals(lambda rows, plain, ones: np.copyto(plain, values[rows]))
    divisor = np.maximum(n, 1e-300)
    rough = total / divisor
    lost, squares = totals(deviations)
    residue = lost / divisor
    return Moments(n, rough, residue, np.maximum(squares - lost * residue, 0))
