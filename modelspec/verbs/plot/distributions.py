"""The shape of one variable: histogram, density, distribution function, and quantile and probability plots."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, floor, log2, log10
from typing import NamedTuple

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.design.frame import Frame
from modelspec.errors import plural
from modelspec.numerics.distributions import LAWS, Law, Sample
from modelspec.numerics.moments import NOISE
from modelspec.render.plots.charts import COLOURS, Axis, Chart, Panel
from modelspec.render.plots.marks import INK, MUTED, Band, Bars, Line, Mark, Points
from modelspec.verbs.plot.parts import PANELS, Sheet, Values, axis_of, facets, into_strata, name_of, response

_DETAIL = 1_000  # points of a curve or a quantile plot


class Batch(NamedTuple):
    """What one panel shows: a variable's values in one group or several, and any distributions fitted to them."""

    title: str
    axis: Axis
    groups: Sequence[tuple[str, Values]]
    laws: Sequence[Law] = ()
    legend: str = ""

    @property
    def values(self) -> Values:
        return self.groups[0][1]


def batches(frame: Frame, kind: str, sheet: Sheet, most: int = PANELS) -> list[Batch]:
    """Curves of a few groups share a panel; other kinds give each group its own."""
    few = [each for each in frame.predictors if len(each.levels) <= COLOURS][-1:] if kind in ("density", "ecdf") else []
    frame = into_strata(frame, [each for each in frame.predictors if not any(each is other for other in few)])
    found = []
    for _, title, part in facets(frame, sheet, most):
        groups = [("", Values.of(part))]
        if few:
            by = part.predictors[0]
            groups = [(level, Values.of(part.take(by.codes == code))) for code, level in enumerate(by.levels)]
        found.append(Batch(title, axis_of(response(frame)), groups, legend=name_of(few[0]) if few else ""))
    return found


def window(samples: Sequence[Values]) -> tuple[float, float]:
    """The range; but where a few far values would squeeze all others into a tenth of it, twice the middle 98%."""
    ends = np.array([each.quantile(0, 0.01, 0.99, 1) for each in samples if each.n])
    (least, low), (high, most) = ends[:, :2].min(axis=0), ends[:, 2:].max(axis=0)
    if not 0 < 10 * (high - low) < most - least:
        return least, most
    return max(least, low - (high - low) / 2), min(most, high + (high - low) / 2)


