"""Find every fault in a script in one pass, without fitting anything."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from modelspec.design.evaluate import evaluate
from modelspec.design.functions import FUNCTIONS
from modelspec.errors import Error, Source
from modelspec.methods.options import read
from modelspec.planner import routing
from modelspec.planner.analysis import Analysis
from modelspec.planner.stack import Stack
from modelspec.results.blocks import Output
from modelspec.syntax.nodes import Call, Formula, Keyword, Name, Node, Statement
from modelspec.syntax.parser import parse
from modelspec.verbs.declare import spec_subject, verbs
from modelspec.verbs.spelling import respelled
from modelspec.verbs.workspace import Workspace

_RUN = ("data", "let", "set")  # later statements stand on these, and they fit nothing
_EXPRESSIONS = ("where", "weights", "freq", "id", "given")  # options that name columns


def faults(sources: Iterable[Source], workspace: Workspace) -> Iterator[Error]:
    """A statement that uses what a faulty one would have made is passed over: its fault would be the same one."""
    unmade: set[str] = set()
    blind = False  # the current table could not be loaded
    for source in sources:
        try:
            statement = respelled(parse(source, verbs(), workspace), workspace)
        except Error as error:
            blind = blind or source.text.startswith("data ")
            unmade.add(source.text.removeprefix("let ").partition("=")[0].strip())
            yield error
            continue
        made = {*filter(None, [statement.name]), *(statement.options if statement.verb == "let" else ())}
        used = {name for node in (*statement.subjects, *statement.options.values()) for name in node.names}
        if statement.verb != "data" and (blind or used & unmade):
            unmade |= made
            yield from _unknown_options(statement)
            continue
        found = [*_unknown_names(statement, workspace), *_unknown_options(statement)]
        found = found or list(_deeper(statement, workspace))
        unmade = unmade | made if found else unmade - made
        blind = bool(found) if statement.verb == "data" else blind
        yield from sorted((error.at(statement.span) for error in found), key=lambda e: e.span.start if e.span else 0)


def _caught(check: object, *arguments: object) -> Iterator[Error]:
    try:
        check(*arguments)  # type: ignore[operator]
    except Error as error:
        yield error


def _unknown_options(statement: Statement) -> Iterator[Error]:
    verb = verbs()[statement.verb] if statement.verb else None
    for name, keyword in statement.options.items():
        if verb is None or (verb.passes is None and verb.name not in _RUN and name not in verb.parameters):
            yield from _caught(routing.check_names, {name: keyword})


def _unknown_names(statement: Statement, workspace: Workspace) -> Iterator[Error]:
    """Every column and function that does not exist, where running would stop at the first."""
    if statement.verb in ("data", "set", "power", "help", "list") or "data" in statement.options:
        return
    roots = [*statement.subjects, *(each for name, each in statement.options.items() if name in _EXPRESSIONS)]
    scope, seen = workspace.scope({}), {".", *workspace.models, *workspace.outputs}
    for root in roots:
        named_model = isinstance(root, Formula) and root.response and root.response.label in workspace.models
        if (isinstance(root, Name) and statement.verb is None) or (named_model and statement.verb):
            continue
        for node in root.walk():
            if isinstance(node, Name) and node.name not in seen:
                seen.add(node.name)
                yield from _caught(evaluate, node, scope) if node.name not in workspace else ()
            elif isinstance(node, Call) and node.name not in FUNCTIONS:
                yield from _caught(evaluate, node, scope)


def _deeper(statement: Statement, workspace: Workspace) -> Iterator[Error]:
    if statement.verb is None:
        yield from _caught(_plan, statement, workspace)
    elif statement.verb in _RUN:
        yield from _caught(verbs()[statement.verb].run, statement, workspace)
    else:
        yield from _caught(_request, statement, workspace)


def _plan(statement: Statement, workspace: Workspace, subject: Node | None = None) -> None:
    plan = workspace.plan(subject or spec_subject(statement, workspace), statement.options, whole=False)
    workspace.last = Analysis(plan, Output(statement.text, plan.method.name), Stack([], [], np.zeros(0), {}, 0))
    if statement.name:
        workspace.models[statement.name] = workspace.last


def _request(statement: Statement, workspace: Workspace) -> None:
    verb = verbs()[statement.verb or ""]
    request = verb.request(statement, workspace)
    given: dict[str, Keyword] = {name: each for name, each in statement.options.items() if name in verb.parameters}
    for name, keyword in given.items():
        read(verb.parameters[name].option, keyword, request.scope)
    for subject in statement.subjects:
        if isinstance(subject, Formula) and subject.response and subject.response.label in workspace.models:
            own = workspace.models[subject.response.label].plan.frame.scope
            for column in (node for part in subject.children[1:] for node in part.walk() if isinstance(node, Name)):
                own.lookup(column)
        elif isinstance(subject, Formula) or subject.label in workspace.models:
            name = statement.name if verb.nameable else None
            _plan(replace(statement, name=name, options=dict(request.options)), workspace, subject)
    if statement.name and statement.name not in workspace.models:
        workspace.outputs[statement.name] = Output(statement.text, verb.name)
