import math
from pathlib import Path

import pytest

import modelspec
from modelspec.render import numbers

DATA = Path(__file__).parent.parent / "reference" / "data"


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([1, 20, 300], ["1", "20", "300"]),
        ([37.88458, -2.87579], ["37.885", "-2.876"]),
        ([0.5, math.nan, -math.inf], ["0.5", "NA", "-Inf"]),
        ([5.0, 1e-17], ["5", "0"]),
        ([123456.0, 1.5e-7], ["1.235e+05", "1.500e-07"]),
    ],
)
def test_a_column_shares_its_decimals(values, texts):
    assert numbers.column(values) == texts


def test_a_regression_reads_as_in_r():
    """R: summary(lm(mpg ~ wt, mtcars))"""
    lines = [
        " ".join(line.split()) for line in str(modelspec.run("mpg ~ wt", DATA / "datasets-mtcars.csv")).splitlines()
    ]
    assert "Estimate Std. Error t value Pr(>|t|) 2.5 % 97.5 %" in lines
    assert "wt -5.3445 0.5591 -9.559 1.29e-10 *** -6.4863 -4.2026" in lines
    assert "Residual standard error: 3.046 on 30 degrees of freedom" in lines
    assert "Multiple R-squared: 0.7528, Adjusted R-squared: 0.7446" in lines
    assert "F-statistic: 91.38 on 1 and 30 DF, p-value: 1.294e-10" in lines


def test_a_level_cannot_steer_the_terminal():
    assert "\x1b" not in str(modelspec.run("y ~ g", {"y": [1, 2, 4, 8], "g": ["a", "\x1b[2J"] * 2}))


@pytest.mark.parametrize(
    ("spec", "file", "sentence"),
    [
        (
            "len ~ supp",
            "toothgrowth",
            "The difference in means (VC - OJ) was −3.70, 95% CI [−7.57, 0.17], t(55.31) = −1.92, p = .061, "
            "d = −0.49 (Welch Two Sample t-test, N = 60).",
        ),
        (
            "~ mpg + wt",
            "mtcars",
            "The correlation of mpg and wt was −.87, 95% CI [−.93, −.74], t(30) = −9.56, p < .001",
        ),
        ("weight ~ feed, variance=equal", "chickwts", "For feed, F(5, 65) = 15.36, p < .001, η² = .54"),
        ("Height ~ 1, null=74, alternative=greater", "trees", "tested against 74, t(30) = 1.75, p = .045 (one-tailed)"),
    ],
)
def test_sentences_hold_the_numbers_of_r_in_apa_style(spec, file, sentence):
    assert sentence in modelspec.run(spec, DATA / f"datasets-{file}.csv").sentence()


def test_one_estimate_goes_into_a_sentence():
    """R: confint(lm(mpg ~ wt, mtcars, subset = am == 1))"""
    result = modelspec.run("mpg ~ wt | am", DATA / "datasets-mtcars.csv")
    slope = result.estimate("wt", am=1)
    assert f"{slope} or {slope:.1f}" == "−9.08, 95% CI [−11.85, −6.32] or -9.1"
    with pytest.raises(modelspec.Error, match="am='0'"):
        result.estimate("wt")
