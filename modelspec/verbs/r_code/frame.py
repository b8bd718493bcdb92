"""R that makes `d`, the model frame, from `data`. Its columns have safe names, which the recipes know."""

import re
from collections.abc import Iterator
from dataclasses import replace
from math import prod

from modelspec.data.columns import Labels, as_labels
from modelspec.design.build import learning_scope, model_frame
from modelspec.design.frame import Frame, Kind, Variable
from modelspec.design.scope import Basis, Scope, column
from modelspec.design.variables import option_columns
from modelspec.methods.counts.crosstab import Crosstab
from modelspec.methods.generalized.inference import Outcomes
from modelspec.methods.generalized.outcomes import Choices
from modelspec.methods.shapes import Regression
from modelspec.methods.subjects import within_factors
from modelspec.planner.plan import Plan
from modelspec.syntax.nodes import Call, List, Node
from modelspec.values import frozen
from modelspec.verbs.r_code import literals
from modelspec.verbs.r_code.expressions import Translator
from modelspec.verbs.r_code.literals import comment, strings

_ROLES = {"weights": "weight", "id": "id", "se": "cluster", "population": "population", "freq": "freq"}
_TAKEN = {*_ROLES.values(), "y", "trials", "stratum", "offset", "group"}
_LISTED = 50  # strata with more levels are left in R's order, which changes no number


def plain_frame(plan: Plan) -> Frame:
    """As it was before the route reshaped it."""
    return model_frame(plan.formula, plan.options, plan.frame.scope) if plan.route.prepare else plan.frame


def nodes_of(plan: Plan, frame: Frame) -> list[Node]:
    """Every expression that the frame is made from."""
    wide = isinstance(plan.formula.response, List)
    variables = (*frame.predictors[: -1 if wide else None], *frame.offsets)
    options = [node for nodes in option_columns(plan.options, frame.scope).values() for node in nodes]
    where = [plan.options["where"].value] if "where" in plan.options else []
    response = [plan.formula.response] if plan.formula.response else []
    return [*response, *(each.node for each in variables), *plan.formula.strata, *options, *where]


@frozen
class Names:
    """Of the columns of `d` that are not named for their roles."""

    predictors: tuple[str, ...]
    given: tuple[str, ...]
    within: tuple[str, ...]

    @classmethod
    def of(cls, plan: Plan, frame: Frame) -> "Names":
        taken, names = _TAKEN - ({"group"} if issubclass(plan.method.shape, Regression) else set()), []
        taken -= set() if frame.response else {"y", "group"}
        for each in (*frame.predictors, *frame.extras.get("given", ())):
            name = re.sub(r"[^A-Za-z0-9.]+", "_", each.label).strip("_")[:40]
            name = name if literals.is_plain(name) else f"x{name}"
            while name in taken or name in names:
                name += "_"
            names.append(name)
        count = len(frame.predictors)
        if count == 1 and not issubclass(plan.method.shape, Regression):
            names[0] = "group"
        within = within_factors(frame) if "id" in frame.extras and frame.response else ()
        return cls(tuple(names[:count]), tuple(names[count:]), tuple(names[place] for place in within))

    @property
    def between(self) -> tuple[str, ...]:
        return tuple(name for name in self.predictors if name not in self.within)

    def terms(self, frame: Frame, without: tuple[str, ...] = ()) -> str:
        """The right side of the formula, expanded, in our order."""
        members = ([self.predictors[place] for place in term] for term in frame.terms)
        terms = [":".join(term) for term in members if not set(term) & set(without)]
        first = list(dict.fromkeys(name for term in terms for name in term.split(":")))
        if first != [name for name in self.predictors if name in first]:
            # R orders the variables within a term by their first mention.
            mention = ":".join(name for name in self.predictors if name in first)
            terms.insert(0, f"({mention} - {mention})")
        return " + ".join(["0"] * (not frame.intercept) + terms) or "1"


