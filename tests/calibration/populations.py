"""Large simulated tables, for each design under each kind of data."""

from functools import cache

import numpy as np
import pandas as pd

KINDS = ("normal", "lognormal", "contaminated", "unequal spread", "tied")
ROWS = 50_000  # in a group


def errors(kind, random, size):
    z = random.normal(size=size)
    if kind == "lognormal":
        return np.exp(z) - np.exp(0.5)
    return z * np.where(random.random(size) < 0.1, 10, 1) if kind == "contaminated" else z


def recorded(kind, values):
    """Tied data are whole numbers, nearly all among five."""
    return np.round(values + 0.2) if kind == "tied" else values


def widths(kind, count):
    return np.geomspace(1, 4, count) if kind == "unequal spread" else np.ones(count)


def groups(kind, random, count, rows=ROWS):
    g = np.repeat(np.arange(count), rows)
    y = recorded(kind, errors(kind, random, len(g)) * widths(kind, count)[g])
    return {"y": y, "g": pd.Categorical(g), "a": g % 2, "b": g // 2 % 2}


def occasions(kind, random, count):
    subject, time = np.divmod(np.arange(ROWS * count), count)
    y = random.normal(size=ROWS)[subject] + errors(kind, random, len(time)) * widths(kind, count)[time]
    return {"y": recorded(kind, y), "time": pd.Categorical(time), "subject": subject}


def line(kind, random, slope, predictor=None):
    x, z = random.normal(size=(2, ROWS)) if predictor is None else predictor(kind, random, (2, ROWS))
    spread = 0.25 + np.abs(x) if kind == "unequal spread" else 1
    y = slope * x + spread * errors(kind, random, ROWS)
    return {"x": recorded(kind, x) if predictor else x, "z": z, "y": recorded(kind, y)}


def strata(kind, random):
    columns = groups(kind, random, 50, 5_000)
    return {"y": columns["y"], "s": columns["g"], "g": np.arange(len(columns["y"])) % 2}


DESIGNS = {
    "one sample": lambda kind, random: groups(kind, random, 1),
    "two groups": lambda kind, random: groups(kind, random, 2),
    "four groups": lambda kind, random: groups(kind, random, 4),
    "thirty groups": lambda kind, random: groups(kind, random, 30, 5_000),
    "pairs": lambda kind, random: occasions(kind, random, 2),
    "three occasions": lambda kind, random: occasions(kind, random, 3),
    "correlated": lambda kind, random: line(kind, random, 0.6, errors),
    "strongly correlated": lambda kind, random: line(kind, random, 2.5, errors),
    "uncorrelated": lambda kind, random: line(kind, random, 0, errors),
    "regression": lambda kind, random: line(kind, random, 1),
    "strata": strata,
}


@cache
def population(design, kind):
    random = np.random.default_rng([list(DESIGNS).index(design), KINDS.index(kind)])
    return pd.DataFrame(DESIGNS[design](kind, random))
