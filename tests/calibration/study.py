"""One cell of the study: a route, a kind of data and a sample size."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

import modelspec
from modelspec.planner.simulation import Population
from modelspec.planner.stack import single
from tests.calibration.populations import population
from tests.calibration.routes import FAST, HEAVY, Route

NOTED = 1000  # samples whose notes are read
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
    noted_misses: float = np.nan  # and the share of those that err
    pointer: str = ""
    false_alarms: float = np.nan  # and of samples of normal data

    def _margin(self, rate):
        """Two Monte Carlo standard errors of a rate that is at the limit."""
        return 2 * np.sqrt(rate * (1 - rate) / self.route.samples(self.n))

    @property
    def is_short(self):
        return round(self.coverage, 3) < 0.93 or round(self.error, 3) > 0.07

    @property
    def is_wide(self):
        return self.kind != "tied" and not self.route.is_searched and round(self.coverage, 3) > 0.98

    @property
    def is_doubtful(self):
        """Whether chance alone may have put it beyond a limit."""
        if self.route.reps <= HEAVY:
            return self.is_short or self.is_wide
        clearly_short = self.coverage < 0.93 - self._margin(0.93) or self.error > 0.07 + self._margin(0.07)
        return (self.is_short and not clearly_short) or (self.is_wide and self.coverage < 0.98 + self._margin(0.98))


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


def _errs(findings, truth):
    """Whether the last interval misses."""
    table = findings.table("estimates")
    if table is None or not len(truth):
        return False
    lower, upper = (np.ravel(table.columns.get(name, np.nan))[-1] for name in ("lower", "upper"))
    return lower > truth[-1] or upper < truth[-1]


def _rejects(findings):
    return np.ravel(findings.table("estimates").columns["p"])[-1] < 0.05


def _notes(route, kind, n, of_test=False):
    """How often notes point to another route, in all samples and in those that err; and the route most often named."""
    session = modelspec.Session(population("uncorrelated" if of_test else route.design, kind))
    session.run(route.spec + (", boot=none" if route.is_searched else ""))
    plan = session._workspace.last.plan
    whole, pointers, errors = Population.of(plan, plan.frame), [], []
    draws = range(min(NOTED, route.samples(n) // 2))
    for findings in whole.each(np.full(len(whole.units.sizes), n), draws):
        notes = single(findings, plan.frame).notes
        pointers.append([found[-1] for note in notes if (found := _POINTER.findall(note))])
        errors.append(_rejects(findings) if of_test else _errs(findings, whole.truth))
    noted, errors = np.array([bool(own) for own in pointers]), np.array(errors)
    commonest = Counter(each for own in pointers for each in own).most_common(1)
    return noted.mean(), noted[errors].mean() if errors.sum() >= 15 else np.nan, commonest[0][0] if commonest else ""


def measure(route, kind, n):
    with np.errstate(all="ignore"):
        cell = Cell(route, kind, n, *_rates(route, kind, n))
        if cell.is_doubtful and route.reps < FAST:
            more = route._replace(reps=min(5 * route.reps, FAST))
            cell = Cell(route, kind, n, *_rates(more, kind, n))
        if cell.is_short and route.design != "strata":
            of_test = route.design == "correlated" and round(cell.coverage, 3) >= 0.93
            cell = Cell(*cell[:5], *_notes(route, kind, n, of_test), _notes(route, "normal", n, of_test)[0])
    return cell
