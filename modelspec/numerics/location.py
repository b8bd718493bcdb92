"""Robust measures of location, for a batch of resamples at once.

A measure takes ascending values, and for each resample the ranks of those that it holds. Small whole numbers sort
several times faster than the values would. It may reorder the ranks.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.moments import NOISE
from modelspec.numerics.order import cut_from
from modelspec.numerics.resampling import Statistic, by_group

Measure = Callable[[Floats, Ints], Floats]
MAD_TO_SD = 1.4826
MAD_CUTOFF = 2.24  # of the MAD-median rule, in scaled MADs


def trimmed_mean(values: Floats, ranks: Ints, share: float) -> Floats:
    return _middle(values, ranks, int(cut_from(ranks.shape[1], share)))


def median(values: Floats, ranks: Ints) -> Floats:
    return _middle(values, ranks, (ranks.shape[1] - 1) // 2)


def _middle(values: Floats, ranks: Ints, cut: int) -> Floats:
    n = ranks.shape[1]
    if n < 200:
        ranks.sort()
    else:
        ranks.partition(cut)
        ranks[:, cut:].partition(n - 2 * cut - 1)
    return values.take(ranks[:, cut : n - cut].astype(np.intp), mode="clip").mean(axis=1)  # type: ignore[no-any-return]


def scaled_mad(deviations: Floats) -> Floats:
    """From deviations from the median, along the last axis."""
    sizes, n = np.abs(deviations), deviations.shape[-1]
    sizes.sort()
    return MAD_TO_SD * sizes[..., (n - 1) // 2 : n // 2 + 1].mean(axis=-1)  # type: ignore[no-any-return]


def one_step(values: Floats, ranks: Ints, bend: float) -> Floats:
    """One Newton step from the median towards Huber's M-estimate. Where the MAD is zero the step is, too."""
    centre = median(values, ranks)
    deviations = values.take(ranks.astype(np.intp), mode="clip") - centre[:, None]
    reach = bend * scaled_mad(deviations)[:, None]
    inside = (np.abs(deviations) <= reach * (1 + NOISE)).sum(axis=1)
    return centre + deviations.clip(-reach, reach).sum(axis=1) / np.maximum(inside, 1)  # type: ignore[no-any-return]


def resampled(groups: Sequence[Floats], measure: Measure) -> Statistic:
    """The measure of each group (draws, groups), in resamples of the groups' values laid end to end."""
    sizes = np.array([len(group) for group in groups])
    narrow: Any = np.int16 if sizes.sum() < 2**15 else np.int32
    values, rank = np.concatenate(groups), None
    if any((group[1:] < group[:-1]).any() for group in groups):
        order = np.lexsort([values, np.repeat(np.arange(len(sizes)), sizes)])
        values, rank = values[order], np.argsort(order).astype(narrow)

    def statistic(rows: Ints) -> Floats:
        ranks = (part.astype(narrow) if rank is None else rank.take(part) for part in by_group(rows, sizes))
        return np.column_stack([measure(values, each) for each in ranks])

    return statistic
