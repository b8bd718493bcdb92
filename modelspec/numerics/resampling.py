"""Resampling in three parts: a scheme draws a batch, a statistic is computed along it, a reducer reads the lot."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.tails import Side, bounds, p_value, tail

T = TypeVar("T")
_BATCH = 500_000  # numbers drawn at a time


def cases(n: int, random: np.random.Generator) -> Callable[[int], Ints]:
    """The scheme of the plain bootstrap. The stream is read in order, so the size of a batch changes no draw."""
    return lambda batch: random.integers(n, size=(batch, n))


def replicate(scheme: Callable[[int], T], statistic: Callable[[T], Floats], draws: int, width: int) -> Floats:
    """The statistic of each of `draws` resamples of `width` numbers: (draws, k), with NaN where one failed."""
    batch = max(1, _BATCH // width)
    return np.concatenate([statistic(scheme(min(batch, draws - done))) for done in range(0, draws, batch)])


def percentile(replicates: Floats, level: float, side: Side, null: float = 0.0) -> dict[str, Floats]:
    """The columns se, p, lower and upper. The p-value inverts the interval, with ties counting half."""
    rows = [_percentile(column[np.isfinite(column)], level, side, null) for column in replicates.T]
    se, p, lower, upper = np.array(rows).T
    return {"se": se, "p": p, **bounds(lower, upper, side)}


def _percentile(draws: Floats, level: float, side: Side, null: float) -> tuple[float, ...]:
    if len(draws) < 2:
        return (np.nan,) * 4
    lower, upper = np.quantile(draws, [tail(level, side), 1 - tail(level, side)], method="weibull")
    tied = np.abs(draws - null) <= 1e-9 * max(abs(lower), abs(upper))
    below = (draws[~tied] < null).sum() + tied.sum() / 2
    p = p_value((len(draws) - below + 1) / (len(draws) + 1), (below + 1) / (len(draws) + 1), side)
    return float(draws.std(ddof=1)), p, lower, upper
