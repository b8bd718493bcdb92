"""What must hold for every declared method."""

import json

import numpy as np
import pandas as pd
import pytest

import modelspec
from modelspec.methods.declare import Layout
from modelspec.methods.registry import methods
from modelspec.planner import routing
from modelspec.results.blocks import VOCABULARY
from tests.contract.specs import examples, selection, situations, table

DATA = table()
EXAMPLES = list(examples())
every_example = pytest.mark.parametrize("example", EXAMPLES, ids=str)


def tables(spec, data=DATA):
    return modelspec.run(spec, data).to_dict()["tables"]


def assert_same(first, second, example):
    """Row by row. Where draws are random, the estimates alone."""
    random = example.method.is_random or example.method.boot
    for name in first.keys() & {"estimates"} if random else first:
        assert len(first[name]) == len(second[name])
        for one, other in zip(first[name], second[name], strict=True):
            keys = one.keys() & {"term", "estimate"} if random else one.keys() - {"stratum"}
            for key in keys:
                wanted = pytest.approx(other[key], rel=1e-6, abs=1e-9) if isinstance(other[key], float) else other[key]
                assert one[key] == wanted, (name, key)


@pytest.mark.parametrize("method", methods().values(), ids=lambda method: method.name)
def test_every_route_has_one_winner(method):
    assert method.help
    for route in method.routes:
        for response, layout in situations(route):
            assert len(routing.winners(response, layout, selection(route), {})) == 1, (response, layout)


@every_example
def test_is_reachable_and_renders_in_every_format(example):
    result = modelspec.run(example.spec(), DATA)
    assert result.method == example.method.name
    found = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert found["why"]
    assert max(len(line) for line in str(result).splitlines()) <= 80
    assert example.method.title.split()[0][:4] in result.to_markdown()
    assert "</h3>" in result.to_html()
    assert "\\subsubsection" in result.to_latex()
    assert result.sentence().endswith(f"N = {result.n}).")
    for name, rows in found["tables"].items():
        assert len(result.tables[name]) == len(rows)
        assert not any(column.casefold() in VOCABULARY and column not in VOCABULARY for row in rows for column in row)
        assert all(0 < row["p"] <= 1 for row in rows if row.get("p") is not None)


@every_example
def test_every_option_changes_the_result(example):
    plain = tables(example.spec())
    changes = {name: "z" if name == "given" else "w" for name in example.method.columns}
    for name, parameter in example.method.parameters.items():
        choices = [v for v in parameter.option.values if name not in routing.selectors() or name in example.options]
        word = example.options.get(name, "").partition("(")[0]
        if choices := [v for v in choices if v != example.options.get(name) and v.startswith(word)]:
            changes[name] = choices[-1]
    for name, value in changes.items():
        if name not in example.options or value != example.options[name]:
            try:
                assert tables(example.spec(**{name: value})) != plain, name
            except modelspec.SpecError as refusal:  # refused, not ignored
                assert name in str(refusal)


@pytest.mark.parametrize("example", [e for e in EXAMPLES if e.layout is Layout.TWO_GROUPS], ids=str)
def test_swapping_two_groups_flips_the_difference_and_keeps_p(example):
    before, after = tables(example.spec()), tables('let arm = relevel(arm, "treated")\n' + example.spec())
    name = "estimates" if "estimates" in before else next(iter(before))
    one, other = before[name][0], after[name][0]
    if one.get("term") == "treated - control":
        assert other["estimate"] == pytest.approx(-one["estimate"])
    if not (example.method.is_random or example.method.boot):
        assert other["p"] == pytest.approx(one["p"])


@every_example
def test_the_order_of_rows_changes_nothing(example):
    assert_same(tables(example.spec()), tables(example.spec(), DATA.sample(frac=1, random_state=1)), example)


@pytest.mark.parametrize("example", [e for e in EXAMPLES if "id" not in e.options], ids=str)
def test_freq_equals_the_rows_written_out(example):
    written = DATA.loc[DATA.index.repeat(DATA["w"])]
    assert_same(tables(example.spec(), written), tables(example.spec(freq="w")), example)


@every_example
@pytest.mark.parametrize("copies", [1, 3], ids=["few strata", "many strata"])
def test_a_stratum_equals_where(example, copies):
    data = pd.concat(
        [DATA.assign(site=DATA["site"] + str(k), subject=DATA["subject"] + 100 * k) for k in range(copies)]
    )
    stacked = tables(example.spec(" | site"), data)
    within = {name: [r for r in rows if r.get("stratum") == {"site": "south0"}] for name, rows in stacked.items()}
    alone = tables(example.spec(where='site == "south0"'), data)
    assert within.get("estimates") or "estimates" not in alone
    assert_same({name: rows for name, rows in alone.items() if name in within}, within, example)


AWKWARD = {
    "empty": DATA[:0],
    "one row": DATA[:1],
    "two subjects": DATA[:4],
    "six subjects": DATA[:12],
    "constant": DATA.assign(y=0.1, visits=2, won="yes"),
    "rounding noise": DATA.assign(y=np.where(DATA["w"] > 1, 0.1 + 0.2, 0.3)),
    "constant within groups": DATA.assign(y=np.where(DATA["arm"] == "control", 0.7, 2.1)),
    "constant predictor": DATA.assign(x=3.0),
    "nearly all tied": DATA.assign(y=np.where(DATA.index < 5, 7.0, 2.0), x=np.where(DATA.index % 50, 2.0, 5.0)),
    "exact fit": DATA.assign(y=5 + 0.1 * DATA["x"]),
    "empty cell": DATA[(DATA["arm"] == "control") | (DATA["dose"] != "d2")],
}


@every_example
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_data_give_a_result_or_an_error(example, kind):
    for bar in ("", " | site"):
        try:
            result = modelspec.run(example.spec(bar), AWKWARD[kind])
        except modelspec.Error as error:
            assert error.cause and error.span
            continue
        assert str(result)
        found = json.loads(json.dumps(result.to_dict(), allow_nan=False))
        if kind == "rounding noise" and example.formula.startswith("y ") and example.layout is not Layout.ONE_SAMPLE:
            assert not any(0 < (row.get("p") or 1) < 0.999 for rows in found["tables"].values() for row in rows)
