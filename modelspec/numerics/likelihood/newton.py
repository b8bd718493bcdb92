"""Maximum likelihood by Newton's method or Fisher scoring, for any model that can sum its score and information.

Where the likelihood has no maximum (separation), the deviance still settles, but each step divides the information
along the escaping directions by about e. So a parameter is infinite if its variance keeps growing once the deviance has
stopped falling. That test needs no scale, no threshold on the coefficients, and no further pass over the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import sqrt
from typing import NamedTuple

import numpy as np

from modelspec.arrays import Floats, Mask
from modelspec.values import frozen

_STEPS = 200
_SCORING = 10  # steps, after which Newton's own method takes over
_HALVINGS = 50
_RIDGE = 1e-14  # of the diagonal; added only to information that is singular to working precision
_GROWTH = 1.3  # of a variance in one step, past which it is not settling
_LOST = 1e9  # growth of a variance since the start, past which rounding hides whether it still grows


@dataclass(frozen=True, slots=True)
class Sums:
    """A pass over some rows. The score and information are those of minus half the deviance."""

    deviance: float
    score: Floats
    information: Floats

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.deviance + other.deviance, self.score + other.score, self.information + other.information)


class Escape(NamedTuple):
    """Roots of the inverse information on the way to infinity: at the start, and at the last two steps."""

    first: Floats
    before: Floats
    last: Floats


@frozen
class Maximum:
    point: Floats  # without a maximum, so far along the way to it that the deviance is at its limit
    deviance: float
    root: Floats  # root root' is the inverse of the information
    converged: bool = True
    escape: Escape | None = None  # where there is no maximum

    def infinite(self, transform: Callable[[Floats], Floats]) -> Mask:
        """Which of some linear functions of the parameters have no finite estimate."""
        if self.escape is None:
            return np.zeros(len(transform(self.point)), dtype=bool)
        first, before, last = (np.vecdot(root, root) for root in map(transform, self.escape))
        return (last > _GROWTH * before) | (last > _LOST * first)  # type: ignore[no-any-return]


@frozen
class Likelihood:
    evaluate: Callable[[Floats], Sums]
    size: float  # of the terms in the deviance, of which its rounding error is a share
    unit: float = 1.0  # the deviance that one standard error costs, roughly
    observed: Callable[[Floats], Sums] | None = None  # with the true curvature, where `evaluate` has the expected

    def maximise(self, start: Floats, fixed: Floats | None = None, at: Sums | None = None) -> Maximum:
        """`fixed` holds rows A such that A point stays as it is at the start. `at` is the pass there, if it is made."""
        best = self._climb(self.evaluate, start, fixed, at, _SCORING if self.observed else _STEPS)
        if best.converged or self.observed is None:
            return best
        # Scoring has cheaper passes, but in small samples it can crawl or swing from side to side.
        best = self._climb(self._curved, best.point, fixed, None, _STEPS, best.root)
        return replace(best, root=_steady_root(self.evaluate(best.point).information)[0]) if best.converged else best

    def _curved(self, point: Floats) -> Sums:
        assert self.observed
        sums = self.observed(point)
        return sums if np.isfinite(inverse_root(sums.information, 1e2 * _RIDGE)).all() else self.evaluate(point)

    def _climb(
        self,
        evaluate: Callable[[Floats], Sums],
        point: Floats,
        fixed: Floats | None,
        at: Sums | None,
        steps: int,
        first: Floats | None = None,
    ) -> Maximum:
        """A climb that fails gives the point that it reached, and the first root."""
        now = before = at or evaluate(point)
        last_gain, last_variances = np.inf, None
        for _ in range(steps if np.isfinite(now.deviance) else 0):
            root, variances, ridge = _steady_root(now.information)
            first, effects = root if first is None else first, now.score @ root
            if fixed is not None:
                effects -= _least_move(fixed @ root, fixed @ root @ effects)
            step, gain = root @ effects, float(effects @ effects)
            if not np.isfinite(gain):
                break

            change = 0.0 if last_variances is None else float(np.abs(variances / last_variances - 1).max())
            pace = 1.0 if last_variances is None else gain / max(last_gain, 1e-300)
            flat = gain < min(1e-12 * self.size, 1e-8 * self.unit)
            stuck = ridge and gain < max(1e-12 * self.size, (1e-5 if pace > 0.8 else 1e-8) * self.unit)
            if stuck or (flat and change > _GROWTH - 1 and pace > 1e-3):
                escape = Escape(first, inverse_root(before.information, 10 * ridge), root)
                return Maximum(point, now.deviance - gain, root, escape=escape)
            # What this step will leave, in standard errors and in the variances, judged by the pace so far.
            left = sqrt(pace) * max(sqrt(gain / self.unit), change / 10)
            if (left < 2e-8 and gain < 1e-6 * self.unit) or (flat and gain >= last_gain):
                return Maximum(point + step, now.deviance - gain, root)

            for _ in range(_HALVINGS):
                trial = evaluate(point + step)
                if trial.deviance <= now.deviance - 0.1 * float(now.score @ step) + 1e-13 * self.size:
                    break
                step = step / 2
            else:
                break
            point, before, now, last_gain, last_variances = point + step, now, trial, gain, variances
        return Maximum(point, now.deviance, now.information if first is None else first, converged=False)

    def held(self, near: Maximum, rows: Floats, values: Floats) -> Maximum:
        """The maximum among points with `rows @ point == values`, sought from another one."""
        move = _least_move(rows @ near.root, values - rows @ near.point)
        return self.maximise(near.point + near.root @ move, rows)


def _least_move(rows: Floats, gaps: Floats) -> Floats:
    """The shortest x with `rows @ x == gaps`. QR would leak rounding errors into directions whose scale is vast."""
    if len(rows) == 1:
        return rows[0] * (gaps[0] / (rows[0] @ rows[0]))  # type: ignore[no-any-return]
    root = inverse_root(rows @ rows.T)
    return root @ (gaps @ root) @ rows


def inverse_root(information: Floats, ridge: float = 0.0) -> Floats:
    """An upper triangle R with R R' the inverse; NaN if there is none."""
    if ridge:
        information = information + np.diag(ridge * information.diagonal() + 1e-200)
    try:
        lower = np.linalg.cholesky(information)
    except np.linalg.LinAlgError:
        return np.full_like(information, np.nan)
    if len(lower) < 200:
        scale = lower.diagonal()
        return np.linalg.inv(lower.T / scale) / scale[:, None]
    from scipy.linalg.lapack import dtrtri  # a sixth of the work, which pays for the import

    return dtrtri(lower.T, overwrite_c=True)[0]  # type: ignore[no-any-return]


def inflation(information: Floats, root: Floats) -> float:
    """By what factor collinearity multiplies a variance, and rounding errors, at most."""
    return float((np.vecdot(root, root) * information.diagonal()).max())


def _steady_root(information: Floats) -> tuple[Floats, Floats, float]:
    """The root, the variances, and the ridge that they needed."""
    for ridge in (0, _RIDGE, 1e2 * _RIDGE, 1e4 * _RIDGE):
        root = inverse_root(information, ridge)
        variances = np.vecdot(root, root)
        if (variances * information.diagonal()).max() < (np.inf if ridge else 1 / _RIDGE):
            break
    return root, variances, ridge
