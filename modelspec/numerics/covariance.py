"""The covariance of coefficients, kept as a square root about the predictors' centre, and its sandwich forms."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats, Ints
from modelspec.numerics.matrix import Coded, Matrix
from modelspec.numerics.products import products
from modelspec.values import frozen

Sandwich = Literal["hc0", "hc1", "hc2", "hc3", "cluster"]
NO_SLACK = 1e-10  # a row whose leverage is this near 1 fits itself exactly
_WIDE = 50  # columns of a factor


@frozen
class Covariance:
    """Of the coefficients of (X - centre), as root root'. Timestamps would cancel every digit in a plain matrix.

    Leading axes are strata. A coefficient that is not estimated has a row of zeros.
    """

    root: Floats  # (..., p, k)
    centre: Floats  # (..., p); all 0 unless the first column is the intercept, and 0 there

    @classmethod
    def of(cls, matrix: Floats) -> "Covariance":
        matrix = np.nan_to_num(matrix)
        scale = np.sqrt(np.diagonal(matrix, axis1=-2, axis2=-1))[..., None]
        unit = np.where(scale > 0, scale, 1)
        values, vectors = np.linalg.eigh(matrix / unit / unit.mT)
        return cls(scale * vectors * np.sqrt(values.clip(0))[..., None, :], np.zeros(matrix.shape[:-1]))

    @property
    def factor(self) -> Floats:
        """A square root of the covariance of the coefficients of X itself."""
        factor = self.root.copy()
        factor[..., :1, :] -= self.centre[..., None, :] @ self.root
        return factor

    @property
    def matrix(self) -> Floats:
        return (factor := self.factor) @ factor.mT

    @property
    def se(self) -> Floats:
        return np.sqrt(np.vecdot(factor := self.factor, factor))  # type: ignore[no-any-return]

    def project(self, rows: Floats) -> Floats:
        """A with A A' the covariance of `rows @ coefficients`."""
        return (rows - rows[..., :1] * self.centre[..., None, :]) @ self.root

    def whitened(self, matrix: Matrix) -> Iterator[tuple[slice, Floats]]:
        """Stretches of rows of the matrix, transposed, in coordinates where this is the identity."""
        # A factor of many levels is transformed once for each level, and not for each row.
        placed = list(zip(matrix.parts, matrix.places, strict=True))
        wide = [
            (part.codes, (part.coding - self.centre[at]) @ self.root[at])
            for part, at in placed
            if isinstance(part, Coded) and at.stop - at.start > _WIDE
        ]
        narrow = [(part, at) for part, at in placed if at.stop - at.start <= _WIDE]
        rest = Matrix(matrix.rows, matrix.intercept, tuple(part for part, _ in narrow))
        columns = np.r_[(slice(0, int(matrix.intercept)), *(at for _, at in narrow))].astype(np.intp)
        root, centre = self.root[columns].T, self.centre[columns]
        for rows in matrix.blocks():
            block = root @ rest.dense(rows, centre).T
            for codes, by_level in wide:
                block += by_level[codes[rows]].T
            yield rows, block

    def scaled(self, variance: float | Floats) -> "Covariance":
        return Covariance(self.root * np.sqrt(variance)[..., None, None], self.centre)

    def around(self, meat: Floats) -> "Covariance":
        """The sandwich with this as its bread. The meat is in the bread's own coordinates, as `Meat` gives it."""
        return Covariance(self.root @ Covariance.of(meat).root, self.centre)

    def __getitem__(self, stratum: int) -> "Covariance":
        return Covariance(self.root[stratum], self.centre[stratum])


@frozen
class Meat:
    """The sums inside a sandwich, mergeable between batches: outer products of scores, or scores by cluster."""

    sums: Floats
    sizes: Floats  # the cases in each cluster; or, without clusters, the number of rows that fit themselves exactly

    def __add__(self, other: "Meat") -> "Meat":
        return Meat(self.sums + other.sums, self.sizes + other.sizes)


def meat(
    kind: Sandwich,
    bread: Covariance,
    matrix: Matrix,
    scores: Floats,
    weights: Floats | None = None,
    counts: Floats | None = None,
    clusters: tuple[Ints, int] | None = None,
) -> Meat:
    """For a model whose row i has the score `scores[i] * x[i]`, and whose bread is inv(X' W X) for these weights.

    `counts` repeats rows. `clusters` are codes and their number of levels.
    """
    if clusters:
        by_cluster = _cluster_sums(matrix, bread.centre, scores if counts is None else scores * counts, *clusters)
        return Meat(by_cluster @ bread.root, np.bincount(clusters[0], counts, clusters[1]).astype(float))
    width, wide = bread.root.shape[1], any(at.stop - at.start > _WIDE for at in matrix.places)
    sums, exact, scaled = np.zeros((width, width)), 0, scores * (1.0 if counts is None else np.sqrt(counts))
    for rows, whitened in bread.whitened(matrix):
        slack = 1 - np.einsum("ij,ij->j", whitened, whitened) * (1 if weights is None else weights[rows])
        exact += int((slack < NO_SLACK).sum())
        if kind in ("hc2", "hc3"):
            scaled[rows] /= np.where(slack < NO_SLACK, np.inf, np.sqrt(np.abs(slack)) if kind == "hc2" else slack)
        if not wide:
            whitened *= scaled[rows]
            sums += whitened @ whitened.T
    if wide:  # summed by level, not by row
        total, first = products(matrix, scaled**2), int(matrix.intercept)
        mean = (np.append(np.ones(first), total.mean[0]) - bread.centre) @ bread.root
        sums = bread.root[first:].T @ total.centred[0] @ bread.root[first:] + total.weight[0] * np.outer(mean, mean)
    return Meat(sums, np.array([exact]))


def _cluster_sums(matrix: Matrix, centre: Floats, scores: Floats, codes: Ints, count: int) -> Floats:
    """The sum of score times (x - centre) in each cluster."""
    limits.check_memory(32 * count * matrix.width)
    sums = np.empty((count, matrix.width))
    sums[:, : matrix.intercept] = np.bincount(codes, scores, count)[:, None]
    for part, at in zip(matrix.parts, matrix.places, strict=True):
        if isinstance(part, Coded):
            table = np.bincount(codes * len(part.coding) + part.codes, scores, count * len(part.coding))
            sums[:, at] = table.reshape(count, -1) @ (part.coding - centre[at])
        else:
            sums[:, at.start] = np.bincount(codes, scores * (part - centre[at]), count)
    return sums


def sandwich(kind: Sandwich, bread: Covariance, filling: Meat, n: float, rank: float) -> tuple[Covariance, float]:
    """The covariance, and its degrees of freedom: G - 1 for G clusters, which are corrected as HC1 is."""
    if kind != "cluster":
        return bread.around(filling.sums * (n / (n - rank) if kind == "hc1" else 1)), n - rank
    groups = int((filling.sizes > 0).sum())
    return bread.around(filling.sums.T @ filling.sums * groups / max(groups - 1, 1) * (n - 1) / (n - rank)), groups - 1


def wald_statistic(values: Floats, root: Floats) -> tuple[float, int]:
    """For all of some quantities being zero, whose covariance is root root'; and how many of them are independent."""
    scale = np.linalg.norm(root, axis=1)
    if not len(scale) or not np.isfinite(values + scale).all() or not scale.all():
        return np.nan if len(scale) else 0.0, len(scale)
    z, _, rank, _ = np.linalg.lstsq(root / scale[:, None], values / scale, 1e-7)
    return float(z @ z), int(rank)
