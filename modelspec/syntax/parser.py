"""Parse one statement with lark."""

import re
from collections.abc import Collection, Container
from functools import cache, lru_cache
from importlib import resources
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from modelspec import limits
from modelspec.errors import Source, Span, SpecError, suggest
from modelspec.syntax.hints import diagnose
from modelspec.syntax.nodes import (
    CONSTANTS,
    Call,
    Chain,
    Constant,
    Formula,
    Group,
    Keyword,
    List,
    Name,
    Node,
    Number,
    Statement,
    Text,
    Unary,
    summands,
)

_SYNONYMS = {"and": "&", "&&": "&", "or": "|", "||": "|", "not": "!", "in": "%in%", "**": "^"}
_FIRST_WORD = re.compile(r"(?:(?:[\w.]+|`[^`]+`)\s*=(?!=)\s*)?([\w.]+)(?![\w.]|\s*=)")


@cache
def grammar() -> Lark:
    # Not `cache=True`: that unpickles a predictable file in the shared temporary folder.
    text = resources.files("modelspec_grammar").joinpath("modelspec.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", start=["spec", "command"])


def parse(source: Source, verbs: Collection[str], columns: Container[str] = ()) -> Statement:
    """Read a statement. One that reads both ways begins with a verb, unless a column has that name."""
    first = _FIRST_WORD.match(source.text)
    if first and first[1] in verbs:
        try:
            command = _read(source, "command")
        except SpecError:
            if spec := _as_formula(source):
                return spec
            raise
        return (_as_formula(source) or command) if first[1] in columns else command
    try:
        return _read(source, "spec")
    except SpecError as error:
        just_after = first and error.span and source.text[first.end() : error.span.start].isspace()
        if first and just_after and (mend := suggest(first[1], verbs)):
            raise SpecError(f"`{first[1]}` is not a verb.", mend, Span(source, *first.span(1))) from None
        raise


def _as_formula(source: Source) -> Statement | None:
    try:
        spec = _read(source, "spec")
    except SpecError:
        return None
    return spec if isinstance(spec.subjects[0], Formula) else None


@lru_cache(maxsize=512)
def _read(source: Source, start: str) -> Statement:
    whole = Span(source, 0, len(source.text))
    limits.STATEMENT.check(sum(map(len, source.text.split('"""')[::2])), whole)
    try:
        tree = grammar().parse(source.text, start)
    except UnexpectedInput as fault:
        at_end = isinstance(fault, UnexpectedToken) and fault.token.type == "$END"
        raise diagnose(source, len(source.text) if at_end else fault.pos_in_stream or 0) from None

    parts: list[Any] = list(tree.children)
    name = _unquote(parts.pop(0)) if tree.data.startswith("named") else None
    verb = str(parts.pop(0)) if start == "command" else None
    nodes = [_build(part, source, 0) for part in parts]
    options: dict[str, Keyword] = {}
    for node in nodes:
        if not isinstance(node, Keyword):
            if options:
                raise SpecError("This stands among the options but has no name.", "Write it as name=value.", node.span)
        elif options.setdefault(node.name, node) is not node:
            raise SpecError(f"`{node.name}=` is given twice.", "Keep one.", node.span)
    return Statement(whole, name, verb, tuple(nodes[: len(nodes) - len(options)]), options)


def _build(tree: Any, source: Source, depth: int) -> Node:
    """Turn lark's tree into a node. The limit on nesting keeps this, and every later walk, off the stack's end."""
    if depth > limits.NESTING.most:
        limits.NESTING.check(depth, Span(source, 0, len(source.text)))
    parts = [_build(part, source, depth + 1) if isinstance(part, Tree) else part for part in tree.children]
    nodes = tuple(part for part in parts if isinstance(part, Node))
    tokens = [part for part in parts if isinstance(part, Token)]
    start = parts[0].span.start if isinstance(parts[0], Node) else parts[0].start_pos
    end = parts[-1].span.end if isinstance(parts[-1], Node) else parts[-1].end_pos
    span = Span(source, start, end)

    match tree.data:
        case "number":
            return Number(span, float(tokens[0]))
        case "text":
            return Text(span, tokens[0][3:-3] if tokens[0].startswith('"""') else _unquote(tokens[0]))
        case "name":
            return Constant(span) if tokens[0] in CONSTANTS else Name(span, _unquote(tokens[0]))
        case "keyword":
            return Keyword(span, _unquote(tokens[0]), nodes[0])
        case "call":
            return Call(span, _unquote(tokens[0]), nodes)
        case "items":
            return List(span, nodes)
        case "group":
            return Group(span, nodes[0])
        case "unary":
            return Unary(span, _SYNONYMS.get(tokens[0], str(tokens[0])), nodes[0])
        case "formula":
            return Formula(span, nodes[0], *split_strata(nodes[1]))
        case "association":
            return Formula(span._replace(start=source.text.rindex("~", 0, start)), None, *split_strata(nodes[0]))
    return Chain(span, nodes, tuple(_SYNONYMS.get(token, " ".join(token.split())) for token in tokens))


def split_strata(node: Node) -> tuple[Node, tuple[Node, ...]]:
    """Part `terms | g + h` into the terms and the strata."""
    if not (isinstance(node, Chain) and node.operators[0] == "|"):
        return node, ()
    if len(node.operands) > 2:
        raise SpecError(
            "A spec has one bar.", "Join several strata with +, as in y ~ x | g + h.", node.operands[2].span
        )
    strata = summands(node.operands[1])
    for stratum in strata:
        if isinstance(stratum, Chain) and stratum.operators[0] in ("+", "-", "*", ":", "/"):
            mend = "Join strata with +, as in y ~ x | g + h: every combination of their levels is a stratum."
            raise SpecError("Strata cannot be crossed, nested or subtracted.", mend, stratum.span)
    return node.operands[0], strata


def _unquote(token: str) -> str:
    # A backslash escapes only a quote or itself, so that "C:\new\trial.csv" is a path.
    return re.sub(rf"\\([\\{token[0]}])", r"\1", token[1:-1]) if token[0] in "`'\"" else str(token)
