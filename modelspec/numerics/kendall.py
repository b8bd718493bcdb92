"""Kendall's tau-b and its distribution under independence, by cell."""

from functools import cache
from typing import NamedTuple

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.inversions import earlier_greater, inversions
from modelspec.numerics.ranks import Ranks, sort_codes


class Concordance(NamedTuple):
    score: Floats  # concordant less discordant pairs
    scale: Floats  # tau-b is the score over this
    variance: Floats  # of the score under independence, given the ties
    tied: Floats  # pairs tied in one variable, plus those tied in the other


def concordance(x: Ranks, y: Ranks, counts: Floats | None = None) -> Concordance:
    n = x.n
    (tied_x, triples_x), (tied_y, triples_y) = _tied(x), _tied(y)
    pairs, triples = n * (n - 1) / 2, n * (n - 1) * (n - 2)
    if x.width == 1 and len(x.sizes) * len(y.sizes) <= max(len(x.codes), 2000):
        discordant, tied_both = _from_table(x, y, counts)
    else:
        discordant, tied_both = _from_order(x, y, counts)
    # Kendall's variance, factored so that nothing cancels when nearly all values are tied.
    free_x, free_y = pairs - tied_x, pairs - tied_y
    variance = (triples - triples_x) * (triples - triples_y) / (9 * np.maximum(triples, 1)) + free_x * free_y / pairs
    return Concordance(
        free_x - tied_y + tied_both - 2 * discordant, np.sqrt(free_x * free_y), variance, tied_x + tied_y
    )


def _tied(ranks: Ranks) -> tuple[Floats, Floats]:
    """The tied pairs, and the tied triples in every order."""
    if ranks.sizes.max(initial=0) <= 1:
        return np.zeros(ranks.width), np.zeros(ranks.width)
    twice = ranks.sizes * (ranks.sizes - 1)
    return ranks.total(twice) / 2, ranks.total(twice * (ranks.sizes - 2))


def _from_table(x: Ranks, y: Ranks, counts: Floats | None) -> tuple[Floats, Floats]:
    """The discordant pairs and those tied in both, where values are so few that they can be tabulated."""
    shape = len(x.sizes), len(y.sizes)
    table = np.bincount(x.codes * shape[1] + y.codes, counts, shape[0] * shape[1]).reshape(shape).astype(float)
    earlier_and_greater = table[:-1, :0:-1].cumsum(axis=0).cumsum(axis=1)[:, ::-1]
    return (table[1:, :-1] * earlier_and_greater).sum()[None], (table * (table - 1)).sum()[None] / 2


def _from_order(x: Ranks, y: Ranks, counts: Floats | None) -> tuple[Floats, Floats]:
    """With rows in order of x, and of y within its ties, the discordant pairs are the inversions of y."""
    tied_both = np.zeros(x.width)
    if counts is not None:
        order = sort_codes(y.codes)[1]
        order = order.take(sort_codes(x.codes.take(order))[1])
        keys, counts = (x.codes << 32 | y.codes).take(order), counts.take(order)
    else:
        keys = x.codes << 32
        keys |= y.codes
        keys.sort()
    repeated = keys[1:] == keys[:-1]
    if counts is not None or repeated.any():
        starts = np.flatnonzero(np.concatenate([[True], ~repeated]))[: len(keys)]
        sizes = np.diff(starts, append=len(keys)) if counts is None else np.add.reduceat(counts, starts)
        tied_both = np.bincount(x.cells.take(keys.take(starts) >> 32), sizes * (sizes - 1) / 2, x.width)
    keys &= 2**32 - 1
    if counts is None and x.n.min() == x.n.max():
        return inversions(keys.reshape(x.width, -1)).astype(float), tied_both
    before = earlier_greater(keys, counts)  # runs are numbered by cell, so no pair from two cells is out of order
    return np.bincount(y.cells.take(keys), before if counts is None else before * counts, x.width), tied_both


def exact_tails(score: Floats, n: Ints) -> tuple[Floats, Floats]:
    """Without ties: the chances of a score at most, and at least, the one observed."""
    below, above = np.empty((2, len(n)))
    for size in np.unique(n).tolist():
        alike, at_most = n == size, _inversions_at_most(size)
        concordant = ((len(at_most) - 1 + score[alike]) / 2).astype(np.intp)
        below[alike], above[alike] = at_most[concordant], at_most[::-1][concordant]
    return below, above


@cache
def _inversions_at_most(n: int) -> Floats:
    """The distribution function of the inversions of a random permutation."""
    mass = np.ones(1)
    for size in range(2, n + 1):
        mass = np.convolve(mass, np.full(size, 1 / size))
    return np.minimum(mass.cumsum(), 1)
