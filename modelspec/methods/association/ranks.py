"""Rank correlations: Spearman's, Kendall's and the rank-biserial."""

from functools import partial
from typing import Any

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.design.frame import Frame, Kind
from modelspec.methods.association.inference import Columns, fisher_interval, leaning_interval, settled, t_test
from modelspec.methods.association.pairs import SCORED, Pair, Variables, report
from modelspec.methods.association.pearson import as_columns, upper_triangle, with_given
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings, Note
from modelspec.methods.options import Alternative, Level
from modelspec.numerics.comoments import Comoments
from modelspec.numerics.correlation_errors import sandwich_factor, score_variance
from modelspec.numerics.kendall import PairCounts, exact_tails, pair_counts
from modelspec.numerics.ranks import Ranks, rank
from modelspec.numerics.scalars import elementwise, somewhere
from modelspec.numerics.tails import Side, p_value, t_p

_EXACT_BELOW = 50


@method(
    "Spearman's rank correlation",
    Route(Kind.NONE, Layout.ORDERED_PAIR, "an ordered variable has ranks but no distances"),
    Route(Kind.NONE, SCORED, "method=spearman correlates the ranks", {"method": "spearman"}),
    Route(Kind.NONE, SCORED, "no response, and robust=rank correlates the ranks", {"robust": "rank"}),
    estimand="the correlation of the ranks",
    assumes="independent cases",
    r='cor.test(method="spearman", exact=FALSE)',
    columns=("given",),
)
def spearman(variables: Variables, *, ci: Level = 0.95, alternative: Alternative = "two_sided") -> Findings:
    """Spearman's rho, tested by t, with a sandwich interval. With given=, the partial correlation of the ranks."""
    variables.need_order()
    frame = variables.frame
    if len(variables.places) > 1 and all(gaps is None for gaps in variables.gaps):
        columns = [variables.ranks(place).midranks for place in range(len(variables.labels))]
        r, n, used = _rank_correlations(frame, columns)
        if "given" in frame.extras:
            found = _partial_rho(r, n, used, ci, alternative)
        else:
            scores = np.array([_centred(each).take(each.codes) for each in map(variables.ranks, range(len(columns)))])
            found = _rho(r, sandwich_factor(scores, frame.stratum, frame.width, frame.counts), n, ci, alternative)
    else:
        found = variables.each_pair(partial(rho, level=ci, side=alternative))
    notes = []
    if "given" not in frame.extras and np.count_nonzero(perfect := np.abs(found["estimate"]) == 1):
        # Student's t would be infinite, though ranks agree perfectly in some share of their orders.
        chance = variables.each_pair(lambda pair: {"p": _chance_of_one_order(pair.ranks()[0])})["p"]
        rising = found["estimate"] > 0
        exact = p_value(np.where(rising, 1, chance), np.where(rising, chance, 1), alternative)
        found["p"] = np.where(perfect, exact, found["p"])
        notes.append(Note(perfect, "Where the ranks agree perfectly t is infinite, so p is the chance of that order."))
    return report(variables, found, "partial " * ("given" in frame.extras) + "rho", notes=notes)


def rho(pair: Pair, level: float, side: Side) -> Columns:
    x, y = pair.ranks()
    if "given" in pair.frame.extras:
        r, n, used = _rank_correlations(pair.frame, [x.midranks, y.midranks])
        return _partial_rho(r[:, 0], n[:, 0], used[:, 0], level, side)
    a, b = _centred(x).take(x.codes), _centred(y).take(y.codes)
    influence = a * b
    a *= a
    b *= b
    product, aa, bb = pair.total(influence), pair.total(a), pair.total(b)
    a *= pair.by_row(product / (2 * aa))
    b *= pair.by_row(product / (2 * bb))
    influence -= a
    influence -= b
    influence *= influence
    r = product / np.sqrt(both := aa * bb)
    return _rho(r, x.n * pair.total(influence) / (both * (1 - r * r) ** 2), x.n, level, side)


def _centred(ranks: Ranks) -> Floats:
    middle = (ranks.n + 1) / 2
    return ranks.of_runs - (middle if ranks.width == 1 else middle.take(ranks.cells))


def of_ranks(frame: Frame, midranks: list[Floats]) -> tuple[Comoments, Floats]:
    """The cross-products of ranks with any given variables, ranked too, taken out; and how many columns those are."""
    given = [
        rank(column, frame.stratum, frame.width, frame.counts).midranks
        for each in frame.extras.get("given", ())
        for column in ([each.values] if each.kind is Kind.ORDERED else as_columns(each))
    ]
    return with_given(frame, midranks, given).partial(len(midranks))


def _rank_correlations(frame: Frame, midranks: list[Floats]) -> tuple[Floats, Floats, Floats]:
    summary, used = of_ranks(frame, midranks)
    return upper_triangle(summary.correlations), upper_triangle(summary.n), used


@elementwise
def _partial_rho(r: Floats, n: Floats, used: Floats, level: float, side: Side) -> Columns:
    r = settled(r)
    interval = fisher_interval(r, np.sqrt((1 + r * r / 2) / (n - 3 - used)), level, side)
    return {"n": n, **t_test(r, n - 2 - used, side), **interval}


