"""The blocks of a result. Methods fill them and never format; renderers read them and never compute."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import Any, NamedTuple

from modelspec.arrays import Ints
from modelspec.values import frozen

# Every table uses these names for these things, and in this order.
VOCABULARY = ("term", "estimate", "se", "statistic", "df", "df2", "p", "lower", "upper")
IN_FULL = 4  # more strata than this print as compact tables


class Hypothesis(NamedTuple):
    """Printed as `true {quantity} is not equal to {null}`."""

    quantity: str
    null: float = 0.0


@frozen
class Table:
    """Named columns of equal length: labels, or unrounded numbers with NaN for what is undefined.

    A table prints as a grid under its `title`, but for these:

    - with a `hypothesis`, a single row prints in the layout of R's `htest`;
    - with `lines`, a single row prints as those sentences, each `{column}` filled in. A sentence that needs an
      undefined number is left out. Users' text goes in a column, never in a sentence;
    - with `matrix`, the three named columns print as row label, column label and cell;
    - with `shown`, just those columns print, and `()` leaves the table to the API and JSON.
    """

    name: str
    columns: Mapping[str, Any]
    title: str = ""
    statistic: str = "t"  # what the column `statistic` holds: t, z, F, X-squared...
    hypothesis: Hypothesis | None = None
    lines: tuple[str, ...] = ()
    matrix: tuple[str, str, str] | None = None
    decimals: Mapping[str, int] = field(default_factory=dict)  # fixed, by column: AICs differ by little
    formatted: tuple[str, ...] = ()  # columns of text that hold numbers, and are set as numbers are
    shown: tuple[str, ...] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)  # printed names, where the usual ones do not do
    blanks: bool = False  # what is undefined prints as nothing, as in the last row of an ANOVA table
    most_rows: int = 60  # a longer table is cut short in print
    two_sided: bool = False  # tests and intervals here ignore alternative=
    stratum: Ints | None = None  # of each row; the planner sets it

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def with_columns(self, columns: Mapping[str, Any]) -> "Table":
        # As `replace` does, in a fifth of the time: every table of every result comes through here.
        table = object.__new__(Table)
        table.__dict__ = {**self.__dict__, "columns": columns}
        return table


@frozen
class Strata:
    """The combinations of levels that occur: `cells[s, v]` is stratum s's place in `levels[v]`."""

    names: tuple[str, ...]
    levels: tuple[Sequence[str], ...]
    cells: Ints

    def __len__(self) -> int:
        return len(self.cells)

    def of(self, stratum: int) -> dict[str, str]:
        cell = self.cells[stratum].tolist()
        return {name: levels[code] for name, levels, code in zip(self.names, self.levels, cell, strict=True)}

    def label(self, stratum: int) -> str:
        return ", ".join(f"{name} = {level}" for name, level in self.of(stratum).items())


class Figure(NamedTuple):
    """A plot: a description for those who cannot see it, and its bytes in a format (png, svg or pdf)."""

    description: str
    draw: Callable[[str], bytes]


@frozen
class Output:
    """All that one statement found."""

    spec: str
    method: str
    title: str = ""
    blocks: tuple[Table, ...] = ()
    notes: tuple[str, ...] = ()
    why: str = ""
    n: int | None = None
    dropped: int = 0
    missing: Mapping[str, int] = field(default_factory=dict)  # the dropped rows, by column
    facts: Mapping[str, str] = field(default_factory=dict)  # short lines for the heading, such as the event
    level: float = 0.95
    alternative: str = "two_sided"
    strata: Strata | None = None
    figures: tuple[Figure, ...] = ()
    listings: Mapping[str, str] = field(default_factory=dict)  # verbatim text, such as code, by its key in JSON
    plot: Callable[[], Figure] | None = None  # what `plot` draws, where a verb has a picture of its own
    subject: Any = field(default=None, compare=False, repr=False)  # what the verb looked at, for `plot`

    def table(self, name: str) -> Table | None:
        return next((table for table in self.blocks if table.name == name), None)
