"""`outliers`: the rows that lie far from the bulk, of a variable or of a regression."""

from functools import partial
from typing import Annotated

import numpy as np

from modelspec.design.frame import Frame, Kind
from modelspec.design.scope import generator
from modelspec.errors import DataError, SpecError
from modelspec.methods.declare import Layout
from modelspec.methods.findings import Findings
from modelspec.methods.options import Option, number
from modelspec.methods.robust_regression.leverage import RESIDUAL_CUTOFF, Outlyingness
from modelspec.methods.robust_regression.shape import RobustRegression
from modelspec.numerics.location import MAD_CUTOFF, MAD_TO_SD
from modelspec.numerics.moments import NOISE
from modelspec.numerics.order import sort_within
from modelspec.planner import stack
from modelspec.planner.plan import Plan
from modelspec.results.blocks import Output, Table
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.requests import plan_of, refuse_idle_options
from modelspec.verbs.samples.variables import each_variable, is_model, refuse_spec_options

_TYPES = np.array(["", "vertical outlier", "good leverage", "bad leverage"], dtype=object)

Cutoff = Annotated[
    float | None,
    Option(
        "How far out an outlier is: 2.24 scaled MADs for a variable, and 2.5 scales for a residual.", number(0), ("3",)
    ),
]


@verb("outliers", "outliers x | g", passes=None, fits="variables")
def outliers(request: Request, *, cutoff: Cutoff = None) -> Output:
    """Lists the rows of a variable that lie beyond `cutoff` scaled MADs from its median. For a regression, lists
    vertical outliers and good and bad leverage points, by LTS(0.25) residuals and MCD distances."""
    if is_model(request):
        refuse_idle_options(request)
        return _of_model(request, plan_of(request), cutoff or RESIDUAL_CUTOFF)  # the spec's own fit plays no part
    refuse_spec_options(request)
    return each_variable(request, partial(_of_variable, cutoff or MAD_CUTOFF), "Outliers by the MAD-median rule")


def _of_variable(cutoff: float, frame: Frame, label: str) -> Findings:
    assert frame.response
    if frame.response.kind is not Kind.NUMERIC:
        name = frame.response.label
        raise SpecError(f"`{name}` has categories, not measurements.", f"For their counts, write: describe {name}")
    n = frame.cases()[0]
    if n < 3:
        raise DataError("There are fewer than 3 values.", "Keep more rows.")

    def median(values: np.ndarray) -> float:
        return float(sort_within(values, frame.cells(), (1, 1), frame.counts).quantile(0.5)[0, 0])

    centre = median(frame.y)
    gaps = (frame.y - centre) * (np.abs(frame.y - centre) > NOISE * abs(centre))
    mad = MAD_TO_SD * median(np.abs(gaps))
    far = np.flatnonzero(np.abs(gaps) > cutoff * mad)
    notes = []
    if mad == 0 and len(far):
        notes.append("Over half the values are equal, so the MAD is zero and the rule flags every other value.")
    summary = {
        "n": n,
        "outliers": len(far) if frame.counts is None else frame.counts[far].sum(),
        "median": centre,
        "mad": mad,
        "cutoff": cutoff,
        "low": centre - cutoff * mad,
        "high": centre + cutoff * mad,
    }
    lines = (
        "Outliers: {outliers} of {n},  below {low} or above {high}",
        "Median: {median},  scaled MAD: {mad},  cutoff: {cutoff}",
    )
    rows = {"row": frame.rows[far] + 1, "value": frame.y[far], "distance": gaps[far] / mad}
    return Findings(
        [Table("summary", summary, lines=lines), Table("outliers", rows, headers={"distance": "MADs"})], notes
    )


def _of_model(request: Request, plan: Plan, cutoff: float) -> Output:
    whole = plan.frame
    if whole.response is None or whole.response.kind is not Kind.NUMERIC or plan.layout not in Layout.ANY_TERMS:
        cause = "`outliers` needs a regression of a numeric response on independent rows."
        raise SpecError(cause, "Give a variable instead, as in: outliers x | g")
    if "family" in plan.options or whole.weights is not None:
        cause = "`outliers` judges rows by an unweighted linear fit, and this model is not one."
        raise SpecError(cause, "`diagnose` gives this model's own residuals and influence.")
    facts = {"Model": plan.formula.label, "Rule": "LTS(0.25) residuals against MCD distances"}
    heading = Output(request.statement.text, "outliers", "Outliers and leverage points", facts=facts)
    return stack.looped(partial(_of_regression, cutoff), whole).under(heading, whole)


def _of_regression(cutoff: float, frame: Frame, label: str) -> Findings:
    data = RobustRegression.of(frame.written_out())
    found = Outlyingness.of(data, generator(frame.scope.seed, label))
    types = found.off(cutoff) + 2 * found.far
    flagged = np.flatnonzero(types)
    flagged = flagged[np.unique(data.frame.rows[flagged], return_index=True)[1]]  # once each, under freq=
    notes = list(found.leverage.notes)
    if found.scale == 0 and (types % 2).any():
        notes.append("Most rows lie exactly on the fit, so its scale is zero and every other row is flagged.")
    _, vertical, good, bad = np.bincount(types, minlength=4)
    summary = {
        "vertical": vertical,
        "good_leverage": good,
        "bad_leverage": bad,
        "scale": found.scale,
        "cutoff": cutoff,
        "distance_cutoff": found.leverage.cutoff() if found.leverage.dimensions else np.nan,
    }
    lines = (
        "Vertical outliers: {vertical},  good leverage points: {good_leverage},  bad leverage points: {bad_leverage}",
        "Off the fit: a residual beyond {cutoff} scales of {scale}",
        "Leverage: a distance beyond {distance_cutoff}",
    )
    rows = {
        "row": data.frame.rows[flagged] + 1,
        "value": data.frame.y[flagged],
        "residual": found.residuals[flagged],
        "standardized": np.where(found.residuals[flagged] == 0, 0, found.residuals[flagged] / found.scale),
        "distance": found.leverage.distances[flagged],
        "type": _TYPES[types[flagged]],
    }
    return Findings([Table("summary", summary, lines=lines), Table("outliers", rows)], notes)