@elementwise
def _rho(r: Floats, sandwich: Floats, n: Floats, level: float, side: Side) -> Columns:
    r, df = settled(r), n - 2
    square = r * r
    # The sandwich takes the place of Bonett and Wright's 1 where it is larger; below that it is mostly chance.
    z_se = np.sqrt((np.fmax(sandwich, 1) + square / 2) / (n - 3))
    # A sample's rho falls short by 3 (rho - tau) / (n - 2) (Moran 1948); here tau is that of normal data.
    bias = (3 * r - 6 / np.pi * np.arcsin(r)) / (df * (1 - square))
    lean = 4 * n / (n + 50)  # less in few cases, whose ranks leave a strong rho less room to err upwards
    return {"n": n, **t_test(r, df, side), **leaning_interval(r, z_se, n, level, side, lean, bias)}


def _chance_of_one_order(ranks: Ranks) -> Floats:
    return np.exp(ranks.total(special.gammaln(ranks.sizes + 1)) - special.gammaln(ranks.n + 1))  # type: ignore[no-any-return]


@method(
    "Kendall's rank correlation",
    Route(Kind.NONE, SCORED, "method=kendall counts the pairs of cases that agree in order", {"method": "kendall"}),
    estimand="the excess of concordant over discordant pairs of cases",
    assumes="independent cases",
    r='cor.test(method="kendall")',
)
def kendall(variables: Variables, *, ci: Level = 0.95, alternative: Alternative = "two_sided") -> Findings:
    """Kendall's tau-b. Its p is exact below 50 cases without ties, else normal. The interval takes the larger of
    the U-statistic's variance and Fieller, Hartley and Pearson's."""
    variables.need_order()
    found = variables.each_pair(partial(_tau, level=ci, side=alternative))
    exact = Note(found["exact"], "With under 50 cases and no ties p is exact, not read from z.")
    return report(variables, found, "tau", "z", [exact])


def _tau(pair: Pair, level: float, side: Side) -> Columns:
    x, y = pair.ranks()
    counted, n = pair_counts(x, y, pair.frame.counts), x.n
    found = _of_counts(n, score_variance(x, y, pair.frame.counts), level, side, *counted)
    if somewhere(exact := n < _EXACT_BELOW):
        exact &= counted.tied_x + counted.tied_y == 0
        found["p"][exact] = p_value(*exact_tails(found["score"][exact], n[exact].astype(np.intp)), side)
    return found | {"exact": exact}


@elementwise
def _of_counts(n: Floats, variance: Floats, level: float, side: Side, *counted: Floats) -> Columns:
    score, scale, null_variance = PairCounts(*counted).concordance(n)
    z, tau = score / np.sqrt(null_variance), settled(score / scale)
    # Ties raise the variance of tau-b, up to that of phi for two binaries: by this much under independence.
    widening = null_variance / scale**2 / (2 * (2 * n + 5) / (9 * n * (n - 1)))
    sandwich = n * variance / (scale * (1 - tau * tau)) ** 2
    interval = leaning_interval(tau, np.sqrt(np.fmax(sandwich, 0.437 * widening) / (n - 4)), n, level, side)
    return {"n": n, "score": score, "statistic": z, "p": t_p(z, np.inf, side), **interval}


@method(
    "Rank-biserial correlation",
    Route(Kind.NONE, Layout.ORDERED_BINARY, "an ordered and a binary variable", {"method": (None, "rank_biserial")}),
    estimand="P(higher in the later group) - P(higher in the earlier group)",
    assumes="independent cases",
    r="wilcox.test",
)
def rank_biserial(variables: Variables, *, ci: Level = 0.95, alternative: Alternative = "two_sided") -> Findings:
    """Glass's rank-biserial correlation, which is Cliff's delta, with the Mann-Whitney test."""
    found = variables.each_pair(partial(dominance, level=ci, side=alternative))
    return report(variables, found, "rank-biserial correlation", "z")


def dominance(pair: Pair, level: float, side: Side) -> Columns:
    binary = int(pair.variables[1].kind is Kind.BINARY)
    ranks, frame = pair.ranks()[1 - binary], pair.frame
    in_later = frame.predictors[binary].values
    later: Any = np.bincount(
        ranks.codes, in_later if frame.counts is None else in_later * frame.counts, len(ranks.sizes)
    )
    groups = ranks.resized(ranks.sizes - later), ranks.resized(later)
    n, pairs = ranks.n, groups[0].n * groups[1].n
    score = 2 * ranks.total(later * _centred(ranks))
    sd = np.sqrt(pairs * (n**3 - n - ranks.ties) / (3 * n * (n - 1)))
    r = np.where(sd > 0, score / pairs, np.nan)
    step = np.sign(score) if side == "two_sided" else 1 if side == "greater" else -1  # the continuity correction
    z = (score - step) / sd
    # DeLong's variance: that of each case's own dominance over the other group.
    variance = np.zeros(len(n))
    for own, other, mean in ((groups[1], groups[0], r), (groups[0], groups[1], -r)):
        lead = 2 * _centred(other) / other.n.take(ranks.cells) - mean.take(ranks.cells)
        variance += own.total(own.sizes * lead * lead) / (own.n * (own.n - 1))
    interval = fisher_interval(r, np.sqrt(variance) / (1 - r * r), level, side)
    return {"n": n, "statistic": z, "p": t_p(z, np.inf, side), **interval}
