"""`sensitivity`: one question under each principle, side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from modelspec.arrays import Floats
from modelspec.design.frame import Frame, Kind
from modelspec.errors import DataError, Error, SpecError, listing, plural
from modelspec.methods.findings import Findings
from modelspec.methods.shapes import Regression
from modelspec.planner import drivers, stack
from modelspec.planner.analysis import fit
from modelspec.planner.principles import Principle, principles
from modelspec.planner.resampled.trial import column, terms_of
from modelspec.render.apa import RATIOS
from modelspec.render.plots.trust import sensitivity_chart
from modelspec.results.blocks import Output, Table
from modelspec.values import frozen
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.requests import plan_of

_COLUMNS = ("estimate", "se", "statistic", "df", "df2", "p", "lower", "upper")
_SHOWN = {
    "estimates": ("term", "principle", "estimate", "se", "p", "lower", "upper"),
    "tests": ("term", "principle", "statistic", "df", "df2", "p"),
}
_TITLE = "Sensitivity to the method"
_MOST_DISPUTES = 4  # that are looked into
_ONE_TEST = "overall"  # the term of a design's only test, which methods name after themselves
# The first of these that differs from the usual method is the yardstick.
_RESISTANT = ("trimmed", "MM", "Winsorized", "Huber", "bend", "rank", "Spearman", "median")


@frozen
class Answer:
    """What one principle found in one stratum."""

    principle: Principle
    frame: Frame
    findings: Findings

    @property
    def label(self) -> str:
        return self.principle.label


class Row(NamedTuple):
    """One principle on one term."""

    answer: Answer
    source: str  # the table
    term: str  # as that table names it
    values: Mapping[str, float]
    null: float

    def verdict(self, level: float) -> int:
        """0 unless it rejects; then the side of the null on which the estimate lies."""
        return int(self.values["p"] <= (1 - level) * (1 + 1e-9)) * (-1 if self.values["estimate"] < self.null else 1)

    def excludes(self, other: "Row") -> bool:
        """Whether the other's estimate lies outside this interval, and that is not a single value."""
        lower, upper, estimate = self.values["lower"], self.values["upper"], other.values["estimate"]
        return lower < upper and not lower <= estimate <= upper and estimate == estimate

    def clashes(self, other: "Row") -> bool:
        return self.null == other.null and self.excludes(other) and other.excludes(self)


Questions = dict[tuple[str, str], list[Row]]  # by table and term


@verb("sensitivity", "sensitivity y ~ g", passes=None)
def sensitivity(request: Request) -> Output:
    """Puts the spec's question under each principle (classical, unequal spread, trimmed, median, Huber, rank and
    bootstrap), says whether the answers agree, and if not, which rows set them apart."""
    plan = plan_of(request)
    ways, barred = principles(plan)
    if len(ways) < 2:
        why = next(iter(barred.values()), "")
        mend = "Remove that option." if why else "`simulate` shows how far that one can be trusted."
        raise SpecError(f"Only one method can put this question: {ways[0].plan.method.title}. {why}".strip(), mend)
    frame = ways[0].plan.frame
    labels = [frame.strata.label(s) for s in range(frame.width)] if frame.strata else [""]
    parts = [dict(zip(labels, way.plan.frame.split(), strict=True)) for way in ways]

    def one(_: Frame, label: str) -> Findings:
        answers, failed = [], {}
        for way, own in zip(ways, parts, strict=True):
            try:
                answers.append(Answer(way, own[label], fit(way.plan, own[label], label)))
            except Error as error:
                failed[way.label] = error
        if not answers:
            raise next(iter(failed.values()))
        return _compare(answers, plan.level, {name: error.cause for name, error in failed.items()})

    stacked = stack.looped(one, frame)
    used = {label for t in stacked.tables if t.name in ("comparison", "tests") for label in t.columns["principle"]}
    legend = _legend([way for way in ways if way.label in used])
    heading = Output(request.statement.text, "sensitivity", _TITLE, (legend,), (*_left_out(barred),))
    output = stacked.under(replace(heading, level=plan.level, alternative=plan.side), frame)
    return replace(output, plot=lambda: sensitivity_chart(output).figure())


