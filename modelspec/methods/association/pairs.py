"""The shape of an association, and the tables that every coefficient fills."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import field, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any, Self

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.data.columns import Labels
from modelspec.design.frame import Frame, Kind, Variable
from modelspec.errors import SpecError, listing
from modelspec.methods.association.inference import Columns
from modelspec.methods.declare import Layout, Shape
from modelspec.methods.findings import Findings, Note, refuse
from modelspec.numerics.multiplicity import adjust
from modelspec.numerics.ranks import Ranks, rank
from modelspec.numerics.workers import quietly
from modelspec.results.blocks import IN_FULL, VOCABULARY, Hypothesis, Table
from modelspec.values import frozen

# Where every variable can stand as numbers. Two binaries are a nominal pair.
SCORED = (
    Layout.NUMERIC_PAIR
    | Layout.NUMERIC_BINARY
    | Layout.ORDERED_BINARY
    | Layout.ORDERED_PAIR
    | Layout.NOMINAL_PAIR
    | Layout.MATRIX
)


@frozen
class Variables(Shape):
    """The variables of `~ x + y + ...`. Among three or more, values may be missing."""

    stacked = counted = True

    frame: Frame
    places: list[tuple[int, int]]  # of the two variables of each pair
    _ranks: dict[int, Ranks] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: Frame) -> Self:
        return cls(frame, list(combinations(range(len(frame.predictors)), 2)))

    @property
    def labels(self) -> list[str]:
        return [each.label for each in self.frame.predictors]

    @cached_property
    def gaps(self) -> list[Mask | None]:
        """Each variable's missing values, if it has any."""
        return [gaps if (gaps := each.column.missing()).any() else None for each in self.frame.predictors]

    def pairs(self) -> Iterator["Pair"]:
        for i, j in self.places:
            gaps = [each for each in (self.gaps[i], self.gaps[j]) if each is not None]
            rows = np.flatnonzero(~(gaps[0] | gaps[-1])) if gaps else None
            frame = replace(self.frame, predictors=(self.frame.predictors[i], self.frame.predictors[j]))
            yield Pair(self, i, j, rows, frame if rows is None else frame.take(rows))

    def each_pair(self, coefficient: Callable[["Pair"], Columns]) -> Columns:
        """Put side by side what a coefficient finds for each pair, by stratum."""
        if len(self.places) == 1:
            return {name: column[:, None] for name, column in coefficient(Pair(self, 0, 1, None, self.frame)).items()}
        found = [coefficient(pair) for pair in self.pairs()]
        names, blank = dict.fromkeys(name for each in found for name in each), np.full(self.frame.width, np.nan)
        return {name: np.column_stack([each.get(name, blank) for each in found]) for name in names}

    def ranks(self, place: int) -> Ranks:
        """Of one variable within each stratum. It is sorted once, however many pairs it is in."""
        if place not in self._ranks:
            frame, values = self.frame, self.frame.predictors[place].values
            gaps = None if len(self.places) == 1 else self.gaps[place]
            if gaps is not None:  # any value will do, for a pair counts the runs again without these rows
                values = np.where(gaps, values[gaps.argmin()] if not gaps.all() else 0, values)
            self._ranks[place] = rank(values, frame.stratum, frame.width, frame.counts)
        return self._ranks[place]

    def need_order(self) -> None:
        for each in self.frame.predictors:
            if each.kind is Kind.FACTOR and len(each.levels) > 1:
                mend = f"Leave it out, or give the order: ordered({each.label}, levels=[...])."
                raise SpecError(f"The levels of `{each.label}` have no order to correlate.", mend, each.node.span)


@frozen
class Pair:
    """Two of the variables, on the rows that have both."""

    among: Variables
    i: int
    j: int
    rows: Ints | None
    frame: Frame  # of those two, on those rows

    @property
    def variables(self) -> tuple[Variable, Variable]:
        return self.among.frame.predictors[self.i], self.among.frame.predictors[self.j]

    def ranks(self) -> tuple[Ranks, Ranks]:
        if self.among.frame.size > 200_000:  # sorting releases the interpreter's lock, so the two run side by side
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(partial(quietly, self.among.ranks), (self.i, self.j)))
        x, y = self.among.ranks(self.i), self.among.ranks(self.j)
        return (x, y) if self.rows is None else (self._here(x, self.rows), self._here(y, self.rows))

    def _here(self, ranks: Ranks, rows: Ints) -> Ranks:
        codes = ranks.codes.take(rows)
        return ranks.resized(np.bincount(codes, self.frame.counts, len(ranks.sizes)) * 1.0, codes)

    def total(self, values: Floats | Mask) -> Any:
        """The sum over each stratum's cases."""
        frame = self.frame
        values = values if frame.counts is None else values * frame.counts
        if frame.stratum is None:
            return np.add.reduce(values, keepdims=True)
        return np.bincount(frame.stratum, values, frame.width)

    def by_row(self, values: Floats) -> Floats:
        """Each row's value of something that its stratum has."""
        return values if self.frame.stratum is None else values.take(self.frame.stratum)


