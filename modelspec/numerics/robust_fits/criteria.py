"""What the high-breakdown regressions minimize, and a step that lowers each. All work on batches of fits."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.robust_fits.points import Points, inverse, numbered, reach
from modelspec.numerics.robust_fits.quantile import pivot
from modelspec.values import frozen


@frozen
class Criterion(ABC):
    share: float  # of the cases that count

    tolerance: ClassVar[float] = 1e-12  # a smaller relative fall in the objective ends the steps
    every: ClassVar[int] = 0  # residuals that it is worth computing in order to start from every basis
    on_vertices: ClassVar[bool] = False  # its steps need fits that pass through p rows
    finalists: ClassVar[int] = 6  # starts of a large problem that are followed to the end

    @abstractmethod
    def weigh(self, residuals: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """Each fit's objective, and the rows' weights in its next step."""

    @abstractmethod
    def step(self, points: Points, b: Floats, residuals: Floats, weights: Floats) -> Floats:
        """Fits that should be better."""

    @property
    def smooth(self) -> "Criterion":
        """One with fewer local optima, whose steps can prepare starts for this one."""
        return self

    def start(self, points: Points, bases: Ints) -> Floats:
        return points.through(bases)

    def around(self, points: Points, b: Floats, count: int, random: np.random.Generator) -> Floats:
        """More starts near a fit, for a criterion whose steps cannot travel."""
        return np.empty((0, points.width))


def kept_weights(losses: Floats, counts: Floats, keep: Any) -> Floats:
    """How many of each row's cases are among the `keep` with the smallest losses, for each fit in a batch."""
    keys, bits = numbered(losses)
    if counts.ndim == 1 and counts.max() == 1:
        return (keys <= np.partition(keys, keep - 1)[:, keep - 1, None]).astype(float)
    cut, excess = reach(keys, bits, counts, keep)
    weights: Floats = counts * (keys <= cut[:, None])
    weights[np.arange(len(keys)), cut & bits] -= excess
    return weights


class Trimmed(Criterion):
    """The sum of the smallest losses."""

    loss: ClassVar[np.ufunc] = np.abs

    def keep(self, counts: Floats) -> Any:
        """The number of cases that count, for each row of counts."""
        return np.ceil(self.share * counts.sum(axis=-1) - 1e-6).astype(np.intp)

    def weigh(self, residuals: Floats, counts: Floats) -> tuple[Floats, Floats]:
        losses = self.loss(residuals)
        weights = kept_weights(losses, counts, self.keep(counts))
        return np.vecdot(weights, losses), weights

    def finish(self, points: Points, b: Floats) -> Floats:
        """The fits of these points, from those of the points that were searched."""
        return b

    def searched(self, points: Points) -> Points:
        return points

    def _cuts(self, losses: Floats, counts: Floats, deviates: list[float]) -> Floats:
        """Each fit's losses at the ranks that a resample's last kept case is likely to have: (ranks, fits, 1)."""
        n, keep, order = counts.sum(), self.keep(counts), losses.argsort(axis=1)
        reached, fits = counts[order].cumsum(axis=1), np.arange(len(losses))
        ranks = np.clip(keep + np.sqrt(keep * (n - keep) / n) * np.array(deviates), 1, n)
        return np.array([losses[fits, order[fits, (reached >= rank).argmax(axis=1)]] for rank in ranks])[:, :, None]

    def scorer(self, points: Points, pool: Floats) -> Callable[[Floats], Floats]:
        """A function from resamples' counts to nearly the objective of every fit in the pool, by one matrix product."""
        # For any t, sum(min(loss, t)) - t (n - keep) is at most the objective, and equals it at the last kept loss.
        losses = self.loss(points.residuals(pool))
        cuts = self._cuts(losses, points.counts, [-2.2, -1.3, -0.5, 0.3, 1.2])
        scores = (np.minimum(losses, cuts) - cuts * (1 - self.share)).reshape(-1, len(points)).T
        return lambda counts: (counts @ scores).reshape(len(counts), len(cuts), -1).max(axis=1)


class TrimmedSquares(Trimmed):
    """A step is least squares on the kept cases (Rousseeuw and Van Driessen 2006)."""

    loss = np.square

    def step(self, points: Points, b: Floats, residuals: Floats, weights: Floats) -> Floats:
        return points.refit(weights, b)


class TrimmedAbsolutes(Trimmed):
    """The optimum passes through p rows (Hawkins and Olive 1999). A step is a simplex pivot on the kept cases."""

    every, on_vertices = 3_000_000, True

    def searched(self, points: Points) -> Points:
        return points.jittered

    def step(self, points: Points, b: Floats, residuals: Floats, weights: Floats) -> Floats:
        return points.through(pivot(points, _basis(residuals, points.width), weights, 0.5)[0])

    def finish(self, points: Points, b: Floats) -> Floats:
        return points.through(_basis(points.jittered.residuals(b), points.width))


