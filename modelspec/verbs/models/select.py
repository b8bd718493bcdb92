"""`select`: choose among a model's terms, on the rows of the whole model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import count, pairwise
from math import log
from typing import Annotated, Any

import numpy as np

from modelspec.arrays import Floats
from modelspec.design.frame import Frame
from modelspec.design.grid import with_terms
from modelspec.errors import DataError, Source, SpecError
from modelspec.methods.least_squares import LinearFit
from modelspec.methods.models.model import Model
from modelspec.methods.options import choice
from modelspec.numerics.least_squares import triangle
from modelspec.numerics.subsets import Lack, Search, Squares, Subset, Without
from modelspec.planner.analysis import Analysis, analyse
from modelspec.planner.layouts import layout_of
from modelspec.planner.plan import Plan
from modelspec.planner.routing import Way
from modelspec.results.blocks import Table
from modelspec.syntax.nodes import Formula
from modelspec.syntax.parser import parse
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.models.fitted import SELECTED, Fitted, presence, subject

_CRITERIA = {"aic": "AIC", "bic": "BIC", "cp": "Mallows' Cp", "adj_r2": "adjusted R-squared"}
_SEARCHES = {"both": "stepwise", "forward": "forward", "backward": "backward", "all": "all subsets"}
Direction = Annotated[str, choice("Stepwise from the model, up from the intercept, down, or all subsets.", *_SEARCHES)]
Criterion = Annotated[str, choice("What is optimized; cp and adj_r2 are for least squares.", *_CRITERIA)]
_LISTED = 5  # of the best subsets
_MOST_NODES = {True: 300_000, False: 5_000}  # of the search, by whether subsets are solved from one triangle


@verb("select", "select m, search=both, by=aic", passes=None, gives_model=True, fits="model")
def select(request: Request, *, search: Direction = "both", by: Criterion = "aic") -> Analysis:
    """Chooses among a model's terms. Every candidate has the same rows, and keeps the margins of its interactions.
    The result is a model, whose p-values are optimistic."""
    fitted = subject(request)
    frame, models = fitted.frame, [model for _, model in fitted.models()]
    _check(models, by)
    space = _space(fitted, models, by)
    if search == "all":
        spent, most = count(), _MOST_NODES[space.without is not None]

        def spend() -> None:
            if next(spent) > most:
                raise DataError(f"The search is past its limit of {most:,} models.", "Use search=both, or fewer terms.")

        found = [each for each in space.best(_LISTED, spend) if each[0] or frame.intercept]
        kept, name, title = found[0][0], "subsets", "Best subsets"
        labels = [_right_side(frame, terms) for terms, _ in found]
    else:
        start = frozenset(() if search == "forward" else range(len(frame.terms)))
        found = space.stepwise(start, drop=search != "forward", add=search != "backward")
        kept, name, title = found[-1][0], "steps", "Steps"
        labels = ["(start)", *(_step(frame, before, after) for (before, _), (after, _) in pairwise(found))]
    scores = np.array([space.score(*lack) for _, lack in found])
    scores = 1 - scores if by == "adj_r2" else scores
    sizes = np.array([len(terms) for terms, _ in found])
    # A long list of terms goes last, where it cannot push the numbers out of sight.
    columns: dict[str, Any] = {"model": labels, "terms": sizes, by: np.where(np.isfinite(scores), scores, np.nan)}
    columns = columns if search != "all" else {by: columns[by], "terms": sizes, "model": labels}
    table = Table(
        name, columns, title, headers={"model": "", by: _CRITERIA[by]}, decimals={by: 4 if by == "adj_r2" else 2}
    )

    chosen = analyse(_plan(fitted.plan, kept), request.statement.text)
    own, dropped = chosen.output, [label for place, label in enumerate(frame.term_labels) if place not in kept]
    facts = {"Chosen": chosen.plan.formula.label, "Left out": ", ".join(dropped) or "nothing", **own.facts}
    notes = [SELECTED, *fitted.notes, *own.notes]
    if frame.strata:
        notes.append("One set of terms is chosen for all strata, by the criterion of their fits together.")
    why = f"{_SEARCHES[search]} search by {_CRITERIA[by]}"
    output = replace(own, blocks=(table, *own.blocks), notes=tuple(dict.fromkeys(notes)), why=why, facts=facts)
    return replace(chosen, output=output)


def _check(models: Sequence[Model], by: str) -> None:
    model = models[0]
    if not model.frame.terms:
        raise SpecError("This model has no terms to choose among.", "Give `select` the largest model to consider.")
    if any(each.dispersion == 0 for each in models):
        raise DataError("The fit is exact, so no criterion can weigh fit against size.", "Check the terms.")
    if np.isnan(model.log_likelihood) or model.kind == "robust":
        mend = "Select with the plain likelihood model, or compare a few candidates with `validate`."
        raise SpecError("`select` needs a likelihood, which a robust, quasi or penalized fit does not have.", mend)
    if by in ("cp", "adj_r2") and model.kind != "least_squares":
        raise SpecError(f"`by={by}` is for least squares.", "Use by=aic or by=bic.")


def _step(frame: Frame, before: Subset, after: Subset) -> str:
    (place,) = before ^ after
    return f"{'+' if place in after else '-'} {frame.term_labels[place]}"


def _right_side(frame: Frame, kept: Subset) -> str:
    labels = [frame.term_labels[place] for place in sorted(kept)] + [each.label for each in frame.offsets]
    return " + ".join(["0"] * (not frame.intercept) + labels) or "1"


def _space(fitted: Fitted, models: Sequence[Model], by: str) -> Search:
    """Strata add up, in misfit and in size."""
    frame, first = fitted.frame, models[0]
    sets, settled = [set(term) for term in frame.terms], _keeps_its_coding(frame)
    margins = [frozenset(other for other, inner in enumerate(sets) if inner < term) for term in sets]
    outcomes = len(frame.response.levels) - 1 if first.kind == "multinomial" and frame.response else 1
    widths = np.bincount(first.design.assign + 1)[1:] * outcomes if settled else np.full(len(sets), first.rank)
    quick = first.kind == "least_squares" and settled
    solve, without = _from_triangles(models, by) if quick else (cache(partial(_refitted, fitted, models, by)), None)

    def lack(kept: Subset) -> Lack:
        return solve(kept) if kept or frame.intercept else Lack(np.inf, 0)

    return Search(margins, (widths * len(models)).tolist(), lack, _score(models, by), without)


def _score(models: Sequence[Model], by: str) -> Callable[[float, float], float]:
    """The criterion; for adjusted R squared, 1 less that."""
    n = sum(model.observations for model in models)
    if by == "adj_r2":
        fits = [LinearFit.of(model.frame).fit for model in models]
        variance = sum(float(fit.rss[0] + fit.ess[0]) for fit in fits) / (n - len(models) * models[0].frame.intercept)
        return lambda rss, size: rss / (n - size) / variance
    penalty, constant = log(n) if by == "bic" else 2, -n * (by == "cp")
    return lambda misfit, size: misfit + penalty * size + constant


def _of_squares(models: Sequence[Model], by: str, found: Sequence[tuple[Any, Any]]) -> tuple[Any, Any]:
    """Misfit and size from each stratum's residual sum of squares and rank. The likelihood counts the variance too."""
    misfit = size = 0
    for whole, (rss, rank) in zip(models, found, strict=True):
        if by in ("aic", "bic"):
            misfit += whole.observations * np.log(rss / whole.deviance) - 2 * whole.log_likelihood
        else:
            misfit += rss / whole.dispersion if by == "cp" else rss
        size += rank + (by in ("aic", "bic"))
    return misfit, size


