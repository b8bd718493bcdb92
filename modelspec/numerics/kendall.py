"""Kendall's tau-b and its distribution under independence, by cell."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.inversions import earlier_greater, inversions
from modelspec.numerics.ranks import Ranks


class PairCounts(NamedTuple):
    """By cell, pairs of cases; and the triples that are tied, in every order."""

    discordant: Floats
    tied_both: Floats
    tied_x: Floats
    triples_x: Floats
    tied_y: Floats
    triples_y: Floats

    def concordance(self, n: Floats) -> tuple[Floats, Floats, Floats]:
        """Concordant less discordant pairs; what tau-b divides that by; and its variance under independence."""
        pairs, triples = n * (n - 1) / 2, n * (n - 1) * (n - 2)
        # Kendall's variance, factored so that nothing cancels when nearly all values are tied.
        free_x, free_y = pairs - self.tied_x, pairs - self.tied_y
        of_triples = (triples - self.triples_x) * (triples - self.triples_y) / (9 * (triples + (triples == 0)))
        score = free_x - self.tied_y + self.tied_both - 2 * self.discordant
        return score, np.sqrt(free_x * free_y), of_triples + free_x * free_y / pairs


def pair_counts(x: Ranks, y: Ranks, counts: Floats | None = None) -> PairCounts:
    few = x.width == 1 and len(x.sizes) * len(y.sizes) <= max(4 * len(x.codes), 2000)
    return PairCounts(*(_from_table if few else _from_order)(x, y, counts), *_tied(x), *_tied(y))


def _tied(ranks: Ranks) -> tuple[Floats, Floats]:
    if ranks.untied:
        return (none := np.zeros(ranks.width)), none
    twice = ranks.sizes * (ranks.sizes - 1)
    return ranks.total(twice) / 2, ranks.total(twice * (ranks.sizes - 2))


def _from_table(x: Ranks, y: Ranks, counts: Floats | None) -> tuple[Floats, Floats]:
    """The discordant pairs and those tied in both, where values are so few that they can be tabulated."""
    shape = len(x.sizes), len(y.sizes)
    table = np.bincount(x.codes * shape[1] + y.codes, counts, shape[0] * shape[1]).reshape(shape)
    above_and_right = table[:-1, :0:-1].cumsum(axis=1)
    above_and_right.cumsum(axis=0, out=above_and_right)
    discordant = np.einsum("ij,ij->", table[1:, :-1], above_and_right[:, ::-1])
    return np.array([discordant], dtype=float), (np.vdot(table, table) - x.n) / 2


def _from_order(x: Ranks, y: Ranks, counts: Floats | None) -> tuple[Floats, Floats]:
    """With rows in order of x, and of y within its ties, the discordant pairs are the inversions of y."""
    tied_both: Floats
    if counts is None and x.untied:
        in_order, tied_both = np.empty(len(x.codes), dtype=np.int32), np.zeros(x.width)
        in_order[x.codes] = y.codes
    else:
        bits = len(y.sizes).bit_length()
        keys = x.codes << bits
        keys |= y.codes
        if counts is None:
            keys = keys.astype(np.int32) if len(x.sizes) << bits < 2**31 else keys
            keys.sort()
        else:
            order = keys.argsort()
            keys, counts = keys.take(order), counts.take(order)
        in_order = keys & (1 << bits) - 1
        tied_both = _equal_pairs(keys, counts, lambda key: x.cells[key >> bits], x.width)
    if counts is None and (x.width == 1 or x.n.min() == x.n.max()):
        return inversions(in_order.reshape(x.width, -1)).astype(float), tied_both
    before = earlier_greater(in_order, counts)  # runs are numbered by cell, so no pair from two cells is out of order
    discordant = np.bincount(y.cells.take(in_order), before if counts is None else before * counts, x.width)
    return discordant.astype(float), tied_both


def _equal_pairs(keys: Ints, counts: Floats | None, cell: Callable[[Ints], Ints], width: int) -> Floats:
    """By cell, the pairs of cases that have the same one of some sorted keys."""
    if counts is None:  # only repeated keys matter, and they are often few
        keys = keys[1:][keys[1:] == keys[:-1]]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    sizes = np.diff(starts, append=len(keys)) + 1 if counts is None else np.add.reduceat(counts, starts)
    return np.bincount(cell(keys[starts]), sizes * (sizes - 1) / 2, width).astype(float)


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
    return np.minimum(mass.cumsum(), 1)  # type: ignore[no-any-return]
