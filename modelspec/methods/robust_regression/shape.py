"""What every robust regression starts from, and how each reports its fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Self, get_args

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.design.frame import Frame, Kind
from modelspec.design.scope import Scope
from modelspec.errors import DataError, SpecError
from modelspec.methods.declare import Layout, Route
from modelspec.methods.findings import Findings
from modelspec.methods.least_squares import check_size, residual_quantiles, scratch_residuals
from modelspec.methods.models.model import Model
from modelspec.methods.options import Option, pick
from modelspec.methods.shapes import Regression, aliased_note, less_offset, model_design
from modelspec.methods.standard_errors import StandardErrors, describe_errors, filling, robust_covariance
from modelspec.numerics.covariance import Covariance, Meat, Sandwich
from modelspec.numerics.least_squares import independent_columns
from modelspec.numerics.matrix import of_array
from modelspec.numerics.moments import NOISE, is_constant
from modelspec.numerics.order import median
from modelspec.numerics.robust_fits.points import Points, collapse, inverse, standardize
from modelspec.numerics.scalars import scalar
from modelspec.numerics.tails import Side, wald
from modelspec.results.blocks import Table
from modelspec.syntax.nodes import Node
from modelspec.values import frozen

Fitter = Callable[[Floats], Floats]  # from resamples' counts of the distinct rows to their fits of the points
Resampler = Callable[[np.random.Generator], Callable[[Ints], Floats]]

SCALE_LINE = "Robust residual scale: {scale} on {df_residual} degrees of freedom"
_KINDS = ("hc3", "cluster", "hc0", "hc1", "hc2")


def _sandwich_kind(node: Node, scope: Scope) -> Any:
    pick(node, scope, _KINDS)
    return get_args(StandardErrors)[1].parse(node, scope)


Sandwiched = Annotated[
    Sandwich,
    Option(
        "The kind of sandwich standard errors: how they allow for leverage, or for clusters.",
        _sandwich_kind,
        ("cluster(g)", "hc3", "hc2", "hc0", "hc1"),
    ),
]


def by_name(name: str) -> Route:
    return Route(Kind.NUMERIC, Layout.ANY_TERMS, f"method={name} asks for it", {"method": name})


def by_principle(principle: str, why: str) -> Route:
    return Route(Kind.NUMERIC, Layout.REGRESSION, f"a regression, and robust={principle} {why}", {"robust": principle})


@frozen
class RobustRegression(Regression):
    estimable: Mask  # the columns that do not depend on earlier ones
    rank: int

    @classmethod
    def of(cls, frame: Frame) -> Self:
        design = model_design(frame)
        rank = np.count_nonzero(estimable := independent_columns(design.matrix))
        check_size(frame, scalar(frame.cases()), int(rank), np.bool_(is_constant(less_offset(frame))))
        return cls(frame, design, estimable, int(rank))

    @property
    def aliased(self) -> bool:
        return self.rank < len(self.estimable)

    @cached_property
    def x(self) -> Floats:
        dense = self.design.matrix.dense()
        return dense[:, self.estimable] if self.aliased else dense

    @cached_property
    def points(self) -> Points:
        return collapse(self.x, self.y, self.frame.intercept)

    @property
    def n(self) -> int:
        return self.frame.size

    def need_intercept(self, what: str) -> None:
        if not self.frame.intercept:
            raise SpecError(f"{what} needs an intercept.", "Remove the 0 or - 1, or use method=lad or method=mm.")

    def need_majority(self) -> None:
        """Half the rows must not be so few that any fit through p of them is exact."""
        if self.n < 2 * self.rank + 1:
            cause = f"With {self.n} rows for {self.rank} coefficients, half the rows can always be fitted exactly."
            raise DataError(cause, "Use fewer terms, more rows, or method=lad.")

    def padded(self, estimates: Floats) -> Floats:
        """With NaN for the aliased columns, along the last axis."""
        if not self.aliased:
            return estimates
        full = np.full((*estimates.shape[:-1], len(self.estimable)), np.nan)
        full[..., self.estimable] = estimates
        return full

    def covariance(self, root: Floats) -> Covariance:
        """From a square root of the covariance of the estimable coefficients."""
        return Covariance(np.where(np.isnan(full := self.padded(root.T).T), 0, full), np.zeros(len(self.estimable)))

    def counts(self, rows: Ints) -> Floats:
        """How often each resample holds each distinct row."""
        cells = self.points.place[rows] + len(self.points) * np.arange(len(rows))[:, None]
        return np.bincount(cells.ravel(), minlength=len(self.points) * len(rows)).reshape(len(rows), -1).astype(float)

    def estimates(self, points: Points, fits: Floats, counts: Floats) -> Floats:
        """Resamples' coefficients; NaN for those that one leaves open, by lacking a level, say."""
        estimates = points.original(fits)
        estimates[np.abs(estimates) < 1e-11 * np.abs(points.to_original).sum(axis=1)] = 0
        return self.padded(np.where(points.undetermined(counts), np.nan, estimates))

    def resampler(self, prepare: Callable[[np.random.Generator], Fitter]) -> Resampler:
        def make(random: np.random.Generator) -> Callable[[Ints], Floats]:
            fit = prepare(random)
            return lambda rows: self.estimates(self.points, fit(counts := self.counts(rows)), counts)

        return make

    def coefficients(self, b: Floats) -> Floats:
        """In the data's units, from a fit of the points."""
        estimates = self.points.original(b)
        return self.padded(
            np.where(np.abs(estimates) < 1e-13 * np.abs(self.points.to_original).sum(axis=1), 0, estimates)
        )

    def report(
        self,
        coefficients: Floats,
        summary: Mapping[str, Any],
        lines: tuple[str, ...],
        notes: Sequence[str] = (),
        inference: "Inference | None" = None,
        robustness: Floats | None = None,
        resampler: Resampler | None = None,
    ) -> Findings:
        """`summary` is the table `fit`, and `lines` print it."""
        names, found = self.design.names, inference or Inference({"estimate": coefficients})
        said = [*notes, *found.notes]
        if self.aliased:
            said.append(aliased_note([name for name, known in zip(names, self.estimable, strict=True) if not known]))
        model = Model(
            "robust",
            self.frame,
            self.design,
            coefficients,
            found.covariance,
            found.df,
            dispersion=summary.get("scale", np.nan) ** 2,
            robustness=robustness,
        )
        # A fit through some rows leaves them residuals of zero.
        residuals, step = scratch_residuals(model), self.n // 999 + 1
        noise = 10 * NOISE * median(np.abs(self.frame.y[::step] - residuals[::step]))
        columns = {"term": names, **found.columns}
        varies = isinstance(columns.get("df"), np.ndarray)  # df print only where each term has its own
        shown = tuple([name for name in columns if name != "df"]) if inference and not varies else None
        tables = [
            residual_quantiles(residuals, self.frame, noise),
            Table("estimates", columns, "Coefficients", shown=shown),
            Table("fit", dict(summary), "Fit", lines=lines),
        ]
        return Findings(tables, said, facts=found.facts or {}, model=model, resampler=resampler)


