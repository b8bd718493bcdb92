"""Formulas are written for arrays of strata. With one stratum they run on NumPy's scalars, several times as fast."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from modelspec.arrays import Floats

F = TypeVar("F", bound=Callable[..., dict[str, Any]])


def elementwise(formulas: F) -> F:
    """For a function that gives columns of floats in the shape of its first argument, which its other arrays share."""

    @wraps(formulas)
    def run(first: Any, *others: Any) -> dict[str, Any]:
        if first.size != 1:
            return formulas(first, *others)
        found = formulas(first.flat[0], *map(scalar, others))
        return dict(zip(found, np.array([*found.values()]).reshape(-1, *first.shape), strict=False))

    return cast("F", run)


def scalar(values: Any) -> Any:
    """The scalar that an array of one value holds. Anything else stays as it is."""
    return values.flat[0] if type(values) is np.ndarray and values.size == 1 else values


def column(values: Any) -> Any:
    """A value for each stratum as a column, (strata, 1). A scalar needs no change."""
    return values[:, None] if values.ndim else values


def beside(first: Any, second: Any) -> Floats:
    """Two rows of a table: from scalars, or from arrays of (strata, 1)."""
    return np.concatenate([first, second], axis=1) if first.ndim else np.array([first, second])


def where(condition: Any, yes: Any, no: Any) -> Any:
    """As `np.where`, but a scalar stays one."""
    if type(condition) is np.bool_:
        chosen = yes if condition else no
        return chosen if type(chosen) is np.float64 else np.float64(chosen)
    return np.where(condition, yes, no)


def somewhere(condition: Any) -> bool:
    """As `np.any`, in a fraction of its time on a scalar or a few values."""
    return bool(condition if condition.size == 1 else np.count_nonzero(condition))
