"""Likelihood curves and power curves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.design.frame import Frame
from modelspec.errors import DataError
from modelspec.numerics.distributions import Law, Sample
from modelspec.numerics.power import Design
from modelspec.numerics.proportions import binomial_root, likelihood_interval
from modelspec.render.plots.charts import COLOURS, Axis, Chart, Panel
from modelspec.render.plots.marks import MUTED, Intervals, Line, Mark, Rule, Tags
from modelspec.results.blocks import Output
from modelspec.verbs.plot import shares
from modelspec.verbs.plot.distributions import Batch
from modelspec.verbs.plot.parts import Sheet, each_stratum, facets, interval, into_strata, name_of

_RELATIVE = Axis("Relative likelihood", limits=(0, 1.05))
_REACH = 4.0  # standard errors on each side of the maximum


def _cutoff(level: float, sheet: Sheet) -> Rule:
    sheet.captions.append(f"Values above the dashed line make up the likelihood-ratio {interval(level)}.")
    return Rule(float(np.exp(-special.chdtri(1, 1 - level) / 2)), tone=MUTED)


def _dots(x: Floats, y: Floats, tone: int = 0) -> Intervals:
    return Intervals(x, y, y, y, tone=tone)


def proportion(frame: Frame, level: float, sheet: Sheet) -> Chart:
    """The binomial likelihood over its maximum, for each group."""
    event, described = shares.chance_of(frame), each_stratum(frame)
    frame = frame.ungrouped()
    few = bool(frame.predictors) and len(frame.predictors[0].levels) <= COLOURS
    frame = into_strata(frame, frame.predictors[few:])
    labels = frame.predictors[0].levels if few else ("",)
    panels = []
    for _, title, part in facets(frame, sheet):
        marks: list[Mark] = [_cutoff(level, sheet)]
        for tone, (label, (rest, k)) in enumerate(zip(labels, shares.tally(part)[:, :, None], strict=True)):
            if (n := rest + k) > 0:
                low, high = likelihood_interval(k, n, _REACH)
                p = np.union1d(np.linspace(low, high, 200), k / n)
                root = np.where(p == k / n, 0, binomial_root(k, n, p, 1 - p))
                marks.append(Line(p, np.exp(-(root**2) / 2), tone=tone, label=label))
        panels.append(Panel(marks, Axis(event), _RELATIVE, title))
    legend = name_of(frame.predictors[0]) if few else ""
    return Chart(f"Likelihood curve: {event}{legend and f' by {legend}'}{described}", panels, legend=legend)


def profile(law: Law, sample: Sample, place: int) -> tuple[Floats, Floats]:
    """Values of one parameter, and the likelihood at each over its maximum, with the others at their best."""
    from scipy import interpolate, optimize

    theta, se, names = law.theta, law.likelihood_se(sample), list(law.parameters)
    if not (np.isfinite(se) & (se > 0)).all():
        cause = f"The {law.name} likelihood is highest at an edge, so it has no curve about its maximum."
        raise DataError(cause, "kind=histogram or kind=qq shows the fit.")
    free, share = np.isin(names, law.free), np.isin(names, ["prob"])

    def moved(z: Floats) -> Floats:
        """So many standard errors away, on a scale where no parameter can leave its range."""
        logit = special.expit(special.logit(theta) + z * se / (theta * (1 - theta)))
        return np.where(free, theta + z * se, np.where(share, logit, theta * np.exp(np.clip(z * se / theta, -8, 8))))

    best = law.log_likelihood(sample)

    def loss(others: Floats, z: float) -> float:
        found = best - type(law)(*moved(np.insert(others, place, z))).log_likelihood(sample)
        return found if found < 1e12 else 1e12

    # In a large sample the log-likelihood is near a parabola, and each value of it is costly.
    nodes, losses = np.linspace(0, _REACH, 17 if len(sample.values) < 20_000 else 3), {0.0: 0.0}
    for sign in (-1, 1):
        others = np.zeros(len(theta) - 1)
        for z in sign * nodes[1:]:
            if len(others):
                others = optimize.minimize(loss, others, (z,), options={"gtol": 1e-3, "eps": 1e-4}).x
            losses[z] = loss(others, z)
    known, z = sorted(losses), np.linspace(-_REACH, _REACH, 161)
    roots = interpolate.PchipInterpolator(known, [np.sign(each) * np.sqrt(max(losses[each], 0)) for each in known])(z)
    return np.array([moved(np.full(len(theta), each))[place] for each in z]), np.exp(-(roots**2))


def likelihood(found: Sequence[Batch], level: float, sheet: Sheet) -> Chart:
    """Of each parameter of each batch's first distribution."""
    panels = []
    for batch in found:
        law = batch.laws[0]
        for place, name in enumerate(law.parameters):
            x, y = profile(law, batch.values.sample, place)
            x, y = x[y > 2e-3], y[y > 2e-3]
            marks = [_cutoff(level, sheet), Line(x, y), _dots(law.theta[[place]], np.ones(1))]
            scale = Axis(f"{name} of the {law.name}", "log" if 0 < 30 * x[0] < x[-1] else "linear", free=True)
            panels.append(Panel(marks, scale, _RELATIVE, batch.title))
    width = len(found[0].laws[0].parameters)
    sheet.captions += ["Along each curve, the other parameters are at their best values (a profile)."] * (width > 1)
    described = f"Likelihood of each parameter of the {found[0].laws[0].name} distribution of {found[0].axis.label}"
    return Chart(described, panels, width if width > 1 else 0)


