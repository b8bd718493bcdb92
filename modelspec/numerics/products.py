"""Centred cross-products of a matrix's columns, by stratum: all that least squares needs, and mergeable."""

from itertools import combinations_with_replacement

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats, Ints
from modelspec.numerics.matrix import Coded, Matrix
from modelspec.numerics.moments import adder, total
from modelspec.numerics.order import rows_by_cell
from modelspec.values import frozen


@frozen
class Products:
    """Of the q columns after any intercept."""

    weight: Floats  # (strata,)
    mean: Floats  # (strata, q)
    centred: Floats  # (strata, q, q)

    def __add__(self, other: "Products") -> "Products":
        weight = self.weight + other.weight
        share = other.weight / np.maximum(weight, 1e-300)
        gap = other.mean - self.mean
        between = (self.weight * share)[:, None, None] * gap[:, :, None] * gap[:, None, :]
        return Products(weight, self.mean + share[:, None] * gap, self.centred + other.centred + between)


def products(matrix: Matrix, weights: Floats | None = None, stratum: Ints | None = None, strata: int = 1) -> Products:
    limits.check_memory(48 * strata * matrix.width**2)
    if stratum is None:
        return _whole(matrix, weights)
    matrix = Matrix(matrix.rows, False, matrix.parts)
    # A pass over all rows for each pair of columns, or a call for each stratum: whichever is less work.
    if matrix.width**2 * matrix.rows < 100_000 * strata:
        return _by_segment(matrix, weights, stratum, strata)
    groups = rows_by_cell(stratum, strata)
    each = [_whole(matrix.take(rows), None if weights is None else weights[rows]) for rows in groups]
    return Products(*(np.concatenate([getattr(one, name) for one in each]) for name in ("weight", "mean", "centred")))


def _by_segment(matrix: Matrix, weights: Floats | None, stratum: Ints, strata: int) -> Products:
    add = adder(stratum, strata)

    def by_stratum(terms: Floats) -> Floats:
        return add(terms if weights is None else terms * weights)  # type: ignore[no-any-return]

    columns, weight = matrix.dense().T, np.bincount(stratum, weights, strata).astype(float)
    mean = np.array([by_stratum(column) for column in columns]) / np.maximum(weight, 1e-300)
    for column, centre in zip(columns, mean, strict=True):
        column -= centre.take(stratum)
    centred, scratch = np.empty((strata, len(columns), len(columns))), np.empty(matrix.rows)
    for i, j in combinations_with_replacement(range(len(columns)), 2):
        centred[:, i, j] = centred[:, j, i] = by_stratum(np.multiply(columns[i], columns[j], out=scratch))
    return Products(weight, mean.T, centred)


def _whole(matrix: Matrix, weights: Floats | None) -> Products:
    """Numbers are multiplied in blocks, shifted to near their means. Factors are summed by level, never expanded."""
    matrix = matrix if matrix.intercept else Matrix(matrix.rows, True, matrix.parts)  # its products are the sums
    placed = list(zip(matrix.parts, matrix.places, strict=True))
    coded = [(part, place) for part, place in placed if isinstance(part, Coded)]
    plain = [part for part in matrix.parts if not isinstance(part, Coded)]
    numbers, step = Matrix(matrix.rows, True, tuple(plain)) if coded else matrix, matrix.rows // 256 + 1
    shift = np.array([0, *[total(some := part[::step]) / max(len(some), 1) for part in plain]], dtype=float)

    gram = np.zeros((numbers.width, numbers.width))
    by_level = [np.zeros((numbers.width, len(part.coding))) for part, _ in coded]
    for rows in numbers.blocks(max(numbers.width, 10)):  # a longer dot product would wake the threads of BLAS
        block = numbers.dense(rows, shift).T
        weighted = block if weights is None else block * weights[rows]
        thin = len(block) <= 4 and block.shape[1] > 500  # where BLAS is slow to multiply matrices
        gram += np.vecdot(weighted[:, None], block) if thin else weighted.dot(block.T)
        for (part, _), sums in zip(coded, by_level, strict=True):
            sums += _sum_by_level(weighted, part.codes[rows], len(part.coding))

    if not coded:
        return _centred(gram, shift)
    full, origin = np.empty((matrix.width,) * 2), np.zeros(matrix.width)
    at = np.array([0, *(place.start for part, place in placed if not isinstance(part, Coded))])
    full[at[:, None], at], origin[at] = gram, shift
    columns = [place for _, place in coded]
    for (part, _), place, sums in zip(coded, columns, by_level, strict=True):
        full[at, place] = sums @ part.coding
        full[place, at] = full[at, place].T
        full[place, place] = _level_products(part.coding, sums[0])
        for (other, _), before in zip(coded, columns[: columns.index(place)], strict=False):
            shape = len(part.coding), len(other.coding)
            table = np.bincount(part.codes * shape[1] + other.codes, weights, shape[0] * shape[1]).reshape(shape)
            full[place, before] = part.coding.T @ table @ other.coding
            full[before, place] = full[place, before].T
    return _centred(full, origin)


def _centred(full: Floats, origin: Floats) -> Products:
    """From the products of columns less `origin`, of which the first is ones."""
    offset = full[0, 1:] / max(full[0, 0], 1e-300)
    centred = full[1:, 1:] - offset[:, None] * full[0, 1:]
    return Products(full[0, :1], (origin[1:] + offset)[None], centred[None])


def _level_products(coding: Floats, sizes: Floats) -> Floats:
    weighted = coding.T * sizes
    if len(coding) > 32 and np.count_nonzero(coding, axis=1).max() <= 1:  # indicators never meet
        return np.diag(np.vecdot(weighted, coding.T))
    return weighted @ coding


def _sum_by_level(columns: Floats, codes: Ints, levels: int) -> Floats:
    if levels > 32:
        return np.array([np.bincount(codes, column, levels) for column in columns])
    return columns @ np.eye(levels).take(codes, axis=0)  # for few levels one product beats a pass for each column
