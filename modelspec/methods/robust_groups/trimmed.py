"""Trimmed means in three or more groups, in factorial designs and in repeated measures."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from modelspec.arrays import Floats
from modelspec.design.frame import Kind
from modelspec.errors import DataError
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings, Note, refuse
from modelspec.methods.groups.one_way import too_many_small
from modelspec.methods.options import Alternative, Level, Null, Trim
from modelspec.methods.pairwise import MOST_GROUPS, all_pairs, left_out_note
from modelspec.methods.robust_groups.cells import Cells, Effect, PairAdjustment, adjusted, compared, orthonormal
from modelspec.methods.robust_groups.trimmed_means import groups_table, pooled_sd, resampler, winsorized_normal_sd
from modelspec.methods.shapes import GroupValues, too_few
from modelspec.methods.subjects import complete
from modelspec.numerics import location, order
from modelspec.numerics.heterogeneity import welch_f
from modelspec.numerics.johansen import Wald, johansen
from modelspec.numerics.moments import NOISE
from modelspec.numerics.resampling import Statistic
from modelspec.numerics.tails import f_p, satterthwaite, wald
from modelspec.results.blocks import Hypothesis, Table
from modelspec.values import frozen

_TRIM = {"robust": "trim"}
_MEND = "Trim less, or use robust=rank."


@method(
    "One-way ANOVA of trimmed means",
    Route(Kind.NUMERIC, Layout.GROUPS, "three or more groups, and robust=trim discounts both tails", _TRIM),
    estimand="the differences between trimmed means",
    assumes="independent values",
    r="WRS2::t1way, WRS2::lincon",
)
def trimmed_anova(
    groups: GroupValues, *, trim: Trim = 0.2, ci: Level = 0.95, posthoc: PairAdjustment = "hochberg"
) -> Findings:
    """Welch's F on trimmed means and Winsorized variances, with Yuen's test of each pair."""
    trimmed, k = order.trim(groups.values, trim), len(groups.levels)
    flat = [
        (where, f"`{groups.response}` is constant in group {level!r} once its tails are trimmed.", _MEND)
        for where, level in zip(trimmed.winsorized.constant.T, groups.levels, strict=True)
    ]
    refusals = refuse(*too_few(groups, trimmed.kept, 2, "values left after trimming"), *flat)
    means, errors, df = trimmed.mean - trimmed.mean[:, :1], trimmed.yuen_variance, trimmed.kept - 1
    f, df1, df2 = welch_f(means, 1 / errors, df)
    test = {"term": [groups.factor], "statistic": f, "df": df1, "df2": df2, "p": f_p(f, df1, df2)}
    sd = pooled_sd(trimmed, trim)
    tables = [
        Table("tests", test, f"Do the {100 * trim:g}% trimmed means differ?", "F"),
        groups_table(groups, trimmed),
        Table("effects", {"term": ["robust f"], "estimate": means.std(axis=1, keepdims=True) / sd}, "Effect size"),
    ]
    liberal = "With so many groups this small, this F rejects too often. Try robust=rank."
    notes = [Note(too_many_small(groups.values.n, trim), liberal)]
    if k > MOST_GROUPS and posthoc == "hochberg":
        return Findings(tables, [*notes, left_out_note(k, "posthoc=holm")], refusals)
    pairs = all_pairs(groups.levels)
    se, pair_df = np.sqrt(pairs.both(errors).sum(axis=2)), satterthwaite(pairs.both(errors), pairs.both(df))[..., 0]
    columns = {"term": pairs.terms, **compared(pairs.difference(means), se, pair_df, ci, posthoc)}
    tables.insert(1, _contrast_table(columns, "Pairwise differences"))
    draws = resampler(groups, trim, pairs.difference)
    return Findings(tables, notes, refusals, adjusted(posthoc), resampler=draws)


def _contrast_table(columns: dict[str, Any], title: str) -> Table:
    return Table("estimates", columns, title, shown=("term", "estimate", "se", "p", "lower", "upper"), two_sided=True)


@frozen
class Summary:
    """Each group's occasions, trimmed and Winsorized one by one."""

    cells: Cells
    share: float
    kept: Floats  # (groups,)
    means: Floats  # (groups, occasions)
    products: Floats  # (groups, occasions, occasions): of the Winsorized values about their means

    @classmethod
    def of(cls, cells: Cells, share: float) -> Self:
        kept = cells.n - 2 * order.cut_from(cells.n, share)
        refuse(*too_few(cells, kept[None], 2, f"{'subjects' if cells.within else 'values'} left after trimming"))
        means, products = zip(*(_winsorize(group, share) for group in cells.groups), strict=True)
        return cls(cells, share, kept, np.array(means), np.array(products))

    @property
    def covariances(self) -> Floats:
        """Of the trimmed means."""
        return self.products / (self.kept * (self.kept - 1))[:, None, None]

    @property
    def sd(self) -> float:
        """The pooled Winsorized SD, scaled to estimate that of normal data."""
        pooled = np.einsum("gii->", self.products) / (self.cells.n - 1).sum() / self.means.shape[1]
        return float(np.sqrt(pooled)) / winsorized_normal_sd(self.share)

    def no_spread(self, term: str) -> DataError:
        cause = f"Once its tails are trimmed, `{self.cells.response}` has too little spread left to judge `{term}` by."
        return DataError(cause, "Trim less, or keep more rows.")

    def test(self, effect: Effect) -> Wald:
        found = johansen(self.means - self.means[0, 0], self.covariances, self.kept - 1, effect.between, effect.within)
        if found is None:
            raise self.no_spread(effect.name)
        return found

    def table(self) -> Table:
        occasions = self.means.shape[1]
        columns = {
            "group": self.cells.labels,
            "n": np.repeat(self.cells.n, occasions),
            "kept": np.repeat(self.kept, occasions),
            "trimmed_mean": self.means.ravel(),
            "winsorized_sd": np.sqrt(np.einsum("gii->gi", self.products) / (self.cells.n[:, None] - 1)).ravel(),
        }
        return Table("groups", columns, "Cells")


