"""Logistic regression, Firth's method, and generalized linear models of every family."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from modelspec.design.frame import Frame, Kind
from modelspec.errors import DataError, plural
from modelspec.methods import wording
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings
from modelspec.methods.generalized.families import FAMILIES, FamilyOption, check_response, log_likelihood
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
from modelspec.methods.generalized.remarks import check_fit, overdispersion, separation
from modelspec.methods.models.model import Model, observations
from modelspec.methods.options import Alternative, Level
from modelspec.methods.shapes import aliased_note
from modelspec.methods.standard_errors import StandardErrors, describe_errors, filling, robust_covariance
from modelspec.numerics.covariance import Covariance, Meat, Sandwich
from modelspec.numerics.likelihood import firth as penalized
from modelspec.numerics.likelihood.families import BINOMIAL, Family
from modelspec.numerics.likelihood.glm import GlmFit, Response, irls
from modelspec.numerics.likelihood.negative_binomial import with_theta
from modelspec.numerics.moments import NOISE
from modelspec.numerics.tails import Side, chi_squared_p
from modelspec.results.blocks import Table

_ODDS = "the change in the log odds of the event for a unit of each column, the others held fixed"
_LINEAR_ODDS = "independent cases, and log odds that are linear in the columns"
_RATIOS = {("share", "logit"): "Odds ratio", ("share", "log"): "Risk ratio", ("count", "log"): "Rate ratio"}
_RATIOS |= {(support, "log"): "Mean ratio" for support in ("positive", "real")}


@method(
    "Logistic regression",
    Route(Kind.BINARY, Layout.FACTORIAL | Layout.REGRESSION, "a binary response, with a number or several factors"),
    Route(Kind.BINARY, Layout.ANY_TERMS, "method=logistic asks for it", {"method": "logistic"}),
    estimand=_ODDS,
    assumes=_LINEAR_ODDS,
    r="glm(family = binomial), confint.default",
    columns=("weights",),
)
def logistic(
    data: Outcomes,
    *,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    test: Test = "wald",
    se: StandardErrors = None,
    standardize: Standardize = False,
) -> Findings:
    """Maximum likelihood, with odds ratios. Under separation the infinite coefficients are named and not estimated."""
    return _fitted(data, BINOMIAL, ci, alternative, test, se, standardize)


@method(
    "Generalized linear model",
    Route(Kind.NUMERIC | Kind.BINARY, Layout.ANY_TERMS, "family= asks for it", {"family": tuple(FAMILIES)}),
    estimand="the change in the link of the mean response for a unit of each column, the others held fixed",
    assumes="independent rows, a link of the mean that is linear in the columns, and the family's variance",
    r="glm, MASS::glm.nb",
    columns=("weights",),
)
def glm(
    data: Outcomes,
    *,
    family: FamilyOption = BINOMIAL,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    test: Test = "wald",
    se: StandardErrors = None,
    standardize: Standardize = False,
) -> Findings:
    """Iteratively reweighted least squares. Tests are t where the dispersion is estimated; negbin estimates theta."""
    findings = _fitted(data, family, ci, alternative, test, se, standardize)
    return replace(findings, facts={"Family": f"{family.name}, {family.link.name} link", **findings.facts})


@method(
    "Logistic regression with Firth's penalty",
    Route(Kind.BINARY, Layout.ANY_TERMS, "method=firth asks for it", {"method": "firth", "family": (None, "binomial")}),
    estimand=_ODDS,
    assumes=_LINEAR_ODDS,
    r="logistf::logistf",
    columns=("weights",),
)
def firth(
    data: Outcomes,
    *,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    test: Test = "wald",
    standardize: Standardize = False,
) -> Findings:
    """Penalized likelihood, whose estimates are less biased in small samples and finite under separation."""
    response, notes = _response(data, BINOMIAL, penalty=True)
    fit = penalized.firth(response, data.cases, data.batches)
    check_fit(data, fit)
    coefficients, bread = _coefficients(data, fit, notes)
    columns = coefficients.columns(bread.se, np.inf, test, ci, alternative)
    tables = _tables(data, BINOMIAL, columns, standardize)
    if len(slopes := np.eye(len(fit.best.point))[data.frame.intercept :]):
        null = fit.likelihood.held(fit.best, slopes, np.zeros(len(slopes)))
        statistic = max(null.deviance - fit.best.deviance, 0) if null.converged else np.nan
        row = {"statistic": statistic, "df": len(slopes), "p": chi_squared_p(statistic, len(slopes))}
        line = "Penalized likelihood-ratio test: {statistic} on {df} DF,  p-value: {p}"
        tables.append(Table("fit", row, "Fit", "X-squared", lines=(line,), two_sided=True))
    if test == "wald" and 0 < response.mean < 1 and irls(response, data.cases, data.batches).best.escape is not None:
        notes.append("The data show separation, where Wald's tests and intervals are poor: add test=lrt.")
    model = Model("glm", data.frame, data.design, coefficients.values, bread, np.inf, BINOMIAL, bread, dispersion=1.0)
    return Findings(tables, notes, facts=check_test(test, None), model=replace(model, parameters=model.rank))


def _response(data: Outcomes, family: Family, penalty: bool = False) -> tuple[Response, list[str]]:
    assert data.frame.response
    variable, notes = data.frame.response, []
    if fractions := check_response(family, data.frame):
        instead = "quasibinomial, or give the totals" if family.support == "share" else "quasipoisson"
        cause = f"`{variable.label}` is not a whole count in {plural(fractions, 'row')}"
        notes.append(f"{cause}, so the variance of this family may not hold. Use family={instead}.")
    response = Response.of(family, data.reduce)
    if not penalty and family.support != "real" and response.mean in (0, 1)[: 1 + (family.support == "share")]:
        if family.support == "count":
            raise DataError(f"`{variable.label}` is 0 in every row.", wording.CHECK_ROWS)
        cause = f"{'Every' if response.mean else 'No'} case of `{variable.label}` is an event (separation)."
        raise DataError(cause, "Check the rows that are kept; method=firth gives finite estimates even so.")
    if family.dispersed and response.spread <= NOISE * response.size:
        raise DataError(*wording.constant(variable.label))
    return response, notes


def _coefficients(data: Outcomes, fit: GlmFit, notes: list[str]) -> tuple[Coefficients, Covariance]:
    """With the inverse of the information. Adds to the notes."""
    passes = fit.passes
    coefficients = Coefficients(data.design.names, fit.likelihood, fit.best, passes.coefficients, passes.aliased)
    if len(passes.kept) < len(passes.centre):
        notes.append(aliased_note(coefficients.named(passes.aliased)))
    if fit.best.escape is not None:
        notes += separation(data, fit, coefficients, column_terms(data))
    return coefficients, Covariance(passes.centred(fit.best.root), passes.centre)


def _fitted(
    data: Outcomes, family: Family, ci: float, side: Side, test: str, se: Sandwich | None, standardize: bool
) -> Findings:
    frame, facts = data.frame, check_test(test, se)
    response, notes = _response(data, family)
    fit, summary = irls(response, data.cases, data.batches), {}
    if family.name == "negbin":
        fit, theta_se = with_theta(fit)
        family, summary = fit.response.family, {"theta": fit.response.family.theta, "theta_se": theta_se}
    check_fit(data, fit)
    coefficients, bread = _coefficients(data, fit, notes)
    n, rank = observations(frame), len(fit.passes.kept)
    deviance = 0.0 if fit.is_perfect or fit.best.deviance <= NOISE * response.size else fit.best.deviance
    dispersion, df, covariance = 1.0, np.inf, bread
    if family.dispersed:
        if n <= rank:
            raise DataError(*wording.TOO_FEW_ROWS)
        dispersion, df = fit.pearson() / (n - rank) if deviance else 0.0, n - rank
        covariance = bread.scaled(dispersion)
    if deviance == 0 and (family.dispersed or se):
        covariance = bread.scaled(0.0)
        if not coefficients.infinite.all():
            notes.append(wording.EXACT_FIT)
    elif se:
        meat = frame.reduce(partial(_meat, data, fit, se, bread))
        covariance, freedom, said = robust_covariance(se, bread, meat, n, rank)
        df, notes = freedom if se == "cluster" else df, notes + said
    elif not family.dispersed:
        notes += overdispersion(data, fit, n - rank)

    model = Model(
        "glm",
        frame,
        data.design,
        coefficients.values,
        covariance,
        df,
        family,
        bread,
        dispersion,
        deviance,
        log_likelihood(family, frame, deviance, response.weight) if deviance or not family.dispersed else np.nan,
        rank + (family.name == "negbin" or (family.dispersed and not family.name.startswith("quasi"))),
        infinite=None if fit.best.escape is None else coefficients.infinite,
    )
    columns = coefficients.columns(covariance.se, df, test, ci, side, dispersion)
    foot = fit_table(model, fit.null_deviance(), frame.intercept, se, summary)
    tables = [*_tables(data, family, columns, standardize), foot]
    return Findings(tables, notes, facts=facts | describe_errors(se, frame), model=model)


def _meat(data: Outcomes, fit: GlmFit, kind: Sandwich, bread: Covariance, batch: Frame) -> Meat:
    cases = data.cases_of(batch)
    eta = np.concatenate([block.times(fit.best.point) for block, _ in fit.passes.blocks(cases)])
    _, score, weight = fit.response.family.terms(cases.y, eta if cases.offset is None else eta + cases.offset)
    prior = cases.weighted(np.ones(batch.size) if batch.counts is None else 1 / batch.counts)
    return filling(kind, bread, batch, cases.matrix, score * prior, weight * prior)


def _tables(data: Outcomes, family: Family, columns: dict[str, Any], standardize: bool) -> list[Table]:
    if standardize:
        columns["standardized"] = columns["estimate"] * data.spreads()
    title = _RATIOS.get((family.support, family.link.name))
    return [estimates_table(columns), *(ratios_table(columns, data.design.assign >= 0, title) if title else ())]
