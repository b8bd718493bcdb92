"""How estimates, standard errors and tests did over simulated samples, each measure with its Monte Carlo error.

Arrays are (samples, terms). A value that is undefined leaves the measure that needs it.
"""

from typing import NamedTuple

import numpy as np

from modelspec.arrays import Floats, Mask


class Measure(NamedTuple):
    value: Floats
    error: Floats


def mean(values: Floats) -> Measure:
    known = np.isfinite(values)
    count = known.sum(axis=0)
    centre = np.where(known, values, 0).sum(axis=0) / count
    squares = (np.where(known, values - centre, 0) ** 2).sum(axis=0)
    return Measure(centre, np.sqrt(squares / (count * (count - 1))))


def root_mean_square(values: Floats) -> Measure:
    """Its error is by the delta method, and so holds under heavy tails, where the normal theory's does not."""
    square = mean(values * values)
    root = np.sqrt(square.value)
    return Measure(root, np.where(root == 0, 0, square.error / (2 * root)))


def sd(values: Floats) -> Measure:
    count = np.isfinite(values).sum(axis=0)
    return root_mean_square((values - mean(values).value) * np.sqrt(count / (count - 1)))


def share(happened: Mask, known: Mask) -> Measure:
    count = known.sum(axis=0)
    rate = (happened & known).sum(axis=0) / count
    return Measure(rate, np.sqrt(rate * (1 - rate) / count))


def rejections(p: Floats, level: float) -> Measure:
    """A p of exactly 1 - level rejects, as that of a permutation test must."""
    return share(p <= (1 - level) * (1 + 1e-9), ~np.isnan(p))


def covers(lower: Floats, upper: Floats, truth: Floats) -> tuple[Mask, Mask]:
    """Whether each interval holds the truth, and whether that is known. An end at the truth holds it."""
    slack = 1e-12 * np.abs(truth)
    return (lower <= truth + slack) & (upper >= truth - slack), ~(np.isnan(lower) | np.isnan(upper) | np.isnan(truth))
