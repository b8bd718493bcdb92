"""Notes that a result rests on outliers, skew, ties or unequal spread, each with the line to try.

They never change the method. Every run pays for them, so a few moments screen the data first, and a large table is
judged on evenly spaced rows, beside its own total of squares.
"""

from collections.abc import Callable
from math import prod, sqrt

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.data.columns import cross
from modelspec.design.frame import Frame, Kind
from modelspec.methods.findings import Findings
from modelspec.methods.groups.one_way import too_many_small
from modelspec.methods.models.model import Model
from modelspec.numerics.correlation_errors import sandwich_factor
from modelspec.numerics.moments import NOISE
from modelspec.numerics.order import sort_within
from modelspec.planner.plan import Plan
from modelspec.planner.symptoms import (
    centred,
    correlation,
    fan_evidence,
    fanning,
    far_out,
    fifths,
    is_lopsided,
    outer_thirds,
    rank_scores,
    shape,
    tamed,
    variance_of,
)
from modelspec.render.numbers import number

_LEAST, _MOST = 8, 4096  # rows that are judged
_SMALL = 40  # rows, under which large-sample intervals fall short
_FEW = 80  # rows, under which harm is hard to see, so that fainter signs of it count
_KEPT = ("id", "where", "freq", "data", "null", "alternative", "ci")  # they say which data and question are meant
_SAME = ("method", "robust", *_KEPT)
_T_TESTS = ("one_sample_t", "paired_t", "welch_t", "student_t")
_OF_MEANS = (*_T_TESTS, "welch_anova", "one_way_anova", "factorial_anova", "repeated_anova")
_RESISTANT_CORRELATIONS = ("spearman", "kendall", "winsorized_correlation", "percentage_bend")
_OF_TRIMMED = ("tukey_mclaughlin", "trimmed_anova", "trimmed_repeated")
_JUDGED = {
    "pearson",
    "ols",
    "huber_regression",
    "mm",
    "mann_whitney",
    *_OF_MEANS,
    *_RESISTANT_CORRELATIONS,
    *_OF_TRIMMED,
}


