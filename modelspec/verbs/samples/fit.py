"""`fit`: estimate a distribution's parameters and test its fit, or rank several."""

from functools import partial
from typing import Annotated, Any

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats
from modelspec.data.columns import Labels, label_of
from modelspec.design.frame import Frame, Kind
from modelspec.design.scope import Scope, generator, numbers
from modelspec.errors import DataError, SpecError, listing
from modelspec.methods.findings import Findings
from modelspec.methods.options import Level, Option, argument, choice, integer, pick, refuse_argument
from modelspec.numerics.distributions import LAWS, Law, Sample, goodness
from modelspec.numerics.distributions.discrete import Binomial
from modelspec.numerics.distributions.heavy_tailed import StandardT, T
from modelspec.numerics.moments import NOISE
from modelspec.numerics.normality import Outcome, harmless_ties
from modelspec.numerics.tails import critical
from modelspec.planner.notes import event_fact
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import Node, items
from modelspec.values import frozen
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.samples.variables import PASSES, each_variable

_ANDERSON, _KOLMOGOROV, _PEARSON = "Anderson-Darling", "Kolmogorov-Smirnov", "Pearson chi-squared"
_HEADERS = {
    "distribution": "",
    "log_likelihood": "log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "delta_aic": "AIC - best",
    "distance": "KS D",
}


def _family(node: Node, scope: Scope) -> type[Law]:
    name = pick(node, scope, LAWS)
    if name != "binomial":
        refuse_argument(node)
        return LAWS[name]
    if (size := argument(node)) is None:
        raise SpecError("`binomial` needs its number of trials.", "Write binomial(10), for instance.", node.span)
    return Binomial.of_size(integer(1, 2**53)(size, scope))


def _families(node: Node, scope: Scope) -> tuple[type[Law], ...]:
    found = {family.name: family for family in (_family(item, scope) for item in items(node))}
    if len({family.support.whole for family in found.values()}) > 1:
        cause = "A density and a probability are in different units, so their likelihoods cannot be ranked."
        raise SpecError(cause, "List continuous distributions alone, or discrete ones.", node.span)
    return tuple(found.values())


Families = Annotated[
    tuple[type[Law], ...],
    Option(
        "The distribution, or a list of them to rank.",
        _families,
        tuple("binomial(10)" if name == "binomial" else name for name in LAWS),
    ),
]
By = Annotated[str, choice("How the parameters are estimated.", "likelihood", "moments")]
Draws = Annotated[
    int, Option("Samples to simulate for the p of Anderson-Darling and Kolmogorov-Smirnov.", integer(0), ("999",))
]


@verb("fit", "fit x, dist=gamma", subjects=(1, 1), passes=(*PASSES, "seed"), fits="variables")
def fit(request: Request, *, dist: Families = (), by: By = "likelihood", ci: Level = 0.95, draws: Draws = 0) -> Output:
    """Fits a distribution by maximum likelihood or by moments, and tests its fit. A list is ranked by AIC."""
    if not dist:
        raise SpecError("`fit` needs a distribution.", f"Add dist= with {listing(LAWS, 'or', most=30)}; or a list.")
    limits.DRAWS.check(draws)
    if draws and dist[0].support.whole and (keyword := request.statement.options.get("draws")):
        raise SpecError("`draws=` serves the tests of continuous distributions.", "Remove it.", keyword.span)
    what = f"The {dist[0].name} distribution" if len(dist) == 1 else "Distributions"
    title = f"{what}, fitted by {'moments' if by == 'moments' else 'maximum likelihood'}"
    return each_variable(request, partial(_findings, dist, by, ci, draws), title, ci)


@frozen
class _Fit:
    law: Law
    se: Floats
    log_likelihood: float
    distance: float  # Kolmogorov's
    tests: dict[str, Outcome]
    classes: goodness.Classes | None
    notes: list[str]

    @property
    def aic(self) -> float:
        return 2 * len(self.se) - 2 * self.log_likelihood


def sample_of(frame: Frame, whole: bool = False) -> Sample:
    """A variable's values; those of a factor with two levels are 0 and 1. `whole` takes rounding noise off counts."""
    assert frame.response
    if frame.response.kind is not Kind.BINARY:
        numbers(frame.response.column, frame.response.node)
    sample = Sample.of(frame.y, frame.counts)
    if whole and (np.abs((rounded := sample.values.round()) - sample.values) <= NOISE * np.abs(rounded)).all():
        return Sample.of(rounded, sample.counts)
    return sample


