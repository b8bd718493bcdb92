"""P-values and intervals, written once. Every tail comes from a survival function, so small p keep their digits."""

from typing import Any, Literal

import numpy as np
from scipy import special

from modelspec.arrays import Floats

Side = Literal["two_sided", "less", "greater"]
_BOTH = np.array([1.0, -1.0])


def p_value(below: Any, above: Any, side: Side) -> Any:
    """From the probabilities of a statistic at most, and at least, the one observed."""
    return below if side == "less" else above if side == "greater" else np.minimum(2 * np.minimum(below, above), 1)


def tail(level: float, side: Side) -> float:
    """The probability beyond each closed end of an interval."""
    return (1 - level) / 2 if side == "two_sided" else 1 - level


def bounds(lower: Any, upper: Any, side: Side, least: float = -np.inf, most: float = np.inf) -> dict[str, Floats]:
    """The columns `lower` and `upper`. A one-sided interval ends at its natural bound."""
    if side == "less":
        lower = np.where(np.isnan(upper), np.nan, least)
    if side == "greater":
        upper = np.where(np.isnan(lower), np.nan, most)
    return {"lower": lower, "upper": upper}


def t_p(statistic: Any, df: Any, side: Side = "two_sided") -> Any:
    """Student's t; normal where df is infinite."""
    if side == "two_sided":
        return 2 * special.stdtr(df, -np.abs(statistic))
    return special.stdtr(df, statistic if side == "less" else -statistic)


def t_critical(df: Any, level: float, side: Side = "two_sided") -> Any:
    if np.size(df) > 100:  # many strata share few degrees of freedom, and the quantile is slow
        distinct, place = np.unique(df, return_inverse=True)
        return -special.stdtrit(distinct, tail(level, side))[place]
    return -special.stdtrit(df, tail(level, side))


def f_p(statistic: Any, df: Any, df2: Any) -> Any:
    infinite = np.isinf(df2)
    finite = special.fdtrc(df, np.where(infinite, 1, df2), statistic)
    return np.where(infinite, special.chdtrc(df, df * statistic), finite) if np.any(infinite) else finite


def chi_squared_p(statistic: Any, df: Any) -> Any:
    return special.chdtrc(df, np.maximum(statistic, 0))


def wald(estimate: Any, se: Any, df: Any, level: float, side: Side, null: Any = 0.0) -> dict[str, Floats]:
    """The columns from `estimate` to `upper` of a t test, or with df=None of a z test."""
    statistic = (estimate - null) / se
    freedom = np.inf if df is None else df
    margin = t_critical(freedom, level, side) * se
    return {
        "estimate": estimate,
        "se": se,
        "statistic": statistic,
        **({} if df is None else {"df": df}),
        "p": t_p(statistic, freedom, side),
        **bounds(estimate - margin, estimate + margin, side),
    }


def satterthwaite(variances: Floats, df: Floats) -> Floats:
    """The degrees of freedom of a sum of variances along the last axis, which is kept."""
    shares = variances / variances.sum(axis=-1, keepdims=True)
    return 1 / (shares * shares / df).sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]


def noncentrality_interval(t: Floats, df: Floats, level: float) -> Floats:
    """The two noncentralities, along the last axis, under which t is just in each tail."""
    share = tail(level, "two_sided")
    z = special.ndtri(share) * _BOTH
    many = not np.count_nonzero(df < 30)
    guess, slope = _by_cumulants(t, df, z) if many else _by_quantiles(t, df, z, share)
    # The probit of the tail is nearly linear in the noncentrality, so the secant method needs few steps.
    before = missed = None
    for _ in range(30):
        miss = special.ndtri(special.nctdtr(df, guess, t)) + z
        miss[~np.isfinite(miss)] = 0
        if before is not None:
            slope = np.where((miss == missed) | (miss == 0), slope, (miss - missed) / (guess - before + 1e-300))
        before, missed, guess = guess, miss, guess - miss / slope
        if not np.count_nonzero(np.abs(miss) > 1e-5):
            break
    return guess


# The noncentralities are quantiles of t S + Z, where S is the sample SD over the true one. Each first guess at them
# comes with the slope of the tail's probit there.


def _by_cumulants(t: Floats, df: Floats, z: Floats) -> tuple[Floats, Floats]:
    """Cornish and Fisher's expansion, so close at many df that one step mostly settles it."""
    small = 0.25 / df
    mean = 1 - small + small * small / 2
    variance = 1 + t * t * (1 - mean * mean)
    sd, lean = np.sqrt(variance), t**3 * (small * small / 1.5) / variance
    return t * mean + sd * z + lean * (z * z - 1), -1 / (sd + 2 * lean * z)


def _by_quantiles(t: Floats, df: Floats, z: Floats, share: float) -> tuple[Floats, Floats]:
    """Joins the spread of Z to that of S, whose quantiles are Wilson and Hilferty's."""
    middle = 1 - 2 / (9 * df)
    sd = np.maximum(np.maximum(middle + np.copysign(1, t) * z * np.sqrt(1 - middle), 0) ** 1.5, share ** (1 / df) / 2)
    reach = np.hypot(z, t * (sd - middle**1.5))
    return t * middle**1.5 + np.copysign(reach, z), -np.abs(z) / reach
