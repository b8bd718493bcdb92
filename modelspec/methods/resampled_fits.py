"""The fast way to bootstrap least squares."""

from dataclasses import replace

import numpy as np

from modelspec.design.coding import design_of
from modelspec.methods.models.model import Model
from modelspec.methods.shapes import less_offset
from modelspec.numerics.resampled_fits import Whitened, case_fits
from modelspec.numerics.resampling import Statistic


def whitened(model: Model) -> Whitened:
    """A least-squares model with a row for each case."""
    frame = model.frame.written_out()
    if frame is not model.frame:
        model = replace(model, design=design_of(frame))
    assert model.bread
    return Whitened.of(model.design.matrix, less_offset(frame), frame.weights, model.coefficients, model.bread)


def resampler(model: Model, random: np.random.Generator) -> Statistic:
    """With its model bound, a `Findings.resampler`."""
    return case_fits(whitened(model))
