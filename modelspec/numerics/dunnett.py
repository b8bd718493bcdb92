"""Dunnett's distribution, the largest of several t statistics that share a control, by quadrature rather than draws."""

from functools import lru_cache, partial

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.numerics import studentized

Ratios = tuple[float, ...]  # each group's size over the control's, ascending


def dunnett_p(t: Floats, ratios: Ratios, df: float, two_sided: bool) -> Floats:
    """P(max T > t), or P(max |T| > |t|)."""
    p = studentized.survival(_tail(ratios, two_sided, 1), np.abs(t), df)
    if not two_sided and (t < 0).any():
        p[t < 0] = studentized.survival(_tail(ratios, False, -1), -t[t < 0], df)
    return p


def dunnett_critical(p: float, ratios: Ratios, df: float, two_sided: bool) -> float:
    if not two_sided and p >= 0.5:  # it may then be negative
        from scipy.optimize import brentq

        return float(brentq(lambda t: dunnett_p(np.array([t]), ratios, df, False)[0] - p, -1e9, 1e9, maxiter=500))
    bonferroni = -special.stdtrit([df], p / (len(ratios) * (1 + two_sided)))
    return float(studentized.critical(_tail(ratios, two_sided, 1), np.array([p]), np.array([df]), bonferroni)[0])


@lru_cache(maxsize=64)
def _tail(ratios: Ratios, two_sided: bool, sign: int) -> studentized.Tail:
    return studentized.tabulate(partial(_log_tail, ratios, two_sided, sign), len(ratios) + 1)


def _log_tail(ratios: Ratios, two_sided: bool, sign: int, w: Floats) -> Floats:
    """Given the control's error z, the statistics are independent, with means `shared` z and SDs `own`."""
    distinct, counts = np.unique(ratios, return_counts=True)
    shared, own = np.sqrt(distinct / (1 + distinct)), np.sqrt(1 / (1 + distinct))
    step, w = max(0.6 * own.min() / np.sqrt(1 + np.log(len(ratios))), 0.002), sign * w[:, None]
    first = np.floor((shared[0] * w.clip(0) - 8) / step)
    z = step * (first + np.arange((16 + (shared[-1] - shared[0]) * max(w.max(), 0)) / step + 1))
    none_beyond, expected = np.zeros(z.shape), np.full(z.shape, -np.inf)  # both as logs
    with np.errstate(divide="ignore"):
        for slope, sd, count in zip(shared, own, counts, strict=True):
            beyond = special.log_ndtr((slope * z - w) / sd)
            if two_sided:
                beyond = np.minimum(np.logaddexp(beyond, special.log_ndtr((-slope * z - w) / sd)), 0)
            none_beyond += count * np.log1p(-np.exp(beyond))
            expected = np.logaddexp(expected, beyond + np.log(count))
        any_beyond = np.where(expected < -40, expected, np.log(-np.expm1(none_beyond)))
    weights = 1 + np.sign(z) if two_sided else 1  # the integrand is then even
    return special.logsumexp(any_beyond - z * z / 2, axis=1, b=weights * step / np.sqrt(2 * np.pi))
