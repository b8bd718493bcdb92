"""Pages about verbs, methods, options and functions, made from their declarations for `help` and the reference."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from modelspec.design.frame import Kind
from modelspec.design.functions import FUNCTIONS
from modelspec.design.functions.declare import Function
from modelspec.errors import listing
from modelspec.methods.declare import Method, Route
from modelspec.methods.registry import methods
from modelspec.planner import routing
from modelspec.planner.layouts import WORDS
from modelspec.planner.plan import Plan
from modelspec.verbs.declare import Verb, verbs
from modelspec.verbs.guide import offers
from modelspec.verbs.guide.offers import Offer, bare

# Not verbs: a spec file writes nothing but plots, and has nothing to leave.
COMMANDS = {
    "save": (
        'save "analysis.mspec"',
        "Writes the statements that succeeded as a spec file. It replaces a file only with overwrite=TRUE.",
    ),
    "quit": ("quit", "Leaves the REPL, as Ctrl-D does."),
}
_FIRST_STEPS = (
    ('data "f.csv"', "Load a table."),
    ("list", "Its columns; describe sums them up."),
    ("y ~ g", "Compare groups. The result names its method, and why."),
    ("y ~ x + z | g", "A regression, separately within each level of g."),
    ("~ x + y", "Association."),
    ("y ~ g, robust=trim(0.2)", "Options follow commas: ci=0.9, where=x > 0, boot=bca."),
    ("m = y ~ x", "Name a spec. A bare verb acts on the last one."),
)
_MORE_HELP = (
    ("help y ~ g", "The method that this line gets, and its options."),
    ("help NAME", "A verb, option, method or function: help robust, help t.test."),
    ("help verbs", "All of them; also help options, help methods, help functions."),
)


class Entries(NamedTuple):
    """Things to type, each with what it means."""

    title: str
    rows: tuple[tuple[str, str], ...]


class Page(NamedTuple):
    title: str
    parts: tuple[str | Entries, ...]  # text is a paragraph


def paragraphs(docstring: str) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in docstring.split("\n\n") if paragraph.strip()]


def summary(docstring: str) -> str:
    """The first sentence, up to any colon."""
    first = re.split(r"(?<=[.:]) (?!\d)", " ".join(docstring.split()), maxsplit=1)[0]
    return first.rstrip(".:") + "."


def _entries(title: str, rows: Iterable[tuple[str, str]]) -> list[Entries]:
    return [Entries(title, found)] if (found := tuple(rows)) else []


def meaning(offer: Offer) -> str:
    """An option's help, with its values and default."""
    values = [value for value in offer.values if value != offer.default or not value[0].isdigit()]
    words = len(values) > 1 and all(value[0].isalpha() and not re.search(r"\(\d", value) for value in values)
    said = f"{'Choose' if words else 'As in'} {listing((f'`{v}`' for v in values), 'or', most=99)}." if values else ""
    return " ".join(filter(None, [offer.help, said, offer.default and f"Default `{offer.default}`."]))


def options(found: Mapping[str, Offer], title: str = "Options") -> list[Entries]:
    return _entries(title, ((f"{name}=", meaning(offer)) for name, offer in found.items()))


def start() -> Page:
    keys = 'In the REPL, Tab completes, `save "f.mspec"` keeps your work, and `quit` leaves.'
    names = f"Verbs: {', '.join(verbs())}."
    return Page(
        "response ~ terms | strata, option=value", (Entries("", _FIRST_STEPS), names, Entries("", _MORE_HELP), keys)
    )


def of_verb(verb: Verb) -> Page:
    more = ["Options of a spec go to the spec that it is given."] * (verb.passes is None and verb.subjects[1] > 0)
    parts: list[str | Entries] = [f"`{verb.usage}`", *paragraphs(verb.help), *options(offers.of_verb(verb)), *more]
    return Page(f"{verb.name} (verb)", tuple(parts))


def selection(method: Method, route: Route) -> str:
    """What to type in order to come this way; nothing for a default."""
    wanted = {name: route.words(name) for name in route.when if None not in route.words(name)}
    return ", ".join(
        f"{name}={offers.typed(method, name, words[0] or '') if len(words) == 1 else '...'}"
        for name, words in wanted.items()
    )


def _reach(route: Route) -> str:
    layouts = [WORDS[layout] for layout in route.layout]
    kinds = listing((str(kind.name).lower() for kind in route.response if kind is not Kind.NONE), "or")
    terms = "any terms" if route.layout == route.layout.ANY_TERMS else "; ".join(layouts)
    lead = listing(filter(None, [kinds and f"{kinds} response", "association" * (Kind.NONE in route.response)]), "or")
    return f"{lead.capitalize()}: {terms}."


def _about(method: Method) -> list[str]:
    facts = f"It estimates {method.estimand}. It assumes {method.assumes}."
    return [*paragraphs(method.help), facts + f" In R: `{method.r}`." * bool(method.r)]


def of_method(method: Method) -> Page:
    routes = _entries(
        "Chosen by", ((selection(method, route) or "(default)", _reach(route)) for route in method.routes)
    )
    return Page(f"{method.name}: {method.title}", (*_about(method), *routes, *options(offers.of_method(method))))


