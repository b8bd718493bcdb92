"""Find every fault in a script in one pass, without fitting anything."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from modelspec.design import grid
from modelspec.design.evaluate import evaluate
from modelspec.design.frame import Kind
from modelspec.design.functions import FUNCTIONS
from modelspec.design.scope import Scope
from modelspec.errors import DataError, Error, Source
from modelspec.methods.options import read
from modelspec.planner import routing
from modelspec.planner.analysis import Analysis
from modelspec.planner.stack import Stack
from modelspec.results.blocks import Output
from modelspec.syntax.nodes import Call, Formula, Keyword, Name, Node, Statement
from modelspec.syntax.parser import parse
from modelspec.syntax.terms import expand
from modelspec.verbs.declare import Answer, Request, spec_subject, verbs
from modelspec.verbs.models import hypotheses
from modelspec.verbs.models.fitted import need_model
from modelspec.verbs.models.focus import input_of, names_a_model, settings
from modelspec.verbs.plot import command as plot
from modelspec.verbs.requests import refuse_unknown_options
from modelspec.verbs.samples.variables import is_model, variables_of
from modelspec.verbs.spelling import OVER_COLUMNS, respelled
from modelspec.verbs.values import NEVER_DEFAULTS
from modelspec.verbs.workspace import Workspace

_LAST = ""  # stands for the last model among the names that a statement makes or uses


class Rehearsal(Workspace):
    """Its specs are planned and never fitted, and its results are empty."""

    def analysis(self, subject: Node, options: Mapping[str, Keyword], spec: str = "", whole: bool = True) -> Analysis:
        plan = self.plan(subject, options, whole=False)
        return Analysis(plan, Output(spec, plan.method.name), Stack([], [], np.zeros(0), {}, 0))

    def in_memory(self, analysis: Analysis) -> Analysis:
        return analysis


def faults(sources: Iterable[Source], workspace: Workspace) -> Iterator[Error]:
    """A statement that uses what a faulty one would have made is passed over: its fault would be the same one."""
    unmade: set[str] = set()
    blind = False  # the current table could not be loaded
    try:
        workspace.table()
    except Error as error:
        blind, workspace.pending = True, None
        yield error
    workspace = _copy(workspace)
    for source in sources:
        try:
            statement = parse(source, verbs(), workspace)
            statement = statement if _uses(statement) & unmade else respelled(statement, workspace)
        except Error as error:
            blind = blind or bool(re.match(r"([^=~]*=\s*)?data\s+[^\s~]", source.text))
            unmade |= {source.text.removeprefix("let ").partition("=")[0].strip(), _LAST}
            yield error
            continue
        made = {*filter(None, [statement.name]), *(statement.options if statement.verb == "let" else ())}
        made |= {_LAST} if statement.verb is None or _gives_model(statement) else set()
        passed_over = (blind and statement.verb != "data") or bool(_uses(statement) & unmade)
        found = list(_option_faults(statement, workspace, []) if passed_over else _faults(statement, workspace))
        unmade = unmade | made if found or passed_over else unmade - made
        blind = bool(found or passed_over) if statement.verb == "data" else blind
        yield from sorted((error.at(statement.span) for error in found), key=lambda e: e.span.start if e.span else 0)


def _copy(workspace: Workspace) -> Workspace:
    return Rehearsal(**vars(replace(workspace.snapshot(), outputs={**workspace.outputs}, shown=workspace.shown)))


def _uses(statement: Statement) -> set[str]:
    names = {name for node in (*statement.subjects, *statement.options.values()) for name in node.names}
    bare = all(isinstance(each, Formula) and each.response is None for each in statement.subjects)
    on_last = bare and statement.verb is not None and verbs()[statement.verb].passes is None
    return names | ({_LAST} if on_last and statement.verb not in ("let", "set") else set())


def _gives_model(statement: Statement) -> bool:
    return statement.verb is not None and verbs()[statement.verb].gives_model


def _caught(check: Callable[..., object], *arguments: object) -> list[Error]:
    try:
        with np.errstate(all="ignore"):
            check(*arguments)
    except Error as error:
        return [error]
    return []


def _faults(statement: Statement, workspace: Workspace) -> Iterator[Error]:
    """Running stops at the first fault. The others are looked for only once there is one, so none can be false."""
    for first in _caught(_rehearse, statement, workspace):
        place = first.span and (first.span.start, first.span.end)
        found = [first, *(e for e in _unknown_names(statement, workspace) if e.span and e.span[1:] != place)]
        found += _option_faults(statement, workspace, found)
        yield from {error.cause: error for error in reversed(found)}.values()


def _option_at(error: Error, statement: Statement) -> str | None:
    start = error.span.start if error.span else -1
    return next((name for name, each in statement.options.items() if each.span.start <= start < each.span.end), None)


def _option_faults(statement: Statement, workspace: Workspace, known: list[Error]) -> Iterator[Error]:
    """Options that nothing takes, and values that nothing does."""
    if statement.verb == "let":
        return
    verb, blamed = verbs().get(statement.verb or ""), {_option_at(error, statement) for error in known}
    sighted = known and "data" not in statement.options  # names in a value are of the current table, which is sound
    for name, keyword in statement.options.items():
        if name in blamed:
            continue
        if verb and verb.passes is not None and name not in verb.parameters:
            yield from _caught(verb.request, replace(statement, options={name: keyword}), workspace)
        elif name not in (*routing.known_options(), *(verb.parameters if verb else ())) and statement.verb != "set":
            yield from _caught(routing.check_names, {name: keyword})
        elif name not in NEVER_DEFAULTS and (sighted or not keyword.value.names):
            default = replace(statement, verb="set", name=None, subjects=(), options={name: keyword})
            yield from _caught(verbs()["set"].run, default, _copy(workspace))


def _unknown_names(statement: Statement, workspace: Workspace) -> list[Error]:
    """Every column and function that does not exist."""
    options = statement.options
    given = {} if statement.verb in ("let", "predict") else options
    if statement.verb in ("data", "power", "help", "list") or _caught(workspace.scope, given):
        return []
    roots = [each.value for name, each in options.items() if name in OVER_COLUMNS or statement.verb == "let"]
    scope, found = workspace.scope(given), []
    known = {".", *workspace.models, *workspace.outputs, *(options if statement.verb == "let" else ())}
    for node in (node for root in (*statement.subjects, *roots) for node in root.walk()):
        is_name = isinstance(node, Name) and node.name not in known and node.name not in (scope.data or ())
        if is_name or (isinstance(node, Call) and node.name not in FUNCTIONS):
            found += _caught(evaluate, node, scope)
    return found


def _rehearse(statement: Statement, workspace: Workspace) -> None:
    answer: Answer
    if statement.verb is None:
        subject = spec_subject(statement, workspace)
        again = None if statement.options else workspace.outputs.get(subject.label)
        answer = again or workspace.analysis(subject, statement.options, statement.text)
    elif verbs()[statement.verb].fits == "nothing":
        answer = verbs()[statement.verb].run(statement, workspace)
    else:
        answer = _rehearse_verb(verbs()[statement.verb].request(statement, workspace))
    if answer:
        workspace.keep(None if statement.verb == "data" else statement.name, answer)


def _rehearse_verb(request: Request) -> Answer:
    statement = request.statement
    verb, output = verbs()[statement.verb or ""], Output(statement.text, statement.verb or "")
    own = {
        k: read(p.option, statement.options[k], request.scope)
        for k, p in verb.parameters.items()
        if k in statement.options
    }
    if verb.name == "plot":
        # The kinds that suit another verb's result depend on what it found.
        if plot.result_of(request) is None:
            plot.choose(request, own.get("kind"))
        return output if statement.name else None
    if verb.fits == "variables" and (verb.passes is not None or not is_model(request)):
        variables = variables_of(request)
        for node in variables.nodes:
            # The data may fail one variable, and the others go on.
            for error in _caught(variables.frame, node, False):
                if not isinstance(error, DataError):
                    raise error
        return output
    refuse_unknown_options(request)
    if verb.name == "predict" and request.scope:  # its data= says where to predict
        request = replace(request, options={name: each for name, each in request.options.items() if name != "data"})
    formula = request.subjects[0] if verb.fits == "focus" and request.subjects else None
    if isinstance(formula, Formula) and names_a_model(formula, request):
        request = replace(
            request, statement=replace(statement, subjects=(formula.response,) if formula.response else ())
        )
    else:
        formula = None
    first, *_ = [request.analysis(place) for place in range(max(len(request.subjects), 1))]
    frame = first.plan.frame
    if verb.fits in ("model", "focus"):
        need_model(first.plan, verb.name)
    if isinstance(formula, Formula):
        for node in (*expand(formula.terms, tuple(grid.inputs(frame))).variables, *formula.strata):
            input_of(node, frame)
    if not frame.batches:  # a sample of the rows may lack a level
        settings(own.get("at"), frame)
        if "hypothesis" in own and frame.response and frame.response.kind in Kind.NUMERIC | Kind.BINARY:
            hypotheses.check_names(own["hypothesis"], frame, Scope(None, request.workspace.parameters))
    return first if _gives_model(statement) else output
