"""The kinds of plot that suit each subject. The first on a menu is its default."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from modelspec.design.build import model_frame
from modelspec.design.frame import Frame, Kind
from modelspec.errors import DataError
from modelspec.methods.declare import Layout
from modelspec.methods.subjects import complete
from modelspec.planner.analysis import Analysis
from modelspec.planner.plan import Plan
from modelspec.render.plots.charts import Chart
from modelspec.syntax.nodes import Chain, Formula
from modelspec.values import frozen
from modelspec.verbs.models.fitted import Fitted, fitted, is_regression, obstacle
from modelspec.verbs.plot import curves, diagnostics, distributions, effects, estimates, groups, scatter, shares
from modelspec.verbs.plot.parts import PANELS, Sheet, as_levels, each_stratum, into_groups, left_out, name_of, response
from modelspec.verbs.samples.variables import Variables

Menu = dict[str, Callable[[Sheet], Chart]]
_FEW = 30  # distinct numbers can be shown as categories
_WITHOUT_ESTIMATES = ("repeated_anova", "bartlett", "levene")


@frozen
class Subject:
    """What a plot is of: in words for a message, its menu, and its rows if it has one set of them."""

    what: str
    menu: Menu
    frame: Frame | None = None

    def led_by(self, *kinds: str) -> "Subject":
        """With the first of these that suits it as its default."""
        return replace(self, menu={kind: self.menu[kind] for kind in (*kinds, *self.menu) if kind in self.menu})


def _shapes(frame: Frame) -> Menu:
    def shape(kind: str, sheet: Sheet) -> Chart:
        return distributions.chart(kind, distributions.batches(frame, kind, sheet), sheet)

    return {kind: partial(shape, kind) for kind in distributions.KINDS} | {"box": partial(groups.chart, frame, "box")}


def _categories(frame: Frame, level: float) -> Menu:
    menu: Menu = {"bar": partial(shares.bar, frame, level), "pie": partial(shares.pie, frame)}
    if response(frame).kind is Kind.BINARY and frame.weights is None:
        menu["likelihood"] = partial(curves.proportion, frame, level)
    return menu


def of_variables(variables: Variables) -> Subject:
    frames, faults = [], []
    for node in variables.nodes:
        try:
            frames.append(variables.frame(node))
        except DataError as error:  # as in `describe`, the others go on
            faults.append((node.label, error.at(node.span)))
    if not frames:
        raise faults[0][1]
    if len(variables.nodes) == 1:
        return _of_variable(frames[0])

    def each(kind: str, sheet: Sheet) -> Chart:
        sheet.notes += [f"`{label}` is left out. {error.cause}" for label, error in faults]
        return _side_by_side(sheet.first(frames, PANELS, "variables"), kind, sheet)

    def together(sheet: Sheet) -> Frame:
        span, nodes = variables.nodes[0].span, tuple(response(frame).node for frame in frames)
        formula = Formula(span, None, Chain(span, nodes, ("+",) * (len(nodes) - 1)), variables.strata)
        frame = model_frame(formula, variables.options, variables.scope)
        sheet.notes += left_out(frame)
        return frame

    numeric = [response(frame).kind is Kind.NUMERIC for frame in frames]
    kinds = [*distributions.KINDS, "box"] if all(numeric) else ["histogram"] if any(numeric) else ["bar"]
    menu: Menu = {kind: partial(each, kind) for kind in kinds}
    if len(frames) == 2:
        menu["scatter"] = lambda sheet: scatter.scatter(together(sheet), sheet)
    if len(frames) > 1:
        menu["pairs"] = lambda sheet: scatter.pairs(together(sheet), sheet)
    return Subject("these variables", menu)


def _of_variable(frame: Frame) -> Subject:
    variable, grouped = response(frame), into_groups(frame)

    def counts(sheet: Sheet) -> Chart:
        return Chart(f"Bar chart of {name_of(variable)}{each_stratum(frame)}", shares.count_panels(frame, sheet))

    counted: Menu = {"bar": counts, "pie": partial(shares.pie, frame)}
    if variable.kind is not Kind.NUMERIC:
        return Subject(f"the categorical `{variable.label}`", _categories(grouped, 0.95) | counted, frame)
    menu = _shapes(frame) | {kind: _shapes(grouped)[kind] for kind in ("density", "ecdf", "box")}
    menu["scatter"] = partial(groups.chart, grouped, "scatter")
    if len(np.unique(frame.y[:1000])) <= _FEW and len(np.unique(frame.y)) <= _FEW:
        menu |= counted
    return Subject(f"the numeric `{variable.label}`", menu, frame).led_by(*["box"] * (frame.width > PANELS))


def _side_by_side(frames: Sequence[Frame], kind: str, sheet: Sheet) -> Chart:
    """Several variables, each on its own rows. With strata, each has a column."""
    panels, legend, most = [], "", max(PANELS // len(frames), 2)
    for frame in frames:
        sheet.notes += left_out(frame)
        if response(frame).kind is not Kind.NUMERIC:
            panels.append(shares.count_panels(frame, sheet, most))
        elif kind == "box":
            panels.append(list(groups.chart(into_groups(frame), kind, sheet).panels))
        else:
            found = distributions.batches(
                into_groups(frame) if kind in ("density", "ecdf") else frame, kind, sheet, most
            )
            panels.append(distributions.panels(kind, found, sheet))
            legend = found[0].legend
    aligned = len(frames) <= 4 and len({len(each) for each in panels}) == 1 and len(panels[0]) > 1
    ordered = [panel for row in (zip(*panels, strict=True) if aligned else panels) for panel in row]
    names = ", ".join(name_of(response(frame)) for frame in frames)
    return Chart(
        f"The distribution of each of {names}{each_stratum(frames[0])}", ordered, len(frames) * aligned, legend
    )


def of_spec(plan: Plan, analysis: Callable[[], Analysis], written: bool = False) -> Subject:
    """`analysis` runs the spec, which a picture of the data alone does not need.

    A spec `written` out in the statement shows its data, where a result shows its diagnostics.
    """
    frame, regression = plan.frame, is_regression(plan)
    if plan.route.prepare:  # pairs are drawn as pairs, and not as the method holds them
        frame = complete(model_frame(plan.formula, plan.options, frame.scope))
    menu = _association(plan, analysis) if frame.response is None else {}
    if frame.response and plan.layout is not Layout.REGRESSION:
        menu = _groups(plan, frame, analysis)
    if regression or not obstacle(plan):
        own = _model(plan, lambda: fitted(analysis(), "plot"))
        # A comparison of groups is refitted as a model only for the kinds that need one.
        first, rest = (own, menu) if regression else (menu, {k: own[k] for k in ("diagnostics", "effects") if k in own})
        menu = first | {kind: draw for kind, draw in rest.items() if kind not in first}
    if plan.method.name not in _WITHOUT_ESTIMATES:
        untested = plan.layout is Layout.ONE_SAMPLE and "null" not in plan.options
        menu["forest"] = lambda sheet: estimates.chart(analysis().output, sheet, untested)
    subject = Subject(f"this spec ({plan.method.title})", menu, frame)
    if regression and written and (frame.width <= PANELS or len(effects.natural(frame)[0]) == 1):
        return subject.led_by("scatter")
    crowded = frame.width > (diagnostics.MOST_STRATA if regression else PANELS)
    return subject.led_by("forest") if crowded else subject


def _model(plan: Plan, model: Callable[[], Fitted]) -> Menu:
    menu: Menu = {}
    if response(plan.frame).kind in Kind.NUMERIC | Kind.BINARY:
        menu["diagnostics"] = lambda sheet: diagnostics.chart(model(), sheet)
    names, within = effects.natural(plan.frame)
    if names:
        menu["effects"] = menu["scatter"] = lambda sheet: effects.chart(model(), names, within, sheet)
    if "diagnostics" in menu:
        for kind in distributions.KINDS:
            menu[kind] = partial(lambda kind, sheet: diagnostics.residuals(model(), kind, sheet), kind)
    if plan.layout is Layout.REGRESSION and plan.frame.trials is None:
        plain = [each for each in (response(plan.frame), *plan.frame.predictors) if each.values.ndim == 1]
        if len(plain) > 1:
            menu["pairs"] = partial(scatter.pairs, replace(plan.frame, predictors=tuple(plain)))
    return menu


def _groups(plan: Plan, frame: Frame, analysis: Callable[[], Analysis]) -> Menu:
    if response(frame).kind is not Kind.NUMERIC:
        return _categories(frame, plan.level)
    if is_regression(plan):
        return {"box": partial(groups.chart, frame, "box")}
    centre = groups.centre_of(plan)
    menu: Menu = {"scatter": partial(groups.chart, frame, "scatter", centre=centre)} | _shapes(frame)
    if centre:
        menu["bar"] = partial(groups.chart, frame, "bar", centre=centre)
    if plan.frame.predictors:
        return menu
    # One sample, or the differences of pairs.
    menu |= _shapes(plan.frame) | {"box": menu["box"], "histogram": lambda sheet: groups.one_sample(analysis(), sheet)}
    if not frame.predictors:
        return {"histogram": menu["histogram"]} | menu
    return menu if frame.strata else menu | {"scatter": partial(_joined, menu["scatter"], menu["histogram"])}


def _joined(left: Callable[[Sheet], Chart], right: Callable[[Sheet], Chart], sheet: Sheet) -> Chart:
    first, second = left(sheet), right(sheet)
    return Chart(f"{first.description}. {second.description}", [*first.panels, *second.panels])


def _association(plan: Plan, analysis: Callable[[], Analysis]) -> Menu:
    frame = plan.frame

    def raw(draw: Callable[[Sheet], Chart], sheet: Sheet) -> Chart:
        sheet.captions += ["The points are as observed, and not adjusted for given=."] * ("given" in frame.extras)
        return draw(sheet)

    nominal = plan.method.name == "independence"
    menu: Menu = {"pairs": lambda sheet: scatter.pairs(frame, sheet, None if nominal else analysis().output)}
    if plan.layout is not Layout.MATRIX:
        first, second = frame.predictors
        menu = {"scatter": partial(scatter.scatter, frame)} | menu
        if first.kind is not Kind.NUMERIC and second.kind is not Kind.NUMERIC:
            menu = _categories(replace(frame, response=first, predictors=(second,)), plan.level) | menu
        elif first.kind is not second.kind:
            y, by = (first, second) if first.kind is Kind.NUMERIC else (second, first)
            grouped = replace(frame, response=y, predictors=(as_levels(by),))
            menu = menu | {"scatter": partial(groups.chart, grouped, "scatter")} | _shapes(grouped)
    return {kind: partial(raw, draw) for kind, draw in menu.items()}
