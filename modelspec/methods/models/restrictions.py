"""Smaller models as restrictions on a fitted one: whether they are nested in it, and Wald's test of them."""

import numpy as np

from modelspec.arrays import Floats, Mask
from modelspec.errors import DataError
from modelspec.methods.models.model import Model
from modelspec.methods.models.prediction import (
    Estimates,
    centre_of,
    joined,
    reduced_triangle,
    require_finite,
    spread_of,
)
from modelspec.numerics.matrix import Matrix
from modelspec.numerics.tails import chi_squared_p, f_p
from modelspec.values import frozen


@frozen
class Span:
    """A model's linear predictor and some other columns, in an orthonormal basis of the model's own columns."""

    model: Model
    rows: Floats  # take the coefficients of the model's columns to that basis
    shift: Floats  # the other offset less the model's
    columns: Floats  # each of unit length, or zero
    nested: bool  # whether the model's columns span the others

    def wald(self, kept: Mask | slice = slice(None)) -> tuple[float, int]:
        """Chi-squared and df of the hypothesis that these of the other columns suffice."""
        basis, sizes, _ = np.linalg.svd(self.columns[:, kept])
        rest = basis[:, int((sizes > 1e-7).sum()) :].T
        model, rows, parts = self.model, rest @ self.rows, []
        for places in model.places:
            placed = np.zeros((len(rows), len(model.coefficients)))
            placed[:, places] = rows
            value = placed @ np.nan_to_num(model.coefficients) - rest @ self.shift
            parts.append(Estimates(value, spread_of(model, placed)))
        (statistic, rank), df = joined(parts).chi_squared(), len(rest) * len(parts)
        return statistic if rank == df else np.nan, df  # as with fewer clusters than restrictions


def span(model: Model, other: Matrix, shift: Floats | None = None) -> Span:
    """`shift` is the other model's offset less this one's."""
    own, size = model.design.matrix, model.frame.size
    shift = np.zeros(size) if shift is None else shift
    both = Matrix(size, own.intercept, (*own.parts, *[np.ones(size)] * other.intercept, *other.parts, shift))
    centre = np.concatenate([centre_of(own), centre_of(other), [0]])
    kept, r, norms = reduced_triangle(both, centre, own.width)
    rank, norms = len(kept), np.where(norms > 0, norms, 1)[own.width :]
    rows = np.zeros((rank, own.width))
    rows[:, kept] = r[:rank, :rank]
    rows += rows[:, :1] * centre[: own.width]
    outside = np.linalg.norm(r[rank:, rank:], axis=0) / norms
    return Span(model, rows, r[:rank, -1], r[:rank, rank:-1] / norms[:-1], bool((outside < 1e-7).all()))


def wald_test(model: Model, chi_squared: Floats, df: Floats) -> tuple[dict[str, Floats], str]:
    """The columns from `statistic` to `p`, and the statistic's name: F for a linear model, chi-squared for a GLM."""
    chi_squared = np.where(df > 0, chi_squared, np.nan)
    if model.kind in ("least_squares", "robust") and np.isfinite(model.df):
        f = chi_squared / df
        return {"statistic": f, "df": df, "df2": np.full(len(df), model.df), "p": f_p(f, df, model.df)}, "F"
    return {"statistic": chi_squared, "df": df, "p": chi_squared_p(chi_squared, df)}, "Chisq"


def untested_note(model: Model) -> str:
    if model.infinite is not None:
        return "Wald's test is undefined for coefficients that separation makes infinite. Without se= there is a test."
    return "There is no test where the covariance of the coefficients is singular, as with few clusters."


def require_wald(model: Model) -> None:
    """For tests of whole terms."""
    require_errors(model)
    require_finite(model)


def require_errors(model: Model) -> None:
    if model.covariance is None:
        raise DataError("This fit has no standard errors to test with.", "Fit it without boot=none.")
    if not model.covariance.root.any():
        raise DataError("The fit is exact, so there is no error from which to take tests.", "Check the terms.")
