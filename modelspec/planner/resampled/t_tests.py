"""Shortcuts for the t tests, which are resampled most: the statistic alone, without the rest of their findings."""

from collections.abc import Callable

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.resampling import Keys, Statistic, group_columns

POOLS = {"one_sample_t": False, "paired_t": False, "welch_t": False, "student_t": True}  # whether each pools variances


def _se(squares: Floats, n: Floats, pooled: bool) -> Floats:
    """From sums of squares about the means, (groups, draws)."""
    variances = squares.sum(axis=0) / (n - 1).sum(axis=0) if pooled else squares / (n - 1)
    return np.sqrt((variances / n).sum(axis=0))  # type: ignore[no-any-return]


def _about_mean(total: Floats, squares: Floats, n: Floats) -> Floats:
    """A constant group gets exactly zero."""
    centred = squares - total * total / n
    return np.where(centred > 1e-13 * squares, centred, 0)


def resampled(y: Floats, sizes: Ints, pooled: bool, with_se: bool) -> Statistic:
    """The mean or the difference of two, and then its standard error, for values that lie group by group."""
    centres = np.add.reduceat(y, sizes.cumsum() - sizes) / sizes
    deviations, signs = y - np.repeat(centres, sizes), np.array([-1, 1])[-len(sizes) :]

    def statistic(rows: Ints) -> Floats:
        drawn = deviations.take(rows, mode="clip")
        groups = [drawn[:, columns] for columns in group_columns(rows, sizes)]
        n, totals = np.array([[float(g.shape[1])] for g in groups]), np.array([np.einsum("ij->i", g) for g in groups])
        estimate = signs @ centres + signs @ (totals / n)
        if not with_se:
            return estimate[:, None]  # type: ignore[no-any-return]
        squares = _about_mean(totals, np.array([np.vecdot(g, g) for g in groups]), n)
        return np.column_stack([estimate, _se(squares, n, pooled)])

    return statistic


def relabelled(y: Floats, first: int, pooled: bool) -> Callable[[Keys | Ints], Floats]:
    """The t of two groups, when the `first` values with the least keys are the earlier."""
    centred = y - np.median(y)
    powers = np.array([centred, centred * centred, np.ones(len(y))])
    totals = powers.sum(axis=1, keepdims=True)

    def statistic(keys: Keys | Ints) -> Floats:
        chosen = (keys <= np.partition(keys, first - 1)[:, first - 1 : first]).astype(float)
        earlier = np.array([chosen @ power for power in powers])  # quicker than one product with so thin a matrix
        total, squares, n = np.array([earlier, totals - earlier]).swapaxes(0, 1)
        t = (total[1] / n[1] - total[0] / n[0]) / _se(_about_mean(total, squares, n), n, pooled)
        return t[:, None]  # type: ignore[no-any-return]

    return statistic


def flipped(y: Floats) -> Callable[[Floats], Floats]:
    """The t of one sample under signs."""
    n = np.array([[float(len(y))]])

    def statistic(signs: Floats) -> Floats:
        total = (signs @ y)[None]
        return (total / n / _se(_about_mean(total, y @ y, n), n, pooled=False)).T  # type: ignore[no-any-return]

    return statistic
