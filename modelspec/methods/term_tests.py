"""Tests of whole terms: which models types I, II and III compare, and their sums of squares under least squares."""

from collections.abc import Iterator
from functools import cache
from math import prod
from typing import Annotated, Any

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.design.coding import Contrasts
from modelspec.design.frame import Frame
from modelspec.methods.findings import Refusal, refuse
from modelspec.methods.least_squares import LinearFit, check_fit
from modelspec.methods.options import Option, integer
from modelspec.numerics.tails import f_p
from modelspec.results.blocks import Table
from modelspec.syntax.terms import Term
from modelspec.values import frozen

SquaresType = Annotated[
    int,
    Option(
        "What a term is adjusted for: 1, earlier terms; 2, those that do not contain it; 3, all, under sum contrasts.",
        integer(1, 3),
        ("2", "1", "3"),
    ),
]
NUMERALS = {1: "I", 2: "II", 3: "III"}


def adjusted_for(terms: tuple[Term, ...], ss: int) -> list[tuple[int, ...]]:
    """For each term, the places of those in the smaller model. The larger adds the term; both keep any intercept."""

    def stays(place: int, other: int) -> bool:
        return other < place if ss == 1 else other != place if ss == 3 else not set(terms[place]) <= set(terms[other])

    return [tuple(other for other in range(len(terms)) if stays(place, other)) for place in range(len(terms))]


def contrasts_for(ss: int) -> Contrasts:
    return "sum" if ss == 3 else "treatment"


def refuse_aliased(frame: Frame, aliased: Mask) -> list[Refusal]:
    """Type III has no meaning in the strata where a column is `aliased`. An empty cell is named."""
    if not aliased.any():
        return []
    mend = "Use ss=2, which allows for that, or merge levels."
    empty = [
        (where & aliased, f"Type III tests need every cell, and none of the rows has {cell}.", mend)
        for where, cell in _empty_cells(frame)
    ]
    cause = "Type III tests need every column, and one is a combination of others (aliased)."
    return refuse(*empty, (aliased, cause, "Use ss=2, which allows for that, or remove a term."))


def _empty_cells(frame: Frame) -> Iterator[tuple[Mask, str]]:
    """For each term, the first empty cell of each stratum."""
    for term in frame.terms:
        if not (places := [v for v in term if frame.predictors[v].levels]):
            continue
        factors = [frame.predictors[v] for v in places]
        shape = [len(each.levels) for each in factors]

        def count(batch: Frame, places: list[int] = places, shape: list[int] = shape) -> Any:
            cell = np.ravel_multi_index([batch.predictors[v].codes for v in places], shape)
            return np.bincount(batch.cells(cell, prod(shape)), minlength=batch.width * prod(shape))

        empty = frame.reduce(count).reshape(frame.width, -1) == 0
        first = np.where(empty.any(axis=1), empty.argmax(axis=1), -1)
        for cell in np.unique(first[first >= 0]):
            codes = zip(factors, np.unravel_index(cell, shape), strict=True)
            yield first == cell, ", ".join(f"{each.label} = {each.levels[code]}" for each, code in codes)


@frozen
class TermSquares:
    """Arrays are (strata, terms), or (strata, 1) for the residuals."""

    terms: tuple[str, ...]
    ss: int
    squares: Floats  # NaN for a term that adds no column
    df: Floats
    residual: Floats  # 0 where the fit is exact
    df_residual: Floats
    refusals: list[Refusal]

    @property
    def f(self) -> Floats:
        return np.where(self.residual > 0, self.squares / self.df / (self.residual / self.df_residual), np.nan)

    def table(self, title: str = "") -> Table:
        """The table `tests`, laid out as R's, with a last row for the residuals."""

        def above(terms: Floats, residuals: Any = np.nan) -> Floats:
            return np.column_stack([terms, np.broadcast_to(residuals, self.residual.shape)])

        f, squares, df = self.f, above(self.squares, self.residual), above(self.df, self.df_residual)
        columns = {
            "term": [*self.terms, "Residuals"],
            "sum_sq": squares,
            "mean_sq": squares / df,
            "statistic": above(f),
            "df": df,
            "df2": above(np.broadcast_to(self.df_residual, f.shape)),
            "p": above(f_p(f, self.df, self.df_residual)),
        }
        return Table(
            "tests",
            columns,
            title or f"Analysis of variance (type {NUMERALS[self.ss]})",
            "F",
            shown=("term", "df", "sum_sq", "mean_sq", "statistic", "p"),
            headers={"df": "Df", "sum_sq": "Sum Sq", "mean_sq": "Mean Sq"},
            two_sided=True,
            blanks=True,
        )


