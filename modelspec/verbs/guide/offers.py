"""The options on offer to a line, with their values: what `help`, completion and the reference all show."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from modelspec.design.frame import Kind
from modelspec.methods.declare import Layout, Method
from modelspec.methods.options import SEED, Parameter, spelled
from modelspec.methods.registry import methods
from modelspec.planner import resample, routing
from modelspec.planner.plan import Plan
from modelspec.verbs.declare import Verb, verbs

_CHOOSES = {
    "robust": "A principle of robustness; the planner finds its form for the design.",
    "variance": "Whether the groups are taken to have equal variances.",
    "family": "The distribution of the response, for a generalized linear model.",
    "method": "A method by name, in place of the default.",
}
_WITH_RESPONSE = Layout.ANY_TERMS | Layout.PAIRED | Layout.REPEATED


class Offer(NamedTuple):
    help: str
    values: Mapping[str, str]  # as typed, each with the title of the method that it would choose, if it does
    default: str = ""


def situations() -> list[tuple[Kind, Layout]]:
    """Every kind of response with every layout that it can have."""
    return [(kind, layout) for kind in Kind for layout in Layout if (kind is Kind.NONE) != (layout in _WITH_RESPONSE)]


def selectors() -> dict[str, list[str]]:
    """The options that choose between methods, the most used first."""
    return {name: routing.selectors()[name] for name in (*_CHOOSES, *routing.selectors())}


def bare(value: str) -> str:
    return value.partition("(")[0]


def typed(method: Method, option: str, word: str) -> str:
    """A word that chooses a method, with its usual argument: `trim(0.2)`."""
    values = method.parameters[option].option.values if option in method.parameters else ()
    return next((value for value in values if bare(value) == word), word)


def _declared(name: str, parameter: Parameter) -> Offer:
    default = "" if name in routing.selectors() else _spelled(parameter.default)
    return Offer(parameter.option.help, dict.fromkeys(parameter.option.values, ""), default)


def _spelled(default: object) -> str:
    """Nothing for the values that stand for "not given"."""
    match default:
        case bool():
            return str(default).upper()
        case str():
            return default
        case float() if default < float("inf"):
            return f"{default:g}"
        case int() if default:
            return str(default)
    return ""


def general(names: Iterable[str] = routing.GENERAL) -> dict[str, Offer]:
    """Options that name columns, or that every spec takes."""
    helps = {**routing.GENERAL, **routing.COLUMNS}
    values = {"seed": dict.fromkeys(SEED.values, "")}
    return {name: Offer(helps[name], values.get(name, {})) for name in names if name in helps}


def resampling() -> dict[str, Offer]:
    return {name: _declared(name, each) for name, each in resample.OPTIONS.items()}


def of_method(method: Method) -> dict[str, Offer]:
    found = {name: _declared(name, each) for name, each in method.parameters.items()} | general(method.columns)
    for name in found.keys() & routing.selectors():  # one tuning may serve robust=trim(0.2) and method=lts(0.2)
        words = [word for route in method.routes if name in route.when for word in route.words(name) if word]
        values = (v if bare(v) in words or not words else words[0] + v[len(bare(v)) :] for v in found[name].values)
        found[name] = found[name]._replace(values=dict.fromkeys(values, ""))
    if method.boot:
        lent = resampling()
        lent["boot"] = lent["boot"]._replace(
            help="The bootstrap of its intervals.", default=f"percentile({method.boot})"
        )
        found |= {name: each for name, each in lent.items() if name not in found and name != "test"}
    return found


def of_verb(verb: Verb) -> dict[str, Offer]:
    return {name: _declared(name, each) for name, each in verb.parameters.items()} | general(verb.passes or ())


def choices(response: Kind, layout: Layout, given: routing.Words, defaults: routing.Words) -> dict[str, Offer]:
    """The options that lead from here to other methods."""
    found = {}
    for name, words in selectors().items():
        values = {
            typed(way.method, name, word): way.method.title
            for word in words
            for way in routing.winners(response, layout, {**given, name: word}, defaults)[:1]
            if name in way.route.when
        }
        if values:
            found[name] = Offer(_CHOOSES.get(name, "Chooses the method."), values)
    return found


def of_plan(plan: Plan) -> dict[str, Offer]:
    """The options that choose another method, then this method's own, then those of every spec."""
    response = plan.frame.response.kind if plan.frame.response else Kind.NONE
    response = response if response in plan.route.response else next(iter(plan.route.response))  # it was reshaped
    words = {name: (spelled(each.value, plan.frame.scope) or "").casefold() for name, each in plan.options.items()}
    found = choices(response, plan.layout, words, {})
    way = routing.Way(plan.method, plan.route)
    found |= {name: each for name, each in of_method(plan.method).items() if name not in found and way.takes(name, "")}
    found = _merged([found, {name: resampling()[name] for name in ("boot", "test")}])
    unfit = {"event": response is not Kind.BINARY, "id": response is Kind.NONE}
    return found | general(name for name in routing.GENERAL if not unfit.get(name))


def users() -> list[tuple[str, dict[str, Offer]]]:
    """Who takes which options."""
    chosen = {
        name: Offer(_CHOOSES.get(name, "Chooses the method."), dict.fromkeys(words, ""))
        for name, words in selectors().items()
    }
    return [
        ("specs", chosen | general() | {name: resampling()[name] for name in ("boot", "test")}),
        *((name, of_method(method)) for name, method in methods().items()),
        *((name, of_verb(verb)) for name, verb in verbs().items()),
    ]


def every() -> dict[str, Offer]:
    """Each option in its first sense, with the values of all."""
    return _merged(offers for _, offers in users())


def _merged(several: Iterable[Mapping[str, Offer]]) -> dict[str, Offer]:
    found: dict[str, Offer] = {}
    for offers in several:
        for name, offer in offers.items():
            first = found.get(name, offer)
            more = {v: "" for v in offer.values if bare(v) not in map(bare, first.values)}
            found[name] = first._replace(values={**first.values, **more})
    return found
