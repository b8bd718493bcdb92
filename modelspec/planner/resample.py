"""`boot=` and `test=permutation`, applied to any method from outside."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from modelspec import limits
from modelspec.design.frame import Frame
from modelspec.design.scope import Scope
from modelspec.errors import Span, SpecError
from modelspec.methods.declare import Method
from modelspec.methods.findings import Findings
from modelspec.methods.options import (
    Alternative,
    Level,
    Option,
    argument,
    arguments,
    integer,
    parameters_of,
    pick,
    refuse_argument,
    spelled,
)
from modelspec.numerics.tails import Side
from modelspec.planner.resampled import bootstrap, permutation
from modelspec.planner.resampled.trial import Trial
from modelspec.syntax.nodes import Keyword, Node
from modelspec.values import frozen

DRAWS = 9999


@frozen
class Resampling:
    kind: str  # of bootstrap, or "none"
    draws: int
    level: float
    side: Side
    permutations: int = 0
    typed: Mapping[str, Span] | None = None  # the spec's own options; one from `set` holds only where it can


def _draws(node: Node, scope: Scope) -> int:
    return 0 if (draws := argument(node)) is None else integer(19, limits.DRAWS)(draws, scope)


def _boot(node: Node, scope: Scope) -> tuple[str, int]:
    if (kind := pick(node, scope, (*bootstrap.KINDS, "none"))) == "none":
        refuse_argument(node)
    return kind, _draws(node, scope)


def _test(node: Node, scope: Scope) -> int:
    pick(node, scope, ["permutation"])
    return _draws(node, scope) or DRAWS


Boot = Annotated[
    tuple[str, int] | None,
    Option(
        "A bootstrap interval and p-value for each estimate, from 9,999 draws unless given, as in bca(1999).",
        _boot,
        ("none", "t", "bca", "wild", "winsorized", "percentile"),
    ),
]
Permutations = Annotated[
    int,
    Option("A permutation test, enumerated where that takes no more than the draws.", _test, ("permutation(9999)",)),
]


def _resampling(
    method: Method,
    *,
    boot: Boot = None,
    test: Permutations = 0,
    ci: Level = 0.95,
    alternative: Alternative = "two_sided",
) -> Resampling | None:
    kind, draws = boot or ("percentile" if method.boot else "none", 0)
    return Resampling(kind, draws or method.boot or DRAWS, ci, alternative, test) if kind != "none" or test else None


OPTIONS = parameters_of(_resampling)


def owns(option: str, word: str | None) -> bool:
    """Whether an option is for resampling alone, and hidden from the method."""
    return option == "boot" or (option == "test" and word == "permutation")


def takes(method: Method, option: str, word: str | None) -> bool | None:
    """Whether resampling lets this method take an option; None leaves it to the method."""
    return True if owns(option, word) or (method.boot and option in ("ci", "alternative")) else None


def settle(
    method: Method, given: Mapping[str, Keyword], defaults: Mapping[str, Keyword], scope: Scope
) -> Resampling | None:
    if not method.boot and not {"boot", "test"} & {*given, *defaults}:
        return None
    if "test" in given and (spelled(given["test"].value, scope) or "").casefold() != "permutation":
        given, defaults = ({name: each[name] for name in each if name != "test"} for each in (given, defaults))
    how = _resampling(method, **arguments(OPTIONS, given, defaults, scope))
    if method.boot and (how is None or how.kind == "none"):
        # These options were let in for the bootstrap's sake. A permutation test still has a side.
        for name in ("ci",) if how else ("ci", "alternative"):
            if name in given:
                cause = f"`{name}=` does not apply: with boot=none this method gives no intervals."
                raise SpecError(cause, f"Remove `{name}=`, or boot=none.").at(given[name].span)
    return how and replace(how, typed={name: keyword.span for name, keyword in given.items()})


def apply(
    how: Resampling,
    findings: Findings,
    frame: Frame,
    random: Callable[[str], np.random.Generator],
    method: Method,
    settled: Mapping[str, Any],
) -> Findings:
    """Resample one stratum, in which `method` with the arguments `settled` found these findings."""
    trial = Trial(method, settled, frame, findings, random)

    def attempt(option: str, work: Callable[[], Findings]) -> Findings:
        try:
            return work()
        except SpecError as error:
            if how.typed and option in how.typed:
                raise error.at(how.typed[option]) from None
            return replace(findings, notes=[*findings.notes, f"`{option}=` is not applied. {error.cause}"])

    if how.kind != "none":
        findings = attempt("boot", lambda: bootstrap.apply(trial, how.kind, how.draws, how.level, how.side))
    if how.permutations:
        findings = attempt("test", lambda: permutation.apply(trial, findings, how.permutations, how.side))
    return findings
