"""Exact tests of larger tables: the chance of a table no likelier than the one observed.

A table is a path through a network (Mehta and Patel 1983): each step fills one column, and a node is what is left to
fill. Paths are followed all at once, merged where they agree, and dropped as soon as their fate is known.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from modelspec.arrays import Floats, Ints
from modelspec.numerics.exact_counts import TIE, log_choose

_MOST = 3_000_000  # edges in a network, or paths at one step: about a second's work


class TooMany(Exception):
    """Enumeration would be slow."""


class Step(NamedTuple):
    """Edges from one layer of nodes to the next, in order of source."""

    source: Ints
    target: Ints
    log_chance: Floats


def independence_p(table: Ints) -> float:
    """Fisher's test, as Freeman and Halton extend it. No row or column may be empty."""
    table = table if table.shape[0] <= table.shape[1] else table.T
    return _no_likelier(list(_columns(np.sort(table.sum(axis=1)), np.sort(table.sum(axis=0)))), _log_chance(table))


def multinomial_p(counts: Ints, shares: Floats) -> float:
    n = int(counts.sum())
    steps, left = [], np.array([n])
    if n + (len(counts) - 2) * n * n / 2 > _MOST:
        raise TooMany
    for share in shares[:-1] / shares[::-1].cumsum()[:0:-1]:
        source, rest = _branches(left + 1)
        size = left[source]
        chance = log_choose(size, rest) + special.xlogy(size - rest, share) + special.xlog1py(rest, -share)
        steps.append(Step(source, rest, chance))
        left = np.arange(n + 1)
    return _no_likelier(steps, special.gammaln(n + 1) + _log_weight(counts, shares))


def simulated_independence_p(table: Ints, draws: int, random: np.random.Generator) -> float:
    """Tables with the same margins are drawn a cell at a time."""
    left, weight = np.tile(table.sum(axis=1)[:, None], draws), np.zeros(draws)
    for total in table.sum(axis=0)[:-1]:
        wanted, others = np.full(draws, total), left.sum(axis=0)
        for row in left[:-1]:
            others -= row
            cell = random.hypergeometric(row, others, wanted)
            row -= cell
            wanted -= cell
            weight += special.gammaln(cell + 1)
        left[-1] -= wanted
        weight += special.gammaln(wanted + 1)
    weight += special.gammaln(left + 1).sum(axis=0)
    return float(1 + (weight >= special.gammaln(table + 1).sum() - TIE).sum()) / (1 + draws)


def simulated_multinomial_p(counts: Ints, shares: Floats, draws: int, random: np.random.Generator) -> float:
    weights = _log_weight(random.multinomial(counts.sum(), shares, draws), shares)
    return float(1 + (weights <= _log_weight(counts, shares) + TIE).sum()) / (1 + draws)


def _log_weight(counts: Ints, shares: Floats) -> Floats:
    return counts @ np.log(shares) - special.gammaln(counts + 1).sum(axis=-1)  # type: ignore[no-any-return]


def _log_chance(table: Ints) -> float:
    rows, columns, cells, n = (
        special.gammaln(counts + 1).sum() for counts in (table.sum(axis=1), table.sum(axis=0), table, table.sum())
    )
    return float(rows + columns - cells - n)


def _branches(sizes: Ints, most: int = _MOST) -> tuple[Ints, Ints]:
    """For items with so many branches each: the item of every branch, and its place among the item's."""
    if sizes.sum() > most:
        raise TooMany
    item = np.repeat(np.arange(len(sizes)), sizes)
    return item, np.arange(len(item)) - (sizes.cumsum() - sizes)[item]


def _columns(rows: Ints, columns: Ints) -> Iterator[Step]:
    """A node is the row totals that are left, in ascending order. The last column has no choice."""
    if np.prod(rows + 1.0) > 2**62 or rows.sum() > _MOST:
        raise TooMany
    nodes, room, log_factorial = rows[None], _MOST, special.gammaln(np.arange(rows.sum() + 1) + 1)
    for place, total in enumerate(columns[:-1]):
        source, wanted, left = np.arange(len(nodes)), np.full(len(nodes), total), np.empty((0, len(nodes)), np.intp)
        chance = log_factorial[nodes].sum(axis=1) - log_choose(nodes[0].sum(), total)
        for row in range(len(rows)):
            here, later = nodes[source, row], nodes[:, row + 1 :].sum(axis=1)[source]
            least = np.maximum(wanted - later, 0)
            item, cell = _branches(np.minimum(wanted, here) - least + 1, room)
            cell += least[item]
            source, wanted, left = source[item], wanted[item] - cell, np.vstack([left[:, item], here[item] - cell])
            chance = chance[item] - log_factorial[cell] - log_factorial[left[-1]]
        room -= len(source)
        if place == len(columns) - 2:
            target = np.zeros_like(source)
        else:
            keys, target = np.unique(np.ravel_multi_index(np.sort(left, axis=0), rows + 1), return_inverse=True)
            nodes = np.column_stack(np.unravel_index(keys, rows + 1))
        yield Step(source, target, chance)


def _no_likelier(steps: list[Step], observed: float | Floats) -> float:
    bar = observed + TIE
    # From each node, the log chances of its least and most likely way to the end.
    ends = [np.zeros((2, steps[-1].target.max() + 1))]
    for step in steps[:0:-1]:
        starts = np.flatnonzero(np.diff(step.source, prepend=-1))
        low, high = step.log_chance + ends[-1][:, step.target]
        ends.append(np.array([np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)]))

    # A bundle of paths has a node, the log chance of each of its paths so far, and the chance of them all.
    p, node, past, mass = 0.0, np.zeros(1, dtype=np.intp), np.zeros(1), np.ones(1)
    for step, (low, high) in zip(steps[:-1], ends[:0:-1], strict=True):
        sizes = np.bincount(step.source)
        bundle, edge = _branches(sizes[node], 3 * _MOST)
        edge += (sizes.cumsum() - sizes)[node][bundle]
        chance = step.log_chance[edge]
        node, past, mass = step.target[edge], past[bundle] + chance, mass[bundle] * np.exp(chance)
        certain = past + high[node] <= bar
        p += mass[certain].sum()
        undecided = ~certain & (past + low[node] <= bar)
        keys = node[undecided] + 1j * past[undecided].round(10)  # complex numbers sort by one part, then the other
        if len(keys) > _MOST:
            raise TooMany
        keys, bundle = np.unique(keys, return_inverse=True)
        node, past, mass = keys.real.astype(np.intp), keys.imag, np.bincount(bundle, mass[undecided]).astype(float)

    # The last step's edges are sorted within each node, so that a bundle takes all that qualify at once.
    last = steps[-1]
    edges = np.sort(last.source + 1j * last.log_chance)
    sizes, totals = np.bincount(last.source), np.exp(edges.imag)
    starts = sizes.cumsum() - sizes
    for each in np.unique(node):  # one sum over all nodes would round the far tails away
        part = totals[starts[each] : starts[each] + sizes[each]]
        part.cumsum(out=part)
    stop = np.searchsorted(edges, node + 1j * (bar - past), "right")
    return min(float(p + mass @ np.where(stop > starts[node], totals[stop - 1], 0)), 1.0)
