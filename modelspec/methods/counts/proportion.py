"""One proportion, and the change in a proportion within pairs."""

from dataclasses import replace
from functools import partial
from math import asin
from typing import Annotated

import numpy as np

from modelspec.arrays import Floats
from modelspec.design.frame import Frame, Kind
from modelspec.design.scope import Scope
from modelspec.errors import SpecError
from modelspec.methods.counts.crosstab import FEW, Crosstab, Margin, check_margin, sampling_variance
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.deferred import Deferred
from modelspec.methods.findings import Findings, Note, refuse
from modelspec.methods.options import Alternative, Level, Option, choice, number, vector
from modelspec.methods.population import Population, population_column, unsampled
from modelspec.methods.subjects import complete
from modelspec.numerics import proportions
from modelspec.numerics.exact_counts import binomial_p
from modelspec.numerics.proportions import by_distinct_table
from modelspec.numerics.scalars import scalar
from modelspec.numerics.tails import Side, bounds, critical, t_p, tail
from modelspec.results.blocks import Hypothesis, Table
from modelspec.syntax.nodes import Node, Number

_SHARE = number(0, 1)


def _share(node: Node, scope: Scope) -> float:
    if not isinstance(node, Number) and len(vector(node, scope)) > 1:
        cause = "The response has two levels, so `null=` is one number."
        raise SpecError(cause, "Give the share of the event: the second level, unless event= picks the first.")
    return _SHARE(node, scope)  # type: ignore[no-any-return]


Share = Annotated[float, Option("The proportion under the null hypothesis.", _share, ("0.5", "0.25"))]
Test = Annotated[str, choice("The test, with the interval that inverts it.", "score", "lrt", "exact", "wald")]
PairedTest = Annotated[str, choice("McNemar's score test, or the binomial test of the changes.", "score", "exact")]

_TESTS = {
    "score": "score test, with Wilson's interval",
    "wald": "Wald's test and interval",
    "lrt": "likelihood ratio (z is its signed root), with the profile interval",
    "exact": "exact binomial test, with the Clopper-Pearson interval",
}


@method(
    "Test of one proportion",
    Route(Kind.BINARY, Layout.ONE_SAMPLE, "a binary response and no predictor"),
    estimand="the proportion of events",
    assumes="independent cases",
    r="prop.test(correct=FALSE)",
)
def proportion(
    sample: Crosstab,
    *,
    test: Test = "score",
    null: Share = 0.5,
    population: Population = None,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
) -> Findings:
    """Tests one proportion, by default with the score test and Wilson's interval. The effect size is Cohen's h."""
    k, n = scalar(sample.events), scalar(sample.sizes)
    column = population_column(sample.frame)
    if test == "exact" and (population is not None or column is not None):
        raise SpecError("`population=` does not apply to test=exact.", "Remove one of them.")
    shrink, refusals = unsampled(n, population, column)
    refusals += refuse((n == 0, "There are no cases.", "Keep more rows."))
    # A finite population narrows the SE as if the sample were larger.
    share, effective = k / n, (k / shrink, n / shrink)
    columns = {"term": [sample.response], "estimate": share, **_test(*effective, test, null, ci, alternative)}
    effects = Deferred(lambda: {"term": ["Cohen's h"], **_cohens_h(*effective, null, ci)})
    across = Deferred(lambda: columns | {"se": np.sqrt(sampling_variance(k, n) * shrink)})
    tables = [
        Table("estimates", columns, statistic="z", hypothesis=Hypothesis("proportion", null)),
        Table("counts", {"events": k, "n": n}, lines=("{events} events in {n} cases",)),
        Table("effects", effects, title="Effect size", two_sided=True),
        Table("across", across),
    ]
    return Findings(tables, _cautions(k, n, test, null), refusals, {"Test": _TESTS[test]})


def _cohens_h(k: Floats, n: Floats, null: float, level: float) -> dict[str, Floats]:
    shares = zip(("estimate", "lower", "upper"), (k / n, *proportions.wilson(k, n, critical(level))), strict=True)
    return {name: 2 * (np.arcsin(share**0.5) - asin(null**0.5)) for name, share in shares}


def _cautions(k: Floats, n: Floats, test: str, null: float) -> list[Note]:
    if test == "exact":
        return []
    if test != "wald":
        return [Note(n * min(null, 1 - null) < FEW, "An expected count is under 5, so p is rough. Try test=exact.")]
    fewest = np.minimum(k, n - k)
    return [
        Note(fewest == 0, "Wald's test is undefined when all cases are alike. Without test=wald there is a result."),
        Note((fewest > 0) & (fewest < 10), "With under 10 of one outcome, Wald's interval covers too seldom."),
    ]


