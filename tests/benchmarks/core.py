"""Least squares, t tests and the trimmed regression. All data are simulated."""

import numpy as np
import pandas as pd

from tests.benchmarks.harness import R, Race, at_each_size, job, library

TERMS = " + ".join(f"x{k}" for k in range(10))


def wide(rows):
    """Ten numbers and a text column of 20 levels."""
    random = np.random.default_rng(1)
    data = pd.DataFrame({f"x{k}": random.normal(k, 1 + k, rows) for k in range(10)})
    group = random.integers(20, size=rows)
    data["y"] = data.sum(axis=1) / 10 + group / 10 + random.normal(size=rows)
    data["g"] = np.array([f"level {k:02}" for k in range(20)])[group]
    return data


def survey(tied):
    """1,700 women in two groups. Years of school and children are whole numbers if `tied`."""
    random = np.random.default_rng(2)
    group = random.integers(2, size=1700)
    school = random.gamma(2, 2.2, 1700)
    children = np.maximum(7 - (0.14 + 0.12 * group) * school + 2.6 * random.standard_t(6, 1700), 0)
    data = pd.DataFrame({"F": children, "E": school, "I": group})
    return data.round() if tied else data


def headline(tied):
    code = """
        slope <- function(part, rows) {
            n <- length(rows); half <- (n + 3) %/% 2
            alpha <- (n - floor(0.2 * n) + 0.5 - 2 * half + n) / (2 * (n - half))
            ltsReg(part$E[rows], part$F[rows], alpha = alpha, mcd = FALSE)$raw.coefficients[[2]]
        }
        lapply(split(d, d$I), function(part) boot(part, slope, R = 99))[[2]]$t0
    """
    peers = {"R boot + ltsReg": R(code, ("boot", "robustbase"), times=20)}
    return Race(survey(tied), "F ~ E | I, robust=trim(0.2)", peers, tolerance=0.05)


job("trimmed regression in 2 strata, 1,999 resamples, 1,700 tied rows", 50)(lambda: headline(tied=True))
job("trimmed regression in 2 strata, 1,999 resamples, 1,700 untied rows", 50)(lambda: headline(tied=False))


def statsmodels_ols(formula, term):
    def fit(data):
        import statsmodels.formula.api as smf

        model = smf.ols(formula, data).fit()
        model.pvalues, model.conf_int()
        return model.params[term]

    return fit


@job("least squares, 1M rows, 10 numbers + 20 levels", 5)
def large_least_squares():
    peers = {
        "R fixest": R(f"coeftable(feols(y ~ {TERMS} + g, d))['x9', 1]", ("fixest",)),
        "statsmodels": statsmodels_ols(f"y ~ {TERMS} + g", "x9"),
    }
    return Race(wide(1_000_000), f"y ~ g + {TERMS}", peers)


@job("least squares, 1M rows, se=hc3", 10)
def hc3():
    def pyfixest(data):
        import pyfixest

        return pyfixest.feols(f"y ~ {TERMS} + g", data, vcov="HC3").se()["x9"]

    def statsmodels(data):
        import statsmodels.formula.api as smf

        return smf.ols(f"y ~ {TERMS} + g", data).fit(cov_type="HC3").bse["x9"]

    peers = {"pyfixest": pyfixest, "statsmodels": statsmodels}
    return Race(
        wide(1_000_000), f"y ~ g + {TERMS}, se=hc3", peers, lambda r: r.tables["estimates"]["se"].iloc[-1], 1e-4
    )


@job("least squares, 200 rows, warm", 4)
def small_least_squares():
    return Race(wide(200), "y ~ x0 + x1 + x2", {"statsmodels": statsmodels_ols("y ~ x0 + x1 + x2", "x2")})


def line(rows):
    def scipy(data):
        """With the rest of the table of coefficients, which SciPy leaves to the caller."""
        stats, df = library("scipy.stats"), len(data) - 2
        fit = stats.linregress(data["x0"].to_numpy(), data["y"].to_numpy())
        stats.t.sf(abs(fit.intercept / fit.intercept_stderr), df), stats.t.ppf(0.975, df)
        return fit.slope

    return Race(wide(rows), "y ~ x0", {"SciPy": scipy, "statsmodels": statsmodels_ols("y ~ x0", "x0")})


def plane(rows):
    return Race(wide(rows), "y ~ g + x0 + x1", {"statsmodels": statsmodels_ols("y ~ g + x0 + x1", "x1")})


at_each_size("least squares, one predictor", line)
at_each_size("least squares, 2 numbers + 20 levels", plane)


@job("Welch's t, 200 rows, warm", 2)
def small_welch():
    def scipy(data):
        from scipy import stats

        treated, y = (data["arm"] == "treated").to_numpy(), data["y"].to_numpy()
        test = stats.ttest_ind(y[treated], y[~treated], equal_var=False)
        return np.mean(test.confidence_interval())

    data = wide(200).assign(arm=np.random.default_rng(3).choice(["control", "treated"], 200))
    return Race(data, "y ~ arm", {"SciPy": scipy})
