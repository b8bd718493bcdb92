"""A plan: the frame, the method and its settled options. Nothing is fitted yet."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from modelspec import limits
from modelspec.design.build import model_frame
from modelspec.design.frame import Frame, Kind
from modelspec.design.scope import Scope
from modelspec.design.stream import stream_frame
from modelspec.methods.declare import Layout, Method, Route
from modelspec.methods.options import SEED, arguments, read, refuse_argument, spelled
from modelspec.numerics.tails import Side
from modelspec.planner import resample, routing
from modelspec.planner.layouts import layout_of
from modelspec.syntax.nodes import Formula, Keyword
from modelspec.values import frozen


@frozen
class Plan:
    formula: Formula
    options: Mapping[str, Keyword]  # as given, and the defaults from `set` that apply
    frame: Frame
    layout: Layout
    method: Method
    route: Route
    arguments: Mapping[str, Any]  # of the method's function
    resampling: resample.Resampling | None

    def unseen(self, spec: str) -> str:
        """The options that the call does not show: from `set`, or from a named spec."""
        return ", ".join([text for each in self.options.values() if (text := each.span.text) not in spec])

    @property
    def level(self) -> float:
        return self.resampling.level if self.resampling else self.arguments.get("ci", 0.95)

    @property
    def side(self) -> Side:
        return self.resampling.side if self.resampling else self.arguments.get("alternative", "two_sided")


def plan(
    formula: Formula, given: Mapping[str, Keyword], defaults: Mapping[str, Keyword], scope: Scope, whole: bool
) -> Plan:
    """Large data are streamed where the method allows, unless the `whole` frame is wanted."""
    routing.check_names(given)
    if "seed" in given:  # of a named spec that runs again
        scope = replace(scope, seed=read(SEED, given["seed"], scope))
    # Defaults that every method takes. The others wait for the choice of method.
    early = {**{name: defaults[name] for name in ("where", "freq") if name in defaults}, **given} if defaults else given
    frame = stream_frame(formula, early, scope)
    layout = layout_of(formula, frame)
    response = frame.response.kind if frame.response else Kind.NONE
    words, default_words = _words(given, scope), _words(defaults, scope)
    way, inherits, own = routing.choose(response, layout, words, default_words, given)
    inherited = {name: defaults[name] for name in inherits}
    options = {**inherited, **given}
    resampling = resample.settle(way.method, given, inherited, scope)
    if frame.batches and (whole or resampling or way.route.prepare or not way.method.shape.can_stream(frame)):
        _check_room(frame, way.method)
        frame = model_frame(formula, options, scope)
    elif inherited and options.keys() - early.keys() & {*routing.COLUMNS, "se", "population"}:
        frame = (model_frame if whole else stream_frame)(formula, options, scope)
    if way.route.prepare:
        frame = way.route.prepare(frame)
    for name in way.route.when:
        if name in own and name not in way.method.parameters:
            refuse_argument(given[name].value)
    settled = arguments(way.method.parameters, {name: given[name] for name in own}, inherited, scope)
    return Plan(formula, options, frame, layout, *way, settled, resampling)


def _check_room(frame: Frame, method: Method) -> None:
    assert frame.scope.data is not None
    rows, columns = frame.scope.data.rows, 1 + len(frame.predictors) + len(frame.extras)
    mend = (
        "Means, ANOVA, counts, Pearson's r, least squares and GLMs are read in batches, without boot= or a verb. "
        "For anything else, use a random sample of the rows."
    )
    limits.check_memory(48 * rows * columns, f"{method.title} on {rows:,} rows, all held at once,", mend)


def _words(options: Mapping[str, Keyword], scope: Scope) -> routing.Pairs:
    words = []
    for name, keyword in options.items():
        word = spelled(keyword.value, scope)
        words.append((name, word and word.casefold()))
    return tuple(words)
