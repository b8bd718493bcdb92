"""Johansen's (1980) test of linear hypotheses on the means of groups whose covariances need not be equal."""

from typing import NamedTuple

import numpy as np

from modelspec.arrays import Floats
from modelspec.numerics.tails import chi_squared_p, f_p


class Wald(NamedTuple):
    q: float
    df: int
    a: float  # Johansen's A: how far estimating the covariances takes Q from chi-squared

    def as_f(self) -> dict[str, float]:
        statistic = self.q / (self.df + 2 * self.a - 6 * self.a / (self.df + 2))
        df2 = self.df * (self.df + 2) / (3 * self.a)
        return {"statistic": statistic, "df": self.df, "df2": df2, "p": f_p(statistic, self.df, df2)}

    def as_q(self) -> dict[str, float]:
        """The critical value of Q is c + c A (1 + 3c / (df + 2)) / (2 df) for chi-squared's c. Solve that for c."""
        linear, square = 1 + self.a / (2 * self.df), 3 * self.a / (2 * self.df * (self.df + 2))
        c = 2 * self.q / (linear + np.sqrt(linear**2 + 4 * square * self.q))
        return {"statistic": self.q, "df": self.df, "p": chi_squared_p(c, self.df)}


def johansen(means: Floats, covariances: Floats, df: Floats, between: Floats, within: Floats) -> Wald | None:
    """Test `between @ means @ within.T == 0`; None if some contrast has no variance.

    `means` are (groups, occasions), and `covariances` are theirs: one for each group, on `df` degrees of freedom.
    """
    blocks, rank = within @ covariances @ within.T, len(between) * len(within)
    total = np.einsum("ag,bg,gij->aibj", between, between, blocks, optimize=True).reshape(rank, rank)
    values, vectors = np.linalg.eigh(total)
    if not values[0] > 1e-13 * max(values[-1], np.abs(covariances).max()):
        return None
    root = vectors / np.sqrt(values)
    whitened = (between @ means @ within.T).ravel() @ root
    loadings = np.einsum("ag,air->gir", between, root.reshape(len(between), len(within), rank))
    shares = blocks @ loadings @ loadings.mT  # each group's part of the total covariance
    a = (np.einsum("gij,gji->g", shares, shares) + np.einsum("gii->g", shares) ** 2) / (2 * df)
    return Wald(float(whitened @ whitened), rank, float(a.sum()))
