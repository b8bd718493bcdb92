"""Choose the method from the kinds, the layout and the options; never from a test on the outcome."""

from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from modelspec.design.frame import Kind
from modelspec.errors import SpecError, listing, suggest
from modelspec.methods.declare import Layout, Method, Route
from modelspec.methods.registry import methods
from modelspec.planner import resample
from modelspec.planner.layouts import describe
from modelspec.syntax.nodes import Keyword

# Options of every spec, which shape the frame or the run rather than the method.
GENERAL = {
    "where": "The rows to use; those where it is missing are left out.",
    "freq": "Each row stands for this many cases.",
    "data": "Another loaded table.",
    "event": "The level of a binary response that counts as the event; by default the second.",
    "id": "The subject of each row, for repeated measures.",
    "seed": "The seed of random draws. It is fixed by default, so a spec always gives the same numbers.",
}
COLUMNS = {"weights": "A column of weights; rows of weight zero do not count.", "given": "Variables to partial out."}
_STRONGEST = ("method", "robust", "family")  # what an error takes as meant, when options contradict each other
_IN_R = {
    "confidence": "ci",
    "conf.level": "ci",
    "subset": "where",
    "mu": "null",
    "var.equal": "variance",
    "paired": "id",
}

Words = Mapping[str, str | None]  # each option, and the word that its value names
Pairs = tuple[tuple[str, str | None], ...]


class Way(NamedTuple):
    method: Method
    route: Route

    def matches(self, words: Words) -> bool:
        words = {option: word for option, word in words.items() if not resample.owns(option, word)}
        # A value that is no word, such as a number, must not pass for an option that was not given.
        return all((words[o] or "?" if o in words else None) in self.route.words(o) for o in self.route.when)

    def takes(self, option: str, word: str | None) -> bool:
        if resample.owns(option, word):
            return bool(resample.takes(self.method, option, word))
        if option in GENERAL or option in self.route.when or option in self.method.columns:
            return True
        if option in _STRONGEST:  # a method may read its tuning from these, but only a route can be chosen by them
            return False
        claimed = resample.takes(self.method, option, word)
        return option in self.method.parameters if claimed is None else claimed

    def options(self) -> list[str]:
        return [name for name in known_options() if name not in GENERAL and self.takes(name, None)]

    def selection(self, words: Words) -> list[str]:
        """The options to add in order to come this way."""
        wanted = {option: self.route.words(option) for option in self.route.when}
        return [f"{option}={some[0]}" for option, some in wanted.items() if words.get(option) not in some and some[0]]

    def strength(self, words: Words) -> tuple[int, ...]:
        chosen = [option for option in self.route.when if option in words]
        return (*(option in chosen for option in _STRONGEST), len(chosen))


@cache
def ways(response: Kind, layout: Layout) -> tuple[Way, ...]:
    routes = (Way(method, route) for method in methods().values() for route in method.routes)
    return tuple(way for way in routes if response in way.route.response and layout in way.route.layout)


@cache
def selectors() -> dict[str, list[str]]:
    """The options that choose between methods, and every word that each can hold."""
    found: dict[str, list[str]] = {}
    for route in (route for method in methods().values() for route in method.routes):
        for option in route.when:
            found[option] = list(dict.fromkeys([*found.get(option, []), *filter(None, route.words(option))]))
    return found


@cache
def known_options() -> tuple[str, ...]:
    declared = (name for method in methods().values() for name in method.parameters)
    return tuple(dict.fromkeys([*GENERAL, *COLUMNS, *selectors(), *declared, *resample.OPTIONS]))


def winners(response: Kind, layout: Layout, given: Words, defaults: Words) -> list[Way]:
    """The strongest of the matching routes that take every given option. More than one is a fault in the routes."""
    words = {**defaults, **given}
    able = [w for w in ways(response, layout) if w.matches(words) and all(w.takes(*each) for each in given.items())]
    best = max((way.strength(words) for way in able), default=None)
    return [way for way in able if way.strength(words) == best]


