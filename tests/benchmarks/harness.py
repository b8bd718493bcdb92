"""Declare a job, and time it and its peers."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path

import numpy as np

import modelspec

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")
SECONDS = 0.3  # of warm calls, on each side
LONG = 5  # seconds: a first call that takes longer is not repeated
SIZES = {100: "100 rows", 10_000: "10,000 rows", 1_000_000: "1M rows"}
library = cache(import_module)  # a peer is imported when it runs, since it may not be installed


@dataclass(frozen=True)
class R:
    """R code over the data frame `d`. Its value must be the number that the job compares."""

    code: str
    packages: tuple[str, ...] = ()
    times: float = 1  # the code does one part in so many of the job, which would take minutes


@dataclass(frozen=True)
class Race:
    """Each peer is R code, or a function of the frame. All give one number, and must agree on it."""

    data: object
    ours: str | Callable
    peers: dict[str, R | Callable]
    answer: Callable = field(default=lambda result: result.to_dict()["tables"]["estimates"][-1]["estimate"])
    tolerance: float = 1e-6


JOBS: dict[str, tuple[float, Callable[[], Race]]] = {}
SWEPT: list[str] = []  # the jobs that come in each size


def job(name, target):
    """`target` is the ratio to the fastest peer that the job should reach."""

    def declare(make):
        JOBS[name] = target, make
        return make

    return declare


def at_each_size(name, make, most=1_000_000):
    """`make` gives the race with Python's peers on so many rows. They may be too slow for more than `most`."""
    for rows in dict.fromkeys(min(rows, most) for rows in SIZES):
        SWEPT.append(f"{name}, {SIZES.get(rows, f'{rows:,} rows')}")
        job(SWEPT[-1], 1)(partial(make, rows))


def roughened(race):
    """The race on numbers rounded to two decimals, with 5% of the spec's first column missing.

    A peer must leave those rows out itself. Where there are subjects, each has all its values or none.
    """
    data = race.data.round(2)
    first = next((word for word in re.findall(r"\w+", race.ours) if word in data), None)
    if first is None:  # every column is used, each on its own rows
        return replace(race, data=data)
    data[first] = data[first].mask(data.get("subject", data.index) % 20 == 7)
    peers = {name: lambda d, peer=peer: peer(d[d[first].notna()]) for name, peer in race.peers.items()}
    return replace(race, data=data, peers=peers)


def skewed(race):
    """The race with each column of measurements made lognormal, so that notes on outliers and spread are worked out."""
    if "family=" in race.ours:  # statsmodels' fits diverge on such predictors
        return race
    data = race.data.copy()
    for name, column in race.data.items():
        if column.dtype.kind == "f" and column.nunique() > 20:
            data[name] = np.exp((column - column.mean()) / column.std()) - (column.min() < 0)
    return replace(race, data=data)


def clock(work, seconds=SECONDS):
    """The median time in ms of warm calls, and the last value."""
    times = []
    while len(times) < 2 or sum(times[1:]) < seconds:
        start = time.perf_counter()
        value = work()
        times.append(time.perf_counter() - start)
        if times[0] > LONG:
            return 1000 * times[0], value
    return 1000 * float(np.median(times[1:])), value


def time_ours(race, finished):
    """Side tables, such as effect sizes, are worked out when read. For `finished` tables that is within the time."""

    def run():
        result = modelspec.run(race.ours, race.data)
        for table in result._output.blocks if finished else ():
            list(table.columns.values())
        return result

    if callable(race.ours):
        return clock(lambda: race.ours(race.data))
    ms, result = clock(run)
    return ms, race.answer(result)


def for_r(data, folder):
    """Write each column as doubles, and give the R code that reads it: a CSV would take longer than the job."""
    for place, (name, column) in enumerate(data.items()):
        code = f'readBin("{place}", "double", {len(data)})'
        if column.dtype.kind == "i":
            code = f"as.integer({code})"
        elif column.dtype.kind != "f":
            column, labels = column.factorize()
            code = f"c({', '.join(map(repr, labels))})[{code} + 1]"
        np.asarray(column, dtype=float).tofile(Path(folder, str(place)))
        yield f"{name} = {code}"


def time_peer(peer, data):
    """None where the peer is not installed."""
    if not isinstance(peer, R):
        try:
            return clock(lambda: peer(data))
        except ImportError:
            return None
    if not RSCRIPT:
        return None
    with tempfile.TemporaryDirectory() as folder:
        script = f"""
            for (p in c({", ".join(map(repr, peer.packages))})) if (!require(p, character.only = TRUE)) quit(status = 3)
            d <- data.frame({"" if data is None else ", ".join(for_r(data, folder))})
            work <- function() {{ {peer.code} }}
            times <- c()
            while (length(times) < 2 && sum(times) < {LONG} || length(times) > 1 && sum(times[-1]) < {SECONDS}) {{
                start <- Sys.time(); value <- work(); times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
            }}
            cat("\\n", 1000 * median(if (length(times) > 1) times[-1] else times), format(value, digits = 17))
        """
        Path(folder, "job.R").write_text(script)
        done = subprocess.run([RSCRIPT, "job.R"], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode == 3:
        return None
    if done.returncode:
        raise RuntimeError(done.stderr)
    ms, value = map(float, done.stdout.split()[-2:])
    return ms * peer.times, value
