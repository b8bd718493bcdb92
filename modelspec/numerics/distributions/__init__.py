"""Distributions under R's parameters, and how each is estimated.

A class is a family and an instance is one member: `Gamma(2, 0.5).density(x)`, `Gamma.by_likelihood(Sample.of(x))`.
"""

from modelspec.numerics.distributions import discrete, heavy_tailed, light_tailed
from modelspec.numerics.distributions.law import Law, Sample

LAWS: dict[str, type[Law]] = {
    law.name: law
    for law in (
        light_tailed.Normal,
        light_tailed.Lognormal,
        light_tailed.Exponential,
        light_tailed.Gamma,
        light_tailed.Weibull,
        light_tailed.Beta,
        light_tailed.Uniform,
        heavy_tailed.Cauchy,
        heavy_tailed.T,
        heavy_tailed.StandardT,
        light_tailed.ChiSquared,
        heavy_tailed.F,
        discrete.Bernoulli,
        discrete.Binomial,
        discrete.Poisson,
        discrete.Geometric,
        discrete.NegativeBinomial,
        discrete.DiscreteUniform,
    )
}

__all__ = ["LAWS", "Law", "Sample"]
