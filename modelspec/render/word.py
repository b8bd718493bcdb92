"""Word, with real tables ruled as a journal would have them."""

import io
import re
from collections.abc import Sequence
from typing import Any

from modelspec.errors import Error
from modelspec.render.elements import Element, Fields, Grid, Heading, Lines, Listing, Notes, Paragraph, Run, runs_of

_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def document(elements: Sequence[Element], title: str, footer: Sequence[str]) -> bytes:
    try:
        import docx
        from docx.shared import Cm, Pt
    except ImportError:
        raise Error("Word output needs python-docx.", 'In the clone of modelspec, run: pip install ".[word]"') from None
    made = docx.Document()
    made.core_properties.title, made.core_properties.author = _NOT_XML.sub(" ", title)[:255], ""
    made.core_properties.comments = ""
    made.styles["Normal"].font.name, made.styles["Normal"].font.size = "Calibri", Pt(10.5)
    made.styles["Normal"].paragraph_format.space_after = Pt(6)
    made.sections[0].left_margin = made.sections[0].right_margin = Cm(2.2)
    for element in [*elements, Lines(tuple(footer), small=True)] if footer else elements:
        _add(made, element)
    made.save(content := io.BytesIO())
    return content.getvalue()


def _fill(paragraph: Any, runs: Sequence[Run], points: float | None = None) -> Any:
    from docx.shared import Pt

    for run in runs:
        text = f"{run.text} ({run.link})" if run.link and run.link != run.text else run.text
        added = paragraph.add_run(_NOT_XML.sub(" ", text))
        added.bold, added.italic = run.bold or None, run.italic or None
        added.font.name = "Consolas" if run.code else None
        added.font.size = Pt(points or 9.5) if points or run.code else None
    return paragraph


def _add(made: Any, element: Element) -> None:
    from docx.shared import Cm

    match element:
        case Heading(text, level):
            _fill(made.add_heading(level=level + 2), [Run(text)])
        case Fields(items):
            lines = (
                (Run("\n" * bool(k) + f"{a}: ", italic=True), Run(b, code=a == "Call"))
                for k, (a, b) in enumerate(items)
            )
            fields = [run for line in lines for run in line]
            _fill(made.add_paragraph(), fields, 9.5).paragraph_format.keep_with_next = True
        case Lines(texts, small):
            _fill(made.add_paragraph(), [Run("\n".join(texts))], 8 if small else None)
        case Notes(notes):
            for note in notes:
                _fill(made.add_paragraph(), [Run("Note. ", bold=True), *runs_of(note)])
        case Listing(text, kind):
            _fill(made.add_paragraph(), [Run(text, code=True)]).paragraph_format.keep_with_next = kind == "statement"
        case Paragraph(runs, heading) if heading:
            _fill(made.add_heading(level=heading), runs)
        case Paragraph(runs, _, marker, depth):
            bullet = [Run(("•" if marker == "-" else marker) + "\t")] * bool(marker)
            shape = _fill(made.add_paragraph(), [*bullet, *runs]).paragraph_format
            shape.left_indent, shape.first_line_indent = Cm(0.7 * depth), Cm(-0.7 * bool(marker))
        case Grid():
            _table(made, element)
        case _:
            picture = made.add_picture(io.BytesIO(element.draw("png")), width=Cm(15))
            picture._inline.docPr.set("descr", _NOT_XML.sub(" ", element.description))


def _table(made: Any, grid: Grid) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls
    from docx.shared import Pt

    if grid.title:
        _fill(made.add_paragraph(), [Run(grid.title, bold=True)]).paragraph_format.keep_with_next = True
    columns = [
        [head, *(text + "\N{FIGURE SPACE}" * lack for text, lack in zip(texts, grid.fractions(k), strict=True))]
        for k, (head, texts) in enumerate(zip(grid.headers, grid.columns, strict=True))
    ]
    sizes = [max(map(len, column)) * 0.66 + 1.5 for column in columns]  # in units of the font's size
    points = min(9.5, max(6, int(2 * 485 / sum(sizes)) / 2))
    widths = [Pt(size * min(points, 485 / sum(sizes))) for size in sizes]
    table = made.add_table(len(columns[0]), len(columns))
    table.autofit = False
    for column, width in zip(table.columns, widths, strict=True):
        column.width = width
    for place, row in enumerate(table.rows):
        rules = ["top"] * (place == 0) + ["bottom"] * (place in (0, len(columns[0]) - 1))
        borders = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in rules)
        for cell, column, right, width in zip(row.cells, columns, grid.numeric, widths, strict=True):
            cell.width = width
            cell._tc.get_or_add_tcPr().append(parse_xml(f"<w:tcBorders {nsdecls('w')}>{borders}</w:tcBorders>"))
            paragraph = _fill(cell.paragraphs[0], [Run(column[place], bold=place == 0)], points)
            paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if right else WD_ALIGN_PARAGRAPH.LEFT
            paragraph.paragraph_format.space_after = Pt(0)
            paragraph.paragraph_format.keep_with_next = place < min(len(columns[0]) - 1, 20)
    _fill(made.add_paragraph(), [Run(grid.footer)], 8).paragraph_format.space_after = Pt(0)
