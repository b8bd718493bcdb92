"""What the verbs on models must do besides agree with R, which tests/reference checks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

import modelspec

DATA = pd.read_csv(Path(__file__).parents[1] / "reference" / "data" / "simulated-verbs.csv")
VERBS = {
    "anova m": "tests",
    "anova m, ss=3": "tests",
    "compare small, m": "tests",
    "test m, hypothesis=[x == 0, gb == 1]": "tests",
    "diagnose m": "collinearity",
    'predict m, at=grid(x=[0, 1], g="b")': "estimates",
    "means m ~ g": "differences",
    "slopes m ~ x | g": "differences",
    "margins m": "estimates",
    "validate m, folds=loo": "errors",
}


def run(spec, data=DATA):
    return modelspec.run(spec, data)


def numbers(table):
    return table.select_dtypes("number").to_numpy()


def models(response, rest=""):
    return f"small = {response} ~ x{rest}\nm = {response} ~ x * g + z{rest}\n"


@pytest.mark.parametrize("response", ["y", "won"])
@pytest.mark.parametrize(("verb", "name"), [*VERBS.items(), ("select m", "steps"), ("table small, m", "fit")])
def test_freq_is_the_rows_written_out(verb, name, response):
    data = DATA.iloc[:60]
    counted = run(models(response, ", freq=f") + verb, data).tables[name]
    written = run(models(response) + verb, data.loc[data.index.repeat(data.f)]).tables[name]
    np.testing.assert_allclose(numbers(counted), numbers(written), rtol=1e-5)


@pytest.mark.parametrize(("verb", "name"), VERBS.items())
def test_a_stratum_is_those_rows_alone(verb, name):
    stacked = run(models("y", " | part") + verb).tables[name]
    alone = run(models("y", ", where=part == 2") + verb).tables[name]
    np.testing.assert_allclose(numbers(stacked[stacked.part == "2"]), numbers(alone), rtol=1e-6)


@pytest.mark.parametrize(("verb", "name"), VERBS.items())
def test_a_timestamp_costs_no_digits(verb, name):
    seconds = DATA.assign(z=(100 * DATA.z).round())
    near, far = (run(models("y") + verb, each).tables[name] for each in (seconds, seconds.assign(z=seconds.z + 1.7e9)))
    near, far = (each.drop(columns="z", errors="ignore") for each in (near, far))
    np.testing.assert_allclose(numbers(far), numbers(near), rtol=1e-5)


def test_without_a_subject_a_verb_takes_the_last_model():
    last = run("y ~ z\ny ~ x + g\nmeans ~ g").tables["estimates"]
    pd.testing.assert_frame_equal(last, run("m = y ~ x + g\nmeans m ~ g").tables["estimates"])


def test_groups_are_refitted_and_the_assumption_is_named():
    result = run("m = y ~ g\nmeans m ~ g")
    np.testing.assert_allclose(result.tables["estimates"].estimate, DATA.groupby("g").y.mean())
    assert "equal variances" in result.notes[0]
    assert run("m = y ~ g, variance=equal\nmeans m ~ g").notes == ()


def test_a_two_by_two_table_is_a_logistic_model():
    risks = DATA.groupby("h").won.mean()
    result = run("m = won ~ h\nmargins m ~ h")
    assert result.tables["estimates"].estimate[0] == pytest.approx(risks.q - risks.p)
    assert result.tables["ratios"].estimate[0] == pytest.approx(risks.q / risks.p)


def test_a_number_with_two_values_has_a_derivative():
    data = DATA.assign(dose=5.0 * DATA.part)
    slope = np.linalg.lstsq(np.column_stack([np.ones(140), data.dose]), data.y)[0][1]
    assert run("margins y ~ dose", data).tables["estimates"].estimate[0] == pytest.approx(slope)


def test_an_empty_cell_is_not_predicted():
    result = run('m = y ~ g * h, where=!(g == "c" & h == "q")\npredict m, at=grid(g="c", h=["p", "q"])')
    filled, empty = result.tables["estimates"].estimate
    assert filled == pytest.approx(DATA.query("g == 'c' and h == 'p'").y.mean())
    assert np.isnan(empty)
    assert "empty cell" in result.notes[0]


def test_a_stratum_without_the_reference_level_predicts_only_its_own():
    data = DATA.query("part == 1 or g != 'a'")
    found = run('m = y ~ g | part, method=ols\npredict m, at=grid(g=["a", "b"])', data).tables["estimates"]
    means = data.groupby(["part", "g"]).y.mean()
    np.testing.assert_allclose(found.estimate, [means[1, "a"], means[1, "b"], np.nan, means[2, "b"]])
    assert "Not fitted in part = 2" in run("test y ~ g | part, method=ols, hypothesis=gb == 0", data).notes[0]


def test_an_aliased_column_predicts_only_where_the_alias_holds():
    data = DATA.assign(twice=2 * DATA.x)
    found = run("predict y ~ x + twice, at=grid(x=1, twice=[2, 3])", data).tables["estimates"].estimate
    np.testing.assert_allclose(found, [np.polyval(np.polyfit(DATA.x, DATA.y, 1), 1), np.nan])


def test_under_separation_only_finite_contrasts_are_given():
    data = DATA.assign(won=DATA.won.where(DATA.g != "a", 0))
    result = run("m = won ~ g, family=binomial\nmeans m ~ g", data)
    risks = data.groupby("g").won.mean()
    np.testing.assert_allclose(result.tables["estimates"].estimate, risks, atol=1e-8)
    odds = risks / (1 - risks)
    np.testing.assert_allclose(result.tables["ratios"].estimate, [np.nan, np.nan, odds.c / odds.b], rtol=1e-6)
    assert result.tables["ratios"].p.isna().tolist() == [True, True, False]


def test_dunnett_after_a_model_of_groups_is_dunnetts_test():
    after = run("m = y ~ factor(school %% 5)\nmeans m ~ factor(school %% 5), posthoc=dunnett").tables["differences"]
    direct = run("y ~ factor(school %% 5), variance=equal, posthoc=dunnett").tables["estimates"]
    np.testing.assert_allclose(after[["p", "lower", "upper"]], direct[["p", "lower", "upper"]], rtol=1e-6)


def test_margins_of_shares_count_their_cases():
    shares = run("margins cases / total ~ x + g, family=binomial, weights=total").tables["estimates"]
    np.testing.assert_allclose(numbers(shares), numbers(run("margins cases of total ~ x + g").tables["estimates"]))


def test_r_squared_does_not_change_across_baselines():
    result = run("compare y ~ 0 + x, y ~ x")
    assert "r_squared_change" not in result.tables["tests"]
    assert "baseline" in str(result)


def test_a_term_is_tested_in_every_outcome():
    model = "m = factor(grade) ~ x + g, se=hc0\n"
    joint, terms = (run(model + verb).tables["tests"] for verb in ("test m, hypothesis=g == 0", "anova m"))
    np.testing.assert_allclose(numbers(joint), numbers(terms)[1:], rtol=1e-7)


def test_overdispersion_makes_no_outliers():
    verdict = run("diagnose visits ~ x + g + offset(log(z)), family=poisson").tables["verdict"].verdict[0]
    assert verdict == "Look into overdispersion."


def test_leaving_out_each_case_of_a_large_glm_agrees_with_refitting():
    sizes = [3000, 3, 4]
    data = pd.DataFrame({"g": np.repeat(list("abc"), sizes), "k": np.random.default_rng(1).poisson(3, sum(sizes))})
    data.loc[3000:, "k"] = [1, 2, 90, 1, 70, 2, 3]
    groups = data.groupby("g").k
    others = (groups.transform("sum") - data.k) / (groups.transform("size") - 1)
    found = run("validate k ~ g, family=poisson, folds=loo", data).tables["errors"]
    np.testing.assert_allclose(found.mse[0], ((data.k - others) ** 2).mean(), rtol=1e-6)


def test_a_new_table_takes_the_fitted_order_of_levels():
    fit = 'let g = ordered(g, levels=["a", "b", "c"])\nm = y ~ as.numeric(g)\n'
    found = run(fit + 'new = data """\ng\nc\n"""\nlet g = factor(g)\npredict m, data=new').tables["estimates"]
    line = np.polyfit(DATA.g.map({"a": 1, "b": 2, "c": 3}), DATA.y, 1)
    np.testing.assert_allclose(found.estimate, np.polyval(line, 3))


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("predict cost ~ x, family=gamma, at=grid(x=30)", "impossible"),
        ("m = y ~ x\npredict m, where=part == 1", "fits the model again"),
    ],
)
def test_a_prediction_that_may_mislead_says_so(spec, words):
    assert words in " ".join(run(spec).to_dict()["notes"])


@pytest.mark.parametrize("response", ["y", "won", "factor(grade)", "ordered(grade)"])
def test_a_timestamp_leaves_wald_tests_alone(response):
    seconds = DATA.assign(z=(100 * DATA.z).round())
    spec = f"anova {response} ~ x * g + z, se=hc0"
    near, far = (run(spec, each).tables["tests"] for each in (seconds, seconds.assign(z=seconds.z + 1.7e9)))
    np.testing.assert_allclose(numbers(far), numbers(near), rtol=1e-5)


@pytest.mark.parametrize("verb", ["margins m", "means m ~ g"])
def test_an_offset_that_a_slope_absorbs_changes_no_probability(verb):
    plain, shifted = (run(f"m = ordered(grade) ~ x + g{extra}\n{verb}") for extra in ("", " + offset(2 * x)"))
    np.testing.assert_allclose(numbers(shifted.tables["estimates"]), numbers(plain.tables["estimates"]), rtol=1e-5)


def test_a_new_row_with_a_gap_gets_no_prediction():
    found = run('m = y ~ x\nnew = data """\nx,k\n1,1\n,2\n"""\npredict m, data=new').tables["estimates"]
    np.testing.assert_allclose(found.estimate, [np.polyval(np.polyfit(DATA.x, DATA.y, 1), 1), np.nan])


def test_diagnose_prints_the_row_that_matters_and_keeps_them_all():
    data = DATA.copy()
    data.loc[76, ["x", "y"]] = 6, -20
    result = run("diagnose y ~ x", data)
    assert result.tables["influential"].row[0] == 77
    assert "1 influential row" in result.tables["verdict"].verdict[0]
    assert len(result.tables["rows"]) == 140
    assert len(str(result).splitlines()) < 50


def test_a_factor_of_many_levels_has_the_leverage_of_its_sizes():
    data = pd.DataFrame({"g": np.repeat(np.arange(70), np.arange(70) % 4 + 1)})
    data["y"] = np.random.default_rng(0).normal(size=len(data))
    sizes = data.groupby("g").y.transform("size")
    rows = run("diagnose y ~ factor(g), method=ols", data).tables["rows"]
    np.testing.assert_allclose(rows.leverage, 1 / sizes)
    assert (rows.cooks_d.isna() == (sizes == 1)).all()
    assert run("validate y ~ factor(g), method=ols, folds=loo", data).tables["errors"].n[0] == (sizes > 1).sum()


def test_durbin_watson_is_the_same_across_blocks_of_rows():
    random = np.random.default_rng(3)
    data = pd.DataFrame(random.normal(size=(2400, 100))).add_prefix("x").assign(y=random.normal(size=2400))
    q = np.linalg.qr(np.column_stack([np.ones(2400), data.iloc[:, :100]]))[0]
    e, steps, df = data.y - q @ (q.T @ data.y), np.diff(q, axis=0), 2400 - 101
    bent = np.diff(steps, axis=0, prepend=0, append=0)
    first = 2 * 2399 - np.square(steps).sum()
    second = 2 * (3 * 2400 - 4) - 2 * np.square(bent).sum() + np.square(steps.T @ steps).sum()
    z = (np.square(np.diff(e)).sum() / (e @ e) - first / df) / np.sqrt(2 * (second - first**2 / df) / df / (df + 2))
    tests = run("diagnose y ~ .", data).tables["tests"].set_index("term")
    assert tests.p["Independence (Durbin-Watson)"] == pytest.approx(special.ndtr(z))


def test_select_keeps_its_rows_and_gives_a_model():
    session = modelspec.Session(DATA.assign(u=DATA.u.where(DATA.index % 5 > 0)))
    chosen = session.run("full = y ~ x + u\ns = select full, by=bic")
    assert (chosen.n, list(chosen.tables["estimates"].term)) == (112, ["(Intercept)", "x"])
    assert "optimistic" in chosen.notes[0]
    assert session.run("s, se=hc3").n == session.run("compare s, full").n == 112
    assert "optimistic" in session.run("anova s").notes[0]


def test_a_selected_model_of_groups_stays_a_regression():
    data = DATA.assign(y=3.0 * (DATA.h == "q") + DATA.u)
    again = run("s = select y ~ h + total, by=bic\ns, ci=0.9", data)
    assert (again.method, list(again.tables["estimates"].term)) == ("ols", ["(Intercept)", "hq"])


def test_folds_follow_the_seed_alone():
    def error(spec):
        return run(spec).tables["errors"].mse[0]

    assert error("validate y ~ x") == error("validate y ~ z\nvalidate y ~ x") != error("validate y ~ x, seed=2")
    assert run("validate y ~ x, holdout=0.2").tables["errors"].n[0] == 28


def test_models_that_are_not_nested_get_no_test():
    result = run("compare y ~ x, y ~ z + u")
    assert "tests" not in result.tables
    assert "AIC" in result.notes[0]


def test_table_sets_errors_under_estimates():
    (slope, _), covariance = np.polyfit(DATA.x, DATA.y, 1, cov=True)
    column = run("a = y ~ x\nb = y ~ z\ntable a, b, digits=2").tables["table"].a.str.strip().tolist()
    assert column[2:7] == [f"{slope:.2f}***", f"({np.sqrt(covariance[0, 0]):.2f})", "", "", "140"]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("anova m", "No spec is named"),
        ("anova ~ x + y", "no response"),
        ("anova y ~ g, robust=trim", "fits none"),
        ("anova [x, y] ~ g", "repeated measures"),
        ("anova y ~ x, y ~ z", "compare"),
        ("anova y ~ x, alternative=less", "no option `alternative`"),
        ('anova won ~ g * h, where=!(g == "c" & h == "q"), ss=3', "g = c, h = q"),
        ("compare y ~ x, log(cost) ~ x", "different responses"),
        ("a = y ~ x\nb = y ~ x + z, weights=w\ncompare a, b", "weights="),
        ("compare y ~ x, y ~ x + z | part", "strata"),
        ("a = won ~ x\nb = won ~ x + z, method=ols\ncompare a, b", "densities"),
        ("a = won ~ x, method=firth\nb = won ~ x + z\ncompare a, b", "different things"),
        ("a = y ~ x, robust=quantile(0.9)\nb = y ~ x + z, robust=quantile(0.1)\ncompare a, b", "different things"),
        ("test y ~ x", "hypothesis="),
        ("test y ~ x + g, hypothesis=gd == 0", "no coefficient `gd`"),
        ("test y ~ x, hypothesis=[x == 0, x == 1]", "contradict"),
        ("test y ~ x + I(2 * x), hypothesis=I(2 * x) == 0", "not estimated"),
        ("diagnose I(2 * x) ~ x", "exact"),
        ("predict y ~ x, at=grid(z=1)", "does not use `z`"),
        ("predict y ~ x + factor(f), at=grid(f=7)", "not seen the level"),
        ("compare y ~ x, y ~ poly(ifelse(u > 1, NA, x), 2)", "where=!is.na(ifelse("),
        ("predict won ~ x, interval=prediction", "normal errors"),
        ("m = y ~ x + g\nslopes m ~ g", "no slope"),
        ("m = y ~ log(z)\nslopes m ~ log(z)", "z itself"),
        ("m = y ~ cut(z, 3) + x\nmargins m ~ z", "cut(z, 3)"),
        ("margins (x > 0) ~ x", "firth"),
        ("select visits ~ x + z, family=quasipoisson", "likelihood"),
        ("select won ~ x + z, by=cp", "least squares"),
        ("validate y ~ x, fold=5", "Did you mean `folds`"),
        ("validate y ~ x, folds=5, holdout=0.2", "Keep one"),
        ("validate y ~ x, folds=200", "140 cases"),
        ("table y ~ x, ratios=TRUE", "log or logit"),
    ],
)
def test_what_has_no_meaning_is_refused(spec, words):
    with pytest.raises(modelspec.Error) as refusal:
        run(spec)
    assert words in str(refusal.value)


@pytest.mark.parametrize("how", ["robust=huber", "robust=median", "method=mm", "boot=percentile(199)"])
def test_a_term_of_one_column_is_tested_by_the_models_own_standard_error(how):
    session = modelspec.Session(DATA)
    slope = session.run(f"m = y ~ x + g, {how}").tables["estimates"].iloc[1]
    assert session.run("anova m").tables["tests"].statistic[0] == pytest.approx((slope.estimate / slope.se) ** 2)
    assert session.run("margins m ~ x").tables["estimates"].se[0] == pytest.approx(slope.se)


@pytest.mark.parametrize("how", ["robust=median", "method=mm"])
def test_diagnose_names_the_outlier_of_a_robust_fit(how):
    data = DATA.assign(y=DATA.y.where(DATA.index != 9, 40))
    assert "row 10" in run(f"diagnose y ~ x, {how}", data).notes[0]


@pytest.mark.parametrize("verb", ["diagnose", "normality"])
def test_residuals_are_not_written_out_past_the_limit(verb):
    with pytest.raises(modelspec.SpecError, match="limit of 100,000,000 rows"):
        run(f"m = y ~ x, freq=1e12\n{verb} m", {"x": [1, 2, 3, 4, 5, 6], "y": [2, 1, 5, 3, 8, 6]})
