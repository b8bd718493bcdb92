"""Cut a script into statements and prose, without parsing them, so that one fault does not hide the next."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from modelspec import limits
from modelspec.errors import Source

_PIECE = re.compile(
    r"""(?P<text>\"\"\"[\s\S]*?\"\"\")
      | (?P<unclosed>\"\"\"[\s\S]*)
      | (?P<quoted>"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`(?:[^`\\\n]|\\.)*+`?)
      | (?P<comment>\#.*)
      | (?P<newline>\n)
      | (?P<code>[^\s"'`\#][^\n"'`\#]*)""",
    re.VERBOSE,
)
_GOES_ON = re.compile(r"(?:[-+*/^:%~|&!<>=,]|[\w.)\]`\"']\s+(?:and|or|in|of))$")


class Prose(NamedTuple):
    """Markdown from `#'` lines, or from a `document` whose code blocks are the script."""

    text: str
    document: bool = False


def _statements(script: str) -> Iterator[tuple[int, int, bool]]:
    """The start and end of each statement or line of prose, and whether it is complete."""
    start, end, depth, goes_on = -1, 0, 0, False
    for piece in _PIECE.finditer(script + "\n"):
        if piece.lastgroup == "comment":
            if start < 0 and piece[0].startswith("#'"):
                yield piece.start(), piece.end(), True
        elif piece.lastgroup != "newline":
            start = piece.start() if start < 0 else start
            end = piece.start() + len(piece[0].rstrip())
            goes_on = piece.lastgroup == "unclosed"
            if piece.lastgroup == "code":
                depth += sum(map(piece[0].count, "([")) - sum(map(piece[0].count, ")]"))
                goes_on = bool(_GOES_ON.search(script, max(start, end - 40), end))
        elif start >= 0 and depth <= 0 and not goes_on:
            yield start, end, True
            start, depth = -1, 0
    if start >= 0:
        yield start, end, False


@lru_cache(maxsize=64)
def split(script: str, file: str | None = None, line: int = 1) -> tuple[Source | Prose, ...]:
    """The statements and paragraphs of prose, in order. `line` is the number of the script's first line."""
    limits.SCRIPT.check(len(script))
    script = re.sub(r"\r\n?", "\n", script.removeprefix("\ufeff"))
    parts: list[Source | Prose] = []
    counted = 0
    for start, end, _ in _statements(script):
        gap = script.count("\n", counted, start)
        line, counted, text = line + gap, start, script[start:end]
        if not text.startswith("#'"):
            parts.append(Source(text, line, file))
        elif gap == 1 and parts and isinstance(parts[-1], Prose):
            parts[-1] = Prose(parts[-1].text + "\n" + text[2:].removeprefix(" "))
        else:
            parts.append(Prose(text[2:].removeprefix(" ")))
    return tuple(parts)


def is_complete(script: str) -> bool:
    """False while the last statement goes on: after a comma or an operator, or inside brackets."""
    return all(complete for _, _, complete in _statements(script))
