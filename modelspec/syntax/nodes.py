"""The nodes of a statement. Each has a `label`, spelled as R's `deparse` would, which names it in results."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from modelspec.errors import Span

CONSTANTS = ("TRUE", "FALSE", "NA")
_TIGHT = {"/", "^", ":", "%%", "%/%"}  # R prints no space round these


def quote(name: str) -> str:
    """A name as it is typed in a spec: in backticks unless it is plain."""
    if re.fullmatch(r"(?!\.\d)(?:[^\W\d]|\.)[\w.\u0300-\u036f\u0900-\u0e7f]*", name) and name not in CONSTANTS:
        return name
    return "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def number_label(value: float) -> str:
    """A number as R's `as.character` gives it: 15 digits, in fixed notation unless that is longer."""
    if value in (float("inf"), float("-inf")) or value != value:
        return {"inf": "Inf", "-inf": "-Inf", "nan": "NaN"}[str(value)]
    if abs(value) < 100_000 and value == int(value):
        return str(int(value))
    mantissa, exponent = f"{value:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(0, len(mantissa.partition(".")[2]) - int(exponent))
    return min(f"{value:.{decimals}f}", f"{mantissa}e{exponent}", key=len)


@dataclass(frozen=True, eq=False)
class Node:
    span: Span

    @property
    def children(self) -> tuple["Node", ...]:
        return ()

    @cached_property
    def label(self) -> str:
        return self._spell()

    def _spell(self) -> str:
        return self.span.text

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The bare names within, each once."""
        return tuple(dict.fromkeys(node.name for node in self.walk() if isinstance(node, Name)))


@dataclass(frozen=True, eq=False)
class Number(Node):
    value: float

    def _spell(self) -> str:
        return number_label(self.value)


@dataclass(frozen=True, eq=False)
class Text(Node):
    value: str

    def _spell(self) -> str:
        return json.dumps(self.value, ensure_ascii=False)


@dataclass(frozen=True, eq=False)
class Constant(Node):
    """TRUE, FALSE or NA."""


@dataclass(frozen=True, eq=False)
class Name(Node):
    name: str

    def _spell(self) -> str:
        return quote(self.name)


@dataclass(frozen=True, eq=False)
class Keyword(Node):
    """`name=value`: an option of a statement, or a named argument of a call."""

    name: str
    value: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.value,)

    def _spell(self) -> str:
        return f"{quote(self.name)} = {self.value.label}"


@dataclass(frozen=True, eq=False)
class Call(Node):
    name: str
    arguments: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.arguments

    def _spell(self) -> str:
        return f"{self.name}({', '.join(node.label for node in self.arguments)})"


@dataclass(frozen=True, eq=False)
class List(Node):
    items: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.items

    def _spell(self) -> str:
        return f"[{', '.join(node.label for node in self.items)}]"


@dataclass(frozen=True, eq=False)
class Group(Node):
    """Brackets as typed, which R keeps in labels."""

    inner: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.inner,)

    def _spell(self) -> str:
        return f"({self.inner.label})"


@dataclass(frozen=True, eq=False)
class Unary(Node):
    operator: str
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)

    def _spell(self) -> str:
        return self.operator + self.operand.label


@dataclass(frozen=True, eq=False)
class Chain(Node):
    """Operands joined from left to right by operators of one strength."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands

    @property
    def steps(self) -> Iterator[tuple[str, Node]]:
        """Each operator with the operand after it."""
        return zip(self.operators, self.operands[1:], strict=True)

    def _spell(self) -> str:
        rest = (f"{op}{node.label}" if op in _TIGHT else f" {op} {node.label}" for op, node in self.steps)
        return self.operands[0].label + "".join(rest)


@dataclass(frozen=True, eq=False)
class Formula(Node):
    """`response ~ terms | strata`. Without a response it asks for association."""

    response: Node | None
    terms: Node
    strata: tuple[Node, ...] = ()

    @property
    def children(self) -> tuple[Node, ...]:
        return (*filter(None, [self.response]), self.terms, *self.strata)

    def _spell(self) -> str:
        left = f"{self.response.label} " if self.response else ""
        bar = " | " + " + ".join(node.label for node in self.strata) if self.strata else ""
        return f"{left}~ {self.terms.label}{bar}"


@dataclass(frozen=True, eq=False)
class Statement:
    """`[name =] [verb] subjects, options`. Without a verb it is a spec."""

    span: Span
    name: str | None
    verb: str | None
    subjects: tuple[Node, ...]
    options: dict[str, Keyword]

    @property
    def text(self) -> str:
        return self.span.text


def word(node: Node) -> str | None:
    """The word that a node names: `trim` for each of `trim`, `"trim"` and `trim(0.2)`."""
    return node.name if isinstance(node, (Name, Call)) else node.value if isinstance(node, Text) else None


def items(node: Node) -> tuple[Node, ...]:
    """The members of `[a, b]` or `c(a, b)`; any other node is a list of one."""
    return node.children if isinstance(node, List) or (isinstance(node, Call) and node.name == "c") else (node,)


def summands(node: Node) -> tuple[Node, ...]:
    """The parts of `a + b + c`; any other node is a sum of one."""
    return node.operands if isinstance(node, Chain) and set(node.operators) == {"+"} else (node,)


def renamed(part: Any, names: Mapping[str, str]) -> Any:
    """A node, or a tuple of them, with some bare names changed."""
    if isinstance(part, Name):
        return Name(part.span, names.get(part.name, part.name))
    if isinstance(part, Node):
        return replace(part, **{each.name: renamed(getattr(part, each.name), names) for each in fields(part)})
    return tuple(renamed(each, names) for each in part) if type(part) is tuple else part
