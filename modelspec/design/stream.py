"""The model frame of data that are read in batches.

A few *witness* rows, one for every level, cell and stratum that occurs anywhere, are gathered first. The ordinary
model frame of those rows settles kinds and levels; each batch's frame is then recoded to match it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.data.batched import Batched, Step
from modelspec.data.columns import Column, Labels, as_labels, cross
from modelspec.data.dataset import Dataset
from modelspec.design.build import NoRows, learning_scope, model_frame
from modelspec.design.evaluate import evaluate
from modelspec.design.frame import Frame, Kind, Variable
from modelspec.design.functions import FUNCTIONS
from modelspec.design.scope import Scope, column, stretch
from modelspec.design.variables import option_columns
from modelspec.errors import Error
from modelspec.results.blocks import Strata
from modelspec.syntax.nodes import Call, Formula, Keyword, List, Node, items
from modelspec.values import frozen

S = TypeVar("S")
_SAMPLE = 64  # first rows kept beside the witnesses


def _calls(nodes: Iterable[Node]) -> Iterator[tuple[Call, str]]:
    """Each call, the innermost first, with what it needs to know of the whole table."""
    for node in nodes:
        yield from _calls(node.children)
        if isinstance(node, Call) and node.name in FUNCTIONS:
            listed = node.name == "cut" and any(len(items(each)) > 1 for each in node.walk())  # the breaks are given
            yield node, "nothing" if listed else FUNCTIONS[node.name].needs


def _learn(nodes: Sequence[Node], data: Batched, scope: Scope, whole: Callable[[], Scope]) -> Scope:
    """A scope in which each batch is evaluated as it would be within the whole table."""
    learned: dict[str, Any] = {}
    replay = Scope(None, scope.parameters, scope.seed, learned=learned, replay=True)
    for call, needs in _calls(nodes):
        if needs == "levels" and call.arguments:
            witnesses = data.gather(_names([call], data), partial(_each_level, call.arguments[0], replay))
            evaluate(call, replace(replay, data=witnesses))
        elif needs == "columns":
            evaluate(call, replace(whole(), learned=learned))
    return replay


def _names(nodes: Iterable[Node], data: Dataset) -> list[str]:
    names = dict.fromkeys(name for node in nodes for name in node.names)
    return list(data) if "." in names else [name for name in names if name in data]


def _can_stream(nodes: Sequence[Node], data: Batched) -> bool:
    names = _names(nodes, data)
    return bool(names) and data.streams(names) and all(needs != "rows" for _, needs in _calls(nodes))


def _value(node: Node, scope: Scope, batch: Dataset) -> Column:
    return stretch(column(evaluate(node, replace(scope, data=batch)), node), batch.rows)


def _firsts(codes: Ints) -> Ints:
    """The first row that has each code."""
    first = np.full(codes.max(initial=0) + 2, -1)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first[first >= 0]


def _each_level(node: Node, scope: Scope, batch: Dataset) -> Ints:
    return _firsts(as_labels(_value(node, scope, batch)).codes)


def _outside_terms(frame: Frame) -> list[Variable]:
    """The response, unless it is counts, and the columns that options name."""
    response = [frame.response] if frame.response and frame.trials is None else []
    return [*response, *(each for variables in frame.extras.values() for each in variables)]


def with_derived(data: Dataset, name: str, node: Node, scope: Scope) -> Dataset | None:
    """`let` on a large table: the column is computed in each batch. None where it must be computed whole."""
    if not isinstance(data, Batched) or not _can_stream([node], data):
        return None
    replay = _learn([node], data, scope, lambda: replace(scope, data=data))
    derived = data.with_step(Step(name, tuple(_names([node], data)), partial(_value, node, replay)))
    derived.head([name])  # a fault in the expression shows now
    return derived


@frozen
class _Recipe:
    """All that a worker needs to make a batch's frame."""

    formula: Formula
    options: Mapping[str, Keyword]
    scope: Scope

    def frame(self, batch: Dataset) -> Frame:
        return model_frame(self.formula, self.options, replace(self.scope, data=batch))

    def witnesses(self, batch: Dataset) -> Ints:
        try:
            frame = self.frame(batch)
        except NoRows:
            return np.arange(min(batch.rows, _SAMPLE))
        rows = [np.arange(min(frame.size, _SAMPLE)), _firsts(frame.cells())]
        alone = [[each] for each in _outside_terms(frame)]
        for variables in [*alone, *([frame.predictors[v] for v in term] for term in frame.terms)]:
            if factors := [(each.codes, len(each.levels)) for each in variables if each.levels]:
                rows.append(_firsts(cross([(frame.cells(), frame.width), *factors])[0]))
        picked = [frame.rows[np.concatenate(rows)]]
        for variable in (*frame.predictors, *_outside_terms(frame)):
            if variable.kind is Kind.NUMERIC and variable.values.ndim == 1:  # a value that is neither 0 nor 1
                values = getattr(_value(variable.node, self.scope, batch), "values", np.zeros(1))
                picked.append(np.flatnonzero(np.abs(values * (values - 1)) > 0)[:1])
        return np.unique(np.concatenate(picked))


