"""Any analysis as fitted models, one for each stratum. The verbs on models start here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Annotated, get_args

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats
from modelspec.design.frame import Frame, Kind, Variable
from modelspec.errors import DataError, SpecError
from modelspec.methods.declare import Layout
from modelspec.methods.findings import Findings
from modelspec.methods.models.model import Model
from modelspec.methods.options import Level
from modelspec.numerics.tails import Side, wald
from modelspec.planner import routing, stack
from modelspec.planner.analysis import Analysis, analyse, fit
from modelspec.planner.plan import Plan
from modelspec.results.blocks import Output
from modelspec.syntax.nodes import Call, word
from modelspec.values import frozen
from modelspec.verbs.declare import Request
from modelspec.verbs.requests import refuse_idle_options

OwnLevel = Annotated[float | None, get_args(Level)[1]]  # None stands for the model's own
MODEL_FACTS = ("Event", "Family", "Standard errors")  # a model's numbers cannot be read without them
SELECTED = (
    "The terms were chosen on these same rows, so p-values, intervals and measures of fit are optimistic. "
    "Confirm them on new data."
)


@frozen
class Fitted:
    """An analysis whose method gives models, and what its reader should be told about how it came to be one."""

    analysis: Analysis
    notes: tuple[str, ...] = ()
    _found: dict[str, Model] = field(default_factory=dict)

    @property
    def plan(self) -> Plan:
        return self.analysis.plan

    @property
    def frame(self) -> Frame:
        return self.plan.frame

    @property
    def is_classical(self) -> bool:
        """Whether its tests rest on the likelihood, and not on a sandwich, resampling, a penalty or a robust loss."""
        special = self.plan.arguments.get("se") or self.is_bootstrapped or self.plan.method.name == "firth"
        return not special and self.first.kind != "robust"

    @property
    def is_bootstrapped(self) -> bool:
        return self.plan.resampling is not None and self.plan.resampling.kind != "none"

    @cached_property
    def first(self) -> Model:
        """The first stratum's model, for what all have in common."""
        return next(self.models())[1]

    def scale_note(self) -> list[str]:
        """Results are never transformed back from a response such as log(y)."""
        response = self.frame.response
        assert response
        transformed = any(isinstance(node, Call) and node.name != "I" for node in response.node.walk())
        return [f"Results are on the scale of {response.label}."] * (transformed and response.kind is Kind.NUMERIC)

    def model(self, part: Frame, label: str) -> Model:
        """Of the stratum with these rows and this label. A DataError says why it has none."""
        if not self._found:
            self._found.update({self.label(s): f.model for s, f in self.analysis.stack.each.items() if f.model})
        if label not in self._found:
            self._found[label] = _model_in(fit(self.plan, part, label))
        return self._found[label]

    def label(self, stratum: int) -> str:
        return self.frame.strata.label(stratum) if self.frame.strata else ""

    def models(self) -> Iterator[tuple[int, Model]]:
        """Each stratum that was fitted, with its model. Without a bar there is one."""
        for s, part in enumerate(self.frame.split()):
            if self.analysis.stack.n[s]:
                yield s, self.model(part, self.label(s))

    def refit(self, frame: Frame) -> Model:
        """The same method on other terms or rows of one stratum, without the costly kinds of interval."""
        defaults = {p.name: p.default for name, p in self.plan.method.parameters.items() if name in ("se", "test")}
        plan = replace(self.plan, frame=frame, arguments={**self.plan.arguments, **defaults}, resampling=None)
        return _model_in(fit(plan, frame, judged=False))

    def report(
        self, request: Request, title: str, work: Callable[[Model], Findings], level: float, side: Side = "two_sided"
    ) -> Output:
        """A verb's result: `work` on each stratum's model, stacked as a spec's tables are."""
        stacked = stack.looped(lambda part, label: work(self.model(part, label)), self.frame)
        return self.output(request, title, stacked, level, side)

    def output(
        self, request: Request, title: str, stacked: stack.Stack, level: float, side: Side = "two_sided"
    ) -> Output:
        own = self.analysis.output
        inherited = {name: own.facts[name] for name in MODEL_FACTS if name in own.facts}
        if self.is_bootstrapped:
            inherited["Standard errors"] = "from the spec's bootstrap, with normal tests and intervals"
        return replace(
            Output(request.statement.text, request.statement.verb or "", title, tuple(stacked.tables)),
            notes=(*stacked.notes, *self.notes),
            n=int(stacked.n.sum()),
            dropped=own.dropped,
            missing=own.missing,
            facts={"Model": f"{self.plan.formula.label} ({own.title})", **inherited, **stacked.facts},
            level=level,
            alternative=side,
            strata=own.strata,
        )


