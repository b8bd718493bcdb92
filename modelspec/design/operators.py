"""Arithmetic, comparison and logic on columns, with R's rules for missing values."""

import numpy as np

from modelspec.arrays import Floats
from modelspec.data.columns import Column, Labels, Numbers, alphabetical, as_labels
from modelspec.design.scope import Value, column, common_length, logical, numbers
from modelspec.errors import DataError, SpecError, suggest
from modelspec.syntax.nodes import Node

_ARITHMETIC = {
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_EPSILON = np.finfo(float).eps


def apply(operator: str, left: Value, right: Value, left_node: Node, right_node: Node) -> Column:
    if operator in ("%in%", "not in"):
        x, y = _comparable(column(left, left_node), column(right, right_node), left_node, right_node)
        found = np.isin(x, y) | (np.isnan(x) & np.isnan(y).any())
        return Numbers((found == (operator == "%in%")).astype(float), "logical")
    if operator == ":":
        return _sequence(numbers(left, left_node), numbers(right, right_node))
    if operator == "of":
        raise SpecError("`cases of total` can only be a response.", "For the share, write cases / total.")
    common_length(left, right)
    if operator in _COMPARISONS:
        ranked = operator not in ("==", "!=")
        x, y = _comparable(column(left, left_node), column(right, right_node), left_node, right_node, ranked)
        return Numbers(np.where(np.isnan(x) | np.isnan(y), np.nan, _COMPARISONS[operator](x, y)), "logical")
    if operator in "&|":
        x, y = logical(left, left_node), logical(right, right_node)
        decisive = float(operator == "|")  # TRUE | NA is TRUE, and FALSE & NA is FALSE
        return Numbers(np.where((x == decisive) | (y == decisive), decisive, x * y), "logical")

    x, y = numbers(left, left_node), numbers(right, right_node)
    if operator in _ARITHMETIC:
        return Numbers(_ARITHMETIC[operator](x, y))
    dates = sum(getattr(side, "kind", "") == "date" for side in (left, right))
    return Numbers(snapped(x, y if operator == "+" else -y), "date" if dates == 1 else "number")


def snapped(x: Floats, y: Floats) -> Floats:
    """x + y without the rounding noise of decimals, so that 1.3 - 1.1 and 1002.2 - 1002 are the same number.

    Only here are the operands' sizes known. No sum moves further than its own rounding error.
    """
    sums, sizes = x + y, np.abs(x) + np.abs(y)
    largest = np.fmax.reduce(sizes, initial=0.0)
    if len(sums) == 1 or not 1e-8 < largest < 1e14:
        return sums
    rounded = sums.round(14 - int(np.ceil(np.log10(largest))))
    return np.where(np.abs(rounded - sums) <= _EPSILON * sizes, rounded, sums)


def _sequence(first: Floats, last: Floats) -> Numbers:
    if len(first) != 1 or len(last) != 1 or not abs(last[0] - first[0]) < 1e6:
        raise SpecError("In an expression, a:b counts from one number to another.", "For a product, write a * b.")
    steps = np.arange(int(abs(last[0] - first[0])) + 1.0)
    return Numbers(first[0] + np.copysign(steps, last[0] - first[0]))


def _comparable(x: Column, y: Column, x_node: Node, y_node: Node, ranked: bool = False) -> tuple[Floats, Floats]:
    """Two columns as numbers that compare as they do."""
    if not x_node.names and y_node.names:  # the column first, the literal second
        return _comparable(y, x, y_node, x_node, ranked)[::-1]
    if isinstance(x, Numbers) and isinstance(y, Numbers):
        if x.kind == "date" and y.kind == "number" and not y_node.names:  # 2024-01-31 is a subtraction
            cause = f"`{x_node.label}` holds dates, and `{y_node.span.text}` is a number."
            raise SpecError(cause, 'A date goes in quotes: "2024-01-31".', y_node.span)
        return x.values, y.values
    if isinstance(x, Numbers):
        return x.values, _parse(as_labels(y), x.kind, x_node, y_node)

    other = as_labels(y)
    stray = [level for level in other.used().levels if level not in x.levels]
    if stray and x_node.names and (x.kind == "ordered" or not (ranked or y_node.names)):
        # R compares it and finds no rows, so a slip of the pen in `g != "contrl"` would keep them all.
        mend = suggest(stray[0], x.levels, "Its levels are")
        raise DataError(f"`{x_node.label}` has no level {stray[0]!r}.", mend, y_node.span)
    if ranked and x.kind != "ordered" and (x.kind == "factor" or isinstance(y, Numbers)):
        mend = "Declare one with ordered(x, levels=[...]), or use as.numeric() or %in%."
        raise SpecError(f"The levels of `{x_node.label}` have no order.", mend, x_node.span)
    levels = x.levels if x.kind == "ordered" else sorted({*x.levels, *stray}, key=alphabetical)
    first, second = x.recode(levels).codes, other.recode(levels).codes
    return np.where(first < 0, np.nan, first), np.where(second < 0, np.nan, second)


def _parse(text: Labels, kind: str, like: Node, node: Node) -> Floats:
    """Text read as the kind of the column it is compared with: "2020-01-31" as a date."""
    try:
        if kind == "date":
            values = np.array(text.levels, dtype="datetime64[ms]").astype(float) / 86_400_000
        else:
            values = np.array([{"TRUE": 1, "FALSE": 0}.get(level, level) for level in text.levels], dtype=float)
    except ValueError:
        mend = 'Write a date as "2024-01-31".' if kind == "date" else "Compare it with a number."
        raise DataError(f"`{like.label}` holds {kind}s, and {node.label} does not.", mend, node.span) from None
    return np.append(values, np.nan)[text.codes]
