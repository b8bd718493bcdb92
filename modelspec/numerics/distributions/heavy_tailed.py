"""Continuous distributions whose tails fall as a power."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from modelspec.errors import DataError
from modelspec.numerics.distributions.law import POSITIVE, Expansion, Law, Sample, trigamma

_MOST_DF = 1e4  # past this the likelihood is flat but for rounding


def _too_light() -> DataError:
    return DataError("The tails are no heavier than the normal's, so the df of t are infinite.", "Use dist=normal.")


def _middle(sample: Sample) -> tuple[Any, Any]:
    """The median, and half the range of the quartiles, or the SD if they are tied."""
    lower, median, upper = sample.quantile([0.25, 0.5, 0.75])
    return median, (upper - lower) / 2 or np.sqrt(sample.variance)


@dataclass(frozen=True)
class T(Law):
    """Moved and scaled, as in R's `MASS::fitdistr`."""

    name, free = "t", ("location",)

    location: float
    scale: float
    df: float

    def _constant(self) -> Any:
        return -special.betaln(self.df / 2, 0.5) - np.log(self.scale * np.sqrt(self.df))

    def log_density(self, x: Any) -> Any:
        return self._constant() - (self.df + 1) / 2 * np.log1p(np.square((x - self.location) / self.scale) / self.df)

    def below(self, x: Any) -> Any:
        return special.stdtr(self.df, (x - self.location) / self.scale)

    def above(self, x: Any) -> Any:
        return special.stdtr(self.df, (self.location - x) / self.scale)

    def quantile(self, p: Any) -> Any:
        return self.location + self.scale * special.stdtrit(self.df, p)

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        if kurtosis <= 0:
            raise _too_light()
        df = 4 + 6 / kurtosis
        return cls(mean, np.sqrt(variance * (df - 2) / df), df)

    @classmethod
    def start(cls, sample: Sample) -> Self:
        median, spread = _middle(sample)
        return cls(median, spread / 0.74, 4)

    def expansion(self, sample: Sample) -> Expansion:
        df, scale, k = self.df, self.scale, self.df + 1
        if df > _MOST_DF:
            raise _too_light()
        z = (sample.values - self.location) / scale
        squares = z * z
        inverse = 1 / (df + squares)
        odd, even = z * inverse, squares * inverse
        logs, u, a, b = map(sample.average, (np.log1p(squares / df), inverse, odd, even))
        au, bu, ab, bb = map(sample.average, (odd * inverse, even * inverse, odd * even, even * even))
        location_scale, location_df, scale_df = 2 * k * (a - ab) / scale**2, (k * au - a) / scale, (k * bu - b) / scale
        score_df = (special.digamma(k / 2) - special.digamma(df / 2) - logs + (k * b - 1) / df) / 2
        df_df = (trigamma(df / 2) - trigamma(k / 2)) / 4 - ((1 - b) / df + b - k * bu) / (2 * df)
        return Expansion(
            self._constant() - k / 2 * logs,
            np.array([k * a / scale, (k * b - 1) / scale, score_df]),
            np.array(
                [
                    [k * (u - 2 * bu) / scale**2, location_scale, location_df],
                    [location_scale, (k * (3 * b - 2 * bb) - 1) / scale**2, scale_df],
                    [location_df, scale_df, df_df],
                ]
            ),
        )


@dataclass(frozen=True)
class StandardT(Law):
    """At 0 with scale 1, as in R's `dt`."""

    name = "standard_t"

    df: float

    def log_density(self, x: Any) -> Any:
        return T(0, 1, self.df).log_density(x)

    def below(self, x: Any) -> Any:
        return special.stdtr(self.df, x)

    def above(self, x: Any) -> Any:
        return special.stdtr(self.df, -x)

    def quantile(self, p: Any) -> Any:
        return special.stdtrit(self.df, p)

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        if (square := variance + mean**2) <= 1:
            raise _too_light()
        return cls(2 * square / (square - 1))

    @classmethod
    def start(cls, sample: Sample) -> Self:
        return cls(4)

    def expansion(self, sample: Sample) -> Expansion:
        value, score, information = T(0, 1, self.df).expansion(sample)
        return Expansion(value, score[2:], information[2:, 2:])


