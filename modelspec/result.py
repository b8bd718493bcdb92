"""The result that users hold: what one statement found, with every way to show it."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from modelspec.errors import Error
from modelspec.render import apa, html, latex, markdown, sentences, text
from modelspec.render.apa import Estimate
from modelspec.render.elements import Element
from modelspec.render.layout import lay_out
from modelspec.results import export
from modelspec.results.blocks import Output

if TYPE_CHECKING:
    import pandas as pd

FORMATS = {".txt": "text", ".json": "json", ".md": "markdown", ".html": "html", ".tex": "latex", ".docx": "docx"}


def format_of(path: Path) -> str:
    suffix = {".htm": ".html", ".markdown": ".md", "": ".txt"}.get(path.suffix.lower(), path.suffix.lower())
    if suffix not in FORMATS:
        raise Error(f"No format has the extension {path.suffix}.", f"Use one of {', '.join(FORMATS)}.")
    return FORMATS[suffix]


def as_json(value: Any) -> str:
    return json.dumps(value, allow_nan=False, ensure_ascii=False, indent=1)


class Result:
    """What one statement found. Printing it gives the summary in R's style; a notebook shows it as tables."""

    def __init__(self, output: Output) -> None:
        self._output = output

    @property
    def spec(self) -> str:
        return self._output.spec

    @property
    def method(self) -> str:
        return self._output.method

    @property
    def n(self) -> int | None:
        """The cases used."""
        return self._output.n

    @property
    def dropped(self) -> int:
        """The incomplete rows among those that where= keeps."""
        return self._output.dropped

    @property
    def notes(self) -> tuple[str, ...]:
        return self._output.notes

    @property
    def tables(self) -> Mapping[str, "pd.DataFrame"]:
        """Pandas frames by name. The main one is `estimates`."""
        return export.Frames(self._output)

    def estimate(self, term: str | None = None, /, **stratum: object) -> Estimate:
        """One estimate, by its term and stratum: `estimate("educ", area="rural")`. Either may go if only one fits.

        The values in `predict`'s `at=`, after the bar of `means`, and `table`'s `model` are named as strata are.
        """
        return apa.find(self._output, term, stratum)

    def sentence(self) -> str:
        """The finding as a line of a paper, in APA style."""
        return sentences.sentence(self._output)

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return export.to_dict(self._output)

    def to_markdown(self) -> str:
        return markdown.write(self._elements())

    def to_html(self) -> str:
        return html.write(self._elements())

    def to_latex(self) -> str:
        """A fragment, which needs the packages booktabs, longtable and graphicx."""
        return latex.write(self._elements())

    def _elements(self) -> list[Element]:
        return lay_out(self._output)

    def __reduce__(self) -> tuple[Any, ...]:
        # To come back from another process, it leaves behind the data that only `plot` would look at.
        blocks = tuple(table.with_columns(dict(table.columns)) for table in self._output.blocks)
        return Result, (replace(self._output, blocks=blocks, subject=None, plot=None),)

    def __str__(self) -> str:
        return text.write(lay_out(self._output, console=True))

    __repr__ = __str__
    _repr_html_ = to_html