def breaks(samples: Sequence[Values], bins: int | None = None) -> Floats:
    """Round edges, near Freedman and Diaconis's width. Narrow bars of whole numbers end halfway between two."""
    low, high = window(samples)
    if high - low <= NOISE * abs(high):
        half = max(0.5, abs(high) * 1e-6)
        return np.array([low - half, high + half])
    if bins:
        return np.linspace(low, high, bins + 1)
    largest = max(samples, key=lambda each: each.n)
    usual = 2 * np.ptp(largest.quantile(0.25, 0.75)) / largest.n ** (1 / 3)
    rough = (high - low) / np.clip((high - low) / usual if usual else 0, log2(largest.n) + 2, 80)
    unit = 10.0 ** floor(log10(rough))
    width = unit * min((1, 2, 5, 10), key=lambda step: abs(np.log(step * unit / rough)))
    if width <= 5 and not any((each.sample.values % 1).any() for each in samples):
        width = 1 if high - low <= min(25, largest.n / 2) else max(width, 1)
        return np.arange(low // width, high // width + 2) * width - 0.5
    return np.arange(floor(low / width + 1e-9), ceil(high / width - 1e-9) + 1) * width


def bars(values: Values, edges: Floats) -> Bars:
    """As in R, a value on an edge counts in the bar below it."""
    width = edges[1] - edges[0]
    fuzzy = np.r_[edges[0] - 1e-7 * width, edges[1:] + 1e-7 * width]
    below = values.sample.cumulative[
        np.r_[
            np.searchsorted(values.sample.values, fuzzy[0]), np.searchsorted(values.sample.values, fuzzy[1:], "right")
        ]
    ]
    return Bars(edges[:-1] + width / 2, np.diff(below), width)


def beyond(samples: Sequence[Values], edges: Floats, name: str) -> list[str]:
    """A caption for what the window leaves out."""
    middle, reach = edges[[0, -1]].mean(), np.ptp(edges) * (0.5 + 1e-6) + NOISE * np.abs(edges).max()
    cases = sum(each.sample.counts[np.abs(each.sample.values - middle) > reach].sum() for each in samples)
    return [f"Off the axis, and not shown: {plural(np.ceil(cases), 'far value')} of {name}."] * bool(cases)


def histogram(batch: Batch, edges: Floats) -> Panel:
    drawn = bars(batch.values, edges)
    if not batch.laws:
        counted = Axis("Count", "whole") if batch.values.weights is None else Axis("Weighted count")
        return Panel([drawn], batch.axis, replace(counted, free=not batch.title), batch.title)
    drawn = replace(drawn, height=drawn.height / (batch.values.n * drawn.width), pale=True, tone=MUTED)
    curves = _law_densities(batch, edges[0], edges[-1], 1.6 * drawn.height.max())
    return Panel(
        [drawn, *curves],
        batch.axis,
        Axis("Probability" if batch.laws[0].support.whole else "Density", free=True),
        batch.title,
    )


def _law_densities(batch: Batch, low: float, high: float, ceiling: float) -> list[Mark]:
    """A pole is cut off at the ceiling."""
    marks: list[Mark] = []
    for tone, law in enumerate(batch.laws):
        x = np.linspace(low, high, 400)
        x = np.unique(x.round().clip(ceil(low), floor(high))) if law.support.whole else x
        y = law.density(x)
        marks.append(Line(x, np.where(y <= ceiling, y, np.nan), tone=tone, label=law.name))
        marks += [Points(x, y, tone=tone, label=law.name)] * (law.support.whole and len(x) < 60)
    return marks


def kernel_density(values: Values, ends: Floats) -> tuple[Floats, Floats]:
    """Gaussian, with Silverman's bandwidth, as R's `density`."""
    x, counts = values.sample.values, values.sample.counts
    spread = min(values.sd, float(np.ptp(values.quantile(0.25, 0.75))) / 1.34) or values.sd or abs(x[0]) or 1
    bandwidth = 0.9 * spread * values.n**-0.2
    # With long tails an even grid would step over the peak.
    at = np.linspace(max(x[0], ends[0]) - 3 * bandwidth, min(x[-1], ends[1]) + 3 * bandwidth, 400)
    if at[1] - at[0] > bandwidth:
        near = values.sample.quantile(np.linspace(0.001, 0.999, 120))[:, None] + bandwidth * np.array([-3, -1, 0, 1, 3])
        at = np.union1d(at, near.clip(at[0], at[-1]))
    if len(x) > _DETAIL:  # values within a tenth of the bandwidth act as one, at their mean
        starts = np.flatnonzero(np.diff(np.floor((x - x[0]) * 10 / bandwidth), prepend=-1))
        sums, counts = np.add.reduceat(x * counts, starts), np.add.reduceat(counts, starts)
        x = sums / counts
    first, last = np.searchsorted(x, [at - 6 * bandwidth, at + 6 * bandwidth])
    sums = np.array(
        [np.exp(-0.5 * ((x[a:b] - t) / bandwidth) ** 2) @ counts[a:b] for t, a, b in zip(at, first, last, strict=True)]
    )
    return at, sums / (values.n * bandwidth * np.sqrt(2 * np.pi))


def density(batch: Batch, ends: Floats) -> Panel:
    marks: list[Mark] = []
    for tone, (label, values) in enumerate(batch.groups):
        if values.n:
            x, y = kernel_density(values, ends)
            tone, label = (MUTED, "data") if batch.laws else (tone, label)
            marks += [Band(x, 0 * y, y, tone=tone, label=label), Line(x, y, tone=tone, label=label)]
            marks += _law_densities(batch, x[0], x[-1], 1.6 * y.max())
    return Panel(marks, batch.axis, Axis("Density", limits=(0, None), free=not batch.title), batch.title)


def _steps(sample: Sample) -> tuple[Floats, Floats]:
    """Of a long staircase, enough corners that it looks the same."""
    x, share = sample.values, sample.cumulative[1:] / sample.n
    if len(x) > 2 * _DETAIL:
        evenly = np.linspace(0, 1, _DETAIL)
        kept = np.union1d(np.searchsorted(share, evenly), np.searchsorted(x, x[0] + evenly * np.ptp(x)))
        x, share = x.take(kept, mode="clip"), share.take(kept, mode="clip")
    return x, share


def ecdf(batch: Batch, ends: Floats) -> Panel:
    low, high = ends + np.array([-0.03, 0.03]) * (np.ptp(ends) or 10)
    marks: list[Mark] = []
    for tone, (label, values) in enumerate(batch.groups):
        if values.n:
            x, share = _steps(values.sample)
            tone, label = (INK, "data") if batch.laws else (tone, label)
            first, last = np.searchsorted(x, [low, high])
            heights = np.r_[0, share][np.r_[first : last + 1, last]]
            marks.append(Line(np.r_[low, x[first:last], high], heights, "steps", tone=tone, label=label))
    for tone, law in enumerate(batch.laws):
        x = np.linspace(max(low, law.support.least), min(high, law.support.most), 400)
        x = np.unique(np.ceil(x).clip(None, floor(x[-1]))) if law.support.whole else x
        marks.append(Line(x, law.below(x), "steps" if law.support.whole else "solid", tone=tone, label=law.name))
    return Panel(marks, batch.axis, Axis("Share at or below", "percent"), batch.title)


def order_statistics(values: Values) -> tuple[Floats, Floats]:
    """R's `ppoints` and the values in order. Of many, the extremes and enough between them."""
    n = round(values.n)
    ranks = np.arange(min(n, _DETAIL))
    if n > _DETAIL:
        tails, evenly = ranks[: _DETAIL // 8], np.linspace(0, 1, _DETAIL // 2)
        between = special.ndtr(special.ndtri(0.5 / n) * (2 * evenly - 1))
        ranks = np.unique(np.r_[tails, n - 1 - tails, np.r_[between, evenly] * (n - 1)].round())
    shift = 3 / 8 if n <= 10 else 0.5
    return (ranks + 1 - shift) / (n + 1 - 2 * shift), values.sample.quantile((ranks + 0.5) / n)


def qq(batch: Batch) -> Panel:
    """Against the normal, with R's line through the quartiles and a pointwise band; or against fitted laws."""
    p, observed = order_statistics(batch.values)
    if batch.laws:
        marks = [Points(law.quantile(p), observed, tone=tone, label=law.name) for tone, law in enumerate(batch.laws)]
        ends = observed[[0, -1]]
        fitted = replace(batch.axis, label="Fitted quantile", free=True)
        return Panel([*marks, Line(ends, ends, "dashed", tone=INK)], fitted, batch.axis, batch.title)
    z, quartiles = special.ndtri(p), batch.values.quantile(0.25, 0.75)
    slope = np.ptp(quartiles) / (2 * special.ndtri(0.75))
    line = quartiles.mean() + slope * z
    margin = special.ndtri(0.975) * slope * np.sqrt(2 * np.pi * p * (1 - p) / batch.values.n) * np.exp(z * z / 2)
    drawn = [Band(z, line - margin, line + margin, tone=MUTED), Line(z, line, "dashed", tone=INK), Points(z, observed)]
    return Panel(drawn, Axis("Normal quantile"), batch.axis, batch.title)


def pp(batch: Batch) -> Panel:
    p, observed = order_statistics(batch.values)
    laws = batch.laws or [LAWS["normal"](batch.values.sample.mean, batch.values.sd or 1)]
    if laws[0].support.whole:  # both functions jump, so compare them at the top of each step
        observed, p = _steps(batch.values.sample)
    marks: list[Mark] = [
        Points(law.below(observed), p, tone=tone, label=law.name * bool(batch.laws)) for tone, law in enumerate(laws)
    ]
    marks.append(Line(np.array([0.0, 1]), np.array([0.0, 1]), "dashed", tone=INK))
    across = Axis("Fitted probability" if batch.laws else "Normal probability")
    return Panel(marks, across, Axis(f"Share of {batch.axis.label} at or below"), batch.title)


KINDS = {
    "histogram": "Histogram",
    "density": "Kernel density",
    "ecdf": "Empirical distribution function",
    "qq": "Quantile-quantile plot",
    "pp": "Probability-probability plot",
}
_ALONG_AXIS = {"histogram": histogram, "density": density, "ecdf": ecdf}


def panels(kind: str, found: Sequence[Batch], sheet: Sheet) -> list[Panel]:
    """Panels of one variable have the same range, and histograms the same edges."""
    if kind == "qq" and not found[0].laws:
        sheet.captions.append("The line passes through the quartiles; the band holds 95% of normal points.")
    if kind not in _ALONG_AXIS:
        return [(qq if kind == "qq" else pp)(each) for each in found]
    ends = {}
    for axis in dict.fromkeys(each.axis for each in found):
        samples = [values for each in found if each.axis == axis for _, values in each.groups if values.n]
        ends[axis] = breaks(samples, sheet.bins) if kind == "histogram" else np.array(window(samples))
        sheet.captions += beyond(samples, ends[axis], axis.label)
    return [_ALONG_AXIS[kind](each, ends[each.axis]) for each in found]


def chart(kind: str, found: Sequence[Batch], sheet: Sheet) -> Chart:
    names = ", ".join(dict.fromkeys(each.axis.label for each in found))
    laws = ", ".join(dict.fromkeys(law.name for each in found for law in each.laws))
    titles = [title for title in dict.fromkeys(each.title for each in found) if title]
    words = [f"{KINDS[kind]} of {names}", found[0].legend and f"by {found[0].legend}", laws and f"with fitted {laws}"]
    words += [f"in {len(titles)} panels from {titles[0]} to {titles[-1]}"] if len(titles) > 1 else []
    return Chart(", ".join(filter(None, words)), panels(kind, found, sheet), legend=found[0].legend)
