"""Numbers as people spell them. Every value is the float nearest to its digits."""

import re
import unicodedata
from collections.abc import Iterable

# Besides the words of na=, a column of numbers or dates takes these for missing.
BLANK = re.compile(r"|\.|n/?a|[-+]?nan|#(n/a|div/0!|value!|ref!|name\?|num!|null!|spill!|calc!)|err:5\d\d", re.I)
PLAIN = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)", re.I | re.A)
TWO_WAYS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: about one, or over a thousand
NEARLY = re.compile(r"[<>≤≥~(=]* ?[-+]?[$€£¥]? ?\d[\d.,]* ?[-)*%$€£¥]*")  # <0.5, (12.3), 12.3-
_UNIT = re.compile(r"([-+]?)([$€£¥]) ?(.+)|(.+?) ?([%$€£¥])")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(?:([, '])\d{3}(?:\1\d{3})*|(?:,\d\d)+,\d{3})(?:\.\d*)?", re.A),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. '])\d{3}(?:\1\d{3})*(?:,\d*)?", re.A),
}
_SIGNS = str.maketrans("−–’", "--'")


def split_unit(cell: str) -> tuple[str, str]:
    """A cell's digits in ASCII, and its currency or percent sign."""
    if not cell.isascii() and not re.search("[²³¹⁰-₟①-⓿]", cell):  # a footnote mark must not become a digit
        cell = unicodedata.normalize("NFKC", cell).translate(_SIGNS)
    if cell[-1:].isdigit() and cell[0].isdigit():
        return cell, ""
    if found := _UNIT.fullmatch(cell):
        return (found[1] + found[3], found[2]) if found[2] else (found[4], found[5])
    return cell, ""


def number(digits: str, decimal: str) -> float | None:
    if decimal == "." and PLAIN.fullmatch(digits):
        return float(digits)
    if _GROUPED[decimal].fullmatch(digits):
        digits = re.sub(rf"[^-+\d{decimal}]", "", digits)
    if decimal == ",":
        digits = digits.translate({44: 46, 46: 44})
    return float(digits) if PLAIN.fullmatch(digits) else None


def is_number(cell: str) -> bool:
    digits = split_unit(cell)[0]
    return number(digits, ".") is not None or number(digits, ",") is not None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that some cells need and none forbids."""
    marks: set[str] = set()
    for cell in cells:
        if "," in cell or ("." in cell and not ("." in marks and cell.count(".") == 1)):  # one dot cannot need a comma
            digits = split_unit(cell)[0]
            fits = [mark for mark in ".," if number(digits, mark) is not None]
            if len(fits) == 1:
                marks.add(fits[0])
    return marks.pop() if len(marks) == 1 else None
