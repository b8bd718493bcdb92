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


def test_a_long_sentence_says_what_it_leaves_out():
    data = {"y": [k * k % 17 for k in range(90)], "g": [f"g{k % 15:02}" for k in range(90)], "h": ["a", "b", "c"] * 30}
    assert "the tables hold the rest" in modelspec.run("y ~ g, method=ols", data).sentence()
    assert "the other 3 of 15 strata" in modelspec.run("describe y | g", data).sentence()
    assert "With g = g00" in modelspec.run("simulate y ~ 1 | g, n=5, reps=100", data).sentence()
    assert "each stratum's own results" in modelspec.run("y ~ 1 | g", data).sentence()


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        # R: pwr.t.test(d = 0.5, power = 0.8); exp(coef(glm(am ~ wt, binomial, mtcars))); shapiro.test(mtcars$mpg)
        ("power two_sample, effect=0.5, power=0.8", "64 cases in each group give a power of .80 to detect d = 0.50"),
        ("power proportion, margin=0.03", "1,068 cases give a 95% margin of error of 0.03"),
        ("am ~ wt", "OR = 0.02"),
        ("am ~ wt", "event: am = 1"),
        ("normality mpg", "W = 0.95, p = .123"),
        ("m = mpg ~ factor(cyl), method=ols\nmeans m ~ cyl", "p < .001 (Tukey-adjusted)"),
        ("predict mpg ~ wt, at=grid(wt=3)", "The estimate at wt = 3 was 21.25"),
        ("validate mpg ~ wt, folds=loo", "On the rows left out, RMSE = 3.20"),
    ],
)
def test_a_sentence_says_what_its_numbers_are_of(spec, words):
    assert words in modelspec.run(spec, DATA / "datasets-mtcars.csv").sentence()


def test_an_estimate_that_is_not_singled_out_is_refused():
    """R: predict(lm(mpg ~ factor(cyl) * factor(am), mtcars), data.frame(cyl = 4, am = 1))"""
    result = modelspec.run("m = mpg ~ factor(cyl) * factor(am)\nmeans m ~ cyl | am", DATA / "datasets-mtcars.csv")
    assert result.estimate("4", am=1).estimate == pytest.approx(28.075)
    with pytest.raises(modelspec.Error, match="am='0'"):
        result.estimate("4")


def test_many_strata_keep_effect_sizes_and_aic_and_name_what_is_not_printed():
    data = {"y": [k * k % 17 for k in range(120)], "g": ["a", "b"] * 60, "s": [k // 20 for k in range(120)]}
    compared, modelled = (str(modelspec.run(f"y ~ g | s{more}", data)) for more in ("", ", family=poisson"))
    assert "Cohen's d" in compared and "each stratum's groups" in compared
    assert modelled.count("AIC") == 1 and "Rate ratios, gb:" in modelled


def test_a_test_without_degrees_of_freedom_shows_no_na():
    assert "NA" not in str(modelspec.run("normality mpg", DATA / "datasets-mtcars.csv"))


def test_the_table_of_models_is_aligned_in_documents_too():
    result = modelspec.run("table mpg ~ wt", DATA / "datasets-mtcars.csv")
    assert r"32\phantom{0000000}" in result.to_latex() and "32" + "&numsp;" * 7 in result.to_html()
