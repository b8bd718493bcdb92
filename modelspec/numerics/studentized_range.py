"""The studentized range of k means, for Tukey's and Games and Howell's comparisons. Arguments broadcast."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from modelspec.arrays import Floats, Mask
from modelspec.numerics import studentized

_SMOOTH = 32  # the degree at which a quantile is interpolated over log df


def range_p(q: Any, k: Any, df: Any) -> Floats:
    """P(Q > q); NaN unless k is at least 2 and df positive. For a t statistic, q is |t| sqrt 2."""
    q, k, df = np.broadcast_arrays(np.maximum(q, 0.0), k, df)
    p = np.full(q.shape, np.nan)
    for means, where in _by_means(k, df > 0):
        p[where] = studentized.survival(_tail(means), q[where], df[where])
    return np.where((q == 0) & (p > 0), 1, np.where(np.isinf(q), 0 * p, p))


def range_critical(p: Any, k: Any, df: Any) -> Floats:
    """The q with P(Q > q) = p, for p strictly between 0 and 1."""
    p, k, df = np.broadcast_arrays(p, k, df)
    q = np.full(p.shape, np.nan)
    for means, where in _by_means(k, (df > 0) & (p > 0) & (p < 1)):
        tails, freedom = p[where], np.minimum(df[where], 1e13)
        q[where] = _solve(tails, means, freedom) if np.ptp(tails) else _over_df(tails[0], means, freedom)
    return q


def _by_means(k: Floats, valid: Mask) -> Iterator[tuple[float, Mask]]:
    valid = valid & (k >= 2) & (k < np.inf)
    return ((means, valid & (k == means)) for means in np.unique(k[valid]).tolist())


def _over_df(p: float, k: float, df: Floats) -> Floats:
    """Pairs and strata share one level, and each may have its own df."""
    distinct, place = np.unique(df, return_inverse=True)
    if len(distinct) <= _SMOOTH or not 1e-3 < np.log(distinct[-1] / distinct[0]) < 16:
        return _solve(np.full(len(distinct), p), k, distinct)[place]
    x = np.log(distinct)
    series = Chebyshev.interpolate(lambda x: np.log(_solve(np.full(len(x), p), k, np.exp(x))), _SMOOTH, x[[0, -1]])
    return np.exp(series(x))[place]  # type: ignore[no-any-return]


def _solve(p: Floats, k: float, df: Floats) -> Floats:
    bonferroni = np.sqrt(2) * np.abs(special.stdtrit(df, p / (k * (k - 1))))
    return studentized.critical(_tail(k), p, df, np.minimum(bonferroni, 1e300))


@lru_cache(maxsize=64)
def _tail(k: float) -> studentized.Tail:
    return studentized.tabulate(partial(_log_range_tail, k), int(k))


def _log_range_tail(k: float, w: Floats) -> Floats:
    """log P(range > w) for k standard normals: the largest is at z, and not all others are within w of it."""
    step = 0.35 / np.sqrt(1 + np.log(k))
    z = w[:, None] / 2 + np.arange(-8, 9, step)
    below = special.log_ndtr(z)
    far = np.minimum(special.log_ndtr(z - w[:, None]) - below, -1e-300)
    floored = np.maximum(far, -100)  # below which the chance that any is far is just the sum of their chances
    with np.errstate(divide="ignore"):
        any_far = np.log(-np.expm1((k - 1) * np.log1p(-np.exp(floored)))) + far - floored
    terms = (k - 1) * below - z * z / 2 + any_far
    return special.logsumexp(terms, axis=1) + np.log(k * step / np.sqrt(2 * np.pi))  # type: ignore[no-any-return]
