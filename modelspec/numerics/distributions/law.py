"""What every distribution has, and the estimation that is the same for all."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.errors import DataError
from modelspec.values import frozen

L = TypeVar("L", bound="Law")


@frozen
class Sample:
    """Distinct values in ascending order, and how often each occurs."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, x: Floats, counts: Floats | None = None) -> "Sample":
        if counts is not None:
            values, place = np.unique(x, return_inverse=True)
            return cls(values, np.bincount(place, counts).astype(float))
        values = np.sort(x)
        if (fresh := values[1:] != values[:-1]).all():
            return cls(values, np.ones(len(values)))
        edges = np.flatnonzero(np.concatenate([[True], fresh, [True]]))
        return cls(values[edges[:-1]], np.diff(edges).astype(float))

    @cached_property
    def n(self) -> Any:
        return self.counts.sum()

    def average(self, terms: Floats) -> Any:
        """Of one term for each value."""
        return terms @ self.counts / self.n

    @cached_property
    def mean(self) -> Any:
        rough = self.average(self.values)
        return rough + self.average(self.values - rough)

    @cached_property
    def variance(self) -> Any:
        """With n as its divisor."""
        return self.average(np.square(self.values - self.mean))

    @cached_property
    def logs(self) -> "Sample":
        return Sample(np.log(self.values), self.counts)

    @cached_property
    def mean_log_complement(self) -> Any:
        return self.average(np.log1p(-self.values))

    @cached_property
    def cumulative(self) -> Floats:
        """The cases before each value, and then all."""
        return np.concatenate([[0], self.counts.cumsum()])

    def quantile(self, share: Any) -> Any:
        return self.values[np.searchsorted(self.cumulative[1:], self.n * np.asarray(share))]


class Support(NamedTuple):
    what: str = "numbers"
    least: float = -np.inf
    most: float = np.inf
    closed: bool = False  # whether the ends belong to it
    whole: bool = False

    def stray(self, sample: Sample) -> float | None:
        """A value that lies outside, if there is one."""
        for end in sample.values[[0, -1]].tolist():
            if not (self.least <= end <= self.most if self.closed else self.least < end < self.most):
                return float(end)
        broken = sample.values[sample.values % 1 != 0] if self.whole else sample.values[:0]
        return float(broken[0]) if len(broken) else None


POSITIVE = Support("positive numbers", 0)
COUNTS = Support("whole numbers from 0", 0, closed=True, whole=True)


class Expansion(NamedTuple):
    """The log-likelihood of an average case, its gradient, and minus its Hessian."""

    value: float
    score: Any
    information: Any


