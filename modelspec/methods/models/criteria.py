"""Measures of a model's fit, by which models are compared."""

import numpy as np

from modelspec.methods.least_squares import LinearFit, r_squared
from modelspec.methods.models.model import Model


def criteria(model: Model) -> dict[str, float]:
    """Those that the kind of model has, of df_residual, rss or deviance, log_likelihood, R squared, AIC and BIC."""
    n = model.observations
    found = {"df_residual": n - model.rank}
    if model.kind == "robust":
        return found | {"scale": float(np.sqrt(model.dispersion))}
    log_likelihood = model.log_likelihood if model.dispersion != 0 else np.nan  # an exact fit's is rounding noise
    if model.kind == "least_squares":
        found["rss"] = model.deviance if model.dispersion else 0.0
        found |= {name: float(share[0]) for name, share in r_squared(LinearFit.of(model.frame)).items()}
    else:
        found |= {"deviance": model.deviance, "log_likelihood": log_likelihood}
    penalties = {"aic": 2.0, "bic": float(np.log(n))}
    return found | {name: penalty * model.parameters - 2 * log_likelihood for name, penalty in penalties.items()}
