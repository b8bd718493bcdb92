"""What every writer must be able to print. All text is plain: a writer escapes it for its format."""

from typing import NamedTuple

from modelspec.results.blocks import Figure


class Heading(NamedTuple):
    text: str
    level: int = 1  # 1 for a result, 2 for a stratum


class Fields(NamedTuple):
    """Labelled lines under the heading: the call, the reason, the rows."""

    items: tuple[tuple[str, str], ...]


class Lines(NamedTuple):
    lines: tuple[str, ...]


class Grid(NamedTuple):
    title: str
    headers: tuple[str, ...]
    columns: tuple[tuple[str, ...], ...]
    numeric: tuple[bool, ...]  # numbers align right or on the decimal point, text left
    footer: str = ""


class Notes(NamedTuple):
    notes: tuple[str, ...]


class Listing(NamedTuple):
    """Verbatim text, such as code."""

    text: str


Element = Heading | Fields | Lines | Grid | Notes | Listing | Figure
