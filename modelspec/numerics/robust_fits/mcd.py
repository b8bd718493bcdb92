"""Robust distances from the minimum covariance determinant (Rousseeuw and Van Driessen 1999)."""

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.numerics.robust_fits.criteria import TrimmedSquares, kept_weights
from modelspec.numerics.robust_fits.points import Points, bases, collapse, thin


def trimmed_variance(share: float, dimensions: int = 1) -> float:
    """The variance of the central share of a standard normal distribution."""
    return float(special.chdtr(dimensions + 2, special.chdtri(dimensions, 1 - share)) / share)


def _squares(points: Points, moments: Floats) -> Floats:
    """Squared Mahalanobis distances under each matrix of mean products of [1 x]."""
    whitened = np.linalg.inv(np.linalg.cholesky(moments))[:, 1:] @ points.x.T
    return np.einsum("fkn,fkn->fn", whitened, whitened)  # type: ignore[no-any-return]


def _moments(points: Points, weights: Floats) -> Floats:
    return _ridged(points.equations(weights / weights.sum(axis=1, keepdims=True))[:, :, :-1])


def _ridged(moments: Floats) -> Floats:
    """So that rows in one hyperplane still have a Cholesky factor."""
    return moments + 1e-13 * moments.trace(axis1=1, axis2=2)[:, None, None] * np.eye(moments.shape[1])  # type: ignore[no-any-return]


def _concentrate(points: Points, moments: Floats, share: float, steps: int) -> Floats:
    """Each start after some steps, the smallest determinant first."""
    keep, before = TrimmedSquares(share).keep(points.counts), np.inf
    for _ in range(steps):
        moments = _moments(points, kept_weights(_squares(points, moments), points.counts, keep))
        if ((volume := np.linalg.slogdet(moments)[1]) > before - 1e-10).all():
            break
        before = volume
    return moments[np.unique(volume.round(9), return_index=True)[1]]


def robust_distances(columns: Floats, random: np.random.Generator) -> tuple[Floats, float]:
    """Each row's distance from the reweighted MCD, and the share of rows that its raw estimate covers.

    That is three quarters, or more if so many rows lie in one hyperplane. The columns must be independent.
    """
    n, dimensions = columns.shape
    points = collapse(np.column_stack([np.ones(n), columns]), columns[:, 0], intercept=True)
    middle = thin(points, 5000, random)
    small = thin(middle, max(300, 15 * dimensions), random)
    corners = small.x[bases(small, 500, random)]
    starts = _ridged(corners.mT @ corners / points.width)
    for share in (0.75, 0.9, 1.0):
        share = max(n - int((1 - share) * n + 1e-9), min(dimensions + 2, n)) / n
        found = _concentrate(middle, _concentrate(small, starts, share, 2)[:10], share, 100)
        raw = _concentrate(points, found[:1], share, 100)[:1]
        values = np.linalg.eigvalsh(raw[0])
        if values[0] > 1e-11 * values[-1]:
            break
    squares = _squares(points, raw) * trimmed_variance(share, dimensions) / (1 + 5 / (n - dimensions)) ** 2
    weights = points.counts * ((squares <= special.chdtri(dimensions, 0.025)) | (share == 1))
    values = np.linalg.eigvalsh((reweighted := _moments(points, weights))[0])
    if values[0] > 1e-11 * values[-1]:
        squares = _squares(points, reweighted) * trimmed_variance(0.975, dimensions) * (1 - 1 / weights.sum())
    return np.sqrt(squares[0])[points.place], share
