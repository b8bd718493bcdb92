"""Quick checks of a sample for skew, outliers and unequal spread, from which `doubts` makes its notes."""

from math import sqrt

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.numerics.location import MAD_TO_SD
from modelspec.numerics.moments import NOISE, total
from modelspec.numerics.order import median, sort_within
from modelspec.numerics.ranks import rank, stable_order


def shape(deviations: Floats, squares: Floats) -> tuple[float, float, bool]:
    """The variance and skewness, and whether the tails are worth a closer look."""
    n, summed = len(deviations), float(deviations.dot(deviations))
    if not 1e-100 < summed < 1e100:
        return 0.0, 0.0, False
    skewness = float(squares.dot(deviations)) * sqrt(n) / summed**1.5
    excess = float(squares.dot(squares)) * n / summed**2 - 3
    odd = n * (skewness**2 / 6 + max(excess, 0) ** 2 / 24) > 6  # Jarque and Bera's statistic
    return summed / n, skewness, odd and (excess > 0.7 or abs(skewness) > 0.7)


def is_lopsided(values: Floats, z: float) -> bool:
    """Whether Hosking's L-skewness is beyond `z` of its standard errors on normal data.

    In few values it shows a long tail sooner than the moment does, even if the sample lacks the tail's far end.
    """
    n, ascending = len(values), np.sort(values)
    ranks = np.arange(n) - (n - 1) / 2
    second, third = float(ranks.dot(ascending)), float((ranks * ranks - (n * n - 1) / 12).dot(ascending)) * 3 / (n - 2)
    return abs(third) > z * sqrt(0.1866 / n + 0.8 / n**2) * second > 0


def far_out(values: Floats, cells: Ints | None = None, width: int = 1) -> Mask:
    """Values many MADs from their group's median; in a small sample, whose MAD is erratic, very many."""
    mads: Floats | float
    if cells is None:
        mads = median(distances := np.abs(values - median(values)))
    else:
        distances = np.abs(values - sort_within(values, cells, (1, width)).quantile(0.5).take(cells))
        mads = np.maximum(sort_within(distances, cells, (1, width)).quantile(0.5), median(distances)).take(cells)
    far: Mask = distances > (3.5 + 35 * width / len(values)) * MAD_TO_SD * mads
    return far & (mads > NOISE * np.abs(values))


def centred(values: Floats, cells: Ints | None, width: int) -> Floats:
    if cells is None:
        return values - total(values) / len(values)
    return values - (np.bincount(cells, values, width) / np.bincount(cells, None, width)).take(cells)


def correlation(x: Floats, y: Floats) -> float:
    x, y = centred(x, None, 1), centred(y, None, 1)
    return float(max(min(x.dot(y) / np.sqrt(x.dot(x)) / np.sqrt(y.dot(y)), 1), -1))


def tamed(values: Floats) -> Floats:
    """Standardized, with outliers pulled in to four times the interquartile range from the median."""
    n, ascending = len(values), np.sort(values)
    low, middle, high = ascending.take([n // 4, n // 2, n - 1 - n // 4]).tolist()
    reach = 4 * (high - low) or np.inf
    scores = centred(np.minimum(np.maximum(values, middle - reach), middle + reach), None, 1)
    return scores / np.sqrt(scores.dot(scores) / n)  # type: ignore[no-any-return]


def rank_scores(values: Floats) -> Floats:
    """Standardized midranks; all 0 if the values are constant."""
    if (n := len(values)) > 300:
        scores = rank(values).midranks - (n + 1) / 2
    else:  # two searches cost less than ranking so few
        (ascending := values.copy()).sort()
        scores = ascending.searchsorted(values) + ascending.searchsorted(values, "right") - float(n)
    scores /= sqrt(scores.dot(scores) / n) or 1
    return scores


def _fan_z(distances: Floats, sizes: Floats) -> float:
    """Glejser's test: the correlation of the residuals' sizes with the distances from the centre, times root n."""
    n, a, b = len(sizes), total(distances), total(sizes)
    aa, bb = float(distances.dot(distances)), float(sizes.dot(sizes))
    if not (n * aa - a * a > NOISE * n * aa and n * bb - b * b > NOISE * n * bb):
        return 0
    return (n * float(distances.dot(sizes)) - a * b) * sqrt(n) / sqrt(n * aa - a * a) / sqrt(n * bb - b * b)


def _order(keys: Floats) -> Ints:
    """Tied keys go by row, so that every machine says the same."""
    order = keys.argsort()  # much the quickest, where none are tied
    ascending = keys.take(order)
    return stable_order(keys) if np.count_nonzero(ascending[1:] == ascending[:-1]) else order


def outer_thirds(values: Floats, keys: Floats) -> tuple[float, float]:
    """The means of the values in the lowest third of the keys, and in the highest."""
    third, order = len(keys) // 3, _order(keys)
    return total(values.take(order[:third])) / third, total(values.take(order[-third:])) / third


def fifths(keys: Floats) -> Ints:
    """Each key's fifth of them all, from 0."""
    found = np.empty(len(keys), dtype=np.intp)
    found[_order(keys)] = np.arange(0, 5 * len(keys), 5) // len(keys)
    return found


def variance_of(values: Floats) -> float:
    deviations = centred(values, None, 1)
    return float(deviations.dot(deviations)) / len(values)


def fanning(along: Floats, residuals: Floats, least: float = 1.5, z: float = 2.7) -> float:
    """The residuals' size far from the centre over that near it; 0 unless over `least`, and at `z`."""
    distances, sizes = np.abs(along), np.abs(residuals)
    if not _fan_z(distances, sizes) > z:
        return 0
    near, far = outer_thirds(sizes, distances)
    return far / near if far > least * near > 0 else 0


def fan_evidence(along: Floats, residuals: Floats) -> float:
    """The log restricted likelihood ratio of an SD like 0.5 + |along|, standardized, against a constant one.

    It fits the line afresh, so it also sees the wide errors that have tilted it, whose residuals are small.
    """
    distances, n = np.abs(along), len(along)
    if not _fan_z(distances, np.abs(residuals)) > 0.5:  # which spares most samples the rest
        return 0
    unit = sqrt(float(along.dot(along)) / n)
    columns = np.array([np.ones(n), along / unit, residuals / np.abs(residuals).max()])
    weighted = columns / (sds := 0.5 + distances / unit)
    grams = np.array([columns @ columns.T, weighted @ weighted.T])
    line, whole = np.log(np.linalg.det(grams[:, :2, :2])), np.log(np.linalg.det(grams))
    constant, fanned = line + (n - 2) * (whole - line)
    return float((constant - fanned) / 2 - np.log(sds).sum())
