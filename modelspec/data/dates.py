"""Dates in the usual spellings, as days since 1970."""

import re
from datetime import date
from typing import NamedTuple

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:cut]: month for month, name in enumerate(_NAMES.split(), 1) for cut in (3, 9)} | {"sept": 9}
_EPOCH = date(1970, 1, 1).toordinal()
_CLOCK = r"(?:(?:T|,? +|:)(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?"
_DAY, _YEAR, _MONTH = r"(\d\d?)(?:st|nd|rd|th|\.)?", r"(\d{4}|\d\d)", r"([a-z]{3,9})\.?"
_SPELLINGS = [
    (order, re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{pattern}{_CLOCK}", re.I | re.A))
    for order, pattern in [
        ("ymd", r"(\d{4})[-/.](\d\d?|[a-z]{3})[-/.](\d\d?)"),
        ("", r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})"),
        ("", rf"(\d\d?)/(\d\d?)/{_YEAR}"),
        ("", r"(\d\d)[-.](\d\d)[-.](\d\d)"),  # 1.2.10 is rather a version or an item
        ("dmy", rf"{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}"),
        ("mdy", rf"{_MONTH}[-/ ]{_DAY}[-/, ]+{_YEAR}"),
    ]
]


class Spelled(NamedTuple):
    parts: tuple[str, ...]
    order: str  # of the parts, where the spelling tells it
    clock: tuple[str | None, ...]

    @property
    def zoned(self) -> bool:
        return bool(re.search("[1-9]", self.clock[-1] or ""))

    def year(self, order: str) -> str:
        return self.parts[(self.order or order).index("y")]

    def days(self, order: str) -> float | None:
        """None if there is no such day."""
        year, month, day = (self.parts[(self.order or order).index(part)] for part in "ymd")
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as R and POSIX have it
        try:
            whole = date(century + int(year), _MONTHS.get(month.lower()) or int(month), int(day)).toordinal() - _EPOCH
        except ValueError:
            return None
        hour, minute, second, half, zone = self.clock
        if hour is None or minute is None:
            return whole
        if int(hour) > 24 or int(minute) > 59:
            return None
        minutes = 60 * (int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)) + int(minute)
        if zone and zone[0] in "+-":
            minutes -= int(f"{zone[0]}1") * (60 * int(zone[1:3]) + int(zone[3:].lstrip(":") or 0))
        return (86_400 * whole + 60 * minutes + float(second or 0)) / 86_400


def spelled(cell: str) -> Spelled | None:
    for order, pattern in _SPELLINGS:
        if found := pattern.fullmatch(cell):
            parts = found.groups()
            if all(part.isdigit() or part.lower() in _MONTHS for part in parts[:3]):
                return Spelled(parts[:3], order, parts[3:])
    return None
