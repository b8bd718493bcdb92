"""Correlations that resist outliers in each variable: the Winsorized and the percentage bend."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import numpy as np

from modelspec.arrays import Floats
from modelspec.design.frame import Kind
from modelspec.methods.association.pairs import (
    Columns,
    Pair,
    Variables,
    report,
    resistant_interval,
    settled,
    t_test,
)
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings
from modelspec.methods.options import Alternative, Level, Option, Trim, number
from modelspec.numerics.comoments import comoments
from modelspec.numerics.moments import NOISE
from modelspec.numerics.order import sort_within
from modelspec.numerics.tails import Side

_NUMBERS = Layout.NUMERIC_PAIR | Layout.MATRIX

Bend = Annotated[float, Option("The share of each variable that is bent.", number(0, 0.5, "[]"), ("0.2", "0.1"))]


@method(
    "Winsorized correlation",
    Route(Kind.NONE, _NUMBERS, "no response, and robust=trim pulls in each variable's tails", {"robust": "trim"}),
    estimand="the correlation of the Winsorized variables",
    assumes="independent cases; the test is of independence",
    r="WRS2::wincor",
)
def winsorized_correlation(
    variables: Variables, *, trim: Trim = 0.2, ci: Level = 0.95, alternative: Alternative = "two_sided"
) -> Findings:
    """Pearson's r after Winsorizing each variable, tested by t on n - 2g - 2 df."""
    variables.need_order()

    def coefficient(pair: Pair) -> Columns:
        frame, n = pair.frame, pair.frame.cases()
        cut, columns = np.floor(trim * n), []
        for each in frame.predictors:
            low, high = _order_statistics(pair, each.values)(cut, n - 1 - cut)
            columns.append(each.values.clip(pair.by_row(low), pair.by_row(high)))
        r = comoments(columns, frame.stratum, frame.width, frame.counts).correlations[:, 0, 1]
        scores = [each - pair.by_row(pair.total(each) / n) for each in columns]
        return _columns(pair, scores, r, n - 2 * cut - 2, 5 * trim, ci, alternative)

    found = variables.each_pair(coefficient)
    return _report(variables, found, f"{100 * trim:g}% Winsorized correlation")


@method(
    "Percentage bend correlation",
    Route(Kind.NONE, _NUMBERS, "no response, and robust=huber bounds each value's pull", {"robust": "huber"}),
    estimand="the correlation of the bent variables",
    assumes="independent cases; the test is of independence",
    r="WRS2::pbcor",
)
def percentage_bend(
    variables: Variables, *, bend: Bend = 0.2, ci: Level = 0.95, alternative: Alternative = "two_sided"
) -> Findings:
    """Wilcox's (1994) correlation of Huber's psi of each variable, tested by t on n - 2 df."""
    variables.need_order()

    def coefficient(pair: Pair) -> Columns:
        n = pair.frame.cases()
        a, b = (_bent(pair, each.values, n, bend) for each in pair.frame.predictors)
        r = pair.total(a * b) / np.sqrt(pair.total(a * a) * pair.total(b * b))
        return _columns(pair, [a, b], r, n - 2, 0.5, ci, alternative)

    found = variables.each_pair(coefficient)
    return _report(variables, found, "percentage bend correlation")


def _report(variables: Variables, found: Columns, quantity: str) -> Findings:
    findings = report(variables, found, quantity, flat="is constant but for its tails")
    return replace(findings, facts={**findings.facts, "Intervals": "approximate; boot=percentile assumes less"})


def _order_statistics(pair: Pair, values: Floats) -> Callable[..., Floats]:
    """Gives each stratum's values of some ranks, from 0."""
    frame = pair.frame
    if frame.size == 0:
        return lambda *ranks: np.full(np.shape(ranks), np.nan)
    ordered = sort_within(values, frame.cells(), (frame.width, 1), frame.counts)
    return lambda *ranks: ordered.at(np.array(ranks)[..., None])[..., 0]


def _bent(pair: Pair, values: Floats, n: Floats, bend: float) -> Floats:
    median = _order_statistics(pair, values)((n - 1) // 2, n // 2).mean(axis=0)
    gaps = values - pair.by_row(median)
    (scale,) = _order_statistics(pair, np.abs(gaps))(np.floor((1 - bend) * n) - 1)
    gaps /= pair.by_row(np.where(scale > NOISE * np.abs(median), scale, np.nan))
    gaps -= pair.by_row(
        pair.total(gaps.clip(-1, 1)) / pair.total((np.abs(gaps) <= 1) * 1.0)
    )  # one step from the median
    return gaps.clip(-1, 1, out=gaps)


def _columns(
    pair: Pair, scores: list[Floats], r: Floats, df: Floats, growth: float, level: float, side: Side
) -> Columns:
    r, n = settled(r), pair.frame.cases()
    return {"n": n, **t_test(r, df, side, n), **resistant_interval(pair.frame, scores, r, n, growth, level, side)}
