import json
from pathlib import Path

import pytest

import modelspec
from modelspec.errors import Source
from modelspec.syntax.parser import parse

CASES = json.loads((Path(__file__).parent.parent / "reference" / "expressions.json").read_text())
DATA = {"x": [2.5, -1, None, 0, 7.25, 3.5], "g": ["b", "a", "c", None, "a", "b"], "k": [10, 20, 20, 30, 10, 30]}


def show(text, before=""):
    return [row["value"] for row in modelspec.run(f"{before}\nshow {text}", DATA).to_dict()["tables"]["value"]]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["text"])
def test_label_and_value_are_those_of_r(case):
    assert parse(Source(f"show {case['text']}"), ["show"]).subjects[0].label == case["label"]
    assert show(case["text"]) == [pytest.approx(v, rel=1e-10) if isinstance(v, float) else v for v in case["value"]]


def test_words_serve_as_operators():
    assert show('not x > 1 or g in ["a"] and k not in [20]') == show('!x > 1 | g %in% c("a") & !(k %in% c(20))')


def test_differences_of_decimals_tie():
    assert show("[1.3, 2.2, 1002.2] - [1.1, 2, 1002]") == [0.2, 0.2, 0.2]


def test_draws_depend_on_the_statement_and_the_seed_alone():
    first = show("a", "let a = rnorm(n())")
    assert first == show("a", "let b = runif(n())\nlet  a=rnorm(n())")
    assert first != show("b", "let b = rnorm(n())")
    assert first != show("a", "set seed=2\nlet a = rnorm(n())")
    assert 0 not in show("rnorm(5) - rnorm(5)")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('g == "A"', "Did you mean `a`"),
        ("k == c(10, 20)", "%in%"),
        ("k == 10 | 20", "not TRUE or FALSE"),
        ("g + 1", "holds labels"),
        ("ordered(g)", "levels="),
        ('factor(g, levels=["a", "b"])', "'c' is not among"),
        ('factor(k, labels=["a", "b"])', "3 levels"),
        ("np.log(k)", "Did you mean `log`"),
        ("__import__('os')", "no function"),
        ("round(x, digts=2)", "Did you mean `digits`"),
        ("pt(2)", "needs `df`"),
        ("rnorm(1e12)", "limit"),
    ],
)
def test_what_r_would_let_pass_or_cannot_do_is_refused(text, words):
    with pytest.raises(modelspec.Error, match=words):
        show(text)


def test_a_column_may_be_called_data():
    assert show("data", "let data = k / 10") == [1, 2, 2, 3, 1, 3]


def test_a_matrix_of_one_column_prints():
    assert "7.25" in str(modelspec.run("show cbind(x)", DATA))
