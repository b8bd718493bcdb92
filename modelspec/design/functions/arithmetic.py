"""Functions of numbers: by element, and of a whole column."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from modelspec.arrays import Floats
from modelspec.data.columns import Column, Labels, Numbers, as_labels, text
from modelspec.design.functions.declare import Site, function
from modelspec.design.scope import Basis, Value, common_length, logical
from modelspec.errors import SpecError


def _by_element(name: str, ufunc: np.ufunc, help: str) -> None:
    @function(name, help=help)
    def compute(x: Floats) -> Any:
        return ufunc(x)


_by_element("log2", np.log2, "The logarithm to base 2.")
_by_element("log10", np.log10, "The logarithm to base 10.")
_by_element("log1p", np.log1p, "log(1 + x), accurate for small x.")
_by_element("exp", np.exp, "e to the power x.")
_by_element("sqrt", np.sqrt, "The square root.")
_by_element("abs", np.abs, "The absolute value.")
_by_element("floor", np.floor, "Rounds down.")
_by_element("ceiling", np.ceil, "Rounds up.")


def _extreme(name: str, strict: np.ufunc, lenient: np.ufunc, which: str) -> None:
    @function(name, help=f"The {which} of its arguments, row by row.")
    def compute(*x: Floats, na_rm: bool = False) -> Any:
        common_length(*x)
        return reduce(lenient if na_rm else strict, x)


_extreme("pmin", np.minimum, np.fmin, "least")
_extreme("pmax", np.maximum, np.fmax, "greatest")


def _summary(name: str, statistic: Callable[[Floats], Any], least: int = 1) -> None:
    @function(name, needs="columns", help=f"The {name} of a column: NA if a value is missing, unless na.rm=TRUE.")
    def compute(site: Site, x: Floats, na_rm: bool = False) -> Any:
        def summarise() -> Any:
            values = site.scope.cases(x)
            values = values[~np.isnan(values)] if na_rm else values
            return statistic(values) if len(values) >= least else np.nan

        return site.learn(summarise)


_summary("mean", np.mean)
_summary("median", np.median)
_summary("sd", lambda values: values.std(ddof=1), least=2)


@function("log")
def log(x: Floats, base: float | None = None) -> Floats:
    """The natural logarithm, or that to another base."""
    if base in (2, 10):
        return np.log2(x) if base == 2 else np.log10(x)
    return np.log(x) if base is None else np.log(x) / np.log(base)


@function("round")
def round_(x: Floats, digits: int = 0) -> Floats:
    """Rounds to so many decimals, as R does: to the even one on a tie."""
    scale = 10.0 ** np.clip(digits, -300, 300)
    below = np.floor(x * scale)
    down, up = below / scale, np.ceil(x * scale) / scale
    rounded = np.where((up - x < x - down) | ((up - x == x - down) & (below % 2 == 1)), up, down)
    return np.where(np.abs(below) < 1e15, rounded, x)


@function("I")
def identity(x: Value) -> Value:
    """Arithmetic among the terms, where + and ^ otherwise join them: I(x^2)."""
    return x


@function("offset")
def offset(x: Floats) -> Floats:
    """A term whose coefficient is fixed at 1: offset(log(exposure))."""
    return x


@function("c")
def concatenate(*x: Column) -> Column:
    """A list of values; the same as [a, b]."""
    if all(isinstance(part, Numbers) for part in x):
        parts = [part for part in x if isinstance(part, Numbers)]
        kinds = {part.kind for part in parts} or {"number"}
        return Numbers(np.concatenate([[], *(p.values for p in parts)]), kinds.pop() if len(kinds) == 1 else "number")
    labelled = [as_labels(part) for part in x]
    levels = list(dict.fromkeys(level for part in labelled for level in part.levels))
    return text(np.concatenate([part.recode(levels).codes for part in labelled]), levels)


@function("cbind")
def cbind(*x: Floats) -> Basis:
    """Counts as the response: cbind(cases, rest)."""
    common_length(*x)
    return Basis(np.column_stack(np.broadcast_arrays(*x)), tuple(str(place + 1) for place in range(len(x))))


@function("ifelse", needs="nothing")
def ifelse(site: Site, test: Column, yes: Column, no: Column) -> Column:
    """`yes` where the test holds, and `no` where it does not."""
    condition = logical(test, site.node.arguments[0])
    rows = np.arange(common_length(test, yes, no))
    both = concatenate(yes, no)
    chosen = both.take(np.where(condition == 1, rows % len(yes), len(yes) + rows % len(no)))
    if isinstance(chosen, Labels):
        return Labels(np.where(np.isnan(condition), -1, chosen.codes), chosen.levels)
    return Numbers(np.where(np.isnan(condition), np.nan, chosen.values), chosen.kind)


@function("is.na")
def is_na(x: Column) -> Numbers:
    """TRUE where a value is missing."""
    return Numbers(x.missing().astype(float), "logical")


@function("n")
def rows(site: Site) -> int:
    """The number of rows in the table."""
    if site.scope.data is None:
        raise SpecError("n() counts the rows of the table, and there is none.", "Make one with data empty(1000).")
    return site.scope.data.rows


@function("rank", needs="columns")
def rank(site: Site, x: Floats) -> Floats:
    """Average ranks. A missing value stays missing, where R would rank it last."""
    ordered = site.learn(lambda: np.sort(site.scope.cases(x)))
    ranks = (np.searchsorted(ordered, x, "left") + np.searchsorted(ordered, x, "right") + 1) / 2
    return np.where(np.isnan(x), np.nan, ranks)
