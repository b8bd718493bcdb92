"""Least squares at the limit of float64, for one fit or many strata, from one batch of rows or many.

Centred cross-products solve a well-conditioned problem. An ill-conditioned one is solved again by blocked QR, which
also finds the columns that depend on earlier ones. Small or very ill-conditioned fits are then refined with residuals
in twice the working precision.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.numerics import accurate
from modelspec.numerics.covariance import Covariance
from modelspec.numerics.matrix import Matrix
from modelspec.numerics.moments import NOISE, is_constant
from modelspec.numerics.order import rows_by_cell
from modelspec.numerics.products import Products, products
from modelspec.numerics.scalars import scalar
from modelspec.values import frozen

_SMALL = 20_000  # numbers in a matrix whose QR and refinement cost little
_TINY = 5_000  # numbers, in which even a well-conditioned fit is refined
_WIDE = 24  # columns, past which a QR is worth sparing
ALIASED = 1e-9  # the smallest pivot of NIST's Filip, which must be kept, is 5e-8


@frozen
class Problem:
    """A batch of rows."""

    matrix: Matrix
    y: Floats
    weights: Floats | None = None
    stratum: Ints | None = None
    strata: int = 1

    @cached_property
    def groups(self) -> list[Ints]:
        """The rows of each stratum."""
        assert self.stratum is not None
        return rows_by_cell(self.stratum, self.strata)

    def only(self, stratum: int) -> "Problem":
        if self.stratum is None:
            return self
        rows = self.groups[stratum]
        return Problem(self.matrix.take(rows), self.y[rows], None if self.weights is None else self.weights[rows])


Summarise = Callable[[Problem], Any]
Reduce = Callable[[Summarise], Any]  # summarises every batch and adds the summaries


@frozen
class Fit:
    """The first axis of each array is the stratum."""

    coefficients: Floats  # NaN for a column that depends on earlier ones
    bread: Covariance  # inv(X' W X)
    rss: Floats
    ess: Floats  # explained: about the mean with an intercept, else about 0
    sums: Products  # of the predictors and, last, y

    @cached_property
    def rank(self) -> Floats:
        return np.add.reduce(self.coefficients == self.coefficients, 1, float)  # type: ignore[no-any-return]

    @cached_property
    def noise(self) -> Floats:
        """A sum of squares of y at or below this is rounding. Of one stratum, a scalar."""
        squares, weight, mean = map(scalar, (self.sums.centred[:, -1, -1], self.sums.weight, self.sums.mean[:, -1]))
        return NOISE**2 * (squares + weight * mean**2)  # type: ignore[no-any-return]

    def residuals(self, rows: Problem, stratum: int = 0) -> Floats:
        """Taken about the means, where a huge intercept cannot cost digits."""
        if not rows.matrix.intercept:
            return rows.y - rows.matrix.times(self.coefficients[stratum])
        slopes = np.append(0, self.coefficients[stratum, 1:])
        return (rows.y - float(self.sums.mean[stratum, -1])) - rows.matrix.times(slopes, self.bread.centre[stratum])


def least_squares(
    problem: Problem, reduce: Reduce | None = None, hopeless: Mask | None = None, polished: bool = True
) -> Fit:
    """Fit `problem`; or, with `reduce`, the batches of which it is a sample.

    `hopeless` marks strata that are too small to be worth a second pass. A fit that only has to show
    which columns can be estimated need not be `polished`.
    """
    intercept, whole = problem.matrix.intercept, reduce or (lambda summarise: summarise(problem))
    size = problem.matrix.rows * problem.matrix.width
    small = size < _SMALL and reduce is None and problem.stratum is None
    sums: Products = whole(lambda b: products(b.matrix.beside(b.y), b.weights, b.stratum, b.strata))
    fit, inflation = _from_products(sums, intercept)
    if len(inflation) == 1 and not inflation[0] < 1e5 and problem.matrix.width > _WIDE:
        fit, inflation = _without_exact_aliases(sums, intercept, whole) or (fit, inflation)
    unsafe = ~(inflation < (1e2 if small else 1e5))
    again = unsafe if hopeless is None else unsafe & ~hopeless
    for s in [0] if small and (size < _TINY or _cancels(fit)) else again.nonzero()[0].tolist():
        rows = whole if problem.stratum is None else partial(_within, whole, s)
        if unsafe[s]:
            inflation[s] = _from_qr(fit, s, rows, intercept)
        if polished and (small or inflation[s] > 1e10):
            _refine(fit, s, rows, steps=1 if inflation[s] < 1e5 else 4)
    return fit


def _cancels(fit: Fit) -> bool:
    """Whether the intercept is a small difference of large terms; or may be, beside a column that is not estimated."""
    return not np.abs(fit.bread.centre[0]).dot(np.abs(fit.coefficients[0])) <= 10 * abs(fit.coefficients[0, 0])


def _within(reduce: Reduce, stratum: int, summarise: Summarise) -> Any:
    return reduce(lambda batch: summarise(batch.only(stratum)))


def _scaled(sums: Products, intercept: bool, leave: Mask | None = None) -> tuple[Floats, Floats, Floats]:
    """The cross-products; each predictor's scale, 0 if it is constant or left out; and their correlations."""
    gram, weighted = sums.centred, sums.weight[:, None] * sums.mean
    if not intercept:
        gram = gram + weighted[:, :, None] * sums.mean[:, None, :]
    squares = gram.diagonal(0, 1, 2)[:, :-1]
    varies = squares > (NOISE**2 * weighted * sums.mean)[:, :-1]
    scale = 1 / np.sqrt(np.where(varies if leave is None else varies & ~leave, squares, np.inf))
    if scale.shape[1] == 1:
        return gram, scale, np.ones((len(gram), 1, 1))
    unit = gram[:, :-1, :-1] * scale[:, :, None] * scale[:, None, :]
    np.einsum("sii->si", unit)[:] = 1
    return gram, scale, unit


