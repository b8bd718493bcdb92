"""Tests of whether a sample comes from a family, given its member of greatest likelihood."""

from functools import cache
from math import copysign, sqrt
from typing import NamedTuple

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.errors import DataError
from modelspec.numerics.distributions.law import Law, Sample
from modelspec.numerics.normality import Outcome, classes

_LEAST_EXPECTED = 5
_COMPONENTS = 20  # of Anderson-Darling's statistic; the rest are as good as constant
_WEIGHTS = 1 / (np.arange(1.0, _COMPONENTS + 1) * np.arange(2, _COMPONENTS + 2))


class Classes(NamedTuple):
    """Each holds the values above one edge and up to the next. The first and the last are open."""

    edges: Floats
    observed: Floats
    expected: Floats


def interior(law: Law, sample: Sample) -> Sample:
    """The cases to test. Given the least and the greatest, the others are a sample from the uniform between them."""
    if law.regular or law.support.whole:
        return sample
    counts = sample.counts.copy()
    counts[[0, -1]] -= 1
    return Sample(sample.values[counts > 0], counts[counts > 0])


def distances(law: Law, sample: Sample) -> tuple[float, float]:
    """Kolmogorov's D, and Anderson and Darling's A squared, which is undefined for a value at the support's end."""
    below, steps = law.below(sample.values), sample.cumulative / sample.n
    largest = float(max((steps[1:] - below).max(), (below - steps[:-1]).max()))
    above, far = 1 - below, np.searchsorted(below, 0.999)
    above[far:] = law.above(sample.values[far:])
    if (below[0] == 0 and sample.values[0] == law.quantile(0.0)) or (above[-1] == 0 and not law.regular):
        return largest, np.nan
    middles, tiny = steps[1:] + steps[:-1], np.finfo(float).tiny
    terms = middles * np.log(np.maximum(below, tiny)) + (2 - middles) * np.log(np.maximum(above, tiny)) + 1
    return largest, float(-terms @ sample.counts)


@cache
def _quadrature() -> tuple[Floats, Floats, Floats]:
    """Probabilities, the roots of their weights, and the orthonormal Legendre polynomials there, times those roots."""
    z = np.linspace(-5, 5, 81)
    roots = np.exp(-z * z / 4)
    roots /= np.linalg.norm(roots)
    p, order = special.ndtr(z), np.arange(1, _COMPONENTS + 1)[:, None]
    return p, roots, np.sqrt(2 * order + 1) * special.eval_legendre(order, 2 * p - 1) * roots


class Scores(NamedTuple):
    """What a case tells of a continuous law's parameters, which both tests must allow for."""

    neighbours: list[tuple[Law, Law]]  # for each parameter, the members a small step above and below
    basis: Floats  # orthonormal, at the points of the quadrature
    whitening: Floats  # from differences between neighbours to coordinates of unit information


def scores_of(law: Law) -> Scores | None:
    """None where the parameters are the ends of the support, or the law is discrete."""
    if not law.regular or law.support.whole:
        return None
    p, roots, _ = _quadrature()
    theta, free = law.theta, np.array([name in law.free for name in law.parameters])
    steps = np.diag(1e-5 * np.where(free, theta[~free][0], theta))  # a location moves by the scale that follows it
    neighbours, x = [(type(law)(*theta + h), type(law)(*theta - h)) for h in steps], law.quantile(p)
    scores = np.array([up.log_density(x) - down.log_density(x) for up, down in neighbours])
    axes, sizes, basis = np.linalg.svd(np.where(np.isfinite(scores), scores, 0) * roots, full_matrices=False)
    return Scores(neighbours, basis.T, (axes / np.maximum(sizes, 1e-100)).T)


def anderson_darling_weights(scores: Scores | None) -> Floats:
    """In large samples A squared is a sum of chi-squared variables on 1 df with these weights.

    With nothing estimated they are 1 / (j (j + 1)). Estimation takes from each component the part that the scores
    explain (Durbin, Knott and Taylor, 1975).
    """
    if scores is None:
        return _WEIGHTS
    explained = np.sqrt(_WEIGHTS)[:, None] * (_quadrature()[2] @ scores.basis)
    return np.maximum(np.linalg.eigvalsh(np.diag(_WEIGHTS) - explained @ explained.T), 0)  # type: ignore[no-any-return]


