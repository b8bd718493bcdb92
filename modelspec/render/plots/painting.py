"""Put each kind of mark on matplotlib's axes."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from modelspec.render.plots.marks import INK, Band, Bars, Boxes, Intervals, Line, Mark, Pie, Points, Rule, Tags
from modelspec.render.plots.style import colour, fitted, shape

Keys = list[tuple[str, Any]]  # for the legend: labels, and what stands for each
_RASTER = 2_000  # more shapes than this go into an SVG or PDF as an image


class Brush(NamedTuple):
    """What all panels have in common."""

    heaviest: float  # the largest mass of any point
    size: float  # smaller in small panels
    crowded: bool


@singledispatch
def paint(mark: Mark, axes: Any, brush: Brush) -> Keys:
    raise TypeError(f"{type(mark).__name__} has no painter")


@paint.register
def _line(mark: Line, axes: Any, brush: Brush) -> Keys:
    from matplotlib.collections import LineCollection
    from matplotlib.patheffects import withStroke

    if mark.style == "faint":  # each piece apart, so that where many overlap is darker
        pieces = np.split(np.column_stack([mark.x, mark.y]), np.flatnonzero(np.isnan(mark.x)))
        alpha = np.clip(3 / np.sqrt(len(pieces)), 0.18, 0.4)
        axes.add_collection(LineCollection(pieces, color=colour(mark.tone), linewidth=0.7, alpha=alpha, zorder=1.5))
        axes.autoscale_view()
        return []
    look: dict[str, Any] = {"linewidth": 1.7 * brush.size, "zorder": 4}
    if mark.style == "dashed":
        look = {"linewidth": 0.9, "dashes": (4, 3), "zorder": 3.5}
    elif brush.crowded:  # or it is lost among points of its own colour
        look["path_effects"] = [withStroke(linewidth=2.8 * brush.size, foreground="white")]
    steps = "steps-post" if mark.style == "steps" else "default"
    return [(mark.label, axes.plot(mark.x, mark.y, color=colour(mark.tone), drawstyle=steps, **look)[0])]


@paint.register
def _band(mark: Band, axes: Any, brush: Brush) -> Keys:
    fill = axes.fill_between(mark.x, mark.lower, mark.upper, color=colour(mark.tone), alpha=0.18, linewidth=0, zorder=3)
    return [(mark.label, fill)]


@paint.register
def _points(mark: Points, axes: Any, brush: Brush) -> Keys:
    from matplotlib.lines import Line2D

    count, ink, marker = len(mark.x), colour(mark.tone), "x" if mark.crossed else shape(mark.tone)
    if not count:
        return []
    mass = np.ones(count) if mark.mass is None else mark.mass
    area: Any = np.clip(130 / count**0.4, 7, 24)
    alpha: Any = np.clip(2.2 / count**0.25, 0.35, 0.8)
    if mark.crowd:
        area, alpha = 4.5, 0.3 + 0.7 * np.sqrt(mass / brush.heaviest)
    elif mark.mass is not None:
        area = np.maximum(mass * min(area, 150 / brush.heaviest), 4)
    if mark.pale:
        area, alpha = 0.75 * area, 0.6 * alpha
    edge = (0.4 if mark.crowd else 0.8) * mark.crossed
    look = {"marker": marker, "alpha": alpha, "linewidths": edge, "rasterized": count > _RASTER, "zorder": 2}
    axes.scatter(mark.x, mark.y, area * brush.size**2, color=ink, **look)
    return [(mark.label, Line2D([], [], color=ink, marker=marker, markersize=4.5, linestyle="", alpha=0.8))]


@paint.register
def _bars(mark: Bars, axes: Any, brush: Brush) -> Keys:
    look = {"color": colour(mark.tone), "alpha": 0.4 if mark.pale else 0.9, "edgecolor": "white"}
    look["linewidth"] = 0.4 * (len(mark.at) < 60 * brush.size**2)
    bars = (axes.barh if mark.horizontal else axes.bar)(mark.at, mark.height, mark.width, mark.base, **look)
    return [(mark.label, bar) for bar in bars[:1]]


@paint.register
def _boxes(mark: Boxes, axes: Any, brush: Brush) -> Keys:
    low, first, median, third, high = mark.five
    ink, half = colour(mark.tone), mark.width / 2
    boxes = axes.bar(mark.at, third - first, mark.width, first, facecolor=(ink, 0.16), edgecolor=ink, linewidth=0.8)
    for box in boxes:
        box.sticky_edges.y.clear()
    axes.vlines(np.tile(mark.at, 2), [*low, *third], [*first, *high], color=ink, linewidth=0.8)
    axes.hlines(median, mark.at - half, mark.at + half, color=ink, linewidth=1.8, zorder=3)
    return [(mark.label, box) for box in boxes[:1]]


def _turned(mark: Intervals, at: Any, values: Any) -> tuple[Any, Any]:
    return (values, at) if mark.horizontal else (at, values)


def _reach(mark: Intervals, axes: Any, values: Any) -> Any:
    """Values that the axis can show; the others are NaN."""
    logged = (axes.get_xscale() if mark.horizontal else axes.get_yscale()) == "log"
    return np.where(np.isfinite(values) & ((values > 0) | (not logged)), values, np.nan)


def _strokes(mark: Intervals, axes: Any, at: Any, start: Any, end: Any, **look: Any) -> None:
    many = len(mark.at) > 60
    width, alpha = (max(0.3, 120 / len(mark.at) * 0.6), 0.4) if many else (1.4, 1)
    path = np.column_stack([start, end, np.full(len(at), np.nan)]).ravel()
    look |= {"linewidth": width, "alpha": alpha, "solid_capstyle": "butt", "rasterized": len(at) > _RASTER}
    axes.plot(*_turned(mark, np.repeat(at, 3), path), color=colour(mark.tone), zorder=5 if many else 7, **look)


@paint.register
def _intervals(mark: Intervals, axes: Any, brush: Brush) -> Keys:
    estimate, lower, upper = (_reach(mark, axes, each) for each in (mark.estimate, mark.lower, mark.upper))
    _strokes(mark, axes, mark.at, np.fmin(lower, estimate), np.fmax(upper, estimate))
    many = len(mark.at) > 60
    look = {"markersize": 1.6, "markeredgewidth": 0} if many else {"markersize": 6, "markeredgewidth": 0.6}
    (dots,) = axes.plot(
        *_turned(mark, mark.at, estimate),
        color=colour(INK if many else mark.tone),
        marker=shape(mark.tone),
        markeredgecolor="white",
        linestyle="-" if mark.joined else "",
        linewidth=1.3,
        rasterized=len(mark.at) > _RASTER,
        zorder=6,
        **look,
    )
    return [(mark.label, dots)]


def close_intervals(marks: Sequence[Mark], axes: Any) -> None:
    """Once the range is settled, carry each open interval to the edge, and end it with an arrow."""
    for mark in marks:
        if isinstance(mark, Intervals):
            edges = axes.get_xlim() if mark.horizontal else axes.get_ylim()
            estimate, lower, upper = (_reach(mark, axes, each) for each in (mark.estimate, mark.lower, mark.upper))
            ends = (mark.lower, np.fmin(estimate, upper)), (mark.upper, np.fmax(estimate, lower))
            for (end, start), edge, arrow in zip(ends, edges, "<>" if mark.horizontal else "v^", strict=True):
                if (opened := ~np.isnan(end + start) & np.isnan(_reach(mark, axes, end))).any():
                    at, fixed = mark.at[opened], {"scalex": False, "scaley": False}
                    _strokes(mark, axes, at, start[opened], np.full(len(at), edge), **fixed)
                    look = {"color": colour(mark.tone), "markersize": 4, "clip_on": False, "zorder": 6, **fixed}
                    axes.plot(*_turned(mark, at, np.full(len(at), edge)), arrow, **look)
                    (axes.set_xlim if mark.horizontal else axes.set_ylim)(edges)


@paint.register
def _rule(mark: Rule, axes: Any, brush: Brush) -> Keys:
    look = {"color": colour(mark.tone), "linewidth": 0.9, "dashes": (4, 3), "zorder": 3.5}
    return [(mark.label, (axes.axvline if mark.vertical else axes.axhline)(mark.at, **look))]


@paint.register
def _tags(mark: Tags, axes: Any, brush: Brush) -> Keys:
    middle = np.mean(axes.dataLim.intervalx)
    for x, y, text in zip(mark.x, mark.y, mark.texts, strict=True):
        if mark.centred:
            axes.text(x, y, fitted(text, 24), color=colour(mark.tone), ha="center", va="center", fontsize=9)
        else:
            look = {"ha": "right" if x > middle else "left", "va": "center", "fontsize": 7, "zorder": 7}
            offset = (-5 if x > middle else 5, 0)
            axes.annotate(fitted(text, 40, 1), (x, y), offset, textcoords="offset points", **look)
    return []


@paint.register
def _pie(mark: Pie, axes: Any, brush: Brush) -> Keys:
    wedges = axes.pie(
        mark.shares,
        labels=[f"{share:.0%}" if share >= 0.02 else "" for share in mark.shares],
        colors=[colour(tone) for tone in range(len(mark.shares))],
        startangle=90,
        counterclock=False,
        wedgeprops={"edgecolor": "white", "linewidth": 1},
        textprops={"fontsize": 8},
    )[0]
    return list(zip(mark.labels, wedges, strict=True))
