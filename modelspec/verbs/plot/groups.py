"""A number by groups: boxes, or the values themselves with the centre that the method compares."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modelspec.arrays import Floats
from modelspec.design.frame import Frame, Variable
from modelspec.methods.subjects import within_factors
from modelspec.numerics import location
from modelspec.numerics.order import cut_from, sort_within, trim
from modelspec.numerics.sorted_description import sort_weighted
from modelspec.numerics.tails import t_critical
from modelspec.planner.analysis import Analysis
from modelspec.planner.plan import Plan
from modelspec.render.plots.charts import COLOURS, Axis, Chart, Panel, forest
from modelspec.render.plots.marks import ALERT, INK, MUTED, Bars, Boxes, Intervals, Line, Mark, Points, Rule, points
from modelspec.verbs.plot import distributions
from modelspec.verbs.plot.parts import (
    Sheet,
    Values,
    axis_of,
    dodged,
    each_stratum,
    facets,
    interval,
    into_strata,
    mass_of,
    name_of,
    response,
    scattered,
)

_MOST_GROUPS = 40
_MOST_DOTS = 300  # in one group; a larger one shows as its box


class Centre(NamedTuple):
    """What a method compares. `of` gives a group's estimate and the ends of its interval."""

    label: str
    of: Callable[[Values], Floats]
    trimmed: float = 0.0


def centre_of(plan: Plan) -> Centre | None:
    """None for methods on ranks, medians and spreads, whose picture is the box."""
    given = plan.arguments
    if "bend" in given:
        return Centre("M-estimate", lambda values: _m_estimate(values, given["bend"]))
    if "trim" not in given and not plan.method.name.endswith(("_t", "_z", "_anova")):
        return None
    share = given.get("trim", 0.0)
    name = f"{100 * share:g}% trimmed mean" if share else "mean"
    return Centre(f"{name}, with its {interval(plan.level)}", lambda values: _mean(values, share, plan.level), share)


def _mean(values: Values, share: float, level: float) -> Floats:
    """With Student's interval, or Tukey and McLaughlin's."""
    found = trim(values.sorted, share)
    margin = t_critical(found.kept - 1, level) * found.se(share)
    return np.ravel([found.mean, found.mean - margin, found.mean + margin])


def _m_estimate(values: Values, bend: float) -> Floats:
    x = values.sorted.by_cell()[0]
    return np.array([location.one_step(x, np.arange(len(x))[None], bend)[0], np.nan, np.nan])


class _Cell(NamedTuple):
    at: float
    values: Values


def _arranged(frame: Frame) -> Frame:
    """The predictor for the axis, then one for colour; the others get panels. What is repeated goes on the axis."""
    repeated = within_factors(frame) if "id" in frame.extras else ()
    order = sorted(enumerate(frame.predictors), key=lambda each: (each[0] not in repeated, -len(each[1].levels)))
    ranked = [variable for _, variable in order]
    kept = ranked[:1] + [each for each in ranked[1:] if len(each.levels) <= COLOURS][:1]
    moved = [each for each in ranked if not any(each is other for other in kept)]
    return replace(into_strata(frame, moved), predictors=tuple(kept))


def _series(part: Frame, room: float) -> Iterator[tuple[int, str, list[_Cell]]]:
    """Each colour's tone, label and cells."""
    across, hue = (*part.predictors, None, None)[:2]
    levels = hue.levels if hue else ("",)
    places = across.codes if across else np.zeros(part.size, dtype=np.intp)
    for tone, label in enumerate(levels):
        own = hue.codes == tone if hue else np.ones(part.size, dtype=bool)
        present = np.flatnonzero(np.bincount(places[own])).tolist()
        cells = [
            _Cell(at + dodged(tone, len(levels), room), Values.of(part.take(own & (places == at)))) for at in present
        ]
        if cells:
            yield tone, label, cells


