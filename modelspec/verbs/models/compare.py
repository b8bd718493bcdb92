"""`compare`: models of the same rows, or two correlations."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from modelspec.design.frame import Frame
from modelspec.errors import DataError, SpecError
from modelspec.methods.findings import Findings
from modelspec.methods.models.criteria import criteria
from modelspec.methods.models.model import Model
from modelspec.methods.models.prediction import offset_of
from modelspec.methods.models.restrictions import Span, require_errors, require_wald, span, untested_note, wald_test
from modelspec.methods.options import Alternative
from modelspec.numerics.tails import chi_squared_p, f_p
from modelspec.planner import stack
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import Name
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.models.compare_correlations import compare_correlations, is_correlation
from modelspec.verbs.models.fitted import Fitted, OwnLevel, fitted, presence
from modelspec.verbs.requests import refuse_idle_options

_HEADERS = {
    "aic": "AIC",
    "bic": "BIC",
    "rss": "RSS",
    "deviance": "Deviance",
    "df_residual": "Res. df",
    "log_likelihood": "Log-lik.",
    "adj_r_squared": "Adj. R-sq.",
    "r_squared": "R-sq.",
    "sum_sq": "Sum of Sq",
    "r_squared_change": "R-sq. change",
}
_DECIMALS = {"aic": 2, "bic": 2, "log_likelihood": 2}
_OF_INFERENCE = ("ci", "alternative", "se", "test", "boot", "seed", "standardize")


@verb("compare", "compare small, large", subjects=(2, 20), passes=None)
def compare(request: Request, *, ci: OwnLevel = None, alternative: Alternative = "two_sided") -> Output:
    """Compares models of the same rows: each against the next larger by an F or likelihood-ratio test where they are
    nested, and all by AIC and BIC. Given two correlations, it tests whether they differ."""
    refuse_idle_options(request)
    analyses = [request.analysis(place) for place in range(len(request.subjects))]
    if len(analyses) == 2 and all(map(is_correlation, analyses)):
        return compare_correlations(
            request.statement.text, analyses[0], analyses[1], ci or analyses[1].plan.level, alternative
        )
    for name in request.statement.options.keys() & {"ci", "alternative"}:
        cause = f"`{name}=` applies to two correlations, and not to models."
        raise SpecError(cause, "Remove it.", request.statement.options[name].span)
    names = [node.name if isinstance(node, Name) else f"model {k}" for k, node in enumerate(request.subjects, 1)]
    entries = sorted(zip(names, (fitted(each, "compare") for each in analyses), strict=True), key=_size)
    names, fits = [name for name, _ in entries], [each for _, each in entries]
    for name, each in entries[:-1]:
        _check_rows(name, each.frame, names[-1], fits[-1].frame)
        _check_kinds(name, each, names[-1], fits[-1])

    models = [{each.label(s): model for s, model in each.models()} for each in fits]

    def work(part: Frame, label: str) -> Findings:
        if not all(label in each for each in models):
            raise DataError("Not every model could be fitted.", "See their notes.")
        return _compare(names, [each[label] for each in models], all(each.is_classical for each in fits[1:]))

    output = fits[-1].output(request, "Comparison of models", stack.looped(work, fits[-1].frame), fits[-1].plan.level)
    facts = {name: each.plan.formula.label for name, each in entries}
    facts |= {name: fact for name, fact in output.facts.items() if name != "Model"}
    notes = dict.fromkeys([*output.notes, *(note for each in fits for note in each.notes)])
    return replace(output, facts=facts, notes=tuple(notes))


def _size(entry: tuple[str, Fitted]) -> tuple[int, int]:
    return entry[1].first.rank, entry[1].first.parameters


def _same(first: np.ndarray | None, second: np.ndarray | None) -> bool:
    return first is second or (first is not None and second is not None and np.array_equal(first, second))


def _check_rows(name: str, frame: Frame, other_name: str, other: Frame) -> None:
    both = f"`{name}` and `{other_name}`"
    if not _same(frame.rows, other.rows):
        sizes = f"{frame.size:,} and {other.size:,}" if frame.size != other.size else f"though {frame.size:,} each"
        gaps = [
            each
            for own, rival in ((frame, other), (other, frame))
            for each in own.predictors
            if each.label in own.missing.keys() - rival.missing.keys()
        ]
        complete = " & ".join(map(presence, gaps))
        mend = f"Give both the same rows: where={complete}" if gaps else "Give both the same where= and table."
        raise DataError(f"{both} were fitted to different rows ({sizes}), so their fits cannot be compared.", mend)
    if not (_same(frame.y, other.y) and _same(frame.trials, other.trials)):
        cause = f"{both} have different responses, or different values of one in the same rows."
        raise DataError(cause, "Give both one response, on one scale, from one table.")
    if not (_same(frame.counts, other.counts) and _same(frame.weights, other.weights)):
        raise DataError(f"{both} weight their rows differently.", "Give both the same weights= and freq=.")
    if not _same(frame.stratum, other.stratum) or (
        frame.strata and other.strata and frame.strata.label(0) != other.strata.label(0)
    ):
        raise SpecError(f"{both} have different strata.", "Give both the same bar, or neither.")


def _check_kinds(name: str, each: Fitted, other_name: str, other: Fitted) -> None:
    first, second = each.first, other.first
    if _objective(each) != _objective(other):
        cause = f"`{name}` and `{other_name}` minimize different things, so neither fit is a yardstick for the other."
        raise SpecError(cause, "Set them side by side with `table`, or compare their errors with `validate`.")
    if _is_discrete(first) != _is_discrete(second):
        cause = f"One of `{name}` and `{other_name}` gives probabilities and the other densities, which do not compare."
        raise SpecError(cause, "Compare their errors with `validate`.")


def _objective(each: Fitted) -> tuple[str, dict[str, Any]] | None:
    """The method and its tuning, such as the quantile; None for a plain likelihood."""
    plan = each.plan
    if each.first.kind != "robust" and plan.method.name != "firth":
        return None
    return plan.method.name, {name: value for name, value in plan.arguments.items() if name not in _OF_INFERENCE}


def _is_discrete(model: Model) -> bool:
    return model.outcomes is not None or model.family.support in ("share", "count")


def _compare(names: Sequence[str], models: Sequence[Model], classical: bool) -> Findings:
    found = [criteria(model) for model in models]
    columns = _columns(found)
    tables = [
        Table(
            "models", {"model": list(names), **columns}, "Models", headers={"model": "", **_HEADERS}, decimals=_DECIMALS
        )
    ]
    spans = [_nesting(small, large) for small, large in pairwise(models)]
    has_aic = np.isfinite(columns.get("aic", np.nan)).all()
    notes = [
        f"`{names[step]}` is not a special case of `{names[step + 1]}` with fewer parameters, so there is no test"
        + (": prefer the lower AIC or BIC." if has_aic else ". Compare their errors with `validate`.")
        for step, each in enumerate(spans)
        if not each
    ]
    rows, kinds = [], set()
    for step, within in enumerate(spans):
        if within is None:
            continue
        small, large = models[step : step + 2]
        if classical:  # as in R, the dispersion is that of the largest model in which these two are nested
            top = next((place for place in range(step, len(spans)) if not spans[place]), len(spans))
            row, kind = _classical(small, large, models[top], notes)
        else:
            require_wald(large)
            test, symbol = wald_test(large, *np.array([within.wald()]).T)
            row = {name: each[0] for name, each in test.items()}
            kind = "Wald test, by the larger model's standard errors", symbol
            notes += [untested_note(large)] * bool(np.isnan(row["p"]) and row["df"])
        if "r_squared" in found[step].keys() & found[step + 1].keys() and _share_a_baseline(small.frame, large.frame):
            row["r_squared_change"] = found[step + 1]["r_squared"] - found[step]["r_squared"]
        rows.append({"term": f"{names[step + 1]} - {names[step]}", **row})
        kinds.add(kind)
    if "r_squared" in columns and not all(_share_a_baseline(models[0].frame, each.frame) for each in models):
        notes.append("R-squared has another baseline without an intercept or with an offset, so do not compare by it.")
    if rows:
        title, symbol = kinds.pop() if len(kinds) == 1 else ("Tests", "Statistic")
        tables.append(Table("tests", _columns(rows), title, symbol, headers=_HEADERS))
    return Findings(tables, notes)


def _share_a_baseline(first: Frame, second: Frame) -> bool:
    """R squared is a share of the squares about the mean, or without an intercept about 0, after any offset."""
    return first.intercept == second.intercept and _same(first.offset, second.offset)


def _columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Those in which some row has a value."""
    names = dict.fromkeys(name for row in rows for name, value in row.items() if value == value or name == "p")
    return {name: [row.get(name, np.nan) for row in rows] for name in names}