def frame_lines(plan: Plan, frame: Frame, scope: Scope, names: Names) -> Iterator[str]:
    """`scope` has the table that R's `data` holds."""
    options, plain, shape = plan.options, Translator(scope), plan.method.shape
    if "where" in options:
        yield f"keep <- ({plain.code(options['where'].value)}) %in% TRUE"
    counts = f"zero_if_missing({plain.code(options['freq'].value)})" if "freq" in options else ""
    shaping = {name: options[name] for name in ("where", "freq") if name in options and not frame.batches}
    r = Translator(learning_scope(shaping, scope), counts, "keep" * ("where" in options))
    length = max(len(r.value(node)) for node in _columns(plan, frame))
    rows = "nrow(data)" if scope.data is not None and length == scope.data.rows else length
    yield f"d <- data.frame(row.names = seq_len({rows}))"
    yield from _response(plan, frame, r)
    wide = isinstance(plan.formula.response, List)
    for name, each in list(zip(names.predictors, frame.predictors, strict=True))[: -1 if wide else None]:
        yield f"d${name} <- {_variable(r, each, as_factor=not issubclass(shape, Regression))}"
    for name, each in zip(names.given, frame.extras.get("given", ()), strict=True):
        yield f"d${name} <- {_variable(r, each, as_factor=False)}"
    if frame.offsets:
        yield f"d$offset <- {' + '.join(r.code(each.node) for each in frame.offsets)}"
    for option, nodes in option_columns(options, scope).items():
        if option in _ROLES:
            yield f"d${_ROLES[option]} <- {r.code(nodes[0])}"
    if plan.formula.strata:
        yield f"d$stratum <- {_strata(r, plan.formula.strata)}"

    yield ""
    if "where" in options:
        yield "d <- d[keep, , drop = FALSE]"
    if frame.response or len(frame.predictors) == 2:
        yield "d <- d[complete.cases(d), , drop = FALSE]"
    elif others := [*names.given, *["stratum"] * bool(frame.strata), *["freq"] * bool(counts)]:
        yield f"d <- d[complete.cases(d[{strings(others)}]), ]"
    yield from (f"d <- d[d${name} > 0, ]" for name in ["weight"] * ("weights" in options) + ["trials"] * _totals(frame))
    yield from _reshaped(plan, frame, names)


def _totals(frame: Frame) -> bool:
    return frame.trials is not None


def _columns(plan: Plan, frame: Frame) -> Iterator[Node]:
    for node in nodes_of(plan, frame):
        several = node is plan.formula.response and (_totals(frame) or isinstance(node, List))
        yield from node.children if several else [node]


def _response(plan: Plan, frame: Frame, r: Translator) -> Iterator[str]:
    node, variable = plan.formula.response, frame.response
    if node is None or variable is None:
        return
    if _totals(frame):
        cases, other = map(r.code, node.children)
        yield f"d$y <- {cases}"
        yield f"d$trials <- {'d$y + ' * isinstance(node, Call)}{other}"
        return
    as_levels = issubclass(plan.method.shape, Crosstab | Choices)

    def code(each: Variable) -> str:
        if as_levels:
            return _variable(r, each, as_factor=True)
        if isinstance(each.column, Labels):
            return f"match({r.labels(each.node)}, {strings(each.levels)}) - 1"
        value = r.value(each.node)
        plain = not isinstance(value, Basis) and value.kind != "logical"
        return r.code(each.node) if plain else f"as.numeric({r.code(each.node)})"

    if isinstance(node, List):
        yield from (f"d$y__{k} <- {code(replace(variable, node=item))}" for k, item in enumerate(node.items, 1))
    else:
        yield f"d$y <- {code(variable)}"


def _variable(r: Translator, variable: Variable, as_factor: bool) -> str:
    """`as_factor` says whether 0 and 1 are levels."""
    if isinstance(variable.column, Labels):
        value = r.value(variable.node)
        if isinstance(value, Labels) and value.kind != "text" and value.levels == variable.levels:
            return r.code(variable.node)
        return literals.factor(r.labels(variable.node), variable.column)
    if as_factor and variable.kind is Kind.BINARY:
        return f"factor(as.numeric({r.code(variable.node)}), 0:1, labels = {strings(variable.levels)})"
    return r.code(variable.node)


def _strata(r: Translator, nodes: tuple[Node, ...]) -> str:
    factors = [
        r.factor(node) if len(as_labels(column(r.value(node), node)).levels) <= _LISTED else f"factor({r.labels(node)})"
        for node in nodes
    ]
    return factors[0] if len(factors) == 1 else "crossed(\n  " + ",\n  ".join(factors) + "\n)"


def _reshaped(plan: Plan, frame: Frame, names: Names) -> Iterator[str]:
    response, shape = plan.formula.response, plan.method.shape
    if "freq" in plan.options:
        yield "d <- written_out(d, d$freq)"
    if _totals(frame) and not issubclass(shape, Outcomes):
        yield comment("A row for each case.")
        yield "events <- sequence(d$trials) <= rep(d$y, d$trials)"
        yield "d <- written_out(d, d$trials)"
        yield f"d$y <- {'factor(events, levels = c(FALSE, TRUE))' if issubclass(shape, Crosstab) else '1 * events'}"
    if frame.offsets and not issubclass(shape, Outcomes) and "weights" not in plan.method.columns:
        yield "d$y <- d$y - d$offset"
    if isinstance(response, List):
        yield f"d <- long_form(d, {strings(names.predictors[-1:])}, {strings(frame.predictors[-1].levels)})"
    if names.within:
        cells = prod(len(frame.predictors[names.predictors.index(name)].levels) for name in names.within)
        yield f"d <- complete_subjects(d, {strings(names.within)}, cells = {cells})"
