"""Links and error distributions of generalized linear models."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.values import frozen

TINY = 1e-300  # stands for a probability or mean that has underflowed


@frozen
class Link:
    name: str
    link: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]  # of the inverse, at the linear predictor
    complement: Callable[[Floats], Floats] | None = None  # 1 - inverse, where it maps onto (0, 1), with all its digits


@frozen
class Family:
    name: str
    link: Link
    variance: Callable[[Floats], Floats]  # of one case with this mean, but for the dispersion
    deviance: Callable[[Floats, Floats], Floats]  # of one case, from y and its mean
    dispersed: bool  # whether the dispersion is estimated
    support: Literal["real", "positive", "count", "share"] = "real"
    theta: float = np.inf  # of the negative binomial

    def terms(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """Each case's deviance, score and working weight. The deviance is NaN at a mean that the family cannot have."""
        mu, slope = self.link.inverse(eta), self.link.slope(eta)
        if self.support == "share" and self.link.complement:
            mu, rest = np.maximum(mu, TINY), np.maximum(self.link.complement(eta), TINY)
            up, down = slope / mu, slope / rest
            return 2 * (_log_ratio(y, mu) + _log_ratio(1 - y, rest)), y * up - (1 - y) * down, up * down
        if self.link is LOG:
            mu = slope = np.maximum(mu, 1e-100)  # its cube must not underflow
        elif self.support != "real":
            mu = np.where((mu > 0) & (eta > 0), mu, np.nan)
        if self.support == "share":
            mu = np.where(mu < 1, mu, np.nan)
        ratio = slope / self.variance(mu)
        return self.deviance(y, mu), (y - mu) * ratio, slope * ratio

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        """The observed counterpart of the working weight. It only steers, so a difference quotient will do."""
        step = 1e-6 * (np.abs(eta) + (self.link is LOG or self.link.complement is not None)) + TINY
        return (self.terms(y, eta - step)[1] - self.terms(y, eta + step)[1]) / (2 * step)  # type: ignore[no-any-return]

    @property
    def is_canonical(self) -> bool:
        """Whether observed and expected information are the same."""
        links = {"share": LOGIT, "real": IDENTITY, "positive": INVERSE if self.name == "gamma" else INVERSE_SQUARE}
        return self.link is links.get(self.support, LOG) and self.theta == np.inf


def _log_ratio(y: Floats, mu: Floats) -> Floats:
    """y log(y / mu), which is 0 at y = 0."""
    return y * np.log(np.maximum(y, TINY) / np.maximum(mu, TINY) + TINY)


IDENTITY = Link("identity", lambda mu: mu, lambda eta: eta, np.ones_like)
LOG = Link("log", np.log, np.exp, np.exp)
INVERSE = Link("inverse", lambda mu: 1 / mu, lambda eta: 1 / eta, lambda eta: -1 / eta**2)
INVERSE_SQUARE = Link("inverse_square", lambda mu: 1 / mu**2, lambda eta: eta**-0.5, lambda eta: -0.5 * eta**-1.5)
SQRT = Link("sqrt", np.sqrt, np.square, lambda eta: 2 * eta)
LOGIT = Link(
    "logit",
    special.logit,
    special.expit,
    lambda eta: (odds := np.exp(-np.abs(eta))) / (1 + odds) ** 2,
    lambda eta: special.expit(-eta),
)
PROBIT = Link(
    "probit",
    special.ndtri,
    special.ndtr,
    lambda eta: np.exp(-eta * eta / 2) / np.sqrt(2 * np.pi),
    lambda eta: special.ndtr(-eta),
)
CLOGLOG = Link(
    "cloglog",
    lambda mu: np.log(-np.log1p(-mu)),
    lambda eta: -np.expm1(-np.exp(np.minimum(eta, 700))),
    lambda eta: np.exp(eta - np.exp(np.minimum(eta, 700))),
    lambda eta: np.exp(-np.exp(np.minimum(eta, 700))),
)
CAUCHIT = Link(
    "cauchit",
    lambda mu: np.tan(np.pi * (mu - 0.5)),
    lambda eta: np.arctan2(1, -eta) / np.pi,
    lambda eta: 1 / (np.pi * (1 + eta * eta)),
    lambda eta: np.arctan2(1, eta) / np.pi,
)

GAUSSIAN = Family("gaussian", IDENTITY, np.ones_like, lambda y, mu: (y - mu) ** 2, dispersed=True)
BINOMIAL = Family(
    "binomial",
    LOGIT,
    lambda mu: mu * (1 - mu),
    lambda y, mu: 2 * (_log_ratio(y, mu) + _log_ratio(1 - y, 1 - mu)),
    dispersed=False,
    support="share",
)
POISSON = Family(
    "poisson", LOG, lambda mu: mu, lambda y, mu: 2 * (_log_ratio(y, mu) - (y - mu)), dispersed=False, support="count"
)
GAMMA = Family(
    "gamma", INVERSE, np.square, lambda y, mu: 2 * (y / mu - 1 - np.log(y / mu)), dispersed=True, support="positive"
)
INVERSE_GAUSSIAN = Family(
    "inverse_gaussian",
    INVERSE_SQUARE,
    lambda mu: mu * mu * mu,
    lambda y, mu: (y / mu - 1) ** 2 / y,
    dispersed=True,
    support="positive",
)


def negative_binomial(theta: float, link: Link = LOG) -> Family:
    """Counts with variance mu + mu^2 / theta. At an infinite theta they are Poisson's."""

    def deviance(y: Floats, mu: Floats) -> Floats:
        # log((y + theta) / (mu + theta)), with all its digits whether theta or mu is vast
        growth = np.copysign(np.log1p(np.abs(y - mu) / (np.minimum(y, mu) + theta)), y - mu)
        return 2 * (_log_ratio(y, mu) - (y + theta) * growth)  # type: ignore[no-any-return]

    unit = POISSON.deviance if np.isinf(theta) else deviance
    return Family("negbin", link, lambda mu: mu + mu * mu / theta, unit, False, "count", theta)
