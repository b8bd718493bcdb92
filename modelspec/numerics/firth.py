"""Logistic regression with Firth's (1993) penalty, half the log determinant of the information."""

from dataclasses import replace
from functools import partial

import numpy as np

from modelspec.arrays import Floats
from modelspec.numerics.families import BINOMIAL
from modelspec.numerics.glm import GlmFit, Response, first_step, predictor
from modelspec.numerics.newton import Likelihood, Sums, inverse_root
from modelspec.numerics.passes import Block, Cases, Dense, Passes, Reduce

_EXACT = 40  # columns up to which the penalty's curvature, p^3 numbers a row, is worth having


def firth(response: Response, cases: Cases, batches: Reduce | None = None) -> GlmFit:
    """The deviance of the fit is the penalized one. Its root is that of the plain information."""
    passes, start = first_step(response, Passes.of(cases, batches))
    plain = response.likelihood(passes)

    def evaluate(point: Floats) -> Sums:
        sums = plain.evaluate(point)
        root = inverse_root(sums.information)
        score, gram, third = passes.sum(partial(_penalty, point, root), dense=True)
        information = sums.information + gram
        if len(point) <= _EXACT:
            exact = sums.information + third[0] + third[1] @ third[1].T / 2
            information = exact if np.isfinite(inverse_root(exact)).all() else information
        return Sums(sums.deviance + 2 * np.log(root.diagonal()).sum(), sums.score + score, information)

    likelihood = Likelihood(evaluate, plain.size, plain.unit)
    best = likelihood.maximise(start)
    root = inverse_root(plain.evaluate(best.point).information) if best.converged else best.root
    return GlmFit(response, passes, likelihood, replace(best, root=root))


def _penalty(point: Floats, root: Floats, block: Block, cases: Cases) -> np.ndarray:
    """The penalty's score; a curvature that is always positive; and the two sums that make its exact curvature."""
    assert isinstance(block, Dense)
    eta = predictor(point, block, cases)
    variance, skew = BINOMIAL.link.slope(eta), -np.tanh(eta / 2)  # p (1 - p) and 1 - 2 p
    whitened = root.T @ block.columns
    leverage = cases.weighted(variance) * np.einsum("ij,ij->j", whitened, whitened)
    parts, third = np.empty(3, dtype=object), np.zeros(2, dtype=object)
    if len(point) <= _EXACT:
        tilted = whitened * cases.weighted(variance * skew)
        third[0] = block.gram(leverage * (3 * variance - 0.5))
        third[1] = np.hstack([block.columns @ (tilted * column).T for column in whitened])
    parts[:] = block.sums(leverage * skew / 2), block.gram(leverage * variance), third
    return parts
