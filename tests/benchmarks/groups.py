"""Comparisons of groups. All data are simulated, with text labels."""

from functools import partial

import numpy as np
import pandas as pd

from tests.benchmarks.harness import R, Race, at_each_size, job


def grouped(rows, groups):
    random = np.random.default_rng(4)
    g, h = random.integers(groups, size=rows), random.integers(3, size=rows)
    y = (g / groups + h / 4 + random.normal(size=rows) * (1 + g / groups)).round(2)
    names = np.array([f"level {k:02}" for k in range(max(groups, 3))])
    return pd.DataFrame({"y": y, "g": names[g], "h": names[h]})


def measured(rows):
    """Subjects in two arms, at four times, in no order."""
    random = np.random.default_rng(5)
    subject, time = np.divmod(random.permutation(rows), 4)
    y = random.normal(size=rows)[subject] + time / 4 + random.normal(size=rows)
    return pd.DataFrame(
        {"y": y, "subject": subject, "time": np.array(list("abcd"))[time], "arm": np.array(["x", "y"])[subject % 2]}
    )


def first_statistic(result):
    tables = result.tables
    return (tables["tests"] if "tests" in tables else tables["estimates"])["statistic"].iloc[0]


def samples(data):
    return [part.to_numpy() for _, part in data.groupby("g")["y"]]


@job("ANOVA and Tukey, 30 groups, 100,000 rows", 20)
def tukey():
    peers = {"R aov + TukeyHSD": R("TukeyHSD(aov(y ~ g, d))$g[435, 'upr']")}
    data = grouped(100_000, 30)
    return Race(data, "y ~ g, variance=equal", peers, lambda r: r.tables["estimates"]["upper"].iloc[-1], 1e-4)


def scipy_test(name, data, **options):
    from scipy import stats

    return getattr(stats, name)(*samples(data), **options).statistic


def games_howell(data):
    from scipy import stats

    stats.tukey_hsd(*samples(data), equal_var=False)
    return scipy_test("f_oneway", data, equal_var=False)


def dunnett(data):
    from scipy import stats

    control, *treated = samples(data)
    stats.dunnett(*treated, control=control)
    return stats.f_oneway(control, *treated).statistic


def z_test(data):
    from statsmodels.stats.weightstats import CompareMeans

    test = CompareMeans.from_data(*samples(data)[::-1])
    test.zconfint_diff(usevar="unequal")
    return test.ztest_ind(usevar="unequal")[0]


def factorial(data):
    import statsmodels.formula.api as smf
    from statsmodels.stats.anova import anova_lm

    return anova_lm(smf.ols("y ~ g * h", data).fit(), typ=2)["F"].iloc[0]


def mixed(data):
    import pingouin

    return pingouin.mixed_anova(data, dv="y", within="time", between="arm", subject="subject")["F"].iloc[0]


RACES = {
    "classical ANOVA": (5, "y ~ g, variance=equal, posthoc=none", {"SciPy": partial(scipy_test, "f_oneway")}),
    "Welch's ANOVA and Games-Howell": (5, "y ~ g", {"SciPy": games_howell}),
    "ANOVA and Dunnett": (5, "y ~ g, variance=equal, posthoc=dunnett", {"SciPy": dunnett}),
    "Levene's test": (5, "y ~ g, method=levene", {"SciPy": partial(scipy_test, "levene")}),
    "Bartlett's test": (5, "y ~ g, method=bartlett", {"SciPy": partial(scipy_test, "bartlett")}),
    "z test of two means": (2, "y ~ g, method=z", {"statsmodels": z_test}),
    "factorial ANOVA": (5, "y ~ g * h", {"statsmodels": factorial}),
}


def race(groups, spec, peers, rows):
    return Race(grouped(rows, groups), spec, peers, first_statistic)


def mixed_race(rows):
    return Race(measured(rows), "y ~ arm * time, id=subject", {"pingouin": mixed}, first_statistic)


for name, details in RACES.items():
    at_each_size(name, partial(race, *details))
at_each_size("mixed ANOVA", mixed_race)
