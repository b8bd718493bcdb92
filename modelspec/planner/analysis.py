"""Carry out a plan."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from modelspec.design.frame import Frame
from modelspec.design.scope import generator
from modelspec.errors import DataError
from modelspec.methods.findings import Findings
from modelspec.methods.shapes import Regression
from modelspec.planner import resample, stack
from modelspec.planner.absent import blank_inestimable
from modelspec.planner.doubts import doubts
from modelspec.planner.notes import event_fact, reading_notes
from modelspec.planner.plan import Plan
from modelspec.results.blocks import IN_FULL, Output
from modelspec.values import changed, frozen


@frozen
class Analysis:
    plan: Plan
    output: Output
    stack: stack.Stack

    def strata(self) -> Iterator[tuple[int, Frame, Findings]]:
        """Each stratum that was fitted, with its rows and findings. Without a bar there is one."""
        frame = self.plan.frame
        for s, part in enumerate(frame.split()):
            if self.stack.n[s]:
                label = frame.strata.label(s) if frame.strata else ""
                yield s, part, self.stack.each.get(s) or fit(self.plan, part, label)


@np.errstate(all="ignore")  # what is undefined becomes NaN, and methods refuse what has no meaning
def fit(plan: Plan, frame: Frame, label: str = "", judged: bool = True) -> Findings:
    """Run the plan's method on these rows. `label` names the stratum, and seeds its draws.

    A fit whose notes nobody reads need not be `judged` for outliers and the like.
    """
    random = partial(generator, frame.scope.seed, label)
    findings = plan.method.run(frame, plan.arguments, random)
    if plan.resampling:
        findings = resample.apply(plan.resampling, findings, frame, random, plan.method, plan.arguments)
    if plan.frame.strata and issubclass(plan.method.shape, Regression):
        findings = blank_inestimable(findings, frame, plan.frame)
    if judged and (said := doubts(plan, frame, findings)):
        findings = changed(findings, notes=[*findings.notes, *said])
    return findings


def analyse(plan: Plan, spec: str) -> Analysis:
    frame = plan.frame
    try:
        # Strata that are printed in full need what only a single fit gives.
        at_once = frame.strata is not None and (frame.width > IN_FULL or frame.batches)
        if at_once and plan.method.shape.stacked and not plan.resampling:
            stacked = stack.batched(fit(plan, frame), frame)
        else:
            stacked = stack.looped(partial(fit, plan), frame)
    except DataError as error:
        raise error.at(plan.formula.span) from None
    (dropped, missing), unseen = frame.left_out, plan.unseen(spec)
    output = Output(
        spec,
        plan.method.name,
        plan.method.title,
        tuple(stacked.tables),
        (*_guesses(plan), *reading_notes(frame), *stacked.notes),
        plan.route.why,
        int(sum(stacked.n.tolist())),
        dropped + stacked.dropped,
        missing,
        {**({"With": unseen} if unseen else {}), **event_fact(frame), **stacked.facts},
        plan.level,
        plan.side,
        frame.strata,
    )
    return Analysis(plan, output, stacked)


def _guesses(plan: Plan) -> tuple[str, ...]:
    """What was guessed in reading the columns that the spec uses."""
    data = plan.frame.scope.data
    names = plan.formula.names
    for node in plan.options.values():
        names += node.names
    if "." in names:
        names += tuple(name for each in plan.frame.predictors for name in each.node.names)
    return () if data is None else data.notes_on(names)
