"""`check` must agree with running: no fault in what runs, and every fault in what does not."""

import re
from pathlib import Path

import pytest

import modelspec
from tests.contract import specs
from tests.test_docs import BLOCK

ROOT = Path(__file__).parents[2]
START = "m = y ~ x + arm\nd = describe y\n"
SOUND = [
    "s = select m\nmeans s ~ arm\ns, ci=0.9\ncompare y ~ 1, s",
    "s = select\nplot s ~ x\nanova",
    "d\nplot d, kind=qq\nplot",
    "means ~ arm\nslopes m ~ x | arm\nmargins won ~ x\nmeans y ~ dose",
    'new = data """\nx,arm\n1,control\n"""\ndata data\npredict m, data=new\npredict y ~ x, data=new',
    'other = data """\na,b\n1,2\n2,5\n3,4\n"""\ndescribe y, data=data\nb ~ a\nplot y, data=data',
    "plot y ~ dose, kind=box\nplot m, kind=qq\nplot colour, kind=pie\nplot ~ x + y\ny ~ dose\nplot, kind=box",
    "g = y ~ dose\nplot g ~ dose\ndiagnose g\ntable m, g\nnormality\noutliers y | site\nfit y, dist=gamma",
    "explain m\nhelp m\nlist\nshow mean(y)\npower paired, n=20, effect=0.5\ntest m, hypothesis=x == 0",
    "test m, hypothesis=[arm == 0, `(Intercept)` == pi * x]\ntest y ~ dose, hypothesis=dose",
    "sensitivity y ~ arm, ci=0.9\nsimulate y ~ arm, n=5, reps=100\nvalidate m, folds=3",
    "a = ~ x + y\nb = ~ x + z\ncompare a, b\ncbind(visits, w) ~ x + offset(z)",
]
FAULTY = {
    "plot colour, kind=qq": 1,
    "plot m, kind=pie": 1,
    "plot m ~ z": 1,
    "plot y ~ x, bins=3": 1,
    "means m ~ dose": 1,
    "means mm ~ dose": 1,
    "anova y": 1,
    "test m, hypothesis=[x == 0, zz == 2 * x]": 1,
    "test m, hypothesis=x > 0": 1,
    "anova d": 1,
    "diagnose ~ x + y": 1,
    "predict m, at=grid(z=1)": 1,
    "predict m, data=nope": 1,
    "power paired, effect=0.5": 1,
    "power pared, effect=0.5, n=3": 1,
    "show aa + bb": 2,
    "let q = aa + bb\nq ~ x\nanova": 2,
    "describe aa + bb, data=data": 2,
    "describe y, trim=3, what=1": 2,
    "cbind(visits, aa) ~ bb": 2,
    "y ~ x, ci=95, seed=-1.5, cl=3": 3,
    "y ~ aa, ci=95": 2,
    "y ~ aa + bb, ci=95, cl=2": 4,
    "y ~ x, alternative=up, se=hc9": 2,
    "t = data 'none.csv'\nb ~ a, data=t\nb ~ a": 1,
}


@pytest.fixture
def faults(monkeypatch):
    def found(script, data=None):
        with monkeypatch.context() as patch:
            patch.setattr("modelspec.methods.declare.Method.run", None)
            return [str(error) for error in modelspec.Session(data)._faults(script)]

    return found


@pytest.mark.parametrize("script", SOUND)
def test_what_runs_has_no_fault(script, faults):
    assert faults(START + script, specs.table()) == []
    assert modelspec.run(START + script, specs.table()).method != "none"


@pytest.mark.parametrize(("script", "count"), FAULTY.items())
def test_each_fault_is_found_once_and_as_running_words_it(script, count, faults):
    found = faults(START + script, specs.table())
    with pytest.raises(modelspec.Error) as raised:
        modelspec.run(START + script, specs.table())
    assert len(found) == count, found
    assert str(raised.value) in found


def test_no_example_has_a_fault(faults, monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    scripts = ["\n".join(m[2] for m in BLOCK.finditer(p.read_text("utf-8")) if m[1] == "modelspec") for p in pages]
    assert [fault for script in (*scripts, *Path().glob("*.mspec")) for fault in faults(script)] == []
    assert faults("\n".join(each.spec() for each in specs.examples()), specs.table()) == []


def test_a_table_that_is_not_there_is_one_fault(faults):
    (fault,) = faults("y ~ x\ndescribe y", "none.csv")
    assert re.search("none.csv", fault)
