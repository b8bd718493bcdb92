"""Many strata, data on disk, and a cold start. All data are simulated."""

import atexit
import compileall
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import modelspec
from tests.benchmarks.core import TERMS, wide
from tests.benchmarks.harness import R, Race, job


def scratch():
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


def strata():
    random, n = np.random.default_rng(4), 1_000_000
    data = pd.DataFrame({"g": random.integers(10_000, size=n), "x": random.normal(size=n)})
    return data.assign(y=data["x"] * (data["g"] % 7) + random.normal(size=n), arm=random.choice(["a", "b"], n))


def by_stratum(spec, code):
    code = f"r <- setDT(d)[, {{ {code} }}, keyby = g]; r$estimate[nrow(r)]"
    return Race(strata(), spec, {"R data.table": R(code, ("data.table",))})


@job("least squares in 10,000 strata, 1M rows", 3)
def slopes():
    code = """
        f <- .lm.fit(cbind(1, x), y)
        list(estimate = f$coefficients, se = sqrt(diag(chol2inv(f$qr)) * sum(f$residuals^2) / (.N - 2)))
    """
    return by_stratum("y ~ x | g", code)


@job("means in 10,000 strata, 1M rows", 3)
def means():
    return by_stratum("y ~ 1 | g", "t <- t.test(y); list(estimate = t$estimate, p = t$p.value)")


@job("Welch's t in 10,000 strata, 1M rows", 3)
def welch():
    return by_stratum(
        "y ~ arm | g", 't <- t.test(y[arm == "b"], y[arm == "a"]); list(estimate = -diff(t$estimate), p = t$p.value)'
    )


@job("correlations in 10,000 strata, 1M rows", 3)
def correlations():
    return by_stratum("~ x + y | g", "t <- cor.test(x, y); list(estimate = t$estimate, p = t$p.value)")


@job("proportions in 10,000 strata, 1M rows", 3)
def proportions():
    code = 't <- prop.test(sum(arm == "b"), .N, correct = FALSE); list(estimate = t$estimate, p = t$p.value)'
    return by_stratum("arm ~ 1 | g", code)


@job("least squares from Parquet, 20M rows x 11", 0.4)
def parquet():
    folder, part = scratch(), wide(2_000_000).drop(columns="g")
    for k in range(10):
        part.assign(y=part["y"] + k / 100).to_parquet(folder / f"{k}.parquet")
    pattern = str(folder / "*.parquet")

    def polars(_):
        import polars as pl

        columns = [pl.lit(1.0), *map(pl.col, part)]
        pairs = np.triu_indices(12)
        sums = [(columns[i] * columns[j]).sum().alias(f"{i} {j}") for i, j in zip(*pairs, strict=True)]
        gram = np.zeros((12, 12))
        gram[pairs] = pl.scan_parquet(pattern).select(pl.len(), *sums[1:]).collect(engine="streaming").row(0)
        gram += np.triu(gram, 1).T
        return np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])[-1]

    return Race(None, lambda _: modelspec.run(f"y ~ {TERMS}", pattern).estimate("x9").estimate, {"polars sums": polars})


@job("cold start, CSV to printed regression", 1.6)
def cold_start():
    compileall.compile_dir(Path(modelspec.__file__).parent, quiet=1)  # as an installer does, and did for the peer
    file = scratch() / "d.csv"
    wide(200).to_csv(file, index=False)

    def printed(*arguments):
        lines = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True).stdout
        return next(float(line.split()[1]) for line in lines.splitlines() if line.startswith("x1 "))

    script = "import sys, pandas, statsmodels.formula.api as m\n"
    script += "print(m.ols('y ~ x0 + x1', pandas.read_csv(sys.argv[1])).fit().summary())"
    peers = {"statsmodels": lambda _: printed("-c", script, file)}
    return Race(
        None, lambda _: printed("-m", "modelspec", "run", "-e", "y ~ x0 + x1", "--data", file), peers, tolerance=0.01
    )
