"""The routes that are studied, and how many samples each can afford."""

from typing import NamedTuple

from tests.calibration.populations import KINDS


class Route(NamedTuple):
    section: str
    design: str
    formula: str
    options: str
    reps: int
    sizes: tuple[int, ...] = (20, 200)

    @property
    def spec(self):
        return ", ".join(filter(None, [self.formula, self.options]))

    def samples(self, n):
        """Half as many of the larger size, where each sample is fitted apart."""
        return self.reps // 2 if n > 20 and self.reps < FAST else self.reps

    @property
    def kinds(self):
        return [kind for kind in KINDS if (self.design, kind) != ("one sample", "unequal spread")]

    @property
    def is_searched(self):
        return any(f"method={name}" in self.options for name in ("lts", "lta", "lms", "deepest"))


FAST, LOOPED, RESAMPLED, HEAVY, SEARCHED = 10_000, 2_000, 1_000, 400, 200


def section(title, design, formula, options, **more):
    return [Route(title, design, formula, each, reps, **more) for each, reps in options.items()]


LOCATIONS = {
    "": FAST,
    "robust=trim": FAST,
    "robust=median": FAST,
    "robust=huber, boot=percentile(999)": RESAMPLED,
    "robust=rank": LOOPED,
}
BOOTSTRAPS = {
    "boot=t(999)": RESAMPLED,
    "boot=percentile(999)": RESAMPLED,
    "boot=bca(999)": RESAMPLED,
    "robust=trim, boot=percentile(999)": RESAMPLED,
    "robust=trim, boot=winsorized(999)": RESAMPLED,
}
MANY = {
    "robust=median, boot=percentile(999)": HEAVY,
    "robust=huber, boot=percentile(999)": HEAVY,
}
ROUTES = [
    *section("One sample", "one sample", "y ~ 1", LOCATIONS | BOOTSTRAPS),
    *section(
        "Pairs",
        "pairs",
        "y ~ time, id=subject",
        LOCATIONS | {"robust=trim, boot=percentile(999)": RESAMPLED, "method=yuen_paired": LOOPED},
    ),
    *section(
        "Two groups",
        "two groups",
        "y ~ g",
        {
            "": FAST,
            "variance=equal": FAST,
            "robust=trim": FAST,
            "robust=median, boot=percentile(999)": RESAMPLED,
            "robust=huber, boot=percentile(999)": RESAMPLED,
            "robust=rank": LOOPED,
            "method=brunner_munzel": LOOPED,
            **BOOTSTRAPS,
        },
    ),
    *section(
        "Four groups",
        "four groups",
        "y ~ g",
        {"": FAST, "variance=equal": FAST, "robust=trim": FAST, **MANY, "robust=rank": FAST},
    ),
    *section(
        "Thirty small groups",
        "thirty groups",
        "y ~ g, posthoc=none",
        {"": LOOPED, "variance=equal": LOOPED, "robust=trim": LOOPED, "robust=rank": LOOPED},
        sizes=(5, 20),
    ),
    *section("Two by two", "four groups", "y ~ a * b", {"": LOOPED, "robust=trim": RESAMPLED}),
    *section(
        "Three occasions",
        "three occasions",
        "y ~ time, id=subject",
        {"": LOOPED, "robust=trim": RESAMPLED, "robust=trim, boot=percentile(999)": HEAVY, "robust=rank": RESAMPLED},
    ),
    *section(
        "Association",
        "correlated",
        "~ x + y",
        {
            "": FAST,
            "robust=trim": FAST,
            "robust=huber": FAST,
            "robust=rank": FAST,
            "method=kendall": FAST,
            "robust=trim, boot=percentile(399)": HEAVY,
            "robust=huber, boot=percentile(399)": HEAVY,
            "robust=rank, boot=percentile(399)": HEAVY,
            "method=kendall, boot=percentile(399)": HEAVY,
        },
    ),
    *section(
        "Strong association",
        "strongly correlated",
        "~ x + y",
        {
            "robust=trim": FAST,
            "robust=huber": FAST,
            "robust=rank": FAST,
            "method=kendall": FAST,
            "robust=rank, boot=percentile(399)": HEAVY,
        },
    ),
    *section(
        "Regression",
        "regression",
        "y ~ x",
        {
            "": FAST,
            "se=hc3": LOOPED,
            "boot=wild(999)": RESAMPLED,
            "boot=percentile(999)": RESAMPLED,
            "robust=median": RESAMPLED,
            "robust=quantile(0.75)": RESAMPLED,
            "robust=quantile(0.9)": RESAMPLED,
            "robust=huber": RESAMPLED,
            "robust=huber, se=hc3": RESAMPLED,
            "robust=rank": RESAMPLED,
            "method=mm": HEAVY,
            "method=gm": HEAVY,
            "method=skipped": HEAVY,
            "method=lts(0.2), boot=percentile(99)": SEARCHED,
            "method=lta, boot=percentile(99)": SEARCHED,
            "method=lms, boot=percentile(99)": SEARCHED,
            "method=deepest, boot=percentile(99)": SEARCHED,
        },
    ),
    *section(
        "Two predictors",
        "regression",
        "y ~ z + x",
        dict.fromkeys(["robust=median", "robust=huber, se=hc3"], RESAMPLED)
        | dict.fromkeys(["robust=rank", "method=mm", "method=gm", "method=skipped"], HEAVY),
    ),
    *section("Fifty small strata", "strata", "y ~ 1 | s", {"": LOOPED, "robust=trim": LOOPED}, sizes=(5, 20)),
]
