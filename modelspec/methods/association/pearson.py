"""Product-moment correlations: plain, point-biserial, partial and semipartial."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats
from modelspec.data.columns import Labels
from modelspec.design.frame import Frame, Kind, Variable
from modelspec.errors import SpecError
from modelspec.methods.association.inference import Columns, fisher_interval, settled, t_test
from modelspec.methods.association.pairs import SCORED, Variables, report
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings, Note
from modelspec.methods.options import Alternative, Level
from modelspec.numerics.comoments import Comoments, comoments
from modelspec.numerics.scalars import elementwise
from modelspec.numerics.tails import Side
from modelspec.results.blocks import Table
from modelspec.values import changed

_ASSUMES = "independent cases; for the interval, a joint distribution that is close to normal"


class Products(Variables):
    """Variables that are read through their cross-products alone."""

    streams = True


@method(
    "Pearson's product-moment correlation",
    Route(Kind.NONE, Layout.NUMERIC_PAIR, "two numeric variables and no response"),
    Route(Kind.NONE, SCORED, "method=pearson takes levels as the numbers 0, 1, 2...", {"method": ("pearson",)}),
    estimand="the linear correlation",
    assumes=_ASSUMES,
    r="cor.test",
    columns=("given",),
)
def pearson(variables: Products, *, ci: Level = 0.95, alternative: Alternative = "two_sided") -> Findings:
    """Pearson's r with Fisher's interval, and the covariance. With given=, the partial correlation."""
    return _report(variables, "correlation", ci, alternative)


@method(
    "Point-biserial correlation",
    Route(Kind.NONE, Layout.NUMERIC_BINARY, "a numeric and a binary variable", {"method": (None, "point_biserial")}),
    estimand="the linear correlation with a 0/1 variable",
    assumes="independent cases, and the same spread in both groups",
    r="cor.test",
    columns=("given",),
)
def point_biserial(variables: Products, *, ci: Level = 0.95, alternative: Alternative = "two_sided") -> Findings:
    """Pearson's r with the first level as 0 and the second as 1. Its test is Student's t."""
    return _report(variables, "correlation", ci, alternative)


@method(
    "Semipartial correlation",
    Route(
        Kind.NONE,
        SCORED & ~Layout.MATRIX,
        "method=semipartial takes the given variables out of the second variable only",
        {"method": "semipartial"},
    ),
    estimand="the correlation of one variable with the other's residuals",
    assumes=_ASSUMES,
    columns=("given",),
)
def semipartial(variables: Products, *, ci: Level = 0.95, alternative: Alternative = "two_sided") -> Findings:
    """The correlation of the first variable with what is left of the second. Its square is what the second adds
    to R squared, and its test is the partial correlation's."""
    variables.need_order()
    if "given" not in variables.frame.extras:
        raise SpecError("A semipartial correlation needs variables to take out.", "Add given=z1 + z2.")
    whole = products(variables.frame)
    left, used = whole.partial(2)
    found = _columns(left, used, ci, alternative)
    # The partial correlation, on the scale of all the first variable's spread.
    unexplained = left.squares[:, :1, 0] / whole.squares[:, :1, 0]
    partial, n = found["estimate"], found["n"]
    r = partial * np.sqrt(unexplained)
    # By the delta method under normality the two factors are independent; `unexplained` is 1 less an R squared.
    variance = unexplained * (1 - partial**2) ** 2 + r * r * (1 - unexplained)
    found |= fisher_interval(r, np.sqrt(variance / (n - 3 - used)) / (1 - r * r), ci, alternative)
    exact = Note(np.abs(partial) == 1, "With the given variables, the second fits the first exactly.")
    findings = report(variables, found, "semipartial correlation", notes=[exact])
    given = f"{findings.facts['Given']} (taken out of {variables.labels[1]})"
    return replace(findings, facts={**findings.facts, "Given": given})


def _report(variables: Variables, quantity: str, level: float, side: Side) -> Findings:
    variables.need_order()
    found, frame = product_moment(variables, level, side), variables.frame
    findings = report(variables, found, "partial " * ("given" in frame.extras) + quantity)
    columns = {"term": findings.tables[-1].columns["term"], "covariance": found["covariance"]}
    line = "partial " * ("given" in frame.extras) + "covariance: {covariance}"
    covariance = Table("covariances", columns, lines=(line,), shown=None if len(variables.places) == 1 else ())
    return changed(findings, tables=[*findings.tables, covariance])


def product_moment(variables: Variables, level: float, side: Side) -> Columns:
    """Of every pair, with any given variables taken out."""
    frame, k = variables.frame, len(variables.labels)
    if "given" not in frame.extras:
        return _columns(products(frame), 0, level, side)
    if frame.batches is None and all(gaps is None for gaps in variables.gaps):
        return _columns(*products(frame).partial(k), level, side)
    found = [_columns(*products(frame, pair).partial(2), level, side) for pair in variables.places]
    return {name: np.hstack([each[name] for each in found]) for name in found[0]}


def products(frame: Frame, pair: tuple[int, int] | None = None) -> Comoments:
    """Of the variables, or of one pair on its complete rows, and then the given ones."""

    def summarise(rows: Frame) -> Comoments:
        chosen, gaps = rows.predictors, False
        if pair:
            rows = rows.take(~(chosen[pair[0]].column.missing() | chosen[pair[1]].column.missing()))
            chosen = rows.predictors[pair[0]], rows.predictors[pair[1]]
        elif len(chosen) > 2:
            gaps = any(each.column.missing().any() for each in chosen)
        columns = [np.where(v.column.missing(), np.nan, v.values) if gaps else v.values for v in chosen]
        return with_given(rows, columns, gaps=gaps)

    return frame.reduce(summarise)


def with_given(frame: Frame, columns: Sequence[Floats], given: Sequence[Floats] = (), gaps: bool = False) -> Comoments:
    """The cross-products of some columns and of the frame's given variables, unless other numbers stand for those."""
    for each in frame.extras.get("given", ()):
        if any(each.label == other.label for other in frame.predictors):
            raise SpecError(f"`{each.label}` is both correlated and given.", "Take it out of one.", each.node.span)
    columns = [*columns, *(given or (c for each in frame.extras.get("given", ()) for c in as_columns(each)))]
    limits.check_memory(64 * frame.width * len(columns) ** 2)
    return comoments(columns, frame.stratum, frame.width, frame.counts, gaps)


def as_columns(variable: Variable) -> list[Floats]:
    """As a regression would take it: levels by indicators."""
    if isinstance(variable.column, Labels):
        limits.COLUMNS.check(len(variable.levels))
        limits.check_memory(8 * len(variable.levels) * len(variable.codes))
        return [(variable.codes == level) * 1.0 for level in range(1, len(variable.levels))]
    return [variable.values] if variable.values.ndim == 1 else list(variable.values.T)


def upper_triangle(square: Floats) -> Floats:
    """(strata, k, k) as (strata, pairs)."""
    if square.shape[1] == 2:
        return square[:, 0, 1:]
    return square[:, *np.triu_indices(square.shape[1], 1)]


def _columns(summary: Comoments, used: Floats | int, level: float, side: Side) -> Columns:
    r, n, products = map(upper_triangle, (summary.correlations, summary.n, summary.products))
    return _inference(r, n, products, used, level, side)


@elementwise
def _inference(r: Floats, n: Floats, products: Floats, used: Floats | int, level: float, side: Side) -> Columns:
    r, left = settled(r), n - used
    found = {"n": n, "covariance": products / (left - 1)}
    return found | t_test(r, left - 2, side) | fisher_interval(r, 1 / np.sqrt(left - 3), level, side)
