"""A progress bar for work that takes over a second, shown on a terminal and nowhere else."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

_PATIENCE, _REDRAW, _CELLS = 1.0, 0.1, 30


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the amount done. The bar is wiped however the work ends, Ctrl-C included."""
    stream, start = sys.stderr, monotonic()
    due, drawn = start + _PATIENCE, False

    def advance(done: int) -> None:
        nonlocal due, drawn
        if (now := monotonic()) >= due and stream.isatty():
            due, drawn, share = now + _REDRAW, True, done / total
            bar, left = "#" * int(share * _CELLS), (now - start) * (1 - share) / share
            stream.write(f"\r{label} [{bar:<{_CELLS}}] {share:4.0%}, {left:,.0f} s left\x1b[K")
            stream.flush()

    try:
        yield advance
    finally:
        if drawn:
            stream.write("\r\x1b[K")
            stream.flush()
