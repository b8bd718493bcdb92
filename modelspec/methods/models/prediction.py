"""What a fitted model implies: combinations of its coefficients, and predictions with their bands."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np
from scipy import special

from modelspec.arrays import Floats, Ints, Mask
from modelspec.data.dataset import Dataset
from modelspec.design.coding import design_of, frame_at
from modelspec.design.frame import Frame
from modelspec.design.grid import Settings, expand
from modelspec.errors import DataError
from modelspec.methods.models.model import Model
from modelspec.numerics.covariance import wald_statistic
from modelspec.numerics.least_squares import ALIASED, Problem, independent, least_squares, triangle
from modelspec.numerics.matrix import Matrix
from modelspec.numerics.tails import t_critical
from modelspec.values import frozen

_STEP = 1e-3  # of numerical derivatives, in standard errors
NOT_ESTIMABLE = "NA marks what these data cannot estimate: it rests on an empty cell, an aliased column or separation."


@frozen
class Estimates:
    """Quantities whose covariance is spread spread'. A model without standard errors gives a spread of NaN."""

    value: Floats  # (k,); NaN where not estimable
    spread: Floats  # (k, r)

    @property
    def se(self) -> Floats:
        se = np.linalg.norm(self.spread, axis=1)
        return np.where(np.isnan(self.value) | (se == 0), np.nan, se)

    def __getitem__(self, rows: np.ndarray | slice) -> "Estimates":
        return Estimates(self.value[rows], self.spread[rows])

    def __sub__(self, other: "Estimates") -> "Estimates":
        return Estimates(self.value - other.value, self.spread - other.spread)

    def log(self) -> "Estimates":
        return Estimates(np.log(self.value), self.spread / self.value[:, None])

    def chi_squared(self) -> tuple[float, int]:
        return wald_statistic(self.value, self.spread)


def joined(parts: Sequence[Estimates]) -> Estimates:
    return Estimates(np.concatenate([each.value for each in parts]), np.vstack([each.spread for each in parts]))


def spread_of(model: Model, gradients: Floats) -> Floats:
    """NaN where separation leaves a combination without a finite estimate."""
    if model.covariance is None:
        return np.full((len(gradients), 1), np.nan)
    spread = model.covariance.project(gradients)
    if model.infinite is not None:
        spread[~bounded(model)(gradients)] = np.nan
    return spread


def bounded(model: Model) -> Callable[[Floats], Mask]:
    """Tells the rows of a model matrix whose linear predictor stays finite under separation."""
    if model.infinite is None or (bread := model.bread) is None:
        return lambda rows: np.ones(len(rows), dtype=bool)
    # The others have a variance out of all proportion to what the columns alone would give them.
    usual = least_squares(Problem(model.design.matrix, model.y, model.prior_weights)).bread[0]

    def check(rows: Floats) -> Mask:
        own, plain = (np.linalg.norm(each.project(rows), axis=1) for each in (bread, usual))
        return own <= 1e3 * plain  # type: ignore[no-any-return]

    return check


def require_finite(model: Model) -> None:
    """For a model of several outcomes, whose probabilities each rest on all the coefficients."""
    if model.outcomes and model.infinite is not None:
        cause = "Under separation some coefficients are infinite, and this needs them all."
        raise DataError(cause, "Merge rare levels or outcomes.")


def finite(model: Model, found: Estimates) -> Estimates:
    """Without the values that separation makes infinite."""
    if model.infinite is None:
        return found
    return Estimates(np.where(np.isnan(found.se), np.nan, found.value), found.spread)


def linear(model: Model, rows: Floats, offset: Floats | float = 0.0) -> Estimates:
    """`rows @ coefficients + offset`."""
    value = rows @ np.nan_to_num(model.coefficients) + offset
    return Estimates(np.where(estimable(model)(rows), value, np.nan), spread_of(model, rows))


def delta(model: Model, function: Callable[[Floats], Floats]) -> Estimates:
    """A smooth function of the coefficients, by the delta method.

    It is differentiated along the axes of the covariance, so no step depends on the units of a column.
    """
    b = model.coefficients
    value = function(b)
    if model.covariance is None:
        return Estimates(value, np.full((len(value), 1), np.nan))
    slopes = [
        (8 * (function(b + step) - function(b - step)) - function(b + 2 * step) + function(b - 2 * step)) / 12
        for step in _STEP * model.covariance.factor.T
    ]
    return Estimates(value, np.column_stack(slopes) / _STEP)


def estimable(model: Model) -> Callable[[Floats], Mask]:
    """Tells the rows of a model matrix whose mean does not depend on which aliased columns were left out."""
    matrix = model.design.matrix
    if not np.isnan(model.coefficients).any():
        return lambda rows: np.ones(len(rows), dtype=bool)
    centre = centre_of(matrix)
    r, norms = _triangle(matrix, centre)
    kept, _ = independent(np.pad(r, (0, 1)), ALIASED * norms)
    aliased, scale = np.setdiff1d(np.arange(matrix.width), kept), np.where(norms > 0, norms, 1)
    alias = np.linalg.lstsq(r[:, kept] / scale[kept], r[:, aliased] / scale[aliased])[0]

    def check(rows: Floats) -> Mask:
        unit = (rows - rows[:, :1] * centre) / scale
        gaps = np.abs(unit[:, aliased] - unit[:, kept] @ alias).max(axis=1, initial=0)
        return gaps <= 1e-7 * np.abs(unit).max(axis=1)  # type: ignore[no-any-return]

    return check


