"""Correlations that resist outliers in each variable: the Winsorized and the percentage bend."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from modelspec.arrays import Floats, Mask
from modelspec.design.frame import Kind
from modelspec.methods.association.inference import Columns, leaning_interval, settled, t_test
from modelspec.methods.association.pairs import Pair, Variables, report
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings
from modelspec.methods.options import Alternative, Level, Option, Trim, number
from modelspec.numerics.comoments import comoments
from modelspec.numerics.moments import NOISE
from modelspec.numerics.order import sort_within

_NUMBERS = Layout.NUMERIC_PAIR | Layout.MATRIX

Bend = Annotated[float, Option("The share of each variable that is bent.", number(0, 0.5, "[]"), ("0.2", "0.1"))]


class Scores(NamedTuple):
    values: Floats  # centred and bounded
    # From the derivatives of anything by each value: each case's influence on that, through where the bounds lie.
    through_bounds: Callable[[Floats], Floats]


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
        cut = np.floor(trim * n)
        (x, a), (y, b) = (_winsorized(pair, each.values, n, cut) for each in frame.predictors)
        r = settled(comoments([x, y], frame.stratum, frame.width, frame.counts).correlations[:, 0, 1])
        # The noise in the cuts' influence already raises a small sample's sandwich, so its divisor is n.
        z_se = np.sqrt(np.fmax(_sandwich(pair, a, b, r, n) * (n - 3) / n, 1 + 5 * trim * r * r) / (n - 3))
        interval = leaning_interval(r, z_se, n, ci, alternative, lean=1)
        return {"n": n, **t_test(r, n - 2 * cut - 2, alternative, n), **interval}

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
        x, y = a.values, b.values
        r = settled(pair.total(x * y) / np.sqrt(pair.total(x * x) * pair.total(y * y)))
        z_se = np.sqrt(np.fmax(_sandwich(pair, a, b, r, n), 1 + r * r / 2) / (n - 3))  # no less than on normal data
        return {"n": n, **t_test(r, n - 2, alternative), **leaning_interval(r, z_se, n, ci, alternative)}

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


def _quantile(at: Callable[..., Floats], rank: Floats, n: Floats) -> tuple[Floats, Floats]:
    """The value of a rank, and the mean gap between the values near it, which is how far one case can move it."""
    reach = np.floor(np.sqrt(n) / 2 + 0.5)
    first, last = np.maximum(rank - reach, 0), np.minimum(rank + reach, n - 1)
    below, value, above = at(first, rank, last)
    return value, (above - below) / (last - first)


def _winsorized(pair: Pair, values: Floats, n: Floats, cut: Floats) -> tuple[Floats, Scores]:
    at = _order_statistics(pair, values)
    (low, low_step), (high, high_step) = _quantile(at, cut, n), _quantile(at, n - 1 - cut, n)
    low, high = pair.by_row(low), pair.by_row(high)

    def pulled_in(beyond: Mask, on: Mask) -> Floats:
        """The cases on a bound share what is left of the cut, and half a case for the bound itself."""
        return beyond + on * pair.by_row((cut + 0.5 - pair.total(beyond)) / pair.total(on))

    def through_bounds(slopes: Floats) -> Floats:
        below, above = pulled_in(values < low, values == low), pulled_in(values > high, values == high)
        down, up = (cut > 0) * np.array([low_step * pair.total(slopes * below), high_step * pair.total(slopes * above)])
        return above * pair.by_row(up) - below * pair.by_row(down)

    clipped = values.clip(low, high)
    return clipped, Scores(clipped - pair.by_row(pair.total(clipped) / n), through_bounds)


def _bent(pair: Pair, values: Floats, n: Floats, bend: float) -> Scores:
    median = _order_statistics(pair, values)((n - 1) // 2, n // 2).mean(axis=0)
    gaps = values - pair.by_row(median)
    scale, step = _quantile(_order_statistics(pair, np.abs(gaps)), np.floor((1 - bend) * n) - 1, n)
    gaps /= pair.by_row(np.where(scale > NOISE * np.abs(median), scale, np.nan))
    inside = np.abs(gaps) <= 1
    within = pair.total(inside * 1.0)
    gaps -= pair.by_row(pair.total(gaps.clip(-1, 1)) / within)  # one step from the median
    bent = gaps.clip(-1, 1, out=gaps)

    def through_bounds(slopes: Floats) -> Floats:
        slopes = slopes * inside
        shift = pair.total(slopes) / within
        stretch = (pair.total(slopes * bent) - shift * pair.total(bent * inside)) * step / scale
        return inside * pair.by_row(stretch) - bent * pair.by_row(shift)

    return Scores(bent, through_bounds)


def _sandwich(pair: Pair, a: Scores, b: Scores, r: Floats, n: Floats) -> Floats:
    """n times the variance of atanh r, from each case's influence."""
    influence = np.zeros(len(a.values))
    lengths = [np.sqrt(pair.total(each.values * each.values)) for each in (a, b)]
    for own, other, length in ((a, b, lengths[0]), (b, a, lengths[1])):
        slopes = other.values / pair.by_row(lengths[0] * lengths[1])  # of r, by each of its own values
        slopes -= own.values * pair.by_row(r / length**2)
        influence += own.through_bounds(slopes)
        slopes *= own.values
        slopes /= 2
        influence += slopes
    return (n * pair.total(influence * influence) - pair.total(influence) ** 2) / (1 - r * r) ** 2  # type: ignore[no-any-return]
