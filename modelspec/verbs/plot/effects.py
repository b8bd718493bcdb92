"""What a model says of one variable: its curve and band, over the data."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from modelspec.arrays import Floats, Mask
from modelspec.data.columns import Column, Labels, Numbers
from modelspec.data.dataset import of_columns
from modelspec.design import grid
from modelspec.design.coding import frame_at
from modelspec.design.frame import Frame, Kind
from modelspec.errors import SpecError, listing
from modelspec.methods.models.model import Model
from modelspec.methods.models.prediction import predictions
from modelspec.render.plots.charts import COLOURS, Axis, Chart, Panel
from modelspec.render.plots.marks import INK, Band, Intervals, Line, Mark, points
from modelspec.verbs.models.fitted import Fitted
from modelspec.verbs.models.focus import labels_of, settings
from modelspec.verbs.plot.diagnostics import kept_share, marked, models
from modelspec.verbs.plot.parts import (
    PANELS,
    Sheet,
    Values,
    axis_of,
    dodged,
    each_stratum,
    interval,
    mass_of,
    name_of,
    number_axis,
    response,
    scattered,
)
from modelspec.verbs.plot.shares import chance_of

_STEPS = 100
_MOST_CURVES = 300
_CLASSES = 12  # in which a binary response's observed shares are taken


class _Setting(NamedTuple):
    """The values that an input is set to. Rows of the data belong to one of them only if they are its levels."""

    name: str
    values: Column
    are_levels: bool

    @property
    def labels(self) -> list[str]:
        return labels_of(self.values)

    def only(self, place: int) -> "_Setting":
        return self._replace(values=self.values.take(np.array([place])))

    def at(self, values: Floats) -> Numbers:
        """Other values of a quantity."""
        assert isinstance(self.values, Numbers)
        return Numbers(values, self.values.kind)


def natural(frame: Frame) -> tuple[list[str], list[str]]:
    """The inputs to draw against and those to draw within, when the statement names none."""
    own = {name for each in frame.predictors for name in each.node.names}
    inputs = {name: grid.levels_of(frame, name, each) for name, each in grid.inputs(frame).items() if name in own}
    names = sorted(inputs, key=lambda name: (inputs[name] is not None, -len(inputs[name] or ())))
    if len(names) == 2 and 0 < len(inputs[names[1]] or ()) <= COLOURS:
        return names[:1], names[1:]
    return list(inputs), []


def _numbers(column: Column) -> Floats:
    return column.codes.astype(float) if isinstance(column, Labels) else column.values


def _setting(frame: Frame, name: str, chosen: Mapping[str, Column], across: bool) -> _Setting:
    """A quantity runs over its range across the plot, and otherwise stands at its quartiles."""
    column = grid.inputs(frame)[name]
    if levels := grid.levels_of(frame, name, column):
        values = chosen.get(name, levels)
        return _Setting(name, values, across or bool(np.isin(_numbers(values), _numbers(levels)).all()))
    assert isinstance(column, Numbers)
    if across:
        ends = _numbers(chosen.get(name, column))
        return _Setting(name, Numbers(np.linspace(np.nanmin(ends), np.nanmax(ends), _STEPS), column.kind), False)
    known = Values(column.values[~column.missing()], None if frame.counts is None else frame.counts[~column.missing()])
    decimals = 0 if column.kind == "date" else 2 - int(np.floor(np.log10(known.sd or 1)))
    quartiles = np.unique(known.quantile(0.25, 0.5, 0.75).round(decimals))
    return _Setting(name, chosen.get(name, Numbers(quartiles, column.kind)), False)


def _up(frame: Frame) -> Axis:
    outcome = response(frame)
    return axis_of(outcome) if outcome.kind is Kind.NUMERIC else Axis(chance_of(frame), "percent")


def chart(fitted: Fitted, names: Sequence[str], within: Sequence[str], sheet: Sheet) -> Chart:
    """A panel for each of `names` and each stratum. The first of `within` gets colours, and the others panels."""
    frame = fitted.frame
    chosen, names = settings(sheet.at, frame), sheet.first(names, 12, "variables")
    for name, (keyword, values) in (sheet.at or {}).items():
        if len(values) > 1 and name not in (*names, *within):
            raise SpecError(
                f"`{name}` is held at one value.", f"Give one, or put it after a bar: | {name}", keyword.span
            )
    conditions = [_setting(frame, name, chosen, False) for name in within]
    coloured = bool(conditions) and len(conditions[0].values) <= COLOURS and not fitted.first.outcomes
    hue, apart = (conditions[0], conditions[1:]) if coloured else (None, conditions)
    acrosses = [_setting(frame, name, chosen, True) for name in names]
    if frame.width > PANELS and len(names) == 1 and not (within or acrosses[0].are_levels or fitted.first.outcomes):
        return _many(fitted, acrosses[0], chosen, sheet)

    combinations = list(product(*(range(len(each.values)) for each in apart)))
    combinations = list(sheet.first(combinations, max(PANELS // len(names), 1), "combinations of levels"))
    panels = []
    for label, model in models(fitted, sheet, max(PANELS // (len(names) * len(combinations)), 1)):
        for places, across in product(combinations, acrosses):
            fixed = [each.only(k) for each, k in zip(apart, places, strict=True)]
            title = ", ".join(filter(None, [label, *(f"{each.name} = {each.labels[0]}" for each in fixed)]))
            marks = list(_marks(fitted, model, across, hue, fixed, chosen, sheet))
            axis = Axis(across.name, levels=tuple(across.labels)) if across.are_levels else None
            panels.append(Panel(marks, axis or number_axis(across.name, across.values), _up(frame), title))

    sheet.captions[:0] = _caption(fitted, names, conditions, chosen)
    by = f" by {listing(within)}" if within else ""
    described = f"{_up(frame).label} as fitted against {listing(names)}{by}{each_stratum(frame)}"
    legend = name_of(response(frame)) if fitted.first.outcomes else hue.name if hue else ""
    return Chart(described, panels, len(names) if 1 < len(names) <= 4 and len(panels) > len(names) else 0, legend)


def _caption(
    fitted: Fitted, names: Sequence[str], conditions: Sequence[_Setting], chosen: Mapping[str, Column]
) -> list[str]:
    band = f" and its pointwise {interval(fitted.plan.level)}" * (fitted.first.covariance is not None)
    said = [f"{fitted.plan.method.title}: the fit{band}."]
    said += [f"{each.name} is at its quartiles." for each in conditions if not (each.are_levels or each.name in chosen)]
    varied = [each.name for each in conditions] + list(names if len(names) == 1 else ())
    held = {name: value for name, value in _held(fitted.frame, chosen).items() if name not in varied}
    if fitted.frame.strata and held.keys() - chosen.keys():
        said.append("Other variables are at the stratum's mean or commonest level.")
        held = {name: value for name, value in held.items() if name in chosen}
    return said + [f"Held at {listing(f'{name} = {_rounded(value)}' for name, value in held.items())}."] * bool(held)


def _held(frame: Frame, chosen: Mapping[str, Column]) -> dict[str, Column]:
    """One value for each input, as `predict` has them."""
    return grid.typical(frame) | {name: value for name, value in chosen.items() if len(value) == 1}


def _rounded(value: Column) -> str:
    if isinstance(value, Numbers) and value.kind == "number" and abs(value.values[0]) < 1e4:
        return f"{value.values[0]:.4g}"
    return labels_of(value)[0][: 10 if value.kind == "date" else None]


def _marks(
    fitted: Fitted,
    model: Model,
    across: _Setting,
    hue: _Setting | None,
    fixed: Sequence[_Setting],
    chosen: Mapping[str, Column],
    sheet: Sheet,
) -> Iterator[Mark]:
    own, conditions = grid.inputs(model.frame), [*fixed, *filter(None, [hue])]
    taken = {across.name, *(each.name for each in conditions)}
    held = {name: value for name, value in _held(model.frame, chosen).items() if name not in taken}
    x = _numbers(own[across.name])
    y = _observed(model, own, held, sheet) if all(each.are_levels for each in conditions) else None
    count = len(response(model.frame).levels) if model.outcomes else len(hue.values) if hue else 1

    for tone, label in enumerate(hue.labels if hue else [""]):
        here = [*fixed, *([hue.only(tone)] if hue else [])]
        rows: Mask = np.ones(model.frame.size, dtype=bool)
        for each in here:
            rows &= _numbers(own[each.name]) == _numbers(each.values)[0] if each.are_levels else True
        if not rows.any():
            continue
        values, at = across.values, np.arange(len(across.values), dtype=float)
        if not across.are_levels:  # a curve does not run beyond its own rows, unless at= says so
            at = (
                _numbers(values)
                if across.name in chosen
                else np.linspace(np.nanmin(x[rows]), np.nanmax(x[rows]), _STEPS)
            )
            values = across.at(at)
        if y is not None:
            yield from _data(fitted, model, across, x, y, rows, (tone, count, label), sheet)
        at_points = grid.expand({across.name: values, **{each.name: each.values for each in here}, **held})
        found = predictions(model, at_points, fitted.plan.level)
        curves = np.reshape([found[name] for name in ("estimate", "lower", "upper")], (3, len(at), -1))
        series = list(enumerate(response(model.frame).levels)) if model.outcomes else [(tone, label)]
        for (shade, name), (estimate, lower, upper) in zip(series, curves.transpose(2, 0, 1), strict=True):
            ink = INK if count == 1 and y is not None else shade
            if across.are_levels:
                shift = dodged(shade, count, 0.6)
                yield Intervals(at + shift, estimate, lower, upper, joined=count > 1, tone=ink, label=name)
            else:
                yield from (Band(at, lower, upper, tone=ink, label=name), Line(at, estimate, tone=ink, label=name))


def _observed(model: Model, own: Mapping[str, Column], held: Mapping[str, Column], sheet: Sheet) -> Floats | None:
    """The response; or under an identity link, what it would be with other variables held. Else nothing compares."""
    if model.outcomes or (held and model.family.link.name != "identity"):
        return None
    if not held:
        return model.y
    first = np.zeros(model.frame.size, dtype=np.intp)
    moved = of_columns({**own, **{name: value.take(first) for name, value in held.items()}}, model.frame.size)
    sheet.captions.append("Points are partial residuals: the fit here plus each row's residual.")
    return model.linear_predictor(frame_at(model.frame, moved)) + model.residuals


def _data(
    fitted: Fitted,
    model: Model,
    across: _Setting,
    x: Floats,
    y: Floats,
    rows: Mask,
    series: tuple[int, int, str],
    sheet: Sheet,
) -> Sequence[Mark]:
    tone, count, label = series
    binary = response(model.frame).kind is Kind.BINARY and model.frame.trials is None
    if across.are_levels:
        if binary:
            return []
        order = np.argsort(levels := _numbers(across.values))
        rows = rows & np.isin(x, levels)
        places = order.take(np.searchsorted(levels[order], x[rows]))
        x = places + dodged(tone, count, 0.6) + scattered(y[rows], places) * 0.35 / count
    else:
        x = x[rows]
    y, mass = y[rows], mass_of(model.frame)[rows]
    if not binary:
        return marked(x, y, mass, kept_share(fitted, model)[rows], tone, label, across.are_levels or count > 1)
    sample = Values(x, mass).sample
    edges = sample.values if len(sample.values) <= 2 * _CLASSES else sample.quantile(np.arange(1, _CLASSES) / _CLASSES)
    total, across_sum, up_sum = (np.bincount(np.searchsorted(edges, x), mass * each) for each in (1, x, y))
    sheet.captions.append(f"Points are the shares observed in classes of {across.name}.")
    return [points(across_sum / total, up_sum / total, total.astype(float), tone=tone, label=label)]


def _many(fitted: Fitted, across: _Setting, chosen: Mapping[str, Column], sheet: Sheet) -> Chart:
    """Too many strata for panels: their curves in one, each over its own range."""
    curves, frame = [], fitted.frame
    for _, model in models(fitted, sheet, _MOST_CURVES):
        x = _numbers(chosen.get(across.name, grid.inputs(model.frame)[across.name]))
        at = np.linspace(np.nanmin(x), np.nanmax(x), 25)
        held = {**_held(model.frame, chosen), across.name: across.at(at)}
        y = model.family.link.inverse(model.linear_predictor(frame_at(model.frame, grid.expand(held))))
        curves.append(np.c_[[at, y], [np.nan, np.nan]])
    x, y = np.concatenate(curves, axis=1)
    marks = [Line(x, y, "faint")]
    sheet.captions.append(f"{fitted.plan.method.title}: each line is one stratum's fit.")
    described = f"{_up(frame).label} as fitted against {across.name}, as one line{each_stratum(frame)[1:]}"
    return Chart(described, [Panel(marks, number_axis(across.name, across.values), _up(frame))])
