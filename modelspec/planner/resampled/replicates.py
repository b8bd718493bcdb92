"""The replicates of a method's estimates: by drawing cases, or by the wild bootstrap."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.design.coding import design_of
from modelspec.design.frame import Frame, Kind
from modelspec.errors import DataError, SpecError
from modelspec.methods.findings import Findings
from modelspec.methods.models.model import Model
from modelspec.methods.resampled_fits import whitened
from modelspec.methods.shapes import Grouped, Regression
from modelspec.numerics import resampling
from modelspec.numerics.order import sort_within, winsorize
from modelspec.numerics.resampled_fits import Wild
from modelspec.numerics.resampling import Statistic
from modelspec.planner.resampled import t_tests
from modelspec.planner.resampled.trial import Reader, Trial, column, with_response, with_values
from modelspec.planner.resampled.units import Tallies, Units, groups_of
from modelspec.results.blocks import Table
from modelspec.values import frozen

_SMALL_CELL = 5  # resampling m values loses 1 / m of their variance, so a model's smaller cells are not drawn apart


@frozen
class Replicates:
    estimates: Floats  # (draws, terms), with NaN where one failed
    of: str  # what was resampled, for the heading
    smallest: int  # the units in the smallest group
    errors: Floats | None = None  # for a studentized interval; these and the estimates are then those of `pivotal`
    se: Floats | None = None  # of the sample's own estimates, where that is not the method's
    acceleration: Floats | None = None


class Way(NamedTuple):
    units: Units | Tallies
    statistic: Statistic
    heavy: bool


def pivotal(findings: Findings) -> Table | None:
    """The estimates and standard errors on the scale where they are nearest to normal, such as Fisher's z."""
    return findings.table("across") or findings.table("estimates")


def _reader(terms: list[str], with_se: bool) -> Reader:
    def read(findings: Findings, samples: int) -> Floats:
        if with_se:
            return np.hstack([column(pivotal(findings), name, terms, samples) for name in ("estimate", "se")])
        return column(findings.table("estimates"), "estimate", terms, samples)

    return read


def _way(trial: Trial, terms: list[str], with_se: bool) -> Way:
    """The quickest way from a batch of resamples to their estimates."""
    shape, resampler = trial.method.shape, None if with_se else trial.findings.resampler
    grouped, searched = issubclass(shape, Grouped), bool(trial.method.boot) and issubclass(shape, Regression)
    least = 1 if grouped else np.inf if searched else _SMALL_CELL  # a searched regression draws plain cases
    tallies = Tallies.of(trial.frame, least) if shape.counted and (shape.stacked or not resampler) else None
    units = tallies or Units.of(trial.frame, least)
    if isinstance(units, Units):
        rows = units.order if units.starts is None else units.order[units.starts]
        if (pooled := t_tests.POOLS.get(trial.method.name)) is not None:
            return Way(units, t_tests.resampled(units.frame.y[rows], units.sizes, pooled, with_se), False)
        # The resampler of a Grouped shape numbers its cases as units are numbered; any other, as the frame does.
        if resampler and (grouped or np.array_equal(rows, np.arange(units.width))):
            return Way(units, resampler(trial.random("resampler")), searched)
        if resampler and units.starts is None:
            statistic = resampler(trial.random("resampler"))
            return Way(units, lambda drawn: statistic(rows.take(drawn)), searched)
    read = _reader(terms, with_se)
    return Way(units, lambda drawn: trial.again(units.samples(drawn), read), True)


def of_cases(trial: Trial, terms: list[str], draws: int, kind: str) -> Replicates:
    (units, statistic, heavy), seed, k = _way(trial, terms, kind == "t"), trial.seed("draws"), len(terms)
    width = max(units.width, k * k if trial.model else k)
    found = resampling.replicate(lambda batch: statistic(units.draw(seed, batch)), draws, width, heavy)
    return Replicates(
        found[:, :k],
        f"resamples of {units.noun}",
        int(units.sizes.min()),
        errors=found[:, k:] if kind == "t" else None,
        acceleration=units.acceleration(statistic, trial.random("jackknife"), heavy) if kind == "bca" else None,
    )


