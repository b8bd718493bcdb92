"""Midranks against SciPy, and inversions against a count of all pairs."""

import numpy as np
import pytest
from scipy import stats

from modelspec.numerics.inversions import earlier_greater, inversions
from modelspec.numerics.ranks import midranks, rank, sort_by_keys

DRAWS = {
    "distinct": lambda random, n: random.normal(size=n),
    "tenths": lambda random, n: random.normal(size=n).round(1),
    "tenths but one": lambda random, n: np.r_[random.normal(size=n - 2).round(1), 0.123, 0.1],
    "whole": lambda random, n: random.integers(-5, 6, n) * 2.0,
    "large offset": lambda random, n: 1e11 + random.integers(10**4, size=n) / 8,
    "close pairs": lambda random, n: np.r_[(x := random.normal(size=n))[5:], x[-5:] * (1 - 1e-13)],
}


@pytest.mark.parametrize("kind", DRAWS)
@pytest.mark.parametrize("n", [6, 300, 40_000])
@pytest.mark.parametrize("width", [1, 4])
def test_ranks_within_cells_equal_those_of_the_rows_written_out(kind, n, width):
    random = np.random.default_rng(n)
    values, cells, counts = DRAWS[kind](random, n), random.integers(width, size=n), random.integers(1, 4, n)
    for repeats, found in [(counts, rank(values, cells, width, 1.0 * counts)), (counts**0, rank(values, cells, width))]:
        for cell in range(width):
            times = repeats[cells == cell]
            written = np.repeat(values[cells == cell], times)
            assert (np.repeat(found.midranks[cells == cell], times) == stats.rankdata(written)).all()
            runs = np.unique(written, return_counts=True)[1]
            assert found.ties[cell] == (runs**3 - runs).sum()


def test_rounding_noise_is_a_tie():
    ranks, ties = midranks(np.array([[0.1 + 0.2, 0.3, 0.2], [1e-30, 1e-40, 0]]))
    assert ranks.tolist() == [[2.5, 2.5, 1], [3, 2, 1]]
    assert ties.tolist() == [6, 0]


@pytest.mark.parametrize("n", [1, 2, 63, 64, 65, 128, 129, 150, 192, 200, 270, 1100])
@pytest.mark.parametrize("most", [5, 2**30])
def test_inversions_equal_a_count_of_all_pairs(n, most):
    random = np.random.default_rng(n)
    values, counts = random.integers(most, size=(3, n)), random.integers(1, 9, n).astype(float)
    pairs = np.triu(values[:, :, None] > values[:, None, :])
    assert (inversions(values) == pairs.sum(axis=(1, 2))).all()
    assert (earlier_greater(values[0]) == pairs[0].sum(axis=0)).all()
    assert (earlier_greater(values[0], counts) == counts @ pairs[0]).all()


def test_inversions_of_a_long_permutation_give_kendalls_tau():
    n = 200_001
    values = np.random.default_rng(1).permutation(n)
    wanted = round((1 - stats.kendalltau(np.arange(n), values).statistic) * n * (n - 1) / 4)
    assert inversions(values) == wanted == earlier_greater(values).sum()


def test_sorting_by_keys_is_stable_even_where_only_the_last_bits_differ():
    random = np.random.default_rng(3)
    values = random.choice([-2.5, -1.0, 1.0, 7.0], 5000) * (1 + random.integers(40, size=5000) * 2.0**-52)
    np.testing.assert_array_equal(sort_by_keys(values)[0], np.argsort(values, kind="stable"))
