"""Evaluate an expression by walking its nodes. Nothing here, or anywhere, hands a spec to Python."""

import numpy as np

from modelspec.data.columns import Labels, Numbers
from modelspec.design import operators
from modelspec.design.functions import FUNCTIONS
from modelspec.design.functions.arithmetic import concatenate
from modelspec.design.functions.declare import Site
from modelspec.design.scope import Scope, Value, column, logical, numbers
from modelspec.errors import Error, SpecError, suggest
from modelspec.syntax.nodes import Call, Chain, Constant, Group, Keyword, List, Name, Node, Number, Text, Unary

_CONSTANTS = {"TRUE": 1.0, "FALSE": 0.0, "NA": np.nan}
_SPELLED_OTHERWISE = {"C": "factor", "as.factor": "factor", "ln": "log", "as.ordered": "ordered", "ceil": "ceiling"}


def evaluate(node: Node, scope: Scope) -> Value:
    try:
        if isinstance(node, Name):
            return scope.lookup(node)
        with np.errstate(all="ignore"):
            return _compute(node, scope)
    except Error as error:
        raise error.at(node.span) from None


def _compute(node: Node, scope: Scope) -> Value:
    match node:
        case Number():
            return Numbers(np.array([node.value]))
        case Text():
            return Labels(np.zeros(1, dtype=np.intp), (node.value,))
        case Constant():
            return Numbers(np.array([_CONSTANTS[node.label]]), "logical")
        case Group(inner=inner) | Keyword(value=inner):
            return evaluate(inner, scope)
        case List():
            return concatenate(*(column(evaluate(item, scope), item) for item in node.items))
        case Unary(operator="!"):
            return Numbers(1 - logical(evaluate(node.operand, scope), node.operand), "logical")
        case Unary():
            values = numbers(evaluate(node.operand, scope), node.operand)
            return Numbers(-values if node.operator == "-" else values)
        case Chain():
            value = evaluate(node.operands[0], scope)
            for operator, operand in node.steps:
                value = operators.apply(operator, value, evaluate(operand, scope), node.operands[0], operand)
            return value
        case Call() if node.name in FUNCTIONS:
            return FUNCTIONS[node.name].call(Site(scope, node), [evaluate(each, scope) for each in node.arguments])
        case Call():
            mend = suggest(_SPELLED_OTHERWISE.get(node.name, node.name.rpartition(".")[2]), FUNCTIONS)
            raise SpecError(f"There is no function {node.name}().", mend or "`help functions` lists them.")
    raise SpecError("A spec cannot stand here.", "Give a column or a value.")
