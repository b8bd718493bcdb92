"""Order statistics by cell, and the trimmed and Winsorized moments that follow from them."""

from functools import cached_property
from itertools import accumulate, pairwise
from math import ceil, floor
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.moments import Moments, moments, two_passes
from modelspec.values import frozen

# Hyndman and Fan's (1996) continuous types put the k-th of n values at (k - a) / (n + 1 - a - b).
_POSITIONS = {4: (0, 1), 5: (1 / 2, 1 / 2), 6: (0, 0), 7: (1, 1), 8: (1 / 3, 1 / 3), 9: (3 / 8, 3 / 8)}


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
    def is_few(self) -> bool:
        """Whether a call for each cell costs less than a pass that looks up each value's cell."""
        return self.counts is None and self.n.size <= max(2, len(self.values) // 2_000)

    def count_under(self, value: float) -> Floats:
        """The cases of each cell that are less than this."""
        if self.is_few:
            return np.reshape([float(part.searchsorted(value)) for part in self.by_cell()], self.n.shape)
        under = (self.values < value) * (1.0 if self.counts is None else self.counts)
        return np.bincount(self.cells, under, self.n.size).astype(float).reshape(self.n.shape)

    def at(self, ranks: Floats) -> Floats:
        """Each cell's value of this rank, from 0; NaN in an empty cell. Leading axes ask for several ranks."""
        place = self.n.cumsum().reshape(self.n.shape) - self.n + np.minimum(np.maximum(ranks, 0), self.n - 1)
        if self.counts is not None:
            place = np.searchsorted(self.counts.cumsum(), place, "right")
        return np.where(self.n > 0, self.values.take(place.astype(np.intp), mode="clip"), np.nan)

    def quantile(self, shares: Any, kind: int = 7) -> Floats:
        """R's nine types. Leading axes of `shares` ask for several."""
        if kind in _POSITIONS:
            a, b = _POSITIONS[kind]
            place = a + shares * (self.n + (1 - a - b))
        else:
            place = self.n * shares - (0.5 if kind == 3 else 0)
        whole = np.floor(place + (fuzz := 1e-15 * place))
        part = place - whole
        part *= part > fuzz
        below, above = self.at(np.array([whole - 1, whole]))
        if kind in _POSITIONS:
            return below + part * (above - below)  # type: ignore[no-any-return]
        part = np.where(part > 0, 1, {1: 0, 2: 0.5, 3: whole % 2}[kind])
        return np.where(part == 1, above, below + part * (above - below))  # type: ignore[no-any-return]

    def by_cell(self) -> list[Floats]:
        """The values of each cell, one for each case."""
        values = self.values if self.counts is None else np.repeat(self.values, self.counts.astype(np.intp))
        ends = [0, *accumulate(map(int, self.n.ravel().tolist()))]
        return [values[start:end] for start, end in pairwise(ends)]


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

    def se(self, share: float) -> Floats:
        """Tukey and McLaughlin's (1963) standard error of a trimmed mean on its own."""
        return np.sqrt(self.winsorized.variance / self.winsorized.n) / (1 - 2 * share)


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
    if sample.is_few and all(map(len, parts := sample.by_cell())):
        found = np.array([_trim_one(part, share) for part in parts]).T.reshape(6, *sample.n.shape)
        return Trimmed(found[0], found[1], Moments(found[2], found[3], found[4], found[5]))
    cut = cut_from(sample.n, share)
    low, high = sample.at(np.array([cut, sample.n - 1 - cut]))
    pulled_in = sample.values.clip(low.take(sample.cells), high.take(sample.cells))
    winsorized = moments(pulled_in, sample.cells, (len(sample.n), sample.n.shape[1]), sample.counts)
    return Trimmed(*_without_ends(winsorized.mean, sample.n, cut, low, high), winsorized)


def _trim_one(ascending: Floats, share: float) -> tuple[float, ...]:
    cut = int(share * len(ascending))
    low, high = ascending.item(cut), ascending.item(-1 - cut)
    n, rough, residue, squares = two_passes(ascending.clip(low, high))
    return *_without_ends(rough + residue, n, cut, low, high), n, rough, residue, squares


def _without_ends(winsorized_mean: Any, n: Any, cut: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """The trimmed mean, and how many values it keeps."""
    kept = n - 2 * cut
    return winsorized_mean - cut * ((low - winsorized_mean) + (high - winsorized_mean)) / kept, kept


def median(values: Floats) -> float:
    return quantiles_in_place(values.copy(), 0.5)[0]


def quantiles_in_place(scratch: Floats, *shares: float) -> list[float]:
    """`np.quantile` of a vector without gaps, in a fraction of its time. It reorders the vector."""
    last, found = len(scratch) - 1, []
    if len(scratch) < 20_000:
        scratch.sort()
    else:
        _partition(scratch, [rounded(share * last) for share in shares for rounded in (floor, ceil)])
    for share in shares:
        below, above = scratch.item(floor(place := share * last)), scratch.item(ceil(place))
        found.append(below + place % 1 * (above - below))
    return found


def _partition(values: Floats, ranks: list[int]) -> None:
    """Put the values of these ranks in their places. NumPy's partition is fast only for one rank at a time."""
    if not ranks:
        return
    rank = min(ranks, key=lambda each: abs(2 * each - len(values)))
    if rank in (0, len(values) - 1):
        extreme = int(values.argmax() if rank else values.argmin())
        values[[rank, extreme]] = values[[extreme, rank]]
    else:
        values.partition(rank)
    _partition(values[:rank], [each for each in ranks if each < rank])
    _partition(values[rank + 1 :], [each - rank - 1 for each in ranks if each > rank])
