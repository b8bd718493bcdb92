"""What a panel can hold. Marks are finished numbers: drawing them computes no statistic and cannot fail on data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from modelspec.arrays import Floats

INK, MUTED, ALERT = -1, -2, -3  # tones that stand for no group; the others are places in the palette
_CROWD = 5_000  # more distinct points than this are gathered on a grid
_GRID = 200


@dataclass(frozen=True, kw_only=True, eq=False)
class Mark:
    tone: int = 0
    label: str = ""  # for the legend


@dataclass(frozen=True, eq=False)
class Line(Mark):
    """NaN breaks it, so that one mark can hold many faint lines."""

    x: Floats
    y: Floats
    style: Literal["solid", "dashed", "steps", "faint"] = "solid"


@dataclass(frozen=True, eq=False)
class Band(Mark):
    x: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Points(Mark):
    """Each stands for `mass` cases, which shows as its area, or in a `crowd` as its shade."""

    x: Floats
    y: Floats
    mass: Floats | None = None
    crowd: bool = False
    crossed: bool = False
    pale: bool = False  # something is drawn over them


@dataclass(frozen=True, eq=False)
class Bars(Mark):
    at: Floats  # their middles
    height: Floats
    width: float
    base: Floats | float = 0.0
    horizontal: bool = False
    pale: bool = False  # something is drawn over them


@dataclass(frozen=True, eq=False)
class Boxes(Mark):
    at: Floats
    five: Floats  # (5, boxes): a whisker's end, the quartiles, the other whisker's end
    width: float


@dataclass(frozen=True, eq=False)
class Intervals(Mark):
    """An infinite end is drawn as an arrow at the edge."""

    at: Floats
    estimate: Floats
    lower: Floats
    upper: Floats
    horizontal: bool = False
    joined: bool = False


@dataclass(frozen=True, eq=False)
class Rule(Mark):
    """A dashed line right across the panel."""

    at: float
    vertical: bool = False


@dataclass(frozen=True, eq=False)
class Tags(Mark):
    """Words beside points, or `centred` on them."""

    x: Floats
    y: Floats
    texts: Sequence[str]
    centred: bool = False


@dataclass(frozen=True, eq=False)
class Pie(Mark):
    shares: Floats
    labels: Sequence[str]


def points(x: Floats, y: Floats, mass: Floats | None = None, **style: Any) -> Points:
    """Points that coincide become one. A crowd is gathered on a fine grid, where a lone outlier keeps its place."""
    known = np.isfinite(x) & np.isfinite(y) & (mass is None or mass > 0)
    x, y, mass = x[known], y[known], np.ones(known.sum()) if mass is None else mass[known]
    if len(x) > _CROWD:
        cell = _cells(x) * (_GRID + 1) + _cells(y)
        total = np.bincount(cell, mass).astype(float)
        held = np.flatnonzero(total)
        across, up = (np.bincount(cell, mass * each)[held] / total[held] for each in (x, y))
        return Points(across, up, total[held], len(held) > _CROWD / 10, **style)
    places, which = np.unique(x + 1j * y, return_inverse=True)
    return Points(places.real, places.imag, np.bincount(which, mass, len(places)).astype(float), **style)


def _cells(values: Floats) -> Any:
    return ((values - values.min()) / (np.ptp(values) or 1) * _GRID).astype(np.intp)
