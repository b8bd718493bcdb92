"""Findings as APA-style sentences. A method's comes from the column vocabulary alone, so that every method has one."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from modelspec.errors import SpecError, plural
from modelspec.render.apa import BOUNDED, RATIOS, Row, estimate_of, figure, p_text, rows_of, setting, symbol
from modelspec.render.numbers import percent
from modelspec.results.blocks import IN_FULL, Output, Table

_MOST = 12  # estimates, tests or strata in one sentence
_FACTS = ("Event", "Odds", "Family", "Standard errors")  # the numbers cannot be read without them
# Where the rows of one table hold different statistics.
_STATISTICS = {
    "Shapiro": "W",
    "Kolmogorov": "D",
    "Anderson": "A²",
    "Durbin": "d",
    "Tukey": "F",
    "Jarque|Breusch|Pearson": "χ²",
}


def sentence(output: Output) -> str:
    """It states what was found and claims no more: whether a p-value is small enough is for the author to say."""
    clauses, sizes, across = _VERBS.get(output.method, _clauses), output.table("sizes"), output.table("strata")
    across = across if across and "p" in across.columns else None  # `simulate` gives that test's rates instead
    said: list[tuple[str, Iterable[str]]] = []
    rest = ""
    fitted = sizes.stratum.tolist() if sizes and sizes.stratum is not None else range(len(output.strata or ()))
    if output.strata is None:
        said.append(("", clauses(output, None)))
    elif len(fitted) <= IN_FULL or across is None:  # of more strata, the test across them is the finding
        said += [(f"With {output.strata.label(s)}, ", clauses(output, s)) for s in fitted[:_MOST]]
        rest = f"the tables hold the other {len(fitted) - _MOST:,} of {len(fitted):,} strata" * (len(fitted) > _MOST)
    else:
        rest = "the tables hold each stratum's own results"
    if across:
        rows = _without_intercepts(row for row in rows_of(across) if "p" in row)
        tests = _capped(", ".join([f"for {row['term']}", *_test(row, across, output)]) for row in rows)
        said.append((f"In the test of a difference between the {len(fitted):,} strata, ", tests))
    texts = [lead + text for lead, each in said if (text := "; ".join(each))]
    if not texts:
        raise SpecError(f"`{output.method}` has no estimate or test to put in a sentence.", "Use its tables.")
    facts = [f"{name.lower()}: {output.facts[name]}" for name in _FACTS if name in output.facts]
    source = ("; " if facts else ", ").join(
        [output.title, *facts, *[f"N = {output.n or 0:,}"] * (output.n is not None)]
    )
    return ". ".join(text[0].upper() + text[1:] for text in texts) + f"; {rest}" * bool(rest) + f" ({source})."


def _capped(clauses: Iterable[str]) -> list[str]:
    first = list(islice(clauses, _MOST + 1))
    return first[:_MOST] + ["the tables hold the rest"] * (len(first) > _MOST)


def _without_intercepts(rows: Iterable[Row]) -> list[Row]:
    """Nor thresholds, unless there is nothing else. It reads no further than a sentence can go."""
    kept, intercepts = list[Row](), list[Row]()
    for row in rows:
        (intercepts if re.search(r"\(Intercept\)$|\w\|\w", str(row.get("term"))) else kept).append(row)
        if len(kept) > _MOST:
            break
    return kept or intercepts


def _plain(value: float) -> str:
    """Degrees of freedom, counts and sums of ranks are mostly whole."""
    return "∞" if math.isinf(value) else f"{value:z,.2f}".removesuffix(".00").replace("-", "−")


def _test(row: Row, table: Table, output: Output) -> list[str]:
    """`t(55.31) = −1.92` and `p = .061`, as far as the row has them."""
    parts = []
    if "statistic" in row:
        name = "χ²" if re.search("(X|chi)-squared", table.statistic) else table.statistic.replace("-squared", "²")
        if name == "Statistic":
            name = next((s for test, s in _STATISTICS.items() if re.search(test, row.get("term", ""))), "statistic")
        df = ", ".join(_plain(row[each]).replace(",", "") for each in ("df", "df2") if each in row)
        value = _plain(row["statistic"]) if name in ("S", "V", "W") else f"{row['statistic']:z.2f}".replace("-", "−")
        parts.append(f"{name}({df}) = {value}" if df and name != "z" else f"{name} = {value}")
    if "p" in row:
        one_sided = output.alternative != "two_sided" and not table.two_sided and table.name != "tests"
        parts.append(p_text(row["p"]) + " (one-tailed)" * (one_sided and table.name not in ("fit", "strata")))
    return parts


def _effect(output: Output, stratum: int | None, source: str | None = None, several: bool = False) -> list[str]:
    """The first effect size; among `several` terms, that of this one."""
    table = output.table("effects")
    for row in rows_of(table, stratum):
        if table and "estimate" in row and row.get("source", row["term"] if several else source) == source:
            name = row["term"].removeprefix(f"{source} (").removesuffix(")") if "source" in row else row["term"]
            name = symbol(table.headers.get("estimate", name) if name == source else name)
            name = re.sub("^(Largest|Ratio)", lambda word: word[0].lower(), name)
            value = figure(row["estimate"], bool(BOUNDED.search(name)))
            return [f"{name} < .001" if value == ".000" and row["estimate"] > 0 else f"{name} = {value}"]
    return []


def _about(row: Row) -> str:
    if "term" not in row:
        return "overall"
    is_a_test = re.search(r"squared|\btest\b|\bratio\b", row["term"])
    return ", ".join(
        [*(f"for {each}" for each in setting(row).values()), f"{'by' if is_a_test else 'for'} {row['term']}"]
    )


def _clauses(output: Output, stratum: int | None) -> Iterator[str]:
    tests, estimates, fit = (output.table(name) for name in ("tests", "estimates", "fit"))
    rows = _without_intercepts(row for row in rows_of(estimates, stratum) if "estimate" in row)
    omnibus = [row for row in rows_of(tests, stratum) if "p" in row]
    if tests and omnibus and not (rows and "p" in rows[0] and _is_one_comparison(rows)):
        measure = []
        if len(rows) == 1 and estimates and "p" not in rows[0]:
            measure = [f"{symbol(rows[0]['term'])} = {estimate_of(rows[0], estimates, output)}"]
        effects = (measure or _effect(output, stratum, row.get("term"), len(omnibus) > 1) for row in omnibus)
        yield from _capped(
            ", ".join([_about(row), *_test(row, tests, output), *effect])
            for row, effect in zip(omnibus, effects, strict=True)
        )
    elif estimates and rows:
        yield from _capped(_estimates(rows, estimates, output, stratum))
        for table in filter(None, map(output.table, ("differences", "ratios") if fit is None else ())):
            yield from _capped(_estimates(_without_intercepts(rows_of(table, stratum)), table, output, stratum))
        for row in rows_of(fit, stratum):
            explained = [f"R² = {figure(row['r_squared'], bounded=True)}"] if "r_squared" in row else []
            if fit and "p" in row:
                yield ", ".join(["for the model", *explained, *_test(row, fit, output)])
    else:
        for table in output.blocks:
            if "p" in table.columns and table.name != "strata":
                tested = (row for row in rows_of(table, stratum) if "p" in row)
                yield from _capped(", ".join([_about(row), *_test(row, table, output)]) for row in tested)


def _estimates(rows: Sequence[Row], table: Table, output: Output, stratum: int | None) -> Iterator[str]:
    ratios = output.table("ratios") if output.table("fit") else None
    by_term = {row["term"]: row for row in rows_of(ratios, stratum) if "estimate" in row}
    for place, row in enumerate(rows):
        where = ", ".join(f"{name} = {level}" for name, level in setting(row).items())
        value = f"{_subject(row, table, len(rows), output)}{f' at {where}' * bool(where)} was "
        null = table.hypothesis.null if table.hypothesis and place == 0 else 0
        parts = [value + str(estimate_of(row, table, output))]
        parts += [f"tested against {null:g}".replace("-", "−")] * bool(null)
        if place == 0 or not _is_one_comparison(rows):
            parts += _test(row, table, output)
            parts[-1] += _adjustment(table, output) * ("p" in row and len(rows) > 1)
        if ratios and (ratio := by_term.get(row.get("term"))):
            name = ratios.headers.get("estimate", "ratio").lower().replace("odds ratio", "OR")
            parts.append(f"{name} = {estimate_of(ratio, ratios, output)}")
        yield ", ".join([*parts, *(_effect(output, stratum) if len(rows) == 1 else [])])


def _adjustment(table: Table, output: Output) -> str:
    """How a family's p-values were adjusted, as its title or the heading tells it."""
    heading = f"{output.facts.get('Adjusted', '')} {output.facts.get('Pairs', '')}"
    told = re.search(r"p (?:by|is) (\w+)", heading) or (
        table.name == "differences" and re.search(r"\((.+)\)", table.title)
    )
    return f" ({told[1]}-adjusted)" if told else ""


