"""t and z tests of one mean and of two."""

from typing import Annotated, Any, Self

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.design.frame import Frame, Kind
from modelspec.design.scope import Scope
from modelspec.errors import SpecError
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.deferred import Deferred
from modelspec.methods.findings import Findings, Note, Refusal, refuse
from modelspec.methods.groups.summaries import check_spread, groups_table
from modelspec.methods.options import Alternative, Level, Null, Option, number
from modelspec.methods.population import Population, population_column, unsampled
from modelspec.methods.shapes import GroupMoments, labels, too_few
from modelspec.methods.subjects import differences
from modelspec.numerics.moments import Moments, two_passes
from modelspec.numerics.noncentrality import t_noncentralities
from modelspec.numerics.scalars import beside, scalar, somewhere, where
from modelspec.numerics.tails import critical, satterthwaite, wald
from modelspec.results.blocks import Hypothesis, Table
from modelspec.syntax.nodes import Node, items
from modelspec.values import frozen


def _sigmas(node: Node, scope: Scope) -> tuple[float, ...]:
    return tuple(number(0)(each, scope) for each in items(node))


Sigma = Annotated[tuple[float, ...], Option("The known SD; for two groups, one for both or a list.", _sigmas, ("2",))]


@frozen
class Sample(GroupMoments):
    """One sample, and the size of its population where a column gives that. Without strata, moments are scalars."""

    population: Floats | None = None

    @classmethod
    def of(cls, frame: Frame) -> Self:
        found = frame.reduce(_moments) if frame.strata is None else GroupMoments.of(frame).moments
        return cls(*labels(frame), found, population_column(frame))


def _moments(rows: Frame) -> Moments:
    scalars: Any = map(np.float64, two_passes(rows.y, counts=rows.counts))
    return Moments(*scalars)


@method(
    "One Sample t-test",
    Route(Kind.NUMERIC, Layout.ONE_SAMPLE, "a numeric response and no predictor"),
    estimand="the mean",
    assumes="independent values, and a mean that is close to normally distributed",
    r="t.test",
)
def one_sample_t(
    sample: Sample,
    *,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    null: Null = 0.0,
    population: Population = None,
) -> Findings:
    """Student's t test of one mean, with Cohen's d and Hedges' g."""
    return _one_mean(sample, "mean", ci, alternative, null, population)


def _one_mean(
    sample: Sample,
    quantity: str,
    ci: float,
    side: Alternative,
    null: float,
    population: float | None = None,
    sigma: tuple[float, ...] | None = None,
) -> Findings:
    """A t test; or with `sigma` a z test, by the sample's own SD if that is empty."""
    refusals = _check_known(sample, sigma) if sigma else check_spread(sample, least=2)
    n, mean = sample.moments.n, sample.moments.mean
    sd = sigma[0] if sigma else sample.moments.variance**0.5
    share, impossible = unsampled(n, population, sample.population)
    effective, df = n / share, n - 1
    test = wald(mean, sd / effective**0.5, df if sigma is None else None, ci, side, null)
    estimates = Table(
        "estimates",
        {"term": [sample.term], **test},
        statistic="t" if sigma is None else "z",
        hypothesis=Hypothesis(quantity, null),
    )
    d = (mean - null) / sd
    effects = _known_d(d, test["se"] / sd, ci) if sigma else cohens_d(d, effective, df, ci)
    finite = population is not None or sample.population is not None
    facts = {"Population": "finite, so the standard error is multiplied by sqrt(1 - n/N)"} if finite else {}
    return Findings([estimates, groups_table(sample), effects], refusals=refusals + impossible, facts=facts)


@method(
    "Paired t-test",
    Route(Kind.NUMERIC, Layout.PAIRED, "each subject has a value at both levels", prepare=differences),
    estimand="the mean difference within pairs",
    assumes="independent pairs, and a mean difference that is close to normally distributed",
    r="t.test(paired=TRUE)",
)
def paired_t(pairs: Sample, *, ci: Level = 0.95, alternative: Alternative = "two_sided", null: Null = 0.0) -> Findings:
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
    refusals = check_spread(groups, least=2)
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
    refusals = check_spread(groups, least=1)
    sd, effective, df = _pooled(groups)
    variance = groups.moments.variance
    unequal = variance.max(axis=1) > 4 * variance.min(axis=1)
    doubt = Note(
        unequal, "One group's SD is over twice the other's. Without variance=equal, Welch's test allows for that."
    )
    tables = _two_means(groups, sd / np.sqrt(effective), df, ci, alternative, null)
    return Findings(tables, [doubt, *_constant_notes(groups)], refusals)


@method(
    "One Sample z-test",
    Route(Kind.NUMERIC, Layout.ONE_SAMPLE, "one sample, and method=z asks for the normal law", {"method": "z"}),
    estimand="the mean",
    assumes="independent values, and a known SD or a large sample",
)
def one_sample_z(
    sample: Sample,
    *,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    null: Null = 0.0,
    sigma: Sigma = (),
    population: Population = None,
) -> Findings:
    """The z test of one mean, by the known SD under sigma=, and else by the sample's."""
    return _one_mean(sample, "mean", ci, alternative, null, population, sigma)