def _left_out(causes: Mapping[str, str]) -> Iterator[str]:
    for cause in dict.fromkeys(causes.values()):
        yield f"Left out, {listing(label for label in causes if causes[label] == cause)}: {cause}"


def _legend(ways: Sequence[Principle]) -> Table:
    columns = {
        "principle": [way.label for way in ways],
        "method": [way.plan.method.name for way in ways],
        "options": [way.options or "(default)" for way in ways],
        "estimand": [way.estimand for way in ways],
    }
    headers = {"principle": "", "options": "Options", "estimand": "Estimates"}
    return Table("methods", columns, "Methods", shown=("principle", "options", "estimand"), headers=headers)


def _rows(answer: Answer, source: str) -> dict[str, Row]:
    table = answer.findings.table(source)
    if source == "tests" and answer.principle.plan.method.name == "f_test":  # its rivals have tests alone
        return {answer.frame.term_labels[0]: next(iter(_rows(answer, "estimates").values()))}
    if table is None:
        return {}
    terms, null = terms_of(table), table.hypothesis.null if table.hypothesis else 0.0
    values = np.array([column(table, name, terms)[0] for name in _COLUMNS]).T.tolist()
    rows = {
        term: Row(answer, source, term, dict(zip(_COLUMNS, own, strict=True)), 1.0 if term in RATIOS else null)
        for term, own in zip(terms, values, strict=True)
    }
    if source == "estimates":
        # A difference in mean ranks, with no interval, is not in the others' units; Cramer's V only sizes a test.
        aside = "lower" not in table.columns or ("p" not in table.columns and answer.findings.table("tests"))
        return {} if aside else rows
    rows = {term: row for term, row in rows.items() if not np.isnan(row.values["p"])}
    return rows if set(rows) <= set(answer.frame.term_labels) else {_ONE_TEST: next(iter(rows.values()))}


def _speaks_on(answer: Answer, source: str) -> bool:
    """Resampling changes one of a method's tables, and the other would only repeat the plain method's."""
    how = answer.principle.plan.resampling
    if how is None:
        return True
    tested = answer.findings.table("tests") is not None
    return bool(how.permutations) if source == "tests" else how.kind != "none" or not tested


def _questions(answers: Sequence[Answer]) -> Questions:
    """The terms on which two principles or more have something to say."""
    questions: Questions = {}
    for source in ("tests", "estimates"):
        for answer in (each for each in answers if _speaks_on(each, source)):
            for term, row in _rows(answer, source).items():
                questions.setdefault((source, term), []).append(row)
    shared = {key: rows for key, rows in questions.items() if len(rows) > 1 or len(answers) == 1}
    if [len(each.levels) for each in answers[0].frame.predictors] == [2]:  # two groups' test is their estimate's
        shared = {key: rows for key, rows in shared.items() if key[0] == "estimates"} or shared
    ordinal = answers[0].principle.plan.method.name == "proportional_odds"
    constants = {key for key in shared if key[1].endswith("(Intercept)") or (ordinal and "|" in key[1])}
    return {key: rows for key, rows in shared.items() if key not in constants} or shared


