"""Declare a function once: its signature names its arguments, and their types say how each is checked."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from modelspec.arrays import Floats
from modelspec.data.columns import Column, Numbers
from modelspec.design.scope import Scope, Value, column, logical, numbers
from modelspec.errors import SpecError, suggest
from modelspec.syntax.nodes import Call, Keyword, Node
from modelspec.values import frozen

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
Needs = Literal["nothing", "levels", "columns", "rows"]  # "rows": it cannot work on a batch, as n() cannot


class Site(NamedTuple):
    """Where a function is called. One that needs it takes `site` as its first parameter."""

    scope: Scope
    node: Call

    def learn(self, compute: Callable[[], T]) -> T:
        return self.scope.learn(self.node, compute)


def single(value: Value, node: Node) -> float:
    values = numbers(value, node)
    if len(values) != 1 or np.isnan(values[0]):
        raise SpecError(f"`{node.label}` is not a single number.", "Give one number here.", node.span)
    return float(values[0])


def whole(value: Value, node: Node) -> int:
    if not (number := single(value, node)).is_integer():
        raise SpecError(f"`{node.label}` is not a whole number.", "Round it.", node.span)
    return int(number)


def flag(value: Value, node: Node) -> bool:
    return bool(single(Numbers(logical(value, node)), node))


_CHECKS: dict[Any, Callable[[Value, Node], Any]] = {Floats: numbers, Column: column, float: single, int: whole}
_CHECKS |= {kind | None: check for kind, check in _CHECKS.items()} | {bool: flag, Value: lambda value, _: value}


@frozen
class Function:
    name: str
    compute: Callable[..., Any]
    declared: Needs | None
    help: str

    @property
    def needs(self) -> Needs:
        """What it must know of the whole table in order to work on one batch of it."""
        return self.declared or ("rows" if "site" in self.parameters else "nothing")

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """By the names that users type: R's `lower.tail` is Python's `lower_tail`."""
        parameters = inspect.signature(self.compute).parameters
        return {name.rstrip("_").replace("_", "."): parameter for name, parameter in parameters.items()}

    @property
    def usage(self) -> str:
        def argument(name: str, parameter: inspect.Parameter) -> str:
            if parameter.kind is parameter.VAR_POSITIONAL:
                return "..."
            return f"{name}={str(parameter.default).upper()}" if isinstance(parameter.default, int | float) else name

        return f"{self.name}({', '.join(argument(*each) for each in self.parameters.items() if each[0] != 'site')})"

    def call(self, site: Site, values: Sequence[Value]) -> Value:
        """Match arguments as R does, by name and then by position."""
        free = {name: parameter for name, parameter in self.parameters.items() if name != "site"}
        given = list(zip(site.node.arguments, values, strict=True))
        positional: list[Any] = [site] if "site" in self.parameters else []
        named = {}
        for node, value in sorted(given, key=lambda pair: not isinstance(pair[0], Keyword)):
            name = node.name if isinstance(node, Keyword) else next(iter(free), "")
            if name not in free or (isinstance(node, Keyword) and free[name].kind is inspect.Parameter.VAR_POSITIONAL):
                mend = suggest(name, set(free) - {name}) or f"Write {self.usage}."
                raise SpecError(f"{self.name}() does not take this argument.", mend, node.span)
            try:
                checked = _CHECKS[free[name].annotation](value, node.value if isinstance(node, Keyword) else node)
            except SpecError as error:
                if isinstance(node, Keyword) or free[name].default is inspect.Parameter.empty:
                    raise
                raise SpecError(error.cause, f"In this place it is `{name}` of {self.usage}.", error.span) from None
            if free[name].kind is inspect.Parameter.VAR_POSITIONAL:
                positional.append(checked)
            else:
                named[free.pop(name).name] = checked
        for name, parameter in free.items():
            if parameter.default is parameter.empty and not (parameter.kind is parameter.VAR_POSITIONAL and positional):
                raise SpecError(f"{self.name}() needs `{name}`.", f"Write {self.usage}.", site.node.span)
        result = self.compute(*positional, **named)
        return result if isinstance(result, Value) else Numbers(np.atleast_1d(np.asarray(result, dtype=float)))


FUNCTIONS: dict[str, Function] = {}


def function(name: str, needs: Needs | None = None, help: str = "") -> Callable[[F], F]:
    """Users read the docstring, or `help` where one body serves several names."""

    def declare(compute: F) -> F:
        FUNCTIONS[name] = Function(name, compute, needs, help or inspect.getdoc(compute) or "")
        return compute

    return declare
