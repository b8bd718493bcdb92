"""Theil-Sen regression: slopes that leave the residuals without rank correlation to any predictor."""

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.moments import total
from modelspec.numerics.robust_fits.slopes import Slopes

_BINS = 512


def backfit(x: Floats, y: Floats, start: Floats) -> tuple[Floats, bool]:
    """Slopes of which each is the median slope of y, less the other terms, on its column; and whether they were found.

    Sweeps over the columns crawl when these are correlated, so the last few are extrapolated (Anderson 1965).
    """
    x = x - np.median(x, axis=0)
    spread, width = np.abs(x).mean(axis=0), x.shape[1]

    def sweep(b: Floats) -> Floats:
        b, residuals = b.copy(), y - x @ b
        for j, column in enumerate(x.T):
            change = Slopes(column, residuals).median()
            b[j] += change
            residuals -= change * column
        return b

    tolerance = 1e-9 * np.median(np.abs(y - np.median(y))) or 1e-12 * np.ptp(y)
    b, best, least = start, start, np.inf
    tried: list[Floats] = []
    moves: list[Floats] = []
    for turn in range(300):
        move = ((swept := sweep(b)) - b) * spread
        if (size := np.abs(move).max()) <= tolerance:
            return swept, True
        if size < least:
            best, least = swept, size
        tried, moves = [*tried[-width:], swept], [*moves[-width:], move]
        if size > 4 * least or turn % 25 == 24:  # the sweep is linear only in pieces, and this is another piece
            tried, moves = tried[-1:], moves[-1:]
        mix = np.linalg.lstsq(np.diff(moves, axis=0).T, move, 1e-8)[0] if len(moves) > 1 else np.zeros(0)
        b = swept - mix @ np.diff(tried, axis=0)
        b = swept if np.abs((b - swept) * spread).max() > 1000 * size else b
    return best, bool(least < 1e6 * tolerance)


def bins(values: Floats, noise: float = 0.0) -> Ints:
    """Ranks without gaps, ties sharing one. Past 512 of them, neighbours share one too."""
    order, new = values.argsort(), np.zeros(len(values), dtype=bool)
    ascending = values.take(order)
    np.greater(ascending[1:] - ascending[:-1], noise, out=new[1:])
    if np.count_nonzero(new) >= _BINS:
        new[0] = True
        starts = np.flatnonzero(new)
        middles = (starts + np.r_[starts[1:], len(new)]) * (_BINS // 2) // (len(new) + 1)
        new[starts[1:]] = np.diff(middles) > 0
        new[0] = False
    codes = np.empty(len(values), dtype=np.intp)
    codes[order] = new.cumsum()
    return codes


def somers_d(x: Ints, residuals: Ints) -> tuple[float, Floats]:
    """Somers' D of the binned residuals on x, and each row's jackknife influence, whose squares add to its variance."""
    n, concordance = len(x), _concordance(x, residuals)
    others = (n - np.bincount(x)).take(x)
    agree, pairs = np.add.reduce(concordance), np.add.reduce(others)
    left_out = (agree - 2 * concordance) / np.maximum(pairs - 2 * others, 1)
    return agree / pairs, (total(left_out) / n - left_out) * ((n - 1) / n) ** 0.5


def _concordance(x: Ints, y: Ints) -> Ints:
    """For each row, the rows that agree with it in order, less those that disagree."""
    if len(x) < 128:  # so few are quickest compared pair by pair, in bytes
        signs = [np.sign(each[:, None] - each) for each in (x.astype(np.int8), y.astype(np.int8))]
        return np.einsum("ij,ij->i", *signs).astype(np.int64)  # type: ignore[no-any-return]
    height = int(y.max()) + 1
    cells = x * height + y
    table = np.bincount(cells, minlength=(x.max() + 1) * height).astype(np.int32).reshape(-1, height)
    for axis in (0, 1):  # those before a cell, less those after it
        through = table.cumsum(axis=axis, dtype=np.int32)
        np.subtract(through, table, out=table)
        table += through
        table -= through.take([-1], axis=axis)
    return table.take(cells).astype(np.int64)
