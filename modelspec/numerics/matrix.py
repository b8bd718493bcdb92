"""A model matrix that is never stored whole: columns of numbers, and factors as codes."""

from dataclasses import field

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats, Ints, Rows
from modelspec.values import frozen

_BLOCK = 100_000  # numbers in a block of rows: they stay in the processor's cache


@frozen
class Coded:
    """Columns whose row i is `coding[codes[i]]`."""

    codes: Ints
    coding: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), self.coding.shape[1]

    def __getitem__(self, rows: Rows) -> "Coded":
        return Coded(self.codes[rows], self.coding)


@frozen
class Matrix:
    rows: int
    intercept: bool  # a first column of ones
    parts: tuple[Floats | Coded, ...]
    places: list[slice] = field(init=False)  # the columns of each part
    width: int = field(init=False)

    def __post_init__(self) -> None:
        places, start = [], int(self.intercept)
        for part in self.parts:
            places.append(slice(start, start := start + (part.shape[1] if isinstance(part, Coded) else 1)))
        vars(self).update(places=places, width=start)

    def take(self, rows: Ints | slice) -> "Matrix":
        size = len(range(self.rows)[rows] if isinstance(rows, slice) else rows)
        if isinstance(rows, slice) and size == self.rows and (rows.step or 1) > 0:
            return self
        return Matrix(size, self.intercept, tuple(part[rows] for part in self.parts))

    def beside(self, column: Floats) -> "Matrix":
        return Matrix(self.rows, self.intercept, (*self.parts, column))

    def dense(self, rows: slice = slice(None), centre: Floats | None = None) -> Floats:
        """These rows as an array in column order, less `centre` (one row, which is 0 at the intercept)."""
        size = len(range(self.rows)[rows])
        limits.check_memory(16 * size * self.width)
        columns = np.empty((self.width, size))
        columns[: self.intercept] = 1
        for part, place in zip(self.parts, self.places, strict=True):
            if isinstance(part, Coded):
                coding = part.coding if centre is None else part.coding - centre[place]
                coding.T.take(part.codes[rows], axis=1, out=columns[place], mode="clip")
            elif centre is None:
                columns[place.start] = part[rows]
            else:
                np.subtract(part[rows], centre[place.start], out=columns[place.start])
        return columns.T

    def blocks(self, width: int | None = None) -> list[slice]:
        """Stretches of rows to work through one at a time."""
        width = width or self.width
        step = max(_BLOCK // max(width, 1), 2 * width)
        return [slice(0, step)] if self.rows <= step else [slice(at, at + step) for at in range(0, self.rows, step)]

    def times(self, coefficients: Floats, centre: Floats | None = None, onto: Floats | None = None) -> Floats:
        """(X - centre) b, with a coefficient that is not estimated (NaN) taken as 0; added to `onto`, if given."""
        b = np.where(np.isnan(coefficients), 0, coefficients)
        product, constant = np.empty(self.rows), b.item(0) if self.intercept else 0.0
        effects = [
            (part.coding if centre is None else part.coding - centre[place]) @ b[place]
            if isinstance(part, Coded)
            else b[place.start]
            for part, place in zip(self.parts, self.places, strict=True)
        ]
        for rows in self.blocks(3):
            block = product[rows]
            if onto is None:
                block.fill(constant)
            else:
                np.add(onto[rows], constant, out=block)
            for part, place, effect in zip(self.parts, self.places, effects, strict=True):
                if isinstance(part, Coded):
                    block += effect.take(part.codes[rows])
                else:
                    block += effect * (part[rows] if centre is None else part[rows] - centre[place.start])
        return product


def of_array(array: Floats, intercept: bool = False) -> Matrix:
    """The matrix of an array whose first column, with `intercept`, is ones."""
    return Matrix(len(array), intercept, tuple(array.T[int(intercept) :]))


def helmert(k: int) -> Floats:
    """Orthonormal contrasts of so many levels, one in each column."""
    j = np.arange(1, k)
    return (np.triu(np.ones((k, k - 1))) - np.eye(k, k - 1, -1) * j) / np.sqrt(j * (j + 1))  # type: ignore[no-any-return]
