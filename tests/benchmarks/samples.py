"""Tests of one sample, of pairs and of ranks, and the resistant ones. All data are simulated, with text labels."""

from functools import partial

import numpy as np
import pandas as pd

from tests.benchmarks.counts import trial
from tests.benchmarks.groups import measured, samples
from tests.benchmarks.harness import Race, at_each_size, library

stats, pingouin = partial(library, "scipy.stats"), partial(library, "pingouin")


def untied(rows, groups=2):
    random = np.random.default_rng(6)
    g = random.integers(groups, size=rows)
    y = random.standard_t(8, rows) + g / np.sqrt(rows)
    return pd.DataFrame({"y": y, "g": np.array([f"level {k}" for k in range(groups)])[g]})


def pairs(rows):
    """In long form and in no order, so that both sides must match them."""
    random = np.random.default_rng(7)
    subject, later = np.divmod(random.permutation(rows), 2)
    y = random.normal(size=rows)[subject] + random.normal(size=rows)
    return pd.DataFrame({"y": y, "won": (y > 0) * 1, "subject": subject, "time": np.array(["t1", "t2"])[later]})


def matched(data, response="y"):
    return data.pivot(index="subject", columns="time", values=response).to_numpy().T


def halves(data):
    first, y = (data["g"] == "level 0").to_numpy(), data["y"].to_numpy()
    return y[first], y[~first]


def with_interval(test):
    test.confidence_interval()
    return test.pvalue


def mcnemar(data):
    before, after = matched(data, "won")
    table = np.bincount((2 * before + after).astype(int, copy=False)).reshape(2, 2)
    return library("statsmodels.stats.contingency_tables").mcnemar(table, exact=False, correction=False).pvalue


def f_test(data):
    a, b = halves(data)
    law, ratio = (len(a) - 1, len(b) - 1), a.var(ddof=1) / b.var(ddof=1)
    ratio / stats().f.ppf([0.975, 0.025], *law)
    return 2 * min(stats().f.cdf(ratio, *law), stats().f.sf(ratio, *law))


def one_sample_z(data):
    sample = library("statsmodels.stats.weightstats").DescrStatsW(data["y"].to_numpy())
    sample.zconfint_mean()
    return sample.ztest_mean()[1]


def one_proportion(data):
    proportion, counts = library("statsmodels.stats.proportion"), (data["converted"].sum(), len(data))
    proportion.proportion_confint(*counts, method="wilson")
    return proportion.proportions_ztest(*counts, 0.3, prop_var=0.3)[1]


def sign_test(data):
    data["y"].median()
    return library("statsmodels.stats.descriptivestats").sign_test(data["y"].to_numpy())[1]


def signed_rank(data):
    return stats().wilcoxon(data["y"].to_numpy(), correction=True).pvalue


def trimmed_mean(data):
    """With the interval, which statsmodels leaves to the caller."""
    sample = library("statsmodels.stats.robust_compare").TrimmedMean(data["y"].to_numpy(), 0.2)
    _, p, df = sample.ttest_mean()
    sample.mean_trimmed + sample.std_mean_trimmed * stats().t.ppf([0.025, 0.975], df)
    return p


def trimmed_anova(data):
    return library("statsmodels.stats.oneway").anova_oneway(samples(data), trim_frac=0.2).pvalue


def repeated_anova(data):
    found = pingouin().rm_anova(data, dv="y", within="time", subject="subject", correction=True)
    return found.filter(regex="p.GG.corr").iloc[0, 0]


def clustered(data):
    model = library("statsmodels.formula.api").ols("y ~ won + time", data)
    return model.fit(cov_type="cluster", cov_kwds={"groups": data["subject"]}, use_t=True).pvalues.iloc[0]


def t_test(data, **options):
    return with_interval(stats().ttest_ind(*halves(data), **options))


five = partial(untied, groups=5)
SCIPY = {
    "one-sample t": (untied, "y ~ 1", lambda d: with_interval(stats().ttest_1samp(d["y"].to_numpy(), 0))),
    "Student's t": (untied, "y ~ g, variance=equal", t_test),
    "Welch's t": (untied, "y ~ g", partial(t_test, equal_var=False)),
    "paired t": (pairs, "y ~ time, id=subject", lambda d: with_interval(stats().ttest_rel(*matched(d)))),
    "Yuen's test": (untied, "y ~ g, robust=trim(0.2)", partial(t_test, equal_var=False, trim=0.2)),
    "F test of variances": (untied, "y ~ g, method=f_test", f_test),
    "Levene's test of two": (untied, "y ~ g, method=levene", lambda d: stats().levene(*halves(d)).pvalue),
    "signed-rank (ours with the estimate and its interval)": (untied, "y ~ 1, robust=rank", signed_rank),
    "Brunner-Munzel": (untied, "y ~ g, method=brunner_munzel", lambda d: stats().brunnermunzel(*halves(d)).pvalue),
    "Kruskal-Wallis": (five, "y ~ g, robust=rank, posthoc=none", lambda d: stats().kruskal(*samples(d)).pvalue),
    "Friedman": (
        measured,
        "y ~ time, id=subject, robust=rank, posthoc=none",
        lambda d: stats().friedmanchisquare(*matched(d)).pvalue,
    ),
    "point-biserial": (untied, "~ y + g", lambda d: with_interval(stats().pearsonr(d["y"], d["g"] == "level 1"))),
    "goodness of fit": (trial, "plan ~ 1", lambda d: stats().chisquare(d["plan"].value_counts().to_numpy()).pvalue),
}
STATSMODELS = {
    "one-sample z": (untied, "y ~ 1, method=z", one_sample_z),
    "one proportion": (trial, "converted ~ 1, null=0.3", one_proportion),
    "McNemar": (pairs, "won ~ time, id=subject", mcnemar),
    "sign test": (untied, "y ~ 1, robust=median", sign_test),
    "trimmed mean": (untied, "y ~ 1, robust=trim(0.2)", trimmed_mean),
    "trimmed ANOVA": (five, "y ~ g, robust=trim(0.2), posthoc=none", trimmed_anova),
    "clustered least squares": (pairs, "y ~ won + time, method=ols, se=cluster(subject)", clustered),
}
PINGOUIN = {"repeated ANOVA": (measured, "y ~ time, id=subject, posthoc=none", repeated_anova)}


def first_p(result):
    return result.tables["tests" if "tests" in result.tables and result.method != "ols" else "estimates"]["p"].iloc[0]


def race(peer, make, spec, work, rows):
    return Race(make(rows), spec, {peer: work}, first_p, 1e-5)


for peer, races in {"SciPy": SCIPY, "statsmodels": STATSMODELS, "pingouin": PINGOUIN}.items():
    for name, details in races.items():
        at_each_size(name, partial(race, peer, *details))
