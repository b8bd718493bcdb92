"""Colour, for what is typed and what is printed. Only the terminal's own sixteen, so that any theme suits."""

import os
import re
from collections.abc import Container, Iterator
from typing import TextIO

from modelspec.cli.tokens import tokens_of, verb_of
from modelspec.render.controls import harmless

STYLES = {
    "prompt": "ansigreen bold",
    "verb": "ansiblue bold",
    "column": "ansicyan",
    "function": "ansiblue",
    "option": "ansimagenta",
    "text": "ansigreen",
    "number": "ansiyellow",
    "comment": "ansibrightblack",
    "tilde": "bold",
    "method": "bold",
}
_PRINTED = [
    (r"^.+(?=\n={3,}$)", "1"),
    (r"^-- .* -*$", "36"),
    (r"^Note:", "33"),
    (r"^Error:|(?<=^    ) *\^+$", "1;31"),
]


def is_wanted(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def show(text: str, stream: TextIO) -> None:
    """Print a result or an error, and a blank line."""
    text = harmless(text)
    for pattern, code in _PRINTED if is_wanted(stream) else ():
        text = re.sub(pattern, rf"\033[{code}m\g<0>\033[0m", text, flags=re.MULTILINE)
    print(text, end="\n\n", file=stream, flush=True)


def highlight(script: str, verbs: Container[str], columns: Container[str]) -> Iterator[tuple[str, str]]:
    """The script in stretches, each with its style."""
    tokens, done, verb = tokens_of(script), 0, None
    for index, token in enumerate(tokens):
        gap, after = script[done : token.start], tokens[index + 1].text if index + 1 < len(tokens) else ""
        if index == 0 or "\n" in gap:
            line = [each for each in tokens[index : index + 4] if "\n" not in script[token.start : each.start]]
            verb = verb_of(line, verbs, columns)
        style = token.kind
        if token is verb:
            style = "verb"
        elif token.text in ("~", "|"):
            style = "tilde"
        elif token.text in ("TRUE", "FALSE", "NA"):
            style = "number"
        elif token.kind == "name":
            style = {"=": "option", "(": "function"}.get(after, "column" if token.value in columns else "name")
        yield from (("", gap), (f"class:{style}", token.text))
        done = token.end
    yield "", script[done:]
