"""`explain`: the plan of a spec, its rivals, and an R script for the same analysis."""

from collections.abc import Iterator, Sequence

from modelspec.design.frame import Frame, Kind, Variable
from modelspec.errors import SpecError, listing
from modelspec.methods.shapes import Regression
from modelspec.planner import routing
from modelspec.planner.layouts import describe
from modelspec.planner.notes import reading_notes
from modelspec.planner.plan import Plan
from modelspec.results.blocks import Output, Table
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.r_code.frame import plain_frame
from modelspec.verbs.r_code.script import script

_ROLES = {"id": "subject", "se": "cluster"}


@verb("explain", "explain y ~ x", passes=None, fits="nothing")
def explain(request: Request) -> Output:
    """Gives the plan without running it: the kinds of the variables, the method, why, what it estimates and assumes,
    its rivals, and a complete R script for the same analysis."""
    plan, spec = _plan(request)
    frame, method = plain_frame(plan), plan.method
    code, caveats = script(plan, frame, spec)
    facts = {"Method": f"{method.title} ({method.name})", "Estimates": method.estimand, "Assumes": method.assumes}
    if inherited := plan.unseen(spec):
        facts["Defaults"] = inherited
    rows = {} if frame.batches else {"n": int(plan.frame.cases().sum()), "dropped": plan.frame.dropped}
    return Output(
        spec,
        "explain",
        f"Plan for {describe(_response(frame), plan.layout)}",
        (_variables(plan, frame), _rivals(plan, frame)),
        (*reading_notes(plan.frame), *caveats),
        plan.route.why,
        missing=frame.missing,
        facts=facts,
        listings={"r_code": code},
        **rows,  # type: ignore[arg-type]
    )


def _plan(request: Request) -> tuple[Plan, str]:
    """With the spec as it was typed."""
    workspace, more = request.workspace, [each.span.text for each in request.options.values()]
    if request.subjects:
        subject = request.subjects[0]
        plan, named = workspace.plan(subject, request.options, whole=False), workspace.models.get(subject.label)
        return plan, ", ".join([named.output.spec if named else subject.span.text, *more])
    if workspace.last is None:
        raise SpecError("No spec has run yet.", "Give one: explain y ~ x", request.statement.span)
    plan = workspace.replan(workspace.last.plan, request.options, whole=False)
    return plan, ", ".join([workspace.last.output.spec, *more])


def _response(frame: Frame) -> Kind:
    return frame.response.kind if frame.response else Kind.NONE


def _variables(plan: Plan, frame: Frame) -> Table:
    rows = [*_described(plan, frame)]
    if frame.strata:
        named = zip(frame.strata.names, frame.strata.levels, frame.strata.cells.T, strict=True)
        for name, levels, codes in named:
            rows.append((name, "stratum", "factor", _some([levels[code] for code in sorted(set(codes))]), "", ""))
    names = ("variable", "role", "kind", "levels", "reference", "event")
    columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    return Table("variables", columns, "Variables", shown=tuple(name for name in names if any(columns[name])))


def _described(plan: Plan, frame: Frame) -> Iterator[tuple[str, ...]]:
    def row(each: Variable, role: str, reference: str = "", event: str = "") -> tuple[str, ...]:
        levels = _some(each.levels, " < " if each.kind is Kind.ORDERED else ", ")
        return each.label, role, str(each.kind.name).lower(), levels, reference, event

    if frame.response and frame.trials is not None:
        yield frame.response.label, "response", "binary", "counts of events", "", ""
    elif frame.response:
        levels, kind = frame.response.levels, frame.response.kind
        against = kind is Kind.BINARY or plan.method.name == "multinomial"
        yield row(frame.response, "response", levels[0] if against else "", levels[1] if kind is Kind.BINARY else "")
    for each in frame.predictors:
        polynomial = each.kind is Kind.ORDERED and issubclass(plan.method.shape, Regression)
        reference = each.levels[0] if each.levels and frame.response and not polynomial else ""
        yield row(each, "predictor" if frame.response else "variable", reference)
    yield from (row(each, "offset") for each in frame.offsets)
    for option, variables in frame.extras.items():
        for each in variables:
            counted = (each.label, _ROLES.get(option, ""), "factor", f"{len(each.levels):,} levels", "", "")
            yield counted if option in _ROLES else row(each, option)
    if "freq" in plan.options:
        yield plan.options["freq"].value.label, "freq", "numeric", "", "", ""


def _some(levels: Sequence[str], between: str = ", ") -> str:
    return between.join(levels) if len(levels) <= 5 else listing(levels, most=3)


def _rivals(plan: Plan, frame: Frame) -> Table:
    """Every other method for these kinds, with the options that choose it in the place of those that chose this."""
    response, found = _response(frame), dict[str, tuple[str, str, str, str, str]]()
    for way in routing.ways(response, plan.layout):
        method, options = way.method, way.selection({})
        words = dict(option.split("=") for option in options)
        if method is plan.method or way not in routing.winners(response, plan.layout, words, {}):
            continue
        if words == {"family": "binomial"} and response is Kind.NUMERIC:
            options = ["family=poisson, gamma..."]
        option = ", ".join(options) or "(the default)"
        found.setdefault(method.name, (option, method.name, method.title, method.estimand, method.assumes))
    rows = sorted(found.values(), key=lambda row: (row[0].startswith(("method", "family")), row[0]))
    names = ("option", "method", "title", "estimates", "assumes")
    columns = {name: [row[place] for row in rows] for place, name in enumerate(names)}
    return Table("rivals", columns, "Rival methods", shown=("option", "title"), headers={"title": "gives"})
