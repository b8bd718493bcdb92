"""One raw column to a Column: numbers, logicals, dates or text, or an error that names the row."""

import datetime
import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from itertools import compress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.data import dates, numerals
from modelspec.data.columns import Labels, Numbers, label_of, text
from modelspec.data.dataset import Reading
from modelspec.data.numerals import BLANK
from modelspec.data.settings import Origin
from modelspec.errors import DataError, listing, plural

_FEW = 10  # distinct numbers that could be codes for groups
_USUAL = 100  # labels of a column of groups, which is on the path of most analyses
_SAMPLE = 1_000  # distinct values that tell whether a column is text
_DIGIT = re.compile(r"\d")
_NOT_PLAIN = re.compile(r"[^-+\d.eE]", re.A)


class Coded(NamedTuple):
    """Cells as places in their distinct spellings, with -1 for missing. Each spelling is then read once."""

    codes: Ints
    labels: list[str]

    def spread(self, values: Sequence[float | None]) -> Floats:
        return np.array([*values, None], dtype=float)[self.codes]

    def rows(self, chosen: Sequence[bool]) -> Mask:
        return np.array([*chosen, False])[self.codes]

    def first(self, chosen: Sequence[bool], origin: Origin) -> str:
        """The first cell with one of the chosen spellings, and its place."""
        index = int(self.rows(chosen).argmax())
        return f"{self.labels[self.codes[index]][:40]!r} in {origin.place(index)}"


def code(cells: Sequence[str]) -> Coded:
    places = {label: place for place, label in enumerate(dict.fromkeys(cells))}
    return Coded(np.fromiter(map(places.__getitem__, cells), np.intp, len(cells)), list(places))


def tidy(cell: str) -> str:
    """Without the spaces and invisible marks round it, and with accents composed."""
    if cell.isascii():
        return cell.strip(" \t\r\n\0\x1a")
    return unicodedata.normalize("NFC", cell).strip().strip("\0\ufeff\u200b\u200e\u200f ")


def plain_mark(name: str, origin: Origin) -> str | None:
    """The decimal mark under which plain digits need no second look, if there is one."""
    if name in (origin.settings.text or ()):
        return None
    return origin.settings.decimal or origin.decimal or (None if origin.european else ".")


def exact(values: Floats) -> bool:
    """Are these small enough that different whole numbers stay different as floats?"""
    return bool(np.fmax.reduce(values, initial=0) < 2**53 and np.fmin.reduce(values, initial=0) > -(2**53))


def without_na(values: Floats, origin: Origin) -> Floats:
    """The numbers in na= are missing however they are spelled: -99 is -99.0."""
    mark = origin.settings.decimal or origin.decimal or "."
    spelled = (
        numerals.number(word, "." if numerals.PLAIN.fullmatch(word) else mark) for word in origin.settings.na or ()
    )
    codes = [value for value in spelled if value is not None]
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def from_strings(name: str, cells: Sequence[str], origin: Origin) -> Reading:
    if plain_mark(name, origin) == "." and not _NOT_PLAIN.search("".join(cells)):
        with suppress(ValueError):
            if exact(values := np.array([float(cell or "nan") for cell in cells])):
                return Reading(Numbers(without_na(values, origin)))
    return convert(name, code(cells), origin)


