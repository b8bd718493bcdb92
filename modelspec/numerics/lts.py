"""Least trimmed squares by concentration steps (Rousseeuw and Van Driessen 2006), batched over starts and resamples.

Equal rows are collapsed into one with a count, so a resample is only another vector of counts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelspec.arrays import Floats, Ints

_CACHED = 60_000  # residuals handled at a time
_SUBSAMPLE = 1500  # distinct rows on which the starts of a larger problem are sifted
_REFINED = 8  # starts from the pool that each resample concentrates


@dataclass(frozen=True)
class Points:
    """Distinct rows in sorted order, centred and scaled robustly. Columns must be independent."""

    x: Floats
    y: Floats
    counts: Floats
    place: Ints  # of each original row
    to_original: Floats  # (p, p + 1): the coefficients in the data's units are this times [b, 1]

    @cached_property
    def outer(self) -> Floats:
        """Each row's x [x y]', flattened: weights times this are the normal equations."""
        return (self.x[:, :, None] * np.column_stack([self.x, self.y])[:, None, :]).reshape(len(self.y), -1)

    def original(self, b: Floats) -> Floats:
        return b @ self.to_original[:, :-1].T + self.to_original[:, -1]

    def take(self, rows: Ints) -> "Points":
        return Points(self.x[rows], self.y[rows], self.counts[rows], rows, self.to_original)


def collapse(x: Floats, y: Floats, intercept: bool) -> Points:
    table = np.column_stack([x, y])
    order = np.lexsort(table.T)
    table = table[order]
    first = np.r_[True, (table[1:] != table[:-1]).any(axis=1)]
    place = np.empty(len(y), dtype=np.intp)
    place[order] = first.cumsum() - 1

    sample = table[:: len(y) // 2000 + 1]
    centre = np.median(sample, axis=0) * intercept
    centre[0] = 0
    scale = np.median(np.abs(sample - centre), axis=0)
    scale = np.where(scale > 0, scale, np.abs(table - centre).max(axis=0))
    scale[scale == 0] = 1
    to_original = np.eye(x.shape[1], x.shape[1] + 1) * scale[-1] / scale
    to_original[0] -= centre[:-1] @ to_original
    to_original[0, -1] = centre[-1]
    table = (table[first] - centre) / scale
    return Points(table[:, :-1], table[:, -1], np.bincount(place).astype(float), place, to_original)


def kept_weights(squares: Floats, counts: Floats, keep: float) -> Floats:
    """How many of each row's cases are among the `keep` with the smallest residuals, for each fit in a batch."""
    # A row's number goes in the last bits of its residual: one plain sort then gives the order, and breaks ties.
    bits = (1 << squares.shape[1].bit_length()) - 1
    keys = squares.view(np.int64) & ~bits | np.arange(squares.shape[1])
    ranked, fits = np.sort(keys), np.arange(len(keys))
    order = ranked & bits
    if counts.ndim == 2:
        order += fits[:, None] * squares.shape[1]
    reached = counts.take(order).cumsum(axis=1)
    last = (reached >= keep).argmax(axis=1)
    cut = ranked[fits, last]
    weights: Floats = counts * (keys <= cut[:, None])
    weights[fits, cut & bits] -= reached[fits, last] - keep
    return weights


def _step(equations: Floats, b: Floats) -> Floats:
    """Solve the normal equations. A faint pull to b leaves it in place along directions that a subset cannot see."""
    equations = equations.reshape(len(b), b.shape[1], -1)
    gram, diagonal = equations[:, :, :-1], np.arange(b.shape[1])
    gradient = equations[:, :, -1:] - gram @ b[:, :, None]
    gram[:, diagonal, diagonal] = gram[:, diagonal, diagonal] * (1 + 1e-13) + 1e-30
    return b + np.linalg.solve(gram, gradient)[:, :, 0]


