"""`help` and `list`."""

import pytest

import modelspec
from modelspec.cli.advice import Adviser
from modelspec.verbs.guide import manual, offers
from tests.contract.specs import table

DATA = table()


def test_every_topic_has_a_page_that_fits_80_columns():
    session = modelspec.Session()
    for topic in manual.topics():
        text = str(session.run(f"help {topic}"))
        assert topic.lower() in text.partition("\n")[0].lower()
        assert max(map(len, text.splitlines())) <= 80, topic


def test_help_alone_fits_one_screen():
    assert 10 < len(str(modelspec.run("help")).splitlines()) <= 24


@pytest.mark.parametrize(
    ("topic", "said"),
    [
        ("t.test", "welch_t"),
        ("lm", "least squares"),
        ("Yuen", "WRS2::yuen"),
        ("(ci)", "confidence level"),
        ("bca", "boot= (option)"),
        ("trim(0.2)", "robust=trim"),
        ("ci=0.9", "confidence level"),
        ("lts", "percentile(1999)"),
        ("qnorm", "qnorm(p, mean=0, sd=1, lower.tail=TRUE, log.p=FALSE)"),
    ],
)
def test_help_finds_values_and_names_from_r(topic, said):
    assert said in str(modelspec.run(f"help {topic}"))


def test_a_near_miss_is_suggested():
    with pytest.raises(modelspec.SpecError, match="Did you mean `describe`"):
        modelspec.run("help descibe")


def test_help_on_a_line_fits_nothing_and_gives_its_own_options(monkeypatch):
    monkeypatch.setattr("modelspec.methods.declare.Method.run", None)
    groups, regression = (str(modelspec.run(f"help y ~ {terms}", DATA)) for terms in ("dose", "x"))
    assert groups.startswith("welch_anova") and "posthoc=" in groups and " se=" not in groups
    assert regression.startswith("ols") and " se=" in regression and "posthoc=" not in regression


@pytest.mark.parametrize("spec", ["y ~ arm", "y ~ x", "y ~ time, id=subject", "[x, y] ~ 1", "won ~ arm", "~ x + y"])
def test_an_offered_value_leads_to_the_method_that_it_names(spec):
    adviser = Adviser(modelspec.Session(DATA)._workspace)
    found = offers.of_plan(adviser.plan(spec))
    named = {f"{name}={v}": title for name, offer in found.items() for v, title in offer.values.items() if title}
    assert len(named) > 3
    assert {option: adviser.plan(f"{spec}, {option}").method.title for option in named} == named


def test_list_gives_tables_columns_models_and_defaults():
    session = modelspec.Session({"y": [1.5, None, 4, 2], "a b": ["u", "v", "u", "v"], "won": [0, 1, 1, 0]})
    tables = session.run("m = y ~ 1\nset ci=0.9\nlist").to_dict()["tables"]
    assert tables == {
        "tables": [{"table": "data", "rows": 4, "columns": 3, "current": "yes"}],
        "columns": [
            {"column": "y", "kind": "numeric", "missing": 1, "values": "1.5 to 4"},
            {"column": "`a b`", "kind": "binary", "missing": 0, "values": "u, v"},
            {"column": "won", "kind": "binary", "missing": 0, "values": "0, 1"},
        ],
        "models": [{"name": "m", "method": "one_sample_t", "spec": "y ~ 1"}],
        "defaults": [{"option": "ci", "value": "0.9"}],
    }
    assert list(session.run("list models").tables) == ["models"]
    assert "no tables" in str(modelspec.run("list"))


def test_columns_may_be_called_help_and_list():
    assert modelspec.run("help ~ list", DATA.rename(columns={"y": "help", "x": "list"})).method == "ols"
