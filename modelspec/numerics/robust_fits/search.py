"""The search for a high-breakdown fit: many starts, each improved by steps, batched over starts and resamples."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.robust_fits.bands import band_finder
from modelspec.numerics.robust_fits.criteria import Criterion, Trimmed
from modelspec.numerics.robust_fits.points import Points, bases, fingerprints, standardize, thin
from modelspec.numerics.robust_fits.quantile import optimal_basis

_CACHED = 40_000  # residuals handled at a time
_WHOLE = 1500  # distinct rows up to which every start sees them all


def concentrate(
    criterion: Criterion, points: Points, b: Floats, counts: Floats, steps: int = 200, owner: Ints | None = None
) -> tuple[Floats, Floats]:
    """Improve each start until it settles. Gives the fits and their objectives.

    `counts` serves all starts, or has a row for each resample, and `owner` says which one a start belongs to.
    """
    best, trial, objective = b.copy(), b.copy(), np.full(len(b), np.inf)
    active, chunk = np.arange(len(b)), max(1, _CACHED // len(points))
    for step in range(steps + 1):
        going = []
        for start in range(0, len(active), chunk):
            part = active[start : start + chunk]
            residuals = points.residuals(trial[part])
            value, weights = criterion.weigh(residuals, counts if owner is None else counts[owner[part]])
            better = value < objective[part] * (1 - criterion.tolerance)
            if not better.all():
                part, value, residuals, weights = part[better], value[better], residuals[better], weights[better]
            best[part], objective[part] = trial[part], value
            if step < steps and len(part):
                trial[part] = criterion.step(points, trial[part], residuals, weights)
                going.append(part)
        if not going:
            break
        active = np.concatenate(going)
    return best, objective


def _distinct(b: Floats) -> Floats:
    """Without repeats, in the order given."""
    return b[np.sort(np.unique(fingerprints(b.round(7)), return_index=True)[1])]


def _ranked(criterion: Criterion, points: Points, b: Floats, steps: int = 200) -> Floats:
    b, objective = concentrate(criterion, points, b, points.counts, steps)
    return _distinct(b[objective.argsort(kind="stable")])


def search(criterion: Criterion, points: Points, random: np.random.Generator) -> Floats:
    """Local optima, the best first."""
    optima, count = _from_bases(criterion, points, random), int(np.clip(2e6 / len(points), 20, 300))
    for _ in range(4):
        near = criterion.around(points, optima[0], count, random)
        more = np.vstack([_ranked(criterion, points, near, 0)[: count // 20], *_regained(criterion, points, optima[0])])
        if len(more) == 0:
            break
        best, optima = optima[0], _ranked(criterion, points, np.vstack([optima, _ranked(criterion, points, more)]), 0)
        if len(near) == 0 and np.allclose(best, optima[0]):
            break
    return optima


def _regained(criterion: Criterion, points: Points, b: Floats) -> list[Floats]:
    """A fit that has trimmed nearly all of a small level cannot step back to it. This start goes to its median."""
    if criterion.on_vertices or points.width < 3:
        return []
    residuals, lengths = points.residuals(b[None]), np.einsum("ij,ij->i", points.x, points.x).clip(1)
    weights = np.vstack([np.minimum(criterion.weigh(residuals, points.counts)[1], 1) * points.counts, points.counts])
    kept, whole = points.equations(weights / lengths)[:, :, :-1]
    whiten = np.linalg.inv(np.linalg.cholesky(whole + 1e-12 * whole.trace() * np.eye(points.width)))
    seen, directions = np.linalg.eigh(whiten @ kept @ whiten.T)
    lost = whiten.T @ directions[:, seen < 0.3 * np.median(seen)]
    if lost.size == 0:
        return []
    part = replace(standardize(points.x @ lost, residuals[0], intercept=False), counts=points.counts)
    return [b + lost @ part.original(part.through(optimal_basis(part.jittered, 0.5)[None])[0])]


def _from_bases(criterion: Criterion, points: Points, random: np.random.Generator) -> Floats:
    """A small problem can afford many more starts than the usual 500, and gets them. A large one sifts its starts on
    nested subsamples (Rousseeuw and Van Driessen 2006).
    """
    size, width = points.x.shape
    if size <= _WHOLE:
        count = int(np.clip(400_000 // size, 500, 3000))
        b = criterion.start(points, bases(points, count, random, criterion.every // size))
        b = _ranked(criterion, points, b, 0)[:count] if criterion.every else b
        b = np.vstack([b, *_safe_start(points)])
        if criterion.smooth is not criterion:
            b = np.vstack([b[: count // 4], _ranked(criterion.smooth, points, b, 3)[: count // 4]])
        b = _ranked(criterion, points, b, 2)
        return _ranked(criterion, points, b[: int(np.clip(60_000 // size, 20, 300))])
    large = thin(points, max(20_000, 400 * width), random)
    middle = thin(large, max(_WHOLE, 60 * width), random)
    small = thin(middle, max(250, 15 * width), random)
    b = _ranked(criterion, small, criterion.start(small, bases(small, 500, random)), 1)
    b = _ranked(criterion, middle, np.vstack([b[:30], *_safe_start(middle)]), 2)
    b = _ranked(criterion, large, b[: criterion.finalists])
    return b if large is points else _ranked(criterion, points, b[:2])


def _safe_start(points: Points) -> list[Floats]:
    """With many columns few random bases are free of outliers. The median regression resists those in y."""
    return [points.through(optimal_basis(points.jittered, 0.5)[None])] if points.width > 6 else []


def searcher(
    criterion: Trimmed, points: Points, optima: Floats, random: np.random.Generator
) -> Callable[[Floats], Floats]:
    """A function from resamples' counts (draws, rows) to their fits, each searched afresh.

    A resample starts from the members of a pool that suit it best: local optima of the data and of pilot resamples.
    The pool is built first, from a stream of its own, so the fit of a resample does not depend on the others.
    Fewer rows and more columns make for optima that only one resample has, so it then also gets starts of its own.
    A rugged objective has no pool.
    """
    if criterion.smooth is not criterion:
        return _in_parts(_unpooled(criterion, points, random))
    n, effort = int(points.counts.sum()), max(points.width - 1, 1) / len(points)
    size, tried = int(np.clip(200_000 * effort, 100, 2000)), int(np.clip(1000 * effort, 8, 32))
    pilots = random.multinomial(n, points.counts / n, size).astype(float)
    starts = np.resize(points.through(bases(points, size, random)), (size, points.width))
    found, _ = concentrate(criterion, points, starts, pilots, owner=np.arange(size))
    pool = _distinct(np.vstack([optima[: size // 2], found]))
    found = _settle(criterion, points, _pool_starts(criterion, points, pool, 8)(pilots[:500]), pilots[:500])
    sources = [_pool_starts(criterion, points, _distinct(np.vstack([pool, found])), tried)]
    if points.width > 2 and effort > 0.004:
        sources.append(_own_starts(criterion, points, int(np.clip(2000 * effort, 50, 250)), tried, random))

    return _in_parts(lambda counts: _settle(criterion, points, np.hstack([each(counts) for each in sources]), counts))


def _unpooled(criterion: Trimmed, points: Points, random: np.random.Generator) -> Callable[[Floats], Floats]:
    """For a rugged objective, where a pool's polished members near the data's own fit would win too often.

    With many columns few fits through p rows are any good, so a smoother criterion prepares some more starts.
    """
    find, count = band_finder(criterion, points, random), int(np.clip(75_000 / len(points), 80, 750))
    prepared = _own_starts(criterion.smooth, points, count, count // 8, random) if points.width > 3 else None

    def fit(counts: Floats) -> Floats:
        starts = prepared(counts) if prepared else np.empty((len(counts), 0, points.width))
        return _settle(criterion, points, np.array(list(map(find, counts, starts))), counts)

    return fit


def _in_parts(fit: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    return lambda counts: np.concatenate([fit(part) for part in np.array_split(counts, len(counts) // 200 + 1)])


def _pool_starts(criterion: Trimmed, points: Points, pool: Floats, tried: int) -> Callable[[Floats], Floats]:
    score, tried = criterion.scorer(points, pool), min(tried, len(pool))
    return lambda counts: pool[score(counts).argpartition(tried - 1, axis=1)[:, :tried]]


def _own_starts(
    criterion: Criterion, points: Points, count: int, tried: int, random: np.random.Generator
) -> Callable[[Floats], Floats]:
    """The best of the fits through rows that a resample repeats most."""
    rows = bases(points, 8000, random)
    fits, count = points.through(rows), min(count, len(rows))
    members = np.zeros((len(points), len(rows)), dtype=np.float32)
    members[rows.T, np.arange(len(rows))] = 1
    draw = random.random(len(rows), dtype=np.float32)

    def starts(counts: Floats) -> Floats:
        heft = np.where(counts > 0, np.minimum(counts, 3), -3).astype(np.float32) @ members + draw
        b = fits[heft.argpartition(-count, axis=1)[:, -count:]]
        return _sift(criterion, points, b, counts, 2, 2 * tried)

    return starts


def _sift(criterion: Criterion, points: Points, b: Floats, counts: Floats, steps: int, kept: int) -> Floats:
    """The best of each resample's starts (draws, starts, p) after some steps."""
    owner = np.repeat(np.arange(len(counts)), b.shape[1])
    fits, objective = concentrate(criterion, points, b.reshape(len(owner), -1), counts, steps, owner)
    best = objective.reshape(len(counts), -1).argsort(axis=1)[:, :kept, None]
    return np.take_along_axis(fits.reshape(b.shape), best, axis=1)


def _settle(criterion: Trimmed, points: Points, b: Floats, counts: Floats) -> Floats:
    b = _sift(criterion, points, b, counts, 1, max(b.shape[1] // 4, 1))
    return _sift(criterion, points, b, counts, 200, 1)[:, 0]
