"""`margins`: the effect of a variable on the response's scale, averaged over the model's own cases."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from modelspec.arrays import Floats
from modelspec.data.columns import Column, Labels, Numbers, as_labels, cross
from modelspec.data.dataset import of_columns
from modelspec.design import grid
from modelspec.design.coding import design_of, frame_at
from modelspec.design.frame import Frame
from modelspec.errors import DataError, SpecError
from modelspec.methods.findings import Findings
from modelspec.methods.models import prediction
from modelspec.methods.models.model import Model
from modelspec.methods.models.prediction import NOT_ESTIMABLE, Estimates, bounded, delta, estimable, joined, spread_of
from modelspec.methods.options import Alternative
from modelspec.numerics.tails import Side
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import Name, Node
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.models.fitted import OwnLevel, symbol_of, wald_columns
from modelspec.verbs.models.focus import axis, column_name, focus, input_of

Rows = list[tuple[dict[str, str], Estimates]]  # labels, and the estimate for each outcome
_SEPARATED = "Merge rare levels; for a binary response, method=firth gives finite estimates."


class Cases(NamedTuple):
    """Those to average over: the model's inputs on their rows, and each row's share."""

    inputs: Mapping[str, Column]
    shares: Floats

    def frame(self, model: Model, name: str, values: Column) -> Frame:
        return frame_at(model.frame, of_columns({**self.inputs, name: values}, len(self.shares)))


@verb("margins", "margins m ~ x", passes=None, fits="focus")
def margins(request: Request, *, ci: OwnLevel = None, alternative: Alternative = "two_sided") -> Output:
    """Gives the average effect of each variable on the response's scale: for a number the average derivative, and for
    a factor the change from setting every case to each level in turn. The bar averages within groups of cases."""
    fitted, variables, within = focus(request)
    level, frame = ci or fitted.plan.level, fitted.frame
    if not variables:
        factors = {
            each.node.names[0]: each.node for each in frame.predictors if each.levels and each.node.names[1:] == ()
        }
        names = [name for name in grid.inputs(frame) if any(name in each.node.names for each in frame.predictors)]
        variables = [factors.get(name) or Name(request.statement.span, name) for name in names]
    if not variables:
        raise SpecError("This model has no predictor, and so no effect to average.", "Add one.")

    inputs = grid.inputs(frame)

    @cache
    def has_levels(name: str) -> bool:
        coded = any(each.levels and name in each.node.names for each in frame.predictors)
        return isinstance(inputs[name], Labels) or bool(coded and grid.levels_of(frame, name, inputs[name]))

    def work(model: Model) -> Findings:
        prediction.require_finite(model)
        reference, effects, ratios, levels = grid.reference(model.frame), Rows(), Rows(), Rows()
        for group, cases in _groups(model, within):
            for node in variables:
                name = input_of(node, model.frame)
                if isinstance(node, Name) and not has_levels(name):
                    effects.append((group | {"term": name}, _derivative(model, cases, name, node)))
                    continue
                _, values, labels = axis(node, model.frame, reference)
                found = [
                    _mean(model, cases, name, values.take(np.full(len(cases.shares), k))) for k in range(len(values))
                ]
                levels += [
                    (group | {"term": f"{name}: {label}"}, each) for label, each in zip(labels, found, strict=True)
                ]
                for label, each in zip(labels[1:], found[1:], strict=True):
                    effects.append((group | {"term": f"{name}: {label} - {labels[0]}"}, each - found[0]))
                    ratios.append((group | {"term": f"{name}: {label} / {labels[0]}"}, each.log() - found[0].log()))
        if not effects:
            raise DataError("The variable has one level here.", "Keep more rows.")
        if model.infinite is not None and all(np.isnan(each.value).all() for _, each in effects):
            raise DataError("Under separation this effect rests on infinite coefficients.", _SEPARATED)
        return _findings(model, effects, ratios, levels, level, alternative, fitted.scale_note())

    return fitted.report(request, "Average marginal effects", work, level, alternative)


def _groups(model: Model, within: Sequence[Node]) -> Iterator[tuple[dict[str, str], Cases]]:
    frame, inputs = model.frame, grid.inputs(model.frame)
    # The weights of a share are its number of cases; other weights are precisions, and make no row count for more.
    sizes = model.prior_weights if model.family.support == "share" or model.outcomes else np.ones(frame.size)
    sizes = sizes if frame.counts is None else sizes * frame.counts
    if not within:
        yield {}, Cases(inputs, sizes / sizes.sum())
        return
    own = {each.label: each.column for each in frame.predictors if each.levels}
    for node in within:
        if node.label not in own and not grid.levels_of(frame, name := input_of(node, frame), inputs[name]):
            raise SpecError(f"`{name}` is a quantity, and the bar needs groups.", "Use `slopes` with at=.", node.span)
    factors = [as_labels(own.get(node.label) or inputs[input_of(node, frame)]) for node in within]  # type: ignore[arg-type]
    codes, cells = cross([(each.codes, len(each.levels)) for each in factors])
    for place, cell in enumerate(cells):
        rows = np.flatnonzero(codes == place)
        labels = {
            column_name(input_of(n, frame)): f.levels[code] for n, f, code in zip(within, factors, cell, strict=True)
        }
        yield labels, Cases({name: each.take(rows) for name, each in inputs.items()}, sizes[rows] / sizes[rows].sum())


def _mean(model: Model, cases: Cases, name: str, values: Column) -> Estimates:
    """The average prediction with one input set to these values."""
    frame = cases.frame(model, name, values)
    if model.outcomes:
        return prediction.probabilities(model, frame, lambda p: cases.shares @ p)
    matrix = design_of(frame).matrix
    predictor, link, check = model.linear_predictor(frame), model.family.link, estimable(model)
    value, gradient = cases.shares @ link.inverse(predictor), np.zeros(matrix.width)
    pull = cases.shares * link.slope(predictor)
    for rows in matrix.blocks():
        block = matrix.dense(rows)
        gradient += pull[rows] @ block
        value *= 1 if check(block).all() else np.nan
    if model.infinite is not None:  # a case is finite, or else stays at the limit that it was fitted at
        is_finite, own = bounded(model), design_of(cases.frame(model, name, cases.inputs[name])).matrix
        for rows in matrix.blocks():
            block = matrix.dense(rows)
            value *= 1 if (is_finite(block) | is_finite(block - own.dense(rows))).all() else np.nan
    return Estimates(np.array([value]), spread_of(model, gradient[None]))


def _derivative(model: Model, cases: Cases, name: str, node: Node) -> Estimates:
    own, seen = cases.inputs[name], grid.inputs(model.frame)[name]
    assert isinstance(own, Numbers) and isinstance(seen, Numbers)
    if grid.is_categorical(model.frame, name):
        factor = next(each.label for each in model.frame.predictors if each.levels and name in each.node.names)
        raise SpecError(f"The model steps in `{name}`, and so has no derivative.", f"Ask for {factor}.", node.span)
    below, above = grid.either_side(own, seen)
    try:
        frames = [cases.frame(model, name, each) for each in (below, own, above)]
    except DataError:
        mend = "Use `predict` or `slopes` with at=."
        raise DataError(f"The model has no derivative in `{name}` at some of its rows.", mend, node.span) from None
    (x0, x, x1), width = (design_of(each).matrix for each in frames), above.values - below.values
    first, last = prediction.offset_of(frames[0]), prediction.offset_of(frames[2])
    if outcomes := model.outcomes:
        low, high, known = x0.dense(), x1.dense(), np.where(estimable(model)(x1.dense() - x0.dense()).all(), 1, np.nan)
        return delta(
            model, lambda b: known * cases.shares / width @ (outcomes(high, last, b) - outcomes(low, first, b))
        )

    link, predictor, check = model.family.link, model.linear_predictor(frames[1]), estimable(model)
    # The slope of the link has a derivative of its own, which the gradient needs.
    step = 1e-5 * (np.abs(predictor) if link.name == "inverse" else np.ones(len(width)))
    slope, bend = link.slope(predictor), (link.slope(predictor + step) - link.slope(predictor - step)) / (2 * step)
    shift = (last - first) / width
    is_finite = bounded(model)
    b, value, gradient = np.nan_to_num(model.coefficients), 0.0, np.zeros(x.width)
    for rows in x.blocks():
        change = (x1.dense(rows) - x0.dense(rows)) / width[rows, None]
        rate, shares = change @ b + shift[rows], cases.shares[rows]
        value += float(shares * slope[rows] @ rate) if (check(change) & is_finite(change)).all() else np.nan
        gradient += shares * slope[rows] @ change + shares * bend[rows] * rate @ x.dense(rows)
    return Estimates(np.array([value]), spread_of(model, gradient[None]))


def _findings(
    model: Model, effects: Rows, ratios: Rows, levels: Rows, level: float, side: Side, notes: list[str]
) -> Findings:
    risk = model.outcomes is not None or model.family.name.endswith("binomial")

    def columns(rows: Rows, side: Side) -> dict[str, Any]:
        found = joined([each for _, each in rows])
        outcomes = model.frame.response.levels if model.outcomes and model.frame.response else [""]
        labels = {name: [each[name] for each, _ in rows for _ in outcomes] for name in rows[0][0]}
        labels |= {"outcome": list(outcomes) * len(rows)} if model.outcomes else {}
        return labels | wald_columns(model, found.value, found.se, level, side)

    def table(name: str, found: Mapping[str, Any], title: str) -> Table:
        return Table(name, found, title, symbol_of(model), shown=tuple(each for each in found if each != "df"))

    main = columns(effects, side)
    tables = [table("estimates", main, "Average change in probability" if risk else "Average change in the mean")]
    if ratios and model.outcomes is None and (model.family.name, model.family.link.name) != ("gaussian", "identity"):
        logs = columns(ratios, side)
        logs |= {name: np.exp(logs[name]) for name in ("estimate", "lower", "upper")}
        logs["se"] = logs["se"] * logs["estimate"]
        tables.append(table("ratios", logs, "Adjusted risk ratios" if risk else "Adjusted ratios of means"))
    if levels:
        averages = {
            name: each
            for name, each in columns(levels, "two_sided").items()
            if name not in ("statistic", "df", "p", "lower", "upper")
        }
        tables.append(table("levels", averages, "Average prediction with every case at each level"))
    if model.outcomes:  # a term comes once for each outcome
        tables.append(
            Table("across", main | {"term": [f"{t} ({o})" for t, o in zip(main["term"], main["outcome"], strict=True)]})
        )
    return Findings(tables, notes + [NOT_ESTIMABLE] * bool(np.isnan(main["estimate"]).any()))
