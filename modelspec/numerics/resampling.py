"""The batch loop of all resampling, and the schemes that draw a batch.

A batch is a range of draws. Each draw reads its own fixed stretch of one random stream, so a batch is a function of
the seed and its range alone: batches can be of any size, and run in any order or place.
"""

from collections.abc import Callable
from itertools import accumulate
from math import comb

import numpy as np
from numpy.typing import NDArray

from modelspec import limits
from modelspec.arrays import Floats, Ints
from modelspec.numerics import workers
from modelspec.numerics.progress import progress

Statistic = Callable[[Ints], Floats]  # resampled rows (draws, n) to estimates (draws, k), with NaN where one failed
Keys = NDArray[np.uint32]

BATCH = 2**16  # numbers in a batch of light work, which then stays in the processor's cache
HEAVY = 8  # times as many for work that costs much to start, such as running a method
_RESERVE = 3_000_000  # numbers in a block that is larger than any batch
_TASKS = 64  # into which the draws are split on a cluster
_JACKKNIFE = 2_500  # with more units than this, blocks of them are left out


def replicate(batch: Callable[[range], Floats], draws: int, width: int, heavy: bool = False) -> Floats:
    """The rows that `batch` gives for all draws, each of which needs about `width` numbers of memory."""
    size = max(1, BATCH * (HEAVY if heavy else 1) // width)
    # On a cluster a task is many batches, to repay its journey.
    step = size * (1 if workers.CLIENT.get() is None else max(1, draws // size // _TASKS))
    stretches = [range(start, min(start + step, draws)) for start in range(0, draws, step)]

    def run(stretch: range) -> list[Floats]:
        return [batch(stretch[start : start + size]) for start in range(0, len(stretch), size)]

    parts: list[Floats] = []
    # Having freed one large block, glibc keeps each batch's memory for the next. Faulting it in again triples the time.
    np.empty(_RESERVE)
    with progress("Resampling", draws) as advance:
        for stretch, found in zip(stretches, workers.spread(run, stretches), strict=True):
            parts += found
            limits.check_memory(32 * draws * parts[0].shape[1])
            advance(stretch.stop)
    return np.concatenate(parts)


def keys(seed: int, draws: range, width: int) -> Keys:
    """Uniform 32-bit numbers, (draws, width). Their order along a row is a random permutation."""
    words = (width + 1) // 2
    stream = np.random.PCG64(seed).advance(draws.start * words)
    return stream.random_raw((len(draws), words)).view(np.uint32)[:, :width]


def cases(seed: int, draws: range, sizes: Ints, n: Ints | None = None) -> Ints:
    """The bootstrap of groups of these sizes that lie one after another; or `n` from each, with replacement.

    Each keeps its own stretch of columns.
    """
    n = sizes if n is None else n
    alike = len(set(sizes.tolist())) == 1
    drawn = np.multiply(keys(seed, draws, int(n.sum())), sizes[0] if alike else sizes.repeat(n), dtype=np.int64)
    drawn >>= 32
    if len(sizes) > 1:
        drawn += (sizes.cumsum() - sizes).repeat(n)
    return drawn


def tallies(rows: Ints, n: int) -> Floats:
    """How often each of n rows was drawn, (draws, n)."""
    places = rows + n * np.arange(len(rows))[:, None]
    return np.bincount(places.ravel(), minlength=n * len(rows)).reshape(-1, n).astype(float)


def by_group(rows: Ints, sizes: Ints) -> list[Ints]:
    """Each group's columns of a batch."""
    return [rows[:, columns] for columns in group_columns(rows, sizes)]


def group_columns(rows: Ints, sizes: Ints) -> list[slice]:
    """The jackknife shortens a group, so they are told by what they hold."""
    ends = [0, *(np.count_nonzero(rows[0] < end) for end in accumulate(sizes.tolist()))]
    return list(map(slice, ends, ends[1:]))


def signs(seed: int, draws: range, width: int) -> Floats:
    """-1 or 1 with equal chances."""
    octets = keys(seed, draws, (width + 31) // 32).view(np.uint8)
    return (1 - 2 * np.unpackbits(octets, axis=1, count=width).view(np.int8)).astype(float)


def count_arrangements(sizes: Ints, most: int) -> int:
    """The distinct orders of labels of which there are so many each; any number above `most` if there are more."""
    count, placed = 1, 0
    for size in sizes.tolist():
        placed += size
        # comb(n, k) >= 2^k up to k = n / 2, which spares computing a number of a million digits.
        count *= comb(placed, min(size, placed - size, most.bit_length()))
        if count > most:
            break
    return count


def arrangements(numbers: Ints, sizes: Ints) -> Ints:
    """The orders of the labels 0, 1... that have these places in the dictionary of all of them."""
    each, n = np.arange(len(numbers)), int(sizes.sum())
    left, labels = np.tile(sizes, (len(numbers), 1)), np.empty((len(numbers), n), dtype=np.intp)
    ways = np.full(len(numbers), count_arrangements(sizes, limits.DRAWS.most))
    for place in range(n):
        starting = ways[:, None] * left // (n - place)  # the orders of the rest that begin with each label
        ends = starting.cumsum(axis=1)
        labels[:, place] = label = (numbers[:, None] >= ends).sum(axis=1)
        ways = starting[each, label]
        numbers = numbers - ends[each, label] + ways
        left[each, label] -= 1
    return labels


def jackknife(statistic: Statistic, sizes: Ints, random: np.random.Generator, heavy: bool = False) -> Floats:
    """What each unit adds to each estimate, (units, k); or each random block of units, where they are many."""
    everyone, found = np.arange(sizes.sum()), []
    for start, size in zip((sizes.cumsum() - sizes).tolist(), sizes.tolist(), strict=True):
        together = max(1, min(-(-len(everyone) // _JACKKNIFE), size // 20))
        blocks = (start + random.permutation(size))[: size - size % together].reshape(-1, together)

        def batch(draws: range, blocks: Ints = blocks) -> Floats:
            kept = np.ones((len(draws), len(everyone)), dtype=bool)
            np.put_along_axis(kept, blocks[draws.start : draws.stop], False, axis=1)
            return statistic(np.broadcast_to(everyone, kept.shape)[kept].reshape(len(draws), -1))

        if size > 1:
            found.append(influence(replicate(batch, len(blocks), len(everyone), heavy), np.ones(len(blocks))))
    return np.concatenate(found) if found else np.zeros((0, 1))


def influence(without: Floats, counts: Floats) -> Floats:
    """From one group's estimates without each of its units, of which there are `counts`. A failed one adds nothing."""
    known = np.isfinite(without)
    values = np.where(known, without, 0)
    deviations = counts @ values / (counts @ known) - values
    real = known & (np.abs(deviations) > 1e-13 * np.abs(values))
    return np.where(real, deviations * (1 - 1 / counts.sum()), 0)
