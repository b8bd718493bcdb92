"""`boot=`: put the bootstrap's standard errors, intervals and p-values in a method's table `estimates`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from modelspec.arrays import Floats, Mask
from modelspec.errors import SpecError, listing
from modelspec.methods.findings import Findings
from modelspec.numerics import bootstrap
from modelspec.numerics.covariance import Covariance
from modelspec.numerics.moments import NOISE
from modelspec.numerics.multiplicity import NAMES, Adjustment, adjust
from modelspec.numerics.tails import Side, bounds, p_value, tail
from modelspec.planner.resampled import replicates
from modelspec.planner.resampled.replicates import Replicates
from modelspec.planner.resampled.trial import Trial, aligned, column, revised, terms_of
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
    """Where a method's table `across` has its estimates: ratios as logs, correlations as Fisher's z."""

    ratio: Mask
    fisher: Mask

    @classmethod
    def of(cls, estimate: Floats, across: Floats) -> "Scale":
        changed = ~np.isnan(across) & ~np.isclose(across, estimate, 1e-9, 0)
        fisher = changed & np.isclose(across, np.arctanh(estimate))
        return cls(changed & ~fisher, fisher)

    def forward(self, values: Floats) -> Floats:
        if not (self.ratio | self.fisher).any():
            return values
        return np.where(self.ratio, np.log(values), np.where(self.fisher, np.arctanh(values), values))

    def back(self, values: Floats) -> Floats:
        return np.where(self.ratio, np.exp(values), np.where(self.fisher, np.tanh(values), values))


def apply(trial: Trial, kind: str, draws: int, level: float, side: Side) -> Findings:
    table, across = trial.findings.table("estimates"), trial.findings.table("across")
    if table is None or "estimate" not in table.columns:
        raise SpecError("This result has no estimate to bootstrap.", "Remove boot=; test=permutation may serve.")
    terms, side = terms_of(table), "two_sided" if table.two_sided else side
    estimate = column(table, "estimate", terms)[0]
    scale = Scale.of(estimate, column(across, "estimate", terms)[0])
    nulls = _nulls(trial, table, scale)
    families, adjustment, simultaneous = _multiplicity(trial, table)
    members = np.bincount(families, ~np.isnan(estimate)).clip(1)[families] if simultaneous else np.ones(len(terms))
    tested = ~np.isnan(column(table, "p", terms)[0] if "p" in table.columns else nulls)

    found, notes = _draw(trial, terms, kind, draws)
    findings, tails = trial.findings, tail(level, side) / members
    columns: dict[str, Floats | None] = {"statistic": None, "df": None}
    if found.errors is None:
        values, defined = found.estimates, ~np.isnan(estimate)
        readings, fell_back = _read(values, estimate, nulls, tails, found.acceleration)
        lower, upper, below, above, extreme = np.array(readings).T
        columns["se"] = spread = np.where(defined, _sd(values), np.nan)
        if kind == "percentile" and not trial.method.boot:
            notes += _bias_note(terms, values, estimate, spread)
        if across:
            scaled = aligned(_sd(scale.forward(values)), terms, terms_of(across))
            findings = revised(findings, across, {"se": scaled, "df": None})
    else:
        centre, se = (column(replicates.pivotal(findings), name, terms)[0] for name in ("estimate", "se"))
        if found.se is not None:
            columns["se"] = se = np.where(np.isnan(se), np.nan, found.se)
        # The equal-tailed bootstrap-t is the percentile interval of these.
        values, defined = centre - se * (found.estimates - centre) / found.errors, ~np.isnan(centre + se)
        readings, fell_back = _read(values, centre, scale.forward(nulls), tails, None)
        lower, upper, below, above, extreme = np.array(readings).T
        lower, upper = scale.back(lower), scale.back(upper)
        columns["statistic"] = np.where(tested, (centre - scale.forward(nulls)) / se, np.nan)
        table = replace(table, statistic="t")

    p = np.where(tested, p_value(below, above, side), np.nan)
    if "p_unadjusted" in table.columns:
        columns["p_unadjusted"] = p.copy()
    for family in np.unique(families):
        p[families == family] = adjust(p[families == family], adjustment)
    if adjustment != "none":  # the title may name the method's own adjustment
        table = replace(table, title=table.title.partition(" (")[0])
    if tested.any():
        columns["p"] = p
    ends = bounds(lower, upper, side, *_natural_bounds(table, terms))
    findings = _with_ratios(revised(findings, table, columns | ends), terms, estimate, ends)
    if signs := findings.table("signs"):  # its coverage is that of the interval which this one replaces
        findings = revised(findings, signs, {"coverage": None})

    facts = {"Intervals": f"{KINDS[kind]}, {draws:,} {found.of}"}
    if simultaneous and len(terms) > 1:
        facts["Adjusted"] = f"p by {NAMES[adjustment]}, intervals by Bonferroni"
    notes += _notes(kind, terms, found, np.isnan(values) & defined, fell_back, extreme > 0, lower == upper)
    # The method's own standard errors survive only where the bootstrap divides by them.
    kept = {
        name: fact for name, fact in findings.facts.items() if name != "Standard errors" or found.errors is not None
    }
    findings = replace(findings, facts=kept | facts, notes=[*findings.notes, *findings.resampler_notes, *notes])
    return _with_covariance(findings, found.estimates) if trial.model else findings


def _nulls(trial: Trial, table: Table, scale: Scale) -> Floats:
    """Each estimate's value under its null hypothesis; NaN for one that the method does not test."""
    null = table.hypothesis.null if table.hypothesis else trial.arguments.get("null") or 0.0
    if "p" not in table.columns and not trial.method.boot:
        return np.full(len(scale.ratio), np.nan)
    return np.array([null]) if table.hypothesis and len(scale.ratio) == 1 else np.where(scale.ratio, 1.0, null)