def from_objects(name: str, cells: Sequence[Any], origin: Origin) -> Reading:
    """Python values of any types, as a sheet, JSON or an object column holds them. None and NaN are missing."""
    types = set(map(type, cells)) - {type(None)}
    if name not in (origin.settings.text or ()) and all(issubclass(t, Real | Decimal | np.bool_) for t in types):
        with suppress(OverflowError, ValueError):
            values = np.array(cells, dtype=float)
            if types <= {float} or exact(values):
                logical = types and types <= {bool, np.bool_}
                return Reading(Numbers(without_na(values, origin), "logical" if logical else "number"))
    if types and all(issubclass(each, datetime.timedelta) for each in types):
        return durations(name, [None if cell is None else cell.total_seconds() / 86_400 for cell in cells])
    for index, cell in enumerate(cells if types - {str, float, int} else ()):
        if isinstance(cell, list | dict | set | np.ndarray):
            cause = f"`{name}` holds a {type(cell).__name__} in {origin.place(index)}, not a single value."
            raise DataError(cause, "Give each value a column or a row of its own.")
    words = all(isinstance(cell, str) or cell is None or cell != cell for cell in cells)
    decimal = origin.settings.decimal or "."
    coded = code([spell(cell, decimal) for cell in cells])
    return convert(name, coded, origin if words else replace(origin, typed=False))


def durations(name: str, days: Any) -> Reading:
    return Reading(Numbers(np.asarray(days, dtype=float)), (f"`{name}` holds durations, which are read in days.",))


def times(name: str, days: Floats, zone: object) -> Reading:
    notes = () if str(zone) in ("None", "UTC") else (f"The times in `{name}` are read in UTC.",)
    return Reading(Numbers(days, "date"), notes)


def categories(codes: Ints, values: Sequence[Any], ordered: bool) -> Labels:
    """Declared levels, in their order. Two that print alike are one."""
    levels = [label_of(v) if isinstance(v, float) else spell(v).removesuffix(" 00:00:00") for v in values]
    return Labels(codes, tuple(levels), "ordered" if ordered else "factor").recode(list(dict.fromkeys(levels)))


def is_value(cell: str) -> bool:
    """Is this what a row of data holds, and a row of names seldom does?"""
    if _DIGIT.search(cell):
        return numerals.is_number(cell) or dates.spelled(cell) is not None
    return cell in ("NA", "N/A", "NaN", ".") or cell.lower() in ("true", "false")


def spell(cell: Any, decimal: str = ".") -> str:
    """A value as text that reads back as the same value, and in one way only."""
    if isinstance(cell, str):
        return cell
    if cell is None:
        return ""
    if isinstance(cell, bool | np.bool_):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, float | np.floating | Decimal):
        digits = "" if math.isnan(cell) else repr(float(cell)).removesuffix(".0")
        return (f"{digits}0" if numerals.TWO_WAYS.fullmatch(digits) else digits).replace(".", decimal)
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)