def _compare(answers: Sequence[Answer], level: float, failed: Mapping[str, str]) -> Findings:
    if not (questions := _questions(answers)):
        raise DataError("The methods have no term in common.", "Run each of them alone.")
    tables = [
        _side_by_side(source, own)
        for source in ("tests", "estimates")
        if (own := {term: rows for (name, term), rows in questions.items() if name == source})
    ]
    verdicts = {key: _agreement(rows, level) for key, rows in questions.items()}
    tested = [[row for row in rows if not np.isnan(row.values["p"])] for rows in questions.values()]
    summary = {
        "term": [term for _, term in questions],
        "agree": [verdict == "agree" for verdict in verdicts.values()],
        "rejecting": np.array([sum(bool(row.verdict(level)) for row in rows) for rows in tested]),
        "methods": np.array([len(rows) for rows in tested]),
        "verdict": list(verdicts.values()),
    }
    headers = {"rejecting": f"p <= {1 - level:g}", "methods": "of", "verdict": ""}
    shown = ("term", "rejecting", "methods", "verdict")
    tables.append(Table("agreement", summary, "Do the methods agree?", shown=shown, headers=headers))
    notes = [*_left_out(failed), *_on_gaps(questions)]
    disputed = [(term, questions[source, term]) for (source, term), verdict in verdicts.items() if verdict != "agree"]
    reasons = [_why(term, rows, level) for term, rows in disputed[:_MOST_DISPUTES]]
    if found := [row for _, rows in reasons for row in rows]:
        tables.append(_drivers_table(found))
    first = answers[0].findings
    return Findings(tables, [*(said for said, _ in reasons), *notes], n=first.n, dropped=first.dropped)


def _on_gaps(questions: Questions) -> list[str]:
    """What a method itself says where it has no estimate, or no test beside others that have one."""
    gaps = [
        row.answer
        for rows in questions.values()
        for row in rows
        if np.isnan(row.values["p"]) and (np.isnan(row.values["estimate"]) or any(r.values["p"] >= 0 for r in rows))
    ]
    return list(dict.fromkeys(note for each in gaps for note in stack.notes_of(each.findings)))


def _side_by_side(source: str, questions: Mapping[str, Sequence[Row]]) -> Table:
    rows = [(term, row) for term, own in questions.items() for row in own]
    columns: dict[str, Any] = {"term": [term for term, _ in rows], "principle": [row.answer.label for _, row in rows]}
    names = [name for name in _COLUMNS if source == "estimates" or name in _SHOWN["tests"]]
    columns |= {name: np.array([row.values[name] for _, row in rows]) for name in names}
    shown, headers = _SHOWN[source], {"principle": "", "statistic": "Statistic", "p": "p-value"}
    if source == "tests":
        return Table("tests", columns, "Tests", shown=shown, headers=headers, blanks=True, two_sided=True)
    table = rows[0][1].answer.findings.table("estimates")
    assert table is not None
    columns["null"] = np.array([row.null for _, row in rows])
    hypothesis = table.hypothesis and table.hypothesis._replace(quantity="value of each estimate")
    return replace(
        Table("comparison", columns, "Estimates", shown=shown, headers=headers, blanks=True, most_rows=90),
        hypothesis=hypothesis if len(rows) > 1 else None,
        two_sided=table.two_sided,
    )


def _agreement(rows: Sequence[Row], level: float) -> str:
    verdicts = {row.verdict(level) for row in rows if not np.isnan(row.values["p"])}
    if len(verdicts) > 1:
        return "differ in sign" if {-1, 1} <= verdicts else "differ in significance"
    return "differ in size" if any(one.clashes(other) for one in rows for other in rows) else "agree"


def _why(term: str, rows: Sequence[Row], level: float) -> tuple[str, list[dict[str, Any]]]:
    """A note on one disagreement, and the rows that drive it."""
    rows = [row for row in rows if not np.isnan(row.values["p"])] or rows
    labelled = {row.answer.label: row for row in rows}
    usual = labelled.get("Welch", rows[0])

    def differ(one: Row, other: Row) -> bool:
        return one.verdict(level) != other.verdict(level) or one.clashes(other)

    rejecting, rest = ([row.answer.label for row in rows if bool(row.verdict(level)) is side] for side in (True, False))
    verbs = "rejects" if len(rejecting) == 1 else "reject", "does" if len(rest) == 1 else "do"
    said = f"On `{term}`, {listing(rejecting)} {verbs[0]}; {listing(rest)} {verbs[1]} not."
    if not rejecting or not rest:
        low, high = (pick(rows, key=lambda row: row.values["estimate"]) for pick in (min, max))
        ends = (f"{row.values['estimate']:.4g} ({row.answer.label})" for row in (low, high))
        said = f"On `{term}` the estimates run from {' to '.join(ends)}."
    rivals = [labelled[label] for label in _RESISTANT if label in labelled and differ(usual, labelled[label])]
    found: list[dict[str, Any]] = []
    if rivals and not usual.answer.principle.plan.resampling:
        found, more = _drivers(term, usual, rivals[0], labelled, level)
        said = f"{said} {more}"
    plain, allowing = rows[0], labelled.get("Welch") or labelled.get("sandwich") or labelled.get("quasi")
    if allowing and differ(plain, allowing):
        said += (
            f" Unequal spread matters here: {allowing.answer.label} allows for it, and {plain.answer.label} does not."
        )
    if all((1 - level) / 3 < row.values["p"] < 3 * (1 - level) for row in rows):
        said += f" Every p is near {1 - level:g}, so the methods differ little: the evidence is borderline."
    return said, found