def _with_ratios(findings: Findings, terms: list[str], estimate: Floats, ends: dict[str, Floats]) -> Findings:
    """A table of the estimates' exponentials, such as odds ratios, takes its intervals from theirs."""
    for table in findings.tables:
        if table.name != "estimates" and {"term", "estimate", "lower"} <= table.columns.keys():
            own = terms_of(table)
            if np.allclose(column(table, "estimate", own), np.exp(aligned(estimate, terms, own)), equal_nan=True):
                new = {name: np.exp(aligned(end, terms, own)) for name, end in ends.items()}
                findings = revised(findings, table, new)
    return findings


def _draw(trial: Trial, terms: list[str], kind: str, draws: int) -> tuple[Replicates, list[str]]:
    if trial.arguments.get("population") is not None or "population" in trial.frame.extras:
        raise SpecError("The bootstrap draws with replacement, so it cannot allow for `population=`.", "Remove one.")
    if kind in ("t", "wild") and "se" not in (replicates.pivotal(trial.findings) or Table("", {})).columns:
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
    far = np.flatnonzero(np.abs(moved - own) > 0.25 * _sd(found.estimates))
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
    adjustment: Any = posthoc if posthoc in (*NAMES, "none") else "holm"  # Tukey's and its kin assume normal estimates
    return families, adjustment, adjustment not in ("bh", "none")


def _read(
    values: Floats, estimate: Floats, nulls: Floats, tails: Floats, acceleration: Floats | None
) -> tuple[list[bootstrap.Reading], Mask]:
    """Each estimate's interval and tails, and where BCa had to give way to the percentile interval."""
    readings, fell_back = [], np.zeros(len(estimate), dtype=bool)
    for j, each in enumerate(values.T):
        draws, reading = np.sort(each[~np.isnan(each)]), None
        if len(draws) < 2 or np.isnan(estimate[j]):
            reading = bootstrap.UNDEFINED
        elif acceleration is not None:
            speed = np.broadcast_to(acceleration, estimate.shape)[j]
            reading = bootstrap.bca(draws, nulls[j], tails[j], estimate[j], speed)
            fell_back[j] = reading is None
        readings.append(reading or bootstrap.percentile(draws, nulls[j], tails[j]))
    return readings, fell_back


def _sd(values: Floats) -> Floats:
    """Of each column's finite values; 0 where they differ by rounding alone."""
    columns = [each[np.isfinite(each)] for each in values.T]
    return np.array([c.std(ddof=1) * (np.ptp(c) > NOISE * abs(c[0])) if len(c) > 1 else np.nan for c in columns])


def _natural_bounds(table: Table, terms: list[str]) -> tuple[Any, Any]:
    """The open end of a one-sided interval is where the method put it: 1 for a proportion, say."""
    least, most = (column(table, name, terms)[0] for name in ("lower", "upper"))
    return np.where(np.isnan(least), -np.inf, least), np.where(np.isnan(most), np.inf, most)


def _named(terms: list[str], which: Any) -> str:
    return listing((f"`{terms[j]}`" for j in np.flatnonzero(which)), most=4)


def _bias_note(terms: list[str], values: Floats, estimate: Floats, se: Floats) -> list[str]:
    known = np.isfinite(values)
    biased = np.abs(np.where(known, values - estimate, 0).sum(axis=0)) > 0.75 * se * known.sum(axis=0)
    named = _named(terms, biased & (se > 0))
    note = f"The resamples of {named} lie mostly to one side of it, and so does its interval. boot=bca allows for that."
    return [note] if named else []


def _notes(
    kind: str, terms: list[str], found: Replicates, failed: Mask, fell_back: Mask, extreme: Mask, flat: Mask
) -> Iterator[str]:
    named = partial(_named, terms)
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
    # The triangle keeps digits that a covariance would lose.
    root[:, : len(deviations)] = np.transpose(np.linalg.qr(deviations, mode="r"))
    covariance = Covariance(root, np.zeros(len(counts)))
    return replace(findings, model=replace(model, covariance=covariance, df=np.inf))