def _is_one_comparison(rows: Sequence[Row]) -> bool:
    """One difference, perhaps with its ratios, rather than the pairs of many groups."""
    return all(row.get("term") in RATIOS for row in rows[1:])


def _subject(row: Row, table: Table, count: int, output: Output) -> str:
    if "term" not in row:
        return "the estimate"
    term = str(row["term"])
    if output.table("fit") is not None:
        return f"the coefficient of {term}"
    if table.hypothesis is None or (count > 1 and term.endswith("ratio")):
        what = {"differences": "difference", "ratios": "ratio"}.get(table.name, "estimate")
        return f"the {term}" if term.endswith(" ratio") else f"the {what} for {term}"
    quantity = re.sub(r"^(rho|tau)$", r"rank correlation (\1)", table.hypothesis.quantity)
    quantity = re.sub(r"^P\(", "probability P(", quantity)
    return f"the {quantity}" if term in quantity else f"the {quantity} of {term.replace(', ', ' and ')}"


def _describe(output: Output, stratum: int | None) -> Iterator[str]:
    for table in output.blocks:
        if {"mean", "sd"} <= table.columns.keys():
            rows = (row for row in rows_of(table, stratum) if {"mean", "sd"} <= row.keys())
            yield from _capped(f"for {r['variable']}, M = {figure(r['mean'])}, SD = {figure(r['sd'])}" for r in rows)
    yield from _capped(
        f"{row['variable']} was {row['level']} in {plural(row['count'], 'case')} ({row.get('share', 0):.1%})"
        for row in rows_of(output.table("levels"), stratum)
    )


