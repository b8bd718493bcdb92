import re

import pytest

import modelspec
from modelspec.methods.declare import Method
from modelspec.verbs.r_code import literals
from tests.contract import specs
from tests.r_scripts import cases, compare

TABLE = specs.table()


def explained(script, data=TABLE, **parameters):
    return modelspec.run(script, data, **parameters).to_dict()


def code_only(script):
    """Without R's strings and comments."""
    return re.sub(r'"(?:[^"\\\n]|\\.)*"|#.*', "", script)


def test_nothing_is_fitted(monkeypatch):
    monkeypatch.setattr(Method, "run", lambda *_: pytest.fail("a method ran"))
    assert explained("explain y ~ x + z, method=lts")["method"] == "explain"


def test_kinds_levels_reference_and_event():
    rows = explained('explain won ~ x + grade + dose | site, event="no", weights=w')["tables"]["variables"]
    assert [tuple(row.values()) for row in rows] == [
        ("won", "response", "binary", "yes, no", "yes", "no"),
        ("x", "predictor", "numeric", "", "", ""),
        ("grade", "predictor", "ordered", "low < middle < high", "", ""),
        ("dose", "predictor", "factor", "d1, d2, d3", "d1", ""),
        ("w", "weights", "numeric", "", "", ""),
        ("site", "stratum", "factor", "north, south", "", ""),
    ]


@pytest.mark.parametrize("spec", ["y ~ arm", "y ~ time, id=subject", "won ~ x", "~ x + y", "grade ~ dose"])
def test_each_rivals_option_chooses_it(spec):
    rivals = explained(f"explain {spec}")["tables"]["rivals"]
    assert rivals
    for rival in rivals:
        option = rival["option"].removesuffix(", gamma...")
        assert explained(f"explain {spec}, {option}")["facts"]["Method"].endswith(f"({rival['method']})")


def test_the_default_is_a_rival_of_a_chosen_method():
    rivals = explained("explain y ~ arm, robust=rank")["tables"]["rivals"]
    assert (rivals[0]["option"], rivals[0]["method"]) == ("(the default)", "welch_t")


def test_a_spec_is_written_out_named_or_the_last():
    scripts = ["explain y ~ arm, ci=0.9", "m = y ~ arm\nexplain m, ci=0.9", "y ~ arm, ci=0.9\nexplain"]
    assert len({explained(script)["r_code"].split("\n\n", 1)[1] for script in scripts}) == 1
    with pytest.raises(modelspec.Error, match="No spec has run yet"):
        explained("explain")


def test_defaults_are_shown_and_used():
    found = explained("set ci=0.8\nexplain y ~ arm")
    assert found["facts"]["Defaults"] == "ci=0.8"
    assert "level <- 0.8\n" in found["r_code"]


def test_only_the_lets_that_the_spec_rests_on_are_written():
    code = explained("let a = x + 1, b = z\nlet a = a * 2\nm = y ~ a\nlet a = 0\nexplain m")["r_code"]
    assert re.findall(r"(?m)^data\$[abz] <- .*", code) == ["data$a <- data$x + 1", "data$a <- data$a * 2"]


@pytest.mark.parametrize(
    ("condition", "r"),
    [
        ("subject + 1 in [1, 2, 3, 4]", "(data$subject + 1) %in% c(1, 2, 3, 4)"),
        ('dose not in ["d1"] and not x > n() / 100', '!(data$dose %in% "d1") & !data$x > nrow(data) / 100'),
        ("x > k^2 or z ** 2 > 1", "data$x > (-0.5)^2 | data$z^2 > 1"),
        ("rank(x) > 5", 'rank(data$x, na.last = "keep") > 5'),
    ],
)
def test_expressions_are_translated(condition, r):
    assert f"keep <- ({r}) %in% TRUE" in explained(f"explain y ~ 1, where={condition}", k=-0.5)["r_code"]


def test_users_text_stays_text():
    names = ["quagga()", "quagga`); quagga(", 'quagga"\\', "quaggä"]
    levels = ['"); quagga("', "\nquagga()", "\\", "\u2028quagga()\r"]
    data = {name: [(k * k + place) % 17 for k in range(40)] for place, name in enumerate(names)} | {"g": levels * 10}
    first, *others = map(cases.quoted, names)
    terms = " +\n".join(others)
    code = explained(f"explain {first} ~ {terms} + g, where=g != out", data, out=levels[1])["r_code"]
    assert not re.search(r"quagga\s*\(|\r", code_only(code))
    assert code_only(code).isascii()


def test_strings_are_escaped_as_r_reads_them():
    assert literals.string('a"\\\n\x1bé😀') == r'"a\"\\\n\u001b\u00e9\U0001f600"'


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("explain y ~ x, method=gm", "No usual package of R"),
        ("explain y ~ arm, boot=bca", "Monte Carlo error"),
        ("let e = rnorm(n())\nexplain e ~ arm", "random draws"),
        ("explain y ~ arm", "came from Python"),
    ],
)
def test_caveats_are_in_the_notes_and_in_the_script(script, words):
    found = explained(script)
    assert any(words in note for note in found["notes"])
    assert words in re.sub(r"\n *# ", " ", found["r_code"])


@pytest.mark.skipif(compare.RSCRIPT is None, reason="R is not installed")
def test_a_few_scripts_print_our_numbers(tmp_path):
    """`python -m tests.r_scripts` runs them all."""
    chosen = [*list(cases.of_loading(tmp_path))[:5], *cases.of_names()]
    outcomes = [each for each in compare.check(chosen, tmp_path) if not each.skipped]
    assert [(each.case.spec, each.faults) for each in outcomes if each.faults or not each.numbers] == []
