"""The sandwich variance of a correlation."""

import numpy as np
import pytest

import modelspec
from modelspec.numerics.correlation_errors import sandwich_factor


def test_it_is_the_sum_of_squared_derivatives_by_each_rows_weight():
    scores = np.random.default_rng(0).exponential(size=(3, 30)).cumsum(axis=0)
    scores -= scores.mean(axis=1, keepdims=True)

    def z(weights):
        covariance = np.cov(scores, aweights=weights)
        sd = np.sqrt(covariance.diagonal())
        return np.arctanh((covariance / np.outer(sd, sd))[np.triu_indices(3, 1)])

    slopes = np.array([(z(1 + step) - z(1 - step)) / 2e-5 for step in 1e-5 * np.eye(30)])
    assert sandwich_factor(scores)[0] == pytest.approx(30 * (slopes**2).sum(axis=0), rel=1e-6)


@pytest.mark.parametrize("principle", ["trim", "huber", "rank"])
def test_resistant_correlations_cover_under_unequal_spread(principle):
    x, error = np.random.default_rng(1).normal(size=(2, 20_000))
    spec = f"simulate ~ x + y, robust={principle}, n=100, reps=3000"
    assert 0.93 < modelspec.run(spec, {"x": x, "y": x / 2 + error * abs(x)}).tables["rates"]["coverage"][0] < 0.98
