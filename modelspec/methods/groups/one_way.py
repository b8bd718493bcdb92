"""One-way analysis of variance, Welch's and classical."""

import numpy as np

from modelspec.arrays import Floats, Mask
from modelspec.design.frame import Kind
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.deferred import Deferred
from modelspec.methods.findings import Findings, Note
from modelspec.methods.groups.posthoc import (
    POOLED,
    PostHoc,
    adjusted,
    comparisons_table,
    differences,
    pairs_for,
    settle,
)
from modelspec.methods.groups.summaries import check_groups, group_notes, groups_table
from modelspec.methods.options import Alternative, Level
from modelspec.methods.shapes import GroupMoments
from modelspec.methods.term_tests import TermSquares
from modelspec.numerics.heterogeneity import between, brown_forsythe, welch_f
from modelspec.numerics.moments import Moments
from modelspec.numerics.noncentrality import explained_interval
from modelspec.numerics.tails import chi_squared_p, f_p
from modelspec.results.blocks import Table

F_LINE = "F = {statistic}, num df = {df}, denom df = {df2}, p-value = {p}"


@method(
    "Welch's one-way analysis of means",
    Route(
        Kind.NUMERIC,
        Layout.GROUPS,
        "a numeric response in three or more groups, whose variances need not be equal",
        {"variance": (None, "unequal")},
    ),
    estimand="the differences between the groups' means",
    assumes="independent values, and means that are close to normally distributed",
    r="oneway.test",
)
def welch_anova(
    groups: GroupMoments, *, ci: Level = 0.95, alternative: Alternative = "two_sided", posthoc: PostHoc = None
) -> Findings:
    """Welch's F test of equal means, with eta and omega squared, and Games and Howell's pairwise comparisons."""
    summary = groups.moments
    refusals = check_groups(groups, least=2)
    single, constant = summary.n == 1, summary.constant & (summary.n > 1)
    precision = np.where(summary.n > 1, np.where(summary.constant, np.nan, summary.n / summary.variance), 0)
    f, df, df2 = welch_f(summary.relative, precision, summary.n - 1)
    test = {"term": [groups.factor], "statistic": f, "df": df, "df2": df2, "p": f_p(f, df, df2)}
    how, notes = settle(posthoc, "games_howell", alternative, len(groups.levels))
    if how in POOLED:
        notes.append(f"posthoc={how} assumes equal variances, which Welch's F and games_howell do not.")
    liberal, instead = too_many_small(summary.n), "Read Brown and Forsythe's F instead."
    doubts = [
        *group_notes(groups, single, "One row gives no variance, so Welch's F leaves out {}. variance=equal does not."),
        *group_notes(groups, constant, f"Welch's F is undefined, since there is no spread in {{}}. {instead}"),
        Note(liberal & ~np.isnan(f), f"With so many groups this small, Welch's F rejects too often. {instead}"),
    ]
    tables = [
        Table("tests", test, "Welch's F test", "F", lines=() if np.isnan(f).all() else (F_LINE,), two_sided=True),
        _brown_forsythe(groups, shown=bool(liberal.any() or constant.any())),
        *_comparisons(groups, how, how in POOLED, ci, alternative),
        groups_table(groups),
        _effects(partition(summary, groups.factor), ci),
    ]
    return Findings(tables, [*notes, *doubts], refusals)


@method(
    "One-way analysis of variance",
    Route(
        Kind.NUMERIC,
        Layout.GROUPS,
        "three or more groups, and variance=equal pools their variances",
        {"variance": "equal"},
    ),
    estimand="the differences between the groups' means",
    assumes="independent values, equal variances, and means that are close to normally distributed",
    r="aov, TukeyHSD",
)
def one_way_anova(
    groups: GroupMoments, *, ci: Level = 0.95, alternative: Alternative = "two_sided", posthoc: PostHoc = None
) -> Findings:
    """The classical table, with eta and omega squared, and Tukey's pairwise comparisons."""
    summary = groups.moments
    refusals = check_groups(groups, least=1)
    squares = partition(summary, groups.factor)
    how, notes = settle(posthoc, "tukey", alternative, len(groups.levels))
    tables = [
        squares.table("Analysis of variance"),
        *_comparisons(groups, how, how != "games_howell", ci, alternative),
        groups_table(groups),
        _effects(squares, ci),
    ]
    # Among many small groups some SDs differ twofold by chance, so Bartlett's test must agree.
    variance = np.where(summary.n > 1, summary.variance, np.nan)
    unequal = np.fmax.reduce(variance, axis=1) > 4 * np.fmin.reduce(variance, axis=1)
    if unequal.any():
        unequal &= chi_squared_p(*bartlett_k(summary))[:, 0] < 0.1
    doubt = "One group's SD is over twice another's."
    crowded, instead = too_many_small(summary.n)[:, 0], "Without variance=equal, read Brown and Forsythe's F."
    doubts = [Note(unequal & ~crowded, f"{doubt} Without variance=equal, Welch's test allows for that.")]
    return Findings(tables, [*notes, *doubts, Note(unequal & crowded, f"{doubt} {instead}")], refusals)