def concentrate(
    points: Points, b: Floats, counts: Floats, keep: float, steps: int = 100, owner: Ints | None = None
) -> tuple[Floats, Floats]:
    """Refit each start to the cases it fits best, until it settles. Gives the fits and their objectives.

    `counts` serves all starts, or has a row for each resample, and `owner` says which one a start belongs to.
    """
    b, objective = b.copy(), np.full(len(b), np.inf)
    active, chunk = np.arange(len(b)), max(1, _CACHED // len(points.y))
    for step in range(steps + 1):
        value, equations = np.empty(len(active)), np.empty((len(active), points.outer.shape[1]))
        for start in range(0, len(active), chunk):
            part = slice(start, start + chunk)
            squares = b[active[part]] @ points.x.T
            squares -= points.y
            squares *= squares
            weights = kept_weights(squares, counts if owner is None else counts[owner[active[part]]], keep)
            value[part], equations[part] = np.vecdot(weights, squares), weights @ points.outer
        moving = value < objective[active] * (1 - 1e-12)
        objective[active] = value
        active = active[moving]
        if step == steps or len(active) == 0:
            break
        b[active] = _step(equations[moving], b[active])
    return b, objective


def elemental_starts(points: Points, count: int, random: np.random.Generator) -> Floats:
    """Fits through p random rows each. All rows have a faint say, which settles what a singular subset leaves open."""
    width = points.x.shape[1]
    equations = points.outer[random.integers(len(points.y), size=(count, width))].sum(axis=1)
    faint = 1e-9 * points.counts / points.counts.sum() / (1 + (points.x**2).sum(axis=1) + points.y**2)
    return _step(equations + faint @ points.outer, np.zeros((count, width)))


def _distinct(b: Floats) -> Floats:
    """Without repeats, in the order given."""
    return b[np.sort(np.unique(b.round(8), axis=0, return_index=True)[1])]


def search(points: Points, keep: float, random: np.random.Generator) -> Floats:
    """Local optima, the best first. Small problems can afford many more starts than the usual 500, and get them."""
    sample, share = points, keep / points.counts.sum()
    if len(points.y) > _SUBSAMPLE:
        sample = points.take(random.choice(len(points.y), _SUBSAMPLE, replace=False))
    starts = elemental_starts(sample, int(np.clip(500_000 // len(points.y), 500, 5000)), random)
    sample_keep = keep if sample is points else np.ceil(share * sample.counts.sum())
    b, objective = concentrate(sample, starts, sample.counts, sample_keep, steps=2)
    best = _distinct(b[objective.argsort()])[: int(np.clip(100_000 // len(points.y), 10, 500))]
    b, objective = concentrate(points, best, points.counts, keep)
    return _distinct(b[objective.argsort()])


def searcher(points: Points, keep: float, optima: Floats, random: np.random.Generator) -> Callable[[Floats], Floats]:
    """A function from resamples' counts (draws, rows) to their fits, each searched afresh from a pool of starts.

    The pool holds the local optima of the data and of pilot resamples. It is built first, from a stream of its
    own, so the fit of a resample does not depend on the others.
    """
    n, size = points.counts.sum(), int(np.clip(200_000 // len(points.y), 100, 2000))
    pilots = random.multinomial(int(n), points.counts / n, size).astype(float)
    found, _ = concentrate(points, elemental_starts(points, size, random), pilots, keep, owner=np.arange(size))
    pool = _distinct(np.vstack([optima[: size // 2], found]))
    pool = _distinct(np.vstack([pool, _from_pool(points, keep, pool)(pilots)]))
    return _from_pool(points, keep, pool)


def _from_pool(points: Points, keep: float, pool: Floats) -> Callable[[Floats], Floats]:
    # For any t, sum(min(r^2, t)) - t (n - keep) is at most the objective, and equals it at the largest kept r^2.
    # So a few values of t near where that falls score every start on every resample, in one matrix product.
    n, squares = points.counts.sum(), (pool @ points.x.T - points.y) ** 2
    order = squares.argsort(axis=1)
    reached = points.counts[order].cumsum(axis=1)
    ranks = np.clip(keep + np.sqrt(keep * (n - keep) / n) * np.array([-1.6, -0.8, 0, 0.8, 1.6]), 1, n)
    starts = np.arange(len(pool))
    cuts = np.array([squares[starts, order[starts, (reached >= rank).argmax(axis=1)]] for rank in ranks])[:, :, None]
    scores = (np.minimum(squares, cuts) - cuts * (1 - keep / n)).reshape(-1, len(points.y)).T
    tried = min(_REFINED, len(pool))

    def fit(counts: Floats) -> Floats:
        bound = (counts @ scores).reshape(len(counts), len(ranks), -1).max(axis=1)
        b: Floats = pool[bound.argpartition(tried - 1, axis=1)[:, :tried]]
        for finalists, steps in ((min(2, tried), 1), (1, 100)):
            owner = np.repeat(np.arange(len(counts)), b.shape[1])
            b, objective = concentrate(points, b.reshape(len(owner), -1), counts, keep, steps, owner)
            best = objective.reshape(len(counts), -1).argsort(axis=1)[:, :finalists, None]
            b = np.take_along_axis(b.reshape(len(counts), -1, b.shape[1]), best, axis=1)
        return b[:, 0]

    return lambda counts: np.concatenate([fit(part) for part in np.array_split(counts, len(counts) // 500 + 1)])
