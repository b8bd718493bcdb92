"""`boot=`, applied to a method from outside."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from modelspec import limits
from modelspec.design.frame import Frame
from modelspec.design.scope import Scope
from modelspec.methods.declare import Method
from modelspec.methods.findings import Findings
from modelspec.methods.options import Alternative, Level, Option, argument, arguments, integer, parameters_of, pick
from modelspec.numerics import resampling
from modelspec.numerics.covariance import Covariance
from modelspec.numerics.tails import Side
from modelspec.results.blocks import VOCABULARY
from modelspec.syntax.nodes import Keyword, Node


@dataclass(frozen=True)
class Resampling:
    kind: str
    draws: int
    level: float
    side: Side


def _parse(node: Node, scope: Scope) -> tuple[str, int]:
    kind, draws = pick(node, scope, ("percentile", "none")), argument(node)
    return kind, 0 if draws is None else integer(19, limits.DRAWS)(draws, scope)


Boot = Annotated[tuple[str, int], Option("A bootstrap interval and p-value.", _parse, ("none", "percentile(199)"))]


def _resampling(
    method: Method, *, boot: Boot = ("percentile", 0), ci: Level = 0.95, alternative: Alternative = "two_sided"
) -> Resampling | None:
    return Resampling(boot[0], boot[1] or method.boot, ci, alternative) if boot[0] != "none" else None


OPTIONS = parameters_of(_resampling)


def owns(option: str, word: str | None) -> bool:
    """Whether an option is for resampling alone, and hidden from the method."""
    return option == "boot"


def takes(method: Method, option: str, word: str | None) -> bool | None:
    """Whether resampling lets this method take an option; None leaves it to the method."""
    return True if method.boot and option in OPTIONS else None


def settle(
    method: Method, given: Mapping[str, Keyword], defaults: Mapping[str, Keyword], scope: Scope
) -> Resampling | None:
    return _resampling(method, **arguments(OPTIONS, given, defaults, scope)) if method.boot else None


def apply(
    how: Resampling, findings: Findings, frame: Frame, random: Callable[[str], np.random.Generator], *run: object
) -> Findings:
    """Give one stratum's estimates their bootstrap standard errors, intervals and p-values."""
    table, n = findings.table("estimates"), int(frame.cases()[0])
    assert table is not None and findings.resampler
    statistic = findings.resampler(random("resampler"))
    replicates = resampling.replicate(resampling.cases(n, random("draws")), statistic, how.draws, n)
    columns = {**table.columns, **resampling.percentile(replicates, how.level, how.side)}
    columns = {name: columns[name] for name in VOCABULARY if name in columns} | columns
    model = findings.model
    if model:
        model = replace(model, covariance=Covariance.of(np.atleast_2d(np.cov(replicates, rowvar=False))))
    return replace(
        findings,
        tables=[replace(each, columns=columns) if each is table else each for each in findings.tables],
        facts={**findings.facts, "Intervals": f"percentile bootstrap, {how.draws:,} resamples of rows"},
        model=model,
    )
