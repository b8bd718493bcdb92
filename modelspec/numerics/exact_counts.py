"""Exact tests of one proportion and of 2x2 tables, over vectors of counts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.numerics.tails import Side

TIE = 1e-7  # probabilities this close count as equal, as in R
_CELLS = 2**21  # of a temporary array

OfCounts = Callable[[Floats], Floats]


def log_choose(n: Any, k: Any) -> Floats:
    return special.gammaln(n + 1) - (special.gammaln(k + 1) + special.gammaln(n - k + 1))  # type: ignore[no-any-return]


def binomial_p(k: Floats, n: Floats, null: float, side: Side) -> Floats:
    def below(x: Floats) -> Floats:
        return np.where(x < 0, 0, np.where(x >= n, 1, special.betaincc(x + 1, n - x, null)))

    def above(x: Floats) -> Floats:
        return np.where(x > n, 0, np.where(x <= 0, 1, special.betainc(x, n - x + 1, null)))

    def log_mass(x: Floats) -> Floats:
        return log_choose(n, x) + x * special.logit(null)

    if side != "two_sided":
        return below(k) if side == "less" else above(k)
    left, right = (
        (np.minimum(k, n - k), np.maximum(k, n - k))
        if null == 0.5
        else _no_likelier(log_mass, k, np.floor((n + 1) * null), 0 * n, n)
    )
    return np.where(right - left > 1, np.minimum(below(left) + above(right), 1), 1)


def fisher_p(k0: Floats, n0: Floats, k1: Floats, n1: Floats, side: Side) -> Floats:
    """Fisher's test of k1 of n1 against k0 of n0."""
    events, n = k0 + k1, n0 + n1
    least, most = np.maximum(events - n0, 0), np.minimum(events, n1)
    mode = np.floor((events + 1) * (n1 + 1) / (n + 2))

    def log_mass(x: Floats) -> Floats:
        return log_choose(n1, x) + log_choose(n0, events - x)

    def outward(x: Floats, up: Floats) -> Floats:
        """The tail from x, away from the mode. A lower tail is the upper tail of the other group."""
        first = np.where((x < least) | (x > most), 0, np.exp(log_mass(x.clip(least, most)) - log_choose(n, events)))
        cells = np.array([x, n0 - events + x, n1 - x, events - x]).clip(0)
        return first * _series(np.where(up, cells, cells[::-1]))

    if (width := (most - least).max() + 1) * len(n) <= 2000:  # few enough to add up every table
        x = least + np.arange(width)[:, None]
        logs = np.where(x <= most, log_mass(np.minimum(x, most)), -np.inf)
        extreme = logs <= log_mass(k1) + TIE if side == "two_sided" else x <= k1 if side == "less" else x >= k1
        mass = np.exp(logs - logs.max(axis=0))
        return (mass * extreme).sum(axis=0) / mass.sum(axis=0)  # type: ignore[no-any-return]
    if side == "two_sided":
        left, right = _no_likelier(log_mass, k1, mode, least, most)
        both = outward(left, left < -np.inf) + outward(right, right > -np.inf)
        return np.where(right - left > 1, np.minimum(both, 1), 1)
    step = 1 if side == "greater" else -1
    far = (k1 - mode) * step > 0
    found = outward(np.where(far, k1, k1 - step), far == (step > 0))
    return np.where(far, found, 1 - found)


