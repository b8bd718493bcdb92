"""Chi-squared and exact tests: goodness of fit, and independence in a two-way table."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.data.columns import Labels
from modelspec.design.frame import Kind
from modelspec.design.scope import Scope
from modelspec.errors import DataError, SpecError, listing
from modelspec.methods.counts.crosstab import FEW, Crosstab, sampling_variance
from modelspec.methods.declare import Layout, Route, method
from modelspec.methods.findings import Findings, Note, refuse
from modelspec.methods.options import Level, Option, choice, vector
from modelspec.numerics import exact_counts, exact_tables, proportions
from modelspec.numerics.noncentrality import chi_squared_noncentralities
from modelspec.numerics.tails import chi_squared_p, critical
from modelspec.results.blocks import Table
from modelspec.syntax.nodes import Name, Node

_TESTS = {"score": "Pearson's chi-squared", "lrt": "likelihood-ratio chi-squared"}
_MOST_DRAWN = 10**9  # cases in a table that NumPy can draw


def _shares(node: Node, scope: Scope) -> Floats:
    shares = vector(node, scope)
    if not (shares > 0).all():
        raise SpecError("Each share in `null=` must be above 0.", "Leave a level out with where=.", node.span)
    if abs(shares.sum() - 1) > 1e-8:
        mend = "Give a share for each level. Ratios can be divided by their sum: [9, 3, 3, 1] / 16."
        raise SpecError(f"The shares in `null=` sum to {shares.sum():g}, not 1.", mend, node.span)
    return shares / shares.sum()  # type: ignore[no-any-return]


Shares = Annotated[
    Floats | None,
    Option("Each level's share under the null hypothesis; equal unless given.", _shares, ("[0.5, 0.3, 0.2]",)),
]
Test = Annotated[str, choice("Pearson's (score), the likelihood ratio, or the exact test.", "score", "exact", "lrt")]


@method(
    "Test of goodness of fit",
    Route(Kind.FACTOR | Kind.ORDERED, Layout.ONE_SAMPLE, "a response with several levels and no predictor"),
    estimand="the share of each level",
    assumes="independent cases",
    r="chisq.test",
)
def goodness_of_fit(
    sample: Crosstab, *, null: Shares = None, test: Test = "score", ci: Level = 0.95, random: np.random.Generator
) -> Findings:
    """Tests whether the levels have the shares given, or equal ones. The effect size is Cohen's w."""
    levels, counts, n = sample.outcomes, sample.counts[:, 0], sample.sizes
    if len(levels) == 1:
        mend = f'To estimate its proportion, write ({sample.response} == "{levels[0]}") ~ 1.'
        raise DataError(f"`{sample.response}` has only the level {levels[0]!r}.", mend)
    shares = np.full(len(levels), 1 / len(levels)) if null is None else null
    if len(shares) != len(levels):
        cause = f"`null=` has {len(shares)} shares, and `{sample.response}` has {len(levels)} levels with cases."
        raise SpecError(cause, f"Give one for each, in this order: {listing(levels)}.")
    refusals = refuse((n == 0, "There are no cases.", "Keep more rows."))
    expected, df = n * shares, np.full_like(n, len(levels) - 1)
    residuals = (counts - expected) / np.sqrt(expected)
    pearson = (residuals**2).sum(axis=1, keepdims=True)

    notes: list[str | Note] = list(_absent_levels(sample))
    if test == "exact":
        p, note = _exact(
            counts,
            n[:, 0] > 0,
            lambda counts: exact_tables.multinomial_p(counts, shares),
            lambda counts, draws: exact_tables.simulated_multinomial_p(counts, shares, draws, random),
        )
        tests = _exact_table("exact multinomial test", p)
    else:
        tests, note = _chi_squared(test, counts, expected, pearson, df)

    lower, upper = proportions.wilson(counts, n, critical(ci))
    columns = {"term": levels, "estimate": counts / n, "se": np.sqrt(counts * (n - counts) / n) / n}
    columns |= {"lower": lower, "upper": upper, "observed": counts, "expected": expected, "residual": residuals}
    columns["adjusted"] = residuals / np.sqrt(1 - shares)
    shown = ("term", "observed", "expected", "adjusted", "estimate", "lower", "upper")
    headers = {"estimate": "share", "adjusted": "adj. residual"}
    estimates = Table("estimates", columns, "Levels, with Wilson intervals", shown=shown, headers=headers)
    w = phi_interval(pearson, df, n, ci).clip(max=np.sqrt(1 / shares.min() - 1))
    effects = Table("effects", {"term": ["Cohen's w"], **_with_interval(w)}, "Effect size")
    across = Table("across", {"term": levels, "estimate": counts / n, "se": np.sqrt(sampling_variance(counts, n))})
    return Findings([tests, estimates, effects, across], [*notes, note], refusals)


