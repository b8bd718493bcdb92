"""`means` and `slopes`: a model averaged over its reference grid, and the pairwise differences (Searle, Lenth)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Annotated, Any

import numpy as np

from modelspec.arrays import Floats
from modelspec.data.columns import Column, Numbers
from modelspec.design import grid
from modelspec.design.frame import Frame
from modelspec.errors import Span, SpecError, listing
from modelspec.methods import prediction
from modelspec.methods.findings import Findings
from modelspec.methods.model import Model
from modelspec.methods.options import choice
from modelspec.methods.pairwise import MOST_GROUPS, all_pairs, left_out_note
from modelspec.methods.posthoc import adjusted
from modelspec.methods.prediction import NOT_ESTIMABLE, Estimates, averaged_rows, joined, linear
from modelspec.numerics.tails import wald
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import Name, Node, Number
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.fitted import OwnLevel
from modelspec.verbs.focus import At, Axis, axis, column_name, combinations, focus, input_of, labels_of, settings

_ADJUSTMENTS = {
    "tukey": "Tukey",
    "scheffe": "Scheffe",
    "holm": "Holm; Bonferroni intervals",
    "bonferroni": "Bonferroni",
    "bh": "Benjamini-Hochberg; Bonferroni intervals",
    "none": "not adjusted",
}
Posthoc = Annotated[str | None, choice("The adjustment of pairwise differences; Tukey's by default.", *_ADJUSTMENTS)]
_RATIOS = {"log": "Ratios", "logit": "Odds ratios"}
# Strata hold their covariates at different means, so a test across them would compare unlike things.
_UNCOMPARED = Table("across", {"term": ["none"]})


@dataclass(frozen=True)
class Cells:
    """The rows of a result: every combination of `compared`, within every combination of `within`."""

    compared: Sequence[Axis]
    within: Sequence[Axis]
    others: Mapping[str, Column]
    outcomes: Sequence[str] = ()  # vary slowest

    @classmethod
    def of(cls, model: Model, compared: Sequence[Node], within: Sequence[Node], at: grid.Settings) -> "Cells":
        reference = {**grid.reference(model.frame), **at}
        first, second = ([axis(node, model.frame, reference) for node in nodes] for nodes in (compared, within))
        others = {name: each for name, each in reference.items() if all(name != a.name for a in (*first, *second))}
        return cls(
            first, second, others, model.frame.response.levels if model.outcomes and model.frame.response else ()
        )

    @property
    def focal(self) -> dict[str, Column]:
        return {each.name: each.values for each in (*self.compared, *self.within)}

    @property
    def terms(self) -> list[str]:
        return [", ".join(labels) or "overall" for labels in combinations(self.compared)]

    def labels(self, terms: Sequence[str]) -> dict[str, Any]:
        """The label columns of a table with these terms in each family."""
        families = [(*labels, outcome) for outcome in self.outcomes or [""] for labels in combinations(self.within)]
        names = [column_name(each.name) for each in self.within] + ["outcome"] * bool(self.outcomes)
        columns = {name: [family[k] for family in families for _ in terms] for k, name in enumerate(names)}
        return columns | {"term": list(terms) * len(families)}

    def facts(self, own_means: bool) -> dict[str, str]:
        held = [
            name if own_means and isinstance(each, Numbers) else f"{name} = {labels_of(each)[0]}"
            for name, each in self.others.items()
            if len(each) == 1
        ]
        averaged = [name for name, each in self.others.items() if len(each) > 1]
        facts = {"Held at": ", ".join(held), "Averaged evenly over": ", ".join(averaged)}
        if own_means and held:
            facts["Held at"] += " (each stratum's own mean, unless at= gives a value)"
        return {name: fact for name, fact in facts.items() if fact}


@verb("means", "means m ~ a | b", passes=None)
def means(request: Request, *, at: At = None, posthoc: Posthoc = None, ci: OwnLevel = None) -> Output:
    """Gives a model's marginal means and their pairwise differences, with other factors averaged evenly and numbers at
    their means. The bar compares within the levels of another variable of the same fit."""
    fitted, variables, within = focus(request)
    chosen, level, span = settings(at, fitted.frame), ci or fitted.plan.level, request.statement.span
    if not variables:
        inputs = grid.inputs(fitted.frame).items()
        variables = [Name(span, name) for name, each in inputs if grid.levels_of(fitted.frame, name, each)]
    variables = [node for node in variables if not isinstance(node, Number)]

    def work(model: Model) -> Findings:
        cells = Cells.of(model, variables, within, chosen)
        if model.outcomes:
            found = _probabilities(model, cells)
            columns, scale = prediction.probability_band(model, found, level), "probabilities"
        else:
            found = linear(model, *averaged_rows(model, cells.focal, cells.others))
            columns, scale = prediction.band(model, found, level), "means"
        labels, link = cells.labels(cells.terms), "identity" if model.outcomes else model.family.link.name
        headers = {"term": ", ".join(each.name for each in cells.compared)}
        tables = [
            Table("estimates", labels | _with_df(columns, model), f"Marginal {scale}", headers=headers),
            _UNCOMPARED,
        ]
        notes = [*fitted.scale_note(), *_notes(model.frame, cells, prediction.finite(model, found))]
        if link != "identity":
            found = prediction.finite(model, found)
            tables.append(Table("link", labels | _tested(model, found.value, found.se, level), shown=()))
            notes.append(f"Means are averaged and compared on the {link} scale, and then transformed back.")
        tables += _differences(model, cells, found, posthoc, level, notes, link)
        return Findings(tables, notes, facts=cells.facts(fitted.frame.strata is not None))

    return fitted.report(request, "Estimated marginal means", work, level)


@verb("slopes", "slopes m ~ x | g", passes=None)
def slopes(request: Request, *, at: At = None, posthoc: Posthoc = None, ci: OwnLevel = None) -> Output:
    """Gives the slope of a model in one number, at each level of the variables after the bar, and the pairwise
    differences of those slopes. A curve's slope is taken at the mean of x, or where at= says."""
    fitted, variables, groups = focus(request)
    if not variables:
        variables, groups = _quantities(fitted.frame, request.statement.span)
    if len(variables) != 1:
        raise SpecError("`slopes` needs one numeric variable of a model.", "Write: slopes m ~ x | g")
    name = input_of(variables[0], fitted.frame)
    own = grid.inputs(fitted.frame)[name]
    if not isinstance(own, Numbers) or grid.is_categorical(fitted.frame, name):
        cause = f"`{name}` enters the model as a factor, and so has no slope."
        raise SpecError(cause, "Compare its levels with `means` or `margins`.", variables[0].span)
    if fitted.first.outcomes:
        raise SpecError("A model of several outcomes has no one slope.", f"Write: margins m ~ {name}")
    chosen, level = settings(at, fitted.frame), ci or fitted.plan.level
    compared = [*variables, *groups] if len(chosen.get(name, ())) > 1 else groups

    def work(model: Model) -> Findings:
        cells = Cells.of(model, compared, (), chosen)
        found, link = prediction.finite(model, _slopes(model, cells, name, own)), model.family.link.name
        terms = cells.terms if compared else [name]
        title = f"Slopes in {name}" + f", on the {link} scale" * (link != "identity")
        headers = {"term": ", ".join(each.name for each in cells.compared)}
        columns = {"term": terms, **_tested(model, found.value, found.se, level)}
        tables = [Table("estimates", columns, title, _symbol(model), headers=headers)]
        notes = fitted.scale_note() + [NOT_ESTIMABLE] * bool(np.isnan(found.value).any())
        tables += _differences(model, cells, found, posthoc, level, notes, "identity")
        return Findings(tables, notes, facts=cells.facts(fitted.frame.strata is not None))

    return fitted.report(request, "Estimated marginal slopes", work, level)