def _model_in(findings: Findings) -> Model:
    if findings.model is None:
        raise DataError("This method gives no fitted model.", "Use a regression, such as method=ols.")
    return findings.model


def fitted(analysis: Analysis, verb: str) -> Fitted:
    """A regression as it is; a comparison of groups refitted as the regression that it is a case of."""
    plan = analysis.plan
    if is_regression(plan):
        return Fitted(analysis, (SELECTED,) * (SELECTED in analysis.output.notes))
    need_model(plan, verb)
    assert plan.frame.response
    method, route = routing.choose(plan.frame.response.kind, Layout.REGRESSION, (), (), {}).way
    shared = plan.arguments.keys() & {"ci", "se"}
    arguments = {p.name: plan.arguments[p.name] if p.name in shared else p.default for p in method.parameters.values()}
    options = {name: keyword for name, keyword in plan.options.items() if name in routing.GENERAL or name in shared}
    regression = replace(plan, options=options, method=method, route=route, arguments=arguments, resampling=None)
    notes = [*_assumed(plan, method.title)]
    if plan.resampling:
        notes.append(f"The spec's resampling is not carried over. To resample the model, add method={method.name}.")
    return Fitted(analyse(regression, analysis.output.spec), tuple(notes))


def need_model(plan: Plan, verb: str) -> None:
    if not is_regression(plan) and (reason := obstacle(plan)):
        raise SpecError(f"`{verb}` needs a fitted model, and {reason[0]}", reason[1])


def subject(request: Request) -> Fitted:
    """The model that a verb is given, or else the last one."""
    refuse_idle_options(request)
    return fitted(request.analysis(), request.statement.verb or "")


def presence(variable: Variable) -> str:
    """The condition for where= that a variable is not missing."""
    return f"!is.na({(variable.node if variable.values.ndim == 1 else variable.node.children[0]).label})"


def is_regression(plan: Plan) -> bool:
    return any(Layout.REGRESSION in route.layout for route in plan.method.routes)


def obstacle(plan: Plan) -> tuple[str, str] | None:
    """Why a spec that is not a regression cannot be read as one, and the mend."""
    chosen = {name: word(plan.options[name].value) for name in ("robust", "method") if name in plan.options}
    if plan.frame.response is None:
        return "an association has no response.", "Put one before the ~, as in y ~ x."
    if plan.layout not in Layout.ANY_TERMS:
        mend = "In long form, write method=ols, se=cluster(subject) in place of id=."
        return "repeated measures are not fitted as one.", mend
    for name in plan.options.keys() & {"population", "sigma"}:
        return f"no model allows for {name}=.", "Remove that option."
    if chosen and chosen != {"method": "z"}:
        mend = "For a robust model of the groups, write method=mm or method=lad; for a classical one, method=ols."
        return f"this method fits none: {plan.method.title}.", mend
    return None


def _assumed(plan: Plan, title: str) -> Sequence[str]:
    assert plan.frame.response
    if plan.frame.response.kind is not Kind.NUMERIC:
        return [f"The spec is refitted as a model ({title}), whose tests and intervals rest on large counts."]
    pooled = "variance" in plan.options and word(plan.options["variance"].value) == "equal"
    if pooled or plan.layout not in Layout.TWO_GROUPS | Layout.GROUPS:
        return []
    return [
        "The groups are refitted by least squares, which assumes equal variances, as the spec's own test does not. "
        "Add method=ols, se=hc3 to the spec to do without that."
    ]


def symbol_of(model: Model) -> str:
    return "t" if np.isfinite(model.df) else "z"


def wald_columns(
    model: Model, value: Floats, se: Floats, level: float, side: Side = "two_sided", null: Floats | float = 0.0
) -> dict[str, Floats]:
    """Tests and intervals by t on the model's degrees of freedom, or by z."""
    return wald(value, se, model.df if np.isfinite(model.df) else None, level, side, null)


def for_each_case(model: Model, values: Floats) -> Floats:
    """Each row's value, as often as freq= counts the row."""
    if (counts := model.frame.counts) is None:
        return values
    limits.ROWS.check(counts.sum())
    return np.repeat(values, counts.astype(np.intp))
