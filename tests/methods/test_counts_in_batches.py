"""Counts and cross-products read in batches give what they give in memory."""

import numpy as np
import pandas as pd
import pytest

import modelspec
from modelspec.data import batched, readers


class Slices:
    """A frame as partitions."""

    size = float("inf")

    def __init__(self, frame):
        self.frame, self.names, self.rows = frame, list(frame), None

    def first(self, names):
        return readers.load(self.frame[list(names)][:300])

    def map(self, names, work):
        for start in range(0, len(self.frame), 700):
            yield work(
                iter([batched.Batch("", readers.load(self.frame[list(names) or self.names][start : start + 700]))])
            )


def table(n=3000):
    """Sorted, so that most batches lack some level; only the last ones have missing values."""
    random = np.random.default_rng(1)
    data = pd.DataFrame(random.normal(size=(n, 1)) + 3 * random.normal(size=(n, 4)), columns=list("xyzw"))
    data.loc[n // 2 :: 7, "z"] = np.nan
    return data.assign(
        won=random.binomial(1, 0.3, n),
        arm=random.choice(["control", "treated"], n),
        plan=np.sort(random.choice(["free", "plus", "team"], n)),
        k=random.integers(5, size=n),
        m=random.integers(5, 9, n),
    )


@pytest.mark.parametrize(
    "spec",
    [
        "won ~ 1",
        "won ~ arm | plan",
        "k of m ~ arm",
        "plan ~ 1",
        "plan ~ arm, freq=k",
        "~ plan + arm",
        "~ x + y",
        "~ x + arm | plan",
        "~ x + y + z",
        "~ x + y + z, given=w + plan",
        "~ x + z, given=plan, method=semipartial",
    ],
)
def test_batches_equal_memory(spec):
    whole = modelspec.run(spec, table())
    session = modelspec.Session()
    session._workspace.tables["data"] = batched.Batched(Slices(table()))
    streamed = session.run(f"fitted = {spec}")
    assert session._workspace.models["fitted"].plan.frame.batches
    assert (streamed.n, streamed.dropped) == (whole.n, whole.dropped)
    pd.testing.assert_frame_equal(streamed.tables["estimates"], whole.tables["estimates"], rtol=1e-8, atol=0)


def test_a_matrix_that_needs_ranks_is_loaded():
    spec, session = "~ x + y + ordered(k)", modelspec.Session()
    session._workspace.tables["data"] = batched.Batched(Slices(table()))
    pd.testing.assert_frame_equal(
        session.run(spec).tables["estimates"], modelspec.run(spec, table()).tables["estimates"]
    )
