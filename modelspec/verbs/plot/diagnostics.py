"""The four diagnostic plots of a regression, as R's `plot.lm` has them, and their like for a robust fit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.design.scope import generator
from modelspec.errors import DataError
from modelspec.methods.models.influence import influence
from modelspec.methods.models.model import Model
from modelspec.methods.robust_regression.leverage import RESIDUAL_CUTOFF, Leverage
from modelspec.methods.robust_regression.shape import RobustRegression
from modelspec.numerics.location import MAD_TO_SD
from modelspec.numerics.moments import NOISE
from modelspec.render.plots.charts import Axis, Chart, Panel
from modelspec.render.plots.marks import ALERT, INK, MUTED, Line, Mark, Points, Rule, Tags, points
from modelspec.verbs.models.fitted import Fitted
from modelspec.verbs.plot import distributions
from modelspec.verbs.plot.parts import PANELS, Sheet, Values, each_stratum, facets
from modelspec.verbs.plot.scatter import SMOOTH, smooth

MOST_STRATA = 4
_NAMED = 3  # rows in each panel


def models(fitted: Fitted, sheet: Sheet, most: int = PANELS) -> Iterator[tuple[str, Model]]:
    """Of the strata that get a panel, with their labels."""
    sheet.notes += fitted.notes
    sheet.notes += [note for note in fitted.analysis.output.notes if note.startswith("Not fitted")]
    for _, label, part in facets(fitted.frame, sheet, most, fitted.analysis.stack.n > 0):
        yield label, fitted.model(part, label)


def kept_share(fitted: Fitted, model: Model) -> Floats:
    """Of each row, how much the fit used. A searched fit may keep some of several equal rows, and trim the rest."""
    if model.robustness is None:
        return np.ones(model.frame.size)
    return np.asarray(model.robustness if fitted.plan.method.boot else model.robustness > 0, dtype=float)


def marked(
    x: Floats, y: Floats, mass: Floats, kept: Floats, tone: int = 0, label: str = "", pale: bool = False
) -> list[Points]:
    """The points, and as crosses those that were trimmed."""
    if (kept == 1).all():
        return [points(x, y, mass, pale=pale, tone=tone, label=label)]
    trimmed = points(x, y, mass * (1 - kept), crossed=True, tone=MUTED if label else ALERT, label="trimmed")
    return [points(x, y, mass * kept, pale=pale, tone=tone, label=label or "kept"), trimmed]


def _is_exact(model: Model) -> bool:
    return bool((np.abs(model.residuals) <= 10 * NOISE * np.abs(model.y).max()).all()) or model.df_residual < 1


def _inexact(fitted: Fitted, sheet: Sheet, most: int) -> list[tuple[str, Model]]:
    found = list(models(fitted, sheet, most))
    sheet.notes += [f"The fit is exact in {label}, so it has no panel." for label, each in found if _is_exact(each)]
    if not (found := [(label, model) for label, model in found if not _is_exact(model)]):
        cause = "The model passes through every row, so it has no residuals to look at."
        raise DataError(cause, "kind=scatter shows the data with the fit.")
    return found


def residuals(fitted: Fitted, kind: str, sheet: Sheet) -> Chart:
    """Their distribution."""
    axis = Axis("Deviance residual" if fitted.first.kind == "glm" else _residual(fitted.first))
    found = [
        distributions.Batch(label, axis, [("", Values(model.deviance_residuals, model.frame.counts))])
        for label, model in _inexact(fitted, sheet, PANELS)
    ]
    return distributions.chart(kind, found, sheet)


def _residual(model: Model) -> str:
    if model.kind == "glm":
        return "Pearson residual"
    return "Residual" if model.frame.weights is None else "Weighted residual"


def chart(fitted: Fitted, sheet: Sheet) -> Chart:
    found = _inexact(fitted, sheet, MOST_STRATA)
    columns = [_four(fitted, model, label) for label, model in found]
    panels = [replace(each, y=replace(each.y, free=True)) for each in columns[0]]
    if fitted.frame.strata:  # a column for each
        panels = [
            replace(four[row], title=label * (row == 0))
            for row in range(4)
            for (label, _), four in zip(found, columns, strict=True)
        ]
    robust = fitted.first.kind == "robust"
    last = "robust distance" if robust else "leverage"
    lines = (
        f"±{RESIDUAL_CUTOFF} scales and the 97.5% distance" if robust else "Cook's distances of 0.5 and 1, if in range"
    )
    sheet.captions += [SMOOTH, f"Numbers are rows of the table. Against {last}, dashes mark {lines}."]
    described = (
        f"Diagnostics of {fitted.plan.formula.label}: residuals against fitted values, a normal quantile plot, "
        f"spread against fitted values, and residuals against {last}{each_stratum(fitted.frame)}"
    )
    return Chart(described, panels, len(found) if fitted.frame.strata else 2)


def _tags(model: Model, x: Floats, y: Floats, size: Floats) -> Tags:
    """The rows with the largest `size`, but for those that would be written over another."""
    size = np.where(np.isfinite(x + y + size), size, -1)
    largest = np.argpartition(-size, min(_NAMED, len(size)) - 1)[:_NAMED]
    rows: list[int] = []
    near = (
        [share * (np.nanmax(each) - np.nanmin(each)) for share, each in ((0.35, x), (0.05, y))]
        if size.max() > 0
        else []
    )
    for row in sorted(largest.tolist(), key=lambda row: -size[row]):
        if size[row] > 0 and all(
            abs(x[row] - x[other]) > near[0] or abs(y[row] - y[other]) > near[1] for other in rows
        ):
            rows.append(row)
    return Tags(x[rows], y[rows], [str(row + 1) for row in model.frame.rows[rows]])


def _four(fitted: Fitted, model: Model, label: str) -> list[Panel]:
    glm, robust = model.kind == "glm", model.kind == "robust"
    mass = np.ones(model.frame.size) if model.frame.counts is None else model.frame.counts
    kept = kept_share(fitted, model)
    eta, raw = model.linear_predictor(), model.pearson_residuals

    def cloud(x: Floats, y: Floats, size: Floats, curve: bool = True) -> list[Mark]:
        drawn = marked(x, y, mass, kept)
        line = smooth(drawn[0], INK if robust else ALERT) if curve else []
        return [*drawn, *line, _tags(model, x, y, size)]

    if robust:
        scale = np.sqrt(model.dispersion) if model.dispersion > 0 else MAD_TO_SD * np.median(np.abs(raw))
        standard = ordered = raw / (scale or np.abs(raw).mean())
        leverage = Leverage.of(RobustRegression.of(model.frame), generator(model.frame.scope.seed, label))
        last = outlier_map(cloud(leverage.distances, standard, np.abs(standard), curve=False), leverage.cutoff())
    else:
        measures = influence(model)
        hat, ordered = measures["leverage"], measures["standardized"]
        standard = raw / np.sqrt(model.dispersion * np.where(hat < 1, 1 - hat, np.nan))
        marks = [Rule(0, tone=MUTED), *cloud(hat, standard, measures["cooks_d"], curve=False)]
        marks += _cooks_contours(hat, standard, model.rank)
        last = Panel(marks, Axis("Leverage", limits=(0, None)), Axis("Standardized residual"), "Residuals and leverage")

    across = Axis("Linear predictor" if glm else "Fitted value")
    root, size = np.sqrt(np.abs(standard)), np.abs(standard)
    panels = [
        Panel(
            [Rule(0, tone=MUTED), *cloud(eta, raw, np.abs(raw))], across, Axis(_residual(model)), "Residuals and fit"
        ),
        _quantiles(model, ordered, half=glm),
        Panel(cloud(eta, root, size), across, Axis("√|std. residual|", limits=(0, None)), "Scale and location"),
        last,
    ]
    return [replace(each, x=replace(each.x, free=True)) for each in panels]


def _quantiles(model: Model, residuals: Floats, half: bool) -> Panel:
    """A GLM's residuals are not normal, and only their sizes are compared with the normal's."""
    known = np.isfinite(residuals)
    counts = None if model.frame.counts is None else model.frame.counts[known]
    values = Values(np.abs(residuals[known]) if half else residuals[known], counts)
    if not half:
        return distributions.qq(distributions.Batch("Normal quantiles", Axis("Standardized residual"), [("", values)]))
    p, observed = distributions.order_statistics(values)
    z = special.ndtri((1 + p) / 2)
    marks = [Line(z, z, "dashed", tone=INK), Points(z, observed)]
    return Panel(marks, Axis("Half-normal quantile"), Axis("|Std. deviance residual|"), "Half-normal quantiles")


def _cooks_contours(hat: Floats, standard: Floats, rank: int) -> list[Mark]:
    most = hat[hat < 1].max(initial=0)
    h, reach = np.linspace(most / 100, min(1.05 * most, 0.999), 200), 1.1 * np.nanmax(np.abs(standard))
    curves = [sign * np.sqrt(distance * rank * (1 - h) / h) for distance in (0.5, 1) for sign in (1, -1)]
    return [Line(h[within], y[within], "dashed", tone=ALERT) for y in curves if (within := np.abs(y) <= reach).any()]


def outlier_map(
    marks: list[Mark], distance: float, cutoff: float = RESIDUAL_CUTOFF, title: str = "Outlier map"
) -> Panel:
    """Rousseeuw and van Zomeren's."""
    rules = [Rule(-cutoff, tone=MUTED), Rule(cutoff, tone=MUTED)]
    rules += [Rule(distance, vertical=True, tone=MUTED)] * bool(np.isfinite(distance))
    return Panel([*rules, *marks], Axis("Robust distance"), Axis("Standardized residual"), title)
