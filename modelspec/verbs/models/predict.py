"""`predict`: fitted values with their intervals, at chosen points, for another table, or for the model's own rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from modelspec.data.columns import Column, Labels, Numbers
from modelspec.data.dataset import Dataset, of_columns
from modelspec.design import grid
from modelspec.errors import DataError, SpecError, listing, plural
from modelspec.methods.findings import Findings
from modelspec.methods.models.model import Model
from modelspec.methods.models.prediction import NOT_ESTIMABLE, predictions, predictions_of
from modelspec.methods.options import choice
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import Formula
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.models.fitted import Fitted, OwnLevel, subject
from modelspec.verbs.models.focus import At, column_name, settings

Interval = Annotated[str, choice("An interval for the mean, or for one new case.", "confidence", "prediction")]


@verb("predict", 'predict m, at=grid(x=[20, 30], g="a")', passes=None, fits="model")
def predict(request: Request, *, at: At = None, interval: Interval = "confidence", ci: OwnLevel = None) -> Output:
    """Gives fitted values on the response's scale, with standard errors and intervals: at the points of at=, for the
    rows of the table that data= names, or else for the model's own rows."""
    others = {name: keyword for name, keyword in request.options.items() if name != "data"}
    fitted = subject(replace(request, options=others))
    table = request.scope.data if "data" in request.options else None
    if table is not None and at is not None:
        raise SpecError("`at=` and `data=` both say where to predict.", "Keep one.", request.options["data"].span)
    chosen, level, single = settings(at, fitted.frame), ci or fitted.plan.level, interval == "prediction"
    notes = [*fitted.scale_note(), *(_new_case_notes(fitted) if single else ())]
    if "where" in request.statement.options and not any(isinstance(each, Formula) for each in request.subjects):
        notes.append("where= fits the model again to those rows. To choose where to predict, use at= or data=.")

    def work(model: Model) -> Findings:
        own, extra, said = grid.inputs(model.frame), model.dispersion if single else 0.0, list(notes)
        if at is not None:
            held = {name: value for name, value in grid.typical(model.frame).items() if name not in chosen}
            points: Mapping[str, Column] = grid.expand({**chosen, **held})
            assert isinstance(points, Dataset)
            labels, found = _labels(points), predictions(model, points, level, extra)
            if held:
                said.append(f"Not given in at=, and so at the mean or commonest level: {listing(held)}.")
        elif table is not None:
            points = _columns(table, own)
            labels = {"row": np.arange(1, table.rows + 1), **_labels(points)}
            found = _complete(model, points, table.rows, level, extra, said)
        else:
            points, labels = {}, {"row": model.frame.rows + 1, **_labels(own)}
            found = predictions_of(model, model.frame, level, extra)
        if model.outcomes:
            labels = _by_outcome(labels, model, len(found["estimate"]))
        if table is None and _has_gaps(model, found):
            said.append(NOT_ESTIMABLE)
        title = (
            "Probabilities"
            if model.outcomes
            else f"Fitted values, with intervals for {'a new case' if single else 'the mean'}"
        )
        return Findings(
            [Table("estimates", labels | found, title)], said + _extrapolation(points, own) + _impossible(model, found)
        )

    return fitted.report(request, "Predictions", work, level)


def _new_case_notes(fitted: Fitted) -> list[str]:
    model = fitted.first
    if (
        model.outcomes
        or model.kind == "robust"
        or (model.family.name, model.family.link.name) != ("gaussian", "identity")
    ):
        cause = "An interval for a new case needs normal errors about the line, which this model does not assume."
        raise SpecError(cause, "Remove interval=prediction to get the interval for the mean.")
    notes = ["The new case is taken to have weight 1."] * (model.frame.weights is not None)
    if fitted.plan.arguments.get("se"):
        notes.append(
            "se= corrects the error of the line, but the interval still assumes one variance for all new cases."
        )
    return notes


def _labels(points: Mapping[str, Column]) -> dict[str, Any]:
    return {column_name(name): grid.shown(values) for name, values in points.items()}


def _columns(table: Dataset, own: Mapping[str, Column]) -> dict[str, Column]:
    if absent := [f"`{name}`" for name in own if name not in table]:
        raise SpecError(f"The new table lacks {listing(absent)}.", "Add what the model uses; `let` changes one table.")
    return {name: _coded_like(table[name], each) for name, each in own.items()}


def _coded_like(new: Column, own: Column) -> Column:
    """A level keeps its place in the fitted table's order, on which as.numeric() and comparisons rest."""
    if isinstance(new, Labels) and isinstance(own, Labels) and set(new.used().levels) <= set(own.levels):
        return Labels(new.recode(own.levels).codes, own.levels, own.kind)
    return new


def _complete(
    model: Model, points: Mapping[str, Column], rows: int, level: float, extra: float, notes: list[str]
) -> dict[str, Any]:
    """Predictions for a table, with none for the rows in which something is missing."""
    known = np.ones(rows, dtype=bool)
    for values in points.values():
        known &= ~values.missing()
    if not known.any():
        raise DataError("The new table has no complete row.", "Fill in the columns that the model uses.")
    if not known.all():
        notes.append(f"There is no prediction for {plural((~known).sum(), 'row')} with a missing value.")
    # An incomplete row borrows another's values, so that an error names rows by their own numbers.
    places = np.where(known, np.arange(rows), known.argmax())
    found = predictions(
        model, of_columns({name: each.take(places) for name, each in points.items()}, rows), level, extra
    )
    if _has_gaps(model, found):
        notes.append(NOT_ESTIMABLE)
    known = known.repeat(len(found["estimate"]) // rows)
    return {name: np.where(known, values, np.nan) for name, values in found.items()}


def _has_gaps(model: Model, found: Mapping[str, Any]) -> bool:
    return bool(np.isnan(found["estimate" if model.infinite is None else "se"]).any())


def _impossible(model: Model, found: Mapping[str, Any]) -> list[str]:
    family, mean = model.family, found["estimate"]
    if family.support == "real" or not ((mean < 0) | ((mean > 1) & (family.support == "share"))).any():
        return []
    return [f"Some predictions are impossible under family={family.name}: the {family.link.name} link fails there."]


def _by_outcome(labels: Mapping[str, Any], model: Model, rows: int) -> dict[str, Any]:
    assert model.frame.response
    levels = model.frame.response.levels
    repeated = {
        name: np.repeat(v if isinstance(v, np.ndarray) else np.array(v, object), len(levels))
        for name, v in labels.items()
    }
    return repeated | {"outcome": list(levels) * (rows // len(levels))}


def _extrapolation(points: Mapping[str, Column], own: Mapping[str, Column]) -> list[str]:
    beyond = [
        f"`{name}`"
        for name, values in points.items()
        if isinstance(values, Numbers)
        and isinstance(seen := own[name], Numbers)
        and ((values.values < np.nanmin(seen.values)) | (values.values > np.nanmax(seen.values))).any()
    ]
    if not beyond:
        return []
    return [f"Some values of {listing(beyond)} lie outside the range that was fitted: this is extrapolation."]
