"""Coefficients that a stratum cannot estimate because it lacks a level.

Without its reference level, a fit quietly takes another, and `gB` there would mean B - C where it means B - A in
other strata. Such coefficients are made null.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.data.columns import cross
from modelspec.design.coding import design_of
from modelspec.design.frame import Frame, Kind
from modelspec.methods.findings import Findings, Note
from modelspec.numerics.least_squares import Problem, triangle
from modelspec.results.blocks import Table

_NOTE = "A level is absent, so the coefficients that are measured from it are not estimated."


def blank_inestimable(findings: Findings, part: Frame, whole: Frame) -> Findings:
    """`part` is one stratum of `whole`, or all of it with findings stacked by stratum."""
    lacking = np.flatnonzero(_lacks_cells(part, whole))
    if len(lacking) == 0:
        return findings
    names = design_of(part.take(slice(1))).names
    blank = np.zeros((part.width, len(names)), dtype=bool)
    for s, each in zip(lacking, part.reduce(partial(_triangles, lacking)), strict=True):
        blank[s] = _inestimable(each.r)
    tables = [_blanked(table, names, blank, findings.columns) for table in findings.tables]
    if all(new is old for new, old in zip(tables, findings.tables, strict=True)):
        return findings
    return replace(findings, tables=tables, notes=[*findings.notes, Note(blank, _NOTE)])


def _lacks_cells(part: Frame, whole: Frame) -> Mask:
    """The strata in which a level, or a cell of an interaction, does not occur."""
    lacking = np.zeros(part.width, dtype=bool)
    for term in whole.terms:
        factors = [part.predictors[v] for v in term if whole.predictors[v].kind is not Kind.NUMERIC]
        if factors:
            _, cells = cross([(part.cells(), part.width), *((each.codes, len(each.levels)) for each in factors)])
            lacking |= np.bincount(cells[:, 0], minlength=part.width) < np.prod([len(f.levels) for f in factors])
    return lacking


def _triangles(strata: Ints, batch: Frame) -> np.ndarray:
    """The R of each of these strata's model matrix, in an array so that batches add."""
    rows = Problem(design_of(batch).matrix, np.zeros(batch.size), None, batch.stratum, batch.width)
    return np.array([triangle(rows.only(s).matrix) for s in strata.tolist()])


def _inestimable(r: Floats) -> Mask:
    """The columns that take part in a linear dependence."""
    norms = np.linalg.norm(r, axis=0)
    _, values, vectors = np.linalg.svd(r / np.where(norms > 0, norms, 1))
    return np.linalg.norm(vectors[values < 1e-11], axis=0) > 1e-6  # type: ignore[no-any-return]


def _blanked(table: Table, names: tuple[str, ...], blank: Mask, renamed: Mapping[str, str]) -> Table:
    terms = [renamed.get(term, term) for term in table.columns.get("term", ())]
    if "estimate" not in table.columns or not set(terms) & set(names):
        return table
    where = np.column_stack([blank[:, names.index(t)] if t in names else np.zeros(len(blank), bool) for t in terms])
    if not (where & ~np.isnan(np.asarray(table.columns["estimate"], dtype=float))).any():
        return table
    numeric = {name for name, column in table.columns.items() if np.asarray(column).dtype.kind == "f"}
    columns = {name: np.where(where, np.nan, c) if name in numeric else c for name, c in table.columns.items()}
    return replace(table, columns=columns)
