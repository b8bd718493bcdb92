import numpy as np
import pytest
from scipy import special, stats

from modelspec.numerics.noncentrality import f_noncentralities, t_noncentralities


@pytest.mark.parametrize("df", [1, 2, 9, 200, 1e6])
def test_the_noncentral_interval_puts_t_in_each_tail(df):
    t, df = np.array([0, -0.7, 3, 25, 400]), np.float64(df)
    one_by_one = np.array([t_noncentralities(each, df, 0.95) for each in t]).T
    for lower, upper in (t_noncentralities(t, df, 0.95), one_by_one):
        assert stats.nct.cdf(t, df, lower) == pytest.approx(0.975, abs=1e-7)
        assert stats.nct.cdf(t, df, upper) == pytest.approx(0.025, abs=1e-7)


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
def test_each_end_puts_f_in_its_tail_or_is_zero(level):
    grid = np.meshgrid(np.geomspace(1e-3, 1e4, 40), [1, 1.3, 4, 200.0], [1, 5, 60, 1e6])
    f, df, df2 = (each.ravel() for each in grid)
    for ends, below in zip(f_noncentralities(f, df, df2, level), [(1 + level) / 2, (1 - level) / 2], strict=True):
        assert ((ends == 0) == (special.fdtr(df, df2, f) <= below)).all()
        assert special.ncfdtr(df, df2, ends, f)[ends > 0] == pytest.approx(below, abs=1e-6)


def test_a_huge_f_is_limited_by_its_denominator_alone():
    ends = f_noncentralities(np.array([1e14]), np.array([2.0]), np.array([9.0]), 0.95)
    assert ends[:, 0] == pytest.approx(2e14 * stats.chi2.ppf([0.025, 0.975], 9) / 9)
