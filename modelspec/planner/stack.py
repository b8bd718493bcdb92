"""`| strata`: run one analysis within each stratum, stack the tables, and test whether the estimates differ."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.design.frame import Frame, varies_within
from modelspec.errors import DataError, listing
from modelspec.methods.deferred import Deferred
from modelspec.methods.findings import Findings, Note
from modelspec.numerics.heterogeneity import brown_forsythe
from modelspec.numerics.progress import progress
from modelspec.numerics.scalars import somewhere
from modelspec.results.blocks import Output, Strata, Table
from modelspec.values import changed, frozen

_LABELS = (list, tuple)


@frozen
class Stack:
    """Findings as flat tables and plain notes."""

    tables: list[Table]
    notes: list[str]
    n: Floats  # by stratum; 0 where it was not fitted
    facts: Mapping[str, str]
    dropped: int
    each: Mapping[int, Findings] = field(default_factory=dict)  # by stratum, where they were fitted one by one

    def under(self, heading: Output, frame: Frame) -> Output:
        """As a verb's result on this frame. The heading's own tables and notes come last."""
        return changed(
            heading,
            blocks=(*self.tables, *heading.blocks),
            notes=(*frame.notes, *self.notes, *heading.notes),
            n=int(self.n.sum()),
            dropped=frame.dropped + self.dropped,
            missing=frame.missing,
            facts={**heading.facts, **self.facts},
            strata=frame.strata,
        )


def flatten(table: Table, strata: int = 1) -> Table:
    """Make every column as long as the table: a label for each row, and the rows of one stratum after another."""
    return table.with_columns(_flat_columns(table, strata))


def _flat_columns(table: Table, strata: int) -> dict[str, Any]:
    rows = _rows(table.columns.values())
    size = strata * rows
    columns: dict[str, Any] = {}
    for name, column in table.columns.items():
        if type(column) is np.float64 and size == 1:
            columns[name] = [column]
        elif type(column) is np.ndarray and column.size == size:
            columns[name] = column.ravel()
        elif isinstance(column, _LABELS):
            columns[name] = column if strata == 1 else np.tile(_array(column), strata)
        else:
            columns[name] = [column] if size == 1 else np.full((strata, rows), column).ravel()
    return columns


def _rows(columns: Collection[Any]) -> int:
    """A column of labels tells; without one, the longest column does, the others being single numbers."""
    lengths = set()
    for column in columns:
        if isinstance(column, _LABELS):
            return len(column)
        lengths.add(column.shape[-1] if type(column) is np.ndarray and column.ndim else 1)
    return 0 if 0 in lengths else max(lengths)


def _array(column: Any) -> np.ndarray:
    labelled = len(column) and (column[0] is None or isinstance(column[0], str))
    return np.asarray(column, dtype=object if labelled else None)


def _cases(findings: Findings, frame: Frame) -> Floats:
    return frame.cases() if findings.n is None else np.ravel(findings.n).astype(float)


def single(findings: Findings, frame: Frame) -> Stack:
    tables = [_flat_when_read(each) for each in findings.tables if each.name != "across"]
    return Stack(tables, notes_of(findings), _cases(findings, frame), findings.facts, findings.dropped, {0: findings})


def _flat_when_read(table: Table) -> Table:
    waits = type(table.columns) is Deferred
    return table.with_columns(Deferred(_flat_columns, table, 1) if waits else _flat_columns(table, 1))


def notes_of(findings: Findings) -> list[str]:
    """The notes of one stratum."""
    notes = []
    for note in findings.notes:
        if isinstance(note, str):
            notes.append(note)
        elif somewhere(note.where):
            notes.append(note.text)
    return notes


def batched(findings: Findings, frame: Frame) -> Stack:
    """From a stacked method's one call."""
    fitted, unfit = np.ones(frame.width, dtype=bool), {}
    for refusal in findings.refusals:
        unfit[refusal.cause, refusal.mend] = np.flatnonzero(refusal.where & fitted).tolist()
        fitted &= ~refusal.where
    tables = []
    for table in (flatten(table, frame.width) for table in findings.tables):
        stratum = np.repeat(np.arange(frame.width), len(table) // frame.width)
        rows = slice(None) if fitted.all() else fitted[stratum]
        columns = {name: _array(column)[rows] for name, column in table.columns.items()}
        tables.append(replace(table, columns=columns, stratum=stratum[rows]))
    notes: dict[str, list[int]] = defaultdict(list)
    for note in findings.notes:
        where, text = note if isinstance(note, Note) else (fitted, note)
        notes[text] += np.flatnonzero(where.reshape(frame.width, -1).any(axis=1) & fitted).tolist()
    stack = Stack(tables, [], _cases(findings, frame) * fitted, findings.facts, findings.dropped)
    return _finish(stack, frame, notes, unfit)


def looped(fit: Callable[[Frame, str], Findings], frame: Frame) -> Stack:
    """`fit` gets each stratum's frame and label. A DataError there costs that stratum alone."""
    if frame.strata is None:
        return single(fit(frame, ""), frame)
    each: dict[int, Findings] = {}
    pieces: dict[str, list[Table]] = defaultdict(list)
    notes: dict[str, list[int]] = defaultdict(list)
    unfit: dict[tuple[str, str], list[int]] = defaultdict(list)
    n = np.zeros(frame.width)
    for s, part in enumerate(_with_progress(frame)):
        try:
            if part.size == 0:  # as when none of its subjects is complete
                raise DataError("No case is left.", "Keep more rows.")
            each[s] = findings = fit(part, frame.strata.label(s))
        except DataError as error:
            unfit[error.cause, error.mend].append(s)
            continue
        n[s] = _cases(findings, part)[0]
        for table in map(flatten, findings.tables):
            pieces[table.name].append(changed(table, stratum=np.full(len(table), s)))
        for text in notes_of(findings):
            notes[text].append(s)
    facts = {name: fact for findings in each.values() for name, fact in findings.facts.items()}
    dropped = sum(findings.dropped for findings in each.values())
    return _finish(Stack([*map(joined, pieces.values())], [], n, facts, dropped, each), frame, notes, unfit)


def _with_progress(frame: Frame) -> Iterator[Frame]:
    with progress("Strata", frame.width) as advance:
        for done, part in enumerate(frame.split(), 1):
            yield part
            advance(done)


def joined(tables: Sequence[Table]) -> Table:
    """Flat tables, one below another. A column that one lacks is undefined there."""
    names = dict.fromkeys(name for table in tables for name in table.columns)
    columns = {
        name: np.concatenate([_array(table.columns.get(name, np.full(len(table), np.nan))) for table in tables])
        for name in names
    }
    strata = [table.stratum for table in tables if table.stratum is not None]
    return changed(tables[0], columns=columns, stratum=np.concatenate(strata) if strata else None)


def _named(strata: Strata, which: Sequence[int]) -> str:
    more = f" and {len(which) - 3:,} more strata" if len(which) > 3 else ""
    return "; ".join(strata.label(s) for s in which[:3]) + more


def _finish(
    stack: Stack, frame: Frame, notes: Mapping[str, list[int]], unfit: Mapping[tuple[str, str], list[int]]
) -> Stack:
    assert frame.strata is not None
    strata, fitted = frame.strata, np.flatnonzero(stack.n)
    unfit = {why: which for why, which in unfit.items() if which}
    if len(fitted) == 0:
        (cause, mend), which = next(iter(unfit.items()), (("There are no cases.", ""), [0]))
        raise DataError(f"No stratum can be fitted. In {_named(strata, which)}: {cause}", mend)
    said = [
        t if len(which) == len(fitted) else f"In {_named(strata, which)}: {t}" for t, which in notes.items() if which
    ]
    said += [f"Not fitted in {_named(strata, which)}: {cause}" for (cause, _), which in unfit.items()]

    by_name = {table.name: table for table in stack.tables}
    across = by_name.pop("across", None) or by_name.get("estimates")
    tables = [*by_name.values(), Table("sizes", {"n": stack.n[fitted]}, shown=(), stratum=fitted)]
    if unfit:
        reasons = sorted((s, cause) for (cause, _), which in unfit.items() for s in which)
        stratum = np.array([s for s, _ in reasons])
        tables.append(Table("unfitted", {"reason": [cause for _, cause in reasons]}, shown=(), stratum=stratum))
    if across and {"term", "estimate", "se"} <= across.columns.keys() and len(fitted) > 1:
        if shared := spanning(frame):
            said.append(f"The strata are not compared: they share a {listing(shared, 'or')}, so are not independent.")
        else:
            tables.append(_difference(across, stack.n))
    return replace(stack, tables=tables, notes=said)


def spanning(frame: Frame) -> list[str]:
    """The subjects or clusters of which some lie in two strata."""
    units = filter(None, [frame.extra("id"), frame.extra("se")])
    return [f"`{unit.label}`" for unit in units if varies_within(frame.cells(), unit)]


def _difference(table: Table, n: Floats) -> Table:
    assert table.stratum is not None
    terms, place = _align(table.columns["term"], table.stratum)
    given = {"df": np.inf, **table.columns}
    if table.name != "across" or "n" not in given:
        given["n"] = n[table.stratum]
    grids = np.full((4, len(n), len(terms)), np.nan)
    for grid, name in zip(grids, ("estimate", "se", "df", "n"), strict=True):
        grid[table.stratum, place] = given[name]
    grids[2][np.isnan(grids[2])] = np.inf
    with np.errstate(all="ignore"):
        test = brown_forsythe(*grids)
    title = "Do the estimates differ between strata? (Brown-Forsythe)"
    return Table(
        "strata", {"term": terms, **test}, title, "F", shown=("term", "statistic", "df", "df2", "p"), two_sided=True
    )


def _align(terms: np.ndarray, stratum: Ints) -> tuple[list[str], Ints]:
    """The terms of all strata, and each row's place among them. A name that comes twice is two terms."""
    width = int((stratum == stratum[0]).sum())
    if (
        len(terms) % width == 0
        and (terms.reshape(-1, width) == terms[:width]).all()
        and len(set(terms[:width])) == width
    ):
        return terms[:width].tolist(), np.arange(len(terms)) % width
    seen: Counter[tuple[int, str]] = Counter()
    places: dict[tuple[str, int], int] = {}
    place = []
    for s, term in zip(stratum.tolist(), terms.tolist(), strict=True):
        seen[s, term] += 1
        place.append(places.setdefault((term, seen[s, term]), len(places)))
    return [term for term, _ in places], np.array(place)
