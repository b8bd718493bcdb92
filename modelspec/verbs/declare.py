"""Declare a verb once: a function of a Request, whose keyword parameters are its options."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, TypeVar

import numpy as np

from modelspec.design.scope import Scope
from modelspec.errors import SpecError, listing, suggest
from modelspec.methods.options import Parameter, arguments, parameters_of
from modelspec.methods.registry import import_all
from modelspec.planner.analysis import Analysis
from modelspec.results.blocks import Output
from modelspec.syntax.nodes import Formula, Keyword, Name, Node, Statement
from modelspec.values import changed, frozen
from modelspec.verbs.workspace import Workspace

Answer = Output | Analysis | None  # an Analysis can be named, and becomes the last model
# What `check` must rehearse: nothing, so it runs the verb; variables; any specs; a model; a model and `~ a | b`.
Fits = Literal["nothing", "variables", "specs", "model", "focus"]
F = TypeVar("F", bound=Callable[..., Answer])


@frozen
class Request:
    statement: Statement
    workspace: Workspace
    options: Mapping[str, Keyword]  # those that the verb does not declare, and passes on

    @property
    def subjects(self) -> tuple[Node, ...]:
        return self.statement.subjects

    @property
    def scope(self) -> Scope:
        # After `let` and `set`, data= and seed= are not options of the statement.
        return self.workspace.scope({} if self.statement.verb in ("let", "set") else self.options)

    def analysis(self, place: int = 0) -> Analysis:
        """A subject as a fitted spec, named or written out. With no subject, the last one that ran."""
        if self.subjects:
            return self.workspace.analysis(self.subjects[place], self.options)
        if self.workspace.last is None:
            raise SpecError("No spec has run yet.", f"Give one: {self.statement.verb} y ~ x", self.statement.span)
        for keyword in self.options.values():
            raise SpecError(
                f"`{keyword.name}=` needs a spec to apply to.", "Name the spec, or write it out.", keyword.span
            )
        return self.workspace.in_memory(self.workspace.last)


@dataclass(frozen=True, eq=False)
class Verb:
    compute: Callable[..., Answer]
    name: str
    usage: str
    subjects: tuple[int, int]  # the fewest and the most
    passes: tuple[str, ...] | None  # options beyond its own that it reads from the request; None for any
    gives_model: bool
    fits: Fits

    @property
    def help(self) -> str:
        return inspect.getdoc(self.compute) or ""

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return parameters_of(self.compute)

    def request(self, statement: Statement, workspace: Workspace) -> Request:
        """Check the statement's form."""
        if not self.subjects[0] <= len(statement.subjects) <= self.subjects[1]:
            few = len(statement.subjects) < self.subjects[0]
            span = statement.span if few else statement.subjects[self.subjects[1]].span
            raise SpecError(
                f"`{self.name}` {'needs more' if few else 'does not take this'}.", f"Write: {self.usage}", span
            )
        if statement.name and inspect.signature(self.compute).return_annotation is None:
            cause = f"`{self.name}` gives nothing that a later statement can use."
            raise SpecError(cause, f"Remove `{statement.name} =`.", statement.span)
        others = {name: keyword for name, keyword in statement.options.items() if name not in self.parameters}
        for name, keyword in others.items():
            if self.passes is not None and name not in self.passes:
                known = [*self.parameters, *self.passes]
                mend = suggest(name, known) or (f"It takes {listing(known, most=30)}." if known else "Remove it.")
                raise SpecError(f"`{self.name}` has no option `{name}`.", mend, keyword.span)
        return Request(statement, workspace, others)

    @np.errstate(all="ignore")
    def run(self, statement: Statement, workspace: Workspace) -> Answer:
        request = self.request(statement, workspace)
        scope = Scope(None, workspace.parameters) if self.name == "data" else request.scope
        answer = self.compute(request, **arguments(self.parameters, statement.options, workspace.defaults, scope))
        if not isinstance(answer, Output):
            return answer
        names = [name for node in (*statement.subjects, *request.options.values()) for name in node.names]
        data, subject = scope.data, answer.subject
        guesses = data.notes_on(names) if data and any(name in data for name in names) else ()
        if subject is None:
            subject = Request(statement, workspace.snapshot(), request.options)
        return changed(answer, subject=subject, notes=tuple(dict.fromkeys([*guesses, *answer.notes])))


def spec_subject(statement: Statement, workspace: Workspace) -> Node:
    """The formula or name that a statement without a verb runs."""
    subject, *others = statement.subjects
    if others:
        mend = "Join terms with +, give an option as name=value, and put each spec on its own line."
        raise SpecError("A spec has one formula, and then options.", mend, others[0].span)
    if isinstance(subject, Formula) or subject.label in {*workspace.models, *workspace.outputs}:
        return subject
    if statement.name and all(name in workspace for name in subject.names):
        name, text = statement.name, subject.span.text
        mend = f"For a spec, write {name} ~ {text}; for a column, let {name} = {text}"
        raise SpecError("`=` names a spec, and this has no ~.", mend, statement.span)
    unknown = isinstance(subject, Name) and subject.name not in workspace
    if unknown and (mend := suggest(subject.label, [*verbs(), *workspace.models])):
        raise SpecError(f"`{subject.label}` is neither a verb nor a named spec.", mend, subject.span)
    return subject


_VERBS: dict[str, Verb] = {}


def verb(
    name: str,
    usage: str,
    subjects: tuple[int, int] = (0, 1),
    passes: tuple[str, ...] | None = (),
    gives_model: bool = False,
    fits: Fits = "specs",
) -> Callable[[F], F]:
    def declare(compute: F) -> F:
        _VERBS[name] = Verb(compute, name, usage, subjects, passes, gives_model, fits)
        return compute

    return declare


@cache
def verbs() -> dict[str, Verb]:
    import_all("modelspec.verbs")
    return dict(sorted(_VERBS.items()))
