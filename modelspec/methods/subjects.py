"""Repeated measures: rows are matched by `id=`, never by their order."""

from dataclasses import replace
from math import prod
from typing import Self

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats, Ints
from modelspec.data.columns import Numbers, cross
from modelspec.design.frame import Frame, Kind, Variable, varies
from modelspec.design.operators import snapped
from modelspec.errors import DataError, Source, Span, plural
from modelspec.methods.declare import Shape
from modelspec.syntax.nodes import Node
from modelspec.values import frozen


def _units(frame: Frame) -> tuple[Ints, int]:
    """Each row's subject, and their number. One id in two strata is two subjects."""
    subject = frame.extras["id"][0]
    strata = [] if frame.stratum is None else [(frame.stratum, frame.width)]
    unit, units = cross([*strata, (subject.codes, len(subject.levels))])
    return unit, len(units)


def within_factors(frame: Frame) -> tuple[int, ...]:
    """The places among the predictors of those that vary within a subject."""
    unit, units = _units(frame)
    return tuple(v for v, each in enumerate(frame.predictors) if varies(each.codes, unit, units))


def match(frame: Frame, within: tuple[int, ...]) -> Ints:
    """The frame's row for each complete subject and cell, the last factor fastest. Strata are matched apart."""
    subject, factors = frame.extras["id"][0], [frame.predictors[v] for v in within]
    if not factors:
        raise DataError(f"No `{subject.label}` has a value in every cell.", "Keep fewer levels with where=.")
    unit, units = _units(frame)
    shape = [len(factor.levels) for factor in factors]
    limits.check_memory(16 * units * prod(shape))
    place = unit * prod(shape) + np.ravel_multi_index([factor.codes for factor in factors], shape)
    rows: Ints = np.full(units * prod(shape), -1)
    rows[place] = np.arange(frame.size)
    if np.count_nonzero(rows >= 0) < frame.size:
        row = (rows[place] != np.arange(frame.size)).argmax()
        other = rows[place[row]]
        cell = ", ".join(f"{each.label} = {each.levels[each.codes[row]]}" for each in (subject, *factors))
        cause = f"Rows {frame.rows[row] + 1} and {frame.rows[other] + 1} both hold {cell}."
        raise DataError(cause, "Add the factor that tells them apart, or keep one value for each subject and cell.")
    rows = rows.reshape(units, -1)
    if rows.size > frame.size:
        rows = rows.compress(rows.min(axis=1) >= 0, axis=0)
    if len(rows) == 0:
        raise DataError(f"No `{subject.label}` has a value in every cell.", "Keep fewer levels with where=.")
    if frame.counts is not None and np.ptp(frame.counts[rows], axis=1).any():
        raise DataError("`freq=` differs between the rows of one subject.", "Give all its rows the same count.")
    return rows


def complete(frame: Frame) -> Frame:
    """For a route's `prepare`: the complete subjects, each with its cells in order, and the rest counted."""
    rows = match(frame, within_factors(frame))
    kept = frame.take(rows.ravel())
    lost = int(frame.cases().sum() - kept.cases().sum())
    if not lost:
        return kept
    subjects = _units(frame)[1] - len(rows)
    note = f"Left out for a missing cell: {plural(subjects, 'subject')}, with {plural(lost, 'row')}."
    return replace(kept, dropped=frame.dropped + lost, notes=(*frame.notes, note))


def differences(frame: Frame) -> Frame:
    """For a route's `prepare`: pairs as one sample of later less earlier, a row for each subject."""
    pairs, label = complete(frame), " - ".join(frame.predictors[0].levels[::-1])
    node = Node(Span(Source(label), 0, len(label)))
    response = Variable(node, Kind.NUMERIC, Numbers(snapped(pairs.y[1::2], -pairs.y[::2])))
    firsts = pairs.take(slice(None, None, 2))
    extras = {**firsts.extras, "occasion": firsts.predictors}
    return replace(firsts, response=response, predictors=(), terms=(), extras=extras)


@frozen
class Subjects(Shape):
    """One stratum of a frame that went through `complete`."""

    counted = True

    y: Floats  # (subjects, cells), the last within-subject factor fastest
    within: tuple[int, ...]  # places among the predictors
    frame: Frame  # a row for each subject: its first

    @classmethod
    def of(cls, frame: Frame) -> Self:
        within = within_factors(frame)
        rows = match(frame, within)
        if frame.counts is not None:  # each case is a subject of its own
            limits.ROWS.check(frame.counts.sum())
            rows = np.repeat(rows, frame.counts[rows[:, 0]].astype(np.intp), axis=0)
        return cls(frame.y[rows], within, replace(frame.take(rows[:, 0]), counts=None))
