"""Negative binomial regression, with theta by maximum likelihood.

Theta is orthogonal to the coefficients, so one pass gives a scoring step for them and a Newton step for log theta.
"""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.numerics.likelihood.families import Link, negative_binomial
from modelspec.numerics.likelihood.glm import GlmFit, Response, predictor
from modelspec.numerics.likelihood.newton import Escape, Likelihood, Sums
from modelspec.numerics.likelihood.passes import Block, Cases


def with_theta(poisson: GlmFit) -> tuple[GlmFit, float]:
    """From a Poisson fit, the fit at the best theta, and theta's standard error."""
    passes, link = poisson.passes, poisson.response.family.link

    def moments(block: Block, cases: Cases) -> Floats:
        mu = link.inverse(predictor(poisson.best.point, block, cases))
        return np.array([cases.total((cases.y - mu) ** 2 - cases.y), cases.total(mu * mu), cases.total(cases.y)])

    excess, squares, total = passes.sum(moments)
    if not poisson.best.converged or excess <= 1e-6 * total:  # the likelihood rises all the way to Poisson's
        return poisson, np.nan
    values, weights = np.array(list(passes.reduce(_tally).items())).T

    def evaluate(point: Floats, observed: bool = False) -> Sums:
        theta = np.exp(point[-1])
        sums = passes.sum(partial(_by_row, link, theta, point[:-1], observed))
        height, slope, curve = _by_value(values, theta) @ weights
        sums.score[-1] += slope
        curve = sums.information[-1, -1] - curve
        sums.information[-1, -1] = max(abs(curve), abs(sums.score[-1]) / 2)  # far from the top it need not be concave
        return replace(sums, deviance=sums.deviance - 2 * height)

    likelihood = Likelihood(
        evaluate, 100 * poisson.likelihood.size, poisson.likelihood.unit, partial(evaluate, observed=True)
    )
    joint = likelihood.maximise(np.append(poisson.best.point, np.log(squares / excess)))
    if not joint.converged:
        return replace(poisson, best=replace(poisson.best, converged=False)), np.nan
    theta = float(np.exp(joint.point[-1]))
    response = Response.of(negative_binomial(theta, link), passes.reduce)
    likelihood = response.likelihood(passes)
    best = replace(
        joint,
        point=joint.point[:-1],
        deviance=likelihood.evaluate(joint.point[:-1]).deviance,
        root=joint.root[:-1, :-1],
        escape=joint.escape and Escape(*(root[:-1, :-1] for root in joint.escape)),
    )
    return GlmFit(response, passes, likelihood, best), theta * abs(joint.root[-1, -1])


def _tally(cases: Cases) -> Counter[float]:
    """The weight of each count, so that gamma functions are taken once for each and not for every row."""
    values, place = np.unique(cases.y, return_inverse=True)
    return Counter(dict(zip(values.tolist(), np.bincount(place, cases.weights).tolist(), strict=True)))


def rising(y: Floats, theta: float) -> Floats:
    """log(Gamma(theta + y) / (Gamma(theta) theta^y)), which goes to 0 as theta grows."""
    return _by_value(y, theta)[0] if np.isfinite(theta) else np.zeros_like(y)


def _by_value(y: Floats, theta: float) -> Floats:
    """`rising`, and its first two derivatives in log theta."""
    if theta > 1e3:  # Stirling's series, since the gamma functions would cancel
        share, growth = y / (theta + y), np.log1p(y / theta)
        height = (theta + y - 0.5) * growth - y - share / (12 * theta)
        slope = theta * growth - y + share / 2 + share * (2 - share) / (12 * theta)
        return np.array([height, slope, theta * (growth - share) - share * (1 - share) / 2])
    first = theta * (special.digamma(theta + y) - special.digamma(theta))
    second = theta**2 * (special.zeta(2, theta + y) - special.zeta(2, theta))
    return np.array(
        [special.gammaln(theta + y) - special.gammaln(theta) - y * np.log(theta), first - y, first + second]
    )


def _by_row(link: Link, theta: float, point: Floats, observed: bool, block: Block, cases: Cases) -> Sums:
    """The part of the log-likelihood that involves the means: y log(mu) - (theta + y) log(1 + mu / theta)."""
    y, eta = cases.y, predictor(point, block, cases)
    mu = link.inverse(eta)
    mu = np.where((eta > 0) | (link.name == "log"), np.maximum(mu, 1e-100), np.nan)
    growth, share, slope = np.log1p(mu / theta), mu / (mu + theta), link.slope(eta)
    ratio = cases.weighted(slope * (1 - share) / mu)
    height = cases.total(y * np.log(mu) - (theta + y) * growth)
    score = cases.total((theta + y) * share - theta * growth)
    information = np.zeros((len(point) + 1,) * 2)
    if observed:
        information[:-1, :-1] = block.gram(cases.weighted(negative_binomial(theta, link).curvature(y, eta)))
        information[-1, :-1] = information[:-1, -1] = block.sums((mu - y) * ratio * share)
    else:
        information[:-1, :-1] = block.gram(slope * ratio)
    information[-1, -1] = cases.total(theta * (growth - 2 * share) + (theta + y) * share * (1 - share))
    return Sums(-2 * height, np.append(block.sums((y - mu) * ratio), score), information)
