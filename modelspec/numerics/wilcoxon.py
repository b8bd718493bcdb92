"""The null distributions of Wilcoxon's two statistics, and the order statistics of pairs that invert them."""

from functools import lru_cache
from itertools import pairwise
from math import isqrt, sqrt
from typing import NamedTuple

import numpy as np
from scipy import special

from modelspec.arrays import Floats, Ints
from modelspec.numerics.moments import NOISE
from modelspec.numerics.ranks import Grid, on_grid

EXACT_BELOW = 50
_LISTED = 20_000  # so few pairs are simply listed
_LONG = 1000  # rows, from which a trial on some of them pays
_THINNED = 64  # the middle row of every so many, at most, goes into a trial
_AROUND = np.arange(-40, 41)[:, None]  # places in a sample of 500, from which a first slope is read
_GOLDEN = 0.6180339887  # the fractions of its multiples are evenly spread


class Exact(NamedTuple):
    """A symmetric distribution on 0, 1, 2..., by its cumulative probabilities."""

    cumulative: Floats

    def tails(self, statistic: float) -> tuple[float, float]:
        return self.cumulative[int(statistic)], self.cumulative[-1 - int(statistic)]

    def cut(self, tail: float) -> int:
        """How many pairs lie beyond each end of the interval; -1 if even none is too many."""
        return int(self.cumulative.searchsorted(tail * (1 - 1e-12))) - 1


class Normal(NamedTuple):
    """The approximation, with a continuity correction."""

    mean: float
    variance: float

    def tails(self, statistic: float) -> tuple[float, float]:
        gap, sd = statistic - self.mean, np.sqrt(self.variance)
        return special.ndtr((gap + 0.5) / sd), special.ndtr((0.5 - gap) / sd)

    def cut(self, tail: float) -> int:
        return max(int(np.floor(self.mean - 0.5 + special.ndtri(tail) * np.sqrt(self.variance))), -1)


def signed_rank(n: int, ties: float, exact: bool) -> Exact | Normal:
    """`ties` is the sum of t^3 - t."""
    return _signed_rank(n) if exact else Normal(n * (n + 1) / 4, n * (n + 1) * (2 * n + 1) / 24 - ties / 48)


def rank_sum(m: int, n: int, ties: float, exact: bool) -> Exact | Normal:
    if exact:
        return _rank_sum(min(m, n), max(m, n))
    return Normal(m * n / 2, m * n / 12 * (m + n + 1 - ties / ((m + n) * (m + n - 1))))


