"""The deepest regression (Rousseeuw and Hubert 1999).

A fit's depth is the fewest cases that it must pass as it tilts about some cut of the predictors until it is vertical.
"""

from collections.abc import Callable
from math import comb

import numpy as np

from modelspec.arrays import Floats
from modelspec.numerics.robust_fits.points import Points, bases, damped_solve, fingerprints, numbered

Depth = Callable[[Floats, Floats], Floats]  # of fits (draws, fits, p) under counts (draws, rows)


def depth_of(points: Points, cuts: int, random: np.random.Generator) -> Depth:
    """Exact for one predictor. For more, the least over so many random cuts, which may overstate it."""
    if points.width > 2:
        sides = _half_spaces(points, cuts, random)
    else:
        order = np.argsort(points.x[:, -1])
        points = points.take(order)
        ends = np.flatnonzero(np.r_[np.diff(points.x[:, -1]) > 1e-12, True])
    noise = 1e-10 * (1 + np.abs(points.y))

    def measure(b: Floats, counts: Floats) -> Floats:
        residuals = points.residuals(b.reshape(-1, points.width)).reshape(*b.shape[:2], -1)
        signs = (residuals > noise).view(np.int8) - (residuals < -noise).view(np.int8)
        signed = signs * (counts if points.width > 2 else counts[:, order]).astype(np.int32)[:, None]
        if points.width > 2:
            left = (signed.reshape(-1, len(points)).astype(np.float32) @ sides).reshape(*b.shape[:2], -1)
        else:
            left = signed.cumsum(axis=2, dtype=np.int32)
            left = left if len(ends) == len(points) else left[:, :, ends]
        total, off = left[:, :, -1], np.abs(signed).sum(axis=2, dtype=np.int32)
        # Cases on the fit are passed whichever way it tilts.
        imbalance = np.maximum(2 * left.max(axis=2) - total, total - 2 * left.min(axis=2))
        return counts.sum(axis=1)[:, None] - (off + imbalance) / 2  # type: ignore[no-any-return]

    def depth(b: Floats, counts: Floats) -> Floats:
        fits = max(100_000 // len(points), 8)
        draws = max(fits // b.shape[1], 1)
        return np.block(
            [
                [measure(b[d : d + draws, f : f + fits], counts[d : d + draws]) for f in range(0, b.shape[1], fits)]
                for d in range(0, len(b), draws)
            ]
        )

    return depth


def _half_spaces(points: Points, count: int, random: np.random.Generator) -> Floats:
    """Which rows lie on one side of each cut: (rows, cuts). The last has them all."""
    slopes = points.width - 1
    axes = np.linalg.inv(points.to_original[1:, 1:-1]).T  # each row picks out one predictor
    directions = np.vstack([np.resize(axes, (count // 5, slopes)), random.normal(size=(count, slopes))])[:count]
    sides = np.ones((count + 1, len(points)), dtype=np.float32)
    for side, direction, row in zip(sides, directions, random.integers(len(points), size=count), strict=False):
        along = points.x[:, 1:] @ direction
        side[:] = along <= along[row] + 1e-9 * np.abs(direction).max()
    return sides.T


def deepest_fitter(
    points: Points, start: Floats, effort: float, random: np.random.Generator
) -> Callable[[Floats], tuple[Floats, Floats]]:
    """A function from counts (draws, rows) to the mean of the deepest fits through p rows, and their depth.

    `effort` is the number of residuals to spend on each. If that does not cover all fits, rounds of them are drawn
    through rows near the deepest so far, ever nearer.
    """
    size, width = points.x.shape
    depth = depth_of(points, int(np.clip(2e7 / size, 64, 2000)), random)
    if comb(size, width) * size <= effort:
        rows = bases(points, 1, random, comb(size, width))
        every = points.through(rows)

        def exhaustive(counts: Floats) -> tuple[Floats, Floats]:
            b = np.broadcast_to(every, (len(counts), *every.shape))
            return _mean_deepest(b, depth(b, counts) * (counts[:, rows] > 0).all(axis=2))

        return exhaustive

    total = int(np.clip(effort / size, 80 * width, 20_000))
    rounds = int(np.clip(np.sqrt(total), 12, 60))
    windows = np.geomspace(min(2 * width * np.sqrt(size), 0.6 * size) + width, 2 * width, rounds).clip(max=size)
    picks = [np.array([random.choice(int(w), width, replace=False) for _ in range(total // rounds)]) for w in windows]

    def local(counts: Floats) -> tuple[Floats, Floats]:
        draws, centre = np.arange(len(counts)), np.tile(start, (len(counts), 1))
        b, depths = np.empty((len(counts), 0, width)), np.empty((len(counts), 0))
        for pick in picks:
            residuals = points.residuals(centre)
            keys, bits = numbered(np.where(counts > 0, np.abs(residuals), 1e300))
            rows = (np.sort(keys)[:, : pick.max() + 1] & bits)[:, pick]
            # The least change that passes through the rows, which is defined even where they are not independent.
            x, gaps = points.x[rows].reshape(-1, width, width), residuals[draws[:, None, None], rows]
            change = np.zeros((len(x), width))
            for _ in range(2):  # the second pass takes out the damping
                change += (
                    damped_solve(x @ x.mT, gaps.reshape(-1, width) - np.vecdot(x, change[:, None]))[:, None] @ x
                )[:, 0]
            b = np.hstack([b, new := centre[:, None] + change.reshape(gaps.shape)])
            depths = np.hstack([depths, depth(new, counts)])
            centre = b[draws, -1 - depths[:, ::-1].argmax(axis=1)]
        return _mean_deepest(b, depths)

    return local


def _mean_deepest(b: Floats, depths: Floats) -> tuple[Floats, Floats]:
    """A fit that was found twice counts once."""
    draw, place = np.nonzero(depths == depths.max(axis=1, keepdims=True))
    fits = b[draw, place]
    marks = fingerprints(fits)
    order = np.lexsort([marks, draw])
    new = order[np.r_[True, (np.diff(draw[order]) > 0) | (np.diff(marks[order]) > 1e-8)]]
    sums = np.column_stack([np.bincount(draw[new], column) for column in fits[new].T])
    return sums / np.bincount(draw[new])[:, None], depths.max(axis=1)
