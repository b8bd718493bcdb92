"""`boot=`: put the bootstrap's standard errors, intervals and p-values in a method's table `estimates`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modelspec.arrays import Floats, Mask
from modelspec.errors import SpecError, listing
from modelspec.methods.findings import Findings
from modelspec.numerics import bootstrap
from modelspec.numerics.covariance import Covariance
from modelspec.numerics.multiplicity import NAMES, Adjustment, adjust
from modelspec.numerics.tails import Side, bounds, p_value, tail
from modelspec.planner.resampled import replicates
from modelspec.planner.resampled.replicates import Replicates
from modelspec.planner.resampled.trial import Trial, column, revised, terms_of
from modelspec.results.blocks import Table

KINDS = {
    "percentile": "percentile bootstrap",
    "t": "bootstrap-t",
    "bca": "BCa bootstrap",
    "wild": "wild bootstrap-t",
    "winsorized": "Winsorized percentile bootstrap",
}
_FEW = 10  # units in a group, under which intervals that are not studentized are clearly too short


class Scale(NamedTuple):
    """Where a method compares its estimates between strata: ratios as logs, correlations as Fisher's z."""

    forward: Callable[[Floats], Floats]
    null: float | None = None


def _scales(estimate: Floats, across: Floats) -> list[Scale]:
    same, fisher = np.isnan(across) | np.isclose(across, estimate, 1e-9, 0), np.isclose(across, np.arctanh(estimate))
    return [
        Scale(np.positive) if plain else Scale(np.arctanh) if z else Scale(np.log, 1.0)
        for plain, z in zip(same, fisher, strict=True)
    ]


def apply(trial: Trial, kind: str, draws: int, level: float, side: Side) -> Findings:
    if (table := trial.findings.table("estimates")) is None or "estimate" not in table.columns:
        raise SpecError("This result has no estimate to bootstrap.", "Remove boot=; test=permutation may serve.")
    terms, across = terms_of(table), trial.findings.table("across")
    estimate, se = (column(table, name, terms)[0] for name in ("estimate", "se"))
    found, notes = _draw(trial, table, kind, draws)
    se = se if found.se is None else found.se
    scales = _scales(estimate, column(across, "estimate", terms)[0])
    null = table.hypothesis.null if table.hypothesis else trial.arguments.get("null") or 0.0
    nulls = np.array([null if s.null is None or (table.hypothesis and len(terms) == 1) else s.null for s in scales])

    families, adjustment, simultaneous = _multiplicity(trial, table)
    members = np.bincount(families, ~np.isnan(estimate)).clip(1)[families] if simultaneous else np.ones(len(terms))
    values = found.estimates if found.errors is None else (found.estimates - estimate) / found.errors
    readings, fell_back = _read(values, estimate, se, nulls, tail(level, side) / members, found)
    lower, upper, below, above, extreme = np.array(readings).T
    if kind in ("t", "wild"):  # no pivot is made of an exact fit's rounding errors
        lower, upper = np.where(np.isnan(column(table, "se", terms)[0]), np.nan, [lower, upper])

    tested = ~np.isnan(column(table, "p", terms)[0]) if "p" in table.columns else bool(trial.method.boot)
    p = np.where(tested, p_value(below, above, side), np.nan)
    for family in np.unique(families):
        p[families == family] = adjust(p[families == family], adjustment)
    spread = np.array([_sd(each) for each in found.estimates.T])
    columns = {
        "se": np.where(np.isnan(estimate), np.nan, spread) if found.errors is None else se,
        "statistic": None if found.errors is None else np.where(tested, (estimate - nulls) / se, np.nan),
        "df": None,
        "p": p if np.any(tested) or "p" in table.columns else None,
        **bounds(lower, upper, side, *_natural_bounds(table, terms)),
    }
    findings = revised(trial.findings, replace(table, statistic="t"), columns)
    if across:
        spreads = [_sd(scale.forward(each)) for scale, each in zip(scales, found.estimates.T, strict=True)]
        shared = column(Table("", {"term": terms, "se": spreads}), "se", terms_of(across))[0]
        findings = revised(findings, across, {"se": shared, "df": None})

    facts = {"Intervals": f"{KINDS[kind]}, {draws:,} {found.of}"}
    if adjustment != "none" and len(terms) > 1:
        facts["Adjusted"] = f"p by {NAMES[adjustment]}" + ", intervals by Bonferroni" * simultaneous
    failed = np.isnan(values) & ~np.isnan(estimate if found.errors is None else se)
    notes += _notes(kind, terms, found, failed, fell_back, (extreme > 0) & ~np.isnan(estimate), lower == upper)
    findings = replace(findings, facts={**findings.facts, **facts}, notes=[*findings.notes, *notes])
    return _with_covariance(findings, found.estimates)


