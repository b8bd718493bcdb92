"""The variances of correlations, without the assumption that the variables are jointly normal."""

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.ranks import Ranks, sort_codes

_CLASSES = 32  # of ranks; finer ones change Kendall's variance little
_SIGNS = np.sign(np.subtract.outer(np.arange(_CLASSES), np.arange(_CLASSES))).astype(float)
_ONES, _OTHERS = np.ones(_CLASSES), np.abs(_SIGNS)
_TABLES = 64  # so many stay in the cache


def sandwich_factor(scores: Floats, cells: Ints | None = None, width: int = 1, counts: Floats | None = None) -> Floats:
    """n times the variance of atanh r, by the delta method: (cells, pairs), from scores (variables, rows).

    Scores are centred within their cells. It is 1 for normal or independent variables, and more where the spread of
    one grows with the size of the other.
    """

    def products(left: Floats, right: Floats) -> Floats:
        left = left if counts is None else left * counts
        if cells is None:
            return (left @ right.T)[None]
        return np.array([[np.bincount(cells, a * b, width) for b in right] for a in left]).transpose(2, 0, 1)

    squares = scores * scores
    plain, even, odd = products(scores, scores), products(squares, squares), products(squares * scores, scores)
    n = scores.shape[1] if counts is None else counts.sum()
    n = n if cells is None else np.bincount(cells, counts, width)[:, None, None]
    a = plain.diagonal(axis1=1, axis2=2)[:, :, None]
    both = a * a.mT
    r, even = plain / (root := np.sqrt(both)), even / both
    # The sum of the squares of each row's influence, x y - r (x^2 + y^2) / 2, with x and y of unit length.
    half = r * (r / 4 * (even + even.diagonal(axis1=1, axis2=2)[:, :, None]) - odd / (a * root))
    slack, order = 1 - r * r, np.arange(len(scores))
    return (n * (even + half + half.mT) / np.where(slack > 2e-6, slack, np.nan) ** 2)[:, order[:, None] < order]  # type: ignore[no-any-return]


def score_variance(x: Ranks, y: Ranks, counts: Floats | None = None) -> Floats:
    """By cell, the variance of Kendall's tau-b as a U-statistic (Hoeffding 1948), times the square of its denominator.

    Ranks are grouped in classes, so that one small table gives each case's concordance with the rest.
    """
    size = int(min(_CLASSES, max(*x.n.tolist(), 1)))  # with as many classes as cases, none holds two values
    keys = _classes(x, size) * size + _classes(y, size)
    if x.width == 1:
        return _of_tables(np.bincount(keys, counts, size * size).reshape(1, size, size))
    cells, order = sort_codes(x.cells.take(x.codes))
    keys, counts = cells % _TABLES * size**2 + keys.take(order), None if counts is None else counts.take(order)
    ends = cells.searchsorted(np.arange(0, x.width + _TABLES, _TABLES)).tolist()
    found: list[Floats] = []
    for rows in map(slice, ends, ends[1:]):
        tables = np.bincount(keys[rows], None if counts is None else counts[rows], _TABLES * size**2)
        found.append(_of_tables(tables.reshape(-1, size, size)[: x.width - _TABLES * len(found)]))
    return np.concatenate(found)


def _classes(ranks: Ranks, size: int) -> Ints:
    """Each value's class, among so many equal spans of its cell's midranks."""
    if ranks.width == 1 and ranks.untied:  # a midrank is then the code and 1
        narrow = ranks.codes if not 1000 < len(ranks.codes) < 2**25 else ranks.codes.astype(np.int32)
        return (narrow * (2 * size) + size) // (2 * len(ranks.codes))
    n = ranks.n if ranks.width == 1 else ranks.n.take(ranks.cells)
    return ((ranks.of_runs - 0.5) * size / n).astype(np.int16).take(ranks.codes)


def _of_tables(counts: Ints | Floats) -> Floats:
    size, tables = counts.shape[1], counts.astype(float)
    signs, same, flat = _SIGNS[:size, :size], _ONES[:size], tables.reshape(len(tables), -1)
    # Of a case in each class: the cases concordant with it, less those discordant.
    leads = signs @ tables.reshape(-1, size).dot(signs.T).reshape(tables.shape)
    flat_leads = leads.reshape(flat.shape)
    # A case also moves the denominator, by its share of the pairs that are not tied.
    margins = np.array([tables @ same, same @ tables])
    untied = margins @ _OTHERS[:size, :size]
    untied *= (np.vecdot(flat, flat_leads) / np.vecdot(margins, untied + untied))[..., None]
    leads -= untied[0, :, :, None]
    leads -= untied[1, :, None, :]
    leads *= leads
    return np.vecdot(flat, flat_leads)  # type: ignore[no-any-return]
