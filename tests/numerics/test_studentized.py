"""The studentized range and Dunnett's distribution, against exact cases and independent integration."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from modelspec.numerics.dunnett import dunnett_critical, dunnett_p
from modelspec.numerics.studentized_range import range_below, range_critical, range_p, range_quantile


@pytest.mark.parametrize("df", [0.5, 1, 2.7, 30, 1e4, np.inf])
def test_two_means_are_students_t_in_both_tails(df):
    q = np.array([1e-12, 1e-3, 0.5, 2, 6, 20, 50])
    assert range_p(q, 2, df) == pytest.approx(2 * special.stdtr(df, -q / np.sqrt(2)), rel=1e-7, abs=0)
    below = special.erf(q / 2) if np.isinf(df) else special.fdtr(1, df, q * q / 2)
    assert range_below(q, 2, df) == pytest.approx(below, rel=1e-7, abs=0)


@pytest.mark.parametrize(("q", "k", "df"), [(3.5, 3, 1), (1, 5, 12), (5, 30, 200), (6.5, 300, 12), (40, 1000, 2)])
def test_agrees_with_scipy_in_the_bulk(q, k, df):
    assert range_p(q, k, df) == pytest.approx(stats.studentized_range.sf(q, k, df), rel=1e-8)


def test_the_far_tail_is_the_sum_over_pairs():
    assert range_p(45, 10, 1e5) == pytest.approx(90 * special.stdtr(1e5, -45 / np.sqrt(2)), rel=1e-8, abs=0)


@pytest.mark.parametrize(("w", "k"), [(0.01, 3), (0.5, 12), (2, 100)])
def test_a_small_lower_tail_keeps_its_digits(w, k):
    def largest_at(z):
        return k * stats.norm.pdf(z) * (special.ndtr(z) - special.ndtr(z - w)) ** (k - 1)

    wanted = integrate.quad(largest_at, -8, 9, epsabs=0, points=[w / 2])[0]
    assert range_below(w, k, np.inf) == pytest.approx(wanted, rel=1e-7, abs=0)


@pytest.mark.parametrize("k", [3, 40])
def test_quantiles_invert_the_tails(k):
    p = np.array([1e-100, 1e-6, 0.05, 0.5, 0.99])
    assert range_p(range_critical(p, k, 7), k, 7) == pytest.approx(p, rel=1e-8, abs=0)
    assert range_below(range_quantile(p, k, 7), k, 7) == pytest.approx(p, rel=1e-8, abs=0)
    df = np.geomspace(1, 1e5, 200)  # so many are interpolated
    assert range_p(range_critical(0.05, k, df), k, df) == pytest.approx(0.05, rel=1e-7)


def test_edges_of_the_range():
    assert range_p([0, np.inf, -1], 4, 9).tolist() == [1, 0, 1]
    assert range_critical([0, 1], 4, 9).tolist() == [np.inf, 0]
    assert np.isnan(range_p([np.nan, 3, 3], [4, 1, 4], [9, 9, 0])).all()


@pytest.mark.parametrize("ratio", [0.01, 1.0, 400.0])
def test_one_comparison_with_a_control_is_students_t(ratio):
    t = np.array([-6, -0.5, 0, 2, 9, 30])
    assert dunnett_p(t, (ratio,), 500, False) == pytest.approx(special.stdtr(500, -t), rel=1e-6, abs=0)
    assert dunnett_p(t, (ratio,), 500, True) == pytest.approx(2 * special.stdtr(500, -abs(t)), rel=1e-6, abs=0)


@pytest.mark.parametrize("two_sided", [False, True])
def test_dunnett_against_the_multivariate_t(two_sided):
    ratios = (0.4, 1.0, 1.0, 6.0)
    shared = np.sqrt(np.divide(ratios, np.add(ratios, 1)))
    law = stats.multivariate_t(shape=np.outer(shared, shared) + np.diag(1 - shared**2), df=11)
    for p in (0.05, 0.9):
        bound = np.full(4, dunnett_critical(p, ratios, 11, two_sided))
        inside = law.cdf(bound, lower_limit=-bound if two_sided else None, maxpts=100_000, random_state=1)
        assert 1 - inside == pytest.approx(p, abs=1e-4)


def test_the_control_is_the_least_of_equal_groups_by_symmetry():
    assert dunnett_p(np.zeros(1), (1.0,) * 99, 20, False) == pytest.approx(0.99, rel=1e-8)