@frozen
class _Tally:
    """A summary, with the counts of the rows behind it. A batch without usable rows has counts alone."""

    summary: Any
    cases: Floats
    dropped: int
    missing: Mapping[str, int]

    def __add__(self, other: "_Tally") -> "_Tally":
        summaries = [each for each in (self.summary, other.summary) if each is not None]
        summary = summaries[0] + summaries[1] if len(summaries) == 2 else next(iter(summaries), None)
        missing = {
            name: self.missing.get(name, 0) + other.missing.get(name, 0) for name in {**self.missing, **other.missing}
        }
        return _Tally(summary, self.cases + other.cases, self.dropped + other.dropped, missing)


class Stream:
    """The batches behind a frame. Every pass counts the rows as well, so counting costs no pass of its own."""

    def __init__(self, data: Batched, names: Sequence[str], recipe: _Recipe, sample: Frame) -> None:
        self._data, self._names, self._recipe, self._sample = data, names, recipe, sample
        self._tally: _Tally | None = None

    def reduce(self, summarise: Callable[[Frame], S]) -> S:
        total = self._data.reduce(self._names, partial(_summarise, self._recipe, self._sample, summarise))
        self._tally = replace(total, summary=None)
        return total.summary  # type: ignore[no-any-return]

    def counts(self) -> tuple[Floats, int, Mapping[str, int]]:
        if self._tally is None:
            self.reduce(lambda _: None)
        assert self._tally
        return self._tally.cases, self._tally.dropped, self._tally.missing

    def within(self, stratum: int) -> "_Stratum":
        return _Stratum(self, stratum)


@frozen
class _Stratum:
    stream: Stream
    place: int

    def reduce(self, summarise: Callable[[Frame], S]) -> S:
        return self.stream.reduce(partial(_of_stratum, self.place, summarise))  # type: ignore[return-value]

    def counts(self) -> tuple[Floats, int, Mapping[str, int]]:
        return self.stream.counts()[0][self.place : self.place + 1], 0, {}

    def within(self, stratum: int) -> "_Stratum":
        return self


def _of_stratum(place: int, summarise: Callable[[Frame], S], batch: Frame) -> S | None:
    rows = batch.cells() == place
    return summarise(batch.pooled().take(rows)) if rows.any() else None


def _summarise(recipe: _Recipe, sample: Frame, summarise: Callable[[Frame], Any], batch: Dataset) -> _Tally:
    try:
        frame = _conform(recipe.frame(batch), sample)
    except NoRows as empty:
        return _Tally(None, np.zeros(sample.width), empty.dropped, empty.missing)
    return _Tally(summarise(frame), frame.cases(), frame.dropped, frame.missing)


def _conform(frame: Frame, sample: Frame) -> Frame:
    def like(variable: Variable, model: Variable) -> Variable:
        value = variable.column.recode(model.levels) if isinstance(variable.column, Labels) else variable.column
        return Variable(model.node, model.kind, value)

    def each(variables: Sequence[Variable], models: Sequence[Variable]) -> tuple[Variable, ...]:
        return tuple(like(*pair) for pair in zip(variables, models, strict=True))

    if frame.strata and sample.strata:
        frame = replace(frame, strata=sample.strata, stratum=places(frame.strata, sample.strata)[frame.stratum])
    return replace(
        frame,
        response=frame.response and sample.response and like(frame.response, sample.response),
        predictors=each(frame.predictors, sample.predictors),
        extras={option: each(variables, sample.extras[option]) for option, variables in frame.extras.items()},
    )


def places(some: Strata, all_: Strata) -> Ints:
    """Where each of a batch's strata stands among those of the whole table."""
    factors = []
    for v, levels in enumerate(all_.levels):
        recoded = Labels(some.cells[:, v], tuple(some.levels[v])).recode(levels).codes
        factors.append((np.concatenate([all_.cells[:, v], recoded]), len(levels)))
    return cross(factors)[0][len(all_) :]


def stream_frame(formula: Formula, options: Mapping[str, Keyword], scope: Scope) -> Frame:
    """As `model_frame`. Where the data are large, the frame holds a sample, and `reduce` reads them all."""
    data = scope.data
    if type(data) is not Batched or "id" in options or isinstance(formula.response, List):
        return model_frame(formula, options, scope)
    named = option_columns(options, scope)
    nodes = [formula, *(node for each in named.values() for node in each), *filter(None, [options.get("where")])]
    if not _can_stream(nodes, data):
        return model_frame(formula, options, scope)

    names = _names(nodes, data)
    data.settle(names)
    replay = _learn(nodes, data, scope, lambda: learning_scope(options, scope))
    recipe = _Recipe(formula, options, replay)
    sample = _from_head(recipe, data.head(names)) or recipe.frame(data.gather(names, recipe.witnesses))
    sample = replace(sample, notes=(), scope=replace(replay, replay=False))
    return replace(sample, scope=replace(sample.scope, data=data), batches=Stream(data, names, recipe, sample))


def _from_head(recipe: _Recipe, head: Dataset) -> Frame | None:
    """Where all is numeric, the first rows tell all there is to know, and a pass over the data is saved."""
    try:
        frame = recipe.frame(head)
    except Error:
        return None
    plain = all(each.kind is Kind.NUMERIC for each in (*frame.predictors, *_outside_terms(frame)))
    return frame.take(slice(_SAMPLE)) if plain and frame.strata is None else None