def chi_squared_sum_p(statistic: float, weights: Floats) -> float:
    """The upper tail of a weighted sum of chi-squared variables on 1 df, by Kuonen's (1999) saddlepoint."""
    if statistic <= 1e-3 * weights.sum():
        return 1.0
    top, statistic, doubled = float(weights.max()), float(statistic), 2 * weights
    point = (1 - top / statistic) / (2 * top)  # from above, where Newton's method cannot overshoot
    for _ in range(50):
        tilted = weights / (1 - point * doubled)
        mean, variance = float(tilted.sum()), 2 * float(tilted.dot(tilted))
        if abs(mean - statistic) < 1e-10 * statistic:
            break
        point -= (mean - statistic) / variance * mean / statistic
    w = copysign(sqrt(max(2 * point * mean + np.log1p(-point * doubled).sum(), 0)), point)
    if abs(w) < 1e-4:  # at the mean the formula is 0 / 0, and this is its limit
        return float(special.ndtr(-8 * (weights**3).sum() / (6 * variance**1.5)))
    return float(special.ndtr(-w - np.log(point * np.sqrt(variance) / w) / w))


def anderson_darling_p(scores: Scores | None, statistic: float) -> float:
    if statistic != statistic:
        return np.nan
    return chi_squared_sum_p(statistic - 1 / (_COMPONENTS + 1), anderson_darling_weights(scores))


def simulated_p(law: Law, sample: Sample, draws: int, random: np.random.Generator) -> Floats:
    """Of both distances, by drawing samples from the fitted member and fitting each afresh."""
    observed, found = np.array(distances(law, interior(law, sample))), []
    for _ in range(draws):
        drawn = Sample.of(law.quantile(random.random(int(sample.n))))
        try:
            again = law.by_likelihood(drawn)
        except DataError:  # the sample in hand has an estimate, and is compared with those that do
            continue
        found.append(distances(again, interior(again, drawn)))
    hits = (np.reshape(found, (-1, 2)) >= observed).sum(axis=0)
    return np.where(np.isnan(observed), np.nan, (1 + hits) / (1 + len(found)))


def classify(law: Law, sample: Sample) -> Classes:
    """Classes that each expect 5 cases or more: single counts as far as can be, or else equally likely ranges."""
    n, (least, most) = sample.n, sample.values[[0, -1]]
    if law.support.whole and most - least <= 200:
        edges = np.arange(max(least - 1, law.support.least), most + 1)
    else:
        k = max(min(classes(n), int(n // _LEAST_EXPECTED), 10_000), 1)
        edges = law.quantile(np.arange(1, k) / k)
    kept, last, enough = [], 0.0, _LEAST_EXPECTED / n * (1 - 1e-6)
    below = law.below(edges)
    for place, share in enumerate(below.tolist()):
        if share - last >= enough and 1 - share >= enough:
            kept.append(place)
            last = share
    edges, through = edges[kept], np.zeros((2, len(kept) + 2))
    through[:, 1:-1] = sample.cumulative[sample.values.searchsorted(edges, "right")], n * below[kept]
    through[:, -1] = n
    return Classes(edges, *(through[:, 1:] - through[:, :-1]))


def _lost(scores: Scores, grouped: Classes) -> Floats:
    """The shares of the information on the parameters that the counts of these classes lack."""
    slopes = np.zeros((len(scores.neighbours), len(grouped.edges) + 2))
    slopes[:, 1:-1] = [up.below(grouped.edges) - down.below(grouped.edges) for up, down in scores.neighbours]
    kept = scores.whitening @ (slopes[:, 1:] - slopes[:, :-1]) / np.sqrt(grouped.expected / grouped.expected.sum())
    return np.fmax(1 - np.linalg.eigvalsh(kept @ kept.T), 0)  # type: ignore[no-any-return]


def pearson(law: Law, scores: Scores | None, grouped: Classes) -> Outcome:
    """Each parameter costs a degree of freedom, but for the ends of a support, which are found too closely to.

    The estimates come from the values and not from the classes, so part of each comes back: the share of the
    information that grouping loses (Chernoff and Lehmann, 1954). Counts lose little, and keep the textbook's p.
    """
    df = len(grouped.edges) - len(law.parameters) * law.regular
    if df < 1:
        return Outcome()
    statistic = float((np.square(grouped.observed - grouped.expected) / grouped.expected).sum())
    p = float(special.chdtrc(df, statistic))
    if scores:
        p = max(p, chi_squared_sum_p(statistic, np.concatenate([np.ones(df), _lost(scores, grouped)])))
    return Outcome(statistic, p, df)