def of_plan(plan: Plan) -> Page:
    found = offers.of_plan(plan)
    others = [
        (f"{name}={value}", title)
        for name, offer in found.items()
        for value, title in offer.values.items()
        if title and title != plan.method.title
    ]
    own = {name: each for name, each in found.items() if name not in routing.GENERAL and not any(each.values.values())}
    rest = f"Every spec also takes {listing(f'`{name}=`' for name in found if name in routing.GENERAL)}."
    parts: list[str | Entries] = [
        f"Why: {plan.route.why}.",
        *_about(plan.method),
        *options(own),
        rest,
        *_entries("Other methods", _joined(others)),
    ]
    return Page(f"{plan.method.name}: {plan.method.title}", tuple(parts))


def _joined(rows: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """The values of one option that lead to one method share a row."""
    values: dict[tuple[str, str], list[str]] = {}
    for typed, title in rows:
        name, _, value = typed.partition("=")
        values.setdefault((name, title), []).append(value)
    for (name, title), (first, *more) in values.items():
        yield f"{name}={first}", title + f" (also {', '.join(more)})" * bool(more)


def _chosen_by(option: str, word: str) -> list[Method]:
    return [m for m in methods().values() if any(option in r.when and word in r.words(option) for r in m.routes)]


def of_option(name: str) -> Page:
    senses: dict[str, list[str]] = {}
    for user, found in offers.users():
        if name in found:
            senses.setdefault(meaning(found[name]), []).append(user)
    if name in routing.selectors():
        leads = ((word, _chosen_by(name, word)) for word in routing.selectors()[name])
        rows = _joined((f"{name}={word}", ", ".join(method.name for method in found)) for word, found in leads)
        return Page(f"{name}= (option)", (offers.every()[name].help, *_entries("Methods", rows)))
    said = (sense if "specs" in users else f"{sense} For {listing(users, most=8)}." for sense, users in senses.items())
    return Page(f"{name}= (option)", tuple(said))


def of_function(function: Function) -> Page:
    return Page(f"{function.name} (function)", (f"`{function.usage}`", *paragraphs(function.help)))


def _titles(found: Iterable[Method]) -> Entries:
    return Entries("", tuple((method.name, method.title) for method in found))


def _functions() -> Page:
    laws = [name[1:] for name in FUNCTIONS if name[0] == "d" and {f"p{name[1:]}", f"r{name[1:]}"} <= FUNCTIONS.keys()]
    plain = sorted(FUNCTIONS.keys() - {use + law for law in laws for use in "dpqr"}, key=str.casefold)
    uses = (
        f"As in R, d (density), p (probability), q (quantile) or r (random draws) goes before {listing(laws, most=99)}."
    )
    return Page("Functions", (Entries("", tuple((name, summary(FUNCTIONS[name].help)) for name in plain)), uses))


def _options() -> Page:
    (_, common), *_ = offers.users()
    others = f"Of some methods and verbs: {', '.join(sorted(offers.every().keys() - common.keys()))}."
    return Page("Options", (Entries("", tuple((f"{name}=", each.help) for name, each in common.items())), others))


INDEXES = {
    "verbs": lambda: Page("Verbs", (Entries("", tuple((name, summary(v.help)) for name, v in verbs().items())),)),
    "methods": lambda: Page("Methods", (_titles(methods().values()),)),
    "options": _options,
    "functions": _functions,
}


def topics() -> dict[str, str]:
    """The names that have a page, and what each is."""
    kinds: dict[str, Iterable[str]] = {
        "function": FUNCTIONS,
        "method": methods(),
        "option": offers.every(),
        "verb": verbs(),
    }
    found = {name: kind for kind, names in kinds.items() for name in names}
    return dict.fromkeys(INDEXES, "index") | dict(sorted(found.items())) | dict.fromkeys(COMMANDS, "command")


def look_up(topic: str) -> list[Page]:
    """Every page of this name; else those of the options that have it as a value; else methods that mention it."""
    if topic in INDEXES:
        return [INDEXES[topic]()]
    every = offers.every()
    pages = [of_verb(verbs()[topic])] if topic in verbs() else []
    if topic in COMMANDS:
        pages.append(Page(f"{topic} (REPL only)", (f"`{COMMANDS[topic][0]}`", COMMANDS[topic][1])))
    pages += [of_method(methods()[topic])] if topic in methods() else []
    for name, words in routing.selectors().items():
        if topic in words and topic not in methods():
            found = _chosen_by(name, topic)
            pages.append(
                of_method(found[0]) if len(found) == 1 else Page(f"{name}={topic}", (every[name].help, _titles(found)))
            )
    pages += [of_option(topic)] if topic in every else []
    pages += [of_function(FUNCTIONS[topic])] if topic in FUNCTIONS else []
    pages = pages or [of_option(name) for name, offer in every.items() if topic in map(bare, offer.values)]
    return pages or _search(topic)


def _search(words: str) -> list[Page]:
    pattern = re.compile(rf"(?<![\w.]){re.escape(words)}(?![\w.])", re.IGNORECASE)
    found = [method for method in methods().values() if words and pattern.search(f"{method.title}; {method.r}")]
    if len(found) > 1:
        return [Page(f"Methods that mention {words}", (_titles(found), f"For one of them: help {found[0].name}"))]
    return [of_method(method) for method in found]
