"""`describe`: summaries of numbers, dates and factors, each variable on its own rows."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.data.columns import Labels, Numbers, label_of
from modelspec.design.frame import Frame
from modelspec.errors import DataError, SpecError
from modelspec.methods.options import Option, integer, number
from modelspec.numerics import description
from modelspec.numerics.order import Sorted, sort_within, trim
from modelspec.render.grids import MOST_ROWS
from modelspec.results.blocks import Output, Strata, Table
from modelspec.syntax.nodes import Node
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.variables import PASSES, Variables, joined, places, variables_of

Quantiles = Annotated[int, Option("R's type of quantile, from 1 to 9.", integer(1, 9), ("7", "6"))]
Share = Annotated[float, Option("The share trimmed or Winsorized at each end.", number(0, 0.5, "["), ("0.2", "0.1"))]

Columns = dict[str, Any]  # a value for each stratum
_QUARTERS = np.array([0.25, 0.5, 0.75]).reshape(3, 1, 1)
_MOST_COUNTS = 20_000_000  # levels times strata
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


@verb("describe", "describe x + y | g", passes=(*PASSES, "weights"))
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
        "quantiles": "Quantiles" + f" (type {quantiles})" * (quantiles != 7),
        "robust": f"Mode, MAD, and the means with {100 * trim:g}% trimmed or Winsorized (W.) at each end",
        "dates": "Dates",
        "factors": "Factors",
        "ordered": "Quartiles of ordered factors",
        "levels": "Levels",
    }

    pieces: dict[str, list[Table]] = {name: [] for name in titles}
    notes: list[str] = []
    faults: list[DataError] = []
    frame = whole = None
    for node in variables.nodes:
        try:
            frame, whole, missing = _frames(variables, node)
            found = _tables(frame, whole, missing, quantiles, trim)
        except DataError as error:
            # One damaged column must not hide the rest of a table that was not listed by name.
            if node.span.text not in (".", request.statement.text):
                raise
            faults.append(error)
            notes.append(f"`{node.label}` is left out. {error.cause}")
            continue
        notes += frame.notes if frame else ()
        for name, columns in found.items():
            pieces[name].append(_table(name, titles[name], node.label, columns, whole))
    if whole is None:
        raise faults[0]

    tables = [joined(parts) for parts in pieces.values() if parts]
    if pieces["levels"] and len(tables[-1]) > MOST_ROWS:
        tables[-1:] = [replace(tables[-1], shown=()), *_commonest(pieces["levels"], whole.width)]
        notes.append("The levels are too many to print in full: JSON and result.tables hold them, as `levels`.")
    if whole.batches is not None:
        notes.append("The data are streamed, so what needs them in order is left out: quartiles, mode, MAD, trimming.")
    counted = frame if frame and len(variables.nodes) == 1 else whole
    return Output(
        request.statement.text,
        "describe",
        "Summary statistics",
        tuple(tables),
        tuple(dict.fromkeys(notes)),
        n=int(counted.reduce(Frame.cases).sum()),
        dropped=counted.dropped,
        missing=counted.missing,
        facts=facts,
        strata=whole.strata,
    )


def _frames(variables: Variables, node: Node) -> tuple[Frame | None, Frame, Floats]:
    """The variable's frame, if it has a value; one of every row; and its missing values in each stratum."""
    try:
        frame = variables.frame(node)
    except DataError:
        gaps = variables.gaps(node)
        if not gaps.y.all():
            raise
        return None, gaps, gaps.reduce(Frame.cases)
    if node.label not in frame.missing and frame.batches is None:
        return frame, frame, np.zeros(frame.width)
    gaps = variables.gaps(node)
    return frame, gaps, gaps.reduce(lambda batch: batch.take(batch.y == 1).cases())


def _tables(frame: Frame | None, whole: Frame, missing: Floats, kind: int, share: float) -> dict[str, Columns]:
    if frame is None:
        return {"moments": {"n": np.zeros_like(missing), "missing": missing}}
    assert frame.response
    column = frame.response.column
    if frame.strata and whole.strata and frame is not whole:
        frame = _among(frame, whole.strata)
    if isinstance(column, Labels) or (isinstance(column, Numbers) and column.kind == "logical"):
        return _of_factor(frame, missing)
    found = _of_numbers(frame, missing, kind, share)
    return _of_dates(found) if isinstance(column, Numbers) and column.kind == "date" else found


def _among(frame: Frame, strata: Strata) -> Frame:
    """The frame over strata that include those where it has no value."""
    assert frame.strata and frame.stratum is not None
    if len(frame.strata) == len(strata):
        return frame
    batches = frame.batches and partial(lambda each: (_among(batch, strata) for batch in each()), frame.batches)
    return replace(frame, strata=strata, stratum=places(frame.strata, strata)[frame.stratum], batches=batches)


def _mass(frame: Frame) -> Floats | None:
    """What each row counts for."""
    if frame.weights is None:
        return frame.counts
    return frame.weights if frame.counts is None else frame.weights * frame.counts


