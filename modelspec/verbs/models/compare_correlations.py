"""`compare` on two correlations: the second less the first."""

from dataclasses import replace
from typing import Any

import numpy as np

from modelspec.arrays import Floats
from modelspec.design.frame import Frame
from modelspec.errors import DataError, SpecError, plural
from modelspec.methods.association.pearson import with_given
from modelspec.methods.association.ranks import of_ranks
from modelspec.numerics.ranks import rank
from modelspec.numerics.tails import Side, bounds, critical, t_p
from modelspec.planner.analysis import Analysis
from modelspec.results.blocks import Hypothesis, Output, Table

_LINEAR = ("pearson", "point_biserial")


def is_correlation(analysis: Analysis) -> bool:
    return analysis.plan.frame.response is None and analysis.plan.method.name != "independence"


def compare_correlations(spec: str, first: Analysis, second: Analysis, ci: float, alternative: Side) -> Output:
    """Fisher's z on disjoint rows; on the same rows Williams' t with a shared variable, and Steiger's z without."""
    r, z_se = np.array([_coefficient(first), _coefficient(second)]).T
    kinds = ["pearson" if each.plan.method.name in _LINEAR else each.output.title for each in (first, second)]
    if kinds[0] != kinds[1]:
        cause = f"These are different coefficients: {first.output.title}, and {second.output.title}."
        raise SpecError(cause, "Give both specs the same method.")
    frames, notes = (first.plan.frame, second.plan.frame), []
    n = np.array([frame.cases()[0] for frame in frames])
    test: dict[str, Any]
    if not _same_rows(*frames):
        name, title, why = "fisher_z", "Fisher's z test of two correlations", "the two share no rows"
        test, link, total = {"statistic": np.diff(np.arctanh(r))[0] / np.hypot(*z_se)}, 0.0, n.sum()
    else:
        matrix, used = _joint(first, second)
        total, cases = n[0], n[0] - used
        link = _dependence(matrix, *r)
        if (shared := _shared(matrix)) is not None:
            name, title = "williams_t", "Williams' t test of two correlations"
            why = "the two have the same rows and a variable in common"
            test = {"statistic": _williams(r[0], r[1], shared, cases), "df": cases - 3}
        else:
            name, title = "steiger_z", "Steiger's z test of two correlations"
            why = "the two have the same rows and no variable in common"
            spread = np.sqrt((2 - 2 * _dependence(matrix, r.mean(), r.mean())) / (cases - 3))
            test = {"statistic": np.diff(np.arctanh(r))[0] / spread}
        if first.plan.method.name == "spearman":
            notes.append("The test is that of Pearson correlations, applied to ranks, and so is approximate.")

    # Zou (2007): the margins of the two intervals combine as errors do.
    z, margin = np.arctanh(r), critical(ci, alternative) * z_se
    down, up = r - np.tanh(z - margin), np.tanh(z + margin) - r
    below, above = (np.sqrt(a * a + b * b - 2 * link * a * b) for a, b in ((down[1], up[0]), (up[1], down[0])))
    difference, p = r[1] - r[0], t_p(test["statistic"], test.get("df", np.inf), alternative)
    row = {"estimate": difference, **test, "p": p, **bounds(difference - below, difference + above, alternative, -2, 2)}
    estimates = Table(
        "estimates",
        {"term": ["second - first"], **{column: np.ravel(value) for column, value in row.items()}},
        statistic="t" if "df" in test else "z",
        hypothesis=Hypothesis("difference in correlations (second - first)"),
    )
    terms = [", ".join(each.label for each in frame.predictors) for frame in frames]
    each = Table("correlations", {"group": ["first", "second"], "term": terms, "estimate": r, "n": n}, "Correlations")
    facts = {"Interval": "Zou's"}
    return Output(
        spec,
        name,
        title,
        (estimates, each),
        tuple(notes),
        why,
        int(total),
        facts=facts,
        level=ci,
        alternative=alternative,
    )


