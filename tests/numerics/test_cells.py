"""Sums and sorts by cell take shorter ways where the cells lie in order, or repeat their sizes."""

import numpy as np
import pytest

from modelspec.numerics.moments import adder, moments
from modelspec.numerics.order import sort_within

ROWS = 3000
CELLS = {
    "in order": np.arange(ROWS) // 500,
    "in order, with an empty cell": np.arange(ROWS) // 600,
    "in order but for the last row": np.append(np.arange(ROWS - 1) // 500, 0),
    "the same sizes in each stratum": np.arange(ROWS) % 3 * 2 + (np.arange(ROWS) < 600),
    "shuffled": np.random.default_rng(1).integers(6, size=ROWS),
    "few rows": np.random.default_rng(1).integers(6, size=60),
}


@pytest.mark.parametrize("cells", CELLS.values(), ids=CELLS)
def test_by_cell(cells):
    values = np.random.default_rng(2).normal(size=len(cells))
    parts = [values[cells == cell] for cell in range(6)]
    assert adder(cells, 6)(values) == pytest.approx([part.sum() for part in parts])
    squares = [len(part) and len(part) * part.var() for part in parts]
    assert moments(values, cells, (3, 2)).squares.ravel() == pytest.approx(squares)
    assert sort_within(values, cells, (3, 2)).values.tolist() == [value for part in parts for value in sorted(part)]


def test_two_long_groups_far_apart():
    random = np.random.default_rng(3)
    cells, counts = random.integers(2, size=70_000), random.integers(1, 4, size=70_000)
    values = random.normal(size=70_000) * (1 + 1e6 * cells) + 1e12 * cells
    parts = [np.repeat(values[cells == cell], counts[cells == cell]) for cell in (0, 1)]
    found = moments(values, cells, (1, 2), counts * 1.0)
    assert found.variance[0] == pytest.approx([part.var(ddof=1) for part in parts], rel=1e-12)
    assert found.mean[0] == pytest.approx([part.mean() for part in parts], rel=1e-12)
