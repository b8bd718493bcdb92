"""Continuous distributions that have all their moments."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from modelspec.errors import DataError
from modelspec.numerics.distributions.law import POSITIVE, Expansion, Law, Sample, Support, trigamma
from modelspec.numerics.stirling import SERIES_FROM, log_gamma_peak


@dataclass(frozen=True)
class Normal(Law):
    name, free = "normal", ("mean",)

    mean: float
    sd: float

    def log_density(self, x: Any) -> Any:
        return -0.5 * np.square((x - self.mean) / self.sd) - np.log(self.sd * np.sqrt(2 * np.pi))

    def below(self, x: Any) -> Any:
        return special.ndtr((x - self.mean) / self.sd)

    def above(self, x: Any) -> Any:
        return special.ndtr((self.mean - x) / self.sd)

    def quantile(self, p: Any) -> Any:
        return self.mean + self.sd * special.ndtri(p)

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        return cls(mean, np.sqrt(variance))

    @classmethod
    def by_likelihood(cls, sample: Sample) -> Self:
        return cls.start(sample)

    def information(self, sample: Sample) -> Any:
        return np.diag([1, 2]) / self.sd**2


@dataclass(frozen=True)
class Lognormal(Law):
    name, support, free = "lognormal", POSITIVE, ("meanlog",)

    meanlog: float
    sdlog: float

    @property
    def _of_logs(self) -> Normal:
        return Normal(self.meanlog, self.sdlog)

    def log_density(self, x: Any) -> Any:
        logs = np.log(x)
        return np.where(x > 0, self._of_logs.log_density(logs) - logs, -np.inf)

    def below(self, x: Any) -> Any:
        return self._of_logs.below(np.log(x))

    def above(self, x: Any) -> Any:
        return self._of_logs.above(np.log(x))

    def quantile(self, p: Any) -> Any:
        return np.exp(self._of_logs.quantile(p))

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        spread = np.log1p(variance / mean**2)
        return cls(np.log(mean) - spread / 2, np.sqrt(spread))

    @classmethod
    def by_likelihood(cls, sample: Sample) -> Self:
        return cls(sample.logs.mean, np.sqrt(sample.logs.variance))

    def information(self, sample: Sample) -> Any:
        return self._of_logs.information(sample)


@dataclass(frozen=True)
class Exponential(Law):
    name, support = "exponential", Support("numbers from 0", 0, closed=True)

    rate: float

    def log_density(self, x: Any) -> Any:
        return np.log(self.rate) - self.rate * x

    def below(self, x: Any) -> Any:
        return -np.expm1(-self.rate * x)

    def above(self, x: Any) -> Any:
        return np.exp(-self.rate * x)

    def quantile(self, p: Any) -> Any:
        return -np.log1p(-p) / self.rate

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        if mean == 0:
            raise DataError("Every value is 0, so the rate is infinite.", "Check the data.")
        return cls(1 / mean)

    @classmethod
    def by_likelihood(cls, sample: Sample) -> Self:
        return cls.start(sample)

    def information(self, sample: Sample) -> Any:
        return self.rate**-2


def _peak_slopes(a: Any) -> tuple[Any, Any]:
    """The two derivatives of `log_gamma_peak`."""
    if a < SERIES_FROM:
        return np.log(a) - special.digamma(a), 1 / a - trigamma(a)
    u = 1 / a
    return u / 2 + u**2 / 12 - u**4 / 120 + u**6 / 252, -(u**2) / 2 - u**3 / 6 + u**5 / 30 - u**7 / 42


@dataclass(frozen=True)
class Gamma(Law):
    name, support = "gamma", POSITIVE

    shape: float
    rate: float

    def log_density(self, x: Any) -> Any:
        ratio, constant = (
            x * (self.rate / self.shape),
            log_gamma_peak(np.float64(self.shape)) + np.log(self.rate / self.shape),
        )
        return special.xlogy(self.shape - 1, ratio) - self.shape * (ratio - 1) + constant

    def below(self, x: Any) -> Any:
        return special.gammainc(self.shape, self.rate * x)

    def above(self, x: Any) -> Any:
        return special.gammaincc(self.shape, self.rate * x)

    def quantile(self, p: Any) -> Any:
        return special.gammaincinv(self.shape, p) / self.rate

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        return cls(mean**2 / variance, mean / variance)

    @classmethod
    def by_likelihood(cls, sample: Sample) -> Self:
        """The shape solves log a - digamma(a) = log(mean) - mean(log), by Minka's (2002) steps on 1 / a."""
        ratio = sample.values / sample.mean
        gap = sample.average(ratio - 1 - np.log(ratio))
        shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        for _ in range(6):
            before, (slope, curvature) = shape, _peak_slopes(shape)
            shape = 1 / (1 / shape + (slope - gap) / (shape**2 * curvature))
            if abs(shape - before) < 1e-9 * shape:  # the next step would be its square
                break
        return cls(shape, shape / sample.mean)

    def likelihood_se(self, sample: Sample) -> Any:
        """The information is inverted by hand, since it is all but singular for a large shape."""
        variance = -1 / _peak_slopes(self.shape)[1]
        return np.sqrt(np.array([variance, (variance + self.shape) * (self.rate / self.shape) ** 2]) / sample.n)