def estimate(family: type[Law], sample: Sample, by: str = "likelihood") -> tuple[Law, Floats]:
    """The fitted member and its standard errors, or a DataError that says why there is none."""
    if (stray := family.support.stray(sample)) is not None:
        cause = (
            f"The {family.name} distribution takes {family.support.what}, and {label_of(stray)} is among the values."
        )
        raise DataError(cause, "Choose another distribution, transform the variable, or leave rows out with where=.")
    least, most = sample.values[[0, -1]]
    if len(family.__match_args__) > 1 and most - least <= 2 * NOISE * max(-least, most):
        raise DataError("The values are constant.", f"The {family.name} distribution needs values that differ.")
    if by == "moments":
        law, se = family.by_moments(sample)
    else:
        law = family.by_likelihood(sample)
        se = law.likelihood_se(sample)
    if not np.isfinite(law.theta).all():
        raise DataError(f"The values are too close together for the {family.name} distribution.", "Use dist=normal.")
    return law, np.where(se > 0, se, np.nan)


def _fit(family: type[Law], sample: Sample, by: str, draws: int, seed: int, label: str) -> _Fit:
    law, se = estimate(family, sample, by)
    log_likelihood, notes = law.log_likelihood(sample), []
    if np.isnan(se).any():
        why = "the estimates are ends of the data" if not law.regular else "an estimate is at the edge of its range"
        notes.append(f"The {law.name} fit has no standard errors: {why}.")
    if log_likelihood == -np.inf:
        notes.append(f"Some values are impossible under the {law.name} fit, so its likelihood is 0.")
    try:  # the tests ask about the family, and their null distributions hold for maximum likelihood
        best = law if by == "likelihood" else family.by_likelihood(sample)
    except DataError as error:
        return _Fit(law, se, log_likelihood, np.nan, {}, None, [*notes, f"The fit is not tested. {error.cause}"])
    if (tested := goodness.interior(best, sample)).n < 5:
        return _Fit(law, se, log_likelihood, np.nan, {}, None, [*notes, "There are too few values to test the fit."])

    tests, distance, scores = {}, np.nan, goodness.scores_of(best)
    if not law.support.whole:
        distance, anderson = goodness.distances(best, tested)
        if draws:
            limits.ROWS.check(draws * sample.n)
            p = goodness.simulated_p(best, sample, draws, generator(seed, label, law.name))
            tests = {_ANDERSON: Outcome(anderson, p[1]), _KOLMOGOROV: Outcome(distance, p[0])}
        else:
            tests = {_ANDERSON: Outcome(anderson, goodness.anderson_darling_p(scores, anderson))}
        if anderson != anderson:
            notes.append(f"Anderson-Darling is undefined for {law.name}: a value lies at the very end of its range.")
        if sample.counts.max() > harmless_ties(sample.n):
            notes.append("Many values are tied, which alone can make a continuous distribution fail its tests.")
    classes = goodness.classify(best, tested)
    tests[_PEARSON] = goodness.pearson(best, scores, classes)
    tests = {name: outcome for name, outcome in tests.items() if outcome.p == outcome.p}
    if not tests and law.support.most != 1:
        notes.append("A fit is not tested where too few classes expect 5 cases.")
    return _Fit(law, se, log_likelihood, distance, tests, classes if law.support.whole and tests else None, notes)


def _findings(families: tuple[type[Law], ...], by: str, level: float, draws: int, frame: Frame, label: str) -> Findings:
    sample, fits, faults = sample_of(frame, families[0].support.whole), [], []
    for family in families:
        try:
            fits.append(_fit(family, sample, by, draws, frame.scope.seed, label))
        except DataError as error:
            faults.append((family.name, error))
    if not fits:
        raise faults[0][1]
    fits.sort(key=lambda each: each.aic)
    ranked = len(families) > 1
    tables = [_estimates(fits, level, ranked), _likelihoods(fits, sample.n, ranked), _tests(fits, ranked)]
    tables = [tables[1], tables[0], tables[2]] if ranked else tables + _details(fits[0], sample, by)
    notes = [note for each in fits for note in each.notes]
    notes += [f"`{name}` is left out. {error.cause}" for name, error in faults]
    if by == "moments" and any(each.tests for each in fits):
        notes.append("The tests and KS D judge the family, at its maximum-likelihood estimates.")
    facts = event_fact(frame) if frame.response and isinstance(frame.response.column, Labels) else {}
    return Findings([table for table in tables if len(table)], list(dict.fromkeys(notes)), facts=facts, n=sample.n)


