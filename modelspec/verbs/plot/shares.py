"""Categories: bars of counts or shares, and pies."""

from dataclasses import replace

import numpy as np

from modelspec.arrays import Floats
from modelspec.design.frame import Frame, Kind
from modelspec.numerics.proportions import wilson
from modelspec.numerics.tails import critical
from modelspec.render.plots.charts import COLOURS, Axis, Chart, Panel
from modelspec.render.plots.marks import INK, Bars, Intervals, Mark, Pie
from modelspec.verbs.plot.parts import (
    PANELS,
    Sheet,
    as_levels,
    axis_of,
    dodged,
    each_stratum,
    facets,
    interval,
    into_strata,
    mass_of,
    name_of,
    response,
)

_MOST_BARS = 30


def tally(part: Frame) -> Floats:
    """(groups, outcomes). Weights share the cases out, and add none."""
    outcome = response(part)
    groups, codes = (len(part.predictors[0].levels), part.predictors[0].codes) if part.predictors else (1, 0)
    mass, width = mass_of(part), len(outcome.levels)
    table = np.bincount(codes * width + outcome.codes, mass, groups * width).astype(float).reshape(groups, width)
    return table if part.weights is None else table * (part.cases()[0] / table.sum())


def categorical(frame: Frame) -> Frame:
    """With a response that has levels."""
    frame = frame.ungrouped()
    return replace(frame, response=as_levels(response(frame)))


def chance_of(frame: Frame, word: str = "Probability") -> str:
    """An axis's label. Of two outcomes it names the event."""
    outcome = response(frame)
    if frame.trials is not None:
        return f"{word} ({name_of(outcome)})"
    return f"{word} of {name_of(outcome)}" + (f" = {outcome.levels[1]}" if outcome.kind is Kind.BINARY else "")


def _commonest(totals: Floats, most: int) -> np.ndarray:
    return np.sort(np.argsort(-totals, kind="stable")[:most])


def count_panels(frame: Frame, sheet: Sheet, most: int = PANELS) -> list[Panel]:
    """Many or long labels lie down the side."""
    frame = categorical(frame)
    outcome = response(frame)
    kept = _commonest(tally(frame.pooled())[0], _MOST_BARS)
    if len(kept) < len(outcome.levels):
        sheet.captions.append(f"The {len(kept)} commonest of {len(outcome.levels):,} levels of {name_of(outcome)}.")
    levels = Axis(name_of(outcome), levels=tuple(outcome.levels[code] for code in kept))
    counted = Axis("Count" if frame.weights is None else "Weighted count", "whole", free=not frame.strata)
    lying = sum(map(len, levels.levels)) > 70 and most == PANELS
    return [
        Panel(
            [Bars(np.arange(len(kept), dtype=float), tally(part)[0, kept], 0.7, horizontal=lying)],
            *((counted, levels) if lying else (levels, counted)),
            title,
        )
        for _, title, part in facets(frame, sheet, most)
    ]


def bar(frame: Frame, level: float, sheet: Sheet) -> Chart:
    """Each outcome's share of each group, with Wilson's interval. Of two outcomes, the event alone."""
    binary = response(frame).kind is Kind.BINARY and bool(frame.predictors)
    name, by = name_of(response(frame)), " and ".join(map(name_of, frame.predictors))
    described = f"Bar chart of the shares of {name}{by and f' by {by}'}{each_stratum(frame)}"
    within = f"Share within {name_of(frame.predictors[0])}" if by else "Share"
    up = Axis(chance_of(frame, "Share") if binary else within, "percent", limits=(0, None))
    frame = categorical(frame)
    frame = into_strata(frame, frame.predictors[1:])
    outcome, totals = response(frame), tally(frame.pooled())
    groups = _commonest(totals.sum(axis=1), _MOST_BARS)
    outcomes = np.array([1]) if binary else _commonest(totals.sum(axis=0), COLOURS if by else _MOST_BARS)
    if len(groups) < len(totals) or (not binary and len(outcomes) < len(outcome.levels)):
        sheet.captions.append("Only the commonest levels are shown.")
    across = axis_of(frame.predictors[0] if by else outcome)
    across = replace(across, levels=tuple(across.levels[code] for code in (groups if by else outcomes)))
    panels = []
    for _, title, part in facets(frame, sheet):
        table = tally(part)[groups]
        k, n = table[:, outcomes], table.sum(axis=1, keepdims=True)
        found = np.array([k / n, *wilson(k, n, critical(level))])
        marks: list[Mark] = []
        for tone, (share, lower, upper) in enumerate(found.transpose(2, 0, 1) if by else [found[:, 0]]):
            count = len(outcomes) if by else 1
            at, label = np.arange(len(share)) + dodged(tone, count), outcome.levels[outcomes[tone]] * (count > 1)
            width = 0.8 / count if count > 1 else 0.6
            marks.append(Bars(at, np.nan_to_num(share), width, pale=count == 1, tone=tone, label=label))
            marks.append(Intervals(at, np.full(len(at), np.nan), lower, upper, tone=INK))
        panels.append(Panel(marks, across, up, title))
    sheet.captions.append(f"Lines show Wilson's {interval(level)} for each share.")
    return Chart(described, panels, legend=name)


def pie(frame: Frame, sheet: Sheet) -> Chart:
    """A pie for each group and stratum. Past the palette, the rarest levels share a slice."""
    frame = categorical(frame)
    frame, outcome = into_strata(frame, frame.predictors), response(frame)
    kept = _commonest(tally(frame.pooled())[0], COLOURS + (len(outcome.levels) == COLOURS + 1))
    rest = len(outcome.levels) - len(kept)
    labels = [outcome.levels[code] for code in kept] + [f"{rest:,} others"] * bool(rest)
    panels = []
    for _, title, part in facets(frame, sheet):
        counts = tally(part)[0]
        shares = np.r_[counts[kept], np.delete(counts, kept).sum()][: len(labels)] / counts.sum()
        panels.append(Panel([Pie(shares, labels)], Axis(scale="hidden"), Axis(scale="hidden"), title))
    return Chart(f"Pie chart of {name_of(outcome)}{each_stratum(frame)}", panels, legend=name_of(outcome), square=True)
