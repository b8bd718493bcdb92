"""Maximum likelihood by Newton's method or Fisher scoring, for any model that can sum its score and information.

Where the likelihood has no maximum (separation), the deviance still settles, but each step divides the information
along the escaping directions by about e. So a parameter is infinite if its variance keeps growing once the deviance has
stopped falling. That test needs no scale, no threshold on the coefficients, and no further pass over the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt

import numpy as np

from modelspec.arrays import Floats, Mask

_STEPS = 200
_HALVINGS = 50
_RIDGE = 1e-14  # of the diagonal; added only to information that is singular to working precision
_GROWTH = 1.3  # of a variance in one step, past which it is not settling


@dataclass(frozen=True, slots=True)
class Sums:
    """A pass over some rows. The score and information are those of minus half the deviance."""

    deviance: float
    score: Floats
    information: Floats

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.deviance + other.deviance, self.score + other.score, self.information + other.information)


@dataclass(frozen=True)
class Maximum:
    point: Floats  # without a maximum, so far along the way to it that the deviance is at its limit
    deviance: float
    root: Floats  # root root' is the inverse of the information
    steps: int
    converged: bool = True
    earlier: Floats | None = None  # without a maximum, the root of one step before

    def infinite(self, transform: Callable[[Floats], Floats]) -> Mask:
        """Which of some linear functions of the parameters have no finite estimate."""
        if self.earlier is None:
            return np.zeros(len(transform(self.point)), dtype=bool)
        now, before = transform(self.root), transform(self.earlier)
        return np.vecdot(now, now) > _GROWTH * np.vecdot(before, before)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Likelihood:
    evaluate: Callable[[Floats], Sums]
    size: float  # of the terms in the deviance, of which its rounding error is a share
    unit: float = 1.0  # the deviance that one standard error costs, roughly

    def maximise(self, start: Floats, fixed: Floats | None = None, at: Sums | None = None) -> Maximum:
        """`fixed` holds rows A such that A point stays as it is at the start. `at` is the pass there, if it is made."""
        point, now = start, at or self.evaluate(start)
        before, last_gain, last_variances = now, np.inf, None
        for steps in range(1, _STEPS + 1):
            if not np.isfinite(now.deviance):
                break
            root, variances, ridged = _steady_root(now.information)
            effects = now.score @ root
            if fixed is not None:
                barred = np.linalg.qr((fixed @ root).T)[0]
                effects -= barred @ (effects @ barred)
            step, gain = root @ effects, float(effects @ effects)

            change = np.inf if last_variances is None else float(np.abs(variances / last_variances - 1).max())
            flat = gain < 1e-12 * self.size and (gain < 1e-8 * self.unit or ridged)
            if flat and (ridged or (_GROWTH - 1 < change < np.inf and gain > 1e-3 * last_gain)):
                earlier = inverse_root(before.information, 10 * _RIDGE * ridged)
                return Maximum(point, now.deviance - gain, root, steps, earlier=earlier)
            # What is left after this step, in standard errors, and in the variances, judged by the rate so far.
            rate = sqrt(gain / last_gain) if last_variances is not None else 1
            left = rate * max(sqrt(gain / self.unit), min(change, 1) / 10 if last_variances is not None else 0)
            if (left < 2e-8 and gain < 1e-6 * self.unit) or (flat and gain >= last_gain):
                return Maximum(point + step, now.deviance - gain, root, steps)

            for _ in range(_HALVINGS):
                trial = self.evaluate(point + step)
                if trial.deviance <= now.deviance - 1e-4 * float(now.score @ step) + 1e-13 * self.size:
                    break
                step = step / 2
            else:
                break
            point, before, now, last_gain, last_variances = point + step, now, trial, gain, variances
        return Maximum(point, now.deviance, np.zeros_like(now.information), steps, converged=False)

    def held(self, near: Maximum, rows: Floats, values: Floats) -> Maximum:
        """The maximum among points with `rows @ point == values`, sought from another one."""
        move = np.linalg.lstsq(rows @ near.root, values - rows @ near.point)[0]
        return self.maximise(near.point + near.root @ move, rows)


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
        return np.linalg.inv(lower.T / scale) / scale[:, None]  # type: ignore[no-any-return]
    from scipy.linalg.lapack import dtrtri  # a sixth of the work, which pays for the import

    return dtrtri(lower.T, overwrite_c=True)[0]  # type: ignore[no-any-return]


def inflation(information: Floats, root: Floats) -> float:
    """By what factor collinearity multiplies a variance, and rounding errors, at most."""
    return float((np.vecdot(root, root) * information.diagonal()).max())


def _steady_root(information: Floats) -> tuple[Floats, Floats, bool]:
    """The root, the variances, and whether they needed a ridge."""
    for ridge in (0, _RIDGE, 1e2 * _RIDGE, 1e4 * _RIDGE):
        root = inverse_root(information, ridge)
        variances = np.vecdot(root, root)
        if (variances * information.diagonal()).max() < (np.inf if ridge else 1 / _RIDGE):
            break
    return root, variances, ridge > 0
