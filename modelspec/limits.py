"""Stated limits, set well above real use. Input past one is refused at once."""

import os
from typing import NamedTuple

from modelspec.errors import DataError, Span, SpecError


class Limit(NamedTuple):
    most: int
    what: str

    def check(self, amount: float, span: Span | None = None) -> None:
        if amount > self.most:
            raise SpecError(f"This is past the limit of {self.most:,} {self.what}.", "Ask for less.", span)


SCRIPT = Limit(10_000_000, "characters in a spec file")
STATEMENT = Limit(50_000, "characters in a statement, inline data aside")
NESTING = Limit(50, "levels of nesting in an expression")
TERMS = Limit(5_000, "terms in a formula")
COLUMNS = Limit(10_000, "columns in a model matrix")
DEGREE = Limit(100, "degrees of freedom in a polynomial or spline")
DRAWS = Limit(10_000_000, "random draws")
ROWS = Limit(100_000_000, "rows that a statement may create")


def check_memory(needed: float, what: str = "This", mend: str = "Use fewer terms or levels, or fewer rows.") -> None:
    """Refuse work that needs more bytes than the machine has, where the system tells how many that is."""
    if needed < 1e9 or not hasattr(os, "sysconf"):
        return
    if needed > (size := os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")):
        cause = (
            f"{what} needs about {needed / 1e9:,.0f} GB of memory, past the machine's limit of {size / 1e9:,.0f} GB."
        )
        raise DataError(cause, mend)