def _test(k: Floats, n: Floats, test: str, null: float, level: float, side: Side) -> dict[str, Floats]:
    share, z = k / n, critical(level, side)
    se = (k * (n - k) / n) ** 0.5 / n
    if test == "exact":
        p, lower, upper = by_distinct_table(
            lambda k, n: (binomial_p(k, n, null, side), *proportions.clopper_pearson(k, n, tail(level, side))),
            k.ravel(),
            n.ravel(),
        ).reshape(3, *k.shape)
        return {"se": se, "p": p, **bounds(lower, upper, side, 0, 1)}
    statistic: Floats
    if test == "wald":
        spread = np.where(se > 0, se, np.nan)
        statistic, (lower, upper) = (share - null) / spread, np.clip([share - z * spread, share + z * spread], 0, 1)
    elif test == "lrt":
        statistic = proportions.binomial_root(k, n, null, 1 - null)
        lower, upper = np.reshape(proportions.likelihood_interval(k.ravel(), n.ravel(), z), (2, *k.shape))
    else:
        statistic, (lower, upper) = (share - null) * (n / (null * (1 - null))) ** 0.5, proportions.wilson(k, n, z)
    found = {"se": se, "statistic": statistic, "p": t_p(statistic, np.inf, side)}
    return found | bounds(lower, upper, side, 0, 1)


def outcomes_side_by_side(frame: Frame) -> Frame:
    """For a route's `prepare`: a row for each subject, with the later outcome as the response."""
    if frame.trials is not None:
        mend = "Give each subject a row for each occasion, or write [before, after] ~ 1, freq=n."
        raise SpecError("Counts of cases do not say which subjects changed.", mend)
    pairs = complete(frame)
    earlier, later = pairs.take(slice(0, None, 2)), pairs.take(slice(1, None, 2))
    assert earlier.response
    extras = {**later.extras, "earlier": (earlier.response,), "occasion": later.predictors}
    return replace(later, predictors=(), terms=(), extras=extras)


class Changes(Crosstab):
    """Pairs by their earlier outcome, as the group, and their later one."""

    streams = False

    @classmethod
    def of(cls, frame: Frame) -> "Changes":
        return super().of(replace(frame, predictors=frame.extras["earlier"]))


@method(
    "McNemar's test of paired proportions",
    Route(
        Kind.BINARY, Layout.PAIRED, "each subject has a binary outcome at both levels", prepare=outcomes_side_by_side
    ),
    estimand="the difference in proportions within pairs",
    assumes="independent pairs",
    r="mcnemar.test(correct=FALSE)",
)
def mcnemar(
    pairs: Changes,
    *,
    test: PairedTest = "score",
    null: Margin = 0,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
) -> Findings:
    """McNemar's test without continuity correction, with Tango's interval and the odds ratio of the changes."""
    check_margin(null, test)
    earlier, later = pairs.frame.extras["occasion"][0].levels
    lost, gained, n = pairs.counts[:, 1, 0], pairs.counts[:, 0, 1], pairs.counts.sum(axis=(1, 2))
    refusals = refuse((n == 0, "No subject has both outcomes.", "Keep more rows."))
    changed, term = lost + gained, f"{later} - {earlier}"
    difference, z = (gained - lost) / n, (gained - lost - n * null) / proportions.change_se(lost, gained, n, null)
    se = np.sqrt(np.maximum(changed / n - difference**2, 0) / n)
    if test == "exact":
        found = {"p": binomial_p(gained, changed, 0.5, alternative)}
        ends = proportions.clopper_pearson(gained, changed, tail(ci, "two_sided"))
    else:
        found = {"statistic": z * z, "df": np.ones_like(z), "p": t_p(z, np.inf, alternative)}
        ends = proportions.wilson(gained, changed, critical(ci))
    interval = by_distinct_table(partial(proportions.tango, z=critical(ci, alternative)), lost, gained, n)
    found = {"estimate": difference, "se": se, **found, **bounds(interval[0], interval[1], alternative, -1, 1)}
    estimates = Table(
        "estimates",
        {"term": [term], **{name: column[:, None] for name, column in found.items()}},
        statistic="McNemar's X-squared",
        hypothesis=Hypothesis(f"difference in proportions ({term})", null),
    )

    rows, columns = zip(*((first, second) for first in pairs.levels for second in pairs.outcomes), strict=True)
    counts = Table(
        "counts",
        {"row": rows, "column": columns, "observed": pairs.counts.reshape(-1, 4)},
        f"Pairs: {earlier} down, {later} across",
        matrix=("row", "column", "observed"),
        shown=pairs.printed(),
    )
    shares = zip(("estimate", "lower", "upper"), (gained / changed, *ends), strict=True)
    sizes = {name: np.column_stack([share / (1 - share), share - 0.5]) for name, share in shares}
    effects = Table("effects", {"term": ["paired odds ratio", "Cohen's g"], **sizes}, "Effect size", two_sided=True)
    across = {"term": [term], "estimate": difference[:, None], "se": (se * np.sqrt(n / (n - 1)))[:, None]}

    notes = [Note((changed == 0) & (null == 0), "No subject's outcome changed, so there is nothing to test.")]
    if test == "score":
        notes.append(Note((changed > 0) & (changed < 2 * FEW), "Under 10 changed, so p is rough. Try test=exact."))
    facts = {"Test": f"{'exact binomial' if test == 'exact' else 'score'} test, with Tango's interval"}
    return Findings([estimates, counts, effects, Table("across", across)], notes, refusals, facts)
