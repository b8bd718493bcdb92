"""R's model matrix: the same columns, in the same order, under the same names."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod
from typing import Literal

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats, Ints
from modelspec.data.columns import Labels, Numbers, as_labels, cross
from modelspec.data.dataset import Dataset
from modelspec.design import blocks
from modelspec.design.evaluate import evaluate
from modelspec.design.frame import Frame, Variable
from modelspec.design.scope import Basis, Scope, column, numbers, stretch
from modelspec.errors import DataError, suggest
from modelspec.numerics.matrix import Coded, Matrix
from modelspec.values import frozen

Contrasts = Literal["treatment", "sum"]
INTERCEPT = "(Intercept)"


@frozen
class Design:
    """Columns are addressed by position, since names can collide."""

    names: tuple[str, ...]
    assign: Ints  # each column's place in the frame's terms; -1 for the intercept
    matrix: Matrix


def design_of(frame: Frame, contrasts: Contrasts = "treatment") -> Design:
    """Under sum contrasts every factor has them, and so does a column of 0 and 1."""
    names, assign = ([INTERCEPT], [-1]) if frame.intercept else ([], [])
    parts: list[Floats | Coded] = []
    factors = [_as_factor(variable, contrasts) for variable in frame.predictors]
    for place, (term, reduced) in enumerate(zip(frame.terms, _reduced(frame, factors), strict=True)):
        members = [_code(frame.predictors[v], factors[v], v in reduced, contrasts) for v in term]
        labels, coded = zip(*members, strict=True)
        width = prod(map(len, labels))
        limits.COLUMNS.check(len(names) + width, frame.predictors[term[0]].node.span)
        names += labels[0] if len(term) == 1 else [":".join(each[::-1]) for each in itertools.product(*labels[::-1])]
        assign += [place] * width
        parts += _columns(coded)
    return Design(tuple(names), np.array(assign, dtype=np.intp), Matrix(frame.size, frame.intercept, tuple(parts)))


def _as_factor(variable: Variable, contrasts: Contrasts) -> Labels | None:
    if isinstance(variable.column, Labels):
        return variable.column
    logical = isinstance(variable.column, Numbers) and variable.column.kind == "logical"
    return Labels(variable.codes, variable.levels) if logical or (contrasts == "sum" and variable.levels) else None


def _code(
    variable: Variable, factor: Labels | None, reduced: bool, contrasts: Contrasts
) -> tuple[list[str], Floats | Coded]:
    """One variable's columns, and their names."""
    if isinstance(variable.column, Basis):
        return [variable.label + suffix for suffix in variable.column.suffixes], variable.values
    if factor is None:
        return [variable.label], variable.values[:, None]
    suffixes, coding = _coding(variable, factor, reduced, contrasts)
    return [variable.label + suffix for suffix in suffixes], Coded(factor.codes, coding)


def _reduced(frame: Frame, factors: Sequence[Labels | None]) -> Iterator[set[int]]:
    """For each term, the factors that get contrasts rather than an indicator for every level.

    That is where the term without the factor is empty or lies within an earlier term. With no intercept,
    the first factor of all stands in for it.
    """
    spanned = frame.intercept
    for place, term in enumerate(frame.terms):
        present = [v for v in term if factors[v] is not None]
        earlier = frame.terms[:place]
        reduced = {v for v in present if len(term) == 1 or any(set(term) - {v} <= set(other) for other in earlier)}
        if present and not spanned:
            spanned = True
            reduced.discard(present[0])
        yield reduced


def _coding(variable: Variable, factor: Labels, reduced: bool, contrasts: Contrasts) -> tuple[Sequence[str], Floats]:
    """The suffix of each column, and the row of the matrix for each level."""
    count = len(factor.levels)
    limits.COLUMNS.check(count, variable.node.span)
    if count < 2:
        cause = f"`{variable.label}` has only the level {factor.levels[0]!r} in the rows used."
        raise DataError(cause, "Take it out of the terms, or keep more rows.", variable.node.span)
    if not reduced:
        return factor.levels, np.eye(count)
    if contrasts == "sum":
        return [str(place) for place in range(1, count)], np.vstack([np.eye(count - 1), -np.ones(count - 1)])
    if factor.kind == "ordered":
        limits.DEGREE.check(count - 1, variable.node.span)
        suffixes = [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count))]
        return suffixes[: count - 1], blocks.polynomial(np.linspace(-1, 1, count), count - 1, {})
    return factor.levels[1:], np.eye(count, count - 1, -1)


def _columns(members: Sequence[Floats | Coded]) -> list[Floats | Coded]:
    """A term of factors alone is coded once for each cell; any other has a value for each row."""
    if len(members) == 1:
        only = members[0]
        return [only] if isinstance(only, Coded) else [only[:, j] for j in range(only.shape[1])]
    coded = [member for member in members if isinstance(member, Coded)]
    if len(coded) == len(members):
        codes, cells = cross([(each.codes, len(each.coding)) for each in coded])
        return [Coded(codes, blocks.interaction([c.coding[at] for c, at in zip(coded, cells.T, strict=True)]))]
    limits.check_memory(24 * members[0].shape[0] * prod(member.shape[1] for member in members))
    return list(blocks.interaction([m.coding[m.codes] if isinstance(m, Coded) else m for m in members]).T)


def frame_at(frame: Frame, data: Dataset) -> Frame:
    """The frame's predictors and offsets on new rows, with the levels and bases that were learned. No response."""
    scope = Scope(data, frame.scope.parameters, frame.scope.seed, learned=frame.scope.learned, replay=True)

    def again(variable: Variable) -> Variable:
        node = variable.node
        value = stretch(evaluate(node, scope), data.rows)
        if value.missing().any():
            row = int(value.missing().argmax()) + 1
            raise DataError(f"`{node.label}` is missing in row {row} of the new data.", "Fill it in.", node.span)
        if isinstance(variable.column, Labels):
            labels = as_labels(column(value, node)).used()
            if unseen := [level for level in labels.levels if level not in variable.levels]:
                mend = suggest(unseen[0], variable.levels, "It was fitted to")
                raise DataError(f"The model has not seen the level {unseen[0]!r} of `{node.label}`.", mend)
            value = Labels(labels.recode(variable.levels).codes, variable.levels, variable.column.kind)
        elif isinstance(variable.column, Numbers):
            value = Numbers(numbers(value, node), variable.column.kind)
        return replace(variable, column=value)

    predictors, offsets = tuple(map(again, frame.predictors)), tuple(map(again, frame.offsets))
    return Frame(data.rows, None, predictors, frame.terms, frame.intercept, offsets, scope=scope)
