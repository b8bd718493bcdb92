"""`simulate`: how a spec's method does on samples from the table."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from modelspec import limits
from modelspec.arrays import Ints, Mask
from modelspec.design.frame import Frame
from modelspec.design.scope import Scope
from modelspec.errors import DataError, SpecError, listing, plural
from modelspec.methods.findings import Findings
from modelspec.methods.options import Option, integer, spelled, vector
from modelspec.methods.shapes import Regression
from modelspec.numerics import performance
from modelspec.numerics.heterogeneity import brown_forsythe
from modelspec.numerics.performance import Measure
from modelspec.planner import stack
from modelspec.planner.plan import Plan
from modelspec.planner.resampled.replicates import pivotal
from modelspec.planner.resampled.trial import column
from modelspec.planner.resampled.units import unit_option
from modelspec.planner.simulation import NullWorld, Population, Replicates
from modelspec.render.plots.trust import Sampled, simulation_chart
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import Node, items
from modelspec.values import frozen
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.requests import plan_of, refuse_both

Size = tuple[int, ...]  # one number for every group, or one for each; none for the table's own sizes
_USUAL: Size = (20,)
_HEADERS = {
    "truth": "Truth",
    "bias": "Bias",
    "mse": "MSE",
    "true_se": "True SE",
    "estimated_se": "Estimated SE",
    "coverage": "Coverage",
    "type_one_error": "Type I error",
    "power": "Power",
    "failed": "Failed",
    "family": "",
}
_RATES = ("coverage", "type_one_error", "power")


def _size(node: Node, scope: Scope) -> Size:
    if spelled(node, scope) == "observed":
        return ()
    values = vector(node, scope)
    if not len(values) or not ((values >= 1) & (values % 1 == 0)).all():
        raise SpecError("A sample size is a whole number from 1.", "Write n=20, n=[10, 30] or n=observed.", node.span)
    limits.ROWS.check(values.sum(), node.span)
    return tuple(int(each) for each in values)


def _sizes(node: Node, scope: Scope) -> tuple[Size, ...]:
    if len(members := items(node)) > 1 or (members and members[0] is not node):
        return tuple(_size(each, scope) for each in members)
    return tuple((each,) for each in _size(node, scope)) or ((),)


SampleSize = Annotated[
    Size | None,
    Option(
        "The size of each group, 20 unless given; or a list with one for each group; or observed, the table's own.",
        _size,
        ("20", "[10, 30]", "observed"),
    ),
]
SampleSizes = Annotated[
    tuple[Size, ...],
    Option("Several sample sizes, each written as for n=.", _sizes, ("[10, 20, 40]", "[[10, 30], [20, 60]]")),
]
Reps = Annotated[
    int | None,
    Option(
        "The number of samples: 10,000, or 1,000 where each is itself resampled (200 for a robust regression).",
        integer(2, limits.DRAWS),
        ("10000", "1000"),
    ),
]


@frozen
class Study:
    """The samples of one size from one population."""

    population: Population
    n: Ints
    found: Replicates
    world: NullWorld | None

    @property
    def size(self) -> str:
        return str(self.n[0]) if not np.ptp(self.n) else ", ".join(map(str, self.n))

    @cached_property
    def covered(self) -> tuple[Mask, Mask]:
        return performance.covers(self.found.lower, self.found.upper, self.population.truth)

    @property
    def failed(self) -> Mask:
        """Samples without an estimate; or without an interval, where others have one."""
        known = self.covered[1]
        return np.isnan(self.found.estimate) | (~known & known.any(axis=0))

    def measures(self) -> dict[str, Measure]:
        found, level = self.found, self.population.plan.level
        errors = found.estimate - self.population.truth
        covered, known = self.covered
        if exact := self.population.at_truth():
            false = performance.rejections(exact.replicate(self.n, len(errors)).p, level)
        else:
            false = performance.share(~covered, known & ~np.isnan(found.p).all(axis=0))
        return {
            "bias": performance.mean(errors),
            "mse": performance.mean(errors * errors),
            "true_se": performance.sd(found.estimate),
            "estimated_se": performance.root_mean_square(found.se),
            "coverage": performance.share(covered, known),
            "type_one_error": false,
            "power": performance.rejections(found.p, level),
        }

    def omnibus(self) -> dict[str, Measure]:
        p, level = self.found.omnibus, self.population.plan.level
        null = self.world.population.replicate(self.n, len(p)).omnibus if self.world else np.full_like(p, np.nan)
        return {"type_one_error": performance.rejections(null, level), "power": performance.rejections(p, level)}

    def families(self) -> dict[str, Measure]:
        """How often all the intervals of each family of comparisons cover at once."""
        table, (covered, known) = self.population.findings.table("estimates"), self.covered
        if table is None or "posthoc" not in self.population.plan.arguments or not known.any():
            return {}
        names = np.array(table.columns.get("family", ["all pairs"] * covered.shape[1]))
        members = {name: names == name for name in names.tolist() if (names == name).sum() > 1}
        return {
            name: performance.share(np.all((covered | ~known)[:, each], axis=1), np.any(known[:, each], axis=1))
            for name, each in members.items()
        }


@verb("simulate", "simulate y ~ g, n=20, reps=10000", passes=None)
def simulate(request: Request, *, n: SampleSize = None, sizes: SampleSizes = (), reps: Reps = None) -> Output:
    """Takes the table as the population, draws samples from it, and runs the spec on each: bias, true and estimated
    standard error, MSE, coverage, type I error and power, each with its Monte Carlo error."""
    plan = plan_of(request)
    if "population" in plan.options:
        cause = "`simulate` draws with replacement, so it cannot allow for `population=`."
        raise SpecError(cause, "Remove it.", plan.options["population"].span)
    given = request.statement.options
    refuse_both(request, "n", "sizes")
    count, studies = reps or _usual_reps(plan), list[list[Study]]()

    def one(frame: Frame, label: str) -> Findings:
        population = Population.of(plan, frame, label)
        world = population.null_world()
        wanted = _settle(population, _USUAL if n is None else n, () if "n" in given else sizes)
        own = [Study(population, each, population.replicate(each, count), world) for each in wanted]
        _check_some_fitted(own)
        studies.append(own)
        return Findings(list(_tables(own)), list(_notes(own)), facts=_facts(own[0]), n=frame.cases())

    stacked = stack.looped(one, plan.frame)
    facts = {"Method": plan.method.title, "Samples": _drawn(studies[0], count), **stacked.facts}
    heading = Output(
        request.statement.text,
        "simulate",
        "Simulation, with the table as the population",
        tuple(_across(plan, studies)),
        facts=facts | {"MC": "the Monte Carlo standard error of the figure to its left"},
        level=plan.level,
        plot=lambda: simulation_chart(_sampled(studies), plan.level).figure(),
    )
    return stacked.under(heading, plan.frame)


def _usual_reps(plan: Plan) -> int:
    if plan.resampling is None:
        return 10_000
    return 200 if issubclass(plan.method.shape, Regression) and not plan.method.shape.counted else 1_000


def _settle(population: Population, n: Size, sizes: Sequence[Size]) -> list[Ints]:
    """A list under n= is by group if it has a size for each, and else several sizes."""
    own = population.units.sizes
    wanted = sizes or ([n] if len(n) in (0, len(own)) else [(each,) for each in n])
    for each in wanted:
        if len(each) not in (0, 1, len(own)):
            cause = f"{list(each)} has {len(each)} sizes, and the spec has {plural(len(own), 'group')}."
            raise SpecError(cause, "Give one size, or one for each group.")
    settled = [np.broadcast_to(each, own.shape) if each else own for each in dict.fromkeys(wanted)]
    limits.ROWS.check(max(size.sum() for size in settled))
    return settled


def _check_some_fitted(studies: Sequence[Study]) -> None:
    if all(np.isnan(each.found.estimate).all() and np.isnan(each.found.omnibus).all() for each in studies):
        raise DataError(f"No sample with n = {studies[-1].size} could be fitted.", "Raise n=.")


def _table(name: str, title: str, rows: Sequence[Mapping[str, Any]]) -> Table:
    """From each sample size's columns. A term's sizes stand together, and a measure is followed by its error."""
    terms = len(rows[0]["term"])

    def joined(parts: Sequence[Any]) -> Any:
        stacked = np.column_stack([np.broadcast_to(part, terms) for part in parts]).ravel()
        return stacked.tolist() if stacked.dtype.kind == "U" else stacked

    columns: dict[str, Any] = {}
    for key, first in rows[0].items():
        if isinstance(first, Measure):
            columns[key], columns[f"{key}_mc"] = (joined([row[key][part] for row in rows]) for part in (0, 1))
        else:
            columns[key] = joined([row[key] for row in rows])
    errors = [key for key in columns if key.endswith("_mc")]
    decimals = {key: 4 for key in columns if key.removesuffix("_mc") in _RATES}
    shown = tuple(key for key in columns if key != "failed" or columns[key].any())
    if all(each.isdigit() for each in columns["n"]):
        columns["n"] = np.array(columns["n"], dtype=float)
    headers = _HEADERS | dict.fromkeys(errors, "MC")
    return Table(name, columns, title, decimals=decimals, formatted=("n",), shown=shown, headers=headers)


def _tables(studies: Sequence[Study]) -> Iterator[Table]:
    population = studies[0].population
    nominal = f"nominal {1 - population.plan.level:g}"
    if population.tests:
        rows = [
            {"term": population.tests, "n": s.size, **s.omnibus(), "failed": np.isnan(s.found.omnibus).sum(axis=0)}
            for s in studies
        ]
        yield _table("omnibus", f"Omnibus tests ({nominal})", rows)
    if not population.terms:
        return
    rows = [
        {
            "term": population.terms,
            "n": s.size,
            "truth": population.truth,
            **s.measures(),
            "failed": s.failed.sum(axis=0),
        }
        for s in studies
    ]
    for name, title, keys in (
        ("accuracy", "Estimates", ("truth", "bias", "mse")),
        ("standard_errors", "Standard errors", ("true_se", "estimated_se")),
        ("rates", f"{100 * population.plan.level:g}% intervals, and tests ({nominal})", (*_RATES, "failed")),
    ):
        yield _table(name, title, [{key: row[key] for key in ("term", "n", *keys)} for row in rows])
    families = [study.families() for study in studies]
    if all(families):
        rows = [
            {"term": list(found), "n": study.size, "coverage": Measure(*np.array(list(found.values())).T)}
            for study, found in zip(studies, families, strict=True)
        ]
        yield _table("families", "All intervals at once", rows)


def _across(plan: Plan, strata: Sequence[Sequence[Study]]) -> Iterator[Table]:
    """The test of whether strata differ. Its hypothesis holds once each stratum's truth is taken away."""
    first = strata[0][0].population
    alike = all(len(own) == len(strata[0]) and own[0].population.terms == first.terms for own in strata)
    if len(strata) < 2 or not alike or np.isnan(strata[0][0].found.pivot_se).all() or stack.spanning(plan.frame):
        return
    truth = np.array([column(pivotal(own[0].population.findings), "estimate", first.terms) for own in strata])
    rows = []
    for studies in zip(*strata, strict=True):
        pivots = np.array([(s.found.pivot, s.found.pivot_se, s.found.pivot_df) for s in studies])
        estimate, se, df = pivots.swapaxes(0, 1)
        n = np.array([s.n.sum() for s in studies], dtype=float)[:, None, None]
        false, power = (
            performance.rejections(brown_forsythe(each, se, np.nan_to_num(df, nan=np.inf), n)["p"], plan.level)
            for each in (estimate - truth, estimate)
        )
        size = studies[0].size if all(s.size == studies[0].size for s in studies) else "observed"
        rows.append({"term": first.terms, "n": size, "type_one_error": false, "power": power})
    yield _table("strata", f"The test of whether strata differ (nominal {1 - plan.level:g})", rows)


