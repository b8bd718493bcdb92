"""Markdown, with pipe tables."""

import base64
import re
from collections.abc import Sequence

from modelspec.render.elements import Element, Fields, Grid, Heading, Lines, Listing, Notes


def escape(text: str) -> str:
    """Users' text stays text: no link, tag, formula or table cell can come of it."""
    escaped = re.sub(r"([\\`*_\[\]|$~#@{}^!])", r"\\\1", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;")


def write(elements: Sequence[Element]) -> str:
    return "\n\n".join(map(_block, elements))


def _block(element: Element) -> str:
    match element:
        case Heading(text, level):
            return f"{'#' * (level + 2)} {escape(text)}"
        case Fields(items):
            return "  \n".join(f"**{escape(label)}:** {escape(value)}" for label, value in items)
        case Lines(lines):
            return "  \n".join(map(escape, lines))
        case Notes(notes):
            return "\n>\n".join(f"> **Note:** {escape(note)}" for note in notes)
        case Listing(text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}\n{text}\n{fence}"
        case Grid(title, headers, columns, numeric, footer):
            rows = [map(escape, headers), ("---:" if right else ":---" for right in numeric)]
            rows += [map(escape, row) for row in zip(*columns, strict=True)]
            table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
            return "\n\n".join(filter(None, [title and f"**{escape(title)}**", table, escape(footer)]))
    return f"![{escape(element.description)}](data:image/png;base64,{base64.b64encode(element.draw('png')).decode()})"