def sums_of_squares(data: Frame | LinearFit, ss: int) -> TermSquares:
    """Of any least-squares frame, for every stratum. Pass its fit where there is one already."""
    frame = data if isinstance(data, Frame) else data.frame
    if isinstance(data, Frame) or ss == 3:
        data = LinearFit.of(frame, contrasts_for(ss))
    fit, aliased = data.fit, data.fit.rank < len(data.design.names)
    refusals = check_fit(data) + refuse_aliased(frame, aliased & (ss == 3))
    squares, df = np.empty((2, frame.width, len(frame.terms)))
    with np.errstate(all="ignore"):
        for strata, compare in ((~aliased, _from_coefficients), (aliased, _from_spans)):
            if strata.any():
                for place, found in enumerate(compare(data, strata, adjusted_for(frame.terms, ss))):
                    squares[strata, place], df[strata, place] = found
    squares = np.where(df > 0, np.where(squares > fit.noise[..., None], squares, 0), np.nan)
    residual = np.where(fit.rss > fit.noise, fit.rss, 0)[:, None]
    return TermSquares(frame.term_labels, ss, squares, df, residual, (data.n - fit.rank)[:, None], refusals)


def _from_coefficients(data: LinearFit, strata: Mask, smaller: list[tuple[int, ...]]) -> Iterator[tuple[Any, Any]]:
    """At full rank: whiten the coefficients that the smaller model sets to zero, the term's own last."""
    assign, root, coefficients = data.design.assign, data.fit.bread.root[strata], data.fit.coefficients[strata]
    scale = np.linalg.norm(root, axis=2)
    root, coefficients = root / scale[:, :, None], coefficients / scale
    for place, kept in enumerate(smaller):
        own = np.flatnonzero(assign == place)
        zeroed = np.append(np.flatnonzero(~np.isin(assign, [-1, place, *kept])), own)
        r = np.asarray(np.linalg.qr(root[:, zeroed].mT, mode="r"))
        effects = np.linalg.solve(r.mT, coefficients[:, zeroed, None])[:, -len(own) :, 0]
        yield np.vecdot(effects, effects), len(own)


def _from_spans(data: LinearFit, strata: Mask, smaller: list[tuple[int, ...]]) -> Iterator[tuple[Any, Any]]:
    """An aliased column may count again in a smaller model, so project on each model's span within the whole one's."""
    sums, first = data.fit.sums, int(data.frame.intercept)
    gram, assign = sums.centred[strata], data.design.assign[first:]
    raw = (sums.weight[:, None, None] * sums.mean[:, :, None] * sums.mean[:, None, :])[strata]
    gram = gram if first else gram + raw
    coordinates = data.fit.bread.root[strata, first:].mT @ gram[:, :-1]
    y, squares = coordinates[:, :, -1:], gram.diagonal(axis1=1, axis2=2)[:, :-1]
    varies = squares > 1e-14 * raw.diagonal(axis1=1, axis2=2)[:, :-1]
    columns = coordinates[:, :, :-1] * np.where(varies, squares**-0.5, 0)[:, None, :]
    return added_squares(columns, assign, y, smaller, (y, data.fit.rank[strata] - first))


def project(columns: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Each stratum's y (rows, responses) in the span of its columns, of length 1 or 0; and their rank."""
    basis, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return basis @ (basis.mT @ y * (sizes > 1e-7)[:, :, None]), (sizes > 1e-7).sum(axis=1)


def added_squares(
    columns: Floats, assign: Ints, y: Floats, smaller: list[tuple[int, ...]], whole: tuple[Floats, Floats]
) -> Iterator[tuple[Floats, Floats]]:
    """The squares and the rank that each term adds to its smaller model. `whole` is the projection on all columns."""

    @cache
    def fitted(terms: frozenset[int]) -> tuple[Floats, Floats]:
        return whole if len(terms) == len(smaller) else project(columns[:, :, np.isin(assign, list(terms))], y)

    for place, kept in enumerate(smaller):
        (without, fewer), (with_term, more) = fitted(frozenset(kept)), fitted(frozenset([*kept, place]))
        yield np.square(with_term - without).sum(axis=(1, 2)), more - fewer
