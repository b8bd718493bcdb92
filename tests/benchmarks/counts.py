"""Proportions, tables and association. All data are simulated."""

from functools import partial

import numpy as np
import pandas as pd

from tests.benchmarks.harness import Race, at_each_size, job


def numbers(rows, digits=None):
    random = np.random.default_rng(1)
    data = pd.DataFrame(random.normal(size=(rows, 1)) + 2 * random.normal(size=(rows, 4)), columns=list("xyzw"))
    return data if digits is None else data.round(digits)


def trial(rows):
    random = np.random.default_rng(2)
    return pd.DataFrame(
        {
            "converted": random.binomial(1, 0.3, rows),
            "arm": random.choice(["control", "treated"], rows),
            "plan": random.choice(["free", "plus", "team"], rows),
            "country": np.array([f"country {k}" for k in range(100)])[random.integers(100, size=rows)],
            "day": random.integers(100, size=rows),
        }
    )


def scipy_correlation(name):
    def correlate(data):
        from scipy import stats

        found = getattr(stats, name)(data["x"].to_numpy(), data["y"].to_numpy())
        if name == "pearsonr":
            found.confidence_interval()
        return found.statistic

    return correlate


def pingouin(name, **options):
    def correlate(data):
        import pingouin

        if name == "corr":
            return pingouin.corr(data["x"], data["y"], **options)["r"].iloc[-1]
        return getattr(pingouin, name)(data, **options)["r"].iloc[-1]

    return correlate


def crosstab(data, rows, columns):
    """The fastest way that pandas has."""
    (down, levels), (across, outcomes) = (pd.factorize(data[name], sort=True) for name in (rows, columns))
    return np.bincount(down * len(outcomes) + across).reshape(len(levels), -1)


def scipy_table(name, response, **options):
    def test(data):
        from scipy import stats

        return getattr(stats, name)(crosstab(data, "arm", response), **options).pvalue

    return test


def scipy_binomial(data):
    from scipy import stats

    found = stats.binomtest(int(data["converted"].sum()), len(data), 0.3)
    found.proportion_ci()
    return found.pvalue


def statsmodels_two_by_two(data):
    from statsmodels.stats.contingency_tables import Table2x2

    table = Table2x2(crosstab(data, "arm", "converted"))
    table.riskratio_confint(), table.oddsratio_confint()
    return table.test_nominal_association().pvalue


def p_of(table):
    return lambda result: result.tables[table]["p"].iloc[0]


def correlation(spec, peers, rows, digits=None):
    return Race(numbers(rows, digits), spec, peers)


def table(spec, name, peers, rows):
    return Race(trial(rows), spec, peers, p_of(name))


for method, name, target in (("kendall", "kendalltau", 2), ("spearman", "spearmanr", 3)):
    race = partial(correlation, f"~ x + y, method={method}", {"SciPy": scipy_correlation(name)})
    at_each_size(f"correlation, {method.title()}", race)
    for ties, digits in {"no": None, "some": 3, "many": 2, "very many": 0}.items():
        job(f"{method.title()}, 1M rows, {ties} ties", target)(partial(race, 1_000_000, digits))

for name, *details in [
    ("Pearson", "~ x + y", {"SciPy": scipy_correlation("pearsonr")}),
    ("partial", "~ x + y, given=z + w", {"pingouin": pingouin("partial_corr", x="x", y="y", covar=["z", "w"])}),
    (
        "semipartial",
        "~ x + y, method=semipartial, given=z",
        {"pingouin": pingouin("partial_corr", x="x", y="y", y_covar="z")},
    ),
    ("percentage bend", "~ x + y, robust=huber", {"pingouin": pingouin("corr", method="percbend")}),
    ("matrix of 4", "~ .", {"pingouin": pingouin("pairwise_corr", padjust="holm")}),
]:
    at_each_size(f"correlation, {name}", partial(correlation, *details))

for name, *details in [
    ("exact proportion", "converted ~ 1, null=0.3, test=exact", "estimates", {"SciPy": scipy_binomial}),
    ("2x2 table", "converted ~ arm", "tests", {"statsmodels": statsmodels_two_by_two}),
    ("Fisher's test", "converted ~ arm, test=exact", "tests", {"SciPy": scipy_table("fisher_exact", "converted")}),
    ("independence", "plan ~ arm", "tests", {"SciPy": scipy_table("chi2_contingency", "plan")}),
]:
    at_each_size(f"counts, {name}", partial(table, *details))


@job("counts, 2x2 tables in 10,000 strata, 1M rows", 1)
def strata():
    def pandas(data):
        """The differences alone, with no interval or test."""
        return data.groupby(["country", "day", "arm"])["converted"].mean().unstack().diff(axis=1).iloc[0, 1]

    spec = "converted ~ arm | country + day"
    return Race(trial(1_000_000), spec, {"pandas": pandas}, lambda result: result.tables["estimates"]["estimate"][0])
