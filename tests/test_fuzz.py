"""Random specs over random awkward frames give a result or a modelspec.Error, and nothing else."""

import json

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import modelspec
from modelspec.verbs.declare import verbs
from tests.contract.specs import RESPONSES, TERMS, examples, table

CLEAN = table()
DAMAGE = [
    lambda column, random: column.mask(random.random(len(column)) < 0.4),
    lambda column, random: column.mask(np.ones(len(column), dtype=bool)),
    lambda column, random: column.iloc[np.zeros(len(column), dtype=int)].set_axis(column.index),
    lambda column, random: column.where(random.random(len(column)) < 0.1, column.iloc[0]),
    lambda column, random: random.integers(-2, 3, len(column)).astype("int8"),
    lambda column, random: random.normal(size=len(column)) * 10.0 ** random.choice([-100, -9, 9, 100]),
    lambda column, random: 1e9 + random.integers(3, size=len(column)),
    lambda column, random: random.choice([0.0, 1.0, np.inf], len(column), p=[0.5, 0.45, 0.05]),
    lambda column, random: random.random(len(column)) < 0.5,
    lambda column, random: [f"<{k}> {{0}}" for k in range(len(column))],
    lambda column, random: pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(99, size=len(column)), "D"),
]
OTHER_RESPONSES = ["log(y)", "y - x", "visits", "visits of (visits + w)", "[x, y]", "[x, y, z]", "x > 0", "poly(y, 2)"]
OTHER_TERMS = ["0 + x", "0 + arm", "x * dose", "poly(x, 2)", "grade", "arm:dose", "x + offset(z)", "0", "ns(x, 3)", "g"]
GENERAL = ["freq=w", "weights=w", "where=x > 0", "id=subject", "alternative=less", "ci=0.5", "se=cluster(g)", "given=z"]
GENERAL += ["boot=bca(39)", "boot=t(39)", "boot=wild(39)", "test=permutation(39)", "event=no"]
SLOW = {"simulate": ", n=12, reps=20"}


@st.composite
def frames(draw):
    random = np.random.default_rng(draw(st.integers(0, 999)))
    data = CLEAN[: draw(st.sampled_from([60, 24, 12, 6, 4, 3, 2, 1]))].copy()
    for name in draw(st.lists(st.sampled_from(list(data)), max_size=3)):
        data[name] = draw(st.sampled_from(DAMAGE))(data[name], random)
    return data


@st.composite
def specs(draw):
    example = draw(st.sampled_from(list(examples())))
    response, terms = example.formula.split(" ~ ")
    response = draw(st.sampled_from([response] * 30 + [*RESPONSES.values(), *OTHER_RESPONSES]))
    terms = draw(st.sampled_from([terms] * 40 + [*TERMS.values(), *OTHER_TERMS]))
    own = [f"{name}={v}" for name, each in example.method.parameters.items() for v in each.option.values]
    options = dict(option.split("=", 1) for option in draw(st.lists(st.sampled_from(own + GENERAL), max_size=2)))
    bar = draw(st.sampled_from(["", "", "", " | site", " | colour", " | g", " | colour + dose"]))
    return example._replace(formula=f"{response} ~ {terms}").spec(bar, **options)


@st.composite
def commands(draw):
    verb = draw(st.sampled_from([each for each in verbs().values() if each.name not in ("data", "set", "let")]))
    subjects = [
        "",
        "m",
        "m",
        "m",
        "m, m",
        "m, y ~ x",
        "y",
        "y + dose | arm",
        "visits",
        "m ~ x",
        "m ~ arm",
        "m ~ dose | arm",
    ]
    own = [f", {name}={v}" for name, each in verb.parameters.items() for v in each.option.values if name != "file"]
    options = draw(st.lists(st.sampled_from([*own, ""]), max_size=2))
    return f"{verb.name} {draw(st.sampled_from(subjects))}{SLOW.get(verb.name) or ''.join(options)}"


def check(script, data):
    session = modelspec.Session(data)
    for statement in script:
        try:
            result = session.run(statement)
        except modelspec.Error as error:
            assert error.cause and error.span
        else:
            assert isinstance(str(result), str)
            json.dumps(result.to_dict(), allow_nan=False)


@settings(derandomize=True, max_examples=250, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(frames(), specs(), commands())
def test_any_spec_on_any_frame_gives_a_result_or_an_error(data, spec, command):
    check([f"m = {spec}", command], data)
