"""Lay a chart out and write it. Only `Chart` imports this, when it is drawn, and pyplot is never used."""

import io
import logging
import re
import warnings
from math import ceil
from typing import Any

import numpy as np

from modelspec.errors import listing
from modelspec.render.plots import style
from modelspec.render.plots.charts import Axis, Chart, Panel
from modelspec.render.plots.painting import Brush, close_intervals, paint

_LETTER = 0.066  # inches, of a tick's label


def draw(chart: Chart, format: str) -> bytes:
    import matplotlib.style

    settings = ["default", style.SETTINGS, {"font.family": ["sans-serif", *_fallbacks()]}]
    buffer, fonts = io.BytesIO(), logging.getLogger("matplotlib.font_manager")
    fonts.addFilter(_is_not_about_weight)
    with matplotlib.style.context(settings), warnings.catch_warnings(record=True) as said, np.errstate(all="ignore"):
        warnings.filterwarnings("always", "Glyph .* missing")
        compose(chart).savefig(buffer, format=format, metadata=style.METADATA[format])
    lacking: dict[str, None] = {}
    for each in said:
        if glyph := re.match(r"Glyph (\d+)", str(each.message)):
            lacking[chr(int(glyph[1]))] = None
        else:
            warnings.warn(each.message, stacklevel=2)
    if lacking and format != "svg":  # which holds its text as text
        mend = "Install a font such as Noto Sans CJK, or save the plot as .svg."
        logging.getLogger("modelspec").warning(
            "Note: No font here has %s, so boxes stand in. %s", listing(lacking), mend
        )
    return buffer.getvalue()


def _is_not_about_weight(record: logging.LogRecord) -> bool:
    """A fallback font that has no bold will do as it is."""
    return "font weight" not in str(record.msg)


def _fallbacks() -> list[str]:
    """Only those installed, since matplotlib complains of each that it cannot find."""
    from matplotlib.font_manager import fontManager

    installed = {font.name for font in fontManager.ttflist}
    return [name for name in style.FALLBACKS if name in installed]


