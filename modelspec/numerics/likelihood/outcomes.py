"""Models for a response with several outcomes: the multinomial logit, and proportional odds. `y` holds their codes."""

from functools import partial
from itertools import combinations_with_replacement
from typing import Protocol

import numpy as np
from scipy import special

from modelspec.arrays import Floats, Mask
from modelspec.numerics.likelihood.families import TINY
from modelspec.numerics.likelihood.glm import predictor
from modelspec.numerics.likelihood.newton import Likelihood, Sums
from modelspec.numerics.likelihood.passes import Block, Cases, Passes
from modelspec.values import frozen


class OutcomeModel(Protocol):
    @property
    def passes(self) -> Passes: ...

    @property
    def aliased(self) -> Mask:
        """Of the coefficients."""

    def start(self, shares: Floats) -> Floats:
        """The best point without slopes or offsets, given each outcome's share."""

    def sums(self, point: Floats, block: Block, cases: Cases) -> Sums: ...

    def scores(self, point: Floats, columns: Floats, cases: Cases) -> Floats:
        """Of one case of each row: (parameters, rows)."""

    def coefficients(self, points: Floats) -> Floats:
        """From points along the first axis."""

    def probabilities(self, matrix: Floats, offset: Floats, coefficients: Floats) -> Floats:
        """(rows, outcomes), from a dense model matrix and its offset."""


def likelihood_of(model: OutcomeModel, weight: float, rows: float) -> Likelihood:
    return Likelihood(lambda point: model.passes.sum(partial(model.sums, point)), weight, min(weight / rows, 1))


@frozen
class Multinomial:
    """Each outcome after the first has a coefficient for each column: its log odds against the first."""

    passes: Passes
    outcomes: int

    @property
    def aliased(self) -> Mask:
        return np.tile(self.passes.aliased, self.outcomes - 1)

    def start(self, shares: Floats) -> Floats:
        point = np.zeros((self.outcomes - 1, len(self.passes.kept)))
        point[:, 0] = np.log(shares[1:] / shares[0]) * self.passes.cases.matrix.intercept
        return point.ravel()

    def _fitted(self, eta: Floats, cases: Cases) -> tuple[Floats, Floats, Floats, Floats]:
        """Each row's log-likelihood; and for each later outcome p, 1 - p and the residual."""
        eta = np.vstack([np.zeros(len(cases.y)), eta])
        eta -= eta.max(axis=0)
        odds, happened = np.exp(eta), np.arange(self.outcomes)[:, None] == cases.y
        total = odds.sum(axis=0)
        odds /= total
        rest = (1 - np.eye(self.outcomes)[1:]) @ odds  # a sum, since 1 - p would cancel near separation
        return (eta * happened).sum(axis=0) - np.log(total), odds[1:], rest, np.where(happened[1:], rest, -odds[1:])

    def sums(self, point: Floats, block: Block, cases: Cases) -> Sums:
        later, width = self.outcomes - 1, len(self.passes.kept)
        height, p, rest, residuals = self._fitted(np.array([block.times(b) for b in point.reshape(later, -1)]), cases)
        information = np.empty((later, width, later, width))
        for j, k in combinations_with_replacement(range(later), 2):
            weights = p[j] * (rest[j] if j == k else -p[k])
            information[j, :, k] = information[k, :, j] = block.gram(cases.weighted(weights))
        score = np.concatenate([block.sums(cases.weighted(residual)) for residual in residuals])
        return Sums(-2 * cases.total(height), score, information.reshape(len(point), -1))

    def scores(self, point: Floats, columns: Floats, cases: Cases) -> Floats:
        residuals = self._fitted(point.reshape(self.outcomes - 1, -1) @ columns, cases)[3]
        return (residuals[:, None] * columns).reshape(len(point), -1)

    def coefficients(self, points: Floats) -> Floats:
        return np.concatenate([self.passes.coefficients(each) for each in np.split(points, self.outcomes - 1)])

    def probabilities(self, matrix: Floats, offset: Floats, coefficients: Floats) -> Floats:
        eta = matrix @ np.nan_to_num(coefficients).reshape(self.outcomes - 1, -1).T + offset[:, None]
        return special.softmax(np.column_stack([np.zeros(len(eta)), eta]), axis=1)


