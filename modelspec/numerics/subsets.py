"""Search among subsets of terms, stepwise or by branch and bound. No term is kept without those that it contains."""

import heapq
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.numerics.least_squares import ALIASED, independent
from modelspec.values import frozen

Subset = frozenset[int]
_TIE = 1e-9


class Lack(NamedTuple):
    """How badly a model fits, which cannot fall when a term is dropped, and its number of parameters."""

    misfit: float
    size: float


Without = Callable[[Subset, Sequence[int]], Sequence[Lack]]


@frozen
class Search:
    margins: Sequence[Subset]  # for each term, the others that it contains
    widths: Sequence[float]  # the most parameters that each can add
    lack: Callable[[Subset], Lack]
    score: Callable[[float, float], float]  # lower is better; it rises with both misfit and size
    # The lack without each of some terms in turn, where that is quicker than one by one.
    without: Without | None = None

    @cached_property
    def dependants(self) -> list[Subset]:
        """For each term, itself and those that contain it."""
        terms = range(len(self.margins))
        return [frozenset([term, *(other for other in terms if term in self.margins[other])]) for term in terms]

    def _dropping(self, kept: Subset, terms: Sequence[int]) -> list[Lack]:
        """The lack without each term and its dependants."""
        single = [term for term in terms if len(self.dependants[term] & kept) == 1 < len(kept)]
        quick = dict(zip(single, self.without(kept, single), strict=True)) if self.without and single else {}
        return [quick.get(term) or self.lack(kept - self.dependants[term]) for term in terms]

    def stepwise(self, kept: Subset, drop: bool, add: bool) -> list[tuple[Subset, Lack]]:
        """The models on the way, each the best one step from the last, until no step improves."""
        path = [(kept, self.lack(kept))]
        while True:
            kept, now = path[-1]
            leaving = [term for term in sorted(kept) if drop and len(self.dependants[term] & kept) == 1]
            steps = list(zip((kept - {term} for term in leaving), self._dropping(kept, leaving), strict=True))
            if idle := [step for step in steps if step[1].size == now.size]:
                # An aliased term goes first, the last of them.
                path.append(idle[-1])
                continue
            coming = [term for term, needs in enumerate(self.margins) if add and term not in kept and needs <= kept]
            steps += [(kept | {term}, self.lack(kept | {term})) for term in coming]
            best = min(steps, key=lambda step: self.score(*step[1]), default=path[-1])
            if not self.score(*best[1]) < self.score(*now) - _TIE:
                return path
            path.append(best)

    def best(self, count: int, spend: Callable[[], None]) -> list[tuple[Subset, Lack]]:
        """The `count` best of all subsets, in order. `spend` is called at each node, and may stop the search.

        In the dropping tree of Gatu and Kontoghiorghes (2006), a node's i-th child drops its i-th free term and fixes
        those before it. The terms that matter most come first, so the largest branches are the ones cut off.
        """
        found: list[tuple[float, int, list[int], Lack]] = []  # a heap, with the worst on top
        everything = frozenset(range(len(self.margins)))
        pending = [(everything, frozenset[int](), self.lack(everything), -np.inf)]
        while pending:
            kept, fixed, lack, bound = pending.pop()
            if len(found) == count and bound > -found[0][0]:
                continue
            spend()
            entry = -round(self.score(*lack), 9), -len(kept), [-term for term in sorted(kept)], lack
            (heapq.heappushpop if len(found) == count else heapq.heappush)(found, entry)
            free = sorted(kept - fixed)
            children = sorted(zip(self._dropping(kept, free), free, strict=True), reverse=True)
            spare = sum(self.widths[term] for term in free)
            for child, term in children:
                if term not in fixed:
                    bound = self.score(child.misfit, max(lack.size - spare, 0))
                    pending.append((kept - self.dependants[term], fixed, child, bound))
                    spare -= sum(self.widths[each] for each in {term, *self.margins[term]} - fixed)
                    fixed = fixed | self.margins[term] | {term}
        return [(frozenset(-term for term in terms), lack) for *_, terms, lack in sorted(found, reverse=True)]


@frozen
class Squares:
    """The residual sum of squares and the rank of any subset of terms, from the triangle of all columns and y."""

    r: Floats  # without the intercept, which is in every subset, and with columns of unit length
    assign: Ints  # the term of each column but the last
    aliased: bool

    def _triangle(self, kept: Subset) -> tuple[Ints, Floats]:
        wanted: Mask = np.zeros(self.assign.max(initial=0) + 2, dtype=bool)
        wanted[[*kept, -1]] = True
        columns = wanted[np.append(self.assign, -1)]
        r, assign = np.asarray(np.linalg.qr(self.r[:, columns], mode="r")), self.assign[columns[:-1]]
        if self.aliased:
            estimated, r = independent(r, np.full(len(assign), ALIASED))
            assign = assign[estimated]
        return assign, r

    def of(self, kept: Subset) -> tuple[float, int]:
        assign, r = self._triangle(kept)
        return float(r[-1, -1] ** 2), len(assign)

    def without(self, kept: Subset, terms: Sequence[int]) -> tuple[Floats, Ints]:
        """For each term, as `of` would give them with it dropped."""
        if self.aliased:
            squares, ranks = np.array([self.of(kept - {term}) for term in terms]).T
            return squares, ranks.astype(np.intp)
        assign, r = self._triangle(kept)
        root = np.linalg.inv(r[:-1, :-1])
        widths = np.bincount(assign)[terms]
        gains = np.bincount(assign, (root @ r[:-1, -1]) ** 2 / np.vecdot(root, root))[terms]
        for place in np.flatnonzero(widths > 1).tolist():
            gains[place] = np.square(r[:-1, -1] @ np.linalg.qr(root[assign == terms[place]].T.astype(float))[0]).sum()
        return r[-1, -1] ** 2 + gains, len(assign) - widths
