"""Formulas are written for arrays of strata. With one stratum they run on NumPy's scalars, several times as fast."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., dict[str, Any]])


def elementwise(formulas: F) -> F:
    """For a function that gives columns of floats in the shape of its first argument, which its other arrays share."""

    @wraps(formulas)
    def run(first: Any, *others: Any) -> dict[str, Any]:
        if first.size != 1:
            return formulas(first, *others)
        found = formulas(first.flat[0], *[each.flat[0] if type(each) is np.ndarray else each for each in others])
        return dict(zip(found, np.array([*found.values()]).reshape(-1, *first.shape), strict=False))

    return cast("F", run)


def where(condition: Any, yes: Any, no: Any) -> Any:
    """As `np.where`, but a scalar stays one."""
    if type(condition) is np.bool_:
        return np.float64(yes if condition else no)
    return np.where(condition, yes, no)
