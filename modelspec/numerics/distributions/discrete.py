"""Distributions on whole numbers."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from modelspec.errors import DataError
from modelspec.numerics.distributions.law import COUNTS, Expansion, Law, Sample, Support, climb, trigamma


class Counting(Law):
    """From 0. Unless a subclass says otherwise, the likelihood is greatest where the mean is the sample's."""

    support = COUNTS

    def quantile(self, p: Any) -> Any:
        """By bisection."""
        low, high = np.full(np.shape(p), -1.0), np.ones(np.shape(p))
        while (short := (self.below(high) < p) & (high < 2**52)).any():
            high = np.where(short, 4 * high, high)
        while (high - low > 1).any():
            middle = np.ceil((low + high) / 2)
            reached = self.below(middle) >= p
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return high

    @classmethod
    def by_likelihood(cls, sample: Sample) -> Self:
        return cls.start(sample)


@dataclass(frozen=True)
class Binomial(Counting):
    name = "binomial"
    size: ClassVar[int] = 1

    prob: float

    @staticmethod
    def of_size(size: int) -> type["Binomial"]:
        support = Support(f"whole numbers from 0 to {size}", 0, size, closed=True, whole=True)
        return type("Binomial", (Binomial,), {"name": f"binomial({size})", "size": size, "support": support})

    def log_density(self, x: Any) -> Any:
        ways = -special.betaln(x + 1, self.size - x + 1) - np.log1p(self.size)
        return ways + special.xlogy(x, self.prob) + special.xlog1py(self.size - x, -self.prob)

    def below(self, x: Any) -> Any:
        return np.where(x < self.size, special.betaincc(x + 1, self.size - x, self.prob), 1)

    def above(self, x: Any) -> Any:
        return np.where(x < self.size, special.betainc(x + 1, self.size - x, self.prob), 0)

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        return cls(mean / cls.size)

    def information(self, sample: Sample) -> Any:
        return self.size / (self.prob * (1 - self.prob))


class Bernoulli(Binomial):
    name, support = "bernoulli", Support("0 or 1", 0, 1, closed=True, whole=True)


@dataclass(frozen=True)
class Poisson(Counting):
    name = "poisson"

    lambda_: float

    def log_density(self, x: Any) -> Any:
        return special.xlogy(x, self.lambda_) - self.lambda_ - special.gammaln(x + 1)

    def below(self, x: Any) -> Any:
        return special.pdtr(x, self.lambda_)

    def above(self, x: Any) -> Any:
        return special.pdtrc(x, self.lambda_)

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        return cls(mean)

    def information(self, sample: Sample) -> Any:
        return 1 / self.lambda_


@dataclass(frozen=True)
class Geometric(Counting):
    """The failures before the first success."""

    name = "geometric"

    prob: float

    def log_density(self, x: Any) -> Any:
        return np.log(self.prob) + special.xlog1py(x, -self.prob)

    def below(self, x: Any) -> Any:
        return -np.expm1(special.xlog1py(x + 1, -self.prob))

    def above(self, x: Any) -> Any:
        return np.exp(special.xlog1py(x + 1, -self.prob))

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        return cls(1 / (1 + mean))

    def information(self, sample: Sample) -> Any:
        return 1 / (self.prob**2 * (1 - self.prob))


def _not_dispersed() -> DataError:
    return DataError("The variance is no more than the mean, so the size of negbin is infinite.", "Use dist=poisson.")


@dataclass(frozen=True)
class NegativeBinomial(Counting):
    name = "negbin"

    size: float
    mu: float

    def log_density(self, x: Any) -> Any:
        size, mu = self.size, self.mu
        ways = -special.betaln(size, x + 1) - np.log(size + x)
        return ways - size * np.log1p(mu / size) - special.xlog1py(x, size / mu)

    def below(self, x: Any) -> Any:
        return special.betainc(self.size, x + 1, self.size / (self.size + self.mu))

    def above(self, x: Any) -> Any:
        return special.betaincc(self.size, x + 1, self.size / (self.size + self.mu))

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        if variance <= mean * (1 + 1e-12):
            raise _not_dispersed()
        return cls(mean**2 / (variance - mean), mean)

    @classmethod
    def by_likelihood(cls, sample: Sample) -> Self:
        return climb(cls.start(sample), sample)

    def expansion(self, sample: Sample) -> Expansion:
        size, mu, x = self.size, self.mu, sample.values
        total, gap = size + mu, mu - sample.mean
        score = sample.average(special.digamma(x + size) - special.digamma(size)) - np.log1p(mu / size) + gap / total
        bend = sample.average(trigamma(size) - trigamma(x + size)) - mu / (size * total) + gap / total**2
        return Expansion(
            sample.average(self.log_density(x)),
            [score, -size * gap / (mu * total)],
            [[bend, gap / total**2], [gap / total**2, sample.mean / mu**2 - (sample.mean + size) / total**2]],
        )


@dataclass(frozen=True)
class DiscreteUniform(Law):
    """Ends that are not whole, as moments give, count as the nearest that are."""

    name, support, free, regular = "discrete_uniform", Support("whole numbers", whole=True), ("min", "max"), False

    min: float
    max: float

    @property
    def _width(self) -> Any:
        return np.round(self.max) - np.round(self.min) + 1

    def log_density(self, x: Any) -> Any:
        return np.where((x >= np.round(self.min)) & (x <= np.round(self.max)), -np.log(self._width), -np.inf)

    def below(self, x: Any) -> Any:
        return np.clip((x - np.round(self.min) + 1) / self._width, 0, 1)

    def above(self, x: Any) -> Any:
        return np.clip((np.round(self.max) - x) / self._width, 0, 1)

    def quantile(self, p: Any) -> Any:
        return np.round(self.min) + np.maximum(np.ceil(p * self._width) - 1, 0)

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        half = (np.sqrt(12 * variance + 1) - 1) / 2
        return cls(mean - half, mean + half)

    @classmethod
    def by_likelihood(cls, sample: Sample) -> Self:
        return cls(sample.values[0], sample.values[-1])
