"""One cell of the study: a route, a kind of data and a sample size."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

import modelspec
from modelspec.planner.simulation import Population
from modelspec.planner.stack import single
from tests.calibration.populations import population
from tests.calibration.routes import Route

NOTED = 300  # samples whose notes are read
_POINTER = re.compile(
    r"(?:robust=trim\(0.2\), )?\b(?:robust|boot|se|method|test)=\w+"
    r"|Welch's test|Brown and Forsythe's F|read the interval"
)


class Cell(NamedTuple):
    route: Route
    kind: str
    n: int
    coverage: float
    error: float  # type I
    noted: float = np.nan  # the share of samples with a note that points to another route
    pointer: str = ""

    def _margin(self, rate):
        """Two Monte Carlo standard errors of a rate that is at the limit."""
        return 2 * np.sqrt(rate * (1 - rate) / self.route.samples(self.n))

    @property
    def is_short(self):
        return self.coverage < 0.93 - self._margin(0.93) or self.error > 0.07 + self._margin(0.07)

    @property
    def is_wide(self):
        return self.kind != "tied" and not self.route.is_searched and self.coverage > 0.98 + self._margin(0.98)


def _last(tables, name, column):
    value = tables[name][-1][column] if name in tables else None
    return np.nan if value is None else value


def _simulated(route, design, kind, n):
    spec = f"simulate {route.spec}, n={n}, reps={route.samples(n)}"
    return modelspec.run(spec, population(design, kind)).to_dict()["tables"]


def _rates(route, kind, n):
    """Of the last term: a slope, say. A family of comparisons must cover all at once."""
    tables = _simulated(route, route.design, kind, n)
    if route.design == "strata":
        return np.nan, _last(tables, "strata", "type_one_error")
    if route.design == "thirty groups":
        return np.nan, _last(tables, "omnibus", "type_one_error")
    coverage = _last(tables, "families" if "families" in tables else "rates", "coverage")
    if route.design == "correlated":  # the test is of no correlation, and is not the interval's
        return coverage, _last(_simulated(route, "uncorrelated", kind, n), "rates", "power")
    if route.design == "strongly correlated":
        return coverage, np.nan
    if route.design in ("four groups", "three occasions"):
        return coverage, _last(tables, "omnibus", "type_one_error") if "omnibus" in tables else 1 - coverage
    return coverage, _last(tables, "rates", "type_one_error")


def _notes(route, kind, n):
    """How often a sample's notes point to another route, and the route that they most often name."""
    session = modelspec.Session(population(route.design, kind))
    session.run(route.spec + (", boot=none" if route.is_searched else ""))
    plan = session._workspace.last.plan
    whole, pointers = Population.of(plan, plan.frame), []
    for findings in whole.each(np.full(len(whole.units.sizes), n), range(min(NOTED, route.samples(n) // 2))):
        notes = single(findings, plan.frame).notes
        pointers.append([found[-1] for note in notes if (found := _POINTER.findall(note))])
    commonest = Counter(each for own in pointers for each in own).most_common(1)
    return float(np.mean([bool(own) for own in pointers])), commonest[0][0] if commonest else ""


def measure(route, kind, n):
    with np.errstate(all="ignore"):
        cell = Cell(route, kind, n, *_rates(route, kind, n))
        if cell.is_short and route.design != "strata":
            noted, pointer = _notes(route, kind, n)
            cell = cell._replace(noted=noted, pointer=pointer)
    return cell
