"""Quantile regression, exactly, by the simplex method with the long steps of Barrodale and Roberts (1973).

A vertex is a fit through p rows, its basis. A large problem is solved on the rows near the fit of a subsample, the
others keeping their signs, which are then checked (Portnoy and Koenker 1997).
"""

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.numerics.robust_fits.points import Points, bases, inverse, numbered, reach, thin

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


def optimal_basis(points: Points, tau: float) -> Ints:
    """The rows that the fit passes through. The points must be jittered."""
    random = np.random.default_rng(0)
    if len(points) <= max(_DIRECT, 60 * points.width):
        return simplex(points, bases(points, 1, random), points.counts[None], tau)[0]  # type: ignore[no-any-return]
    sample = thin(points, len(points) // 6, random)
    basis = sample.place[optimal_basis(sample, tau)]
    residuals = points.residuals(points.through(basis[None])[0])
    # The subsample's error at a row grows with the row's length.
    distance = np.abs(residuals) / np.sqrt(np.einsum("ij,ij->i", points.x, points.x)).clip(1e-300)
    size = int(2.5 * len(points) * np.sqrt(points.width / len(sample) * 4 * tau * (1 - tau))) + 10 * points.width
    near = np.zeros(len(points), dtype=bool)
    while True:
        near |= distance <= np.partition(distance, min(size, len(points) - 1))[min(size, len(points) - 1)]
        near[basis] = True
        rows, below = np.flatnonzero(near), residuals < 0
        part, pull = points.take(rows), (points.counts * (tau - below) * ~near) @ points.x
        found = simplex(part, np.searchsorted(rows, basis)[None], part.counts[None], tau, pull)
        basis, settled = rows[found[0]], _edges(part, found, part.counts[None], tau, pull)[2].min() > -1e-6
        crossed = ((points.residuals(part.through(found)[0]) < 0) != below) & ~near
        if near.all() or (settled and not crossed.any()):
            return basis
        if settled and crossed.sum() < size / 4:
            near |= crossed
        else:
            size *= 2


def is_unique(points: Points, basis: Ints, tau: float) -> bool:
    """False if the loss is flat along an edge of some length."""
    _, edges, slopes = _edges(points.jittered, basis[None], points.counts[None], tau, 0.0)
    if len(flat := np.flatnonzero(slopes[0] < 1e-7)) == 0:
        return True
    residuals = points.cleaned_residuals(points.through(basis[None])[0])
    speeds = (edges[0].T[flat % points.width] * np.where(flat < points.width, 1, -1)[:, None]) @ points.x[
        residuals == 0
    ].T
    rises = np.where(speeds > 0, (1 - tau) * speeds, -tau * speeds) @ points.counts[residuals == 0]
    scores = points.counts * (tau - (residuals < 0)) * (residuals != 0)
    gains = scores @ points.x @ edges[0][:, flat % points.width] * np.where(flat < points.width, 1, -1)
    return bool((rises - gains > 1e-7).all())