def _coefficient(analysis: Analysis) -> tuple[float, float]:
    """The estimate, and its SE on Fisher's scale."""
    frame, spec = analysis.plan.frame, analysis.output.spec
    if not is_correlation(analysis) or len(frame.predictors) != 2:
        raise SpecError(f"`{spec}` is not one correlation.", "Compare two specs of the form ~ x + y.")
    if frame.strata:
        raise SpecError(f"`{spec}` has strata.", "Its own table compares those; or pick each with where=.")
    across = analysis.stack.each[0].table("across")
    assert across is not None
    z, se = (np.ravel(across.columns[name])[0] for name in ("estimate", "se"))
    if not np.isfinite(z + se):
        raise DataError(f"`{spec}` has no standard error: it is perfect, or has too few cases.", "Keep more rows.")
    return np.tanh(z), se


def _same_rows(first: Frame, second: Frame) -> bool:
    """True if all rows are shared, and False if none is."""
    if not first.shares_table(second):
        return False
    common = np.isin(first.rows, second.rows).sum()
    if common == first.size == second.size or not common:
        return bool(common)
    cause = (
        f"The two share {plural(common, 'row')} of their {first.size:,} and {second.size:,}; a test needs all or none."
    )
    raise DataError(cause, "Give both one where= that keeps the rows complete in every variable: !is.na(x).")


def _joint(first: Analysis, second: Analysis) -> tuple[Floats, float]:
    """The correlations among the four variables, and the number of given columns."""
    one, other = first.plan.frame, second.plan.frame
    if first.plan.method.name not in (*_LINEAR, "spearman"):
        cause = f"On the same rows, no test is established for this coefficient: {first.output.title}."
        raise SpecError(cause, "Use method=pearson or spearman.")
    if _given(one) != _given(other) or not np.array_equal(one.counts, other.counts):  # type: ignore[arg-type]
        raise SpecError("On the same rows, the two need the same given= and freq=.", "Make them agree.")
    frame = replace(one, predictors=one.predictors + other.predictors)
    columns = [each.values for each in frame.predictors]
    if first.plan.method.name == "spearman":
        summary, used = of_ranks(frame, [rank(column, counts=frame.counts).midranks for column in columns])
    else:
        summary, used = with_given(frame, columns).partial(4)
    return summary.correlations[0], used.item()


def _given(frame: Frame) -> set[str]:
    return {each.label for each in frame.extras.get("given", ())}


def _shared(matrix: Floats) -> float | None:
    """If the pairs have a variable in common, perhaps in other units, the correlation of the other two."""
    same = np.argwhere(matrix[:2, 2:] > 1 - 1e-12)
    if len(same) > 1:
        raise SpecError("The two are the same correlation.", "Change a variable, or the rows with where=.")
    return float(matrix[1 - same[0, 0], 3 - same[0, 1]]) if len(same) else None


def _williams(a: float, b: float, between: float, n: float) -> float:
    """Equation 7 of Steiger (1980)."""
    determinant = 1 - a * a - b * b - between**2 + 2 * a * b * between
    spread = 2 * (n - 1) / (n - 3) * determinant + ((a + b) / 2) ** 2 * (1 - between) ** 3
    if not spread > 1e-14 or between < 1e-12 - 1:
        raise DataError("One of the three variables is fixed by the others.", "Compare other variables.")
    return float((b - a) * np.sqrt((n - 1) * (1 + between) / spread))


def _dependence(matrix: Floats, a: float, b: float) -> float:
    """Pearson and Filon's correlation between two sample correlations, whose true values are a and b."""
    (ik, im), (jk, jm) = across = matrix[:2, 2:]
    covariance = a * b * (across**2).sum() / 2 + ik * jm + im * jk - a * (ik * im + jk * jm) - b * (ik * jk + im * jm)
    return float(covariance / ((1 - a * a) * (1 - b * b)))
