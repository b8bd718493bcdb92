"""Which rows are outlying in the predictors, in the response, or in both (Rousseeuw and van Zomeren 1990)."""

from typing import Self

import numpy as np
from scipy import special

from modelspec.arrays import Floats, Mask
from modelspec.design.frame import Frame, Kind, Variable
from modelspec.errors import plural
from modelspec.methods.robust_regression.searched import TrimmedFit, lts_scale, trimmed
from modelspec.methods.robust_regression.shape import RobustRegression
from modelspec.numerics.least_squares import independent_columns
from modelspec.numerics.location import MAD_TO_SD
from modelspec.numerics.matrix import of_array
from modelspec.numerics.robust_fits.criteria import TrimmedSquares
from modelspec.numerics.robust_fits.mcd import robust_distances, trimmed_variance
from modelspec.values import frozen

RESIDUAL_CUTOFF = 2.5


def resistant_fit(data: RobustRegression, random: np.random.Generator) -> TrimmedFit:
    return trimmed(data, TrimmedSquares, data.n - data.n // 4, random)


def _numeric(frame: Frame) -> list[Variable]:
    used = (frame.predictors[place] for place in sorted({place for term in frame.terms for place in term}))
    return [each for each in used if each.kind is Kind.NUMERIC]


def leverage_doubt(data: RobustRegression) -> list[str]:
    """A note for a method that resists only outlying responses, if far rows hold most of a predictor's spread."""
    for each in _numeric(data.frame):
        if (values := each.values).ndim == 1:
            sample = values[:: len(values) // 4000 + 1]
            centre = np.median(sample)
            reach = 5 * MAD_TO_SD * np.median(np.abs(sample - centre))
            if reach and max(values.max() - centre, centre - values.min()) > reach:
                squares = (values - centre) ** 2
                if squares[far := squares > reach**2].sum() > squares.sum() / 2:
                    where = f"{plural(far.sum(), 'row')} of `{each.label}`"
                    return [f"This method does not resist outlying predictors, as in {where}. Try method=mm."]
    return []


@frozen
class Leverage:
    """Robust distances in the numeric predictors. A factor's levels are not far from one another."""

    distances: Floats
    dimensions: int
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, data: RobustRegression, random: np.random.Generator) -> Self:
        columns = np.column_stack([np.ones(data.n), *(each.values for each in _numeric(data.frame))])
        columns = columns[:, independent_columns(of_array(columns, intercept=True))][:, 1:]
        if columns.shape[1] == 0:
            return cls(np.zeros(data.n), 0)
        distances, share = robust_distances(columns, random)
        tied = f"Most rows are tied in the predictors, so distances rest on {share:.0%} of the rows and resist less."
        return cls(distances, columns.shape[1], (tied,) * (share > max(0.89, 1 - data.n // 4 / data.n + 1e-9)))

    def cutoff(self, tail: float = 0.025) -> float:
        return float(np.sqrt(special.chdtri(self.dimensions, tail))) if self.dimensions else np.inf


@frozen
class Outlyingness:
    residuals: Floats  # of LTS(0.25)
    scale: float
    leverage: Leverage

    @classmethod
    def of(cls, data: RobustRegression, random: np.random.Generator) -> Self:
        fit, points = resistant_fit(data, random), data.points
        # The raw scale is too small in few rows and too large among many outliers, so it only picks the rows to use.
        raw = lts_scale(fit) * (1 + 5 / (data.n - data.rank))
        counts = points.counts * (np.abs(fit.residuals) <= RESIDUAL_CUTOFF * raw)
        variance = counts @ fit.residuals**2 / max(counts.sum() - data.rank, 1)
        scale = np.sqrt(variance / trimmed_variance(float(special.chdtr(1, RESIDUAL_CUTOFF**2))))
        return cls(fit.residuals[points.place] * points.unit, float(scale * points.unit), Leverage.of(data, random))

    def off(self, cutoff: float = RESIDUAL_CUTOFF) -> Mask:
        return np.abs(self.residuals) > cutoff * self.scale

    @property
    def far(self) -> Mask:
        return self.leverage.distances > self.leverage.cutoff()
