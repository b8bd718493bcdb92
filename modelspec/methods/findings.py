"""What a method hands back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.errors import DataError
from modelspec.methods.models.model import Model
from modelspec.numerics.scalars import somewhere
from modelspec.results.blocks import Table
from modelspec.values import frozen


class Note(NamedTuple):
    """A note for some strata of a stacked method."""

    where: Mask
    text: str


class Refusal(NamedTuple):
    """Strata that a stacked method cannot fit. Their numbers are thrown away, and the others go on."""

    where: Mask
    cause: str
    mend: str


@frozen
class Findings:
    """A column of a table is a list of labels, a number, or an array: (rows,) or, if stacked, (strata, rows).

    The table `estimates` holds the main estimates, each with its own `term`. Strata are compared on its `estimate`,
    `se` and `df`, unless a table `across`, which is never shown, gives those on a better scale (and perhaps `n`).
    """

    tables: Sequence[Table]
    notes: Sequence[str | Note] = ()
    refusals: Sequence[Refusal] = ()
    facts: Mapping[str, str] = field(default_factory=dict)  # short lines for the heading
    n: float | Floats | None = None  # cases used, where that is not the frame's count: subjects, say
    dropped: int = 0  # rows that the method itself had to leave out
    model: Model | None = None  # for the verbs; a stacked method gives one when there is one stratum
    columns: Mapping[str, str] = field(default_factory=dict)  # the design's name for a term, where it has another
    # Makes the estimates of resampled rows, (draws, n) to (draws, k), where that beats running the method again.
    # Rows are those of the frame written out; for a `Grouped` shape they are numbered group by group.
    resampler: Callable[[np.random.Generator], Callable[[Ints], Floats]] | None = None
    resampler_notes: Sequence[str] = ()  # said only if a bootstrap is run

    def table(self, name: str) -> Table | None:
        return next((table for table in self.tables if table.name == name), None)


def throughout(marked: Mask) -> Mask:
    """The strata in which every group is marked. Mostly none is marked anywhere, which is quicker to see."""
    if marked.size == 1:
        return marked
    return marked.all(axis=1) if somewhere(marked) else marked[:, 0]  # type: ignore[return-value]


def refuse(*checks: tuple[Any, str, str]) -> list[Refusal]:
    """Each check is a mask by stratum, a cause and a mend. Without strata, the first that applies is raised."""
    found = []
    for where, cause, mend in checks:
        if somewhere(where):
            found.append(Refusal(where.reshape(len(where) if where.ndim else 1, -1).any(axis=1), cause, mend))
    if found and len(found[0].where) == 1:
        raise DataError(found[0].cause, found[0].mend)
    return found
