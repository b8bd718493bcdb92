"""What several verbs ask of their request: the subject's plan, and options that make sense."""

from modelspec.errors import SpecError, listing, suggest
from modelspec.planner import routing
from modelspec.planner.plan import Plan
from modelspec.verbs.declare import Request, verbs


def plan_of(request: Request) -> Plan:
    """Of the subject, which is not run; or else of the last spec."""
    return request.workspace.plan(request.subjects[0], request.options) if request.subjects else request.analysis().plan


def refuse_both(request: Request, first: str, second: str) -> None:
    given = request.statement.options
    if first in given and second in given:
        raise SpecError(f"`{first}=` and `{second}=` choose the same thing.", "Keep one.", given[second].span)


def refuse_idle_options(request: Request) -> None:
    """Other options go to the spec. These would shape only its own tests, which the verb does not show."""
    refuse_unknown_options(request)
    for name in request.options.keys() & {"alternative", "null", "posthoc", "test", "ss", "ci", "standardize"}:
        raise SpecError(f"`{request.statement.verb}` has no option `{name}`.", "Remove it.", request.options[name].span)


def refuse_unknown_options(request: Request) -> None:
    own = verbs()[request.statement.verb or ""]
    for name, keyword in request.options.items():
        if name not in routing.known_options():
            taken = listing([*own.parameters, "the options of a spec"])
            mend = suggest(name, own.parameters) or suggest(name, routing.known_options()) or f"It takes {taken}."
            raise SpecError(f"`{own.name}` has no option `{name}`.", mend, keyword.span)
