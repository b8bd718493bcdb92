"""Panels of marks, and the chart that lays them out."""

from collections.abc import Sequence
from math import ceil
from typing import Any, Literal

import numpy as np

from modelspec.render.plots.marks import MUTED, Intervals, Mark, Points, Rule, Tags
from modelspec.results.blocks import Figure
from modelspec.values import frozen

FORMATS = ("png", "svg", "pdf")
COLOURS = 7  # so many groups can be told apart by colour
MOST_ROWS = 50  # that a forest can label


@frozen
class Axis:
    """Panels whose axes are equal share their range, unless the axis is `free`."""

    label: str = ""
    scale: Literal["linear", "log", "date", "percent", "whole", "hidden"] = "linear"  # dates are days since 1970
    levels: tuple[str, ...] = ()  # written at 0, 1, 2...; downwards on a vertical axis
    limits: tuple[float | None, float | None] = (None, None)
    free: bool = False


@frozen
class Panel:
    marks: Sequence[Mark]
    x: Axis
    y: Axis
    title: str = ""


@frozen
class Chart:
    """Calling it with a format gives its bytes."""

    description: str
    panels: Sequence[Panel]
    columns: int = 0  # 0 leaves the choice to `shape`
    legend: str = ""  # the legend's heading
    caption: str = ""
    title: str = ""
    square: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        count = len(self.panels)
        crowded = count > 1 and max(len(panel.x.levels) for panel in self.panels) > 8
        columns = min(self.columns or (1 if crowded else 2 if count == 4 else 3 if count <= 9 else 4), count)
        return ceil(count / columns), columns

    @property
    def points(self) -> list[Points]:
        return [mark for panel in self.panels for mark in panel.marks if isinstance(mark, Points)]

    def __call__(self, format: str) -> bytes:
        from modelspec.render.plots.drawing import draw

        return draw(self, format)

    def figure(self) -> Figure:
        return Figure(self.description, self)


def forest(
    labels: Sequence[str], estimate: Any, lower: Any, upper: Any, axis: Axis, null: float | None = None, title: str = ""
) -> Panel:
    """A row for each estimate, with its interval. Too many to label are ranked, and only the ends are named."""
    values = np.array([estimate, lower, upper], dtype=float)
    marks: list[Mark] = [] if null is None else [Rule(null, vertical=True, tone=MUTED)]
    if len(labels) <= MOST_ROWS:
        rows, at = Axis(levels=tuple(labels)), np.arange(len(labels), dtype=float)
    else:
        order = np.argsort(values[0], kind="stable")[: np.count_nonzero(~np.isnan(values[0]))]
        rows, at, values = Axis("Rank of the estimate", "whole"), np.arange(1.0, len(order) + 1), values[:, order]
        ends = np.flatnonzero(np.isfinite(values[0]) & np.isin(at, [1, len(at)]))
        inner = values[np.where(ends == 0, 2, 1), ends]  # the end of its interval that faces the middle
        marks.append(
            Tags(
                np.where(np.isfinite(inner), inner, values[0, ends]), at[ends], [labels[place] for place in order[ends]]
            )
        )
    return Panel([*marks, Intervals(at, values[0], values[1], values[2], horizontal=True)], axis, rows, title)
