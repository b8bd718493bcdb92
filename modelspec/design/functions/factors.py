"""Functions that make, reorder and undo factors."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats
from modelspec.data.columns import Column, Labels, Numbers, as_labels
from modelspec.design.functions.declare import Site, function
from modelspec.errors import DataError, SpecError, listing, suggest


def _words(column: Column) -> list[str]:
    return [word or "" for word in as_labels(column).strings()]


def _relabel(x: Labels, names: Sequence[str]) -> Labels:
    """Levels that are given one name merge, as in R."""
    if len(names) != len(x.levels):
        cause = f"There are {len(x.levels)} levels ({listing(x.levels)}) but {len(names)} labels."
        raise SpecError(cause, "Give one label for each level, in that order.")
    return Labels(x.codes, tuple(names), x.kind).recode(list(dict.fromkeys(names)))


@function("factor", needs="levels")
def factor(
    site: Site, x: Column, levels: Column | None = None, labels: Column | None = None, ordered: bool = False
) -> Labels:
    """Treats values as groups. The first level is the reference."""
    found = as_labels(x).used()
    if ordered and levels is None and found.kind == "text":
        example = ", ".join(f'"{level}"' for level in found.levels[:6])
        raise SpecError(
            "Text has no order of its own: the alphabet would give high < low < medium.",
            f"List the levels from lowest to highest, as in ordered(x, levels=[{example}]).",
        )
    wanted = site.learn(lambda: found.levels) if levels is None else _words(levels)
    if len(set(wanted)) < len(wanted):
        raise SpecError("A level is listed twice.", "List each once.")
    if stray := sorted(set(found.levels) - set(wanted)):
        # R would turn these values into NA without a word.
        mend = suggest(stray[0], wanted) or "List every level, or make the others NA with ifelse()."
        raise DataError(f"The value {stray[0]!r} is not among the levels {listing(wanted)}.", mend)
    ordered = ordered or found.kind == "ordered"
    result = Labels(found.recode(wanted).codes, tuple(wanted), "ordered" if ordered else "factor")
    return result if labels is None else _relabel(result, _words(labels))


@function("ordered", needs="levels")
def ordered(site: Site, x: Column, levels: Column | None = None, labels: Column | None = None) -> Labels:
    """A factor whose levels have an order. Plain text needs levels=."""
    return factor(site, x, levels, labels, ordered=True)


@function("relevel", needs="levels")
def relevel(site: Site, x: Column, ref: Column) -> Labels:
    """Makes `ref` the first level, and so the reference."""
    found, wanted = as_labels(x), _words(ref)
    if found.kind == "ordered":
        raise SpecError("An ordered factor has no reference level.", "Set its order with ordered(x, levels=[...]).")
    levels = site.learn(lambda: found.levels)
    if len(wanted) != 1 or wanted[0] not in levels:
        raise DataError(f"There is no level {listing(map(repr, wanted))}.", f"Choose one of {listing(levels, 'or')}.")
    order = list(dict.fromkeys([wanted[0], *levels, *found.levels]))
    return Labels(found.recode(order).codes, tuple(order), "factor")


@function("cut", needs="columns")
def cut(
    site: Site,
    x: Floats,
    breaks: Floats,
    labels: Column | None = None,
    include_lowest: bool = False,
    right: bool = True,
    ordered_result: bool = False,
) -> Labels:
    """Cuts numbers into intervals, at the given breaks or into so many."""
    edges = site.learn(lambda: _even_breaks(x, breaks[0])) if len(breaks) == 1 else np.sort(breaks)
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise SpecError("The breaks must be two or more different numbers.", "Write cut(x, [0, 10, 20]).")
    codes = np.searchsorted(edges, x, "left" if right else "right") - 1
    spelled = next(s for s in ([_edge(e, d) for e in edges] for d in range(3, 18)) if len(set(s)) == len(s))
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(spelled)]
    if include_lowest:
        end = 0 if right else len(names) - 1
        codes[x == edges[0 if right else -1]] = end
        names[end] = f"[{names[end][1:-1]}]"
    result = Labels(np.where(codes < len(names), codes, -1), tuple(names), "ordered" if ordered_result else "factor")
    return result if labels is None else _relabel(result, _words(labels))


def _edge(value: float, digits: int) -> str:
    return f"{value + 0:.{digits}g}".replace("inf", "Inf")


def _even_breaks(x: Floats, count: float) -> Floats:
    finite = x[np.isfinite(x)]
    if not count >= 2 or len(finite) == 0 or finite.min() == finite.max():
        raise SpecError("cut() needs two or more intervals, and values that vary.", "Write cut(x, 3).")
    limits.COLUMNS.check(count)
    edges = np.linspace(finite.min(), finite.max(), int(count) + 1)
    edges[[0, -1]] += np.ptp(finite) / 1000 * np.array([-1, 1])
    return edges


@function("as.numeric")
def as_numeric(x: Column) -> Numbers:
    """A factor gives its codes from 1, as in R. Text gives the numbers it spells, and NA where it spells none."""
    if isinstance(x, Numbers):
        return Numbers(x.values)
    values = [_number(level) for level in x.levels] if x.kind == "text" else range(1, len(x.levels) + 1)
    return Numbers(np.array([*values, np.nan])[x.codes])


def _number(text: str) -> float:
    try:
        return float(text.replace("_", "?"))
    except ValueError:
        return np.nan
