"""Intervals for the noncentrality of t, chi-squared and F, from which those of effect sizes follow (Steiger, 2004)."""

from typing import Any

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.numerics.scalars import somewhere, where
from modelspec.numerics.tails import tail

_HUGE = 1e7  # a noncentrality of F past which the series is slow, and the first guess is as good


def t_noncentralities(t: Floats, df: Floats, level: float) -> list[Floats]:
    """The two noncentralities under which t is just in each tail."""
    share = tail(level, "two_sided")
    z, few = special.ndtri(share), somewhere(df < 30)
    return [_noncentrality(t, df, z, share, few), _noncentrality(t, df, -z, share, few)]


def _noncentrality(t: Floats, df: Floats, z: float, share: float, few: bool) -> Floats:
    """The probit of the tail is nearly linear in the noncentrality, so the secant method needs few steps."""
    guess, slope = _by_quantiles(t, df, z, share) if few else _by_cumulants(t, df, z)
    before = missed = None
    for _ in range(30):
        miss = special.ndtri(special.nctdtr(df, guess, t)) + z
        miss = where(abs(miss) < np.inf, miss, 0)
        if before is not None:
            slope = where((miss == missed) | (miss == 0), slope, (miss - missed) / (guess - before + 1e-300))
        before, missed, guess = guess, miss, guess - miss / slope
        if not somewhere(abs(miss) > 1e-5):
            break
    return guess


# The noncentralities are quantiles of t S + Z, where S is the sample SD over the true one. Each first guess at them
# comes with the slope of the tail's probit there.


def _by_cumulants(t: Floats, df: Floats, z: float) -> tuple[Floats, Floats]:
    """Cornish and Fisher's expansion, so close at many df that one step mostly settles it."""
    small = 0.25 / df
    mean = 1 - small + small * small / 2
    variance = 1 + t * t * (1 - mean * mean)
    sd, lean = variance**0.5, t**3 * (small * small / 1.5) / variance
    return t * mean + sd * z + lean * (z * z - 1), -1 / (sd + 2 * lean * z)


def _by_quantiles(t: Floats, df: Floats, z: float, share: float) -> tuple[Floats, Floats]:
    """Joins the spread of Z to that of S, whose quantiles are Wilson and Hilferty's."""
    middle = 1 - 2 / (9 * df)
    sd = np.maximum(np.maximum(middle + np.copysign(1, t) * z * np.sqrt(1 - middle), 0) ** 1.5, share ** (1 / df) / 2)
    reach = np.hypot(z, t * (sd - middle**1.5))
    return t * middle**1.5 + np.copysign(reach, z), -np.abs(z) / reach


def chi_squared_noncentralities(statistic: Floats, df: Any, level: float) -> Floats:
    """The two noncentralities, along the last axis, under which a chi-squared is just in each tail; at least 0."""
    below = np.array([1 + level, 1 - level]) / 2
    huge = statistic > 1e6 + 1e3 * df  # the series is slow there, and the root is normal
    found = special.chndtrinc(np.where(huge, 1, statistic), df, below)
    found = np.where(special.chdtr(df, statistic) <= below, 0, found)
    return np.where(huge, (np.sqrt(np.abs(statistic - df + 1)) - special.ndtri(below)) ** 2, found)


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


def explained_interval(f: Floats, df: Floats, df2: Floats, level: float) -> dict[str, Floats]:
    """The columns `lower` and `upper` of a (partial) eta or omega squared."""
    ends = f_noncentralities(f, df, df2, level)
    lower, upper = ends / (ends + df + df2 + 1)
    return {"lower": lower, "upper": upper}
