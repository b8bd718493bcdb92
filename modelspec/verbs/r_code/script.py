"""Put a plan's script together: the settings, the helpers, the data, the analysis and its results."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from modelspec.data.columns import cross
from modelspec.design.frame import Frame, Kind, varies_within
from modelspec.methods.declare import Layout
from modelspec.methods.generalized.inference import Outcomes
from modelspec.methods.groups import posthoc
from modelspec.methods.shapes import Regression
from modelspec.numerics.likelihood.families import Family
from modelspec.planner.plan import Plan
from modelspec.verbs.r_code import loading
from modelspec.verbs.r_code.expressions import is_random
from modelspec.verbs.r_code.frame import Names, frame_lines, nodes_of
from modelspec.verbs.r_code.literals import comment, number, string, strings, vector
from modelspec.verbs.r_code.recipes import WITHOUT_R, helpers_for, mentioned, recipe

_FAMILIES = {"gamma": "Gamma", "inverse_gaussian": "inverse.gaussian"}
_POSTHOC = {"welch_anova": "games_howell", "one_way_anova": "tukey", "repeated_anova": "holm"}
_SHUFFLED = (
    *("one_sample_t", "paired_t", "tukey_mclaughlin", "welch_t", "student_t", "yuen", "brunner_munzel"),
    *("one_sample_z", "paired_z", "two_sample_z", "sign_test", "signed_rank", "mann_whitney", "point_biserial"),
    *("welch_anova", "one_way_anova", "trimmed_anova", "kruskal_wallis", "pearson", "spearman", "kendall"),
)
_DRAWN = "The data are random draws, and R's are not ours, so all its numbers will differ by sampling error."


def script(plan: Plan, frame: Frame, spec: str) -> tuple[str, list[str]]:
    """The script, and its caveats: where R's numbers are not ours. `frame` is the plan's before any reshaping."""
    names, nodes, scope = Names.of(plan, frame), nodes_of(plan, frame), frame.scope
    data, caveats, drawn = list[str](), list[str](), any(map(is_random, nodes))
    if scope.data is not None and (drawn or any(name in scope.data for node in nodes for name in node.names)):
        data, table, lets = loading.load(scope, (name for node in nodes for name in node.names))
        caveats += [loading.FROM_PYTHON] * loading.needs_saving(scope, table, lets)
        scope, drawn = replace(scope, data=table), drawn or loading.draws(lets)
    elif scope.data is not None and any(node.label == "n()" for each in nodes for node in each.walk()):
        data = loading.load(scope, ())[0]
    else:
        scope = replace(scope, data=None)
    data += [""] * bool(data) + [*frame_lines(plan, frame, scope, names)]
    if not drawn and not frame.batches:
        data.append(f"stopifnot(nrow(d) == {_rows(plan, frame)})  # as in modelspec")

    settings = _settings(plan, frame, names)
    analysis = _analysis(plan, frame, names, settings)
    said = [re.sub(r"\n *#  ", " ", text) for text in re.findall(r"(?m)^ *#! (.*(?:\n *#  .*)*)", analysis)]
    caveats += said + [_DRAWN] * drawn
    body = [_rule("Data"), "\n".join(data), _rule("Analysis"), re.sub(r"(?m)^( *)#[! ] ", r"\1# ", analysis)]
    helpers = helpers_for("\n".join(body))
    used = mentioned("\n".join([*helpers, *body]))
    options = [f"{name} <- {code}" for name, code in _options(plan, frame, names, settings) if name in used]
    options += [f"set.seed({scope.seed % 2**31})"] * bool(drawn or plan.resampling or plan.method.is_random or said)
    head = [comment(plan.method.title), comment(f"modelspec: {spec}"), *[comment(_DRAWN)] * drawn]
    parts = ["\n".join(head), "\n".join(options), *([_rule("Helpers"), *helpers] if helpers else []), *body]
    return "\n\n".join(filter(None, parts)) + "\n", caveats


def _rule(title: str) -> str:
    return f"# {title} ".ljust(80, "-")


def _rows(plan: Plan, frame: Frame) -> int:
    """Of `d`."""
    if issubclass(plan.method.shape, Outcomes):
        return frame.size if frame.counts is None else int(frame.counts.sum())
    return int(frame.cases().sum()) - (plan.frame.dropped - frame.dropped)


def _analysis(plan: Plan, frame: Frame, names: Names, settings: dict[str, str]) -> str:
    method = plan.method.name
    if method in WITHOUT_R:
        caveat = f"{WITHOUT_R[method]}, so the script only prepares the data."
        return textwrap.fill(caveat, initial_indent="#! ", subsequent_indent="#  ") + "\nprint(summary(d))"
    response = "cbind(y, trials - y)" if frame.trials is not None and issubclass(plan.method.shape, Outcomes) else "y"
    offset = " + offset(offset)" * bool(frame.offsets and "weights" in plan.method.columns)
    formula = f"{response} ~ {names.terms(frame)}{offset}"
    blanks = {
        "FORMULA": formula,
        "MODEL": f"{formula}, data = d" + ", weights = weight" * ("weights" in frame.extras),
        "BETWEEN": names.terms(frame, without=names.within),
        "WITHIN": " * ".join(names.within),
    }
    lines = recipe(method, settings)
    lines += "\n" + recipe("regression", settings) if issubclass(plan.method.shape, Regression) else ""
    function = textwrap.indent(f"out <- list()\n{lines.rstrip()}\nout", "  ")
    code = f"analyse <- function(d) {{\n{function}\n}}\n\n{recipe('results', settings)}"
    return re.sub(rf"\b({'|'.join(blanks)})\b", lambda found: blanks[found[0]], code)


def _settings(plan: Plan, frame: Frame, names: Names) -> dict[str, str]:
    """The words by which sections are chosen."""
    arguments, method = plan.arguments, plan.method.name
    units = filter(None, map(frame.extra, ("id", "se")))
    flags = {
        "weights": "weights" in frame.extras,
        "given": bool(names.given),
        "trials": frame.trials is not None,
        "strata": frame.strata is not None,
        "shared": frame.strata is not None and any(varies_within(frame.cells(), unit) for unit in units),
        "absent": frame.strata is not None and _lacks_cells(frame),
        "one_factor": len(frame.predictors) == 1,
        "one_slope": len(frame.terms) == len(frame.predictors) == 1 and _is_one_column(frame),
        "population": arguments.get("population") is not None or "population" in frame.extras,
        "sigma": bool(arguments.get("sigma")),
        "null": arguments.get("null") is not None,
        "margin": bool(np.any(arguments.get("null"))),
        "standardize": arguments.get("standardize", False),
        "ratios": issubclass(plan.method.shape, Outcomes) and _has_ratios(arguments.get("family")),
    }
    settings = {name: str(arguments[name]) for name in ("test", "se", "ss", "posthoc") if arguments.get(name)}
    if method in _POSTHOC:
        default = "none" if method == "repeated_anova" and len(frame.terms) > 1 else _POSTHOC[method]
        most = max(len(each.levels) for each in frame.predictors)
        settings["posthoc"] = posthoc.settle(arguments["posthoc"], default, plan.side, most)[0]
    settings |= _resampling(plan, frame)
    if "family" in arguments:
        settings["family"] = arguments["family"].name
    settings |= {"layout": str(plan.layout.name).lower(), "method": method}
    return settings | {name: "yes" if flag else "no" for name, flag in flags.items()}


def _resampling(plan: Plan, frame: Frame) -> dict[str, str]:
    """Which scheme of `results.R` stands for ours; `other` where none does."""
    if (how := plan.resampling) is None:
        return {}
    linear = plan.method.name == "ols" and "se" not in frame.extras
    known = how.kind in ("none", "percentile", "bca", "t") or (how.kind == "wild" and linear)
    found = {"boot": how.kind if known else "other"}
    if how.permutations:
        alone = how.kind == "none" and not frame.offsets and not frame.extras.keys() & {"given", "weights"}
        simple = plan.method.name in _SHUFFLED and plan.layout is not Layout.MATRIX
        found["permutation"] = "simple" if alone and simple else "linear" if alone and linear else "other"
    return found


def _has_ratios(family: Family | None) -> bool:
    return family is None or family.link.name in ("logit", "log")


def _is_one_column(frame: Frame) -> bool:
    only = frame.predictors[0]
    return only.kind in Kind.NUMERIC | Kind.BINARY and only.values.ndim == 1


def _lacks_cells(frame: Frame) -> bool:
    """Whether some combination of the factors' levels occurs in one stratum and not in another."""
    factors = [(each.codes, len(each.levels)) for each in frame.predictors if each.levels]
    if not factors or not frame.response:
        return False
    return len(cross([(frame.cells(), frame.width), *factors])[1]) < frame.width * len(cross(factors)[1])