def _basis(residuals: Floats, width: int) -> Ints:
    keys, bits = numbered(np.abs(residuals))
    return np.partition(keys, width - 1)[:, :width] & bits


class LargestKept(Trimmed):
    """The optimum is the minimax fit of the kept cases (Stromberg 1993), and a step moves to that."""

    every = 6_000_000

    @property
    def smooth(self) -> Criterion:
        return TrimmedSquares(self.share)

    def weigh(self, residuals: Floats, counts: Floats) -> tuple[Floats, Floats]:
        sizes = np.abs(residuals)
        kept = np.sign(kept_weights(sizes, counts, self.keep(counts)))
        return (sizes * kept).max(axis=1), kept

    def start(self, points: Points, bases: Ints) -> Floats:
        """For a line, one such start is the optimum (Steele and Steiger 1986)."""
        return self._centred(points, points.through(bases))

    def around(self, points: Points, b: Floats, count: int, random: np.random.Generator) -> Floats:
        # The optimum wanders by the cube root of n (Kim and Pollard 1990), through a great many local ones.
        unit = self.weigh(points.residuals(b[None]), points.counts)[0] * points.counts.sum() ** (-1 / 3)
        spreads = unit * np.geomspace(0.3, 4, count)[:, None]
        return self._centred(points, b + spreads * random.normal(size=(count, points.width)))

    def _centred(self, points: Points, b: Floats) -> Floats:
        """With the intercept moved to the middle of the shortest half."""
        if points.intercept:
            counts = np.ceil(points.counts / max(points.counts.mean() / 20, 1))
            cases, keep = np.repeat(np.arange(len(points)), counts.astype(np.intp)), self.keep(counts)
            for part in np.array_split(b, len(b) * len(cases) // 100_000 + 1):
                part[:, 0] += narrowest(points.residuals(part)[:, cases], keep)[0]
        return b

    def step(self, points: Points, b: Floats, residuals: Floats, weights: Floats) -> Floats:
        return b + _minimax(points.x, residuals, weights)


def narrowest(residuals: Floats, keep: int) -> tuple[Floats, Floats]:
    """The middle of the shortest stretch that holds so many of each fit's residuals, and half its width. Sorts them."""
    residuals.sort()
    gaps, fits = residuals[:, keep - 1 :] - residuals[:, : residuals.shape[1] - keep + 1], np.arange(len(residuals))
    first = gaps.argmin(axis=1)
    half = gaps[fits, first] / 2
    return residuals[fits, first] + half, half


def _minimax(x: Floats, residuals: Floats, kept: Floats) -> Floats:
    """The change d of each fit that minimizes t, its largest kept residual, by exchanges (the dual simplex method).

    A constraint is a row a of `active` with a [d, t] >= bound. A box about the fit gives the first p of them, and
    keeps the problem bounded when the kept rows leave a direction open.
    """
    size, width = len(residuals), x.shape[1]
    fits, worst = np.arange(size), (np.abs(residuals) * kept).argmax(axis=1)
    box = 2 * np.abs(residuals[fits, worst])
    sign = np.where(residuals[fits, worst] < 0, -1.0, 1.0)
    active, bound = np.zeros((size, width + 1, width + 1)), np.repeat(-box[:, None], width + 1, axis=1)
    active[:, :-1, :-1] = np.eye(width) * np.where(sign[:, None] * x[worst] > 0, -1, 1)[:, None]
    active[:, -1, :-1], active[:, -1, -1], bound[:, -1] = sign[:, None] * x[worst], 1, box / 2
    change, going = np.zeros((size, width)), fits
    for _ in range(10 * width + 10):
        fits, solver = np.arange(len(going)), inverse(active)
        solution = (solver @ bound[:, :, None])[:, :, 0]
        change[going] = solution[:, :-1]
        left = (residuals - solution[:, :-1] @ x.T) * kept
        worst = np.abs(left).argmax(axis=1)
        sign = np.sign(left[fits, worst])
        violated = np.abs(left[fits, worst]) - solution[:, -1] > 1e-11 * box[going]
        if not violated.any():
            break
        entering = np.column_stack([sign[:, None] * x[worst], np.ones(len(going))])
        share = (entering[:, None] @ solver)[:, 0]
        leaving = np.where(share > 1e-9, (solver[:, -1] + 1e-12) / share.clip(1e-9), np.inf).argmin(axis=1)
        active[fits, leaving], bound[fits, leaving] = entering, sign * residuals[fits, worst]
        going, active, bound, residuals, kept = (each[violated] for each in (going, active, bound, residuals, kept))
    return change
