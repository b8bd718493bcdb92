"""Theil-Sen regression, on all rows or without the bad leverage points."""

from collections.abc import Callable
from dataclasses import replace
from math import floor
from typing import Self

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.errors import DataError, listing, plural
from modelspec.methods.declare import method
from modelspec.methods.findings import Findings
from modelspec.methods.options import Alternative, Level
from modelspec.methods.robust_regression.leverage import Outlyingness
from modelspec.methods.robust_regression.shape import SCALE_LINE, Inference, RobustRegression, by_name, by_principle
from modelspec.methods.wording import EXACT_FIT
from modelspec.numerics.least_squares import Problem, independent_columns, least_squares
from modelspec.numerics.matrix import of_array
from modelspec.numerics.moments import NOISE, total
from modelspec.numerics.order import median
from modelspec.numerics.ranks import midranks
from modelspec.numerics.robust_fits.m_estimation import kernel_density
from modelspec.numerics.robust_fits.points import collapse, distinct_rows, inverse
from modelspec.numerics.robust_fits.quantile import optimal_basis
from modelspec.numerics.robust_fits.slopes import Slopes, merge_ties
from modelspec.numerics.robust_fits.theil_sen import backfit, bins, somers_d
from modelspec.numerics.scalars import somewhere
from modelspec.numerics.tails import Side, bounds, p_value, t_critical, t_p
from modelspec.values import frozen

_ESTIMAND = "the median change in the response for a unit of each column, the others held fixed"
_TIED = (
    "So many pairs share the median slope that its interval is that one value. "
    "With a response of few values, robust=huber or robust=trim may say more."
)