def _winsorize(values: Floats, share: float) -> tuple[Floats, Floats]:
    """Each column's trimmed mean, and the cross-products of the Winsorized columns. Rounding noise counts as zero."""
    cut, ascending = int(order.cut_from(len(values), share)), np.sort(values, axis=0)
    low, high = ascending[cut], ascending[-1 - cut]
    pulled_in = (values.clip(low, high) - low) * (high - low > NOISE * np.abs(high))
    pulled_in -= pulled_in.mean(axis=0)
    return ascending[cut : len(values) - cut].mean(axis=0), pulled_in.T @ pulled_in


@method(
    "Factorial ANOVA of trimmed means",
    Route(Kind.NUMERIC, Layout.FACTORIAL, "several factors, and robust=trim discounts both tails", _TRIM),
    estimand="main effects and interactions of trimmed means, each cell counting equally",
    assumes="independent values",
    r="WRS2::t2way, WRS2::t3way",
)
def trimmed_factorial(
    cells: Cells, *, trim: Trim = 0.2, ci: Level = 0.95, posthoc: PairAdjustment = "hochberg"
) -> Findings:
    """Johansen's test of each term on trimmed means. Its p is solved for, where WRS2 reads it off a grid."""
    summary = Summary.of(cells, trim)
    return _findings(summary, lambda effect: summary.test(effect).as_q(), "Q", ci, posthoc)


@method(
    "Repeated-measures ANOVA of trimmed means",
    Route(Kind.NUMERIC, Layout.REPEATED, "repeated measures, and robust=trim discounts both tails", _TRIM, complete),
    estimand="main effects and interactions of the trimmed means of groups and occasions",
    assumes="independent subjects",
    r="WRS2::rmanova, WRS2::rmmcp, WRS2::bwtrim",
)
def trimmed_repeated(
    cells: Cells, *, trim: Trim = 0.2, ci: Level = 0.95, posthoc: PairAdjustment = "hochberg"
) -> Findings:
    """One factor gets Wilcox's F with the Huynh-Feldt correction; any other design, Johansen's test."""
    summary = Summary.of(cells, trim)
    one_way = len(cells.frame.predictors) == 1
    return _findings(
        summary, lambda e: _huynh_feldt(summary, e) if one_way else summary.test(e).as_f(), "F", ci, posthoc
    )


def _huynh_feldt(summary: Summary, effect: Effect) -> dict[str, float]:
    n, h, df = summary.cells.n[0], summary.kept[0], len(effect.within)
    errors, shifts = effect.within @ summary.products[0] @ effect.within.T, effect.within @ summary.means[0]
    if not errors.trace() > 1e-13 * summary.products[0].trace():
        raise summary.no_spread(effect.name)
    f = h * (h - 1) * (shifts @ shifts) / errors.trace()
    geisser = errors.trace() ** 2 / (df * (errors * errors).sum())
    room = n - 1 - df * geisser
    epsilon = min((n * df * geisser - 2) / (df * room), 1) if room > 1e-9 else 1.0
    df1, df2 = df * epsilon, df * (h - 1) * epsilon
    return {"statistic": f, "df": df1, "df2": df2, "p": f_p(f, df1, df2), "epsilon": epsilon}


