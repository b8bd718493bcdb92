"""Centred cross-products by stratum, each pair of variables on its complete rows, and mergeable between batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.numerics.moments import NOISE, adder
from modelspec.values import frozen

_BLOCK = 10_000  # rows, which stay in the cache between centring and multiplying, and wake no threads of BLAS
_EXPLAINED = 1e-13  # a sum of squares that falls to this share of itself is gone


@frozen
class Comoments:
    """Arrays are (strata, k, k). In `mean` and `squares`, [i, j] is of variable i on the rows that have j."""

    n: Floats
    mean: Floats
    squares: Floats
    products: Floats

    @property
    def constant(self) -> Mask:
        return self.squares <= self.n * (NOISE * self.mean) ** 2

    @property
    def spread(self) -> Floats:
        """The root of `squares`; NaN where it is rounding noise."""
        return np.sqrt(np.where(self.constant, np.nan, self.squares))

    @property
    def correlations(self) -> Floats:
        spread = self.spread
        return self.products / spread / spread.mT

    def __add__(self, other: "Comoments") -> "Comoments":
        n = self.n + other.n
        share, gap = other.n / np.maximum(n, 1e-300), other.mean - self.mean
        between = self.n * share * gap
        squares, products = self.squares + other.squares + between * gap, self.products + other.products
        return Comoments(n, self.mean + share * gap, squares, products + between * gap.mT)

    def partial(self, kept: int) -> tuple["Comoments", Floats]:
        """The first variables' residuals on the others, and by stratum how many of those are not aliased.

        No value may have been missing.
        """
        products, before = self.products.copy(), self.squares[:, :, 0]
        used, varies = np.zeros((len(products), 1)), ~self.constant[:, :, 0]
        for j in range(products.shape[1] - 1, kept - 1, -1):
            pivot, column = products[:, j, j], products[:, :j, j]
            new = varies[:, j] & (pivot > _EXPLAINED * before[:, j])
            products[:, :j, :j] -= column[:, :, None] * (column / np.where(new, pivot, np.inf)[:, None])[:, None]
            used[:, 0] += new
        products = products[:, :kept, :kept]
        left = products.diagonal(axis1=1, axis2=2)
        left = np.where(varies[:, :kept] & (left > _EXPLAINED * before[:, :kept]), left, 0)
        squares = np.broadcast_to(left[..., None], products.shape)
        return Comoments(self.n[:, :kept, :kept], np.zeros(products.shape), squares, products), used


def comoments(
    columns: Sequence[Floats], cells: Ints | None, width: int, counts: Floats | None = None, gaps: bool = False
) -> Comoments:
    """`cells` holds each row's stratum. With `gaps`, values may be missing."""
    size, k = len(columns[0]), len(columns)
    add: Any = None if cells is None else adder(cells, width)

    def cross(a: Floats, b: Floats, rows: slice = slice(None)) -> Any:
        """Each stratum's sums of the products of every row of a with every row of b."""
        weighted = a if counts is None else a * counts[rows]
        if cells is None:
            return np.dot(weighted, b.T)[None] if len(a) > 2 else np.vecdot(weighted[:, None], b)[None]
        found = np.empty((width, len(a), len(b)))
        for i, j in np.ndindex(found.shape[1:]):
            found[:, i, j] = found[:, j, i] if a is b and j < i else add(weighted[i] * b[j])
        return found

    def total(values: Floats, rows: slice = slice(None)) -> Any:
        """By stratum and variable."""
        if cells is None:
            return (values.sum(axis=1) if counts is None else values @ counts[rows])[None]
        return np.array([add(v if counts is None else v * counts) for v in values]).T

    if gaps:
        values = np.array(columns)
        missing = np.isnan(values)
        present, values[missing] = 1.0 - missing, 0
        n = cross(present, present)
        rough = total(values) / np.maximum(n.diagonal(axis1=1, axis2=2), 1e-300)
        values -= rough.T if cells is None else rough.T.take(cells, axis=1)
        values *= present
        sums, products, raw = cross(values, present), cross(values, values), cross(values * values, present)
    else:
        cases = (
            np.array([size if counts is None else counts.sum()]) if cells is None else np.bincount(cells, counts, width)
        )
        n = np.empty((width, k, k))
        n[:] = cases[:, None, None]
        rough = np.array([total(column[None])[:, 0] for column in columns]).T / np.maximum(cases, 1e-300)[:, None]
        sums, products = np.zeros((width, k, 1)), np.zeros((width, k, k))
        block = _BLOCK if cells is None else max(size, 1)
        room = np.empty((k, min(block, size)))
        for start in range(0, size, block):
            rows, values = slice(start, start + block), room[:, : size - start]
            for column, centre, out in zip(columns, rough.T, values, strict=True):
                np.subtract(column[rows], centre if cells is None else centre.take(cells), out=out)
            sums[..., 0] += total(values, rows)
            products += cross(values, values, rows)
        raw = products.diagonal(axis1=1, axis2=2)[..., None]
    residue = sums / np.maximum(n, 1e-300)
    squares = raw - sums * residue
    squares[squares <= _EXPLAINED * raw] = 0
    return Comoments(n, rough[..., None] + residue, squares, products - sums * residue.mT)
