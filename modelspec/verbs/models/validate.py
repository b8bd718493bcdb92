"""`validate`: the error of a model on rows that it was not fitted to."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.design.coding import design_of
from modelspec.design.frame import Frame
from modelspec.design.scope import Scope, generator
from modelspec.errors import DataError, SpecError, plural
from modelspec.methods.findings import Findings
from modelspec.methods.models.influence import leverage
from modelspec.methods.models.model import Model
from modelspec.methods.models.prediction import estimable, offset_of
from modelspec.methods.options import SEED, Option, integer, number, spelled
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import Node
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.models.fitted import SELECTED, Fitted, subject
from modelspec.verbs.requests import refuse_both

_LEAVE_ONE_OUT = 0
_MOST_FITS = 2_000
_LIGHT = 0.02  # a leverage
_HEADERS = {"sample": "", "mse": "MSE", "rmse": "RMSE", "mae": "MAE", "r_squared": "R-squared"}


def _folds(node: Node, scope: Scope) -> int:
    word = spelled(node, scope)
    if word and word.casefold() != "loo" and word not in scope.parameters:
        raise SpecError(f"`{node.span.text}` is not a choice here.", "Give a number of folds, or loo.", node.span)
    return _LEAVE_ONE_OUT if word and word.casefold() == "loo" else integer(2)(node, scope)


Folds = Annotated[
    int, Option("The number of folds, or loo to leave out each case in turn.", _folds, ("10", "loo", "5"))
]
Holdout = Annotated[float | None, Option("The share of rows to test on, in place of folds.", number(0, 1), ("0.2",))]
Seed = Annotated[int | None, SEED]


@verb("validate", "validate m, folds=10", passes=None, fits="model")
def validate(request: Request, *, folds: Folds = 10, holdout: Holdout = None, seed: Seed = None) -> Output:
    """Gives a model's error on the response's scale, on rows left out of the fit. Clusters are left out whole."""
    refuse_both(request, "folds", "holdout")
    holdout = None if "folds" in request.statement.options else holdout
    fitted = subject(request)
    cluster = fitted.frame.extra("se")
    unit = f"cluster of {cluster.label}" if cluster else "case"
    scheme = (
        f"holdout of {100 * holdout:g}%" if holdout else f"{folds} folds" if folds else f"each {unit} left out in turn"
    )
    scheme += f", each {unit} kept whole" * bool(cluster and (holdout or folds))

    def work(model: Model) -> Findings:
        notes = fitted.scale_note()
        if model.frame.trials is not None:
            model = fitted.refit(model.frame.ungrouped())
        frame = model.frame
        if not (holdout or folds or cluster):
            predicted = _leave_one_out(fitted, model, notes)
            tested = frame
        else:
            frame = frame.written_out()
            random = generator(frame.scope.seed if seed is None else seed, "validate")
            fold = _split(frame, folds, holdout, random)
            tested = frame.take(fold >= 0) if holdout else frame
            predicted = _by_folds(fitted, frame, fold)[fold >= 0]
        known = ~np.isnan(predicted.reshape(tested.size, -1).sum(axis=1))
        if not known.any():
            raise DataError("No row can be predicted from the others.", "Use fewer terms, or merge rare levels.")
        if not known.all():
            lost = plural((~known).sum(), "row")
            notes.append(
                f"The errors leave out {lost} that the others cannot predict, as with a level seen nowhere else."
            )
            tested, predicted = tested.take(known), predicted[known]
        rows = [_errors(model, tested, predicted), _errors(model, model.frame, _predicted(model, model.frame))]
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        table = Table("errors", {"sample": ["left out", "fitted"], **columns}, "Error of prediction", headers=_HEADERS)
        return Findings([table], notes, facts={"Scheme": scheme})

    output = fitted.report(request, "Cross-validation", work, fitted.plan.level)
    again = "The terms were chosen on all these rows and not afresh in each fold, so this error is optimistic too."
    return replace(output, notes=tuple(again if note == SELECTED else note for note in output.notes))


def _split(frame: Frame, folds: int, holdout: float | None, random: np.random.Generator) -> Ints:
    """Each row's fold, and -1 for rows that are never tested. Models of the same rows get the same folds."""
    cluster = frame.extra("se")
    unit = np.unique(cluster.codes, return_inverse=True)[1] if cluster else np.arange(frame.size)
    units, what = int(unit.max()) + 1, "clusters" if cluster else "cases"
    place = random.permutation(units)[unit]
    if holdout:
        if not 0 < round(holdout * units) < units:
            raise DataError(f"That share of {units} {what} leaves none to test on, or none to fit.", "Use folds=loo.")
        return np.where(place < round(holdout * units), 0, -1)
    if folds > units:
        raise DataError(f"There are {units} {what} for {folds} folds.", "Use fewer folds, or folds=loo.")
    if (folds or units) > _MOST_FITS:
        raise DataError(f"This needs over {_MOST_FITS:,} fits.", "Use folds=10.")
    return place % (folds or units)


