"""HTML. Every piece of text is escaped here, and nowhere else."""

import base64
from collections.abc import Sequence
from functools import cache
from html import escape
from importlib import resources

from modelspec.render.controls import harmless
from modelspec.render.elements import Element, Fields, Grid, Heading, Lines, Listing, Notes, Paragraph, Run, runs_of

# The page can load nothing and run nothing.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
# Quarto restyles tables, and Jupyter reads $...$ as mathematics, unless they are told not to.
_AS_IS = 'class="modelspec tex2jax_ignore mathjax_ignore"'


@cache
def _style(name: str) -> str:
    return resources.files("modelspec.render").joinpath(name).read_text(encoding="utf-8")


def write(elements: Sequence[Element]) -> str:
    """A fragment that carries its own style, for a notebook or another page."""
    return f"<div {_AS_IS}>\n<style>{' '.join(_style('result.css').split())}</style>\n{_blocks(elements)}\n</div>"


def page(elements: Sequence[Element], title: str, footer: Sequence[str]) -> str:
    lines = "".join(f"<p>{escape(line)}</p>" for line in footer)
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(title)}</title>
<style>
{_style("page.css")}{_style("result.css")}</style>
</head>
<body>
<main class="modelspec">
{_blocks(elements)}
</main>
<footer>{lines}</footer>
</body>
</html>"""


def _blocks(elements: Sequence[Element]) -> str:
    return harmless("\n".join(map(_block, elements)))


def _runs(runs: Sequence[Run]) -> str:
    def marked(run: Run) -> str:
        text = escape(run.text)
        for tag, on in (("code", run.code), ("em", run.italic), ("strong", run.bold)):
            text = f"<{tag}>{text}</{tag}>" if on else text
        return f'<a href="{escape(run.link)}">{text}</a>' if run.link else text

    return "".join(map(marked, runs))


def _block(element: Element) -> str:
    match element:
        case Heading(text, level):
            return f'<h{level + 2} class="{"result" if level == 1 else "stratum"}">{escape(text)}</h{level + 2}>'
        case Fields(items):
            pairs = (f"<dt>{escape(k)}</dt><dd>{_runs([Run(v, code=k == 'Call')])}</dd>" for k, v in items)
            return f"<dl>{''.join(pairs)}</dl>"
        case Lines(lines, small):
            return f'<p class="{"small" if small else "lines"}">{"<br>".join(map(escape, lines))}</p>'
        case Notes(notes):
            return "\n".join(f'<p class="note"><strong>Note.</strong> {_runs(runs_of(note))}</p>' for note in notes)
        case Listing(text, kind):
            return f'<pre class="{kind}">{escape(text)}</pre>'
        case Paragraph(runs, heading) if heading:
            return f"<h{heading}>{_runs(runs)}</h{heading}>"
        case Paragraph(runs, _, marker, depth) if depth:
            bullet = marker and f'<span class="marker">{"•" if marker == "-" else marker}</span>'
            return f'<p class="item" style="margin-left:{1.6 * depth:g}em">{bullet}{_runs(runs)}</p>'
        case Paragraph(runs):
            return f"<p>{_runs(runs)}</p>"
        case Grid():
            return _table(element)
    image = base64.b64encode(element.draw("png")).decode()
    return f'<img alt="{escape(element.description)}" src="data:image/png;base64,{image}">'


def _table(grid: Grid) -> str:
    kinds = [' class="number"' if right else "" for right in grid.numeric]
    head = "".join(f'<th scope="col"{kind}>{escape(text)}</th>' for kind, text in zip(kinds, grid.headers, strict=True))
    columns = [
        [
            f"<td{kind}>{escape(text)}{'&numsp;' * lack}</td>"
            for text, lack in zip(texts, grid.fractions(k), strict=True)
        ]
        for k, (kind, texts) in enumerate(zip(kinds, grid.columns, strict=True))
    ]
    body = "\n".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
    caption = grid.title and f"<caption>{escape(grid.title)}</caption>"
    rows = f"<thead><tr>{head}</tr></thead>\n<tbody>\n{body}\n</tbody>"
    table = f'<table data-quarto-disable-processing="true">{caption}\n{rows}</table>'
    return f'<div class="wide">{table}</div>' + (grid.footer and f'<p class="small">{escape(grid.footer)}</p>')
