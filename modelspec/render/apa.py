"""Numbers in APA style, and one estimate out of a result."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from modelspec.errors import SpecError, listing, suggest
from modelspec.render.numbers import is_number, number, percent
from modelspec.results.blocks import VOCABULARY, Output, Table
from modelspec.results.export import cells

Row = Mapping[str, Any]
RATIOS = ("risk ratio", "odds ratio")  # the terms that follow a difference of two proportions
_SYMBOLS = {
    "cohen's d": "d",
    "eta squared": "η²",
    "partial eta squared": "partial η²",
    "cramer's v": "Cramér's V",
    "epsilon squared": "ε²",
    "cohen's h": "h",
    "cohen's w": "w",
}
# APA drops the leading zero of what cannot exceed 1.
BOUNDED = re.compile(
    r"correlation|\b(rho|tau)\b|proportion|share|[ηεR]²|Cram.r's V|Kendall's W|rank-biserial|^P\(", re.I
)


def figure(value: float, bounded: bool = False, size: float = 0) -> str:
    """Two decimals, or as many more as show two digits of the value, or of the `size` of its interval."""
    if not math.isfinite(value):
        return "NA" if math.isnan(value) else "∞" if value > 0 else "−∞"
    size = size or abs(value)
    decimals = min(max(2, 1 - math.floor(math.log10(size))) if size else 2, 3 if bounded else 99)
    text = f"{value:z,.{decimals}f}" if decimals <= 6 else f"{value:.1e}"
    return (re.sub(r"^(-?)0\.", r"\1.", text) if bounded else text).replace("-", "−")


def p_text(p: float) -> str:
    return "p < .001" if p < 0.001 else "p > .999" if p > 0.9995 else f"p = {p:.3f}".replace("0.", ".")


@dataclass(frozen=True)
class Estimate:
    """One row of `estimates`, with NaN for what it lacks. It prints with its interval, and formats as its number."""

    term: str
    estimate: float = math.nan
    se: float = math.nan
    statistic: float = math.nan
    df: float = math.nan
    df2: float = math.nan
    p: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    level: float = 0.95
    bounded: bool = field(default=False, repr=False)

    def __str__(self) -> str:
        values = self.estimate, self.lower, self.upper
        size = min(max((abs(v) for v in values if math.isfinite(v)), default=0), self.upper - self.lower)
        point, lower, upper = (figure(value, self.bounded, size) for value in values)
        return point if math.isnan(self.lower) else f"{point}, {percent(self.level)}% CI [{lower}, {upper}]"

    def __format__(self, style: str) -> str:
        return format(self.estimate, style) if style else str(self)

    def __float__(self) -> float:
        return self.estimate


def rows_of(table: Table | None, stratum: int | None = None) -> Iterator[Row]:
    """Without their undefined numbers. `stratum` chooses among the rows of a table that has strata."""
    if table is None:
        return
    places = range(len(table)) if stratum is None or table.stratum is None else (table.stratum == stratum).nonzero()[0]
    for place in places:
        row = {name: cells([column[place]])[0] for name, column in table.columns.items()}
        yield {name: cell for name, cell in row.items() if cell is not None and cell == cell}


def setting(row: Row) -> dict[str, str]:
    """The columns before the term, which say where an estimate was taken: at which values, or in which model."""
    return {name: _label(row[name]) for name in takewhile(lambda name: name not in VOCABULARY, row)}


def _label(value: Any) -> str:
    return str(value).upper() if isinstance(value, bool) else number(value, 7) if is_number(value) else str(value)


def symbol(term: str) -> str:
    return _SYMBOLS.get(term.casefold(), term)


def estimate_of(row: Row, table: Table, output: Output) -> Estimate:
    term = str(row.get("term", ""))
    named = table.hypothesis.quantity if table.hypothesis and "ratio" not in term else symbol(term)
    is_ours = table.hypothesis is not None or table.name == "effects" or named != term  # and not a user's column
    numbers = {name: float(row[name]) for name in VOCABULARY[1:] if is_number(row.get(name))}
    return Estimate(term, **numbers, level=output.level, bounded=is_ours and bool(BOUNDED.search(named)))


def find(output: Output, term: str | None, where: Mapping[str, object]) -> Estimate:
    """Among `estimates` and, for a named term, the differences and effect sizes."""
    wanted = {name: _label(cells([level])[0]) for name, level in where.items()}
    names = output.strata.names if output.strata else ()
    place = _stratum(output, {name: wanted.pop(name) for name in names if name in wanted})
    terms: dict[str, None] = {}
    for table in filter(None, map(output.table, ("estimates", "differences", "effects") if term else ("estimates",))):
        rows = list(rows_of(table, place))
        terms |= {repr(row["term"]): None for row in rows if "term" in row}
        slopes = [row for row in rows if row.get("term") != "(Intercept)"] or rows
        rows = [row for row in rows if row.get("term") == term] if term else slopes
        if len(chosen := [row for row in rows if wanted.items() <= setting(row).items()]) == 1:
            return estimate_of(chosen[0], table, output)
        if len({row.get("term") for row in rows}) == 1:
            raise SpecError("This does not name one estimate.", _choices([setting(row) for row in rows]))
    if not terms:
        raise SpecError("This result has no table of estimates.", "`result.tables` holds what it has.")
    cause = f"There is no estimate {term!r}." if term else "This result has several estimates."
    raise SpecError(cause, suggest(repr(term), terms) or f"Name one of {listing(terms, 'or', most=30)}.")


def _stratum(output: Output, wanted: Mapping[str, str]) -> int | None:
    if output.strata is None:
        return None
    strata = [output.strata.of(s) for s in range(len(output.strata))]
    if len(found := [s for s, levels in enumerate(strata) if wanted.items() <= levels.items()]) == 1:
        return found[0]
    raise SpecError("This does not name one stratum.", _choices(strata))


def _choices(places: list[dict[str, str]]) -> str:
    calls = [", ".join(f"{name}={level!r}" for name, level in levels.items()) for levels in places if levels]
    return f"Give {listing(calls, 'or', most=6)}." if calls else "Give its term alone."
