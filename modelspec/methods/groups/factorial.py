"""Factorial analysis of variance."""

from dataclasses import replace

from modelspec.arrays import Floats
from modelspec.design.frame import Kind
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.deferred import Deferred
from modelspec.methods.findings import Findings
from modelspec.methods.least_squares import LinearFit, ols
from modelspec.methods.options import Alternative, Level
from modelspec.methods.term_tests import SquaresType, sums_of_squares
from modelspec.numerics.noncentrality import explained_interval
from modelspec.results.blocks import Table


@method(
    "Factorial analysis of variance",
    Route(Kind.NUMERIC, Layout.FACTORIAL, "a numeric response and several factors", {"variance": (None, "equal")}),
    estimand="the effect of each factor and interaction on the mean",
    assumes="independent values, equal variances, and cell means that are close to normally distributed",
    r="car::Anova",
    columns=("weights",),
)
def factorial_anova(
    data: LinearFit, *, ss: SquaresType = 2, ci: Level = 0.95, alternative: Alternative = "two_sided"
) -> Findings:
    """An F test and partial eta squared for each term, and the coefficients under treatment contrasts."""
    regression, parts = ols(data, ci=ci, alternative=alternative), sums_of_squares(data, ss)
    effects = partial_eta_squared(parts.terms, parts.f, parts.df, parts.df_residual, ci)
    tables = [parts.table(), effects, *(table for table in regression.tables if table.name != "residuals")]
    return replace(regression, tables=tables, refusals=[*regression.refusals, *parts.refusals])


def partial_eta_squared(terms: tuple[str, ...], f: Floats, df: Floats, df2: Floats, ci: float) -> Table:
    """The table `effects`: each term's squares over those and its error's."""
    known = {
        "term": [f"{term} (partial eta squared)" for term in terms],
        "source": terms,
        "estimate": f * df / (f * df + df2),
    }
    columns = Deferred(lambda: known | explained_interval(f, df, df2, ci))
    shown = ("source", "estimate", "lower", "upper")
    return Table(
        "effects", columns, "Effect size (partial eta squared)", shown=shown, headers={"source": ""}, two_sided=True
    )
