"""The rows that set a classical result apart from a resistant one."""

from functools import partial
from typing import NamedTuple

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.data.columns import cross
from modelspec.design.frame import Frame, Kind
from modelspec.design.scope import generator
from modelspec.methods.findings import Findings
from modelspec.methods.models.model import Model
from modelspec.numerics.location import MAD_CUTOFF, MAD_TO_SD
from modelspec.numerics.moments import NOISE
from modelspec.numerics.order import sort_within
from modelspec.planner.plan import Plan
from modelspec.planner.resampled.trial import Reader, Trial

MOST = 10  # suspects that are left out one by one
GROSS = 6  # robust SDs, beyond which a suspect is left out even if those before it have settled the matter


class Suspects(NamedTuple):
    """Outlying rows, the farthest first. Under id= each stands for its subject."""

    rows: Ints
    distances: Floats  # in robust SDs


def _scores(values: Floats, cells: Ints, counts: Floats | None) -> Floats:
    """Scaled MADs from the median of each cell; by the mean distance where over half are tied."""
    shape = (1, int(cells.max()) + 1)
    gaps = values - sort_within(values, cells, shape, counts).quantile(0.5).take(cells)
    gaps[np.abs(gaps) <= NOISE * np.abs(values)] = 0
    mads = MAD_TO_SD * sort_within(np.abs(gaps), cells, shape, counts).quantile(0.5).take(cells)
    return np.nan_to_num(gaps / np.where(mads > 0, mads, np.sqrt(np.pi / 2) * np.abs(gaps).mean()))


def _distances(frame: Frame, model: Model | None) -> Floats:
    pooled = np.zeros(frame.size, dtype=np.intp)
    if model and model.kind == "glm":
        return model.pearson_residuals / np.sqrt(np.fmax(model.dispersion, NOISE))  # type: ignore[no-any-return]
    if model and model.kind in ("robust", "least_squares"):
        return _scores(frame.y - model.linear_predictor(frame), pooled, frame.counts)
    if frame.response is None:
        scores: Floats = np.zeros(frame.size)
        for each in (each for each in frame.predictors if each.kind is Kind.NUMERIC):
            known, own = ~np.isnan(each.values), np.zeros(frame.size)
            own[known] = _scores(
                each.values[known], pooled[known], None if frame.counts is None else frame.counts[known]
            )
            scores = np.where(np.abs(own) > np.abs(scores), own, scores)
        return scores
    if frame.response.kind is not Kind.NUMERIC:
        return np.zeros(frame.size)
    cells = cross([(each.codes, len(each.levels)) for each in frame.predictors])[0] if frame.predictors else pooled
    scores = _scores(frame.y, cells, frame.counts)
    if frame.predictors and (subject := frame.extra("id")):  # a value may be odd for its subject alone
        level = np.bincount(subject.codes, frame.y) / np.bincount(subject.codes)
        within = _scores(frame.y - level[subject.codes], cells, frame.counts)
        return np.where(np.abs(within) > np.abs(scores), within, scores)
    return scores


def suspects(frame: Frame, model: Model | None) -> Suspects:
    """Far from their group's median; or from `model`, which should be a resistant fit where there is one."""
    distances = _distances(frame, model)
    rows = np.flatnonzero(np.abs(distances) > MAD_CUTOFF)
    rows = rows[np.argsort(-np.abs(distances[rows]), kind="stable")]
    if subject := frame.extra("id"):
        rows = rows[np.sort(np.unique(subject.codes[rows], return_index=True)[1])]
    return Suspects(rows, distances[rows])


def without(plan: Plan, frame: Frame, findings: Findings, rows: Ints, read: Reader) -> Floats:
    """What `read` takes from the method's findings once these rows, or their subjects, are left out."""
    units = subject.codes if (subject := frame.extra("id")) else np.arange(frame.size)
    trial = Trial(plan.method, plan.arguments, frame, findings, partial(generator, frame.scope.seed))
    return trial.again(frame.take(~np.isin(units, units[rows])), read)[0]  # type: ignore[no-any-return]
