"""A fitted model, as the verbs see it. Each verb is written once against this."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.design.coding import Design, design_of
from modelspec.design.frame import Frame
from modelspec.numerics.covariance import Covariance
from modelspec.numerics.likelihood.families import GAUSSIAN, TINY, Family
from modelspec.values import frozen


@frozen
class Model:
    """To fit it again with other terms or rows, run its plan on a changed frame."""

    kind: Literal["least_squares", "glm", "robust", "multinomial", "ordinal"]
    frame: Frame
    design: Design
    coefficients: Floats  # NaN where not estimated; one for each column of the design, but see `outcomes`
    covariance: Covariance | None  # under the spec's se= or boot=; None where there is none
    df: float  # of its t tests; infinite for z
    family: Family = GAUSSIAN
    bread: Covariance | None = None  # inv(X' W X) at the working weights, for leverage
    dispersion: float = np.nan  # the residual variance, or the square of a robust scale
    deviance: float = np.nan  # for least squares, the residual sum of squares
    log_likelihood: float = np.nan
    parameters: int = 0  # as AIC counts them
    robustness: Floats | None = None  # each row's weight in a robust fit; 0 where it is trimmed
    # With several outcomes, the coefficients are the rows of `estimates`, and this gives each outcome's
    # probability (rows, levels) from a dense model matrix, its offset and the coefficients.
    outcomes: Callable[[Floats, Floats, Floats], Floats] | None = None
    # Under separation, the coefficients that have no finite estimate; else None. They hold values so far out that
    # fitted values are at their limits, and have vast variances. Never report one, or a test of one.
    infinite: Mask | None = None

    @property
    def rank(self) -> int:
        return int((~np.isnan(self.coefficients)).sum())

    @cached_property
    def places(self) -> Ints:
        """(linear predictors, columns): where each column of the design has its coefficient.

        A multinomial model has a predictor for each later outcome that occurs. An ordinal model's intercept is, but for
        its sign, the first threshold.
        """
        width, known = len(self.design.names), ~np.isnan(self.coefficients)
        if self.kind == "ordinal":
            return np.append(width - 1 + known[width - 1 :].argmax(), np.arange(width - 1))[None]
        places = np.arange(len(known)).reshape(-1, width)
        return places[known[places].any(axis=1)]

    @property
    def y(self) -> Floats:
        """On the scale of the fitted values: for `cases of total`, the share."""
        return self.frame.y if self.frame.trials is None else self.frame.y / self.frame.trials

    def linear_predictor(self, frame: Frame | None = None) -> Floats:
        """Of the model's own rows, or of others from `frame_at`."""
        design, offset = (self.design, self.frame.offset) if frame is None else (design_of(frame), frame.offset)
        return design.matrix.times(self.coefficients, onto=offset)

    @cached_property
    def fitted(self) -> Floats:
        return self.family.link.inverse(self.linear_predictor())

    def fitted_at(self, rows: Ints | slice) -> Floats:
        """Some rows of `fitted`, without working out the rest."""
        offset = self.frame.offset
        product = self.design.matrix.take(rows).times(
            self.coefficients, onto=offset if offset is None else offset[rows]
        )
        return self.family.link.inverse(product)

    @cached_property
    def residuals(self) -> Floats:
        return self.y - self.fitted

    @cached_property
    def prior_weights(self) -> Floats:
        """As R has them: weights= times any totals. `frame.counts` repeats rows, and is no part of these."""
        weights = np.ones(self.frame.size) if self.frame.weights is None else self.frame.weights
        return weights if self.frame.trials is None else weights * self.frame.trials

    @cached_property
    def _terms(self) -> tuple[Floats, Floats, Floats]:
        deviance, score, weight = self.family.terms(self.y, self.linear_predictor())
        return deviance * self.prior_weights, score * self.prior_weights, weight * self.prior_weights

    @property
    def working_weights(self) -> Floats:
        """The W of the bread, prior weights included."""
        return self._terms[2]

    @property
    def scores(self) -> Floats:
        """A row's score is this times its row of the model matrix."""
        return self._terms[1]

    @cached_property
    def pearson_residuals(self) -> Floats:
        return np.copysign(self.scores / np.sqrt(np.maximum(self.working_weights, TINY)), self.residuals)

    @cached_property
    def deviance_residuals(self) -> Floats:
        return np.copysign(np.sqrt(np.maximum(self._terms[0], 0)), self.residuals)

    @cached_property
    def observations(self) -> float:
        return observations(self.frame)

    @property
    def df_residual(self) -> float:
        return self.observations - self.rank


def observations(frame: Frame) -> float:
    """As R's `nobs` and BIC count them: rows, repeated by freq=. A row of `cases of total` is one."""
    if frame.trials is None:
        return float(frame.cases().sum())
    return frame.reduce(lambda batch: float(batch.size if batch.counts is None else batch.counts.sum()))