class Choice(NamedTuple):
    way: Way
    inherits: tuple[str, ...]  # the defaults that apply
    own: tuple[str, ...]  # the given options that are not resampling's


def choose(response: Kind, layout: Layout, given: Pairs, defaults: Pairs, options: Mapping[str, Keyword]) -> Choice:
    if (choice := _choice(response, layout, given, defaults)) is None:
        raise next(_faults(response, layout, dict(given), options))
    return choice


@lru_cache(maxsize=512)
def _choice(response: Kind, layout: Layout, given: Pairs, defaults: Pairs) -> Choice | None:
    """A default that would leave no method, such as robust=median for a table of counts, does not apply."""
    found = winners(response, layout, dict(given), dict(defaults)) or winners(response, layout, dict(given), {})
    if not found:
        return None
    way = found[0]
    passed_over = () if way.matches(dict(defaults + given)) else way.route.when
    inherits = tuple(name for name, word in defaults if way.takes(name, word) and name not in passed_over)
    return Choice(way, inherits, tuple(name for name, word in given if not resample.owns(name, word)))


def check_names(options: Mapping[str, Keyword]) -> None:
    for name, keyword in options.items():
        if name not in known_options():
            meant = next((ours for theirs, ours in _IN_R.items() if suggest(name, [theirs])), name)
            near = suggest(meant, known_options(), "The options are")
            raise SpecError(f"There is no option `{name}`.", near, keyword.span)


def _faults(response: Kind, layout: Layout, given: Words, options: Mapping[str, Keyword]) -> Iterator[SpecError]:
    """Why no route takes this spec, the most telling reason first."""
    here, situation = ways(response, layout), describe(response, layout)
    for name, word in given.items():
        if name in selectors() and not any(way.takes(name, word) and _allows(way, name, word) for way in here):
            fitting = dict.fromkeys(w for way in here if name in way.route.when for w in way.route.words(name) if w)
            offer = f"Here {name}= can be {listing(fitting, 'or', most=30)}." if fitting else "Remove it."
            typed = options[name].value.span.text
            if word in selectors()[name]:
                yield SpecError(f"`{name}={typed}` does not apply to {situation}.", offer, options[name].span)
            near = suggest(word or typed, fitting or selectors()[name])
            yield SpecError(f"There is no `{name}={typed}`.", f"{near} {offer}".strip(), options[name].value.span)

    matching = [way for way in here if way.matches(given)]
    if not matching and (chosen := [name for name in given if name in selectors()]):
        cause = f"No method takes {listing(f'`{options[name].span.text}`' for name in chosen)} for {situation}."
        yield SpecError(cause, "Remove one of them.", options[chosen[-1]].span)
    if not matching:
        offers = [", ".join(way.selection(given)) for way in here]
        mend = "To compare the factor's groups, write y ~ g." if layout is Layout.NUMERIC_FACTOR else ""
        mend = mend or (f"Add {listing(offers, 'or')}." if offers else "`help` lists what each kind of spec gets.")
        yield SpecError(f"No method is the default for {situation}.", mend)
    meant = max(matching, key=lambda way: way.strength(given))
    name = next(name for name, word in given.items() if not meant.takes(name, word))
    able = [way for way in here if all(way.takes(*each) and _allows(way, *each) for each in given.items())]
    able.sort(key=lambda way: way.method.name != "ols")  # the nearest to a comparison of groups
    offers = [", ".join(way.selection(given)) for way in able]
    mend = f"Remove it, or add {listing(dict.fromkeys(offers), 'or')}." if offers else "Remove it."
    if name == "posthoc" and layout in (Layout.FACTORIAL, Layout.REGRESSION):
        mend = "Name the model, m = y ~ a * b, and compare its levels with: means m ~ a | b."
    cause = f"`{name}=` does not apply to the method that this spec gets: {meant.method.title}."
    yield SpecError(cause, f"{mend} That method takes {listing(meant.options())}.", options[name].span)


def _allows(way: Way, option: str, word: str | None) -> bool:
    if option not in way.route.when or resample.owns(option, word):
        return True
    return word is not None and word in way.route.words(option)
