"""Bases that learn from the rows that where= keeps: scale, poly, bs and ns."""

from typing import Any

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats
from modelspec.design import blocks
from modelspec.design.functions.declare import Site, function
from modelspec.design.scope import Basis
from modelspec.errors import DataError, SpecError


def _sample(site: Site, x: Floats, least: int = 2) -> Floats:
    values = site.scope.cases(x, kept_only=True)
    values = values[np.isfinite(values)]
    if len(np.unique(values[: 50 * least])) < least and len(np.unique(values)) < least:
        mend = "Ask for a lower degree." if least > 2 else "Leave it out: it does not vary."
        raise DataError(f"`{site.node.label}` needs at least {least} different values.", mend)
    return values


def _numbered(values: Floats) -> Basis:
    width = values.shape[1]
    return Basis(values, ("",) if width == 1 else tuple(str(place + 1) for place in range(width)))


def _check_size(size: int, least: int, name: str) -> None:
    limits.DEGREE.check(size)
    if size < least:
        raise SpecError(f"`{name}` is too small.", f"Give {name}={least} or more.")


@function("scale", needs="columns")
def scale(site: Site, x: Floats, center: bool = True, scale: bool = True) -> Floats:
    """Subtracts the mean and divides by the SD."""

    def moments() -> tuple[float, float]:
        values = _sample(site, x)
        middle = float(values.mean()) if center else 0.0
        return middle, float(np.sqrt(((values - middle) ** 2).sum() / (len(values) - 1))) if scale else 1.0

    middle, spread = site.learn(moments)
    return (x - middle) / spread


@function("poly", needs="columns")
def poly(site: Site, x: Floats, degree: int = 1, raw: bool = False) -> Basis:
    """Orthogonal polynomials, or plain powers with raw=TRUE."""
    _check_size(degree, 1, "degree")
    if raw:
        return _numbered(x[:, None] ** np.arange(1, degree + 1))

    def recurrence() -> tuple[float, float, dict[str, Any]]:
        # Orthonormal polynomials do not change with the origin or the unit, and timestamps would overflow.
        values, state = _sample(site, x, degree + 1), dict[str, Any]()
        middle, spread = float(values.mean()), float(np.ptp(values))
        blocks.polynomial((values - middle) / spread, degree, state)
        return middle, spread, state

    middle, spread, state = site.learn(recurrence)
    return _numbered(blocks.polynomial((x - middle) / spread, degree, state))


def _knots(site: Site, x: Floats, count: int, knots: Floats | None, boundary: Floats | None) -> tuple[Floats, Floats]:
    """The inner knots, by default `count` quantiles, and the two boundary knots."""
    values = _sample(site, x)
    ends = np.array([values.min(), values.max()]) if boundary is None else np.sort(boundary)
    inside = values[(values >= ends[0]) & (values <= ends[-1])] if len(ends) else values
    if len(ends) != 2 or not np.isfinite(ends).all() or len(inside) == 0 or ends[0] == ends[1]:
        raise SpecError("Boundary.knots must be two numbers with data between them.", "Leave it out to use the range.")
    if knots is not None:
        limits.DEGREE.check(len(knots))
        if not ((knots > ends[0]) & (knots < ends[1])).all():
            raise DataError("A knot lies outside the data.", f"Put the knots between {ends[0]:g} and {ends[1]:g}.")
        return np.sort(knots), ends
    inner = np.quantile(inside, np.linspace(0, 1, count + 2)[1:-1])
    # Ties can put a quantile on the boundary. R moves it an eighth of the way to the next knot.
    first, last = inner[inner > ends[0]].min(initial=ends[1]), inner[inner < ends[1]].max(initial=ends[0])
    return inner.clip(ends[0] + (first - ends[0]) / 8, ends[1] - (ends[1] - last) / 8), ends


@function("bs", needs="columns")
def bs(
    site: Site,
    x: Floats,
    df: int | None = None,
    knots: Floats | None = None,
    degree: int = 3,
    intercept: bool = False,
    Boundary_knots: Floats | None = None,
) -> Basis:
    """B-splines, cubic unless a degree is given."""
    _check_size(degree, 1, "degree")
    df = degree + intercept if df is None else df
    _check_size(df, degree + intercept, "df")
    inner, ends = site.learn(lambda: _knots(site, x, df - degree - intercept, knots, Boundary_knots))
    return _numbered(blocks.b_splines(x, inner, ends, degree)[:, 1 - intercept :])


@function("ns", needs="columns")
def ns(
    site: Site,
    x: Floats,
    df: int | None = None,
    knots: Floats | None = None,
    intercept: bool = False,
    Boundary_knots: Floats | None = None,
) -> Basis:
    """Natural splines: cubic B-splines that are linear past the boundary."""
    from scipy.interpolate import BSpline

    df = 1 + intercept if df is None else df
    _check_size(df, 1 + intercept, "df")
    inner, ends = site.learn(lambda: _knots(site, x, df - 1 - intercept, knots, Boundary_knots))
    splines = BSpline(np.r_[[ends[0]] * 4, inner, [ends[1]] * 4], np.eye(len(inner) + 4)[:, 1 - intercept :], 3)
    nearest = x.clip(*ends)
    values = splines(nearest) + (x - nearest)[:, None] * splines(nearest, nu=1)
    return _numbered(values @ np.linalg.qr(splines(ends, nu=2).T, mode="complete").Q[:, 2:])
