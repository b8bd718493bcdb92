"""The notes that lead to robust methods."""

import numpy as np
import pandas as pd
import pytest

import modelspec


def sample(n, seed=1):
    random = np.random.default_rng(seed)
    x, error = random.normal(size=(2, n))
    groups = {"g": np.array(["a", "b"])[np.arange(n) % 2], "h": np.array(["u", "v", "w"])[np.arange(n) % 3]}
    return pd.DataFrame({"y": x + error, "x": x, "error": error, "subject": np.arange(n) // 2, **groups})


def advice(spec, data):
    return [note for note in modelspec.run(spec, data).notes if "Try: " in note]


SPECS = ["y ~ 1", "y ~ g", "y ~ h", "y ~ g * h", "y ~ g, id=subject", "y ~ x", "~ x + y", "y ~ g, where=x < 2"]


@pytest.mark.parametrize("spec", SPECS)
def test_clean_data_are_mostly_left_alone(spec):
    for n, most in ((20, 0.15), (40, 0.12), (200, 0.02)):
        assert np.mean([bool(advice(spec, sample(n, seed))) for seed in range(100)]) <= most


@pytest.mark.parametrize(
    ("spec", "change", "remedy"),
    [
        ("y ~ x", "y = x + error * (0.25 + abs(x))", "boot=wild"),
        ("y ~ x, se=hc3", "y = x + error * (0.25 + abs(x))", "boot=wild"),
        ("y ~ x, robust=huber", "y = x + error * (0.25 + abs(x))", "se=hc3"),
        ("~ x + y", "y = x / 2 + error * (0.25 + abs(x))", "boot=percentile"),
        ("~ x + y, method=kendall", "y = error * (0.25 + abs(x))", "boot=percentile"),
        ("y ~ 1", "y = exp(error)", "robust=trim(0.2)"),
        ("y ~ 1, boot=t(99)", "y = -exp(error)", "robust=trim(0.2)"),
    ],
)
def test_twenty_rows_mostly_show_a_shortfall(spec, change, remedy):
    notes = [advice(spec, sample(20, seed).eval(change)) for seed in range(60)]
    assert np.mean([any(note.endswith(remedy) for note in each) for each in notes]) > 2 / 3


@pytest.mark.parametrize("n", [60, 20_000])
@pytest.mark.parametrize("spec", SPECS)
def test_a_wild_value_is_named_with_a_line_that_runs(spec, n):
    data = sample(n)
    data.loc[1 if n < 100 or spec != "~ x + y" else 0, "y"] = 99_999
    (note,) = advice(spec, data)
    assert "outlying" in note.lower()
    line = note.partition("Try: ")[2]
    assert line == f"{spec}, robust=trim(0.2)"
    assert advice(line + ", boot=none", data) == []


def test_remote_rows_that_bend_the_line():
    data = sample(60)
    data.loc[:3, ["x", "y"]] = 12, -2
    assert "remote in the predictors" in advice("y ~ x", data)[0]
    data.loc[:3, "y"] = 12
    assert advice("y ~ x", data) == []


def test_skew_matters_in_small_samples_alone():
    for n, said in ((60, True), (3000, False)):
        data = pd.DataFrame({"y": -np.log((np.arange(n) + 0.5) / n)})
        assert any("skewed" in note for note in advice("y ~ 1", data)) is said


def test_unequal_spread_leads_to_a_sandwich():
    data = sample(300).eval("y = x + error * exp(x / 2)")
    assert advice("y ~ x", data)[-1].endswith("Try: y ~ x, se=hc3")
    assert not any("se=hc3" in note for note in advice("y ~ x, se=hc3", data))


def test_counts_stand_for_their_cases():
    data = sample(40).assign(n=np.arange(40) % 3 + 1)
    data.loc[1, "y"] = 50
    assert advice("y ~ g, freq=n", data)[0].startswith("2 outlying values")


@pytest.mark.parametrize(
    ("spec", "change", "remedy"),
    [
        ("y ~ x", "y = x + error * abs(x)", "se=hc3"),
        ("y ~ x, robust=huber", "y = x + error * abs(x)", "se=hc3"),
        ("~ x + y", "y = x + error * abs(x)", "robust=trim(0.2), boot=percentile"),
        ("~ x + y, robust=rank", "y = error * abs(x)", "boot=percentile"),
        ("y ~ 1, robust=trim", "y = floor(error)", "boot=percentile"),
    ],
)
def test_where_a_method_falls_short_its_note_adds_an_option(spec, change, remedy):
    assert not advice(spec, sample(200))
    data = sample(200).eval(change)
    assert advice(spec, data)[-1].endswith(f"Try: {spec}, {remedy}")


def test_unequal_spread_leads_from_mann_whitney_to_brunner_munzel():
    data = sample(80)
    assert not advice("y ~ g, robust=rank", data)
    data.loc[data["g"] == "a", "y"] *= 4
    assert advice("y ~ g, robust=rank", data)[0].endswith("Try: y ~ g, method=brunner_munzel")


def test_few_rows_lead_from_the_percentile_bootstrap_to_the_wild():
    assert advice("y ~ x, boot=percentile(99)", sample(20))[-1].endswith("Try: y ~ x, boot=wild")
    assert not advice("y ~ x, boot=percentile(99)", sample(200))
    assert advice("y ~ g, boot=bca(99)", sample(30))[-1].endswith("Try: y ~ g, boot=t")
    assert not advice("y ~ g, boot=bca(99)", sample(200))


def test_a_strong_rho_of_few_cases_leads_away_from_the_bootstrap():
    spec, strong = "~ x + y, robust=rank, boot=percentile(99)", "y = 9 * x + error"
    assert advice(spec, sample(20).eval(strong))[-1].endswith("Try: ~ x + y, robust=rank")
    assert not advice(spec, sample(200).eval(strong))
    assert not advice(spec, sample(20).eval("y = error"))


def test_many_small_groups_lead_from_trimmed_means_to_ranks():
    assert "Try robust=rank" in modelspec.run("y ~ factor(subject %% 20), robust=trim", sample(200)).notes[0]
    assert not modelspec.run("y ~ h, robust=trim", sample(60)).notes
