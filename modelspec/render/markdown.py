"""Markdown, with pipe tables."""

import base64
import re
from collections.abc import Sequence
from urllib.parse import quote

from modelspec.render.controls import harmless
from modelspec.render.elements import Element, Fields, Grid, Heading, Lines, Listing, Notes, Paragraph, Run, runs_of


def escape(text: str) -> str:
    """Users' text stays text: no link, tag, formula, citation, list or table cell can come of it."""
    escaped = re.sub(r"([\\`*_\[\]|$~#@{}^])", r"\\\1", re.sub(r"\s+", " ", text))
    escaped = re.sub(r"^( ?)([-+=](?= |$)|[-=]{2}|:::)|^( ?\d+)([.)] )", r"\1\3\\\2\4", escaped)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("://", "\\://")


def write(elements: Sequence[Element]) -> str:
    return harmless("\n\n".join(map(_block, elements)))


def _fenced(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = " ".join(text.split())
    fence, pad = _fenced(text, 1), " " * ("`" in text)
    return f"{fence}{pad}{text}{pad}{fence}"


def _run(run: Run) -> str:
    text = _code(run.text) if run.code else escape(run.text)
    if text.strip():
        marks = "*" * (2 * run.bold + run.italic)
        text = text.replace(text.strip(), f"{marks}{text.strip()}{marks}", 1)
    return f"[{text}]({quote(run.link, safe=':/?&=#%@+')})" if run.link else text


def _block(element: Element) -> str:
    match element:
        case Heading(text, level):
            return f"{'#' * (level + 2)} {escape(text)}"
        case Fields(items):
            return "  \n".join(f"**{escape(k)}:** {_code(v) if k == 'Call' else escape(v)}" for k, v in items)
        case Lines(lines):
            return "  \n".join(escape(line.strip()) for line in lines)
        case Notes(notes):
            return "\n>\n".join(f"> **Note:** {''.join(map(_run, runs_of(note)))}" for note in notes)
        case Listing(text):
            return f"{_fenced(text, 3)}\n{text}\n{_fenced(text, 3)}"
        case Paragraph(runs, heading, marker, depth):
            lead = (
                "   " * (depth - 1) + f"{marker} "
                if marker
                else "> " * bool(depth) + "#" * heading + " " * bool(heading)
            )
            return lead + "".join(map(_run, runs))
        case Grid(title, headers, _, numeric, footer):
            rows = [map(escape, headers), ("---:" if right else ":---" for right in numeric)]
            rows += [map(escape, row) for row in element.rows]
            table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
            return "\n\n".join(filter(None, [title and f"**{escape(title)}**", table, escape(footer)]))
    return f"![{escape(element.description)}](data:image/png;base64,{base64.b64encode(element.draw('png')).decode()})"
