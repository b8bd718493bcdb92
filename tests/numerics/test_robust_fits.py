"""The algorithms of robust regression against brute force."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import optimize, stats

from modelspec.numerics.robust_fits import criteria, search
from modelspec.numerics.robust_fits.depth import deepest_fitter, depth_of
from modelspec.numerics.robust_fits.mcd import robust_distances, trimmed_variance
from modelspec.numerics.robust_fits.points import bases, collapse, standardize
from modelspec.numerics.robust_fits.quantile import is_unique, optimal_basis
from modelspec.numerics.robust_fits.slopes import Slopes, merge_ties
from modelspec.numerics.robust_fits.theil_sen import backfit, bins, somers_d


def sample(n, width, seed=0, tied=False):
    random = np.random.default_rng([n, width, seed])
    x = np.column_stack([np.ones(n), 2 * random.normal(size=(n, width - 1))])
    y = x.sum(axis=1) / 2 + random.standard_t(3, n)
    return (x.round(), y.round()) if tied else (x, y)


def best_fit(criterion, x, y):
    points = collapse(x, y, intercept=True)
    optima = search.search(criterion, criterion.searched(points), np.random.default_rng(0))
    return points.original(criterion.finish(points, optima[:1])[0])


def pair_slopes(x, y):
    first, second = np.triu_indices(len(x), 1)
    run = x[second] - x[first]
    return np.sort((y[second] - y[first])[run != 0] / run[run != 0])


def elemental_fits(x, y):
    rows = np.array(list(combinations(range(len(y)), x.shape[1])))
    rows = rows[np.abs(np.linalg.det(x[rows])) > 1e-9]
    return np.linalg.solve(x[rows], y[rows][:, :, None])[:, :, 0]


small_problems = pytest.mark.parametrize(
    ("width", "tied", "seed"), [(w, tied, seed) for w in (2, 3, 4) for tied in (False, True) for seed in (0, 1)]
)


@small_problems
def test_lts_is_the_best_of_all_subsets(width, tied, seed):
    x, y = sample(13, width, seed, tied)
    rows = np.array(list(combinations(range(13), 9)))
    least = ((y[rows] - (x[rows] @ np.linalg.pinv(x[rows]) @ y[rows][:, :, None])[:, :, 0]) ** 2).sum(axis=1).min()
    squares = (y - x @ best_fit(criteria.TrimmedSquares(9 / 13), x, y)) ** 2
    assert np.sort(squares)[:9].sum() == pytest.approx(least, abs=1e-9)


@small_problems
def test_lta_is_the_best_of_all_elemental_fits(width, tied, seed):
    x, y = sample(18, width, seed, tied)
    least = np.sort(np.abs(y - elemental_fits(x, y) @ x.T))[:, :14].sum(axis=1).min()
    sizes = np.abs(y - x @ best_fit(criteria.TrimmedAbsolutes(14 / 18), x, y))
    assert np.sort(sizes)[:14].sum() == pytest.approx(least, abs=1e-9)


@pytest.mark.parametrize(("width", "seed"), [(w, seed) for w in (2, 3, 4) for seed in range(3)])
def test_lms_is_the_best_of_all_minimax_fits(width, seed):
    x, y = sample(19, width, seed)
    rows = np.array(list(combinations(range(19), width + 1)))
    solvers = np.linalg.pinv(x[rows])
    errors = y[rows] - (x[rows] @ solvers @ y[rows][:, :, None])[:, :, 0]
    level = (errors**2).sum(axis=1, keepdims=True) / np.abs(errors).sum(axis=1, keepdims=True)
    fits = (solvers @ (y[rows] - level * np.sign(errors))[:, :, None])[:, :, 0]
    sizes = np.abs(y - x @ best_fit(criteria.LargestKept(10 / 19), x, y))
    assert np.sort(sizes)[9] == pytest.approx(np.sort(np.abs(y - fits @ x.T))[:, 9].min())


@pytest.mark.parametrize(
    ("kind", "n", "width", "share", "tied"),
    [
        (criteria.TrimmedSquares, 20, 2, 0.8, False),
        (criteria.TrimmedSquares, 200, 2, 0.8, False),
        (criteria.TrimmedSquares, 300, 2, 0.8, True),
        (criteria.TrimmedSquares, 30, 4, 0.75, False),
        (criteria.TrimmedSquares, 60, 6, 0.75, False),
        (criteria.TrimmedAbsolutes, 30, 3, 0.75, False),
        (criteria.LargestKept, 31, 2, 0.5, False),
    ],
)
def test_shared_starts_give_the_standard_errors_of_full_searches(kind, n, width, share, tied):
    criterion, random = kind(share), np.random.default_rng(1)
    points = criterion.searched(collapse(*sample(n, width, tied=tied), intercept=True))
    counts = random.multinomial(n, points.counts / n, 100).astype(float)
    shared = search.searcher(criterion, points, search.search(criterion, points, random), random)(counts)

    def in_full(each):
        """FAST-LTS as published: 500 starts of its own, two steps each, and the best ten to the end."""
        own = replace(points, counts=each).take(np.flatnonzero(each))
        starts = criterion.start(own, bases(own, 500, random))
        b, objective = search.concentrate(criterion, own, starts, own.counts, 2)
        b, objective = search.concentrate(criterion, own, b[objective.argsort()[:10]], own.counts)
        return b[objective.argmin()]

    full = np.array([in_full(each) for each in counts])
    assert points.original(shared).std(axis=0) == pytest.approx(points.original(full).std(axis=0), rel=0.05)


def test_least_median_resamples_come_near_a_full_search_without_the_fit_of_the_data():
    criterion, random = criteria.LargestKept(0.5), np.random.default_rng(1)
    points = collapse(*sample(100, 4), intercept=True)
    counts = random.multinomial(100, points.counts / 100, 6).astype(float)
    fits = search.searcher(criterion, points, np.full((1, 4), np.nan), random)(counts)
    full = [search.search(criterion, replace(points, counts=c).take(np.flatnonzero(c)), random)[0] for c in counts]
    ours, best = (criterion.weigh(points.residuals(np.array(b)), counts)[0].mean() for b in (fits, full))
    assert ours < 1.01 * best


@pytest.mark.parametrize(("n", "width", "draws"), [(600, 2, 20), (40, 3, 20)])
def test_least_median_resamples_spread_as_those_of_full_searches(n, width, draws):
    criterion, random = criteria.LargestKept(0.5), np.random.default_rng(1)
    points = collapse(*sample(n, width), intercept=True)
    counts = random.multinomial(n, points.counts / n, draws).astype(float)
    fits = search.searcher(criterion, points, search.search(criterion, points, random), random)(counts)
    full = [search.search(criterion, replace(points, counts=c).take(np.flatnonzero(c)), random)[0] for c in counts]
    assert points.original(fits).std(axis=0) == pytest.approx(points.original(np.array(full)).std(axis=0), rel=0.05)


@pytest.mark.parametrize("criterion", [criteria.TrimmedSquares(0.75), criteria.LargestKept(0.5)])
def test_a_resample_is_fitted_the_same_in_any_batch(criterion):
    random = np.random.default_rng(2)
    points = collapse(*sample(40, 3), intercept=True)
    fit = search.searcher(criterion, points, search.search(criterion, points, random), random)
    counts = random.multinomial(40, points.counts / 40, 12).astype(float)
    assert np.vstack([fit(counts[:1]), fit(counts[1:])]) == pytest.approx(fit(counts))


def test_bases_are_independent_with_a_factor_of_many_levels():
    random = np.random.default_rng(3)
    x = np.column_stack([np.ones(120), np.eye(20)[np.arange(120) % 20, 1:], random.normal(size=120)])
    points = collapse(x, random.normal(size=120), intercept=True)
    assert (np.linalg.matrix_rank(points.x[bases(points, 50, random)]) == 21).all()


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("n", "width", "tau"), [(40, 3, 0.5), (300, 6, 0.1), (4000, 4, 0.5), (5000, 3, 0.97)])
def test_quantile_regression_solves_its_linear_program(n, width, tau, tied):
    x, y = sample(n, width, tied=tied)
    dual = optimize.linprog(-y, A_eq=x.T, b_eq=np.zeros(width), bounds=(tau - 1, tau))
    points = standardize(x, y, intercept=True)
    residuals = y - x @ points.original(points.through(optimal_basis(points.jittered, tau)[None])[0])
    assert residuals @ (tau - (residuals < 0)) == pytest.approx(-dual.fun, rel=1e-10)


@pytest.mark.parametrize(("y", "unique"), [([1, 2, 4], True), ([1, 2, 4, 8], False), ([1, 2, 2, 8], True)])
def test_a_median_is_unique_unless_the_middle_two_differ(y, unique):
    points = standardize(np.ones((len(y), 1)), np.array(y, dtype=float), intercept=True)
    assert is_unique(points, optimal_basis(points.jittered, 0.5), 0.5) == unique


SLOPE_DATA = {
    "smooth": lambda x, e: (x, x + e),
    "heavy tails": lambda x, e: (x / e[::-1], x / e),
    "tied x": lambda x, e: (x.round(), x + e),
    "tied both": lambda x, e: ((2 * x).round(), (x + 2 * e).round()),
    "decimals": lambda x, e: (x.round(1), (x / 3 + e).round(1)),
    "two groups": lambda x, e: (1.0 * (x > 1), e),
    "mostly on a line": lambda x, e: (x, np.where(e < 1, 0.1 * x + 0.7, e)),
    "far from zero": lambda x, e: (1.7e9 + 1000 * x, 1e6 + x + e),
}


@pytest.mark.parametrize("kind", SLOPE_DATA)
def test_selected_slopes_are_those_of_all_pairs(kind):
    x, y = SLOPE_DATA[kind](*np.random.default_rng(4).normal(size=(2, 1200)))
    every, slopes = pair_slopes(x, y), Slopes(x, y)
    assert slopes.size == len(every)
    assert slopes.signs() == ((every < 0).sum(), (every > 0).sum())
    for rank in (len(every) * np.array([0.5, 0.48, 0.53, 0.1, 0, 0.999999])).astype(int):
        assert slopes.at(rank) == pytest.approx(every[rank], rel=1e-9, abs=1e-12)


def test_values_that_differ_by_rounding_are_ties():
    assert len(set(merge_ties(np.array([0.1 + 0.2, 0.3, 0.4])))) == 2


@pytest.mark.parametrize("n", [30, 2000])
def test_somers_d_and_its_jackknife(n):
    x, y = sample(n, 2, tied=n < 100)
    d, influence = somers_d(bins(x[:, 1]), bins(y))
    across = np.sign(x[:, 1, None] - x[:, 1])
    agree, pairs = (across * np.sign(y[:, None] - y)).sum(axis=1), np.abs(across).sum(axis=1)
    left_out = (agree.sum() - 2 * agree) / (pairs.sum() - 2 * pairs)
    if n < 100:
        assert d == pytest.approx(stats.somersd(x[:, 1], y).statistic)
        assert left_out[0] == pytest.approx(stats.somersd(x[1:, 1], y[1:]).statistic)
    assert np.linalg.norm(influence) == pytest.approx(left_out.std() * np.sqrt(n - 1), rel=1e-9 if n < 100 else 5e-3)


@pytest.mark.parametrize("seed", range(5))
def test_backfitted_slopes_leave_no_median_slope(seed):
    x, y = sample(50, 4, seed)
    x = x[:, 1:] @ np.array([[1, 0.9, 0.8], [0, 0.4, 0.3], [0, 0, 0.5]])
    b, settled = backfit(x, y, np.zeros(3))
    assert settled
    assert [np.median(pair_slopes(column, y - x @ b)) for column in x.T] == pytest.approx([0, 0, 0], abs=1e-7)


def exact_depth(x, residuals):
    """By the definition: the fewest rows passed in tilting about any line through, or just beside, rows of x."""
    above, below = residuals > -1e-9, residuals < 1e-9
    angles = np.linspace(0, np.pi, 4000 if x.shape[1] > 1 else 1, endpoint=False)
    along = np.column_stack([np.cos(angles), np.sin(angles)])[:, : x.shape[1]] @ x.T
    left = (along[:, :, None] >= along[:, None, :]).reshape(-1, len(x))
    return min(
        ((left & above) | (~left & below)).sum(axis=1).min(), ((left & below) | (~left & above)).sum(axis=1).min()
    )


@pytest.mark.parametrize(("n", "width", "tied"), [(21, 2, False), (25, 2, True), (9, 3, False)])
def test_the_deepest_fit_is_the_mean_of_the_deepest_elemental_fits(n, width, tied):
    x, y = sample(n, width, tied=tied)
    fits = np.unique(elemental_fits(x, y).round(11), axis=0)
    depths = np.array([exact_depth(x[:, 1:], y - x @ b) for b in fits])
    points = collapse(x, y, intercept=True)
    b, depth = deepest_fitter(points, np.zeros(width), 5e6, np.random.default_rng(0))(points.counts[None])
    assert depth[0] == depths.max()
    assert points.original(b[0]) == pytest.approx(fits[depths == depths.max()].mean(axis=0))


def test_the_local_search_reaches_the_greatest_depth():
    points, random = collapse(*sample(150, 2), intercept=True), np.random.default_rng(0)
    every = points.through(np.array(list(combinations(range(150), 2))))
    greatest = depth_of(points, 0, random)(every[None], points.counts[None]).max()
    assert deepest_fitter(points, np.zeros(2), 5e5, random)(points.counts[None])[1][0] == greatest


def test_robust_distances_come_from_the_subset_of_least_determinant():
    x = sample(16, 3)[0][:, 1:]
    x[:3] += 9
    best = min((list(rows) for rows in combinations(range(16), 12)), key=lambda r: np.linalg.det(np.cov(x[r].T)))

    def squares(rows, ddof):
        gaps = x - x[rows].mean(axis=0)
        return np.vecdot(gaps @ np.linalg.inv(np.cov(x[rows].T, ddof=ddof)), gaps)

    kept = squares(best, 0) * trimmed_variance(0.75, 2) / (1 + 5 / 14) ** 2 <= stats.chi2.ppf(0.975, 2)
    distances, share = robust_distances(x, np.random.default_rng(0))
    assert share == 0.75
    assert distances**2 == pytest.approx(squares(kept, 1) * trimmed_variance(0.975, 2))
