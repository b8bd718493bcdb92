"""What can be wrong with a generalized linear model's fit, in words."""

from collections.abc import Sequence

import numpy as np

from modelspec.errors import DataError
from modelspec.methods import wording
from modelspec.methods.generalized.inference import Coefficients, Outcomes
from modelspec.numerics.likelihood.families import LOG
from modelspec.numerics.likelihood.glm import GlmFit, predictor
from modelspec.numerics.likelihood.passes import Block, Cases
from modelspec.numerics.tails import chi_squared_p


def check_fit(data: Outcomes, fit: GlmFit) -> None:
    """Numbers that are not a maximum are never reported."""
    family = fit.response.family
    if len(fit.passes.kept) == 0:
        raise DataError(*wording.ZERO_COLUMNS)
    # With these links the best fit can lie where a mean is at the end of its range, and has no standard errors.
    bounded = not family.link.complement if family.support == "share" else family.link is not LOG
    bounded &= family.support in ("share", "count")

    def at_edge(block: Block, cases: Cases) -> int:
        mu = family.link.inverse(predictor(fit.best.point, block, cases))
        low = (mu < 1e-6 * fit.response.mean) & (family.link is not LOG)
        return int(np.count_nonzero(low | (mu > 1 - 1e-6) if family.support == "share" else low))

    if bounded and (not fit.best.converged or fit.passes.sum(at_edge)):
        edge = "a probability to 0 or 1" if family.support == "share" else "a mean to 0"
        mend = "Use the usual link; `margins` then gives differences and ratios of means."
        if family.link is LOG:
            edge, mend = "a probability to 1", "For risk ratios use family=poisson, se=hc0."
        raise DataError(f"The fit did not converge: the {family.link.name} link drives {edge}.", mend)
    if not fit.best.converged or (fit.best.escape and family.support == "positive"):
        other = "" if family.support == "share" or family.link is LOG else f", or try family={family.name}(log)"
        raise DataError("The fit did not converge.", f"Look for wild values, use fewer terms{other}.")


def separation(data: Outcomes, fit: GlmFit, coefficients: Coefficients, terms: Sequence[str | None]) -> list[str]:
    assert data.frame.response
    family, response, by = fit.response.family, data.frame.response.label, coefficients.culprits(terms)
    if family.support == "share":
        kind, rows = (
            ("Complete", "every row") if fit.is_perfect and fit.response.binary else ("Quasi-complete", "some rows")
        )
        cause = f"{kind} separation: `{response}` is predicted perfectly in {rows} by {by}"
        logit = family.name == "binomial" and family.link.name == "logit"
        return coefficients.unbounded(
            cause, f"For finite estimates use method=firth{' without family=' * (not logit)}."
        )
    if family.support == "count":
        cause = f"There is separation: `{response}` is 0 in all of the rows that are singled out by {by}"
        return coefficients.unbounded(cause, "Merge those levels with others, or leave their rows out.")
    cause = f"The likelihood has no maximum: the means of some rows run off along {by}"
    return coefficients.unbounded(cause, "Try another link.")


def overdispersion(data: Outcomes, fit: GlmFit, df: float) -> list[str]:
    """For a family whose dispersion is 1. Single trials cannot show any."""
    family, frame = fit.response.family, data.frame
    assert frame.response
    if family.name == "negbin":
        note = "The counts vary no more than Poisson's, so theta is infinite and this is the fit of family=poisson."
        return [note] if np.isinf(family.theta) else []
    if df < 1 or (frame.response.levels and frame.trials is None):
        return []
    ratio = fit.pearson() / df
    if ratio < 1.2 or chi_squared_p(ratio * df, df) > 0.01:
        return []
    mend = "family=quasibinomial" if family.support == "share" else "family=quasipoisson or family=negbin"
    return [
        f"Overdispersion: Pearson's chi-squared is {ratio:.3g} times its degrees of freedom, so these standard errors "
        f"are too small by a factor of about {ratio**0.5:.2g}. Use {mend}."
    ]
