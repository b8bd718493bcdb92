"""Generalized linear models by iteratively reweighted least squares, which is Fisher scoring."""

from dataclasses import replace
from functools import partial
from math import sqrt

import numpy as np

from modelspec.arrays import Floats
from modelspec.numerics.likelihood.families import LOGIT, Family
from modelspec.numerics.likelihood.newton import Likelihood, Maximum, Sums, inverse_root
from modelspec.numerics.likelihood.passes import Block, Cases, Passes, Reduce
from modelspec.values import frozen

_PILOT = 31  # a large fit starts from that of every 31st row: a prime, so as not to keep step with a design


@frozen
class Response:
    """What a fit needs to know of y beforehand."""

    family: Family
    rows: float
    weight: float
    mean: float
    binary: bool  # every y is 0 or 1
    spread: float  # the deviance about the mean

    @classmethod
    def of(cls, family: Family, reduce: Reduce) -> "Response":
        def totals(cases: Cases) -> Floats:
            y = cases.y
            others = np.count_nonzero((y != 0) & (y != 1)) if family.support == "share" else 1
            return np.array([len(y), len(y) if cases.weights is None else cases.weights.sum(), cases.total(y), others])

        rows, weight, total, others = reduce(totals).tolist()
        mean = np.array([total / weight])
        if others:
            spread = reduce(lambda cases: cases.total(family.deviance(cases.y, mean)))
        else:
            spread = family.deviance(np.array([1.0, 0.0]), mean) @ [total, weight - total]
        return cls(family, rows, weight, total / weight, not others, float(spread))

    @property
    def size(self) -> float:
        """Of the terms that cancel in the deviance."""
        if self.family.support == "share":
            return self.weight
        level = self.weight * self.mean**2 / float(self.family.variance(np.array(self.mean)))
        return self.spread + (level if self.family.support == "count" else sqrt(max(self.spread, 0) * level))

    def likelihood(self, passes: Passes) -> Likelihood:
        one = _logistic if self.binary and self.family.link is LOGIT else partial(scoring, self.family)
        unit = self.spread / self.rows / 1e3 if self.family.dispersed else min(self.weight / self.rows, 1)
        return Likelihood(
            lambda point: passes.sum(partial(one, point)),
            self.size,
            unit,
            None if self.family.is_canonical else lambda point: passes.sum(partial(_observed, self.family, point)),
        )

    def first_guess(self, cases: Cases) -> Floats:
        """A linear predictor for each row: y itself, moved to where the link is defined."""
        y, family = cases.y, self.family
        if family.support == "share":
            trials = 1 if cases.weights is None or self.binary else cases.weights
            y = (trials * y + 0.5) / (trials + 1)
        elif family.support == "count":
            y = y + min(0.1, self.mean)
        elif family.support == "real" and family.link.name != "identity":
            y = np.where(y * self.mean > 0, y, self.mean / 10)
        return family.link.link(y)


@frozen
class GlmFit:
    response: Response
    passes: Passes
    likelihood: Likelihood
    best: Maximum

    @property
    def is_perfect(self) -> bool:
        """Whether the deviance is heading for 0 under separation."""
        return self.best.escape is not None and self.best.deviance < 1e-8 * self.response.spread

    def pearson(self) -> float:
        """The sum of squared Pearson residuals."""

        def squares(block: Block, cases: Cases) -> float:
            _, score, weight = self.response.family.terms(cases.y, predictor(self.best.point, block, cases))
            return cases.total(np.where(weight > 0, score * score / weight, 0))

        return self.passes.sum(squares)

    def null_deviance(self) -> float:
        """Of the model with no terms, but with any intercept and offset."""
        response, cases = self.response, self.passes.cases
        if not cases.matrix.intercept:

            def deviance(cases: Cases) -> float:
                eta = np.zeros(len(cases.y)) if cases.offset is None else cases.offset
                return cases.total(response.family.terms(cases.y, eta)[0])

            return self.passes.reduce(deviance)
        if cases.offset is None:
            return response.spread
        best = irls(response, *self.passes.without_terms()).best
        return best.deviance if best.converged else np.nan


def predictor(point: Floats, block: Block, cases: Cases) -> Floats:
    return block.times(point) if cases.offset is None else block.times(point) + cases.offset


