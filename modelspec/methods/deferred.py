"""Columns that are worked out only if someone reads them."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np


class Deferred(Mapping[str, Any]):
    """For a slow table beside the main ones, which resamples, and callers who want one estimate, need not pay for."""

    def __init__(self, make: Callable[[], Mapping[str, Any]]) -> None:
        self._make = make

    @cached_property
    def _columns(self) -> Mapping[str, Any]:
        with np.errstate(all="ignore"):  # as when the method itself ran
            return self._make()

    def __getitem__(self, name: str) -> Any:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)