@dataclass(frozen=True)
class Cauchy(Law):
    name, free = "cauchy", ("location",)

    location: float
    scale: float

    def log_density(self, x: Any) -> Any:
        return T(self.location, self.scale, 1).log_density(x)

    def below(self, x: Any) -> Any:
        return np.arctan2(self.scale, self.location - x) / np.pi

    def above(self, x: Any) -> Any:
        return np.arctan2(self.scale, x - self.location) / np.pi

    def quantile(self, p: Any) -> Any:
        return self.location + self.scale * np.tan(np.pi * (p - 0.5))

    @classmethod
    def start(cls, sample: Sample) -> Self:
        if 2 * sample.counts.max() >= sample.n:  # Copas (1975)
            cause = "One value is half the sample or more, so the cauchy likelihood has no single maximum."
            raise DataError(cause, "Try another distribution.")
        return cls(*_middle(sample))

    def expansion(self, sample: Sample) -> Expansion:
        value, score, information = T(self.location, self.scale, 1).expansion(sample)
        return Expansion(value, score[:2], information[:2, :2])


@dataclass(frozen=True)
class F(Law):
    name, support = "f", POSITIVE

    df1: float
    df2: float

    def log_density(self, x: Any) -> Any:
        a, b = self.df1 / 2, self.df2 / 2
        return special.xlogy(a - 1, x) + a * np.log(a / b) - (a + b) * np.log1p(a / b * x) - special.betaln(a, b)

    def below(self, x: Any) -> Any:
        return special.fdtr(self.df1, self.df2, x)

    def above(self, x: Any) -> Any:
        return special.fdtrc(self.df1, self.df2, x)

    def quantile(self, p: Any) -> Any:
        return special.fdtri(self.df1, self.df2, p)

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        excess = variance * (2 - mean) - mean**2 * (mean - 1)
        if not (1 < mean < 2 and excess > 0):
            cause = "No F distribution has this mean and variance: its mean is from 1 to 2 where it has a variance."
            raise DataError(cause, "Use by=likelihood.")
        return cls(2 * mean**2 / excess, 2 * mean / (mean - 1))

    @classmethod
    def start(cls, sample: Sample) -> Self:
        """The variance of log F is near 2 / df1 + 2 / df2."""
        df = min(1 + 4 / sample.logs.variance, _MOST_DF / 2)
        return cls(df, df)

    def expansion(self, sample: Sample) -> Expansion:
        a, b, total = self.df1, self.df2, self.df1 + self.df2
        if max(a, b) > _MOST_DF:
            cause = f"The likelihood of F keeps rising as {'df1' if a > b else 'df2'} grows, so it has no estimate."
            raise DataError(cause, "Try dist=gamma, or dist=lognormal.")
        inverse = 1 / (b + a * sample.values)
        ratio = sample.values * inverse
        logs, mean_log = sample.average(np.log1p(a / b * sample.values)), sample.logs.mean
        r, y, rr, ry, yy = map(sample.average, (inverse, ratio, inverse**2, inverse * ratio, ratio**2))
        shared, bend = 1 - logs + special.digamma(total / 2), trigamma(total / 2) / 2
        score = [np.log(a / b) + mean_log - total * y - special.digamma(a / 2), -total * r - special.digamma(b / 2)]
        cross = r + y - total * ry - bend
        own = trigamma(self.theta / 2) / 2 - bend - 1 / self.theta + [2 * y - total * yy, 2 * r - total * rr]
        return Expansion(
            (a / 2 - 1) * mean_log + a / 2 * np.log(a / b) - total / 2 * logs - special.betaln(a / 2, b / 2),
            (np.array(score) + shared) / 2,
            np.array([[own[0], cross], [cross, own[1]]]) / 2,
        )
