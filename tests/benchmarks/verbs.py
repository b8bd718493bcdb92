"""The verbs on models. All data are simulated."""

import numpy as np
import pandas as pd

from tests.benchmarks.core import TERMS, wide
from tests.benchmarks.harness import R, Race, job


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
