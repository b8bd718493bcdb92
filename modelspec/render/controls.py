"""A level or a column's name must not be able to steer the terminal. The prompt needs this before NumPy is loaded."""

import re

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    return _CONTROL.sub(" ", text)
