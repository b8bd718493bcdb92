"""R's algebra of terms: `a * b` is `a + b + a:b`."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from modelspec import limits
from modelspec.errors import SpecError
from modelspec.syntax.nodes import Call, Chain, Group, Name, Node, Number, Unary
from modelspec.values import frozen

Term = tuple[int, ...]  # positions among the variables


@frozen
class Terms:
    variables: tuple[Node, ...]  # by first appearance
    terms: tuple[Term, ...]  # by degree, then as written
    intercept: bool
    offsets: tuple[Node, ...]


def expand(node: Node, dot: tuple[str, ...] = ()) -> Terms:
    """Expand a formula's right side. `dot` lists the columns that `.` stands for."""
    algebra = _Algebra(dot)
    sets = sorted(algebra.read(node), key=int.bit_count)
    present = reduce(or_, sets, 0)
    used = [bit for bit in range(len(algebra.nodes)) if present >> bit & 1]
    return Terms(
        tuple(algebra.nodes[bit] for bit in used),
        tuple(tuple(place for place, bit in enumerate(used) if term >> bit & 1) for term in sets),
        algebra.intercept,
        tuple(algebra.offsets.values()),
    )


class _Algebra:
    """A term is a set of variables, held as the bits of an integer."""

    def __init__(self, dot: tuple[str, ...]) -> None:
        self.dot = dot
        self.bits: dict[str, int] = {}
        self.nodes: list[Node] = []
        self.offsets: dict[str, Node] = {}
        self.intercept = True

    def read(self, node: Node, adding: bool = True) -> list[int]:
        match node:
            case Number(value=0 | 1):
                self.intercept = adding == bool(node.value)
                return []
            case Name(name="."):
                limits.TERMS.check(len(self.dot), node.span)
                return [self.variable(Name(node.span, name)) for name in self.dot]
            case Call(name="offset"):
                self.offsets[node.label] = node
                return []
            case Group(inner=Chain(operators=("|", *_))):
                mend = "Use id=g for repeated measures, or se=cluster(g) for clustered rows."
                raise SpecError("This is a random effect, and mixed models are not fitted.", mend, node.span)
            case Group():
                return self.read(node.inner, adding)
            case Unary(operator="+"):
                return self.read(node.operand, adding)
            case Unary(operator="-"):
                self.read(node.operand, not adding)
                return []
            case Chain(operators=("^",)):
                return self.power(node, adding)
            case Chain() if set(node.operators) <= {"+", "-", "*", "/", ":", "%in%"}:
                return self.chain(node, adding)
            case Number():
                mend = "Arithmetic goes inside I(), as in I(2 * x)."
                raise SpecError("The only numbers among terms are 1 and 0: an intercept, or none.", mend, node.span)
        return [self.variable(node)]

    def variable(self, node: Node) -> int:
        if node.label not in self.bits:
            self.bits[node.label] = 1 << len(self.nodes)
            self.nodes.append(node)
        return self.bits[node.label]

    def chain(self, node: Chain, adding: bool) -> list[int]:
        left = self.read(node.operands[0], adding)
        for operator, operand in node.steps:
            if operator not in "+-" and (constant := _constant(node.operands[0], operand)):
                mend = "Add it as a term of its own. Arithmetic goes inside I(), as in I(1 / x)."
                raise SpecError(f"`{constant.label}` cannot be crossed with a term.", mend, constant.span)
            right = self.read(operand, adding != (operator == "-"))
            match operator:
                case "+":
                    left = _distinct(left + right)
                case "-":
                    removed = set(right)
                    left = [term for term in left if term not in removed]
                case ":":
                    left = _cross(left, right)
                case "*":
                    left = _distinct(left + right + _cross(left, right))
                case "/":
                    left = _distinct(left + _cross([reduce(or_, left, 0)], right))
                case _:
                    left = _cross(left, [reduce(or_, right, 0)])
        return left

    def power(self, node: Chain, adding: bool) -> list[int]:
        base, exponent = node.operands
        terms = self.read(base, adding)
        if len(terms) < 2 or not (isinstance(exponent, Number) and exponent.value >= 1 and exponent.value % 1 == 0):
            degree = exponent.label if isinstance(exponent, Number) and exponent.value % 1 == 0 else "2"
            raise SpecError(
                "Among terms, ^ crosses a sum with itself, as in (a + b + c)^2: it does not raise to a power.",
                f"Write I({node.label}) for the power, or poly({base.label}, {degree}) for a polynomial.",
                node.span,
            )
        crossed = terms
        for _ in range(min(int(exponent.value), len(terms)) - 1):
            crossed = _cross(terms, crossed)
        return crossed


def _constant(*nodes: Node) -> Node | None:
    return next((n for n in nodes if isinstance(n, Number) or (isinstance(n, Call) and n.name == "offset")), None)


def _cross(left: list[int], right: list[int]) -> list[int]:
    crossed: list[int] = []
    for term in left:
        crossed = _distinct(crossed + [term | other for other in right])
    return crossed


def _distinct(terms: Iterable[int]) -> list[int]:
    distinct = list(dict.fromkeys(terms))
    limits.TERMS.check(len(distinct))
    return distinct
