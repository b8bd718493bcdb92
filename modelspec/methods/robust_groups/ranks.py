"""Rank tests of one sample and of two."""

from typing import NamedTuple, Self

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.design.frame import Frame, Kind
from modelspec.design.operators import snapped
from modelspec.errors import DataError
from modelspec.methods import wording
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings, refuse
from modelspec.methods.options import Alternative, Level, Null
from modelspec.methods.robust_groups.locations import TIED_AT_NULL, implied_errors
from modelspec.methods.shapes import Grouped, labels, too_few
from modelspec.methods.subjects import differences
from modelspec.numerics import wilcoxon
from modelspec.numerics.moments import NOISE
from modelspec.numerics.tails import bounds, p_value, satterthwaite, tail, wald
from modelspec.results.blocks import Hypothesis, Table
from modelspec.values import frozen

RANKED = Kind.NUMERIC | Kind.ORDERED
RANK = {"robust": "rank"}
_SHORT = "So few values cannot give an interval at this level: the one shown is the widest, and covers less."


@frozen
class Samples(Grouped):
    """The values of one group or two, in one stratum, in ascending order."""

    stacked = counted = False

    groups: list[Floats]

    @classmethod
    def of(cls, frame: Frame) -> Self:
        y = frame.y
        groups = [y.compress(frame.predictors[0].codes == g) for g in (0, 1)] if frame.predictors else [y]
        return cls(*labels(frame), [np.sort(group) for group in groups])

    def check(self, least: int) -> None:
        refuse(*too_few(self, np.array([[len(group) for group in self.groups]]), least))
        ends = np.array([group[[0, -1]] for group in self.groups])
        if np.ptp(ends) <= NOISE * np.abs(ends).max():
            raise constant(self.response)


def constant(response: str) -> DataError:
    return DataError(f"`{response}` is constant, so it has no ranks.", wording.CHECK_ROWS)


def _less(values: Floats, null: float) -> Floats:
    return snapped(values, np.array([-null])) if null else values


def _tie_sum(ascending: Floats) -> float:
    ends = _run_ends(ascending)
    return 0.0 if len(ends) == len(ascending) else _cubes(np.diff(ends, prepend=-1).astype(float))


def _cubes(sizes: Floats) -> float:
    return float(sizes @ (sizes * sizes - 1))


def _run_ends(ascending: Floats) -> Ints:
    """The last place of each run of ties."""
    last = np.ones(len(ascending), dtype=bool)
    np.greater(ascending[1:] - ascending[:-1], NOISE * np.abs(ascending[1:]), out=last[:-1])
    return np.flatnonzero(last)


def _merge(first: Floats, second: Floats) -> tuple[Mask, Ints]:
    """Of two ascending samples put in one order: the places of the second, and the last of each run of ties."""
    pooled = np.concatenate([first, second])
    order = pooled.argsort(kind="stable")  # merges the two in one pass
    return order >= len(first), _run_ends(pooled.take(order))


def _rank_sum(first: Floats, second: Floats) -> tuple[float, float]:
    """The sum of the second sample's midranks among both, and the tie correction."""
    later, ends = _merge(first, second)
    if len(ends) == len(later):
        return float(later.nonzero()[0].sum() + len(second)), 0.0
    sizes = np.diff(ends, prepend=-1).astype(float)
    return float(np.diff(later.cumsum().take(ends), prepend=0) @ (ends + 1.5 - sizes / 2)), _cubes(sizes)


