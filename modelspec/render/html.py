"""HTML. Every piece of text is escaped here, and nowhere else."""

import base64
from collections.abc import Sequence
from html import escape

from modelspec.render.elements import Element, Fields, Grid, Heading, Lines, Listing, Notes


def write(elements: Sequence[Element]) -> str:
    return '<section class="modelspec">\n' + "\n".join(map(_block, elements)) + "\n</section>"


def page(body: str) -> str:
    return f'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<title>modelspec</title>\n{body}\n</html>'


def _block(element: Element) -> str:
    match element:
        case Heading(text, level):
            return f"<h{level + 2}>{escape(text)}</h{level + 2}>"
        case Fields(items):
            return "<p>" + "<br>".join(f"<b>{escape(label)}:</b> {escape(value)}" for label, value in items) + "</p>"
        case Lines(lines):
            return "<p>" + "<br>".join(map(escape, lines)) + "</p>"
        case Notes(notes):
            return "\n".join(f'<p class="note"><b>Note:</b> {escape(note)}</p>' for note in notes)
        case Listing(text):
            return f"<pre>{escape(text)}</pre>"
        case Grid(title, headers, columns, numeric, footer):

            def row(tag: str, texts: Sequence[str]) -> str:
                sides = ("right" if right else "left" for right in numeric)
                cells = (
                    f'<{tag} style="text-align:{s}">{escape(t)}</{tag}>' for s, t in zip(sides, texts, strict=True)
                )
                return f"<tr>{''.join(cells)}</tr>"

            caption = title and f"<caption>{escape(title)}</caption>"
            body = "\n".join(row("td", texts) for texts in zip(*columns, strict=True))
            table = f"<table>{caption}<thead>{row('th', headers)}</thead>\n<tbody>\n{body}\n</tbody></table>"
            return table + (footer and f"<p>{escape(footer)}</p>")
    image = base64.b64encode(element.draw("png")).decode()
    return f'<img alt="{escape(element.description)}" src="data:image/png;base64,{image}">'
