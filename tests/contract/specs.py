"""A simulated table, and a spec over it for every route of every method."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from modelspec.design.frame import Kind
from modelspec.methods.declare import Layout, Method
from modelspec.methods.registry import methods
from modelspec.planner import routing

RESPONSES = {Kind.NONE: "", Kind.NUMERIC: "y", Kind.BINARY: "won", Kind.FACTOR: "colour", Kind.ORDERED: "grade"}
TERMS = {
    Layout.ONE_SAMPLE: "1",
    Layout.TWO_GROUPS: "arm",
    Layout.GROUPS: "dose",
    Layout.FACTORIAL: "arm * dose",
    Layout.REGRESSION: "x + z",
    Layout.PAIRED: "time",
    Layout.REPEATED: "arm * time",
    Layout.NUMERIC_PAIR: "x + y",
    Layout.NUMERIC_BINARY: "y + arm",
    Layout.ORDERED_BINARY: "grade + arm",
    Layout.ORDERED_PAIR: "y + grade",
    Layout.NOMINAL_PAIR: "colour + dose",
    Layout.NUMERIC_FACTOR: "y + dose",
    Layout.MATRIX: "x + y + z",
}
WITH_RESPONSE = Layout.ANY_TERMS | Layout.PAIRED | Layout.REPEATED

# For a method that the usual columns do not suit: another response, other terms, or options that it needs.
SPECIAL = {
    "semipartial": {"terms": "x + y", "given": "z"},
    "polychoric": {"terms": "grade + arm"},
    "glm": {"response": "won"},
    "one_sample_z": {"null": "3"},
    "factorial_anova": {"terms": "arm * colour"},
    "repeated_anova": {"terms": "factor(subject %% 5 == 0) * time"},
    "friedman": {"terms": "factor(subject %% 3)", "id": 'g + 100 * (time == "t2")'},
    "pairwise_medians": {"terms": "dose * time"},
    "pairwise_one_step": {"terms": "dose * time"},
    "trimmed_repeated": {"terms": "dose * time"},
    "sign_test": {"null": "3"},
    "signed_rank": {"null": "3"},
    "lts": {"terms": "x"},
    "lta": {"terms": "x"},
    "lms": {"terms": "x"},
}


def table():
    """Two sites, each with 48 subjects measured twice."""
    random = np.random.default_rng(20)
    subject = np.repeat(np.arange(96), 2)
    n = len(subject)
    x, z = random.normal(size=(2, n))
    arm, dose, time = subject % 2, subject // 2 % 3, np.tile([0, 1], n // 2)
    latent = 0.5 * x + 0.3 * arm + 0.2 * dose + 0.2 * time
    grade = np.digitize(latent + random.normal(size=n), [0, 1])
    return pd.DataFrame(
        {
            "y": np.exp(1 + 0.3 * (latent + random.normal(size=n))),
            "visits": random.negative_binomial(3, 1 / (1 + np.exp(0.3 * latent))),
            "won": np.where(latent + random.logistic(size=n) > 0.4, "yes", "no"),
            "colour": random.choice(["red", "green", "blue"], n),
            "grade": pd.Categorical.from_codes(grade, ["low", "middle", "high"], ordered=True),
            "x": x,
            "z": z,
            "arm": np.array(["control", "treated"])[arm],
            "dose": np.array(["d1", "d2", "d3"])[dose],
            "time": np.array(["t1", "t2"])[time],
            "subject": subject,
            "site": np.where(subject < 48, "north", "south"),
            "g": subject // 3,
            "w": random.integers(1, 4, n),
        }
    )


class Example(NamedTuple):
    method: Method
    layout: Layout
    formula: str
    options: dict[str, str]

    def spec(self, bar="", **options):
        return ", ".join([self.formula + bar, *(f"{k}={v}" for k, v in {**self.options, **options}.items())])

    def __str__(self):
        return f"{self.method.name}: {self.spec()}"


def situations(route):
    for response in route.response:
        for layout in route.layout:
            if (response is Kind.NONE) != (layout in WITH_RESPONSE):
                yield response, layout


def selection(route):
    return {option: route.words(option)[0] for option in route.when if route.words(option)[0]}


def examples():
    """One spec for each route, in the last of its layouts where it wins."""
    for method in methods().values():
        special = dict(SPECIAL.get(method.name, {}))
        for route in method.routes:
            words = selection(route)
            won = [s for s in situations(route) if (method, route) in routing.winners(*s, words, {})]
            response, layout = max(won, key=lambda s: (-s[0].value, s[1].value))
            options = {**words, **{k: v for k, v in special.items() if k not in ("response", "terms")}}
            if layout in Layout.PAIRED | Layout.REPEATED:
                options.setdefault("id", "subject")
            if method.boot:
                options["boot"] = "percentile(39)"
            formula = f"{special.get('response', RESPONSES[response])} ~ {special.get('terms', TERMS[layout])}"
            yield Example(method, layout, formula, options)
