"""`means` and `slopes`: a model averaged over its reference grid, and the pairwise differences (Searle, Lenth)."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Annotated, Any

import numpy as np

from modelspec.arrays import Floats
from modelspec.data.columns import Column, Labels, Numbers
from modelspec.design import grid
from modelspec.design.coding import frame_at
from modelspec.design.frame import Frame
from modelspec.errors import Span, SpecError, listing
from modelspec.methods.findings import Findings
from modelspec.methods.groups.posthoc import adjusted, pairs_for
from modelspec.methods.models import prediction
from modelspec.methods.models.model import Model
from modelspec.methods.models.prediction import NOT_ESTIMABLE, Estimates, averaged_rows, linear
from modelspec.methods.options import choice
from modelspec.methods.pairwise import MOST_GROUPS, left_out_note
from modelspec.numerics.dunnett import dunnett_critical, dunnett_p
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import Name, Node, Number
from modelspec.values import frozen
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.models.fitted import OwnLevel, symbol_of, wald_columns
from modelspec.verbs.models.focus import At, Axis, axis, column_name, combinations, focus, input_of, labels_of, settings

_ADJUSTMENTS = {
    "tukey": "Tukey",
    "scheffe": "Scheffe",
    "dunnett": "Dunnett",
    "holm": "Holm; Bonferroni intervals",
    "bonferroni": "Bonferroni",
    "bh": "Benjamini-Hochberg; Bonferroni intervals",
    "none": "not adjusted",
}
Posthoc = Annotated[str | None, choice("The adjustment of pairwise differences; Tukey's by default.", *_ADJUSTMENTS)]
_RATIOS = {"log": "Ratios", "logit": "Odds ratios"}
# Strata hold their covariates at different means, so a test across them would compare unlike things.
_UNCOMPARED = Table("across", {"term": ["none"]})

Rows = tuple[Floats, Floats]  # of the model matrix, and their offsets


@frozen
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


@verb("means", "means m ~ a | b", passes=None, fits="focus")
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
            rows, found = None, _probabilities(model, cells)
            columns, scale = prediction.probability_band(model, found, level), "probabilities"
        else:
            rows = averaged_rows(model, cells.focal, cells.others)
            found = linear(model, *rows)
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
            tables.append(Table("link", labels | wald_columns(model, found.value, found.se, level), shown=()))
            notes.append(f"Means are averaged and compared on the {link} scale, and then transformed back.")
        tables += _differences(model, cells, found, rows, posthoc, level, notes, link)
        return Findings(tables, notes, facts=cells.facts(fitted.frame.strata is not None))

    return fitted.report(request, "Estimated marginal means", work, level)


@verb("slopes", "slopes m ~ x | g", passes=None, fits="focus")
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
        rows = _slopes(model, cells, name, own)
        found, link = prediction.finite(model, linear(model, *rows)), model.family.link.name
        terms = cells.terms if compared else [name]
        title = f"Slopes in {name}" + f", on the {link} scale" * (link != "identity")
        headers = {"term": ", ".join(each.name for each in cells.compared)}
        columns = {"term": terms, **wald_columns(model, found.value, found.se, level)}
        tables = [Table("estimates", columns, title, symbol_of(model), headers=headers)]
        tables += [_UNCOMPARED] * _depends_on_means(model.frame, name, set(chosen))
        notes = fitted.scale_note() + [NOT_ESTIMABLE] * bool(np.isnan(found.value).any())
        tables += _differences(model, cells, found, rows, posthoc, level, notes, "identity")
        return Findings(tables, notes, facts=cells.facts(fitted.frame.strata is not None))

    return fitted.report(request, "Estimated marginal slopes", work, level)


def _quantities(frame: Frame, span: Span) -> tuple[list[Node], list[Node]]:
    """A model's numeric variables, and the categorical ones that they interact with."""
    inputs = grid.inputs(frame)
    terms = grid.names_by_term(frame)
    numeric = {name for term in terms for name in term & inputs.keys() if not grid.levels_of(frame, name, inputs[name])}
    crossed = {name for term in terms if term & numeric for name in term - numeric}
    nodes = {name: Name(span, name) for name in inputs}
    return [nodes[name] for name in inputs if name in numeric], [nodes[name] for name in inputs if name in crossed]


def _depends_on_means(frame: Frame, name: str, fixed: set[str]) -> bool:
    """Whether the slope in `name` changes with a number that is held at its mean."""
    for term in frame.terms:
        variables = [frame.predictors[v] for v in term]
        numbers = [each for each in variables if not isinstance(each.column, Labels) and each.label != name]
        if any(name in each.node.names for each in variables) and any(set(n.node.names) - fixed for n in numbers):
            return True
    return False


def _slopes(model: Model, cells: Cells, name: str, own: Numbers) -> Rows:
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
    return (x1 - x0) / width, (offset1 - offset0) / width[:, 0]