def linear_model(trial: Trial) -> Model | None:
    """The fitted model, if its response is its fitted values plus errors; with a row for each case."""
    model = trial.model
    if model is None or model.kind not in ("least_squares", "robust"):
        return None
    frame = model.frame.written_out()
    return model if frame is model.frame else replace(model, frame=frame, design=design_of(frame))


def wild(trial: Trial, terms: list[str], draws: int) -> Replicates:
    """Rademacher signs on the residuals over 1 - leverage; a cluster's rows share a sign."""
    model, seed, k = linear_model(trial), trial.seed("signs"), len(terms)
    if model is None or list(model.design.names) != terms:
        cause = "`boot=wild` is for the coefficients of a linear regression."
        raise SpecError(cause, "Use boot=t or boot=bca; or add method=ols, if the response is a number.")
    frame, starts = model.frame, None
    if cluster := frame.extra("se"):
        frame = frame.take(np.argsort(cluster.codes, kind="stable"))
        starts = np.flatnonzero(np.diff(np.sort(cluster.codes), prepend=-1))
        model = replace(model, frame=frame, design=design_of(frame))
    units = frame.size if starts is None else len(starts)
    of = f"draws of a sign for each {'cluster' if cluster else 'row'}"
    if model.kind == "robust":
        found = _wild_again(trial, model, terms, draws, starts)
        return Replicates(found[:, :k], of, units, found[:, k:])

    fit = whitened(model)
    if starts is None and fit.leverage.max() > 1 - 1e-10:
        cause = "The model passes exactly through a row (leverage 1), which leaves no residual for a sign to act on."
        raise DataError(cause, "Merge levels that have one row, or use boot=percentile.")
    scheme = Wild.of(fit, trial.arguments.get("se") or "hc3", starts)
    found = resampling.replicate(
        lambda batch: scheme.replicates(resampling.signs(seed, batch, units)), draws, frame.size, heavy=True
    )
    return Replicates(found[:, :k], of, units, found[:, k:], scheme.se(fit.residuals[None])[0])


def _wild_again(trial: Trial, model: Model, terms: list[str], draws: int, starts: Ints | None) -> Floats:
    """For a robust fit, which is made afresh for each draw."""
    frame, seed, read = model.frame, trial.seed("signs"), _reader(terms, with_se=True)
    q = np.linalg.qr(model.design.matrix.dense()[:, ~np.isnan(model.coefficients)])[0]
    noise = model.residuals / np.maximum(1 - np.vecdot(q, q), 1e-6)
    lengths = np.ones(frame.size, dtype=np.intp) if starts is None else np.diff(starts, append=frame.size)

    def batch(some: range) -> Floats:
        signs = np.repeat(resampling.signs(seed, some, len(lengths)), lengths, axis=1)
        return trial.again(with_response(frame, model.fitted + signs * noise), read)

    return resampling.replicate(batch, draws, 8 * frame.size)


def winsorized(trial: Trial, share: float) -> Frame:
    """The frame with this share of each tail pulled in: of a regression's residuals, else of each group's values."""
    frame, model = trial.frame, linear_model(trial)

    def pulled_in(values: Floats, cells: Ints, counts: Floats | None) -> Floats:
        return winsorize(values, cells, sort_within(values, cells, (1, int(cells.max()) + 1), counts), share)

    if frame.response is None:
        if all(each.kind is not Kind.NUMERIC for each in frame.predictors):
            raise SpecError("`boot=winsorized` needs a numeric variable.", "Use boot=percentile.")
        variables = list(frame.predictors)
        for v, each in enumerate(variables):
            if each.kind is Kind.NUMERIC:
                values, known = each.values.copy(), ~np.isnan(each.values)
                counts = None if frame.counts is None else frame.counts[known]
                values[known] = pulled_in(values[known], frame.cells()[known], counts)
                variables[v] = with_values(each, values)
        return replace(frame, predictors=tuple(variables))
    if frame.response.kind is not Kind.NUMERIC or (trial.model and not model):
        raise SpecError("`boot=winsorized` needs a numeric response, without family=.", "Use boot=percentile.")
    if model:
        y = model.fitted + pulled_in(model.residuals, model.frame.cells(), None)
        return replace(model.frame, response=with_values(frame.response, y))
    cells = groups_of(replace(frame, extras={}))
    return replace(frame, response=with_values(frame.response, pulled_in(frame.y, cells, frame.counts)))