@method(
    "Paired z-test",
    Route(Kind.NUMERIC, Layout.PAIRED, "pairs, and method=z asks for the normal law", {"method": "z"}, differences),
    estimand="the mean difference within pairs",
    assumes="independent pairs, and a known SD of the differences or a large sample",
)
def paired_z(
    pairs: Sample, *, ci: Level = 0.95, alternative: Alternative = "two_sided", null: Null = 0.0, sigma: Sigma = ()
) -> Findings:
    """The one-sample z test of later less earlier. sigma= is the SD of the differences."""
    return _one_mean(pairs, f"mean difference ({pairs.term})", ci, alternative, null, sigma=sigma)


@method(
    "Two Sample z-test",
    Route(Kind.NUMERIC, Layout.TWO_GROUPS, "two groups, and method=z asks for the normal law", {"method": "z"}),
    estimand="the difference in means",
    assumes="independent values, and known SDs or large samples",
)
def two_sample_z(
    groups: GroupMoments,
    *,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    null: Null = 0.0,
    sigma: Sigma = (),
) -> Findings:
    """The z test of two means, by the known SDs under sigma=, and else by each group's own, unpooled."""
    refusals = _check_known(groups, sigma) if sigma else check_spread(groups, least=2)
    variance = np.square(sigma) if sigma else groups.moments.variance
    se = np.sqrt((variance / groups.moments.n).sum(axis=1, keepdims=True))
    if not sigma:
        return Findings(_two_means(groups, se, None, ci, alternative, null), _constant_notes(groups), refusals)
    estimates, sd = _difference(groups, se, None, ci, alternative, null), np.sqrt(variance.mean())
    effects = _known_d((estimates.columns["estimate"] - null) / sd, se / sd, ci)
    return Findings([estimates, groups_table(groups), effects], refusals=refusals)


def _check_known(groups: GroupMoments, sigma: tuple[float, ...]) -> list[Refusal]:
    if len(sigma) > len(groups.levels):
        raise SpecError("`sigma=` has more values than there are groups.", "Give one SD, or one for each group.")
    return refuse(*too_few(groups, groups.moments.n, 1))


def _constant_notes(groups: GroupMoments) -> list[Note]:
    constant = groups.moments.constant
    if not somewhere(constant):
        return []
    return [
        Note(flat, f"`{groups.response}` does not vary in group {level!r}, so all the spread comes from the other.")
        for flat, level in zip(constant.T, groups.levels, strict=True)
    ]


def _pooled(groups: GroupMoments) -> tuple[Floats, Floats, Floats]:
    """The pooled SD, the size n1 n2 / (n1 + n2) of one sample with the same precision, and the df."""
    n, squares = groups.moments.n, groups.moments.squares
    total = n[:, :1] + n[:, 1:]
    return np.sqrt((squares[:, :1] + squares[:, 1:]) / (total - 2)), n[:, :1] * n[:, 1:] / total, total - 2


def _difference(
    groups: GroupMoments, se: Floats, df: Floats | None, ci: float, side: Alternative, null: float
) -> Table:
    rough, residue = groups.moments.rough, groups.moments.residue
    difference = (rough[:, 1:] - rough[:, :1]) + (residue[:, 1:] - residue[:, :1])
    return Table(
        "estimates",
        {"term": [groups.term], **wald(difference, se, df, ci, side, null)},
        statistic="z" if df is None else "t",
        hypothesis=Hypothesis(f"difference in means ({groups.term})", null),
    )


def _two_means(
    groups: GroupMoments, se: Floats, df: Floats | None, ci: float, side: Alternative, null: float
) -> list[Table]:
    estimates, (sd, effective, pooled_df) = _difference(groups, se, df, ci, side, null), _pooled(groups)
    effects = cohens_d((estimates.columns["estimate"] - null) / sd, effective, pooled_df, ci)
    return [estimates, groups_table(groups), effects]


def _known_d(d: Floats, se: Floats, ci: float) -> Table:
    """In known SDs, d is itself normal."""
    margin = critical(ci) * se
    columns = {"term": ["Cohen's d (known SD)"], "estimate": d, "lower": d - margin, "upper": d + margin}
    return Table("effects", columns, title="Effect size", two_sided=True)


def cohens_d(d: Floats, n: Floats, df: Floats, ci: float) -> Table:
    """d and Hedges' g, with the exact correction, and their intervals from the noncentral t of d sqrt(n)."""

    def columns() -> dict[str, Any]:
        size, root, freedom = scalar(d), scalar(n) ** 0.5, scalar(df)
        lower, upper = t_noncentralities(size * root, freedom, ci)
        correction = where(freedom > 1, special.poch((freedom - 1) / 2, 0.5) / (freedom / 2) ** 0.5, np.nan)
        sizes = {"estimate": size, "lower": lower / root, "upper": upper / root}
        return {"term": ["Cohen's d", "Hedges' g"], **{name: beside(x, x * correction) for name, x in sizes.items()}}

    return Table("effects", Deferred(columns), title="Effect size", two_sided=True)
