"""Every method has R code or is listed as having none, and every route can be explained."""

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


@pytest.mark.parametrize("example", list({each.method: each for each in specs.examples()}.values()), ids=str)
def test_each_option_reaches_the_script(example):
    """An option that the script ignored would have R print other numbers without a word."""
    session = modelspec.Session(specs.table())

    def code(**options):
        return session.run(f"explain {example.spec(**options)}").to_dict()["r_code"].split("\n\n", 1)[1]

    plain, given = code(), example.options.keys()
    for name, parameter in example.method.parameters.items():
        if "only prepares" not in re.sub(r"\n *# ", " ", plain) and (name in given or name not in ("robust", "method")):
            assert code(**{name: parameter.option.values[-1]}) != plain, name
