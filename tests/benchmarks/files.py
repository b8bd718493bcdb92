"""Loading a large CSV. The data are simulated."""

import atexit
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import modelspec
from tests.benchmarks.harness import Race, job


def large_csv(awkward):
    """About 100 MB. If `awkward`, with identifiers, dates and missing values."""
    random, rows = np.random.default_rng(1), 250_000
    data = pd.DataFrame({f"x{k}": random.normal(k, 1, rows).round(6 if k > 1 else 16) for k in range(7)})
    data["g"] = random.choice(["control", "low dose", "high dose"], rows)
    data["visits"] = random.integers(100, size=rows)
    if awkward:
        data = data.drop(columns="x0").mask(random.random((rows, 8)) < 0.02)
        data["id"] = [f"S{k:07}" for k in range(rows)]
        data["day"] = np.datetime64("2020-01-01") + random.integers(1500, size=rows)
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    header, body = data.to_csv(index=False).split("\n", 1)
    (path := Path(folder, "large.csv")).write_text(f"{header}\n{body * 4}")

    def ours(_):
        """`data` converts every column, to list its kind."""
        return modelspec.run(f'data "{path.as_posix()}"').to_dict()["tables"]["columns"][1]["missing"]

    return Race(None, ours, {"pandas.read_csv": lambda _: pd.read_csv(path).iloc[:, 1].isna().sum()})


job("load a 100 MB CSV", 0.67)(lambda: large_csv(awkward=False))
job("load a 100 MB CSV with identifiers, dates and missing values", 0.67)(lambda: large_csv(awkward=True))
