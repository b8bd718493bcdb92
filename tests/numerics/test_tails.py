import numpy as np
import pytest
from scipy import stats

from modelspec.numerics.heterogeneity import brown_forsythe
from modelspec.numerics.moments import moments
from modelspec.numerics.tails import t_p


def test_far_tails_keep_their_digits():
    assert t_p(37, np.inf) == pytest.approx(2 * 5.725571222524577e-300, rel=1e-9, abs=0)  # R: pnorm(-37)


def test_two_strata_are_compared_by_welchs_t():
    a, b = np.random.default_rng(1).normal(size=(2, 12)) * [[1], [3]]
    samples = a, b[:7]
    columns = [[[f(x)] for x in samples] for f in (np.mean, stats.sem, lambda x: len(x) - 1, len)]
    test, welch = brown_forsythe(*np.array(columns)), stats.ttest_ind(*samples, equal_var=False)
    assert (test["statistic"][0], test["df2"][0], test["p"][0]) == pytest.approx(
        (welch.statistic**2, welch.df, welch.pvalue)
    )


def test_moments_of_batches_merge_to_those_of_the_whole():
    random = np.random.default_rng(2)
    values, cells = 1e12 + random.normal(size=90), np.sort(random.integers(3, size=90))
    merged = moments(values[:40], cells[:40], (1, 3)) + moments(values[40:], cells[40:], (1, 3))
    exact = [values[cells == k] - 1e12 for k in range(3)]
    np.testing.assert_allclose(np.diff(merged.relative[0]), np.diff([x.mean() for x in exact]), rtol=1e-12)
    np.testing.assert_allclose(merged.variance[0], [x.var(ddof=1) for x in exact], rtol=1e-12)
