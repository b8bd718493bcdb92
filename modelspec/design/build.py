"""Build the model frame: evaluate on the whole table, then drop rows with one mask."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

import numpy as np

from modelspec.arrays import Mask
from modelspec.data.columns import Indicator, Labels, Numbers, as_labels, cross
from modelspec.design.evaluate import evaluate
from modelspec.design.frame import Frame, Kind, Variable
from modelspec.design.functions.arithmetic import concatenate
from modelspec.design.roles import is_counts, roles_of
from modelspec.design.scope import Basis, Scope, Value, column, common_length, logical, numbers, stretch
from modelspec.design.variables import amounts, as_factor, classify, option_columns, with_event
from modelspec.errors import DataError, SpecError, listing, plural
from modelspec.numerics.moments import inner
from modelspec.results.blocks import Strata
from modelspec.syntax.nodes import Call, Formula, Keyword, List, Name, Node


class NoRows(DataError):
    """No row is left. That is a fault in a table, but not in one batch of it, whose counts go on."""

    dropped = 0
    missing: Mapping[str, int] = MappingProxyType({})

    def after(self, dropped: int, missing: Mapping[str, int]) -> "NoRows":
        self.dropped, self.missing = dropped, missing
        return self


def model_frame(formula: Formula, options: Mapping[str, Keyword], scope: Scope) -> Frame:
    """Reads the options `where=`, `event=` and those that name columns; others are left to the planner."""
    named = option_columns(options, scope)
    if formula.strata and "population" in options and "population" not in named:
        mend = "Name a column that holds the size of each stratum's population."
        raise SpecError("One `population=` cannot serve several strata.", mend, options["population"].span)
    responses, terms, nodes, optional = roles_of(formula, named, scope)
    scope = learning_scope(options, scope)

    whole = {label: evaluate(node, scope) for label, node in nodes.items()}
    size = _stretch(whole, scope)
    kept, dropped, missing, notes = _complete(nodes, whole, optional, scope, size)
    rows = None if kept is None else np.flatnonzero(kept)
    chosen = kept if rows is not None and len(rows) > 0.97 * size else rows  # a mask copies long runs whole

    def variable(node: Node, response: bool = False) -> Variable:
        value = whole[node.label]
        return classify(node, value if chosen is None else value.take(chosen), value, response)

    frame = Frame(
        size if rows is None else len(rows),
        variable(responses[0], response=True) if responses else None,
        tuple(map(variable, terms.variables)),
        terms.terms,
        terms.intercept,
        tuple(map(variable, terms.offsets)),
        extras={option: tuple(map(variable, nodes)) for option, nodes in named.items()},
        positions=rows,
        dropped=dropped,
        missing=missing,
        notes=notes,
        scope=scope,
    )
    if formula.strata:
        frame = _stratify(frame, [variable(node) for node in formula.strata])
    if isinstance(formula.response, List) or len(responses) > 1:
        assert formula.response
        shape = _with_totals if is_counts(formula.response) else _lengthen
        frame = shape(frame, formula.response, [variable(node, response=True) for node in responses])
    elif frame.response and isinstance(frame.response.column, Basis):
        only = column(frame.response.column, responses[0])
        frame = replace(frame, response=classify(responses[0], only, only))
    if frame.extras or frame.trials is not None:
        frame = _settle_extras(frame)
    if "event" in options:
        if frame.response is None or frame.trials is not None:
            raise SpecError("`event=` needs a response with two levels.", "Remove it.", options["event"].span)
        frame = replace(frame, response=with_event(frame.response, options["event"].value, scope))
    return frame


def learning_scope(options: Mapping[str, Keyword], scope: Scope) -> Scope:
    """The scope of a spec's variables, which knows the rows that where= keeps and the cases they stand for."""
    counts = None
    if "freq" in options:
        given = evaluate(options["freq"], scope)
        # Counts of another length can only go with a literal spec, which takes nothing from the table.
        if scope.data is None or len(given) in (1, scope.data.rows):
            counts = numbers(stretch(given, scope.data.rows) if scope.data else given, options["freq"].value)
    kept = _where(options["where"].value, replace(scope, counts=counts)) if "where" in options else None
    learned = scope.learned if scope.replay else {}
    return Scope(scope.data, scope.parameters, scope.seed, kept, counts, learned, scope.replay)


def _where(node: Node, scope: Scope) -> Mask:
    condition = logical(evaluate(node, scope), node)
    if scope.data is None or len(condition) not in (1, scope.data.rows):
        raise SpecError("`where=` needs one TRUE or FALSE for each row of a table.", "Compare a column.", node.span)
    kept: Mask = np.broadcast_to(condition == 1, scope.data.rows)
    if not kept.any():
        mend = "Widen the condition; `describe` shows the values."
        if np.isnan(condition).all():
            mend = "It is NA in every row. Test for NA with is.na(x), and summarise with mean(x, na.rm=TRUE)."
        raise NoRows("`where=` keeps no rows.", mend, node.span)
    return kept