def _absent_levels(sample: Crosstab) -> Iterator[str]:
    """A level without cases is dropped, as everywhere; but here its zero would be evidence."""
    frame = sample.frame
    assert frame.response
    node = frame.response.node
    if frame.scope.kept is not None or frame.batches or not isinstance(node, Name):
        return
    if isinstance(whole := frame.scope.lookup(node), Labels) and (absent := set(whole.levels) - set(sample.outcomes)):
        yield f"Levels without cases are left out of the test: {listing(map(repr, sorted(absent)))}."


@method(
    "Test of independence",
    Route(
        Kind.BINARY | Kind.FACTOR, Layout.GROUPS, "a categorical response and one factor", {"method": (None, "chisq")}
    ),
    Route(Kind.FACTOR, Layout.TWO_GROUPS, "a categorical response in two groups", {"method": (None, "chisq")}),
    Route(Kind.NONE, Layout.NOMINAL_PAIR, "two categorical variables"),
    Route(
        Kind.ORDERED | Kind.NONE,
        Layout.TWO_GROUPS | Layout.GROUPS | Layout.ORDERED_BINARY | Layout.ORDERED_PAIR | Layout.NOMINAL_PAIR,
        "method=chisq takes the levels as having no order",
        {"method": "chisq"},
    ),
    estimand="the departure from independence",
    assumes="independent cases",
    r="chisq.test(correct=FALSE)",
)
def independence(table: Crosstab, *, test: Test = "score", ci: Level = 0.95, random: np.random.Generator) -> Findings:
    """The chi-squared test of a two-way table, with Pearson and adjusted residuals, Cramer's V, phi and the
    contingency coefficient."""
    counts = table.counts
    expected, pearson, df, smaller = against_independence(counts)
    rows, columns, n = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True), table.sizes.sum(axis=1)
    mend = "Keep more rows, or check the column."
    refusals = refuse(
        (np.count_nonzero(columns, axis=2) < 2, f"`{table.response}` is the same in every case.", mend),
        (np.count_nonzero(rows, axis=1) < 2, f"`{table.factor}` is the same in every case.", mend),
    )
    flat, n = (len(counts), -1), n[:, None]
    if test == "exact":
        p, note = _exact(
            counts,
            df[:, 0] > 0,
            lambda counts: _fisher(_occupied(counts)),
            lambda counts, draws: exact_tables.simulated_independence_p(_occupied(counts), draws, random),
        )
        tests = _exact_table("Fisher's exact test", p)
    else:
        tests, note = _chi_squared(test, counts.reshape(flat), expected.reshape(flat), pearson, df)

    phi = np.minimum(phi_interval(pearson, df, n, ci), np.sqrt(smaller))
    v = _with_interval(phi / np.sqrt(smaller))
    others = _with_interval(np.concatenate([phi, phi / np.sqrt(1 + phi**2)], axis=2))
    residuals = (counts - expected) / np.sqrt(expected)
    adjusted = residuals / np.sqrt((1 - rows / n[..., None]) * (1 - columns / n[..., None]))
    cells = {"row": [level for level in table.levels for _ in table.outcomes]}
    cells["column"] = list(table.outcomes) * len(table.levels)
    shown, corner = table.printed(counts[0].size), {"row": table.factor}
    tables = [
        tests,
        Table(
            "counts",
            {**cells, "observed": counts.reshape(flat), "expected": expected.reshape(flat)},
            f"Counts of {table.response}",
            matrix=("row", "column", "observed"),
            shown=shown,
            headers=corner,
        ),
        Table(
            "residuals",
            {**cells, "residual": residuals.reshape(flat), "adjusted": adjusted.reshape(flat)},
            "Adjusted residuals (standard normal under independence)",
            matrix=("row", "column", "adjusted"),
            decimals={"adjusted": 2},
            shown=shown,
            headers=corner,
        ),
        Table("estimates", {"term": ["Cramer's V"], **v}, "Strength of association"),
        Table("effects", {"term": ["phi", "contingency coefficient"], **others}, "On other scales"),
    ]
    absent = (df < (len(table.levels) - 1) * (len(table.outcomes) - 1), "A level has no cases, and leaves the test.")
    return Findings(tables, [note, Note(*absent)], refusals)


