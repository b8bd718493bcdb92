"""The robust regressions. All data are simulated."""

from functools import partial

import numpy as np
import pandas as pd

from tests.benchmarks.harness import R, Race, at_each_size, job, library


def contaminated(rows, predictors, tied):
    """A tenth of the responses are shifted. If `tied`, every column is rounded to a few whole numbers."""
    random = np.random.default_rng(4)
    x = random.normal(size=(rows, predictors)) * 3
    y = x @ np.linspace(0.4, 0.75, predictors) + 3 * random.normal(size=rows) + 20 * (random.random(rows) < 0.1)
    data = pd.DataFrame(x, columns=[f"x{k}" for k in range(predictors)]).assign(y=y)
    return data.round() if tied else data


def formula(predictors):
    return "y ~ " + " + ".join(f"x{k}" for k in range(predictors))


def theil_sen(tied):
    peer = R("TheilSen(d$x0, d$y, verbose = FALSE)$slope", ("robslopes",))
    # On tied data the peer lists every pair, so a million rows would not fit in memory.
    return Race(contaminated(10_000 if tied else 1_000_000, 1, tied), "y ~ x0, robust=rank", {"R robslopes": peer})


def lts(tied):
    peer = R(f"ltsReg({formula(5)}, d, alpha = 0.75, mcd = FALSE)$raw.coefficients[[6]]", ("robustbase",))
    spec = f"{formula(5)}, method=lts(0.25), boot=none"
    return Race(contaminated(10_000, 5, tied), spec, {"R ltsReg": peer}, tolerance=0.05)


def mm(tied):
    peer = R(f"coef(summary(lmrob({formula(5)}, d)))[6, 1]", ("robustbase",))
    return Race(contaminated(10_000, 5, tied), f"{formula(5)}, method=mm", {"R lmrob": peer}, tolerance=1e-4)


def lad(tied):
    peer = R(f"coef(rq({formula(10)}, data = d, method = 'pfn'))[[11]]", ("quantreg",))
    return Race(contaminated(100_000, 10, tied), f"{formula(10)}, method=lad", {"R rq": peer}, tolerance=1e-4)


def in_python(predictors, options, peers, tolerance, rows):
    return Race(contaminated(rows, predictors, False), f"{formula(predictors)}, {options}", peers, tolerance=tolerance)


def statsmodels(model, data):
    fit = getattr(library("statsmodels.formula.api"), model)(formula(2), data).fit()
    fit.pvalues, fit.conf_int()
    return fit.params.iloc[-1]


def scipy_theil_sen(data):
    return library("scipy.stats").theilslopes(data["y"], data["x0"]).slope


# SciPy's Theil-Sen lists every pair, and statsmodels' LAD takes minutes on a million rows.
for name, most, details in [
    ("Theil-Sen with its interval", 3000, (1, "robust=rank", {"SciPy": scipy_theil_sen}, 1e-6)),
    ("Huber's regression", 1_000_000, (2, "robust=huber", {"statsmodels": partial(statsmodels, "rlm")}, 1e-3)),
    ("LAD with its sandwich", 100_000, (2, "method=lad", {"statsmodels": partial(statsmodels, "quantreg")}, 1e-3)),
]:
    at_each_size(name, partial(in_python, *details), most)

job("Theil-Sen with its interval, 1M untied rows", 3)(lambda: theil_sen(tied=False))
job("Theil-Sen with its interval, 10,000 tied rows", 3)(lambda: theil_sen(tied=True))

for name, race in {
    "LTS without intervals, 10,000 x 5, {}": lts,
    "MM-regression, 10,000 x 5, {}": mm,
    "LAD with its sandwich, 100,000 x 10, {}": lad,
}.items():
    for tied in (False, True):
        job(name.format("tied" if tied else "untied"), 3)(lambda race=race, tied=tied: race(tied))
