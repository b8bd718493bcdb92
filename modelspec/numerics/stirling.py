"""The part of a gamma density that depends on its shape alone."""

from typing import Any

import numpy as np
from scipy import special

from modelspec.numerics.scalars import where

SERIES_FROM = 100


def log_gamma_peak(a: Any) -> Any:
    """a log a - a - log gamma(a); by Stirling's series for a large a, where those terms cancel."""
    u = 1 / a
    series = np.log(a / (2 * np.pi)) / 2 - u / 12 + u**3 / 360 - u**5 / 1260
    return where(a < SERIES_FROM, a * np.log(a) - a - special.gammaln(a), series)
