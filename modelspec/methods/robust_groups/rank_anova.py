"""Rank tests of three or more groups or occasions."""

from functools import partial
from typing import Any, Self

import numpy as np

from modelspec.arrays import Floats
from modelspec.design.frame import Frame
from modelspec.errors import DataError, SpecError
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings, refuse
from modelspec.methods.pairwise import MOST_GROUPS, all_pairs, left_out_note
from modelspec.methods.robust_groups.cells import PairAdjustment
from modelspec.methods.robust_groups.ranks import RANK, RANKED, constant
from modelspec.methods.shapes import Grouped, group_cells, labels, too_few
from modelspec.methods.subjects import Subjects, complete
from modelspec.numerics.multiplicity import NAMES, adjust
from modelspec.numerics.ranks import midranks, rank
from modelspec.numerics.tails import chi_squared_p, t_p
from modelspec.results.blocks import Table
from modelspec.values import frozen


@frozen
class MeanRanks(Grouped):
    """Of values ranked within their stratum."""

    n: Floats
    means: Floats
    ties: Floats  # (strata, 1)

    @classmethod
    def of(cls, frame: Frame) -> Self:
        ranks, (cells, shape) = rank(frame.y, frame.stratum, frame.width, frame.counts), group_cells(frame)
        weighted = ranks.midranks if frame.counts is None else ranks.midranks * frame.counts
        n, sums = (np.bincount(cells, each, shape[0] * shape[1]).reshape(shape) for each in (frame.counts, weighted))
        return cls(*labels(frame), n.astype(float), sums / n, ranks.ties[:, None])


@method(
    "Kruskal-Wallis rank sum test",
    Route(RANKED, Layout.GROUPS, "three or more groups, and robust=rank compares their ranks", RANK),
    estimand="the differences in mean rank",
    assumes="independent values, from distributions of one shape",
    r="kruskal.test",
)
def kruskal_wallis(groups: MeanRanks, *, posthoc: PairAdjustment = "holm") -> Findings:
    """The Kruskal-Wallis test corrected for ties, with Dunn's test of each pair."""
    n = groups.n.sum(axis=1, keepdims=True)
    variance, error = (n**3 - n - groups.ties) / (12 * (n - 1)), constant(groups.response)
    refusals = refuse(*too_few(groups, groups.n, 1), (~(variance > 1e-12 * n * n), error.cause, error.mend))
    h = (groups.n * (groups.means - (n + 1) / 2) ** 2).sum(axis=1, keepdims=True) / variance
    size = {"term": ["epsilon squared"], "estimate": h / (n - 1)}
    report = partial(_findings, groups.factor, groups.levels, groups.n, groups.means, variance, posthoc)
    return report("Kruskal-Wallis", h, size, refusals=refusals)


def _one_factor(frame: Frame) -> Frame:
    if len(frame.predictors) > 1:
        cause = "`robust=rank` does not apply to repeated measures with several factors."
        raise SpecError(cause, "Here robust= can be trim, median or huber.", frame.predictors[1].node.span)
    return complete(frame)


@method(
    "Friedman rank sum test",
    Route(RANKED, Layout.REPEATED, "repeated measures, and robust=rank ranks them within subjects", RANK, _one_factor),
    estimand="the differences in mean rank within subjects",
    assumes="independent subjects",
    r="friedman.test",
)
def friedman(subjects: Subjects, *, posthoc: PairAdjustment = "holm") -> Findings:
    """Friedman's test corrected for ties, with Kendall's W and Dunn's test of each pair of occasions."""
    assert subjects.frame.response
    (n, k), factor, (ranks, ties) = subjects.y.shape, subjects.frame.predictors[0], midranks(subjects.y)
    variance = (k**3 - k - ties.mean()) / (12 * (k - 1))
    if n < 2:
        raise DataError("There is only one complete subject.", "Keep more rows.")
    if variance <= 0:
        cause = f"`{subjects.frame.response.label}` does not vary within any subject."
        raise DataError(cause, "Check the column and id=.")
    means = ranks.mean(axis=0)
    statistic = n * ((means - (k + 1) / 2) ** 2).sum() / variance
    size = {"term": ["Kendall's W"], "estimate": statistic / (n * (k - 1))}
    report = partial(_findings, factor.label, factor.levels, np.full(k, float(n)), means, variance, posthoc)
    return report("Friedman", statistic, size, n=n)


def _findings(
    factor: str,
    levels: tuple[str, ...],
    sizes: Floats,
    means: Floats,
    variance: Floats,
    posthoc: PairAdjustment,
    name: str,
    statistic: Floats,
    effect: dict[str, Any],
    **details: Any,
) -> Findings:
    """`variance` is that of one rank."""
    k = len(levels)
    test = {"term": [factor], "statistic": statistic, "df": k - 1, "p": chi_squared_p(statistic, k - 1)}
    line = f"{name} chi-squared = {{statistic}}, df = {{df}}, p-value: {{p}}"
    tables = [
        Table("tests", test, f"{name} test", "X-squared", lines=(line,), two_sided=True),
        Table("groups", {"group": levels, "n": sizes, "mean_rank": means}, "Groups"),
        Table("effects", effect, "Effect size"),
    ]
    if k > MOST_GROUPS and posthoc == "holm":
        return Findings(tables, [left_out_note(k, "posthoc=hochberg")], **details)
    # No column se: ranks grow with the size of a stratum, so strata cannot be compared on them.
    pairs = all_pairs(levels)
    difference = pairs.difference(means)
    z = difference / np.sqrt(variance * pairs.both(1 / sizes).sum(axis=-1))
    columns = {"term": pairs.terms, "estimate": difference, "statistic": z, "p": adjust(t_p(z, np.inf), posthoc)}
    tables.insert(1, Table("estimates", columns, "Differences in mean rank (Dunn)", "z", two_sided=True))
    return Findings(tables, facts={"Adjusted": f"p by {NAMES[posthoc]}"} if posthoc != "none" else {}, **details)
