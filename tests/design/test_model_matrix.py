"""R's model matrix, for a seeded set of random formulas."""

import json
from pathlib import Path

import numpy as np
import pytest

from modelspec.data.readers import load
from modelspec.design.build import model_frame
from modelspec.design.coding import design_of, frame_at
from modelspec.design.scope import Scope
from modelspec.errors import Source
from modelspec.syntax.parser import parse

REFERENCE = Path(__file__).parent.parent / "reference"
CASES = json.loads((REFERENCE / "model_matrix.json").read_text())
DATA = load(REFERENCE / "data" / "simulated-formulas.csv")


def frame_of(text):
    statement = parse(Source(text), verbs=())
    return model_frame(statement.subjects[0], statement.options, Scope(DATA))


@pytest.mark.parametrize("formula", CASES)
def test_names_order_and_values_are_those_of_r(formula):
    design = design_of(frame_of(formula))
    assert list(design.names) == CASES[formula]["names"]
    sums = np.sin(np.arange(1, DATA.rows + 1)) @ design.matrix.dense()
    np.testing.assert_allclose(sums, CASES[formula]["sums"], rtol=1e-8, atol=1e-9)


def test_new_rows_are_coded_with_what_was_learned():
    frame = frame_of("y ~ poly(x, 2) * b + ns(z, df=3) + scale(k) + I(x - mean(x)) + cut(x, 3) + factor(r)")
    few = load({name: DATA[name].strings()[:2] if name == "b" else DATA[name].values[:2] for name in "xbzkr"})
    np.testing.assert_allclose(design_of(frame_at(frame, few)).matrix.dense(), design_of(frame).matrix.dense()[:2])


def test_bases_learn_from_the_rows_that_where_keeps():
    values = frame_of("y ~ scale(x), where=z > 0").predictors[0].values
    assert (values.mean(), values.std(ddof=1)) == pytest.approx((0, 1))


def test_dot_leaves_out_what_the_rest_of_the_spec_uses():
    frame = frame_of("log(x) ~ . - t | a, weights=r, se=cluster(k)")
    assert frame.term_labels == ("y", "z", "b", "I", "`body mass`")