def _draw(trial: Trial, table: Table, kind: str, draws: int) -> tuple[Replicates, list[str]]:
    terms = terms_of(table)
    if kind in ("t", "wild") and "se" not in table.columns:
        cause = f"`boot={kind}` divides by a standard error, and this method has none but the bootstrap's."
        raise SpecError(cause, "Use boot=percentile or boot=bca.")
    if kind == "wild":
        return replicates.wild(trial, terms, draws), []
    if kind != "winsorized":
        return replicates.of_cases(trial, terms, draws, kind), []
    # Singh (1998): Winsorize less than the estimator trims, or its tails are cut twice.
    share = trial.arguments.get("trim", trial.arguments.get("share", 0.2)) / 2
    tamed = trial.on(replicates.winsorized(trial, share))
    found = replicates.of_cases(tamed, terms, draws, kind)
    own, moved = (column(each.findings.table("estimates"), "estimate", terms)[0] for each in (trial, tamed))
    far = np.flatnonzero(np.abs(moved - own) > 0.25 * np.array([_sd(each) for each in found.estimates.T]))
    where = listing(f"`{terms[j]}` to {moved[j]:.4g}" for j in far)
    note = f"Winsorizing moves {where}. The intervals and p-values are those of the Winsorized data."
    return replace(found, of=f"{found.of}, {100 * share:g}% of each tail pulled in"), [note] * bool(len(far))


def _multiplicity(trial: Trial, table: Table) -> tuple[np.ndarray, Adjustment, bool]:
    """Each estimate's family, how its p is adjusted, and whether the family's intervals hold together."""
    rows = len(terms_of(table))
    families = np.unique(table.columns.get("family", [""] * rows), return_inverse=True)[1]
    if trial.frame.response is None and rows > 1 and len(trial.frame.predictors) > 2:
        return families, "holm", False
    posthoc = trial.arguments.get("posthoc", "none")
    adjustment = posthoc if posthoc in (*NAMES, "none") else "holm"  # Tukey's and its kin assume normal estimates
    return families, adjustment, adjustment not in ("bh", "none")


def _read(
    values: Floats, estimate: Floats, se: Floats, nulls: Floats, tails: Floats, found: Replicates
) -> tuple[list[bootstrap.Reading], Mask]:
    """Each estimate's interval and tails, and where BCa had to give way to the percentile interval."""
    readings, fell_back, speeds = [], np.zeros(len(estimate), dtype=bool), found.acceleration
    for j, each in enumerate(values.T):
        draws, reading = np.sort(each[~np.isnan(each)]), None
        if len(draws) < 2 or np.isnan(estimate[j]):
            reading = bootstrap.UNDEFINED
        elif found.errors is not None:
            reading = bootstrap.studentized(draws, nulls[j], tails[j], estimate[j], se[j])
        elif speeds is not None:
            reading = bootstrap.bca(draws, nulls[j], tails[j], estimate[j], np.broadcast_to(speeds, estimate.shape)[j])
            fell_back[j] = reading is None
        readings.append(reading or bootstrap.percentile(draws, nulls[j], tails[j]))
    return readings, fell_back


def _sd(draws: Floats) -> float:
    finite = draws[np.isfinite(draws)]
    if len(finite) < 2:
        return np.nan
    return float(finite.std(ddof=1)) if np.ptp(finite) > 1e-14 * abs(finite[0]) else 0.0


def _natural_bounds(table: Table, terms: list[str]) -> tuple[Floats, Floats]:
    """The open end of a one-sided interval is where the method put it: 1 for a proportion, say."""
    least, most = (column(table, name, terms)[0] for name in ("lower", "upper"))
    return np.where(np.isnan(least), -np.inf, least), np.where(np.isnan(most), np.inf, most)


def _notes(
    kind: str, terms: list[str], found: Replicates, failed: Mask, fell_back: Mask, extreme: Mask, flat: Mask
) -> Iterator[str]:
    def named(which: Mask) -> str:
        return listing((f"`{terms[j]}`" for j in np.flatnonzero(which)), most=4)

    if failed.any():
        count = int(failed.any(axis=1).sum())
        yield (
            f"{count:,} of the {len(failed):,} resamples failed to estimate {named(failed.any(axis=0))}, and are left "
            "out there." + " With so many failures the intervals may be far off." * (count > len(failed) / 10)
        )
    if fell_back.any():
        yield f"BCa is undefined for {named(fell_back)}, as is common with ties, so the percentile interval is given."
    if flat.any():
        yield f"Nearly all resamples give the same {named(flat)}: the data are too tied or too few for the bootstrap."
    elif extreme.any():
        yield f"The interval of {named(extreme)} ends at the most extreme resample. Draw more: boot={kind}(99999)."
    if found.smallest < _FEW and found.errors is None:
        yield f"With only {found.smallest} to draw from in a sample or group, these intervals tend to be too short."


def _with_covariance(findings: Findings, estimates: Floats) -> Findings:
    """So that the verbs on a model use the bootstrap too."""
    model = findings.model
    if model is None or len(model.coefficients) != estimates.shape[1]:
        return findings
    known = np.isfinite(estimates) & ~np.isnan(model.coefficients)
    counts = known.sum(axis=0)
    deviations = np.where(known, estimates - np.where(known, estimates, 0).sum(axis=0) / counts, 0)
    deviations /= np.sqrt(np.maximum(counts - 1, 1))
    root = np.zeros((len(counts), len(counts)))
    root[:, : len(deviations)] = np.linalg.qr(deviations, mode="r").T  # keeps digits that a covariance would lose
    covariance = Covariance(root, np.zeros(len(counts)))
    return replace(findings, model=replace(model, covariance=covariance, df=np.inf))