def compose(chart: Chart) -> Any:
    """The chart as a matplotlib figure."""
    from matplotlib.figure import Figure

    (rows, columns), panels = chart.shape, chart.panels
    caption = style.fitted(chart.caption, 118, 4)
    heights = [_height(chart, panels[row * columns : (row + 1) * columns]) for row in range(rows)]
    extra = 0.55 + 0.14 * len(caption.splitlines()) + 0.3 * bool(chart.title)
    figure = Figure((style.WIDTH, sum(heights) + extra), layout="constrained")
    grid = figure.add_gridspec(rows, columns, height_ratios=heights)
    heaviest = max((each.mass.max(initial=0) for each in chart.points if each.mass is not None), default=1)
    brush = Brush(heaviest, (1, 0.85, 0.7, 0.6)[min(columns, 4) - 1], any(each.crowd for each in chart.points))
    one_label = rows > 1 and not chart.square and len({panel.y.label for panel in panels}) == 1

    drawn: list[Any] = []
    keys: dict[str, list[Any]] = {}
    for place, panel in enumerate(panels):
        across, up = (_sharer(panels, drawn, panel, side) for side in "xy")
        drawn.append(axes := figure.add_subplot(grid[divmod(place, columns)], sharex=across, sharey=up))
        axes.set(**{f"{side}scale": "log" for side in "xy" if getattr(panel, side).scale == "log"})
        own: dict[str, list[Any]] = {}
        for mark in panel.marks:
            for label, key in paint(mark, axes, brush):
                own.setdefault(label, []).append(key)
        keys |= {label: each for label, each in own.items() if label and len(each) > len(keys.get(label, ()))}

    room = (style.WIDTH - 0.8 - 1.1 * bool(keys)) / columns
    for place, (panel, axes) in enumerate(zip(panels, drawn, strict=True)):
        height = heights[place // columns]
        below = place + columns < len(panels) and _same(panels[place + columns].x, panel.x)
        beside = bool(place % columns) and _same(panels[place - 1].y, panel.y)
        _dress(axes, "x", panel.x, room, below, below)
        _dress(axes, "y", panel.y, height, beside, beside or one_label)
        axes.set_title(style.fitted(panel.title, room / 0.08))
        if panel.x.scale == panel.y.scale == "hidden":
            axes.set_axis_off()
    for panel, axes in zip(panels, drawn, strict=True):
        close_intervals(panel.marks, axes)

    if one_label and panels[0].y.label:
        figure.supylabel(style.fitted(panels[0].y.label, 60), fontsize=9)
    if keys:
        labels = [style.fitted(label, 20, 3) for label in keys]
        handles: list[Any] = [tuple(each) for each in keys.values()]
        title = style.fitted(chart.legend, 18)
        figure.legend(handles, labels, title=title, loc="outside right center", alignment="left")
    if caption:
        figure.supxlabel(caption, x=0.01, ha="left", fontsize=7.5, color="#555555")
    if chart.title:
        figure.suptitle(style.fitted(chart.title, 72), x=0.01, ha="left", fontsize=11, fontweight="bold")
    return figure


def _height(chart: Chart, row: Any) -> float:
    rows, columns = chart.shape
    if levels := max(len(panel.y.levels) for panel in row):
        return 0.45 + levels * (0.3 if levels < 12 else 0.19)
    if chart.square:
        return min(4.2, 6.3 / columns)
    return (
        (3.7, 2.9, 2.4, 1.9)[min(columns, 4) - 1]
        if rows == 1
        else (2.2, 2.5 if rows < 3 else 1.9, 1.9, 1.7)[min(columns, 4) - 1]
    )


def _same(axis: Axis, other: Axis) -> bool:
    return axis == other and not axis.free and axis.scale != "hidden"


def _sharer(panels: Any, drawn: list[Any], panel: Panel, side: str) -> Any:
    pairs = zip(panels, drawn, strict=False)
    return next((axes for other, axes in pairs if _same(getattr(other, side), getattr(panel, side))), None)


def _dress(axes: Any, side: str, axis: Axis, inches: float, no_ticks: bool, no_label: bool) -> None:
    """A neighbour with the same axis may speak for this one."""
    line, limit = getattr(axes, f"{side}axis"), getattr(axes, f"set_{side}lim")
    if axis.levels:
        count = len(axis.levels)
        limit((-0.6, count - 0.4) if side == "x" else (count - 0.4, -0.6))
        _levels(line, axis.levels, side, inches)
    elif axis.scale == "hidden":
        line.set_ticks([])
        axes.spines["bottom" if side == "x" else "left"].set_visible(False)
    else:
        if axis.limits != (None, None):
            limit(*axis.limits)
        _numbers(line, axis, _ticks(line, side, inches))
        line.grid(True)
    if no_ticks:
        line.set_tick_params(label1On=False)
        line.offsetText.set_visible(False)
    if not no_label:
        line.set_label_text(style.fitted(axis.label, inches / 0.068))


def _ticks(line: Any, side: str, inches: float) -> int:
    """As many as have room for their digits."""
    if side == "y":
        return int(np.clip(3.2 * inches, 4, 9))
    ends = line.get_view_interval()
    whole, decimals = np.log10(max(np.abs(ends).max(), 1)) + 1, max(1.5 - np.log10(np.ptp(ends)), 0)
    return int(np.clip(inches / (_LETTER * (min(whole + decimals, 8) + 3.5)), 3, 9))


def _levels(line: Any, levels: tuple[str, ...], side: str, inches: float) -> None:
    if side == "y":
        line.set_ticks(range(len(levels)), [style.fitted(each, 36, 2 if len(levels) < 12 else 1) for each in levels])
        line.set_tick_params(length=0)
        return
    letters = inches / len(levels) / _LETTER - 1
    if max(len(word) for each in levels for word in ("", *each.split())) <= letters:
        line.set_ticks(range(len(levels)), [style.fitted(each, letters, 3) for each in levels])
        return
    at = range(0, len(levels), ceil(len(levels) * 0.16 / inches))
    labels = [style.fitted(levels[place], 24, 1) for place in at]
    line.set_ticks(at, labels, rotation=45, ha="right", rotation_mode="anchor")


def _numbers(line: Any, axis: Axis, ticks: int) -> None:
    from matplotlib import dates, ticker

    if axis.scale == "date":
        line.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=ticks + 3))
        line.set_major_formatter(dates.ConciseDateFormatter(locator))
    elif axis.scale == "log":
        decades = np.ptp(np.log10(line.get_view_interval()))
        steps = (1, 1.5, 2, 3, 5, 7) if decades < ticks / 7 else (1, 2, 5) if decades < ticks / 3.5 else (1,)
        narrow = ticker.MaxNLocator(ticks, steps=[1, 2, 5, 10])
        line.set_major_locator(narrow if decades < 0.45 else ticker.LogLocator(subs=steps, numticks=ticks))
        line.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        line.set_minor_locator(ticker.NullLocator())
    else:
        line.set_major_locator(ticker.MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=axis.scale == "whole"))
        if axis.scale == "percent":
            line.set_major_formatter(ticker.FuncFormatter(lambda share, _: f"{100 * share:g}%"))
