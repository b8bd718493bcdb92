"""Any crossing of factors, between subjects or within them, and the pairwise contrasts of its terms."""

from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from itertools import product
from math import prod
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats, Ints
from modelspec.design.frame import Frame, Variable
from modelspec.errors import DataError
from modelspec.methods.options import choice
from modelspec.methods.pairwise import all_pairs
from modelspec.methods.shapes import Grouped
from modelspec.methods.subjects import Subjects
from modelspec.numerics import location
from modelspec.numerics.matrix import helmert
from modelspec.numerics.moments import NOISE
from modelspec.numerics.multiplicity import NAMES, Adjustment, adjust
from modelspec.numerics.order import rows_by_cell
from modelspec.numerics.resampling import Statistic
from modelspec.numerics.tails import wald
from modelspec.values import frozen

CONTRASTS = limits.Limit(5_000, "pairwise contrasts")
PairAdjustment = Annotated[
    Adjustment, choice("How the pairwise p-values are adjusted.", "hochberg", "holm", "bonferroni", "bh", "none")
]


class Effect(NamedTuple):
    """Contrasts of a term. Each pairs a row of `between`, over the groups, with one of `within`, over the occasions."""

    name: str
    terms: list[str]
    between: Floats
    within: Floats


Coding = Callable[[Variable], tuple[list[str], Floats]]


@frozen
class Cells(Grouped):
    """One stratum. Its groups are the cells of the factors between subjects, the last fastest."""

    stacked = False

    groups: list[Floats]  # (subjects, occasions); in ascending order where nothing is repeated
    frame: Frame
    within: tuple[int, ...]  # places among the predictors

    @classmethod
    def of(cls, frame: Frame) -> Self:
        assert frame.response
        response = frame.response.label
        if frame.predictors and "id" in frame.extras:
            subjects = Subjects.of(frame)
            y, within, frame = subjects.y, subjects.within, subjects.frame
        else:
            frame = frame.written_out()
            y, within = frame.y[:, None], ()
        between = [each for v, each in enumerate(frame.predictors) if v not in within]
        shape = [len(each.levels) for each in between]
        CONTRASTS.check(prod(shape))
        names = tuple(map(", ".join, product(*(each.levels for each in between)))) if between else (response,)
        groups = [y]
        if between:
            cells = np.ravel_multi_index([each.codes for each in between], shape).astype(np.int16)
            groups = [y[rows] for rows in rows_by_cell(cells, len(names))]
        groups = groups if within else [np.sort(group, axis=0) for group in groups]
        return cls(response, ":".join(each.label for each in between), names, groups, frame, within)

    @cached_property
    def n(self) -> Floats:
        return np.array([len(group) for group in self.groups], dtype=float)

    @property
    def labels(self) -> list[str]:
        """Of each group's occasions in turn."""
        occasions = (self.frame.predictors[v].levels for v in self.within)
        parts = product(*([self.levels] if self.factor else []), *occasions)
        return [", ".join(each) or self.response for each in parts]

    @property
    def subjects(self) -> float | None:
        """For `Findings.n`."""
        return float(self.n.sum()) if self.within else None

    def check_varies(self) -> None:
        if all((np.ptp(group, axis=0) <= NOISE * np.abs(group[0])).all() for group in self.groups):
            cause = f"`{self.response}` is constant{' within each group' * bool(self.frame.predictors)}"
            raise DataError(f"{cause}, so there is no spread to judge it by.", "Check the column and the rows kept.")

    def effects(self, coding: Coding) -> Iterator[Effect]:
        """As in R, a factor is contrasted if the term without it is in the formula, and else held at each level."""
        factors, present = self.frame.predictors, {frozenset(), *map(frozenset, self.frame.terms)}
        if not factors:
            yield Effect(self.response, [self.response], np.ones((1, 1)), np.ones((1, 1)))
        for term, name in zip(self.frame.terms, self.frame.term_labels, strict=True):
            contrasted = [v for v in term if frozenset(term) - {v} in present] or list(term)
            parts: list[tuple[list[str], Floats]] = []
            for v, factor in enumerate(factors):
                k = len(factor.levels)
                if v not in term:
                    parts.append(([""], np.full((1, k), 1 / k)))
                    continue
                names, matrix = coding(factor) if v in contrasted else (list(factor.levels), np.eye(k))
                parts.append((names if len(factors) == 1 else [f"{factor.label}[{each}]" for each in names], matrix))
            CONTRASTS.check(prod(len(names) for names, _ in parts))
            between = [v for v in range(len(factors)) if v not in self.within]
            order = [*between, *self.within]
            picks = (dict(zip(order, each, strict=True)) for each in product(*(parts[v][0] for v in order)))
            matrices = (_crossed([parts[v][1] for v in some]) for some in (between, self.within))
            yield Effect(name, [":".join(pick[v] for v in term) for pick in picks], *matrices)

    @cached_property
    def pairwise(self) -> list[Effect]:
        return list(self.effects(_pairs))

    def scores(self, within: Floats) -> list[Floats]:
        """Each group's subjects under one contrast of the occasions, with what is zero but for rounding made so."""
        if not self.within:
            return [group[:, 0] for group in self.groups]
        sums = [(group @ within, np.abs(group) @ np.abs(within)) for group in self.groups]
        return [np.where(np.abs(total) > NOISE * size, total, 0) for total, size in sums]

    def contrasts(self, measure: location.Measure) -> Statistic:
        """All pairwise contrasts of a measure of location, for resamples of the subjects."""
        parts = [[location.resampled(self.scores(row), measure) for row in each.within] for each in self.pairwise]

        def statistic(rows: Ints) -> Floats:
            shared = None if self.within else np.stack([parts[0][0](rows)], axis=2)
            found = [
                effect.between @ (np.stack([each(rows) for each in part], axis=2) if shared is None else shared)
                for effect, part in zip(self.pairwise, parts, strict=True)
            ]
            return np.hstack([each.reshape(len(rows), -1) for each in found])

        return statistic

    @property
    def contrast_labels(self) -> dict[str, list[str]]:
        """The column `term` and, where there are several, the `family` within which each p is adjusted."""
        terms = {"term": [term for effect in self.pairwise for term in effect.terms]}
        families = [effect.name for effect in self.pairwise for _ in effect.terms]
        return terms | {"family": families} if len(self.pairwise) > 1 else terms


