"""Run the study and write its tables into the docs; or, given a word, print the rows of the routes that have it."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from modelspec.numerics.progress import progress
from tests.calibration import page
from tests.calibration.routes import ROUTES
from tests.calibration.study import measure

PAGE = Path(__file__).parents[2] / "docs" / "calibration.md"


def main(word=""):
    routes = [route for route in ROUTES if word.casefold() in f"{route.section} {route.spec}".casefold()]
    wanted, cells = [(route, kind, n) for route in routes for n in route.sizes for kind in route.kinds], []
    with ProcessPoolExecutor() as pool, progress("Calibrating", len(wanted)) as advance:
        for cell in pool.map(measure, *zip(*wanted, strict=True)):
            cells.append(cell)
            advance(len(cells))
    if word:
        print(page.tables(cells))
    else:
        PAGE.write_text(page.rewritten(PAGE.read_text(), cells))


if __name__ == "__main__":
    main(*sys.argv[1:2])