def _boxes(cells: list[_Cell], width: float, outliers: bool, tone: int, label: str) -> list[Mark]:
    """Tukey's: whiskers reach the last value within 1.5 box lengths."""
    five, beyond = [], []
    for at, values in cells:
        (first, median, third), x = values.quantile(0.25, 0.5, 0.75), values.sample.values
        inside = (x >= first - 1.5 * (third - first)) & (x <= third + 1.5 * (third - first))
        five.append([x[inside].min(initial=first), first, median, third, x[inside].max(initial=third)])
        beyond.append([np.full((~inside).sum(), at), x[~inside]])
    boxes = Boxes(np.array([cell.at for cell in cells]), np.transpose(five), width, tone=tone, label=label)
    far = points(*np.concatenate(beyond, axis=1), tone=tone)
    return [boxes, replace(far, mass=None, crowd=False)] if outliers else [boxes]


def _dots(cells: list[_Cell], width: float, share: float, tone: int, label: str) -> list[Mark]:
    across, up, cut = [], [], []
    for at, values in cells:
        x = values.sorted.by_cell()[0]
        across.append(at + width * scattered(x) * min(1, (len(x) - 1) / 25) ** 0.5)
        up.append(x)
        cut.append(np.minimum(np.arange(len(x)), np.arange(len(x))[::-1]) < cut_from(len(x), share))
    x, y, out = np.concatenate(across), np.concatenate(up), np.concatenate(cut)
    trimmed = Points(x[out], y[out], crossed=True, tone=MUTED if label else ALERT, label="trimmed")
    return [Points(x[~out], y[~out], pale=True, tone=tone, label=label), *[trimmed] * bool(out.any())]


def _subjects(part: Frame, room: float) -> list[Mark]:
    """A line for each subject, across what is repeated."""
    across, hue = (*part.predictors, None)[:2]
    assert across
    marks: list[Mark] = []
    for tone in range(len(hue.levels) if hue else 1):
        rows = np.flatnonzero(hue.codes == tone) if hue else np.arange(part.size)
        subject = part.extras["id"][0].codes
        rows = rows[np.lexsort([across.codes[rows], subject[rows]])]
        ends = np.flatnonzero(np.diff(subject[rows])) + 1
        x = across.codes[rows] + (dodged(tone, len(hue.levels), room) if hue else 0.0)
        x, y = (np.insert(each, ends, np.nan) for each in (x, part.y[rows]))
        marks.append(Line(x, y, "faint", tone=tone if hue else MUTED))
    return marks


def _panel(title: str, part: Frame, style: str, centre: Centre | None, small: bool) -> Panel:
    coloured, repeated = len(part.predictors) > 1, "id" in part.extras and bool(part.predictors)
    dotted = style == "scatter" and small
    room = (0.25 if repeated else 0.55) if dotted and centre else 0.8
    width = 0.88 * room / len(part.predictors[1].levels) if coloured else 0.5
    marks = _subjects(part, room) if dotted and repeated else []
    for tone, label, cells in _series(part, room):
        if style != "bar" and not (dotted and centre):
            marks += _boxes(cells, width, not dotted, tone, label)
        if dotted and not (repeated and coloured and centre and not centre.trimmed):
            marks += _dots(cells, 0 if repeated else 0.7 * width, centre.trimmed if centre else 0, tone, label)
        if centre:
            at, found = np.array([cell.at for cell in cells]), np.transpose([centre.of(each) for _, each in cells])
            if style == "bar":
                marks.append(Bars(at, found[0], width * 1.1, tone=tone, label=label, pale=True))
            joined = style != "bar" and (coloured or repeated)
            ink, key = (tone, label) if joined and coloured else (INK, "")
            marks.append(Intervals(at, found[0], found[1], found[2], joined=joined, tone=ink, label=key))
    across = axis_of(part.predictors[0]) if part.predictors else Axis(levels=("",))
    return Panel(marks, across, axis_of(response(part)), title)


