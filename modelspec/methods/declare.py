"""Declare a method once. The planner, option checks, help, completion and the docs' reference all read this."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from modelspec.design.frame import Frame, Kind
from modelspec.methods.findings import Findings
from modelspec.methods.options import Parameter, parameters_of
from modelspec.values import frozen

F = TypeVar("F", bound=Callable[..., Findings])


class Layout(Flag):
    """The shape of a formula's right side."""

    ONE_SAMPLE = auto()  # ~ 1
    TWO_GROUPS = auto()  # one binary
    GROUPS = auto()  # one factor
    FACTORIAL = auto()  # several binaries or factors
    REGRESSION = auto()  # a numeric predictor, an offset, or no intercept
    PAIRED = auto()  # id=, and one binary that varies within subjects
    REPEATED = auto()  # id=, and any other factors of which one does
    NUMERIC_PAIR = auto()  # from here on there is no response
    NUMERIC_BINARY = auto()
    ORDERED_BINARY = auto()
    ORDERED_PAIR = auto()  # ordered with ordered or numeric
    NOMINAL_PAIR = auto()  # binaries or factors; or a factor with an ordered
    NUMERIC_FACTOR = auto()
    MATRIX = auto()  # three or more variables

    ANY_TERMS = ONE_SAMPLE | TWO_GROUPS | GROUPS | FACTORIAL | REGRESSION

    __hash__ = object.__hash__  # which, unlike that of an Enum, runs no Python


@frozen
class Route:
    """A way to a method. Of the routes that match a spec, the one that takes all its options wins.

    `when` maps an option to the word it must hold, or to several words; among these None means "not given".
    """

    response: Kind
    layout: Layout
    why: str
    when: Mapping[str, str | tuple[str | None, ...]] = field(default_factory=dict)
    prepare: Callable[[Frame], Frame] | None = None  # reshapes the frame before all else: pairs to differences

    def words(self, option: str) -> tuple[str | None, ...]:
        return (wanted,) if isinstance(wanted := self.when[option], str) else wanted


class Shape:
    """Clean arrays and labels, in the form that a family of methods works on: a method's first parameter."""

    # Arrays have a leading axis of strata, and the method's columns are (strata, rows). Many strata, resamples
    # or simulated samples are then one call. Otherwise the method sees one stratum at a time.
    stacked: ClassVar[bool] = False
    # It reads `frame.counts`. Otherwise freq= is written out as rows first.
    counted: ClassVar[bool] = False
    # It reads rows only through `frame.reduce`, and so works on data past memory.
    streams: ClassVar[bool] = False

    @classmethod
    def can_stream(cls, frame: Frame) -> bool:
        """Whether it streams for variables of these kinds."""
        return cls.streams

    @classmethod
    def of(cls, frame: Frame) -> Self:
        raise TypeError(f"{cls.__name__} must say how it is made from a frame")


@dataclass(frozen=True, eq=False)
class Method:
    compute: Callable[..., Findings]
    title: str
    routes: tuple[Route, ...]
    estimand: str
    assumes: str
    r: str = ""  # the function of R whose numbers it gives
    columns: tuple[str, ...] = ()  # options that name columns and that its shape reads: weights, given
    boot: int = 0  # draws of the bootstrap that gives its intervals, where it has no others

    @property
    def name(self) -> str:
        return self.compute.__name__

    @property
    def help(self) -> str:
        return inspect.getdoc(self.compute) or ""

    @cached_property
    def shape(self) -> type[Shape]:
        return next(iter(inspect.signature(self.compute).parameters.values())).annotation  # type: ignore[no-any-return]

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return parameters_of(self.compute)

    @cached_property
    def is_random(self) -> bool:
        """Whether it takes `random`, a generator that the planner seeds for each stratum."""
        return "random" in inspect.signature(self.compute).parameters

    def run(self, frame: Frame, arguments: Mapping[str, Any], random: Callable[[], np.random.Generator]) -> Findings:
        shape = self.shape.of(frame if self.shape.counted else frame.written_out())
        return self.compute(shape, **arguments, **({"random": random()} if self.is_random else {}))


METHODS: dict[str, Method] = {}


def method(title: str, *routes: Route, estimand: str, assumes: str, **details: Any) -> Callable[[F], F]:
    """The function's name is the method's, its first parameter a Shape, and its keyword parameters its options."""

    def declare(compute: F) -> F:
        METHODS[compute.__name__] = Method(compute, title, routes, estimand, assumes, **details)
        return compute

    return declare
