"""Order statistics of the slopes between all pairs of points, in n log n.

With the points in order of x, the slopes below t are the pairs that y - t x puts out of order. A few such counts
bracket a rank, and the slopes in the last bracket are listed (Dillencourt, Mount and Netanyahu 1992).
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.inversions import inversions
from modelspec.numerics.moments import NOISE
from modelspec.numerics.ranks import stable_order

_FEW = 400  # points whose slopes are all listed


class _Probe(NamedTuple):
    slope: float
    below: int  # slopes
    order: Ints  # of y - slope x


@lru_cache(maxsize=2)
def _pairs(n: int) -> tuple[Ints, Ints]:
    """How often each point is the first of a pair, and the second of each pair."""
    return np.arange(n)[::-1], np.triu_indices(n, 1)[1]


def merge_ties(values: Floats) -> Floats:
    """Make values equal that differ by rounding noise alone, or their pairs would have wild slopes."""
    ascending = np.sort(values)
    gaps = ascending[1:] - ascending[:-1]
    apart = gaps > NOISE * np.abs(ascending[1:])
    if np.count_nonzero(apart) == np.count_nonzero(gaps):
        return values
    firsts = ascending[np.r_[True, apart]]
    return firsts[np.searchsorted(firsts, values, "right") - 1]


class Slopes:
    """Of the pairs whose x differ; `size` is their number. What one question finds is kept for the next."""

    def __init__(self, x: Floats, y: Floats) -> None:
        self._listed: list[tuple[int, Floats]] = []  # runs of slopes, each after the number below it
        self._probes: list[_Probe] = []
        if len(x) <= _FEW:
            first, second = _pairs(len(x))
            run, slopes = x.take(second) - x.repeat(first), y.take(second) - y.repeat(first)
            slopes = slopes / run if np.count_nonzero(apart := run != 0) == len(run) else slopes[apart] / run[apart]
            slopes.sort()
            self._listed.append((0, slopes))
            self.size = len(slopes)
            return
        order = stable_order(x)
        if (np.diff(x[order]) == 0).any():
            order = (by_y := stable_order(y))[stable_order(x[by_y])]
        self._x, self._y, n = x[order], y[order], len(x)
        self._centred = self._x - self._x[n // 2], self._y - _quartiles(self._y)[0]
        self._unit = _spread(self._y) / _spread(self._x)
        starts = np.flatnonzero(np.r_[True, np.diff(self._x) > 0])
        tied = np.diff(starts, append=n)
        self.size = int((n * n - tied @ tied) // 2)
        falling = np.arange(n) + np.repeat((n - tied.cumsum() - starts), tied)
        last = np.empty(n, dtype=np.intp)
        last[falling] = np.arange(n)
        self._probes = [_Probe(-np.inf, 0, np.arange(n)), _Probe(np.inf, self.size, last)]

    def median(self) -> float:
        return (self.at((self.size - 1) // 2) + self.at(self.size // 2)) / 2

    def signs(self) -> tuple[int, int]:
        """How many slopes are negative, and how many positive."""
        if not self._probes:
            slopes = self._listed[0][1]
            return int(slopes.searchsorted(0)), self.size - int(slopes.searchsorted(0, "right"))
        probe = self._probe(0.0)
        x, y = self._x[probe.order], self._y[probe.order]
        level = np.diff(y) == 0
        flat = _within_runs(level) - _within_runs(level & (np.diff(x) == 0)) if level.any() else 0
        return probe.below, self.size - probe.below - flat

    def at(self, rank: int) -> float:
        """The slope of this rank, from 0; infinite beyond the ends."""
        if not 0 <= rank < self.size:
            return -np.inf if rank < 0 else np.inf
        for below, slopes in self._listed:
            if 0 <= rank - below < len(slopes):
                return float(slopes[rank - below])
        return self._select(rank)

    def _select(self, rank: int) -> float:
        few, before, random = max(len(self._x) // 2, 20_000), np.inf, np.random.default_rng(0)
        while True:
            low = max((p for p in self._probes if p.below <= rank), key=lambda p: p.slope)
            high = min((p for p in self._probes if p.below > rank), key=lambda p: p.slope)
            if high.below - low.below <= few:
                self._listed.append((low.below, slopes := np.sort(self._between(low, high))))
                return float(slopes[min(rank - low.below, len(slopes) - 1)])
            gap = min(rank - low.below, high.below - rank)
            # Once one end is near, aim just past the rank, to close the bracket.
            aim = rank + (gap < few / 2) * (0.1 * gap + 5 * gap**0.5 + 20) * (1 if gap == rank - low.below else -1)
            trial = self._secant(aim) if gap < before / 4 else np.nan
            before = gap
            if not low.slope + self._noise(trial) < trial < high.slope - self._noise(trial):
                # Many pairs may share one slope, which no secant finds. A sample does, and probes go either side.
                sample = np.sort(self._between(low, high, random))
                share = (aim - low.below) / (high.below - low.below)
                found = float(sample[int(np.clip(share * len(sample), 0, len(sample) - 1))])
                noise = self._noise(found)
                trial = found - noise if found - 2 * noise > low.slope else found + noise
                if trial > found and found + 2 * noise >= high.slope:
                    self._listed.append((low.below, np.broadcast_to(found, high.below - low.below)))
                    return found
            self._probe(trial)

    def _noise(self, slope: float) -> float:
        return 1e-11 * (abs(slope) + self._unit)

    def _secant(self, aim: float) -> float:
        near = sorted(self._probes[2:], key=lambda probe: abs(probe.below - aim))
        other = next((probe for probe in near if probe.below != near[0].below), None)
        if other is None:
            return np.nan
        return near[0].slope + (aim - near[0].below) * (other.slope - near[0].slope) / (other.below - near[0].below)

    def _probe(self, slope: float) -> _Probe:
        order = stable_order(self._centred[1] - slope * self._centred[0] if slope else self._y).astype(np.int32)
        self._probes.append(probe := _Probe(slope, int(inversions(order)), order))
        return probe

    def _between(self, low: _Probe, high: _Probe, random: np.random.Generator | None = None) -> Floats:
        """The slopes of the pairs that two probes order differently: all, or a random sample.

        One point of such a pair moves by over half the distance between them, so each point looks twice as far as
        it moves. That makes at most four candidates for each pair (Diaconis and Graham 1977).
        """
        n = len(self._x)
        place = np.empty(n, dtype=np.int32)
        place[high.order] = np.arange(n, dtype=np.int32)
        moves = place[low.order] - np.arange(n, dtype=np.int32)
        looks = np.maximum(2 * np.abs(moves) - 1, 0)
        ends = looks.cumsum(dtype=np.int64)
        if random is None:
            candidates, one = np.arange(ends[-1]), np.repeat(np.arange(n), looks)
        else:
            candidates = np.sort(random.integers(ends[-1], size=min(2 * n + 2000, 200_000)))
            one = np.searchsorted(ends, candidates, "right")
        distance, way = ends[one] - candidates, np.sign(moves[one])
        other = one + way * distance
        ours, theirs = np.abs(moves[one]), -way * moves.take(other, mode="clip")
        swapped = (other >= 0) & (other < n) & (ours + theirs > distance) & (ours + (way > 0) > theirs)
        one, other = low.order[one[swapped]], low.order[other[swapped]]
        run = self._x[one] - self._x[other]
        return (self._y[one] - self._y[other])[run != 0] / run[run != 0]  # type: ignore[no-any-return]


def _quartiles(values: Floats) -> Floats:
    """Roughly: those of a thousand values at most."""
    return np.quantile(values[:: len(values) // 1000 + 1], [0.25, 0.75])


def _spread(values: Floats) -> float:
    return float(np.diff(_quartiles(values))[0] or np.ptp(values) or 1)


def _within_runs(same: np.ndarray) -> int:
    """The pairs within runs, given which values equal the one before."""
    lengths = np.diff(np.flatnonzero(np.r_[True, ~same, True]))
    return int(lengths @ (lengths - 1) // 2)
