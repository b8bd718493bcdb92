"""Every method and verb at three sizes, through each door: `python -m tests.benchmarks.sweep [WORD ...]`.

The data are simulated, with text labels, missing values and ties. Rows are listed by their growth from 10,000 rows
to a million, which is 100 for work that is linear. Searched regressions are timed without their bootstrap.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import modelspec
from tests.benchmarks.harness import clock
from tests.contract.specs import examples, table

SIZES = (100, 10_000, 1_000_000)
MODEL = "m = y ~ x + z + dose\n"
VERBS = [
    *("describe y + dose", "describe y | dose", "normality y", "fit y, dist=gamma", "outliers y", "show sd(x)"),
    *("let u = log(y) + x", "explain y ~ arm", "simulate y ~ arm, n=20", "sensitivity y ~ arm", "sensitivity y ~ x"),
    *(MODEL + verb for verb in ("anova m", "diagnose m", "outliers m", "select m", "validate m", "table m")),
    *(MODEL + verb for verb in ("compare m, y ~ x + z", "test m, hypothesis=[x == z]", "predict m", "means m ~ dose")),
    *(MODEL + verb for verb in ("slopes m ~ x", "margins m ~ x", "plot m", "plot m ~ x")),
]


def sized(rows):
    base, random = table(), np.random.default_rng(rows)
    data = pd.concat([base] * (rows // len(base) + 1), ignore_index=True)[:rows]
    noise = random.normal(size=(3, rows))
    data = data.assign(subject=np.arange(rows) // 2, x=data["x"] + noise[0] / 2, z=(data["z"] + noise[1]).round(1))
    data["person"], data["wave"] = np.arange(rows) // 4, np.array(list("abcd"))[np.arange(rows) % 4]
    gaps = random.random(rows) < 0.01
    return data.assign(y=(data["y"] * np.exp(noise[2] / 5)).round(2).mask(gaps))


def specs():
    found = {}
    for example in examples():
        boot = {"boot": "none" if "regression" in example.method.title else "percentile(99)"}
        found.setdefault(example.method.name, example.spec(**boot if example.method.boot else {}))
    found["friedman"] = "y ~ wave, robust=rank, id=person"  # the example's subjects recur in a longer table
    return [*found.values(), *VERBS]


def in_process(spec, data):
    def work():
        result = modelspec.run(spec, data)
        return result.to_html() if "plot" in spec else str(result)

    try:
        return clock(work, seconds=0.2)[0]
    except modelspec.Error:
        return np.nan


def in_subprocess(*arguments, typed=None):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "modelspec", *arguments], input=typed, capture_output=True, text=True, check=False
    )
    return 1000 * (time.perf_counter() - start)


def through_doors(spec, file):
    """The command line and the REPL, each from a cold start. The REPL would open a window for a plot."""
    (script := file.with_suffix(".mspec")).write_text(re.sub("(plot .*)", r'\1, file="p.png"', spec))
    typed = np.nan if "plot" in spec else in_subprocess("--data", file, typed=spec)
    return in_subprocess("run", script, "--data", file), typed


def main(words):
    frames, rows = [sized(rows) for rows in SIZES], []
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{rows}.csv") for rows in SIZES]
        for data, file in zip(frames, files, strict=True):
            data.to_csv(file, index=False)
        for spec in specs():
            if not words or any(word in spec for word in words):
                times = [in_process(spec, data) for data in frames]
                command, repl = zip(*(through_doors(spec, file) for file in files), strict=True)
                rows.append([spec.replace(MODEL, ""), times[2] / times[1], *times, *command, *repl])
                print(rows[-1][0], *(f"{ms:.1f}" for ms in rows[-1][1:]), file=sys.stderr)
    heads = [f"{door}, {rows:,}" for door in ("API", "command line", "REPL") for rows in SIZES]
    print("| statement (times in ms, by rows) | growth | " + " | ".join(heads) + " |\n|---|" + "--:|" * 10)
    for name, *numbers in sorted(rows, key=lambda row: -np.nan_to_num(row[1])):
        print("| `" + name.replace("|", "\\|") + "` | " + " | ".join(f"{x:,.{int(x < 10)}f}" for x in numbers) + " |")


if __name__ == "__main__":
    main(sys.argv[1:])
