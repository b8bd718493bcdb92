"""Users' text and numbers as R source. Nothing of a user's reaches a script but through these."""

import math
import re
import textwrap
from collections.abc import Iterable

from modelspec.data.columns import Column, Labels

_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
_RESERVED = re.compile(r"if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA(_\w+_)?")
WIDTH = 80


def string(text: str) -> str:
    """In ASCII, so that it means the same in any locale."""
    return '"' + "".join(_ESCAPES.get(c) or (c if " " <= c <= "~" else _escaped(ord(c))) for c in text) + '"'


def _escaped(point: int) -> str:
    if point == 0 or 0xD800 <= point <= 0xDFFF:  # no string of R's can hold these
        point = 0xFFFD
    return f"\\u{point:04x}" if point <= 0xFFFF else f"\\U{point:08x}"


def number(value: float) -> str:
    if math.isfinite(value):
        return repr(float(value)).removesuffix(".0")
    return "NA" if math.isnan(value) else "Inf" if value > 0 else "-Inf"


def vector(items: Iterable[str]) -> str:
    """Of pieces of R. A long one takes several lines."""
    items = list(items)
    if len(items) == 1:
        return items[0]
    if sum(map(len, items)) + 2 * len(items) < WIDTH - 20:
        return f"c({', '.join(items)})"
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) > WIDTH - 4:
            lines.append("")
        lines[-1] += f" {item},"
    return "c(\n " + "\n ".join(lines)[:-1] + "\n)"


def strings(texts: Iterable[str | None]) -> str:
    return vector("NA" if text is None else string(text) for text in texts)


def values(column: Column) -> str:
    if isinstance(column, Labels):
        if column.kind == "text":
            return strings(column.strings())
        return factor(strings(column.strings()), column)
    if column.kind == "logical":
        return vector({0: "FALSE", 1: "TRUE"}.get(value, "NA") for value in column.values.tolist())
    code = vector(map(number, column.values.tolist()))
    return f"({code})" if code.startswith("-") else code


def factor(code: str, like: Labels) -> str:
    return f"factor({code}, levels = {strings(like.levels)}{', ordered = TRUE' * (like.kind == 'ordered')})"


def is_plain(name: str) -> bool:
    """Whether R reads it as a name without quotes, in any locale."""
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9._]*", name)) and not _RESERVED.fullmatch(name)


def member(table: str, name: str) -> str:
    """A column is always reached through its table, so it hides nothing and nothing hides it."""
    return f"{table}${name}" if is_plain(name) else f"{table}[[{string(name)}]]"


def comment(text: str) -> str:
    printable = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.fill(printable, WIDTH, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False)
