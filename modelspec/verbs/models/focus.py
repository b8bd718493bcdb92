"""Where a model is looked at: `at=grid(...)`, and the variables of `m ~ a | b`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Annotated, NamedTuple

import numpy as np

from modelspec.data.columns import Column, Labels, Numbers, as_labels, label_of
from modelspec.design import grid
from modelspec.design.evaluate import evaluate
from modelspec.design.frame import Frame, Kind
from modelspec.design.scope import Scope, column
from modelspec.errors import DataError, SpecError, suggest
from modelspec.methods.options import Option
from modelspec.results.blocks import VOCABULARY
from modelspec.syntax.nodes import Call, Formula, Keyword, Name, Node
from modelspec.syntax.terms import expand
from modelspec.verbs.declare import Request
from modelspec.verbs.models.fitted import Fitted, subject

Given = Mapping[str, tuple[Keyword, Column]]


def _parse(node: Node, scope: Scope) -> Given:
    if not isinstance(node, Call) or node.name != "grid" or not all(isinstance(a, Keyword) for a in node.arguments):
        raise SpecError("`at=` takes a grid of named values.", 'Write at=grid(x=[20, 30], g="a").', node.span)
    found: dict[str, tuple[Keyword, Column]] = {}
    for keyword in node.arguments:
        assert isinstance(keyword, Keyword)
        values = column(evaluate(keyword.value, scope), keyword.value)
        if keyword.name in found:
            raise SpecError(f"`{keyword.name}` is given twice.", "List its values in [ ].", keyword.span)
        if not len(values) or values.missing().any() or (isinstance(values, Numbers) and np.isinf(values.values).any()):
            raise SpecError(f"`{keyword.name}` needs values that are known and finite.", "Give some.", keyword.span)
        found[keyword.name] = keyword, values
    return found


At = Annotated[
    Given | None,
    Option("Values of the table's columns; every combination is used.", _parse, ('grid(x=[20, 30], g="a")',)),
]


def settings(given: Given | None, frame: Frame) -> dict[str, Column]:
    """The values of `at=`, each of the same kind as the column that it stands for."""
    inputs, found = grid.inputs(frame) if given else {}, dict[str, Column]()
    for name, (keyword, values) in (given or {}).items():
        if name not in inputs:
            raise SpecError(f"The model does not use `{name}`.", suggest(name, inputs, "It uses"), keyword.span)
        own = inputs[name]
        if isinstance(own, Labels) or (grid.is_categorical(frame, name) and grid.levels_of(frame, name, own)):
            seen = as_labels(own).used().levels
            if unseen := [level for level in as_labels(values).used().levels if level not in seen]:
                cause = f"The model has not seen the level {unseen[0]!r} of `{name}`."
                raise DataError(cause, suggest(unseen[0], seen, "It was fitted to"), keyword.span)
        if isinstance(own, Labels):
            found[name] = Labels(as_labels(values).recode(own.levels).codes, own.levels, own.kind)
        else:
            found[name] = Numbers(
                values.values if isinstance(values, Numbers) else _days(values, own, keyword), own.kind
            )
    return found


def _days(values: Labels, own: Numbers, keyword: Keyword) -> np.ndarray:
    if own.kind != "date":
        raise SpecError(f"`{keyword.name}` holds numbers.", "Write its values without quotes.", keyword.span)
    try:
        return np.array(values.strings(), dtype="datetime64[s]").astype(float) / 86_400  # type: ignore[no-any-return]
    except ValueError:
        raise SpecError(f"`{keyword.name}` holds dates.", 'Write them as "2020-01-31".', keyword.span) from None


class Focus(NamedTuple):
    fitted: Fitted
    variables: Sequence[Node]  # none, if the statement names just a model
    within: Sequence[Node]


def names_a_model(formula: Formula, request: Request) -> bool:
    """Whether what stands before the ~ is a model's name, or nothing, rather than a response."""
    left = formula.response
    if not isinstance(left, Name):
        return left is None
    return left.name in request.workspace.models or left.name not in (request.scope.data or ())


def focus(request: Request) -> Focus:
    """Reads `m ~ a | b`. Without m it is of the last model; with a column in its place, it is a spec."""
    formula = request.subjects[0] if request.subjects else None
    if not isinstance(formula, Formula) or not names_a_model(formula, request):
        return Focus(subject(request), (), ())
    model = formula.response
    fitted = subject(replace(request, statement=replace(request.statement, subjects=(model,) if model else ())))
    variables = expand(formula.terms, tuple(grid.inputs(fitted.frame))).variables
    distinct_inputs((*variables, *formula.strata), fitted.frame)
    return Focus(fitted, variables or [formula.terms], formula.strata)


def distinct_inputs(nodes: Sequence[Node], frame: Frame) -> list[str]:
    names = [input_of(node, frame) for node in nodes]
    for place, node in enumerate(nodes):
        if names[place] in names[:place]:
            raise SpecError(f"`{names[place]}` is named twice.", "Name it once.", node.span)
    return names


def input_of(node: Node, frame: Frame) -> str:
    """The table's column behind a variable: x for x itself, and for a factor such as cut(x, 3)."""
    known = dict.fromkeys(name for each in (*frame.predictors, *frame.offsets) for name in each.node.names)
    inputs = [name for name in known if name in (frame.scope.data or ())]
    factors = [each.label for each in frame.predictors if each.kind is not Kind.NUMERIC]
    used = [name for name in node.names if name in inputs]
    if len(used) == 1 and (isinstance(node, Name) or node.label in factors):
        return used[0]
    if used:
        raise SpecError(f"`{node.label}` is not a column of the table.", f"Write {used[0]} itself.", node.span)
    if frame.strata and node.label in frame.strata.names:
        raise SpecError(f"The model is fitted within each `{node.label}` already.", "Leave it out here.", node.span)
    raise SpecError(f"The model does not use `{node.label}`.", suggest(node.label, inputs, "It uses"), node.span)


class Axis(NamedTuple):
    """The values that one variable is set to, and their labels."""

    name: str
    values: Column
    labels: list[str]


def axis(node: Node, frame: Frame, reference: grid.Settings) -> Axis:
    name = input_of(node, frame)
    if isinstance(node, Name):
        return Axis(name, reference[name], labels_of(reference[name]))
    factor = next(each for each in frame.predictors if each.label == node.label)
    codes, rows = np.unique(factor.codes, return_index=True)
    values = grid.inputs(frame)[name].take(rows)
    if factor.node.children and sum(name in each.node.names for each in frame.predictors) > 1:
        raise SpecError(f"`{name}` also enters the model outside `{node.label}`.", f"Write {name} itself.", node.span)
    return Axis(name, values, [factor.levels[code] for code in codes])


def labels_of(values: Column) -> list[str]:
    if isinstance(values, Labels):
        return [values.levels[code] for code in values.codes]
    rounded = values.kind == "number" and np.abs(values.values).max() < 1e6
    return [f"{value:.6g}" if rounded else label_of(value, values.kind) for value in values.values.tolist()]


def combinations(axes: Sequence[Axis]) -> list[tuple[str, ...]]:
    """The labels of a grid's rows, the first axis varying fastest."""
    return [labels[::-1] for labels in product(*(each.labels for each in axes[::-1]))]


def column_name(name: str) -> str:
    """A user's column among those of a result, renamed where the result has that name already."""
    return f"at.{name}" if name in (*VOCABULARY, "row", "outcome") else name
