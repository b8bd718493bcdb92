"""Descriptive statistics against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import stats

from modelspec.numerics.description import summarise
from modelspec.numerics.order import quantiles_in_place, sort_within, trim
from modelspec.numerics.sorted_description import commonest, median_deviation, sort_weighted

TYPES = ["inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf"]
TYPES += ["hazen", "weibull", "linear", "median_unbiased", "normal_unbiased"]


def grouped(rows, cells, seed=0):
    random = np.random.default_rng(seed)
    return random.gamma(2, 3, rows).round(1), np.concatenate(
        [np.arange(cells), random.integers(cells, size=rows - cells)]
    )


@pytest.mark.parametrize("kind", range(1, 10))
def test_quantiles_at_every_small_size(kind):
    cells = np.repeat(np.arange(13), np.arange(1, 14))
    x, shares = np.random.default_rng(kind).normal(size=len(cells)), np.array([0.25, 0.5, 0.75])
    found = sort_within(x, cells, (13, 1)).quantile(shares[:, None, None], kind)
    wanted = [np.quantile(x[cells == cell], shares, method=TYPES[kind - 1]) for cell in range(13)]
    np.testing.assert_allclose(found[..., 0].T, wanted)


@pytest.mark.parametrize(("rows", "size"), [(200, 1), (200, 9), (1501, 1), (3000, 7), (1500, 700)])
def test_mad_and_mode(rows, size):
    x, cells = grouped(rows, size)
    sample, parts = sort_within(x, cells, (size, 1)), [x[cells == cell] for cell in range(size)]
    mad = median_deviation(sample, sample.quantile(0.5))
    np.testing.assert_allclose(mad[:, 0], [stats.median_abs_deviation(part) for part in parts], atol=1e-14)
    wanted = [value if count > 1 else np.nan for value, count in map(stats.mode, parts)]
    np.testing.assert_array_equal(commonest(sample)[0][:, 0], wanted)


def test_values_that_differ_by_rounding_are_one_mode():
    found, modes = commonest(sort_within(np.array([0.1, 0.3, 0.1 + 0.2, 0.5]), np.zeros(4, int), (1, 1)))
    assert (found.item(), modes.item()) == (0.3, 1)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (2.0**40, 1), (0, 1e120), (0, 1e-120)])
def test_batches_merge_to_the_moments_of_the_whole(offset, unit):
    x, cells = grouped(600, 3)
    x = x.round()
    order = np.argsort(cells, kind="stable")  # so that some batches lack a cell
    first, *rest = (
        summarise(offset + unit * x[rows], cells[rows], np.bincount(cells[rows], minlength=3).astype(float))
        for rows in np.split(order, [1, 150, 420])
    )
    merged = sum(rest, first)
    for cell in range(3):
        part = x[cells == cell]
        found = [merged.variance[cell] / unit**2, merged.skewness[cell], merged.kurtosis[cell]]
        wanted = [part.var(ddof=1), stats.skew(part, bias=False), stats.kurtosis(part, bias=False)]
        np.testing.assert_allclose(np.ravel(found), wanted, rtol=1e-11)
        assert (merged.least[cell], merged.most[cell]) == (offset + unit * part.min(), offset + unit * part.max())


def test_whole_weights_give_the_quantiles_and_trimmed_mean_of_the_rows_written_out():
    x, cells = grouped(40, 1)
    weights = np.tile([1, 4, 2, 3], 10)
    sample, long = sort_weighted(x, cells, np.array([40.0]), weights * 0.37), np.repeat(x, weights)
    for kind in (1, 2):
        for share in (0.25, 0.5, 0.75):
            assert sample.quantile(share, kind).item() == np.quantile(long, share, method=TYPES[kind - 1])
    assert trim(sample, 0.2).mean.item() == pytest.approx(stats.trim_mean(long, 0.2))


@pytest.mark.parametrize("rows", [1, 2, 7, 100, 20_000, 20_001, 30_002])  # the longer are partitioned
def test_the_quantiles_of_a_vector(rows):
    values, shares = grouped(rows, 1)[0], [0, 0.25, 0.5, 0.9, 1]
    assert quantiles_in_place(values.copy(), *shares) == pytest.approx(np.quantile(values, shares), rel=1e-14)
