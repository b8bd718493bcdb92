"""One batch of scripts through one R process, and each script's tables against ours, row by row."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

import modelspec
from modelspec.results.blocks import VOCABULARY

RSCRIPT = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
MAIN = ("estimates", "tests", "strata")  # these must be there, with all their numbers, unless a caveat says otherwise
NUMBER = re.compile(r"-?(?:\d+\.?\d*(?:e[-+]\d+)?|Inf)")


class Case(NamedTuple):
    spec: str
    setup: str = 'data "table.csv"'
    frame: object = None
    parameters: dict = {}  # noqa: RUF012

    def __str__(self):
        return self.spec if self.setup == Case("").setup else f"{self.setup}\n{self.spec}"


class Outcome(NamedTuple):
    case: Case
    method: str
    numbers: int  # that were compared
    faults: list
    skipped: str = ""
    seconds: float = 0


def check(cases, folder):
    """`folder` holds the data. Gives an Outcome for each case."""
    prepared = [_prepare(case, folder, place) for place, case in enumerate(cases)]
    command = [RSCRIPT, Path(__file__).with_name("driver.R"), *(script for script, *_ in prepared)]
    subprocess.run(command, check=True)
    return [_judge(case, *each) for case, each in zip(cases, prepared, strict=True)]


def _prepare(case, folder, place):
    home = folder / str(place)
    home.mkdir()
    session, spec = modelspec.Session(case.frame), folder / "case.mspec"
    if case.frame is not None:
        case.frame.to_csv(home / "frame_for_r.csv", index=False)
    spec.write_text(f"{case.setup}\nexplain {case.spec}\n{case.spec}\n", "utf-8")
    *_, plan, ours = (result.to_dict() for result in session.run_file(spec, **case.parameters))
    (home / "script.R").write_text(plan["r_code"], "utf-8")
    return home / "script.R", plan, ours


def _judge(case, script, plan, ours):
    found, method = json.loads(Path(f"{script}.json").read_text("utf-8")), ours["method"]
    if "error" in found:
        lacking = "there is no package called" in found["error"][0]
        return Outcome(case, method, 0, [] if lacking else found["error"], found["error"][0] * lacking)
    caveats, theirs = " ".join(plan["notes"]), found["tables"]
    if "only prepares the data" in caveats or "sampling error" in caveats:
        return Outcome(case, method, 0, [])
    printed = np.array([float(each) for each in NUMBER.findall(" ".join(found["printed"]))])
    partial, faults, count = re.search("alone|without (boot|test)=", caveats), [], 0
    if "search is random" in caveats:  # R's fit may be worse than ours, and never better
        mine, other = (
            _numbers([row["objective"] for row in ours["tables"]["fit"]]),
            _numbers(theirs["fit"]["objective"]),
        )
        if (mine <= other * (1 + 1e-9)).all() and not np.allclose(mine, other, 1e-9, 0):
            return Outcome(case, method, 0, [])
    for name, rows in ours["tables"].items():
        columns = theirs.get(name, {})
        for column in rows[0] if rows else ():
            mine = [row[column] for row in rows]
            if column not in columns:
                if name in MAIN and column in VOCABULARY[1:] and any(mine) and not partial:
                    faults.append(f"{name}.{column} is missing")
            elif column not in ("term", "stratum", "family") and (slack := _slack(name, column, rows, caveats)):
                mine, other = _numbers(mine), _numbers(columns[column])
                if column == "df" and "estimate" in rows[0] and len(mine) == len(other):
                    mine, other = (each[[row["estimate"] is not None for row in rows]] for each in (mine, other))
                if len(mine) != len(other) or not np.allclose(mine, other, *slack, equal_nan=True):
                    faults.append(f"{name}.{column}: ours {mine[:8]}, R's {other[:8]}")
                elif not all(np.isclose(printed, each, 1e-6, 1e-15).any() for each in other[np.isfinite(other)]):
                    faults.append(f"{name}.{column} is not printed")
                count += int(np.isfinite(mine).sum())
    return Outcome(case, method, count, faults, "", found["seconds"][0])


def _numbers(cells):
    return np.array([np.nan if cell in (None, "NA") else float(cell) for cell in cells])


def _slack(table, column, rows, caveats):
    """The relative and absolute tolerance, which only a caveat of the script can widen. None leaves a column out."""
    if "without boot=" in caveats or "without test=" in caveats:
        return (1e-6, 1e-9) if column == "estimate" else None
    if "own resamples" in caveats and column != "estimate" and table in ("estimates", "strata"):
        if table == "strata":
            return {"statistic": (0.5, 0.1), "p": (0, 0.15)}.get(column)
        widths = np.abs(_numbers([row["lower"] for row in rows]) - _numbers([row["upper"] for row in rows]))
        return (0, 0.25) if column == "p" else (0.25, 0) if column == "se" else (0, 0.25 * widths)
    if column == "p" and table != "fit" and ("own permutations" in caveats or "tables at random" in caveats):
        return 0, 0.08 if "own permutations" in caveats else 0.01
    if "three decimals" in caveats and column in ("p", "lower", "upper"):
        return 2e-3, 3e-3
    if "four digits" in caveats:
        return 2e-3, 2e-4
    if column in ("lower", "upper") and "estimate" in rows[0]:  # an end near zero has the estimate's error
        return 1e-5, 1e-9 + 1e-5 * np.nan_to_num(np.abs(_numbers([row["estimate"] for row in rows])), posinf=0)
    return 1e-5, 1e-9 if column != "p" else 1e-12