def _by_folds(fitted: Fitted, frame: Frame, fold: Ints) -> Floats:
    predicted = None
    for each in range(int(fold.max()) + 1):
        tested = fold == each
        model = _refit(fitted, frame.take(np.flatnonzero(~tested)), "one of the folds")
        found = _predicted(model, frame.take(np.flatnonzero(tested)))
        predicted = np.full((frame.size, *found.shape[1:]), np.nan) if predicted is None else predicted
        predicted[tested] = found
    assert predicted is not None
    return predicted


def _leave_one_out(fitted: Fitted, model: Model, notes: list[str]) -> Floats:
    """Least squares has a closed form. For a large GLM the same form is one Newton step from the whole fit."""
    frame = model.frame
    if model.kind != "least_squares" and frame.size <= _MOST_FITS:
        return np.concatenate([_left_out(fitted, frame, row) for row in range(frame.size)])
    if model.kind not in ("least_squares", "glm") or model.infinite is not None or fitted.plan.method.name == "firth":
        raise DataError(f"Leaving out each case of this model needs over {_MOST_FITS:,} fits.", "Use folds=10.")
    hat = leverage(model)
    step = model.scores / model.working_weights * hat / np.where(hat < 1, 1 - hat, np.nan)
    predicted = model.family.link.inverse(model.linear_predictor() - step)
    if model.kind == "glm":
        # The step is good where a row barely moves the fit. The others are refitted, within the work of a small table.
        far = np.flatnonzero((hat > _LIGHT) & (hat < 1))
        refitted = far[np.argsort(-hat[far], kind="stable")[: _MOST_FITS**2 // frame.size]]
        for row in refitted.tolist():
            predicted[row] = _left_out(fitted, frame, row)[0]
        note = (
            f"With over {_MOST_FITS:,} rows, the fit without a case of low leverage is one Newton step from the whole."
        )
        if rough := len(far) - len(refitted):
            note += (
                f" So it is for {plural(rough, 'row')} of leverage above {_LIGHT}, where that is rough: try folds=10."
            )
        notes.append(note)
    return predicted


def _left_out(fitted: Fitted, frame: Frame, row: int) -> Floats:
    """The prediction for a row from the frame without one of its cases."""
    counts = np.ones(frame.size) if frame.counts is None else frame.counts.copy()
    counts[row] -= 1
    rest = (frame if frame.counts is None else replace(frame, counts=counts)).take(counts > 0)
    return _predicted(_refit(fitted, rest, f"row {frame.rows[row] + 1}"), frame.take(slice(row, row + 1)))


def _refit(fitted: Fitted, frame: Frame, without: str) -> Model:
    try:
        return fitted.refit(frame)
    except DataError as error:
        raise DataError(f"The model cannot be fitted without {without}. {error.cause}", error.mend) from None


def _predicted(model: Model, frame: Frame) -> Floats:
    """Each row's mean, or its probability of each outcome; NaN where the model cannot estimate that."""
    if frame is model.frame and model.outcomes is None:
        return model.fitted
    matrix = design_of(frame).matrix
    if model.outcomes:
        predicted = model.outcomes(matrix.dense(), offset_of(frame), model.coefficients)
    else:
        predicted = model.family.link.inverse(model.linear_predictor(frame))
    if np.isnan(model.coefficients).any():
        check = estimable(model)
        for rows in matrix.blocks():
            predicted[rows][~check(matrix.dense(rows))] = np.nan
    return predicted


def _errors(model: Model, frame: Frame, predicted: Floats) -> dict[str, float]:
    def mean(values: Floats) -> float:
        return float(np.average(values, weights=frame.counts))

    assert frame.response
    if model.outcomes:  # halved, so that two outcomes would score as a binary response does
        gaps = np.eye(predicted.shape[1])[frame.response.codes] - predicted
        squares, sizes = np.square(gaps).sum(axis=1) / 2, np.abs(gaps).sum(axis=1) / 2
    else:
        sizes = np.abs(frame.y - predicted)
        squares = sizes * sizes
    found = {"n": frame.cases()[0], "mse": (mse := mean(squares)), "rmse": np.sqrt(mse), "mae": mean(sizes)}
    if model.outcomes or (model.family.support == "share" and frame.response.levels):
        wrong = predicted.argmax(axis=1) != frame.response.codes if model.outcomes else sizes > 0.5
        return found | {"log_loss": -mean(np.log1p(-sizes.clip(0, 1))), "misclassified": mean(wrong * 1.0)}
    return found | {"r_squared": 1 - mse / (mean((frame.y - mean(frame.y)) ** 2) or np.nan)}
