"""`power`: solve for the sample size, the effect, the power or alpha; or size a sample for a margin of error."""

from itertools import product
from math import exp, log, prod
from typing import Annotated

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats
from modelspec.design.scope import Scope
from modelspec.errors import SpecError, listing
from modelspec.methods.options import (
    Alternative,
    Level,
    Option,
    Parse,
    argument,
    integer,
    number,
    pick,
    refuse_argument,
)
from modelspec.numerics.power import DESIGNS, Design, reach, size_for_margin
from modelspec.numerics.tails import Side
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import Node, items
from modelspec.verbs.declare import Request, verb

_SIZED = {"anova": ("number of groups", 2), "chisq": ("degrees of freedom", 1), "regression": ("number of slopes", 1)}
_MOST_N = 1e12
_COMBINATIONS = limits.Limit(10_000, "combinations of values")

Values = tuple[float, ...] | None


def _each(parse: Parse) -> Parse:
    """One value, or a list of them."""
    return lambda node, scope: tuple([parse(item, scope) for item in items(node) or [node]])


Size = Annotated[Values, Option("The sample size: of each group, where there are groups.", _each(number(0)), ("30",))]
Effect = Annotated[Values, Option("Cohen's effect size: d, f, h, r, w or f2.", _each(number()), ("0.5",))]
Power = Annotated[Values, Option("The chance of finding the effect.", _each(number(0, 1)), ("0.8",))]
Alpha = Annotated[Values, Option("The test's level; 0.05 unless it is solved for.", _each(number(0, 1)), ("0.01",))]
Margin = Annotated[Values, Option("The margin of error to size a sample for.", _each(number(0)), ("0.03",))]
Expected = Annotated[float, Option("With margin=, the proportion expected; 0.5 is safest.", number(0, 1), ("0.2",))]
Sigma = Annotated[float, Option("With margin=, the SD of one case or difference.", number(0), ("15",))]
Population = Annotated[float, Option("With margin=, the size of a finite population.", number(1), ("5000",))]


@verb("power", "power two_sample, effect=0.5, power=0.8", subjects=(1, 1), fits="nothing")
def power(
    request: Request,
    *,
    n: Size = None,
    effect: Effect = None,
    power: Power = None,
    alpha: Alpha = None,
    alternative: Alternative = "two_sided",
    margin: Margin = None,
    ci: Level = 0.95,
    p: Expected = 0.5,
    sigma: Sigma = 1.0,
    population: Population = np.inf,
) -> Output:
    """Solves for the one of n, effect, power and alpha that is left out; lists give a row for each combination.

    The designs are one_sample, paired, two_sample, anova(k), proportion, two_proportions, correlation, chisq(df) and
    regression(u). With margin=, gives the n for that margin of error.
    """
    name, design = design_of(request.subjects[0], Scope(None, request.workspace.parameters))
    given = request.statement.options
    if margin and ("margin" in given or not given.keys() & {"n", "effect", "power"}):
        _refuse(request, ("n", "effect", "power"), "does not go with margin=, which sizes an interval and not a test")
        if "alpha" in given:
            _refuse(request, ("ci",), "and alpha= choose the same thing")
            if alpha is None or len(alpha) > 1:
                raise SpecError("With margin=, alpha is one value.", "Give one.", given["alpha"].span)
            ci = 1 - alpha[0]
        return _for_margin(request, name, design, np.array(margin), ci, alternative, p, sigma, population)

    _refuse(request, ("ci", "p", "sigma", "population"), "goes with margin= alone; a test takes effect= and alpha=")
    if not design.signed and alternative != "two_sided":
        _refuse(request, ("alternative",), f"does not apply to {design.title}, which has no direction")
        alternative = "two_sided"
    known = {"n": n, "effect": effect, "power": power, "alpha": alpha}
    unknown = _unknown(request, known)
    values = {key: each or (0.05,) for key, each in known.items() if key != unknown}
    _COMBINATIONS.check(prod(map(len, values.values())))
    rows = [dict(zip(values, row, strict=True)) for row in product(*values.values())]
    for row in rows:
        _check(request, design, row, alternative)
        row[unknown] = _solve(design, alternative, **row)
    return _for_test(request, design, rows, unknown, alternative)


def design_of(node: Node, scope: Scope) -> tuple[str, Design]:
    """The name and the design that `two_sample` or `anova(4)` stands for."""
    name = pick(node, scope, DESIGNS)
    if name not in _SIZED:
        refuse_argument(node)
        return name, DESIGNS[name]()
    what, least = _SIZED[name]
    if (size := argument(node)) is None:
        raise SpecError(f"`{name}` needs its {what}.", f"Write {name}(3), for instance.", node.span)
    return name, DESIGNS[name](integer(least, 1_000_000)(size, scope))


def _refuse(request: Request, names: tuple[str, ...], why: str) -> None:
    for name in names:
        if keyword := request.statement.options.get(name):
            raise SpecError(f"`{name}=` {why}.", "Remove it.", keyword.span)


def _unknown(request: Request, known: dict[str, Values]) -> str:
    absent = [name for name, values in known.items() if values is None and name != "alpha"]
    if len(absent) > 1:
        cause = f"`power` solves for one unknown, and {listing(absent)} are left out."
        raise SpecError(cause, "Give two of n=, effect= and power=, or all three to solve for alpha.")
    # A default from `set` gives way, alpha's first.
    if found := absent or [name for name in reversed(known) if name not in request.statement.options]:
        return found[0]
    raise SpecError("n, effect, power and alpha are all given.", "Leave out the one to solve for.")


