"""`test`: Wald tests of hypotheses about a model's coefficients."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from modelspec.arrays import Floats
from modelspec.data.columns import Numbers
from modelspec.design.coding import design_of
from modelspec.design.evaluate import evaluate
from modelspec.design.frame import Frame
from modelspec.design.scope import Scope, numbers
from modelspec.errors import DataError, SpecError, listing, suggest
from modelspec.methods.findings import Findings
from modelspec.methods.models.model import Model
from modelspec.methods.models.prediction import Estimates, delta, estimable, joined
from modelspec.methods.models.restrictions import require_errors, wald_test
from modelspec.methods.options import Alternative, Option
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import Call, Chain, Group, Keyword, Name, Node, Number, Unary, items, quote
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.models.fitted import Fitted, OwnLevel, subject, symbol_of, wald_columns

Hypotheses = Annotated[
    tuple[Node, ...],
    Option(
        "Equations in the coefficients' names. A term's name stands for each of its coefficients.",
        lambda node, scope: items(node),
        ("[x == 0, z == 2 * w]",),
    ),
]


class Equation(NamedTuple):
    """quantity == null, with each coefficient renamed by its place."""

    label: str
    quantity: Node
    null: float
    places: list[int]


@verb("test", "test m, hypothesis=[x == 0, z == 2 * w]", passes=None, fits="model")
def test(
    request: Request, *, hypothesis: Hypotheses = (), ci: OwnLevel = None, alternative: Alternative = "two_sided"
) -> Output:
    """Tests equations in a model's coefficients, each alone and all together, with the model's own standard errors.
    One that is not linear is tested by the delta method."""
    fitted = subject(request)
    names, level = _names(fitted), ci or fitted.plan.level
    if not hypothesis:
        raise SpecError("`test` needs a hypothesis.", f"Add hypothesis=[{quote(names[-1])} == 0], for example.")
    scope = Scope(None, request.workspace.parameters)
    equations = [each for node in hypothesis for each in _equations(node, names, fitted.first, scope)]
    nulls = np.array([each.null for each in equations])

    def work(model: Model) -> Findings:
        require_errors(model)
        _check_estimated(model, names, equations, stratified=fitted.frame.strata is not None)
        found = joined([_estimate(model, each, scope) for each in equations])
        columns = wald_columns(model, found.value, found.se, level, alternative, nulls)
        shown = {"term": [each.label for each in equations], **({"null": nulls} if nulls.any() else {}), **columns}
        symbol = symbol_of(model)
        each = Table("estimates", shown, "Each hypothesis", symbol, shown=tuple(name for name in shown if name != "df"))
        joint, notes = _joint(model, Estimates(found.value - nulls, found.spread))
        return Findings([each, joint], notes)

    return fitted.report(request, "Wald test of hypotheses", work, level, alternative)


def _names(fitted: Fitted) -> Sequence[str]:
    if fitted.first.outcomes is None:
        return fitted.first.design.names
    estimates = fitted.analysis.output.table("estimates")
    assert estimates
    return list(estimates.columns["term"][: len(fitted.first.coefficients)])


def check_names(hypothesis: Sequence[Node], frame: Frame, scope: Scope) -> None:
    """The faults that show without a fit, in a model with one coefficient for each column."""
    names = design_of(frame).names
    for left, right in map(_sides, hypothesis):
        for side in [right] if left.label in frame.term_labels else [right, left]:
            _renamed(side, names, [], scope)


def _sides(node: Node) -> tuple[Node, Node]:
    if isinstance(node, Chain) and node.operators == ("==",):
        return node.operands[0], node.operands[1]
    if isinstance(node, Chain) and node.operators[0] in ("<", ">", "<=", ">=", "!=", "&", "|"):
        mend = "Write it with ==, list several in [ ], and add alternative=greater or less for one side."
        raise SpecError("A hypothesis is an equation.", mend, node.span)
    return node, Number(node.span, 0)


def _equations(node: Node, names: Sequence[str], model: Model, scope: Scope) -> list[Equation]:
    left, right = _sides(node)
    lefts = [left]
    if left.label not in names and left.label in model.frame.term_labels:
        own = model.places[:, model.design.assign == model.frame.term_labels.index(left.label)].ravel()
        lefts = [Name(left.span, names[place]) for place in own.tolist()]
    return [_equation(each, right, names, scope) for each in lefts]


def _equation(left: Node, right: Node, names: Sequence[str], scope: Scope) -> Equation:
    places: list[int] = []
    second = _renamed(right, names, places, scope)
    is_constant = not places
    first = _renamed(left, names, places, scope)
    if not places:
        raise SpecError("This names no coefficient.", f"They are {listing(names, most=30)}.", left.span)
    label = left.name if isinstance(left, Name) else left.label
    if is_constant:
        return Equation(label, first, _value(second, scope), places)
    taken = f"({right.label})" if isinstance(right, Chain) and right.operators[0] in "+-" else right.label
    return Equation(f"{label} - {taken}", Chain(left.span, (first, second), ("-",)), 0, places)


def _renamed(node: Node, names: Sequence[str], places: list[int], scope: Scope) -> Node:
    """A coefficient may be named as the results print it, such as log(x) or x:gB, which reads as an expression."""
    spellings = (node.label, node.name) if isinstance(node, Name) else (node.label,)
    if name := next((each for each in spellings if each in names), None):
        if names.count(name) > 1:
            raise SpecError(f"Two coefficients are called `{name}`.", "Rename a column with `let`.", node.span)
        places.append(names.index(name))
        return Name(node.span, f" {places[-1]}")

    def again(child: Node) -> Node:
        return _renamed(child, names, places, scope)

    match node:
        case Name() if node.name in scope.parameters or node.name == "pi":
            return node
        case Name() | Chain(operators=(":", *_)):
            mend = suggest(spellings[-1], names, "They are") + " A name that is not plain goes in backticks."
            raise SpecError(f"The model has no coefficient `{spellings[-1]}`.", mend, node.span)
        case Chain():
            return replace(node, operands=tuple(map(again, node.operands)))
        case Call():
            return replace(node, arguments=tuple(map(again, node.arguments)))
        case Unary():
            return replace(node, operand=again(node.operand))
        case Group():
            return replace(node, inner=again(node.inner))
        case Keyword():
            return replace(node, value=again(node.value))
    return node


def _value(node: Node, scope: Scope) -> float:
    if len(values := numbers(evaluate(node, scope), node)) != 1:
        raise SpecError("Each side of a hypothesis is one number.", "List several equations in [ ].", node.span)
    return float(values[0])


def _check_estimated(model: Model, names: Sequence[str], equations: Sequence[Equation], stratified: bool) -> None:
    places = sorted({place for each in equations for place in each.places})
    known = ~np.isnan(model.coefficients[places])
    if model.infinite is not None:
        known &= ~model.infinite[places]
    if stratified and model.outcomes is None:  # without its reference level, a coefficient would mean something else
        known &= estimable(model)(np.eye(len(names))[places])
    if not known.all():
        mend = "It is aliased, infinite or measured from an absent level. `means` gives the contrasts that remain."
        raise DataError(f"`{names[places[int(known.argmin())]]}` is not estimated.", mend)


def _estimate(model: Model, equation: Equation, scope: Scope) -> Estimates:
    def at(coefficients: Floats) -> Floats:
        named = {f" {place}": Numbers(coefficients[place : place + 1]) for place in equation.places}
        return np.array([_value(equation.quantity, Scope(None, {**scope.parameters, **named}))])

    found = delta(model, at)
    if not np.isfinite(found.value + found.se - equation.null).all():
        cause = f"`{equation.label}` is undefined at the estimates, or does not vary with them."
        raise DataError(cause, "Write a smooth function of the coefficients.", equation.quantity.span)
    return found


def _joint(model: Model, gaps: Estimates) -> tuple[Table, list[str]]:
    statistic, rank = gaps.chi_squared()
    notes = []
    if rank < len(gaps.value):
        scaled, z = gaps.spread / gaps.se[:, None], gaps.value / gaps.se
        if np.abs(scaled @ np.linalg.lstsq(scaled, z, 1e-7)[0] - z).max() > 1e-6 * (1 + np.abs(z).max()):
            cause = "The hypotheses contradict each other, or are more than the clusters can bear."
            raise DataError(cause, "Test fewer of them together.")
        notes.append(f"Some hypotheses follow from the others, so the joint test has {rank} df.")
    columns, symbol = wald_test(model, np.array([statistic]), np.array([float(rank)]))
    df = "{df} and {df2}" if symbol == "F" else "{df}"
    line = f"Joint test: {symbol} = {{statistic}} on {df} DF,  p-value: {{p}}"
    return Table("tests", {"term": ["joint"], **columns}, "Joint test", symbol, lines=(line,), two_sided=True), notes
