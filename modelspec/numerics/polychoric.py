"""The correlation of two normal variables that are seen only as cut into levels."""

from typing import NamedTuple

import numpy as np
from scipy import special

from modelspec.arrays import Floats, Rows

MOST = 0.9999  # the largest correlation reported, as in R's polycor
_FAR = 10.0  # a cut at infinity
_LEAST = 1e-15  # a cell's chance is a difference of four numbers near 1, and below this it is noise


class Polychoric(NamedTuple):
    estimate: Floats
    se: Floats  # with the cuts taken as known
    deviance: Floats  # against a correlation of 0


def bivariate_normal(h: Floats, k: Floats, rho: Floats) -> Floats:
    """P(X <= h, Y <= k), by Owen's (1956) T function."""
    h, k, root = np.where(h == 0, 1e-100, h), np.where(k == 0, 1e-100, k), np.sqrt(1 - rho * rho)
    wedges = special.owens_t(h, (k / h - rho) / root) + special.owens_t(k, (h / k - rho) / root)
    return (special.ndtr(h) + special.ndtr(k) - (h * k < 0)) / 2 - wedges


def polychoric(counts: Floats) -> Polychoric:
    """Olsson's (1979) two steps on (tables, rows, columns): cuts from the margins, then maximum likelihood."""
    h, k = _cuts(counts.sum(axis=2))[:, :, None], _cuts(counts.sum(axis=1))[:, None, :]

    def by_cell(corners: Floats) -> Floats:
        return np.diff(np.diff(corners, axis=1), axis=2)

    def at(rho: Floats, which: Rows) -> tuple[Floats, Floats, Floats]:
        """The log-likelihood, its slope and the information."""
        a, b, n, rho = h[which], k[which], counts[which], rho[:, None, None]
        rest, form = 1 - rho * rho, a * a - 2 * rho * a * b + b * b
        density = np.exp(-form / (2 * rest)) / (2 * np.pi * np.sqrt(rest))
        chance = by_cell(bivariate_normal(a, b, rho))
        lost, chance = chance < _LEAST, np.maximum(chance, _LEAST)
        slope = np.where(lost, -rho * 1e9, by_cell(density) / chance)  # a case in so unlikely a cell: rho is too strong
        bend = by_cell(density * (rho + a * b - rho * form / rest) / rest) / chance
        parts = np.log(chance), slope, np.where(lost, 0, slope * slope - bend)
        return tuple((n * part).sum(axis=(1, 2)) for part in parts)

    # With no discordant pair of cases, or no concordant one, the likelihood rises all the way to the bound.
    before = counts[:, :-1].cumsum(axis=1)
    concordant = (counts[:, 1:, 1:] * before.cumsum(axis=2)[..., :-1]).any(axis=(1, 2))
    discordant = (counts[:, 1:, :-1] * before[..., :0:-1].cumsum(axis=2)[..., ::-1]).any(axis=(1, 2))
    rho, active = MOST * (concordant * 1.0 - discordant), np.flatnonzero(concordant & discordant)
    low, high = np.full(len(active), -MOST), np.full(len(active), MOST)
    for _ in range(60):  # Newton's method, and bisection where it would leave the bracket
        if len(active) == 0:
            break
        now = rho[active]
        _, slope, information = at(now, active)
        low, high = np.where(slope > 0, now, low), np.where(slope > 0, high, now)
        newton = now + slope / information
        rho[active] = np.where((information > 0) & (low <= newton) & (newton <= high), newton, (low + high) / 2)
        moving = np.abs(rho[active] - now) > 1e-10
        active, low, high = active[moving], low[moving], high[moving]
    fit, _, information = at(rho, slice(None))
    deviance = 2 * np.maximum(fit - at(0 * rho, slice(None))[0], 0)
    se = np.where(np.abs(rho) < MOST - 1e-8, 1 / np.sqrt(information), np.nan)
    return Polychoric(np.where(concordant | discordant, rho, np.nan), se, deviance)


def _cuts(totals: Floats) -> Floats:
    below = np.pad(totals, [(0, 0), (1, 0)]).cumsum(axis=1)
    return special.ndtri(below / below[:, -1:]).clip(-_FAR, _FAR)  # type: ignore[no-any-return]
