"""Take a table as the population, draw samples from it, and run a plan's own method on each."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.data.columns import cross
from modelspec.design.frame import Frame, Kind
from modelspec.design.scope import generator
from modelspec.errors import DataError
from modelspec.methods.findings import Findings
from modelspec.methods.shapes import Regression
from modelspec.numerics import order, resampling
from modelspec.numerics.moments import moments
from modelspec.planner.absent import blank_inestimable
from modelspec.planner.analysis import fit
from modelspec.planner.plan import Plan
from modelspec.planner.resampled.replicates import pivotal
from modelspec.planner.resampled.trial import Trial, column, terms_of, with_values
from modelspec.planner.resampled.units import Units, groups_of, unit_option
from modelspec.results.blocks import Table
from modelspec.values import frozen

_COLUMNS = ("estimate", "se", "p", "lower", "upper")
_LARGE = 5_000  # units, from which a method's corrections for sample size hardly move its estimate
_SLOW = 16  # samples in a batch, where each is fitted apart


class Replicates(NamedTuple):
    """Arrays of (samples, terms)."""

    estimate: Floats
    se: Floats
    p: Floats
    lower: Floats
    upper: Floats
    pivot: Floats  # this and the next two are what strata are compared on
    pivot_se: Floats
    pivot_df: Floats
    omnibus: Floats  # the p of each row of `tests`


class NullWorld(NamedTuple):
    """Where the omnibus tests' hypotheses hold, and how it was made."""

    population: "Population"
    how: str


