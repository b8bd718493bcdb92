"""A regression's rows in the form that searches work on, and the fits that pass through as few of them as possible.

Equal rows are collapsed into one with a count, so a resample is only another vector of counts.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, combinations
from math import comb

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.values import frozen

_STORED = 4_000_000  # numbers in a table of outer products that is worth keeping
JITTER = 1e-8


@frozen
class Points:
    """Distinct rows in sorted order, with y scaled and x whitened, both robustly. Columns must be independent."""

    x: Floats
    y: Floats
    counts: Floats
    place: Ints  # of each original row
    to_original: Floats  # (p, p + 1): the coefficients in the data's units are this times [b, 1]
    unit: float  # of y
    intercept: bool

    def __len__(self) -> int:
        return len(self.y)

    @property
    def width(self) -> int:
        return int(self.x.shape[1])

    @cached_property
    def outer(self) -> Floats:
        """Each row's x [x y]', flattened: weights times this are the normal equations."""
        return (self.x.T[:, None] * np.vstack([self.x.T, self.y])).reshape(-1, len(self)).T

    @cached_property
    def jittered(self) -> "Points":
        """With y moved so slightly that no fit passes through more than p rows, where a simplex would stall."""
        return replace(self, y=self.y + JITTER * np.random.default_rng(0).uniform(-1, 1, len(self)))

    def original(self, b: Floats) -> Floats:
        return b @ self.to_original[:, :-1].T + self.to_original[:, -1]

    def take(self, rows: Ints) -> "Points":
        return replace(self, x=self.x.T.take(rows, axis=1).T, y=self.y[rows], counts=self.counts[rows], place=rows)

    def residuals(self, b: Floats) -> Floats:
        fitted = b @ self.x.T
        return np.subtract(self.y, fitted, out=fitted)

    def cleaned_residuals(self, b: Floats) -> Floats:
        """Of one fit, with zero for what is only rounding."""
        residuals = self.residuals(b)
        noise = 1e-11 * (1 + np.abs(self.y)) + 1e-14 * abs(self.to_original[0, -1] / self.unit)
        return residuals * (np.abs(residuals) > noise)  # type: ignore[no-any-return]

    def equations(self, weights: Floats) -> Floats:
        """X' W [X y] for each row of weights."""
        if len(self) * self.width**2 <= (_STORED if len(weights) > 2 else _STORED // 100):
            return (weights @ self.outer).reshape(len(weights), self.width, -1)
        sums = np.zeros((len(weights), self.width, self.width + 1))
        for part in _blocks(*self.x.shape):
            for total, each in zip(sums, weights, strict=True):
                total[:, :-1] += (weighted := self.x.T[:, part] * each[part]) @ self.x[part]
                total[:, -1] += weighted @ self.y[part]
        return sums

    def refit(self, weights: Floats, b: Floats) -> Floats:
        """Weighted least squares. A faint pull to b leaves it in place along directions that the weights cannot see."""
        equations = self.equations(weights)
        return b + damped_solve(
            equations[:, :, :-1], equations[:, :, -1] - (equations[:, :, :-1] @ b[:, :, None])[..., 0]
        )

    def through(self, bases: Ints) -> Floats:
        """The fit through each set of p rows."""
        return (inverse(self.x[bases]) @ self.y[bases][:, :, None])[:, :, 0]

    def undetermined(self, weights: Floats) -> Mask:
        """For each row of weights, the coefficients that the rows with weight do not fix."""
        values, vectors = np.linalg.eigh(self.equations((weights > 0) / np.vecdot(self.x, self.x).clip(1))[:, :, :-1])
        axes = self.to_original[:, :-1] / np.linalg.norm(self.to_original[:, :-1], axis=1, keepdims=True)
        blind = values < 1e-12 * values[:, -1:]
        return np.abs(axes @ (vectors * blind[:, None, :])).max(axis=2) > 1e-6  # type: ignore[no-any-return]


def damped_solve(gram: Floats, gradient: Floats) -> Floats:
    ridge = 1e-12 * np.abs(gram.diagonal(axis1=1, axis2=2))[:, :, None] + 1e-30
    return np.linalg.solve(gram + ridge * np.eye(gram.shape[1]), gradient[:, :, None])[:, :, 0]


def inverse(matrices: Floats) -> Floats:
    try:
        return np.linalg.inv(matrices)
    except np.linalg.LinAlgError:  # one singular matrix fails the whole stack
        return np.linalg.pinv(matrices)


def distinct_rows(columns: Sequence[Floats]) -> tuple[Ints, Ints]:
    """One of each distinct row, in sorted order, and every row's place among them."""
    place, size = np.zeros(len(columns[0]), dtype=np.intp), 1
    for column in columns:
        levels, codes = np.unique(column, return_inverse=True)
        place, cells = place * len(levels) + codes, size * len(levels)
        if size > 1 and cells <= 16 * len(place):
            occupied = np.bincount(place) > 0
            place = (occupied.cumsum() - 1)[place]
        elif size > 1:
            place = np.unique(place, return_inverse=True)[1]
        if (size := int(place.max()) + 1) == len(place):
            break
    rows = np.empty(size, dtype=np.intp)
    rows[place] = np.arange(len(place))
    return rows, place


def collapse(x: Floats, y: Floats, intercept: bool) -> Points:
    rows, place = distinct_rows([y, *x.T[intercept:]])
    points = standardize(x.T.take(rows, axis=1).T, y[rows], intercept)
    return replace(points, counts=np.bincount(place).astype(float), place=place)


def standardize(x: Floats, y: Floats, intercept: bool) -> Points:
    """The rows as they come, neither sorted nor merged."""
    stride = len(y) // 500 + 1
    sample = np.vstack([x.T[:, ::stride], y[::stride]])
    centre = np.sort(sample)[:, sample.shape[1] // 2] * intercept
    centre[0] = 0
    scale = np.sort(np.abs(sample - centre[:, None]))[:, sample.shape[1] // 2]
    for j in np.flatnonzero(scale <= 1e-12 * np.abs(centre)):
        gaps = np.abs((y if j == x.shape[1] else x[:, j]) - centre[j])
        scale[j] = np.median(apart) if len(apart := gaps[gaps > 1e-12 * abs(centre[j])]) else 1

    # Far rows count for no more than near ones, so that the bulk is whitened.
    table, gram, parts = np.empty(x.shape[::-1]), np.zeros((x.shape[1],) * 2), _blocks(*x.shape)
    for part in parts:
        block = np.subtract(x.T[:, part], centre[:-1, None], out=table[:, part])
        directions = block / scale[:-1, None]
        directions *= np.einsum("ij,ij->j", directions, directions).clip(1) ** -0.5
        gram += directions @ directions.T
    whiten = np.linalg.inv(np.linalg.cholesky(gram + 1e-13 * np.diag(gram.diagonal())))
    whiten /= whiten[0, 0]
    for part in parts:
        table[:, part] = (whiten / scale[:-1]) @ table[:, part]
    to_original = np.eye(x.shape[1], x.shape[1] + 1) * scale[-1] / scale
    to_original[0] -= centre[:-1] @ to_original
    to_original[0, -1] = centre[-1]
    to_original[:, :-1] = to_original[:, :-1] @ whiten.T
    scaled = (y - centre[-1]) / scale[-1]
    return Points(table.T, scaled, np.ones(len(y)), np.arange(len(y)), to_original, float(scale[-1]), intercept)


def _blocks(rows: int, width: int) -> list[slice]:
    """Stretches of rows that stay in the processor's cache."""
    step = max(40_000 // width, 4 * width)
    return [slice(start, start + step) for start in range(0, rows, step)]


def bases(points: Points, count: int, random: np.random.Generator, every: int = 0) -> Ints:
    """Sets of p independent rows: all of them if there are at most `every`, or else `count` random ones."""
    size, width = points.x.shape
    lengths = np.linalg.norm(points.x, axis=1)
    x = points.x / lengths.clip(1e-300)[:, None]
    if comb(size, width) <= max(every, count):
        rows = np.fromiter(chain.from_iterable(combinations(range(size), width)), np.intp).reshape(-1, width)
        if (sound := np.abs(np.linalg.det(x[rows])) > 1e-12).any():
            return rows[sound]  # type: ignore[no-any-return]
    # Row by row, redrawing one that adds no direction (Koller and Stahel 2017): with factors most sets are singular.
    rows, spanned = random.integers(size, size=(count, width)), np.zeros((count, width, width))
    for k in range(width):
        new = _outside(spanned[:, :k], x[rows[:, k]])
        if len(stuck := np.flatnonzero(np.vecdot(new, new) < 1e-12)):
            reach = np.abs(_outside(spanned[stuck, :k], random.normal(size=(len(stuck), width))) @ x.T)
            able = reach > 1e-6 * reach.max(axis=1, keepdims=True)
            rows[stuck, k] = (able * random.random(able.shape, dtype=np.float32)).argmax(axis=1)
            new[stuck] = _outside(spanned[stuck, :k], x[rows[stuck, k]])
        spanned[:, k] = new / np.linalg.norm(new, axis=1, keepdims=True).clip(1e-300)
    return rows


def _outside(spanned: Floats, vectors: Floats) -> Floats:
    return vectors - (vectors[:, None] @ spanned.mT @ spanned)[:, 0]


def thin(points: Points, size: int, random: np.random.Generator) -> Points:
    """About `size` random rows, with a few more of any direction that they would miss, such as a rare level's."""
    if len(points) <= size:
        return points
    rows = random.choice(len(points), size, replace=False)
    directions = points.x[rows] / np.linalg.norm(points.x[rows], axis=1, keepdims=True).clip(1e-300)
    if np.linalg.eigvalsh(directions.T @ directions)[0] < 1:
        rows = np.union1d(rows, bases(points, 7, random))
    return points.take(rows)


def fingerprints(b: Floats) -> Floats:
    """One number for each fit, which two different fits all but never share."""
    return b @ np.sqrt(np.arange(2, b.shape[1] + 2) + np.pi)


def numbered(values: Floats) -> tuple[Ints, int]:
    """Values that are not negative as keys whose last bits hold their place, and the mask of those bits.

    One plain sort of the keys then gives the order too, and breaks ties.
    """
    bits = (1 << values.shape[1].bit_length()) - 1
    keys = values.view(np.int64) & ~bits
    keys |= np.arange(values.shape[1])
    return keys, bits


def reach(keys: Ints, bits: int, weights: Floats, needed: float | Floats) -> tuple[Ints, Floats]:
    """In each row, the key at which the weights add up to what is needed, and by how much they then exceed it."""
    ranked, fits = np.sort(keys), np.arange(len(keys))
    order = ranked & bits
    if weights.ndim == 2:
        order += fits[:, None] * keys.shape[1]
    reached = weights.take(order).cumsum(axis=1)
    last = (reached >= np.reshape(needed, (-1, 1))).argmax(axis=1)
    return ranked[fits, last], reached[fits, last] - needed