def _probabilities(model: Model, cells: Cells) -> Estimates:
    """Probabilities are averaged as they are, so this needs the whole grid."""
    size = prod(map(len, cells.focal.values()))
    frame = frame_at(model.frame, grid.expand({**cells.focal, **cells.others}))
    return prediction.probabilities(model, frame, lambda p: p.reshape(-1, size, p.shape[1]).mean(axis=0).T)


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
    model: Model,
    cells: Cells,
    found: Estimates,
    rows: Rows | None,
    posthoc: str | None,
    level: float,
    notes: list[str],
    link: str,
) -> list[Table]:
    """Later less earlier within each family; under a log or logit link, also as ratios."""
    size = len(terms := cells.terms)
    if size > MOST_GROUPS and posthoc is None:
        notes.append(left_out_note(size, "posthoc=tukey"))
    if size < 2 or (size > MOST_GROUPS and posthoc is None):
        return []
    pairs = pairs_for(how := posthoc or "tukey", tuple(terms))
    starts = np.arange(0, len(found.value), size)[:, None]
    earlier, later = (starts + pairs.earlier).ravel(), (starts + pairs.later).ravel()
    gaps = found[later] - found[earlier]
    if rows and (lost := np.isnan(gaps.value)).any():  # what two means lack may cancel in their difference
        direct = prediction.finite(model, linear(model, *(each[later[lost]] - each[earlier[lost]] for each in rows)))
        gaps.value[lost], gaps.spread[lost] = direct.value, direct.spread
    # Where the model makes two means equal, their difference is rounding noise.
    errors = np.linalg.norm(found.spread, axis=1)
    scale = np.fmax(errors[earlier], errors[later])
    fixed = np.linalg.norm(gaps.spread, axis=1) < 1e-7 * scale
    value, se = np.where(fixed & (np.abs(gaps.value) < 1e-4 * scale), 0, gaps.value), np.where(fixed, np.nan, gaps.se)
    columns = {**cells.labels(pairs.terms), **wald_columns(model, value, se, level)}
    if how == "dunnett" and size > 2:
        for family in np.arange(len(se)).reshape(len(starts), -1):
            if len(tested := family[~np.isnan(se[family])]) > 1:
                for name, column in _dunnett(gaps[tested], model.df, level).items():
                    columns[name][tested] = column
    elif how != "none" and size > 2:
        compared, shape = np.zeros(len(found.value)), (len(starts), -1)
        compared[earlier[~np.isnan(value)]] = compared[later[~np.isnan(value)]] = 1
        df = np.full((len(starts), 1), min(model.df, 1e12) if how == "scheffe" else model.df)  # F needs a finite df
        joint = adjusted(value.reshape(shape), se.reshape(shape), df, compared.reshape(shape), how, level, "two_sided")
        columns |= {name: joint[name].ravel() for name in ("p", "lower", "upper")}
    shown, rule = tuple(name for name in columns if name != "df"), f" ({_ADJUSTMENTS[how]})" * (size > 2)
    title = "Differences" + f" on the {link} scale" * (link != "identity") + rule
    tables = [Table("differences", columns, title, symbol_of(model), shown=() if link in _RATIOS else shown)]
    if link in _RATIOS:
        ratios = {name: np.exp(columns[name]) for name in ("estimate", "lower", "upper")}
        labels = cells.labels([f"{terms[b]} / {terms[a]}" for a, b in zip(pairs.earlier, pairs.later, strict=True)])
        columns = {**columns, **labels, **ratios, "se": ratios["estimate"] * se}
        tables.append(Table("ratios", columns, _RATIOS[link] + rule, symbol_of(model), shown=shown))
    return tables


def _dunnett(gaps: Estimates, df: float, level: float) -> dict[str, Floats]:
    sizes = _sizes(gaps.spread / gaps.se[:, None])
    margin = dunnett_critical(1 - level, sizes, df, True) * gaps.se
    p = dunnett_p(gaps.value / gaps.se, sizes, df, True)
    return {"p": p, "lower": gaps.value - margin, "upper": gaps.value + margin}


def _sizes(spread: Floats) -> tuple[float, ...]:
    """Sizes of groups, over the control's, whose comparisons are correlated most like these of unit variance.

    This is Hsu's (1992) one-factor fit, by iterated principal axes. It is exact for independent means.
    """
    correlations = spread @ spread.T
    shared = np.full(len(spread), 0.5)
    for _ in range(500):
        np.fill_diagonal(correlations, shared)
        values, vectors = np.linalg.eigh(correlations)
        before, shared = shared, (values[-1] * vectors[:, -1] ** 2).clip(1e-8, 0.999)
        if np.abs(shared - before).max() < 1e-10:
            break
    return tuple(np.sort(shared / (1 - shared)).tolist())