def doubts(plan: Plan, frame: Frame, findings: Findings) -> list[str]:
    """For one stratum."""
    method_name = plan.method.name
    if method_name not in _JUDGED:
        return []
    n = frame.size if frame.counts is None else int(frame.counts.sum())
    if n < _LEAST or frame.batches or frame.stratum is not None:
        return []
    rows: Ints | slice = slice(None, None, -(-n // _MOST))
    if frame.counts is not None:
        rows = frame.counts.cumsum().searchsorted(np.arange(0, n, -(-n // _MOST)), "right")
    if method_name == "pearson" or method_name in _RESISTANT_CORRELATIONS:
        return _of_correlation(plan, frame, rows, n)
    if method_name == "ols":
        return _of_regression(plan, findings.model, rows, n) + _of_resampled_rows(plan, n, "boot=wild")
    if method_name == "huber_regression":
        return _of_huber(plan, findings.model, rows)
    if method_name == "mm":
        return _of_mm(plan, findings.model, n)
    if method_name == "mann_whitney":
        return _of_shift(plan, frame, rows)
    if method_name in _OF_TRIMMED:
        return _of_trimmed(plan, frame, rows)
    return _of_means(plan, frame, findings, rows, n) or _of_resampled_means(plan, frame, n)


def _try(plan: Plan, option: str, kept: tuple[str, ...] = _KEPT) -> str:
    options = (plan.options[name].span.text for name in kept if name in plan.options)
    return "Try: " + ", ".join([plan.formula.span.text, *options, option])


def _some(far: Mask, n: int, noun: str) -> str:
    """They are counted only if all rows were seen."""
    if len(far) < n:
        return f"Outlying {noun}s"
    return f"One outlying {noun}" if far.sum() == 1 else f"{far.sum():,} outlying {noun}s"


def _of_means(plan: Plan, frame: Frame, findings: Findings, rows: Ints | slice, n: int) -> list[str]:
    y, factors, cells, width = frame.y[rows], frame.predictors, None, 1
    if len(factors) == 1:
        cells, width = factors[0].codes[rows], len(factors[0].levels)
    elif factors:
        cells, present = cross([(each.codes[rows], len(each.levels)) for each in factors])
        width = len(present)
    if factors and "id" in frame.extras:  # what is tested within subjects does not depend on their levels
        subject = frame.extras["id"][0]
        y = centred(frame.y, subject.codes, len(subject.levels))[rows]
    if len(y) < 4 * width:
        return []
    deviations = centred(y, cells, width)
    variance, skewness, odd = shape(deviations, deviations * deviations)
    whole = _variance_within(findings, n) if len(y) < n and "id" not in frame.extras else 0
    # Much of the skew cancels in a difference of groups, unless it is resampled.
    lopsided = len(y) < _FEW and (width <= 2 if _is_bootstrap(plan) else width == 1) and is_lopsided(deviations, 1.9)
    if (not odd and not lopsided and whole < 1.5 * variance) or not variance:
        return []

    far, name = far_out(y, cells, width), frame.response and frame.response.label
    crowded = (
        len(factors) == 1 and "id" not in frame.extras and too_many_small(np.full((1, width), n / width), 0.2).all()
    )
    remedy = _try(plan, "robust=rank" if crowded else "robust=trim(0.2)")
    inner = centred(y[~far], None if cells is None else cells[~far], width)
    inflation = sqrt(max(whole, variance) / (inner.dot(inner) / len(inner))) if inner.any() else 1
    if inflation > 1.3 and (far.any() or len(y) < n):
        return [
            f"{_some(far, n, 'value')} of `{name}` can sway this result: the SD is {inflation:.1f} times that of the "
            f"rest. {remedy}"
        ]
    if cells is not None:  # one group's wider spread must not pass for skew
        sizes = np.bincount(cells, None, width)
        scores = np.nan_to_num(deviations / np.sqrt(np.bincount(cells, deviations**2, width) / sizes).take(cells))
        skewness = shape(scores, scores * scores)[1]
    # A mean of m values keeps 1 / sqrt(m) of their skewness, and it is the mean that must be close to normal.
    # Differences of groups need clearer evidence.
    clear = max((2.2 if width == 1 else 3.3) * sqrt(6 / len(y)), 0.15 * sqrt(n / width), 1)
    if (odd and abs(skewness) > clear and not plan.resampling) or (lopsided and abs(skewness) > 0.1 * sqrt(n / width)):
        return [
            f"`{name}` is skewed (skewness {skewness:.1f}), and at this sample size the p-values and intervals of "
            f"means can be off. {'T' if plan.resampling else 'boot=t helps; t'}rimmed means and ranks suffer less. "
            f"{remedy}"
        ]
    if odd and _is_bootstrap(plan) and len(y) < _FEW:
        return [f"`{name}` has long tails, and then a bootstrap interval of so few values is often too short. {remedy}"]
    return []


def _is_bootstrap(plan: Plan) -> bool:
    return plan.resampling is not None and not plan.resampling.permutations


def _of_resampled_means(plan: Plan, frame: Frame, n: int) -> list[str]:
    cases = n / 2 if frame.predictors and "id" in frame.extras else n
    return _of_resampled_rows(plan, cases, "boot=t") if plan.method.name in _T_TESTS else []


def _variance_within(findings: Findings, n: int) -> float:
    """Of all rows, which the method has already summed."""
    if findings.model:
        return findings.model.dispersion
    groups = findings.table("groups")
    if groups is None or "sd" not in groups.columns:
        return 0
    return float(np.nansum((groups.columns["n"] - 1) * groups.columns["sd"] ** 2)) / n


def _of_correlation(plan: Plan, frame: Frame, rows: Ints | slice, n: int) -> list[str]:
    if (
        len(frame.predictors) != 2
        or "given" in frame.extras
        or any(v.kind is not Kind.NUMERIC for v in frame.predictors)
    ):
        return []
    x, y = (each.values[rows] for each in frame.predictors)
    if plan.method.name != "pearson":
        return _of_resampled_ranks(plan, x, y) if plan.resampling else _of_resistant_correlation(plan, frame, x, y)
    x, y = centred(x, None, 1), centred(y, None, 1)
    (xx, _, odd_x), (yy, _, odd_y) = shape(x, x * x), shape(y, y * y)
    if not xx * yy:
        return []
    r = float(x.dot(y)) / len(x) / sqrt(xx) / sqrt(yy)
    if (odd_x or odd_y) and (far := far_out(x) | far_out(y)).any():
        rest = correlation(x[~far], y[~far])
        if abs(r - rest) > 0.15 and abs(np.arctanh(r) - np.arctanh(rest)) > 2 / sqrt(len(x) - 3):
            said = f"{_some(far, n, 'point')} can sway this result: the correlation of the rest is {rest:.2f}."
            return [f"{said} {_try(plan, 'robust=trim(0.2)')}"]
    if plan.resampling or abs(r) > 1 - 1e-6:
        return []
    x, y, remedy = x / sqrt(xx), y / sqrt(yy), "robust=trim(0.2), boot=percentile"
    if said := _fanning_pair(frame, x, y, r, 3.1) or _faintly_fanning_pair(frame, x, y):
        return [f"{said}, so this test rejects too often and the interval is too short. {_try(plan, remedy)}"]
    # Fisher's variance is right for any independent variables, and else for normal ones alone.
    few = len(x) < _FEW
    if abs(r) < (0.6 - 2 / sqrt(len(x)) if few else 0.3):
        return []
    if few:
        harmful = odd_x or odd_y or is_lopsided(x + np.copysign(1, r) * y, 2.4)
    else:
        harmful = (odd_x or odd_y) and (
            max(abs(float((each * each).dot(each))) for each in (x, y)) > len(x)
            or sandwich_factor(np.array([x, y])).item() > 1.3 + 2 / sqrt(len(x))
        )
    said = "With skew or heavy tails like these, Fisher's interval is often too short, at any sample size."
    return [f"{said} {_try(plan, remedy)}"] if harmful else []


def _of_resampled_ranks(plan: Plan, x: Floats, y: Floats) -> list[str]:
    if plan.method.name != "spearman" or not _is_bootstrap(plan) or len(x) >= _SMALL:
        return []
    if not abs(float(rank_scores(x).dot(rank_scores(y)))) > 0.7 * len(x):
        return []
    said = "A bootstrap cannot allow for outliers that so few cases may lack, so this interval can be a little short."
    return [f"{said} The default one does. {_try(plan, 'robust=rank')}"]


def _of_resistant_correlation(plan: Plan, frame: Frame, x: Floats, y: Floats) -> list[str]:
    """Their tests are of independence, which unequal spread also breaks."""
    a, b = rank_scores(x), rank_scores(y)
    if not abs(r := float(a.dot(b)) / len(a)) < 0.7:  # strongly related ranks pinch at the ends
        return []
    said = _fanning_pair(frame, a, b, r, 2.3)
    if not said and len(x) < _FEW:
        said = _faintly_fanning_pair(frame, tamed(x), tamed(y), 0.9)
    return [f"{said}, so this test rejects too often. {_try(plan, 'boot=percentile', _SAME)}"] if said else []


def _fanning_pair(frame: Frame, x: Floats, y: Floats, r: float, z: float) -> str:
    return _either_fans(frame, x, y, r, lambda along, residuals: fanning(along, residuals, 1.3, z) > 0, "grows")


def _faintly_fanning_pair(frame: Frame, x: Floats, y: Floats, least: float = 1.5) -> str:
    if len(x) >= _FEW:
        return ""
    r = float(x.dot(y)) / len(x)
    return _either_fans(frame, x, y, r, lambda *line: fan_evidence(*line) > least, "seems to grow")


def _either_fans(frame: Frame, x: Floats, y: Floats, r: float, fans: Callable[..., bool], verb: str) -> str:
    """Of standardized variables, each about its line on the other."""
    for place, (along, other) in enumerate(((x, y), (y, x))):
        if fans(along, other - r * along):
            wide, by = frame.predictors[1 - place].label, frame.predictors[place].label
            return f"The spread of `{wide}` {verb} away from the middle of `{by}`"
    return ""


def _of_huber(plan: Plan, model: Model | None, rows: Ints | slice) -> list[str]:
    if model is None or plan.arguments["se"] or plan.resampling or not model.dispersion > 0:
        return []
    reach, fitted = 3 * sqrt(model.dispersion), centred(model.fitted[rows], None, 1)
    residuals = model.residuals[rows].clip(-reach, reach)  # an outlier is not unequal spread
    spread, squares = float(fitted.dot(fitted)) / len(fitted), residuals * residuals
    if not spread > NOISE * model.dispersion:
        return []
    return _unequal_spread(plan, residuals, fitted, float(squares.mean()), spread)


def _of_mm(plan: Plan, model: Model | None, n: int) -> list[str]:
    if model is None or n >= _SMALL or plan.resampling or "se" in model.frame.extras or not model.dispersion > 0:
        return []
    reach = 3 * sqrt(model.dispersion)
    if not fanning(centred(model.fitted, None, 1), model.residuals.clip(-reach, reach), z=2.3):
        return []
    said = "The residuals grow towards the extremes of the fit, and with so few rows these intervals can be too short."
    return [f"{said} {_try(plan, 'method=theil_sen')}"]


def _of_resampled_rows(plan: Plan, n: float, option: str) -> list[str]:
    if n >= _SMALL or not plan.resampling or plan.resampling.kind not in ("percentile", "bca"):
        return []
    return [f"With so few rows, these intervals tend to be too short. {_try(plan, option, ('se', 'variance', *_SAME))}"]


def _of_shift(plan: Plan, frame: Frame, rows: Ints | slice) -> list[str]:
    groups = sort_within(frame.y[rows], frame.predictors[0].codes[rows], (1, 2))
    ranges = (groups.quantile(0.75) - groups.quantile(0.25))[0]
    # On normal data the log of an interquartile range has the variance 1.36 / n.
    least = max(2, np.exp(2.5 * np.sqrt((1.36 / groups.n).sum())))
    if plan.resampling or frame.response is None or not ranges.max() > least * ranges.min() > NOISE * ranges.max():
        return []
    kept = tuple(name for name in _KEPT if name != "null")
    return [
        f"One group's interquartile range is {ranges.max() / ranges.min():.1f} times the other's. Mann-Whitney's test "
        f"and interval assume equal spread, and Brunner-Munzel's do not. {_try(plan, 'method=brunner_munzel', kept)}"
    ]


def _of_trimmed(plan: Plan, frame: Frame, rows: Ints | slice) -> list[str]:
    """Where a cut falls among ties, the Winsorized variance jumps from one sample to the next."""
    if plan.resampling or not plan.arguments["trim"] or frame.response is None:
        return []
    y, factors = frame.y[rows], [(each.codes[rows], len(each.levels)) for each in frame.predictors]
    if plan.arguments["trim"] <= 0.25 and prod(size for _, size in factors) <= 5 and _seems_untied(y):
        return []
    cells = cross(factors)[0] if factors else np.zeros(len(y), dtype=np.intp)
    width = int(cells.max()) + 1
    groups = sort_within(y, cells, (1, width))
    cuts = [(part, int(plan.arguments["trim"] * len(part))) for part in groups.by_cell()]
    kept = np.concatenate([part[cut : len(part) - cut] for part, cut in cuts])
    distinct = (1 + np.count_nonzero(kept[1:] != kept[:-1])) / width
    if distinct > min(4, len(y) / width / 4):
        return []
    remedy = _try(plan, "robust=rank") if plan.method.name == "trimmed_anova" else _try(plan, "boot=percentile", _SAME)
    said = f"Trimming leaves few distinct values of `{frame.response.label}`, so this test errs a little too often."
    return [f"{said} {remedy}"]


def _seems_untied(y: Floats) -> bool:
    """Whether no two of about 64 evenly spaced values are equal."""
    some = y[:: len(y) // 64 + 1].tolist()
    return len(set(some)) == len(some)


def _of_regression(plan: Plan, model: Model | None, rows: Ints | slice, n: int) -> list[str]:
    if model is None or not model.dispersion > 0 or model.df < max(n / 2, _LEAST - 2):
        return []
    frame = model.frame
    if "weights" in frame.extras or frame.response is None or frame.response.kind is not Kind.NUMERIC:
        return []
    fitted = model.fitted_at(rows)
    residuals, fitted = model.y[rows] - fitted, centred(fitted, None, 1)
    squares = residuals * residuals
    variance, _, odd = shape(residuals, squares)
    spread, _, remote = shape(fitted, fitted * fitted)
    if not variance:
        return []
    notes = []
    if not plan.arguments["se"] and not plan.resampling and spread > NOISE * variance:
        notes = _unequal_spread(plan, residuals, fitted, variance, spread)
    elif plan.arguments["se"] and "se" not in frame.extras and not plan.resampling and n < _SMALL:
        said = "The residuals seem to grow towards the extremes of the fit, and with so few rows even a sandwich is"
        if spread > NOISE * variance and fan_evidence(fitted, residuals) > 0.5:
            notes = [f"{said} then a little short. {_try(plan, 'boot=wild', _SAME)}"]
    whole = max(variance, model.deviance / n)
    if remote and (far := far_out(fitted)).any() and _is_pulled(fitted[~far], residuals[~far]):
        said = f"{_some(far, n, 'row')}, remote in the predictors, can sway this fit: the rest follow another slope."
        return [f"{said} {_try(plan, 'robust=trim(0.2)')}"]
    if odd or whole > 1.5 * variance:
        # Where the spread is unequal, the residuals of the wide end are not outliers for that alone.
        far = far_out(residuals, fifths(fitted), 5) if notes else far_out(residuals)
        inflation = sqrt(whole / max(variance_of(residuals[~far]), NOISE * whole))
        if inflation > 1.3 and (far.any() or len(far) < n):
            said = f"can sway this fit: the residual SD is {inflation:.1f} times that of the rest."
            return [f"{_some(far, n, 'row')} {said} {_try(plan, 'robust=trim(0.2)')}"]
    return notes


def _is_pulled(fitted: Floats, residuals: Floats) -> bool:
    """Whether the residuals of the rows that are not remote still clearly follow the fitted values."""
    r = correlation(fitted, residuals)
    return bool(abs(r) > 0.2 and abs(np.arctanh(r)) * sqrt(max(len(fitted) - 3, 0)) > 3)


def _unequal_spread(plan: Plan, residuals: Floats, fitted: Floats, variance: float, spread: float) -> list[str]:
    """Koenker's test against the fitted values, at about the 0.001 level, and a difference large enough to matter.

    Spread that grows towards both ends does more harm still, and that test is blind to it.
    """
    n, squares, said = len(residuals), residuals * residuals, ""
    if squares.dot(fitted) ** 2 > 10.8 * spread * (squares.dot(squares) - n * variance * variance) > 0:
        low, high = map(sqrt, outer_thirds(squares, fitted))
        if max(low, high) > 1.5 * min(low, high) > 0:
            way = "grows" if high > low else "falls"
            said = f"The residual SD {way} from {number(low, 3)} to {number(high, 3)} as the fitted values rise"
    if not said and (times := fanning(fitted, residuals)):
        said = f"The residuals are {times:.1f} times as large at the extremes of the fit as in its middle"
    if not said and n < _FEW and fan_evidence(fitted, residuals) > 0.5:
        said = "The residuals seem to grow towards the extremes of the fit"
    if not said:
        return []
    remedy = "boot=wild" if n < _SMALL and plan.method.name == "ols" else "se=hc3"  # which is a little short there
    return [f"{said}, and these standard errors assume that the spread is constant. {_try(plan, remedy, _SAME)}"]