class UnsortedRegression(RobustRegression):
    """For a fit that is unique, which saves sorting a large table."""

    @cached_property
    def points(self) -> Points:
        return standardize(self.x, self.y, self.frame.intercept)


@frozen
class Inference:
    """The columns of the table `estimates`, and what a model needs of them."""

    columns: Mapping[str, Floats]
    covariance: Covariance | None = None
    df: float = np.inf
    notes: Sequence[str] = ()
    facts: Mapping[str, str] | None = None

    @classmethod
    def of(cls, b: Floats, covariance: Covariance, df: float, level: float, side: Side, **more: Any) -> Self:
        se = covariance.se
        se[np.isnan(b) | (se == 0)] = np.nan
        return cls(wald(b, se, df, level, side), covariance, df, **more)

    @classmethod
    def none(cls, b: Floats, why: str) -> Self:
        return cls(wald(b, np.full(len(b), np.nan), np.nan, 0.95, "two_sided"), notes=[why])


def sandwich(
    data: RobustRegression,
    b: Floats,
    scores: Floats,
    slopes: Floats,
    kind: Sandwich,
    level: float,
    side: Side,
    excess: Floats | None = None,
    kernel: bool = False,
    df_factor: float = 1,
) -> Inference:
    """For coefficients b at which the points' scores add to zero. `slopes` are the derivatives of their psi.

    A score is psi, which multiplies the point's x, or else a whole row. The outer product of `excess` is taken from
    the sum of those of the scores. With `kernel`, the slopes are the rows' parts in an estimate of a density.
    """
    points = data.points
    bread = inverse(points.equations((points.counts * slopes)[None])[:, :, :-1])[0]
    if kind in ("hc2", "hc3"):
        # A row that fixes a coefficient alone has leverage 1, which would blow up its rounding error.
        slack = (1 - slopes * np.vecdot(points.x @ bread, points.x)).clip(0.1, 1)
        scores = (scores.T / (slack if kind == "hc3" else np.sqrt(slack))).T
    if kind == "cluster":
        rows = (scores if scores.ndim == 2 else points.x * scores[:, None])[points.place]
        unit = Covariance(np.eye(data.rank), np.zeros(data.rank))
        meat = filling(kind, unit, data.frame, of_array(rows), np.ones(data.n), None)
    elif scores.ndim == 1:
        meat = Meat(points.equations((points.counts * scores**2)[None])[0, :, :-1], np.zeros(1))
    else:
        meat = Meat(
            (scores.T * points.counts) @ scores - (0 if excess is None else np.outer(excess, excess)), np.zeros(1)
        )
    outer = data.covariance(points.to_original[:, :-1] @ bread)
    covariance, df, notes = robust_covariance(kind, outer, meat, data.n, data.rank)
    found = Inference.of(b, covariance, df, level, side, notes=notes, facts=describe_errors(kind, data.frame))
    if kind not in ("hc2", "hc3") and not (kernel and kind != "cluster"):
        return found
    # A variance that rests on a few rows has few degrees of freedom (Satterthwaite's): rows of high leverage, or the
    # few that a kernel finds near the fit. Factors other than 1 come from simulations of coverage.
    pulls = (points.x @ (points.to_original[:, :-1] @ bread).T) ** 2
    power, factor = (2, df_factor) if kind in ("hc2", "hc3") else (1, 3)
    shares = pulls * slopes.clip(0)[:, None] ** power
    own = data.padded(np.clip(factor * (points.counts @ shares) ** 2 / (points.counts @ shares**2), 1, df))
    return replace(found, columns=wald(b, found.columns["se"], own, level, side))