def _total(values: Floats | Mask) -> Floats:
    return values.sum(axis=1, keepdims=True, dtype=float)  # type: ignore[no-any-return]


def partition(groups: Moments, factor: str) -> TermSquares:
    """The sums of squares between and within the groups that have rows."""
    k = _total(groups.n > 0)
    explained, within = between(groups.n, groups.relative), _total(groups.squares)
    return TermSquares((factor,), 1, explained, k - 1, within, _total(groups.n) - k, [])


def too_many_small(n: Floats, trim: float = 0) -> Mask:
    """Where Welch's test at 5% rejects a true null more than about 7% of the time; the bound is from simulation.

    His correction for estimated weights is right to order 1 / df, and what it misses adds up over the groups.
    A Winsorized variance is less well known than its df suggest.
    """
    k, df = _total(n > 1), (n * (1 - 2 * trim) - 1) * (1 - 2 * trim)
    return (1 - 3 / k) ** 3 * _total(np.where(n > 1, df**-2.0, 0)) / np.sqrt(k) > 0.045


def _brown_forsythe(groups: GroupMoments, shown: bool) -> Table:
    """It weights groups by size rather than by precision, so it stands where a variance is 0 or poorly known."""
    summary, n = groups.moments, groups.moments.n
    se = np.sqrt(np.where(n > 1, summary.variance / n, np.nan))
    test = brown_forsythe(summary.relative.T, se.T, n.T - 1, n.T)
    columns = {"term": [groups.factor], **{name: test[name][:, None] for name in ("statistic", "df", "df2", "p")}}
    title = "Brown and Forsythe's F test (Mehrotra's df)"
    return Table("brown_forsythe", columns, title, "F", shown=None if shown else (), two_sided=True)


def bartlett_k(groups: Moments) -> tuple[Floats, Floats]:
    """Bartlett's (1937) statistic and its df, over the groups with two rows or more."""
    counted, df = groups.n > 1, np.maximum(groups.n - 1, 0)
    total, k = _total(df), _total(counted)
    ratios = np.where(counted, groups.variance / (_total(groups.squares) / total), 1)
    correction = 1 + (_total(np.where(counted, 1 / df, 0)) - 1 / total) / (3 * (k - 1))
    return _total(df * (ratios - 1 - np.log(ratios))) / correction, k - 1  # the terms ratio - 1 sum to 0


def _comparisons(groups: GroupMoments, how: str, pooled: bool, ci: float, side: Alternative) -> list[Table]:
    if how == "none":
        return []
    pairs = pairs_for(how, groups.levels)
    columns = adjusted(*differences(groups.moments, pairs, pooled), groups.moments.n, how, ci, side)
    tests = "t tests, pooled SD" if pooled else "Welch t tests"
    return [comparisons_table({"term": pairs.terms, **columns}, how, tests)]


def _effects(parts: TermSquares, ci: float) -> Table:
    """Both estimate the same share of variance, so they have one interval. Omega squared has less bias."""
    total, error = parts.squares + parts.residual, parts.residual / parts.df_residual
    shares = [parts.squares / total, np.maximum(parts.squares - parts.df * error, 0) / (total + error)]
    known = {"term": ["Eta squared", "Omega squared"], "estimate": np.hstack(shares)}
    columns = Deferred(lambda: known | explained_interval(parts.f, parts.df, parts.df_residual, ci))
    return Table("effects", columns, "Effect size", two_sided=True)
