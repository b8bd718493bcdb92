"""Loading a large CSV. The data are simulated."""

import atexit
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import modelspec
from modelspec.data import readers
from tests.benchmarks.harness import Race, job


def csv_file(awkward, every_column=False, length=1_000_000):
    """A million rows are about 100 MB. If `awkward`, with identifiers, dates and missing values."""
    random, rows = np.random.default_rng(1), length // 4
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

    def load(_):
        return int(modelspec.run(f'data "{path.as_posix()}"').to_dict()["title"].split()[1].replace(",", ""))

    def convert(_):
        """A column is converted when a spec first uses it."""
        return min(map(len, readers.load(path).values()))

    return Race(None, convert if every_column else load, {"pandas.read_csv": lambda _: len(pd.read_csv(path))})


job("load a 100 MB CSV", 0.67)(lambda: csv_file(awkward=False))
job("load a 100 MB CSV with identifiers, dates and missing values", 0.67)(lambda: csv_file(awkward=True))
job("load a 100 MB CSV and convert every column", 0.67)(lambda: csv_file(awkward=False, every_column=True))
job("load a CSV of 100 rows", 1)(lambda: csv_file(awkward=False, length=100))
job("load a CSV of 10,000 rows", 1)(lambda: csv_file(awkward=False, length=10_000))