def _findings(
    summary: Summary, test: Callable[[Effect], dict[str, float]], statistic: str, ci: float, posthoc: PairAdjustment
) -> Findings:
    cells, effects = summary.cells, list(summary.cells.effects(orthonormal))
    names, title = [effect.name for effect in effects], f"Tests of the {100 * summary.share:g}% trimmed means"
    sizes = np.array([_root_mean_square(summary.means, effect) for effect in effects]) / summary.sd
    contrasts = _stack([compared(*_contrasts(cells, effect, summary.share), ci, posthoc) for effect in cells.pairwise])
    tables = [
        Table(
            "tests", {"term": names, **_stack([test(effect) for effect in effects])}, title, statistic, two_sided=True
        ),
        _contrast_table(
            cells.contrast_labels | contrasts, "Pairwise contrasts" + ", trimmed within subjects" * bool(cells.within)
        ),
        summary.table(),
        Table("effects", {"term": names, "estimate": sizes}, "Effect size", headers={"estimate": "robust f"}),
    ]

    def draws(random: np.random.Generator) -> Statistic:
        return cells.contrasts(partial(location.trimmed_mean, share=summary.share))

    return Findings(tables, facts=adjusted(posthoc), n=cells.subjects, resampler=draws)


def _stack(rows: list[dict[str, Any]]) -> dict[str, Floats]:
    return {name: np.hstack([row[name] for row in rows]) for name in rows[0]}


def _root_mean_square(means: Floats, effect: Effect) -> float:
    """Of a term's share in each cell's mean. The contrasts are orthogonal."""
    between, within = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (effect.between, effect.within))
    return float(np.linalg.norm(between @ (means - means[0, 0]) @ within.T) / np.sqrt(means.size))


def _contrasts(cells: Cells, effect: Effect, share: float) -> tuple[Floats, Floats, Floats]:
    """Estimates, standard errors and df. Occasions are contrasted within each subject first, and then trimmed."""
    found = [[_winsorize(scores[:, None], share) for scores in cells.scores(row)] for row in effect.within]
    means, squares = (np.array([[each[part].item() for each in row] for row in found]) for part in (0, 1))
    n, kept = cells.n, cells.n - 2 * order.cut_from(cells.n, share)
    # A single group has Tukey and McLaughlin's variance, as paired values do; several have Yuen's.
    errors = squares / (kept * (kept - 1) if len(n) > 1 else n * (n - 1) * (1 - 2 * share) ** 2)
    parts = effect.between[:, None] ** 2 * errors
    return (
        (effect.between @ means.T).ravel(),
        np.sqrt(parts.sum(axis=2)).ravel(),
        satterthwaite(parts, kept - 1).ravel(),
    )


@method(
    "Yuen's test of two dependent trimmed means",
    Route(Kind.NUMERIC, Layout.PAIRED, "method=yuen_paired asks for it", {"method": "yuen_paired"}, complete),
    Route(
        Kind.NUMERIC,
        Layout.PAIRED,
        "method=yuen_paired asks for it, and robust=trim says how much to trim",
        {"method": "yuen_paired", **_TRIM},
        complete,
    ),
    estimand="the difference between the trimmed means of two occasions",
    assumes="independent pairs",
    r="WRS2::yuend",
)
def yuen_paired(
    cells: Cells, *, trim: Trim = 0.2, ci: Level = 0.95, alternative: Alternative = "two_sided", null: Null = 0.0
) -> Findings:
    """Trims each occasion and compares the two. robust=trim alone trims the differences within pairs instead."""
    summary, (effect,) = Summary.of(cells, trim), cells.pairwise
    difference, variance = np.diff(summary.means[0]), (effect.within @ summary.covariances[0] @ effect.within.T)[0]
    if not variance[0] > 1e-13 * summary.covariances[0].trace():
        raise summary.no_spread(effect.name)
    test = wald(difference, np.sqrt(variance), summary.kept - 1, ci, alternative, null)
    hypothesis = Hypothesis(f"difference in {100 * trim:g}% trimmed means ({effect.terms[0]})", null)
    tables = [
        Table("estimates", {"term": effect.terms, **test}, hypothesis=hypothesis),
        summary.table(),
        Table("effects", {"term": ["robust d"], "estimate": (difference - null) / summary.sd}, "Effect size"),
    ]

    def draws(random: np.random.Generator) -> Statistic:
        measure = partial(location.trimmed_mean, share=trim)
        earlier, later = (location.resampled([values], measure) for values in cells.groups[0].T)
        return lambda rows: later(rows) - earlier(rows)

    return Findings(tables, n=cells.subjects, resampler=draws)