def _stretch(values: dict[str, Value], scope: Scope) -> int:
    """Bring single values to the table's length, unless the spec is all literal, as `437 of 980 ~ 1` is."""
    lengths = set(map(len, values.values()))
    size = lengths.pop() if len(lengths) == 1 else common_length(*values.values())
    if lengths:
        values.update({label: stretch(value, size) for label, value in values.items()})
    if scope.kept is not None and size != len(scope.kept):
        raise SpecError("`where=` chooses rows of the table, and this spec uses none of its columns.", "Remove it.")
    return size


def _complete(
    nodes: Mapping[str, Node], values: Mapping[str, Value], optional: Container[str], scope: Scope, size: int
) -> tuple[Mask | None, int, dict[str, int], tuple[str, ...]]:
    """The rows to use (None for all), how many are dropped, those by column, and notes."""
    kept, missing, notes = scope.kept, {}, []
    incomplete: Mask | None = None

    def count(rows: Mask) -> int:
        if scope.counts is None or len(scope.counts) != len(rows):  # a literal spec has no rows of the table
            return int(np.count_nonzero(rows))
        return int(np.nan_to_num(scope.counts[rows], nan=1).clip(0, 2**53).sum())  # wild counts are refused later

    for label, value in values.items():
        if _is_sound(value):
            continue
        _refuse_infinite(nodes[label], value, kept)
        gaps = value.missing() if kept is None else value.missing() & kept
        if label not in optional and gaps.any():
            missing[label] = count(gaps)
            incomplete = gaps if incomplete is None else incomplete | gaps
            notes += _undefined(nodes[label], gaps, scope)
    if incomplete is not None:
        kept = ~incomplete if kept is None else kept & ~incomplete
    dropped = 0 if incomplete is None else count(incomplete)
    if size == 0 or (kept is not None and not kept.any()):
        counted = listing(f"`{label}` is missing in {plural(n, 'row')}" for label, n in missing.items())
        cause = f"No row is complete: {counted}." if missing else "There are no rows."
        raise NoRows(cause, "Check the data.").after(dropped, missing)
    return kept, dropped, missing, tuple(notes)


def _is_sound(value: Value) -> bool:
    """In one fast pass: a NaN or an infinity spoils the sum of squares."""
    if isinstance(value, Labels):
        return bool(value.codes.min(initial=0) >= 0)
    return isinstance(value, Indicator) or bool(inner(flat := value.values.ravel("K"), flat) < 1e300)


def _refuse_infinite(node: Node, value: Value, kept: Mask | None) -> None:
    if isinstance(value, Labels):
        return
    huge = (value.values > 1e150) | (value.values < -1e150)  # the square would overflow
    huge = huge if huge.ndim == 1 else np.asarray(huge.any(axis=1))
    if (huge := huge if kept is None else huge & kept).any():
        row = int(huge.argmax())
        what = "infinite" if np.isinf(value.values[row]).any() else "too large to square"
        mend = "Leave such rows out with where=, or transform them otherwise: log(0) is infinite."
        raise DataError(f"`{node.label}` is {what} in row {row + 1}.", mend, node.span)


def _undefined(node: Node, gaps: Mask, scope: Scope) -> list[str]:
    """Rows lost to the expression itself, as to log(-1), are not missing at random."""
    if isinstance(node, Name) or scope.data is None or len(gaps) != scope.data.rows:
        return []
    for name in node.names:
        gaps = gaps & ~scope.data[name].missing() if name in scope.data else gaps
    if not gaps.any():
        return []
    first = int(gaps.argmax()) + 1
    return [f"`{node.label}` is undefined in {plural(gaps.sum(), 'row')} with no missing data (first, row {first})."]


def _stratify(frame: Frame, variables: Sequence[Variable]) -> Frame:
    factors = [as_labels(column(each.column, each.node)) for each in variables]
    stratum, cells = cross([(factor.codes, len(factor.levels)) for factor in factors])
    names = tuple(each.node.name if isinstance(each.node, Name) else each.label for each in variables)
    return replace(frame, strata=Strata(names, tuple(factor.levels for factor in factors), cells), stratum=stratum)


def _with_totals(frame: Frame, node: Node, parts: Sequence[Variable]) -> Frame:
    cases, other = (amounts(part, frame.positions, whole=True) for part in parts)
    trials = cases + other if isinstance(node, Call) else other
    if (cases > trials).any():
        place = int((cases > trials).argmax())
        cause = f"Row {frame.rows[place] + 1} has {cases[place]:g} cases of {trials[place]:g}."
        raise DataError(cause, "The total comes second, and includes the cases.", node.span)
    return replace(frame, response=Variable(node, Kind.BINARY, Numbers(cases)), trials=trials)


