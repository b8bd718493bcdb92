"""Linear regression by least squares."""

from functools import partial
from typing import Annotated, Any, Self

import numpy as np

from modelspec.arrays import Floats, Mask
from modelspec.design.coding import Contrasts, Design, design_of
from modelspec.design.frame import Frame, Kind
from modelspec.errors import DataError
from modelspec.methods import resampled_fits, wording
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.deferred import Deferred
from modelspec.methods.findings import Findings, Note, Refusal, refuse
from modelspec.methods.models.model import Model
from modelspec.methods.options import Alternative, Level, Option, boolean
from modelspec.methods.shapes import Regression, aliased_note, less_offset, model_design
from modelspec.methods.standard_errors import StandardErrors, describe_errors, filling, robust_covariance
from modelspec.numerics.covariance import Covariance, Meat, Sandwich, wald_statistic
from modelspec.numerics.least_squares import Fit, Problem, Summarise, least_squares
from modelspec.numerics.order import quantiles_in_place, sort_within
from modelspec.numerics.scalars import column, scalar, somewhere, where
from modelspec.numerics.tails import f_p, wald
from modelspec.results.blocks import Table
from modelspec.values import frozen

Standardize = Annotated[
    bool, Option("Also give each slope in SDs of the response for one SD of its column.", boolean, ("FALSE", "TRUE"))
]

_FIVE = {"min": "Min", "q1": "1Q", "median": "Median", "q3": "3Q", "max": "Max"}


def _problem(frame: Frame, design: Design) -> Problem:
    return Problem(design.matrix, less_offset(frame), frame.mass(), frame.stratum, frame.width)


@frozen
class LinearFit(Regression):
    """A least-squares fit of every stratum."""

    stacked = counted = streams = True

    n: Floats
    fit: Fit

    @classmethod
    def of(cls, frame: Frame, contrasts: Contrasts = "treatment") -> Self:
        frame = frame.ungrouped()
        design = model_design(frame, contrasts)

        def over_batches(summarise: Summarise) -> Any:
            return frame.reduce(lambda batch: summarise(_problem(batch, design_of(batch, contrasts))))

        hopeless = None if frame.strata is None else frame.cases() < 2
        fit = least_squares(_problem(frame, design), over_batches if frame.batches else None, hopeless)
        return cls(frame, design, frame.cases(), fit)


@method(
    "Linear regression by least squares",
    Route(Kind.NUMERIC, Layout.REGRESSION, "a numeric response, and terms that are not just groups"),
    Route(Kind.NUMERIC | Kind.BINARY, Layout.ANY_TERMS, "method=ols asks for it", {"method": "ols"}),
    estimand="the change in the mean response for a unit of each column, the others held fixed",
    assumes="independent rows, a mean that is linear in the columns, and equal variance unless se= is given",
    r="summary(lm()), confint",
    columns=("weights",),
)
def ols(
    data: LinearFit,
    *,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    se: StandardErrors = None,
    standardize: Standardize = False,
) -> Findings:
    """Least squares, weighted under weights=. A column that depends on earlier ones is not estimated."""
    fit, frame, refusals = data.fit, data.frame, check_fit(data)
    rss, ess, n, rank = map(scalar, (fit.rss, fit.ess, data.n, fit.rank))
    exact, df = rss <= fit.noise, n - rank
    variance = where(exact, 0, rss) / df
    covariance, notes = fit.bread.scaled(variance), _notes(data, exact)
    f = ess / (rank - frame.intercept) / variance
    if se:
        covariance, *tested = _sandwich(data, se, notes, refusals)
        df, f = map(scalar, tested)

    errors = np.where(np.isnan(fit.coefficients) | column(exact), np.nan, covariance.se)
    columns = {"term": data.design.names, **wald(fit.coefficients, errors, column(df), ci, alternative)}
    if standardize:
        columns["standardized"] = _standardized(data)
    summary = _foot(rss, ess, n, rank, frame.intercept, variance, where(exact, np.nan, f), df)
    tables = [
        Table("estimates", columns, "Coefficients", shown=tuple([name for name in columns if name != "df"])),
        _fit_table(summary, frame.intercept, "Wald F" if se else "F"),
    ]
    model = _model(data, covariance[0], float(df), float(variance)) if frame.width == 1 else None
    if model and frame.batches is None:
        tables.insert(0, residual_quantiles(scratch_residuals(model), frame, np.inf if exact else 0))
    resampler = partial(resampled_fits.resampler, model) if model else None
    return Findings(tables, notes, refusals, describe_errors(se, frame), model=model, resampler=resampler)