def _options(plan: Plan, frame: Frame, names: Names, settings: dict[str, str]) -> Iterator[tuple[str, str]]:
    """R's variables, of which a script gets those that it mentions."""
    arguments: dict[str, Any] = {"null": 0, "population": None, **plan.arguments}
    yield "level", number(plan.level)
    yield "alternative", string(plan.side.replace("_", "."))
    for ours, theirs in {"share": "trim", "k": "bend"}.items():
        arguments |= {theirs: arguments[ours]} if ours in arguments else {}
    for name in ("null", "trim", "bend", "tau", "sigma", "population", "ss"):
        if arguments.get(name) is not None:
            yield {"sigma": "known_sd"}.get(name, name), vector(map(number, np.atleast_1d(arguments[name])))
    yield "adjustment", string(_adjustment(settings.get("posthoc", "holm" if plan.layout is Layout.MATRIX else "none")))
    if "se" in settings:
        yield "sandwich_type", string(settings["se"].upper())
    family = arguments.get("family")
    yield "distribution", _family(family) if family else "binomial()"
    if how := plan.resampling:
        yield "draws", number(how.draws)
        yield "permutations", number(how.permutations)
    yield "variables", strings(names.predictors)
    yield "given", strings(names.given)
    yield "between", strings(names.between)
    yield "repeated", strings(names.within)


def _adjustment(how: str) -> str:
    """As `p.adjust` names it. Under resampling, Holm's stands in for Tukey's and its kin."""
    return {"bh": "BH"}.get(how, how if how in ("holm", "hochberg", "bonferroni", "none") else "holm")


def _family(family: Family) -> str:
    link = string({"inverse_square": "1/mu^2"}.get(family.link.name, family.link.name))
    return link if family.name == "negbin" else f"{_FAMILIES.get(family.name, family.name)}(link = {link})"