def against_independence(counts: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The expected counts of (strata, rows, columns); and as (strata, 1) Pearson's statistic, its df, and the
    lesser of the two that df is the product of. Empty rows and columns do not count."""
    rows, columns = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
    expected = rows * columns / rows.sum(axis=1, keepdims=True)
    pearson = ((counts - expected) ** 2 / np.where(expected > 0, expected, 1)).sum(axis=(1, 2))[:, None]
    down, across = (rows > 0).sum(axis=1) - 1.0, (columns > 0).sum(axis=2) - 1.0
    return expected, pearson, down * across, np.minimum(down, across)


def _chi_squared(test: str, counts: Floats, expected: Floats, pearson: Floats, df: Floats) -> tuple[Table, Note]:
    statistic = pearson
    if test == "lrt":
        statistic = np.where(expected > 0, proportions.deviance(counts, expected), 0).sum(axis=1, keepdims=True)
    columns = {"term": [_TESTS[test]], "statistic": statistic, "df": df, "p": chi_squared_p(statistic, df)}
    lines = ("{term} = {statistic}, df = {df}, p-value: {p}",)
    few = Note((expected > 0) & (expected < FEW), "An expected count is under 5, so p is rough. Try test=exact.")
    return Table("tests", columns, statistic="X-squared", lines=lines), few


def _exact_table(name: str, p: Floats) -> Table:
    return Table("tests", {"term": [name], "p": p}, lines=("{term}, p-value: {p}",))


def _exact(
    counts: Floats, wanted: Mask, enumerated: Callable[[Ints], float], simulated: Callable[[Ints, int], float]
) -> tuple[Floats, Note]:
    """Each stratum's p by enumeration or, where that would be slow, by Monte Carlo."""
    p, drawn = np.full((len(counts), 1), np.nan), np.zeros(len(counts), dtype=bool)
    draws = 99_999 if counts[0].size <= 100 else 9_999
    known: dict[bytes, tuple[float, bool]] = {}
    for s in np.flatnonzero(wanted):
        table = counts[s].astype(np.intp)
        if (key := table.tobytes()) not in known:
            try:
                known[key] = enumerated(table), False
            except exact_tables.TooMany:
                if table.sum() >= _MOST_DRAWN or np.count_nonzero(table) > 5_000 or table.size > 20_000:
                    raise DataError("This table is too large for an exact test.", "Remove test=exact.") from None
                known[key] = simulated(table, draws), True
        p[s], drawn[s] = known[key]
    text = f"There are too many tables to list, so p is by Monte Carlo, from {draws:,} of them"
    return p, Note(drawn, f"{text}. It cannot fall below {1 / (draws + 1):g}.")


def _occupied(table: Ints) -> Ints:
    return table[table.any(axis=1)][:, table.any(axis=0)]


def _fisher(table: Ints) -> float:
    if table.shape != (2, 2):
        return exact_tables.independence_p(table)
    k, n = table[:, 1:].astype(float), table.sum(axis=1, keepdims=True, dtype=float)
    return float(exact_counts.fisher_p(k[0], n[0], k[1], n[1], "two_sided")[0])


def phi_interval(pearson: Floats, df: Floats, n: Floats, level: float) -> Floats:
    """sqrt(X-squared / n) and its interval from the noncentral chi-squared, as (3, strata, 1)."""
    ends = chi_squared_noncentralities(pearson, df, level)
    return np.sqrt(np.concatenate([pearson, ends], axis=1) / n).T[..., None]


def _with_interval(values: Floats) -> dict[str, Any]:
    return dict(zip(("estimate", "lower", "upper"), values, strict=True))
