"""Two proportions: their difference, their ratio and the ratio of their odds."""

from functools import partial
from typing import Annotated, Any

import numpy as np

from modelspec.arrays import Floats, Mask
from modelspec.design.frame import Kind
from modelspec.methods.counts.crosstab import FEW, Crosstab, Margin, check_margin, sampling_variance
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.deferred import Deferred
from modelspec.methods.findings import Findings, Note, refuse
from modelspec.methods.options import Alternative, Level, choice
from modelspec.numerics import exact_counts, proportions
from modelspec.numerics.proportions import by_distinct_table
from modelspec.numerics.tails import Side, bounds, critical, t_p, tail
from modelspec.results.blocks import Hypothesis, Table

Test = Annotated[
    str, choice("Pearson's (score), the likelihood ratio, Fisher's exact, or Wald's.", "score", "lrt", "exact", "wald")
]

_TESTS = {
    "score": "Pearson's chi-squared",
    "lrt": "likelihood-ratio chi-squared",
    "exact": "Fisher's exact test",
    "wald": "Wald's chi-squared",
}
_INTERVALS = {
    "wald": "Wald (difference), Katz (risk ratio), Woolf (odds ratio)",
    "exact": "Newcombe (difference), Katz (risk ratio), exact (conditional odds ratio)",
}
_LEAST, _MOST = np.array([-1, 0, 0]), np.array([1, np.inf, np.inf])


@method(
    "Comparison of two proportions",
    Route(Kind.BINARY, Layout.TWO_GROUPS, "a binary response in two groups", {"method": (None, "chisq")}),
    estimand="the risk difference, risk ratio and odds ratio",
    assumes="independent cases",
    r="chisq.test(correct=FALSE)",
)
def two_proportions(
    table: Crosstab, *, test: Test = "score", null: Margin = 0, ci: Level = 0.95, alternative: Alternative = "two_sided"
) -> Findings:
    """The risk difference (Newcombe), risk ratio (Katz) and odds ratio (Woolf), with chi-squared without Yates'
    correction; and Fisher's test too if an expected count is under 5."""
    check_margin(null, test)
    k, n = table.events, table.sizes
    refusals = refuse(
        *(
            (n[:, g] == 0, f"Group {level!r} of `{table.factor}` has no rows.", "Keep more rows.")
            for g, level in enumerate(table.levels)
        )
    )
    first, second = table.levels
    terms = [f"{second} - {first}", "risk ratio", "odds ratio"]
    expected = n[:, :, None] * table.counts.sum(axis=1, keepdims=True) / n.sum(axis=1)[:, None, None]
    fewest = expected.min(axis=(1, 2))
    varied = fewest > 0
    zero = (table.counts.min(axis=(1, 2)) == 0) & varied

    # The difference and the logs of the ratios. A zero cell leaves the ratios' own SEs undefined.
    share = k / n
    centre, se = _contrasts(k, n)
    se[:, 1:][zero | ~varied] = np.nan
    found = _estimates(k, n, centre, se, zero, test, ci, alternative)
    if null:
        fitted = proportions.shares_apart(k, n, null)
        expected = n[:, :, None] * np.stack([1 - fitted, fitted], axis=-1)
    if test == "wald":
        z = (centre - null) / np.where(se > 0, se, np.nan)
    else:
        parts = (
            proportions.deviance(table.counts, expected) if test == "lrt" else (table.counts - expected) ** 2 / expected
        )
        z = np.sign(centre[:, :1] - null) * np.sqrt(parts.sum(axis=(1, 2)))[:, None]
    if null:  # a margin for the difference says nothing of the ratios
        z = z * np.array([1, np.nan, np.nan])
    p = t_p(z, np.inf, alternative)
    tests = {"term": [_TESTS[test]], "statistic": z[:, :1] ** 2, "df": 1.0, "p": p[:, :1]}
    lines: tuple[str, ...] = ("{term} = {statistic}, df = {df}, p-value: {p}",)
    if test == "exact":
        p = _fisher(k, n, varied, alternative)
        tests, lines = {"term": [_TESTS[test]], "p": p}, ("{term}, p-value: {p}",)
    elif (few := varied & (fewest < FEW) & (null == 0)).any():
        tests["p_exact"] = _fisher(k, n, few, alternative)
        lines += ("Fisher's exact test, p-value: {p_exact}",)

    hypothesis = Hypothesis(f"difference in proportions ({terms[0]})", null)
    columns = {"term": terms, "estimate": found.pop("estimate"), "se": found.pop("se")}
    columns |= ({} if test == "exact" else {"statistic": z}) | {"p": p, **found}
    estimates = Table(
        "estimates",
        columns,
        f"Risk difference, and ratios of {second} to {first}",
        "z",
        hypothesis,
        shown=("term", "estimate", "lower", "upper", "p"),
    )
    groups = Table("groups", {"group": table.levels, "events": k, "n": n, "proportion": share}, "Groups")
    h = 2 * np.diff(np.arcsin(np.sqrt(share)))
    margin = critical(ci) * np.sqrt((1 / n).sum(axis=1, keepdims=True))
    sizes = {"estimate": h, "lower": np.maximum(h - margin, -np.pi), "upper": np.minimum(h + margin, np.pi)}
    shown = None if "p_exact" in tests else table.printed()  # among many strata it would only repeat p
    tables = [
        estimates,
        Table("tests", tests, "", "X-squared", hypothesis, lines, shown=shown, headers={"p_exact": "Fisher's p"}),
        groups,
        Table("effects", {"term": ["Cohen's h"], **sizes}, "Effect size", two_sided=True),
        Table("across", Deferred(_across, terms, k, n, centre[:, 0])),
    ]

    notes = [
        Note(~varied & (null == 0), f"`{table.response}` is the same in every case, so there is nothing to test."),
        Note(
            zero,
            f"A cell is zero, so {'the risk ratio has a' if test == 'exact' else 'each ratio has a'} score interval.",
        ),
    ]
    if null:
        notes.append(Note(expected.min(axis=(1, 2)) < FEW, "An expected count is under 5, so p is rough."))
    elif test != "exact":
        notes.append(Note(few, "An expected count is under 5, so Fisher's exact p is the safer one."))
    if test == "wald":
        notes.append(Note(varied & (se[:, 0] == 0), "Wald's test is undefined when neither group varies."))
    facts = {"Intervals": _INTERVALS.get(test, "Newcombe (difference), Katz (risk ratio), Woolf (odds ratio)")}
    return Findings(tables, notes, refusals, facts)


