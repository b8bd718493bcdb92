"""Logistic regression with Firth's (1993) penalty, half the log determinant of the information."""

from dataclasses import replace
from functools import partial

import numpy as np

from modelspec.arrays import Floats
from modelspec.numerics.likelihood.families import LOGIT
from modelspec.numerics.likelihood.glm import GlmFit, Response, first_step, predictor
from modelspec.numerics.likelihood.newton import Likelihood, Sums, inverse_root
from modelspec.numerics.likelihood.passes import Block, Cases, Dense, Passes, Reduce

_EXACT = 40  # columns up to which the penalty's curvature, p^3 numbers a row, is worth having


def firth(response: Response, cases: Cases, batches: Reduce | None = None) -> GlmFit:
    """The deviance of the fit is the penalized one. Its root is that of the plain information."""
    passes, start = first_step(response, Passes.of(cases, batches))
    plain = response.likelihood(passes)

    def evaluate(point: Floats, exact: bool = False) -> Sums:
        sums = plain.evaluate(point)
        root = inverse_root(sums.information)
        penalty = passes.sum(partial(_penalty, point, root, exact), dense=True)
        if exact:
            third = passes.sum(partial(_third_moments, point, root), dense=True)
            penalty = replace(penalty, information=penalty.information + third @ third.T / 2)
        return sums + replace(penalty, deviance=2 * np.log(root.diagonal()).sum())

    observed = partial(evaluate, exact=True) if len(start) <= _EXACT else None
    likelihood = Likelihood(evaluate, plain.size, plain.unit, observed)
    best = likelihood.maximise(start)
    root = inverse_root(plain.evaluate(best.point).information) if best.converged else best.root
    return GlmFit(response, passes, likelihood, replace(best, root=root))


def _row_terms(point: Floats, root: Floats, block: Block, cases: Cases) -> tuple[Floats, Floats, Floats]:
    """p (1 - p), 1 - 2 p, and the columns in units of their information."""
    assert isinstance(block, Dense)
    eta = predictor(point, block, cases)
    return LOGIT.slope(eta), -np.tanh(eta / 2), root.T @ block.columns


def _penalty(point: Floats, root: Floats, exact: bool, block: Block, cases: Cases) -> Sums:
    """The penalty acts as half a leverage more of each outcome in each row, which also gives a rough curvature."""
    variance, skew, whitened = _row_terms(point, root, block, cases)
    leverage = cases.weighted(variance) * np.einsum("ij,ij->j", whitened, whitened)
    return Sums(0, block.sums(leverage * skew / 2), block.gram(leverage * (3 * variance - 0.5 if exact else variance)))


def _third_moments(point: Floats, root: Floats, block: Block, cases: Cases) -> Floats:
    """The derivatives of the whitened information, one flattened matrix for each parameter."""
    variance, skew, whitened = _row_terms(point, root, block, cases)
    tilted = whitened * cases.weighted(variance * skew)
    return np.hstack([block.sums((tilted * column).T) for column in whitened])