@frozen
class ProportionalOdds:
    """logit P(y <= k) = threshold k - x b. The slopes come first, and the thresholds stand in for the intercept."""

    passes: Passes
    outcomes: int

    @property
    def slopes(self) -> int:
        return len(self.passes.kept) - 1

    @property
    def aliased(self) -> Mask:
        return np.append(self.passes.aliased[1:], np.zeros(self.outcomes - 1, dtype=bool))

    def start(self, shares: Floats) -> Floats:
        return np.append(np.zeros(self.slopes), special.logit(shares.cumsum()[:-1]))

    def _fitted(self, point: Floats, eta: Floats, cases: Cases) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """With the ends a < b of a row's interval, its probability is F(b) F(-a) (1 - exp(a - b)), which never cancels.

        Gives F(b), F(-b), F(a) and F(-a); and the gap b - a of each outcome.
        """
        cuts, codes = np.concatenate([[-np.inf], point[self.slopes :], [np.inf]]), cases.y.astype(np.intp)
        above, below = (np.exp(np.minimum(x, 690)) for x in (eta - cuts[1:].take(codes), cuts.take(codes) - eta))
        within, beyond = 1 / (1 + above), 1 / (1 + below)
        return within, above * within, below * beyond, beyond, np.diff(cuts)

    def sums(self, point: Floats, block: Block, cases: Cases) -> Sums:
        slopes, codes = self.slopes, cases.y.astype(np.intp)
        eta = predictor(np.append(0, point[:slopes]), block, cases)
        within, above, below, beyond, gaps = self._fitted(point, eta, cases)

        def by_outcome(values: Floats | None) -> Floats:
            return np.bincount(codes, values, self.outcomes).astype(float)

        sizes, push = by_outcome(cases.weights), 1 / np.expm1(gaps)
        height = cases.total(np.log(np.maximum(within * beyond, TINY))) + float(sizes @ np.log(-np.expm1(-gaps)))
        above, below = cases.weighted(above), cases.weighted(below)
        upper, lower, stiff = above * within, below * beyond, sizes * push * (1 + push)
        thresholds = (by_outcome(above) + sizes * push)[:-1] - (by_outcome(below) + sizes * push)[1:]

        information = np.zeros((len(point), len(point)))
        information[:slopes, :slopes] = block.gram(upper + lower)[1:, 1:]
        for k in range(self.outcomes - 1):
            across = -block.sums(upper * (codes == k) + lower * (codes == k + 1))[1:]
            information[:slopes, slopes + k] = information[slopes + k, :slopes] = across
        diagonal = (by_outcome(upper) + stiff)[:-1] + (by_outcome(lower) + stiff)[1:]
        information[slopes:, slopes:] = np.diag(diagonal) - np.diag(stiff[1:-1], 1) - np.diag(stiff[1:-1], -1)
        return Sums(-2 * height, np.append(block.sums(below - above)[1:], thresholds), information)

    def scores(self, point: Floats, columns: Floats, cases: Cases) -> Floats:
        eta = point[: self.slopes] @ columns[1:] + (0 if cases.offset is None else cases.offset)
        _, above, below, _, gaps = self._fitted(point, eta, cases)
        push, cut = 1 / np.expm1(gaps)[cases.y.astype(np.intp)], np.arange(self.outcomes - 1)[:, None]
        thresholds = (above + push) * (cases.y == cut) - (below + push) * (cases.y == cut + 1)
        return np.vstack([columns[1:] * (below - above), thresholds])

    def coefficients(self, points: Floats) -> Floats:
        linear = self.passes.coefficients(np.concatenate([np.zeros_like(points[:1]), points[: self.slopes]]))
        return np.concatenate([linear[1:], points[self.slopes :] - linear[0]])

    def probabilities(self, matrix: Floats, offset: Floats, coefficients: Floats) -> Floats:
        slopes, cuts = np.split(np.nan_to_num(coefficients), [matrix.shape[1] - 1])
        cuts = np.concatenate([[-np.inf], cuts, [np.inf]])
        ends = cuts - (matrix[:, 1:] @ slopes + offset)[:, None]
        return special.expit(ends[:, 1:]) * special.expit(-ends[:, :-1]) * -np.expm1(-np.diff(cuts))
