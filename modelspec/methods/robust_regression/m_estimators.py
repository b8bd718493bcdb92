"""Regressions that down-weight large residuals, and quantile regression."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import numpy as np

from modelspec.arrays import Floats
from modelspec.design.scope import Scope
from modelspec.methods.declare import method
from modelspec.methods.findings import Findings
from modelspec.methods.options import Alternative, Level, Option, number, pick, refuse_argument, tuned
from modelspec.methods.robust_regression.leverage import Leverage, leverage_doubt, resistant_fit
from modelspec.methods.robust_regression.searched import TrimmedFit
from modelspec.methods.robust_regression.shape import (
    SCALE_LINE,
    Fitter,
    Inference,
    RobustRegression,
    Sandwiched,
    UnsortedRegression,
    by_name,
    by_principle,
    sandwich,
)
from modelspec.methods.standard_errors import StandardErrors
from modelspec.methods.wording import EXACT_FIT
from modelspec.numerics.robust_fits import m_estimation as m
from modelspec.numerics.robust_fits.criteria import TrimmedSquares
from modelspec.numerics.robust_fits.points import Points
from modelspec.numerics.robust_fits.quantile import is_unique, optimal_basis, simplex
from modelspec.numerics.robust_fits.search import concentrate, search
from modelspec.syntax.nodes import Node

_HUBER = 1.345  # 95% efficient at the normal
_MM_DF = 0.8  # a psi that redescends makes the sandwich less steady than its leverages say
_ZERO_SCALE = (
    "Most rows lie exactly on this fit, so the robust scale is zero and gives no tests or intervals. "
    "With many tied responses, least squares with se=hc3 may say more."
)
_UNSETTLED = "The iterations did not settle, so the last digits of the estimates are unsure."
_BULK = "the change in the typical response for a unit of each column, the others held fixed"


def _quantile(node: Node, scope: Scope) -> float:
    if pick(node, scope, ("median", "lad", "quantile")) == "quantile":
        return tuned({"quantile": 0.5}, number(0, 1))(node, scope)  # type: ignore[no-any-return]
    refuse_argument(node)
    return 0.5


Quantile = Annotated[
    float,
    Option("The quantile of the response to fit.", _quantile, ("quantile(0.5)", "quantile(0.9)"), ("robust", "method")),
]
Bend = Annotated[
    float,
    Option(
        "Residuals beyond so many scales are down-weighted.",
        tuned({"huber": _HUBER}, number(0)),
        ("huber(1.345)", "huber(2)"),
        ("robust", "method"),
    ),
]


@method(
    "Quantile regression",
    by_principle("median", "fits the median by least absolute deviations"),
    by_principle("quantile", "fits that quantile"),
    by_name("lad"),
    by_name("quantile"),
    estimand="the change in the response's median, or other quantile, for a unit of each column, the others held fixed",
    assumes="independent rows, a quantile that is linear in the columns, and no far outliers among the predictors",
    r="quantreg::rq (its estimates)",
)
def lad(
    given: RobustRegression,
    *,
    tau: Quantile = 0.5,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    se: Sandwiched = "hc0",
) -> Findings:
    """Minimizes the absolute residuals, tilted for a quantile other than the median, with Powell's sandwich."""
    # Among equally good fits, the order of the rows would choose; so then they are sorted after all.
    unsorted = UnsortedRegression(given.frame, given.design, given.estimable, given.rank)
    for data in [unsorted, given] if given.n > 5000 else [given]:
        points = data.points
        if unique := is_unique(points, basis := optimal_basis(points.jittered, tau), tau):
            break
    fit = points.through(basis[None])[0]
    b, residuals = data.coefficients(fit), points.cleaned_residuals(fit)
    scores = tau - (residuals < 0)
    objective, on_fit = points.counts @ (residuals * scores), points.counts @ (residuals == 0)
    notes = [] if unique else ["Other coefficients fit just as well: this is one solution."]
    notes += leverage_doubt(data)
    if objective == 0:
        inference = Inference.none(b, EXACT_FIT)
    else:
        density, beyond = m.kernel_density(residuals, points.counts, tau, data.rank), data.n * min(tau, 1 - tau)
        # A score's variance is known if the quantile is linear and the rows are independent. The scores themselves
        # do not need it to be linear, and count for more as more rows lie beyond it.
        known, trust = tau * (1 - tau), beyond / (beyond + 2 * data.rank)
        spread = scores if se == "cluster" else np.sqrt(known + trust * (scores * scores - known) * (residuals != 0))
        inference = sandwich(data, b, spread, density, se, ci, alternative, kernel=True)
        if se == "hc0":
            inference = replace(inference, facts={"Intervals": "Powell's kernel sandwich"})
        if on_fit > 2 * data.rank + data.n / 10:
            notes.append(
                f"{on_fit:,.0f} of the {data.n:,} rows lie exactly on the fit. With such ties the estimates move in "
                "jumps, and the standard errors are rough; boot=percentile shows the jumps."
            )
        if beyond < 5 * data.rank and tau != 0.5:
            notes.append(f"Only about {beyond:.0f} rows lie beyond this quantile: the intervals may be too short.")

    def prepare(random: np.random.Generator) -> Fitter:
        # A faint random say for every row picks among equally good fits, where the start would pick the nearest.
        faint = 1e-7 * random.random(len(points))
        return lambda counts: points.through(
            simplex(points.jittered, np.tile(basis, (len(counts), 1)), counts + faint, tau)
        )

    summary = {"quantile": tau, "objective": objective * points.unit, "df_residual": data.n - data.rank}
    lines = ("Quantile: {quantile},  sum of tilted absolute residuals: {objective}",)
    return data.report(b, summary, lines, notes, inference, resampler=data.resampler(prepare))


