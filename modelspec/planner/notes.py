"""Notes on how variables were read, which hold whatever the method."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from modelspec.data.columns import Labels, Numbers
from modelspec.design.frame import Frame, Kind, Variable
from modelspec.errors import listing
from modelspec.syntax.nodes import Name

_FEW = 5  # whole values that may well be codes
_IN_TIME = (("before", "after"), ("pre", "post"), ("start", "end"), ("initial", "final"))


def reading_notes(frame: Frame) -> Iterator[str]:
    yield from frame.notes
    for variable in (*frame.predictors, *frame.extras.get("occasion", ())):
        if not isinstance(variable.node, Name):
            continue
        if (
            variable.kind is Kind.NUMERIC
            and frame.response
            and not frame.batches
            and (codes := _few_whole_values(variable))
        ):
            yield (
                f"`{variable.label}` takes only the values {listing(f'{code:zg}' for code in codes)} and is used as a "
                f"number. If they are codes for groups, write factor({variable.label})."
            )
        elif earlier := _reversed_in_time(variable):
            yield (
                f"By the alphabet {variable.levels[0]!r} comes before {earlier!r}, so differences run backwards in "
                f'time. To turn them round: let {variable.label} = relevel({variable.label}, "{earlier}")'
            )


def event_fact(frame: Frame) -> dict[str, str]:
    """For the heading."""
    if frame.response is None or frame.response.kind is not Kind.BINARY or frame.trials is not None:
        return {}
    reference, event = frame.response.levels
    return {"Event": f"{frame.response.label} = {event} (against {reference})"}


def _few_whole_values(variable: Variable) -> list[float]:
    if not isinstance(variable.column, Numbers) or variable.column.kind != "number":
        return []
    first = set(variable.values[:30].tolist())
    if len(first) > _FEW or any(value % 1 for value in first):
        return []
    values = np.unique(variable.values)
    few = 2 <= len(values) <= min(_FEW, len(variable.values) / 2) and not (values % 1).any()
    return values.tolist() if few else []


def _reversed_in_time(variable: Variable) -> str | None:
    """The level that should be first."""
    if not isinstance(variable.column, Labels) or variable.column.kind != "text" or len(variable.levels) > 4:
        return None
    return _earlier_level(variable.levels)


@lru_cache(maxsize=64)
def _earlier_level(levels: tuple[str, ...]) -> str | None:
    folded = [level.casefold() for level in levels]
    for earlier, later in _IN_TIME:
        for place, level in enumerate(folded):
            if earlier in level and level.replace(earlier, later) in folded[:place]:
                return levels[place]
    return None