def _quantities(frame: Frame, span: Span) -> tuple[list[Node], list[Node]]:
    """A model's numeric variables, and the categorical ones that they interact with."""
    inputs = grid.inputs(frame)
    terms = grid.names_by_term(frame)
    numeric = {name for term in terms for name in term & inputs.keys() if not grid.levels_of(frame, name, inputs[name])}
    crossed = {name for term in terms if term & numeric for name in term - numeric}
    return [Name(span, name) for name in inputs if name in numeric], [
        Name(span, name) for name in inputs if name in crossed
    ]


def _slopes(model: Model, cells: Cells, name: str, own: Numbers) -> Estimates:
    middle = {**cells.focal, **cells.others}[name]
    assert isinstance(middle, Numbers)
    ends = grid.either_side(middle, own)
    (x0, offset0), (x1, offset1) = (
        averaged_rows(
            model, *({k: end if k == name else v for k, v in each.items()} for each in (cells.focal, cells.others))
        )
        for end in ends
    )
    widths = Numbers(ends[1].values - ends[0].values)
    if name in cells.focal:
        widths = grid.expand({**cells.focal, name: widths})[name]  # type: ignore[assignment]
    width = widths.values[:, None] if name in cells.focal else widths.values.mean(keepdims=True)[:, None]
    return linear(model, (x1 - x0) / width, (offset1 - offset0) / width[:, 0])


