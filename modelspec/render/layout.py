"""The one layout pass: what is shown, in what order, and in what words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modelspec.errors import listing
from modelspec.render import grids, numbers
from modelspec.render.elements import Element, Fields, Grid, Heading, Lines, Listing, Notes
from modelspec.results.blocks import IN_FULL, Output, Table
from modelspec.results.export import cells, stratum_columns

_RELATIONS = {"two_sided": "not equal to", "less": "less than", "greater": "greater than"}


def lay_out(output: Output, console: bool = False) -> list[Element]:
    """On a `console` a single test takes the layout of R's `htest`; in a document it is a table like any other."""
    elements: list[Element] = [Heading(output.title), Fields(tuple(_fields(output)))] if output.title else []
    tables = [table for table in output.blocks if table.shown != () and len(table)]
    sizes, hidden = output.table("sizes"), []
    if output.strata and sizes and sizes.stratum is not None and len(output.strata) <= IN_FULL:
        for stratum, n in zip(sizes.stratum.tolist(), cells(sizes.columns["n"]), strict=True):
            elements.append(Heading(f"{output.strata.label(stratum)}  (n = {n:,.0f})", level=2))
            parts = [_within(table, stratum) for table in tables if table.stratum is not None]
            elements += [element for part in parts if len(part) for element in _show(part, output, console)]
        tables = [table for table in tables if table.stratum is None]
        elements += [Heading("All strata", level=2)] * bool(tables)
    elif output.strata and output.table("estimates"):
        hidden = [table.name for table in tables if not _is_main(table)]
        tables = [_with_sizes(table, sizes) for table in tables if table.name not in hidden]
    elements += [element for table in tables for element in _show(table, output, console)]
    if any(isinstance(each, Grid) and _is_starred(each) for each in elements):
        elements.append(Lines((numbers.LEGEND,), small=True))
    if hidden:
        elements.append(Lines((f"JSON and result.tables also hold each stratum's {listing(hidden)}.",), small=True))
    elements += [*map(Listing, output.listings.values()), *output.figures]
    return elements + [Notes(output.notes)] * bool(output.notes)


def _is_main(table: Table) -> bool:
    """What many strata still print: estimates and tests, and effect sizes and fit where they need no cutting short."""
    if table.name == "estimates" or table.stratum is None or "p" in table.columns:
        return True
    return table.name in ("effects", "ratios", "fit") and len(table) <= table.most_rows


def _fields(output: Output) -> Iterator[tuple[str, str]]:
    yield "Call", re.sub(r'"""[\s\S]*?"""', '"""..."""', output.spec)
    if output.why:
        yield "Why", output.why
    if output.n is not None:
        gaps = ", ".join(f"{name} {rows:,}" for name, rows in output.missing.items())
        dropped = f", {output.dropped:,} dropped" + f" (missing: {gaps})" * bool(gaps) if output.dropped else ""
        strata = f" in {count:,} {'stratum' if count == 1 else 'strata'}" if (count := len(output.strata or ())) else ""
        yield "Cases", f"{output.n:,} used{strata}{dropped}"
    yield from output.facts.items()


def _is_starred(grid: Grid) -> bool:
    return any(any(column) and set(column) <= {"***", "**", "*", ".", ""} for column in grid.columns[1:])


def _take(table: Table, rows: np.ndarray) -> Table:
    columns = {
        name: c[rows] if isinstance(c, np.ndarray) else [c[r] for r in rows] for name, c in table.columns.items()
    }
    return replace(table, columns=columns, stratum=None if table.stratum is None else table.stratum[rows])


def _within(table: Table, stratum: int) -> Table:
    return replace(_take(table, np.flatnonzero(table.stratum == stratum)), stratum=None)


