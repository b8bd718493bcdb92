"""`family=`: its words and links, the responses that each can have, and its log-likelihood."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from scipy import special

from modelspec.arrays import Floats
from modelspec.design.frame import Frame
from modelspec.design.scope import Scope
from modelspec.errors import DataError, SpecError
from modelspec.methods.models.model import observations
from modelspec.methods.options import Option, pick, refuse_argument
from modelspec.numerics.likelihood import families
from modelspec.numerics.likelihood.families import CAUCHIT, CLOGLOG, IDENTITY, INVERSE, LOG, LOGIT, PROBIT, SQRT, Family
from modelspec.numerics.likelihood.negative_binomial import rising
from modelspec.syntax.nodes import Call, Keyword, Node

FAMILIES = {
    family.name: family
    for family in (
        families.BINOMIAL,
        families.POISSON,
        families.GAMMA,
        families.GAUSSIAN,
        families.INVERSE_GAUSSIAN,
        replace(families.POISSON, name="quasipoisson", dispersed=True),
        replace(families.BINOMIAL, name="quasibinomial", dispersed=True),
        families.negative_binomial(np.inf),
    )
}
_LINKS = {
    "share": (LOGIT, PROBIT, CLOGLOG, CAUCHIT, LOG, IDENTITY),
    "count": (LOG, IDENTITY, SQRT),
    "positive": (INVERSE, LOG, IDENTITY, families.INVERSE_SQUARE),
    "real": (IDENTITY, LOG, INVERSE),
}


def _parse(node: Node, scope: Scope) -> Family:
    family = FAMILIES[pick(node, scope, FAMILIES)]
    if not isinstance(node, Call) or not node.arguments:
        return family
    given, *others = node.arguments
    if others or (isinstance(given, Keyword) and given.name != "link"):
        raise SpecError(f"`{node.name}` takes a link and nothing else.", f"Write {node.name}(log).", node.span)
    refuse_argument(named := given.value if isinstance(given, Keyword) else given)
    links = {link.name: link for link in _LINKS[family.support]}
    return replace(family, link=links[pick(named, scope, links)])


FamilyOption = Annotated[
    Family,
    Option(
        "The distribution of the response, and in brackets a link other than its usual one: logit, probit, cloglog, "
        "cauchit, log, identity, sqrt, inverse or inverse_square.",
        _parse,
        (*FAMILIES, "binomial(probit)"),
    ),
]


def check_response(family: Family, frame: Frame) -> int:
    """Refuse values that the family cannot have. Gives the number of rows whose counts are not whole."""
    assert frame.response
    if frame.trials is not None and family.support != "share":
        mend = "For a rate, write cases ~ terms + offset(log(total)), family=poisson."
        raise DataError(f"`family={family.name}` does not take cases out of a total.", mend, frame.response.node.span)
    if family.support == "real" or (frame.response.levels and family.support != "positive"):
        return 0
    return frame.reduce(partial(_check_rows, family))


def _check_rows(family: Family, batch: Frame) -> int:
    assert batch.response
    y, label, span = batch.y, batch.response.label, batch.response.node.span
    wrong, rule, mend = {
        "share": ((y < 0) | (y > 1), "shares from 0 to 1", "For counts, write cases of total ~ terms."),
        "count": (y < 0, "counts from 0", "Check the column, or use family=gaussian(log)."),
        "positive": (y <= 0, "positive values", "With zeros, family=quasipoisson models the mean."),
    }[family.support]
    if wrong.any():
        place = int(wrong.argmax())
        cause = f"`{label}` is {y[place]:g} in row {batch.rows[place] + 1}, and family={family.name} needs {rule}."
        raise DataError(cause, mend, span)
    if family.dispersed:
        return 0
    counts = y * batch.weights if family.support == "share" and batch.weights is not None else y
    return int(np.count_nonzero(np.abs(counts - counts.round()) > 1e-3))


def log_likelihood(family: Family, frame: Frame, deviance: float, weight: float) -> float:
    """As R's `logLik`, which takes the dispersion to be the deviance over the total weight."""
    if family.name.startswith("quasi"):
        return np.nan
    assert frame.response
    if family.name == "binomial" and frame.response.levels and frame.trials is None:
        return -deviance / 2
    if not family.dispersed:
        return frame.reduce(lambda batch: _total(batch, _saturated(family, batch))) - deviance / 2
    if family.name == "gaussian":
        n = observations(frame)
        logs = frame.reduce(lambda b: 0.0 if b.weights is None else _total(b, np.log(b.weights) / b.weights))
        return float(logs - n * (np.log(2 * np.pi * np.float64(deviance) / n) + 1)) / 2
    logs, shape = frame.reduce(lambda batch: _total(batch, np.log(batch.y))), weight / np.float64(deviance)
    if family.name == "gamma":
        return float(weight * (shape * np.log(shape) - shape - special.gammaln(shape) - 0.5) - logs)
    return float(-weight * (np.log(2 * np.pi / shape) + 1) - 3 * logs) / 2


def _total(batch: Frame, values: Floats) -> float:
    for each in (batch.weights, batch.counts):
        values = values if each is None else values * each
    return float(values.sum())


def _saturated(family: Family, batch: Frame) -> Floats:
    """Each row's log-likelihood when its mean is its own value."""
    y = batch.y
    if family.support == "count":
        if 0 < y.max(initial=0) < len(y) and ((whole := y.astype(np.intp)) == y).all():  # a table is quicker
            return _own_count(np.arange(y.max() + 1), family.theta)[whole]
        return _own_count(y, family.theta)
    if batch.trials is not None:
        return _own_share(y, batch.trials)
    totals = np.ones_like(y) if batch.weights is None else batch.weights  # of shares, as R takes them
    return _own_share(y * totals, totals) / totals


def _own_count(y: Floats, theta: float) -> Floats:
    spread = y if np.isinf(theta) else (theta + y) * np.log1p(y / theta) - rising(y, theta)
    return special.xlogy(y, y) - spread - special.gammaln(y + 1)


def _own_share(cases: Floats, trials: Floats) -> Floats:
    return _own_count(cases, np.inf) + _own_count(trials - cases, np.inf) - _own_count(trials, np.inf)
