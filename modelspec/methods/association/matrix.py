"""Three or more variables: every pair, by the coefficient that its kinds call for."""

from dataclasses import replace

import numpy as np

from modelspec.design.frame import Frame, Kind
from modelspec.methods.association.inference import Columns
from modelspec.methods.association.pairs import Pair, report
from modelspec.methods.association.pearson import Products, pearson, product_moment
from modelspec.methods.association.ranks import dominance, rho
from modelspec.methods.counts.crosstab import FEW, Crosstab
from modelspec.methods.counts.tables import against_independence, phi_interval
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings, Note
from modelspec.methods.options import Alternative, Level
from modelspec.numerics.tails import Side, chi_squared_p


class Mixed(Products):
    """Variables of any kinds. Ranks need all the rows at once."""

    @classmethod
    def can_stream(cls, frame: Frame) -> bool:
        return all(each.kind in Kind.NUMERIC | Kind.BINARY for each in frame.predictors)


@method(
    "Correlation matrix",
    Route(Kind.NONE, Layout.MATRIX, "three or more variables and no response"),
    estimand="the association of each pair",
    assumes="independent cases, and values that are missing completely at random",
    r='cor(use="pairwise.complete.obs")',
    columns=("given",),
)
def correlation_matrix(variables: Mixed, *, ci: Level = 0.95, alternative: Alternative = "two_sided") -> Findings:
    """Every pair on its complete rows, with Holm's adjustment. Numbers and binaries get Pearson's r, an ordered
    variable a rank correlation, and a factor Cramer's V."""
    frame = variables.frame
    if Mixed.can_stream(frame):
        return pearson(variables, ci=ci, alternative=alternative)
    names = {(pair.i, pair.j): _coefficient(pair, alternative) for pair in variables.pairs()}

    def coefficient(pair: Pair) -> Columns:
        match names[pair.i, pair.j]:
            case "Pearson":
                found = product_moment(Products.of(pair.frame), ci, alternative)
                return {name: column[:, 0] for name, column in found.items()}
            case "Spearman":
                return rho(pair, ci, alternative)
            case "rank-biserial":
                return dominance(pair, ci, alternative)
        return _cramers_v(pair, ci)

    found: Columns = variables.each_pair(coefficient) | {"coefficient": list(names.values())}
    few = found.get("fewest", np.full(frame.width, FEW)) < FEW
    notes = [Note(few, "An expected count is under 5, so the p of a Cramer's V is rough.")]
    findings = report(variables, found, "partial " * ("given" in frame.extras) + "coefficient", "statistic", notes)
    matrix, estimates, *rest = findings.tables
    assert estimates.shown
    estimates = replace(estimates, shown=("term", "coefficient", *estimates.shown[1:]), headers={"coefficient": ""})
    return replace(findings, tables=[matrix, estimates, *rest])


def _coefficient(pair: Pair, side: Side) -> str:
    kinds, given = pair.variables[0].kind | pair.variables[1].kind, "given" in pair.among.frame.extras
    if Kind.FACTOR in kinds:
        if Kind.NUMERIC in kinds or given or side != "two_sided":
            pair.among.need_order()
        return "Cramer's V"
    if Kind.ORDERED not in kinds:
        return "Pearson"
    return "rank-biserial" if Kind.BINARY in kinds and not given else "Spearman"


def _cramers_v(pair: Pair, level: float) -> Columns:
    counts = Crosstab.of(pair.frame).counts
    expected, statistic, df, smaller = against_independence(counts)
    n = counts.sum(axis=(1, 2))
    v = phi_interval(statistic, df, n[:, None], level) / np.sqrt(smaller)
    estimate, lower, upper = np.where(df > 0, v, np.nan).clip(max=1)[..., 0]
    test = {"statistic": statistic[:, 0], "df": df[:, 0], "p": chi_squared_p(statistic, df)[:, 0]}
    found = {"n": n, "estimate": estimate, **test, "lower": lower, "upper": upper, "z_se": np.nan * n}
    return found | {"fewest": np.where(expected > 0, expected, np.inf).min(axis=(1, 2))}
