"""The bootstrap, permutation tests and rank tests. All data are simulated."""

from functools import partial

import numpy as np
import pandas as pd

from tests.benchmarks.counts import numbers
from tests.benchmarks.groups import samples
from tests.benchmarks.harness import R, Race, at_each_size, job, library
from tests.benchmarks.samples import first_p, five, untied


def two_groups(n, tied):
    """Skewed values in groups with text labels, shuffled; in whole numbers if `tied`."""
    random = np.random.default_rng(4)
    treated = random.permutation(2 * n) < n
    y = 10 * random.lognormal(0, 0.5, 2 * n) + 4 / np.sqrt(n) * treated + 20
    return pd.DataFrame({"y": y.round() if tied else y, "arm": np.where(treated, "treated", "control")})


def split(data):
    return [data["y"].to_numpy()[(data["arm"] == arm).to_numpy()] for arm in ("treated", "control")]


def last(name):
    return lambda result: result.to_dict()["tables"]["estimates"][-1][name]


def bootstrap(n, tied, trim=0.2):
    def scipy(data):
        from scipy import stats

        centre = partial(stats.trim_mean, proportiontocut=trim) if trim else np.mean

        def difference(a, b, axis):
            return centre(a, axis=axis) - centre(b, axis=axis)

        found = stats.bootstrap(split(data), difference, method="percentile", batch=500_000 // n, rng=1)
        return found.standard_error

    spec = "y ~ arm, boot=percentile" + f", robust=trim({trim})" * bool(trim)
    return Race(two_groups(n, tied), spec, {"SciPy": scipy}, last("se"), 0.05)


def bca(tied):
    random = np.random.default_rng(5)
    data = pd.DataFrame({f"x{k}": random.normal(k, 2, 2000) for k in range(5)})
    data["y"] = data.sum(axis=1) + 3 * random.standard_t(5, 2000)
    code = """
        x <- cbind(1, as.matrix(d[1:5])); y <- d$y
        b <- boot(y, function(y, i) .lm.fit(x[i, ], y[i])$coefficients, R = 9999)
        left_out <- t(sapply(seq_along(y), function(i) .lm.fit(x[-i, ], y[-i])$coefficients))
        sapply(1:6, function(j) boot.ci(b, type = "bca", index = j, L = mean(left_out[, j]) - left_out[, j])$bca[5])[6]
    """
    peers = {"R boot + .lm.fit": R(code, ("boot",))}
    return Race(data.round() if tied else data, "y ~ x0 + x1 + x2 + x3 + x4, boot=bca", peers, last("upper"), 0.01)


def permutation(tied):
    def scipy(data):
        from scipy import stats

        def difference(a, b, axis):  # in equal groups Welch's t is a monotone function of this
            return a.mean(axis=axis) - b.mean(axis=axis)

        return stats.permutation_test(split(data), difference, n_resamples=99_999, batch=500, rng=1).pvalue

    return Race(two_groups(1000, tied), "y ~ arm, test=permutation(99999)", {"SciPy": scipy}, last("p"), 0.2)


def small_permutation(make, spec, test):
    """`test` gets SciPy's module and the frame. Two p-values from 9,999 draws agree only so far."""
    peers = {"SciPy": lambda data: test(library("scipy.stats"), data).pvalue}
    return Race(make(100), f"{spec}, test=permutation", peers, first_p, 0.15)


def permuted_anova(stats, data):
    def f(*groups, axis):
        return stats.f_oneway(*groups, axis=axis).statistic

    return stats.permutation_test(samples(data), f, alternative="greater", rng=1)


def permuted_yuen(stats, data):
    def size(a, b, axis):
        return abs(stats.ttest_ind(a, b, axis=axis, equal_var=False, trim=0.2).statistic)

    return stats.permutation_test(samples(data), size, alternative="greater", rng=1)


def permuted_pearson(stats, data):
    return stats.pearsonr(data["x"], data["y"], method=stats.PermutationMethod(rng=1))


def mann_whitney(rows):
    def scipy(data):
        from scipy import stats

        return stats.mannwhitneyu(*split(data)).pvalue

    return Race(two_groups(rows // 2, tied=False), "y ~ arm, robust=rank", {"SciPy": scipy}, last("p"))


def shift():
    def scipy(data):
        """No library gives the shift, so the differences are listed."""
        later, earlier = split(data)
        library("scipy.stats").mannwhitneyu(later, earlier)
        return np.median(np.subtract.outer(later, earlier))

    return Race(two_groups(5000, tied=False), "y ~ arm, robust=rank", {"SciPy and NumPy": scipy})


job("Mann-Whitney and the shift, 10,000 rows", 1)(shift)
for tied, kind in ((False, "untied"), (True, "tied")):
    job(f"bootstrap of trimmed means, 50 a group, {kind}", 3)(partial(bootstrap, 50, tied))
    job(f"bootstrap of trimmed means, 5,000 a group, {kind}", 4)(partial(bootstrap, 5000, tied))
    job(f"BCa bootstrap of least squares, 2,000 x 6, {kind}", 10)(partial(bca, tied))
    job(f"99,999 permutations, 1,000 a group, {kind}", 4)(partial(permutation, tied))
at_each_size("Mann-Whitney (ours with the shift and its interval)", mann_whitney)
job("bootstrap of means, 50 a group", 1)(partial(bootstrap, 50, False, trim=0))
for name, details in {
    "ANOVA": (five, "y ~ g, variance=equal, posthoc=none", permuted_anova),
    "Yuen's test": (untied, "y ~ g, robust=trim(0.2)", permuted_yuen),
    "Pearson's r": (numbers, "~ x + y", permuted_pearson),
}.items():
    job(f"9,999 permutations of {name}, 100 rows", 1)(partial(small_permutation, *details))
