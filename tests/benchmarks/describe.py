"""Description, tests of normality, fitted distributions and power. All data are simulated."""

from functools import partial

import numpy as np
import pandas as pd

from tests.benchmarks.harness import Race, at_each_size, job


def table(rows):
    """A skewed number, a rounded one with gaps, a count, and text with 8 levels."""
    random = np.random.default_rng(5)
    data = pd.DataFrame({"x": random.gamma(3, 2, rows), "tied": random.normal(50, 9, rows).round(1)})
    data.loc[random.random(rows) < 0.05, "tied"] = np.nan
    data["k"] = random.negative_binomial(3, 0.4, rows)
    data["g"] = np.array([f"level {k}" for k in range(8)])[random.integers(8, size=rows)]
    return data


def last(name, column, row=-1):
    return lambda result: result.to_dict()["tables"][name][row][column]


def describe(rows, column):
    peers = {"pandas": lambda d: d[column].describe()["75%"]}
    return Race(table(rows), f"describe {column}", peers, last("quantiles", "q3"))


def describe_all(rows):
    peers = {"pandas": lambda d: d.describe(include="all")["k"]["75%"]}
    return Race(table(rows), "describe", peers, last("quantiles", "q3"))


def describe_strata(rows):
    peers = {"pandas": lambda d: d.groupby("g")["x"].describe()["75%"].iloc[-1]}
    return Race(table(rows), "describe x | g", peers, last("quantiles", "q3"))


def normality(rows):
    def four_tests(d):
        from scipy import stats
        from statsmodels.stats.diagnostic import lilliefors, normal_ad

        x = d["x"].to_numpy()
        return [test(x)[0] for test in (stats.shapiro, normal_ad, lilliefors, stats.jarque_bera)][-1]

    return Race(table(rows), "normality x", {"SciPy and statsmodels": four_tests}, last("tests", "statistic", 1))


def fit(rows, ours, theirs, **fixed):
    def fit_and_test(d):
        from scipy import stats

        law, x = getattr(stats, theirs), d["x"].to_numpy()
        found = law.fit(x, **fixed)
        stats.kstest(x, law.cdf, found)
        return law.logpdf(x, *found).sum()

    peers = {"SciPy fit, logpdf and kstest": fit_and_test}
    return Race(table(rows), f"fit x, dist={ours}", peers, last("fit", "log_likelihood"))


at_each_size("describe a number", partial(describe, column="x"))
at_each_size("describe with ties and gaps", partial(describe, column="tied"))
at_each_size("describe every column", describe_all)
at_each_size("describe in 8 strata", describe_strata)
at_each_size("normality", normality)
at_each_size("fit a normal", partial(fit, ours="normal", theirs="norm"))
at_each_size("fit a gamma", partial(fit, ours="gamma", theirs="gamma", floc=0))
at_each_size("fit a Weibull", partial(fit, ours="weibull", theirs="weibull_min", floc=0))


@job("power: n for two samples", 1)
def sample_size():
    def statsmodels(_):
        from statsmodels.stats.power import TTestIndPower

        return TTestIndPower().solve_power(0.3, power=0.8, alpha=0.05)

    def pingouin(_):
        from pingouin import power_ttest

        return power_ttest(d=0.3, power=0.8)

    peers = {"statsmodels": statsmodels, "pingouin": pingouin}
    return Race(None, "power two_sample, effect=0.3, power=0.8", peers, last("power", "n"))


@job("power of an ANOVA", 1)
def power_of_anova():
    def statsmodels(_):
        from statsmodels.stats.power import FTestAnovaPower

        return FTestAnovaPower().power(0.25, 80, 0.05, 4)

    def pingouin(_):
        from pingouin import power_anova

        return power_anova(eta_squared=0.0625 / 1.0625, k=4, n=20)

    peers = {"statsmodels": statsmodels, "pingouin": pingouin}
    return Race(None, "power anova(4), n=20, effect=0.25", peers, last("power", "power"))
