"""What every model fitted by maximum likelihood reports: tests and intervals, ratios, and infinite coefficients."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np

from modelspec.arrays import Floats, Mask
from modelspec.design.coding import design_of
from modelspec.design.frame import Frame
from modelspec.errors import SpecError, listing
from modelspec.methods.models.model import Model
from modelspec.methods.options import Option, boolean, choice
from modelspec.methods.shapes import Regression
from modelspec.numerics.covariance import Sandwich
from modelspec.numerics.likelihood.newton import Likelihood, Maximum
from modelspec.numerics.likelihood.passes import Cases, Reduce
from modelspec.numerics.likelihood.profile import Profile
from modelspec.numerics.products import products
from modelspec.numerics.tails import Side, bounds, chi_squared_p, critical, t_p, wald
from modelspec.results.blocks import Table
from modelspec.values import frozen

Test = Annotated[
    Literal["wald", "lrt"],
    choice("Wald's tests and intervals, or likelihood-ratio tests with profile intervals.", "wald", "lrt"),
]
Standardize = Annotated[
    bool, Option("Also give each slope, on the link's scale, for one SD of its column.", boolean, ("FALSE", "TRUE"))
]


@frozen
class Outcomes(Regression):
    """A response and a model matrix for one stratum, read in repeated passes."""

    counted = streams = True

    def cases_of(self, batch: Frame) -> Cases:
        matrix = (self.design if batch is self.frame else design_of(batch)).matrix
        weights = None
        for each in (batch.weights, batch.trials, batch.counts):
            weights = each if weights is None else weights if each is None else weights * each
        return Cases(matrix, batch.y if batch.trials is None else batch.y / batch.trials, weights, batch.offset)

    @cached_property
    def cases(self) -> Cases:
        return self.cases_of(self.frame)

    @property
    def batches(self) -> Reduce | None:
        """None for data in memory."""
        return None if self.frame.batches is None else self.reduce

    def reduce(self, summarise: Callable[[Cases], Any]) -> Any:
        return self.frame.reduce(lambda batch: summarise(self.cases if batch is self.frame else self.cases_of(batch)))

    def spreads(self) -> Floats:
        """The SD of each column; NaN for the intercept."""
        sums, n = self.reduce(lambda c: products(c.matrix, c.weights)), self.frame.cases()[0]
        variances = sums.centred[0].diagonal() / sums.weight[0] * n / (n - 1)
        return np.append([np.nan] * self.frame.intercept, np.sqrt(variances))


@frozen
class Coefficients:
    """Linear functions of a likelihood's parameters."""

    names: Sequence[str]
    likelihood: Likelihood
    best: Maximum
    transform: Callable[[Floats], Floats]  # from parameters, along the first axis
    aliased: Mask

    @cached_property
    def values(self) -> Floats:
        return np.where(self.aliased, np.nan, self.transform(self.best.point))

    @cached_property
    def infinite(self) -> Mask:
        return self.best.infinite(self.transform)

    @cached_property
    def rows(self) -> Floats:
        return self.transform(np.eye(len(self.best.point)))

    def named(self, which: Mask) -> list[str]:
        return [self.names[place] for place in np.flatnonzero(which).tolist()]

    def columns(
        self, se: Floats, df: float, test: str, level: float, side: Side, dispersion: float = 1.0
    ) -> dict[str, Any]:
        """Of the table `estimates`."""
        blank = self.aliased | self.infinite
        estimate, se = np.where(blank, np.nan, self.values), np.where(blank | ~(se > 0), np.nan, se)
        columns = {
            "term": self.names,
            **wald(estimate, se, df if df < np.inf and test == "wald" else None, level, side),
        }
        if test == "lrt" and dispersion > 0:
            columns |= self._profiled(se, level, side, dispersion)
        return columns

    def _profiled(self, se: Floats, level: float, side: Side, dispersion: float) -> dict[str, Floats]:
        """An infinite coefficient has no test, but its interval may well have one finite end."""
        z = critical(level, side)
        statistic, lower, upper = np.full((3, len(se)), np.nan)
        for place in np.flatnonzero(~self.aliased).tolist():
            profile = Profile(self.likelihood, self.best, self.rows[place], dispersion)
            stride = abs(profile.estimate) / 4 if self.infinite[place] else 1.1 * z * se[place]
            if not self.infinite[place]:
                statistic[place] = np.sign(profile.estimate) * profile.distance(0.0)
            for end, sign, unwanted in ((lower, -1, "less"), (upper, 1, "greater")):
                if side != unwanted:
                    end[place] = profile.bound(abs(z), sign * stride)
        return {"statistic": statistic, "p": t_p(statistic, np.inf, side), **bounds(lower, upper, side)}

    def unbounded(self, cause: str, mend: str) -> list[str]:
        """The note on separation, if there is any."""
        if not self.infinite.any():
            return []
        names = self.named(self.infinite)
        quoted, verb = listing((f"`{name}`" for name in names), most=6), "has" if len(names) == 1 else "have"
        others = "The other coefficients and the" if (~self.infinite & ~self.aliased).any() else "The"
        stand = "stand" if others != "The" else "stands"
        return [f"{cause}, so {quoted} {verb} no finite estimate. {others} likelihood-ratio test {stand}. {mend}"]

    def culprits(self, terms: Sequence[str | None]) -> str:
        """The terms, one for each coefficient, whose coefficients are infinite."""
        found = dict.fromkeys(terms[place] for place in np.flatnonzero(self.infinite).tolist())
        return listing((f"`{term}`" for term in found if term), most=6) or "the model"


