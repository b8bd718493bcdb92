"""P-values and intervals, written once. Every tail comes from a survival function, so small p keep their digits."""

from typing import Any, Literal

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.numerics.scalars import somewhere

Side = Literal["two_sided", "less", "greater"]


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
        beyond = special.stdtr(df, -abs(statistic))
        return beyond + beyond
    return special.stdtr(df, statistic if side == "less" else -statistic)


def critical(level: float, side: Side = "two_sided") -> float:
    """Of the normal law."""
    return -float(special.ndtri(tail(level, side)))


def t_critical(df: Any, level: float, side: Side = "two_sided") -> Any:
    if isinstance(df, np.ndarray) and df.size > 100:  # many strata share few df, and the quantile is slow
        distinct, place = np.unique(df, return_inverse=True)
        return -special.stdtrit(distinct, tail(level, side))[place]
    return -special.stdtrit(df, tail(level, side))


def f_p(statistic: Any, df: Any, df2: Any) -> Any:
    if not somewhere(infinite := np.isinf(df2)):
        return special.fdtrc(df, df2, statistic)
    finite = special.fdtrc(df, np.where(infinite, 1, df2), statistic)
    return np.where(infinite, special.chdtrc(df, df * statistic), finite)


def chi_squared_p(statistic: Any, df: Any) -> Any:
    return special.chdtrc(df, np.maximum(statistic, 0))


def wald(estimate: Any, se: Any, df: Any, level: float, side: Side, null: Any = 0.0) -> dict[str, Floats]:
    """The columns from `estimate` to `upper` of a t test, or with df=None of a z test."""
    statistic = (estimate - null) / se
    freedom = np.inf if df is None else df
    margin = t_critical(freedom, level, side) * se
    found = {"estimate": estimate, "se": se, "statistic": statistic, "df": df, "p": t_p(statistic, freedom, side)}
    if df is None:
        del found["df"]
    return found | bounds(estimate - margin, estimate + margin, side)


def satterthwaite(variances: Floats, df: Floats) -> Floats:
    """The degrees of freedom of a sum of variances along the last axis, which is kept."""
    shares = variances / variances.sum(axis=-1, keepdims=True)
    return 1 / (shares * shares / df).sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]