def _adds_theta(small: Model, large: Model) -> bool:
    return (small.family.name, large.family.name) == ("poisson", "negbin")


def _nesting(small: Model, large: Model) -> Span | None:
    """The smaller model's columns within the larger's, if it is a special case of that."""
    alike = small.family.name == large.family.name and (small.outcomes is None or small.kind == large.kind)
    if small.family.link.name != large.family.link.name or not (_adds_theta(small, large) or alike):
        return None
    within = span(large, small.design.matrix, offset_of(small.frame) - offset_of(large.frame))
    return within if within.nested and (large.rank > small.rank or _adds_theta(small, large)) else None


def _classical(
    small: Model, large: Model, largest: Model, notes: list[str]
) -> tuple[dict[str, float], tuple[str, str]]:
    """The test, and the names of it and of its statistic."""
    df = float(large.rank - small.rank + _adds_theta(small, large))
    if large.outcomes is None and large.family.dispersed:
        require_errors(largest)
        change, df2 = max(small.deviance - large.deviance, 0), largest.df_residual
        f, name = change / df / largest.dispersion, "sum_sq" if large.kind == "least_squares" else "deviance"
        return {name: change, "statistic": f, "df": df, "df2": df2, "p": f_p(f, df, df2)}, ("F test", "F")
    ratio = max(2 * (large.log_likelihood - small.log_likelihood), 0)
    p = chi_squared_p(ratio, df)
    if _adds_theta(small, large):
        p = (p + (chi_squared_p(ratio, df - 1) if df > 1 else ratio == 0)) / 2
        notes.append("Poisson lies on the edge of the negative binomial, so p is from an even mixture of chi-squareds.")
    return {"statistic": ratio, "df": df, "p": p}, ("Likelihood-ratio test", "LR Chisq")
