"""Residuals, leverage and influence of each row, as R defines them (Belsley, Kuh and Welsch; Williams for GLMs)."""

import numpy as np

from modelspec.arrays import Floats
from modelspec.methods.models.model import Model
from modelspec.numerics.covariance import NO_SLACK


def leverage(model: Model) -> Floats:
    """The diagonal of the hat matrix of least squares or a GLM; under freq=, of one of a row's cases."""
    assert model.bread
    hat = np.empty(model.frame.size)
    for rows, block in model.bread.whitened(model.design.matrix):
        np.einsum("ij,ij->j", block, block, out=hat[rows])
    hat *= model.working_weights
    hat[hat > 1 - NO_SLACK] = 1
    return hat


def influence(model: Model) -> dict[str, Floats]:
    """For least squares or a GLM: fitted, residual, standardized, studentized, leverage, cooks_d, dffits, covratio.

    A GLM also has pearson_residual and deviance_residual.
    What leaves a row out is NaN where the model passes through it whatever its value (leverage 1).
    """
    hat, rank, glm = leverage(model), model.rank, model.kind == "glm"
    slack = np.where(hat < 1, 1 - hat, np.nan)
    pearson = model.pearson_residuals
    deviance = model.deviance_residuals if glm else pearson
    df, sigma = _deleted_scale(model, deviance, slack)
    dispersion = model.dispersion or np.nan  # an exact fit leaves only rounding noise
    deleted = deviance / (sigma * np.sqrt(slack))
    studentized = deleted
    if glm:
        studentized = np.copysign(np.sqrt(deviance**2 + hat * pearson**2 / slack), deviance)
        studentized = studentized / sigma if model.family.dispersed else studentized
    return {
        "fitted": model.fitted,
        "residual": model.residuals,
        **({"pearson_residual": pearson, "deviance_residual": deviance} if glm else {}),
        "standardized": deviance / np.sqrt(dispersion * slack),
        "studentized": studentized,
        "leverage": hat,
        "cooks_d": (pearson / slack) ** 2 * hat / (dispersion * rank),
        "dffits": deleted * np.sqrt(hat / slack),
        "covratio": ((df + 1) / (df + deleted**2)) ** rank / slack,
    }


def _deleted_scale(model: Model, deviance: Floats, slack: Floats) -> tuple[float, Floats]:
    """The residual df and standard deviation without each row."""
    df = model.df_residual - 1
    rest = model.deviance - deviance**2 / slack
    rest[rest < 1e-12 * model.deviance] = 0
    return df, np.sqrt(rest / df) if df > 0 and model.dispersion else np.full(len(slack), np.nan)


def dfbetas(model: Model, hat: Floats) -> Floats:
    """(coefficients, rows): the change in each coefficient from having each row, in standard errors without it."""
    assert model.bread
    matrix, bread = model.design.matrix, model.bread
    slack, deviance = np.where(hat < 1, 1 - hat, np.nan), model.deviance_residuals
    pull = deviance * np.sqrt(model.working_weights) / (slack * _deleted_scale(model, deviance, slack)[1])
    effect = bread.factor / bread.se[:, None]
    changes = np.empty((matrix.width, matrix.rows))
    for rows, block in bread.whitened(matrix):
        np.multiply(effect @ block, pull[rows], out=changes[:, rows])
    return changes
