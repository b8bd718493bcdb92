"""M-estimation by iteratively reweighted least squares, for a batch of resamples at once."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.numerics.moments import two_passes
from modelspec.numerics.order import quantiles_in_place
from modelspec.numerics.robust_fits.criteria import Criterion
from modelspec.numerics.robust_fits.points import Points, numbered, reach
from modelspec.values import frozen

ZERO = 1e-10  # a smaller scale, in units of the spread of y, is that of an exact fit
_ROOT_TWO_PI = (2 * np.pi) ** 0.5
S_TUNING, MM_TUNING = 1.54764, 4.685061  # of the bisquare: breakdown at a half, and 95% efficiency at the normal


def huber_weights(u: Floats) -> Floats:
    """Residuals are in units of scale times tuning constant, here and for the bisquare."""
    return 1 / np.maximum(np.abs(u), 1)


def _inside(u: Floats) -> Floats:
    return np.maximum(1 - u * u, 0)


def bisquare_weights(u: Floats) -> Floats:
    return _inside(u) ** 2


def bisquare_slopes(u: Floats) -> Floats:
    """The derivative of u times its weight."""
    return (inside := _inside(u)) * (5 * inside - 4)


def bisquare_loss(u: Floats) -> Floats:
    """From 0 up to 1."""
    return 1 - (inside := _inside(u)) * inside * inside


def size_at(residuals: Floats, counts: Floats, rank: Floats) -> Floats:
    """Each fit's absolute residual of this rank among the cases, from 1."""
    sizes = np.abs(residuals)
    if counts.size == sizes.shape[1] and (counts == 1).all():
        return np.partition(sizes, place := int(np.ravel(rank)[0]) - 1)[:, place]
    keys, bits = numbered(sizes)
    return sizes[np.arange(len(sizes)), reach(keys, bits, counts, rank)[0] & bits]  # type: ignore[no-any-return]


def mad_scale(residuals: Floats, counts: Floats) -> Floats:
    """The median absolute residual, as an estimate of a normal SD."""
    n = counts.sum(axis=-1)
    return (size_at(residuals, counts, (n + 1) // 2) + size_at(residuals, counts, n // 2 + 1)) / 2 / 0.6745


def reweight(
    points: Points, b: Floats, counts: Floats, weigh: Callable[[Floats], Floats], widths: Callable[..., Floats]
) -> tuple[Floats, bool]:
    """Iterate each fit until it stops moving, and say whether all did. There is a row of counts for each.

    `widths` gives the units of the residuals, from them and the places of their fits in the batch.
    """
    b, active = b.copy(), np.arange(len(b))
    for _ in range(2000):
        residuals = points.residuals(b[active])
        width = np.maximum(widths(residuals, active), ZERO**2)
        new = points.refit(counts[active] * weigh(residuals / width), b[active])
        moving = np.abs(new - b[active]).max(axis=1) > 1e-10 * width.max(axis=1) + 1e-14 * (1 + np.abs(new).max(axis=1))
        b[active], active = new, active[moving]
        if len(active) == 0:
            break
    return b, len(active) == 0


def huber_fit(points: Points, counts: Floats, k: float) -> tuple[Floats, bool]:
    """From least squares, with the MAD of the residuals as the scale at each step."""
    start = points.refit(counts, np.zeros((len(counts), points.width)))
    return reweight(points, start, counts, huber_weights, lambda r, fits: k * mad_scale(r, counts[fits])[:, None])


@frozen
class BisquareScale(Criterion):
    """The S-estimator's objective (Rousseeuw and Yohai 1984): the scale at which the mean loss is `share`."""

    tolerance = 1e-9
    finalists = 2

    def weigh(self, residuals: Floats, counts: Floats) -> tuple[Floats, Floats]:
        n = counts.sum(axis=-1)
        # The scale is zero just when the residual of this rank is.
        width = 2 * size_at(residuals, counts, np.ceil(n * (1 - self.share) - 1e-6))
        exact, width = width < ZERO, np.maximum(width, ZERO)
        squares = residuals * residuals
        for turn in range(100):  # Newton's method on the logarithm
            inside = squares * (-1 / width**2)[:, None]
            inside += 1
            np.maximum(inside, 0, out=inside)
            weights = inside * inside
            weights *= counts
            cubes = np.vecdot(weights, inside)
            change = (n * (1 - self.share) - cubes) / np.maximum(6 * (weights.sum(axis=1) - cubes), 1e-300) * ~exact
            width = width * np.exp(change.clip(-(0.95**turn), 0.95**turn))
            if np.abs(change).max() < 1e-5:
                break
        return np.where(exact, 0, width / S_TUNING), weights

    def step(self, points: Points, b: Floats, residuals: Floats, weights: Floats) -> Floats:
        # Any multiple of the reweighting step below two lowers the scale, and a longer one converges sooner.
        return b + 1.6 * (points.refit(weights, b) - b)


def mm_fit(points: Points, start: Floats, scale: Floats, counts: Floats) -> tuple[Floats, bool]:
    """Yohai's (1987) efficient step from S-estimates, at their scales."""
    return reweight(points, start, counts, bisquare_weights, lambda _, fits: MM_TUNING * scale[fits, None] + ZERO)


def kernel_density(residuals: Floats, counts: Floats | None, tau: float, rank: int) -> Floats:
    """Each row's part in Powell's (1991) estimate of the density at a quantile, from a fit with so many coefficients.

    The kernel is normal, with about the spread of a box as wide as Hall and Sheather's (1988) bandwidth. The
    corrections for a small sample come from simulations of coverage.
    """
    cases = np.repeat(residuals, counts.astype(np.intp)) if counts is not None else residuals.copy()
    (height, band), n, squares = _bandwidth(tau), len(cases), two_passes(cases)[3]
    low, high = quantiles_in_place(cases, 0.25, 0.75)
    spread = min(np.float64(squares / max(n - 1, 1)) ** 0.5, (high - low) / 1.34 or np.inf)
    width = 0.45 * band / n ** (1 / 3) / height * spread
    # The fit itself puts a row at zero for each coefficient, which says nothing of the density there.
    on_fit = residuals == 0
    forced = min(rank, cases_on := np.count_nonzero(on_fit) if counts is None else counts.dot(on_fit))
    thinned = 1 + max(2.5 * forced - 1.5, 0) / max(n - forced, 1)  # its neighbours are thinned too
    peak = thinned / (width * _ROOT_TWO_PI)
    density: Floats = np.exp(np.maximum(np.square(residuals / width) * -0.5, -300)) * peak
    # Those rows keep a little, or a level with few rows and no other near the fit would have none at all.
    share = forced / max(cases_on, 1)
    density[on_fit] = peak * (1 - share) + 0.1 * height / spread * share
    return density


@lru_cache(16)
def _bandwidth(tau: float) -> tuple[float, float]:
    """The normal density at this quantile, and Hall and Sheather's bandwidth for one case."""
    z = special.ndtri(tau)
    height = np.exp(-z * z / 2) / _ROOT_TWO_PI
    return height, (1.5 * height**2 / (2 * z * z + 1) * special.ndtri(0.975) ** 2) ** (1 / 3)