@lru_cache(EXACT_BELOW)
def _signed_rank(n: int) -> Exact:
    ways = np.zeros(n * (n + 1) // 2 + 1)
    ways[0] = 1
    for rank in range(1, n + 1):
        ways[rank:] += ways[:-rank].copy()
    return Exact(ways.cumsum() / 2.0**n)


@lru_cache(256)
def _rank_sum(m: int, n: int) -> Exact:
    """The coefficients of the Gaussian binomial, in Python's integers: its recurrence subtracts."""
    size = m * n + 1
    ways = np.zeros(size + m, dtype=object)
    ways[0] = 1
    for k in range(1, m + 1):
        reach = -(-(k * n + 1) // k) * k
        ways[n + k : reach] -= ways[: max(reach - n - k, 0)].copy()
        ways[:reach] = ways[:reach].reshape(-1, k).cumsum(axis=0).ravel()
    cumulative = ways[:size].cumsum()
    return Exact((cumulative / cumulative[-1]).astype(float))


def differences_at(earlier: Floats, later: Floats, ranks: Ints) -> Floats:
    """Order statistics, from 0, of all differences later - earlier. Both are ascending."""
    if grid := _grid_of(np.concatenate([earlier, later])):
        first, second = (np.bincount(part, None, grid.span) for part in np.split(grid.steps, [len(earlier)]))
        return (_convolved(first[::-1], second).cumsum().searchsorted(ranks, "right") + 1 - grid.span) / grid.scale
    if (few := _tallied(earlier)) and (others := _tallied(later)):
        return _by_weight(others[0] - few[0][:, None], others[1] * few[1][:, None], ranks)
    if len(earlier) > len(later):  # the work grows with the first
        earlier, later = -later[::-1], -earlier[::-1]
    return _order_statistics(earlier, later, np.zeros(len(earlier), dtype=np.intp), ranks)


def walsh_averages_at(values: Floats, ranks: Ints) -> Floats:
    """Order statistics, from 0, of the averages of all pairs of ascending values, each with itself included."""
    if grid := _grid_of(values):
        twice = _convolved(sizes := np.bincount(grid.steps), sizes)
        twice[::2] += sizes
        return (twice.cumsum().searchsorted(2 * ranks, "right") / 2 + grid.least) / grid.scale
    halves = values / 2
    if few := _tallied(halves):
        distinct, sizes = few
        return _by_weight(distinct + distinct[:, None], sizes * sizes[:, None] + np.diag(sizes), 2 * ranks)
    return _order_statistics(-halves[::-1], halves, np.arange(len(halves))[::-1], ranks)


def _tallied(ascending: Floats) -> tuple[Floats, Ints] | None:
    """The distinct values and their counts, if they have few pairs, as means of ratings do."""
    if len(ascending) < _LONG or np.count_nonzero(new := ascending[1:] != ascending[:-1]) ** 2 > 10 * len(ascending):
        return None
    ends = np.append(new.nonzero()[0], len(new))
    return ascending[ends], np.diff(ends, prepend=-1)


def _by_weight(pairs: Floats, counts: Ints, ranks: Ints) -> Floats:
    order = pairs.argsort(axis=None)
    return pairs.take(order[counts.take(order).cumsum().searchsorted(ranks, "right")])


def _grid_of(values: Floats) -> Grid | None:
    """The pairs of rounded numbers are counted from their tallies, up to a size at which an FFT still rounds true."""
    return on_grid(values, 2 * len(values)) if len(values) < 2**22 else None


def _convolved(first: Ints, second: Ints) -> Floats:
    size = 1 << (2 * len(first) - 1).bit_length()
    spectrum = np.fft.rfft(first, size)
    spectrum *= spectrum if second is first else np.fft.rfft(second, size)
    return np.rint(np.fft.irfft(spectrum)[: 2 * len(first) - 1])


def _order_statistics(a: Floats, b: Floats, first: Ints, ranks: Ints) -> Floats:
    """Of b[j] - a[i] for j from first[i], with both ascending, in about n log n steps."""
    wanted, band = np.array(sorted({*ranks.tolist()})), _Band(a, b, first, np.full(len(a), len(b)))
    return (band.select(wanted) if len(a) < _LONG else band.select_by_trial(wanted))[wanted.searchsorted(ranks)]


@lru_cache(8)
def _fractions(size: int) -> Floats:
    return np.arange(size) * _GOLDEN % 1


def _evenly(size: int, total: int) -> Ints:
    """One place in each of so many equal stretches."""
    return ((np.arange(size) + _fractions(size)) * (total / size)).astype(np.int64)


def _below(b: Floats, values: Floats) -> Ints:
    """`b.searchsorted(values)`, except that what lies within one last bit of a value may be counted on either side.

    That bit tells the values from b, so that one plain sort, which is quicker than the searches, can merge them.
    """
    start, end = b.searchsorted(values[[0, -1]]).tolist()
    if len(values) < 500 or end - start > 3 * len(values):
        return b.searchsorted(values)
    keys = np.concatenate([values, b[start:end]])
    bits = keys.view(np.int64)
    bits[: len(values)] |= 1
    bits[len(values) :] &= ~1
    keys.sort()
    return (bits & 1).astype(bool).nonzero()[0] - np.arange(-start, len(values) - start)


class _Band(NamedTuple):
    """The candidates b[j] - a[i] for j from low[i] up to high[i].

    Guess two values that bracket the wanted ranks. Counting the pairs under each narrows every row at once.
    """

    a: Floats
    b: Floats
    low: Ints
    high: Ints

    def select(self, ranks: Ints, within: tuple[float, float] | None = None) -> Floats:
        """`within` are the band's bounds, if it is so narrow that its values are spread evenly between them."""
        if len(ranks) == 0:
            return np.empty(0)
        lengths = self.high - self.low
        if 4 * np.count_nonzero(lengths) < 3 * len(lengths):
            rows = (lengths > 0).nonzero()[0]
            return _Band(self.a[rows], self.b, self.low[rows], self.high[rows]).select(ranks, within)
        total, enough = int(lengths.sum()), max(_LISTED, min(len(self.b), 4 * len(self.a)))
        if total <= enough:
            return self._sorted(lengths)[ranks]
        if within:
            values, margin = np.array(within), max(enough / 8, total * 3e-5) / total
        else:
            values = self._sorted(lengths, _evenly(size := max(enough // 8, _LISTED // 4), total))
            margin = size**-0.5
        found = []
        for run in np.split(ranks, np.flatnonzero(np.diff(ranks) > 2 * margin * total) + 1):
            shares = (run[[0, -1]] / total + [-margin, margin]).clip(0, 1)
            ends = np.interp(shares, [0, 1], values) if within else values[(shares * (len(values) - 1)).astype(int)]
            found.append(self._narrow(run, *ends))
        return np.concatenate(found)

    def select_by_trial(self, ranks: Ints) -> Floats:
        """Evenly spaced rows mostly place each rank so closely that one count of all rows is enough."""
        every = min(max(isqrt(len(self.a)) // 6, 2), _THINNED)
        margin = 1.2 * every * sqrt(len(self.b))
        runs = [ranks[start:end] for start, end in pairwise([0, *(np.diff(ranks) > 1).nonzero()[0] + 1, None])]
        guesses = self._guesses(np.array([run[0] for run in runs]) - margin, every, margin)
        if guesses is None:
            return self.select(ranks)
        # The rows' least candidates fall. Rows with none in reach, which are half of Walsh's, are passed over.
        reach = max(value + 100 * margin * step for value, step in guesses)
        first = int((self.b.take(self.low) - self.a <= reach).argmax())
        rest = _Band(self.a[first:], self.b, self.low[first:], self.high[first:])
        found = [rest._walk(run, value, step, reach) for run, (value, step) in zip(runs, guesses, strict=True)]
        return np.concatenate([self.select(r) if each is None else each for r, each in zip(runs, found, strict=True)])

    def _guesses(self, ranks: Floats, every: int, margin: float) -> list[list[float]] | None:
        """A value near each rank and the step between candidates there, by the secant method, unless ties stop it."""
        size, last = len(self.a) // every, len(self.b)
        weight = len(self.a) / size
        # The golden fractions round each place without bias.
        rows = (np.arange(0.5, size) * weight - 0.5 + _fractions(size)).astype(np.intp)
        a, low, high = self.a[rows], self.low[rows], self.high[rows]
        total = int((lengths := high - low).sum())
        sample = _Band(a, self.b, low, high)._sorted(lengths, _evenly(500, total))
        near = sample.take((ranks * (500 / total / weight)).astype(np.intp) + _AROUND, mode="clip")
        if np.count_nonzero(near[1:] == near[:-1]) > 4 * len(ranks):
            return None
        below, values, above = near[::40]
        steps, targets, missed = (above - below) / (0.16 * total * weight), ranks + weight * low.sum(), None
        # Places in b are interpolated between some of its values, and all those in its sparse ends.
        knots = np.r_[:every, every : last - every : every // 2, last - every : last]
        b, places = self.b[knots], knots + 0.5
        for _ in range(8):
            misses = weight * np.maximum(np.interp(a + values[:, None], b, places, 0, last), low).sum(axis=1) - targets
            if missed is not None:  # a short step says little of the slope
                steps = steps * np.where(abs(missed) > margin, missed / (missed - misses + 1e-9), 1).clip(0.5, 2)
            values, missed = values - misses * steps, misses
            if abs(misses).max() < 5 * margin:
                return np.array([values, steps]).T.tolist()  # type: ignore[no-any-return]
        return None

    def _walk(self, ranks: Ints, least: float, step: float, reach: float) -> Floats | None:
        """Count the candidates under `least`, and look among the next. None if the guess was too far out."""
        a, b, low, high = self
        for _ in range(4):  # a guess that is too high steps back
            left = self._kept_from(low, _below(b, a + least))
            ahead = ranks - int(left.sum() - low.sum())
            if (first := int(ahead[0])) >= 0:
                break
            least += 2 * step * first - step * sqrt(len(b))
        else:
            return None
        most = least + step * (1.15 * int(ahead[-1]) + 100)  # a little further than an even spread would need
        for _ in range(8):  # and twice as far, if that was too short
            rows = (b.take(left, mode="clip") <= (to := a + most)).nonzero()[0]
            near = _Band(a.take(rows), b, start := left.take(rows), high.take(rows))
            right = near._advance(start + 1, to.take(rows))
            if ahead[-1] < right.sum() - start.sum():
                return _Band(near.a, b, start, right).select(ahead) if most <= reach else None
            most += most - least
        return None

    def _sorted(self, lengths: Ints, places: Ints | None = None) -> Floats:
        """All candidates, or those at these places."""
        ends = lengths.cumsum()
        rows = np.repeat(np.arange(len(ends)), lengths) if places is None else ends.searchsorted(places, "right")
        places = np.arange(ends[-1]) if places is None else places
        return np.sort(self.b.take((self.high - ends).take(rows) + places) - self.a.take(rows))

    def _advance(self, start: Ints, to: Floats) -> Ints:
        """Each row's place of a value in b, from `start` on. Most are within a step of it, and need no search."""
        places = start + (self.b.take(start, mode="clip") <= to)
        rows = np.flatnonzero(self.b.take(places, mode="clip") <= to)
        places[rows] = self.b.searchsorted(to.take(rows), "right")
        return self._kept_from(start, places)

    def _kept_from(self, start: Ints, places: Ints) -> Ints:
        return np.minimum(np.maximum(places, start, out=places), self.high, out=places)

    def _narrow(self, ranks: Ints, least: float, most: float) -> Floats:
        a, b, low, high = self
        slack = NOISE / 10 * (np.abs(a) + max(abs(least), abs(most), 1e-300))  # a + (b - a) need not be b
        left = self._kept_from(low, _below(b, a + least - slack))
        right = self._advance(left, a + most + slack)
        start, under, through, total = (int(each.sum()) for each in (low, left, right, high))
        under, through, total = under - start, through - start, total - start
        if least < most and through - under == total:  # a few tied values: take the first off
            return self._narrow(ranks, least, least)
        inside = ranks[(ranks >= under) & (ranks < through)] - under
        within = (least, most) if through - under < total / 20 else None
        return np.concatenate(
            [
                _Band(a, b, low, left).select(ranks[ranks < under]),
                np.full(len(inside), least) if least == most else _Band(a, b, left, right).select(inside, within),
                _Band(a, b, right, high).select(ranks[ranks >= through] - through),
            ]
        )