def _probabilities(model: Model, cells: Cells) -> Estimates:
    """Probabilities are averaged as they are, so this needs the whole grid."""
    size = prod(map(len, cells.focal.values()))
    x, _ = prediction.rows_at(model, grid.expand({**cells.focal, **cells.others}))
    return prediction.probabilities(model, x, lambda p: p.reshape(-1, size, p.shape[1]).mean(axis=0).T)


def _symbol(model: Model) -> str:
    return "t" if np.isfinite(model.df) else "z"


def _tested(model: Model, value: Floats, se: Floats, level: float) -> dict[str, Floats]:
    return wald(value, se, model.df if np.isfinite(model.df) else None, level, "two_sided")


def _with_df(columns: Mapping[str, Floats], model: Model) -> dict[str, Any]:
    df = {"df": model.df} if np.isfinite(model.df) else {}
    return {"estimate": columns["estimate"], "se": columns["se"], **df, **columns}


def _notes(frame: Frame, cells: Cells, found: Estimates) -> list[str]:
    notes = [NOT_ESTIMABLE] * bool(np.isnan(found.value).any())
    compared = {each.name for each in cells.compared}
    terms = grid.names_by_term(frame)
    if partners := [f"`{name}`" for name in cells.others if any(name in term and term & compared for term in terms)]:
        notes.append(f"The model lets these differences vary with {listing(partners)}; a bar or at= shows how.")
    if lone := [each.name for each in cells.compared if len(each.values) == 1 and isinstance(each.values, Numbers)]:
        notes.append(f"`{lone[0]}` is at one value. To compare several, add at=grid({lone[0]}=[...]).")
    return notes


def _differences(
    model: Model, cells: Cells, found: Estimates, posthoc: str | None, level: float, notes: list[str], link: str
) -> list[Table]:
    """Later less earlier within each family; under a log or logit link, also as ratios."""
    size = len(terms := cells.terms)
    if size > MOST_GROUPS and posthoc is None:
        notes.append(left_out_note(size, "posthoc=tukey"))
    if size < 2 or (size > MOST_GROUPS and posthoc is None):
        return []
    pairs, how = all_pairs(terms), posthoc or "tukey"
    families = [found[start : start + size] for start in range(0, len(found.value), size)]
    gaps = joined([each[pairs.later] - each[pairs.earlier] for each in families])
    # Where the model makes two means equal, their difference is rounding noise.
    scale = np.concatenate([pairs.both(each.se).max(axis=1) for each in families])
    fixed = np.linalg.norm(gaps.spread, axis=1) < 1e-7 * scale
    value, se = np.where(fixed & (np.abs(gaps.value) < 1e-4 * scale), 0, gaps.value), np.where(fixed, np.nan, gaps.se)
    columns = {**cells.labels(pairs.terms), **_tested(model, value, se, level)}
    if how != "none" and size > 2:
        known, shape = ~np.isnan(found.value).reshape(len(families), -1), (len(families), -1)
        df = np.full((len(families), 1), min(model.df, 1e12) if how == "scheffe" else model.df)  # F needs a finite df
        joint = adjusted(value.reshape(shape), se.reshape(shape), df, known * 1.0, how, level, "two_sided")
        columns |= {name: joint[name].ravel() for name in ("p", "lower", "upper")}
    shown, rule = tuple(name for name in columns if name != "df"), f" ({_ADJUSTMENTS[how]})" * (size > 2)
    title = "Differences" + f" on the {link} scale" * (link != "identity") + rule
    tables = [Table("differences", columns, title, _symbol(model), shown=() if link in _RATIOS else shown)]
    if link in _RATIOS:
        ratios = {name: np.exp(columns[name]) for name in ("estimate", "lower", "upper")}
        labels = cells.labels([f"{terms[b]} / {terms[a]}" for a, b in zip(pairs.earlier, pairs.later, strict=True)])
        columns = {**columns, **labels, **ratios, "se": ratios["estimate"] * se}
        tables.append(Table("ratios", columns, _RATIOS[link] + rule, _symbol(model), shown=shown))
    return tables
