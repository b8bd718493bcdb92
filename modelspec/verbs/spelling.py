"""A header in another letter case: `weight` finds the column `Weight`, where no other could be meant."""

from dataclasses import replace
from functools import lru_cache

from modelspec.syntax.nodes import Formula, Keyword, Node, Statement, renamed
from modelspec.verbs.workspace import Workspace

OVER_COLUMNS = ("where", "weights", "freq", "id", "given", "population")  # options whose values are expressions


@lru_cache(maxsize=512)
def _over_columns(statement: Statement) -> tuple[list[Keyword], list[tuple[str, Node]]]:
    """The options that may name columns; and each name in those or in a subject, with where it stands."""
    options = [
        each
        for name, each in statement.options.items()
        if name in OVER_COLUMNS or statement.verb == "let" or (name == "se" and each.value.children)
    ]
    return options, [(name, node) for node in (*statement.subjects, *options) for name in node.names]


def respelled(statement: Statement, workspace: Workspace) -> Statement:
    """The statement with each name as the table spells it, which is how its results are then labelled."""
    if statement.verb in ("data", "power", "help", "list"):
        return statement
    options, typed = _over_columns(statement)
    source = None if statement.verb == "let" else statement.options.get("data")  # `let` may name a column so
    if not typed or (table := workspace.table(source and source.value)) is None:
        return statement
    names = {}
    for name, node in typed:
        if name in table or name in workspace.models or name in workspace.outputs or name in workspace.parameters:
            continue
        # Outside a formula, T and F are more likely meant as R's constants.
        constant = name in ("pi", "Inf") or (name in ("T", "F") and not isinstance(node, Formula))
        if not constant and len(alike := [each for each in table if each.casefold() == name.casefold()]) == 1:
            names[name] = alike[0]
    if not names:
        return statement
    changed = {
        names.get(name, name) if statement.verb == "let" else name: renamed(each, names) if each in options else each
        for name, each in statement.options.items()
    }
    return replace(statement, subjects=renamed(statement.subjects, names), options=changed)