def _report(
    data: RobustRegression,
    fit: Floats,
    scale: float,
    weights: Floats,
    inference: Inference | None,
    notes: list[str],
    prepare: Callable[[np.random.Generator], Fitter],
) -> Findings:
    points = data.points
    if inference is None:  # the iterations only approach an exact fit
        fit = points.refit(points.counts[None] * (np.abs(points.residuals(fit)) < 100 * m.ZERO), fit[None])[0]
    b = data.coefficients(fit)
    summary = {
        "scale": scale * points.unit if inference else 0.0,
        "df_residual": data.n - data.rank,
        "n": data.n,
        "down_weighted": points.counts @ (weights < 0.5),
    }
    lines = (SCALE_LINE, "Rows with less than half weight: {down_weighted} of {n}")
    inference = inference or Inference.none(b, _ZERO_SCALE)
    return data.report(b, summary, lines, notes, inference, weights[points.place], data.resampler(prepare))


@method(
    "Huber M-regression",
    by_principle("huber", "down-weights large residuals"),
    by_name("huber"),
    estimand=_BULK,
    assumes="independent rows, no far outliers among the predictors, and equal spread unless se= is given",
    r="summary(MASS::rlm())",
)
def huber_regression(
    data: RobustRegression,
    *,
    k: Bend = _HUBER,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    se: StandardErrors = None,
) -> Findings:
    """Huber's M-estimator, with the median absolute residual as its scale."""
    points, n, counts = data.points, data.n, data.points.counts
    (fit,), settled = m.huber_fit(points, counts[None], k)
    residuals = points.cleaned_residuals(fit)
    scale = float(m.mad_scale(residuals[None], counts)[0])
    u, inference = residuals / (k * max(scale, m.ZERO)), None
    psi, inside, b = residuals * m.huber_weights(u), (np.abs(u) <= 1).astype(float), data.coefficients(fit)
    if scale > m.ZERO and se:
        inference = sandwich(data, b, psi, _seen(points, inside, m.huber_weights(u)), se, ci, alternative)
    elif scale > m.ZERO and (share := counts @ inside / n):
        # Huber's (1981, section 7.6) correction for the number of coefficients.
        correction = 1 + data.rank * (1 - share) / share / (n - 1)
        sd = np.sqrt(counts @ psi**2 / (n - data.rank)) * correction / share
        whiten = np.linalg.inv(np.linalg.qr(points.x * np.sqrt(counts)[:, None], mode="r"))
        inference = Inference.of(
            b, data.covariance(sd * points.to_original[:, :-1] @ whiten), n - data.rank, ci, alternative
        )

    def prepare(random: np.random.Generator) -> Fitter:
        return lambda counts: m.huber_fit(points, counts, k)[0]

    return _report(
        data, fit, scale, m.huber_weights(u), inference, [_UNSETTLED] * (not settled) + leverage_doubt(data), prepare
    )


def _seen(points: Points, slopes: Floats, weights: Floats) -> Floats:
    """The derivatives of psi; but the weights, which are larger, for rows in a direction where those sum to nothing."""
    grams = points.equations(points.counts * np.array([slopes, weights]))[:, :, :-1]
    whiten = np.linalg.pinv(np.linalg.cholesky(grams[1] + 1e-12 * grams[1].trace() * np.eye(points.width)))
    values, vectors = np.linalg.eigh(whiten @ grams[0] @ whiten.T)
    blind = ((points.x @ whiten.T @ vectors[:, values < 0.05]) ** 2).sum(axis=1) * weights > 0.02
    return np.where(blind, weights, slopes)


