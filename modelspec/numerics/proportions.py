"""Intervals for proportions and their contrasts, over arrays of counts.

Each gives its two ends. `z` is the normal quantile of the probability `tail` that lies beyond each.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.numerics.scalars import where

_REACH = 40.0  # on a log scale, past any ratio of counts


def crossing(rising: Callable[[Floats], Floats], low: Any, high: Any) -> Floats:
    """Where each of an array of rising functions passes zero, or the end that it never reaches.

    This is bisection; while the array is small, each step tries many points along a leading axis.
    """
    bits = int(np.clip(np.log2(512 / max(np.size(low), 1)), 1, 7))
    points = np.arange(1, 2**bits).reshape(-1, *[1] * np.ndim(low))
    width = high - low
    for _ in range(-(-42 // bits)):
        width = width / 2**bits
        low = low + width * (rising(low + width * points) < 0).sum(axis=0)
    return low + width / 2  # type: ignore[no-any-return]


def by_distinct_table(compute: Callable[..., Any], *counts: Floats) -> Floats:
    """`compute` on vectors of counts, once for each combination: small strata and resamples repeat them often."""
    if len(counts[0]) < 20 or np.prod(shape := [float(each.max()) + 1 for each in counts]) > 2**62:
        return np.asarray(compute(*counts))
    keys = np.ravel_multi_index([each.astype(np.intp) for each in counts], [int(each) for each in shape])
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(compute(*(each[first] for each in counts)))[..., place]


def wilson(k: Floats, n: Floats, z: float) -> tuple[Floats, Floats]:
    centre, margin = k + z * z / 2, z * (k * (n - k) / n + z * z / 4) ** 0.5
    scale = n + z * z
    lower, upper = (centre - margin) / scale, (centre + margin) / scale
    return where(lower < 0, 0, lower), where(upper > 1, 1, upper)


def clopper_pearson(k: Floats, n: Floats, tail: float) -> tuple[Floats, Floats]:
    lower, upper = special.betaincinv(k, n - k + 1, tail), special.betainccinv(k + 1, n - k, tail)
    return np.where(k > 0, lower, 0), np.where(k < n, upper, 1)


def deviance(observed: Floats, expected: Floats) -> Floats:
    """Each cell's part of G-squared. Adding what the totals cancel keeps every part positive, and its digits."""
    gap = observed - expected
    return 2 * np.maximum(special.xlog1py(observed, gap / expected) - gap, 0)


def binomial_root(k: Floats, n: Floats, share: Any, rest: Any) -> Floats:
    """The signed root of the likelihood-ratio statistic against a proportion `share`, of which `rest` is 1 less."""
    return np.sign(k - n * share) * np.sqrt(deviance(k, n * share) + deviance(n - k, n * rest))  # type: ignore[no-any-return]


def likelihood_interval(k: Floats, n: Floats, z: float) -> tuple[Floats, Floats]:
    def beyond(logit: Floats) -> Floats:
        return np.array([[z], [-z]]) - binomial_root(k, n, special.expit(logit), special.expit(-logit))  # type: ignore[no-any-return]

    lower, upper = special.expit(crossing(beyond, np.full((2, len(k)), -_REACH), _REACH))
    return np.where(k > 0, lower, 0), np.where(k < n, upper, 1)


def newcombe(k: Floats, n: Floats, z: float) -> tuple[Floats, Floats]:
    """Newcombe's (1998) hybrid of two Wilson intervals, for the second proportion less the first, on the last axis."""
    share, (lower, upper) = k / n, wilson(k, n, z)
    down, up, difference = share - lower, upper - share, share[..., 1] - share[..., 0]
    margins = np.sign(z) * np.hypot(down[..., 1], up[..., 0]), np.sign(z) * np.hypot(up[..., 1], down[..., 0])
    return difference - margins[0], difference + margins[1]


def ratio_scores(k0: Floats, n0: Floats, k1: Floats, n1: Floats, z: float) -> Floats:
    """The score intervals of the risk ratio (Koopman) and the odds ratio (Cornfield), as (ends, ratios, tables)."""
    events, ends = k0 + k1, np.array([[z], [-z]])

    def risk(log: Floats) -> Floats:
        ratio = np.exp(log)
        middle = ratio * (n1 + k0) + k1 + n0
        fitted = 2 * events / (middle + np.sqrt(np.maximum(middle**2 - 4 * (n0 + n1) * ratio * events, 0)))
        variance = ratio * fitted * ((1 - ratio * fitted) / n1 + ratio * (1 - fitted) / n0)
        return ends * np.sqrt(np.maximum(variance, 0)) - (k1 / n1 - ratio * k0 / n0)  # type: ignore[no-any-return]

    def odds(fitted: Floats) -> Floats:
        precision = 1 / fitted + 1 / (n1 - fitted) + 1 / (events - fitted) + 1 / (n0 - events + fitted)
        return ends - (k1 - fitted) * np.sqrt(precision)  # type: ignore[no-any-return]

    least, most = np.maximum(events - n0, 0), np.minimum(events, n1)
    risks = np.exp(crossing(risk, np.full((2, len(k0)), -_REACH), _REACH))
    fitted = crossing(odds, np.array([least, least]), most)
    found = np.stack([risks, fitted * (n0 - events + fitted) / ((n1 - fitted) * (events - fitted))], axis=1)
    found[0][np.array([k1 == 0, k1 == least])] = 0
    found[1][np.array([k0 == 0, k1 == most])] = np.inf
    return found


def shares_apart(k: Floats, n: Floats, difference: float) -> Floats:
    """The likeliest two proportions, on the last axis, of which the second exceeds the first by `difference`."""
    gap = np.array([0, difference])

    def falling_score(first: Floats) -> Floats:
        share = first[..., None] + gap
        return ((n * share - k) / (share * (1 - share))).sum(axis=-1)  # type: ignore[no-any-return]

    found: Floats = crossing(falling_score, np.full(len(k), max(0, -difference)), min(1, 1 - difference))[:, None] + gap
    return found


def change_se(lost: Floats, gained: Floats, n: Floats, change: Any) -> Floats:
    """The SE of gained - lost among n pairs, if the true change in the proportion is `change` (Tango, 1998)."""
    middle = (2 * n - gained + lost) * change - gained - lost
    fitted = (np.sqrt(np.maximum(middle**2 + 8 * n * lost * change * (1 - change), 0)) - middle) / (4 * n)
    return np.sqrt(np.maximum(n * (2 * fitted + change * (1 - change)), 0))  # type: ignore[no-any-return]


def tango(lost: Floats, gained: Floats, n: Floats, z: float) -> Floats:
    """Tango's score interval for the change in a proportion, from the pairs that differ among n."""

    def beyond(change: Floats) -> Floats:
        return np.array([[z], [-z]]) * change_se(lost, gained, n, change) - (gained - lost - n * change)  # type: ignore[no-any-return]

    return crossing(beyond, np.full((2, len(n)), -1.0), 1.0)
