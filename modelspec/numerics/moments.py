"""Counts, means and sums of squares by cell: exact to the last digit, and mergeable between batches."""

from collections.abc import Callable
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.values import frozen

NOISE = 1e-14  # a spread this small beside the values is rounding, not data
_BLOCK = 32_768  # values at a time, which stay in the processor's cache
_SERIAL = 10_000  # values, of which BLAS takes a dot product in one thread
_FEW = 1000  # values, for which a plain `bincount` is quickest
_ONES = np.ones(_FEW)


@frozen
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

    def scalars(self) -> "Moments":
        """Of a single cell, the same as NumPy's scalars, on which formulas run several times as fast."""
        if self.n.size != 1:
            return self
        return Moments(self.n[0, 0], self.rough[0, 0], self.residue[0, 0], self.squares[0, 0])

    def __add__(self, other: "Moments") -> "Moments":
        n = self.n + other.n
        share = other.n / np.maximum(n, 1e-300)
        rough = np.where(self.n > 0, self.rough, other.rough)
        gap = (other.rough - rough) + (other.residue - self.residue)
        return Moments(n, rough, self.residue + share * gap, self.squares + other.squares + self.n * share * gap**2)


def inner(a: Floats, b: Floats) -> Any:
    """A dot product. For a long one BLAS would wake its threads, which gain little and then spin, slowing all else."""
    if len(a) <= _SERIAL:
        return a.dot(b)
    rest = len(a) % _SERIAL
    return a[:rest].dot(b[:rest]) + np.vecdot(a[rest:].reshape(-1, _SERIAL), b[rest:].reshape(-1, _SERIAL)).sum()


def total(values: Floats) -> float:
    """Of few values, a product takes a third of the time of a sum."""
    return float(values.dot(_ONES[: len(values)]) if len(values) <= _FEW else np.add.reduce(values))


def adder(cells: Ints, width: int) -> Callable[[Floats], Any]:
    """A function that sums values by cell. Resamples, and sorted tables, lie cell by cell and need no scatter."""
    if width > 1 and len(cells) > _FEW and all((part[1:] >= part[:-1]).all() for part in (cells[:_FEW], cells)):
        starts = cells.searchsorted(np.arange(width + 1))
        if (starts[1:] > starts[:-1]).all():
            return lambda values: np.add.reduceat(values, starts[:-1])
    return lambda values: np.bincount(cells, values, width)


def moments(values: Floats, cells: Ints, shape: tuple[int, int], counts: Floats | None = None) -> Moments:
    """`cells` holds each value's place in a flattened array of this shape."""
    found = np.array(two_passes(values, cells, shape[0] * shape[1], counts)).reshape(4, *shape)
    return Moments(found[0], found[1], found[2], found[3])


def is_constant(values: Floats) -> bool:
    """But for rounding noise."""
    if len(values) and abs(values.item(-1) - values.item(0)) > 2 * len(values) * NOISE * abs(values.item(0)):
        return False  # which spares most columns the passes
    return bool(Moments(*two_passes(values)).constant)


def two_passes(values: Floats, cells: Any = None, size: int = 1, counts: Floats | None = None) -> tuple[Any, ...]:
    """The fields of `Moments` for so many cells. Those of one cell are floats."""
    summed, n = _sums(values, None, cells, size, counts)
    divisor = n + (n == 0)
    rough = summed / divisor
    lost, squares = _sums(values, rough, cells, size, counts)
    residue = lost / divisor
    return n, rough, residue, abs(squares - lost * residue)


def _sums(values: Floats, centres: Any, cells: Ints, size: int, counts: Floats | None) -> tuple[Any, Any]:
    """By cell, the sum and the count; or about `centres`, the sum and that of the squares. Of one cell, two floats."""
    sums: Any = 0j if size == 1 else np.zeros(size, dtype=complex)
    for start in range(0, len(values), _BLOCK):
        rows = slice(start, start + _BLOCK)
        first, second = values[rows], None
        if centres is not None:
            first = first - (centres if size == 1 else centres.take(cells[rows], mode="clip"))
            second = first * first
        if counts is not None:
            first, second = first * counts[rows], counts[rows] if second is None else second * counts[rows]
        if size == 1:
            sums += complex(total(first), len(first) if second is None else total(second))
        elif len(values) <= _FEW:
            return np.bincount(cells, first, size), np.bincount(cells, second, size)
        elif size == 2:  # the codes are an indicator, and a product with it is quicker than a scatter
            later = cells[rows].astype(float)
            sums += [
                complex(inner(w, first), w.sum() if second is None else inner(w, second)) for w in (1 - later, later)
            ]
        else:  # both ride in one complex scatter, which costs less than one `bincount`
            pairs = np.empty(len(first), dtype=complex)
            pairs.real, pairs.imag = first, 1 if second is None else second
            np.add.at(sums, cells[rows], pairs)
    return sums.real, sums.imag
