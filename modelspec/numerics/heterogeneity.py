"""Do estimates differ, between groups or strata, when their variances do?"""

import numpy as np

from modelspec.arrays import Floats
from modelspec.numerics.tails import f_p


def between(weights: Floats, means: Floats) -> Floats:
    """The weighted squares about the weighted mean, along the last axis, which is kept."""
    centre = np.vecdot(weights, means)[..., None] / weights.sum(axis=-1, keepdims=True)
    return np.vecdot(weights, (means - centre) ** 2)[..., None]  # type: ignore[no-any-return]


def welch_f(means: Floats, precision: Floats, df: Floats) -> tuple[Floats, Floats, Floats]:
    """Welch's (1951) F and its two df, along the last axis. A mean whose precision is 0 does not count."""
    counted, shares = precision != 0, precision / precision.sum(axis=-1, keepdims=True)
    k = counted.sum(axis=-1, keepdims=True, dtype=float)
    imbalance = np.where(counted, (1 - shares) ** 2 / df, 0).sum(axis=-1, keepdims=True) / (k * k - 1)
    return between(precision, means) / (k - 1) / (1 + 2 * (k - 2) * imbalance), k - 1, 1 / (3 * imbalance)


def brown_forsythe(estimate: Floats, se: Floats, df: Floats, n: Floats) -> dict[str, Floats]:
    """Brown and Forsythe's F with Mehrotra's degrees of freedom, down each column of (strata, terms) arrays.

    Strata are weighted by size. Inverse-variance weights reject a true null far too often when strata are many,
    small or skewed. A stratum whose estimate or SE is undefined leaves the test.
    """
    known = np.isfinite(estimate) & np.isfinite(se)
    n, estimate, se, df = (np.where(known, a, fill) for a, fill in ((n, 0), (estimate, 0), (se, 0), (df, 1)))
    share = n / n.sum(axis=0)
    spread = n * se**2
    scale = ((1 - share) * spread).sum(axis=0)
    scale = np.where((known.sum(axis=0) > 1) & (scale > 0), scale, np.nan)
    statistic = (n * (estimate - (share * estimate).sum(axis=0)) ** 2).sum(axis=0) / scale
    spread = spread / scale
    df1 = 1 / ((spread**2).sum(axis=0) + (share * spread).sum(axis=0) ** 2 - 2 * (share * spread**2).sum(axis=0))
    df2 = 1 / (((1 - share) * spread) ** 2 / df).sum(axis=0)
    return {"statistic": statistic, "df": df1, "df2": df2, "p": f_p(statistic, df1, df2), "strata": known.sum(axis=0)}
