"""Errors that say where, why and how to mend."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple, Self

_SHOWN = 100  # characters of a long line that an error quotes


class Source(NamedTuple):
    """The text of one statement, and where it stands in its file."""

    text: str
    line: int = 1
    file: str | None = None


class Span(NamedTuple):
    """A stretch of a statement."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.line + self.source.text.count("\n", 0, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def excerpt(self) -> str:
        """The place, its line, and carets under the stretch."""
        offset = self.column - 1
        line = self.source.text[self.start - offset :].partition("\n")[0].expandtabs(1)
        cut = max(0, offset - _SHOWN // 2) if len(line) > _SHOWN else 0
        line, offset = line[cut : cut + _SHOWN], offset - cut
        carets = "^" * max(1, min(self.end - self.start, len(line) - offset))
        file = f"{self.source.file}, " if self.source.file else ""
        return f"{file}line {self.line}, column {self.column}:\n    {line}\n    {' ' * offset}{carets}"


class Error(Exception):
    """A fault in a spec or in data: its `cause`, its `mend` and its place, `span`."""

    def __init__(self, cause: str, mend: str = "", span: Span | None = None) -> None:
        super().__init__(cause)
        self.cause, self.mend, self.span = cause, mend, span

    def at(self, span: Span) -> Self:
        """Give the error a place, unless it has a closer one."""
        self.span = self.span or span
        return self

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.span and self.span.excerpt(), self.cause, self.mend]))


class SpecError(Error):
    """The statement cannot be read, or asks for something that has no meaning."""


class DataError(Error):
    """The data cannot be read, or cannot bear the analysis."""


def listing(words: Iterable[object], last: str = "and", most: int = 12) -> str:
    """`a, b and c`, cut short when long."""
    items = [str(word) for word in words]
    if len(items) > most:
        items[most:] = [f"{len(items) - most:,} more"]
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """`Did you mean ...?` when a known word is near; else the known words, after the phrase `otherwise`."""
    words = list(known)
    folded = {each.casefold(): each for each in words}
    if near := get_close_matches(word.casefold()[:_SHOWN], folded, n=1):
        return f"Did you mean `{folded[near[0]]}`?"
    return f"{otherwise} {listing(words, most=30)}." if otherwise and words else ""
