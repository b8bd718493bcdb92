"""Settle a variable's kind and levels, and check the columns that options name."""

from collections.abc import Mapping

import numpy as np

from modelspec.arrays import Floats
from modelspec.data.columns import Indicator, Labels, Numbers, as_labels
from modelspec.design.evaluate import evaluate
from modelspec.design.frame import Kind, Variable, is_binary
from modelspec.design.scope import Scope, Value, column, numbers
from modelspec.errors import DataError, SpecError, listing, suggest
from modelspec.syntax.nodes import Call, Chain, Group, Keyword, Name, Node, Unary, items, summands

_NAME_COLUMNS = frozenset(("weights", "freq", "id", "given", "se", "population"))


def option_columns(options: Mapping[str, Keyword], scope: Scope) -> dict[str, tuple[Node, ...]]:
    """The columns that options bring into the frame, by option."""
    found: dict[str, tuple[Node, ...]] = {}
    if _NAME_COLUMNS.isdisjoint(options):
        return found
    for name, option in options.items():
        match name, option.value:
            case "weights" | "freq" | "id", node:
                found[name] = (node,)
            case "given", node:
                found[name] = tuple(part for item in items(node) for part in summands(item))
            case "se", Call(name="cluster", arguments=nodes):
                found[name] = nodes
            case "population", node if any(each in (scope.data or ()) for each in node.names):
                found[name] = (node,)
    for node in (*found.get("id", ()), *found.get("se", ())):
        # Added up, site 1 with patient 2 would be one subject with site 2 and patient 1.
        parts = [part for item in items(node) for part in summands(item)]
        if len(parts) > 1 and all(isinstance(part, Name) for part in parts):
            mend = "Give one column that tells them all apart, or make one: let unit = 1000 * site + patient."
            raise SpecError("Subjects and clusters are named by one column, not by several.", mend, node.span)
    return found


def is_arithmetic(node: Node) -> bool:
    match node:
        case Group(inner=inner) | Call(name="I", arguments=(inner,)):
            return is_arithmetic(inner)
        case Unary():
            return node.operator != "!"
        case Chain():
            return node.operators[0] in ("+", "-", "*", "/", "^")
    return False


def kind(value: Value) -> Kind:
    if isinstance(value, Labels):
        return Kind.BINARY if len(value.levels) == 2 else Kind.ORDERED if value.kind == "ordered" else Kind.FACTOR
    if isinstance(value, Indicator):
        return Kind.BINARY
    binary = isinstance(value, Numbers) and (value.kind == "logical" or is_binary(value.values))
    return Kind.BINARY if binary else Kind.NUMERIC


def classify(node: Node, kept: Value, whole: Value, response: bool = False) -> Variable:
    """Levels are counted among the rows that are kept; whether numbers are 0 or 1 is read from the whole column."""
    if isinstance(kept, Labels):
        used = kept.used()
        if response and len(used.levels) == 1 and len(kept.levels) == 2:
            used = kept  # none of 25 is still a proportion
        return Variable(node, kind(used), used)
    found = kind(whole)
    return Variable(node, Kind.NUMERIC if found is Kind.BINARY and response and is_arithmetic(node) else found, kept)


def as_factor(variable: Variable, lazy: bool = False) -> Variable:
    labels = as_labels(column(variable.column, variable.node), lazy)
    return classify(variable.node, labels, labels)


def with_event(response: Variable, event: Node, scope: Scope) -> Variable:
    """Put the level that `event=` names second."""
    if response.kind is not Kind.BINARY:
        cause = f"`event=` picks one of two outcomes, and `{response.label}` is not binary."
        raise SpecError(cause, "Remove it, or make the response a condition, as in (y == 3) ~ x.", event.span)
    if isinstance(event, Name) and event.name not in scope.parameters:
        wanted = event.name
    else:
        wanted = listing(as_labels(column(evaluate(event, scope), event)).levels)
    if wanted not in response.levels:
        mend = suggest(wanted, response.levels, "Its levels are")
        raise DataError(f"`{response.label}` has no level {wanted!r}.", mend, event.span)
    if wanted == response.levels[1]:
        return response
    return Variable(response.node, Kind.BINARY, Labels(1 - response.codes, response.levels[::-1], "factor"))


def amounts(variable: Variable, rows: np.ndarray | None, whole: bool) -> Floats:
    """Weights, which cannot be negative, or counts, which must be whole as well."""
    values = numbers(variable.column, variable.node)
    rounded = values.round() if whole else values
    wrong = (values < 0) | (np.abs(values - rounded) > 1e-7)
    if wrong.any():
        place = int(wrong.argmax())
        row = place if rows is None else int(rows[place])
        mend = "Counts are whole numbers from 0." if whole else "Weights cannot be negative."
        raise DataError(f"`{variable.label}` is {values[place]:g} in row {row + 1}.", mend, variable.node.span)
    if whole and rounded.sum() > 2**53:
        cause = f"`{variable.label}` adds up to more cases than can be counted exactly."
        raise DataError(cause, "Check the column.", variable.node.span)
    return rounded
