"""Tests of normality with estimated mean and variance. Each takes a sample in any order, which must not be constant.

A test that needs more values than it is given has NaN for its statistic and p.
"""

from collections.abc import Callable
from math import asin, ceil, exp, log, nan, pi, pow, sqrt
from typing import NamedTuple

import numpy as np
from scipy import special

from modelspec.arrays import Floats

SHAPIRO_MOST = 5000  # Royston's p holds up to here
ANDERSON_LEAST_P = 3.7e-24  # where Stephens' formula ends


class Outcome(NamedTuple):
    statistic: float = nan
    p: float = nan
    df: float = nan


def _polynomial(x: float, *coefficients: float) -> float:
    return sum(coefficient * x**power for power, coefficient in enumerate(coefficients))


def _standardized(x: Floats) -> Floats:
    z: Floats = x - x.sum() / len(x)
    z -= z.sum() / len(z)  # what rounding left of a large mean
    z /= np.sqrt(z @ z / (len(z) - 1))
    return z


def _ascending(x: Floats) -> Floats:
    return np.sort(x) if (x[1:] < x[:-1]).any() else x


def _shapiro_weights(n: int) -> Floats:
    """Those of the largest n // 2 values, the largest first."""
    if n == 3:
        return np.array([sqrt(0.5)])
    scores: Floats = -special.ndtri((np.arange(1, n // 2 + 1) - 0.375) / (n + 0.25))
    total, u, ends = 2 * (scores @ scores), 1 / sqrt(n), 2 if n > 5 else 1
    corrections = [
        _polynomial(u, 0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056),
        _polynomial(u, 0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633),
    ]
    outer = scores[:ends] / sqrt(total) + corrections[:ends]
    scores *= sqrt((1 - 2 * (outer @ outer)) / (total - 2 * (scores[:ends] @ scores[:ends])))
    scores[:ends] = outer
    return scores


def shapiro_wilk(x: Floats) -> Outcome:
    """W by Royston (1995), from 3 values. Past 5,000 there is no p."""
    if (n := len(x)) < 3:
        return Outcome()
    z = _standardized(_ascending(x))
    w = min(float(_shapiro_weights(n) @ (z[::-1][: n // 2] - z[: n // 2])) ** 2 / (n - 1), 1.0)
    if n > SHAPIRO_MOST:
        return Outcome(w)
    if n == 3:
        return Outcome(w, max(6 / pi * (asin(sqrt(w)) - pi / 3), 0.0))
    if w == 1:
        return Outcome(w, 1.0)
    if n <= 11:
        y = -log(_polynomial(n, -2.273, 0.459) - log(1 - w))
        mean = _polynomial(n, 0.544, -0.39978, 0.025054, -6.714e-4)
        log_sd = _polynomial(n, 1.3822, -0.77857, 0.062767, -0.0020322)
    else:
        y = log(1 - w)
        mean = _polynomial(log(n), -1.5861, -0.31082, -0.083751, 0.0038915)
        log_sd = _polynomial(log(n), -0.4803, -0.082676, 0.0030302)
    return Outcome(w, float(special.ndtr((mean - y) / exp(log_sd))))


def jarque_bera(x: Floats) -> Outcome:
    """From the plain skewness and kurtosis, against chi-squared on 2 df, which holds in large samples."""
    if (n := len(x)) < 4:
        return Outcome()
    z = _standardized(x)
    squares, variance = z * z, (n - 1) / n
    skewness, kurtosis = squares @ z / n / variance**1.5, squares @ squares / n / variance**2
    statistic = float(n / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4))
    return Outcome(statistic, exp(-statistic / 2), 2)


def lilliefors(x: Floats) -> Outcome:
    """Kolmogorov's D, from 5 values. Its p is Dallal and Wilkinson's (1986), and above 0.1 from Stephens (1974)."""
    if (n := len(x)) < 5:
        return Outcome()
    gaps = special.ndtr(_standardized(_ascending(x))) - np.arange(n) / n
    distance = float(max(gaps.max(), 1 / n - gaps.min()))
    size = min(n, 100)
    d = distance * (n / size) ** 0.49 * sqrt(size + 2.78019)
    p = exp(_polynomial(d, -0.122119 + 0.974598 / sqrt(size) + 1.67997 / size, 2.99587, -7.01256))
    if p <= 0.1:
        return Outcome(distance, p)
    d = distance * (sqrt(n) - 0.01 + 0.85 / sqrt(n))
    if d <= 0.302:
        p = 1.0
    elif d <= 0.5:
        p = _polynomial(d, 2.76773, -19.828315, 80.709644, -138.55152, 81.218052)
    elif d <= 0.9:
        p = _polynomial(d, -4.901232, 40.662806, -97.490286, 94.029866, -32.355711)
    else:
        p = _polynomial(d, 6.198765, -19.558097, 23.186922, -12.234627, 2.423045)
    return Outcome(distance, min(p, 1.0))


def anderson_darling(x: Floats) -> Outcome:
    """A squared, from 8 values. Its p is Stephens' (1986), and is never below `ANDERSON_LEAST_P`."""
    if (n := len(x)) < 8:
        return Outcome()
    z = _standardized(_ascending(x))
    # The smaller tail of each value gives the larger too.
    small = special.log_ndtr(-np.abs(z))
    large = np.log1p(-np.exp(small))
    ranks, middle = np.arange(1.0, 2 * n, 2), np.searchsorted(z, 0)
    below = np.concatenate([small[:middle], large[middle:]])
    above = np.concatenate([large[:middle], small[middle:]])
    statistic = float(-(1 + ranks / n * (below + above[::-1])).sum())
    a = statistic * (1 + 0.75 / n + 2.25 / n**2)
    if a < 0.2:
        p = 1 - exp(_polynomial(a, -13.436, 101.14, -223.73))
    elif a < 0.34:
        p = 1 - exp(_polynomial(a, -8.318, 42.796, -59.938))
    elif a < 0.6:
        p = exp(_polynomial(a, 0.9177, -4.279, -1.38))
    else:
        p = exp(_polynomial(a, 1.2937, -5.709, 0.0186)) if a < 10 else ANDERSON_LEAST_P
    return Outcome(statistic, p)


def classes(n: float) -> int:
    """Moore's (1986) number of equally likely classes."""
    return ceil(2 * pow(n, 0.4))


def harmless_ties(n: float) -> int:
    """More of one value than this make a step of half the distance at which a test of fit rejects."""
    return 2 + int(sqrt(n) / 2)


def pearson(x: Floats) -> Outcome:
    """Chi-squared over equally likely classes, with 2 df taken off for the mean and variance. From 5 values."""
    if (n := len(x)) < 5:
        return Outcome()
    k = classes(n)
    counts = np.diff(np.searchsorted(_standardized(_ascending(x)), special.ndtri(np.arange(k + 1) / k)))
    statistic = float(np.square(counts - n / k).sum() * k / n)
    return Outcome(statistic, float(special.chdtrc(k - 3, statistic)), k - 3)


TESTS: dict[str, Callable[[Floats], Outcome]] = {
    "Shapiro-Wilk": shapiro_wilk,
    "Jarque-Bera": jarque_bera,
    "Kolmogorov-Smirnov (Lilliefors)": lilliefors,
    "Anderson-Darling": anderson_darling,
    "Pearson chi-squared": pearson,
}
