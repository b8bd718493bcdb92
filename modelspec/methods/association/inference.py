"""The tests and intervals that coefficients of association share."""

from typing import Any

import numpy as np

from modelspec.arrays import Floats
from modelspec.numerics.scalars import where
from modelspec.numerics.tails import Side, bounds, critical, t_p, tail

# By name, (strata, pairs): `n`, the vocabulary's columns, and `z_se`, the SE on Fisher's scale.
Columns = dict[str, Any]


def settled(r: Floats) -> Any:
    """A correlation that falls short of perfect by rounding alone is perfect."""
    return where(abs(r) > 1 - 4e-15, np.sign(r), r)


def t_test(r: Floats, df: Floats, side: Side, n: Floats | None = None) -> Columns:
    """The usual test that a correlation is 0. The statistic has `n` - 2 in the place of df, if that is given."""
    df = where(df > 0, df, np.nan)
    statistic = r * np.sqrt((df if n is None else n - 2) / ((1 - r) * (1 + r)))
    return {"statistic": statistic, "df": df, "p": t_p(statistic, df, side)}


def fisher_interval(r: Floats, z_se: Floats, level: float, side: Side) -> Columns:
    """The estimate, its SE, and the interval that is symmetric on Fisher's scale, atanh r."""
    z_se = _usable(r, z_se)
    z, margin = np.arctanh(r), critical(level, side) * z_se
    ends = bounds(np.tanh(z - margin), np.tanh(z + margin), side, -1, 1)
    return {"estimate": r, "se": (1 - r * r) * z_se, "z_se": z_se, **ends}


def leaning_interval(
    r: Floats, z_se: Floats, n: Floats, level: float, side: Side, lean: Floats | float = 2, bias: Floats | float = 0
) -> Columns:
    """As `fisher_interval`, for a coefficient that bounds each case's pull, whose error is skewed even on that scale.

    A few discordant cases lower such a coefficient and raise its variance together. So each margin is stretched if it
    leads towards 0 and shrunk if away, the more the stronger the correlation at its end; `lean` comes from simulations
    of coverage. A `bias` of atanh r towards 0 is added to the far end.
    """
    z_se = _usable(r, z_se)
    z, margin, lean = np.arctanh(r), critical(level, side) * z_se, lean / n**0.5

    def end(sign: int) -> Any:
        plain = np.tanh(z + sign * margin)
        reach = margin * np.exp(-sign * plain * abs(plain) * lean)
        return np.tanh(z + sign * reach + bias * (sign * bias > 0))

    lower, upper = end(-1), end(1)
    # No variance shows the outliers that a sample happens to lack. So reach at least to the correlation that is left
    # if the largest share of the population that n cases could all miss has the opposite trend.
    diluted = r * (2 * tail(level, side) ** (1 / n) - 1)
    ends = bounds(np.minimum(lower, diluted), np.maximum(upper, diluted), side, -1, 1)
    return {"estimate": r, "se": (1 - r * r) * z_se, "z_se": z_se, **ends}


def _usable(r: Floats, z_se: Floats) -> Any:
    return where((z_se > 0) & (z_se < np.inf) & (abs(r) < 1), z_se, np.nan)
