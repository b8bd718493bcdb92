"""Links and error distributions of generalized linear models."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modelspec.arrays import Floats


@dataclass(frozen=True)
class Link:
    name: str
    link: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]  # of the inverse, at the linear predictor


@dataclass(frozen=True)
class Family:
    name: str
    link: Link
    variance: Callable[[Floats], Floats]  # of one case with this mean, but for the dispersion
    deviance: Callable[[Floats, Floats], Floats]  # of one case, from y and its mean
    dispersed: bool  # whether the dispersion is estimated


IDENTITY = Link("identity", lambda mu: mu, lambda eta: eta, np.ones_like)
GAUSSIAN = Family("gaussian", IDENTITY, np.ones_like, lambda y, mu: (y - mu) ** 2, dispersed=True)
