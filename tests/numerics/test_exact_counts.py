"""Exact tests against SciPy and against a list of every table."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

from modelspec.numerics import exact_counts, exact_tables, proportions

SIDES = {"two_sided": "two-sided", "less": "less", "greater": "greater"}


@pytest.fixture(autouse=True)
def undefined_is_nan():
    with np.errstate(all="ignore"):
        yield


def counts(most, size=150):
    random = np.random.default_rng(most)
    n = random.integers(1, most, (2, size))
    k = random.binomial(n, (random.random(size) + random.normal(size=(2, size)) / np.sqrt(most)).clip(0, 1))
    return np.array([k[0], n[0], k[1], n[1]], dtype=float)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("most", [5, 30, 100, 20_000])
def test_fisher_equals_scipy(side, most):
    tables = counts(most, 80)
    wanted = [stats.fisher_exact([[c, d - c], [a, b - a]], SIDES[side]).pvalue for a, b, c, d in tables.T]
    assert exact_counts.fisher_p(*tables, side) == pytest.approx(wanted, rel=1e-8, abs=0)
    assert exact_counts.fisher_p(*tables[:, :1], side) == pytest.approx(wanted[0], rel=1e-8, abs=0)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("null", [0.5, 0.25, 0.9])
def test_binomial_equals_scipy(side, null):
    k, n = np.array([(k, n) for n in (1, 3, 7, 19, 300) for k in range(0, n + 1, 1 + n // 20)]).T
    wanted = [stats.binomtest(*each, null, SIDES[side]).pvalue for each in zip(k, n, strict=True)]
    assert exact_counts.binomial_p(k * 1.0, n * 1.0, null, side) == pytest.approx(wanted, rel=1e-9, abs=1e-300)


@pytest.mark.parametrize("most", [4, 25, 600])
def test_conditional_odds_ratio_equals_scipy(most):
    tables = counts(most, 15)
    for (a, b, c, d), found in zip(
        tables.T.astype(int), exact_counts.conditional_odds_ratio(*tables, 0.025).T, strict=True
    ):
        wanted = stats.contingency.odds_ratio([[c, d - c], [a, b - a]])
        assert found == pytest.approx([wanted.statistic, *wanted.confidence_interval()], rel=1e-6, nan_ok=True)


def all_tables(rows, columns):
    if len(rows) == 1:
        yield [columns]
        return
    for first in itertools.product(*(range(total + 1) for total in columns)):
        if sum(first) == rows[0]:
            for rest in all_tables(rows[1:], [total - cell for total, cell in zip(columns, first, strict=True)]):
                yield [first, *rest]


@pytest.mark.parametrize("shape", [(2, 3), (3, 3), (2, 6), (4, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_the_network_equals_a_list_of_every_table(shape, seed):
    table = np.random.default_rng(seed).integers(0, 3, shape)
    table[0] += 1
    table[1:, seed] += 1
    weights = 1 / special.factorial(list(all_tables(table.sum(axis=1), table.sum(axis=0)))).prod(axis=(1, 2))
    wanted = weights[weights <= (1 + 1e-7) / special.factorial(table).prod()].sum() / weights.sum()
    assert exact_tables.independence_p(table) == pytest.approx(wanted, rel=1e-8)
    drawn = exact_tables.simulated_independence_p(table, 20_000, np.random.default_rng(1))
    assert drawn == pytest.approx(wanted, abs=0.015)


def test_the_network_keeps_a_far_tail():
    wanted = 6 / special.comb(90, 30) / special.comb(60, 30)
    assert exact_tables.independence_p(30 * np.eye(3, dtype=int)) == pytest.approx(wanted, rel=1e-8, abs=0)


@pytest.mark.parametrize("observed", [(5, 1, 0, 3), (2, 2, 2, 3), (0, 0, 0, 9)])
@pytest.mark.parametrize("shares", [(0.25,) * 4, (0.4, 0.3, 0.2, 0.1)])
def test_multinomial_equals_a_list_of_every_outcome(observed, shares):
    mass = stats.multinomial(9, shares).pmf
    chances = mass([each for each in itertools.product(range(10), repeat=4) if sum(each) == 9])
    wanted, given = chances[chances <= mass(observed) * (1 + 1e-7)].sum(), (np.array(observed), np.array(shares))
    assert exact_tables.multinomial_p(*given) == pytest.approx(wanted, rel=1e-8)
    assert exact_tables.simulated_multinomial_p(*given, 20_000, np.random.default_rng(1)) == pytest.approx(
        wanted, abs=0.015
    )


def test_distinct_tables_give_what_all_would():
    tables = counts(4)
    assert (proportions.by_distinct_table(lambda *cells: cells, *tables) == tables).all()
