"""Tests of one trimmed mean and of two."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.design.frame import Kind
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.deferred import Deferred
from modelspec.methods.findings import Findings, Refusal, refuse, throughout
from modelspec.methods.options import Alternative, Level, Null, Trim
from modelspec.methods.shapes import GroupValues, too_few
from modelspec.methods.subjects import differences
from modelspec.numerics import location, order
from modelspec.numerics.noncentrality import t_noncentralities
from modelspec.numerics.order import Trimmed
from modelspec.numerics.resampling import Statistic
from modelspec.numerics.scalars import scalar
from modelspec.numerics.tails import satterthwaite, wald
from modelspec.results.blocks import Hypothesis, Table


@method(
    "Tukey-McLaughlin test of a trimmed mean",
    Route(Kind.NUMERIC, Layout.ONE_SAMPLE, "one sample, and robust=trim discounts both tails", {"robust": "trim"}),
    Route(
        Kind.NUMERIC, Layout.PAIRED, "pairs, and robust=trim trims their differences", {"robust": "trim"}, differences
    ),
    estimand="the trimmed mean",
    assumes="independent values",
)
def tukey_mclaughlin(
    sample: GroupValues,
    *,
    trim: Trim = 0.2,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    null: Null = 0.0,
) -> Findings:
    """Tukey and McLaughlin's t test of a trimmed mean, whose standard error comes from the Winsorized SD."""
    trimmed = order.trim(sample.values, trim)
    refusals = _check(sample, trimmed)
    test = wald(trimmed.mean, trimmed.se(trim), trimmed.kept - 1, ci, alternative, null)
    hypothesis = Hypothesis(f"{100 * trim:g}% trimmed mean", null)
    estimates = Table("estimates", {"term": [sample.term], **test}, hypothesis=hypothesis)
    effects = _robust_d(trimmed, trimmed.mean - null, trim, ci)
    return Findings(
        [estimates, groups_table(sample, trimmed), effects],
        refusals=refusals,
        resampler=resampler(sample, trim, np.positive),
    )


@method(
    "Yuen's test of two trimmed means",
    Route(Kind.NUMERIC, Layout.TWO_GROUPS, "two groups, and robust=trim discounts both tails", {"robust": "trim"}),
    estimand="the difference in trimmed means",
    assumes="independent values",
    r="WRS2::yuen",
)
def yuen(
    groups: GroupValues,
    *,
    trim: Trim = 0.2,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    null: Null = 0.0,
) -> Findings:
    """Yuen's t test of two trimmed means with unequal spread, with Algina, Keselman and Penfield's robust d."""
    trimmed = order.trim(groups.values, trim)
    refusals = _check(groups, trimmed)
    difference, errors = trimmed.mean[:, 1:] - trimmed.mean[:, :1], trimmed.yuen_variance
    se, df = np.sqrt(errors.sum(axis=1, keepdims=True)), satterthwaite(errors, trimmed.kept - 1)
    hypothesis = Hypothesis(f"difference in {100 * trim:g}% trimmed means ({groups.term})", null)
    test = wald(difference, se, df, ci, alternative, null)
    estimates = Table("estimates", {"term": [groups.term], **test}, hypothesis=hypothesis)
    effects = _robust_d(trimmed, difference - null, trim, ci)
    return Findings(
        [estimates, groups_table(groups, trimmed), effects],
        refusals=refusals,
        resampler=resampler(groups, trim, np.diff),
    )


def resampler(
    groups: GroupValues, trim: float, contrast: Callable[[Floats], Floats]
) -> Callable[[np.random.Generator], Statistic]:
    """For `Findings`. `contrast` makes the estimates from the groups' trimmed means."""

    def prepare(random: np.random.Generator) -> Statistic:
        means = location.resampled(groups.values.by_cell(), partial(location.trimmed_mean, share=trim))
        return lambda rows: contrast(means(rows))

    return prepare


def _check(groups: GroupValues, trimmed: Trimmed) -> list[Refusal]:
    cause = f"`{groups.response}` is constant once its tails are trimmed, so there is no spread to judge a mean by."
    constant = throughout(trimmed.winsorized.constant), cause, "Trim less, or check the column."
    return refuse(*too_few(groups, trimmed.kept, 2, "values left after trimming"), constant)


def groups_table(groups: GroupValues, trimmed: Trimmed) -> Table:
    columns = {
        "group": groups.levels,
        "n": groups.values.n,
        "kept": trimmed.kept,
        "trimmed_mean": trimmed.mean,
        "winsorized_sd": np.sqrt(trimmed.winsorized.variance),
    }
    return Table("groups", columns, title="Groups" if groups.factor else "Sample")


@lru_cache(16)
def winsorized_normal_sd(trim: float) -> float:
    """0.642 at 20%. Dividing a Winsorized SD by it estimates the SD of normal data."""
    z = -special.ndtri(trim)
    return float(np.sqrt(special.chdtr(3, z * z) + 2 * trim * z * z)) if trim else 1.0


def pooled_sd(trimmed: Trimmed, trim: float) -> Floats:
    """The groups' pooled Winsorized SD, scaled to estimate that of normal data."""
    squares, n = trimmed.winsorized.squares, trimmed.winsorized.n
    return _normal_sd(squares.sum(axis=1, keepdims=True), (n - 1).sum(axis=1, keepdims=True), trim)


def _normal_sd(squares: Floats, df: Floats, trim: float) -> Floats:
    return (squares / df) ** 0.5 / winsorized_normal_sd(trim)


def _robust_d(trimmed: Trimmed, difference: np.ndarray, trim: float, ci: float) -> Table:
    """Algina, Keselman and Penfield (2005): Cohen's d on trimmed means and the pooled Winsorized SD."""

    def columns() -> dict[str, Any]:
        each = np.array([trimmed.winsorized.squares, trimmed.winsorized.n - 1, trimmed.kept - 1, 1 / trimmed.kept])
        squares, whole_df, df, spread = map(scalar, np.add.reduce(each, 2, keepdims=True))
        sd, se, gap = _normal_sd(squares, whole_df, trim), (squares / df * spread) ** 0.5, scalar(difference)
        lower, upper = t_noncentralities(gap / se, df, ci)
        return {"term": ["robust d"], "estimate": gap / sd, "lower": lower * se / sd, "upper": upper * se / sd}

    return Table("effects", Deferred(columns), title="Effect size", two_sided=True)