def _standardized(data: LinearFit) -> Floats:
    squares = data.fit.sums.centred.diagonal(axis1=1, axis2=2)
    intercept = np.full((len(squares), int(data.frame.intercept)), np.nan)
    ratios: Floats = np.column_stack([intercept, np.sqrt(squares[:, :-1] / squares[:, -1:])])
    return data.fit.coefficients * ratios


def r_squared(data: LinearFit) -> dict[str, Floats]:
    return _r_squared(data.fit.rss, data.fit.ess, data.n, data.fit.rank, data.frame.intercept)


def _r_squared(rss: Floats, ess: Floats, n: Floats, rank: Floats, intercept: bool) -> dict[str, Floats]:
    """Plain and adjusted; about 0, and not about the mean, where there is no intercept."""
    return {"r_squared": ess / (rss + ess), "adj_r_squared": 1 - rss / (rss + ess) * (n - intercept) / (n - rank)}


def _foot(
    rss: Floats, ess: Floats, n: Floats, rank: Floats, intercept: bool, variance: Floats, f: Floats, df: Floats
) -> dict[str, Floats]:
    slopes, shares = rank - intercept, _r_squared(rss, ess, n, rank, intercept)
    return {
        "sigma": variance**0.5,
        "df_residual": n - rank,
        **{name: where(slopes > 0, share, np.nan) for name, share in shares.items()},
        "statistic": f,
        "df": slopes,
        "df2": df,
        "p": f_p(f, slopes, df),
    }


def _fit_table(summary: dict[str, Floats], intercept: bool, symbol: str) -> Table:
    """As the foot of R's `summary(lm())`."""
    lines = (
        "Residual standard error: {sigma} on {df_residual} degrees of freedom",
        f"Multiple R-squared{' (uncentred)' * (not intercept)}: {{r_squared}},  Adjusted R-squared: {{adj_r_squared}}",
        symbol + "-statistic: {statistic} on {df} and {df2} DF,  p-value: {p}",
    )
    return Table("fit", {name: column(each) for name, each in summary.items()}, "Fit", "F", lines=lines)


def check_fit(data: LinearFit) -> list[Refusal]:
    constant = scalar(data.fit.sums.centred[:, -1, -1]) <= data.fit.noise
    return check_size(data.frame, scalar(data.n), scalar(data.fit.rank), constant)


def check_size(frame: Frame, n: Floats, rank: Floats | int, constant: Mask | np.bool_) -> list[Refusal]:
    assert frame.response
    return refuse(
        (n <= rank, *wording.TOO_FEW_ROWS),
        (n * rank == 0, *wording.ZERO_COLUMNS),
        (constant, *wording.constant(frame.response.label)),
    )


def _notes(data: LinearFit, exact: Mask) -> list[str | Note]:
    notes: list[str | Note] = [Note(np.atleast_1d(exact), wording.EXACT_FIT)] if somewhere(exact) else []
    aliased = np.isnan(data.fit.coefficients)
    for pattern in np.unique(aliased, axis=0) if somewhere(aliased) else ():
        if names := [name for name, out in zip(data.design.names, pattern, strict=True) if out]:
            notes.append(Note((aliased == pattern).all(axis=1), aliased_note(names)))
    return notes


