"""The schemes, the batch loop, and the order statistics of pairs, against brute force."""

import io
import itertools
import sys

import numpy as np
import pytest
from scipy import stats

from modelspec.numerics import bootstrap, location, progress, resampling, wilcoxon


@pytest.mark.parametrize(
    "scheme",
    [
        lambda draws: resampling.keys(3, draws, 7),
        lambda draws: resampling.signs(3, draws, 37),
        lambda draws: resampling.cases(3, draws, np.array([4, 5])),
    ],
)
def test_a_batch_needs_only_its_seed_and_range(scheme):
    backwards = [scheme(draws) for draws in (range(11, 30), range(10, 11), range(10))]
    assert np.array_equal(np.vstack(backwards[::-1]), scheme(range(30)))


def test_cases_are_uniform_within_their_own_group():
    drawn = resampling.cases(1, range(20_000), np.array([3, 7]))
    assert set(drawn[:, :3].ravel()) == {0, 1, 2}
    assert set(drawn[:, 3:].ravel()) == set(range(3, 10))
    assert stats.chisquare(np.bincount(drawn.ravel())).pvalue > 0.001


@pytest.mark.parametrize("sizes", [(2, 3), (1, 1, 1, 1), (2, 1, 3)])
def test_arrangements_are_all_the_distinct_orders(sizes):
    wanted = sorted(set(itertools.permutations(np.repeat(range(len(sizes)), sizes).tolist())))
    assert resampling.count_arrangements(np.array(sizes), 9999) == len(wanted)
    assert list(map(tuple, resampling.arrangements(np.arange(len(wanted)), np.array(sizes)).tolist())) == wanted


def test_too_many_arrangements_are_not_counted_out():
    assert resampling.count_arrangements(np.array([10**6, 10**6]), 9999) > 9999


@pytest.mark.parametrize(("n", "tolerance"), [(40, 1e-12), (10_000, 2e-3)])
def test_the_acceleration_of_a_mean_is_a_sixth_of_its_skewness(n, tolerance):
    random = np.random.default_rng(1)
    y = np.sort(random.lognormal(size=n))
    found = resampling.jackknife(lambda rows: y[rows].mean(axis=1, keepdims=True), np.array([n]), random)
    assert bootstrap.acceleration(found)[0] == pytest.approx(stats.skew(y) / 6 / np.sqrt(n), abs=tolerance)


def test_a_bootstrap_p_inverts_its_interval():
    draws = np.sort(np.random.default_rng(2).gamma(3, size=9999))
    for read in (bootstrap.percentile, lambda *given: bootstrap.bca(*given, 2.8, 0.05)):
        ends = read(draws, 0, 0.025)
        assert read(draws, ends.lower, 0.025).above == pytest.approx(0.025, abs=5e-4)
        assert read(draws, ends.upper, 0.025).below == pytest.approx(0.025, abs=5e-4)


def test_ties_with_the_null_count_half():
    found = bootstrap.percentile(np.array([-1.0] * 10 + [1e-17] * 20 + [1.0] * 69), 0, 0.025)
    assert found.above == (10 + 10 + 1) / 100


@pytest.mark.parametrize("n", [9, 10, 451])
def test_locations_of_resamples(n):
    y = np.random.default_rng(n).standard_t(3, n).round(1)
    rows = resampling.cases(1, range(20), np.array([n]))
    assert location.resampled([y], location.median)(rows)[:, 0] == pytest.approx(np.median(y[rows], axis=1))
    trimmed = location.resampled([y], lambda *given: location.trimmed_mean(*given, 0.2))(rows)
    assert trimmed[:, 0] == pytest.approx(stats.trim_mean(y[rows], 0.2, axis=1))


@pytest.mark.parametrize(("digits", "parts"), [(12, 1), (1, 1), (0, 1), (-1, 1), (0, 3), (2, 3), (3, 7)])
@pytest.mark.parametrize("origin", [0, 1e6])
@pytest.mark.parametrize("n", [900, 1500])  # the longer are placed by a trial, convolved or tallied
def test_order_statistics_of_pairs(digits, parts, origin, n):
    random = np.random.default_rng(3)
    a, b = (np.sort(origin + 3 * random.lognormal(size=size)).round(digits) / parts for size in (n - 200, n))
    differences, averages = np.sort((b[:, None] - a).ravel()), np.sort(((b[:, None] + b) / 2)[np.triu_indices(n)])
    for wanted, found in (
        (differences, lambda ranks: wilcoxon.differences_at(a, b, ranks)),
        (-differences[::-1], lambda ranks: wilcoxon.differences_at(b, a, ranks)),
        (averages, lambda ranks: wilcoxon.walsh_averages_at(b, ranks)),
    ):
        ranks = np.array(
            [len(wanted) // 2, len(wanted) // 2 - 1, 0, len(wanted) - 1, *random.integers(400_000, size=6)]
        )
        assert found(ranks) == pytest.approx(wanted[ranks], rel=0, abs=1e-14 * (origin + 100))


class Terminal(io.StringIO):
    def isatty(self):
        return True


def run_with_clock(monkeypatch, stream, step, batch=lambda draws: np.zeros((len(draws), 1))):
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "monotonic", itertools.count(0, step).__next__)
    resampling.replicate(batch, 4, resampling.BATCH)
    return stream.getvalue()


def test_only_slow_work_on_a_terminal_shows_a_bar(monkeypatch):
    shown = run_with_clock(monkeypatch, Terminal(), 0.6)
    assert " 50%" in shown and " 25%" not in shown and shown.endswith("\r\x1b[K")
    assert run_with_clock(monkeypatch, Terminal(), 0.01) == ""
    assert run_with_clock(monkeypatch, io.StringIO(), 0.6) == ""


def test_an_interrupt_wipes_the_bar(monkeypatch):
    def batch(draws):
        if draws.start == 2:
            raise KeyboardInterrupt
        return np.zeros((1, 1))

    with pytest.raises(KeyboardInterrupt):
        run_with_clock(monkeypatch, terminal := Terminal(), 2, batch)
    assert " 50%" in terminal.getvalue() and terminal.getvalue().endswith("\r\x1b[K")
