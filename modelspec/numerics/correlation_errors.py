"""The variance of a correlation, without the assumption that the variables are jointly normal."""

import numpy as np

from modelspec.arrays import Floats, Ints


def sandwich_factor(scores: Floats, cells: Ints | None = None, width: int = 1, counts: Floats | None = None) -> Floats:
    """n times the variance of atanh r, by the delta method: (cells, pairs), from scores (variables, rows).

    Scores are centred within their cells. It is 1 for normal or independent variables, and more where the spread of
    one grows with the size of the other.
    """

    def products(left: Floats, right: Floats) -> Floats:
        left = left if counts is None else left * counts
        if cells is None:
            return (left @ right.T)[None]
        return np.array([[np.bincount(cells, a * b, width) for b in right] for a in left]).transpose(2, 0, 1)

    squares = scores * scores
    plain, even, odd = products(scores, scores), products(squares, squares), products(squares * scores, scores)
    n = scores.shape[1] if counts is None else counts.sum()
    n = n if cells is None else np.bincount(cells, counts, width)[:, None, None]
    a = plain.diagonal(axis1=1, axis2=2)[:, :, None]
    both = a * a.mT
    r, even = plain / (root := np.sqrt(both)), even / both
    # The sum of the squares of each row's influence, x y - r (x^2 + y^2) / 2, with x and y of unit length.
    half = r * (r / 4 * (even + even.diagonal(axis1=1, axis2=2)[:, :, None]) - odd / (a * root))
    slack, order = 1 - r * r, np.arange(len(scores))
    return (n * (even + half + half.mT) / np.where(slack > 2e-6, slack, np.nan) ** 2)[:, order[:, None] < order]  # type: ignore[no-any-return]
