"""Likelihood-ratio tests of single coefficients, and the profile intervals that invert them."""

from dataclasses import dataclass, field, replace

import numpy as np

from modelspec.arrays import Floats
from modelspec.numerics.likelihood.newton import Likelihood, Maximum

_PATIENCE = 30  # failed fits in one search, as happen where a link cannot reach the value


@dataclass
class Profile:
    """The deviance with `row @ point` held at a value, and all else free."""

    likelihood: Likelihood
    best: Maximum
    row: Floats
    dispersion: float = 1.0
    known: dict[float, Maximum] = field(default_factory=dict)  # each fit starts from the nearest of these
    failures: int = 0

    def __post_init__(self) -> None:
        self.estimate = float(self.row @ self.best.point)
        self.known[self.estimate] = self.best

    def distance(self, value: float) -> float:
        """The root of the likelihood-ratio statistic; NaN where the model cannot be fitted."""
        fit = self._at(value)
        return float(np.sqrt(max(fit.deviance - self.best.deviance, 0) / self.dispersion)) if fit.converged else np.nan

    def _at(self, value: float, depth: int = 4) -> Maximum:
        if value in self.known:
            return self.known[value]
        if self.failures > _PATIENCE:
            return replace(self.best, converged=False)
        nearest = min(self.known, key=lambda each: abs(each - value))
        fit = self.likelihood.held(self.known[nearest], self.row[None], np.array([value]))
        if not fit.converged and self.best.escape:  # from so far out, a leap lands where all is flat
            origin = Maximum(np.zeros_like(self.row), np.nan, self.best.escape.first)
            fit = self.likelihood.held(origin, self.row[None], np.array([value]))
        if fit.converged:
            self.known[value] = fit
            return fit
        self.failures += 1
        if depth and self._at((nearest + value) / 2, depth - 1).converged:  # it was too long a leap
            return self._at(value, depth - 1)
        return fit

    def bound(self, critical: float, stride: float) -> float:
        """Where the distance reaches `critical`, sought in doubling strides; infinite if the profile stays flat."""
        from scipy.optimize import brentq

        inside, self.failures = self.estimate, 0
        for count in range(40):
            distance = self.distance(outside := inside + stride)
            if distance >= critical:
                try:
                    return float(
                        brentq(lambda v: self.distance(v) - critical, inside, outside, xtol=1e-9 * abs(stride))
                    )
                except ValueError:  # a fit between them failed
                    return np.nan
            if count >= 5 and distance < 1e-3 * critical:
                return float(np.copysign(np.inf, stride))
            inside, stride = (inside, stride / 2) if np.isnan(distance) else (outside, 2 * stride)
        return np.nan
