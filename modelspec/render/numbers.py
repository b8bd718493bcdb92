"""Numbers as text. A column shares its decimals, as in R."""

import math
from collections.abc import Sequence
from typing import Any

MISSING = "NA"
LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


def is_number(cell: Any) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def _special(value: float) -> str:
    return MISSING if math.isnan(value) else "Inf" if value > 0 else "-Inf"


def _decimals(value: float, digits: int) -> int:
    """Those that show a value to so many significant digits, less trailing zeros."""
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return max(0, len(mantissa.rstrip("0").partition(".")[2]) - int(exponent))


def number(value: float, digits: int = 4) -> str:
    return column([value], digits)[0]


def column(values: Sequence[float], digits: int = 4, leading: Sequence[float] = ()) -> list[str]:
    """Fixed notation with the decimals that the smallest value needs, unless that grows much wider than scientific.

    Only the `leading` values ask for decimals, if any are given: the end of an interval may chance to be near zero.
    """
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    noise = 1e-12 * largest
    sizes = [abs(v) for v in (*(leading or values), largest) if noise < abs(v) < math.inf]
    decimals = max((_decimals(size, digits) for size in sizes), default=0)
    # Beside much larger values, the smallest may show as few as two digits.
    least = max((_decimals(size, 2) for size in sizes), default=0)
    decimals = min(decimals, max(least, digits + 1 - math.floor(math.log10(largest or 1))))
    fixed = len(f"{largest:.{decimals}f}") <= (digits + 7 if decimals else 15)
    style = f"z.{decimals}f" if fixed else f"z.{digits - 1}e"
    return [format(value, style) if math.isfinite(value) else _special(value) for value in values]


def fixed(values: Sequence[float], decimals: int) -> list[str]:
    return [f"{value:z.{decimals}f}" if abs(value) < 1e9 else number(value) for value in values]


def p_value(p: float, digits: int = 3) -> str:
    if math.isnan(p):
        return MISSING
    return "<1e-300" if p < 1e-300 else f"{p:.{digits - 1}e}" if p < 1e-4 else f"{p:#.{digits}g}"


def stars(p: float) -> str:
    return "***" if p < 0.001 else "**" if p < 0.01 else "*" if p < 0.05 else "." if p < 0.1 else ""


def percent(share: float) -> str:
    return f"{100 * share:.6g}"
