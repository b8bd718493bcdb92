"""Regressions whose optimum is found by search, and whose intervals come from the bootstrap."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from scipy import special

from modelspec.arrays import Floats, Ints
from modelspec.design.frame import Kind
from modelspec.errors import DataError
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings
from modelspec.methods.least_squares import LinearFit, check_fit, residual_quantiles
from modelspec.methods.model import Model
from modelspec.methods.options import Option, number, tuned
from modelspec.methods.shapes import Regression, aliased_note
from modelspec.numerics import lts as search
from modelspec.numerics.least_squares import Problem, least_squares
from modelspec.numerics.matrix import of_array
from modelspec.results.blocks import Table

Share = Annotated[
    float,
    Option(
        "The share of rows left out of the fit.",
        tuned({"trim": 0.2, "lts": 0.25}, number(0, 0.5, "[]")),
        ("trim(0.2)", "trim(0.1)"),
        ("robust", "method"),
    ),
]


@method(
    "Least trimmed squares regression",
    Route(
        Kind.NUMERIC,
        Layout.REGRESSION,
        "a regression, and robust=trim leaves out the worst-fitted rows",
        {"robust": "trim"},
    ),
    Route(Kind.NUMERIC, Layout.ANY_TERMS, "method=lts asks for it", {"method": "lts"}),
    estimand="the line or plane that best fits the bulk of the rows",
    assumes="independent rows, of which no more than the trimmed share are outliers",
    r="robustbase::ltsReg (its raw fit)",
    boot=1999,
)
def lts(data: Regression, random: np.random.Generator, *, share: Share = 0.2) -> Findings:
    """Minimizes the sum of the n - floor(share n) smallest squared residuals. Each resample is searched afresh."""
    frame, names, plain = data.frame, data.design.names, LinearFit.of(data.frame)
    check_fit(plain)
    estimable = ~np.isnan(plain.fit.coefficients[0])
    x, n = data.design.matrix.dense()[:, estimable], frame.size
    keep = n - int(share * n)
    if keep <= x.shape[1]:
        raise DataError(f"Trimming leaves {keep} rows for {x.shape[1]} coefficients.", "Trim less, or use fewer terms.")

    points = search.collapse(x, data.y, frame.intercept)
    optima = search.search(points, keep, random)
    kept = search.kept_weights((optima[:1] @ points.x.T - points.y) ** 2, points.counts, keep)[0] / points.counts
    final = least_squares(Problem(of_array(x, frame.intercept), data.y, kept[points.place]))
    coefficients = np.full(len(names), np.nan)
    coefficients[estimable] = final.coefficients[0] if final.rank[0] == x.shape[1] else points.original(optima[0])

    def resampler(random: np.random.Generator) -> Callable[[Ints], Floats]:
        fit, distinct = search.searcher(points, keep, optima, random), len(points.y)
        in_order = np.sort(points.place)  # so that the order of the rows changes no draw

        def statistic(rows: Ints) -> Floats:
            cells = in_order[rows] + distinct * np.arange(len(rows))[:, None]
            counts = np.bincount(cells.ravel(), minlength=distinct * len(rows)).reshape(len(rows), -1).astype(float)
            estimates = np.full((len(rows), len(names)), np.nan)
            estimates[:, estimable] = points.original(fit(counts))
            return estimates

        return statistic

    objective = float(final.rss[0]) if final.rss[0] > final.noise[0] else 0.0
    # The variance of the central keep / n of a normal distribution, so that the scale estimates its SD.
    scale = np.sqrt(objective / n / special.chdtr(3, special.chdtri(1, 1 - keep / n)))
    notes = [] if objective else [f"At least {keep} of the {n} rows lie exactly on this fit, so its scale is zero."]
    if not estimable.all():
        notes.append(aliased_note([name for name, known in zip(names, estimable, strict=True) if not known]))
    model = Model(
        "robust", frame, data.design, coefficients, None, np.inf, dispersion=scale**2, robustness=kept[points.place]
    )
    lines = ("Rows kept: {kept} of {n},  trimmed sum of squares: {objective}", "Robust residual scale: {scale}")
    tables = [
        residual_quantiles(model.residuals, frame),
        Table("estimates", {"term": names, "estimate": coefficients}, title="Coefficients"),
        Table("fit", {"n": n, "kept": keep, "objective": objective, "scale": scale}, "Fit", lines=lines),
    ]
    return Findings(tables, notes, model=model, resampler=resampler)
