"""The two kinds of column. A single value is a column of length one, as in R."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np

from modelspec.arrays import Floats, Ints, Mask, Rows
from modelspec.syntax.nodes import number_label
from modelspec.values import frozen

_HEAD = 4096


@frozen
class Numbers:
    """Float64, with NaN for missing. Logicals are 0 and 1; dates are days since 1970."""

    values: Floats
    kind: Literal["number", "logical", "date"] = "number"

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> "Numbers":
        return Numbers(self.values[rows], self.kind)

    def missing(self) -> Mask:
        return np.isnan(self.values)


class Indicator(Numbers):
    """Numbers that are known to be 0 or 1, none missing. They take a byte each until floats are asked for."""

    def __init__(self, marks: Mask, kind: Literal["number", "logical", "date"]) -> None:
        self.marks = marks
        vars(self)["kind"] = kind

    @cached_property
    def values(self) -> Floats:
        return self.marks.astype(float)

    def __len__(self) -> int:
        return len(self.marks)

    def take(self, rows: Rows) -> "Indicator":
        return Indicator(self.marks[rows], self.kind)


@frozen
class Labels:
    """Places in `levels`, with -1 for missing. The levels of text are in alphabetical order; others as declared."""

    codes: Ints
    levels: tuple[str, ...]
    kind: Literal["text", "factor", "ordered"] = "text"

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Rows) -> "Labels":
        return Labels(self.codes[rows], self.levels, self.kind)

    def missing(self) -> Mask:
        return self.codes < 0

    def recode(self, levels: Sequence[str]) -> "Labels":
        """The same values over other levels; one that is not among them becomes missing."""
        if tuple(levels) == self.levels:
            return self
        place = {level: code for code, level in enumerate(levels)}
        lookup = np.array([*(place.get(level, -1) for level in self.levels), -1])
        return Labels(lookup[self.codes], tuple(levels), self.kind)

    def used(self) -> "Labels":
        """Without the levels that do not occur."""
        seen = np.zeros(len(self.levels) + 1, dtype=bool)
        for codes in (self.codes[:_HEAD], self.codes[_HEAD:]):  # the first rows mostly hold them all
            seen[codes] = True
            if np.count_nonzero(seen[:-1]) == len(self.levels):
                return self
        return self.recode([level for level, occurs in zip(self.levels, seen.tolist(), strict=False) if occurs])

    def strings(self) -> list[str | None]:
        return [self.levels[code] if code >= 0 else None for code in self.codes.tolist()]


Column = Numbers | Labels


def alphabetical(label: str) -> tuple[str, str, str]:
    """A sort key that is the same in any locale: base letters, then accents, then case."""
    folded = label.casefold()
    if label.isascii():
        return folded.replace("_", " "), folded, label.swapcase()
    folded = unicodedata.normalize("NFKD", folded)
    return "".join(c for c in folded if not unicodedata.combining(c)).replace("_", " "), folded, label.swapcase()


def text(codes: Ints, labels: Sequence[str]) -> Labels:
    """A text column from codes into labels, which may come in any order and more than once."""
    return Labels(codes, tuple(labels)).recode(sorted(set(labels), key=alphabetical))


def strings(values: Sequence[str | None]) -> Labels:
    return text(np.array([-1 if v is None else i for i, v in enumerate(values)], int), [v or "" for v in values]).used()


class _Numerals(Sequence[str]):
    """Whole numbers as labels, each spelled when it is read."""

    def __init__(self, values: Ints) -> None:
        self._values = values

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, place: Any) -> Any:
        found = self._values[place].tolist()
        return tuple(map(str, found)) if isinstance(place, slice) else str(found)

    def __iter__(self) -> Iterator[str]:
        return map(str, self._values.tolist())


def as_labels(column: Column, lazy: bool = False) -> Labels:
    """Any column as levels: numbers ascending, labelled as R does.

    `lazy` is for subjects and clusters, whose many labels are counted but seldom read.
    """
    if isinstance(column, Labels):
        return column
    codes, values = distinct(column.values)
    if column.kind == "number" and np.abs(values).max(initial=0) < 2**53 and (np.rint(values) == values).all():
        numerals = _Numerals(values.astype(np.int64))
        return Labels(codes, cast("tuple[str, ...]", numerals) if lazy else numerals[:], "factor")
    labels = [label_of(value, column.kind) for value in values.tolist()]
    # Numbers that differ by rounding noise get one label, and so one level.
    return Labels(codes, tuple(labels), "factor").recode(list(dict.fromkeys(labels)))


def label_of(value: float, kind: str = "number") -> str:
    if kind == "logical":
        return "TRUE" if value else "FALSE"
    if kind == "date" and abs(value) < 1e7:
        return str(np.datetime64(round(value * 86_400), "s")).removesuffix("T00:00:00").replace("T", " ")
    # Whole numbers are often codes: 100000 must not become 1e+05, nor two long ones fall together.
    return str(int(value)) if abs(value) < 2**53 and value % 1 == 0 else number_label(value)


def distinct(values: Floats) -> tuple[Ints, Floats]:
    """Each value's place among the distinct ones (-1 for NaN), and those in ascending order."""
    if len(values) > 1000:
        low, high = values.min(), values.max()
        if high - low < len(values) and ((whole := values.astype(np.intp)) == values).all():
            codes, present = compact(np.subtract(whole, int(low), out=whole), int(high - low) + 1)
            return codes, present + low
    missing = np.isnan(values)
    found = np.unique(values[~missing])
    return np.where(missing, -1, np.searchsorted(found, values)), found


def compact(codes: Ints, size: int) -> tuple[Ints, Ints]:
    """Number afresh, in order, the codes below `size` that occur. Also gives the old code of each new one."""
    if size > 4 * len(codes) + 1000:
        present, renumbered = np.unique(codes, return_inverse=True)
        return renumbered, present
    seen = np.zeros(size, dtype=bool)
    seen[codes[: 30 * size]] = True  # if codes are evenly spread, so many hold them all
    if not seen.all():
        seen[codes[30 * size :]] = True
    return (codes if seen.all() else (np.cumsum(seen) - 1).take(codes)), np.flatnonzero(seen)


def cross(factors: Sequence[tuple[Ints, int]]) -> tuple[Ints, Ints]:
    """Number the combinations of codes that occur, the last factor fastest. Also gives each combination's codes.

    A factor is its codes and its number of levels.
    """
    codes, present = compact(*factors[0])
    cells = present[:, None]
    for other, width in factors[1:]:
        codes, present = compact(codes * width + other, len(cells) * width)
        cells = np.column_stack([cells[present // width], present % width])
    return codes, cells
