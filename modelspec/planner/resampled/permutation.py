"""`test=permutation`: refer a method's own statistic to its values when what the null makes arbitrary is shuffled."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from modelspec.arrays import Floats, Ints, Mask
from modelspec.data.columns import Labels
from modelspec.design.coding import INTERCEPT
from modelspec.design.frame import Frame, Kind, Variable
from modelspec.design.operators import snapped
from modelspec.errors import SpecError
from modelspec.methods.findings import Findings
from modelspec.methods.groups.spreads import OF_SPREAD
from modelspec.methods.shapes import Grouped
from modelspec.numerics import resampling
from modelspec.numerics.order import sort_within
from modelspec.numerics.ranks import rank
from modelspec.numerics.tails import Side
from modelspec.planner.resampled import t_tests
from modelspec.planner.resampled.replicates import linear_model
from modelspec.planner.resampled.trial import (
    Trial,
    aligned,
    as_strata,
    column,
    revised,
    terms_of,
    with_response,
    with_values,
)
from modelspec.planner.resampled.units import Units, groups_of
from modelspec.results.blocks import Table
from modelspec.values import frozen


@frozen
class Shuffle:
    """The rearrangements that are equally likely under the null hypothesis."""

    noun: str
    width: int
    count: int  # of the distinct ones; any number above the draws, if there are more
    listed: Callable[[Ints], Any]  # those with these numbers
    drawn: Callable[[int, range], Any]  # random ones, from a seed
    samples: Callable[[Any], Frame]
    shortcut: Callable[[Any], Floats] | None = None  # to a t statistic that orders samples as the estimate's test does
    unshuffled: Any = None  # for the shortcut: the rearrangement that was observed


class Target(NamedTuple):
    """The rows of a table that are tested, and which of its columns says how extreme a sample is."""

    table: Table
    terms: list[str]
    by: str  # statistic, p or estimate
    side: Side

    def scores(self, findings: Findings, samples: int) -> Floats:
        values = column(findings.table(self.table.name), self.by, self.terms, samples)
        if self.by == "p":
            return -np.log(np.maximum(values, 1e-300))
        return _sided(values, self.side)


def _sided(values: Floats, side: Side) -> Floats:
    return np.abs(values) if side == "two_sided" else values if side == "greater" else -values


def _refusal(cause: str, mend: str = "Use boot= in its place.") -> SpecError:
    return SpecError(f"`test=permutation` has no meaning here: {cause}", mend)


def apply(trial: Trial, findings: Findings, draws: int, side: Side) -> Findings:
    """`findings` are the trial's, perhaps with bootstrap intervals."""
    null = _under_null(trial)
    shuffle, targets = _shuffle(null, draws), _targets(trial, side)
    targets = targets[-1:] if shuffle.shortcut else targets
    exact, seed = shuffle.count <= draws, trial.seed("permutations")
    total = shuffle.count if exact else draws

    def read(found: Findings, samples: int) -> Floats:
        return np.hstack([target.scores(found, samples) for target in targets])

    def batch(some: range) -> Floats:
        moves = shuffle.listed(np.arange(some.start, some.stop)) if exact else shuffle.drawn(seed, some)
        return _sided(shuffle.shortcut(moves), side) if shuffle.shortcut else null.again(shuffle.samples(moves), read)

    scores = resampling.replicate(batch, total, shuffle.width, heavy=not shuffle.shortcut)
    seen = (_sided(shuffle.shortcut(shuffle.unshuffled), side) if shuffle.shortcut else read(null.findings, 1))[0]
    sizes = np.abs(np.nan_to_num(np.vstack([seen, scores[:999]]), posinf=0, neginf=0))
    noise = 1e-9 * np.maximum(sizes[0], np.median(sizes, axis=0))
    # A rearrangement without a statistic, such as one that leaves each group constant, counts against significance.
    hits = (~(scores < seen - noise)).sum(axis=0)
    p = np.where(np.isnan(seen), np.nan, np.maximum(hits, 1) / total if exact else (1 + hits) / (1 + total))

    for target, part in zip(targets, np.split(p, np.cumsum([len(t.terms) for t in targets])[:-1]), strict=True):
        table = findings.table(target.table.name)
        assert table
        terms = terms_of(table)
        new = aligned(part, target.terms, terms)
        if table.name == "tests":
            new = np.where(np.isin(terms, target.terms), new, column(table, "p", terms)[0])
        findings = revised(findings, replace(table, headers={**table.headers, "p": "perm. p"}), {"p": new})

    what = "" if targets[-1].table.name == "estimates" else " (the overall test)"
    how = f"all {total:,}" if exact else f"{total:,} random"
    plain = ", not studentized" * any(target.by == "estimate" for target in targets)
    notes = list(findings.notes)
    if failed := int((np.isnan(scores) & ~np.isnan(seen)).any(axis=1).sum()):
        notes.append(f"{failed:,} of the {total:,} permutations have no statistic, and count as extreme.")
    return replace(findings, notes=notes, facts={**findings.facts, "P-value": f"{how} {shuffle.noun}{plain}{what}"})


