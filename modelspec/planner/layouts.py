"""Read the shape of a formula from the kinds of its variables."""

from modelspec.design.frame import Frame, Kind, varies_within
from modelspec.design.scope import Basis
from modelspec.errors import DataError, SpecError
from modelspec.methods.declare import Layout
from modelspec.syntax.nodes import Formula

_PAIRS = {
    Kind.NUMERIC: Layout.NUMERIC_PAIR,
    Kind.NUMERIC | Kind.BINARY: Layout.NUMERIC_BINARY,
    Kind.NUMERIC | Kind.FACTOR: Layout.NUMERIC_FACTOR,
    Kind.NUMERIC | Kind.ORDERED: Layout.ORDERED_PAIR,
    Kind.ORDERED: Layout.ORDERED_PAIR,
    Kind.ORDERED | Kind.BINARY: Layout.ORDERED_BINARY,
}
WORDS = {
    Layout.ONE_SAMPLE: "no predictor",
    Layout.TWO_GROUPS: "two groups",
    Layout.GROUPS: "three or more groups",
    Layout.FACTORIAL: "several factors",
    Layout.REGRESSION: "regression terms",
    Layout.PAIRED: "paired values",
    Layout.REPEATED: "repeated measures",
    Layout.NUMERIC_PAIR: "two numeric variables",
    Layout.NUMERIC_BINARY: "a numeric and a binary variable",
    Layout.ORDERED_BINARY: "an ordered and a binary variable",
    Layout.ORDERED_PAIR: "an ordered variable and an ordered or numeric one",
    Layout.NOMINAL_PAIR: "two categorical variables",
    Layout.NUMERIC_FACTOR: "a numeric variable and a factor",
    Layout.MATRIX: "three or more variables",
}


def describe(response: Kind, layout: Layout) -> str:
    if response is Kind.NONE:
        return f"the association of {WORDS[layout]}"
    return f"{'an' if response is Kind.ORDERED else 'a'} {str(response.name).lower()} response with {WORDS[layout]}"


def layout_of(formula: Formula, frame: Frame) -> Layout:
    predictors = frame.predictors
    for variable in predictors:
        if variable.kind is not Kind.NUMERIC and len(variable.levels) == 1:
            cause = f"`{variable.label}` has only the level {variable.levels[0]!r} in the rows used."
            raise DataError(cause, "Take it out of the terms, or keep more rows.", variable.node.span)
    if frame.response is None:
        return _association(formula, frame)
    if "id" in frame.extras:
        return _repeated(frame)
    if frame.offsets or not frame.intercept or any(variable.kind is Kind.NUMERIC for variable in predictors):
        return Layout.REGRESSION
    if len(predictors) == 1:
        return Layout.TWO_GROUPS if predictors[0].kind is Kind.BINARY else Layout.GROUPS
    return Layout.FACTORIAL if predictors else Layout.ONE_SAMPLE


def _association(formula: Formula, frame: Frame) -> Layout:
    plain = frame.intercept and not frame.offsets and set(map(len, frame.terms)) == {1}
    if not plain or len(frame.predictors) < 2 or Basis in [type(each.column) for each in frame.predictors]:
        mend = "Write ~ x + y for their association, or put a response before the ~."
        raise SpecError("Without a response, a spec is a sum of two or more variables.", mend, formula.span)
    if len(frame.predictors) > 2:
        return Layout.MATRIX
    return _PAIRS.get(frame.predictors[0].kind | frame.predictors[1].kind, Layout.NOMINAL_PAIR)


def _repeated(frame: Frame) -> Layout:
    subject = frame.extras["id"][0]
    for variable in frame.predictors:
        if variable.kind is Kind.NUMERIC:
            mend = f"Write factor({variable.label}) to compare its values, or se=cluster({subject.label}) for a slope."
            cause = f"Repeated measures need factors, and `{variable.label}` is numeric."
            raise SpecError(cause, mend, variable.node.span)
    if frame.offsets or not frame.intercept:
        raise SpecError(
            "Repeated measures take no offset, and keep the intercept.", "Use se=cluster() in place of id=."
        )
    if not any(varies_within(variable.codes, subject) for variable in frame.predictors):
        mend = f"Remove id=, or use method=ols, se=cluster({subject.label}) if subjects give several rows."
        raise DataError(
            f"No predictor varies within a `{subject.label}`, so nothing is repeated.", mend, subject.node.span
        )
    return Layout.PAIRED if [each.kind for each in frame.predictors] == [Kind.BINARY] else Layout.REPEATED
