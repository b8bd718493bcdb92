"""The narrowest band that holds a share of a resample's cases, sought by a population of fits.

The objective has a great many local optima, and each resample has others. With the intercept always moved to the
middle of the shortest half, one sort scores a fit, which makes thousands of them affordable.
"""

from collections.abc import Callable

import numpy as np

from modelspec.arrays import Floats
from modelspec.numerics.robust_fits.criteria import Trimmed, narrowest
from modelspec.numerics.robust_fits.points import Points, bases

_CACHED = 100_000  # residuals handled at a time


def band_finder(criterion: Trimmed, points: Points, random: np.random.Generator) -> Callable[[Floats, Floats], Floats]:
    """A function from one resample's counts, and any starts of its own, to its best few fits.

    It adds fits through the resample's rows. In each round the best so far, ever fewer, get neighbours, ever nearer.
    """
    slopes, most = points.width - points.intercept, min(20 * len(points), 20_000)
    effort = min(slopes, 5) * np.clip(500 / min(points.counts.sum(), most), 0.25, 1)
    rounds, brood, elite = (12, int(100 * effort), int(40 * effort)) if slopes > 1 else (4, 40, 10)
    finalists = elite if slopes > 2 else 16  # in many dimensions blind neighbours do less, and exact steps more
    rows = bases(points, 32 * brood, random)
    through, table = points.through(rows), np.vstack([-points.x.T, points.y])
    parents = [np.arange(brood) % size for size in np.geomspace(elite, finalists // 2, rounds).astype(int)]
    # The optimum wanders by the cube root of n (Kim and Pollard 1990).
    spreads = points.counts.sum() ** (-1 / 3) * np.geomspace(1.5, 0.15, rounds)
    shifts = spreads[:, None, None] * random.normal(size=(rounds, brood, points.width))

    def find(counts: Floats, starts: Floats) -> Floats:
        cases = np.diff(np.round(counts.cumsum() * min(most / counts.sum(), 1)), prepend=0)  # thinned evenly
        own, keep = np.repeat(table, cases.astype(np.intp), axis=1), int(criterion.keep(cases))
        b = np.vstack([starts, through[np.argsort((counts[rows] == 0).sum(axis=1), kind="stable")[: 4 * brood]]])
        widths = _centre(b, own, keep, points.intercept)
        for parent, shift in zip(parents, shifts, strict=True):
            best = widths.argsort()[: parent.max() + 1]
            near = b[best.take(parent, mode="wrap")] + widths[best[0]] * shift
            widths = np.concatenate([widths[best], _centre(near, own, keep, points.intercept)])
            b = np.vstack([b[best], near])
        return b[widths.argsort()[:finalists]]

    return find


def _centre(b: Floats, table: Floats, keep: int, intercept: bool) -> Floats:
    """Moves each fit's intercept to the middle of its narrowest band, and gives half the band's width."""
    widths, chunk = np.empty(len(b)), max(_CACHED // table.shape[1], 1)
    for start in range(0, len(b), chunk):
        part = slice(start, start + chunk)
        residuals = (b[part] @ table[:-1] + table[-1]).astype(np.float32)
        if intercept:
            middles, widths[part] = narrowest(residuals, keep)
            b[part, 0] += middles
        else:
            widths[part] = np.partition(np.abs(residuals), keep - 1)[:, keep - 1]
    return widths
