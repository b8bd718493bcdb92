"""Correlations of normal variables that are seen only as cut into levels: biserial, polyserial and polychoric."""

from functools import partial

import numpy as np
from scipy import special

from modelspec import limits
from modelspec.design.frame import Kind
from modelspec.errors import SpecError
from modelspec.methods.association.inference import Columns, fisher_interval, settled, t_test
from modelspec.methods.association.pairs import SCORED, Pair, Variables, report
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings, Note
from modelspec.methods.options import Alternative, Level
from modelspec.numerics import polychoric as two_step
from modelspec.numerics.comoments import comoments
from modelspec.numerics.ranks import rank
from modelspec.numerics.tails import Side, t_p

_MOST_LEVELS = 20  # of a numeric variable that is read as a rating
_ASSUMES = "independent cases, and levels that cut a variable which is jointly normal with the other"


@method(
    "Biserial correlation",
    Route(Kind.NONE, Layout.NUMERIC_BINARY, "method=biserial takes the binary as a cut normal", {"method": "biserial"}),
    estimand="the correlation with the normal variable behind a binary one",
    assumes=_ASSUMES,
    r="polycor::polyserial",
)
def biserial(variables: Variables, *, ci: Level = 0.95, alternative: Alternative = "two_sided") -> Findings:
    """The polyserial correlation of two levels. Its test is the point-biserial's."""
    return _report(variables, variables.each_pair(partial(_serial, level=ci, side=alternative)), "biserial", "t")


@method(
    "Polyserial correlation",
    Route(
        Kind.NONE,
        Layout.NUMERIC_PAIR | Layout.NUMERIC_BINARY | Layout.ORDERED_PAIR,
        "method=polyserial takes the levels as a cut normal",
        {"method": "polyserial"},
    ),
    estimand="the correlation with the normal variable behind an ordered one",
    assumes=_ASSUMES,
    r="polycor::polyserial",
)
def polyserial(variables: Variables, *, ci: Level = 0.95, alternative: Alternative = "two_sided") -> Findings:
    """Olsson, Drasgow and Dorans' closed form, with its delta-method interval. Its test is that of Pearson's r
    with the levels numbered in order."""
    return _report(variables, variables.each_pair(partial(_serial, level=ci, side=alternative)), "polyserial", "t")


@method(
    "Polychoric correlation",
    Route(Kind.NONE, SCORED, "method=polychoric takes each variable as a cut normal", {"method": "polychoric"}),
    estimand="the correlation of the normal variables behind two ordered ones",
    assumes=_ASSUMES,
    r="polycor::polychor",
)
def polychoric(variables: Variables, *, ci: Level = 0.95, alternative: Alternative = "two_sided") -> Findings:
    """The two-step estimate, which for two binaries is the tetrachoric correlation. Its z is the signed root of the
    likelihood-ratio statistic."""
    variables.need_order()
    return _report(variables, variables.each_pair(partial(_choric, level=ci, side=alternative)), "polychoric", "z")


def _report(variables: Variables, found: Columns, name: str, statistic: str) -> Findings:
    bound = np.abs(found["estimate"]) > two_step.MOST - 1e-8
    text = "An estimate is at its bound, and has no interval: the data are too few, or do not come from a normal pair."
    return report(variables, found, f"{name} correlation", statistic, [Note(bound, text)])


def _check_levels(pair: Pair, side: int, levels: int) -> None:
    variable = pair.variables[side]
    if variable.kind is Kind.NUMERIC and levels > _MOST_LEVELS:
        cause = f"`{variable.label}` has {levels:,} different values, where a few ordered levels are needed."
        raise SpecError(
            cause, "method=polyserial takes a number, then the levels; pearson two numbers.", variable.node.span
        )


def _serial(pair: Pair, level: float, side: Side) -> Columns:
    frame, kinds = pair.frame, [each.kind for each in pair.variables]
    if Kind.NUMERIC not in kinds:
        raise SpecError(
            "A polyserial correlation needs a numeric variable.", "For two ordered ones: method=polychoric."
        )
    cut = int(kinds[0] is Kind.NUMERIC)
    ranks, x = pair.among.ranks(cut), frame.predictors[1 - cut].values
    place = np.arange(len(ranks.cells)) - np.searchsorted(ranks.cells, ranks.cells)  # of each level in its stratum
    _check_levels(pair, cut, place.max() + 1)
    y, n = place.take(ranks.codes).astype(float), ranks.n
    summary = comoments([x, y], frame.stratum, frame.width, frame.counts)
    pearson, sd = settled(summary.correlations[:, 0, 1]), summary.spread[:, :, 0] / np.sqrt(n)[:, None]

    below = (ranks.of_runs + (ranks.sizes - 1) / 2) / n.take(ranks.cells)
    cuts = special.ndtri(below)
    density = ranks.total(np.exp(-cuts * cuts / 2)) / np.sqrt(2 * np.pi)
    r = pearson * sd[:, 1] / density

    # Each case's influence: on the covariance, on the SD, and on the cuts at and above its level.
    cuts[below == 1] = 0
    above = ranks.total(cuts).cumsum().take(ranks.cells) - cuts.cumsum() + cuts
    on_cuts = (above - ranks.total(cuts * below).take(ranks.cells)) * (r / density).take(ranks.cells)
    z = (x - pair.by_row(summary.mean[:, 0, 0])) / pair.by_row(sd[:, 0])
    influence = z * (y - pair.by_row(summary.mean[:, 1, 1])) / pair.by_row(density) - pair.by_row(r / 2) * (z * z + 1)
    se = np.sqrt(pair.total((influence + on_cuts.take(ranks.codes)) ** 2) / (n * (n - 2)))
    se, r = np.where(np.abs(r) < two_step.MOST, se, np.nan), r.clip(-two_step.MOST, two_step.MOST)
    return {"n": n, **t_test(pearson, n - 2, side), **fisher_interval(r, se / (1 - r * r), level, side)}


def _choric(pair: Pair, level: float, side: Side) -> Columns:
    frame = pair.frame
    x, y = (rank(each.values) for each in frame.predictors)
    shape = max(len(x.sizes), 2), max(len(y.sizes), 2)
    for place, levels in enumerate(shape):
        _check_levels(pair, place, levels)
    size = shape[0] * shape[1]
    limits.check_memory(200 * size * frame.width)
    counts = np.bincount(frame.cells(x.codes * shape[1] + y.codes, size), frame.counts, frame.width * size)
    r, se, deviance = two_step.polychoric(counts.reshape(-1, *shape).astype(float))
    z = np.sign(r) * np.sqrt(deviance)
    interval = fisher_interval(r, se / (1 - r * r), level, side)
    return {"n": frame.cases(), "statistic": z, "p": t_p(z, np.inf, side), **interval}
