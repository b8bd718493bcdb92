"""The closed table of functions that an expression can call."""

from modelspec.design.functions import arithmetic, bases, distributions, factors
from modelspec.design.functions.declare import FUNCTIONS

__all__ = ["FUNCTIONS", "arithmetic", "bases", "distributions", "factors"]