def _fit(output: Output, stratum: int | None) -> Iterator[str]:
    if estimates := output.table("estimates"):
        rows = rows_of(estimates, stratum)
        yield from _capped(f"the {row['term']} was {estimate_of(row, estimates, output)}" for row in rows)
    for row in rows_of(output.table("fit"), stratum):
        yield f"for the {row['distribution']} distribution, AIC = {figure(row['aic'])}"
    if tests := output.table("tests"):
        yield from _capped(", ".join([_about(row), *_test(row, tests, output)]) for row in rows_of(tests, stratum))


def _power(output: Output, stratum: int | None) -> list[str]:
    def clause(row: Row) -> str:
        size = f"{_plain(row.get('n_rounded', row['n']))} {output.facts['n']}"
        if "margin" in row:
            assumed = ", ".join(
                f"{name} = {row[name]:g}" for name in ("proportion", "sigma", "population") if name in row
            )
            return f"{size} give a {percent(row['level'])}% margin of error of {row['margin']:g}, given {assumed}"
        name = re.split("[, ]", output.facts["Effect"])[0]
        power, effect = figure(row.get("power_rounded", row["power"]), bounded=True), figure(row["effect"], name == "r")
        alpha = f"{row['alpha']:.3g}".removeprefix("0")
        tails = {"two-sided": ", two-tailed", "one-sided": ", one-tailed"}.get(output.facts.get("Test", "")[:9], "")
        return f"{size} give a power of {power} to detect {name} = {effect} at α = {alpha}{tails}"

    return _capped(map(clause, rows_of(output.table("power"))))


def _outliers(output: Output, stratum: int | None) -> Iterator[str]:
    for row in rows_of(output.table("summary"), stratum):
        if "vertical" in row:
            kinds = {"vertical": "vertical outlier", "good_leverage": "good leverage point"}
            counts = ", ".join(plural(row[name], noun) for name, noun in kinds.items())
            yield f"the fit had {counts}, and {plural(row['bad_leverage'], 'bad leverage point')}"
        else:
            of = f" of {row['variable']}" if "variable" in row else ""
            yield f"{plural(row['outliers'], 'value')}{of} lay over {row['cutoff']:g} scaled MADs from the median"


def _validate(output: Output, stratum: int | None) -> Iterator[str]:
    names = {"rmse": "RMSE", "mae": "MAE", "r_squared": "R²", "log_loss": "log loss", "misclassified": "share wrong"}
    for row in rows_of(output.table("errors"), stratum):
        errors = (f"{name} = {figure(row[k], bool(BOUNDED.search(name)))}" for k, name in names.items() if k in row)
        yield ", ".join([f"on the rows {row['sample']}", *errors])


def _sensitivity(output: Output, stratum: int | None) -> Iterator[str]:
    if table := output.table("comparison"):
        yield from _capped(
            ", ".join(
                [f"for {row['term']} ({row['principle']}), {estimate_of(row, table, output)}"]
                + [p_text(row[name]) for name in row.keys() & {"p"}]
            )
            for row in rows_of(table, stratum)
            if "estimate" in row
        )


def _simulate(output: Output, stratum: int | None) -> list[str]:
    names = {"coverage": "coverage", "type_one_error": "type I error", "power": "power"}
    return _capped(
        ", ".join(
            [f"for {row['term']}" + (f" with n = {row['n']:g}" if isinstance(row.get("n"), float) else "")]
            + [f"{name} = {figure(row[key], True, 0.01)}" for key, name in names.items() if key in row]
        )
        for row in rows_of(output.table("rates"), stratum)
    )


_VERBS: dict[str, Callable[[Output, int | None], Iterable[str]]] = {
    "describe": _describe,
    "fit": _fit,
    "outliers": _outliers,
    "power": _power,
    "sensitivity": _sensitivity,
    "simulate": _simulate,
    "table": lambda output, stratum: (),  # its models differ in their statistics, and each has its own sentence
    "validate": _validate,
}
