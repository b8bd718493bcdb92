"""`describe`: summaries of numbers, dates and factors, each variable on its own rows."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.data.columns import Labels, Numbers, label_of
from modelspec.design.build import NoRows
from modelspec.design.frame import Frame
from modelspec.design.stream import places
from modelspec.errors import DataError, SpecError
from modelspec.methods.options import Option, integer, number
from modelspec.numerics import description
from modelspec.numerics.location import MAD_TO_SD
from modelspec.numerics.order import Sorted, sort_within, trim
from modelspec.numerics.sorted_description import commonest, median_deviation, sort_weighted
from modelspec.planner.stack import joined
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import Node
from modelspec.values import frozen
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.samples.variables import PASSES, Variables, variables_of

Quantiles = Annotated[int, Option("R's type of quantile, from 1 to 9.", integer(1, 9), ("7", "6"))]
Share = Annotated[float, Option("The share trimmed or Winsorized at each end.", number(0, 0.5, "["), ("0.2", "0.1"))]

Columns = dict[str, Any]  # a value for each stratum
_QUARTERS = np.array([0.25, 0.5, 0.75]).reshape(3, 1, 1)
_MOST_COUNTS = 20_000_000  # levels times strata
_LARGE = 20_000  # rows in a stratum
_MOST_LEVELS = 100  # rows of them in print
_HEADERS = {
    "variable": "",
    "se": "SE",
    "q1": "Q1",
    "q3": "Q3",
    "iqr": "IQR",
    "mad": "MAD",
    "mad_scaled": "scaled MAD",
    "trimmed_mean": "trimmed",
    "winsorized_mean": "W. mean",
    "winsorized_variance": "W. variance",
    "gini": "Gini",
    "sd_days": "SD, days",
}


@verb("describe", "describe x + y | g", passes=(*PASSES, "weights"), fits="variables")
def describe(request: Request, *, quantiles: Quantiles = 7, trim: Share = 0.2) -> Output:
    """Summarises variables, or alone every column: moments, quartiles and robust measures of numbers and dates, and
    the counts, shares, mode and diversity of factors."""
    variables = variables_of(request, ("where", "freq", "weights"))
    facts = {}
    if "weights" in variables.options:
        if quantiles > 2 and "quantiles" in request.statement.options:
            cause = "Under weights the quantiles invert the weighted distribution, as types 1 and 2 do."
            mend = "Choose 1 or 2; or if the weights count cases, give them as freq=."
            raise SpecError(cause, mend, request.statement.options["quantiles"].span)
        quantiles = min(quantiles, 2)
        facts["Weights"] = f"{variables.options['weights'].value.label}, rescaled to sum to n"
    titles = {
        "moments": "Moments",
        "quantiles": "Quantiles" + f" of type {quantiles}" * (quantiles != 7),
        "robust": f"Mode, MAD, and the means with {100 * trim:g}% trimmed or Winsorized (W.) at each end",
        "dates": "Dates",
        "factors": "Factors",
        "ordered": "Quartiles of ordered factors",
        "levels": "Levels",
    }

    described, notes, faults = [], [], []
    for node in variables.nodes:
        try:
            described.append(_describe(variables, node, quantiles, trim))
        except DataError as error:
            # One damaged column must not hide the rest of a table that was not listed by name.
            if node.span.text not in (".", request.statement.text):
                raise
            faults.append(error)
            notes.append(f"`{node.label}` is left out. {error.cause}")
    if not described:
        raise faults[0]

    rows = described[0].rows
    pieces: dict[str, list[Table]] = {name: [] for name in titles}
    for each in described:
        notes += each.own.notes
        for name, columns in each.tables.items():
            pieces[name].append(_table(name, titles[name], each.label, columns, rows))
    tables = [joined(parts) for parts in pieces.values() if parts]
    if pieces["levels"] and len(tables[-1]) > _MOST_LEVELS:
        tables[-1:] = [replace(tables[-1], shown=()), *_commonest(pieces["levels"], rows.width)]
        notes.append("The levels are too many to print in full: JSON and result.tables hold them, as `levels`.")
    if any(each.own.batches and each.tables.keys() & {"quantiles", "dates"} for each in described):
        notes.append("The data are streamed, so what needs them in order is left out: quartiles, mode, MAD, trimming.")
    counted = described[0].own if len(described) == 1 else rows
    dropped, missing = counted.left_out
    return Output(
        request.statement.text,
        "describe",
        "Summary statistics",
        tuple(tables),
        tuple(dict.fromkeys(notes)),
        n=int(counted.cases().sum()),
        dropped=dropped,
        missing=missing,
        facts=facts,
        strata=rows.strata,
    )


@frozen
class _Described:
    label: str
    tables: dict[str, Columns]
    own: Frame  # the rows where it has a value, if there are any
    rows: Frame  # with those where it is missing, and so with every stratum


def _count_gaps(gaps: Frame) -> Floats:
    return np.bincount(gaps.cells(), gaps.y if gaps.counts is None else gaps.y * gaps.counts, gaps.width).astype(float)


def _describe(variables: Variables, node: Node, kind: int, share: float) -> _Described:
    try:
        frame = variables.frame(node, whole=False)
    except NoRows:
        gaps = variables.gaps(node)
        return _Described(node.label, {"moments": {"n": np.zeros(gaps.width), "missing": gaps.cases()}}, gaps, gaps)
    assert frame.response
    column = frame.response.column
    if isinstance(column, Labels) or (isinstance(column, Numbers) and column.kind == "logical"):
        tables = _of_factor(frame)
    else:
        tables = _of_numbers(frame, kind, share)
        tables = _of_dates(tables) if isinstance(column, Numbers) and column.kind == "date" else tables

    rows = frame
    missing: Floats = np.zeros(frame.width)
    if frame.response.label in frame.left_out[1]:
        rows = variables.gaps(node)
        missing = rows.reduce(_count_gaps)
    if frame.strata and rows.strata and frame.width < rows.width:
        among = places(frame.strata, rows.strata)
        tables = {name: _spread_over(columns, among, rows.width) for name, columns in tables.items()}
    name, first = next(iter(tables.items()))
    return _Described(node.label, tables | {name: {"n": first["n"], "missing": missing} | first}, frame, rows)


def _spread_over(columns: Columns, among: Ints, strata: int) -> Columns:
    """With the strata where the variable has no value."""
    spread = {}
    for name, column in columns.items():
        blank = column[0] if name == "level" else 0 if name in ("n", "levels", "count") else np.nan
        labels = column.dtype == object
        spread[name] = np.full(
            (strata, *column.shape[1:]), None if labels and name != "level" else blank, object if labels else float
        )
        spread[name][among] = column
    return spread


def _summary(batch: Frame) -> description.Summary:
    return description.summarise(batch.y, batch.cells(), batch.cases(), batch.mass())


def _of_numbers(frame: Frame, kind: int, share: float) -> dict[str, Columns]:
    if frame.batches is not None:
        return _statistics(frame.reduce(_summary), None, kind, share)
    sample = _sorted(frame, frame.cases())
    if sample.counts is not None or frame.size < _LARGE * frame.width:
        return _statistics(_summary(frame), sample, kind, share)
    # Plain sums over each large stratum are twice as fast as sums by cell.
    parts = []
    for values, n in zip(sample.by_cell(), sample.n, strict=True):
        alone = Sorted(values, np.zeros(len(values), np.intp), None, n[:, None])
        parts.append(_statistics(description.summarise(values, alone.cells, n), alone, kind, share))
    return {
        name: {key: np.vstack([part[name][key] for part in parts]) for key in first} for name, first in parts[0].items()
    }


def _statistics(summary: description.Summary, sample: Sorted | None, kind: int, share: float) -> dict[str, Columns]:
    n, variance, least, most = summary.n, summary.variance, summary.least, summary.most
    moments = {
        "n": n,
        "mean": summary.moments.mean,
        "se": np.sqrt(variance / n),
        "sd": np.sqrt(variance),
        "variance": variance,
        "skewness": summary.skewness,
        "kurtosis": summary.kurtosis,
    }
    if sample is None:
        return {"moments": moments, "quantiles": {"min": least, "max": most, "range": most - least}}

    q1, median, q3 = sample.quantile(_QUARTERS, kind)
    # The MAD is about the usual median, whatever the type of the quartiles.
    mad = median_deviation(sample, median if kind in (2, 7) else sample.quantile(0.5))
    trimmed, (mode, modes) = trim(sample, share), commonest(sample)
    pulled_in = trimmed.winsorized
    return {
        "moments": moments,
        "quantiles": {"min": least, "q1": q1, "median": median, "q3": q3, "max": most}
        | {"range": most - least, "iqr": q3 - q1},
        "robust": {
            "mode": mode,
            "modes": modes,
            "mad": mad,
            "mad_scaled": MAD_TO_SD * mad,
            "trimmed_mean": trimmed.mean,
            "winsorized_mean": pulled_in.mean,
            "winsorized_variance": np.where(n > 1, ~pulled_in.constant * pulled_in.squares / (n - 1), np.nan),
        },
    }


def _sorted(frame: Frame, n: Floats) -> Sorted:
    mass = frame.mass()
    if frame.weights is None or mass is None:
        return sort_within(frame.y, frame.cells(), (frame.width, 1), mass)
    return sort_weighted(frame.y, frame.cells(), n, mass)


def _of_dates(found: dict[str, Columns]) -> dict[str, Columns]:
    both = found["moments"] | found["quantiles"]
    timed = bool((np.nan_to_num([both["min"], both["max"]]) % 1).any())

    def spelled(days: Floats) -> Any:
        days = days if timed else np.floor(days)
        return np.array([label_of(day, "date") if day == day else None for day in days.ravel().tolist()], object)

    dates: Columns = {
        name: spelled(both[name]) for name in ("min", "q1", "median", "q3", "max", "mean") if name in both
    }
    return {"dates": {"n": both["n"], **dates, "sd_days": both["sd"]}}


def _tally(batch: Frame) -> Floats:
    """The cases by stratum and level; and after them, if there are any, the weights."""
    assert batch.response
    levels = len(batch.response.levels)
    cells = batch.cells(batch.response.codes, levels)
    weights = [batch.counts] if batch.weights is None else [batch.counts, batch.mass()]
    return np.array([np.bincount(cells, each, batch.width * levels).reshape(-1, levels) for each in weights], float)


def _of_factor(frame: Frame) -> dict[str, Columns]:
    assert frame.response
    levels = np.array(frame.response.levels, dtype=object)
    shape = frame.width, len(levels)
    if shape[0] * shape[1] > _MOST_COUNTS:
        cause = f"`{frame.response.label}` has {shape[1]:,} levels, too many to count in {shape[0]:,} strata."
        raise DataError(cause, "Use fewer strata.", frame.response.node.span)

    counts, mass = frame.reduce(_tally)[[0, -1]]
    n, shares = counts.sum(axis=1), mass / mass.sum(axis=1, keepdims=True)

    def first(holds: Any) -> Any:
        return levels[holds.argmax(axis=1)]

    commonest = shares >= shares.max(axis=1, keepdims=True) * (1 - 1e-12)
    repeats = counts.max(axis=1) > 1
    found = {
        "factors": {
            "n": n,
            "levels": (counts > 0).sum(axis=1),
            "mode": np.where(repeats, first(commonest), np.array(None)),
            "modes": np.where(repeats, commonest.sum(axis=1), np.nan),
            "gini": description.gini(shares),
            "entropy": description.entropy(shares),
        },
        "levels": {"level": np.tile(levels, (shape[0], 1)), "count": counts, "share": shares},
    }
    if frame.response.column.kind == "ordered":  # type: ignore[union-attr]
        below = shares.cumsum(axis=1) + 1e-12
        ends = {"min": first(counts > 0), "max": first(counts.cumsum(axis=1) == n[:, None])}
        quartiles = {name: first(below >= share) for name, share in (("q1", 0.25), ("median", 0.5), ("q3", 0.75))}
        found["ordered"] = {"min": ends["min"], **quartiles, "max": ends["max"]}
        found["levels"]["cumulative_share"] = np.minimum(shares.cumsum(axis=1), 1)
    return found


def _table(name: str, title: str, label: str, columns: Columns, whole: Frame) -> Table:
    flat = {key: column.ravel() for key, column in columns.items()}
    rows = len(next(iter(flat.values())))
    stratum = np.repeat(np.arange(whole.width), rows // whole.width) if whole.strata else None
    variable = np.array([label], dtype=object).repeat(rows)
    most = Table.most_rows * (20 if whole.width <= Table.most_rows else 1)  # a cut would hide whole variables
    return Table(name, {"variable": variable, **flat}, title, headers=_HEADERS, stratum=stratum, most_rows=most)


def _commonest(tables: list[Table], strata: int) -> list[Table]:
    """As many of each factor's commonest levels as can be printed, if that says more than the mode."""
    tables = [table for table in tables if table.columns["count"].max() > 1]  # names and codes have none
    sizes = np.array([len(table) // strata for table in tables])
    most = max((k for k in range(2, 13) if strata * np.minimum(sizes, k).sum() <= _MOST_LEVELS), default=0)
    parts = []
    for table, size in zip(tables, sizes.tolist(), strict=True) if most else ():
        top: Ints = np.sort(np.argsort(-table.columns["share"].reshape(strata, size), kind="stable")[:, :most])
        rows = (top + size * np.arange(strata)[:, None]).ravel()
        columns = {name: table.columns[name][rows] for name in ("variable", "level", "count", "share")}
        stratum = None if table.stratum is None else table.stratum[rows]
        title = f"The commonest levels, up to {most} of each"
        parts.append(Table("commonest", columns, title, headers=_HEADERS, stratum=stratum))
    return [joined(parts)] if parts else []