class Law(ABC):
    """A subclass is a frozen dataclass whose fields are the parameters.

    It has a formula for `by_likelihood` and `information`, or else gives `start` and `expansion` for Newton's method.
    """

    name: ClassVar[str]
    support: ClassVar[Support] = Support()
    free: ClassVar[tuple[str, ...]] = ()  # parameters of either sign; the others are positive
    regular: ClassVar[bool] = True  # false where the parameters are the ends of the support
    __match_args__: ClassVar[tuple[str, ...]]

    @abstractmethod
    def __init__(self, *parameters: Any) -> None: ...

    @property
    def parameters(self) -> dict[str, Any]:
        return {name.rstrip("_"): getattr(self, name) for name in self.__match_args__}

    @property
    def theta(self) -> Floats:
        return np.array(list(self.parameters.values()), dtype=float)

    @abstractmethod
    def log_density(self, x: Any) -> Any:
        """At values in the family's support."""

    @abstractmethod
    def below(self, x: Any) -> Any:
        """P(X <= x)."""

    @abstractmethod
    def above(self, x: Any) -> Any:
        """P(X > x)."""

    @abstractmethod
    def quantile(self, p: Any) -> Any: ...

    def density(self, x: Any) -> Any:
        """At any values."""
        support = self.support
        inside = (x >= support.least) & (x <= support.most) & ((x % 1 == 0) | (not support.whole))
        with np.errstate(all="ignore"):
            return np.where(inside, np.exp(self.log_density(x)), 0)

    def log_likelihood(self, sample: Sample) -> float:
        return float(self.log_density(sample.values) @ sample.counts)

    @classmethod
    def matching(cls, mean: Any, variance: Any, kurtosis: Any) -> Self:
        """The member with these moments; a family uses as many as it has parameters. The kurtosis is an excess."""
        raise DataError(f"The {cls.name} distribution has no moments.", "Use by=likelihood.")

    @classmethod
    def start(cls, sample: Sample) -> Self:
        return cls.matching(sample.mean, sample.variance, np.nan)

    def expansion(self, sample: Sample) -> Expansion:
        """It raises a DataError where a parameter is on its way to infinity."""
        raise TypeError(f"{type(self).__name__} has a formula for its estimates")

    def information(self, sample: Sample) -> Any:
        """That observed in an average case, at the maximum."""
        return self.expansion(sample).information

    @classmethod
    def by_likelihood(cls, sample: Sample) -> Self:
        return climb(cls.start(sample), sample)

    def likelihood_se(self, sample: Sample) -> Floats:
        """From the observed information, at the maximum."""
        if not self.regular:
            return np.full(len(self.parameters), np.nan)
        information = np.atleast_2d(self.information(sample))
        scale, roots, axes = _spectrum(information)
        return np.sqrt(axes**2 @ (1 / roots) / sample.n) / scale  # type: ignore[no-any-return]

    @classmethod
    def by_moments(cls, sample: Sample) -> tuple[Self, Floats]:
        """The estimates, and their standard errors by the delta method on the sample's own moments."""
        sd = np.sqrt(sample.variance)
        z = (sample.values - sample.mean) / (sd or 1)
        squares = z * z
        third, fourth = sample.average(squares * z), sample.average(squares * squares)
        moments = np.array([sample.mean, sample.variance, fourth - 3])
        found = cls.matching(*moments)
        units = np.array([sd, sample.variance, 1])
        steps = np.diag(units * 1e-5)
        try:
            slopes = [(cls.matching(*moments + h).theta - cls.matching(*moments - h).theta) / 2e-5 for h in steps]
        except DataError:  # at the very edge of the moments that the family can have
            return found, np.full(len(found.parameters), np.nan)
        influence = np.array([z, squares - 1, squares * squares - 4 * third * z - fourth * (2 * squares - 1)])
        return found, np.sqrt(sample.average(np.square(np.transpose(slopes) @ influence)) / sample.n)


def trigamma(x: Any) -> Any:
    return special.zeta(2, x)


def _spectrum(information: Floats) -> tuple[Floats, Floats, Floats]:
    """The roots of its diagonal, and the eigenvalues and vectors of what is left: no parameter's unit matters."""
    scale = np.sqrt(np.abs(information.diagonal()))
    scaled = information / scale / scale[:, None]
    return scale, *np.linalg.eigh(np.where(np.isfinite(scaled), scaled, 0))


def climb(law: L, sample: Sample) -> L:
    """Newton's method with halving, on the logarithms of positive parameters."""
    family, theta, here = type(law), law.theta, law.expansion(sample)
    logged = np.array([name not in family.free for name in law.parameters])
    for _ in range(200):
        unit = np.where(logged, theta, 1)
        score = np.asarray(here.score) * unit
        scale, roots, axes = _spectrum(np.asarray(here.information) * unit * unit[:, None] - np.diag(score * logged))
        step = axes @ (score / scale @ axes / np.abs(roots)) / scale  # uphill even where the surface is not concave
        if not np.isfinite(step).all():
            break
        reach = np.abs(step[logged]).max()
        arrived = reach < 1e-5 and step @ score < 1e-10 and roots[0] > 0
        for share in 0.5 ** np.arange(40) / max(reach, 1):
            moved = np.where(logged, theta * np.exp(share * step * logged), theta + share * step)
            if arrived:
                return family(*moved)
            if (there := family(*moved).expansion(sample)).value > here.value - 1e-9:
                break
        else:
            break
        theta, here = moved, there
    cause = f"The {family.name} likelihood has no maximum that can be found, as when most values are tied."
    raise DataError(cause, "Try another distribution.")
