"""Medians and one-step M-estimates. All but the sign test take their intervals from the bootstrap."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.design.frame import Kind
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings, Note, refuse
from modelspec.methods.options import Alternative, Level, Null, Option, number, tuned
from modelspec.methods.robust_groups.cells import Cells, PairAdjustment
from modelspec.methods.shapes import GroupValues, too_few
from modelspec.methods.subjects import complete, differences
from modelspec.numerics import location
from modelspec.numerics.moments import NOISE
from modelspec.numerics.tails import bounds, p_value, tail
from modelspec.results.blocks import Hypothesis, Table

Bend = Annotated[
    float,
    Option(
        "How many scaled MADs from the median a value's pull stops growing.",
        tuned({"huber": 1.28}, number(0)),
        ("huber(1.28)", "huber(0.8)"),
        ("robust",),
    ),
]
_MEDIAN, _HUBER = {"robust": "median"}, {"robust": "huber"}
_MANY = Layout.GROUPS | Layout.FACTORIAL
_DRAWS = 9999
TIED_AT_NULL = (
    "Many values equal the null value. The test compares those above with those below, and so can reject though the "
    "{} is the null value. For that, read the interval."
)


@method(
    "Sign test of a median",
    Route(Kind.NUMERIC, Layout.ONE_SAMPLE, "one sample, and robust=median asks for its median", _MEDIAN),
    Route(Kind.NUMERIC, Layout.PAIRED, "pairs, and robust=median takes their median difference", _MEDIAN, differences),
    estimand="the median",
    assumes="independent values",
    r="binom.test",
)
def sign_test(
    sample: GroupValues, *, ci: Level = 0.95, alternative: Alternative = "two_sided", null: Null = 0.0
) -> Findings:
    """The exact sign test, which leaves out values at the null. The interval is a pair of order statistics."""
    values, n = sample.values, sample.values.n
    least, most = values.at(np.array([0 * n, n - 1]))
    constant = most - least <= NOISE * np.abs(most), f"`{sample.response}` is constant.", "Check the column and rows."
    refusals = refuse(*too_few(sample, n, 2), constant)
    noise = NOISE * abs(null)
    over, under = n - values.count_under(np.nextafter(null + noise, np.inf)), values.count_under(null - noise)
    p = p_value(_at_most(over, over + under), _at_most(under, over + under), alternative)

    k = _outside(n, tail(ci, alternative))
    lower, upper = np.where(k > 0, values.at(np.array([k - 1, n - k])), np.array([-np.inf, np.inf])[:, None, None])
    median, missed = values.quantile(0.5), _at_most(k - 1, n)
    test = {"estimate": median, "statistic": over, "p": p, **bounds(lower, upper, alternative)}
    summary = {"above": over, "below": under, "tied": n - over - under}
    summary["coverage"] = 1 - missed * (2 if alternative == "two_sided" else 1)
    lines = (
        "Above the null value: {above},  below: {below},  at it: {tied}",
        "The interval's exact coverage: {coverage}",
    )
    quantity = f"median difference ({sample.term})" if " - " in sample.term else "median"
    tables = [
        Table("estimates", {"term": [sample.term], **test}, statistic="S", hypothesis=Hypothesis(quantity, null)),
        Table("signs", summary, "Signs", lines=lines),
        Table("effects", {"term": ["share above less share below"], "estimate": (over - under) / n}, "Effect size"),
        implied_errors(sample.term, median, upper - lower, missed),
    ]
    notes = [Note(k == 0, "So few values cannot give an interval at this level. Lower ci=, or keep more rows.")]
    notes.append(Note(n - over - under > n / 10, TIED_AT_NULL.format("median")))
    return Findings(tables, notes, refusals, resampler=lambda _: location.resampled(values.by_cell(), location.median))


def implied_errors(term: str, estimate: Floats, width: Floats, missed: float | Floats) -> Table:
    """For comparing strata: the standard error that the width of a distribution-free interval implies."""
    se = width / (-2 * special.ndtri(missed))
    return Table("across", {"term": [term], "estimate": estimate, "se": np.where(se > 0, se, np.nan)})


def _at_most(k: Any, n: Any) -> Floats:
    """The chance of at most k heads in n tosses."""
    return np.where(k >= n, 1, np.where(k < 0, 0, special.betainc(n - k, k + 1, 0.5)))


def _outside(n: Floats, share: float) -> Floats:
    """The greatest k for which the k-th least of n values is above the median with at most this chance."""
    sizes, place = np.unique(n, return_inverse=True)
    low, high = np.zeros(len(sizes)), sizes + 1
    while (high - low > 1).any():
        middle = (low + high) // 2
        covers = _at_most(middle - 1, sizes) <= share * (1 + 1e-12)
        low, high = np.where(covers, middle, low), np.where(covers, high, middle)
    return low[place].reshape(n.shape)


@method(
    "Bootstrap test of two medians",
    Route(Kind.NUMERIC, Layout.TWO_GROUPS, "two groups, and robust=median compares their medians", _MEDIAN),
    estimand="the difference in medians",
    assumes="independent values",
    r="WRS2::medpb2",
    boot=_DRAWS,
)
def two_medians(groups: Cells, *, null: Null = 0.0) -> Findings:
    """The percentile bootstrap of a difference in medians. Unlike tests with a standard error, it holds under ties."""
    return _compare(groups, location.median, "median", null)


@method(
    "Pairwise comparisons of medians",
    Route(Kind.NUMERIC, _MANY, "several groups, and robust=median compares their medians", _MEDIAN),
    Route(Kind.NUMERIC, Layout.REPEATED, "repeated measures, and robust=median takes medians", _MEDIAN, complete),
    estimand="differences in medians, and the medians of differences within subjects",
    assumes="independent values or subjects",
    boot=_DRAWS,
)
def pairwise_medians(cells: Cells, *, posthoc: PairAdjustment = "hochberg") -> Findings:
    """The percentile bootstrap of each term's pairwise contrasts, adjusted within the term."""
    return _compare(cells, location.median, "median")


