"""R's d, p, q and r functions, from one table of SciPy's distributions under R's parameters."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats
from modelspec.design.functions.declare import Site, function
from modelspec.design.scope import common_length, generator
from modelspec.errors import SpecError
from modelspec.numerics.studentized_range import range_below, range_critical, range_p, range_quantile

# Each takes scipy.stats, which is slow to import and so is fetched on the first call.
_DISTRIBUTIONS: dict[str, Callable[..., Any]] = {
    "norm": lambda stats, mean=0, sd=1: stats.norm(mean, sd),
    "t": lambda stats, df, ncp=None: stats.t(df) if ncp is None else stats.nct(df, ncp),
    "chisq": lambda stats, df, ncp=None: stats.chi2(df) if ncp is None else stats.ncx2(df, ncp),
    "f": lambda stats, df1, df2, ncp=None: stats.f(df1, df2) if ncp is None else stats.ncf(df1, df2, ncp),
    "binom": lambda stats, size, prob: stats.binom(_whole(size), prob),
    "pois": lambda stats, lambda_: stats.poisson(lambda_),
    "geom": lambda stats, prob: stats.geom(prob, loc=-1),
    "exp": lambda stats, rate=1: stats.expon(scale=1 / rate),
    "unif": lambda stats, min=0, max=1: stats.uniform(min, max - min),
    "lnorm": lambda stats, meanlog=0, sdlog=1: stats.lognorm(sdlog, scale=np.exp(meanlog)),
    "gamma": lambda stats, shape, rate=1, scale=1: stats.gamma(shape, scale=scale / rate),
    "beta": lambda stats, shape1, shape2: stats.beta(shape1, shape2),
    "weibull": lambda stats, shape, scale=1: stats.weibull_min(shape, scale=scale),
    "cauchy": lambda stats, location=0, scale=1: stats.cauchy(location, scale),
}


def _whole(size: Floats) -> Any:
    return np.where((size % 1 == 0) & (size < 2**53), size, -1).astype(np.int64)


def density(law: Any, x: Floats, log: bool = False) -> Any:
    return getattr(law, ("log" if log else "") + ("pmf" if hasattr(law, "pmf") else "pdf"))(x)


def probability(law: Any, q: Floats, lower_tail: bool = True, log_p: bool = False) -> Any:
    return getattr(law, ("log" if log_p else "") + ("cdf" if lower_tail else "sf"))(q)


def quantile(law: Any, p: Floats, lower_tail: bool = True, log_p: bool = False) -> Any:
    # At p = 0 SciPy gives one less than the least count.
    return np.maximum((law.ppf if lower_tail else law.isf)(np.exp(p) if log_p else p), law.support()[0])


def draws(law: Any, site: Site, n: int) -> Any:
    limits.ROWS.check(n)
    # Seeded by the statement up to this call, so that two calls differ and neither depends on what ran before.
    span = site.node.span
    random = generator(site.scope.seed, "".join(span.source.text[: span.end].split()))
    return law.rvs(size=n, random_state=random)


def _declare(name: str, use: Callable[..., Any], make: Callable[..., Any], help: str) -> None:
    """One function whose arguments are the first of `use`, the distribution's, and the rest of `use`."""
    own = list(inspect.signature(use).parameters.values())[1:]
    shape = [each.replace(annotation=Floats) for each in list(inspect.signature(make).parameters.values())[1:]]
    head = 2 if use is draws else 1

    @function(name, help=help)
    def compute(*site: Site, **arguments: Any) -> Any:
        from scipy import stats

        common_length(*(value for value in arguments.values() if isinstance(value, np.ndarray)))
        parameters = {each.name: arguments.pop(each.name) for each in shape if each.name in arguments}
        try:
            return use(make(stats, **parameters), *site, **arguments)
        except (ValueError, OverflowError):
            mend = "Give each parameter one value, or one for each draw, within its range."
            raise SpecError(f"These arguments of {name}() are out of range.", mend) from None

    compute.__signature__ = inspect.Signature([*own[:head], *shape, *own[head:]])  # type: ignore[attr-defined]


@function("ptukey")
def ptukey(q: Floats, nmeans: Floats, df: Floats, lower_tail: bool = True, log_p: bool = False) -> Any:
    """The distribution function of the studentized range."""
    common_length(q, nmeans, df)
    p = (range_below if lower_tail else range_p)(q, _means(nmeans), df)
    return np.log(p) if log_p else p


@function("qtukey")
def qtukey(p: Floats, nmeans: Floats, df: Floats, lower_tail: bool = True, log_p: bool = False) -> Any:
    """The quantiles of the studentized range."""
    common_length(p, nmeans, df)
    return (range_quantile if lower_tail else range_critical)(np.exp(p) if log_p else p, _means(nmeans), df)


def _means(nmeans: Floats) -> Floats:
    limits.Limit(1_000_000, "means in a studentized range").check(float(np.nanmax(nmeans, initial=0)))
    return nmeans


_USES: dict[str, Callable[..., Any]] = {"d": density, "p": probability, "q": quantile, "r": draws}
_GIVES = {"d": "The density of", "p": "The distribution function of", "q": "The quantiles of", "r": "Draws from"}
_TITLES = {"norm": "normal", "chisq": "chi-squared", "f": "F", "binom": "binomial", "pois": "Poisson"}
_TITLES |= {"geom": "geometric", "exp": "exponential", "unif": "uniform", "lnorm": "lognormal"}
_TITLES |= {"weibull": "Weibull", "cauchy": "Cauchy"}
for _name, _make in _DISTRIBUTIONS.items():
    for _prefix, _use in _USES.items():
        _declare(_prefix + _name, _use, _make, f"{_GIVES[_prefix]} the {_TITLES.get(_name, _name)} distribution.")