def _targets(trial: Trial, side: Side) -> list[Target]:
    """Overall tests, and estimates other than pairwise comparisons, whose null is not that all groups are alike."""
    targets, model = [], trial.model
    for table in filter(None, map(trial.findings.table, ("tests", "estimates"))):
        terms, signed = terms_of(table), table.statistic in ("t", "z") and "statistic" in table.columns
        if table.name == "tests" and len(trial.frame.terms) <= 1:
            terms = terms[:1]
        elif table.name == "estimates" and model:
            slopes = set(model.design.names) - {INTERCEPT}  # with several outcomes, a term is `outcome:column`
            terms = [term for term in terms if term in slopes or term.partition(":")[2] in slopes]
        elif table.name == "estimates" and len(terms) > 1 and any(len(v.levels) > 2 for v in trial.frame.predictors):
            continue
        by_size = table.statistic == "F" and table.name == "tests" and "statistic" in table.columns
        if terms and ("p" in table.columns or trial.method.boot):
            by = "statistic" if signed or by_size else "p" if "p" in table.columns else "estimate"
            targets.append(Target(table, terms, by, "two_sided" if by_size or table.two_sided else side))
    if not targets:
        raise _refusal("this method has no overall test.", "Remove it, or use robust=trim or robust=rank.")
    return targets


def _under_null(trial: Trial) -> Trial:
    """The trial on data moved so that the null value is 0, with a row for each case."""
    frame, null = trial.frame.ungrouped(), trial.arguments.get("null")
    if frame.extra("se"):
        raise _refusal("rows within a cluster cannot be exchanged.", "Use boot=wild.")
    if "id" in frame.extras and frame.counts is not None:
        units = Units.of(frame)
        frame = units.samples(np.arange(units.sizes.sum())[None]).pooled()
    frame, arguments = frame.written_out(), trial.arguments
    numeric = frame.response is not None and frame.response.kind is Kind.NUMERIC
    default = trial.method.parameters["null"].default if "null" in trial.method.parameters else None
    if not frame.predictors and not (numeric and default == 0) and "earlier" not in frame.extras:
        mend = "Use boot= in its place." if numeric else "Use test=exact."
        raise _refusal("only the centre of a numeric sample can be tested by changing signs.", mend)
    if null is not None and np.any(null != default):
        if not numeric or default != 0:
            raise _refusal("shuffling stands for no difference, and null= asks for another.")
        shift = null * (frame.predictors[0].values if frame.predictors else np.ones(frame.size))
        frame = replace(frame, response=with_values(frame.response, snapped(frame.y, -shift)))
        arguments = {**arguments, "null": 0.0}
    if trial.method.name in OF_SPREAD:  # their null leaves each group its own centre
        groups = frame.predictors[0]
        centres = sort_within(frame.y, groups.codes, (1, len(groups.levels))).quantile(0.5)[0]
        frame = replace(frame, response=with_values(frame.response, frame.y - centres[groups.codes]))
    return trial if frame is trial.frame else replace(trial, arguments=arguments).on(frame)


def _shuffle(trial: Trial, draws: int) -> Shuffle:
    frame, model = trial.frame, trial.model
    if not frame.predictors:
        return _signs(trial)
    if frame.response is None:
        if len(frame.predictors) > 2 or "given" in frame.extras:
            raise _refusal("shuffling one variable would break its ties to all the others.")
    elif "id" in frame.extras:
        if len(frame.predictors) > 1:
            raise _refusal("with several factors and repeated measures, no shuffle keeps the other effects.")
        return _within_subjects(frame, draws)
    elif len(frame.predictors) > 1 and issubclass(trial.method.shape, Grouped) and not trial.method.boot:
        return _across_cells(frame, draws)
    elif len(frame.predictors) > 1 or not frame.intercept or (model and len(model.design.names) > 2):
        return _residuals(trial, draws)
    return _labels(trial, draws)


def _signs(trial: Trial) -> Shuffle:
    frame, n, scores = trial.frame, trial.frame.size, None
    if trial.method.name in t_tests.POOLS:
        scores = frame.y
    elif trial.method.name == "signed_rank":
        scores = np.sign(frame.y) * (rank(np.abs(frame.y)).midranks - (frame.y == 0).sum())
    return Shuffle(
        "changes of sign",
        n,
        2 ** min(n, 40),
        lambda numbers: 1.0 - 2 * (numbers[:, None] >> np.arange(n) & 1),
        lambda seed, some: resampling.signs(seed, some, n),
        lambda signs: (
            _swapped(frame, signs < 0) if "earlier" in frame.extras else with_response(frame, signs * frame.y)
        ),
        None if scores is None else t_tests.flipped(scores),
        np.ones((1, n)),
    )