def _sampled(strata: Sequence[Sequence[Study]]) -> list[Sampled]:
    """For the plot: term by term, an intercept last. Without estimates, the omnibus tests."""
    first, drawn = strata[0][0].population, []
    for study in (each for own in strata for each in own):
        population, found, (covered, known) = study.population, study.found, study.covered
        title = ", ".join(filter(None, [population.label, f"n = {study.size}"]))
        for j, term in enumerate(population.terms):
            ends = found.lower[:, j], found.upper[:, j], (known & ~covered)[:, j]
            drawn += [Sampled(term, title, found.estimate[:, j], population.truth[j], *ends)]
        if not population.terms:
            drawn += [Sampled(term, title, p) for term, p in zip(population.tests, found.omnibus.T, strict=True)]
    place = {term: j for j, term in enumerate(first.terms or first.tests) if term != "(Intercept)"}
    return sorted(drawn, key=lambda each: place.get(each.term, len(place)))


def _drawn(studies: Sequence[Study], reps: int) -> str:
    population = studies[0].population
    noun = {"id": "subjects", "se": "clusters", None: "cases"}[unit_option(population.units.frame)]
    apart = f" from each of {listing(population.groups, most=6)}" if len(studies[0].n) > 1 else ""
    return f"{reps:,}, each of n {noun}{apart}, drawn with replacement"


def _facts(study: Study) -> dict[str, str]:
    return {"Null": f"for omnibus tests, {study.world.how}"} if study.world else {}


def _notes(studies: Sequence[Study]) -> Iterator[str]:
    population = studies[0].population

    def named(which: Mask) -> str:
        return listing((f"`{term}`" for term, marked in zip(population.terms, which, strict=True) if marked), most=4)

    if (open_ := np.isnan(population.truth)).any():
        yield f"The population itself gives no value of {named(open_)}, so there is no truth to judge by."
    if (failed := np.any([each.failed.any(axis=0) for each in studies], axis=0) & ~open_).any():
        yield f"Some samples gave no estimate or interval of {named(failed)}. Each figure is of those that gave one."
    if (endless := np.any([np.isinf(each.found.estimate).any(axis=0) for each in studies], axis=0)).any():
        yield f"Some estimates of {named(endless)} are infinite, and are left out of the bias, MSE and SEs."
    if (smallest := int(population.units.sizes.min())) < 30:
        yield (
            f"With only {smallest} to draw from in a sample or group, this population is coarse: samples from it have "
            "ties, and lack any tails that the table missed."
        )
