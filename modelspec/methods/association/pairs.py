"""The shape of an association, and the tables that every coefficient fills."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any, Self

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.design.frame import Frame, Kind, Variable
from modelspec.errors import SpecError, listing
from modelspec.methods.declare import Layout, Shape
from modelspec.methods.findings import Findings, Note, refuse
from modelspec.numerics.multiplicity import adjust
from modelspec.numerics.ranks import Ranks, rank
from modelspec.numerics.tails import Side, bounds, t_critical, t_p, tail
from modelspec.numerics.workers import quietly
from modelspec.results.blocks import VOCABULARY, Hypothesis, Table

# Where every variable can stand as numbers. Two binaries are a nominal pair.
SCORED = (
    Layout.NUMERIC_PAIR
    | Layout.NUMERIC_BINARY
    | Layout.ORDERED_BINARY
    | Layout.ORDERED_PAIR
    | Layout.NOMINAL_PAIR
    | Layout.MATRIX
)

# By name, (strata, pairs): `n`, the vocabulary's columns, and `z_se`, the SE on Fisher's scale.
Columns = dict[str, Any]

_DOWN_AND_UP = np.array([-1.0, 1.0])


@dataclass(frozen=True)
class Variables(Shape):
    """The variables of `~ x + y + ...`. Among three or more, values may be missing."""

    stacked = counted = True

    frame: Frame
    _ranks: dict[int, Ranks] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: Frame) -> Self:
        return cls(frame)

    @property
    def labels(self) -> list[str]:
        return [each.label for each in self.frame.predictors]

    @cached_property
    def places(self) -> list[tuple[int, int]]:
        """Of the two variables of each pair."""
        return list(combinations(range(len(self.frame.predictors)), 2))

    @cached_property
    def gaps(self) -> list[Mask | None]:
        """Each variable's missing values, if it has any."""
        if len(self.frame.predictors) == 2:
            return [None, None]
        return [gaps if (gaps := each.column.missing()).any() else None for each in self.frame.predictors]

    def pairs(self) -> Iterator["Pair"]:
        for i, j in self.places:
            gaps = [each for each in (self.gaps[i], self.gaps[j]) if each is not None]
            yield Pair(self, i, j, np.flatnonzero(~(gaps[0] | gaps[-1])) if gaps else None)

    def each_pair(self, coefficient: Callable[["Pair"], Columns]) -> Columns:
        """Put side by side what a coefficient finds for each pair, by stratum."""
        found = [coefficient(pair) for pair in self.pairs()]
        if len(found) == 1:
            return {name: column[:, None] for name, column in found[0].items()}
        names, blank = dict.fromkeys(name for each in found for name in each), np.full(self.frame.width, np.nan)
        return {name: np.column_stack([each.get(name, blank) for each in found]) for name in names}

    def ranks(self, place: int) -> Ranks:
        """Of one variable within each stratum. It is sorted once, however many pairs it is in."""
        if place not in self._ranks:
            frame, values, gaps = self.frame, self.frame.predictors[place].values, self.gaps[place]
            if gaps is not None:  # any value will do, for a pair counts the runs again without these rows
                values = np.where(gaps, values[gaps.argmin()] if not gaps.all() else 0, values)
            self._ranks[place] = rank(values, frame.stratum, frame.width, frame.counts)
        return self._ranks[place]

    def need_order(self) -> None:
        for each in self.frame.predictors:
            if each.kind is Kind.FACTOR and len(each.levels) > 1:
                mend = f"Leave it out, or give the order: ordered({each.label}, levels=[...])."
                raise SpecError(f"The levels of `{each.label}` have no order to correlate.", mend, each.node.span)


@dataclass(frozen=True)
class Pair:
    """Two of the variables, on the rows that have both."""

    among: Variables
    i: int
    j: int
    rows: Ints | None

    @property
    def variables(self) -> tuple[Variable, Variable]:
        return self.among.frame.predictors[self.i], self.among.frame.predictors[self.j]

    @cached_property
    def frame(self) -> Frame:
        frame = replace(self.among.frame, predictors=self.variables)
        return frame if self.rows is None else frame.take(self.rows)

    def ranks(self) -> tuple[Ranks, Ranks]:
        def here(ranks: Ranks) -> Ranks:
            if self.rows is None:
                return ranks
            codes = ranks.codes.take(self.rows)
            return replace(ranks, codes=codes, sizes=np.bincount(codes, self.frame.counts, len(ranks.sizes)) * 1.0)

        if self.among.frame.size > 200_000:  # sorting releases the interpreter's lock, so the two run side by side
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(partial(quietly, self.among.ranks), (self.i, self.j)))
        return here(self.among.ranks(self.i)), here(self.among.ranks(self.j))

    def total(self, values: Floats | Mask) -> Any:
        """The sum over each stratum's cases."""
        frame = self.frame
        values = values if frame.counts is None else values * frame.counts
        return values.sum(keepdims=True) if frame.stratum is None else np.bincount(frame.stratum, values, frame.width)

    def by_row(self, values: Floats) -> Floats:
        """Each row's value of something that its stratum has."""
        return values if self.frame.stratum is None else values.take(self.frame.stratum)


def settled(r: Floats) -> Floats:
    """A correlation that falls short of perfect by rounding alone is perfect."""
    return np.where(np.abs(r) > 1 - 4e-15, np.sign(r), r)


def t_test(r: Floats, df: Floats, side: Side, n: Floats | None = None) -> Columns:
    """The usual test that a correlation is 0. The statistic has `n` - 2 in the place of df, if that is given."""
    df = np.where(df > 0, df, np.nan)
    statistic = r * np.sqrt((df if n is None else n - 2) / ((1 - r) * (1 + r)))
    return {"statistic": statistic, "df": df, "p": t_p(statistic, df, side)}