def _refitted(fitted: Fitted, models: Sequence[Model], by: str, kept: Subset) -> Lack:
    terms = [fitted.frame.terms[place] for place in sorted(kept)]
    refits = [fitted.refit(with_terms(model.frame, terms)) for model in models]
    if models[0].kind == "least_squares":
        return Lack(*_of_squares(models, by, [(each.deviance, each.rank) for each in refits]))
    return Lack(-2 * sum(each.log_likelihood for each in refits), sum(each.parameters for each in refits))


def _from_triangles(models: Sequence[Model], by: str) -> tuple[Callable[[Subset], Lack], Without]:
    squares, intercepts = [_squares(model) for model in models], len(models) * models[0].frame.intercept

    def solve(kept: Subset) -> Lack:
        misfit, size = _of_squares(models, by, [each.of(kept) for each in squares])
        return Lack(misfit, size + intercepts)

    def without(kept: Subset, terms: Sequence[int]) -> list[Lack]:
        misfit, size = _of_squares(models, by, [each.without(kept, terms) for each in squares])
        return list(map(Lack, misfit.tolist(), (size + intercepts).tolist()))

    return solve, without


def _keeps_its_coding(frame: Frame) -> bool:
    """Whether a term has the same columns in every subset. Without its margin, a factor is coded by what else is in."""
    terms = {frozenset(term) for term in frame.terms} | ({frozenset[int]()} if frame.intercept else set())
    return all(frozenset(term) - {v} in terms for term in frame.terms for v in term if frame.predictors[v].levels)


