"""`table`: models side by side, for publication."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from modelspec.errors import SpecError, listing
from modelspec.limits import Limit
from modelspec.methods.models.criteria import criteria
from modelspec.methods.options import Option, boolean, choice, integer
from modelspec.planner.analysis import Analysis
from modelspec.render import numbers
from modelspec.results.blocks import Output, Table
from modelspec.results.export import cells
from modelspec.syntax.nodes import Name
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.models.fitted import MODEL_FACTS, fitted, is_regression, obstacle
from modelspec.verbs.requests import refuse_unknown_options

Under = Annotated[str, choice("What stands under each estimate.", "se", "p", "ci")]
Digits = Annotated[int | None, Option("Decimals; by default, enough for each row.", integer(0, 12), ("2",))]
Ratios = Annotated[bool, Option("Give odds or rate ratios, under a logit or log link.", boolean, ("FALSE", "TRUE"))]
_MEASURES = {
    "r_squared": "R-squared",
    "adj_r_squared": "Adj. R-squared",
    "log_likelihood": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
}
_COLUMNS = Limit(200, "models and strata in one table")
_NUMBERS = ("estimate", "se", "statistic", "df", "p", "lower", "upper")


class Entry(NamedTuple):
    """A column of the table: one stratum of one model."""

    heading: str
    rows: Mapping[str, Mapping[str, float]]  # by term
    measures: Mapping[str, float]


@verb("table", "table m1, m2", subjects=(0, 20), passes=None)
def table(request: Request, *, show: Under = "se", digits: Digits = None, ratios: Ratios = False) -> Output:
    """Sets models side by side, with a column for each stratum: estimates, stars and measures of fit. The tables
    `estimates` and `fit` hold the same numbers unrounded."""
    refuse_unknown_options(request)
    entries, facts, notes, levels = list[Entry](), {}, [], []
    for place in range(max(len(request.subjects), 1)):
        node = request.subjects[place] if request.subjects else None
        name = node.name if isinstance(node, Name) and node.name not in facts else f"({place + 1})"
        analysis = request.analysis(place)
        analysis, measures, said = _as_model(analysis, ratios)
        own = analysis.output
        entries += _entries(name, own, measures, ratios)
        details = [
            own.title,
            *(f"{key.lower()}: {own.facts[key]}" for key in MODEL_FACTS if key in own.facts),
        ]
        details += [f"one-sided: {own.alternative}"] * (own.alternative != "two_sided")
        facts[name] = f"{analysis.plan.formula.label} ({'; '.join(details)})"
        notes += said
        levels.append(own.level)
    _COLUMNS.check(len(entries))
    terms = list(dict.fromkeys(term for entry in entries for term in entry.rows))
    measured = [name for name in ("n", *_MEASURES) if any(np.isfinite(e.measures.get(name, np.nan)) for e in entries)]
    labels = [label for term in terms for label in (term, "")] + [_MEASURES.get(name, "N") for name in measured]
    decimals = {term: _decimals(term, entries, digits) for term in terms}
    texts = {entry.heading: _column(entry, decimals, measured, show) for entry in entries}
    headers = {heading: heading for heading in texts}
    printed = Table("table", {"": labels, **texts}, headers=headers, formatted=tuple(texts), most_rows=len(labels))
    long: list[dict[str, Any]] = [
        {"model": entry.heading, "term": term, **row} for entry in entries for term, row in entry.rows.items()
    ]
    tables = (
        printed,
        Table("estimates", {name: [row[name] for row in long] for name in long[0]}, shown=()),
        Table(
            "fit",
            {
                "model": [e.heading for e in entries],
                **{m: [e.measures.get(m, np.nan) for e in entries] for m in measured},
            },
            shown=(),
        ),
    )
    if any(np.isnan(row["estimate"]) for row in long):
        notes.append("NA marks a coefficient that is not estimated; the model's own notes say why.")
    percents = listing(dict.fromkeys(f"{numbers.percent(level)}%" for level in levels))
    beside = {"se": "Standard errors", "p": "P-values", "ci": f"{percents} confidence intervals"}[show]
    legend = f"{'Exponentiated coefficients. ' * ratios}{beside} in brackets. * p < 0.05, ** p < 0.01, *** p < 0.001."
    return Output(request.statement.text, "table", "Models", tables, (legend, *dict.fromkeys(notes)), facts=facts)


def _as_model(analysis: Analysis, ratios: bool) -> tuple[Analysis, dict[int, dict[str, float]], list[str]]:
    """With its measures of fit by stratum, and notes. What cannot be read as a model keeps its own estimates."""
    measures, notes, link = {}, [], "identity"
    if is_regression(analysis.plan) or not obstacle(analysis.plan):
        found = fitted(analysis, "table")
        analysis, notes = found.analysis, list(found.notes)
        measures = {s: criteria(model) for s, model in found.models()}
        link = "logit" if found.first.outcomes else found.first.family.link.name
    if ratios and link not in ("log", "logit"):
        cause = f"`ratios=TRUE` needs a log or logit link, which {analysis.plan.formula.label} does not have."
        raise SpecError(cause, "Remove it, or give that model a table of its own.")
    return analysis, measures, notes


def _entries(name: str, output: Output, measures: Mapping[int, Mapping[str, float]], ratios: bool) -> Iterator[Entry]:
    estimates, sizes = output.table("estimates"), output.table("sizes")
    if estimates is None or not {"term", "estimate"} <= estimates.columns.keys():
        raise SpecError(f"`{name}` has no estimates to set in a table.", "Print it by itself.")
    columns = {key: cells(column) for key, column in estimates.columns.items()}
    strata = [0] * len(estimates) if estimates.stratum is None else estimates.stratum.tolist()
    n = (
        dict(zip(sizes.stratum.tolist(), cells(sizes.columns["n"]), strict=True))
        if sizes and sizes.stratum is not None
        else {0: output.n or np.nan}
    )
    rows: dict[int, dict[str, dict[str, float]]] = {}
    for place, s in enumerate(strata):
        row: dict[str, Any] = {key: columns[key][place] if key in columns else np.nan for key in _NUMBERS}
        if ratios:
            row |= {key: np.exp(row[key]) for key in ("estimate", "lower", "upper")}
            row["se"] *= row["estimate"]
        own, term = rows.setdefault(s, {}), columns["term"][place]
        own[term if term not in own else f"{term} ({place + 1})"] = row
    for s, own in rows.items():
        heading = f"{name}: {output.strata.label(s)}" if output.strata else name
        yield Entry(heading, own, {"n": n[s], **measures.get(s, {})})


def _decimals(term: str, entries: list[Entry], digits: int | None) -> int:
    """Those that show the row's smallest standard error to three digits."""
    if digits is not None:
        return digits
    rows = [entry.rows[term] for entry in entries if term in entry.rows]
    sizes = [size for key in ("se", "estimate") for row in rows if 0 < (size := abs(row[key])) < np.inf]
    errors = [row["se"] for row in rows if 0 < row["se"] < np.inf]
    return max(0, 2 - int(np.floor(np.log10(min(errors or sizes or [1])))))


def _column(entry: Entry, decimals: Mapping[str, int], measured: Sequence[str], show: str) -> list[str]:
    texts = [text for term, places in decimals.items() for text in _cells(entry.rows.get(term), show, places)]
    return texts + [_measure(name, entry.measures.get(name, np.nan)) for name in measured]


def _cells(row: Mapping[str, float] | None, show: str, decimals: int) -> tuple[str, str]:
    """The estimate, and what stands under it."""
    if row is None:
        return "", ""
    style = f"z.{decimals}f" if decimals <= 12 else "z.2e"
    text = {name: format(value, style) if np.isfinite(value) else numbers.number(value) for name, value in row.items()}
    under = {
        "se": f"({text['se']})",
        "p": f"({numbers.p_value(row['p'], 2)})",
        "ci": f"[{text['lower']}, {text['upper']}]",
    }
    known = not np.isnan(row["lower" if show == "ci" else show])
    return text["estimate"] + numbers.stars(row["p"]).strip("."), under[show] * known


def _measure(name: str, value: float) -> str:
    return (
        "" if np.isnan(value) else f"{value:,.0f}" if name == "n" else f"{value:z.{3 if 'r_squared' in name else 1}f}"
    )
