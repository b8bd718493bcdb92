"""The shape that every method of counts works on, and what their tables share."""

from math import prod
from typing import Annotated, Any, Self

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats
from modelspec.design.frame import Frame, Kind
from modelspec.errors import SpecError
from modelspec.methods.declare import Shape
from modelspec.methods.options import Option, number
from modelspec.values import frozen

FEW = 5  # an expected count below this strains the chi-squared approximation

Margin = Annotated[
    float, Option("The difference in proportions under the null hypothesis.", number(-1, 1), ("-0.1", "0.1"))
]


@frozen
class Crosstab(Shape):
    """Cases by stratum, group and outcome. One sample is one group; of `~ a + b`, a is the group."""

    stacked = counted = streams = True

    response: str
    outcomes: tuple[str, ...]
    factor: str
    levels: tuple[str, ...]
    counts: Floats
    frame: Frame

    @classmethod
    def of(cls, frame: Frame) -> Self:
        for each in frame.predictors:
            if each.kind is Kind.NUMERIC:
                mend = f"Write factor({each.label}), or use cut()."
                raise SpecError(f"A table needs levels, and `{each.label}` is numeric.", mend, each.node.span)
        *groups, response = filter(None, [*frame.predictors, frame.response])
        factor, levels = (groups[0].label, groups[0].levels) if groups else ("", ("",))
        outcomes = response.levels if frame.trials is None else ("rest", "cases")
        shape = frame.width, len(levels), len(outcomes)
        limits.check_memory(200 * prod(shape))
        return cls(response.label, outcomes, factor, levels, frame.reduce(lambda rows: _count(rows, shape)), frame)

    @property
    def events(self) -> Floats:
        """Of a binary response, by stratum and group."""
        return self.counts[..., 1]

    @property
    def sizes(self) -> Floats:
        """By stratum and group."""
        return self.counts.sum(axis=2)  # type: ignore[no-any-return]

    def printed(self, rows: int = 1) -> Any:
        """For a table's `shown`: details of many strata, or of very many cells, are left to the API."""
        return None if len(self.counts) <= 4 and rows <= 400 else ()


def _count(frame: Frame, shape: tuple[int, int, int]) -> Floats:
    *groups, response = filter(None, [*frame.predictors, frame.response])
    size = shape[0] * shape[1]
    if size <= 2 and shape[0] == 1 and response.kind is Kind.BINARY and frame.trials is frame.counts is None:
        # So few cells are counted faster by masks than by a scatter.
        event, n = response.later, frame.size
        k = np.count_nonzero(event)
        if size == 1:
            return np.array([[[n - k, k]]], dtype=float)
        m, j = np.count_nonzero(later := groups[0].later), np.count_nonzero(later & event)
        return np.array([[[n - m - k + j, k - j], [m - j, j]]], dtype=float)
    if size == 1 and frame.trials is None:
        return np.bincount(response.codes, frame.counts, shape[2]).astype(float).reshape(shape)
    cells = frame.cells(groups[0].codes, shape[1]) if groups else frame.cells()
    if frame.trials is None:
        cells = cells * shape[2]
        cells += response.codes
        return np.bincount(cells, frame.counts, size * shape[2]).astype(float).reshape(shape)
    times = 1 if frame.counts is None else frame.counts
    both = [np.bincount(cells, times * cases, size) for cases in (frame.trials - frame.y, frame.y)]
    return np.stack(both, axis=-1).astype(float).reshape(shape)


def check_margin(null: float, test: str) -> None:
    if null and test == "exact":
        raise SpecError("The exact test is of no difference, and `null=` asks for another.", "Remove one of them.")


def sampling_variance(k: Floats, n: Floats) -> Floats:
    """Of a proportion, without bias: strata are compared on this."""
    return k * (n - k) / (n * n * (n - 1))