@frozen
class TheilSen:
    x: Floats  # without the intercept
    b: Floats
    residuals: Floats
    noise: float  # in a residual
    slopes: Slopes | None  # of one predictor
    settled: bool

    @classmethod
    def of(cls, design: Floats, y: Floats) -> Self:
        x, slopes, settled = design[:, 1:], None, True
        if x.shape[1] == 1:
            slopes = Slopes(x[:, 0], y)
            b = np.array([slopes.median()])
        elif x.shape[1]:
            # Backfitting may have several solutions. A start and an order of rows that the data fix pick one.
            order, points = np.argsort(distinct_rows([y, *x.T])[1]), collapse(design, y, intercept=True)
            start = points.original(points.through(optimal_basis(points.jittered, 0.5)[None])[0])[1:]
            b, settled = backfit(x[order], y[order], start)
        else:
            b = np.zeros(0)
        residuals = y - (fitted := x.dot(b))
        intercept, some = median(residuals), slice(None, None, len(y) // 999 + 1)
        size, spread = median(np.abs(y[some]) + np.abs(fitted[some])), median(np.abs(y[some] - median(y[some])))
        noise = NOISE / 10 * size + (1e-12 if slopes else 1e-8) * spread  # backfitting stops at 1e-9
        return cls(x, np.array([intercept, *b]) + 0.0, residuals - intercept, noise, slopes, settled)


def _influence(fit: TheilSen) -> Floats:
    """Each row's influence on Somers' D of the residuals on each predictor: (rows, predictors)."""
    ranked = bins(fit.residuals, fit.noise)
    return np.array([somers_d(bins(column), ranked)[1] for column in fit.x.T]).reshape(-1, len(ranked)).T


def _invert(slopes: Slopes, se: np.floating, df: float, level: float, side: Side) -> tuple[float, float]:
    """The slopes at which Somers' D of the residuals is just significant (Newson 2006)."""
    rank = floor((slopes.size + 1) / 2 - t_critical(df, level, side) * se * slopes.size / 2) - 1
    rank = min(rank, (slopes.size - 1) // 2) if level > 0.5 else rank
    return (
        -np.inf if side == "less" else slopes.at(rank),
        np.inf if side == "greater" else slopes.at(slopes.size - 1 - rank),
    )


def _response_to_d(fit: TheilSen) -> Floats:
    """How the slopes move with each predictor's D: the inverse of its secants over about three standard errors."""
    centred, n = fit.x - np.median(fit.x, axis=0), len(fit.x)
    points = collapse(np.column_stack([np.ones(n), centred]), fit.residuals, intercept=True)
    ranked, steps = [bins(column) for column in fit.x.T], points.to_original[1:, 1:-1] * 4 / np.sqrt(n)

    def d(step: Floats) -> Floats:
        residuals = bins(fit.residuals - centred @ step, fit.noise)
        return np.array([somers_d(column, residuals)[0] for column in ranked])

    return steps @ inverse(np.array([d(-step) - d(step) for step in steps.T]).T / 2)  # type: ignore[no-any-return]


def _triangle(columns: Floats) -> Floats:
    """The R of their QR. For the two columns of a line, Gram and Schmidt's one step is five times as quick."""
    if columns.shape[1] != 2 or not (length := np.sqrt(columns[:, 0].dot(columns[:, 0]))):
        return np.asarray(np.linalg.qr(columns, mode="r"))
    along = columns[:, 0].dot(columns[:, 1]) / length
    rest = columns[:, 1] - columns[:, 0] * (along / length)
    return np.array([[length, along], [0, np.sqrt(rest.dot(rest))]])


def _infer(data: RobustRegression, fit: TheilSen, basis: Floats, whole: bool, level: float, side: Side) -> Inference:
    b, (n, width) = data.padded(basis @ fit.b), fit.x.shape
    residuals = fit.residuals * (np.abs(fit.residuals) > fit.noise)
    if not np.count_nonzero(residuals):
        return Inference.none(b, EXACT_FIT)
    df, influence = n - width - 1, _influence(fit)
    if fit.slopes:
        se = np.vdot(influence, influence) ** 0.5
        ends = _invert(fit.slopes, se, df, 0.95, "two_sided")
        reach = [abs(end - fit.b[1]) for end in ends if abs(end) < np.inf] or [np.nan]
        influence *= sum(reach) / len(reach) / t_critical(df, 0.95) / se if se else 0
    elif width:
        # The jackknife counts a U-statistic's second-order variance twice (Efron and Stein 1981), and the secants
        # are cautious; but skipping rows adds a variance that neither sees. The sizes come from simulations.
        influence = influence @ _response_to_d(fit).T * np.sqrt(n / (n + (5 if whole else 2)))
    # The intercept is a median, moved by any error in the slopes.
    density, signs = kernel_density(residuals, None, 0.5, 1), np.sign(residuals)
    own = signs * ((n / np.count_nonzero(signs)) ** 0.5 / 2) - influence.dot(density.dot(fit.x))
    influence = np.concatenate([own[:, None] / total(density), influence], axis=1)
    if somewhere(~np.isfinite(influence)):
        return Inference.none(b, "There are too few pairs of rows for tests or intervals.")
    root = basis.dot(_triangle(influence).T)
    found = Inference.of(b, data.covariance(root), df, level, side, facts={"Intervals": "jackknife of Somers' D"})
    if not fit.slopes:
        return found

    at = data.estimable.nonzero()[0][1]
    ends = ends if (level, side) == (0.95, "two_sided") else _invert(fit.slopes, se, df, level, side)
    # The test inverts the interval, so slopes of exactly zero count for the null hypothesis.
    negative, positive = (2 * count / fit.slopes.size - 1 for count in fit.slopes.signs())
    statistic = (max(positive, 0) - max(negative, 0)) / se
    p = p_value(t_p(negative / se, df, "greater"), t_p(positive / se, df, "greater"), side)
    for name, value in {"statistic": statistic, "p": p, **bounds(*ends, side)}.items():
        found.columns[name][at] = value if se else np.nan
    return replace(found, notes=[_TIED]) if ends[0] == ends[1] else found


def _estimate(design: Floats, y: Floats) -> Floats:
    """Of a resample, which may have lost a column."""
    usable = independent_columns(of_array(design, intercept=True)).all()
    return TheilSen.of(design, y).b if usable else np.full(design.shape[1], np.nan)


def _untangle(design: Floats) -> Floats:
    """A change of columns. Backfitting sees only a column's order, so x and x^3 would give one equation for two slopes.

    A column whose order repeats earlier ones gives way to its least-squares residual on them, as in `poly`.
    """
    basis = np.eye(design.shape[1])
    if design.shape[1] > 2:
        ranks = np.column_stack([design[:, 0], *(midranks(column)[0] for column in design.T[1:])])
        for j in np.flatnonzero(~independent_columns(of_array(ranks, intercept=True))):
            basis[:j, j] = -least_squares(Problem(of_array(design[:, :j], True), design[:, j], None)).coefficients[0]
    return basis


def _report(data: RobustRegression, kept: Ints | slice, level: float, side: Side, notes: list[str]) -> Findings:
    design, y = data.x[kept], data.y[kept]
    design = np.array([design[:, 0], *map(merge_ties, design.T[1:])]).T
    if np.count_nonzero(basis := _untangle(design)) > len(basis):
        design = np.array([design[:, 0], *map(merge_ties, (design @ basis).T[1:])]).T
    fit = TheilSen.of(design, y := merge_ties(y))
    if not fit.settled:
        notes = [*notes, "Backfitting did not settle, so these slopes solve its equations only roughly. Try method=mm."]
    robustness = np.zeros(data.n)
    robustness[kept] = 1

    def resampler(random: np.random.Generator) -> Callable[[Ints], Floats]:
        return lambda rows: data.padded(np.array([_estimate(design[each], y[each]) for each in rows]) @ basis.T)

    scale = median(np.abs(fit.residuals)) / 0.6745
    summary = {"scale": scale * (scale > fit.noise), "df_residual": len(y) - data.rank}
    whole = isinstance(kept, slice)
    inference = _infer(data, fit, basis, whole, level, side)
    b = inference.columns["estimate"]
    return data.report(b, summary, (SCALE_LINE,), notes, inference, robustness, resampler if whole else None)


@method(
    "Theil-Sen regression",
    by_principle("rank", "takes the median slope between pairs of rows"),
    by_name("theil_sen"),
    estimand=_ESTIMAND,
    assumes="independent rows, and a straight line; the spread may vary",
)
def theil_sen(data: RobustRegression, *, ci: Level = 0.95, alternative: Alternative = "two_sided") -> Findings:
    """The median slope of the pairs of rows whose x differ, backfitted for several predictors. The intercept is the
    median of what the slopes leave."""
    data.need_intercept("Theil-Sen regression")
    return _report(data, slice(None), ci, alternative, [])


@method(
    "Skipped Theil-Sen regression",
    by_name("skipped"),
    estimand=_ESTIMAND,
    assumes="independent rows, of which under a quarter are outliers",
)
def skipped(
    data: RobustRegression, random: np.random.Generator, *, ci: Level = 0.95, alternative: Alternative = "two_sided"
) -> Findings:
    """Theil-Sen without the rows that `outliers` calls bad leverage points."""
    data.need_intercept("Theil-Sen regression")
    found = Outlyingness.of(data, random)
    bad = found.off() & found.far
    if bad.any() and (data.n - bad.sum() <= data.rank or not independent_columns(of_array(data.x[~bad], True)).all()):
        raise DataError("Without the bad leverage points a coefficient cannot be estimated.", "Use method=theil_sen.")
    rows = listing(np.unique(data.frame.rows[bad]) + 1, most=10)
    note = f"Skipped {plural(bad.sum(), 'bad leverage point')}: row{'s' * int(bad.sum() > 1)} {rows}."
    notes = [note if bad.any() else "There are no bad leverage points to skip.", *found.leverage.notes]
    return _report(data, np.flatnonzero(~bad), ci, alternative, notes)
