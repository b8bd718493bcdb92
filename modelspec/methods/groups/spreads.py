"""One variance, and comparisons of spread between groups."""

from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.design.frame import Frame, Kind
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings, Refusal, refuse
from modelspec.methods.groups.one_way import F_LINE, bartlett_k, partition
from modelspec.methods.groups.summaries import check_groups, check_spread, group_notes, groups_table
from modelspec.methods.options import Alternative, Level, Option, number
from modelspec.methods.shapes import GroupMoments, group_cells, labels
from modelspec.numerics.moments import NOISE, Moments, moments
from modelspec.numerics.order import sort_within
from modelspec.numerics.tails import bounds, chi_squared_p, f_p, p_value, tail, wald
from modelspec.results.blocks import Hypothesis, Table
from modelspec.values import frozen

OF_SPREAD = ("f_test", "bartlett", "levene", "two_sample_levene")  # the methods that compare spreads

NullVariance = Annotated[float | None, Option("The variance under the null hypothesis.", number(0), ("0.25",))]
NullRatio = Annotated[float, Option("The ratio of variances under the null hypothesis.", number(0), ("1", "2"))]


@method(
    "Chi-squared inference for one variance",
    Route(
        Kind.NUMERIC, Layout.ONE_SAMPLE, "one sample, and method=variance asks for its spread", {"method": "variance"}
    ),
    estimand="the variance",
    assumes="independent values from a normal distribution; a large sample does not make up for heavy tails",
)
def one_variance(
    sample: GroupMoments, *, ci: Level = 0.95, alternative: Alternative = "two_sided", null: NullVariance = None
) -> Findings:
    """The variance and SD with their chi-squared intervals, and under null= a test."""
    refusals = check_spread(sample, least=2)
    squares, variance, df = sample.moments.squares, sample.moments.variance, sample.moments.n - 1
    columns = {"term": [sample.term], "estimate": variance, "se": variance * np.sqrt(2 / df)}
    if null is not None:
        x = squares / null
        p = p_value(special.chdtr(df, x), chi_squared_p(x, df), alternative)
        columns |= {"statistic": x, "df": df, "p": p}
    beyond = tail(ci, alternative)
    ends = bounds(
        squares / special.chdtri(df, beyond), squares / 2 / special.gammaincinv(df / 2, beyond), alternative, 0
    )
    estimates = Table("estimates", columns | ends, statistic="X-squared", hypothesis=Hypothesis("variance", null or 0))
    tables = [estimates, groups_table(sample), _roots("SD", variance, ends), _on_log_scale(sample, variance, df)]
    return Findings(tables, refusals=refusals)


@method(
    "F test to compare two variances",
    Route(Kind.NUMERIC, Layout.TWO_GROUPS, "two groups, and method=f_test compares variances", {"method": "f_test"}),
    estimand="the ratio of variances",
    assumes="independent values from normal distributions; method=levene does without normality",
    r="var.test",
)
def f_test(
    groups: GroupMoments, *, ci: Level = 0.95, alternative: Alternative = "two_sided", null: NullRatio = 1.0
) -> Findings:
    """The later group's variance over the earlier's."""
    refusals = check_spread(groups, least=2) + _each_varies(groups)
    variance, freedom, term = groups.moments.variance, groups.moments.n - 1, " / ".join(groups.levels[::-1])
    ratio, df, df2 = variance[:, 1:] / variance[:, :1], freedom[:, 1:], freedom[:, :1]
    f, beyond = ratio / null, tail(ci, alternative)
    p = p_value(special.fdtr(df, df2, f), special.fdtrc(df, df2, f), alternative)
    ends = bounds(ratio * special.fdtri(df2, df, beyond), ratio / special.fdtri(df, df2, beyond), alternative, 0)
    columns = {"term": [term], "estimate": ratio, "statistic": f, "df": df, "df2": df2, "p": p, **ends}
    estimates = Table("estimates", columns, statistic="F", hypothesis=Hypothesis(f"ratio of variances ({term})", null))
    across = _on_log_scale(groups, ratio, freedom)
    return Findings([estimates, groups_table(groups), _roots("Ratio of SDs", ratio, ends), across], refusals=refusals)


def _roots(name: str, estimate: Floats, ends: dict[str, Floats]) -> Table:
    columns = {column: np.sqrt(values) for column, values in {"estimate": estimate, **ends}.items()}
    return Table("effects", {"term": [name], **columns}, "Effect size")


def _on_log_scale(groups: GroupMoments, estimate: Floats, df: Floats) -> Table:
    """For comparing strata. The log of a variance on df degrees of freedom has a known bias and variance."""
    bias = special.digamma(df / 2) - np.log(df / 2)
    bias = np.diff(bias) if groups.factor else bias
    se = np.sqrt(special.zeta(2, df / 2).sum(axis=1, keepdims=True))
    return Table("across", {"term": [" / ".join(groups.levels[::-1])], "estimate": np.log(estimate) - bias, "se": se})


def _each_varies(groups: GroupMoments) -> list[Refusal]:
    constant = groups.moments.constant & (groups.moments.n > 1)
    mend = "Use method=levene, or leave the group out with where=."
    cause = "`{}` does not vary in group {!r}, so a ratio of variances is 0 or infinite."
    flat = np.flatnonzero(constant.any(axis=0))
    return refuse(*((constant[:, g], cause.format(groups.response, groups.levels[g]), mend) for g in flat))