def _merged(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """How many of each of two ascending samples lie in each run of ties, and how many up to its end: (2, runs)."""
    later, ends = _merge(first, second)
    through = np.zeros((2, len(ends) + 1))
    through[1, 1:] = later.cumsum().take(ends)
    through[0, 1:] = ends + 1 - through[1, 1:]
    return through[:, 1:] - through[:, :-1], through[:, 1:]


def _places(pairs: int, cut: int) -> Ints:
    """Of the two middle pairs and the interval's ends."""
    cut = min(max(cut, 0), pairs - 1)
    return np.array([(pairs - 1) // 2, pairs // 2, cut, pairs - 1 - cut])


def _facts(exact: bool) -> dict[str, str]:
    return {"P-value": "exact" if exact else "normal approximation, with continuity correction"}


@method(
    "Wilcoxon signed-rank test",
    Route(Kind.NUMERIC, Layout.ONE_SAMPLE, "one sample, and robust=rank uses its ranks", RANK),
    Route(RANKED, Layout.PAIRED, "pairs, and robust=rank ranks their differences", RANK, differences),
    estimand="the pseudomedian: the median of the averages of two values (Hodges-Lehmann)",
    assumes="independent values from a symmetric distribution",
    r="wilcox.test",
)
def signed_rank(
    sample: Samples, *, ci: Level = 0.95, alternative: Alternative = "two_sided", null: Null = 0.0
) -> Findings:
    """Exact under 50 values without ties. Values at the null are left out of the test, but not of the estimate."""
    sample.check(least=2)
    (values,), share = sample.groups, tail(ci, alternative)
    signed = _less(values, null)
    noise = NOISE * abs(null)
    negative, positive = -signed[: signed.searchsorted(-noise)][::-1], signed[signed.searchsorted(noise, "right") :]
    n, (v, ties) = len(negative) + len(positive), _rank_sum(negative, positive)
    exact = n == len(values) < wilcoxon.EXACT_BELOW and not ties
    p = p_value(*wilcoxon.signed_rank(n, ties, exact).tails(v), alternative)

    cut = wilcoxon.signed_rank(len(values), _tie_sum(values), exact).cut(share)
    *middle, lower, upper = wilcoxon.walsh_averages_at(values, _places(len(values) * (len(values) + 1) // 2, cut))
    estimate = np.array([sum(middle) / 2])
    test = {"term": [sample.term], "estimate": estimate, "statistic": v, "p": p, **bounds(lower, upper, alternative)}
    quantity = f"pseudomedian difference ({sample.term})" if " - " in sample.term else "pseudomedian"
    tables = [
        Table("estimates", test, statistic="V", hypothesis=Hypothesis(quantity, null)),
        Table("effects", {"term": ["rank-biserial r"], "estimate": 4 * v / (n * (n + 1)) - 1}, "Effect size"),
        implied_errors(sample.term, estimate, upper - lower, share),
    ]
    notes = [f"Values at the null, {len(values) - n:,} of them, are left out of the test."] * (n < len(values))
    notes += [TIED_AT_NULL.format("pseudomedian")] * (n < 0.9 * len(values))
    return Findings(tables, notes + [_SHORT] * (cut < 0), facts=_facts(exact))


class Dominance(NamedTuple):
    """How often a value of the later group is above one of the earlier, ties counting half."""

    share: Floats
    se: Floats  # Brunner and Munzel's; NaN where the groups do not overlap
    df: Floats
    ties: float

    @classmethod
    def of(cls, earlier: Floats, later: Floats) -> "Dominance":
        """Both ascending."""
        (counts, through), n = _merged(earlier, later), np.array([len(earlier), len(later)], dtype=float)
        placements = (through - counts / 2)[::-1]  # how many of the other group lie under the run
        means = np.vecdot(counts, placements) / n
        errors = np.vecdot(counts, (placements - means[:, None]) ** 2) / (n - 1) / n[::-1] ** 2 / n
        se, ties = np.sqrt(errors.sum(keepdims=True)), _cubes(counts[0] + counts[1])
        return cls(means[1:] / n[0], np.where(se > 0, se, np.nan), satterthwaite(errors, n - 1), ties)

    def test(self, ci: float, side: Alternative) -> dict[str, Floats]:
        columns = wald(self.share, self.se, self.df, ci, side, 0.5)
        return columns | {end: columns[end].clip(0, 1) for end in ("lower", "upper")}

    def effects(self, ci: float, levels: tuple[str, ...]) -> Table:
        found = self.test(ci, "two_sided")
        columns = {name: np.append(2 * found[name] - 1, found[name]) for name in ("estimate", "lower", "upper")}
        return Table(
            "effects", {"term": ["rank-biserial r", _chance(levels)], **columns}, "Effect size", two_sided=True
        )


def _chance(levels: tuple[str, ...]) -> str:
    return f"P({levels[1]} > {levels[0]})"


def _groups(samples: Samples) -> Table:
    medians = [(group[(len(group) - 1) // 2] + group[len(group) // 2]) / 2 for group in samples.groups]
    n = np.array([len(group) for group in samples.groups], dtype=float)
    return Table("groups", {"group": samples.levels, "n": n, "median": np.array(medians)}, "Groups")


@method(
    "Mann-Whitney test",
    Route(RANKED, Layout.TWO_GROUPS, "two groups, and robust=rank compares their ranks", RANK),
    estimand="the shift: the median of all differences between the groups' values (Hodges-Lehmann)",
    assumes="independent values, from distributions that differ by a shift alone",
    r="wilcox.test",
)
def mann_whitney(
    samples: Samples, *, ci: Level = 0.95, alternative: Alternative = "two_sided", null: Null = 0.0
) -> Findings:
    """Exact under 50 values a group without ties. Brunner and Munzel's test beside it holds under unequal spread."""
    samples.check(least=1)
    (earlier, later), share = samples.groups, tail(ci, alternative)
    m, n, found = len(earlier), len(later), Dominance.of(earlier, _less(later, null))
    if found.ties == (m + n) ** 3 - (m + n):
        raise constant(f"{samples.response}, less the null shift,")
    w, exact = np.round(2 * found.share[0] * m * n) / 2, max(m, n) < wilcoxon.EXACT_BELOW and not found.ties
    p = p_value(*wilcoxon.rank_sum(m, n, found.ties, exact).tails(w), alternative)

    # Under almost every shift, the ties that are left are those within the groups.
    cut = wilcoxon.rank_sum(m, n, found.ties and _tie_sum(earlier) + _tie_sum(later), exact).cut(share)
    *middle, lower, upper = wilcoxon.differences_at(earlier, later, _places(m * n, cut))
    estimate = np.array([sum(middle) / 2])
    test = {"term": [samples.term], "estimate": estimate, "statistic": w, "p": p, **bounds(lower, upper, alternative)}
    other = {name: column for name, column in found.test(ci, alternative).items() if name in ("statistic", "df", "p")}
    lines = ("Brunner-Munzel, for unequal spread: t = {statistic}, df = {df}, p-value: {p}",)
    tables = [
        Table("estimates", test, statistic="W", hypothesis=Hypothesis(f"location shift ({samples.term})", null)),
        Table("tests", {"term": ["Brunner-Munzel"], **other}, "Allowing for unequal spread", lines=lines),
        _groups(samples),
        found.effects(ci, samples.levels),
        implied_errors(samples.term, estimate, upper - lower, share),
    ]
    return Findings(tables, [_SHORT] * (cut < 0), facts=_facts(exact))


@method(
    "Brunner-Munzel test",
    Route(RANKED, Layout.TWO_GROUPS, "method=brunner_munzel asks for it", {"method": "brunner_munzel"}),
    estimand="the chance that a value of the later group is above one of the earlier, a tie counting half",
    assumes="independent values, and about ten or more in each group",
)
def brunner_munzel(samples: Samples, *, ci: Level = 0.95, alternative: Alternative = "two_sided") -> Findings:
    """A rank test of P(later > earlier) + P(tie) / 2 = 0.5 that allows for unequal spread and for ties."""
    samples.check(least=2)
    found, term = Dominance.of(*samples.groups), _chance(samples.levels)
    estimates = Table("estimates", {"term": [term], **found.test(ci, alternative)}, hypothesis=Hypothesis(term, 0.5))
    apart = "The groups do not overlap, so this test has no standard error. robust=rank gives a p-value."
    tables = [estimates, _groups(samples), found.effects(ci, samples.levels)]
    return Findings(tables, [apart] * bool(np.isnan(found.se[0])))
