"""The results that users hold: what was found, with every way to show it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

from modelspec.render import html, markdown, text
from modelspec.render.elements import Element
from modelspec.render.layout import lay_out
from modelspec.results import export
from modelspec.results.blocks import Output
from modelspec.syntax.script import Prose

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """What one statement found. Printing it gives the summary in R's style."""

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

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return export.to_dict(self._output)

    def to_markdown(self) -> str:
        return markdown.write(self._elements())

    def to_html(self) -> str:
        return html.write(self._elements())

    def _elements(self) -> list[Element]:
        return lay_out(self._output)

    def __str__(self) -> str:
        return text.write(self._elements())

    __repr__ = __str__
    _repr_html_ = to_html


class Report(Sequence[Result]):
    """The results of a spec file, in order."""

    def __init__(self, parts: Sequence[Result | Prose]) -> None:
        self._parts = parts
        self._results = [part for part in parts if isinstance(part, Result)]

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | Sequence[Result]:
        return self._results[index]

    def __len__(self) -> int:
        return len(self._results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    def to_list(self) -> list[dict[str, Any]]:
        """What `--format json` prints."""
        return [result.to_dict() for result in self]

    def to_markdown(self) -> str:
        return "\n\n".join(part.text if isinstance(part, Prose) else part.to_markdown() for part in self._parts)

    def to_html(self) -> str:
        return html.page("\n".join(result.to_html() for result in self))

    def __str__(self) -> str:
        return "\n\n\n".join(map(str, self))

    __repr__ = __str__
