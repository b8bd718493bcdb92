"""Read a line that is still being typed, which no parser would accept. Light enough to run before NumPy is loaded."""

import re
from collections.abc import Container
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment>\#.*)
      | (?P<text>\"\"\"[\s\S]*?(?:\"\"\"|\Z)|"(?:[^"\\\n]|\\.?)*+"?|'(?:[^'\\\n]|\\.?)*+'?)
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
      | (?P<name>(?:[^\W\d]|\.)[\w.\u0300-\u036f\u0900-\u0e7f]*|`(?:[^`\\\n]|\\.?)*+`?)
      | (?P<sign>[<>=!]=|%(?:in|/)?%|\S)""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_open(self) -> bool:
        """Whether more typing would go into it."""
        mark = self.text[0]
        if mark in "\"'`":
            return re.sub(r"\\.", "", self.text).count(mark) % 2 == 1
        return self.kind != "sign"

    @property
    def value(self) -> str:
        """Without its quotes."""
        if (mark := self.text[0]) not in "\"'`":
            return self.text
        return re.sub(rf"\\([\\{mark}])", r"\1", self.text[1 : None if self.is_open else -1])


def tokens_of(text: str) -> list[Token]:
    return [Token(match.lastgroup or "", match[0], match.start()) for match in _TOKEN.finditer(text)]


def quoted(text: str, mark: str = '"') -> str:
    return mark + re.sub(rf"([\\{mark}])", r"\\\1", text) + mark


def verb_of(tokens: list[Token], verbs: Container[str], columns: Container[str]) -> Token | None:
    """The verb of a statement. A column of the same name wins when an operator follows."""
    words = tokens[2 * _is_named(tokens) :]
    if not words or words[0].text not in verbs:
        return None
    first, *rest = words
    operator = bool(rest) and (rest[0].text == "of" or (rest[0].kind == "sign" and rest[0].text not in ",(["))
    return None if operator and first.text in columns else first


def _is_named(tokens: list[Token]) -> bool:
    return len(tokens) > 1 and tokens[1].text == "="


class Place(NamedTuple):
    """Where the end of an unfinished statement stands."""

    word: Token | None  # the one that is being typed
    verb: str | None
    body: list[Token]  # those before it that follow the name and the verb
    item: list[Token]  # those of `body` that follow the last comma outside brackets
    settled: str  # the statement up to that comma
    calls: list[tuple[str, list[Token]]]  # for each open bracket, the name before it and what it holds so far

    @property
    def option(self) -> str | None:
        """The option whose value this is."""
        return self.item[0].value if _is_named(self.item) else None


def place_of(statement: str, verbs: Container[str], columns: Container[str]) -> Place:
    tokens = tokens_of(statement)
    word = tokens.pop() if tokens and tokens[-1].end == len(statement) and tokens[-1].is_open else None
    before = [token for token in tokens if token.kind != "comment"]
    verb = verb_of(before, verbs, columns)
    body = before[2 * _is_named(before) + bool(verb) :]
    opened: list[int] = []
    comma = -1
    for index, token in enumerate(body):
        if token.text in ("(", "["):
            opened.append(index)
        elif token.text in (")", "]"):
            del opened[-1:]
        elif token.text == "," and not opened:
            comma = index
    calls = [(body[at - 1].text if at and body[at].text == "(" else "", body[at + 1 :]) for at in opened]
    settled = statement[: body[comma].start] if comma >= 0 else ""
    return Place(word, verb and verb.text, body, body[comma + 1 :], settled, calls)


def is_quit(statement: str) -> bool:
    """Also as R and Python spell it."""
    return statement.strip() in ("quit", "quit()", "exit", "exit()", "q()")
