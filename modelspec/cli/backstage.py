"""What happens behind the prompt: the imports, the first table, and the plan of the line that is being typed."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from modelspec.cli.colours import show

if TYPE_CHECKING:
    from modelspec.cli.advice import Adviser
    from modelspec.cli.bottom_line import Hint
    from modelspec.cli.completion import Candidate
    from modelspec.cli.console import Console

_PAUSE = 0.05  # seconds without a keystroke, after which the line is planned
_PATIENCE = 3.0  # seconds that Tab waits for a table to load


class Backstage:
    """One lock guards the session. Of the keys, only Tab and Enter wait for it."""

    _console: "Console"
    _adviser: "Adviser"

    def __init__(self, data: str | None, client: object) -> None:
        self._data, self._client = data, client
        self._lock, self._typed = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._line: str | None = ""  # None while a statement runs
        self._hint: Hint = ("", f"Loading {data}..." if data else "")
        self.ready = threading.Event()
        self.fault: Exception | None = None  # of loading, until it is reported
        self.names: tuple[frozenset[str], frozenset[str]] = frozenset(), frozenset()  # the verbs and the columns

    def start(self, redraw: Callable[[], None]) -> None:
        if self._thread is None:
            sys.setswitchinterval(0.001)  # a keystroke needs the interpreter many times, and waits this long for each
            self._thread = threading.Thread(target=self._work, args=(redraw,), daemon=True)
            self._thread.start()

    def _work(self, redraw: Callable[[], None]) -> None:
        with self._lock:
            try:
                self._load()
            except Exception as fault:
                self.fault = fault
            self.ready.set()
        from modelspec.cli.bottom_line import hint

        while True:
            self._typed.clear()
            with self._lock:
                try:
                    if self._line is not None:
                        self.names = self._adviser.names()
                        self._hint = hint(self._line, self._adviser)
                except Exception:  # advice is not worth a traceback; running the line will show the fault
                    self._hint = "", ""
            redraw()
            self._typed.wait()
            while self._typed.wait(_PAUSE):
                self._typed.clear()

    def _load(self) -> None:
        from modelspec.cli.advice import Adviser
        from modelspec.cli.console import Console

        self._console = Console(self._data, self._client, view=True)
        self._adviser = Adviser(self._console.workspace)
        self._console.load()

    def report(self) -> None:
        fault, self.fault = self.fault, None
        if fault:
            show(f"Error: {fault}", sys.stderr)

    def hint(self, line: str) -> "Hint":
        """The latest that is known, at once. That for this line will follow."""
        if line != self._line:
            self._line = line
            self._typed.set()
        return self._hint

    def completions(self, text: str, asked: bool) -> list["Candidate"]:
        if not self.ready.wait(_PATIENCE * asked) or not self._lock.acquire(timeout=_PATIENCE):
            return []
        try:
            from modelspec.cli.completion import complete

            return complete(text, self._adviser, asked)
        except Exception:  # as for the bottom line
            return []
        finally:
            self._lock.release()

    @contextmanager
    def console(self) -> Iterator["Console"]:
        self.start(lambda: None)
        self.ready.wait()
        self._line = None
        with self._lock:
            self._hint = "", ""
            self._adviser.forget()
            yield self._console

    def finish(self) -> bool:
        """Stop the work behind the prompt. False if it is in the middle of something long."""
        return self._lock.acquire(timeout=0.3)
