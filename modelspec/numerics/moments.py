"""Counts, means and sums of squares by cell: exact to the last digit, and mergeable between batches."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.values import frozen

NOISE = 1e-14  # a spread this small beside the values is rounding, not data
_BLOCK = 32_768  # values at a time, which stay in the processor's cache
_SERIAL = 10_000  # values, of which BLAS takes a dot product in one thread
_FEW = 1000  # values, for which a plain `bincount` is quickest
_ONES = np.ones(_SERIAL)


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
    """A product takes a third of the time of a sum."""
    return float(values.dot(_ONES[: len(values)]) if len(values) <= _SERIAL else np.add.reduce(values))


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
    sums = _sums_of_one if size == 1 else partial(_sums, cells, size)
    summed, n = sums(values, None, counts)
    divisor = n + (n == 0)
    rough = summed / divisor
    lost, squares = sums(values, rough, counts)
    residue = lost / divisor
    return n, rough, residue, abs(squares - lost * residue)


def _sums_of_one(values: Floats, centre: float | None, counts: Floats | None) -> tuple[float, float]:
    """The sum and the count; or about a centre, the sum and that of the squares."""
    if centre is None:
        return (total(values), float(len(values))) if counts is None else (float(inner(values, counts)), total(counts))
    first = second = 0.0
    for start in range(0, len(values), _SERIAL):
        gaps = values[start : start + _SERIAL] - centre
        weighted = gaps if counts is None else gaps * counts[start : start + _SERIAL]
        first, second = first + total(weighted), second + float(weighted.dot(gaps))
    return first, second


def _sums(cells: Ints, size: int, values: Floats, centres: Any, counts: Floats | None) -> tuple[Any, Any]:
    """The same by cell."""
    sums: Any = np.zeros(size, dtype=complex)
    for start in range(0, len(values), _BLOCK):
        rows = slice(start, start + _BLOCK)
        first, second = values[rows], None
        if centres is not None:
            first = first - centres.take(cells[rows], mode="clip")
            second = first * first
        if counts is not None:
            first, second = first * counts[rows], counts[rows] if second is None else second * counts[rows]
        if len(values) <= _FEW:
            return np.bincount(cells, first, size), np.bincount(cells, second, size)
        if size == 2:  # the codes are an indicator, and a product with it is quicker than a scatter
            later = cells[rows].astype(float)
            sums += [
                complex(inner(w, first), w.sum() if second is None else inner(w, second)) for w in (1 - later, later)
            ]
        else:  # both ride in one complex scatter, which costs less than one `bincount`
            pairs = np.empty(len(first), dtype=complex)
            pairs.real, pairs.imag = first, 1 if second is None else second
            np.add.at(sums, cells[rows], pairs)
    return sums.real, sums.imag