def scoring(family: Family, point: Floats, block: Block, cases: Cases) -> Sums:
    deviance, score, weight = family.terms(cases.y, predictor(point, block, cases))
    return Sums(cases.total(deviance), block.sums(cases.weighted(score)), block.gram(cases.weighted(weight)))


def _observed(family: Family, point: Floats, block: Block, cases: Cases) -> Sums:
    eta = predictor(point, block, cases)
    deviance, score, _ = family.terms(cases.y, eta)
    weight = family.curvature(cases.y, eta)
    return Sums(cases.total(deviance), block.sums(cases.weighted(score)), block.gram(cases.weighted(weight)))


def _logistic(point: Floats, block: Block, cases: Cases) -> Sums:
    """`scoring` for outcomes of 0 and 1 under the logit, with one exponential and one logarithm a row."""
    sign = 1 - 2 * cases.y
    against = predictor(point, block, cases) * sign  # the log odds against what happened
    odds = np.exp(np.minimum(against, 700))
    hit = 1 / (1 + odds)
    miss = odds * hit
    deviance = 2 * cases.total(np.maximum(-np.log(hit), against))
    return Sums(deviance, -block.sums(cases.weighted(miss * sign)), block.gram(cases.weighted(miss * hit)))


def irls(response: Response, cases: Cases, batches: Reduce | None = None) -> GlmFit:
    """Fit `cases`; or the batches of which they are a sample."""
    if fit := _from_pilot(response, cases, batches):
        return fit
    passes, start = first_step(response, Passes.of(cases, batches))
    likelihood = response.likelihood(passes)
    if len(start) == 0:
        return GlmFit(response, passes, likelihood, Maximum(start, np.nan, np.empty((0, 0)), converged=False))
    at = likelihood.evaluate(start)
    # The first step can leave the range of the mean, or fit worse than a constant does.
    if not at.deviance <= 2 * response.spread:
        constant = _constant(response, passes)
        if not (there := likelihood.evaluate(constant)).deviance >= at.deviance and np.isfinite(there.deviance):
            start, at = constant, there
    return GlmFit(response, passes, likelihood, likelihood.maximise(start, at=at))


def first_step(response: Response, passes: Passes) -> tuple[Passes, Floats]:
    """Regress the first guess on the columns, and so learn which are aliased."""

    def working(cases: Cases) -> tuple[Floats, Floats]:
        eta = response.first_guess(cases)
        _, score, weight = response.family.terms(cases.y, eta)
        free = eta if cases.offset is None else eta - cases.offset
        return cases.weighted(weight * free + score), cases.weighted(weight)

    def regress(block: Block, cases: Cases) -> Sums:
        target, weight = working(cases)
        return Sums(0, block.sums(target), block.gram(weight))

    sums = passes.sum(regress)
    if (better := passes.conditioned(sums.information, lambda cases: working(cases)[1])) is not passes:
        passes, sums = better, better.sum(regress)
    return passes, _solve(sums)


def _constant(response: Response, passes: Passes) -> Floats:
    """The point that comes nearest to giving every row the mean."""
    eta = response.family.link.link(np.array([response.mean]))

    def regress(block: Block, cases: Cases) -> Sums:
        ones = np.ones(len(cases.y))
        return Sums(0, block.sums(eta * ones if cases.offset is None else eta - cases.offset), block.gram(ones))

    return _solve(passes.sum(regress))


def _solve(sums: Sums) -> Floats:
    """The coefficients of a regression, from its normal equations."""
    root = inverse_root(sums.information)
    return root @ (sums.score @ root)


def _from_pilot(response: Response, cases: Cases, batches: Reduce | None) -> GlmFit | None:
    """Most steps are taken on a sample, if that fixes every coefficient."""
    if min(response.rows / _PILOT, len(cases.y)) < max(1000, 100 * cases.matrix.width):
        return None
    every = max(round(_PILOT * len(cases.y) / response.rows), 1)
    sample = cases.take(np.arange(0, len(cases.y), every))
    pilot = irls(Response.of(response.family, lambda summarise: summarise(sample)), sample)
    if not pilot.best.converged or pilot.best.escape is not None or pilot.passes.aliased.any():
        return None
    passes = replace(pilot.passes, cases=cases, batches=batches)
    likelihood = response.likelihood(passes)
    best = likelihood.maximise(pilot.best.point)
    return GlmFit(response, passes, likelihood, best) if best.converged else None
