"""The variance of a correlation, without the assumption that the variables are jointly normal."""

import numpy as np

from modelspec.arrays import Floats, Ints


def sandwich_factor(scores: Floats, cells: Ints | None = None, width: int = 1, counts: Floats | None = None) -> Floats:
    """n times the variance of atanh r, by the delta method: (cells, pairs), from scores (variables, rows).

    Scores are centred within their cells. It is 1 for normal or independent variables, and more where the spread of
    one grows with the size of the other.
    """
    first, second = np.triu_indices(len(scores), 1)

    def products(left: Floats, right: Floats) -> Floats:
        left = left if counts is None else left * counts
        if cells is None:
            return (left @ right.T)[None]
        return np.array([[np.bincount(cells, a * b, width) for b in right] for a in left]).transpose(2, 0, 1)

    squares = scores * scores
    plain, even, odd = products(scores, scores), products(squares, squares), products(squares * scores, scores)
    ones = np.ones((1, scores.shape[1]))
    n, a, b = products(ones, ones)[:, 0], plain[:, first, first], plain[:, second, second]
    r = plain[:, first, second] / np.sqrt(a * b)
    # The sum of the squares of each row's influence, x y - r (x^2 + y^2) / 2, with x and y of unit length.
    total = (1 + r * r / 2) * even[:, first, second] / (a * b)
    total -= r * (odd[:, first, second] / a + odd[:, second, first] / b) / np.sqrt(a * b)
    total += r * r / 4 * (even[:, first, first] / a**2 + even[:, second, second] / b**2)
    return np.where(np.abs(r) < 1 - 1e-6, n * total / (1 - r * r) ** 2, np.nan)