def _triangle(matrix: Matrix, centre: Floats) -> tuple[Floats, Floats]:
    """Of the centred columns, and their lengths, in which the rounding left by centring counts for nothing."""
    r = triangle(matrix, centre=centre).r
    return r, np.linalg.norm(r, axis=0) + 1e-5 * np.sqrt(matrix.rows) * np.abs(centre)


def reduced_triangle(matrix: Matrix, centre: Floats, judged: int) -> tuple[Ints, Floats, Floats]:
    """Those of the first `judged` columns that are not aliased, the triangle without the others, and all lengths."""
    r, norms = _triangle(matrix, centre)
    return *independent(r, ALIASED * norms[:judged]), norms


def centre_of(matrix: Matrix) -> Floats:
    """A row near the middle of the matrix, to take from every row; 0 at the intercept, and without one."""
    centre = matrix.dense(slice(None, None, matrix.rows // 256 + 1)).mean(axis=0) * matrix.intercept
    centre[:1] = 0
    return centre  # type: ignore[no-any-return]


def rows_at(model: Model, data: Dataset) -> tuple[Floats, Floats]:
    """The model matrix and the offset of new rows."""
    return rows_of(frame_at(model.frame, data))


def rows_of(frame: Frame) -> tuple[Floats, Floats]:
    return design_of(frame).matrix.dense(), offset_of(frame)


def offset_of(frame: Frame) -> Floats:
    return np.zeros(frame.size) if frame.offset is None else frame.offset


def averaged_rows(model: Model, focal: Settings, others: Settings) -> tuple[Floats, Floats]:
    """The model matrix and offset at each combination of `focal`, averaged evenly over those of `others`.

    Each term is averaged over its own variables alone, so many factors do not make a huge grid.
    """
    frame, size = model.frame, prod(map(len, focal.values()))
    members = [[frame.predictors[place] for place in term] for term in frame.terms] + [list(frame.offsets)]
    varied = [frozenset(n for v in each for n in v.node.names if len(others.get(n, ())) > 1) for each in members]
    rows, offset = np.empty((size, len(model.design.names))), np.zeros(size)
    for names in set(varied):
        held = {name: column if name in names else column.take(slice(1)) for name, column in others.items()}
        x, shift = rows_at(model, expand({**focal, **held}))
        own = np.array([each == names for each in varied])[model.design.assign]
        rows[:, own] = x[:, own].reshape(len(x) // size, size, own.sum()).mean(axis=0)
        if names == varied[-1]:
            offset = shift.reshape(-1, size).mean(axis=0)
    return rows, offset


def band(model: Model, predictor: Estimates, level: float, extra_variance: float = 0.0) -> dict[str, Floats]:
    """The columns estimate, se, lower and upper on the response's scale, from the linear predictor's."""
    link, value = model.family.link, predictor.value
    margin = t_critical(model.df, level) * np.sqrt(predictor.se**2 + extra_variance)
    estimate, ends = link.inverse(value), link.inverse(np.array([value - margin, value + margin]))
    if model.infinite is not None:  # a mean that has run off to 0 or 1 is that limit, and has no interval
        limit = np.where(np.abs(estimate - estimate.round()) < 1e-6, estimate.round(), np.nan)
        estimate = np.where(np.isnan(margin), np.where(limit <= 1, limit, np.nan), estimate)
    rising = link.slope(value) >= 0
    lower, upper = np.where(rising, ends, ends[::-1])
    # An end that has crossed the pole of the link, as 1 / eta can, leaves that side open.
    lower, upper = np.where(lower > estimate, -np.inf, lower), np.where(upper < estimate, np.inf, upper)
    return {"estimate": estimate, "se": np.abs(link.slope(value)) * predictor.se, "lower": lower, "upper": upper}


def probabilities(model: Model, frame: Frame, average: Callable[[Floats], Floats] = np.asarray) -> Estimates:
    """Of each outcome at each row, outcomes varying fastest. `average` may first merge rows."""
    outcomes = model.outcomes
    assert outcomes
    require_finite(model)
    x, offset = rows_of(frame)
    known = np.where(estimable(model)(x), 1, np.nan)[:, None]
    return delta(model, lambda b: average(outcomes(x, offset, b) * known).ravel())


def probability_band(model: Model, chances: Estimates, level: float) -> dict[str, Floats]:
    """The interval is formed on the logit scale, and so stays between 0 and 1."""
    p, se = chances.value, chances.se
    margin = t_critical(model.df, level) * se / (p * (1 - p))
    lower, upper = special.expit([special.logit(p) - margin, special.logit(p) + margin])
    return {"estimate": p, "se": se, "lower": lower, "upper": upper}


def predictions(model: Model, data: Dataset, level: float, extra_variance: float = 0.0) -> dict[str, Floats]:
    """Estimate, se, lower and upper at new rows; with several outcomes, of each outcome within each row.

    `extra_variance` widens the band for the mean into one for a new case.
    """
    return predictions_of(model, frame_at(model.frame, data), level, extra_variance)


def predictions_of(model: Model, frame: Frame, level: float, extra_variance: float = 0.0) -> dict[str, Floats]:
    if model.outcomes:
        return probability_band(model, probabilities(model, frame), level)
    matrix = design_of(frame).matrix
    value, se, check = model.linear_predictor(frame), np.empty(frame.size), estimable(model)
    for rows in matrix.blocks():
        block = matrix.dense(rows)
        se[rows] = np.linalg.norm(spread_of(model, block), axis=1)
        value[rows][~check(block)] = np.nan
    return band(model, Estimates(value, se[:, None]), level, extra_variance)