def _contrasts(k: Floats, n: Floats) -> tuple[Floats, Floats]:
    """The difference, the log risk ratio and the log odds ratio, and their SEs, as (strata, 3)."""
    share, rest = k / n, n - k
    scales = np.array([share, np.log(share), np.log(k / rest)])
    variances = np.array([share * rest / (n * n), rest / (k * n), n / (k * rest)])
    return (scales[..., 1] - scales[..., 0]).T, np.sqrt(variances[..., 0] + variances[..., 1]).T


def _estimates(
    k: Floats, n: Floats, centre: Floats, se: Floats, zero: Mask, test: str, level: float, side: Side
) -> dict[str, Floats]:
    z = critical(level, side)
    margin = z * np.where(se > 0, se, np.nan)
    found = np.array([centre, centre - margin, centre + margin])
    found[..., 1:] = np.exp(found[..., 1:])
    found[1:, :, 0] = found[1:, :, 0].clip(-1, 1) if test == "wald" else proportions.newcombe(k, n, z)
    if zero.any():
        ends = by_distinct_table(partial(proportions.ratio_scores, z=z), *_cells(k[zero], n[zero]))
        found[1:, zero, 1:] = ends.transpose(0, 2, 1)
    if test == "exact" and (known := ~np.isnan(centre[:, 2])).any():
        found[:, known, 2] = by_distinct_table(
            partial(exact_counts.conditional_odds_ratio, tail=tail(level, side)), *_cells(k[known], n[known])
        )
    errors = se.copy()
    errors[:, 1:] *= found[0, :, 1:]  # by the delta method
    return {"estimate": found[0], "se": errors, **bounds(found[1], found[2], side, _LEAST, _MOST)}  # type: ignore[arg-type]


def _cells(k: Floats, n: Floats) -> tuple[Floats, ...]:
    return k[:, 0], n[:, 0], k[:, 1], n[:, 1]


def _fisher(k: Floats, n: Floats, where: Mask, side: Side) -> Floats:
    p = np.full((len(k), 1), np.nan)
    if where.any():
        p[where, 0] = by_distinct_table(partial(exact_counts.fisher_p, side=side), *_cells(k[where], n[where]))
    return p


def _across(terms: list[str], k: Floats, n: Floats, difference: Floats) -> dict[str, Any]:
    """Ratios are compared on the log scale, where a table with a zero cell has 0.5 added to each."""
    half = 0.5 * ((k == 0) | (k == n)).any(axis=1, keepdims=True)
    centre, se = _contrasts(k + half, n + 2 * half)
    centre[:, 0], se[:, 0] = difference, np.sqrt(sampling_variance(k, n).sum(axis=1))
    return {"term": terms, "estimate": centre, "se": se}