@method(
    "Bootstrap test of a one-step M-estimate",
    Route(Kind.NUMERIC, Layout.ONE_SAMPLE, "one sample, and robust=huber limits the pull of outliers", _HUBER),
    Route(Kind.NUMERIC, Layout.PAIRED, "pairs, and robust=huber limits the pull of odd ones", _HUBER, differences),
    Route(Kind.NUMERIC, Layout.TWO_GROUPS, "two groups, and robust=huber limits the pull of outliers", _HUBER),
    estimand="Huber's M-measure of location, or the difference of two",
    assumes="independent values",
    r="WRS2::onestep",
    boot=_DRAWS,
)
def one_step(sample: Cells, *, bend: Bend = 1.28, null: Null = 0.0) -> Findings:
    """One Newton step from the median to Huber's M-estimate, scaled by the MAD, with the percentile bootstrap."""
    return _compare(sample, partial(location.one_step, bend=bend), "M-estimate", null)


@method(
    "Pairwise comparisons of one-step M-estimates",
    Route(Kind.NUMERIC, _MANY, "several groups, and robust=huber limits the pull of outliers", _HUBER),
    Route(Kind.NUMERIC, Layout.REPEATED, "repeated measures, and robust=huber limits outliers' pull", _HUBER, complete),
    estimand="differences in Huber's M-measure of location, and that measure of differences within subjects",
    assumes="independent values or subjects",
    r="WRS2::onestep",
    boot=_DRAWS,
)
def pairwise_one_step(cells: Cells, *, bend: Bend = 1.28, posthoc: PairAdjustment = "hochberg") -> Findings:
    """The percentile bootstrap of each term's pairwise contrasts, adjusted within the term."""
    return _compare(cells, partial(location.one_step, bend=bend), "M-estimate")


def _compare(cells: Cells, measure: location.Measure, noun: str, null: float | None = None) -> Findings:
    """With a `null`, there is one estimate to test against it."""
    refuse(*too_few(cells, cells.n[None], 2, "subjects" if cells.within else "values"))
    cells.check_varies()
    statistic = cells.contrasts(measure)
    estimate = statistic(np.arange(int(cells.n.sum()))[None])[0]
    columns = [np.sort(values) for group in cells.groups for values in group.T]
    centres = np.hstack([measure(values, np.arange(len(values))[None]) for values in columns])
    mads = np.array([location.scaled_mad(values - np.median(values)) for values in columns])
    mads[mads <= NOISE * np.abs(centres)] = 0
    n = np.array([len(values) for values in columns], dtype=float)

    labels, hypothesis = cells.contrast_labels, None
    if null is not None:
        hypothesis = Hypothesis(f"difference in {noun}s ({cells.term})" if cells.factor else noun, null)
    title = f"Pairwise contrasts of {noun}s" + ", taken within subjects" * bool(cells.within) if null is None else ""
    shown = ("term", "estimate", "se", "p", "lower", "upper") if "family" in labels else None
    summary = {"group": cells.labels, "n": n, "estimate": centres, "mad": mads}
    pooled = np.sqrt((n - 1) @ mads**2 / (n - 1).sum()) or np.nan
    sizes = {"term": labels["term"] if null is None else ["robust d"], "estimate": (estimate - (null or 0)) / pooled}
    tables = [
        Table("estimates", {**labels, "estimate": estimate}, title, hypothesis=hypothesis, shown=shown),
        Table("groups", summary, "Groups" if len(n) > 1 else "Sample", headers={"estimate": noun, "mad": "scaled MAD"}),
        Table("effects", sizes, "Effect size, in pooled scaled MADs"),
    ]
    tied = "Over half of a group's values are tied, so its MAD is zero and its M-estimate is its median."
    notes = [tied] if measure is not location.median and not mads.all() else []
    return Findings(tables, notes, n=cells.subjects, resampler=lambda _: statistic)
