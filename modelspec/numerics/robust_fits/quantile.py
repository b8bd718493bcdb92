"""Quantile regression, exactly, by the simplex method with the long steps of Barrodale and Roberts (1973).

A vertex is a fit through p rows, its basis. A large problem is solved on the rows near an approximate fit, the
others keeping their signs, which are then checked (Portnoy and Koenker 1997).
"""

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.numerics.robust_fits.points import JITTER, Points, bases, damped_solve, inverse, numbered, reach, thin

_DIRECT = 3000  # rows on which the simplex runs as they are


def _edges(
    points: Points, basis: Ints, weights: Floats, tau: float, pull: Floats | float
) -> tuple[Floats, Floats, Floats]:
    """The residuals; the directions that free one row of the basis; and the loss's slope up and down each."""
    fits, edges = np.arange(len(basis))[:, None], inverse(points.x[basis])
    residuals = points.residuals((edges @ points.y[basis][:, :, None])[:, :, 0])
    scores = weights * (tau - (residuals < 0))
    scores[fits, basis] = residuals[fits, basis] = 0
    gain, own = ((scores @ points.x + pull)[:, None] @ edges)[:, 0], weights[fits, basis]
    return residuals, edges, np.concatenate([own * (1 - tau) - gain, own * tau + gain], axis=1)


def pivot(points: Points, basis: Ints, weights: Floats, tau: float, pull: Floats | float = 0.0) -> tuple[Ints, Mask]:
    """Follow each vertex's steepest edge as far as the loss falls. Gives the new bases, and which of them moved."""
    residuals, edges, slopes = _edges(points, basis, weights, tau, pull)
    fits, lengths = np.arange(len(basis)), np.sqrt((edges * edges).sum(axis=1)) + 1e-300
    steepest = (slopes.reshape(len(basis), 2, -1) / lengths[:, None]).reshape(len(basis), -1).argmin(axis=1)
    leaving, slope = steepest % points.width, slopes[fits, steepest]
    speeds = (edges[fits, :, leaving] * np.where(steepest < points.width, 1, -1)[:, None]) @ points.x.T
    # The loss's slope rises by a row's weight times its speed as the fit crosses it.
    ahead = residuals * speeds > 0
    speeds = np.abs(speeds)
    rises = weights * speeds
    rises *= ahead
    keys, bits = numbered(np.abs(residuals) / (speeds + 1e-100))
    entering, excess = reach(keys, bits, rises, -slope * (1 - 1e-10))
    moved = (slope < -1e-9) & (excess >= 0)
    basis = basis.copy()
    basis[moved, leaving[moved]] = entering[moved] & bits
    return basis, moved


def simplex(points: Points, basis: Ints, weights: Floats, tau: float, pull: Floats | float = 0.0) -> Ints:
    """The optimal basis for each row of weights. `pull` is the summed score of rows that are left out."""
    basis, active = basis.copy(), np.arange(len(basis))
    for _ in range(1000 + 100 * points.width):
        basis[active], moved = pivot(points, basis[active], weights, tau, pull)
        if not moved.all():
            active, weights = active[moved], weights[moved]
            if len(active) == 0:
                break
    return basis


def _approach(points: Points, sample: Points, tau: float) -> Floats:
    """Residuals from near the optimum: by reweighting on a sample, then Newton's method on the smoothed loss."""
    b = sample.refit(sample.counts[None] / (1 + sample.y**2), np.zeros((1, points.width)))
    for _ in range(8):
        residuals = sample.residuals(b)
        floor = 0.1 * np.median(np.abs(residuals)) + JITTER
        b = sample.refit(sample.counts * np.abs(tau - (residuals < 0)) / np.maximum(np.abs(residuals), floor), b)
    residuals, stride = points.residuals(b[0]), len(points) // 10_000 + 1
    band = np.sqrt(len(points) * points.width)  # rows within which the kink is rounded off, in the end
    for rows in np.geomspace(max(len(points) / 16, 2 * band), band, int(np.log10(len(points)) - 1.5)):
        sizes = np.abs(residuals)
        width = np.quantile(sizes[::stride], min(rows / len(points), 0.5))
        inside = points.take(np.flatnonzero(sizes <= width))
        pull = (points.counts * (residuals.clip(-width, width) + (2 * tau - 1) * width)) @ points.x
        # The sample stands in along directions that the band hardly sees.
        gram = inside.equations(inside.counts[None]) + sample.equations(sample.counts[None]) * 0.02 * rows / len(sample)
        change = damped_solve(gram[:, :, :-1], pull[None])[0] @ points.x.T
        trial = residuals - change
        if points.counts @ (np.abs(trial) - sizes) < (2 * tau - 1) * (points.counts @ change):
            residuals = trial
    return residuals


def optimal_basis(points: Points, tau: float) -> Ints:
    """The rows that the fit passes through. The points must be jittered."""
    random = np.random.default_rng(0)
    if len(points) <= max(_DIRECT, 60 * points.width):
        return simplex(points, bases(points, 1, random), points.counts[None], tau)[0]  # type: ignore[no-any-return]
    sample = thin(points, max(1500, 30 * points.width), random)
    residuals, basis = _approach(points, sample, tau), sample.place[bases(sample, 1, random)[0]]
    size, sizes, below = int(0.6 * np.sqrt(len(points) * points.width)) + 100, np.abs(residuals), residuals < 0
    near = np.zeros(len(points), dtype=bool)
    while True:
        near |= sizes <= np.partition(sizes, last := min(size, len(points) - 1))[last] + 10 * JITTER
        near[basis] = True
        rows = np.flatnonzero(near)
        part, pull = points.take(rows), (points.counts * (tau - below) * ~near) @ points.x
        found = simplex(part, np.searchsorted(rows, basis)[None], part.counts[None], tau, pull)
        basis, settled = rows[found[0]], _edges(part, found, part.counts[None], tau, pull)[2].min() > -1e-6
        crossed = ((points.residuals(part.through(found)[0]) < 0) != below) & ~near
        if near.all() or (settled and not crossed.any()):
            return basis  # type: ignore[no-any-return]
        if settled and crossed.sum() < size:
            near |= crossed
        else:
            size *= 3


def is_unique(points: Points, basis: Ints, tau: float) -> bool:
    """False if the loss is flat along an edge of some length."""
    _, edges, slopes = _edges(points.jittered, basis[None], points.counts[None], tau, 0.0)
    if len(flat := np.flatnonzero(slopes[0] < 1e-7)) == 0:
        return True
    residuals = points.cleaned_residuals(points.through(basis[None])[0])
    on_fit, directions = residuals == 0, edges[0].T[flat % points.width] * np.where(flat < points.width, 1, -1)[:, None]
    speeds = directions @ points.x[on_fit].T
    rises = np.where(speeds > 0, (1 - tau) * speeds, -tau * speeds) @ points.counts[on_fit]
    scores = points.counts * (tau - (residuals < 0)) * ~on_fit
    gains = scores @ points.x @ directions.T
    return bool((rises - gains > 1e-7).all())
