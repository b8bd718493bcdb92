"""Plain text, as R would print it."""

import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from modelspec.render.controls import harmless
from modelspec.render.elements import Element, Fields, Grid, Heading, Lines, Listing, Notes, Paragraph

WIDTH = 80


def write(elements: Sequence[Element]) -> str:
    return harmless("\n\n".join("\n".join(line.rstrip() for line in _lines(each)) for each in elements))


def _lines(element: Element) -> Iterator[str]:
    match element:
        case Heading(text, 1):
            yield from (text, "=" * min(_width(text), WIDTH))
        case Heading(text):
            yield f"-- {text} " + "-" * (WIDTH - 4 - _width(text))
        case Fields(items):
            for label, value in items:
                yield from _wrap(" ".join(value.split("\n")), f"{label}:".ljust(6) + " ")
        case Lines(lines):
            for line in lines:
                yield from _wrap(line)
        case Notes(notes):
            for note in notes:
                yield from _wrap(note, "Note: ")
        case Listing(text):
            yield text
        case Paragraph(heading=1 | 2):
            yield from _wrap(f"{'#' * element.heading} {element.text}")
        case Paragraph(_, _, marker, depth):
            lead = "  " * (depth - bool(marker)) + f"{marker} " * bool(marker)
            yield from textwrap.wrap(element.text, WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead))
        case Grid():
            yield from _grid(element)
        case _:
            yield from _wrap(f"[Plot: {element.description}]")


def _wrap(text: str, label: str = "") -> list[str]:
    indent = " " * min(len(label) or 2, 7)
    options = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.wrap(text, WIDTH, initial_indent=label, subsequent_indent=indent, **options)  # type: ignore[arg-type]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _pad(grid: Grid, place: int) -> list[str]:
    cells = (text + " " * lack for text, lack in zip(grid.columns[place], grid.fractions(place), strict=True))
    texts, numeric = [text.replace("\n", " ") for text in (grid.headers[place], *cells)], grid.numeric[place]
    width = max(map(_width, texts))
    return [" " * (width - _width(text)) + text if numeric else text + " " * (width - _width(text)) for text in texts]


def _grid(grid: Grid) -> Iterator[str]:
    """A grid that is too wide goes on below, with its labels again, as in R."""
    if grid.title:
        yield grid.title + ":" * ("?" not in grid.title)
    columns = [_pad(grid, place) for place in range(len(grid.columns))]
    labels = grid.numeric.index(True) if any(grid.numeric) else len(columns)
    widths = [_width(column[0]) for column in columns]
    panels: list[list[int]] = [list(range(labels))]
    for place in range(labels, len(columns)):
        # The stars stay with their p-values, and the ends of an interval with each other.
        bound = not grid.headers[place] or (grid.headers[place].endswith("%") and grid.headers[place - 1].endswith("%"))
        follows = place + 1 < len(columns) and (not grid.headers[place + 1] or grid.headers[place].endswith("%"))
        needed = sum(widths[each] + 1 for each in (*panels[-1], place, *[place + 1] * follows)) - 1
        if needed > WIDTH and len(panels[-1]) > labels and not bound:
            panels.append(list(range(labels)))
        panels[-1].append(place)
    for panel in panels:
        gap = "  " if sum(widths[place] + 2 for place in panel) - 2 <= WIDTH else " "
        yield from (gap.join(row) for row in zip(*(columns[place] for place in panel), strict=True))
    if grid.footer:
        yield grid.footer
