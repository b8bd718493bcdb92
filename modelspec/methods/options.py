"""Options as types that carry their parsing, range and help. A method or verb takes one by naming its type."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, NamedTuple, get_args

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats
from modelspec.data.columns import Labels, as_labels
from modelspec.design.evaluate import evaluate
from modelspec.design.functions.declare import flag, single, whole
from modelspec.design.scope import Scope, column, numbers
from modelspec.errors import Error, SpecError, listing, suggest
from modelspec.numerics.tails import Side
from modelspec.syntax.nodes import Call, Keyword, Name, Node, Number, word
from modelspec.values import frozen

Parse = Callable[[Node, Scope], Any]


@frozen
class Option:
    help: str
    parse: Parse
    values: tuple[str, ...]  # as typed, for help and completion; the last must differ from the default
    names: tuple[str, ...] = ()  # as typed, where that is not the parameter's name


class Parameter(NamedTuple):
    name: str  # in Python
    option: Option
    default: Any


def parameters_of(function: Callable[..., Any]) -> dict[str, Parameter]:
    """A function's options, by the names that users type."""
    found: dict[str, Parameter] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        for option in get_args(parameter.annotation)[1:]:
            if isinstance(option, Option):
                found |= dict.fromkeys(option.names or [name.rstrip("_")], Parameter(name, option, parameter.default))
    return found


def read(option: Option, given: Keyword, scope: Scope) -> Any:
    try:
        return option.parse(given.value, scope)
    except Error as error:
        raise error.at(given.value.span) from None


def arguments(
    parameters: Mapping[str, Parameter], given: Mapping[str, Keyword], defaults: Mapping[str, Keyword], scope: Scope
) -> dict[str, Any]:
    """The keyword arguments of a declared function: what is given, else what `set` chose, else its own default."""
    values = {parameter.name: parameter.default for parameter in parameters.values()}
    for name, keyword in defaults.items():
        if name in parameters and name not in given:
            try:
                values[parameters[name].name] = read(parameters[name].option, keyword, scope)
            except SpecError:
                continue  # a default holds for those that take it, and this one takes other values
    seen: dict[str, str] = {}
    for name, keyword in given.items():
        if name in parameters:
            if (other := seen.setdefault(parameters[name].name, name)) != name:
                raise SpecError(f"`{name}=` and `{other}=` choose the same thing.", "Keep one.", keyword.span)
            values[parameters[name].name] = read(parameters[name].option, keyword, scope)
    return values


def spelled(node: Node, scope: Scope) -> str | None:
    """The word that an option's value names, which a parameter from Python may hold."""
    if not isinstance(node, Name):
        return word(node)
    value = scope.parameters.get(node.name)
    return value.strings()[0] if isinstance(value, Labels) and len(value) == 1 else node.name


def pick(node: Node, scope: Scope, words: Collection[str]) -> str:
    """One of some words, in any letter case, with R's dots for underscores: two.sided."""
    found = (spelled(node, scope) or node.label).casefold().replace(".", "_")
    if found not in words:
        mend = f"{suggest(found, words)} Choose {listing(words, 'or', most=40)}.".strip()
        raise SpecError(f"`{node.span.text}` is not a choice here.", mend, node.span)
    return found


def argument(node: Node) -> Node | None:
    """The 0.2 of `trim(0.2)`; None for a bare `trim`."""
    if not isinstance(node, Call) or not node.arguments:
        return None
    if len(node.arguments) > 1 or isinstance(node.arguments[0], Keyword):
        raise SpecError(f"`{node.name}` takes one value, without a name.", f"Write {node.name}(value).", node.span)
    return node.arguments[0]


def refuse_argument(node: Node) -> None:
    if isinstance(node, Call) and node.arguments:
        raise SpecError(f"`{node.name}` takes no argument.", f"Write {node.name} alone.", node.span)


def choice(help: str, *words: str) -> Option:
    def parse(node: Node, scope: Scope) -> str:
        found = pick(node, scope, words)
        refuse_argument(node)
        return found

    return Option(help, parse, words)


def number(low: float = -np.inf, high: float = np.inf, closed: str = "") -> Parse:
    """A number strictly within a range, unless `closed` holds "[" or "]". For a share, 95 is mended to 0.95."""

    def parse(node: Node, scope: Scope) -> float:
        value = node.value if isinstance(node, Number) else single(evaluate(node, scope), node)
        if low < value < high or (value == low and "[" in closed) or (value == high and "]" in closed):
            return value
        ends = [f"{'at least' if '[' in closed else 'above'} {low:g}"] * (low > -np.inf)
        ends += [f"{'at most' if ']' in closed else 'below'} {high:g}"] * (high < np.inf)
        percent = high <= 1 < value and low < value / 100 < high
        mend = (
            f"Write {value / 100:g} for {value:g}%."
            if percent
            else f"Give a number {listing(ends) or 'that is finite'}."
        )
        raise SpecError(f"{value:g} is out of range: it must be {listing(ends) or 'finite'}.", mend, node.span)

    return parse


def integer(low: int, high: int | limits.Limit = 2**63) -> Parse:
    def parse(node: Node, scope: Scope) -> int:
        value = whole(evaluate(node, scope), node)
        if isinstance(high, limits.Limit):
            high.check(value, node.span)
        elif value > high:
            raise SpecError(f"{value} is too large.", f"Give a whole number from {low} to {high:,}.", node.span)
        if value < low:
            raise SpecError(f"{value} is too small.", f"Give a whole number from {low}.", node.span)
        return value

    return parse


def boolean(node: Node, scope: Scope) -> bool:
    return flag(evaluate(node, scope), node)


def vector(node: Node, scope: Scope) -> Floats:
    return numbers(evaluate(node, scope), node)


def texts(node: Node, scope: Scope) -> tuple[str, ...]:
    return tuple(each or "NA" for each in as_labels(column(evaluate(node, scope), node)).strings())


def text(node: Node, scope: Scope) -> str:
    if isinstance(node, Name) and node.name not in scope.parameters:
        raise SpecError("Text goes in quotes.", f'Write "{node.name}".', node.span)
    if len(found := texts(node, scope)) != 1:
        raise SpecError("One piece of text is needed here.", 'Write it in quotes: "...".', node.span)
    return found[0]


def tuned(defaults: Mapping[str, float], parse: Parse) -> Parse:
    """The number in a value such as `trim(0.2)`. `defaults` holds the words, and what each means when bare."""

    def read_tuning(node: Node, scope: Scope) -> Any:
        default, inner = defaults[pick(node, scope, defaults)], argument(node)
        return default if inner is None else parse(inner, scope)

    return read_tuning


Level = Annotated[float, Option("The confidence level, strictly between 0 and 1.", number(0, 1), ("0.95", "0.9"))]
Alternative = Annotated[Side, choice("The side of the test and its interval.", "two_sided", "greater", "less")]
Null = Annotated[float, Option("The value under the null hypothesis.", number(), ("0.25",))]
Trim = Annotated[
    float,
    Option(
        "The share cut from each end.",
        tuned({"trim": 0.2}, number(0, 0.5, "[")),
        ("trim(0.2)", "trim(0.1)"),
        ("robust",),
    ),
]
SEED = Option(
    "The seed of random draws. It is fixed by default, so a spec always gives the same numbers.", integer(0), ("7",)
)
