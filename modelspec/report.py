"""A spec file's prose, statements and results, as one document in any format."""

import os
import platform
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, overload

from modelspec.data import files
from modelspec.design.scope import DEFAULT_SEED
from modelspec.errors import Error, Source
from modelspec.render import html, latex, markdown, prose, text, word
from modelspec.render.elements import Element, Fields, Lines, Listing, Paragraph
from modelspec.result import FORMATS, Result, as_json, format_of
from modelspec.results.blocks import Figure
from modelspec.syntax.script import Prose
from modelspec.version import __version__

Part = Prose | Source | Result | Error  # a statement is followed by its result, if it has one, or by its error


@dataclass
class Provenance:
    """What a reader needs in order to get the same numbers."""

    seeds: list[int] = field(default_factory=list)
    digests: dict[str, Callable[[], str]] = field(default_factory=dict)  # of the data, by name

    def lines(self) -> list[str]:
        from importlib.metadata import version

        libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas", "formulaic"))
        return [
            f"modelspec {__version__} on Python {platform.python_version()}, with {libraries}.",
            f"Seed: {', '.join(map(str, dict.fromkeys(self.seeds or [DEFAULT_SEED])))}.",
            *(f"SHA-256 of {name}: {digest()}" for name, digest in self.digests.items()),
        ]


class Report(Sequence[Result]):
    """The results of a spec file, in order, with its prose."""

    def __init__(self, parts: Sequence[Part], provenance: Provenance, name: str = "modelspec") -> None:
        self._parts, self._provenance, self._name = parts, provenance, name
        self._results = [part for part in parts if isinstance(part, Result)]

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | Sequence[Result]:
        return self._results[index]

    def __len__(self) -> int:
        return len(self._results)

    def to_list(self) -> list[dict[str, Any]]:
        """What `--format json` prints."""
        return [result.to_dict() for result in self]

    def to_markdown(self) -> str:
        """A woven Markdown document keeps its own text as it was written."""
        blocks = (
            each.text.strip("\n") if isinstance(each, Prose) else markdown.write([each])
            for each in self._elements(keep_documents=True)
        )
        return "\n\n".join([*filter(None, blocks), markdown.write([Lines(tuple(self._provenance.lines()))])])

    def to_html(self) -> str:
        """One page that needs no other file."""
        elements = self._laid_out()
        return html.page(elements, self._title(elements), self._provenance.lines())

    def to_latex(self) -> str:
        """A whole document. `save` also writes its plots, which this can only name."""
        return latex.document(self._laid_out(), self._provenance.lines())

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write the report in the format of the extension: .html, .md, .tex, .docx, .json or .txt."""
        target = Path(path)
        files.write(target, self._content(format or format_of(target), target))

    def _content(self, format: str, target: Path | None = None) -> bytes:
        match format:
            case "docx":
                elements = self._laid_out()
                return word.document(elements, self._title(elements), self._provenance.lines())
            case "latex" if target:
                made = latex.document(self._laid_out(), self._provenance.lines(), _figures_beside(target))
            case "json":
                made = as_json(self.to_list())
            case _ if format in FORMATS.values():
                made = str(self) if format == "text" else getattr(self, f"to_{format}")()
            case _:
                raise Error(f"There is no format {format!r}.", f"Choose one of {', '.join(FORMATS.values())}.")
        return f"{made}\n".encode(errors="replace")

    def _title(self, elements: Sequence[Element]) -> str:
        return next((each.text for each in elements if isinstance(each, Paragraph) and each.heading), self._name)

    def _laid_out(self) -> list[Element]:
        return [each for each in self._elements() if not isinstance(each, Prose)]

    def _elements(self, keep_documents: bool = False) -> Iterator[Element | Prose]:
        statements: list[str] = []  # those without a result share a listing with the next
        for part in [*self._parts, Prose("")]:
            if isinstance(part, Source):
                statements.append(_shortened(part.text))
                continue
            if statements:
                yield Listing("\n".join(statements), "statement")
                statements = []
            if isinstance(part, Prose):
                yield from [part] if keep_documents and part.document else prose.read(part.text)
            elif isinstance(part, Error):
                yield Listing(f"Error: {part}", "error")
            else:
                yield from _without_call(part._elements())

    def __str__(self) -> str:
        return "\n\n\n".join(filter(None, map(as_text, self._parts)))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return html.write(self._laid_out())


def as_text(part: Part) -> str:
    """A result shows its own call, and an error is not the output."""
    if isinstance(part, Prose):
        return text.write(list(prose.read(part.text)))
    return str(part) if isinstance(part, Result) else ""


def _shortened(statement: str) -> str:
    """Long inline data are cut short."""
    lines = statement.split("\n")
    return "\n".join([*lines[:12], "...", lines[-1]]) if len(lines) > 20 and '"""' in statement else statement


def _without_call(elements: Sequence[Element]) -> Iterator[Element]:
    for element in elements:
        if not isinstance(element, Fields):
            yield element
        elif items := tuple(item for item in element.items if item[0] != "Call"):
            yield Fields(items)


def _figures_beside(document: Path) -> Callable[[Figure], str]:
    names: list[str] = []

    def place(figure: Figure) -> str:
        names.append(f"{re.sub('[^A-Za-z0-9-]', '-', document.stem)}-figure-{len(names) + 1}.pdf")
        files.write(document.with_name(names[-1]), figure.draw("pdf"))
        return names[-1]

    return place