def _of_numbers(frame: Frame, missing: Floats, kind: int, share: float) -> dict[str, Columns]:
    summary = frame.reduce(lambda batch: description.summarise(batch.y, batch.cells(), batch.cases(), _mass(batch)))
    n, variance, least, most = summary.n, summary.variance, summary.least, summary.most
    moments = {
        "n": n,
        "missing": missing,
        "mean": np.where(n > 0, summary.moments.mean, np.nan),
        "se": np.sqrt(variance / n),
        "sd": np.sqrt(variance),
        "variance": variance,
        "skewness": summary.skewness,
        "kurtosis": summary.kurtosis,
    }
    if frame.batches is not None:
        return {"moments": moments, "quantiles": {"min": least, "max": most, "range": most - least}}

    sample = _sorted(frame, n.ravel())
    q1, median, q3 = description.quantile(sample, _QUARTERS, kind)
    # The MAD is about the usual median, whatever the type of the quartiles.
    mad = description.median_deviation(sample, median if kind in (2, 7) else description.quantile(sample, 0.5))
    trimmed, (mode, modes) = trim(sample, share), description.mode(sample)
    pulled_in = trimmed.winsorized
    return {
        "moments": moments,
        "quantiles": {"min": least, "q1": q1, "median": median, "q3": q3, "max": most}
        | {"range": most - least, "iqr": q3 - q1},
        "robust": {
            "mode": mode,
            "modes": modes,
            "mad": mad,
            "mad_scaled": description.MAD_SCALE * mad,
            "trimmed_mean": trimmed.mean,
            "winsorized_mean": np.where(n > 0, pulled_in.mean, np.nan),
            "winsorized_variance": np.where(n > 1, ~pulled_in.constant * pulled_in.squares / (n - 1), np.nan),
        },
    }


def _sorted(frame: Frame, n: Floats) -> Sorted:
    mass = _mass(frame)
    if frame.weights is None or mass is None:
        return sort_within(frame.y, frame.cells(), (frame.width, 1), mass)
    return description.sort_weighted(frame.y, frame.cells(), n, mass)


def _of_dates(found: dict[str, Columns]) -> dict[str, Columns]:
    both = found["moments"] | found["quantiles"]
    timed = bool((np.nan_to_num([both["min"], both["max"]]) % 1).any())

    def spelled(days: Floats) -> list[str | None]:
        days = days if timed else np.floor(days)
        return [label_of(day, "date") if day == day else None for day in days.ravel().tolist()]

    dates = {name: spelled(both[name]) for name in ("min", "q1", "median", "q3", "max", "mean") if name in both}
    return {"dates": {"n": both["n"], "missing": both["missing"], **dates, "sd_days": both["sd"]}}


def _of_factor(frame: Frame, missing: Floats) -> dict[str, Columns]:
    assert frame.response
    levels = np.array([*frame.response.levels, None], dtype=object)  # the last is for a stratum with no value
    shape = frame.width, len(levels) - 1
    if shape[0] * shape[1] > _MOST_COUNTS:
        cause = f"`{frame.response.label}` has {shape[1]:,} levels, too many to count in {shape[0]:,} strata."
        raise DataError(cause, "Use fewer strata.", frame.response.node.span)

    def tally(batch: Frame) -> Floats:
        assert batch.response
        cells = batch.cells(batch.response.codes, shape[1])
        weights = [batch.counts] if batch.weights is None else [batch.counts, _mass(batch)]
        return np.array([np.bincount(cells, each, shape[0] * shape[1]).reshape(shape) for each in weights], float)

    counts, mass = frame.reduce(tally)[[0, -1]]
    n, shares = counts.sum(axis=1), mass / mass.sum(axis=1, keepdims=True)

    def first(holds: Any) -> Any:
        return levels[np.where(n > 0, holds.argmax(axis=1), -1)]

    commonest = shares >= shares.max(axis=1, keepdims=True) * (1 - 1e-12)
    found = {
        "factors": {
            "n": n,
            "missing": missing,
            "levels": (counts > 0).sum(axis=1),
            "mode": first(commonest),
            "modes": np.where(n > 0, commonest.sum(axis=1), np.nan),
            "gini": description.gini(shares),
            "entropy": description.entropy(shares),
        },
        "levels": {"level": np.tile(levels[:-1], (shape[0], 1)), "count": counts, "share": shares},
    }
    if frame.response.column.kind == "ordered":  # type: ignore[union-attr]
        below = shares.cumsum(axis=1) + 1e-12
        ends = {"min": first(counts > 0), "max": first(counts.cumsum(axis=1) == n[:, None])}
        quartiles = {name: first(below >= share) for name, share in (("q1", 0.25), ("median", 0.5), ("q3", 0.75))}
        found["ordered"] = {"min": ends["min"], **quartiles, "max": ends["max"]}
        found["levels"]["cumulative_share"] = np.minimum(shares.cumsum(axis=1), 1)
    return found


def _table(name: str, title: str, label: str, columns: Columns, whole: Frame) -> Table:
    flat = {
        key: np.array(each, dtype=object) if isinstance(each, list) else each.ravel() for key, each in columns.items()
    }
    rows = len(next(iter(flat.values())))
    stratum = np.repeat(np.arange(whole.width), rows // whole.width) if whole.strata else None
    variable = np.array([label], dtype=object).repeat(rows)
    return Table(name, {"variable": variable, **flat}, title, headers=_HEADERS, stratum=stratum)


def _commonest(tables: list[Table], strata: int) -> list[Table]:
    """As many of each factor's commonest levels as can be printed, if that says more than the mode."""
    sizes = np.array([len(table) // strata for table in tables])
    most = max((k for k in range(2, 13) if strata * np.minimum(sizes, k).sum() <= MOST_ROWS), default=0)
    parts = []
    for table, size in zip(tables, sizes.tolist(), strict=True) if most else ():
        top: Ints = np.sort(np.argsort(-table.columns["share"].reshape(strata, size), kind="stable")[:, :most])
        rows = (top + size * np.arange(strata)[:, None]).ravel()
        columns = {name: table.columns[name][rows] for name in ("variable", "level", "count", "share")}
        stratum = None if table.stratum is None else table.stratum[rows]
        title = f"The commonest levels, up to {most} of each"
        parts.append(Table("commonest", columns, title, headers=_HEADERS, stratum=stratum))
    return [joined(parts)] if parts else []