def _squares(model: Model) -> Squares:
    """The triangle is that of the fit's own centred cross-products, unless these have lost digits."""
    data, first = LinearFit.of(model.frame), int(model.frame.intercept)
    sums, aliased = data.fit.sums, bool(np.isnan(model.coefficients).any())
    gram: Floats = sums.centred[0] + (0 if first else sums.weight[0] * np.outer(sums.mean[0], sums.mean[0]))
    lengths = np.sqrt(gram.diagonal())
    if not aliased and np.linalg.eigvalsh(gram / lengths / lengths[:, None])[0] > 1e-5:
        r = np.linalg.cholesky(gram).T
    else:
        weights = model.prior_weights * (1 if model.frame.counts is None else model.frame.counts)
        centre = np.append(0, sums.mean[0]) if first else None
        r = triangle(model.design.matrix.beside(data.y), weights, centre).r[first:, first:]
        lengths = lengths + 1e-5 * np.sqrt(sums.weight[0]) * np.abs(sums.mean[0])  # a constant's rounding is no column
    scale = np.append(np.where(lengths[:-1] > 0, lengths[:-1], 1), 1)
    return Squares(r / scale, model.design.assign[first:], aliased)


def _plan(whole: Plan, kept: Subset) -> Plan:
    """The chosen model on the same rows. Its formula and options, run again, give that fit too."""
    frame, old = with_terms(whole.frame, [whole.frame.terms[place] for place in sorted(kept)]), whole.formula
    assert old.response
    bar = " | " + " + ".join(node.label for node in old.strata) if old.strata else ""
    parts = [f"{old.response.label} ~ {_right_side(whole.frame, kept)}{bar}"]
    gone = [
        each
        for each in whole.frame.predictors
        if each.label in frame.missing and not any(each is other for other in frame.predictors)
    ]
    if gone:
        earlier = [f"({whole.options['where'].value.label})"] if "where" in whole.options else []
        parts.append(f"where={' & '.join([*earlier, *map(presence, gone)])}")
    layout, route = layout_of(old, frame), whole.route
    if layout not in route.layout:  # groups alone would get another method
        route = next(each for each in whole.method.routes if layout in each.layout and each.when)
        parts += Way(whole.method, route).selection({})
    statement = parse(Source(", ".join(parts)), ())
    formula = statement.subjects[0]
    assert isinstance(formula, Formula)
    options = {**whole.options, **statement.options}
    return replace(whole, formula=formula, options=options, frame=frame, layout=layout, route=route)
