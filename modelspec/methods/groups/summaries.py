"""What the tests of means and of spreads share: the table of groups, and the refusals and notes about them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from modelspec.arrays import Mask
from modelspec.errors import listing
from modelspec.methods import wording
from modelspec.methods.findings import Note, Refusal, refuse, throughout
from modelspec.methods.shapes import Grouped, GroupMoments, too_few
from modelspec.numerics.scalars import somewhere
from modelspec.results.blocks import Table


def groups_table(groups: GroupMoments) -> Table:
    summary = groups.moments
    mean, sd = summary.mean, summary.variance**0.5
    if somewhere(summary.n == 0):
        mean, sd = np.where(summary.n > 0, [mean, sd], np.nan)
    columns = {"group": groups.levels, "n": summary.n, "mean": mean, "sd": sd}
    return Table("groups", columns, title="Groups" if groups.factor else "Sample")


def _constant_check(groups: GroupMoments) -> tuple[Any, str, str]:
    """A check for `refuse`: some group varies."""
    within = " within each group" if groups.factor else ""
    cause = f"`{groups.response}` is constant{within}, so there is no spread to judge by."
    return throughout(groups.moments.constant), cause, wording.CHECK_ROWS


def check_spread(groups: GroupMoments, least: int) -> list[Refusal]:
    return refuse(*too_few(groups, groups.moments.n, least), _constant_check(groups))


def check_groups(groups: GroupMoments, least: int) -> list[Refusal]:
    """A level may be absent or small, so long as two groups are left to compare."""
    n, mend = groups.moments.n, "Keep more rows, or merge groups."
    enough = "rows" if least == 1 else f"{least} or more rows"
    return refuse(
        ((n >= least).sum(axis=1) < 2, f"Fewer than two groups of `{groups.factor}` have {enough}.", mend),
        (n.max(axis=1) < 2, f"Each group of `{groups.factor}` has one row, so there is no spread to judge by.", mend),
        _constant_check(groups),
    )


def group_notes(groups: Grouped, marked: Mask, template: str) -> Iterator[Note]:
    """A note with the names of the marked groups in its `{}`; among many strata, without their names."""
    if marked.any():
        names = [repr(groups.levels[g]) for g in np.flatnonzero(marked[0])]
        which = f"group{'s' * (len(names) > 1)} {listing(names, most=5)}" if len(marked) == 1 else "some group"
        yield Note(marked, template.format(which))
