"""Findings as APA-style text, from the column vocabulary alone, so that every method has a sentence."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from modelspec.errors import SpecError, listing, suggest
from modelspec.render.numbers import is_number, percent
from modelspec.results.blocks import VOCABULARY, Output, Table
from modelspec.results.export import cells

Row = Mapping[str, Any]
_MOST = 8  # estimates or tests in one sentence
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
_BOUNDED = re.compile(r"correlation|\brho\b|\btau\b|proportion|share|η²|Cram.r's V|R²|rank-biserial", re.IGNORECASE)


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


def _rows(table: Table | None, stratum: int | None = None) -> list[Row]:
    """Without their undefined numbers. `stratum` chooses among the rows of a table that has strata."""
    if table is None:
        return []
    places = range(len(table)) if stratum is None or table.stratum is None else (table.stratum == stratum).nonzero()[0]
    rows = ({name: cells([column[place]])[0] for name, column in table.columns.items()} for place in places)
    return [{name: cell for name, cell in row.items() if cell is not None and cell == cell} for row in rows]


def _estimate(row: Row, table: Table, output: Output) -> Estimate:
    term = str(row.get("term", ""))
    named = table.hypothesis.quantity if table.hypothesis and "ratio" not in term else _symbol(term)
    bounded = (table.hypothesis is not None or table.name == "effects" or named != term) and bool(
        _BOUNDED.search(named)
    )
    numbers = {name: float(row[name]) for name in VOCABULARY[1:] if is_number(row.get(name))}
    return Estimate(term, **numbers, level=output.level, bounded=bounded)


def find(output: Output, term: str | None, stratum: Mapping[str, object]) -> Estimate:
    """Among `estimates` and, for a named term, the effect sizes."""
    place = _stratum(output, stratum)
    tables = [table for table in map(output.table, ("estimates", "effects")[: 1 + bool(term)]) if table is not None]
    found = [_estimate(row, table, output) for table in tables for row in _rows(table, place)]
    chosen = [each for each in found if each.term == term] if term else [e for e in found if e.term != "(Intercept)"]
    if len(chosen := chosen or ([] if term else found)) == 1 or (term and chosen):
        return chosen[0]
    if not found:
        raise SpecError("This result has no table of estimates.", "`result.tables` holds what it has.")
    terms = [repr(each.term) for each in found]
    cause = f"There is no estimate {term!r}." if term else "This result has several estimates."
    raise SpecError(cause, suggest(repr(term), terms) or f"Name one of {listing(terms, 'or', most=30)}.")


def _stratum(output: Output, wanted: Mapping[str, object]) -> int | None:
    if output.strata is None and not wanted:
        return None
    labels = {name: str(level).upper() if isinstance(level, bool) else str(level) for name, level in wanted.items()}
    strata = [output.strata.of(s) for s in range(len(output.strata))] if output.strata else []
    if len(found := [s for s, levels in enumerate(strata) if labels.items() <= levels.items()]) == 1:
        return found[0]
    calls = (", ".join(f"{name}={level!r}" for name, level in levels.items()) for levels in strata)
    raise SpecError(
        "This does not name one stratum.", f"Give {listing(calls, 'or', most=6)}." if strata else "It has none."
    )


def _symbol(term: str) -> str:
    return _SYMBOLS.get(term.casefold(), term)


def _freedom(df: float) -> str:
    return "∞" if math.isinf(df) else f"{df:.2f}".removesuffix(".00")


def _test(row: Row, table: Table, output: Output) -> list[str]:
    """`t(55.31) = −1.92` and `p = .061`, as far as the row has them."""
    parts = []
    if "statistic" in row:
        symbol = "χ²" if re.search("(X|chi)-squared", table.statistic) else table.statistic.replace("-squared", "²")
        df = ", ".join(_freedom(row[name]) for name in ("df", "df2") if name in row)
        symbol = "statistic" if symbol == "Statistic" else symbol
        value = f"{row['statistic']:z.2f}".replace("-", "−")
        parts.append(f"{symbol}({df}) = {value}" if df and symbol != "z" else f"{symbol} = {value}")
    if "p" in row:
        one_sided = output.alternative != "two_sided" and not table.two_sided and table.name == "estimates"
        parts.append(p_text(row["p"]) + " (one-tailed)" * one_sided)
    return parts


def _effect(output: Output, stratum: int | None, source: str | None = None) -> list[str]:
    """The first effect size; in a factorial design, that of this term."""
    for row in _rows(table := output.table("effects"), stratum):
        if table and "estimate" in row and row.get("source", source) == source:
            name = _symbol(
                row["term"].removeprefix(f"{source} (").removesuffix(")") if "source" in row else row["term"]
            )
            return [f"{name} = {figure(row['estimate'], bool(_BOUNDED.search(name)))}"]
    return []


def _clauses(output: Output, stratum: int | None) -> Iterator[str]:
    tests, estimates, fit = (output.table(name) for name in ("tests", "estimates", "fit"))
    rows = [row for row in _rows(estimates, stratum) if "estimate" in row]
    omnibus = [row for row in _rows(tests, stratum) if "p" in row]
    one_comparison = rows and "p" in rows[0] and _is_one_comparison(rows)
    if tests and omnibus and not one_comparison:
        for row in omnibus[:_MOST]:
            effect = _effect(output, stratum, row.get("term")) if len(omnibus) == 1 or _has_sources(output) else []
            if len(rows) == 1 and estimates and "p" not in rows[0]:
                effect = [f"{_symbol(rows[0]['term'])} = {_estimate(rows[0], estimates, output)}"]
            about = (
                f"{'by' if re.search('squared|test|ratio', row['term']) else 'for'} {row['term']}"
                if "term" in row
                else "overall"
            )
            yield ", ".join([about, *_test(row, tests, output), *effect])
    elif estimates and rows:
        rows = [row for row in rows if not re.search(r"\(Intercept\)$|\w\|\w", str(row.get("term")))] or rows
        for place, row in enumerate(rows[:_MOST]):
            tested = _test(row, estimates, output) if place == 0 or not _is_one_comparison(rows) else []
            effect = _effect(output, stratum) if len(rows) == 1 else []
            value = f"{_subject(row, estimates, len(rows), fit is not None)} was {_estimate(row, estimates, output)}"
            yield ", ".join([value + _against(estimates) * (place == 0), *tested, *effect])
        for row in _rows(fit, stratum):
            explained = [f"R² = {figure(row['r_squared'], bounded=True)}"] if "r_squared" in row else []
            if fit and "p" in row:
                yield ", ".join(["for the model", *explained, *_test(row, fit, output)])
    else:
        yield from _other_clauses(output, stratum)


def _has_sources(output: Output) -> bool:
    return (effects := output.table("effects")) is not None and "source" in effects.columns


def _is_one_comparison(rows: Sequence[Row]) -> bool:
    """One difference, perhaps with its ratios, rather than the pairs of many groups."""
    return all(row.get("term") in ("risk ratio", "odds ratio") for row in rows[1:])


def _subject(row: Row, table: Table, count: int, is_model: bool) -> str:
    if "term" not in row:
        return "the estimate"
    term = str(row["term"])
    if is_model:
        return f"the coefficient of {term}"
    if table.hypothesis is None or (count > 1 and term.endswith("ratio")):
        return f"the {term}" if term.endswith("ratio") else f"the estimate for {term}"
    quantity = table.hypothesis.quantity
    if quantity in ("rho", "tau"):
        quantity = f"rank correlation ({quantity})"
    return f"the {quantity}" if term in quantity else f"the {quantity} of {term.replace(', ', ' and ')}"


def _against(table: Table) -> str:
    null = table.hypothesis.null if table.hypothesis else 0
    return f", tested against {null:g}".replace("-", "−") if null else ""


def _other_clauses(output: Output, stratum: int | None) -> Iterator[str]:
    """For a verb: its tests, or its means and SDs."""
    for table in output.blocks:
        for row in _rows(table, stratum)[:_MOST] if table.name != "strata" else ():
            label = ", ".join(cell for cell in row.values() if isinstance(cell, str))
            if "p" in row:
                yield ", ".join(filter(None, [label and f"for {label}", *_test(row, table, output)]))
            elif {"mean", "sd"} <= row.keys():
                yield f"for {label}, M = {figure(row['mean'])}, SD = {figure(row['sd'])}"


def sentence(output: Output) -> str:
    """It states what was found and claims no more: whether a p-value is small enough is for the author to say."""
    sizes, across = output.table("sizes"), output.table("strata")
    said: list[tuple[str, list[str]]] = []
    if output.strata is None or sizes is None or sizes.stratum is None:
        said.append(("", list(_clauses(output, None))))
    elif len(sizes) <= 4 or across is None:
        said += [
            (f"With {output.strata.label(s)}, ", list(_clauses(output, s))) for s in sizes.stratum.tolist()[:_MOST]
        ]
    if across and sizes:
        rows = [row for row in _rows(across) if "p" in row]
        rows = [row for row in rows if row["term"] != "(Intercept)"] or rows
        tests = [", ".join([f"for {row['term']}", *_test(row, across, output)]) for row in rows[:_MOST]]
        said.append((f"In the test of a difference between the {len(sizes):,} strata, ", tests))
    texts = [lead + "; ".join(clauses) for lead, clauses in said if clauses]
    if not texts:
        raise SpecError(f"`{output.method}` has no estimate or test to put in a sentence.", "Use its tables.")
    source = ", ".join([output.title, *[f"N = {output.n or 0:,}"] * (output.n is not None)])
    return ". ".join(text[0].upper() + text[1:] for text in texts) + f" ({source})."