def column_terms(data: Regression) -> list[str | None]:
    """The term of each column; None for the intercept."""
    labels = data.frame.term_labels
    return [labels[place] if place >= 0 else None for place in data.design.assign.tolist()]


def check_test(test: str, se: Sandwich | None) -> dict[str, str]:
    """A fact for the heading."""
    if test == "lrt" and se:
        raise SpecError("`test=lrt` trusts the model's likelihood, and `se=` does not.", "Keep one of them.")
    return {"Tests": "likelihood ratio (z is its signed root), with profile intervals"} if test == "lrt" else {}


def estimates_table(columns: Mapping[str, Any]) -> Table:
    shown = tuple(name for name in columns if name != "df")
    return Table("estimates", columns, "Coefficients", "t" if "df" in columns else "z", shown=shown)


def ratios_table(columns: Mapping[str, Any], slopes: Mask, title: str) -> list[Table]:
    """The slopes exponentiated."""
    if not slopes.any():
        return []
    terms = [name for name, slope in zip(columns["term"], slopes.tolist(), strict=True) if slope]
    ratios = {name: np.exp(columns[name][slopes]) for name in ("estimate", "lower", "upper")}
    return [Table("ratios", {"term": terms, **ratios}, f"{title}s", headers={"estimate": title})]


def fit_table(
    model: Model, null: float, null_rank: int, se: Sandwich | None, theta: Mapping[str, float] | None = None
) -> Table:
    """As the foot of R's `summary(glm())`, and the likelihood-ratio test against the model without terms."""
    slopes = model.rank - null_rank
    statistic = max(null - model.deviance, 0) / model.dispersion if slopes and model.dispersion else np.nan
    row = {
        "dispersion": model.dispersion,
        **(theta or {}),
        "null_deviance": null,
        "df_null": model.observations - null_rank,
        "deviance": model.deviance,
        "df_residual": model.df_residual,
        "log_likelihood": model.log_likelihood,
        "aic": 2 * (model.parameters - model.log_likelihood),
        "statistic": statistic,
        "df": slopes,
        "p": chi_squared_p(statistic, slopes),
    }
    dispersion = f"(Dispersion parameter for {model.family.name} family taken to be {{dispersion}})"
    caveat = " (ignores se=)" if se else " (theta held)" * bool(theta)
    lines = (
        "Theta: {theta},  Std. Error: {theta_se}" if theta else dispersion,
        "Null deviance: {null_deviance} on {df_null} degrees of freedom",
        "Residual deviance: {deviance} on {df_residual} degrees of freedom",
        "AIC: {aic}",
        f"Likelihood-ratio test{caveat}: {{statistic}} on {{df}} DF,  p-value: {{p}}",
    )
    # Many strata print as a grid, which has room for these alone.
    spread = ("theta",) if theta else ("dispersion",) * (model.kind == "glm" and model.family.dispersed)
    shown = (*spread, "deviance", "df_residual", "aic", "statistic", "df", "p")
    headers = {"deviance": "Deviance", "statistic": "LR X-squared"}
    return Table(
        "fit", row, "Fit", "X-squared", lines=lines[model.kind != "glm" :], shown=shown, headers=headers, two_sided=True
    )
