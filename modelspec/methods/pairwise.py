"""The pairs of k groups, each as the later level less the earlier."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats, Ints

PAIRS = limits.Limit(2_000_000, "pairwise comparisons")
MOST_GROUPS = 100  # with more, pairs are compared only on request


class Pairs(NamedTuple):
    """Places along the last axis of an array of groups."""

    earlier: Ints
    later: Ints
    terms: list[str]

    def difference(self, values: Floats) -> Floats:
        return values[..., self.later] - values[..., self.earlier]

    def both(self, values: Floats) -> Floats:
        """The two groups of each pair, along a new last axis."""
        return np.stack([values[..., self.earlier], values[..., self.later]], axis=-1)


def all_pairs(levels: Sequence[str]) -> Pairs:
    """In the order of R's `TukeyHSD`: b - a, c - a, c - b."""
    PAIRS.check(len(levels) * (len(levels) - 1) // 2)
    places = np.arange(len(levels))
    return _labelled(levels, *np.nonzero(places[:, None] < places))


def against_first(levels: Sequence[str]) -> Pairs:
    """Each level against the reference."""
    return _labelled(levels, np.zeros(len(levels) - 1, dtype=np.intp), np.arange(1, len(levels)))


def _labelled(levels: Sequence[str], earlier: Ints, later: Ints) -> Pairs:
    terms = [f"{levels[b]} - {levels[a]}" for a, b in zip(earlier.tolist(), later.tolist(), strict=True)]
    return Pairs(earlier, later, terms)


def left_out_note(groups: int, option: str) -> str:
    """For more than `MOST_GROUPS`; `option` is what asks for the pairs."""
    return f"The {groups * (groups - 1) // 2:,} pairs of {groups:,} groups are not compared. Add {option} for them."
