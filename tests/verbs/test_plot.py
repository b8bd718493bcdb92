"""What is drawn, against R 4.5 (the call is beside each number) or a count by hand."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import modelspec
from modelspec.render.plots.marks import Band, Bars, Boxes, Intervals, Line, Pie, Points, Rule, Tags
from modelspec.verbs.plot.command import KINDS
from tests.contract.specs import examples, table

DATA = Path(__file__).parents[2] / "examples" / "data"
FEEDS, TEETH, FERTILITY, ADMISSIONS, SLEEP = (
    pd.read_csv(DATA / f"{name}.csv") for name in ("feeds", "teeth", "fertility", "admissions", "sleep")
)
HORSEBEAN = [108, 124, 136, 140, 143, 160, 168, 179, 217, 227]


def chart(spec, data=None):
    return modelspec.run(spec, data)._output.figures[0].draw


def marks(drawn, kind, panel=0):
    return [mark for mark in drawn.panels[panel].marks if isinstance(mark, kind)]


def row(intervals, place):
    return [intervals.estimate[place], intervals.lower[place], intervals.upper[place]]


def test_histogram_counts():
    (bars,) = marks(chart("plot weight", FEEDS), Bars)
    assert bars.at.tolist() == list(range(125, 450, 50))
    assert bars.height.tolist() == [7, 10, 16, 12, 17, 7, 2]  # hist(weight, seq(100, 450, 50))$counts


def test_a_value_on_an_edge_counts_below_it():
    (bars,) = marks(chart("plot x, bins=3", {"x": [0, 0.1, 0.1 + 0.2, 0.15, 0.2]}), Bars)
    assert bars.height.tolist() == [2, 2, 1]


def test_far_values_are_counted_in_the_caption():
    drawn = chart("plot x", {"x": [*np.linspace(0, 1, 999), 1e6]})
    assert marks(drawn, Bars)[0].height.sum() == 999
    assert "1 far value of x" in drawn.caption


@pytest.mark.parametrize("copies", [1, 40])
def test_density(copies):
    x = np.tile(FEEDS.weight, copies) + np.random.default_rng(1).normal(size=71 * copies) * (copies > 1)
    bandwidth = 29.9568124659 if copies == 1 else 0.9 * x.std(ddof=1) * len(x) ** -0.2  # bw.nrd0(weight)
    (line,) = marks(chart("plot x, kind=density", {"x": x}), Line)
    exact = stats.norm.pdf(line.x[:, None], x, bandwidth).mean(axis=1)
    assert line.y == approx(exact, abs=exact.max() * (1e-8 if copies == 1 else 1e-3))


def test_ecdf_of_each_group_with_weights():
    data = {"x": [1, 2, 2, 5, 3, 4], "g": list("aaaabb"), "w": [1, 1, 2, 4, 1, 3]}
    first, second = marks(chart("plot x | g, kind=ecdf, weights=w", data), Line)
    assert (first.label, first.x[1:-1].tolist()) == ("a", [1, 2, 5])
    assert first.y == approx([0, 1 / 8, 1 / 2, 1, 1])
    assert second.y == approx([0, 1 / 4, 1, 1])


def test_qq_and_pp():
    spec = 'plot weight, where=feed == "horsebean", kind='
    (dots,) = marks(chart(spec + "qq", FEEDS), Points)
    assert dots.y.tolist() == HORSEBEAN
    assert dots.x[:3] == approx([-1.546635271399, -1.000490545619, -0.655423505234])  # qqnorm(x)$x
    (dots,) = marks(chart(spec + "pp", FEEDS), Points)
    assert dots.x == approx(stats.norm.cdf(stats.zscore(HORSEBEAN, ddof=1)))


def test_box():
    drawn = chart('plot weight | feed, kind=box, where=feed == "sunflower"', FEEDS)
    assert marks(drawn, Boxes)[0].five[:, 0].tolist() == [295, 312.75, 328, 340.25, 341]  # quantile, boxplot.stats
    assert marks(drawn, Points)[0].y.tolist() == [226, 392, 423]


def test_groups_show_every_value_and_each_mean():
    drawn = chart("plot weight ~ feed", FEEDS)
    assert drawn.panels[0].x.levels[1] == "horsebean"
    assert row(marks(drawn, Intervals)[0], 1) == approx([160.2, 132.568738238, 187.831261762])  # t.test(x)
    (dots,) = marks(drawn, Points)
    assert dots.y[dots.x.round() == 1].tolist() == HORSEBEAN


def test_trimmed_values_are_crosses():
    drawn = chart("plot weight ~ feed, robust=trim(0.2)", FEEDS)
    crosses = marks(drawn, Points)[1]
    assert crosses.crossed and crosses.y[crosses.x.round() == 1].tolist() == [108, 124, 217, 227]
    # mean(x, 0.2) + qt(0.975, 5) * WRS2::trimse(x)
    assert row(marks(drawn, Intervals)[0], 1)[::2] == approx([154.333333333, 180.551338961])


def test_pairs_are_joined_by_subject_and_not_by_row():
    long = SLEEP.melt("patient").sample(frac=1, random_state=1)
    drawn = chart("plot value ~ variable, id=patient", long)
    (lines,) = marks(drawn, Line)
    assert lines.y[~np.isnan(lines.y)].reshape(-1, 2).tolist() == SLEEP[["drug1", "drug2"]].to_numpy().tolist()
    assert row(marks(drawn, Intervals, 1)[0], 0) == approx([1.58, 0.7001142, 2.4598858])  # t.test(paired=TRUE)


def test_shares_with_wilsons_interval():
    drawn = chart('plot admit ~ gender, freq=n, event="Admitted"', ADMISSIONS)
    assert marks(drawn, Bars)[0].height == approx([557 / 1835, 1198 / 2691])
    # prop.test(557, 1835, correct=FALSE)
    assert row(marks(drawn, Intervals)[0], 0)[1:] == approx([0.282933470344, 0.324971824296])
    assert drawn.panels[0].y.label == "Share of admit = Admitted"


def test_pie_gathers_rare_levels():
    data = {"g": list("abcdefghij"), "n": [10, 9, 8, 7, 6, 5, 4, 1, 1, 1]}
    (pie,) = marks(chart("plot g, freq=n, kind=pie", data), Pie)
    assert pie.labels == [*"abcdefg", "3 others"]
    assert pie.shares * 52 == approx([10, 9, 8, 7, 6, 5, 4, 3])


def test_effect_with_its_band():
    drawn = chart("m = len ~ dose * supp\nplot m ~ dose | supp", TEETH)
    line, band = marks(drawn, Line)[1], marks(drawn, Band)[1]
    assert (line.label, line.x[0], line.x[-1]) == ("VC", 0.5, 2)
    # predict(lm(len ~ dose * supp), data.frame(dose=c(0.5, 2), supp="VC"), interval="confidence")
    assert line.y[[0, -1]] == approx([9.15285714286, 26.72642857143])
    assert [band.lower[0], band.upper[-1]] == approx([6.96678921138, 29.2189295045])
    assert marks(drawn, Points)[1].mass.sum() == 30


def test_partial_residuals_where_a_variable_is_held():
    x, z, e = np.array([[1, 2, 3, 4, 5, 6], [2, 9, 4, 7, 3, 8], [1, -1, 0, 2, 0, -2.0]])
    y = 2 * x + 3 * z + e
    slope = np.linalg.lstsq(np.c_[np.ones(6), x, z], y)[0][2]
    drawn = chart("m = y ~ x + z\nplot m ~ x, at=grid(z=5)", {"x": x, "z": z, "y": y})
    assert marks(drawn, Points)[0].y == approx(y - slope * (z - 5))
    assert "Held at z = 5." in drawn.caption


def test_logistic_curve_and_odds_ratio():
    drawn = chart("plot usemeth ~ educ", FERTILITY)
    (line,), (band,) = marks(drawn, Line), marks(drawn, Band)
    # plogis of predict(glm(usemeth ~ educ, binomial), se.fit=TRUE) at 0 and 20
    assert [line.y[0], band.lower[0], band.upper[-1]] == approx([0.419558960177, 0.392815312422, 0.893981296507], 1e-5)
    assert marks(drawn, Points)[0].y == approx(FERTILITY.groupby("educ").usemeth.mean().to_numpy())
    drawn = chart("plot usemeth ~ educ, kind=forest", FERTILITY)
    assert (drawn.panels[0].x.scale, marks(drawn, Rule)[0].at, drawn.panels[0].y.levels) == ("log", 1, ("educ",))
    assert row(marks(drawn, Intervals)[0], 0) == approx([1.11709809947, 1.09904138158, 1.13545148049], 1e-5)


def test_a_curve_for_each_outcome():
    lines = marks(chart("feed ~ weight\nplot", FEEDS), Line)
    # predict(nnet::multinom(feed ~ weight), data.frame(weight=108), "probs")
    assert {line.label: line.y[0] for line in lines[1:3]} == approx({"horsebean": 0.838004, "linseed": 0.110657}, 1e-4)


def test_diagnostics_of_least_squares():
    drawn = chart("m = len ~ dose * supp\nplot m", TEETH)
    residuals, quantiles, spread, leverage = (marks(drawn, Points, panel)[0] for panel in range(4))
    assert [residuals.y.min(), residuals.y.max()] == approx([-8.22642857143, 7.93857142857])
    assert quantiles.y[[0, -1]] == approx([-2.11533403243, 1.97990776277])  # range(rstandard(m))
    assert spread.y.max() == approx(2.11533403243**0.5)
    assert leverage.x.max() == approx(0.0928571428571)
    assert marks(drawn, Tags, 3)[0].texts[0] == "22"  # which.max(cooks.distance(m))


def test_diagnostics_of_a_glm():
    drawn = chart("usemeth ~ educ\nplot", FERTILITY)
    standardized = marks(drawn, Points, 3)[0].y
    assert [standardized.min(), standardized.max()] == approx([-2.43636682657, 1.17666261693], 1e-5)  # type="pearson"
    assert marks(drawn, Points, 1)[0].y[-1] == approx(1.96900467176, 1e-5)  # max(abs(rstandard(m)))


def test_smooth():
    (line,) = marks(chart("plot ~ weight + row", FEEDS.assign(row=range(1, 72))), Line)
    assert line.y[[0, -1]] == approx([7.53851841913, 56.94975255370])  # lowess(weight, 1:71, iter=0, delta=0)


def test_trimmed_regression_has_a_panel_for_each_stratum():
    x = np.tile(np.arange(10.0), 2)
    y = np.where(np.isin(np.arange(20), [2, 7, 10, 19]), 90, x * np.repeat([1, -2], 10) + np.sin(x) / 100)
    drawn = chart("plot y ~ x | g, robust=trim(0.2), boot=none", {"x": x, "y": y, "g": np.repeat(["a", "b"], 10)})
    assert [panel.title for panel in drawn.panels] == ["g = a", "g = b"]
    assert [marks(drawn, Points, panel)[1].x.tolist() for panel in (0, 1)] == [[2, 7], [0, 9]]
    assert marks(drawn, Line, 1)[0].y[-1] == approx(-18, abs=0.02)


def test_hundreds_of_strata_are_ranked():
    g = np.repeat(np.arange(300), 3)
    centres = np.random.default_rng(3).permutation(300)
    data = {"g": g, "y": centres[g] + np.tile([-1, 0, 1], 300)}
    for spec in ("y ~ 1 | g\nplot", "plot y | g"):
        drawn = chart(spec, data)
        assert marks(drawn, Intervals)[0].estimate == approx(np.arange(300))
        assert marks(drawn, Tags)[0].texts == [str(centres.argmin()), str(centres.argmax())]
    drawn = chart("plot y | g, kind=histogram", data)
    assert len(drawn.panels) == 20 and "The 20 largest of 300 strata." in drawn.caption


def test_a_crowd_keeps_its_cases_and_its_outlier():
    x, y = np.random.default_rng(2).normal(size=(2, 200_000))
    x[7], y[7] = 1.5, 40
    (cloud,) = marks(chart("plot ~ x + y", {"x": x, "y": y}), Points)
    assert cloud.crowd and len(cloud.x) < 20_000 and cloud.mass.sum() == 200_000
    assert (cloud.x[cloud.y.argmax()], cloud.y.max()) == (1.5, 40)


def test_pairs_use_each_pairs_rows():
    drawn = chart("plot ~ age + educ + agefbrth", FERTILITY)
    assert marks(drawn, Tags, 1)[0].texts == [f"−{-FERTILITY.age.corr(FERTILITY.educ):.2f}"]
    assert [marks(drawn, Points, panel)[0].mass.sum() for panel in (3, 6)] == [4361, FERTILITY.agefbrth.count()]


@pytest.mark.parametrize("k", [0, 3, 20])
def test_likelihood_of_a_proportion(k):
    drawn = chart(f"plot {k} of 20 ~ 1, kind=likelihood")
    (line,) = marks(drawn, Line)
    assert line.y == approx(stats.binom.pmf(k, 20, line.x) / stats.binom.pmf(k, 20, k / 20))
    assert marks(drawn, Rule)[0].at == approx(np.exp(-3.841459 / 2))


def test_profile_likelihood_and_fitted_density():
    x = np.array(HORSEBEAN, dtype=float)
    (line,) = marks(chart("fit x, dist=normal\nplot, kind=likelihood", {"x": x}), Line)
    assert line.y == approx((1 + (line.x - x.mean()) ** 2 / x.var()) ** -5, abs=1e-3)  # with the SD at its best
    (line,) = marks(chart("f = fit x, dist=normal\nplot f", {"x": x}), Line)
    assert line.y == approx(stats.norm.pdf(line.x, x.mean(), x.std()))


def test_power_and_margin_curves():
    drawn = chart("p = power two_sample, effect=0.5, power=0.8\nplot p")
    (line,) = marks(drawn, Line)
    assert [line.x[0], line.y[0]] == approx([2, 0.0615078565566])  # pwr.t.test(n=2, d=0.5)
    assert marks(drawn, Intervals)[0].at == approx([63.7656104441], 1e-5)
    (line,) = marks(chart("power proportion, margin=0.03\nplot"), Line)
    assert line.y == approx(1.959964 * 0.5 / np.sqrt(line.x))


def test_a_result_is_plotted_as_its_data_were():
    drawn = chart("d = describe weight\nlet weight = 0 * weight\nplot d", FEEDS)
    assert marks(drawn, Bars)[0].height.tolist() == [7, 10, 16, 12, 17, 7, 2]


def test_a_verbs_own_plot_takes_the_options():
    drawn = chart('sensitivity len ~ supp\nplot, kind=forest, xlab="Microns"', TEETH)
    assert (drawn.panels[0].x.label, marks(drawn, Intervals)[0].estimate[0]) == ("Microns", approx(-3.7))


def test_outliers_and_means():
    crosses = marks(chart("outliers x\nplot", {"x": [1, 2, 3, 50, 2, 3, 1]}), Points)[1]
    assert (crosses.x.tolist(), crosses.y.tolist()) == ([4], [50])
    drawn = chart("means weight ~ feed\nplot", FEEDS)
    assert marks(drawn, Intervals)[0].estimate == approx(FEEDS.groupby("feed").weight.mean().to_numpy())


@pytest.mark.parametrize(
    "spec",
    [
        *(f"y | arm, kind={kind}" for kind in ("histogram", "density", "ecdf", "box", "qq", "pp", "scatter")),
        *("colour", "y ~ arm * dose", "y ~ x", "won ~ x", "won ~ arm", "~ x + y", "y ~ x, kind=qq"),
    ],
)
def test_freq_is_the_rows_written_out(spec):
    data = table()
    counted, written = chart(f"plot {spec}, freq=w", data), chart(f"plot {spec}", data.loc[data.index.repeat(data.w)])
    for ours, theirs in zip(counted.panels, written.panels, strict=True):
        for mark, other in zip(ours.marks, theirs.marks, strict=True):
            for name, value in vars(mark).items():
                assert value == (approx(vars(other)[name], nan_ok=True) if np.ndim(value) else vars(other)[name])


@pytest.mark.parametrize("example", {each.method.name: each for each in examples()}.values(), ids=str)
def test_every_method_has_a_default_that_draws(example):
    drawn = chart(f"{example.spec()}\nplot", table())
    assert all(panel.marks for panel in drawn.panels)
    assert drawn("svg").count(b'<g id="axes_') == len(drawn.panels)


@pytest.mark.parametrize(
    "subject",
    ["c", "x, where=x == 1", "x + g | h", "c ~ g", "x ~ g | h", "c2 ~ x", "y ~ x * g", "b ~ x", "~ x + c + y"],
)
def test_degenerate_data_draw_or_are_refused(subject):
    x = np.arange(8.0)
    data = {"x": x, "c": 0 * x + 5, "c2": 2 * x, "y": np.sin(x), "b": x > 3, "g": [*"aaaabbbc"], "h": [*"uvuvuuuu"]}
    session, drawn = modelspec.Session(data), 0
    for kind in KINDS.split():
        try:
            drawn += bool(session.run(f"plot {subject}, kind={kind}")._output.figures)
        except modelspec.Error as error:
            assert error.cause and error.mend
    assert drawn


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("plot feed, kind=qq", "does not suit the categorical `feed`.\nChoose bar or pie."),
        ("plot weight ~ feed, kind=power", "Choose scatter, histogram"),
        ("plot", "no result to plot yet"),
        ("show 1\nplot", "`show` has no plot"),
        ("plot weight, kind=box, bins=3", "applies to a histogram"),
        ("plot weight, at=grid(weight=1)", "plot of its effects"),
        ("plot weight, robust=trim", "no option `robust`"),
        ("m = weight ~ feed\nplot m ~ fed", "Did you mean `feed`?"),
        ('plot weight, file="a.jpg"', ".png, .svg or .pdf"),
        ('plot weight, file="../a.png"', "not a file inside the folder"),
    ],
)
def test_faults(spec, words):
    with pytest.raises(modelspec.SpecError) as caught:
        modelspec.run(spec, FEEDS)
    assert words in str(caught.value)


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.svg", b"<?xml"), ("A.PDF", b"%PDF")])
def test_file_is_written_beside_the_spec(tmp_path, name, start):
    (tmp_path / "s.mspec").write_text(f'plot agefbrth, file="{name}"')
    (result,) = modelspec.run_file(tmp_path / "s.mspec", FERTILITY)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert result.notes == ("Incomplete rows are left out (missing: agefbrth 1,088).", f"Saved as {name}.")
