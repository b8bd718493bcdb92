"""t tests of one mean and of two."""

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.design.frame import Kind
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings, Note, Refusal, refuse
from modelspec.methods.options import Alternative, Level, Null
from modelspec.methods.shapes import GroupMoments, too_few
from modelspec.methods.subjects import differences
from modelspec.numerics.tails import noncentrality_interval, satterthwaite, wald
from modelspec.results.blocks import Hypothesis, Table


@method(
    "One Sample t-test",
    Route(Kind.NUMERIC, Layout.ONE_SAMPLE, "a numeric response and no predictor"),
    estimand="the mean",
    assumes="independent values, and a mean that is close to normally distributed",
    r="t.test",
)
def one_sample_t(
    sample: GroupMoments, *, ci: Level = 0.95, alternative: Alternative = "two_sided", null: Null = 0.0
) -> Findings:
    """Student's t test of one mean, with Cohen's d and Hedges' g."""
    return _one_mean(sample, "mean", ci, alternative, null)


def _one_mean(sample: GroupMoments, quantity: str, ci: float, alternative: Alternative, null: float) -> Findings:
    refusals = _check(sample, least=2)
    n, mean, sd = sample.moments.n, sample.moments.mean, np.sqrt(sample.moments.variance)
    test = wald(mean, sd / np.sqrt(n), n - 1, ci, alternative, null)
    estimates = Table("estimates", {"term": [sample.term], **test}, hypothesis=Hypothesis(quantity, null))
    return Findings([estimates, _groups(sample), cohens_d((mean - null) / sd, n, n - 1, ci)], refusals=refusals)


@method(
    "Paired t-test",
    Route(Kind.NUMERIC, Layout.PAIRED, "each subject has a value at both levels", prepare=differences),
    estimand="the mean difference within pairs",
    assumes="independent pairs, and a mean difference that is close to normally distributed",
    r="t.test(paired=TRUE)",
)
def paired_t(
    pairs: GroupMoments, *, ci: Level = 0.95, alternative: Alternative = "two_sided", null: Null = 0.0
) -> Findings:
    """The one-sample t test of later less earlier. Cohen's d is in SDs of the differences."""
    return _one_mean(pairs, f"mean difference ({pairs.term})", ci, alternative, null)


@method(
    "Welch Two Sample t-test",
    Route(
        Kind.NUMERIC,
        Layout.TWO_GROUPS,
        "a numeric response in two groups, whose variances need not be equal",
        {"variance": (None, "unequal")},
    ),
    estimand="the difference in means",
    assumes="independent values, and means that are close to normally distributed",
    r="t.test",
)
def welch_t(
    groups: GroupMoments, *, ci: Level = 0.95, alternative: Alternative = "two_sided", null: Null = 0.0
) -> Findings:
    """Welch's t test of two means, with Cohen's d (by the pooled SD) and Hedges' g."""
    refusals = _check(groups, least=2)
    errors = groups.moments.variance / groups.moments.n
    se, df = np.sqrt(errors[:, :1] + errors[:, 1:]), satterthwaite(errors, groups.moments.n - 1)
    return Findings(_two_means(groups, se, df, ci, alternative, null), _constant_notes(groups), refusals)


@method(
    "Two Sample t-test",
    Route(
        Kind.NUMERIC, Layout.TWO_GROUPS, "two groups, and variance=equal pools their variances", {"variance": "equal"}
    ),
    estimand="the difference in means",
    assumes="independent values, equal variances, and means that are close to normally distributed",
    r="t.test(var.equal=TRUE)",
)
def student_t(
    groups: GroupMoments, *, ci: Level = 0.95, alternative: Alternative = "two_sided", null: Null = 0.0
) -> Findings:
    """Student's t test of two means with a pooled variance, with Cohen's d and Hedges' g."""
    refusals = _check(groups, least=1)
    sd, effective, df = _pooled(groups)
    variance = groups.moments.variance
    unequal = variance.max(axis=1) > 4 * variance.min(axis=1)
    doubt = Note(
        unequal, "One group's SD is over twice the other's. Without variance=equal, Welch's test allows for that."
    )
    tables = _two_means(groups, sd / np.sqrt(effective), df, ci, alternative, null)
    return Findings(tables, [doubt, *_constant_notes(groups)], refusals)


def _check(groups: GroupMoments, least: int) -> list[Refusal]:
    within = " within each group" if groups.factor else ""
    cause = f"`{groups.response}` is constant{within}, so there is no spread to judge a mean by."
    constant = groups.moments.constant.all(axis=1), cause, "Check the column and the rows that are kept."
    return refuse(*too_few(groups, groups.moments.n, least), constant)


def _constant_notes(groups: GroupMoments) -> list[Note]:
    constant = groups.moments.constant
    if not constant.any():
        return []
    return [
        Note(where, f"`{groups.response}` does not vary in group {level!r}, so all the spread comes from the other.")
        for where, level in zip(constant.T, groups.levels, strict=True)
    ]


def _pooled(groups: GroupMoments) -> tuple[Floats, Floats, Floats]:
    """The pooled SD, the size n1 n2 / (n1 + n2) of one sample with the same precision, and the df."""
    n, squares = groups.moments.n, groups.moments.squares
    total = n[:, :1] + n[:, 1:]
    return np.sqrt((squares[:, :1] + squares[:, 1:]) / (total - 2)), n[:, :1] * n[:, 1:] / total, total - 2


def _two_means(groups: GroupMoments, se: Floats, df: Floats, ci: float, side: Alternative, null: float) -> list[Table]:
    rough, residue = groups.moments.rough, groups.moments.residue
    difference = (rough[:, 1:] - rough[:, :1]) + (residue[:, 1:] - residue[:, :1])
    hypothesis = Hypothesis(f"difference in means ({groups.term})", null)
    estimates = Table(
        "estimates", {"term": [groups.term], **wald(difference, se, df, ci, side, null)}, hypothesis=hypothesis
    )
    sd, effective, pooled_df = _pooled(groups)
    return [estimates, _groups(groups), cohens_d((difference - null) / sd, effective, pooled_df, ci)]


def _groups(groups: GroupMoments) -> Table:
    summary = groups.moments
    columns = {"group": groups.levels, "n": summary.n, "mean": summary.mean, "sd": np.sqrt(summary.variance)}
    return Table("groups", columns, title="Groups" if groups.factor else "Sample")


def cohens_d(d: Floats, n: Floats, df: Floats, ci: float) -> Table:
    """d and Hedges' g, with the exact correction, and their intervals from the noncentral t of d sqrt(n)."""
    root = np.sqrt(n)
    ends = noncentrality_interval(d * root, df, ci) / root
    factors = np.ones((len(d), 2))
    factors[:, 1:] = np.where(df > 1, special.poch((df - 1) / 2, 0.5) / np.sqrt(df / 2), np.nan)
    columns = {"estimate": d * factors, "lower": ends[:, :1] * factors, "upper": ends[:, 1:] * factors}
    return Table("effects", {"term": ["Cohen's d", "Hedges' g"], **columns}, title="Effect size", two_sided=True)
