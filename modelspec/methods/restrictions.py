"""Smaller models as restrictions on a fitted one: whether they are nested in it, and Wald's test of them."""

from dataclasses import dataclass

import numpy as np

from modelspec.arrays import Floats, Mask
from modelspec.errors import DataError
from modelspec.methods.model import Model
from modelspec.methods.prediction import Estimates, centre_of, reduced_triangle, require_finite, spread_of
from modelspec.numerics.matrix import Matrix
from modelspec.numerics.tails import chi_squared_p, f_p


@dataclass(frozen=True)
class Span:
    """A model's linear predictor and some other columns, in an orthonormal basis of the model's own columns."""

    predictor: Estimates
    columns: Floats  # each of unit length, or zero
    nested: bool  # whether the model's columns span the others

    def wald(self, kept: Mask | slice = slice(None)) -> tuple[float, int]:
        """Chi-squared and df of the hypothesis that these of the other columns suffice."""
        basis, sizes, _ = np.linalg.svd(self.columns[:, kept])
        rest = basis[:, int((sizes > 1e-7).sum()) :].T
        statistic, rank = Estimates(rest @ self.predictor.value, rest @ self.predictor.spread).chi_squared()
        return statistic if rank == len(rest) else np.nan, len(rest)  # as with fewer clusters than restrictions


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
    value = rows[:, kept] @ model.coefficients[kept] - r[:rank, -1] if model.outcomes is None else np.full(rank, np.nan)
    spread = spread_of(model, rows) if model.outcomes is None else np.full((rank, 1), np.nan)
    outside = np.linalg.norm(r[rank:, rank:], axis=0) / norms
    return Span(Estimates(value, spread), r[:rank, rank:-1] / norms[:-1], bool((outside < 1e-7).all()))


def wald_test(model: Model, chi_squared: Floats, df: Floats) -> tuple[dict[str, Floats], str]:
    """The columns from `statistic` to `p`, and the statistic's name: F for a linear model, chi-squared for a GLM."""
    chi_squared = np.where(df > 0, chi_squared, np.nan)
    if model.kind in ("least_squares", "robust") and np.isfinite(model.df):
        f = chi_squared / df
        return {"statistic": f, "df": df, "df2": np.full(len(df), model.df), "p": f_p(f, df, model.df)}, "F"
    return {"statistic": chi_squared, "df": df, "p": chi_squared_p(chi_squared, df)}, "Chisq"


def require_wald(model: Model) -> None:
    """For tests of whole terms."""
    require_errors(model)
    require_finite(model)
    if model.outcomes:
        raise DataError("Terms of a model of several outcomes are tested by likelihood ratio.", "Remove se= or boot=.")


def require_errors(model: Model) -> None:
    if model.covariance is None:
        raise DataError("This fit has no standard errors to test with.", "Fit it without boot=none.")
    if not model.covariance.root.any():
        raise DataError("The fit is exact, so there is no error from which to take tests.", "Check the terms.")