def convert(name: str, coded: Coded, origin: Origin) -> Reading:
    if len(coded.labels) <= _USUAL and origin.settings.na is None and (order := _plain(tuple(coded.labels))):
        lookup, levels = order
        return Reading(Labels(coded.codes if lookup is None else lookup.take(coded.codes), levels))
    labels = [tidy(label) for label in coded.labels] if origin.file else coded.labels
    na = origin.settings.na
    missing = {"", *(na if na is not None else () if origin.typed or not origin.file else ("NA",))}
    labels = ["" if label in missing else label for label in labels]
    if name not in (origin.settings.text or ()):
        sample = labels[:: 1 + len(labels) // _SAMPLE]
        if _DIGIT.search("".join(sample)):
            tidied = Coded(coded.codes, labels if origin.file else [tidy(label) for label in labels])
            if found := _numbers(name, tidied, origin) or _dates(name, tidied, origin):
                return found if isinstance(found, Reading) else _text(name, coded.codes, labels, origin, found)
        elif not origin.typed and (reading := _wordless(Coded(coded.codes, labels))):
            return reading
    return _text(name, coded.codes, labels, origin)


@lru_cache(maxsize=256)
def _plain(labels: tuple[str, ...]) -> tuple[Ints | None, tuple[str, ...]] | None:
    """For labels that need no second look: the place of each among the levels (None if its own), and the levels."""
    if not labels or any(label != tidy(label) or BLANK.fullmatch(label) or is_value(label) for label in labels):
        return None
    column = text(np.append(np.arange(len(labels)), -1), labels)
    return None if column.levels == labels else column.codes, column.levels


def _text(name: str, codes: Ints, labels: list[str], origin: Origin, *notes: str) -> Reading:
    if "" in labels:
        column = Labels(codes, tuple(labels)).recode(text(codes[:0], [each for each in labels if each]).levels)
    else:
        column = text(codes, labels)
    if "NA" in labels and origin.settings.na is None:
        notes += (f"`{name}` holds the text 'NA', which is taken as a label and not as missing.",)
    return Reading(column, notes)


def _wordless(coded: Coded) -> Reading | None:
    """Logicals, or a column with nothing in it."""
    truth = {"true": 1.0, "false": 0.0}
    if all(label.lower() in truth or BLANK.fullmatch(label) for label in coded.labels):
        values = [truth.get(label.lower()) for label in coded.labels]
        if set(values) - {None} or "NA" not in coded.labels:
            return Reading(Numbers(coded.spread(values), "logical" if set(values) - {None} else "number"))
    return None


def _as_text(name: str, origin: Origin) -> str:
    return f'add text="{name}" to `data`' if origin.file else "make the column categorical"


def _numbers(name: str, coded: Coded, origin: Origin) -> Reading | str | None:
    """The numbers; or a note on why they stay text; or None if this is no column of numbers."""
    if not any(map(numerals.is_number, coded.labels[:: 1 + len(coded.labels) // _SAMPLE])):
        return None
    digits, units = zip(*map(numerals.split_unit, coded.labels), strict=True)
    given = origin.settings.decimal
    marks = given or (".," if any("," in each or "." in each for each in digits) else ".")
    readings = {mark: [numerals.number(each, mark) for each in digits] for mark in marks}
    mark = min(marks, key=lambda each: (readings[each].count(None), each != (origin.decimal or ".")))
    values = readings[mark]
    read = [value is not None for value in values]
    unit = next((each for each, good in zip(units, read, strict=True) if good and each), "")
    stray = [
        (each != unit and value != 0) if value is not None else not BLANK.fullmatch(label)
        for value, each, label in zip(values, units, coded.labels, strict=True)
    ]
    if any(stray):
        return _strays(name, coded, stray, "numbers", origin)
    if origin.typed:
        measured = sum(read) > _FEW and any(value % 1 for value in values if value)
        return f"`{name}` is text, though it spells numbers: as.numeric() reads them." if measured else None
    long = {each: value for each, value in zip(digits, values, strict=True) if value and abs(value) >= 2**53}
    if len(set(long.values())) < len(long) and all(each.lstrip("-").isdigit() for each in long):
        return f"`{name}` is read as text: its whole numbers are too long to be told apart as numbers."

    notes = [f"`{name}` is read without its {unit} sign: 12{unit} is 12."] if unit else []
    other = readings.get("," if mark == "." else ".", values)
    if other != values and other.count(None) == values.count(None):
        differs = [a != b for a, b in zip(values, other, strict=True)]
        example, value = coded.first(differs, origin), values[coded.codes[coded.rows(differs).argmax()]]
        commas = any("," in each for each in digits)
        if commas and origin.decimal is None:
            mend = 'Add decimal="," to `data` for decimals, or decimal="." for thousands.'
            cause = f"In `{name}`, a comma could mark decimals or thousands: {example}."
            raise DataError(cause, mend if origin.file else "Convert the column to numbers.")
        if (mark == ".") == commas or (origin.european and origin.decimal is None):
            mend = f'If that is wrong, add decimal="{"," if mark == "." else "."}" to `data`.'
            notes.append(f"In `{name}`, {example} is read as {label_of(value or 0)}. {mend}")
    elif mark == "," and not given and origin.decimal != ",":
        example = coded.first(["," in each or "." in each for each in digits], origin)
        notes.append(f"`{name}` is read with a decimal comma: {example}. For labels, {_as_text(name, origin)}.")
    return Reading(Numbers(without_na(coded.spread(values), origin)), tuple(notes))


def _strays(name: str, coded: Coded, stray: list[bool], kind: str, origin: Origin) -> str | None:
    """Refuse a column that is mostly of one kind. Labels such as 1, 2, 3+ or 0, 10, control pass, with a note."""
    counts = np.bincount(coded.codes + 1, minlength=len(stray) + 1)[1:]
    bad = np.array(stray)
    good = ~bad & np.array([not BLANK.fullmatch(label) for label in coded.labels])
    nearly = bad & np.array([bool(numerals.NEARLY.fullmatch(label)) for label in coded.labels])
    many = (good | nearly).sum() > _FEW and 4 * (good | nearly).sum() >= bad.sum()
    many = many or (kind == "dates" and good.any() and any(map(dates.spelled, compress(coded.labels, stray))))
    if not many and counts[good].sum() <= counts[bad].sum():
        return None
    words = [label[:40] for label in compress(coded.labels, stray)]
    as_missing = "na=[" + ", ".join(f'"{word}"' for word in [*(origin.settings.na or ["NA"]), *words[:3]]) + "]"
    if not many and (origin.typed or (counts[bad].min() > 1 and 10 * counts[bad].sum() >= counts[good].sum())):
        note = f"`{name}` is read as text, since it has {listing(map(repr, words), most=3)} among its {kind}."
        return f"{note} If that means missing, add {as_missing} to `data`." if origin.file else note
    others = f", and {plural(more, 'more such cell')}" if (more := counts[bad].sum() - 1) else ""
    cause = f"`{name}` holds {kind}, but has {coded.first(stray, origin)}{others}."
    if not origin.file:
        raise DataError(cause, f"Mend it or make it missing. If these are labels, {_as_text(name, origin)}.")
    omit = f" omit={origin.row(int(coded.rows(stray).argmax()))} to leave the row out," if origin.row else ""
    mend = f'Mend the file, or add to `data`: {as_missing} for missing,{omit} or text="{name}" for labels.'
    raise DataError(cause, mend)


def _dates(name: str, coded: Coded, origin: Origin) -> Reading | str | None:
    if not any(map(dates.spelled, coded.labels[:: 1 + len(coded.labels) // 50])):
        return None
    found = [dates.spelled(label) for label in coded.labels]
    given = origin.settings.dates
    orders = [given] if given else ["dmy", "mdy"] if any(each and not each.order for each in found) else ["dmy"]
    readings = {order: [each and each.days(order) for each in found] for order in orders}
    order = min(orders, key=lambda each: readings[each].count(None))
    values = readings[order]
    stray = [value is None and not BLANK.fullmatch(label) for value, label in zip(values, coded.labels, strict=True)]
    if any(stray):
        return _strays(name, coded, stray, "dates", origin)
    for other in readings.values():
        if other != values and other.count(None) == values.count(None):
            example = coded.first([a != b for a, b in zip(values, other, strict=True)], origin)
            mend = 'Add dates="dmy" to `data` if the day comes first, or dates="mdy" if the month does.'
            cause = f"In `{name}`, day and month cannot be told apart: {example}."
            raise DataError(cause, mend if origin.file else "Convert it to dates first, as with pandas.to_datetime.")
    notes = [f"`{name}` is text that spells dates, and is read as dates."] if origin.typed and not origin.file else []
    if any(short := [each is not None and len(each.year(order)) == 2 for each in found]):
        day = label_of(values[coded.codes[coded.rows(short).argmax()]] or 0, "date")
        notes.append(f"`{name}` has two-digit years, taken from 1969 to 2068: {coded.first(short, origin)} is {day}.")
    if any(each and each.zoned for each in found):
        notes.append(f"The times in `{name}` are read in UTC.")
    return Reading(Numbers(coded.spread(values), "date"), tuple(notes))
