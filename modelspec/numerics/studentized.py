"""The tail of W / S, where W is a maximum of normal variables and S an independent estimate of their SD.

The log tail of W is tabulated once. The mean over log S is then a trapezoid sum about the integrand's own mode, which
converges geometrically and keeps its relative accuracy as far out as float64 goes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from modelspec.arrays import Floats
from modelspec.numerics.stirling import log_gamma_peak
from modelspec.values import frozen

_END, _PER_UNIT = 60, 128  # of the table; every tail has underflowed by its end
_DROP = 32  # the sum stops where the log integrand is this far below its peak
INFINITE_DF = 1e13  # more degrees of freedom than this change nothing
_BLOCK = 30_000  # nodes at a time, which stay in the processor's cache


@frozen
class Tail:
    """log P(W > w) on a grid from 0, with the differences that interpolate it."""

    differences: tuple[Floats, ...]
    hazard: Floats  # its slope against -log w
    sharpness: float  # bounds its curvature against log w, about the bulk of W

    def log(self, w: Floats) -> Floats:
        """Newton's cubic through the four nearest entries."""
        x = np.minimum(w, _END) * _PER_UNIT
        first = np.maximum(x - 1, 0).astype(np.intp)
        x -= first
        total: Floats = self.differences[3].take(first)
        for order in (2, 1, 0):
            total *= x - order
            total += self.differences[order].take(first)
        return total


def tabulate(log_tail: Callable[[Floats], Floats], members: int) -> Tail:
    """The more members the maximum has, the more abruptly its tail sets in."""
    grid = np.arange(_END * _PER_UNIT + 3) / _PER_UNIT
    x, degree = np.log1p(grid / 2), int(40 + 32 * np.log(members))
    # Against x, and over 1 + w^2 / 4, the log tail is smooth and bounded, so few integrals fix it.
    series = Chebyshev.interpolate(lambda x: log_tail(2 * np.expm1(x)) / (1 + np.expm1(x) ** 2), degree, (0, x[-1]))
    values = series(x) * (1 + grid * grid / 4)
    differences = tuple(np.diff(values, order) / special.factorial(order) for order in range(4))
    return Tail(differences, -differences[1] * grid[1:] * _PER_UNIT, 14 + 8 * np.log(members) ** 2)


def survival(tail: Tail, q: Any, df: Any) -> Floats:
    """P(W / S > q) for q from 0, where S^2 is chi-squared over its df."""
    q, df = np.broadcast_arrays(q, df)
    p, known = np.full(q.shape, np.nan), (q >= 0) & (df > 0)
    p[known] = np.exp(np.minimum(_integrate(tail, np.minimum(q[known], 1e300), df[known])[0], 0))
    return p


def critical(tail: Tail, p: Floats, df: Floats, start: Floats) -> Floats:
    """The q that has the tail p, for flat arrays.

    The log tail is concave in log q, so Newton's steps from a `start` above q approach it from that side alone.
    """
    q, target, active = start.astype(float), np.log(p), np.arange(len(p))
    for _ in range(60):
        log_p, hazard = _integrate(tail, q[active], df[active])
        step = np.minimum((log_p - target[active]) / np.maximum(hazard, 1e-12), 1)
        q[active] *= np.exp(step)
        if not len(active := active[np.abs(step) > 1e-6]):
            break
    return q


def scales(df: float, power: float) -> tuple[Floats, Floats]:
    """Nodes of log S and their log weights, for the mean of a function that rises no faster than S to this power."""
    df = min(df, INFINITE_DF)
    left, right = _reach(df)
    u = np.linspace(-np.minimum(left, 700), np.log1p(power / df) / 2 + right, 4000)
    return u, df * (u - np.expm1(2 * u) / 2) + np.log(2 * (u[1] - u[0])) + log_gamma_peak(np.float64(df / 2))


def _reach(df: Any) -> tuple[Floats, Floats]:
    """How far below 0, and above, the density of log S counts."""
    root = np.sqrt(_DROP / df)
    return root * (1 + root), np.log1p(2 * root * (1 + root)) / 2


def _integrate(tail: Tail, q: Floats, df: Floats) -> tuple[Floats, Floats]:
    """The log of the tail at q, and its slope against -log q."""
    df = np.minimum(df, INFINITE_DF)
    # On either side of its mode the integrand falls as fast as the density of log S does about 0.
    left, right = _reach(df)
    needed = (left + right) * np.sqrt(2 * df + tail.sharpness) / 0.65
    nodes = 2 ** np.ceil(np.log2(np.minimum(needed, _BLOCK)))
    start, step = _mode(tail, q, df) - left, (left + right) / nodes
    log_p, hazard = np.empty(len(q)), np.empty(len(q))
    for count in np.unique(nodes).astype(int).tolist():
        alike, rows = np.flatnonzero(nodes == count), _BLOCK // count + 1
        for at in (alike[first : first + rows] for first in range(0, len(alike), rows)):
            u = start[at] + step[at] * np.arange(count)[:, None]
            excess = np.expm1(2 * u)
            terms = tail.log(q[at] * np.exp(u)) + df[at] * (u - excess / 2)
            peak = terms.max(axis=0)
            terms = np.exp(terms - peak)
            total = terms.sum(axis=0)
            log_p[at], hazard[at] = peak + np.log(total), -df[at] * (terms * excess).sum(axis=0) / total
    return log_p + np.log(2 * step) + log_gamma_peak(df / 2), hazard


def _mode(tail: Tail, q: Floats, df: Floats) -> Floats:
    """By bisection, the log S at which the density of log S rises as fast as the tail falls."""
    width = np.log(np.hypot(1, (q + 1) / np.sqrt(df)))
    u: Floats = -width
    for _ in range(10):
        width = width / 2
        s = np.exp(u + width)
        u += width * (df * (1 - s * s) > tail.hazard.take((np.minimum(q * s, _END) * _PER_UNIT).astype(np.intp)))
    return u
