"""`outliers`, against the rule itself and a published classification."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec

DATA = Path(__file__).parents[1] / "reference" / "data"


def listed(spec, data):
    return modelspec.run(spec, data).to_dict()["tables"]["outliers"]


def test_rows_count_from_one_in_the_whole_table_within_strata_and_past_gaps():
    data = pd.DataFrame({"y": np.random.default_rng(0).standard_t(2, 90), "g": np.tile(list("abc"), 30)})
    data.loc[[3, 40], "y"] = np.nan
    kept = data.dropna()[lambda d: d.index >= 6]
    scaled = kept.groupby("g").y.transform(lambda y: (y - y.median()).abs() / stats.median_abs_deviation(y) / 1.4826)
    found = listed("outliers y | g, where=place >= 6", data.assign(place=data.index))
    assert sorted((row["row"], row["value"]) for row in found) == [
        (i + 1, kept.y[i]) for i in kept.index[scaled > 2.24]
    ]


def test_freq_weighs_the_median_and_lists_a_row_once():
    data = pd.DataFrame({"y": [1, 2, 3, 50, 60, 70], "n": [5, 6, 5, 2, 1, 1]})
    tables = modelspec.run("outliers y, freq=n", data).to_dict()["tables"]
    assert [row["row"] for row in tables["outliers"]] == [4, 5, 6]
    assert (tables["summary"][0]["median"], tables["summary"][0]["outliers"]) == (2, 4)


def test_a_mad_of_zero_is_noted():
    found = modelspec.run("outliers y", pd.DataFrame({"y": [0.3, 0.1 + 0.2, 0.3, 0.3, 0.4]})).to_dict()
    assert [row["row"] for row in found["tables"]["outliers"]] == [5]
    assert "MAD is zero" in found["notes"][0]


@pytest.mark.parametrize("spec", ["outliers Y ~ X1 + X2 + X3", "m = Y ~ .\noutliers m", "Y ~ ., method=lad\noutliers"])
def test_unmasks_the_hawkins_bradu_kass_data(spec):
    """They were made with ten bad leverage points, followed by four good ones."""
    types = {row["row"]: row["type"] for row in listed(spec, DATA / "robustbase-hbk.csv")}
    assert types == dict.fromkeys(range(1, 11), "bad leverage") | dict.fromkeys(range(11, 15), "good leverage")


def test_groups_have_vertical_outliers_alone():
    data = pd.DataFrame(
        {"y": np.tile(np.linspace(-1, 1, 15), 2) + np.repeat([0, 40], 15), "g": np.repeat(["a", "b"], 15)}
    )
    data.loc[3, "y"] = 40
    assert [(row["row"], row["type"]) for row in listed("outliers y ~ g", data)] == [(4, "vertical outlier")]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("outliers Insul", "categories"),
        ("outliers Insul ~ Gas", "numeric response"),
        ("outliers Gas, ci=0.9", "no option"),
    ],
)
def test_refusals(spec, words):
    with pytest.raises(modelspec.Error, match=words):
        modelspec.run(spec, DATA / "mass-whiteside.csv")