@method(
    "Bartlett's test of equal variances",
    Route(
        Kind.NUMERIC,
        Layout.TWO_GROUPS | Layout.GROUPS,
        "groups, and method=bartlett compares their variances",
        {"method": "bartlett"},
    ),
    estimand="the differences between the groups' variances",
    assumes="independent values from normal distributions; method=levene does without normality",
    r="bartlett.test",
)
def bartlett(groups: GroupMoments) -> Findings:
    """Bartlett's test, with the largest SD over the smallest."""
    refusals = check_groups(groups, least=2) + _each_varies(groups)
    statistic, df = bartlett_k(groups.moments)
    test = {"term": [groups.factor], "statistic": statistic, "df": df, "p": chi_squared_p(statistic, df)}
    line = "Bartlett's K-squared = {statistic}, df = {df}, p-value = {p}"
    tests = Table("tests", test, "Bartlett's test", "K-squared", lines=(line,), two_sided=True)
    notes = group_notes(groups, groups.moments.n == 1, "One row gives no variance, so the test leaves out {}.")
    return Findings([tests, groups_table(groups), _widest(groups.moments)], list(notes), refusals)


def _widest(groups: Moments) -> Table:
    variance = np.where(groups.n > 1, np.where(groups.constant, 0, groups.variance), np.nan)
    ratio = np.sqrt(np.fmax.reduce(variance, axis=1, keepdims=True) / np.fmin.reduce(variance, axis=1, keepdims=True))
    return Table("effects", {"term": ["Largest SD / smallest"], "estimate": ratio}, "Effect size", two_sided=True)


@frozen
class Deviations(GroupMoments):
    """Beside the moments of the values, those of their distances from each group's median."""

    streams = False

    distances: Moments

    @classmethod
    def of(cls, frame: Frame) -> Self:
        cells, shape = group_cells(frame)
        ranked = sort_within(frame.y, cells, shape, frame.counts)
        medians = np.where(ranked.n > 0, ranked.quantile(0.5), 0)
        signed = medians.take(cells)
        np.subtract(frame.y, signed, out=signed)
        sums = np.bincount(cells, signed if frame.counts is None else signed * frame.counts, medians.size)
        distances = moments(np.abs(signed, out=signed), cells, shape, frame.counts)
        # A mean is within an SD of the median, so moments about the median give those about it without loss.
        n, shift = distances.n, sums.reshape(shape) / np.maximum(distances.n, 1)
        values = Moments(n, medians, shift, np.maximum(distances.squares + n * (distances.mean**2 - shift**2), 0))
        # The distances carry the rounding of the values, which may be far larger than their own.
        noise = distances.squares <= distances.n * (NOISE * (np.abs(medians) + distances.rough)) ** 2
        distances = replace(distances, squares=np.where(noise, 0, distances.squares))
        return cls(*labels(frame), values, distances)


_LEVENE = {
    "estimand": "the differences between the groups' mean distances from their medians",
    "assumes": "independent values",
    "r": "car::leveneTest",
}


@method(
    "Levene's test of equal spread (about medians)",
    Route(Kind.NUMERIC, Layout.GROUPS, "groups, and method=levene compares their spreads", {"method": "levene"}),
    **_LEVENE,
)
def levene(groups: Deviations) -> Findings:
    """Brown and Forsythe's form: the analysis of variance of the distances from each group's median."""
    parts = partition(groups.distances, groups.factor)
    cause = "Within each group all values are equally far from the median, so the test has no error to judge by."
    refusals = check_groups(groups, least=1) + refuse((parts.residual == 0, cause, "It needs three or more values."))
    f, df, df2 = parts.f, parts.df, parts.df_residual
    test = {"term": [groups.factor], "statistic": f, "df": df, "df2": df2, "p": f_p(f, df, df2)}
    summary = groups_table(groups)
    distance = np.where(groups.moments.n > 0, groups.distances.mean, np.nan)
    tables = [
        Table("tests", test, "Levene's test", "F", lines=(F_LINE,), two_sided=True),
        replace(summary, columns={**summary.columns, "distance_from_median": distance}),
        _widest(groups.moments),
    ]
    return Findings(tables, refusals=refusals)


@method(
    "Levene's test of two spreads (about medians)",
    Route(
        Kind.NUMERIC, Layout.TWO_GROUPS, "two groups, and method=levene compares their spreads", {"method": "levene"}
    ),
    **_LEVENE,
)
def two_sample_levene(groups: Deviations, *, ci: Level = 0.95, alternative: Alternative = "two_sided") -> Findings:
    """Levene's F, and the t test of the difference in mean distance from the median, which can take a side."""
    findings, distances = levene(groups), groups.distances
    df = distances.n.sum(axis=1, keepdims=True) - 2
    se = np.sqrt(distances.squares.sum(axis=1, keepdims=True) / df * (1 / distances.n).sum(axis=1, keepdims=True))
    columns = {"term": [groups.term], **wald(np.diff(distances.relative), se, df, ci, alternative)}
    estimates = Table("estimates", columns, hypothesis=Hypothesis(f"difference in mean distance ({groups.term})"))
    return replace(findings, tables=[findings.tables[0], estimates, *findings.tables[1:]])
