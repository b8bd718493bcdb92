"""Expressions as R, node by node. Where R's meaning differs from ours, the code says more than the spec did."""

import re
from dataclasses import field

import numpy as np

from modelspec.data.columns import Labels, Numbers, alphabetical, as_labels
from modelspec.design.evaluate import evaluate
from modelspec.design.functions import FUNCTIONS
from modelspec.design.scope import Scope, Value, column, numbers
from modelspec.syntax.nodes import (
    Call,
    Chain,
    Constant,
    Group,
    Keyword,
    List,
    Name,
    Node,
    Number,
    Text,
    Unary,
    number_label,
)
from modelspec.values import frozen
from modelspec.verbs.r_code import literals
from modelspec.verbs.r_code.literals import string, strings, vector

_BASES = {"scale": "scale", "poly": "poly", "bs": "splines::bs", "ns": "splines::ns"}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_IN_R = {"ordered.result": "ordered_result"}


def is_random(node: Node) -> bool:
    calls = (each for each in node.walk() if isinstance(each, Call) and each.name in FUNCTIONS)
    return any({"site", "n"} <= FUNCTIONS[call.name].parameters.keys() for call in calls)


@frozen
class Translator:
    """Columns are those of R's `data`, of the same kinds: text is character, and a date is days since 1970."""

    scope: Scope
    counts: str = ""  # R for the cases that each row stands for
    kept: str = ""  # and for the rows that where= keeps
    _values: dict[Node, Value] = field(default_factory=dict)

    def value(self, node: Node) -> Value:
        if node not in self._values:
            self._values[node] = evaluate(node, self.scope)
        return self._values[node]

    def code(self, node: Node) -> str:
        match node:
            case Number():
                return literals.number(node.value)
            case Text():
                return string(node.value)
            case Constant():
                return node.label
            case Name() if node.name in (self.scope.data or ()):
                return literals.member("data", node.name)
            case Name(name="pi") if "pi" not in self.scope.parameters:
                return "pi"
            case Name():
                return literals.values(column(self.value(node), node))
            case Group():
                return f"({self.code(node.inner)})"
            case List(items=items) | Call(name="c", arguments=items):
                text = isinstance(self.value(node), Labels)
                return vector(map(self.words if text else self.code, items))
            case Unary():
                return node.operator + self.code(node.operand)
            case Chain():
                return self._chain(node)
        assert isinstance(node, Call)
        return self._call(node)

    def words(self, node: Node) -> str:
        """As character."""
        value = column(self.value(node), node)
        if value.kind == "text":
            return self.code(node)
        if self._is_constant(node):
            return strings(as_labels(value).strings())
        return f"as.character({self.labels(node)})"

    def labels(self, node: Node) -> str:
        """As anything that R's `factor` spells as we do."""
        value, code = self.value(node), self.code(node)
        if isinstance(value, Numbers) and value.kind == "date":
            return f"date_labels({code})"
        if isinstance(value, Numbers) and value.kind == "number":
            whole = np.unique(value.values[value.values % 100_000 == 0])
            if any(number_label(each) != str(int(each)) for each in whole.tolist()):
                return f"number_labels({code})"
        return code

    def factor(self, node: Node, more: str = "") -> str:
        """With the levels in our order. R's order of text depends on its locale."""
        value = self.value(node)
        if isinstance(value, Labels) and value.kind == "text":
            levels = value.levels if is_random(node) else value.used().levels
            return f"factor({self.code(node)}, levels = {strings(levels)}{more})"
        return f"factor({self.labels(node)}{more})"

    def _is_constant(self, node: Node) -> bool:
        return not is_random(node) and not any(name in (self.scope.data or ()) for name in node.names)

    def _chain(self, node: Chain) -> str:
        left, operator, right = node.operands[0], node.operators[-1], node.operands[-1]
        if operator in ("+", "-"):
            return self._sum(node)
        if not {*_COMPARISONS, "%in%", "not in"} & set(node.operators):
            gap = "" if operator in "^:" else " "
            return self.code(left) + "".join(f"{gap}{op}{gap}{self.code(each)}" for op, each in node.steps)
        if len(node.operands) > 2:
            left = Chain(node.span, node.operands[:-1], node.operators[:-1])
        x, y = self._comparable(left, right, ranked=operator in _COMPARISONS[2:])
        if operator in _COMPARISONS:
            return f"{x} {operator} {y}"
        # Our `in` binds as a comparison does, and R's %in% more tightly than a product.
        x, y = (f"({code})" if isinstance(each, Chain | Unary) else code for code, each in ((x, left), (y, right)))
        return f"!({x} %in% {y})" if operator == "not in" else f"{x} {operator} {y}"

    def _sum(self, node: Chain) -> str:
        """Sums of decimals lose their rounding noise, so that 1.3 - 1.1 equals 0.2 and ties stay ties."""
        code = self.code(node.operands[0]) + "".join(f" {op} {self.code(each)}" for op, each in node.steps)
        parts = [numbers(self.value(each), each) for each in node.operands]
        plain, ours = parts[0], numbers(self.value(node), node)
        for operator, part in zip(node.operators, parts[1:], strict=True):
            plain = plain + part if operator == "+" else plain - part
        if not np.array_equal(plain, ours, equal_nan=True):
            for digits in range(1, 11):
                if np.array_equal(ours.round(digits), ours, equal_nan=True):
                    return f"round({code}, {digits})"
        return code

    def _comparable(self, left: Node, right: Node, ranked: bool) -> tuple[str, str]:
        x, y = column(self.value(left), left), column(self.value(right), right)
        if isinstance(x, Numbers) and isinstance(y, Numbers):
            return self.code(left), self.code(right)
        if not left.names and right.names:
            return self._comparable(right, left, ranked)[::-1]
        if isinstance(x, Numbers):
            reader = {"date": "days", "logical": "as.logical"}.get(x.kind, "as.numeric")
            return self.code(left), f"{reader}({self.words(right)})"
        if ranked and x.kind != "ordered":
            order = strings(sorted({*x.levels, *as_labels(y).levels}, key=alphabetical))
            return f"match({self.words(left)}, {order})", f"match({self.words(right)}, {order})"
        return self.code(left), self.words(right)

    def _call(self, node: Call) -> str:
        name, given = node.name, _matched(node)
        x = given.pop("x", node)
        match name:
            case "n":
                return "nrow(data)"
            case "I" | "offset":
                return f"({self.code(x)})" if isinstance(x, Chain | Unary) else self.code(x)
            case "ifelse":
                branch = self.words if isinstance(self.value(node), Labels) else self.code
                test, rows = self.code(given["test"]), len(self.value(node))
                test = test if len(self.value(given["test"])) == rows else f"rep({test}, {rows})"
                return f"ifelse({test}, {branch(given['yes'])}, {branch(given['no'])})"
            case "factor" | "ordered":
                more = f", labels = {self.words(given['labels'])}" if "labels" in given else ""
                more += ", ordered = TRUE" * (column(self.value(node), node).kind == "ordered")
                if "levels" in given:
                    return f"factor({self.labels(x)}, levels = {self.words(given['levels'])}{more})"
                return self.factor(x, more)
            case "relevel":
                inner = self.code(x) if column(self.value(x), x).kind == "factor" else self.factor(x)
                return f"relevel({inner}, ref = {self.words(given['ref'])})"
        more = "".join(
            f", {self.code(each)}" if key.isdigit() else f", {_IN_R.get(key, key)} = {self.code(each)}"
            for key, each in given.items()
        )
        if x is node:
            return f"{name}({_first_unnamed(more[2:], node)})"
        whole = self.scope.data is not None and len(self.value(x)) == self.scope.data.rows
        if name in _BASES:
            cases = " * ".join(filter(None, [self.kept, self.counts])) or "1"
            return f"learned({_BASES[name]}, {self.code(x)}{more}, cases = {cases})"
        if name == "rank" and self.counts and whole:
            return f"learned(rank, {self.code(x)}, cases = {self.counts})"
        if name == "rank":
            return f'rank({self.code(x)}, na.last = "keep")'
        if name in ("mean", "median", "sd") and self.counts and whole:
            return f"{name}(rep({self.code(x)}, {self.counts}){more})"
        return f"{name}({self.code(x)}{more})"


def _first_unnamed(arguments: str, node: Call) -> str:
    first = next((name for name in FUNCTIONS[node.name].parameters if name != "site"), "")
    return re.sub(rf"^{re.escape(first)} = ", "", arguments)


def _matched(node: Call) -> dict[str, Node]:
    """Arguments by name, in the function's order, since R's may have others between. Those of `...` are numbered."""
    parameters = {name: each for name, each in FUNCTIONS[node.name].parameters.items() if name != "site"}
    named = {each.name: each.value for each in node.arguments if isinstance(each, Keyword)}
    unnamed = [each for each in node.arguments if not isinstance(each, Keyword)]
    if any(each.kind is each.VAR_POSITIONAL for each in parameters.values()):
        return {str(place): each for place, each in enumerate(unnamed)} | named
    named |= zip((name for name in parameters if name not in named), unnamed, strict=False)
    return {name: named[name] for name in parameters if name in named}
