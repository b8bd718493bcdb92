"""The power of the classical tests, for Cohen's (1988) effect sizes. Each function takes arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from modelspec.numerics.scalars import where
from modelspec.numerics.tails import Side, critical
from modelspec.values import frozen


def _either_side(beyond: Callable[[Any], Any], shift: Any, side: Side) -> Any:
    """`beyond` gives the chance of passing the upper critical value."""
    if side == "two_sided":
        return np.minimum(beyond(shift) + beyond(-shift), 1)
    return beyond(shift if side == "greater" else -shift)


def _each_tail(alpha: Any, side: Side) -> Any:
    return alpha / 2 if side == "two_sided" else alpha


def t_power(noncentrality: Any, df: Any, alpha: Any, side: Side) -> Any:
    critical = -special.stdtrit(df, _each_tail(alpha, side))

    def beyond(shift: Any) -> Any:
        chance = special.nctdtr(df, -shift, -critical)
        return where(np.isnan(chance), shift > critical, chance)  # SciPy gives up far out in a tail

    return _either_side(beyond, noncentrality, side)


def z_power(shift: Any, alpha: Any, side: Side) -> Any:
    critical = -special.ndtri(_each_tail(alpha, side))
    return _either_side(lambda mean: special.ndtr(mean - critical), shift, side)


def f_power(noncentrality: Any, df: Any, df2: Any, alpha: Any) -> Any:
    # Each of the two beta quantiles is 1 less the other, which would lose a small alpha or a large df2.
    critical = df2 / df * special.betainccinv(df / 2, df2 / 2, alpha) / special.betaincinv(df2 / 2, df / 2, alpha)
    below = special.ncfdtr(df, df2, noncentrality, critical)
    return where(np.isnan(below), noncentrality > df * critical, 1 - below)


def chi_squared_power(noncentrality: Any, df: Any, alpha: Any) -> Any:
    critical = special.chdtri(df, alpha)
    below = special.chndtr(critical, df, noncentrality)
    return where(np.isnan(below), noncentrality > critical, 1 - below)


def correlation_power(n: Any, r: Any, alpha: Any, side: Side) -> Any:
    """Of the t test of a correlation, by Fisher's z with its bias."""
    critical = np.arcsinh(-special.stdtrit(n - 2, _each_tail(alpha, side)) / np.sqrt(n - 2))
    shift = np.arctanh(r) + r / (2 * (n - 1))
    return _either_side(lambda z: special.ndtr((z - critical) * np.sqrt(n - 3)), shift, side)


@frozen
class Design:
    title: str
    effect: str  # its symbol and meaning
    unit: str  # what n counts
    power: Callable[[Any, Any, Any, Side], Any]  # of n, the effect, alpha and the side
    least: float = 2  # n
    groups: int = 1  # of n each
    signed: bool = True  # whether the effect, and so the test, has a direction
    largest: float = np.inf  # effect


def one_sample() -> Design:
    return Design(
        "a one-sample t test",
        "d, the mean less its null value, over the SD",
        "cases",
        lambda n, d, alpha, side: t_power(d * np.sqrt(n), n - 1, alpha, side),
    )


def paired() -> Design:
    return Design(
        "a paired t test", "d, the mean difference over the SD of the differences", "pairs", one_sample().power
    )


def two_sample() -> Design:
    return Design(
        "a two-sample t test",
        "d, the difference in means over the SD within groups",
        "cases in each group",
        lambda n, d, alpha, side: t_power(d * np.sqrt(n / 2), 2 * n - 2, alpha, side),
        groups=2,
    )


def anova(k: int) -> Design:
    return Design(
        f"a one-way ANOVA of {k} groups",
        "f, the SD of the group means over the SD within groups",
        "cases in each group",
        lambda n, f, alpha, side: f_power(k * n * f * f, k - 1, k * (n - 1), alpha),
        groups=k,
        signed=False,
    )


def proportion() -> Design:
    return Design(
        "a test of one proportion",
        "h, the change in 2 arcsin(sqrt(p)) from its null value",
        "cases",
        lambda n, h, alpha, side: z_power(h * np.sqrt(n), alpha, side),
        largest=np.pi,
    )


def two_proportions() -> Design:
    return Design(
        "a test of two proportions",
        "h, the difference in 2 arcsin(sqrt(p))",
        "cases in each group",
        lambda n, h, alpha, side: z_power(h * np.sqrt(n / 2), alpha, side),
        groups=2,
        largest=np.pi,
    )


def correlation() -> Design:
    return Design("a test of a correlation", "r, the correlation", "cases", correlation_power, least=4, largest=1)


def chisq(df: int) -> Design:
    return Design(
        f"a chi-squared test on {df} df",
        "w, the root of chi-squared over n",
        "cases in all",
        lambda n, w, alpha, side: chi_squared_power(n * w * w, df, alpha),
        signed=False,
    )


def regression(u: int) -> Design:
    return Design(
        f"the F test of a regression on {u} df",
        "f2, which is R-squared / (1 - R-squared)",
        "cases in all",
        lambda n, f2, alpha, side: f_power(n * f2, u, n - u - 1, alpha),
        least=u + 2,
        signed=False,
    )


DESIGNS: dict[str, Callable[..., Design]] = {
    make.__name__: make
    for make in (one_sample, paired, two_sample, anova, proportion, two_proportions, correlation, chisq, regression)
}


def reach(rising: Callable[[float], Any], target: float, low: float, start: float, high: float) -> float:
    """Where a rising function meets its target: `low` if it is there already, and NaN if not by `high`."""
    from scipy.optimize import brentq

    if rising(low) >= target:
        return low
    while rising(start) < target:
        if start >= high:
            return np.nan
        low, start = start, min(4 * start, high)
    return float(brentq(lambda x: rising(x) - target, low, start, xtol=1e-300, rtol=1e-13, maxiter=500, disp=False))


def size_for_margin(margin: Any, variance: Any, level: float, side: Side, population: float = np.inf) -> Any:
    """The n at which a z interval reaches `margin` from its estimate. `variance` is that of one case."""
    n = variance * (critical(level, side) / margin) ** 2
    return n / (1 + n / population)
