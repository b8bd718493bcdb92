"""The study still runs, and the page has all its routes."""

from tests.calibration import page
from tests.calibration.__main__ import PAGE
from tests.calibration.routes import ROUTES
from tests.calibration.study import measure


def test_a_known_shortfall_is_marked_and_its_note_is_found():
    cell = measure(ROUTES[0], "lognormal", 20)
    assert 0.854 < cell.coverage < 0.880  # by R's replicate over t.test
    assert (cell.noted > 0.5, cell.pointer) == (True, "robust=trim")
    assert f"**{100 * cell.coverage:.1f} / " in page.tables([cell])


def test_the_page_has_every_route():
    text = PAGE.read_text()
    assert [r.spec for r in ROUTES if f"### {r.section}" not in text or r.options not in text] == []