def chart(frame: Frame, style: str, sheet: Sheet, centre: Centre | None = None) -> Chart:
    """`style` is box, scatter or bar."""
    name, by = name_of(response(frame)), " and ".join(map(name_of, frame.predictors))
    words = {"box": "Box plot of", "scatter": "Values of", "bar": "Bar chart of"}[style]
    described = f"{words} {name}{by and f' by {by}'}{each_stratum(frame)}"
    frame = _arranged(frame)
    parts = list(facets(frame, sheet))
    if frame.predictors and len(frame.predictors[0].levels) > _MOST_GROUPS:
        return Chart(f"Median and quartiles of {name} by {by}", [_ranked(title, part) for _, title, part in parts])
    small = frame.weights is None and all(_largest(part) <= _MOST_DOTS for *_, part in parts)
    if centre:
        sheet.captions.append(f"{'Bars show' if style == 'bar' else 'The large point is'} each group's {centre.label}.")
        described += f", and each group's {centre.label}"
    if style == "box" or (style == "scatter" and not (small and centre)):
        sheet.captions.append("Boxes show the quartiles; whiskers reach the last value within 1.5 box lengths.")
    if style == "scatter" and small and "id" in frame.extras:
        sheet.captions.append("A faint line joins the values of one subject.")
    panels = [_panel(title, part, style, centre, small) for _, title, part in parts]
    return Chart(described, panels, legend=name_of(frame.predictors[1]) if len(frame.predictors) > 1 else "")


def _largest(part: Frame) -> float:
    cells = np.zeros(part.size, dtype=np.intp)
    for each in part.predictors:
        cells = cells * len(each.levels) + each.codes
    return float(np.bincount(cells, part.counts).max())


def _ranked(title: str, part: Frame) -> Panel:
    by: Variable = part.predictors[0]
    n = np.bincount(by.codes, part.counts, len(by.levels)).astype(float)
    order = sort_within(part.y, by.codes, (len(n), 1), part.counts)
    if part.weights is not None:
        order = sort_weighted(part.y, by.codes, n, mass_of(part))
    median, first, third = order.quantile(np.reshape([0.5, 0.25, 0.75], (3, 1, 1)))[:, n > 0, 0]
    axis = replace(axis_of(response(part)), label=f"{name_of(response(part))}: median and quartiles")
    panel = forest([level for level, size in zip(by.levels, n, strict=True) if size], median, first, third, axis)
    return replace(panel, y=replace(panel.y, label=name_of(by) + ", ranked" * (not panel.y.levels)), title=title)


def one_sample(analysis: Analysis, sheet: Sheet) -> Chart:
    """A histogram, with the method's estimate and interval above it."""
    plan, table = analysis.plan, analysis.output.table("estimates")
    parts = list(facets(plan.frame, sheet))
    found = [distributions.Batch(title, axis_of(response(part)), [("", Values.of(part))]) for _, title, part in parts]
    chart = distributions.chart("histogram", found, sheet)
    if table is None or table.hypothesis is None or table.hypothesis.quantity == "variance":
        return chart
    quantity, null = table.hypothesis
    tested = "null" in plan.options or "id" in plan.frame.extras
    top = max(mark.height.max() for panel in chart.panels for mark in panel.marks if isinstance(mark, Bars))
    panels = []
    for (s, _, _), panel in zip(parts, chart.panels, strict=True):
        rows = slice(None) if table.stratum is None else table.stratum == s
        estimate, lower, upper = (np.asarray(table.columns[name])[rows] for name in ("estimate", "lower", "upper"))
        marks = [*panel.marks, Intervals(np.full(len(estimate), 1.08 * top), estimate, lower, upper, True, tone=INK)]
        panels.append(replace(panel, marks=marks + [Rule(null, vertical=True, tone=INK)] * tested))
    said = f"the {quantity}, with its {interval(plan.level, plan.side)}"
    sheet.captions.append(f"Above the bars is {said}{'; the dashed line is the null value' * tested}.")
    return replace(chart, description=f"{chart.description}, and {said}", panels=panels)