@frozen
class Population:
    """One stratum's rows, and what the method finds in all of them."""

    plan: Plan
    units: Units
    findings: Findings
    label: str = ""
    shuffled: bool = False  # each sample's responses are dealt out afresh

    @classmethod
    def of(cls, plan: Plan, frame: Frame, label: str = "") -> Self:
        units = Units.of(frame)
        count = int(units.sizes.sum())
        # Draws with replacement come from endless copies of the table: its variance has the divisor N, not N - 1,
        # and trimming cuts the very share that was asked for.
        copies = 1 if count > _LARGE else 20 * -(-_LARGE // (20 * count))
        whole = units.samples(np.repeat(np.arange(count), copies)[None]).pooled() if copies > 1 else frame
        findings = plan.method.run(whole, plan.arguments, partial(generator, frame.scope.seed, label))
        return cls(plan, units, _blanked(plan, findings, whole), label)

    @cached_property
    def terms(self) -> list[str]:
        table = self.findings.table("estimates")
        return terms_of(table) if table is not None else []

    @cached_property
    def tests(self) -> list[str]:
        table = self.findings.table("tests")
        terms = terms_of(table) if table is not None else []
        return [term for term in terms if term != "Residuals"]

    @property
    def truth(self) -> Floats:
        return column(self.findings.table("estimates"), "estimate", self.terms)[0]  # type: ignore[no-any-return]

    @property
    def groups(self) -> list[str]:
        """The labels of the groups that are drawn apart."""
        frame, sizes = self.units.frame, self.units.sizes
        first = np.unique(groups := groups_of(frame), return_index=True)[1]
        between = [v for v in frame.predictors if len(sizes) > 1 and (v.codes[first][groups] == v.codes).all()]
        return [":".join(each.levels[each.codes[row]] for each in between) for row in first]

    def samples(self, n: Ints, draws: range) -> Frame:
        """A stratum for each draw, with `n` units from each group."""
        random = generator(self.units.frame.scope.seed, self.label, "simulate", str(n.tolist()))
        for_cases, for_order = random.integers(2**63, size=2).tolist()
        samples = self.units.samples(resampling.cases(for_cases, draws, self.units.sizes, n))
        return _shuffled(samples, for_order, draws, int(n.sum())) if self.shuffled else samples

    def each(self, n: Ints, draws: range) -> Iterator[Findings]:
        """The whole analysis of each sample, notes and all; nothing for one that cannot be fitted."""
        for draw, sample in zip(draws, self.samples(n, draws).split(), strict=True):
            try:
                yield _blanked(self.plan, fit(self.plan, sample, f"{self.label} {draw}"), sample)
            except DataError:
                yield Findings(())

    def replicate(self, n: Ints, reps: int) -> Replicates:
        plan, read = self.plan, self._read
        random = partial(generator, self.units.frame.scope.seed, self.label)
        trial = Trial(plan.method, plan.arguments, self.units.frame, self.findings, random)

        def batch(draws: range) -> Floats:
            if plan.resampling:
                return np.concatenate([read(findings, 1) for findings in self.each(n, draws)])
            return trial.again(self.samples(n, draws), read)

        width = max(
            int(n.sum() * self.units.width / self.units.sizes.sum()), len(self.terms) ** (1 + bool(trial.model))
        )
        if plan.resampling or not plan.method.shape.stacked:
            width = max(width, resampling.BATCH // _SLOW)
        found = resampling.replicate(batch, reps, width)
        return Replicates(*np.split(found, len(self.terms) * np.arange(1, len(Replicates._fields)), axis=1))

    def _read(self, findings: Findings, samples: int) -> Floats:
        own = [column(findings.table("estimates"), name, self.terms, samples) for name in _COLUMNS]
        pivots = [column(pivotal(findings), name, self.terms, samples) for name in ("estimate", "se", "df")]
        return np.hstack([*own, *pivots, column(findings.table("tests"), "p", self.tests, samples)])

    def at_truth(self) -> "Population | None":
        """With `null=` at the truth, where the test is not just its interval turned round, and takes that option."""
        plan, table = self.plan, self.findings.table("estimates")
        if "null" not in plan.arguments or table is None or len(self.terms) > 1 or np.isnan(self.truth[0]):
            return None
        permuted = plan.resampling and plan.resampling.permutations
        if not permuted and (plan.resampling or _is_wald(table, self.terms)):
            return None
        return self._with_null(float(self.truth[0]))

    def _with_null(self, null: float | Floats) -> Self:
        return replace(self, plan=replace(self.plan, arguments={**self.plan.arguments, "null": null}))

    def null_world(self) -> NullWorld | None:
        """The nearest population in which no omnibus test has anything to find, where one can be made."""
        frame = self.units.frame
        if not self.tests or unit_option(frame) == "se":
            return None
        if frame.response and not frame.predictors:
            return NullWorld(self._with_null(self.truth), "the population's own shares")
        factors = all(each.kind is not Kind.NUMERIC for each in frame.predictors)
        if frame.response and frame.response.kind is Kind.NUMERIC and factors:
            centred = _centred(frame, self.plan.arguments.get("trim", 0.0))
            moved = Population.of(self.plan, centred, self.label)
            # Centring is the hypothesis of this test only if the method then sees nothing at all.
            if not (np.abs(column(moved.findings.table("tests"), "statistic", self.tests)) > 1e-4).any():
                return NullWorld(moved, "groups are moved to one centre and keep their shapes")
        within = " within subjects" * ("id" in frame.extras)
        return NullWorld(replace(self, shuffled=True), f"each sample's responses are shuffled{within}")


def _blanked(plan: Plan, findings: Findings, frame: Frame) -> Findings:
    return blank_inestimable(findings, frame, plan.frame) if issubclass(plan.method.shape, Regression) else findings


def _is_wald(table: Table, terms: list[str]) -> bool:
    """Whether the test and the interval are both the estimate over one standard error."""
    estimate, se, statistic, lower, upper = (
        column(table, name, terms) for name in ("estimate", "se", "statistic", "lower", "upper")
    )
    even = np.isinf(upper - lower) | np.isclose(upper - estimate, estimate - lower, 1e-9, 0)
    return bool(
        np.isclose(statistic * se, estimate - (table.hypothesis.null if table.hypothesis else 0), 1e-9, 0) & even
    )


def _centred(frame: Frame, trim: float) -> Frame:
    cells, present = cross([(each.codes, len(each.levels)) for each in frame.predictors])
    shape, y = (1, len(present)), frame.y
    if trim:  # of the table's endless copies, which may be cut within a row
        copies = np.full(frame.size, 1e4)
        centres = order.trim(order.sort_within(y, cells, shape, copies), trim).mean
    else:
        centres = moments(y, cells, shape, frame.weights).mean
    return replace(frame, response=with_values(frame.response, y - centres.take(cells)))


def _shuffled(samples: Frame, seed: int, draws: range, units: int) -> Frame:
    """The response, or the last variable of an association, in random order within each sample or subject."""
    width = samples.size // len(draws) // (units if "id" in samples.extras else 1)
    keys = resampling.keys(seed, draws, samples.size // len(draws)).reshape(-1, width)
    rows = (keys.argsort(axis=1) + width * np.arange(len(keys))[:, None]).ravel()
    if samples.response:
        return replace(samples, response=samples.response.take(rows))
    return replace(samples, predictors=(*samples.predictors[:-1], samples.predictors[-1].take(rows)))