def _without_exact_aliases(sums: Products, intercept: bool, reduce: Reduce) -> tuple[Fit, Floats] | None:
    """Spares a QR where tiny Cholesky pivots are the only trouble, and one pass shows them to be 0."""
    gram, scale, unit = (each[0] for each in _scaled(sums, intercept))
    try:
        suspects = np.linalg.cholesky(unit + 1e-11 * np.eye(len(unit))).diagonal() < 1e-3
    except np.linalg.LinAlgError:
        return None
    fit, inflation = _from_products(sums, intercept, suspects)
    mixture = suspects * scale * (2 + np.cos(np.arange(len(unit))))  # of the suspects, so that one pass tries all
    root = fit.bread.root[0, int(intercept) :]
    rest = np.append([0] * intercept, mixture - root @ (gram[:-1, :-1] @ mixture @ root))

    def unexplained(batch: Problem) -> float:
        residuals = batch.matrix.times(rest, fit.bread.centre[0])
        return float(residuals @ (residuals if batch.weights is None else residuals * batch.weights))

    return (fit, inflation) if inflation[0] < 1e5 and reduce(unexplained) < ALIASED**2 else None


def _from_products(sums: Products, intercept: bool, leave: Mask | None = None) -> tuple[Fit, Floats]:
    """Cholesky's solution, and by what factor it may have inflated rounding errors."""
    gram, scale, unit = _scaled(sums, intercept, leave)
    squares, varies, singular = gram[:, -1, -1], scale > 0, None
    try:
        inverse = np.linalg.inv(np.linalg.cholesky(unit)).mT if unit.shape[1] > 1 else unit
    except np.linalg.LinAlgError:  # one singular stratum fails the whole stack
        singular = np.linalg.eigvalsh(unit)[:, 0] < 1e-9 if len(unit) > 1 else np.ones(1, dtype=bool)
        identity = np.eye(unit.shape[1])
        inverse = np.linalg.inv(np.linalg.cholesky(np.where(singular[:, None, None], identity, unit))).mT
    root = scale[:, :, None] * inverse
    effects = (gram[:, -1:, :-1] @ root)[:, 0]
    slopes = np.vecdot(root, effects[:, None])
    ess = np.vecdot(effects, effects)
    rss = np.maximum(squares - ess, 0)
    inflation = squares / np.maximum(rss, 1e-300)
    if unit.shape[1] > 1:
        inflation = np.maximum(np.vecdot(inverse, inverse).max(axis=1), inflation)
    if singular is not None:
        inflation[singular] = np.inf

    first, width = int(intercept), varies.shape[1] + intercept
    coefficients, centre = np.empty((len(unit), width)), np.zeros((len(unit), width))
    bread = Covariance(np.zeros((len(unit), width, width)), centre)
    coefficients[:, first:], bread.root[:, first:, first:] = np.where(varies, slopes, np.nan), root
    if intercept:
        centre[:, 1:] = sums.mean[:, :-1]
        coefficients[:, 0] = sums.mean[:, -1] - np.vecdot(centre[:, 1:], slopes)
        bread.root[:, 0, 0] = np.maximum(sums.weight, 1e-300) ** -0.5
    return Fit(coefficients, bread, rss, ess, sums), inflation


