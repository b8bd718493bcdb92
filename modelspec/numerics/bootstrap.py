"""Intervals and p-values from the replicates of one estimate. Each p inverts its interval, with ties counting half."""

from typing import NamedTuple

import numpy as np
from scipy import special

from modelspec.arrays import Floats


class Reading(NamedTuple):
    lower: float
    upper: float
    below: float  # the p-value against the alternative `less`
    above: float
    extreme: bool = False  # an end lies past the last replicate, and that was taken in its place


UNDEFINED = Reading(np.nan, np.nan, np.nan, np.nan)


def percentile(draws: Floats, null: float, tail: float) -> Reading:
    """`draws` are ascending, and `tail` is the share beyond each end."""
    return _reading(draws, np.array([tail, 1 - tail]), *_beyond(draws, null))


def bca(draws: Floats, null: float, tail: float, estimate: float, acceleration: float) -> Reading | None:
    """Efron's (1987) bias-corrected and accelerated interval; None where it is undefined."""
    bias = special.ndtri(_under(draws, estimate) / len(draws))
    z = bias + special.ndtri(tail) * np.array([1, -1])
    if not (np.isfinite(bias) and (acceleration * z < 1).all()):
        return None
    over, under = _beyond(draws, null)
    w = special.ndtri(np.array([1 - over, under]).clip(1e-12, 1 - 1e-12)) - bias
    at_null = w / np.maximum(1 + acceleration * w, 1e-9) - bias
    below, above = np.maximum(special.ndtr(at_null * np.array([-1, 1])), 1 / (len(draws) + 1))
    return _reading(draws, special.ndtr(bias + z / (1 - acceleration * z)), below, above)


def acceleration(influence: Floats, counts: Floats | None = None) -> Floats:
    """From the jackknife's influences (units, k); NaN where no unit has any."""
    counts = np.ones(len(influence)) if counts is None else counts
    scaled = influence / np.abs(influence).max(axis=0, initial=0)
    return counts @ scaled**3 / (6 * (counts @ scaled**2) ** 1.5)  # type: ignore[no-any-return]


def _under(draws: Floats, value: float) -> float:
    """How many lie below a value. Those that differ from it by rounding alone count half."""
    middle = draws[[len(draws) // 10, -1 - len(draws) // 10]]
    middle = middle[np.isfinite(middle)]
    noise = 1e-9 * np.ptp(middle) + 1e-14 * np.abs(middle).max() if len(middle) else 0
    return float(draws.searchsorted(value - noise) + draws.searchsorted(value + noise, "right")) / 2


def _beyond(draws: Floats, null: float) -> tuple[float, float]:
    """The shares over and under the null value, with the observed sample as one more draw."""
    under = _under(draws, null)
    return (len(draws) - under + 1) / (len(draws) + 1), (under + 1) / (len(draws) + 1)


def _reading(draws: Floats, shares: Floats, below: float, above: float) -> Reading:
    """The quantile of share q has rank q (B + 1), as in R's `boot.ci`.

    A rank that is not whole goes outward: between two draws, an end could pass a null value that p does not reject.
    """
    low, high = ((len(draws) + 1) * shares - 1).round(9)
    ranks = np.array([np.floor(low), np.ceil(high)], dtype=np.intp)
    within = ranks.clip(0, len(draws) - 1)
    return Reading(draws[within[0]], draws[within[1]], below, above, bool((ranks != within).any()))
