"""The ways of asking one question: which options put each principle to a spec."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from modelspec.design.frame import Kind
from modelspec.errors import Error, Source, SpecError
from modelspec.methods.declare import Layout
from modelspec.methods.groups.spreads import OF_SPREAD
from modelspec.planner.plan import Plan, plan
from modelspec.syntax.nodes import Keyword, word
from modelspec.syntax.parser import parse

Recipes = Mapping[str, str]  # each principle's label, and its options as typed

_RESISTANT = {"trimmed": "robust=trim(0.2)", "median": "robust=median", "Huber": "robust=huber", "rank": "robust=rank"}
_VARIANCES = {"Student": "variance=equal", "Welch": ""}
_PERMUTATION = {"permutation": "test=permutation"}
_ONE_SAMPLE = {"Student": "", **_RESISTANT, "bootstrap": "boot=t"}
_TWO_GROUPS = {**_VARIANCES, **_RESISTANT, "bootstrap": "boot=t"}
_GROUPS = {"classical": "variance=equal", "Welch": "", **_RESISTANT, **_PERMUTATION, "bootstrap": "boot=t(1999)"}
# With nothing trimmed, Johansen's test is Welch's for several factors.
_FACTORIAL = {"classical": "", "Welch": "robust=trim(0)", **_RESISTANT, **_PERMUTATION}
_REPEATED = {"classical": "", **_RESISTANT, **_PERMUTATION, "bootstrap": "boot=t(1999)"}
_REGRESSION = {
    "classical": "method=ols",
    "sandwich": "method=ols, se=hc3",
    "trimmed": "method=lts(0.2)",
    "median": "method=lad",
    "Huber": "method=huber",
    "MM": "method=mm",
    "rank": "method=theil_sen",
    "bootstrap": "method=ols, boot=percentile(1999)",
}
_ASSOCIATION = {
    "Pearson": "method=pearson",
    "Winsorized": "robust=trim(0.2)",
    "bend": "robust=huber",
    "Spearman": "method=spearman",
    "bootstrap": "method=pearson, boot=percentile",
}
_ORDERED = {"rank": "robust=rank", "permutation": "robust=rank, test=permutation"}
_COUNTS = {"score": "", "Wald": "test=wald", "likelihood": "test=lrt", "exact": "test=exact"}
_GENERALIZED = {"Wald": "", "likelihood": "test=lrt", "sandwich": "se=hc3", "bootstrap": "boot=percentile(999)"}
_DISPERSED = {
    "poisson": {"quasi": "family=quasipoisson", "negbin": "family=negbin"},
    "binomial": {"quasi": "family=quasibinomial"},
}
_SPREADS = {"F": "method=f_test", "Bartlett": "method=bartlett", "Levene": "method=levene"}
_VARIANCE = {"classical": "method=variance", "bootstrap": "method=variance, boot=bca"}
_OF_NUMBERS = {
    Layout.ONE_SAMPLE: _ONE_SAMPLE,
    Layout.PAIRED: _ONE_SAMPLE,
    Layout.TWO_GROUPS: _TWO_GROUPS,
    Layout.GROUPS: _GROUPS,
    Layout.FACTORIAL: _FACTORIAL,
    Layout.REPEATED: _REPEATED,
}

_CHOICES = ("method", "robust", "variance", "boot", "test", "se", "sigma", "bend")  # these say how, not what
_MOST_RESAMPLED = 50_000  # rows
_OPTIONAL = ("posthoc", "ss")  # of the question only where a method has them
_ALIASES = ("point_biserial", "correlation_matrix")  # of coefficients that are among the principles
_BRIEFLY = {
    "biserial": "the latent correlation",
    "polyserial": "the latent correlation",
    "polychoric": "the latent correlation",
    "kendall": "Kendall's tau",
    "rank_biserial": "the rank-biserial correlation",
    "brunner_munzel": "the chance that the later group is higher",
    "one_step": "Huber's M-measure of location",
    "pairwise_one_step": "differences in Huber's M-measure",
    "pairwise_medians": "differences in medians",
    "signed_rank": "the pseudomedian (Hodges-Lehmann)",
    "mann_whitney": "the shift (Hodges-Lehmann)",
    "factorial_anova": "effects on the mean",
    "repeated_anova": "effects on the mean",
    "trimmed_factorial": "effects on trimmed means, cells weighted equally",
    "trimmed_repeated": "effects on trimmed means",
    "lts": "the slope of the best-fitted rows",
    "lta": "the slope of the best-fitted rows",
    "winsorized_correlation": "the Winsorized correlation",
    "percentage_bend": "the percentage bend correlation",
    "levene": "mean distances from the median",
    "two_sample_levene": "mean distances from the median",
    "multinomial": "the change in each outcome's log odds",
    "proportional_odds": "the change in the cumulative log odds",
    "logistic": "the change in the log odds",
    "firth": "the change in the log odds",
    "glm": "the change in the link of the mean",
}


class Principle(NamedTuple):
    label: str
    options: str  # as typed, beyond those of the question
    plan: Plan

    @property
    def estimand(self) -> str:
        """In few enough words for a table."""
        method, arguments = self.plan.method, self.plan.arguments
        if method.name == "lad":
            return "the change in the " + ("median" if arguments["tau"] == 0.5 else f"{arguments['tau']:g} quantile")
        words = _BRIEFLY.get(method.name) or method.estimand.partition(":")[0].partition(" for a unit of each")[0]
        return words.replace("trimmed ", "") if arguments.get("trim") == 0 else words


def _recipes(given: Plan) -> Recipes:
    frame, method_name = given.frame, given.method.name
    if frame.response is None:
        return _COUNTS if method_name == "independence" else _ASSOCIATION
    if method_name in ("glm", "logistic", "firth", "multinomial", "proportional_odds"):
        family = (word(given.options["family"].value) or "") if "family" in given.options else ""
        if method_name == "firth" or (method_name == "logistic" and frame.trials is None):
            return {**_named(_GENERALIZED, "logistic" * (not family)), "Firth": "method=firth"}
        if method_name in ("logistic", "glm"):
            dispersed = (
                _DISPERSED.get(family or "binomial", {}) if frame.trials is not None or family == "poisson" else {}
            )
            return {**_named(_GENERALIZED, "logistic" * (not family)), **dispersed}
        return _named({**_GENERALIZED, "sandwich": "se=hc0"}, method_name)  # these models have no leverages
    if given.layout is Layout.REGRESSION or given.route.layout is Layout.ANY_TERMS:
        return _REGRESSION
    if frame.response.kind is not Kind.NUMERIC:
        return _ORDERED if {"robust", "method"} & given.options.keys() and method_name != "independence" else _COUNTS
    if method_name in OF_SPREAD:
        return _SPREADS
    return _VARIANCE if method_name == "one_variance" else _OF_NUMBERS[given.layout]


def _named(recipes: Recipes, method: str) -> Recipes:
    return {label: ", ".join(filter(None, [method and f"method={method}", typed])) for label, typed in recipes.items()}


@cache
def _keywords(typed: str) -> Mapping[str, Keyword]:
    return parse(Source(f"y ~ 1, {typed}"), ()).options if typed else {}


def principles(given: Plan) -> tuple[list[Principle], dict[str, str]]:
    """A plan for each principle that can put the spec's question; and why each that its options bar cannot."""
    clustered = bool(given.frame.extras.get("se"))
    question = {k: v for k, v in given.options.items() if k not in _CHOICES or (k == "se" and clustered)}
    bare = {name: keyword for name, keyword in question.items() if name in ("id", "where", "freq", "family")}
    found, barred = [], {}
    for label, typed in _recipes(given).items():
        if clustered and "se" in _keywords(typed):
            continue
        try:
            own = _planned(given, question, typed)
        except Error as error:
            if _has_route(given, bare, typed):
                barred[label] = error.cause
            continue
        if own.resampling and own.frame.size > _MOST_RESAMPLED:
            barred[label] = f"Resampling over {_MOST_RESAMPLED:,} rows is slow. Each can be run alone."
        else:
            found.append(Principle(label, typed, own))
    if given.method.name not in _ALIASES and not any(_same(given, each.plan) for each in found):
        chosen = ", ".join(given.options[name].span.text for name in _CHOICES if name in given.options)
        found.append(Principle("as written" if chosen else "default", chosen, given))
    return found, barred


def _planned(given: Plan, question: Mapping[str, Keyword], typed: str) -> Plan:
    options = {name: keyword for name, keyword in question.items() if name not in _OPTIONAL}
    defaults = {name: keyword for name, keyword in question.items() if name in _OPTIONAL}
    return plan(given.formula, {**options, **_keywords(typed)}, defaults, given.frame.scope, whole=True)


def _has_route(given: Plan, bare: Mapping[str, Keyword], typed: str) -> bool:
    try:
        _planned(given, bare, typed)
    except SpecError:
        return False
    return True


def _same(one: Plan, other: Plan) -> bool:
    def settings(each: Plan) -> Iterator[object]:
        yield each.method
        yield repr(sorted(each.arguments.items()))
        yield each.resampling and replace(each.resampling, typed=None)

    return list(settings(one)) == list(settings(other))
