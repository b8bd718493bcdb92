"""Repeated-measures and mixed analysis of variance.

Each set of within-subject factors has its own orthonormal contrasts among a subject's cells. Those scores are the
responses of a between-subject model, whose intercept is the within-subject term itself.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, reduce
from itertools import product
from typing import Annotated, NamedTuple

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats, Ints
from modelspec.data.columns import cross
from modelspec.design.coding import design_of
from modelspec.design.frame import Frame, Kind
from modelspec.errors import SpecError
from modelspec.methods import term_tests, wording
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings, Note, Refusal, refuse
from modelspec.methods.groups.factorial import partial_eta_squared
from modelspec.methods.groups.posthoc import adjusted, comparisons_table, differences, settle
from modelspec.methods.groups.summaries import groups_table
from modelspec.methods.options import Alternative, Level, choice
from modelspec.methods.pairwise import all_pairs
from modelspec.methods.shapes import GroupMoments
from modelspec.methods.subjects import Subjects, complete
from modelspec.methods.term_tests import NUMERALS, SquaresType
from modelspec.numerics.matrix import helmert, of_array
from modelspec.numerics.moments import NOISE, moments
from modelspec.numerics.products import products
from modelspec.numerics.tails import chi_squared_p, f_p
from modelspec.results.blocks import Table
from modelspec.syntax.terms import Term
from modelspec.values import frozen

FactorComparisons = Annotated[
    str | None,
    choice(
        "Compares the levels of each factor. With one factor the default is holm.", "none", "bh", "bonferroni", "holm"
    ),
]


@frozen
class Measures(Subjects):
    """The subjects of all strata."""

    stacked = True

    @cached_property
    def between(self) -> tuple[int, ...]:
        return tuple(v for v in range(len(self.frame.predictors)) if v not in self.within)

    @cached_property
    def groups(self) -> tuple[Ints, Frame]:
        """Each subject's combination of between-subject levels, and a frame with a row for each of those."""
        factors = [(self.frame.predictors[v].codes, len(self.frame.predictors[v].levels)) for v in self.between]
        group, cells = cross(factors or [(np.zeros(self.frame.size, dtype=np.intp), 1)])
        member = np.empty(len(cells), dtype=np.intp)
        member[group] = np.arange(self.frame.size)
        return group, self.frame.take(member).pooled()

    @cached_property
    def place(self) -> Ints:
        """Each subject's, in an array of strata by groups."""
        return self.frame.cells(self.groups[0], self.groups[1].size)

    @cached_property
    def n(self) -> Floats:
        shape = self.frame.width, self.groups[1].size
        return np.bincount(self.place, minlength=shape[0] * shape[1]).reshape(shape).astype(float)

    @cached_property
    def noise(self) -> Floats:
        """By stratum, a sum of squares at or below this is rounding."""
        return NOISE**2 * np.bincount(self.frame.cells(), np.vecdot(self.y, self.y), self.frame.width)

    def means(self, scores: Floats) -> Floats:
        """Of each column, as (strata, groups, columns)."""
        sums = np.column_stack([np.bincount(self.place, column, self.n.size) for column in scores.T])
        return sums.reshape(*self.n.shape, -1) / np.maximum(self.n, 1)[:, :, None]

    def scores(self, varied: Term, coding: Callable[[int], Floats]) -> Floats:
        """Each subject's values under `coding(levels)` of these within-subject factors, pooled over the others."""
        sizes = [len(self.frame.predictors[v].levels) for v in self.within]
        limits.COLUMNS.check(self.y.shape[1])
        parts = (
            coding(k) if v in varied else np.full((k, 1), k**-0.5) for v, k in zip(self.within, sizes, strict=True)
        )
        return (self.y - self.y[0, 0]) @ reduce(np.kron, parts)  # type: ignore[no-any-return]


class Residuals(NamedTuple):
    """The residuals of one set of within-subject factors."""

    products: Floats  # (strata, contrasts, contrasts)
    squares: Floats  # their trace; NaN where it is rounding
    df: Floats  # of each contrast

    @property
    def contrasts(self) -> int:
        return len(self.products[0])

    @property
    def epsilon(self) -> Floats:
        """Greenhouse and Geisser's."""
        if self.contrasts == 1:
            return np.ones(len(self.df))
        return 1 / (self.contrasts * np.square(self.products / self.squares[:, None, None]).sum(axis=(1, 2)))  # type: ignore[no-any-return]


