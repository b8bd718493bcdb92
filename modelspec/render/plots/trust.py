"""The pictures of `simulate` and `sensitivity`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from modelspec.arrays import Floats, Mask
from modelspec.render.plots.charts import Axis, Chart, Panel, forest
from modelspec.render.plots.marks import ALERT, INK, MUTED, Bars, Intervals, Line, Points, Rule
from modelspec.results.blocks import Output, Table

_INTERVALS = 100  # that are drawn
_MOST_STUDIES, _MOST_TERMS = 4, 12


class Sampled(NamedTuple):
    """One term's estimates and intervals in samples of one size; or, with no truth, one test's p-values."""

    term: str
    title: str
    values: Floats
    truth: float = np.nan
    lower: Floats = np.zeros(0)
    upper: Floats = np.zeros(0)
    missed: Mask = np.zeros(0, dtype=bool)


def simulation_chart(studies: Sequence[Sampled], level: float) -> Chart:
    shown = studies[:_MOST_STUDIES]
    rest = f" These are the first {len(shown)} of {len(studies):,}." * (len(studies) > len(shown))
    if np.isnan([each.truth for each in shown]).all():
        caption = f"Where a test has nothing to find, its p-values lie evenly, along the dashed line.{rest}"
        return Chart("Histograms of simulated p-values", [_p_values(each) for each in shown], caption=caption)
    panels = [panel for each in shown for panel in (_distribution(each), _intervals(each, level))]
    caption = f"Dashed: the truth. Curve: the normal with the estimates' mean and SD. Red: intervals that miss.{rest}"
    description = "The sampling distribution against the normal curve, and the first intervals against the truth"
    return Chart(description, panels, columns=2, caption=caption)


def _histogram(values: Floats, edges: Floats) -> Bars:
    width = edges[1] - edges[0]
    return Bars(edges[1:] - width / 2, np.histogram(values, edges)[0] / max(len(values), 1) / width, width, pale=True)


def _edges(values: Floats) -> Floats:
    """Over all but the farthest values. Where estimates lie on a lattice, each bar spans as many of its points."""
    low, high = np.quantile(values, [0.001, 0.999], method="nearest")
    gaps = np.diff(np.unique(values[(values >= low) & (values <= high)]))
    gaps = gaps[gaps > 1e-9 * (high - low)]
    step = gaps.min() if len(gaps) else abs(low) / 10 or 1
    width = step * max(1, np.ceil((high - low) / step / np.clip(np.sqrt(len(values)) / 2, 10, 50)))
    return low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)  # type: ignore[no-any-return]


def _distribution(study: Sampled) -> Panel:
    values = study.values[np.isfinite(study.values)]
    marks: list[Any] = [_histogram(values, edges := _edges(values))] if len(values) else []
    if len(values) and (sd := values.std()) > 0:
        x = np.linspace(min(edges[0], values.mean() - 3 * sd), max(edges[-1], values.mean() + 3 * sd), 200)
        z = (x - values.mean()) / sd
        marks.append(Line(x, np.exp(-z * z / 2) / sd / np.sqrt(2 * np.pi), tone=INK))
    marks.append(Rule(study.truth, vertical=True, tone=INK))
    return Panel(marks, Axis(f"Estimate of {study.term}"), Axis("Density", free=True), study.title)


def _intervals(study: Sampled, level: float) -> Panel:
    known = np.flatnonzero(~np.isnan(study.lower) & ~np.isnan(study.upper))
    first = known[:_INTERVALS][np.argsort(study.values[known[:_INTERVALS]], kind="stable")]
    at, missed = np.arange(1.0, len(first) + 1), study.missed[first]
    values, lower, upper = study.values[first], study.lower[first], study.upper[first]
    marks: list[Any] = [Intervals(at, values, lower, upper, tone=MUTED)] if len(first) else []
    if missed.any():
        finite = np.array([values, lower, upper])[np.isfinite([values, lower, upper])]
        ends = np.column_stack([lower, upper, at * np.nan])[missed].clip(finite.min(), finite.max())
        marks.append(Line(np.repeat(at[missed], 3), ends.ravel(), tone=ALERT))
    title = f"Coverage {1 - study.missed[known].mean():.1%} (nominal {100 * level:g}%)" if len(known) else ""
    across = Axis(f"The first {len(first)} samples, by estimate", "whole")
    return Panel([*marks, Rule(study.truth, tone=INK)], across, Axis(study.term), title or "No intervals")


def _p_values(study: Sampled) -> Panel:
    bars = _histogram(study.values[~np.isnan(study.values)], np.linspace(0, 1, 21))
    return Panel([bars, Rule(1, tone=INK)], Axis(f"p-value of {study.term}"), Axis("Density"), study.title)


def sensitivity_chart(output: Output) -> Chart:
    """A forest of the principles for each term; their p-values, for a test that has no estimate."""
    panels = [
        draw(title, columns, output.level)
        for name, draw in (("tests", _tests), ("comparison", _estimates))
        for title, columns in _by_term(output, output.table(name)).items()
    ]
    caption = f"Each method's estimate with its {100 * output.level:g}% interval." * bool(output.table("comparison"))
    caption += f" Tests reject to the left of {1 - output.level:g}." * bool(output.table("tests"))
    caption += f" These are the first {_MOST_TERMS} of {len(panels):,}." * (len(panels) > _MOST_TERMS)
    shown = panels[:_MOST_TERMS]
    return Chart("A forest plot of one question under each method", shown, min(len(shown), 2), caption=caption.strip())


def _by_term(output: Output, table: Table | None) -> dict[str, dict[str, Any]]:
    if table is None:
        return {}
    titles = np.asarray(table.columns["term"], dtype=object)
    if output.strata and table.stratum is not None:
        titles = titles + [f", {output.strata.label(s)}" for s in table.stratum.tolist()]
    columns = {name: np.asarray(column) for name, column in table.columns.items()}
    return {title: {name: c[titles == title] for name, c in columns.items()} for title in dict.fromkeys(titles)}


def _estimates(title: str, columns: Mapping[str, Any], level: float) -> Panel:
    ends, ratio = [columns[name] for name in ("estimate", "lower", "upper")], columns["term"][0].endswith(" ratio")
    axis = Axis("Estimate", "log" if ratio and (ends[1] > 0).all() else "linear", free=True)
    return forest(columns["principle"].tolist(), *ends, axis, columns["null"][0], title)  # type: ignore[call-arg]


def _tests(title: str, columns: Mapping[str, Any], level: float) -> Panel:
    p = np.maximum(columns["p"], 1e-300)
    marks = [Rule(1 - level, vertical=True, tone=MUTED), Points(p, np.arange(len(p), dtype=float))]
    return Panel(marks, Axis("p-value", "log", free=True), Axis(levels=tuple(columns["principle"].tolist())), title)
