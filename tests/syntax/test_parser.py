import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modelspec
from modelspec.errors import Source
from modelspec.syntax.parser import parse
from modelspec.syntax.script import Prose, is_complete, split

VERBS = ("power", "plot", "explain", "show", "let", "describe")
DATA = {"y": [1.0, 3, 2, 5, 4, 7], "x": [1.0, 2, 3, 4, 5, 6], "weight": [2.0, 1, 4, 3, 6, 5], "body mass": range(6)}


@pytest.mark.parametrize(
    "text",
    [
        "power ~ dose",
        "yield ~ plot",
        "lambda ~ class + I + C",
        "of ~ in + and + or + not",
        "größe ~ Sepal.Length",
        "आयु ~ 体重",
    ],
)
def test_no_word_is_reserved(text):
    statement = parse(Source(text), VERBS, columns=text.split())
    assert (statement.verb, statement.subjects[0].label) == (None, text)


def test_a_line_that_reads_both_ways_is_the_verb_unless_a_column_has_the_name():
    assert parse(Source("explain ~ x + y"), VERBS).verb == "explain"
    assert parse(Source("explain ~ x + y"), VERBS, columns=["explain"]).verb is None
    assert parse(Source("show -1"), VERBS, columns=["show"]).verb == "show"
    assert parse(Source("plot = y ~ x"), VERBS).name == "plot"


def test_a_script_is_cut_at_the_ends_of_complete_lines():
    script = '#\' One\r\n#\' two\n\ny ~ x +  # more\n  z,\n  ci=0.9\nshow c(1,\n2) # (\ny ~ .\ndata """\n#\'(\n"""'
    assert split(script) == (
        Prose("One\ntwo"),
        Source("y ~ x +  # more\n  z,\n  ci=0.9", 4),
        Source("show c(1,\n2)", 7),
        Source("y ~ .", 9),
        Source('data """\n#\'(\n"""', 10),
    )


@pytest.mark.parametrize("text", ["y ~", "y ~ x,", "y ~ log(x", "y ~ x, where=x > 1 and", 'data """a'])
def test_a_line_goes_on(text):
    assert not is_complete(text)
    assert is_complete("y ~ x + and")


@pytest.mark.parametrize(
    ("text", "marked", "words"),
    [
        ("y ~ x\ny ~ wieght", "wieght", "Did you mean `weight`?"),
        ("y ~ x ci=0.9", "ci", "comma is missing"),
        ("y = x + weight", "y = x + weight", "y ~ x + weight"),
        ("y ~ x, where=x = 1", "=", "=="),
        ("y ~ x, where=g == “a”", "“", "straight"),
        ("d$y ~ d$x", "$", "data=d"),
        ("y ~ log(x\ny ~ x", "(", "never closed"),
        ("log(y ~ x", "(", "never closed"),
        ("lm(y ~ x, data=d)", "~", "Write it alone"),
        ("m <- y ~ x", "m", "m = y ~ x"),
        ("describe | x", "|", "describe . | g"),
        ("y ~ x, where=x == left", "left", 'quotes: "left"'),
        ("y ~ poly(x, weight, degree=2)", "weight", "`raw` of poly("),
        ("y ~ body mass", "mass", "backticks"),
        ("y ~ x, ci=95%", "%", "0.95"),
        ("y ~ x, ci=0.9, ci=0.8", "ci=0.8", "twice"),
        ("y ~ x, where=1 < x < 5", "<", "chained"),
        ("shwo 1", "shwo", "Did you mean `show`?"),
        ("y ~ I(x) * 2", "2", "I("),
        ("y ~ . - wieght", "wieght", "`weight`"),
        ("y ~ x | a * b", "a * b", "g + h"),
    ],
)
def test_an_error_marks_its_place_and_gives_a_mend(text, marked, words):
    with pytest.raises(modelspec.SpecError) as caught:
        modelspec.run(text, DATA)
    assert caught.value.span.text == marked
    assert words in caught.value.cause + caught.value.mend
    assert "^" * len(marked) in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "show " + "(" * 5000 + "1" + ")" * 5000,
        "show " + "-" * 5000 + "1",
        "show " + "2^" * 5000 + "1",
        "show " + "1 + " * 20_000 + "1",
        "y ~ " + " * ".join(f"I(x + {k})" for k in range(40)),
        "y ~ (" + " + ".join(f"I(x + {k})" for k in range(200)) + ")^9",
        "y ~ poly(x, 1e9)",
        "y ~ poly(x, 90, raw=TRUE):poly(weight, 90, raw=TRUE):poly(y + 1, 90, raw=TRUE)",
        "data empty(1e12)",
        "y ~ x, robust=trim, boot=percentile(1e10)",
        "#" * 11_000_000,
    ],
    ids=lambda text: text[:24],
)
def test_input_past_a_limit_is_refused_by_name(text):
    with pytest.raises(modelspec.Error, match="limit of"):
        modelspec.run(text, DATA)


def test_a_long_sum_is_not_deep():
    assert modelspec.run("show " + " + ".join(["1"] * 5000)).to_dict()["tables"]["value"] == [{"value": 5000}]


PIECES = [
    *"yx~+-*/:^|&!,=()[]`\"'#.$%\n\\ ",
    "1",
    "0.5",
    "1e999",
    "==",
    " of ",
    " in ",
    "not ",
    '"""',
    "log(",
    "poly(",
    "NA",
]
PIECES += [
    "c(",
    "factor(",
    "cut(",
    "y ~ ",
    "show ",
    "let ",
    "set ",
    ", where=",
    ", ci=",
    ", robust=",
    "trim(",
    "é",
    "\0",
]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.one_of(st.text(max_size=30), st.lists(st.sampled_from(PIECES), max_size=14).map("".join)))
def test_any_text_gives_a_result_or_an_error(text):
    try:
        assert isinstance(str(modelspec.run(text, DATA)), str)
    except modelspec.Error as error:
        assert error.cause in str(error)
