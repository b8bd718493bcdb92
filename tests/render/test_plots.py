import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import modelspec
from modelspec.render.plots.charts import FORMATS, Axis, Chart, forest
from modelspec.render.plots.drawing import compose

RATIOS = Chart("Ratios", [forest(["a", "b"], [2, 3], [1.5, 0], [np.inf, 4], Axis("Odds ratio", "log"), null=1)])


def texts(spec, data):
    svg = modelspec.run(spec, data)._output.figures[0].draw("svg")
    return [each.text for each in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_names_and_levels_stay_text():
    data = {"$a_b$": [1, 2, 3, 5, 4, 7], "g": ["$\\frac{$", "<b>&\x01", "東京"] * 2}
    found = texts('plot `$a_b$` | g, kind=density, title="$1 or $2"', data)
    assert {"$a_b$", "$\\frac{$", "<b>&", "東京", "$1 or $2"} <= set(found)


def test_dates_are_dates():
    data = {"day": pd.date_range("2019-06-01", periods=48, freq="MS"), "y": np.sin(np.arange(48))}
    assert {"2020", "2021", "2022", "Day"} <= set(texts('plot y ~ day, xlab="Day"', data))


def test_an_open_interval_ends_in_an_arrow_at_the_edge():
    (axes,) = compose(RATIOS).axes
    arrows = {line.get_marker(): line.get_xydata()[0].tolist() for line in axes.lines}
    left, right = axes.get_xlim()
    assert (axes.get_xscale(), arrows["<"], arrows[">"]) == ("log", [left, 1], [right, 0])


@pytest.mark.parametrize("format", FORMATS)
def test_the_same_plot_is_the_same_bytes_whatever_the_users_settings(format):
    import matplotlib

    first = RATIOS(format)
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        assert RATIOS(format) == first
        assert matplotlib.rcParams["font.size"] == 30


def test_png_is_as_wide_as_a_page():
    assert int.from_bytes(RATIOS("png")[16:20]) == 1400


def test_matplotlib_loads_only_to_draw_and_pyplot_never():
    code = """
import sys, modelspec
result = modelspec.run("plot x", {"x": [1, 2, 4]})
assert "matplotlib" not in sys.modules
assert 'alt="Histogram of x"' in result.to_html()
assert "matplotlib" in sys.modules and "matplotlib.pyplot" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == ""


def test_a_letter_that_no_font_has_is_named(caplog, monkeypatch):
    monkeypatch.setattr("modelspec.render.plots.style.FALLBACKS", ("No Such Font",))
    modelspec.run('plot y, title="東"', {"y": [1, 2, 4]}).to_html()
    assert [record.getMessage()[:25] for record in caplog.records] == ["Note: No font here has 東,"]