def _drivers(
    term: str, usual: Row, rival: Row, labelled: Mapping[str, Row], level: float
) -> tuple[list[dict[str, Any]], str]:
    """Leave out the outlying rows, the farthest first, until the usual method comes round to its resistant rival."""
    answer = usual.answer
    plan, frame = answer.principle.plan, answer.frame
    model = None
    if issubclass(plan.method.shape, Regression) and "MM" in labelled:
        model = labelled["MM"].answer.findings.model
    elif any(each.kind is Kind.NUMERIC for each in frame.predictors) and frame.response:
        model = rival.answer.findings.model
    far, distances = drivers.suspects(frame, model)
    noun = "subject" if "id" in frame.extras else "row"
    if not len(far):
        return [], f"No {noun} is outlying: the methods estimate different things, with different precision."

    def read(findings: Findings, samples: int) -> Floats:
        return np.hstack([column(findings.table(usual.source), name, [usual.term]) for name in _COLUMNS])

    def lacking(count: int) -> Row:
        values = drivers.without(plan, frame, answer.findings, far[:count], read)
        return usual._replace(values=dict(zip(_COLUMNS, values.tolist(), strict=True)))

    def comes_round(row: Row) -> bool:
        return row.values["p"] >= 0 and row.verdict(level) == rival.verdict(level) and not row.clashes(rival)

    steps: list[Row] = []
    for distance in distances[: drivers.MOST]:
        if steps and abs(distance) < drivers.GROSS and comes_round(steps[-1]):
            break
        steps.append(lacking(len(steps) + 1))
    count, last = (len(steps), steps[-1]) if comes_round(steps[-1]) else (len(far), lacking(len(far)))
    subject = frame.extra("id")
    found = [
        {
            "term": term,
            "row": int(frame.rows[row]) + 1,
            **({"subject": subject.levels[subject.codes[row]]} if subject else {}),
            **({"value": float(frame.y[row])} if frame.response else {}),
            "distance": distance,
            "estimate_without": step.values["estimate"],
            "p_without": step.values["p"],
        }
        for row, distance, step in zip(far.tolist(), distances.tolist(), steps, strict=False)
    ]
    which = plural(count, f"outlying {noun}")
    gives = f"Without {which}, {answer.label} gives p = {last.values['p']:.2g}"
    if comes_round(last):
        return found, f"{gives}, and agrees with {rival.answer.label}."
    return found[:3], f"{gives}, and still differs from {rival.answer.label}: outliers are not the whole cause."


def _drivers_table(rows: Sequence[Mapping[str, Any]]) -> Table:
    columns: dict[str, Any] = {name: [row[name] for row in rows] for name in rows[0]}
    columns |= {name: np.array(own) for name, own in columns.items() if not isinstance(own[0], str)}
    headers = {"distance": "robust SDs", "estimate_without": "Estimate without", "p_without": "p without"}
    title = "Outlying rows, and the result without each and those above it"
    shown = tuple(name for name in columns if name != "estimate_without" or not np.isnan(columns[name]).all())
    return Table("drivers", columns, title, shown=shown, headers=headers, decimals={"distance": 1}, blanks=True)
