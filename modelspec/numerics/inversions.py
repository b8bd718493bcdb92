"""Count the pairs that are out of order, in n log n: a merge sort in which NumPy sorts all rows of a level at once.

Values are whole numbers from 0 to 2^30, such as ranks. Equal values are not out of order.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.numerics.ranks import sort_codes

_WORD = 64  # so short a run is counted in the bits of one word, without merging
_CACHED = 2**16  # so many values are taken through all their levels while they are in the cache
_PLACES = np.arange(_CACHED, dtype=float)
_LATER = ~np.tri(128, dtype=bool)  # so few values are quickest compared pair by pair


def inversions(values: Ints) -> Any:
    """The number of pairs i < j with values[i] > values[j], along the last axis."""
    if values.size <= len(_LATER):
        n = values.shape[-1]
        wrong = (values[..., None] > values[..., None, :]) & _LATER[:n, :n]
        return (
            np.array(np.count_nonzero(wrong), ndmin=values.ndim - 1) if n == values.size else wrong.sum(axis=(-2, -1))
        )
    return _count(values.astype(np.int32) << 1)


def _count(keys: Ints) -> Any:
    """The inversions of doubled values, which are merged in place."""
    n = keys.shape[-1]
    if n > _CACHED:
        half = 1 << (n - 1).bit_length() - 1
        total = _count(keys[..., :half]) + _count(keys[..., half:])
    else:
        total, half = _within_words(keys >> 1)[1].sum(axis=-1, dtype=np.int64), _WORD
    for width, rows in _merges(keys, half):
        # The last bit marks the right half. Each step that one of its values moves left is an inversion.
        rows[..., width:] |= 1
        rows.sort()
        marks = rows & 1
        rows ^= marks
        length = rows.shape[-1]
        before = rows.shape[-2] * (length - width) * (length + width - 1) // 2
        total = (
            total
            + before
            - _sum_of_places(marks.sum(axis=-2, dtype=np.int32) if rows.shape[-2] > 1 else marks[..., 0, :])
        )
    return total


def _sum_of_places(marks: Ints) -> Any:
    """In blocks, whose sums are small enough for floating point to be exact."""
    total = 0
    for start in range(0, marks.shape[-1], _CACHED):
        part = marks[..., start : start + _CACHED]
        total = total + (part @ _PLACES[: part.shape[-1]]).astype(np.int64) + start * part.sum(axis=-1, dtype=np.int64)
    return total


def earlier_greater(values: Ints, counts: Floats | None = None) -> Floats:
    """For each of a vector's values, how many before it are greater; or the sum of their `counts`."""
    order = sort_codes(values)[1]
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    if counts is not None:
        return _weighted(ranks, counts.take(order)).take(ranks)
    # A key holds the rank, the mark of the right half, and the count so far.
    mark = 1 << 32
    ascending, found = _within_words(ranks)
    keys = (ascending.astype(np.int64) << 33 | found)[: len(ranks)]
    for width, rows in _merges(keys, _WORD):
        places = mark + np.arange(rows.shape[-1])
        rows[..., width:] += places[width:]
        rows.sort()
        moved = rows >> 32
        moved &= 1
        moved *= places
        rows -= moved
    return (keys & (mark - 1)).astype(float).take(ranks)  # type: ignore[no-any-return]


def _merges(keys: Ints, half: int) -> Iterator[tuple[int, Ints]]:
    """Views of the keys as rows to merge, with the length of their left halves, from the shortest up."""
    *lead, n = keys.shape
    while half < n:
        full = n - n % (2 * half)
        if full:
            yield half, keys[..., :full].reshape(*lead, -1, 2 * half)
        if n - full > half:
            yield half, keys[..., None, full:]
        half *= 2


def _within_words(values: Ints) -> tuple[Ints, Any]:
    """Each run of 64 values in ascending order, the last filled up, and how many greater ones came before each."""
    *lead, n = values.shape
    kind = np.int32 if values.max(initial=0) < 2**25 - 1 else np.int64
    keys = np.full((*lead, n + -n % _WORD), np.iinfo(kind).max // _WORD, dtype=kind)
    keys[..., :n] = values
    rows = keys.reshape(-1, _WORD)
    rows <<= 6
    rows |= np.arange(_WORD, dtype=kind)
    rows.sort()
    # From the greatest value down, a word has a bit for each place that is taken; count those before this one.
    places = (rows & (_WORD - 1)).astype(np.uint64)
    bits = np.uint64(1) << places[:, ::-1]
    taken = bits.cumsum(axis=1)
    bits -= np.uint64(1)
    taken &= bits
    rows >>= 6
    return keys, np.bitwise_count(taken)[:, ::-1].reshape(keys.shape)


def _weighted(ranks: Ints, counts: Floats) -> Floats:
    """`earlier_greater` of a permutation, where both `counts` and the result are in order of rank."""
    keys, found = ranks << 1, np.zeros(len(ranks))
    for width, rows in _merges(keys, 1):
        rows[..., width:] |= 1
        rows.sort()
        right, which = rows & 1, rows >> 1
        rows ^= right
        passed = (counts.take(which) * (1 - right)).cumsum(axis=-1)
        found[which] += right * (passed[..., -1:] - passed)
    return found
