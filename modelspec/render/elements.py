"""What every writer must be able to print. All text is plain: a writer escapes it for its format."""

import re
from typing import Literal, NamedTuple

from modelspec.results.blocks import Figure

_UNITS = re.compile(r"(?!<1e)[(\[]?[-<]?\d+(,\d+)*")


class Heading(NamedTuple):
    text: str
    level: int = 1  # 1 for a result, 2 for a stratum


class Fields(NamedTuple):
    """Labelled lines under the heading: the call, the reason, the rows."""

    items: tuple[tuple[str, str], ...]


class Lines(NamedTuple):
    lines: tuple[str, ...]
    small: bool = False  # a legend or a footer


class Grid(NamedTuple):
    title: str
    headers: tuple[str, ...]
    columns: tuple[tuple[str, ...], ...]
    numeric: tuple[bool, ...]  # numbers align right or on the decimal point, text left
    footer: str = ""

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns, strict=True))

    def fractions(self, place: int) -> list[int]:
        """How many characters each cell of a column lacks at its end, for the units' digits to line up."""
        units = (self.numeric[place] and _UNITS.match(text) for text in self.columns[place])
        tails = [len(found.string) - found.end() if found else None for found in units]
        longest = max(filter(None, tails), default=0)
        return [0 if tail is None else longest - tail for tail in tails]


class Notes(NamedTuple):
    notes: tuple[str, ...]


class Listing(NamedTuple):
    """Verbatim text."""

    text: str
    kind: Literal["code", "statement", "error"] = "code"


class Run(NamedTuple):
    """A stretch of prose in one style."""

    text: str
    bold: bool = False
    italic: bool = False
    code: bool = False
    link: str = ""  # always http, https or mailto


class Paragraph(NamedTuple):
    runs: tuple[Run, ...]
    heading: int = 0
    marker: str = ""  # of a list item: "-" or "1."
    depth: int = 0  # of lists and quotations

    @property
    def text(self) -> str:
        return "".join(run.text for run in self.runs)


Element = Heading | Fields | Lines | Grid | Notes | Listing | Paragraph | Figure


def runs_of(note: str) -> tuple[Run, ...]:
    """Our own sentences put names in backticks, which the richer formats set as code."""
    parts = note.split("`")
    if len(parts) % 2 == 0:
        return (Run(note),)
    return tuple(Run(part, code=place % 2 == 1) for place, part in enumerate(parts) if part)
