"""Regressions whose optimum is found by search, and whose intervals come from the bootstrap."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Annotated

import numpy as np
from scipy import special

from modelspec.arrays import Floats, Ints
from modelspec.errors import DataError
from modelspec.methods.declare import method
from modelspec.methods.findings import Findings
from modelspec.methods.options import Option, number, tuned
from modelspec.methods.robust_regression.shape import Fitter, Resampler, RobustRegression, by_name, by_principle
from modelspec.numerics.least_squares import Problem, independent_columns, least_squares
from modelspec.numerics.location import MAD_TO_SD
from modelspec.numerics.matrix import of_array
from modelspec.numerics.robust_fits.criteria import LargestKept, Trimmed, TrimmedAbsolutes, TrimmedSquares
from modelspec.numerics.robust_fits.depth import deepest_fitter
from modelspec.numerics.robust_fits.m_estimation import mad_scale
from modelspec.numerics.robust_fits.mcd import trimmed_variance
from modelspec.numerics.robust_fits.points import Points, collapse
from modelspec.numerics.robust_fits.search import search, searcher
from modelspec.values import frozen

_DRAWS = 1999
_LARGE, _BLOCK, _BLOCKS = 10_000, 2000, 8
_IN_BLOCKS = (
    f"Above {_LARGE:,} rows a bootstrap of this fit draws from random blocks of {_BLOCK:,} rows, and shrinks their "
    "errors to the size of the whole sample."
)


def _share(defaults: dict[str, float], values: tuple[str, ...], names: tuple[str, ...]) -> Option:
    return Option("The share of rows left out of the fit.", tuned(defaults, number(0, 0.5, "[]")), values, names)


SquaresLeftOut = Annotated[float, _share({"trim": 0.2, "lts": 0.25}, ("trim(0.2)", "trim(0.1)"), ("robust", "method"))]
AbsolutesLeftOut = Annotated[float, _share({"lta": 0.25}, ("lta(0.25)", "lta(0.1)"), ("method",))]

Prepare = Callable[[Points, np.random.Generator], tuple[Floats, Fitter]]  # the fit of points, and a fitter of resamples


@frozen
class TrimmedFit:
    """The search's result, in the units of the points."""

    criterion: Trimmed
    points: Points
    optima: Floats
    b: Floats
    residuals: Floats
    objective: float
    kept: Floats  # the share of each distinct row's cases

    @classmethod
    def of(cls, criterion: Trimmed, points: Points, random: np.random.Generator) -> "TrimmedFit":
        optima = search(criterion, criterion.searched(points), random)
        b = criterion.finish(points, optima[:1])[0]
        residuals = points.cleaned_residuals(b)
        objective, weights = criterion.weigh(residuals[None], points.counts)
        kept = weights[0] if isinstance(criterion, LargestKept) else weights[0] / points.counts
        return cls(criterion, points, optima, b, residuals, float(objective[0]), kept)

    def fitter(self, random: np.random.Generator) -> Fitter:
        fit = searcher(self.criterion, self.criterion.searched(self.points), self.optima, random)
        return lambda counts: self.criterion.finish(self.points, fit(counts))


def trimmed(data: RobustRegression, kind: type[Trimmed], keep: int, random: np.random.Generator) -> TrimmedFit:
    if keep <= data.rank:
        cause = f"Trimming leaves {keep} rows for {data.rank} coefficients, which fit them exactly."
        raise DataError(cause, "Trim less, or use fewer terms.")
    return TrimmedFit.of(kind(keep / data.n), data.points, random)


def _in_blocks(data: RobustRegression) -> bool:
    return data.n > _LARGE and len(data.points) > 2 * _BLOCK


