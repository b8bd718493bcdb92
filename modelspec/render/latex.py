"""LaTeX, with booktabs tables. It compiles under pdfLaTeX, XeLaTeX and LuaLaTeX."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from urllib.parse import quote

from modelspec.render.elements import Element, Fields, Grid, Heading, Lines, Listing, Notes, Paragraph, Run, runs_of
from modelspec.results.blocks import Figure

Place = Callable[[Figure], str] | None  # saves a figure, and gives the name of its file

_COMMANDS = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless", ">": "textgreater"}
_COMMANDS |= {"|": "textbar", "`": "textasciigrave", '"': "textquotedbl"}
_MATH = {"−": "-", "≤": r"\le", "≥": r"\ge", "≠": r"\ne", "≈": r"\approx", "∞": r"\infty", "√": r"\surd"}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma sigma tau upsilon"
_MATH |= {chr(0x3B1 + k): f"\\{name}" for k, name in enumerate(f"{_GREEK} phi chi psi omega".split()) if name != "-"}
_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after \\ or \item these would be read as arguments
    | {sign: f"\\{name}{{}}" for sign, name in _COMMANDS.items()}
    | {sign: f"${math}$" for sign, math in _MATH.items()}
    | dict.fromkeys(map(chr, [*range(32), *range(127, 160)]), " ")
)
_SECTIONS = ("section", "subsection", "subsubsection", "paragraph")
_PREAMBLE = r"""\documentclass[10pt]{article}
\usepackage{iftex}
\ifPDFTeX
\usepackage[T1]{fontenc}
\usepackage{lmodern}
%s\else
\usepackage{fontspec}
\fi
\usepackage[margin=2.2cm]{geometry}
\usepackage{booktabs,longtable,graphicx,parskip}
\usepackage[hidelinks]{hyperref}
\setlength{\emergencystretch}{3em}
\begin{document}
"""


def escape(text: str) -> str:
    return unicodedata.normalize("NFC", text).translate(_ESCAPES).replace("--", "-{}-")


def write(elements: Sequence[Element], place: Place = None) -> str:
    """A fragment, which needs the packages booktabs, longtable and graphicx."""
    return "\n\n".join(_block(element, place) for element in elements)


def document(elements: Sequence[Element], footer: Sequence[str], place: Place = None) -> str:
    body = write([*elements, Lines(tuple(footer), small=True)], place)
    # pdfLaTeX stops at a letter that it has no glyph for. Such a one prints as its code; the other engines print it.
    foreign = sorted({ord(c) for c in body if ord(c) > 127 and not _in_t1(c)})
    codes = "".join(f"\\DeclareUnicodeCharacter{{{code:04X}}}{{[U+{code:04X}]}}\n" for code in foreign)
    return f"{_PREAMBLE % codes}{body}\n\\end{{document}}"


def _in_t1(letter: str) -> bool:
    return (ord(letter) < 0x17F and letter not in "ĦħĸĿŀŉŦŧ") or letter in "–—‘’“”…€•"


def _code(text: str) -> str:
    return f"\\texttt{{{escape(text)}}}"


def _runs(runs: Sequence[Run]) -> str:
    def marked(run: Run) -> str:
        text = _code(run.text) if run.code else escape(run.text)
        for command, on in (("emph", run.italic), ("textbf", run.bold)):
            text = f"\\{command}{{{text}}}" if on else text
        target = re.sub("([%#&])", r"\\\1", quote(run.link, safe=":/?&=#%@+"))
        return f"\\href{{{target}}}{{{text}}}" if run.link else text

    return "".join(map(marked, runs))


def _block(element: Element, place: Place) -> str:
    match element:
        case Heading(text, level):
            return f"\\{_SECTIONS[level + 1]}*{{{escape(text)}}}" + "\\mbox{}" * (level > 1)
        case Fields(items):
            return "\\\\\n".join(f"\\emph{{{escape(k)}:}} {_code(v) if k == 'Call' else escape(v)}" for k, v in items)
        case Lines(lines, small):
            text = "\\\\\n".join(escape(line.strip()) for line in lines)
            return f"{{\\footnotesize\\raggedright {text}\\par}}" if small else text
        case Notes(notes):
            return "\n\n".join(f"\\textbf{{Note.}} {_runs(runs_of(note))}" for note in notes)
        case Listing(text):  # not verbatim, which users' text could end
            lines = tuple("\\mbox{}" + escape(line).replace(" ", "\\ ") for line in text.split("\n"))
            return "\\begin{flushleft}\\small\\ttfamily\n" + "\\\\\n".join(lines) + "\n\\end{flushleft}"
        case Paragraph(runs, heading) if heading:
            return f"\\{_SECTIONS[min(heading, 4) - 1]}*{{{_runs(runs)}}}"
        case Paragraph(runs, _, marker, depth) if depth:
            bullet = "\\textbullet" if marker == "-" else marker
            return f"{{\\leftskip={1.5 * depth:g}em\\noindent\\llap{{{bullet}\\ }}{_runs(runs)}\\par}}"
        case Paragraph(runs):
            return _runs(runs)
        case Grid():
            return _table(element)
    if place is None:
        return f"\\emph{{{escape(f'[Plot: {element.description}]')}}}"
    return f"\\begin{{center}}\\includegraphics[width=0.85\\linewidth]{{{place(element)}}}\\end{{center}}"


def _table(grid: Grid) -> str:
    def number(text: str, lack: int) -> str:
        return re.sub(r"(?<![\w}])-(?=[\d.I])", "$-$", escape(text)) + f"\\phantom{{{'0' * lack}}}" * bool(lack)

    columns = [
        list(map(number, texts, grid.fractions(k)) if grid.numeric[k] else map(escape, texts))
        for k, texts in enumerate(grid.columns)
    ]
    head, *rows = (" & ".join(row) + " \\\\" for row in [map(escape, grid.headers), *zip(*columns, strict=True)])
    sides = "".join("r" if right else "l" for right in grid.numeric)
    title = grid.title and f"\\textbf{{{escape(grid.title)}}}\\par\\nopagebreak\n"
    width = sum(2 + max(map(len, (text, *cells))) for text, cells in zip(grid.headers, grid.columns, strict=True))
    kind = "longtable" if len(rows) > 30 and width <= 105 else "tabular"
    opening = "\\begin{longtable}[l]" if kind == "longtable" else "\\begin{tabular}"
    repeat = ["\\endhead"] * (kind == "longtable")
    table = "\n".join([f"{opening}{{{sides}}}", "\\toprule", head, "\\midrule", *repeat, *rows, "\\bottomrule"])
    table += f"\n\\end{{{kind}}}"
    if width > 105:
        table = f"\\resizebox{{\\linewidth}}{{!}}{{{table}}}"
    return title + table + (grid.footer and f"\n\n{{\\footnotesize {escape(grid.footer)}}}")
