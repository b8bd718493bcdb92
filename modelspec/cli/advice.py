"""What an unfinished line would do, for the bottom line and for completion. Nothing is fitted or changed."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from modelspec.cli.tokens import Place, place_of
from modelspec.errors import DataError, Error, Source
from modelspec.planner.plan import Plan
from modelspec.syntax.nodes import Formula
from modelspec.syntax.parser import parse
from modelspec.syntax.script import is_complete, split
from modelspec.verbs.declare import verbs
from modelspec.verbs.guide import manual
from modelspec.verbs.guide.inventory import glimpse
from modelspec.verbs.spelling import respelled
from modelspec.verbs.workspace import Workspace


def last_statement(script: str) -> str:
    """The statement that the script ends in, with any spaces after it."""
    pieces = split(script)
    if not pieces or not isinstance(last := pieces[-1], Source):
        return script.rpartition("\n")[2]
    statement = "\n".join(script.split("\n")[last.line - 1 :])
    return (
        script.rpartition("\n")[2]
        if "\n" in statement.lstrip()[len(last.text) :] and is_complete(script)
        else statement
    )


class Adviser:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.plan = lru_cache(maxsize=2)(self._plan)  # the line, and the line up to its last comma
        parse(Source("y ~ x"), verbs())  # the grammar is built before it is needed

    def forget(self) -> None:
        self.plan.cache_clear()

    def names(self) -> tuple[frozenset[str], frozenset[str]]:
        workspace = self.workspace
        return frozenset([*verbs(), *manual.COMMANDS]), frozenset([*(workspace.table() or ()), *workspace.models])

    def place(self, statement: str) -> Place:
        return place_of(statement, *self.names())

    def _plan(self, text: str) -> Plan | Error | None:
        """Of the spec in a statement, if it has one. A verb's own options are passed over."""
        workspace, tables = self.workspace, self.workspace.tables
        try:
            statement = respelled(parse(Source(text.strip()), verbs(), workspace), workspace)
            own = verbs()[statement.verb].parameters if statement.verb else {}
            options = {name: keyword for name, keyword in statement.options.items() if name not in own}
            subject = next(iter(statement.subjects), None)
            if subject is None or not (isinstance(subject, Formula) or subject.label in workspace.models):
                return None
            used = [name for node in (subject, *options.values(), *workspace.defaults.values()) for name in node.names]
            tables = {name: glimpse(t, t if "." in used else used) for name, t in workspace.tables.items()}
            with np.errstate(all="ignore"):
                return replace(workspace, tables=tables).plan(subject, options, whole=False)
        except Error as error:
            partly = any(table is not workspace.tables[name] for name, table in tables.items())
            return None if partly and isinstance(error, DataError) else error  # later rows may mend it