@method(
    "MM-regression",
    by_name("mm"),
    estimand=_BULK,
    assumes="independent rows, of which fewer than half are outliers",
    r="robustbase::lmrob (its standard errors under se=hc0)",
)
def mm(
    data: RobustRegression,
    random: np.random.Generator,
    *,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    se: Sandwiched = "hc3",
) -> Findings:
    """A bisquare M-estimate, 95% efficient at the normal, from an S-estimate and at its scale."""
    data.need_majority()
    points, counts = data.points, data.points.counts
    criterion = m.BisquareScale((data.n - data.rank) / data.n / 2)
    start = search(criterion, points, random)[:1]
    first = points.cleaned_residuals(start[0])
    scale = float(criterion.weigh(first[None], counts)[0][0])
    (fit,), settled = m.mm_fit(points, start, np.array([scale]), counts[None])
    residuals, inference = points.cleaned_residuals(fit), None
    u = residuals / (m.MM_TUNING * scale + m.ZERO)
    weights, slopes = m.bisquare_weights(u), m.bisquare_slopes(u)
    if scale:
        # The scale's own error moves the fit when the errors are skewed (Croux, Dhaene and Hoorelbeke 2003).
        v = first / (m.S_TUNING * scale)
        drift = (counts * slopes * residuals) @ points.x / (counts @ (6 * v * v * m.bisquare_weights(v)))
        scores = points.x * (residuals * weights)[:, None] - np.outer(m.bisquare_loss(v) - 0.5, drift)
        # They take the mean loss as a half, where with p coefficients it is a little less.
        excess = drift * np.sqrt(data.rank / 2) if se == "hc0" else None
        slopes = _seen(points, slopes, weights)
        inference = sandwich(
            data, data.coefficients(fit), scores, slopes, se, ci, alternative, excess, df_factor=_MM_DF
        )

    def prepare(random: np.random.Generator) -> Fitter:
        halves = TrimmedFit.of(TrimmedSquares(1 - criterion.share), points, random).fitter(random)

        def refit(counts: Floats) -> Floats:
            draws = np.arange(len(counts))
            starts = np.vstack([halves(counts), np.repeat(start, len(counts), axis=0)])
            b, scales = concentrate(criterion, points, starts, counts, owner=np.tile(draws, 2))
            best = draws + len(counts) * scales.reshape(2, -1).argmin(axis=0)
            return m.mm_fit(points, b[best], scales[best], counts)[0]

        return refit

    return _report(data, fit, scale, weights, inference, [_UNSETTLED] * (not settled), prepare)


@method(
    "Generalized M-regression",
    by_name("gm"),
    estimand=_BULK,
    assumes="independent rows, of which under a quarter are outliers",
)
def gm(
    data: RobustRegression,
    random: np.random.Generator,
    *,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
    se: Sandwiched = "hc3",
) -> Findings:
    """Huber's M-estimator in Schweppe's form, from LTS(0.25): the farther out a row's predictors, the sooner its
    residual is down-weighted."""
    points, start, leverage = data.points, resistant_fit(data, random), Leverage.of(data, random)
    trust = np.empty(len(points))
    trust[points.place] = np.minimum(1, (leverage.cutoff(0.05) / leverage.distances) ** 2)

    def refit(b: Floats, counts: Floats) -> tuple[Floats, bool, Floats]:
        scales = m.mad_scale(points.residuals(b), counts) * (1 + 5 / (data.n - data.rank))
        return *m.reweight(
            points, b, counts, m.huber_weights, lambda _, fits: _HUBER * np.outer(scales[fits], trust)
        ), scales

    (fit,), settled, (scale,) = refit(start.b[None], points.counts[None])
    residuals, inference = points.cleaned_residuals(fit), None
    weights = m.huber_weights(u := residuals / (_HUBER * trust * max(scale, m.ZERO)))
    if scale > m.ZERO:
        scores, slopes = residuals * weights, _seen(points, (np.abs(u) <= 1) * 1.0, weights)
        inference = sandwich(data, data.coefficients(fit), scores, slopes, se, ci, alternative)

    def prepare(random: np.random.Generator) -> Fitter:
        starts = start.fitter(random)
        return lambda counts: refit(starts(counts), counts)[0]

    return _report(data, fit, scale, weights, inference, [*leverage.notes, *[_UNSETTLED] * (not settled)], prepare)
