"""Checks of a linear model's assumptions: its form, equal variance, independence and collinearity."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.methods.models.model import Model
from modelspec.numerics.least_squares import Problem, least_squares
from modelspec.numerics.matrix import Matrix
from modelspec.numerics.normality import Outcome
from modelspec.numerics.tails import chi_squared_p, f_p

_EXACT = 100  # rows from which Durbin-Watson's p is by the normal approximation, as in lmtest
_MOST_WORK = 1e11  # multiplications; past this, as with thousands of levels, it has no p


def curvature(model: Model) -> Outcome:
    """Tukey's test (Ramsey's RESET of power 2): F on 1 df for adding the square of the fitted values."""
    frame = model.frame
    fitted = model.fitted if frame.offset is None else model.fitted - frame.offset
    weights = model.prior_weights if frame.counts is None else model.prior_weights * frame.counts
    square = (fitted - fitted.mean() * frame.intercept) ** 2
    plain = frame.weights is None and frame.counts is None
    fit = least_squares(Problem(model.design.matrix, square, None if plain else weights))
    if model.df_residual < 2 or not fit.rss[0] > 1e-12 * (weights * square @ square) or model.rank <= frame.intercept:
        return Outcome()  # as with groups, whose means no curve can improve on
    gain = (weights * square @ model.residuals) ** 2 / fit.rss[0]
    f = gain / max(model.deviance - gain, 1e-15 * gain) * (model.df_residual - 1)
    return Outcome(float(f), float(f_p(f, 1, model.df_residual - 1)), 1)


def breusch_pagan(model: Model) -> Outcome:
    """Koenker's form: n R squared of the squared residuals, weighted if the fit is, on the model's columns."""
    matrix = model.design.matrix
    squares = model.pearson_residuals**2
    fit = least_squares(Problem(Matrix(matrix.rows, True, matrix.parts), squares, model.frame.counts))
    total, df = fit.ess[0] + fit.rss[0], fit.rank[0] - 1
    if df == 0 or total <= 1e4 * fit.noise:
        return Outcome()
    statistic = model.observations * fit.ess[0] / total
    return Outcome(float(statistic), float(chi_squared_p(statistic, df)), float(df))


def durbin_watson(model: Model) -> Outcome:
    """Against positive correlation of successive rows. Under freq= the cases have no order, and there is none."""
    residuals, n = model.pearson_residuals, model.frame.size
    if model.frame.counts is not None or model.df_residual < 2:
        return Outcome()
    d = float(np.square(np.diff(residuals)).sum() / (residuals @ residuals))
    if n * model.rank**2 > _MOST_WORK:
        return Outcome(d)
    if n >= _EXACT:
        mean, variance = _moments(model)
        return Outcome(d, float(special.ndtr((d - mean) / np.sqrt(variance))))
    basis = np.linalg.svd(np.hstack(list(_basis(model))).T)[0][:, model.rank :]
    roots = np.linalg.svd(np.diff(basis, axis=0), compute_uv=False) ** 2
    return Outcome(d, _below_zero(np.pad(roots, (0, n - model.rank - len(roots))) - d))


def _basis(model: Model) -> Iterator[Floats]:
    """An orthonormal basis of the model's columns, transposed, a stretch of rows at a time."""
    assert model.bread
    weights, blocks = model.frame.weights, model.bread.whitened(model.design.matrix)
    return (block if weights is None else block * np.sqrt(weights[rows]) for rows, block in blocks)


def _moments(model: Model) -> tuple[float, float]:
    """The exact mean and variance of d (Durbin and Watson, 1950), from the steps between the rows of the basis."""
    assert model.bread
    n, df = model.frame.size, model.df_residual
    products, bends = np.zeros((model.bread.root.shape[1],) * 2), 0.0
    before: Floats = np.empty((len(products), 0))
    last: Floats = np.zeros(len(products))
    for block in _basis(model):
        steps, before = np.diff(block, prepend=before), block[:, -1:]
        if steps.size:
            products += steps @ steps.T
            # The squared differences of successive steps, where those before the first and after the last are 0.
            bends -= 2 * (np.einsum("ij,ij->", steps[:, 1:], steps[:, :-1]) + last @ steps[:, 0])
            last = steps[:, -1]
    bends += 2 * products.trace()
    first = 2 * (n - 1) - products.trace()
    second = 2 * (3 * n - 4) - 2 * bends + np.vdot(products, products)
    return first / df, 2 * (second - first**2 / df) / (df * (df + 2))


def _below_zero(weights: Floats) -> float:
    """P(sum of weights times independent chi-squareds on 1 df < 0).

    The moment generating function is inverted along the line through its saddle point, so a small p keeps its digits.
    """
    if weights.min() > -1e-12 or weights.max() < 1e-12:
        return float(weights.max() < 1e-12)
    tried = np.linspace(0.001, 0.999, 100) / (2 * weights.min())
    real = tried[(-np.log1p(-2 * tried[:, None] * weights).sum(axis=1) / 2 - np.log(-tried)).argmin()]
    scale = min(-real, real - 1 / (2 * weights.min()))  # the distance to the nearest singularity
    step, total = 0.04, 0.0
    for u in np.arange(step / 2, 40, step).reshape(-1, 25):  # with many weights the integrand soon dies away
        s = real + 1j * scale * np.sinh(u)
        integrand = np.exp(-np.log(1 - 2 * s[:, None] * weights).sum(axis=1) / 2) / -s * scale * np.cosh(u)
        total += integrand.real.sum()
        if abs(integrand[-1]) < 1e-17 * abs(total):
            break
    return float(np.clip(total * step / np.pi, 0, 1))


def inflation(model: Model) -> tuple[Floats, Floats]:
    """Each term's generalized variance inflation factor (Fox and Monette, 1992), and its number of columns.

    Robust fits and models of several outcomes have that of the model matrix alone.
    """
    bread = model.bread
    if bread is None or model.kind not in ("least_squares", "glm"):
        counts = model.frame.counts
        bread = least_squares(Problem(model.design.matrix, model.y, counts)).bread[0]
    lengths = np.linalg.norm(bread.root, axis=1)
    kept = (model.design.assign >= 0) & (lengths > 0)
    root = np.asarray(np.linalg.qr((bread.root[kept] / lengths[kept, None]).T, mode="r")).T
    assign = model.design.assign[kept]
    inverse = np.linalg.inv(root).T
    factors, df = np.full(len(model.frame.terms), np.nan), np.bincount(assign, minlength=len(model.frame.terms))
    for place in np.flatnonzero(df):
        logs = (np.linalg.slogdet(each[assign == place] @ each[assign == place].T)[1] for each in (root, inverse))
        factors[place] = np.exp(sum(logs))
    return factors, df.astype(float)