def _check(request: Request, design: Design, row: dict[str, float], side: Side) -> None:
    def fault(name: str, cause: str, mend: str) -> SpecError:
        keyword = request.statement.options.get(name)
        return SpecError(cause, mend, keyword.span if keyword else None)

    if not design.least <= row.get("n", design.least) <= _MOST_N:
        cause = f"n = {row['n']:g} is out of range for {design.title}."
        raise fault("n", cause, f"Give from {design.least:g} to {_MOST_N:g} {design.unit}.")
    effect = row.get("effect", np.nan)
    if abs(effect) >= design.largest or (effect < 0 and not design.signed):
        within = f"between {-design.largest:.4g} and {design.largest:.4g}" if design.signed else "from 0"
        raise fault("effect", f"{effect:g} is out of range: the effect is {design.effect}.", f"Give one {within}.")
    if row.get("power", np.nan) <= row.get("alpha", np.nan):
        raise fault("power", "Even with no effect the power is alpha.", f"Ask for a power above {row['alpha']:g}.")
    if "n" not in row and effect == 0:
        raise fault("effect", "No sample is large enough to find an effect of 0.", "Give the least that would matter.")
    if "n" not in row and side != "two_sided" and (effect > 0) != (side == "greater"):
        cause = f"alternative={side} looks for an effect of the other sign, so no n gives it power."
        raise fault("effect", cause, "Change the effect's sign, or the alternative.")


def _solve(
    design: Design, side: Side, n: float = np.nan, effect: float = np.nan, power: float = np.nan, alpha: float = np.nan
) -> float:
    """For the one that is NaN."""
    if power != power:
        return float(design.power(n, effect, alpha, side))
    if n != n:
        found = reach(lambda n: design.power(n, effect, alpha, side), power, design.least, 16 * design.least, _MOST_N)
        cause, mend = f"No n up to {_MOST_N:g} reaches this power.", "Give a larger effect."
    elif effect != effect:
        sign, most = -1 if side == "less" else 1, min(design.largest * (1 - 1e-15), 1e6)
        found = sign * reach(lambda size: design.power(n, sign * size, alpha, side), power, 0, 0.25, most)
        cause, mend = f"No effect gives this power with n = {n:g}.", "Give a larger n."
        found = found or np.nan
    else:
        # Alpha may be tiny, so the search is over its logarithm.
        least, most = log(1e-100), log(1 - 1e-9)
        found = reach(lambda x: design.power(n, effect, exp(x), side), power, least, most, most)
        cause, mend = "No alpha from 1e-100 to 1 gives this power.", "Change n or the effect."
        found = np.nan if found == least else exp(found)
    if found != found:
        raise SpecError(cause, mend)
    return found


def _rounded(n: Floats, design: Design) -> dict[str, Floats]:
    whole = np.ceil(n * (1 - 1e-12))
    return {"n": n, "n_rounded": whole, **({"n_total": whole * design.groups} if design.groups > 1 else {})}


_HEADERS = {"n_rounded": "rounded up", "n_total": "in all", "power_rounded": "power then", "level": "confidence"}


def _for_test(request: Request, design: Design, rows: list[dict[str, float]], unknown: str, side: Side) -> Output:
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    notes = []
    if unknown == "n":
        columns |= _rounded(columns["n"], design)
        columns["power_rounded"] = design.power(columns["n_rounded"], columns["effect"], columns["alpha"], side)
        if (columns["n"] == design.least).any():
            notes.append(f"The least n that the test allows, {design.least:g}, already has more power than asked.")
    elif side != "two_sided" and ((columns["effect"] > 0) != (side == "greater"))[columns["effect"] != 0].any():
        notes.append(f"alternative={side} looks for an effect of the other sign, so the power is below alpha.")
    facts = {"Effect": design.effect, "n": design.unit}
    if design.signed:
        facts["Test"] = "two-sided" if side == "two_sided" else f"one-sided, for an effect {side} than 0"
    table = Table("power", columns, f"Solved for {unknown}", headers=_HEADERS)
    title = f"Power of {design.title}"
    return Output(request.statement.text, "power", title, (table,), tuple(notes), facts=facts, alternative=side)


def _for_margin(
    request: Request,
    name: str,
    design: Design,
    margin: Floats,
    level: float,
    side: Side,
    p: float,
    sigma: float,
    population: float,
) -> Output:
    if name in ("proportion", "two_proportions"):
        _refuse(request, ("sigma",), "does not apply to a proportion, whose spread follows from p=")
        if (largest := margin.max()) >= 1:
            raise SpecError("A proportion's margin is below 1.", f"Write {largest / 100:g} for {largest:g} points.")
        variance, assumed = p * (1 - p), {"proportion": p}
    elif name in ("one_sample", "paired", "two_sample"):
        _refuse(request, ("p",), "applies to proportions; a mean takes sigma=")
        variance, assumed = sigma * sigma, {"sigma": sigma}
    else:
        mend = "It serves one_sample, paired, two_sample, proportion and two_proportions."
        raise SpecError(f"`margin=` does not apply to {design.title}.", mend, request.subjects[0].span)
    assumed |= {"level": level} | ({"population": population} if population < np.inf else {})
    n = size_for_margin(margin, variance * design.groups, level, side, population)
    if not (n <= _MOST_N).all():
        raise SpecError(f"No n up to {_MOST_N:g} reaches this margin.", "Give a larger margin.")
    columns = {"margin": margin, **{key: np.full(len(n), each) for key, each in assumed.items()}, **_rounded(n, design)}
    reaches = "each side of" if side == "two_sided" else "one side of"
    facts = {"Margin": f"how far a z interval reaches on {reaches} the estimate", "n": design.unit}
    table = Table("power", columns, "Solved for n", headers=_HEADERS)
    title = "Sample size for a margin of error"
    return Output(request.statement.text, "power", title, (table,), facts=facts, level=level, alternative=side)