def _crossed(matrices: list[Floats]) -> Floats:
    """Contrasts of cells from those of each factor, the last fastest."""
    return reduce(np.kron, matrices) if matrices else np.ones((1, 1))


def _pairs(factor: Variable) -> tuple[list[str], Floats]:
    CONTRASTS.check(len(factor.levels) * (len(factor.levels) - 1) // 2)
    pairs = all_pairs(factor.levels)
    return pairs.terms, pairs.difference(np.eye(len(factor.levels))).T


def orthonormal(factor: Variable) -> tuple[list[str], Floats]:
    """A coding for tests of whole terms."""
    k = len(factor.levels)
    return [""] * (k - 1), helmert(k).T


def compared(estimate: Floats, se: Floats, df: Floats, ci: float, posthoc: Adjustment) -> dict[str, Any]:
    """The t tests of a family of contrasts along the last axis. One without a standard error leaves the family."""
    members = 1 if posthoc in ("bh", "none") else estimate.shape[-1]
    columns = wald(estimate, np.where(se > 0, se, np.nan), df, 1 - (1 - ci) / members, "two_sided")
    return columns | {"p": adjust(columns["p"], posthoc)}


def adjusted(posthoc: Adjustment) -> dict[str, str]:
    """A fact for the heading."""
    if posthoc == "none":
        return {}
    return {"Adjusted": f"p by {NAMES[posthoc]}" + ", intervals by Bonferroni" * (posthoc != "bh")}
