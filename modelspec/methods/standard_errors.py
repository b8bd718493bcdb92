"""`se=`: sandwich standard errors, for any model that can give its scores."""

from typing import Annotated

from modelspec.arrays import Floats
from modelspec.design.frame import Frame
from modelspec.design.scope import Scope
from modelspec.errors import DataError, SpecError, plural
from modelspec.methods.options import Option, argument, pick, refuse_argument
from modelspec.numerics.covariance import Covariance, Meat, Sandwich, meat, sandwich
from modelspec.numerics.matrix import Matrix
from modelspec.syntax.nodes import Node

_KINDS = ("hc0", "hc1", "hc2", "hc3")


def _parse(node: Node, scope: Scope) -> str | None:
    kind = pick(node, scope, ("classical", *_KINDS, "cluster"))
    if kind != "cluster":
        refuse_argument(node)
    elif argument(node) is None:
        raise SpecError("`cluster` needs the column that names the clusters.", "Write se=cluster(school).")
    return None if kind == "classical" else kind


StandardErrors = Annotated[
    Sandwich | None,
    Option(
        "Standard errors that hold under unequal variance, or within clusters (HC1-type, t on G - 1 df).",
        _parse,
        ("classical", "cluster(g)", *_KINDS),
    ),
]


def filling(
    kind: Sandwich, bread: Covariance, batch: Frame, matrix: Matrix, scores: Floats, weights: Floats | None
) -> Meat:
    """A batch's share of the meat. Scores and working weights are those of one case, whatever freq= says."""
    cluster = batch.extra("se")
    clusters = (cluster.codes, len(cluster.levels)) if cluster else None
    return meat(kind, bread, matrix, scores, weights, batch.counts, clusters)


def robust_covariance(
    kind: Sandwich, bread: Covariance, total: Meat, n: float, rank: float
) -> tuple[Covariance, float, list[str]]:
    """The covariance, its degrees of freedom, and notes."""
    covariance, df = sandwich(kind, bread, total, n, rank)
    if kind == "cluster":
        if df < 1:
            raise DataError("All rows lie in one cluster.", "Clustered standard errors need several.")
        few = f"With {df + 1:.0f} clusters these standard errors tend to be too small; boot=wild holds better."
        return covariance, df, [few] if df < 19 else []
    if exact := total.sizes[0]:
        cause = (
            f"The model passes exactly through {plural(exact, 'row')} (leverage 1), whose variance cannot be estimated."
        )
        if kind in ("hc2", "hc3"):
            raise DataError(f"{kind.upper()} is undefined. {cause}", "Merge levels that have one row, or use se=hc1.")
        return covariance, df, [f"{cause} Standard errors that rest on them are too small."]
    return covariance, df, []


def describe_errors(kind: Sandwich | None, frame: Frame) -> dict[str, str]:
    """A fact for the heading."""
    if cluster := frame.extra("se"):
        return {"Standard errors": f"clustered by {cluster.label}"}
    return {"Standard errors": f"heteroscedasticity-consistent ({kind.upper()})"} if kind else {}
