"""What the first rows suggest must not settle a long column."""

import numpy as np
import pytest

import modelspec
from modelspec.data.columns import Labels, Numbers, as_labels, compact


def test_a_level_that_comes_late_is_used():
    codes = np.append(np.zeros(50_000, dtype=np.intp), 2)
    assert Labels(codes, ("a", "b", "c")).used().levels == ("a", "c")
    assert compact(codes, 3)[1].tolist() == [0, 2]


def test_lazy_labels_read_as_the_others():
    levels = as_labels(Numbers(np.array([100_000.0, -3, 7, 7])), lazy=True).levels
    assert (tuple(levels), levels[2], levels[:2], levels.index("7")) == (
        ("-3", "7", "100000"),
        "100000",
        ("-3", "7"),
        1,
    )


def test_pairs_that_lie_far_apart():
    y = np.random.default_rng(1).normal(size=(2, 30_000))
    data = {"y": y.ravel(), "time": np.repeat(["t1", "t2"], 30_000), "subject": np.tile(np.arange(30_000), 2)}
    assert modelspec.run("y ~ time, id=subject", data).estimate().estimate == pytest.approx((y[1] - y[0]).mean())