def _block_resampler(data: RobustRegression, b: Floats, prepare: Prepare, rate: float) -> Resampler:
    """The m-out-of-n bootstrap of an estimator whose error falls as n to the power of `rate`.

    A resample is read within one block alone. Several blocks take turns, since one's spread is itself noisy.
    """

    def make(random: np.random.Generator) -> Callable[[Ints], Floats]:
        blocks, whole = min(_BLOCKS, data.n // _BLOCK), data.points
        members = random.choice(np.argsort(whole.place), (blocks, _BLOCK), replace=False)
        streams, turn = random.spawn(blocks), np.empty(data.n, dtype=np.intp)
        turn[np.argsort(whole.place)] = np.arange(data.n) % blocks

        @cache
        def block(k: int) -> Callable[[Ints], Floats]:
            x, y = data.x[members[k]], data.y[members[k]]
            seen = independent_columns(of_array(x, whole.intercept))
            # A level with a handful of rows here says nothing of its error in the whole.
            open_ = whole.undetermined(data.counts(members[k : k + 1]))[0] | (np.count_nonzero(x, axis=0) < 10)
            points = collapse(x[:, seen], y, whole.intercept)
            own, fit = prepare(points, streams[k])
            inside, place = np.zeros(data.n, dtype=bool), np.zeros(data.n, dtype=np.intp)
            inside[members[k]], place[members[k]] = True, points.place

            def errors(rows: Ints) -> Floats:
                counts = [np.bincount(place[each[inside.take(each)]], minlength=len(points)) for each in rows]
                found = np.full((len(rows), data.rank), np.nan)
                found[:, seen] = (fit(np.array(counts, dtype=float)) - own) @ points.to_original[:, :-1].T
                return np.where(open_, np.nan, found)

            return errors

        def statistic(rows: Ints) -> Floats:
            turns, errors = turn[rows[:, 0]], np.empty((len(rows), data.rank))
            for k in np.unique(turns).tolist():
                errors[turns == k] = block(k)(rows[turns == k])
            return b + data.padded(errors) * (_BLOCK / data.n) ** rate  # type: ignore[no-any-return]

        return statistic

    return make


def _report(data: RobustRegression, fit: TrimmedFit, b: Floats, objective: float, what: str, scale: float) -> Findings:
    def prepare(points: Points, random: np.random.Generator) -> tuple[Floats, Fitter]:
        return (own := TrimmedFit.of(fit.criterion, points, random)).b, own.fitter(random)

    keep, notes = int(fit.criterion.keep(data.points.counts)), []
    if objective == 0:
        notes.append(f"At least {keep:,} of the {data.n:,} rows lie exactly on this fit, so its scale is zero.")
    if (open_ := data.points.undetermined(fit.kept[None])[0]).any():
        name = np.array(data.design.names)[data.estimable][open_][-1]
        notes.append(f"The kept rows do not determine `{name}`: other values fit as well. Trim less, or use method=mm.")
    resampler = data.resampler(fit.fitter)
    if large := _in_blocks(data):
        resampler = _block_resampler(data, b, prepare, 1 / 3 if isinstance(fit.criterion, LargestKept) else 1 / 2)
    summary = {"n": data.n, "kept": keep, "objective": objective, "scale": scale}
    lines = (f"Rows kept: {{kept}} of {{n}},  {what}: {{objective}}", "Robust residual scale: {scale}")
    found = data.report(b, summary, lines, notes, robustness=fit.kept[data.points.place], resampler=resampler)
    return replace(found, resampler_notes=[_IN_BLOCKS] * large)


def lts_scale(fit: TrimmedFit) -> float:
    """In the units of the points; it estimates the SD of normal errors."""
    return float(np.sqrt(fit.objective / fit.criterion.keep(fit.points.counts) / trimmed_variance(fit.criterion.share)))


@method(
    "Least trimmed squares regression",
    by_principle("trim", "leaves out the worst-fitted rows"),
    by_name("lts"),
    estimand="the line or plane that best fits the bulk of the rows",
    assumes="independent rows, of which no more than the trimmed share are outliers",
    r="robustbase::ltsReg (its raw fit)",
    boot=_DRAWS,
)
def lts(data: RobustRegression, random: np.random.Generator, *, share: SquaresLeftOut = 0.2) -> Findings:
    """Minimizes the sum of the n - floor(share n) smallest squared residuals. Each resample is searched afresh."""
    fit, unit = trimmed(data, TrimmedSquares, data.n - int(share * data.n), random), data.points.unit
    final = least_squares(Problem(of_array(data.x, data.frame.intercept), data.y, fit.kept[data.points.place]))
    b = data.padded(final.coefficients[0]) if final.rank[0] == data.rank and fit.objective else data.coefficients(fit.b)
    return _report(data, fit, b, fit.objective * unit**2, "trimmed sum of squares", lts_scale(fit) * unit)


@method(
    "Least trimmed absolute values regression",
    by_name("lta"),
    estimand="the line or plane that best fits the bulk of the rows",
    assumes="independent rows, of which no more than the trimmed share are outliers",
    boot=_DRAWS,
)
def lta(data: RobustRegression, random: np.random.Generator, *, share: AbsolutesLeftOut = 0.25) -> Findings:
    """Minimizes the sum of the n - floor(share n) smallest absolute residuals. Each resample is searched afresh."""
    fit = trimmed(data, TrimmedAbsolutes, keep := data.n - int(share * data.n), random)
    objective = fit.objective * data.points.unit
    of_normal = np.sqrt(2 / np.pi) * special.chdtr(2, special.chdtri(1, 1 - keep / data.n))
    return _report(
        data, fit, data.coefficients(fit.b), objective, "trimmed absolute sum", objective / data.n / of_normal
    )


@method(
    "Least median of squares regression",
    by_name("lms"),
    estimand="the middle of the narrowest band that holds half the rows",
    assumes="independent rows, of which fewer than half are outliers",
    r='MASS::lqs(method = "lms")',
    boot=_DRAWS,
)
def lms(data: RobustRegression, random: np.random.Generator) -> Findings:
    """Minimizes the floor((n + 1) / 2)-th smallest squared residual. Each resample is searched afresh."""
    data.need_majority()
    fit = trimmed(data, LargestKept, (data.n + 1) // 2, random)
    width = fit.objective * data.points.unit
    scale = MAD_TO_SD * (1 + 5 / (data.n - data.rank)) * width
    return _report(data, fit, data.coefficients(fit.b), width**2, "median squared residual", scale)


def _deepest(points: Points) -> tuple[Floats, float]:
    random = np.random.default_rng(0)  # many fits are about as deep, and no seed should choose among them
    start = search(TrimmedSquares(0.75), points, random)[0]
    b, depths = deepest_fitter(points, start, 5e6, random)(points.counts[None])
    return b[0], float(depths[0])


def _deepest_fitter(points: Points, b: Floats, random: np.random.Generator) -> Fitter:
    # With several predictors a short search stops short of the deepest fits, which adds to their spread.
    effort = min(2500 * len(points), 1e6) if points.width > 2 else 5e4
    fit = deepest_fitter(points, b, effort, random)
    return lambda counts: np.concatenate([fit(part)[0] for part in np.array_split(counts, len(counts) // 200 + 1)])


@method(
    "Deepest regression",
    by_name("deepest"),
    estimand="the change in the median response for a unit of each column, the others held fixed",
    assumes="independent rows, and a median that is linear in the columns",
    boot=_DRAWS,
)
def deepest(data: RobustRegression) -> Findings:
    """The mean of the fits of greatest regression depth. Each resample is searched afresh."""
    data.need_intercept("Regression depth")
    fit, depth = _deepest(data.points)
    b, resampler = data.coefficients(fit), data.resampler(partial(_deepest_fitter, data.points, fit))

    def prepare(points: Points, random: np.random.Generator) -> tuple[Floats, Fitter]:
        return (own := _deepest(points)[0]), _deepest_fitter(points, own, random)

    if large := _in_blocks(data):
        resampler = _block_resampler(data, b, prepare, 1 / 2)
    scale = mad_scale(data.points.cleaned_residuals(fit)[None], data.points.counts)[0] * data.points.unit
    lines = ("Regression depth: {depth} of {n} rows,  robust residual scale: {scale}",)
    summary = {"n": data.n, "depth": depth, "scale": scale}
    return replace(data.report(b, summary, lines, resampler=resampler), resampler_notes=[_IN_BLOCKS] * large)
