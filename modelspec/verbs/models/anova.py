"""`anova`: a test of each term of a model."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from modelspec.arrays import Floats
from modelspec.design.coding import Design, design_of
from modelspec.design.frame import Frame, Kind, Variable
from modelspec.design.scope import Basis
from modelspec.errors import DataError, SpecError
from modelspec.methods.findings import Findings
from modelspec.methods.generalized.inference import Outcomes
from modelspec.methods.generalized.outcomes import Choices
from modelspec.methods.models.model import Model
from modelspec.methods.models.prediction import offset_of
from modelspec.methods.models.restrictions import require_wald, span, untested_note, wald_test
from modelspec.methods.term_tests import (
    NUMERALS,
    SquaresType,
    adjusted_for,
    contrasts_for,
    refuse_aliased,
    sums_of_squares,
)
from modelspec.numerics.least_squares import independent_columns
from modelspec.numerics.likelihood.glm import Response, irls
from modelspec.numerics.tails import chi_squared_p
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import Name
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.models.fitted import Fitted, subject


@verb("anova", "anova m, ss=2", subjects=(0, 20), passes=None, fits="model")
def anova(request: Request, *, ss: SquaresType = 2) -> Output:
    """Tests each term of a model: by F for least squares, by likelihood ratio for a GLM, and by Wald's test where
    the model has robust or resampled standard errors."""
    if len(request.subjects) > 1:
        names = ", ".join(node.span.text for node in request.subjects)
        raise SpecError("`anova` tests the terms of one model.", f"Write: compare {names}", request.subjects[1].span)
    fitted = subject(request)
    if not fitted.frame.terms:
        raise SpecError("This model has no terms to test.", "Add a predictor.")

    def work(model: Model) -> Findings:
        if not fitted.is_classical:
            table = _wald(model, ss)
        elif model.kind == "least_squares":
            table = sums_of_squares(model.frame, ss).table()
        else:
            table = _likelihood_ratio(fitted, model, ss)
        return Findings([table], _notes(model, table, ss))

    return fitted.report(request, "Tests of terms", work, fitted.plan.level)


def _notes(model: Model, table: Table, ss: int) -> list[str]:
    frame, notes = model.frame, []
    df, p = (np.ravel(table.columns[name])[: len(frame.terms)] for name in ("df", "p"))
    if (df == 0).any():
        notes.append("A term on 0 df adds nothing to those that it is adjusted for (aliased), and has no test.")
    if model.dispersion == 0:
        notes.append("The fit is exact, so there is no error from which to take tests.")
    elif (np.isnan(p) & (df > 0)).any():
        notes.append(untested_note(model))
    crossed = (frame.predictors[v] for term in frame.terms if len(term) > 1 for v in term)
    if ss == 3 and (numeric := next((each.label for each in crossed if each.kind is Kind.NUMERIC), None)):
        notes.append(f"Type III tests a term that interacts with `{numeric}` where that is 0. Centre it, or use ss=2.")
    return notes


def _design(frame: Frame, ss: int) -> Design:
    design = design_of(frame, contrasts_for(ss))
    if ss == 3:
        refuse_aliased(frame, np.array([not independent_columns(design.matrix).all()]))
    return design


def _differences(frame: Frame, ss: int, measure: Callable[[frozenset[int]], tuple[float, float]]) -> Floats:
    """For each term, the `measure` of the model without it less that of the model with it: statistics and df."""
    measure = cache(measure)
    pairs = [(frozenset(kept), frozenset([*kept, place])) for place, kept in enumerate(adjusted_for(frame.terms, ss))]
    return np.array([np.subtract(measure(without), measure(with_it)) for without, with_it in pairs]).T.clip(0)


def _wald(model: Model, ss: int) -> Table:
    require_wald(model)
    design = _design(model.frame, ss)
    within = span(model, design.matrix)
    found = _differences(model.frame, ss, lambda terms: within.wald(np.isin(design.assign, [-1, *terms])))
    columns, symbol = wald_test(model, *found)
    return Table("tests", {"term": model.frame.term_labels, **columns}, f"Wald tests (type {NUMERALS[ss]})", symbol)


def _likelihood_ratio(fitted: Fitted, model: Model, ss: int) -> Table:
    frame, design = model.frame, _design(model.frame, ss)
    scale = model.dispersion if model.kind == "glm" and model.family.dispersed else 1

    def measure(terms: frozenset[int]) -> tuple[float, float]:
        if len(terms) == len(frame.terms):
            return model.deviance, -model.rank
        if model.kind == "glm":
            return _deviance(model, _only(frame, design, terms))
        if not terms and not frame.intercept:  # every outcome is as likely as any other
            sizes = Choices.of(frame).sizes
            return 2 * sizes.sum() * np.log(np.count_nonzero(sizes)), 0
        smaller = fitted.refit(_only(frame, design, terms))
        return smaller.deviance, -smaller.rank

    change, df = _differences(frame, ss, measure)
    statistic = np.where(df > 0, change / (scale or np.nan), np.nan)
    columns = {"term": frame.term_labels, "statistic": statistic, "df": df, "p": chi_squared_p(statistic, df)}
    return Table("tests", columns, f"Likelihood-ratio tests (type {NUMERALS[ss]})", "LR Chisq")


def _deviance(model: Model, frame: Frame) -> tuple[float, int]:
    """Of a smaller GLM, and its rank negated. As in car, the negative binomial keeps the whole model's theta."""
    data = Outcomes(frame, design_of(frame))
    if not data.design.names:
        return float(data.cases.total(model.family.terms(data.cases.y, offset_of(frame))[0])), 0
    fit = irls(Response.of(model.family, data.reduce), data.cases)
    if not fit.best.converged:
        raise DataError("The fit without one of the terms did not converge.", "Add se=hc0 to the spec for Wald tests.")
    return fit.best.deviance, -len(fit.passes.kept)


def _only(frame: Frame, design: Design, terms: frozenset[int]) -> Frame:
    """A frame of just these terms' columns as they stand: coded afresh, an interaction would take in its margins."""
    if not terms:
        return replace(frame, predictors=(), terms=())
    columns = design.matrix.dense()[:, np.isin(design.assign, list(terms))]
    basis = Basis(columns, tuple(map(str, range(columns.shape[1]))))
    variable = Variable(Name(frame.predictors[0].node.span, "column"), Kind.NUMERIC, basis)
    return replace(frame, predictors=(variable,), terms=((0,),))
