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
_SMALL = 1e-3  # a lower tail


def range_p(q: Any, k: Any, df: Any) -> Floats:
    """P(Q > q); NaN unless k is at least 2 and df positive. For a t statistic, q is |t| sqrt 2."""
    q, k, df = np.broadcast_arrays(np.maximum(q, 0.0), k, df)
    p = np.full(q.shape, np.nan)
    for means, where in _by_means(k, df > 0):
        p[where] = studentized.survival(_tail(means), q[where], df[where])
    return np.where((q == 0) & (p > 0), 1, np.where(np.isinf(q), 0 * p, p))


def range_critical(p: Any, k: Any, df: Any) -> Floats:
    """The q with P(Q > q) = p."""
    p, k, df = np.broadcast_arrays(p, k, df)
    q = np.where((k >= 2) & (df > 0), np.where(p == 0, np.inf, np.where(p == 1, 0, np.nan)), np.nan)
    for means, where in _by_means(k, (df > 0) & (p > 0) & (p < 1)):
        tails, freedom = p[where], np.minimum(df[where], studentized.INFINITE_DF)
        q[where] = _solve(tails, means, freedom) if np.ptp(tails) else _over_df(tails[0], means, freedom)
    return q


def range_below(q: Any, k: Any, df: Any) -> Floats:
    """P(Q <= q). Where it is small it is summed by itself, since 1 - P(Q > q) would be rounding."""
    q, k, df = np.broadcast_arrays(q, k, df)
    p = np.asarray(1 - range_p(q, k, df))
    for means, where in _by_means(k, (p < _SMALL) & (q > 0)):
        p[where] = [
            np.exp(_log_below(x, means, freedom)) for x, freedom in zip(np.log(q[where]), df[where], strict=True)
        ]
    return p


def range_quantile(p: Any, k: Any, df: Any) -> Floats:
    """The q with P(Q <= q) = p."""
    from scipy.optimize import brentq

    p, k, df = np.broadcast_arrays(p, k, df)
    small = (p > 0) & (p < _SMALL)
    q = range_critical(np.where(small | (p < 0), np.nan, 1 - p), k, df)
    for means, where in _by_means(k, small & (df > 0)):
        misses = (partial(_log_below, k=means, df=d, less=t) for t, d in zip(np.log(p[where]), df[where], strict=True))
        q[where] = np.exp([brentq(miss, -800, 3) for miss in misses])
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


def _log_below(log_q: float, k: float, df: float, less: float = 0.0) -> float:
    u, log_weights = studentized.scales(df, k - 1)
    w = np.exp(log_q + u)
    return float(special.logsumexp(log_weights + _head(k).log(w) + (k - 1) * (log_q + u - np.log1p(w)))) - less


@lru_cache(maxsize=8)
def _head(k: float) -> studentized.Tail:
    """log P(range <= w), less the power (w / (1 + w))^(k - 1) that it starts as: the largest is at z, and all near."""

    def smooth_part(w: Floats) -> Floats:
        step = 0.4 / np.sqrt(min(k, 2500))
        z, half = np.arange(-40, 9, step), w[:, None] / 2  # the middle of the stretch that holds them
        with np.errstate(divide="ignore"):
            near = np.log((special.ndtr(half - abs(z)) - special.ndtr(-half - abs(z))) * (1 + 0.5 / half))
        terms = (k - 1) * near - (z + half) ** 2 / 2
        return special.logsumexp(terms, axis=1) + np.log(k * step / np.sqrt(2 * np.pi))  # type: ignore[no-any-return]

    return studentized.tabulate(smooth_part, int(k))
