"""The verbs on models. All data are simulated."""

from functools import partial

import numpy as np
import pandas as pd

from tests.benchmarks.core import TERMS, wide
from tests.benchmarks.glm import outcomes
from tests.benchmarks.harness import R, Race, at_each_size, job, library


@job("fit and diagnose, 1M rows, 10 numbers + 20 levels", 2)
def diagnose():
    code = f"""
        m <- lm(y ~ {TERMS} + g, d); i <- lm.influence(m, do.coef = FALSE)
        list(rstandard(m, i), rstudent(m, i), dffits(m, i), covratio(m, i), car::vif(m), lmtest::bptest(m))
        max(cooks.distance(m, i))
    """
    peers = {"R lm.influence": R(code, ("car", "lmtest"))}
    return Race(wide(1_000_000), f"diagnose y ~ {TERMS} + g", peers, lambda r: r.tables["influential"].cooks_d[0])


@job("fit and leave-one-out error, 1M rows, 10 numbers + 20 levels", 2)
def leave_one_out():
    peers = {"R hatvalues": R(f"m <- lm(y ~ {TERMS} + g, d); mean((resid(m) / (1 - hatvalues(m)))^2)")}
    return Race(wide(1_000_000), f"validate y ~ {TERMS} + g, folds=loo", peers, lambda r: r.tables["errors"].mse[0])


@job("all subsets by Cp, 25 predictors, 100,000 rows", 2)
def all_subsets():
    random = np.random.default_rng(4)
    x = random.normal(size=(100_000, 25)) + random.normal(size=(100_000, 1))
    data = pd.DataFrame(x).add_prefix("x").assign(y=x @ random.normal(0, 0.007, 25) + random.normal(size=100_000))
    peers = {"R leaps": R("min(summary(leaps::regsubsets(y ~ ., d, nvmax = 25))$cp)", ("leaps",))}
    return Race(data, "select y ~ ., search=all, by=cp", peers, lambda r: r.tables["subsets"].cp[0])


MODEL = "cost ~ g + x0 + x5"


def fitted(data, formula=MODEL):
    return library("statsmodels.formula.api").ols(formula, data).fit()


def anova(data):
    return library("statsmodels.stats.anova").anova_lm(fitted(data), typ=2)["F"]["x5"]


def influence(data):
    found = fitted(data).get_influence()
    np.column_stack([found.hat_matrix_diag, found.resid_studentized_internal, found.dffits_internal[0]])
    return found.cooks_distance[0].max()


def predict(data):
    return fitted(data).get_prediction().summary_frame()["mean"].iloc[-1]


def margins(data):
    model = library("statsmodels.formula.api").logit("won ~ x0 + x5", data).fit(disp=0)
    return model.get_margeff().summary_frame().iloc[-1, 0]


def cross_validate(data):
    selection, x = library("sklearn.model_selection"), data[["x0", "x5"]].to_numpy()
    folds = selection.KFold(10, shuffle=True, random_state=1)
    found = selection.cross_val_predict(library("sklearn.linear_model").LinearRegression(), x, data["cost"], cv=folds)
    return ((data["cost"] - found) ** 2).mean()


def verb(spec, peer, work, table, column, row, rows, tolerance=1e-6):
    def answer(result):
        return result.tables[table][column].dropna().iloc[row]

    return Race(outcomes(rows), spec, {peer: work}, answer, tolerance)


for name, *details in [
    ("anova", f"anova {MODEL}, ss=2", "statsmodels", anova, "tests", "statistic", -1),
    ("diagnose", f"diagnose {MODEL}", "statsmodels", influence, "influential", "cooks_d", 0),
    ("predict", f"predict {MODEL}", "statsmodels", predict, "estimates", "estimate", -1),
    ("margins", "m = won ~ x0 + x5\nmargins m ~ x5", "statsmodels", margins, "estimates", "estimate", -1),
    (
        "compare",
        f"compare cost ~ x0, {MODEL}",
        "statsmodels",
        lambda d: fitted(d).compare_f_test(fitted(d, "cost ~ x0"))[0],
        "tests",
        "statistic",
        -1,
    ),
    (
        "test",
        f"test {MODEL}, hypothesis=[x0 == x5]",
        "statsmodels",
        lambda d: fitted(d).f_test("x0 = x5").pvalue,
        "estimates",
        "p",
        -1,
    ),
]:
    at_each_size(f"fit and {name}", partial(verb, *details))
details = "validate cost ~ x0 + x5, folds=10", "scikit-learn", cross_validate, "errors", "mse", 0
at_each_size("fit and validate", partial(verb, *details, tolerance=0.05))