def fisher_interval(r: Floats, z_se: Floats, level: float, side: Side) -> Columns:
    """The estimate, its SE, and the interval that is symmetric on Fisher's scale, atanh r."""
    z_se = _usable(r, z_se)
    z, margin = np.arctanh(r), t_critical(np.inf, level, side) * z_se
    ends = bounds(np.tanh(z - margin), np.tanh(z + margin), side, -1, 1)
    return {"estimate": r, "se": (1 - r * r) * z_se, "z_se": z_se, **ends}


def leaning_interval(
    r: Floats, z_se: Floats, n: Floats, level: float, side: Side, lean: Floats | float = 2, bias: Floats | None = None
) -> Columns:
    """As `fisher_interval`, for a coefficient that bounds each case's pull, whose error is skewed even on that scale.

    A few discordant cases lower such a coefficient and raise its variance together. So each margin is stretched if it
    leads towards 0 and shrunk if away, the more the stronger the correlation at its end; `lean` comes from simulations
    of coverage. A `bias` of atanh r towards 0 is added to the far end.
    """
    z_se = _usable(r, z_se)
    z, signs = np.arctanh(r), _DOWN_AND_UP.reshape((2,) + (1,) * r.ndim)
    margins = signs * t_critical(np.inf, level, side) * z_se
    plain = np.tanh(z + margins)
    margins *= np.exp(signs * plain * np.abs(plain) * (-lean / np.sqrt(n)))
    if bias is not None:
        margins += bias * (signs * bias > 0)
    lower, upper = np.tanh(z + margins)
    # No variance shows the outliers that a sample happens to lack. So reach at least to the correlation that is left
    # if the largest share of the population that n cases could all miss has the opposite trend.
    diluted = r * (2 * tail(level, side) ** (1 / n) - 1)
    ends = bounds(np.minimum(lower, diluted), np.maximum(upper, diluted), side, -1, 1)
    return {"estimate": r, "se": (1 - r * r) * z_se, "z_se": z_se, **ends}


def _usable(r: Floats, z_se: Floats) -> Floats:
    return np.where((z_se > 0) & (z_se < np.inf) & (np.abs(r) < 1), z_se, np.nan)


def report(
    variables: Variables,
    found: Columns,
    quantity: str,
    statistic: str = "t",
    notes: Sequence[str | Note] = (),
    flat: str = "does not vary",
) -> Findings:
    """One pair as a test; more as a matrix, with Holm's adjustment. `flat` is what leaves a coefficient undefined."""
    labels, frame, n = variables.labels, variables.frame, found["n"]
    first, second = ([labels[pair[side]] for pair in variables.places] for side in (0, 1))
    terms = [f"{x}, {y}" for x, y in zip(first, second, strict=True)]
    r = np.where(n > 2, found["estimate"], np.nan)
    undefined: Any = np.isnan(r)
    columns: Columns = {name: found[name] for name in VOCABULARY if name in found}
    if undefined.any():
        columns = {name: np.where(undefined, np.nan, column) for name, column in columns.items()}
    columns = {"term": terms, **columns}
    facts = {}
    if given := frame.extras.get("given"):
        facts["Given"] = ", ".join(each.label for each in given)
        flat += " once the given variables are taken out"
    notes = [*notes, Note(np.abs(r) == 1, "A coefficient of 1 or -1 has no interval.")]
    across = {"term": terms, "estimate": np.arctanh(r), "se": found["z_se"], "n": n}

    if len(terms) == 1:
        refusals = refuse(
            (n <= 2, "There are fewer than 3 complete cases.", "Keep more rows."),
            (undefined, f"`{labels[0]}` or `{labels[1]}` {flat}, so there is no {quantity}.", "Check both columns."),
        )
        if "p" in found:
            notes.append(Note(np.isnan(found["p"]), "There are too few cases for a test."))
        tables = [Table("estimates", columns, statistic=statistic, hypothesis=Hypothesis(quantity))]
    else:
        cause = f"No pair has a {quantity}: each has under 3 complete cases, or a variable that {flat}."
        refusals = refuse((undefined.all(axis=1), cause, "Check the columns, and keep more rows."))
        if undefined.any():
            which = listing(
                (f"({term})" for term, gap in zip(terms, undefined.any(axis=0), strict=True) if gap), most=4
            )
            notes.append(Note(undefined, f"Under 3 complete cases, or a variable that {flat}, leaves out {which}."))
        columns |= {"p": adjust(columns["p"], "holm"), "p_unadjusted": columns["p"], "n": n}
        columns |= {"dissimilarity": (1 - r) / 2, "first": first, "second": second}
        columns |= {name: found[name] for name in ("coefficient",) if name in found}
        tables = _matrices(columns, quantity, statistic, frame.width)
        facts["Pairs"] = "each on its complete rows; p is Holm-adjusted, and intervals are not"
    return Findings([*tables, Table("across", across, shown=())], notes, refusals, facts)


def _matrices(columns: Columns, quantity: str, statistic: str, strata: int) -> list[Table]:
    """The long table of estimates and, to print, its lower triangle."""
    few = strata <= 4
    sizes = ("n",) if np.ptp(columns["n"]) or not few else ()
    shown = ("term", "estimate", *sizes, "p", "lower", "upper")
    pairs = {"row": columns["second"], "column": columns["first"], "value": columns["estimate"]}
    title = quantity[0].upper() + quantity[1:] + "s"
    return [
        Table("matrix", pairs, title, matrix=("row", "column", "value"), shown=None if few else (), decimals=3),
        Table("estimates", columns, "Pairs", statistic, Hypothesis(quantity), shown=shown),
    ]