def _lengthen(frame: Frame, node: Node, measures: Sequence[Variable]) -> Frame:
    """`[a, b, c] ~ terms` becomes `y ~ (terms) * time, id=row`."""
    if "id" in frame.extras:
        raise SpecError("In wide form each row is a subject.", "Remove id=.", frame.extras["id"][0].node.span)
    # The measures go along as extras, so that they lose and repeat the rows that the frame does.
    frame = _settle_extras(replace(frame, extras={**frame.extras, "measures": tuple(measures)}))
    frame = frame.written_out()  # under freq=, each case is a subject of its own
    extras = dict(frame.extras)
    measures, frame = extras.pop("measures"), replace(frame, extras=extras)
    size, times = frame.size, len(measures)

    name = "time" + "." * any(each.label == "time" for each in frame.predictors)
    time = Labels(np.repeat(np.arange(times), size), tuple(each.label for each in measures), "factor")
    subjects = np.tile(np.arange(size), times)
    subject = Variable(Name(node.span, "subject"), Kind.NUMERIC, Numbers(subjects.astype(float)))
    long, last = frame.take(subjects), len(frame.predictors)
    return replace(
        long,
        response=_end_to_end(node, measures),
        predictors=(*long.predictors, classify(Name(node.span, name), time, time)),
        terms=tuple(sorted([*frame.terms, (last,), *((*term, last) for term in frame.terms)], key=len)),
        extras={**long.extras, "id": (subject,)},
    )


def _end_to_end(node: Node, measures: Sequence[Variable]) -> Variable:
    """The one response that wide columns make, with the kind and levels that it would have in long form."""
    labels = [each.column for each in measures if isinstance(each.column, Labels)]
    if len(labels) < len(measures):
        values = Numbers(np.concatenate([numbers(each.column, each.node) for each in measures]))
        if all(isinstance(each.column, Numbers) and each.column.kind == "logical" for each in measures):
            values = Numbers(values.values, "logical")
        binary = all(each.kind is Kind.BINARY for each in measures)
        return Variable(node, Kind.BINARY if binary else Kind.NUMERIC, values)
    stacked = as_labels(concatenate(*labels))
    fullest = max(labels, key=lambda each: len(each.levels))
    if fullest.kind != "text":  # a declared order holds
        stacked = stacked.recode(list(dict.fromkeys([*fullest.levels, *stacked.levels])))
    stacked = Labels(stacked.codes, stacked.levels, "factor")
    return classify(node, stacked, stacked, response=True)


def _settle_extras(frame: Frame) -> Frame:
    """Move `freq=` into the counts, leave out rows that stand for nothing, and make subjects and clusters levels."""
    extras = dict(frame.extras)
    counts = amounts(extras.pop("freq")[0], frame.positions, whole=True) if "freq" in extras else frame.counts
    weights = amounts(extras["weights"][0], frame.positions, whole=False) if "weights" in extras else None
    frame = replace(frame, counts=counts, extras=extras)
    sizes = [size for size in (counts, weights, frame.trials) if size is not None]
    if not all(size.all() for size in sizes):
        frame = _relevel(frame.take(np.all(sizes, axis=0)))
    extras = dict(frame.extras)
    for option in extras.keys() & {"id", "se"}:
        extras[option] = tuple(as_factor(each, lazy=True) for each in extras[option])
    predictors = frame.predictors
    if "id" in extras:
        predictors = tuple(as_factor(each) if _has_two_values(each) else each for each in predictors)
    return replace(frame, extras=extras, predictors=predictors)


def _has_two_values(variable: Variable) -> bool:
    return variable.kind is Kind.NUMERIC and variable.values.ndim == 1 and len(np.unique(variable.values)) == 2


def _relevel(frame: Frame) -> Frame:
    """Count levels and strata again after rows have gone."""
    if frame.size == 0:
        empty = NoRows("Every row has a count or weight of zero.", "Check the column that gives them.")
        raise empty.after(frame.dropped, frame.missing)

    def again(each: Variable, response: bool = False) -> Variable:
        return classify(each.node, each.column, each.column, response) if isinstance(each.column, Labels) else each

    if frame.strata and frame.stratum is not None:
        present, stratum = np.unique(frame.stratum, return_inverse=True)
        frame = replace(frame, strata=replace(frame.strata, cells=frame.strata.cells[present]), stratum=stratum)
    return replace(
        frame, response=frame.response and again(frame.response, True), predictors=tuple(map(again, frame.predictors))
    )
