"""Forest plots of a result's estimates. Ratios go on a log axis."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modelspec.errors import listing
from modelspec.render.apa import RATIOS
from modelspec.render.plots.charts import Axis, Chart, Panel, forest
from modelspec.results.blocks import Output, Table
from modelspec.verbs.plot.parts import Sheet, interval

_COLUMNS = ("estimate", "lower", "upper")
_NOT_LABELS = ("term", "family", "first", "second", "model")
_LEVELS = ("means", "predict", "fit", "goodness_of_fit", "one_variance")  # whose estimates have no null value


class _Scale(NamedTuple):
    label: str
    null: float | None
    log: bool = False


def table_of(output: Output) -> Table | None:
    """A GLM's estimates are shown as ratios."""
    table = output.table("ratios") if output.method not in ("means", "margins") else None
    table = table or output.table("estimates")
    return table if table and "estimate" in table.columns else None


def _scale(output: Output, table: Table, term: str, untested: bool) -> _Scale:
    if table.name == "ratios":
        return _Scale(table.headers.get("estimate", "Ratio"), 1, True)
    if output.method == "two_proportions":
        return _Scale("Ratio", 1, True) if term in RATIOS else _Scale("Risk difference", 0)
    if table.hypothesis:
        quantity, null = table.hypothesis
        label = quantity.split(" (")[0]
        return _Scale(label[0].upper() + label[1:], None if untested else null, quantity.startswith("ratio"))
    label = {"Coefficients": "Coefficient", "Marginal means": "Marginal mean"}.get(table.title, "Estimate")
    return _Scale(label, None if output.method in _LEVELS else 0)


def _labels(table: Table) -> list[str]:
    """The term, and whatever else tells rows apart."""
    columns = table.columns
    before = list(columns)[: list(columns).index("estimate")]
    names = [name for name in before if name not in _NOT_LABELS]
    parts = [
        [f"{name} = {each if isinstance(each, str) else f'{each:.4g}'}" for each in columns[name]] for name in names
    ]
    return [", ".join(row) for row in zip(*([columns["term"]] if "term" in columns else []), *parts, strict=True)]


def chart(output: Output, sheet: Sheet, untested: bool = False) -> Chart:
    """With strata or several models, a panel for each term and a row for each of those. `untested` hides the null."""
    table = table_of(output)
    assert table
    terms = _labels(table)
    values = np.array([table.columns.get(name, np.full(len(table), np.nan)) for name in _COLUMNS], dtype=float)
    series = [str(each) for each in table.columns["model"]] if "model" in table.columns else None
    if output.strata and table.stratum is not None:
        series = [", ".join(output.strata.of(s).values()) for s in table.stratum.tolist()]
    heading = ", ".join(output.strata.names) if output.strata else ""
    slopes = [row for row, term in enumerate(terms) if "(Intercept)" not in term] or range(len(terms))
    scales = {term: _scale(output, table, term, untested) for term in set(terms)}
    groups: dict[tuple[str, _Scale], list[int]] = {}
    for row in slopes:
        groups.setdefault((terms[row] if series else "", scales[terms[row]]), []).append(row)

    places = {label: place for place, label in enumerate(dict.fromkeys(series or ()))}
    panels: list[Panel] = []
    for (title, scale), rows in sheet.first(list(groups.items()), 12, "terms"):
        axis = Axis(scale.label, "log" if scale.log else "linear", free=True)
        labels, own = [terms[row] for row in rows], values[:, rows]
        if series:  # every panel has every row
            labels, own = list(places), np.full((3, len(places)), np.nan)
            own[:, [places[series[row]] for row in rows]] = values[:, rows]
        panel = forest(labels, own[0], own[1], own[2], axis, scale.null, title)
        label = heading + ", ranked" * (not panel.y.levels) if heading else panel.y.label
        panels.append(replace(panel, y=replace(panel.y, label=label)))
    what = table.title or ("Estimates" if "model" in table.columns else output.title)
    side = "two_sided" if table.two_sided else output.alternative
    said = f"{what}, with {interval(output.level, side)}s" if "lower" in table.columns else what
    sheet.captions.append(f"{said}.")
    if np.isnan(values[0, slopes]).any():
        sheet.captions.append("A row without a point has no estimate.")
    described = f"Forest plot of {listing(dict.fromkeys(terms[row] for row in slopes), most=6)}. {said}"
    return Chart(described, panels, 0 if series else 1)
