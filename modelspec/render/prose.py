"""Markdown prose as plain elements, so that each writer escapes it like any other text.

Raw HTML stays text, and images are not fetched: a report shows only what its spec computed.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count, repeat, takewhile
from typing import Any

from modelspec.render.elements import Element, Grid, Listing, Paragraph, Run


@cache
def parser() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table")


def read(markdown: str) -> Iterator[Element]:
    tokens = iter(parser().parse(markdown))
    markers: list[Iterator[str]] = []  # for each open list or quotation
    marker, heading = "", 0
    for token in tokens:
        match token.type:
            case "bullet_list_open" | "blockquote_open":
                markers.append(repeat("-"))
            case "ordered_list_open":
                markers.append(map("{}.".format, count(int(token.attrGet("start") or 1))))
            case "bullet_list_close" | "ordered_list_close" | "blockquote_close":
                markers.pop()
            case "list_item_open":
                marker = next(markers[-1])
            case "heading_open":
                heading = int(token.tag[1])
            case "inline":
                yield Paragraph(tuple(_runs(token.children)), heading, marker, len(markers))
                marker, heading = "", 0
            case "fence" | "code_block":
                yield Listing(token.content.rstrip("\n"))
            case "table_open":
                yield _grid(list(takewhile(lambda each: each.type != "table_close", tokens)))


def _runs(tokens: Sequence[Any]) -> Iterator[Run]:
    style = Run("")
    for token in tokens:
        match token.type:
            case "strong_open" | "strong_close":
                style = style._replace(bold=token.nesting > 0)
            case "em_open" | "em_close":
                style = style._replace(italic=token.nesting > 0)
            case "link_open" | "link_close":
                link = token.attrGet("href") or ""
                style = style._replace(link=link if link.startswith(("http://", "https://", "mailto:")) else "")
            case "softbreak" | "hardbreak":
                yield style._replace(text=" ")
            case _ if token.content:
                yield style._replace(text=token.content, code=token.type == "code_inline")


def _grid(tokens: Sequence[Any]) -> Grid:
    cells = ["".join(run.text for run in _runs(token.children)) for token in tokens if token.type == "inline"]
    right = tuple("right" in (token.attrGet("style") or "") for token in tokens if token.type == "th_open")
    width = len(right)
    return Grid("", tuple(cells[:width]), tuple(tuple(cells[width + k :: width]) for k in range(width)), right)
