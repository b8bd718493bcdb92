"""Notes that a classical result rests on outliers, skew or unequal spread, each with the line to try.

They never change the method. Every run pays for them, so a few moments screen the data first, and a large table is
judged on evenly spaced rows, beside its own total of squares.
"""

from math import sqrt

import numpy as np

from modelspec.arrays import Floats, Ints, Mask, Rows
from modelspec.data.columns import cross
from modelspec.design.frame import Frame, Kind
from modelspec.methods.findings import Findings
from modelspec.methods.model import Model
from modelspec.numerics.location import MAD_TO_SD
from modelspec.numerics.moments import NOISE
from modelspec.numerics.order import sort_within
from modelspec.planner.plan import Plan

_OF_MEANS = {"one_sample_t", "paired_t", "welch_t", "student_t", "welch_anova", "one_way_anova", "factorial_anova"}
_LEAST, _MOST = 8, 4096  # rows that are judged
_KEPT = (
    "id",
    "where",
    "freq",
    "data",
    "null",
    "alternative",
    "ci",
)  # options that say which data and question are meant


def doubts(plan: Plan, frame: Frame, findings: Findings) -> list[str]:
    """For one stratum."""
    name = plan.method.name
    if name not in _OF_MEANS and name not in ("repeated_anova", "pearson", "ols"):
        return []
    n = frame.size if frame.counts is None else int(frame.counts.sum())
    if n < _LEAST or frame.batches or frame.stratum is not None:
        return []
    rows: Rows = slice(None, None, -(-n // _MOST))
    if frame.counts is not None:
        rows = frame.counts.cumsum().searchsorted(np.arange(0, n, -(-n // _MOST)), "right")
    if name == "pearson":
        return _of_correlation(plan, frame, rows, n)
    if name == "ols":
        return _of_regression(plan, findings.model, rows, n)
    return _of_means(plan, frame, findings, rows, n)


def _try(plan: Plan, option: str, kept: tuple[str, ...] = _KEPT) -> str:
    options = (plan.options[name].span.text for name in kept if name in plan.options)
    return "Try: " + ", ".join([plan.formula.span.text, *options, option])


def _shape(deviations: Floats, squares: Floats) -> tuple[float, float, bool]:
    """The variance and skewness, and whether the tails are worth a closer look."""
    n, total = len(deviations), float(deviations.dot(deviations))
    if not 1e-100 < total < 1e100:
        return 0.0, 0.0, False
    skewness = float(squares.dot(deviations)) * sqrt(n) / total**1.5
    excess = float(squares.dot(squares)) * n / total**2 - 3
    odd = n * (skewness**2 / 6 + max(excess, 0) ** 2 / 24) > 6  # Jarque and Bera's statistic
    return total / n, skewness, odd and (excess > 0.7 or abs(skewness) > 0.7)


def _far(values: Floats, cells: Ints | None = None, width: int = 1) -> Mask:
    """Values many MADs from their group's median; in a small sample, whose MAD is erratic, very many."""
    pooled = np.zeros(len(values), dtype=np.intp)
    cells = pooled if cells is None else cells
    distances = np.abs(values - sort_within(values, cells, (1, width)).quantile(0.5).take(cells))
    mads = np.maximum(sort_within(distances, cells, (1, width)).quantile(0.5), np.median(distances)).take(cells)
    return (distances > (3.5 + 35 * width / len(values)) * MAD_TO_SD * mads) & (mads > NOISE * np.abs(values))  # type: ignore[no-any-return]


def _some(far: Mask, n: int, noun: str) -> str:
    """They are counted only if all rows were seen."""
    if len(far) < n:
        return f"Outlying {noun}s"
    return f"One outlying {noun}" if far.sum() == 1 else f"{far.sum():,} outlying {noun}s"


def _centred(values: Floats, cells: Ints | None, width: int) -> Floats:
    if cells is None:
        return values - float(values.sum()) / len(values)
    return values - (np.bincount(cells, values, width) / np.bincount(cells, None, width)).take(cells)


def _of_means(plan: Plan, frame: Frame, findings: Findings, rows: Rows, n: int) -> list[str]:
    y, factors, cells, width = frame.y[rows], frame.predictors, None, 1
    if len(factors) == 1:
        cells, width = factors[0].codes[rows], len(factors[0].levels)
    elif factors:
        cells, present = cross([(each.codes[rows], len(each.levels)) for each in factors])
        width = len(present)
    if factors and "id" in frame.extras:  # what is tested within subjects does not depend on their levels
        subject = frame.extras["id"][0]
        y = _centred(frame.y, subject.codes, len(subject.levels))[rows]
    if len(y) < 4 * width:
        return []
    deviations = _centred(y, cells, width)
    variance, skewness, odd = _shape(deviations, deviations * deviations)
    whole = _variance_within(findings, n) if len(y) < n and "id" not in frame.extras else 0
    if (not odd and whole < 1.5 * variance) or not variance:
        return []

    far, name = _far(y, cells, width), frame.response and frame.response.label
    inner = _centred(y[~far], None if cells is None else cells[~far], width)
    inflation = sqrt(max(whole, variance) / (inner.dot(inner) / len(inner))) if inner.any() else 1
    if inflation > 1.3 and (far.any() or len(y) < n):
        return [
            f"{_some(far, n, 'value')} of `{name}` can sway this result: the SD is {inflation:.1f} times that of the "
            f"rest. {_try(plan, 'robust=trim(0.2)')}"
        ]
    if cells is not None:  # one group's wider spread must not pass for skew
        sizes = np.bincount(cells, None, width)
        scores = np.nan_to_num(deviations / np.sqrt(np.bincount(cells, deviations**2, width) / sizes).take(cells))
        skewness = _shape(scores, scores * scores)[1]
    # A mean of m values keeps 1 / sqrt(m) of their skewness, and it is the mean that must be close to normal.
    if abs(skewness) > max(3.3 * sqrt(6 / len(y)), 0.15 * sqrt(n / width), 1) and not plan.resampling:
        return [
            f"`{name}` is skewed (skewness {skewness:.1f}), and at this sample size the p-values and intervals of "
            f"means can be off. boot=t allows for that; trimmed means suffer less. {_try(plan, 'robust=trim(0.2)')}"
        ]
    return []


def _variance_within(findings: Findings, n: int) -> float:
    """Of all rows, which the method has already summed."""
    if findings.model:
        return findings.model.dispersion
    groups = findings.table("groups")
    if groups is None or "sd" not in groups.columns:
        return 0
    return float(np.nansum((groups.columns["n"] - 1) * groups.columns["sd"] ** 2)) / n


def _of_correlation(plan: Plan, frame: Frame, rows: Rows, n: int) -> list[str]:
    if (
        len(frame.predictors) != 2
        or "given" in frame.extras
        or any(v.kind is not Kind.NUMERIC for v in frame.predictors)
    ):
        return []
    x, y = (_centred(each.values[rows], None, 1) for each in frame.predictors)
    if not (_shape(x, x * x)[2] or _shape(y, y * y)[2]) or not (far := _far(x) | _far(y)).any():
        return []
    r, rest = np.corrcoef(x, y)[0, 1], np.corrcoef(x[~far], y[~far])[0, 1]
    if not (abs(r - rest) > 0.15 and abs(np.arctanh(r) - np.arctanh(rest)) > 2 / sqrt(len(x) - 3)):
        return []
    return [
        f"{_some(far, n, 'point')} can sway this result: the correlation of the rest is {rest:.2f}. "
        + _try(plan, "robust=trim(0.2)")
    ]


def _of_regression(plan: Plan, model: Model | None, rows: Rows, n: int) -> list[str]:
    if model is None or not model.dispersion > 0 or model.df < max(n / 2, _LEAST - 2):
        return []
    frame = model.frame
    if "weights" in frame.extras or frame.response is None or frame.response.kind is not Kind.NUMERIC:
        return []
    residuals, fitted = model.residuals[rows], _centred(model.fitted[rows], None, 1)
    squares = residuals * residuals
    variance, _, odd = _shape(residuals, squares)
    spread, _, remote = _shape(fitted, fitted * fitted)
    if not variance:
        return []
    notes = []
    if not plan.arguments["se"] and not plan.resampling and spread > NOISE * variance:
        notes = _unequal_spread(plan, squares, fitted, variance, spread)
    whole = max(variance, model.deviance / n)
    if remote and (far := _far(fitted)).any() and _is_pulled(fitted[~far], residuals[~far]):
        said = f"{_some(far, n, 'row')}, remote in the predictors, can sway this fit: the rest follow another slope."
        return [f"{said} {_try(plan, 'robust=trim(0.2)')}"]
    if odd or whole > 1.5 * variance:
        # Where the spread is unequal, the residuals of the wide end are not outliers for that alone.
        far = _far(residuals, np.argsort(np.argsort(fitted)) * 5 // len(fitted), 5) if notes else _far(residuals)
        inflation = sqrt(whole / max(residuals[~far].var(), NOISE * whole))
        if inflation > 1.3 and (far.any() or len(far) < n):
            said = f"can sway this fit: the residual SD is {inflation:.1f} times that of the rest."
            return [f"{_some(far, n, 'row')} {said} {_try(plan, 'robust=trim(0.2)')}"]
    return notes


def _is_pulled(fitted: Floats, residuals: Floats) -> bool:
    """Whether the residuals of the rows that are not remote still clearly follow the fitted values."""
    r = np.corrcoef(fitted, residuals)[0, 1]
    return bool(abs(r) > 0.2 and abs(np.arctanh(r)) * sqrt(max(len(fitted) - 3, 0)) > 3)


def _unequal_spread(plan: Plan, squares: Floats, fitted: Floats, variance: float, spread: float) -> list[str]:
    """Koenker's test against the fitted values, at about the 0.001 level, and a difference large enough to matter."""
    n = len(squares)
    if not float(squares.dot(fitted)) ** 2 > 10.8 * spread * (float(squares.dot(squares)) - n * variance**2) > 0:
        return []
    order = np.argsort(fitted)
    low, high = (sqrt(squares[part].mean()) for part in (order[: n // 3], order[-(n // 3) :]))
    if not max(low, high) > 1.5 * min(low, high) > 0:
        return []
    return [
        f"The residual SD {'grows' if high > low else 'falls'} from {low:.3g} to {high:.3g} as the fitted values "
        f"rise, and these standard errors assume that it is constant. {_try(plan, 'se=hc3', ('method', *_KEPT))}"
    ]
