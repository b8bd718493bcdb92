"""The one module that uses formulaic. It is given numeric blocks and never a string, which it would run as Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelspec.arrays import Floats

# formulaic is imported within each function: that takes as long as a whole small analysis, which may not need it.


def interaction(factors: Sequence[Floats]) -> Floats:
    """Every product of one column from each block, the first block's varying fastest."""
    import pandas as pd
    from formulaic import ModelSpec, SimpleFormula
    from formulaic.parser.types import Factor, Term

    context = {f"block{place}": dict(enumerate(block.T)) for place, block in enumerate(factors)}
    term = Term([Factor(name, eval_method="lookup") for name in context])
    formula = SimpleFormula([term], _ordering="none")
    spec = ModelSpec(formula, ensure_full_rank=False, na_action="ignore", output="numpy")
    return np.asarray(spec.get_model_matrix(pd.DataFrame(index=range(len(factors[0]))), context=context), dtype=float)


def polynomial(x: Floats, degree: int, state: dict[str, Any]) -> Floats:
    """Orthonormal polynomials. An empty `state` is filled from x; a filled one is applied to x."""
    from formulaic.transforms import poly

    return np.asarray(poly(x, degree=degree, _state=state))


def b_splines(x: Floats, inner: Floats, ends: Floats, degree: int) -> Floats:
    from formulaic.transforms import basis_spline

    bounds = {"lower_bound": ends[0], "upper_bound": ends[1], "extrapolation": "extend"}
    columns = basis_spline(x, knots=inner.tolist(), degree=degree, include_intercept=True, _state={}, **bounds)
    return np.column_stack(list(columns.values()))
