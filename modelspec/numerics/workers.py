"""Where independent pieces of work run: on this machine, or on the Dask cluster that the caller passed in."""

import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")
_THREADS = 4  # more would hold more batches in memory, and gain little
CLIENT: ContextVar[Any] = ContextVar("client", default=None)


def spread(work: Callable[[T], R], items: Iterable[T], threads: bool = False) -> Iterator[R]:
    """`map(work, items)`, on the cluster if there is one. Results come in order, so no sum depends on who was first."""
    if (client := CLIENT.get()) is not None:
        import cloudpickle

        # The work, with the data it holds, travels once. As a task, it outlives the worker that first had it.
        shared = client.submit(pickle.loads, cloudpickle.dumps(work), pure=False)
        ahead = 4 * max(1, sum(client.nthreads().values()))
        yield from _in_order(partial(client.submit, quietly, shared, pure=False), items, ahead)
    elif threads:
        from concurrent.futures import ThreadPoolExecutor

        count = min(os.cpu_count() or 1, _THREADS)
        with ThreadPoolExecutor(count) as pool:
            yield from _in_order(lambda item: pool.submit(quietly, work, item), items, 2 * count)
    else:
        yield from map(work, items)


@np.errstate(all="ignore")
def quietly(work: Callable[..., R], *arguments: Any) -> R:
    """Work in another thread, or at a later time, does not inherit NumPy's error state."""
    return work(*arguments)


def _in_order(submit: Callable[[T], Any], items: Iterable[T], ahead: int) -> Iterator[Any]:
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:  # an error or Ctrl-C leaves nothing running
        for future in pending:
            future.cancel()
