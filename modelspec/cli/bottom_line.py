"""The line under the prompt: the method that a spec would get, how a verb or function is used, or what is wrong."""

from math import isnan

from modelspec.cli.advice import Adviser, last_statement
from modelspec.cli.completion import complete
from modelspec.design.functions import FUNCTIONS
from modelspec.errors import Error, plural
from modelspec.planner.plan import Plan
from modelspec.syntax.script import is_complete
from modelspec.verbs.declare import verbs
from modelspec.verbs.guide import manual
from modelspec.verbs.guide.inventory import rows_of
from modelspec.verbs.workspace import Workspace

_OF_A_SPEC = ("help", "explain", "sensitivity", "simulate")  # their spec gets the method that it would get alone

Hint = tuple[str, str]  # a name, and what there is to say of it


def hint(script: str, adviser: Adviser) -> Hint:
    statement = last_statement(script.rstrip("\n")).strip()
    if not statement:
        return _state(adviser.workspace)
    place = adviser.place(statement + " ")
    for name, _ in reversed(place.calls):
        if name in FUNCTIONS and name != "c":
            return FUNCTIONS[name].usage, manual.summary(FUNCTIONS[name].help)
    if place.verb in manual.COMMANDS:
        return manual.COMMANDS[place.verb]
    if place.verb and not (place.verb in _OF_A_SPEC and any(token.text == "~" for token in place.body)):
        return verbs()[place.verb].usage, manual.summary(verbs()[place.verb].help)
    found = adviser.plan(statement)
    if isinstance(found, Error) and _is_under_way(statement, found, adviser):
        word = adviser.place(statement).word
        found = adviser.plan(place.settled or statement[: word and word.start].rstrip("+*:|~ "))
        found = None if isinstance(found, Error) else found
    if isinstance(found, Plan):
        return found.method.title, found.route.why
    return "", f"{found.cause} {found.mend}" if found else ""


def _is_under_way(statement: str, error: Error, adviser: Adviser) -> bool:
    """Whether the fault may be only that the line is not finished."""
    place = adviser.place(statement)
    if not is_complete(statement) or len(place.body) < 2:
        return True
    if place.word is None or error.span is None or error.span.end < len(statement):
        return False
    return place.word.text[0] in "\"'`" or place.word.text in ("0", "0.") or bool(complete(statement, adviser, True))


def _state(workspace: Workspace) -> Hint:
    if (table := workspace.table()) is None:
        return "No table", 'Load one with data "file.csv", or type help.'
    rows = "" if isnan(count := rows_of(table)) else f"{plural(count, 'row')}, "
    last = f". Last model: {workspace.last.output.spec}" if workspace.last else ""
    return workspace.current, f"{rows}{plural(len(table), 'column')}{last}"
