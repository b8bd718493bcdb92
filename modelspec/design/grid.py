"""Reference grids: the table's own columns, held at chosen values, at which a model is evaluated."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from modelspec import limits
from modelspec.data.columns import Column, Labels, Numbers, as_labels
from modelspec.data.dataset import Dataset, of_columns
from modelspec.design.frame import Frame, Kind, Variable
from modelspec.syntax.nodes import Call, Node
from modelspec.syntax.terms import Term

Settings = Mapping[str, Column]  # each column's values, of which a grid holds every combination
_FACTORS = ("factor", "ordered", "relevel")


def inputs(frame: Frame) -> dict[str, Column]:
    """The table's columns that the predictors and offsets are made from, on the frame's rows: x for log(x)."""
    data: Mapping[str, Column] = frame.scope.data or {}
    names = dict.fromkeys(name for each in (*frame.predictors, *frame.offsets) for name in each.node.names)
    rows = slice(None) if frame.positions is None else frame.positions
    return {name: data[name].take(rows) for name in names if name in data}


def names_by_term(frame: Frame) -> list[set[str]]:
    return [{name for place in term for name in frame.predictors[place].node.names} for term in frame.terms]


def levels_of(frame: Frame, name: str, column: Column) -> Column | None:
    """The values of an input that is categorical, in order; None if it is a quantity.

    As in emmeans, numbers are categorical inside factor(), or if they take just two values.
    """
    if isinstance(column, Labels):
        return Labels(np.flatnonzero(np.bincount(column.codes[column.codes >= 0])), column.levels, column.kind)
    values = column.values[~column.missing()]
    if any(_is_factor_of(each.node, name) for each in frame.predictors):
        return Numbers(np.unique(values), column.kind)
    ends = np.unique([values.min(), values.max()])
    is_offset = all(name not in each.node.names for each in frame.predictors)
    return Numbers(ends, column.kind) if not is_offset and np.isin(values, ends).all() else None


def _is_factor_of(node: Node, name: str) -> bool:
    calls = (each for each in node.walk() if isinstance(each, Call) and each.name in _FACTORS)
    return any(call.arguments[0].names == (name,) and not call.arguments[0].children for call in calls)


def reference(frame: Frame) -> dict[str, Column]:
    """The reference grid of emmeans: every level of what is categorical, and the mean of each quantity."""
    return {name: levels_of(frame, name, column) or _mean(column, frame) for name, column in inputs(frame).items()}


def typical(frame: Frame) -> dict[str, Column]:
    """One value for each input: the commonest level, or the mean."""
    found = {}
    for name, column in inputs(frame).items():
        if levels_of(frame, name, column):
            codes = as_labels(column).codes
            commonest = np.bincount(codes + 1, frame.counts)[1:].argmax()
            found[name] = column.take(np.flatnonzero(codes == commonest)[:1])
        else:
            found[name] = _mean(column, frame)
    return found


def _mean(column: Column, frame: Frame) -> Column:
    assert isinstance(column, Numbers)
    known = ~column.missing()
    mean = np.average(column.values[known], weights=None if frame.counts is None else frame.counts[known])
    return Numbers(np.array([mean]), column.kind)


def expand(settings: Settings) -> Dataset:
    """Every combination, the first column's values varying fastest."""
    rows, step, columns = prod(map(len, settings.values())), 1, {}
    limits.ROWS.check(rows)
    for name, column in settings.items():
        columns[name] = column.take(np.arange(rows) // step % len(column))
        step *= len(column)
    return of_columns(columns, rows)


def shown(column: Column) -> Any:
    """A column as a table of results holds it."""
    return column.values if isinstance(column, Numbers) and column.kind == "number" else as_labels(column).strings()


def with_terms(frame: Frame, terms: Sequence[Term]) -> Frame:
    """The same rows with other terms, and only the predictors that they use."""
    used = sorted({place for term in terms for place in term})
    renumbered = tuple(tuple(used.index(place) for place in term) for term in terms)
    return replace(frame, predictors=tuple(frame.predictors[place] for place in used), terms=renumbered)


def is_categorical(frame: Frame, name: str) -> bool:
    """Whether an input reaches the model through a factor, as x does in cut(x, 3), and so has no derivative."""
    return any(name in each.node.names and _steps(each) for each in frame.predictors)


def _steps(variable: Variable) -> bool:
    """A plain column of 0 and 1 is a number to the model matrix."""
    return variable.kind is not Kind.NUMERIC and (bool(variable.node.children) or isinstance(variable.column, Labels))


def either_side(values: Numbers, seen: Numbers) -> tuple[Numbers, Numbers]:
    """Points just below and above these values, for a central difference. A positive column stays positive."""
    step = 1e-5 * (np.nanstd(seen.values) or 1)
    if np.nanmin(seen.values) > 0:
        step = np.where(values.values > 0, np.minimum(step, 1e-5 * values.values), step)
    return Numbers(values.values - step, values.kind), Numbers(values.values + step, values.kind)
