"""Least squares on many resamples at once, in coordinates in which the whole sample's columns are orthonormal."""

from typing import Any, Self

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.covariance import NO_SLACK, Covariance
from modelspec.numerics.matrix import Matrix
from modelspec.numerics.resampling import Statistic, tallies
from modelspec.values import frozen

_PRODUCTS = 10_000_000  # numbers that the outer products of all rows may take


@frozen
class Whitened:
    """X = Q inv(back), with each row of X and each residual times the root of its weight."""

    q: Floats
    back: Floats  # (columns, rank); a row of NaN for a coefficient that is not estimated
    residuals: Floats
    coefficients: Floats

    @classmethod
    def of(cls, x: Matrix, y: Floats, weights: Floats | None, coefficients: Floats, bread: Covariance) -> Self:
        used, root = bread.root.any(axis=0), np.ones(len(y)) if weights is None else np.sqrt(weights)
        q = x.dense(centre=bread.centre) @ bread.root[:, used] * root[:, None]
        back = np.where(np.isnan(coefficients)[:, None], np.nan, bread.factor[:, used])
        return cls(q, back, (y - x.times(coefficients)) * root, coefficients)

    @property
    def leverage(self) -> Floats:
        return np.vecdot(self.q, self.q)  # type: ignore[no-any-return]


def case_fits(fit: Whitened) -> Statistic:
    """The coefficients of resampled rows: their counts times the rows' outer products give the normal equations."""
    (n, rank), both = fit.q.shape, np.column_stack([fit.q, fit.residuals])
    left, right = np.triu_indices(rank, m=rank + 1)
    place = np.zeros((rank + 1, rank + 1), dtype=np.intp)
    place[left, right] = place[right, left] = np.arange(len(left))
    outer = both[:, left] * both[:, right] if n * len(left) <= _PRODUCTS else None

    def statistic(rows: Ints) -> Floats:
        counts = tallies(rows, n)
        if outer is None:
            sums = np.array([(fit.q.T * each) @ both for each in counts])
        else:
            sums = (counts @ outer)[:, place[:-1]]
        return fit.coefficients + _solve(sums[:, :, :-1], sums[:, :, -1:], fit.back)

    return statistic


def _solve(gram: Floats, scores: Floats, back: Floats) -> Floats:
    """NaN for a coefficient that a resample cannot tell from others, as when it lacks a level."""
    weak = np.linalg.slogdet(gram)[1] < -15  # the whole sample has the identity
    if not weak.any():
        return np.linalg.solve(gram, scores)[:, :, 0] @ back.T
    shifts = np.empty((len(gram), len(back)))
    shifts[~weak] = np.linalg.solve(gram[~weak], scores[~weak])[:, :, 0] @ back.T
    values, vectors = np.linalg.eigh(gram[weak])
    empty, loadings = values[:, None, :] < 1e-10, back @ vectors
    solved = loadings / np.where(empty, np.inf, values[:, None, :]) @ (vectors.mT @ scores[weak])
    open_ended = np.linalg.norm(loadings * empty, axis=2) > 1e-6 * np.linalg.norm(back, axis=1)
    shifts[weak] = np.where(open_ended, np.nan, solved[:, :, 0])
    return shifts


@frozen
class Wild:
    """The wild bootstrap of a fit, studentized by a sandwich. Rows are in order of cluster."""

    fit: Whitened
    noise: Floats  # the residuals over 1 - leverage, which the signs multiply
    shares: Floats  # (n, columns): what a unit of each row's residual adds to each coefficient in the sandwich
    starts: Ints | None  # the first row of each cluster

    @classmethod
    def of(cls, fit: Whitened, kind: str, starts: Ints | None) -> Self:
        (n, rank), slack = fit.q.shape, 1 - fit.leverage
        slack[slack < NO_SLACK] = np.inf  # a row that fits itself has no residual to scale
        scale: Any = {"hc0": 1, "hc2": 1 / slack, "hc3": slack**-2}.get(kind, n / (n - rank))
        if starts is not None:
            scale = len(starts) / (len(starts) - 1) * (n - 1) / (n - rank)
        return cls(fit, fit.residuals / slack, fit.q @ fit.back.T * np.sqrt(scale).reshape(-1, 1), starts)

    @property
    def units(self) -> int:
        return len(self.noise if self.starts is None else self.starts)

    def se(self, residuals: Floats) -> Floats:
        if self.starts is None:
            return np.sqrt(residuals**2 @ self.shares**2)
        sums = [np.add.reduceat(residuals * share, self.starts, axis=1) for share in self.shares.T]
        return np.linalg.norm(sums, axis=2).T  # type: ignore[no-any-return]

    def replicates(self, signs: Floats) -> Floats:
        """The coefficients and then their standard errors, for a sign for each unit."""
        if self.starts is not None:
            signs = np.repeat(signs, np.diff(self.starts, append=len(self.noise)), axis=1)
        errors = signs * self.noise
        effects = errors @ self.fit.q
        errors -= effects @ self.fit.q.T
        return np.hstack([self.fit.coefficients + effects @ self.fit.back.T, self.se(errors)])
