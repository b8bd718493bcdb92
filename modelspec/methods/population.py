"""`population=`: samples drawn without replacement from a population of known size."""

from typing import Annotated

import numpy as np

from modelspec.arrays import Floats
from modelspec.design.frame import Frame
from modelspec.design.scope import Scope, numbers
from modelspec.methods.findings import Refusal, refuse
from modelspec.methods.options import Option, number
from modelspec.numerics.moments import moments
from modelspec.syntax.nodes import Node


def _size(node: Node, scope: Scope) -> float | None:
    """A column comes with the frame instead."""
    return None if any(name in (scope.data or ()) for name in node.names) else number(1, closed="[")(node, scope)


Population = Annotated[
    float | None,
    Option(
        "The size N of the population, or a column that holds it. The SE is multiplied by sqrt(1 - n/N).",
        _size,
        ("1000",),
    ),
]


def population_column(frame: Frame) -> Floats | None:
    """For a shape: each stratum's N from the column, as (strata, 1); NaN where its rows disagree."""
    if "population" not in frame.extras:
        return None

    def values(batch: Frame) -> Floats:
        (sizes,) = batch.extras["population"]
        return numbers(sizes.column, sizes.node)

    sizes = frame.reduce(lambda batch: moments(values(batch), batch.cells(), (batch.width, 1)))
    return np.where(sizes.constant, sizes.mean, np.nan)


def unsampled(n: Floats, given: float | None, column: Floats | None) -> tuple[Floats | float, list[Refusal]]:
    """1 - n/N, by which the variance of a mean shrinks, and the strata for which N cannot be right."""
    size = given if column is None else column
    if size is None:
        return 1.0, []
    return 1 - n / size, refuse(
        (
            np.isnan(n / size),
            "`population=` differs between the rows of one sample.",
            "Give them one size, or analyse the populations apart with a bar: y ~ 1 | region.",
        ),
        (n > size, "The sample is larger than `population=`.", "Give the size of the whole population."),
        (n == size, "The sample is the whole population, so there is no sampling error.", "Use `describe`."),
    )
