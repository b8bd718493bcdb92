"""Order statistics by cell, and the trimmed and Winsorized moments that follow from them."""

from dataclasses import astuple
from functools import cached_property
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.moments import Moments, moments
from modelspec.values import frozen


@frozen
class Sorted:
    """Values in order of cell, and ascending within each. `n` has the cells' shape, such as (strata, groups)."""

    values: Floats
    known_cells: Ints | None  # needed with counts; without, `n` tells them
    counts: Floats | None
    n: Floats

    @cached_property
    def cells(self) -> Ints:
        """Of each value."""
        return _cells(self.n.ravel().astype(np.intp)) if self.known_cells is None else self.known_cells

    @property
    def is_long(self) -> bool:
        """Whether a call for each cell costs less than a pass that looks up each value's cell."""
        return self.counts is None and bool(self.n.min() > 2_000)

    def count_under(self, value: float) -> Floats:
        """The cases of each cell that are less than this."""
        if self.is_long:
            return np.reshape([float(part.searchsorted(value)) for part in self.by_cell()], self.n.shape)
        under = (self.values < value) * (1.0 if self.counts is None else self.counts)
        return np.bincount(self.cells, under, self.n.size).astype(float).reshape(self.n.shape)

    def at(self, ranks: Floats) -> Floats:
        """Each cell's value of this rank, from 0; NaN in an empty cell. Leading axes ask for several ranks."""
        place = self.n.cumsum().reshape(self.n.shape) - self.n + np.minimum(np.maximum(ranks, 0), self.n - 1)
        if self.counts is not None:
            place = np.searchsorted(self.counts.cumsum(), place, "right")
        return np.where(self.n > 0, self.values.take(place.astype(np.intp), mode="clip"), np.nan)

    def quantile(self, share: float | Floats) -> Floats:
        """R's default, type 7."""
        rank = (self.n - 1) * share
        below, above = self.at(np.array([np.floor(rank), np.ceil(rank)]))
        return below + rank % 1 * (above - below)  # type: ignore[no-any-return]

    def by_cell(self) -> list[Floats]:
        """The values of each cell, one for each case."""
        values = self.values if self.counts is None else np.repeat(self.values, self.counts.astype(np.intp))
        return np.split(values, self.n.cumsum()[:-1].astype(np.intp))


def _cells(sizes: Ints) -> Ints:
    return np.repeat(np.arange(len(sizes)), sizes)


def rows_by_cell(cells: Ints, size: int) -> list[Ints]:
    """The rows of each of so many cells, in their own order."""
    return np.split(np.argsort(cells, kind="stable"), np.bincount(cells, minlength=size).cumsum()[:-1])


def sort_within(values: Floats, cells: Ints, shape: tuple[int, int], counts: Floats | None = None) -> Sorted:
    size = shape[0] * shape[1]
    if size <= 2 and counts is None:  # so few are quicker picked out than ordered by cell
        parts = [values.copy()] if size == 1 else [values.compress(cells == cell) for cell in range(size)]
        for part in parts:
            part.sort()
        n = np.array([len(part) for part in parts], dtype=float).reshape(shape)
        return Sorted(parts[0] if size == 1 else np.concatenate(parts), None, None, n)
    sizes = np.array([len(values)]) if size == 1 else np.bincount(cells, minlength=size)
    narrow = cells.astype(np.min_scalar_type(size))  # a stable sort of 16 bits or fewer is a radix sort
    # Where all strata have the same sizes of groups, as resamples do, they are sorted together as rows of a matrix.
    runs = shape[1] if (sizes.reshape(shape) == sizes[: shape[1]]).all() else size
    runs = 1 if sizes.min() == sizes.max() else runs
    if counts is not None or runs > max(1, len(values) / 50):
        order = np.argsort(values)
        order = order[np.argsort(narrow[order], kind="stable")]
        n = np.bincount(cells, counts, size).astype(float).reshape(shape)
        return Sorted(values[order], _cells(sizes), None if counts is None else counts[order], n)
    grouped = values.take(np.argsort(narrow, kind="stable"))
    for part in np.split(grouped.reshape(size // runs, -1), sizes[: runs - 1].cumsum(), axis=1):
        part.sort()
    return Sorted(grouped, None, None, sizes.astype(float).reshape(shape))


@frozen
class Trimmed:
    mean: Floats
    kept: Floats  # n - 2g
    winsorized: Moments

    @property
    def yuen_variance(self) -> Floats:
        """The squared standard error of the trimmed mean, after Yuen (1974)."""
        return self.winsorized.squares / (self.kept * (self.kept - 1))


def cut_from(n: Any, share: float) -> Any:
    """g = floor(share n), the number cut from each end."""
    return np.floor(share * n)


def winsorize(values: Floats, cells: Ints, sample: Sorted, share: float) -> Floats:
    """The values from which `sample` was sorted, with the g at each end of each cell pulled in to the next."""
    cut = cut_from(sample.n, share)
    low, high = sample.at(np.array([cut, sample.n - 1 - cut]))
    return values.clip(low.take(cells), high.take(cells))


def trim(sample: Sorted, share: float) -> Trimmed:
    """Cut g values from each end of each cell."""
    cut = cut_from(sample.n, share)
    low, high = sample.at(np.array([cut, sample.n - 1 - cut]))
    if sample.is_long:
        parts = zip(sample.by_cell(), low.flat, high.flat, strict=True)
        each = [astuple(moments(part.clip(*ends), np.zeros(0, np.intp), (1, 1))) for part, *ends in parts]
        winsorized = Moments(*np.transpose(each).reshape(4, *sample.n.shape))
    else:
        pulled_in = sample.values.clip(low.take(sample.cells), high.take(sample.cells))
        winsorized = moments(pulled_in, sample.cells, (len(sample.n), sample.n.shape[1]), sample.counts)
    kept, centre = sample.n - 2 * cut, winsorized.mean
    return Trimmed(centre - cut * ((low - centre) + (high - centre)) / kept, kept, winsorized)
