"""Repeated passes over the rows of a model, a block at a time, in coordinates that keep the sums well conditioned."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, TypeVar

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.numerics.least_squares import Problem, least_squares, triangle
from modelspec.numerics.likelihood.newton import inflation, inverse_root
from modelspec.numerics.matrix import Coded, Matrix
from modelspec.numerics.products import products
from modelspec.values import frozen

S = TypeVar("S")

_KEPT = 500_000  # numbers in a matrix whose blocks are kept from pass to pass
_WIDE = 24  # columns of factors, past which they are summed by level rather than written out


@frozen
class Cases:
    """A batch of rows."""

    matrix: Matrix
    y: Floats
    weights: Floats | None = None
    offset: Floats | None = None

    def take(self, rows: slice | Ints) -> "Cases":
        weights, offset = (None if each is None else each[rows] for each in (self.weights, self.offset))
        return Cases(self.matrix.take(rows), self.y[rows], weights, offset)

    def bare(self) -> "Cases":
        """With the intercept as their only column."""
        return Cases(Matrix(len(self.y), True, ()), self.y, self.weights, self.offset)

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def total(self, values: Floats) -> float:
        return float(values.sum() if self.weights is None else values @ self.weights)


Reduce = Callable[[Callable[[Cases], Any]], Any]  # summarises every batch and adds the summaries


@frozen
class Dense:
    """A block of the model matrix, transposed."""

    columns: Floats

    def times(self, point: Floats) -> Floats:
        return point @ self.columns

    def sums(self, values: Floats) -> Floats:
        return self.columns @ values

    def gram(self, weights: Floats) -> Floats:
        # OpenBLAS has a kernel twice as fast for products of under a million multiplications.
        weighted, step = self.columns * weights, max(900_000 // max(len(self.columns), 1) ** 2, 1024)
        gram = weighted[:, :step] @ self.columns[:, :step].T
        for start in range(step, self.columns.shape[1], step):
            gram += weighted[:, start : start + step] @ self.columns[:, start : start + step].T
        return gram


@frozen
class ByLevel:
    """The same operations where factors have many levels."""

    matrix: Matrix
    kept: Ints

    def times(self, point: Floats) -> Floats:
        coefficients = np.zeros(self.matrix.width)
        coefficients[self.kept] = point
        return self.matrix.times(coefficients)

    def sums(self, values: Floats) -> Floats:
        each = [
            np.bincount(part.codes, values, len(part.coding)) @ part.coding
            if isinstance(part, Coded)
            else part @ values
            for part in self.matrix.parts
        ]
        return np.hstack([values.sum()] * self.matrix.intercept + each)[self.kept]

    def gram(self, weights: Floats) -> Floats:
        sums, first = products(self.matrix, weights), int(self.matrix.intercept)
        mean = np.append(np.ones(first), sums.mean[0])
        gram = np.outer(sums.weight[0] * mean, mean)
        gram[first:, first:] += sums.centred[0]
        return gram if len(self.kept) == len(gram) else gram[np.ix_(self.kept, self.kept)]


Block = Dense | ByLevel


@frozen
class Passes:
    """A point holds the coefficients of the columns (X - centre)[:, kept] @ basis."""

    cases: Cases  # all the rows; or, with `batches`, a sample of them
    batches: Reduce | None
    centre: Floats
    kept: Ints  # the columns that do not depend on earlier ones
    basis: Floats | None = None  # upper triangular

    @classmethod
    def of(cls, cases: Cases, batches: Reduce | None = None) -> "Passes":
        """Numbers are centred at about their medians, which one wild value cannot drag away from the rest."""
        matrix = cases.matrix
        centre = np.zeros(matrix.width)
        for part, place in zip(matrix.parts, matrix.places, strict=True):
            if matrix.intercept and matrix.rows and not isinstance(part, Coded):
                some = np.sort(part[:: matrix.rows // 256 + 1])
                centre[place] = some[len(some) // 2]
        return cls(cases, batches, centre, np.arange(matrix.width))

    def reduce(self, summarise: Callable[[Cases], S]) -> S:
        return self.batches(summarise) if self.batches else summarise(self.cases)

    def without_terms(self) -> tuple[Cases, Reduce | None]:
        """The same rows, with the intercept as their only column."""

        def batches(summarise: Callable[[Cases], Any]) -> Any:
            return self.reduce(lambda cases: summarise(cases.bare()))

        return self.cases.bare(), self.batches and batches

    def sum(self, summarise: Callable[[Block, Cases], S], dense: bool = False) -> S:
        """One pass. With `dense`, every block is written out."""

        def batch(cases: Cases) -> S:
            small = self.batches is None and not dense and cases.matrix.rows * len(self.kept) < _KEPT
            return reduce(operator.add, (summarise(*b) for b in (self._blocks if small else self.blocks(cases, dense))))

        return self.reduce(batch)

    @cached_property
    def _blocks(self) -> list[tuple[Block, Cases]]:
        return list(self.blocks(self.cases))

    def blocks(self, cases: Cases, dense: bool = False) -> Iterator[tuple[Block, Cases]]:
        matrix = cases.matrix
        placed = zip(matrix.parts, matrix.places, strict=True)
        if not dense and self.basis is None and sum(p.shape[1] for p in matrix.parts if isinstance(p, Coded)) > _WIDE:
            parts = tuple(part if isinstance(part, Coded) else part - self.centre[at] for part, at in placed)
            yield ByLevel(replace(matrix, parts=parts), self.kept), cases
            return
        cases = cases.bare()  # the block holds the columns
        for rows in matrix.blocks():
            columns = matrix.dense(rows, self.centre).T
            if len(self.kept) < len(columns):
                columns = columns[self.kept]
            yield Dense(columns if self.basis is None else self.basis.T @ columns), cases.take(rows)

    def conditioned(self, gram: Floats, weights: Callable[[Cases], Floats | None]) -> "Passes":
        """These, if `gram` (X' W X) is sound; else without aliased columns, and orthogonal if need be."""
        varies = gram.diagonal() > 1e-26 * gram[0, 0] * self.centre**2
        if varies.all() and inflation(gram, inverse_root(gram)) < 1e6:
            return self

        def problem(cases: Cases) -> Problem:
            return Problem(cases.matrix, np.zeros(cases.matrix.rows), cases.weights)

        def over_batches(summarise: Callable[[Problem], Any]) -> Any:
            return self.reduce(lambda cases: summarise(problem(cases)))

        kept = np.flatnonzero(~np.isnan(least_squares(problem(self.cases), self.batches and over_batches).coefficients))
        gram = gram[np.ix_(kept, kept)]
        if len(kept) == 0 or inflation(gram, inverse_root(gram)) < 1e6:
            return replace(self, kept=kept)
        r = self.reduce(lambda cases: triangle(cases.matrix, weights(cases), self.centre)).r
        r = np.asarray(np.linalg.qr(r[:, kept], mode="r"))
        return replace(self, kept=kept, basis=np.linalg.inv(r / r.diagonal()) / r.diagonal()[:, None] * r[0, 0])

    def centred(self, points: Floats) -> Floats:
        """Points, along the first axis, as coefficients of X - centre: 0 where a column is aliased."""
        coefficients = np.zeros((len(self.centre), *points.shape[1:]))
        coefficients[self.kept] = points if self.basis is None else self.basis @ points
        return coefficients

    def coefficients(self, points: Floats) -> Floats:
        """As coefficients of X itself."""
        coefficients = self.centred(points)
        coefficients[0] -= self.centre @ coefficients
        return coefficients

    @cached_property
    def aliased(self) -> Mask:
        aliased = np.ones(len(self.centre), dtype=bool)
        aliased[self.kept] = False
        return aliased
