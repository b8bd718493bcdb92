"""The plots of what other verbs found. Each reads again what its verb looked at, as that was then."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from modelspec.design.frame import Frame
from modelspec.design.scope import Scope, generator
from modelspec.errors import DataError, SpecError
from modelspec.methods.options import arguments
from modelspec.methods.robust_regression.leverage import RESIDUAL_CUTOFF, Outlyingness
from modelspec.methods.robust_regression.shape import RobustRegression
from modelspec.render.plots.charts import Axis, Chart, Panel
from modelspec.render.plots.marks import ALERT, Mark, points
from modelspec.results.blocks import Output
from modelspec.verbs import power
from modelspec.verbs.declare import Request, verbs
from modelspec.verbs.plot import curves, diagnostics, distributions, estimates
from modelspec.verbs.plot.menus import Menu, Subject, of_spec, of_variables
from modelspec.verbs.plot.parts import PANELS, Sheet, Values, axis_of, each_stratum, facets, name_of, response
from modelspec.verbs.samples import fit
from modelspec.verbs.samples.variables import is_model, variables_of

_OWN_KINDS = {"sensitivity": "forest", "simulate": "histogram"}  # of the verbs that draw their own


def of_output(output: Output) -> Subject:
    request, name = output.subject, output.method
    menu: Menu = {}
    if output.plot:
        menu[_OWN_KINDS.get(name, "")] = partial(_own, output)
    elif isinstance(request, Request):
        menu = _of_verb(output, request)
    if estimates.table_of(output) and (name != "predict" or "at" in request.statement.options):
        menu.setdefault("forest", partial(estimates.chart, output))
    if not menu:
        raise SpecError(
            f"The result of `{name}` has no plot.", "Say what to plot: a variable, a spec or a spec's name."
        )
    return Subject(f"the result of `{name}`", menu).led_by(*["forest"] * (name == "predict"))


def _own(output: Output, sheet: Sheet) -> Chart:
    assert output.plot
    chart = output.plot().draw
    assert isinstance(chart, Chart)
    return chart


def _options(request: Request) -> dict[str, Any]:
    parameters = verbs()[request.statement.verb or ""].parameters
    return arguments(parameters, request.statement.options, request.workspace.defaults, request.scope)


def _of_verb(output: Output, request: Request) -> Menu:
    name = output.method
    if name == "power":
        design = power.design_of(request.subjects[0], Scope(None, request.workspace.parameters))[1]
        return {"power": partial(curves.power, output, design, output.blocks[0].title.endswith("effect"))}
    if name == "fit":
        kinds = [*distributions.KINDS, "likelihood"]
        return {kind: partial(_fitted, request, kind) for kind in kinds}
    if name == "describe" or (name in ("normality", "outliers") and not is_model(request)):
        variables = variables_of(request)
        found = of_variables(variables).led_by(*["qq"] * (name == "normality"))
        if name == "outliers":
            flagged = {"scatter": partial(_flagged, output, variables.frames())}
            return replace(found, menu=found.menu | flagged).led_by("scatter").menu
        return found.menu
    if name == "outliers":
        return {"scatter": partial(_outlier_map, request)}
    if name in ("diagnose", "normality", "anova", "validate", "predict"):
        own = {key: each for key, each in request.options.items() if name != "predict" or key != "data"}
        analysis = replace(request, options=own).analysis()
        lead = {"diagnose": "diagnostics", "normality": "qq", "validate": "diagnostics"}.get(name, "effects")
        return {
            kind: draw
            for kind, draw in of_spec(analysis.plan, lambda: analysis).led_by(lead).menu.items()
            if kind != "forest"
        }
    return {}


def _fitted(request: Request, kind: str, sheet: Sheet) -> Chart:
    """The likelihood is that of the distribution with the least AIC."""
    options, found = _options(request), []
    frames = variables_of(request).frames()
    for frame in frames:
        for _, title, part in facets(frame, sheet, max((6 if kind == "likelihood" else PANELS) // len(frames), 1)):
            sample, laws = fit.sample_of(part, options["dist"][0].support.whole), []
            for family in options["dist"]:
                with suppress(DataError):  # `fit` has said why
                    laws.append(
                        fit.estimate(family, sample, "likelihood" if kind == "likelihood" else options["by"])[0]
                    )
            if laws:
                axis = replace(axis_of(response(frame)), levels=())
                found.append(distributions.Batch(title, axis, [("", Values(sample.values, sample.counts))], laws))
    if not found:
        raise DataError("None of the largest strata was fitted.", "Choose strata with where=.")
    if kind != "likelihood":
        return distributions.chart(kind, found, sheet)
    best = [each._replace(laws=[min(each.laws, key=partial(_aic, each.values))]) for each in found]
    return curves.likelihood(best, options["ci"], sheet)


def _aic(values: Values, law: Any) -> float:
    return float(2 * len(law.theta) - 2 * law.log_likelihood(values.sample))


def _split(x: Any, y: Any, flagged: Any) -> list[Mark]:
    outliers = points(x[flagged], y[flagged], crossed=True, tone=ALERT, label="outlier")
    return [points(x[~flagged], y[~flagged]), outliers]


def _flagged(output: Output, frames: list[Frame], sheet: Sheet) -> Chart:
    table, panels = output.table("outliers"), []
    for frame in frames:
        rows = np.asarray(table.columns["row"] if table else [])
        if table and "variable" in table.columns:
            rows = rows[np.asarray(table.columns["variable"]) == response(frame).label]
        for _, title, part in facets(frame, sheet, max(PANELS // len(frames), 1)):
            marks = _split(part.rows + 1.0, part.y, np.isin(part.rows + 1, rows))
            panels.append(Panel(marks, Axis("Row", "whole"), axis_of(response(frame)), title))
    names = ", ".join(name_of(response(frame)) for frame in frames)
    return Chart(f"{names} against the row, with the outliers marked{each_stratum(frames[0])}", panels)


def _outlier_map(request: Request, sheet: Sheet) -> Chart:
    plan, panels = request.analysis().plan, []
    cutoff = _options(request)["cutoff"] or RESIDUAL_CUTOFF
    for _, label, part in facets(plan.frame, sheet):
        with suppress(DataError):  # `outliers` has said why
            found = Outlyingness.of(RobustRegression.of(part.written_out()), generator(part.scope.seed, label))
            standard = found.residuals / (found.scale or np.abs(found.residuals).mean() or 1)
            marks = _split(found.leverage.distances, standard, found.off(cutoff))
            panels.append(diagnostics.outlier_map(marks, found.leverage.cutoff(), cutoff, label))
    sheet.captions.append("LTS residuals against MCD distances. Leverage points lie right of the dashed line.")
    return Chart(f"Outlier map of {plan.formula.label}{each_stratum(plan.frame)}", panels)
