"""`diagnose`: whether a model's assumptions hold, and which rows steer it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from modelspec.arrays import Floats
from modelspec.design.grid import names_by_term
from modelspec.errors import DataError, listing, plural
from modelspec.methods.findings import Findings
from modelspec.methods.models import assumptions
from modelspec.methods.models.influence import dfbetas, influence, leverage
from modelspec.methods.models.model import Model
from modelspec.methods.models.prediction import bounded
from modelspec.numerics.location import MAD_TO_SD
from modelspec.numerics.normality import SHAPIRO_MOST, Outcome, jarque_bera, shapiro_wilk
from modelspec.numerics.tails import chi_squared_p, t_p
from modelspec.results.blocks import IN_FULL, Output, Table
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.models.fitted import Fitted, for_each_case, subject

_ALARM = 0.01  # several checks are made at once, so each has a strict level
_COOKS_D = 0.5
_INFLATED = 10
_SHOWN = 5  # rows
_MOST_DFBETAS = 100_000_000
_HEADERS = {
    "cooks_d": "Cook's D",
    "dffits": "DFFITS",
    "covratio": "COVRATIO",
    "vif": "GVIF",
    "sd_ratio": "GVIF^(1/(2 df))",
}

Doubts = dict[str, str]  # a few words for the verdict, and the note that says what to do


@verb("diagnose", "diagnose m", passes=None, fits="model")
def diagnose(request: Request) -> Output:
    """Checks a model's form, spread, independence, normality and collinearity, and lists the rows that weigh most.
    The table `rows` holds every row's residuals, leverage, Cook's D, DFFITS, COVRATIO and DFBETAS."""
    fitted = subject(request)
    errors, examined = fitted.plan.arguments.get("se"), list[Model]()

    def work(model: Model) -> Findings:
        doubts, notes, tables = Doubts(), [], []
        if model.outcomes:
            notes.append("A model of several outcomes has no one residual for a row, so only collinearity is checked.")
        elif model.kind == "robust":
            tables += _robust_rows(model, doubts)
            notes.append("A robust fit has no deletion measures or tests of its errors. `outliers` sorts its rows.")
        else:
            if model.infinite is not None:
                model = _unseparated(fitted, model, doubts)
            if model.dispersion == 0:
                raise DataError("The fit is exact, so there are no residuals to examine.", "Check the terms.")
            tests = _tests(model, errors, doubts)
            overdispersed = model.kind == "glm" and any(table.columns["p"][0] < _ALARM for table in tests)
            tables += tests + _rows(model, overdispersed, doubts, notes)
            examined.append(model)
        tables += _collinearity(model, doubts)
        if fitted.frame.width > IN_FULL:  # only the verdicts and tests print
            tables = [table if table.name == "tests" else replace(table, shown=()) for table in tables]
        verdict = f"Look into {listing(doubts)}." if doubts else "These checks raise no doubt."
        heading = Table("verdict", {"verdict": [verdict]}, "Verdict", lines=("Verdict: {verdict}",))
        return Findings([heading, *tables], [*doubts.values(), *notes])

    output = fitted.report(request, "Diagnostics", work, fitted.plan.level)
    if not examined:
        return output
    if fitted.frame.size * fitted.first.rank > _MOST_DFBETAS:
        return replace(
            output, notes=(*output.notes, f"DFBETAS are left out: they would be over {_MOST_DFBETAS:,} numbers.")
        )
    blocks = [t.with_columns(WithDfbetas(t.columns, examined)) if t.name == "rows" else t for t in output.blocks]
    return replace(output, blocks=tuple(blocks))


def _unseparated(fitted: Fitted, model: Model, doubts: Doubts) -> Model:
    """In the limit the separated rows are fitted perfectly, and the finite coefficients are those of the other rows."""
    matrix, is_finite = model.design.matrix, bounded(model)
    kept = np.concatenate([is_finite(matrix.dense(rows)) for rows in matrix.blocks()])
    if not kept.any() or (rest := fitted.refit(model.frame.take(kept))).infinite is not None:
        cause = "Under separation the rows are predicted perfectly, so there are no residuals to examine."
        raise DataError(cause, "Use fewer terms; for a binary response, method=firth gives finite estimates.")
    doubts["separation"] = f"Separation: the model predicts {_named(model, ~kept)} perfectly. The rest are checked."
    return rest


class WithDfbetas(Mapping[str, Any]):
    """The columns of `rows`. DFBETAS are as many as the model matrix has numbers, so they wait until one is read."""

    def __init__(self, columns: Mapping[str, Any], models: Sequence[Model]) -> None:
        estimated = ~np.isnan([model.coefficients for model in models]).all(axis=0)
        self._places = {f"dfbetas_{models[0].design.names[place]}": place for place in np.flatnonzero(estimated)}
        self._columns, self._models = columns, models

    @cached_property
    def _changes(self) -> list[Floats]:
        with np.errstate(all="ignore"):
            return [dfbetas(model, leverage(model)) for model in self._models]

    def __getitem__(self, name: str) -> Any:
        if name not in self._places:
            return self._columns[name]
        return np.concatenate([changes[self._places[name]] for changes in self._changes])

    def __iter__(self) -> Iterator[str]:
        return chain(self._columns, self._places)

    def __len__(self) -> int:
        return len(self._columns) + len(self._places)


def _checks(model: Model, errors: str | None) -> Iterator[tuple[str, Outcome, str, str]]:
    """Each test, what a small p casts doubt on, and the note; no note where se= has dealt with it."""
    frame = model.frame
    if model.kind == "glm":
        single = frame.response and frame.response.levels and frame.trials is None
        if not (model.family.dispersed or single) and model.df_residual > 0:
            total = _pearson(model)
            outcome = Outcome(total, float(chi_squared_p(total, model.df_residual)), model.df_residual)
            mend = "Use a quasi family, family=negbin for counts, or se=hc0."
            yield (
                "Dispersion (Pearson)",
                outcome,
                "overdispersion",
                f"The rows vary more than the family allows. {mend}" * (not errors),
            )
        return
    note = "The residuals curve against the fitted values. Try poly(x, 2), a logarithm or an interaction."
    yield "Linearity (Tukey)", assumptions.curvature(model), "curvature", note
    note = "The spread of the residuals changes with the predictors. Add se=hc3, or transform the response."
    yield "Equal variance (Breusch-Pagan)", assumptions.breusch_pagan(model), "unequal variance", note * (not errors)
    note = (
        "Successive rows have similar residuals. If they are in order of time or place, or come in groups, "
        "the standard errors are too small: try se=cluster(). If the table is just sorted, this means nothing."
    )
    yield (
        "Independence (Durbin-Watson)",
        assumptions.durbin_watson(model),
        "the order of the rows",
        note * (errors != "cluster"),
    )
    residuals = for_each_case(model, model.pearson_residuals)
    name, test = ("Shapiro-Wilk", shapiro_wilk) if len(residuals) <= SHAPIRO_MOST else ("Jarque-Bera", jarque_bera)
    note = "The residuals are not normal. That harms prediction intervals, and tests in small samples: try method=mm."
    yield f"Normality ({name})", test(residuals), "normality", note


def _pearson(model: Model) -> float:
    squares = model.pearson_residuals**2
    return float(squares.sum() if model.frame.counts is None else squares @ model.frame.counts)


def _tests(model: Model, errors: str | None, doubts: Doubts) -> list[Table]:
    made = [check for check in _checks(model, errors) if not np.isnan(check[1].statistic)]
    doubts |= {doubt: note for _, outcome, doubt, note in made if note and outcome.p < _ALARM}
    if not made:
        return []
    statistic, p, df = np.array([outcome for _, outcome, *_ in made]).T
    columns = {"term": [name for name, *_ in made], "statistic": statistic, "df": df, "p": p}
    return [Table("tests", columns, "Assumptions", "Statistic", two_sided=True)]


def _named(model: Model, which: np.ndarray) -> str:
    rows = model.frame.rows[which] + 1
    first = [str(row) for row in rows[:_SHOWN]] + [f"{len(rows) - _SHOWN:,} more"] * (len(rows) > _SHOWN)
    return f"row{'s' * (len(rows) > 1)} {listing(first)}"


def _largest(sizes: Floats) -> np.ndarray:
    """The places of the few largest, in order."""
    sizes = -np.nan_to_num(sizes, nan=-1)
    places = np.sort(np.argpartition(sizes, min(_SHOWN, len(sizes)) - 1)[:_SHOWN])
    return places[np.argsort(sizes[places], kind="stable")]


def _rows(model: Model, overdispersed: bool, doubts: Doubts, notes: list[str]) -> list[Table]:
    measures = influence(model)
    # Against a variance that is known to be too small, ordinary rows would be named.
    excess = _pearson(model) / model.df_residual if overdispersed else 1
    size, cooks_d = np.abs(measures["studentized"]) / np.sqrt(excess), measures["cooks_d"] / excess
    df = model.df_residual - 1 if model.family.dispersed else np.inf
    large = np.flatnonzero(size > 2)
    outlying = large[t_p(size[large], df) * model.observations < 0.05]
    if len(outlying):
        doubts[plural(len(outlying), "outlier")] = (
            f"The residual is too large for chance in {_named(model, outlying)} (Bonferroni p < 0.05). Check the values"
            + (", or use method=mm." if model.kind == "least_squares" else ".")
        )
    if len(steering := np.flatnonzero(cooks_d > _COOKS_D)):
        doubts[plural(len(steering), "influential row")] = (
            f"Cook's D is above {_COOKS_D} in {_named(model, steering)}. Use where= to see the fit without that."
        )
    if len(exact := np.flatnonzero(measures["leverage"] == 1)):
        doubts[f"{plural(len(exact), 'row')} of leverage 1"] = (
            f"The model passes through {_named(model, exact)} whatever the response is there, as with a level of one "
            "row. No other row checks that part of the fit."
        )
    columns: dict[str, Any] = {"row": model.frame.rows + 1, **measures}
    shown = dict.fromkeys([*_largest(cooks_d), *(outlying[_largest(size[outlying])] if len(outlying) else ())])
    names = ("row", "residual", "studentized", "leverage", "cooks_d", "dffits", "covratio")
    few = _few(columns, np.array(list(shown)), "Rows that weigh most", names)
    if overdispersed:
        notes.append("The verdict on rows allows for the overdispersion; their measures in the table do not.")
    if model.frame.counts is not None:
        notes.append("A row's measures are those of one of the cases that it stands for.")
    return [few, Table("rows", columns, shown=())]


def _few(columns: Mapping[str, Any], rows: np.ndarray, title: str, shown: tuple[str, ...]) -> Table:
    return Table("influential", {name: columns[name][rows] for name in shown}, title, headers=_HEADERS)


def _robust_rows(model: Model, doubts: Doubts) -> list[Table]:
    scale = np.sqrt(model.dispersion)
    if np.isnan(scale):  # a quantile fit has none of its own
        scale = MAD_TO_SD * np.median(np.abs(model.pearson_residuals))
    scaled = model.pearson_residuals / (scale if scale > 1e-12 * np.abs(model.y).max() else np.nan)
    columns = {"row": model.frame.rows + 1, "fitted": model.fitted, "residual": model.residuals, "standardized": scaled}
    if model.robustness is not None:
        columns["weight"] = model.robustness
    if len(far := np.flatnonzero(t_p(scaled, np.inf) * model.observations < 0.05)):
        doubts[plural(len(far), "outlier")] = (
            f"The fit leaves {_named(model, far)} too far off for chance. Check the values."
        )
    few = _few(columns, _largest(np.abs(model.pearson_residuals)), "Largest residuals", tuple(columns))
    return [few, Table("rows", columns, shown=())]


def _collinearity(model: Model, doubts: Doubts) -> list[Table]:
    frame = model.frame
    if len(frame.terms) < 2 or model.rank <= frame.intercept:
        return []
    factors, df = assumptions.inflation(model)
    # Terms made of one column, as x and x:g are, overlap by design, and centring would take that away.
    inputs = names_by_term(frame)
    uses = Counter(name for names in inputs for name in names)
    alone = [frame.intercept and all(uses[name] == 1 for name in names) for names in inputs]
    if high := [f"`{frame.term_labels[place]}`" for place in np.flatnonzero((factors ** (1 / df) > _INFLATED) & alone)]:
        doubts["collinearity"] = (
            f"Other terms nearly determine {listing(high)} (variance inflated over {_INFLATED} times), so the separate "
            "effects are imprecise. Predictions are not harmed."
        )
    columns = {"term": frame.term_labels, "vif": factors, "df": df, "sd_ratio": factors ** (0.5 / df)}
    if (df <= 1).all():
        return [Table("collinearity", columns, "Collinearity", shown=("term", "vif"), headers={"vif": "VIF"})]
    return [Table("collinearity", columns, "Collinearity", headers=_HEADERS)]