def _swapped(pairs: Frame, swaps: Mask) -> Frame:
    """Samples of paired outcomes, in which some subjects have theirs the other way round."""
    copies = as_strata(pairs, np.broadcast_to(np.arange(pairs.size), swaps.shape))
    earlier, later = copies.extras["earlier"][0], copies.response
    assert later

    def mixed(own: Variable, other: Variable) -> Variable:
        return replace(own, column=Labels(np.where(swaps.ravel(), other.codes, own.codes), own.levels))

    return replace(
        copies, response=mixed(later, earlier), extras={**copies.extras, "earlier": (mixed(earlier, later),)}
    )


def _by_keys(noun: str, sizes: Ints, draws: int, samples: Callable[[Ints], Frame]) -> Shuffle:
    """Rows put in the order of their keys, of which the first `sizes[0]` get one label, and so on."""
    n = int(sizes.sum())
    return Shuffle(
        noun,
        n,
        resampling.count_arrangements(sizes, draws),
        lambda numbers: resampling.arrangements(numbers, sizes),
        lambda seed, some: resampling.keys(seed, some, n),
        lambda keys: samples(np.argsort(keys, axis=1)),
    )


def _relabelled(frame: Frame, rows: Ints, labelled_as: Ints) -> Frame:
    """Samples of these rows, whose first predictor takes its values from the rows `labelled_as`."""
    samples = as_strata(frame, rows)
    first = frame.predictors[0].take(np.tile(labelled_as, len(rows)))
    return replace(samples, predictors=(first, *samples.predictors[1:]))


def _labels(trial: Trial, draws: int) -> Shuffle:
    frame, values = trial.frame, trial.frame.predictors[0].values.ravel()
    order, sizes = np.argsort(values, kind="stable"), np.unique(values, return_counts=True)[1]
    shuffle = _by_keys("permutations", sizes, draws, lambda rows: _relabelled(frame, rows, order))
    if trial.method.name in t_tests.POOLS:
        shortcut = t_tests.relabelled(frame.y, sizes[0], t_tests.POOLS[trial.method.name])
    elif trial.method.name == "mann_whitney":  # Student's t of the ranks rises with their sum
        shortcut = t_tests.relabelled(rank(frame.y).midranks, sizes[0], pooled=True)
    else:
        return shuffle
    return replace(shuffle, shortcut=shortcut, unshuffled=frame.predictors[0].codes[None])


def _across_cells(frame: Frame, draws: int) -> Shuffle:
    """Pauly, Brunner and Konietschke (2015): a studentized test of one term holds whatever the other terms are."""
    cells = groups_of(frame)
    cell_by_cell = frame.take(np.argsort(cells, kind="stable"))
    return _by_keys("permutations", np.bincount(cells), draws, lambda rows: with_response(cell_by_cell, frame.y[rows]))


def _residuals(trial: Trial, draws: int) -> Shuffle:
    """Ter Braak (1992): with the fit taken out every coefficient is zero, so one shuffle serves all terms."""
    if (model := linear_model(trial)) is None:
        raise _refusal("shuffling would break the other terms, and this method has no residuals to shuffle instead.")
    frame = model.frame
    root = np.ones(frame.size) if frame.weights is None else np.sqrt(frame.weights)
    errors, offset = model.residuals * root, 0 if frame.offset is None else frame.offset
    return _by_keys(
        "permutations of residuals",
        np.ones(frame.size, dtype=np.intp),
        draws,
        lambda rows: with_response(frame, errors[rows] / root + offset),
    )


def _within_subjects(frame: Frame, draws: int) -> Shuffle:
    subject, occasion = frame.extras["id"][0], frame.predictors[0]
    order, levels = np.lexsort([occasion.codes, subject.codes]), len(occasion.levels)
    rows, ones = order.reshape(-1, levels), np.ones(levels, dtype=np.intp)
    each = resampling.count_arrangements(ones, draws)

    def listed(numbers: Ints) -> Ints:
        digits = numbers[:, None] // each ** np.arange(len(rows)) % each
        return resampling.arrangements(digits.ravel(), ones)

    def samples(keys: Ints) -> Frame:
        places = np.argsort(keys.reshape(-1, *rows.shape), axis=2)
        return _relabelled(frame, np.take_along_axis(rows[None], places, axis=2).reshape(len(places), -1), order)

    return Shuffle(
        "permutations within subjects",
        frame.size,
        each ** min(len(rows), 40),
        listed,
        lambda seed, some: resampling.keys(seed, some, frame.size),
        samples,
    )
