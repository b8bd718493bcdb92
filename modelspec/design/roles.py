"""The part that each expression of a spec plays. It is read from the text, and so is remembered."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from modelspec.design.scope import Scope
from modelspec.errors import SpecError
from modelspec.syntax.nodes import Call, Chain, Formula, List, Name, Node, items
from modelspec.syntax.terms import Terms, expand


class Roles(NamedTuple):
    responses: tuple[Node, ...]
    terms: Terms
    nodes: Mapping[str, Node]  # all that is evaluated, by label
    optional: frozenset[str]  # those that a row may lack: three or more variables are associated pair by pair


def roles_of(formula: Formula, named: Mapping[str, tuple[Node, ...]], scope: Scope) -> Roles:
    """`named` holds the columns that options bring."""
    others = sum(named.values(), ())
    dot: tuple[str, ...] = ()
    if "." in formula.terms.names:
        taken = {name for node in (formula.response, *formula.strata, *others) if node for name in node.names}
        dot = tuple(name for name in scope.data or () if name not in taken)
    roles, removed = _roles(formula, others, dot)
    for node in removed:
        if node.name not in (scope.data or ()):
            scope.lookup(node)  # `. - wieght` must not pass for removing nothing
    return roles


@lru_cache(maxsize=512)
def _roles(formula: Formula, others: tuple[Node, ...], dot: tuple[str, ...]) -> tuple[Roles, list[Name]]:
    """Also the names that are in no term that is left."""
    responses, terms = _responses(formula.response), expand(formula.terms, dot)
    for role, nodes in (("the response", responses), ("a stratum", formula.strata)):
        for node in terms.variables:
            if any(node.label == other.label for other in nodes):
                raise SpecError(f"`{node.label}` is both {role} and a term.", "Take it out of one.", node.span)
    used = {node.label: node for node in (*responses, *terms.variables, *terms.offsets, *formula.strata, *others)}
    pairwise = formula.response is None and len(terms.variables) > 2
    optional = frozenset(node.label for node in terms.variables if pairwise)
    names = {name for node in used.values() for name in node.names} | {"."}
    removed = [node for node in formula.terms.walk() if isinstance(node, Name) and node.name not in names]
    return Roles(responses, terms, used, optional), removed


def is_counts(response: Node) -> bool:
    match response:
        case Chain(operators=("of",)) | Call(name="cbind", arguments=(_, _)):
            return True
    return False


def _responses(response: Node | None) -> tuple[Node, ...]:
    if response is None:
        return ()
    nodes = response.children if is_counts(response) else items(response)
    if isinstance(response, List) and (len({node.label for node in nodes}) < max(2, len(nodes))):
        mend = "List two or more different columns, as in [before, after] ~ 1."
        raise SpecError("A list as the response holds repeated measures.", mend, response.span)
    return nodes
