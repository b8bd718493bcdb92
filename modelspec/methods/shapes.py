"""The shapes that several families share."""

from typing import Self

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.design.coding import Contrasts, Design, design_of
from modelspec.design.frame import Frame
from modelspec.errors import SpecError, listing
from modelspec.methods.declare import Shape
from modelspec.numerics.moments import Moments, moments
from modelspec.numerics.order import Sorted, sort_within
from modelspec.numerics.scalars import somewhere
from modelspec.values import frozen


@frozen
class Grouped(Shape):
    """A response by the levels of one factor; one sample is one group. Arrays are (strata, groups)."""

    stacked = counted = True

    response: str
    factor: str
    levels: tuple[str, ...]

    @property
    def term(self) -> str:
        """What one sample or two groups estimate: the response, or the later level less the earlier."""
        return " - ".join(self.levels[::-1]) if self.factor else self.response


def labels(frame: Frame) -> tuple[str, str, tuple[str, ...]]:
    """The fields of `Grouped`."""
    assert frame.response
    if not frame.predictors:
        return frame.response.label, "", (frame.response.label,)
    return frame.response.label, frame.predictors[0].label, frame.predictors[0].levels


def group_cells(frame: Frame) -> tuple[Ints, tuple[int, int]]:
    """Each row's place in an array of strata by groups, and that array's shape."""
    if not frame.predictors:
        return frame.cells(), (frame.width, 1)
    groups = len(frame.predictors[0].levels)
    return frame.cells(frame.predictors[0].codes, groups), (frame.width, groups)


@frozen
class GroupMoments(Grouped):
    streams = True

    moments: Moments

    @classmethod
    def of(cls, frame: Frame) -> Self:
        return cls(*labels(frame), frame.reduce(lambda batch: moments(batch.y, *group_cells(batch), batch.counts)))


@frozen
class GroupValues(Grouped):
    values: Sorted

    @classmethod
    def of(cls, frame: Frame) -> Self:
        return cls(*labels(frame), sort_within(frame.y, *group_cells(frame), frame.counts))


def less_offset(frame: Frame) -> Floats:
    """The response less any offset."""
    return frame.y if frame.offset is None else frame.y - frame.offset


def model_design(frame: Frame, contrasts: Contrasts = "treatment") -> Design:
    if not frame.terms and not frame.intercept:
        raise SpecError("This model has no terms and no intercept.", "Add a term, or write ~ 1.")
    return design_of(frame, contrasts)


@frozen
class Regression(Shape):
    """A response and a model matrix, for one stratum, with a row for each case."""

    frame: Frame
    design: Design

    @classmethod
    def of(cls, frame: Frame) -> Self:
        if frame.trials is not None and not cls.counted:
            frame = frame.ungrouped().written_out()
        return cls(frame, model_design(frame))

    @property
    def y(self) -> Floats:
        return less_offset(self.frame)


def too_few(groups: Grouped, n: Floats, least: int, what: str = "values") -> list[tuple[np.ndarray, str, str]]:
    """Checks for `refuse`: each group has at least so many values."""
    if not somewhere(n < least):
        return []
    n = np.atleast_2d(n)
    names = [f"Group {level!r} of `{groups.factor}`" for level in groups.levels] if groups.factor else ["The sample"]
    mend = "Keep more rows, or merge groups." if groups.factor else "Keep more rows."
    checks = [(n[:, g] == 0, f"{name} has no rows.", mend) for g, name in enumerate(names)]
    return checks + [(n[:, g] < least, f"{name} has fewer than {least} {what}.", mend) for g, name in enumerate(names)]


def aliased_note(names: list[str]) -> str:
    quoted = listing(f"`{name}`" for name in names)
    if len(names) == 1:
        return f"{quoted} is not estimated: it is constant, or a combination of earlier columns (aliased)."
    return f"{quoted} are not estimated: each is constant, or a combination of earlier columns (aliased)."