def power(output: Output, design: Design, by_effect: bool, sheet: Sheet) -> Chart:
    """Power against n, or against the effect where that was solved for. Points are the rows of the table."""
    rows = {name: np.asarray(each) for name, each in output.blocks[0].columns.items()}
    sized = Axis(f"n ({design.unit})", limits=(0, None))
    if "margin" in rows:
        return _margin(rows, sized, output)
    along, other = ("effect", "n") if by_effect else ("n", "effect")
    farthest = rows[along][np.abs(rows[along]).argmax()]
    x = np.linspace(design.least, max(2 * farthest, 5 * design.least), 300)
    if by_effect:
        x = np.linspace(0, np.sign(farthest) * min(2 * abs(farthest), 0.999 * design.largest), 300)
    marks: list[Mark] = []
    curves = list(dict.fromkeys(zip(rows[other].tolist(), rows["alpha"].tolist(), strict=True)))
    alphas = len(set(rows["alpha"].tolist())) > 1
    for tone, (value, alpha) in enumerate(sheet.first(curves, COLOURS, "curves")):
        label = f"{other} = {value:.4g}" + f", alpha = {alpha:.3g}" * alphas
        y = design.power(*((value, x) if by_effect else (x, value)), alpha, output.alternative)  # type: ignore[call-arg]
        own = (rows[other] == value) & (rows["alpha"] == alpha)
        marks += [
            Line(x, y, tone=tone, label=label * (len(curves) > 1)),
            _dots(rows[along][own], rows["power"][own], tone),
        ]
    if len(rows["n"]) == 1:
        text = f" {along} = {rows[along][0]:,.4g}, power = {rows['power'][0]:.3g} "
        marks += [Rule(rows["power"][0], tone=MUTED), Tags(rows[along], rows["power"] - 0.04, [text])]
    held = [f"{other} = {curves[0][0]:.4g}"] * (len(curves) == 1) + [f"alpha = {curves[0][1]:.3g}"] * (not alphas)
    sheet.captions.append(f"{', '.join([output.title, *held])}. The effect is {design.effect}.")
    panel = Panel(marks, Axis("Effect") if by_effect else sized, Axis("Power", "percent", limits=(0, 1.02)))
    return Chart(f"{output.title}, against {along}", [panel])


def _margin(rows: dict[str, Floats], sized: Axis, output: Output) -> Chart:
    """A margin goes with the root of 1 / n - 1 / N."""
    n, margin, population = rows["n"], rows["margin"], rows.get("population", [np.inf])[0]
    x = np.linspace(n.min() / 8, min(2 * n.max(), population), 300)
    y = margin[0] * np.sqrt(np.maximum(1 / x - 1 / population, 0) / (1 / n[0] - 1 / population))
    up = replace(sized, label=f"Margin of a {interval(output.level)}")
    return Chart("Margin of error against the size of the sample", [Panel([Line(x, y), _dots(n, margin)], sized, up)])