@method(
    "Repeated-measures analysis of variance",
    Route(Kind.NUMERIC, Layout.REPEATED, "each case is a subject with a value in several cells", prepare=complete),
    estimand="the effect of each factor and interaction on the mean",
    assumes="independent subjects, one covariance in all groups of them, and close to normally distributed means",
    r="car::Anova(idata=)",
)
def repeated_anova(
    data: Measures,
    *,
    ss: SquaresType = 2,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    posthoc: FactorComparisons = None,
) -> Findings:
    """Within-subject and mixed designs. Tests are Greenhouse and Geisser's, with the plain p beside them."""
    frame, labels = data.frame, data.frame.term_labels
    squares, df, error, df2, epsilon = np.empty((5, frame.width, len(labels)))
    errors: dict[Term, Residuals] = {}
    refusals: list[Refusal] = []
    for varied, places in _by_error(data).items():
        errors[varied], found = _analyse(data, varied, list(places), ss, refusals)
        for place, (added, rank) in zip(places.values(), found, strict=True):
            if place is not None:
                own = errors[varied]
                squares[:, place], df[:, place] = added, rank * own.contrasts
                error[:, place], df2[:, place], epsilon[:, place] = own.squares, own.df * own.contrasts, own.epsilon
    assert frame.response
    refusals += refuse(
        (errors[()].df < 1, "There are too few subjects to estimate any error.", "Keep more, or use fewer terms."),
        (
            np.isnan(error).all(axis=1),
            f"`{frame.response.label}` changes alike in every subject, so there is no spread to judge by.",
            wording.CHECK_ROWS,
        ),
    )
    squares = np.where(df > 0, np.where(squares > data.noise[:, None], squares, 0), np.nan)
    f = squares / df / (error / df2)
    tests = {
        "term": labels,
        "sum_sq": squares,
        "error_sum_sq": error,
        "statistic": f,
        "df": df * epsilon,
        "df2": df2 * epsilon,
        "p": f_p(f, df * epsilon, df2 * epsilon),
        "epsilon": epsilon,
        "p_plain": f_p(f, df, df2),
    }
    title = f"Analysis of variance (type {NUMERALS[ss]}; df and p by Greenhouse-Geisser)"
    shown = ("term", "statistic", "df", "df2", "p", "epsilon", "p_plain")
    effects = partial_eta_squared(labels, f, df * epsilon, df2 * epsilon, ci)
    most = max(len(each.levels) for each in frame.predictors)
    how, notes = settle(posthoc, "holm" if len(labels) == 1 else "none", alternative, most)
    tables = [
        Table("tests", tests, title, "F", shown=shown, headers={"p_plain": "plain p"}, two_sided=True),
        *_sphericity(frame, errors),
        *([] if how == "none" else [_comparisons(data, how, ci, alternative)]),
        _cell_means(data),
        effects,
    ]
    doubts = [
        Note(np.isnan(error), "A term whose error is zero, as when all subjects change alike, has no test."),
        Note(df == 0, "A term that adds nothing to the others, as when a cell is empty, has no test."),
    ]
    facts = {"Within": ", ".join(frame.predictors[v].label for v in data.within)}
    facts |= {"Between": ", ".join(frame.predictors[v].label for v in data.between)} if data.between else {}
    return Findings(tables, [*notes, *doubts], refusals, facts, n=data.n.sum(axis=1))


def _by_error(data: Measures) -> dict[Term, dict[Term, int | None]]:
    """For each set of within-subject factors, the between-subject terms that cross it, and their places in the spec."""
    terms = data.frame.terms
    found: dict[Term, dict[Term, int | None]] = {(): {(): None}}
    present = {frozenset(term) for term in ((), *terms)}
    for place, term in enumerate(terms):
        varied = tuple(sorted(v for v in term if v in data.within))
        for needed in (varied, *(tuple(u for u in term if u != v) for v in varied)):
            if frozenset(needed) not in present:
                lower = ":".join(data.frame.predictors[v].label for v in needed)
                cause = f"With repeated measures, `{data.frame.term_labels[place]}` needs the term `{lower}` too."
                raise SpecError(cause, "Cross the factors with *.")
        found.setdefault(varied, {(): None})[tuple(v for v in term if v not in varied)] = place
    return found