def report(
    variables: Variables,
    found: Columns,
    quantity: str,
    statistic: str = "t",
    notes: Sequence[str | Note] = (),
    flat: str = "does not vary",
) -> Findings:
    """One pair as a test; more as a matrix, with Holm's adjustment. `flat` is what leaves a coefficient undefined."""
    labels, frame, n, r = variables.labels, variables.frame, found["n"], found["estimate"]
    terms = [f"{labels[i]}, {labels[j]}" for i, j in variables.places]
    columns: Columns = {name: found[name] for name in VOCABULARY if name in found}
    undefined: Any = np.isnan(r) | (too_few := n < 3)
    if gaps := np.count_nonzero(undefined):
        columns = {name: np.where(undefined, np.nan, column) for name, column in columns.items()}
    columns, r = {"term": terms, **columns}, columns["estimate"]
    facts = coding(variables)
    if given := frame.extras.get("given"):
        facts["Given"] = ", ".join(each.label for each in given)
        flat += " once the given variables are taken out"
    notes = [*notes, Note(np.abs(r) == 1, "A coefficient of 1 or -1 has no interval.")]
    across = {"term": terms, "estimate": np.arctanh(r), "se": found["z_se"], "n": n}

    if len(terms) == 1:
        refusals = refuse(
            (too_few, "There are fewer than 3 complete cases.", "Keep more rows."),
            (undefined, f"`{labels[0]}` or `{labels[1]}` {flat}, so there is no {quantity}.", "Check both columns."),
        )
        if "p" in found:
            notes.append(Note(np.isnan(found["p"]), "There are too few cases for a test."))
        tables = [Table("estimates", columns, statistic=statistic, hypothesis=Hypothesis(quantity))]
    else:
        cause = f"No pair has a {quantity}: each has under 3 complete cases, or a variable that {flat}."
        refusals = refuse((undefined.all(axis=1), cause, "Check the columns, and keep more rows."))
        if gaps:
            which = listing(
                (f"({term})" for term, gap in zip(terms, undefined.any(axis=0), strict=True) if gap), most=4
            )
            notes.append(Note(undefined, f"Under 3 complete cases, or a variable that {flat}, leaves out {which}."))
        columns |= {"p": adjust(columns["p"], "holm"), "p_unadjusted": columns["p"], "n": n}
        first, second = ([labels[pair[side]] for pair in variables.places] for side in (0, 1))
        columns |= {"dissimilarity": (1 - r) / 2, "first": first, "second": second}
        columns |= {name: found[name] for name in ("coefficient",) if name in found}
        tables = _matrices(columns, quantity, statistic, frame.width)
        facts["Pairs"] = "each on its complete rows; p is Holm-adjusted, and intervals are not"
    return Findings([*tables, Table("across", across, shown=())], notes, refusals, facts)


def coding(variables: Variables) -> dict[str, str]:
    """The heading's line on which level of a binary variable is the higher."""
    coded = [
        f"{each.label}: {each.levels[0]} < {each.levels[1]}"
        for each in variables.frame.predictors
        if each.kind is Kind.BINARY and isinstance(each.column, Labels)
    ]
    return {"Order": "; ".join(coded)} if coded else {}


def _matrices(columns: Columns, quantity: str, statistic: str, strata: int) -> list[Table]:
    """The long table of estimates and, to print, its lower triangle."""
    few = strata <= IN_FULL
    sizes = ("n",) if np.ptp(columns["n"]) or not few else ()
    shown = ("term", "estimate", *sizes, "p", "lower", "upper")
    pairs = {"row": columns["second"], "column": columns["first"], "value": columns["estimate"]}
    title, drawn = quantity[0].upper() + quantity[1:] + "s", None if few else ()
    return [
        Table("matrix", pairs, title, matrix=("row", "column", "value"), shown=drawn, decimals={"value": 3}),
        Table("estimates", columns, "Pairs", statistic, Hypothesis(quantity), shown=shown),
    ]
