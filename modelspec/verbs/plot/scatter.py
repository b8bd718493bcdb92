"""Variables against one another, with no model: a scatter plot, or a matrix of them."""

from dataclasses import replace

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.design.frame import Frame, Kind, Variable
from modelspec.render.plots.charts import COLOURS, Axis, Chart, Panel
from modelspec.render.plots.marks import ALERT, INK, MUTED, Line, Mark, Points, Tags, points
from modelspec.results.blocks import Output
from modelspec.verbs.plot import distributions
from modelspec.verbs.plot.parts import Sheet, Values, axis_of, each_stratum, facets, mass_of, name_of

_MOST_VARIABLES = 8
_SPAN = 2 / 3
SMOOTH = "The curve is a local linear smooth."


def smooth(cloud: Points, tone: int = ALERT) -> list[Mark]:
    """Cleveland's, with tricube weights on the nearest two thirds of the cases. It needs a few distinct x."""
    x, y, mass = cloud.x, cloud.y, np.ones(len(cloud.x)) if cloud.mass is None else cloud.mass
    if len(x) < 8 or len(np.unique(x.astype(np.float32))) < 5:
        return []
    # Only at values that occur, as in R: across a gap in the data a local line runs wild.
    ordered = np.sort(x)
    at, fitted = np.unique(ordered.take(ordered.searchsorted(np.linspace(x.min(), x.max(), 40)), mode="clip")), []
    for centre in at:
        gap = x - centre
        order = np.argsort(np.abs(gap))
        reach = np.abs(gap[order[np.searchsorted(mass[order].cumsum(), np.floor(_SPAN * mass.sum() + 1e-7))]])
        weights = mass * (1 - np.minimum(np.abs(gap) / reach, 1) ** 3) ** 3 if reach else mass * (gap == 0)
        weights = weights / weights.sum()
        middle = weights @ gap
        spread = weights @ (gap - middle) ** 2
        slope = weights @ ((gap - middle) * y) / spread if spread > (1e-3 * np.ptp(x)) ** 2 else 0
        fitted.append(weights @ y - slope * middle)
    return [Line(at, np.array(fitted), tone=tone)]


def scatter(frame: Frame, sheet: Sheet) -> Chart:
    """The second predictor against the first."""
    panels = []
    for _, title, part in facets(frame, sheet):
        x, y = part.predictors
        cloud = points(x.values, y.values, mass_of(part))
        curve = smooth(cloud) if x.kind is y.kind is Kind.NUMERIC else []
        sheet.captions += [SMOOTH] * len(curve)
        panels.append(Panel([cloud, *curve], axis_of(x), axis_of(y), title))
    across, up = map(name_of, frame.predictors)
    return Chart(f"Scatter plot of {up} against {across}{each_stratum(frame)}", panels)


def _numbers(variable: Variable) -> Floats:
    """Here rows may be incomplete."""
    return np.where(variable.column.missing(), np.nan, variable.values)


def pairs(frame: Frame, sheet: Sheet, output: Output | None = None) -> Chart:
    """Scatter plots below the diagonal and histograms on it. Above it are the spec's correlations, if it has them."""
    variables = sheet.first(frame.predictors, _MOST_VARIABLES, "variables")
    strata = frame.strata if frame.width <= COLOURS else None
    if frame.strata and not strata:
        sheet.captions.append(f"The {frame.width:,} strata are pooled.")
    labels = [", ".join(strata.of(s).values()) for s in range(frame.width)] if strata else [""]
    tones: Ints = frame.cells() if strata else np.zeros(frame.size, dtype=np.intp)
    columns, mass, hidden = [_numbers(each) for each in variables], mass_of(frame), Axis(scale="hidden")
    output = output if strata or not frame.strata else None
    panels = []
    for row, (up, y) in enumerate(zip(variables, columns, strict=True)):
        for place, (across, x) in enumerate(zip(variables, columns, strict=True)):
            if place == row:
                values = Values(x[~np.isnan(x)], mass[~np.isnan(x)])
                marks = []
                if values.n:
                    edges = distributions.breaks([values])
                    marks = [replace(distributions.bars(values, edges), tone=MUTED if strata else 0)]
                panels.append(Panel(marks, axis_of(across), replace(hidden, label=name_of(up) * (row == 0))))
            elif place > row and output:
                panels.append(Panel(_correlations(output, up, across, len(labels)), hidden, hidden))
            else:
                groups = [(tones == tone, tone, label) for tone, label in enumerate(labels)]
                clouds = [points(x[own], y[own], mass[own], tone=tone, label=label) for own, tone, label in groups]
                panels.append(
                    Panel(clouds * (place < row), *((axis_of(across), axis_of(up)), (hidden, hidden))[place > row])
                )
    if output:
        sheet.captions.append(f"Above the diagonal: {output.title}.")
    described = f"Scatter plot of each pair of {', '.join(map(name_of, variables))}"
    return Chart(described, panels, len(variables), ", ".join(strata.names) if strata else "", square=True)


def _correlations(output: Output, first: Variable, second: Variable, count: int) -> list[Mark]:
    table = output.table("estimates")
    assert table
    marks: list[Mark] = []
    for row in np.flatnonzero(np.asarray(table.columns["term"]) == f"{first.label}, {second.label}"):
        r, tone = table.columns["estimate"][row], 0 if table.stratum is None else table.stratum[row]
        text = "NA" if r != r else f"{r:z.2f}".replace("-", "−")
        up = 0.5 - (tone - (count - 1) / 2) * min(0.2, 0.9 / count)
        marks.append(Tags(np.array([0.5]), np.array([up]), [text], centred=True, tone=tone if count > 1 else INK))
    return marks