@dataclass(frozen=True)
class ChiSquared(Law):
    name, support = "chisq", POSITIVE

    df: float

    @property
    def _gamma(self) -> Gamma:
        return Gamma(self.df / 2, 0.5)

    def log_density(self, x: Any) -> Any:
        return self._gamma.log_density(x)

    def below(self, x: Any) -> Any:
        return self._gamma.below(x)

    def above(self, x: Any) -> Any:
        return self._gamma.above(x)

    def quantile(self, p: Any) -> Any:
        return self._gamma.quantile(p)

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        return cls(mean)

    @classmethod
    def by_likelihood(cls, sample: Sample) -> Self:
        """Half the df is the inverse digamma of mean(log(x / 2)), from Minka's (2000) start."""
        target = sample.logs.mean - np.log(2)
        half = np.exp(target) + 0.5 if target >= -2.22 else -1 / (target + np.euler_gamma)
        for _ in range(6):
            half -= (special.digamma(half) - target) / trigamma(half)
        return cls(2 * half)

    def information(self, sample: Sample) -> Any:
        return trigamma(self.df / 2) / 4


@dataclass(frozen=True)
class Weibull(Law):
    name, support = "weibull", POSITIVE

    shape: float
    scale: float

    def log_density(self, x: Any) -> Any:
        ratio = x / self.scale
        return np.log(self.shape / self.scale) + special.xlogy(self.shape - 1, ratio) - ratio**self.shape

    def below(self, x: Any) -> Any:
        return -np.expm1(-((x / self.scale) ** self.shape))

    def above(self, x: Any) -> Any:
        return np.exp(-((x / self.scale) ** self.shape))

    def quantile(self, p: Any) -> Any:
        return self.scale * (-np.log1p(-p)) ** (1 / self.shape)

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        """With u = 1 / shape, log(1 + variance / mean^2) is log gamma(1 + 2u) - 2 log gamma(1 + u)."""
        target = np.log1p(variance / mean**2)
        u = np.sqrt(6 * target) / np.pi
        for _ in range(20 if u > 1e-5 else 0):  # below that the start is closer than rounding lets a step come
            miss = special.gammaln(1 + 2 * u) - 2 * special.gammaln(1 + u) - target
            u -= miss / (2 * (special.digamma(1 + 2 * u) - special.digamma(1 + u)))
        return cls(1 / u, mean / special.gamma(1 + u))

    @classmethod
    def start(cls, sample: Sample) -> Self:
        logs = sample.logs
        shape, top = np.pi / np.sqrt(6 * logs.variance), logs.values[-1]
        return cls(shape, np.exp(top) * sample.average(np.exp(shape * (logs.values - top))) ** (1 / shape))

    def expansion(self, sample: Sample) -> Expansion:
        k, scale = self.shape, self.scale
        z = k * (sample.logs.values - np.log(scale))
        powers = np.exp(z)
        mixed = powers * z
        mean_z, e, ze, zze = map(sample.average, (z, powers, mixed, mixed * z))
        cross = (1 - e - ze) / scale
        return Expansion(
            np.log(k) - sample.logs.mean + mean_z - e,
            [(1 + mean_z - ze) / k, k * (e - 1) / scale],
            [[(1 + zze) / k**2, cross], [cross, k * (k * e + e - 1) / scale**2]],
        )


@dataclass(frozen=True)
class Beta(Law):
    name, support = "beta", Support("numbers strictly between 0 and 1", 0, 1)

    shape1: float
    shape2: float

    def log_density(self, x: Any) -> Any:
        a, b = self.shape1, self.shape2
        return special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)

    def below(self, x: Any) -> Any:
        return special.betainc(self.shape1, self.shape2, x)

    def above(self, x: Any) -> Any:
        return special.betainc(self.shape2, self.shape1, 1 - x)

    def quantile(self, p: Any) -> Any:
        return special.betaincinv(self.shape1, self.shape2, p)

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        total = mean * (1 - mean) / variance - 1
        return cls(mean * total, (1 - mean) * total)

    def expansion(self, sample: Sample) -> Expansion:
        shapes, logs = self.theta, np.array([sample.logs.mean, sample.mean_log_complement])
        return Expansion(
            (shapes - 1) @ logs - special.betaln(*shapes),
            logs - special.digamma(shapes) + special.digamma(shapes.sum()),
            np.diag(trigamma(shapes)) - trigamma(shapes.sum()),
        )


@dataclass(frozen=True)
class Uniform(Law):
    name, free, regular = "uniform", ("min", "max"), False

    min: float
    max: float

    def log_density(self, x: Any) -> Any:
        return np.where((x >= self.min) & (x <= self.max), -np.log(self.max - self.min), -np.inf)

    def below(self, x: Any) -> Any:
        return np.clip((x - self.min) / (self.max - self.min), 0, 1)

    def above(self, x: Any) -> Any:
        return np.clip((self.max - x) / (self.max - self.min), 0, 1)

    def quantile(self, p: Any) -> Any:
        return self.min + p * (self.max - self.min)

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        return cls(mean - np.sqrt(3 * variance), mean + np.sqrt(3 * variance))

    @classmethod
    def by_likelihood(cls, sample: Sample) -> Self:
        return cls(sample.values[0], sample.values[-1])
