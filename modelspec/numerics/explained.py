"""The interval of a share of variance explained, from the noncentral F (Steiger, 2004)."""

import numpy as np
from scipy import special

from modelspec.arrays import Floats

_HUGE = 1e7  # a noncentrality past which the series is slow, and the first guess is as good


def explained_interval(f: Floats, df: Floats, df2: Floats, level: float) -> dict[str, Floats]:
    """The columns `lower` and `upper` of a (partial) eta or omega squared."""
    ends = f_noncentralities(f, df, df2, level)
    lower, upper = ends / (ends + df + df2 + 1)
    return {"lower": lower, "upper": upper}


@np.errstate(invalid="ignore", divide="ignore")  # where a search has ended, its secant is 0 / 0
def f_noncentralities(f: Floats, df: Floats, df2: Floats, level: float) -> Floats:
    """Along a new first axis, the two under which f is just in each tail; 0 where even that leaves it further out."""
    below = np.array([1 + level, 1 - level]).reshape(2, *[1] * f.ndim) / 2
    z, root, floor = special.ndtri(below), np.sqrt(f * df), np.sqrt(df)
    # The root of the numerator is nearly normal about sqrt(df + noncentrality), so the secant method on that is quick.
    middle = root * np.sqrt(special.chdtri(df2, 0.5) / df2)
    spread = np.hypot((root * np.sqrt(special.chdtri(df2, below) / df2) - middle) / z, 1)
    guess = np.maximum(middle - z * spread, floor)
    zero = special.fdtr(df, df2, f) <= below
    searched = np.where(zero | (f * df > _HUGE), np.nan, f)
    slope, before, missed = -1 / spread, None, None
    for _ in range(30):
        miss = special.ndtri(special.ncfdtr(df, df2, (guess - floor) * (guess + floor), searched)) - z
        if before is not None:
            secant = (miss - missed) / (guess - before)
            slope = np.where(secant < 0, secant, slope)
        step = np.where(np.isfinite(miss), miss / slope, 0)
        before, missed, guess = guess, miss, np.maximum(guess - step, (guess + 9 * floor) / 10)
        if not (np.abs(step) > 1e-6 * (guess - floor)).any():
            break
    return np.where(zero, 0, (guess - floor) * (guess + floor))
