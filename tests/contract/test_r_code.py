"""Every method has R code or is listed as having none, and every route can be explained."""

import contextlib
import re

import pytest

import modelspec
from modelspec.methods.registry import methods
from modelspec.verbs.r_code.recipes import WITHOUT_R, sections
from tests.contract import specs

WITH_R = {name for each in sections() for name in each.methods} - {"helper", "regression", "results"}


def test_each_method_has_r_code_or_is_listed_as_having_none():
    assert WITH_R | WITHOUT_R.keys() == methods().keys()
    assert not WITH_R & WITHOUT_R.keys()


@pytest.mark.parametrize("example", list(specs.examples()), ids=str)
def test_each_route_is_explained(example):
    found, name = modelspec.run(f"explain {example.spec()}", specs.table()).to_dict(), example.method.name
    assert found["facts"]["Method"].endswith(f"({name})")
    assert name not in [row["method"] for row in found["tables"]["rivals"]]
    says_none = any("only prepares the data" in note for note in found["notes"])
    assert says_none == (not re.search(r"out\$(estimates|tests) <-", found["r_code"]))
    assert not re.search("FORMULA|MODEL|BETWEEN|WITHIN|#!|#:", found["r_code"])


@pytest.mark.parametrize("example", list({each.method: each for each in [*specs.examples()][::-1]}.values()), ids=str)
def test_each_option_reaches_the_script(example):
    """An option that the script ignored would have R print other numbers without a word."""
    session, parameters = modelspec.Session(specs.table()), example.method.parameters
    pairs = {"posthoc": "holm"} if "posthoc" in parameters else {}  # which may be the only intervals

    def code(**options):
        with contextlib.suppress(modelspec.SpecError):  # a value that belongs to another route
            return session.run(f"explain {example.spec(**pairs | options)}").to_dict()["r_code"].split("\n\n", 1)[1]

    if "only prepares" not in re.sub(r"\n *# ", " ", plain := code()):
        scripts = {}
        for name, parameter in parameters.items():
            scripts.setdefault(parameter.name, set()).update(code(**{name: each}) for each in parameter.option.values)
        assert [name for name, found in scripts.items() if found <= {plain, None}] == []
