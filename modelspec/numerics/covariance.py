"""The covariance of coefficients, kept as a square root about the predictors' centre, and its sandwich forms."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.matrix import Matrix

Sandwich = Literal["hc0", "hc1", "hc2", "hc3", "cluster"]


@dataclass(frozen=True)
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

    def scaled(self, variance: float | Floats) -> "Covariance":
        return Covariance(self.root * np.sqrt(variance)[..., None, None], self.centre)

    def around(self, meat: Floats) -> "Covariance":
        """The sandwich with this as its bread. The meat is in the bread's own coordinates, as `Meat` gives it."""
        return Covariance(self.root @ Covariance.of(meat).root, self.centre)

    def __getitem__(self, stratum: int) -> "Covariance":
        return Covariance(self.root[stratum], self.centre[stratum])


@dataclass(frozen=True)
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
    width = bread.root.shape[1]
    sums, exact = np.zeros((clusters[1] if clusters else width, width)), 0
    for rows in matrix.blocks():
        whitened = bread.root.T @ matrix.dense(rows, bread.centre).T
        score = scores[rows]
        if clusters:
            np.add.at(sums, clusters[0][rows], (whitened * (score if counts is None else score * counts[rows])).T)
            continue
        slack = 1 - np.einsum("ij,ij->j", whitened, whitened) * (1 if weights is None else weights[rows])
        exact += int((slack < 1e-10).sum())
        if kind in ("hc2", "hc3"):
            score = np.where(slack < 1e-10, 0, score / (np.sqrt(np.abs(slack)) if kind == "hc2" else slack))
        whitened *= score if counts is None else score * np.sqrt(counts[rows])
        sums += whitened @ whitened.T
    return Meat(sums, np.bincount(clusters[0], counts, clusters[1]).astype(float) if clusters else np.array([exact]))


def sandwich(kind: Sandwich, bread: Covariance, filling: Meat, n: float, rank: float) -> tuple[Covariance, float]:
    """The covariance, and its degrees of freedom: G - 1 for G clusters, which are corrected as HC1 is."""
    if kind != "cluster":
        return bread.around(filling.sums * (n / (n - rank) if kind == "hc1" else 1)), n - rank
    groups = int((filling.sizes > 0).sum())
    return bread.around(filling.sums.T @ filling.sums * groups / max(groups - 1, 1) * (n - 1) / (n - rank)), groups - 1