def _sandwich(
    data: LinearFit, kind: Sandwich, notes: list[str | Note], refusals: list[Refusal]
) -> tuple[Covariance, Floats, Floats]:
    """The covariance, its degrees of freedom, and Wald's F for all slopes. Adds to the notes and refusals."""
    fit, frame = data.fit, data.frame
    totals = frame.reduce(partial(_meats, data, kind))
    root, df, f = np.zeros_like(fit.bread.root), np.full(frame.width, np.nan), np.full(frame.width, np.nan)
    for s in np.flatnonzero(data.n > fit.rank).tolist():
        here = np.arange(frame.width) == s
        try:
            covariance, df[s], said = robust_covariance(kind, fit.bread[s], totals[s], data.n[s], fit.rank[s])
        except DataError as error:
            refusals += refuse((here, error.cause, error.mend))
            continue
        root[s] = covariance.root
        notes += [Note(here, text) for text in said]
        slopes = np.flatnonzero(~np.isnan(fit.coefficients[s]))[frame.intercept :]
        statistic, rank = wald_statistic(fit.coefficients[s, slopes], root[s, slopes])
        f[s] = statistic / rank if 0 < rank == len(slopes) else np.nan
    return Covariance(root, fit.bread.centre), df, f


def _meats(data: LinearFit, kind: Sandwich, batch: Frame) -> np.ndarray:
    """Each stratum's Meat, in an array so that batches add."""
    totals = np.empty(batch.width, dtype=Meat)
    for s, part in enumerate(batch.split()):
        problem = _problem(part, data.design if part is data.frame else design_of(part))
        residuals = data.fit.residuals(problem, s)
        scores = residuals if part.weights is None else residuals * part.weights
        totals[s] = filling(kind, data.fit.bread[s], part, problem.matrix, scores, part.weights)
    return totals


def _model(data: LinearFit, covariance: Covariance, df: float, variance: float) -> Model:
    fit, frame, n = data.fit, data.frame, float(data.n[0])
    log_likelihood = -n / 2 * (np.log(2 * np.pi * fit.rss[0] / n) + 1)
    if frame.weights is not None:
        log_likelihood += frame.reduce(_log_weights) / 2
    return Model(
        "least_squares",
        frame,
        data.design,
        fit.coefficients[0],
        covariance,
        df,
        bread=fit.bread[0],
        dispersion=variance,
        deviance=float(fit.rss[0]),
        log_likelihood=float(log_likelihood),
        parameters=int(fit.rank[0]) + 1,
    )


def _log_weights(batch: Frame) -> float:
    assert batch.weights is not None
    return float((np.log(batch.weights) * (1 if batch.counts is None else batch.counts)).sum())


def scratch_residuals(model: Model) -> Floats:
    """Of a linear model, in one pass and in an array of their own."""
    return model.design.matrix.times(-model.coefficients, onto=less_offset(model.frame))


def residual_quantiles(residuals: Floats, frame: Frame, noise: float = 0) -> Table:
    """They are reordered, in place, when the table is read. Those within `noise` of 0 are 0."""
    title = "Residuals"
    if frame.weights is not None:
        residuals, title = residuals * np.sqrt(frame.weights), "Weighted residuals"
    return Table("residuals", Deferred(_five_numbers, residuals, frame.counts, noise), title=title, headers=_FIVE)


def _five_numbers(values: Floats, counts: Floats | None, noise: float) -> dict[str, float]:
    shares = (0, 0.25, 0.5, 0.75, 1)
    if counts is None:
        found = quantiles_in_place(values, *shares)
    else:
        ranked = sort_within(values, np.zeros(len(values), np.intp), (1, 1), counts)
        found = ranked.quantile(np.array(shares))[0].tolist()
    return {name: 0.0 if abs(value) <= noise else value for name, value in zip(_FIVE, found, strict=True)}
