"""Densities against SciPy's, estimators against their definitions, and tests of fit against their level."""

import numpy as np
import pytest
from scipy import integrate, stats

from modelspec.numerics.distributions import LAWS, Sample, goodness
from modelspec.numerics.distributions.discrete import Binomial

MEMBERS = [
    (LAWS["normal"](3, 2), stats.norm(3, 2)),
    (LAWS["lognormal"](1, 0.4), stats.lognorm(0.4, scale=np.e)),
    (LAWS["exponential"](2), stats.expon(scale=0.5)),
    (LAWS["gamma"](0.7, 3), stats.gamma(0.7, scale=1 / 3)),
    (LAWS["gamma"](400, 3), stats.gamma(400, scale=1 / 3)),
    (LAWS["weibull"](1.7, 5), stats.weibull_min(1.7, scale=5)),
    (LAWS["beta"](2, 0.9), stats.beta(2, 0.9)),
    (LAWS["uniform"](-1, 4), stats.uniform(-1, 5)),
    (LAWS["cauchy"](2, 3), stats.cauchy(2, 3)),
    (LAWS["t"](1, 2, 4.5), stats.t(4.5, 1, 2)),
    (LAWS["standard_t"](4.5), stats.t(4.5)),
    (LAWS["chisq"](5), stats.chi2(5)),
    (LAWS["f"](5, 7), stats.f(5, 7)),
    (LAWS["bernoulli"](0.3), stats.bernoulli(0.3)),
    (Binomial.of_size(9)(0.3), stats.binom(9, 0.3)),
    (LAWS["poisson"](3.5), stats.poisson(3.5)),
    (LAWS["poisson"](9000), stats.poisson(9000)),
    (LAWS["geometric"](0.3), stats.geom(0.3, loc=-1)),
    (LAWS["negbin"](2, 6), stats.nbinom(2, 0.25)),
    (LAWS["discrete_uniform"](-2, 6), stats.randint(-2, 7)),
]
each_member = pytest.mark.parametrize(("law", "peer"), MEMBERS, ids=[law.name for law, _ in MEMBERS])


@each_member
def test_functions_are_scipys(law, peer):
    p = np.array([1e-6, 0.013, 0.26, 0.51, 0.93, 1 - 1e-6])
    x = peer.ppf(p)
    np.testing.assert_allclose(law.quantile(p), x, rtol=1e-7)
    np.testing.assert_allclose(law.below(x), peer.cdf(x), rtol=1e-7)
    np.testing.assert_allclose(law.above(x), peer.sf(x), rtol=1e-7)
    x = np.append(x, [-3, 0.5, 40])
    np.testing.assert_allclose(law.density(x), peer.pmf(x) if law.support.whole else peer.pdf(x), rtol=1e-9)


@pytest.mark.parametrize(("law", "peer"), [each for each in MEMBERS if each[0].name != "cauchy"], ids=str)
def test_its_own_moments_give_a_member_back(law, peer):
    np.testing.assert_allclose(law.matching(*peer.stats("mvk")).theta, law.theta, rtol=1e-9)


@each_member
def test_no_nearby_member_is_more_likely(law, peer):
    sample = Sample.of(peer.rvs(400, random_state=3).astype(float))
    best = law.by_likelihood(sample)
    for change in np.random.default_rng(1).normal(1, 1e-5, (20, len(best.theta))):
        assert type(law)(*best.theta * change).log_likelihood(sample) <= best.log_likelihood(sample) + 1e-9


def test_standard_errors_by_moments_match_the_spread_of_estimates():
    samples = np.random.default_rng(2).gamma(4, 2, (400, 2000))
    laws, errors = zip(*(LAWS["gamma"].by_moments(Sample.of(x)) for x in samples), strict=True)
    np.testing.assert_allclose(np.mean(errors, axis=0), np.std([law.theta for law in laws], axis=0), rtol=0.1)


@pytest.mark.parametrize(
    ("law", "critical"),
    [  # the 5% points of A squared in large samples: Stephens (1974, 1977)
        (LAWS["uniform"](0, 1), 2.492),
        (LAWS["normal"](5, 2), 0.752),
        (LAWS["exponential"](3), 1.321),
        (LAWS["weibull"](2, 7), 0.757),
    ],
    ids=str,
)
def test_anderson_darling_meets_the_tables(law, critical):
    assert goodness.anderson_darling_p(goodness.scores_of(law), critical) == pytest.approx(0.05, abs=0.002)


@pytest.mark.parametrize("statistic", [0.05, 0.5, 0.875, 2, 9])
def test_saddlepoint_is_near_the_exact_tail(statistic):
    weights = np.array([0.25, 0.25, 0.125, 0.125, 0.0625, 0.0625])  # in pairs, they are a sum of exponentials
    means = 2 * weights[::2]
    exact = sum(np.exp(-statistic / m) * np.prod([m / (m - other) for other in means if other != m]) for m in means)
    assert goodness.chi_squared_sum_p(statistic, weights) == pytest.approx(exact, rel=0.05)


def test_anderson_darling_is_its_integral_under_ties():
    x, law = np.array([0.1, 0.4, 0.4, 0.4, 0.7, 0.95]), LAWS["beta"](1, 1)
    area = integrate.quad(lambda u: (np.mean(x <= u) - u) ** 2 / (u * (1 - u)), 0, 1, points=x)[0]
    assert goodness.distances(law, Sample.of(x)) == pytest.approx((stats.kstest(x, "uniform")[0], 6 * area))


@pytest.mark.parametrize("place", [3, 6, 7, 8, 15, 18, 19], ids=lambda place: MEMBERS[place][0].name)
def test_a_true_family_is_rejected_one_time_in_ten(place):
    (law, peer), p = MEMBERS[place], []
    for x in peer.rvs((500, 120), random_state=4).astype(float):
        best = law.by_likelihood(sample := Sample.of(x))
        sample = goodness.interior(best, sample)
        if law.support.whole:
            p.append(goodness.pearson(best, goodness.scores_of(best), goodness.classify(best, sample)).p)
        else:
            p.append(goodness.anderson_darling_p(goodness.scores_of(best), goodness.distances(best, sample)[1]))
    assert np.mean(np.array(p) < 0.1) == pytest.approx(0.1, abs=0.04)  # three standard errors


def test_pearsons_test_keeps_its_level_on_few_classes():
    p = []
    for x in np.random.default_rng(1).normal(size=(2000, 24)):  # four classes: the plain p rejects 18%
        best = LAWS["normal"].by_likelihood(sample := Sample.of(x))
        p.append(goodness.pearson(best, goodness.scores_of(best), goodness.classify(best, sample)).p)
    assert np.mean(np.array(p) < 0.1) == pytest.approx(0.1, abs=0.02)  # three standard errors
