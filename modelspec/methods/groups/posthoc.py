"""`posthoc=`: pairwise comparisons of means, adjusted for their number."""

from typing import Annotated, Any, cast

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.errors import SpecError
from modelspec.methods.options import choice
from modelspec.methods.pairwise import MOST_GROUPS, Pairs, against_first, all_pairs, left_out_note
from modelspec.numerics import multiplicity
from modelspec.numerics.dunnett import dunnett_critical, dunnett_p
from modelspec.numerics.moments import Moments
from modelspec.numerics.studentized_range import range_critical, range_p
from modelspec.numerics.tails import Side, bounds, f_p, satterthwaite, t_p, tail
from modelspec.results.blocks import Hypothesis, Table

PostHoc = Annotated[
    str | None,
    choice(
        "The pairwise comparisons. Tukey's, Scheffe's and Dunnett's pool all groups; Dunnett's control is the first.",
        *("tukey", "games_howell", "scheffe", "dunnett", "holm", "bonferroni", "bh", "none"),
    ),
]
POOLED = ("tukey", "scheffe", "dunnett")
_TWO_SIDED = {"tukey": "Tukey", "games_howell": "Games-Howell", "scheffe": "Scheffe"}


def settle(given: str | None, default: str, side: Side, groups: int) -> tuple[str, list[str]]:
    """The comparisons to make, and a note if there are too many to make unasked."""
    if side != "two_sided" and (given == "none" or given in _TWO_SIDED):
        cause = f"`alternative=` applies to pairwise comparisons, and posthoc={given} has no one-sided ones."
        raise SpecError(cause, "Remove one of them: posthoc=holm takes a side.")
    how = given or (default if side == "two_sided" else "holm")
    if given is None and how != "none" and groups > MOST_GROUPS:
        return "none", [left_out_note(groups, f"posthoc={how}")]
    return how, []


def pairs_for(how: str, levels: tuple[str, ...]) -> Pairs:
    return against_first(levels) if how == "dunnett" else all_pairs(levels)


def differences(groups: Moments, pairs: Pairs, pooled: bool) -> tuple[Floats, Floats, Floats]:
    """Each pair's difference, its standard error and df: by the variance of all groups, or Welch's."""
    n = np.where(groups.n > 0, groups.n, np.nan)
    estimate = pairs.difference(np.where(groups.n > 0, groups.relative, np.nan))
    squares = np.where(groups.constant, 0, groups.squares)
    if pooled:
        df = np.nansum(n - 1, axis=1, keepdims=True)
        se = np.sqrt(squares.sum(axis=1, keepdims=True) / df * pairs.both(1 / n).sum(axis=-1))
        return estimate, se, df + 0 * se
    errors = pairs.both(squares / (n * (n - 1)))
    variance = errors.sum(axis=-1)
    return estimate, np.sqrt(np.where(variance > 0, variance, np.nan)), satterthwaite(errors, pairs.both(n - 1))[..., 0]


def adjusted(estimate: Floats, se: Floats, df: Floats, n: Floats, how: str, ci: float, side: Side) -> dict[str, Floats]:
    """The columns from `estimate` to `upper`. `n` has the groups' sizes. Intervals hold jointly."""
    t, k = estimate / se, (n > (how == "games_howell")).sum(axis=1, keepdims=True)
    if how in ("tukey", "games_howell"):
        p, critical = range_p(np.abs(t) * np.sqrt(2), k, df), range_critical(1 - ci, k, df) / np.sqrt(2)
    elif how == "scheffe":
        pooled_df = np.fmax.reduce(df, axis=1, keepdims=True)
        p, critical = f_p(t * t / (k - 1), k - 1, df), np.sqrt((k - 1) * special.fdtri(k - 1, pooled_df, ci))
    elif how == "dunnett":
        p, critical = _dunnett(-t if side == "less" else t, n, ci, side == "two_sided")
    else:
        p = multiplicity.adjust(t_p(t, df, side), cast(multiplicity.Adjustment, how))
        critical = -special.stdtrit(df, tail(ci, side) / multiplicity.family_size(p))
    ends = bounds(estimate - critical * se, estimate + critical * se, side)
    return {"estimate": estimate, "se": se, "statistic": t, "df": df, "p": p, **ends}


def _dunnett(t: Floats, n: Floats, ci: float, two_sided: bool) -> tuple[Floats, Floats]:
    """Strata with the same sizes, in any order, share one distribution."""
    p, critical = np.full(t.shape, np.nan), np.full((len(t), 1), np.nan)
    designs, which = np.unique(np.column_stack([n[:, 0], np.sort(n[:, 1:])]), axis=0, return_inverse=True)
    for place, sizes in enumerate(designs):
        strata, treated, df = which == place, sizes[1:][sizes[1:] > 0], np.maximum(sizes - 1, 0).sum()
        if sizes[0] and len(treated) and df:
            ratios = tuple((treated / sizes[0]).tolist())
            p[strata] = dunnett_p(t[strata], ratios, df, two_sided)
            critical[strata] = dunnett_critical(1 - ci, ratios, df, two_sided)
    return p, critical


def comparisons_table(columns: dict[str, Any], how: str, tests: str) -> Table:
    """`tests` names the t tests whose p-values are adjusted."""
    if how in multiplicity.NAMES:
        p, intervals = multiplicity.NAMES[how], "" if how == "bonferroni" else " p; Bonferroni intervals"
        title = f"Pairwise {tests} ({p}{intervals})"
    else:
        title = "Against the control (Dunnett)" if how == "dunnett" else f"Pairwise comparisons ({_TWO_SIDED[how]})"
    return Table(
        "estimates",
        columns,
        title,
        hypothesis=Hypothesis("difference in means") if len(columns["term"]) > 1 else None,
        shown=("term", "estimate", "se", "statistic", "p", "lower", "upper"),
        headers={"p": "p adj"},
    )
