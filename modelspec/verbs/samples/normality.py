"""`normality`: tests on variables, or on a model's residuals."""

from dataclasses import replace

import numpy as np

from modelspec.arrays import Floats
from modelspec.data.columns import cross
from modelspec.design.frame import Frame, Kind
from modelspec.design.scope import numbers
from modelspec.errors import DataError, SpecError, listing
from modelspec.methods.declare import Layout
from modelspec.methods.findings import Findings
from modelspec.methods.subjects import Subjects
from modelspec.numerics.moments import NOISE, moments
from modelspec.numerics.normality import ANDERSON_LEAST_P, SHAPIRO_MOST, TESTS, harmless_ties
from modelspec.planner import stack
from modelspec.planner.analysis import Analysis
from modelspec.results.blocks import Output, Table
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.models.fitted import for_each_case
from modelspec.verbs.samples.variables import each_variable, is_model, refuse_spec_options

_TITLE = "Tests of normality"


@verb("normality", "normality x | g", passes=None, fits="variables")
def normality(request: Request) -> Output:
    """Tests whether variables, or the raw residuals of a spec, are normal: Shapiro-Wilk, Jarque-Bera,
    Kolmogorov-Smirnov (Lilliefors), Anderson-Darling and Pearson's chi-squared."""
    if is_model(request):
        return _of_residuals(request, request.analysis())
    refuse_spec_options(request)
    return each_variable(request, _of_variable, _TITLE)


def _of_variable(frame: Frame, label: str) -> Findings:
    assert frame.response
    numbers(frame.response.column, frame.response.node)
    values = np.sort(frame.written_out().y)
    return _tests(values, max(-values[0], values[-1]), "values")


def _of_residuals(request: Request, analysis: Analysis) -> Output:
    whole = analysis.plan.frame
    if whole.response is None or whole.response.kind is not Kind.NUMERIC:
        cause = "This spec has no numeric response, so it has no residuals that should be normal."
        raise SpecError(cause, "Give a variable instead, as in: normality x")
    fits = {whole.strata.label(s) if whole.strata else "": found for s, _, found in analysis.strata()}

    def compute(frame: Frame, label: str) -> Findings:
        if label not in fits:
            raise DataError("The spec was not fitted here.", "See its notes.")
        # Residuals carry the rounding of a whole fit, which is more than that of one value.
        found = _tests(np.sort(_residuals(analysis, frame, fits[label])), 10 * np.abs(frame.y).max(), "residuals")
        model = fits[label].model
        if model and model.kind == "glm" and model.family.name != "gaussian":
            note = "This family does not assume normal residuals, so a small p is no fault of the model."
        elif frame.weights is not None:
            note = "Under weights= the raw residuals differ in variance, which alone can make these tests reject."
        else:
            return found
        return replace(found, notes=[*found.notes, note])

    heading = Output(
        request.statement.text,
        "normality",
        _TITLE,
        facts={"Of": f"residuals of {analysis.plan.formula.label} ({analysis.output.title})"},
    )
    return stack.looped(compute, whole).under(heading, whole)


def _residuals(analysis: Analysis, frame: Frame, findings: Findings) -> Floats:
    """A model's own; without one, each value less the mean of its group."""
    if model := findings.model:
        return for_each_case(model, model.residuals)
    if analysis.plan.layout is Layout.REGRESSION:
        raise SpecError("This method gives no residuals.", "Give a variable instead, as in: normality x")
    if "id" in frame.extras and frame.predictors:  # what is left within subjects
        subjects = Subjects.of(frame)
        between = [each for place, each in enumerate(subjects.frame.predictors) if place not in subjects.within]
        within = subjects.y - subjects.y.mean(axis=1, keepdims=True)
        groups = replace(subjects.frame, predictors=tuple(between))
        return np.concatenate([_from_groups(cell, groups) for cell in within.T])
    frame = frame.written_out()
    return _from_groups(frame.y, frame)


def _from_groups(y: Floats, frame: Frame) -> Floats:
    cells, groups = cross([(frame.cells(), 1), *((each.codes, len(each.levels)) for each in frame.predictors)])
    centres = moments(y, cells, (1, len(groups)))
    return y - centres.rough[0, cells] - centres.residue[0, cells]  # type: ignore[no-any-return]


def _tests(values: Floats, magnitude: float, what: str) -> Findings:
    """`values` are ascending, and `magnitude` is the size of the numbers that they came from."""
    n = len(values)
    if n < 3:
        raise DataError(f"There are fewer than 3 {what}.", "Keep more rows.")
    if values[-1] - values[0] <= 2 * NOISE * magnitude:
        raise DataError(f"The {what} are constant.", "A test of normality needs values that differ.")
    found = {name: test(values) for name, test in TESTS.items()}
    statistic, p, df = np.array(list(found.values())).T
    notes = []
    if short := [name for name, outcome in found.items() if outcome.statistic != outcome.statistic]:
        notes.append(f"There are too few {what} for {listing(short)}.")
    if n > SHAPIRO_MOST:
        notes.append(
            f"Shapiro-Wilk has no p past {SHAPIRO_MOST:,} {what}. So many reveal departures too small to matter: "
            "judge their size from a plot with kind=qq."
        )
    if found["Anderson-Darling"].p == ANDERSON_LEAST_P:
        notes.append("Anderson-Darling's p is an upper bound: its formula goes no lower.")
    if (values[(run := harmless_ties(n)) :] == values[:-run]).any():
        notes.append(f"Many {what} are tied, which alone can make these tests reject.")
    columns = {"term": list(found), "statistic": statistic, "df": df, "p": p}
    return Findings([Table("tests", columns, statistic="Statistic", two_sided=True)], notes, n=n)
