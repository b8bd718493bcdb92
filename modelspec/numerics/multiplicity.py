"""P-values adjusted for the number of tests in a family."""

from typing import Literal

import numpy as np

from modelspec.arrays import Floats

Adjustment = Literal["holm", "hochberg", "bonferroni", "bh", "none"]
NAMES = {"holm": "Holm", "hochberg": "Hochberg", "bonferroni": "Bonferroni", "bh": "Benjamini-Hochberg"}


def family_size(p: Floats) -> Floats:
    """The number of defined tests along the last axis, which is kept."""
    return (~np.isnan(p)).sum(axis=-1, keepdims=True).astype(float)  # type: ignore[no-any-return]


def adjust(p: Floats, how: Adjustment) -> Floats:
    """R's `p.adjust`, with a family along the last axis. An undefined p leaves the family."""
    if how == "none":
        return p
    m = family_size(p)
    if how == "bonferroni":
        return np.minimum(m * p, 1)
    order = np.argsort(p, axis=-1)  # NaN sorts last
    rank = np.arange(1, p.shape[-1] + 1)
    scaled = np.take_along_axis(p, order, axis=-1) * (m / rank if how == "bh" else m + 1 - rank)
    if how == "holm":
        stepped = np.maximum.accumulate(scaled, axis=-1)
    else:
        stepped = np.fmin.accumulate(scaled[..., ::-1], axis=-1)[..., ::-1]
    adjusted = np.empty(p.shape)
    np.put_along_axis(adjusted, order, np.minimum(stepped, 1), axis=-1)
    return adjusted
