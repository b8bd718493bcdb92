"""A spec gives the same result however its cases are laid out: counted or written out, wide or long."""

import numpy as np
import pandas as pd
import pytest

import modelspec


@pytest.fixture(scope="module")
def counted():
    random = np.random.default_rng(1)
    data = pd.DataFrame(random.normal(size=(40, 3)), columns=["x", "y", "z"])
    data = data.assign(g=random.choice(["u", "v"], 40), f=random.integers(0, 4, 40), two=2)
    data.loc[3, "y"] = np.nan
    return data


@pytest.mark.parametrize(("freq", "column"), [("f", "f"), ("2", "two")])
@pytest.mark.parametrize(
    "spec",
    [
        "[x, y] ~ 1",
        "[x, y, z] ~ g",
        "[x > 0, y > 0] ~ 1 | g",
        "y ~ 1, where=z > median(z)",
        "y ~ poly(x, 2), where=z > -1",
    ],
)
def test_counts_give_the_result_of_the_rows_written_out(counted, spec, freq, column):
    found = modelspec.run(f"{spec}, freq={freq}", counted)
    wanted = modelspec.run(spec, counted.loc[counted.index.repeat(counted[column])])
    assert (found.n, found.dropped) == (wanted.n, wanted.dropped)
    for name, table in wanted.tables.items():
        pd.testing.assert_frame_equal(found.tables[name], table, check_dtype=False)


@pytest.mark.parametrize(("levels", "change"), [(None, -0.75), (["no", "yes"], -0.75), (["yes", "no"], 0.75)])
def test_the_event_of_wide_labels_does_not_depend_on_the_first_column(levels, change):
    data = {"a": ["yes"] * 4, "b": ["no", "no", "yes", "no"]}
    data = {name: pd.Categorical(values, levels) if levels else values for name, values in data.items()}
    assert modelspec.run("[a, b] ~ 1", data).tables["estimates"]["estimate"][0] == change


def test_wide_conditions_have_the_levels_true_and_false():
    data = {"a": [1, 1, 1, 3], "b": [3, 3, 1, 3]}
    assert modelspec.run("[a > 2, b > 2] ~ 1, event=FALSE", data).tables["estimates"]["estimate"][0] == -0.5


def test_wide_numbers_are_binary_only_if_the_whole_columns_are():
    data = {"a": [0, 1, 0, 0, 5], "b": [1, 1, 0, 1, 7]}
    assert modelspec.run("[a, b] ~ 1, where=a < 5", data).to_dict()["method"] == "paired_t"


def test_a_condition_that_is_missing_everywhere_says_so():
    with pytest.raises(modelspec.DataError, match=r"na\.rm"):
        modelspec.run("y ~ 1, where=y > mean(y)", {"y": [1, 2, None, 4]})


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("y ~ g, id=f + two", "one column"),
        ("y ~ g, id=[f, two]", "one column"),
        ("y ~ x, se=cluster(f + two)", "one column"),
        ("y ~ poly(x, 2), freq=[1, 2], where=z > mean(z)", "different lengths"),
        ("y ~ 1, where=day >= 2020-01-15", "in quotes"),
        ("y ~ 1, where=2020 < day", "in quotes"),
    ],
)
def test_options_that_would_be_misread_are_refused(counted, spec, words):
    with pytest.raises(modelspec.SpecError, match=words):
        modelspec.run(spec, counted.assign(day=pd.date_range("2020-01-01", periods=40)))


@pytest.mark.parametrize(
    ("spec", "words"),
    [("y ~ x, freq=1e18", "counted exactly"), ("normality y ~ x, freq=1e12", "limit"), ("y ~ pmax(na.rm=1)", "needs")],
)
def test_too_many_cases_and_too_few_arguments_are_refused(counted, spec, words):
    with pytest.raises(modelspec.Error, match=words):
        modelspec.run(spec, counted)


@pytest.mark.parametrize("spec", ["y ~ NA, freq=1e999", "~ 0, freq=NA"])
def test_missing_values_beside_wild_counts_are_refused(counted, spec):
    with pytest.raises(modelspec.Error):
        modelspec.run(spec, counted)