@frozen
class Triangle:
    """The R of a QR decomposition, to which more rows can be added."""

    r: Floats

    def __add__(self, other: "Triangle") -> "Triangle":
        return Triangle(np.asarray(np.linalg.qr(np.vstack([self.r, other.r]), mode="r")))


def triangle(matrix: Matrix, weights: Floats | None = None, centre: Floats | None = None) -> Triangle:
    total = Triangle(np.zeros((matrix.width, matrix.width)))
    for rows in matrix.blocks():
        block = matrix.dense(rows, centre)
        total += Triangle(block if weights is None else block * np.sqrt(weights[rows])[:, None])
    return total


def independent(r: Floats, floor: Floats) -> tuple[Ints, Floats]:
    """The columns of a triangle that do not depend on earlier ones, as R keeps them, and the triangle of those.

    Only the first `len(floor)` are judged; a pivot at or below its floor is aliased.
    """
    kept, start = np.arange(r.shape[1]), 0
    while len(weak := np.flatnonzero(np.abs(r.diagonal()[start : len(floor)]) <= floor[start:])):
        start += int(weak[0])
        kept, floor, r = np.delete(kept, start), np.delete(floor, start), np.delete(r, start, axis=1)
        r[start:-1, start:] = np.linalg.qr(r[start:, start:], mode="r")
        r = r[:-1]
    return kept[: len(floor)], r


def _from_qr(fit: Fit, s: int, reduce: Reduce, intercept: bool) -> float:
    """Replace stratum s of the fit. Gives the inflation of rounding errors, as `_from_products` does."""
    sums, first = fit.sums, int(intercept)
    centre = np.append(fit.bread.centre[s], sums.mean[s, -1] * intercept)
    r = reduce(lambda batch: triangle(batch.matrix.beside(batch.y), batch.weights, centre)).r
    norms = np.linalg.norm(r, axis=0)
    floor = ALIASED * norms + NOISE * np.sqrt(sums.weight[s]) * np.abs(centre)
    kept, r = independent(r, floor[:-1])
    inverse = np.linalg.inv(r[:-1, :-1] / norms[kept])
    root, effects = inverse / norms[kept, None], r[:-1, -1]

    fit.coefficients[s], fit.bread.root[s] = np.nan, 0
    fit.coefficients[s, kept], fit.bread.root[s, kept, : len(kept)] = root @ effects, root
    if intercept:
        fit.coefficients[s, 0] += centre[-1] - centre[kept] @ fit.coefficients[s, kept]
    fit.rss[s], fit.ess[s] = r[-1, -1] ** 2, effects[first:] @ effects[first:]
    return float(max(np.vecdot(inverse, inverse).max(initial=1), norms[-1] ** 2 / max(fit.rss[s], 1e-300)))


def _refine(fit: Fit, s: int, reduce: Reduce, steps: int) -> None:
    b, bread = fit.coefficients[s], fit.bread[s]
    for _ in range(steps):
        found = reduce(partial(_gradient, b=np.where(np.isnan(b), 0, b)))
        effects = bread.project(found[None, :-1])[0]
        b += bread.factor.dot(effects)
        fit.rss[s] = max(found[-1] - effects.dot(effects), 0)


def _gradient(batch: Problem, b: Floats) -> Floats:
    """X' W r and, last, r' W r."""
    matrix, signed = batch.matrix.beside(batch.y), np.array([*-b, 1.0])
    leading: Any = 0
    rest: Any = 0
    for rows in matrix.blocks():
        block = matrix.dense(rows).T
        high, low = accurate.dot(block.T, signed)
        block[-1] = residual = high + low
        low -= residual - high
        if batch.weights is not None:
            residual, low = residual * batch.weights[rows], low * batch.weights[rows]
        high, small = accurate.dot(block, residual)
        leading += high
        rest += small + block.dot(low)
    return leading + rest  # type: ignore[no-any-return]


def independent_columns(matrix: Matrix) -> Mask:
    """The columns that do not depend on earlier ones: those that any regression can estimate."""
    if matrix.intercept and matrix.width == 2 and isinstance(x := matrix.parts[0], np.ndarray):
        return np.array([True, not is_constant(x)])
    return ~np.isnan(least_squares(Problem(matrix, np.zeros(matrix.rows)), polished=False).coefficients[0])  # type: ignore[no-any-return]