def _series(cells: Floats) -> Floats:
    """The sum of hypergeometric terms, in units of the first, as two cells rise and the last two fall."""
    total, term, active = np.ones(cells.shape[1]), np.ones(cells.shape[1]), np.arange(cells.shape[1])
    done, block = 0, 32
    while len(active):
        a, d, b, c = cells[:, active, None]
        steps = np.arange(done, done + block)
        terms = term[:, None] * ((b - steps) * (c - steps) / ((a + 1 + steps) * (d + 1 + steps))).cumprod(axis=1)
        total[active] += terms.sum(axis=1)
        more = terms[:, -1] > 1e-18
        active, term, done = active[more], terms[more, -1], done + block
        block = max(32, min(4 * block, _CELLS // max(len(active), 1)))
    return total


def _no_likelier(log_mass: OfCounts, k: Floats, mode: Floats, least: Floats, most: Floats) -> Floats:
    """On each side of the mode, the nearest count that is no likelier than k; one past the end if there is none."""
    bar = log_mass(k) + TIE
    inner, outer = np.array([mode + 1, mode - 1]), np.array([least - 1, most + 1])
    points = int(np.clip(256 // len(k), 2, 32))
    shares = np.arange(1, points).reshape(-1, 1, 1) / points
    while (np.abs(outer - inner) > 1).any():
        tried = np.concatenate([[inner], inner + np.trunc((outer - inner) * shares), [outer]])
        likelier = (log_mass(tried[1:-1].clip(least, most)) > bar) | (tried[1:-1] == inner)
        place = likelier.sum(axis=0)[None]
        inner, outer = np.take_along_axis(tried, np.concatenate([place, place + 1]), axis=0)
    return outer


def conditional_odds_ratio(k0: Floats, n0: Floats, k1: Floats, n1: Floats, tail: float) -> Floats:
    """The conditional maximum-likelihood estimate and the ends of its exact interval, as three rows."""
    cells = np.array([k1, n0 - k0, n1 - k1, k0])
    se = np.sqrt((1 / (cells + 0.5)).sum(axis=0))
    # Under each of the three odds ratios all the mass lies within this reach of the count observed.
    reach = np.minimum(np.ceil((10 + 2 * abs(special.ndtri(tail))) * (1 / se + 2)), np.minimum(n0, n1))
    start = np.array([1, 1, -1, -1]) @ np.log(cells + 0.5) + np.outer([0, 1, -1], special.ndtri(tail) * se)
    found, sizes = np.empty((3, len(k0))), np.ceil(np.log2(reach + 1))
    for size in set(sizes.tolist()):  # tables of like size go together
        alike, together = np.flatnonzero(sizes == size), max(_CELLS // int(8 * 2**size), 1)
        for part in (alike[first : first + together] for first in range(0, len(alike), together)):
            found[:, part] = _tilt(cells[:, part, None], int(reach[part].max()), start[:, part], se[part], tail)
    at_least, at_most = cells[:2].min(axis=0) == 0, cells[2:].min(axis=0) == 0
    found[:2, at_least], found[::2, at_most] = 0, np.inf
    found[0, at_least & at_most] = np.nan
    return found


def _tilt(cells: Floats, reach: int, log_odds: Floats, se: Floats, tail: float) -> Floats:
    """Newton's method for the odds ratios under which the count is the mean, and is just in each tail."""
    shift = np.arange(-reach, reach + 1.0)
    moved = cells + np.array([1, 1, -1, -1])[:, None, None] * shift
    log_mass = np.where(moved.min(axis=0) < 0, -np.inf, -special.gammaln(np.maximum(moved, 0) + 1).sum(axis=0))
    tails = np.array([shift > -np.inf, shift >= 0, shift <= 0])[:, None]
    # At an end of the support there is no root, and the caller gives 0 or infinity.
    least, most = log_mass[:, reach - 1] == -np.inf, log_mass[:, (reach + 1) % len(shift)] == -np.inf
    rootless = np.array([least | most, least, most])
    for _ in range(60):
        logs = log_mass + log_odds[..., None] * shift
        mass = np.exp(logs - logs.max(axis=-1, keepdims=True))
        mass /= mass.sum(axis=-1, keepdims=True)
        mean, inside = mass @ shift, mass * tails
        share = inside.sum(axis=-1)
        step = np.log(share / tail) / (inside @ shift / share - mean)
        step[0] = mean[0] / (mass[0] @ shift**2 - mean[0] ** 2)
        step[rootless] = 0
        log_odds = log_odds - np.minimum(np.maximum(step, -se), se)
        if not np.count_nonzero(np.abs(step) > 1e-6 * se):
            break
    return np.exp(log_odds)
