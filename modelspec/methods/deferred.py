"""Columns that are worked out only if someone reads them."""

from collections.abc import Callable, ItemsView, Iterator, Mapping, ValuesView
from threading import RLock
from typing import Any

from modelspec.numerics.workers import quietly

_ONE_AT_A_TIME = RLock()  # some reorder their arguments in place


class Deferred(Mapping[str, Any]):
    """For a table beside the main ones, which resamples, and callers who want one estimate, need not pay for."""

    _made: Mapping[str, Any] | None = None

    def __init__(self, make: Callable[..., Mapping[str, Any]], *arguments: Any) -> None:
        self._make, self._arguments = make, arguments

    def _columns(self) -> Mapping[str, Any]:
        if self._made is None:
            with _ONE_AT_A_TIME:
                if self._made is None:
                    self._made = quietly(self._make, *self._arguments)
        return self._made

    def __getitem__(self, name: str) -> Any:
        return self._columns()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns())

    def __len__(self) -> int:
        return len(self._columns())

    def items(self) -> ItemsView[str, Any]:
        return self._columns().items()

    def values(self) -> ValuesView[Any]:
        return self._columns().values()