def _analyse(
    data: Measures, varied: Term, terms: list[Term], ss: int, refusals: list[Refusal]
) -> tuple[Residuals, Iterator[tuple[Floats, Floats]]]:
    """The error, and the squares and rank of each between-subject term, the intercept first. Adds to the refusals."""
    frame, scores = data.frame, data.scores(varied, helmert)
    means, root = data.means(scores), np.sqrt(data.n)[:, :, None]
    design = design_of(replace(data.groups[1], terms=tuple(terms[1:])), term_tests.contrasts_for(ss))
    limits.check_memory(64 * data.n.size * len(design.names))
    columns, y = root * design.matrix.dense(), root * means
    columns /= np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-300)
    fitted, rank = term_tests.project(columns, y)
    if ss == 3:
        refusals += term_tests.refuse_aliased(replace(frame, terms=tuple(terms[1:])), rank < len(design.names))
    deviations = scores - means.reshape(-1, scores.shape[1])[data.place]
    residual = products(of_array(deviations), None, frame.stratum, frame.width).centred + (y - fitted).mT @ (y - fitted)
    squares = residual.trace(axis1=1, axis2=2)
    error = Residuals(residual, np.where(squares > data.noise, squares, np.nan), data.n.sum(axis=1) - rank)
    smaller = term_tests.adjusted_for(tuple(terms), ss)
    return error, term_tests.added_squares(columns, design.assign + 1, y, smaller, (fitted, rank))


def _sphericity(frame: Frame, errors: dict[Term, Residuals]) -> list[Table]:
    """Mauchly's test, with the second term of Box's series. It is for the record, and chooses nothing."""
    tested = {varied: error for varied, error in errors.items() if error.contrasts > 1}
    if not tested:
        return []
    rows = []
    for error in tested.values():
        d, n = error.contrasts, error.df
        roots = np.linalg.eigvalsh(np.nan_to_num(error.products * (d / error.squares[:, None, None])))
        log_w = np.where((n >= d) & (roots[:, 0] > 1e-12), np.log(roots).sum(axis=1), np.nan)
        m, df = n - (2 * d * d + d + 2) / (6 * d), d * (d + 1) / 2 - 1
        weight = (d + 2) * (d - 1) * (d - 2) * (2 * d**3 + 6 * d * d + 3 * d + 2) / (288 * (m * d) ** 2)
        first, second = chi_squared_p(-m * log_w, df), chi_squared_p(-m * log_w, df + 4)
        rows.append([np.exp(log_w), np.minimum(first + weight * (second - first), 1)])
    w, p = np.transpose(rows, (1, 2, 0))
    terms = [":".join(frame.predictors[v].label for v in varied) for varied in tested]
    return [
        Table(
            "sphericity", {"term": terms, "statistic": w, "p": p}, "Mauchly's test of sphericity", "W", two_sided=True
        )
    ]


def _comparisons(data: Measures, how: str, ci: float, side: Alternative) -> Table:
    """Each factor is a family. A subject's values are averaged over the other within-subject factors."""
    frame, terms, families = data.frame, [], []
    for v, factor in enumerate(frame.predictors):
        pairs, k = all_pairs(factor.levels), len(factor.levels)
        if v in data.within:
            values = data.scores((v,), lambda k: np.eye(k) - 1 / k) / np.sqrt(data.y.shape[1] / k)
            sums = products(of_array(values), None, frame.stratum, frame.width)
            own = pairs.both(sums.centred.diagonal(axis1=1, axis2=2)).sum(axis=-1)
            squares, n = own - 2 * sums.centred[:, pairs.earlier, pairs.later], sums.weight[:, None]
            varies = squares > NOISE * own + data.noise[:, None]
            se = np.sqrt(np.where(varies, squares, np.nan) / (n * (n - 1)))
            found = pairs.difference(sums.mean), se, n - 1 + 0 * se
        else:
            groups = moments(data.y.mean(axis=1), frame.cells(factor.codes, k), (frame.width, k))
            found = differences(groups, pairs, pooled=False)
        families.append(adjusted(*found, data.n, how, ci, side))
        terms += pairs.terms if len(frame.predictors) == 1 else [f"{factor.label}: {term}" for term in pairs.terms]
    columns = {name: np.hstack([family[name] for family in families]) for name in families[0]}
    tests = "paired and Welch t tests" if data.between else "paired t tests"
    return comparisons_table({"term": terms, **columns}, how, tests)


def _cell_means(data: Measures) -> Table:
    (_, groups), width = data.groups, data.y.shape[1]
    between = [[each.levels[code] for code in each.codes] for each in (groups.predictors[v] for v in data.between)]
    within = product(*(data.frame.predictors[v].levels for v in data.within))
    names = [", ".join(a + b) for a, b in product(list(zip(*between, strict=True)) or [()], within)]
    cells = (data.place[:, None] * width + np.arange(width)).ravel()
    summary = moments(data.y.ravel(), cells, (data.frame.width, len(names)))
    factors = ", ".join(data.frame.predictors[v].label for v in (*data.between, *data.within))
    table = groups_table(GroupMoments("", factors, tuple(names), summary))
    return replace(table, title="Cells", headers={"group": factors})
