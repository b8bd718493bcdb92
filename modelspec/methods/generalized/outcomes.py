"""Regression for a response with three or more outcomes, unordered or ordered."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Annotated, Self

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats, Mask
from modelspec.design.frame import Frame, Kind
from modelspec.errors import DataError, SpecError, listing
from modelspec.methods import wording
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings
from modelspec.methods.generalized.inference import (
    Coefficients,
    Outcomes,
    Standardize,
    Test,
    check_test,
    column_terms,
    estimates_table,
    fit_table,
    ratios_table,
)
from modelspec.methods.models.model import Model, observations
from modelspec.methods.options import Alternative, Level
from modelspec.methods.shapes import aliased_note, model_design
from modelspec.methods.standard_errors import StandardErrors, describe_errors, filling, robust_covariance
from modelspec.numerics.covariance import Covariance, Meat, Sandwich
from modelspec.numerics.likelihood.newton import Maximum
from modelspec.numerics.likelihood.outcomes import Multinomial, OutcomeModel, ProportionalOdds, likelihood_of
from modelspec.numerics.likelihood.passes import Cases, Dense, Passes
from modelspec.numerics.matrix import of_array
from modelspec.numerics.tails import Side
from modelspec.values import frozen

_TERMS = Layout.FACTORIAL | Layout.REGRESSION
_OPTION = StandardErrors.__metadata__[0]  # type: ignore[attr-defined]
WithoutLeverage = Annotated[Sandwich | None, replace(_OPTION, values=_OPTION.values[:-2])]


@frozen
class Choices(Outcomes):
    """The outcomes that occur are numbered from 0. A stratum or a resample can lack some."""

    sizes: Floats  # the weight of each level

    @classmethod
    def of(cls, frame: Frame) -> Self:
        assert frame.response
        data = Outcomes(frame, model_design(frame))
        sizes = data.reduce(lambda c: np.bincount(c.y.astype(np.intp), c.weights, len(frame.response.levels)))  # type: ignore[union-attr]
        if np.count_nonzero(sizes) < 2:
            raise DataError(*wording.constant(frame.response.label))
        return cls(frame, data.design, sizes)

    @property
    def levels(self) -> tuple[str, ...]:
        assert self.frame.response
        return self.frame.response.levels

    @property
    def present(self) -> Mask:
        return self.sizes > 0

    def cases_of(self, batch: Frame) -> Cases:
        cases = super().cases_of(batch)
        return cases if self.present.all() else replace(cases, y=(self.present.cumsum() - 1.0)[cases.y.astype(np.intp)])

    def passes(self) -> Passes:
        passes = Passes.of(self.cases, self.batches)
        gram = passes.sum(lambda block, cases: block.gram(cases.weighted(np.ones(len(cases.y)))))
        passes = passes.conditioned(gram, lambda cases: cases.weights)
        if len(passes.kept) == 0:
            raise DataError(*wording.ZERO_COLUMNS)
        return passes


@frozen
class _Rows:
    """Those of the table `estimates`."""

    names: list[str]
    columns: list[int]  # each one's place in the design; a threshold has the intercept's
    fitted: Mask  # False for those of an outcome that does not occur


@method(
    "Multinomial logistic regression",
    Route(Kind.FACTOR, _TERMS, "three or more outcomes, with a number or several factors"),
    Route(Kind.FACTOR | Kind.ORDERED, Layout.ANY_TERMS, "method=multinomial asks for it", {"method": "multinomial"}),
    estimand="the change in each outcome's log odds against the first for a unit of each column, the others held fixed",
    assumes="independent cases, and log odds that are linear in the columns",
    r="nnet::multinom",
    columns=("weights",),
)
def multinomial(
    data: Choices,
    *,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    test: Test = "wald",
    se: WithoutLeverage = None,
    standardize: Standardize = False,
) -> Findings:
    """Maximum likelihood. The coefficient `b:x` is the slope on x of the log odds of outcome b against the first."""
    (reference, *later), names = data.levels, data.design.names
    if data.frame.offsets:
        raise SpecError("A multinomial model takes no offset.", "Make it a term.", data.frame.offsets[0].node.span)
    if not data.present[0]:
        raise DataError(f"The reference outcome {reference!r} does not occur.", "Choose another with relevel().")
    limits.COLUMNS.check(len(later) * len(names))
    terms = [f"{level}:{name}" for level in later for name in names]
    rows = _Rows(terms, [*range(len(names))] * len(later), np.repeat(data.present[1:], len(names)))
    model = Multinomial(data.passes(), int(data.present.sum()))
    findings = _fitted(data, model, rows, ci, alternative, test, se, standardize)
    return replace(findings, facts={"Odds": f"of each outcome against {reference}", **findings.facts})


@method(
    "Proportional-odds logistic regression",
    Route(Kind.ORDERED, _TERMS | Layout.TWO_GROUPS | Layout.GROUPS, "an ordered response with three or more levels"),
    Route(Kind.ORDERED, Layout.ANY_TERMS, "method=proportional_odds asks for it", {"method": "proportional_odds"}),
    estimand="the change in the log odds of a higher outcome for a unit of each column, the others held fixed",
    assumes="independent cases, and the same slopes at every cut of the scale",
    r="MASS::polr",
    columns=("weights",),
)
def proportional_odds(
    data: Choices,
    *,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    test: Test = "wald",
    se: WithoutLeverage = None,
    standardize: Standardize = False,
) -> Findings:
    """Maximum likelihood for logit P(y <= k) = threshold - x b, so a positive slope favours higher outcomes."""
    if not data.frame.intercept:
        raise SpecError("The thresholds of this model are its intercepts.", "Take out the 0 or the - 1.")
    slopes, present = data.design.names[1:], data.present
    between = present[:-1] & (present.cumsum()[:-1] < present.sum())
    rows = _Rows(
        [*slopes, *(f"{low}|{high}" for low, high in pairwise(data.levels))],
        [*range(1, len(slopes) + 1), *[0] * len(between)],
        np.append(np.ones(len(slopes), dtype=bool), between),
    )
    model = ProportionalOdds(data.passes(), int(present.sum()))
    findings = _fitted(data, model, rows, ci, alternative, test, se, standardize)
    return replace(findings, facts={"Odds": f"of a higher outcome in {' < '.join(data.levels)}", **findings.facts})


def _fitted(
    data: Choices, model: OutcomeModel, rows: _Rows, ci: float, side: Side, test: str, se: Sandwich | None, scaled: bool
) -> Findings:
    frame, facts, n = data.frame, check_test(test, se), observations(data.frame)
    if se in ("hc2", "hc3"):
        raise SpecError(f"`se={se}` needs leverages, which this model does not have.", "Use se=hc0 or se=hc1.")
    sizes = data.sizes[data.present]
    likelihood = likelihood_of(model, sizes.sum(), n)
    best = likelihood.maximise(model.start(sizes / sizes.sum()))
    if not best.converged:
        raise DataError("The fit did not converge.", "Look for wild values, use fewer terms, or merge rare outcomes.")

    def transform(points: Floats) -> Floats:
        placed = np.zeros((len(rows.names), *points.shape[1:]))
        placed[rows.fitted] = model.coefficients(points)
        return placed

    def probabilities(matrix: Floats, offset: Floats, coefficients: Floats) -> Floats:
        placed = np.zeros((len(matrix), len(data.levels)))
        placed[:, data.present] = model.probabilities(matrix, offset, coefficients[rows.fitted])
        return placed

    unknown = ~rows.fitted
    unknown[rows.fitted] = model.aliased
    coefficients = Coefficients(rows.names, likelihood, best, transform, unknown)
    notes, rank = _notes(data, model, coefficients, rows), len(best.point)
    null, null_rank = _null(data, model, n)
    deviance = 0.0 if best.escape is not None and best.deviance < 1e-8 * null else best.deviance
    root, df = best.root, np.inf
    if se and deviance:
        if n <= rank:
            raise DataError(*wording.TOO_FEW_ROWS)
        meat = frame.reduce(partial(_meat, data, model, best, se))
        sandwich, freedom, said = robust_covariance(se, Covariance(root, np.zeros(rank)), meat, n, rank)
        root, df, notes = sandwich.root, freedom if se == "cluster" else df, notes + said
    covariance = Covariance(transform(root), np.zeros(len(rows.names)))
    fit = Model(
        "multinomial" if isinstance(model, Multinomial) else "ordinal",
        frame,
        data.design,
        coefficients.values,
        covariance,
        df,
        bread=Covariance(transform(best.root), covariance.centre),
        dispersion=1.0,
        deviance=deviance,
        log_likelihood=-deviance / 2,
        parameters=rank,
        outcomes=probabilities,
        infinite=None if best.escape is None else coefficients.infinite,
    )
    columns = coefficients.columns(covariance.se, df, test, ci, side)
    if scaled:
        columns["standardized"] = columns["estimate"] * data.spreads()[rows.columns]
    ratios = ratios_table(columns, data.design.assign[rows.columns] >= 0, "Odds ratio")
    tables = [estimates_table(columns), *ratios, fit_table(fit, null, null_rank, se)]
    rests_on = {name: data.design.names[column] for name, column in zip(rows.names, rows.columns, strict=True)}
    return Findings(tables, notes, facts=facts | describe_errors(se, frame), model=fit, columns=rests_on)


def _notes(data: Choices, model: OutcomeModel, coefficients: Coefficients, rows: _Rows) -> list[str]:
    assert data.frame.response
    notes, terms = [], column_terms(data)
    if absent := [repr(level) for level, size in zip(data.levels, data.sizes, strict=True) if not size]:
        notes.append(f"No case has the outcome {listing(absent, 'or')}, so the model is of the others.")
    if model.passes.aliased.any():
        notes.append(aliased_note([data.design.names[place] for place in np.flatnonzero(model.passes.aliased)]))
    by = coefficients.culprits([terms[column] for column in rows.columns])
    cause = f"There is separation: some outcomes of `{data.frame.response.label}` never occur at some values of {by}"
    mend = "Merge rare levels or outcomes; with two outcomes, method=firth gives finite estimates."
    return notes + coefficients.unbounded(cause, mend)


def _null(data: Choices, model: OutcomeModel, n: float) -> tuple[float, int]:
    """The deviance and the number of parameters of the model without terms."""
    sizes = data.sizes[data.present]
    if not data.frame.intercept:
        return 2 * sizes.sum() * np.log(len(sizes)), 0
    if not data.frame.offsets:
        return -2 * sizes @ np.log(sizes / sizes.sum()), len(sizes) - 1
    bare = ProportionalOdds(Passes.of(*model.passes.without_terms()), len(sizes))
    best = likelihood_of(bare, sizes.sum(), n).maximise(bare.start(sizes / sizes.sum()))
    return best.deviance if best.converged else np.nan, len(sizes) - 1


def _meat(data: Choices, model: OutcomeModel, best: Maximum, kind: Sandwich, batch: Frame) -> Meat:
    """The scores take the place of the model matrix."""
    bread, total, start = Covariance(best.root, np.zeros(len(best.point))), None, 0
    for block, cases in model.passes.blocks(data.cases_of(batch), dense=True):
        assert isinstance(block, Dense)
        part = batch.take(slice(start, start := start + len(cases.y)))
        scores = of_array(model.scores(best.point, block.columns, cases).T)
        weights = np.ones(part.size) if part.weights is None else part.weights
        meat = filling(kind, bread, part, scores, weights, np.zeros(part.size))
        total = meat if total is None else total + meat
    assert total
    return total
