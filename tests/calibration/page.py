"""The study's tables, as Markdown."""

from itertools import groupby
from math import isnan, sqrt

from tests.calibration.populations import KINDS

START, END = "<!-- generated: start -->", "<!-- generated: end -->"


def _table(head, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def _options(route):
    return f"`{route.options}`" if route.options else "default"


def _rates(cell):
    return " / ".join("-" if isnan(rate) else f"{100 * rate:.1f}" for rate in (cell.coverage, cell.error))


def _marked(cell):
    return f"**{_rates(cell)}**" if cell.is_short else f"*{_rates(cell)}*" if cell.is_wide else _rates(cell)


def _section(title, cells):
    rows = []
    for (route, n), own in groupby(cells, lambda cell: (cell.route, cell.n)):
        texts, error = {cell.kind: _marked(cell) for cell in own}, 100 * sqrt(0.95 * 0.05 / route.samples(n))
        rows.append([_options(route), str(n), *(texts.get(kind, "") for kind in KINDS), f"{error:.1f}"])
    return f"### {title}: `{cells[0].route.formula}`\n\n" + _table(["options", "n", *KINDS, "MC"], rows)


def _shortfall(cell):
    pointer = f"`{cell.pointer}`" if "=" in cell.pointer else cell.pointer
    shares = ("" if isnan(share) else f"{share:.0%}" for share in (cell.noted, cell.noted_misses, cell.false_alarms))
    return [cell.route.section, _options(cell.route), cell.kind, str(cell.n), _rates(cell), *shares, pointer]


def tables(cells):
    short, wide = [cell for cell in cells if cell.is_short], sum(cell.is_wide for cell in cells)
    head = [
        "design",
        "options",
        "data",
        "n",
        "coverage / type I",
        "noted",
        "in misses",
        "on normal",
        "the note points to",
    ]
    parts = [
        "## Every shortfall",
        f"Of {len(cells)} cells, {len(short)} fall short and {wide} cover more than 98%.",
        _table(head, map(_shortfall, short)),
        "## All results",
        *(_section(title, list(own)) for title, own in groupby(cells, lambda cell: cell.route.section)),
    ]
    return "\n\n".join(parts)


def rewritten(page, cells):
    return f"{page.partition(START)[0]}{START}\n\n{tables(cells)}\n\n{END}{page.partition(END)[2]}"