def _with_sizes(table: Table, sizes: Table | None) -> Table:
    """Where a stratum has one estimate, its size takes the place of the term, which moves to the title."""
    if not sizes or table.name != "estimates" or len(table) != len(sizes) or "term" not in table.columns:
        return table
    what = table.hypothesis.quantity if table.hypothesis else table.columns["term"][0]
    if table.hypothesis and table.hypothesis.null:
        what += f", tested against {numbers.number(table.hypothesis.null, 7)}"
    columns = {"n": sizes.columns["n"], **{name: c for name, c in table.columns.items() if name != "term"}}
    return replace(table, columns=columns, title=what[:1].upper() + what[1:] if table.hypothesis else what)


def _show(table: Table, output: Output, console: bool) -> list[Element]:
    total = len(table)
    whole = table.matrix and table.stratum is None
    table = table if whole or total <= table.most_rows else _take(table, np.arange(table.most_rows * 5 // 6))
    columns = {name: cells(column) for name, column in table.columns.items()}
    if whole:
        return [grids.matrix(table, columns)]
    single = total == 1 and table.stratum is None
    if single and (table.lines or (table.hypothesis and console)):
        row = {name: column[0] for name, column in columns.items()}
        return [Lines(tuple(_sentences(table.lines, row) if table.lines else _htest(table, row, output)))]
    strata = {name: list(labels) for name, labels in stratum_columns(table, output.strata).items()}
    shown = {name: columns[name] for name in table.shown or columns if name in columns}
    if strata and total == len(table) > 1 and len(set(shown.get("term", ()))) == 1:  # said once, and not in every row
        term = shown.pop("term")[0]
        table = replace(table, title=f"{table.title}, {term}" if table.title else term)
    if single and table.hypothesis and not table.title:
        what = table.hypothesis.quantity.removesuffix(f" ({columns.get('term', [''])[0]})")
        table = replace(table, title=what[:1].upper() + what[1:])
    elements: list[Element] = [grids.grid(table, strata | shown, total, output, len(strata))]
    one_sided = output.alternative != "two_sided" and not table.two_sided and table.statistic != "F"
    if "p" in shown and (one_sided or (single and table.hypothesis)):
        elements.append(Lines((_alternative(table, output),)))
    return elements


def _sentences(templates: Sequence[str], row: Mapping[str, Any]) -> Iterator[str]:
    for template in templates:
        digits = 7 if template == "{value}" else 4
        names = re.findall(r"{(\w+)}", template)
        if digits == 7 or all(row[name] is not None and row[name] == row[name] for name in names):
            # Deviances and AICs are read by their differences.
            fine = {
                name: 1 + len(f"{row[name]:.0f}") for name in names if re.search("deviance|aic|bic|likelihood", name)
            }
            yield template.format_map(
                {n: grids.cell(row[n], n, max(5, fine[n]) if n in fine else digits) for n in names}
            )


def _alternative(table: Table, output: Output) -> str:
    quantity, null = table.hypothesis or ("value of each estimate", 0.0)
    relation = _RELATIONS["two_sided" if table.two_sided else output.alternative]
    return f"alternative hypothesis: true {quantity} is {relation} {numbers.number(null, 7)}"


def _htest(table: Table, row: Mapping[str, Any], output: Output) -> Iterator[str]:
    """The layout of R's `htest`, with the estimate and its standard error."""
    known = {name: value for name, value in row.items() if numbers.is_number(value) and value == value}
    names = {"statistic": table.statistic, "df": "num df" if "df2" in known else "df", "df2": "denom df"}
    parts = [f"{label} = {numbers.number(known[name], 5)}" for name, label in names.items() if name in known]
    if "p" in known:
        parts.append(f"p-value = {numbers.p_value(known['p'], 4)}".replace("= <", "< "))
    if parts:
        yield ", ".join(parts)
        yield _alternative(table, output)
    if "lower" in known and "upper" in known:
        yield f"{numbers.percent(output.level)} percent confidence interval:"
        yield " " + "  ".join(numbers.column([known["lower"], known["upper"]], 6))
    if "estimate" in known and table.hypothesis:
        se = f"  (standard error {numbers.number(known['se'])})" if "se" in known else ""
        yield f"{table.hypothesis.quantity}:"
        yield f" {numbers.number(known['estimate'], 6)}{se}"
