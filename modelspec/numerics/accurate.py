"""Sums of products in twice the working precision, after Dekker (1971) and Rump, Ogita and Oishi (2008)."""

from functools import lru_cache

import numpy as np

from modelspec.arrays import Floats

_SPLITTER = 2.0**27 + 1
_ones = lru_cache(8)(np.ones)


def _halves(x: Floats) -> tuple[Floats, Floats]:
    scaled = _SPLITTER * x
    high = scaled - (scaled - x)
    return high, x - high


def dot(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """A matrix times a vector, as a leading part that is exact and a small remainder."""
    ones = _ones(len(b))
    if a.size < 2000:  # where broadcasting would cost more than the arithmetic
        row, b = b, np.empty_like(a)
        b[:] = row
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    error = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
    # Adding and taking away a large number leaves leading parts on a grid coarse enough to sum exactly.
    grid = 4 * np.abs(product).dot(ones)[:, None]
    leading = (product + grid) - grid
    return leading.dot(ones), ((product - leading) + error).dot(ones)
