"""What is offered at each place in a line, and what the bottom line says of it."""

import pytest

import modelspec
from modelspec.cli.advice import Adviser
from modelspec.cli.bottom_line import hint
from modelspec.cli.colours import highlight
from modelspec.cli.completion import complete
from tests.contract.specs import table


@pytest.fixture(scope="module")
def session():
    session = modelspec.Session(table().assign(**{"body mass": 1.5, "power": lambda d: d.x}))
    session.run('other = data """\nonly,kind\n1,a b\n2,b\n"""')
    session.run("data data\nm1 = y ~ x\nm2 = y ~ x + dose")
    return session


@pytest.fixture
def adviser(session):
    return Adviser(session._workspace)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("descr", ["describe"]),
        ("y ~ x + bo", ["`body mass`"]),
        ("y ~ `body m", ["`body mass`"]),
        ("y ~ log1", ["log10(", "log1p("]),
        ("y ~ poly(x, deg", ["degree="]),
        ("y ~ x ", []),
        ("y ~ x # ar", []),
        ("power ~ dose, var", ["variance="]),
        ("power two_s", ["two_sample"]),
        ("y ~ x, where=dose == ", ['"d1"', '"d2"', '"d3"']),
        ("y ~ x, where=arm != 't", ["'treated'"]),
        ('y ~ x, where=z > 0 & colour %in% c("red", g', ['"green"']),
        ("y ~ x, where=colour not in [", ['"blue"', '"green"', '"red"']),
        ("y ~ x, where=w == ", ["1", "2", "3"]),
        ("won ~ x, event=", ['"no"', '"yes"']),
        ("y ~ relevel(arm, ref=", ['"control"', '"treated"']),
        ("predict m2, at=grid(do", ["dose="]),
        ('predict m2, at=grid(x=1, dose=["d1", "d2', ['"d2"']),
        ("y ~ x, data=o", ["other"]),
        ("only ~ 1, data=other, where=kind == ", ['"a b"', '"b"']),
        ("y ~ dose, po", ["posthoc="]),
        ("y ~ x, po", []),
        ("y ~ x, ci=0.9, c", []),
        ("y ~ arm,\n  robust=t", ["trim(0.2)"]),
        ("y ~ x, robust=h", ["huber(1.345)"]),
        ("won ~ arm, test=", ["score", "lrt", "exact", "wald", "permutation(9999)"]),
        ("y ~ x, se=cl", ["classical", "cluster("]),
        ("y ~ x, se=cluster(si", ["site"]),
        ("compare m1, m", ["m1", "m2", "method="]),
        ("fit y, dist=[gamma, we", ["weibull"]),
        ("set alt", ["alternative="]),
        ("help welch_", ["welch_anova", "welch_t"]),
        ("let a = 1\nlet b = col", ["colour"]),
        ('save "a", ', ["overwrite="]),
    ],
)
def test_completion_knows_the_place(adviser, line, offered):
    assert [each.text for each in complete(line, adviser)] == offered


def test_paths_are_completed(adviser, tmp_path, monkeypatch):
    (tmp_path / "my data").mkdir()
    (tmp_path / "my data" / "a.csv").touch()
    monkeypatch.chdir(tmp_path)
    assert [each.text for each in complete("data my", adviser)] == ['"my data/']
    assert [(each.text, each.replaces) for each in complete('t = data "my data/', adviser)] == [('"my data/a.csv"', 9)]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("", "192 rows"),
        ("y ~ arm", "Welch Two Sample"),
        ("y ~ arm, variance=eq", "Welch Two Sample"),
        ("y ~ arm, variance=equal", "pools"),
        ("Y ~ Arm", "Welch Two Sample"),
        ("won ~ x +", "Logistic"),
        ("won ~ x + do", "Logistic"),
        ("m1, robust=trim", "Least trimmed"),
        ("y ~ poly(x, ", "poly(x, degree"),
        ("help y ~ arm", "Welch Two Sample"),
        ("diagnose ", "diagnose m"),
        ("y ~ nope + x", "no column `nope`"),
        ("y ~ x, ci=95", "0.95"),
    ],
)
def test_the_bottom_line_fits_nothing(adviser, monkeypatch, line, said):
    monkeypatch.setattr("modelspec.methods.declare.Method.run", None)
    assert said in " ".join(hint(line, adviser))


@pytest.mark.parametrize("line", ["explain y ~ arm", "sensitivity y ~ arm, ci=0.9", "simulate y ~ arm, n=20, reps=100"])
def test_the_bottom_line_names_the_method_after_a_verb_on_specs(adviser, line):
    assert hint(line, adviser)[0] == "Welch Two Sample t-test"


def test_every_beginning_of_a_line_can_be_advised_on_and_highlighted(adviser):
    script = """a = log(y) ~ relevel(arm, "treated") * `body mass` | site, where=dose %in% c('d1', "\\""), # why
        boot=t(99)\n~ x + y, given=z\nmeans m2 ~ dose, at=grid(x=[1, 2])\nlet = ,, )) event= ( == \ndata \"\"\"\nx"""
    for end in range(len(script) + 1):
        line = script[:end]
        assert all(each.replaces <= end for each in complete(line, adviser))
        assert len(hint(line, adviser)) == 2
        assert "".join(text for _, text in highlight(line, *adviser.names())) == line


def test_a_table_past_memory_is_not_read_through(tmp_path, monkeypatch):
    table().to_csv(tmp_path / "t.csv", index=False)
    monkeypatch.setattr("modelspec.data.readers.LARGE_TEXT", 0)
    monkeypatch.setattr("modelspec.data.batched.COMFORTABLE", 0)
    monkeypatch.setattr("modelspec.data.batched.Batched._reduce", None)
    adviser = Adviser(modelspec.Session(tmp_path / "t.csv")._workspace)
    assert hint("", adviser) == ("data", "14 columns")
    assert hint("y ~ arm, robust=rank", adviser)[0] == "Mann-Whitney test"
    assert hint("y ~ arm, where=x > 99", adviser) == ("", "")
    assert [each.text for each in complete("y ~ x, where=arm == ", adviser)] == ['"control"', '"treated"']