def _estimates(fits: list[_Fit], level: float, ranked: bool) -> Table:
    names = [(each.law, name) for each in fits for name in each.law.parameters]
    theta, se = np.concatenate([each.law.theta for each in fits]), np.concatenate([each.se for each in fits])
    margin = critical(level) * se
    columns = {
        "term": [f"{law.name} {name}" if ranked else name for law, name in names],
        "estimate": theta,
        "se": se,
        "lower": np.maximum(theta - margin, [-np.inf if name in law.free else 0 for law, name in names]),
        "upper": np.minimum(theta + margin, [1 if name == "prob" else np.inf for _, name in names]),
    }
    return Table("estimates", columns, "Parameters", shown=("term", "estimate") if np.isnan(se).all() else None)


def _likelihoods(fits: list[_Fit], n: float, ranked: bool) -> Table:
    aic = np.array([each.aic for each in fits])
    columns: dict[str, Any] = {
        "distribution": [each.law.name for each in fits],
        "log_likelihood": np.array([each.log_likelihood for each in fits]),
        "aic": aic,
        "bic": aic + (np.log(n) - 2) * np.array([len(each.se) for each in fits]),
    }
    if ranked:
        odds = np.exp((aic[0] - aic) / 2)
        columns |= {"delta_aic": aic - aic[0], "aic_weight": odds / odds.sum()}
    if not fits[0].law.support.whole:
        columns["distance"] = np.array([each.distance for each in fits])
    if not ranked:
        return Table("fit", columns, "Fit", headers=_HEADERS)
    test = _PEARSON if fits[0].law.support.whole else _ANDERSON
    columns["p"] = np.array([each.tests.get(test, Outcome()).p for each in fits])
    title, shown = f"Ranked by AIC, with the {test} test of each", tuple(c for c in columns if c != "aic_weight")
    return Table("fit", columns, title, shown=shown, headers=_HEADERS, two_sided=True)


def _tests(fits: list[_Fit], ranked: bool) -> Table:
    rows = [(each.law.name, name, outcome) for each in fits for name, outcome in each.tests.items()]
    statistic, p, df = np.reshape([outcome for *_, outcome in rows], (-1, 3)).T
    columns = {"term": [name for _, name, _ in rows], "statistic": statistic, "df": df, "p": p}
    return Table(
        "tests",
        {"distribution": [name for name, *_ in rows], **columns} if ranked else columns,
        "Goodness of fit, allowing for the estimated parameters",
        "Statistic",
        shown=() if ranked else None,
        headers=_HEADERS,
        two_sided=True,
    )


def _details(found: _Fit, sample: Sample, by: str) -> list[Table]:
    """What there is room for when one distribution is fitted."""
    if found.classes:
        return [_classes(found.classes, found.law)]
    if not isinstance(found.law, T):
        return []
    try:
        law, se = estimate(StandardT, sample, by)
    except DataError:
        return []
    log_likelihood = law.log_likelihood(sample)
    if (aic := 2 - 2 * log_likelihood) > found.aic + 10:  # no rival
        return []
    columns = {"term": ["df"], "estimate": law.theta, "se": se, "log_likelihood": log_likelihood, "aic": aic}
    return [Table("standard_t", columns, "With location 0 and scale 1, as dist=standard_t", headers=_HEADERS)]


def _classes(classes: goodness.Classes, law: Law) -> Table:
    least, most = (law.support.least, law.support.most) if law.regular else np.round(law.theta)

    def spelled(first: float, last: float) -> str:
        if first == last:
            return label_of(first)
        return f"{label_of(first)} or more" if last == np.inf else f"{label_of(first)} to {label_of(last)}"

    labels = list(map(spelled, [least, *classes.edges + 1], [*classes.edges, most]))
    columns = {"value": labels, "observed": classes.observed, "expected": classes.expected}
    return Table("classes", columns, "Counts", shown=None if len(labels) <= 20 else ())
