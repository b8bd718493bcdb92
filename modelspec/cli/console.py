"""Run what was typed or piped: statements go to the session, and `save` and `quit` stop here."""

import re
import sys
import traceback
from typing import Any

from modelspec.cli import figures
from modelspec.cli.colours import show
from modelspec.cli.tokens import is_quit
from modelspec.cli.transcript import Transcript
from modelspec.errors import Error, Source
from modelspec.result import Result
from modelspec.session import Session
from modelspec.syntax.parser import parse
from modelspec.syntax.script import Prose, split
from modelspec.verbs.declare import verbs

# Narrow enough that `save ~ x`, `save - cost ~ 1` and `save = y ~ x` stay specs.
_SAVE = re.compile(r"""save\s*(?:$|["'])|save\s+[\w.][^~]*$""")


class Console:
    def __init__(self, data: str | None, client: Any, view: bool) -> None:
        """With `view`, plots open in a window where there is a display."""
        self._session, self._transcript = Session(data, client=client), Transcript(data)
        self._view = view and figures.has_display()
        self.workspace = self._session._workspace
        self.failed = False

    def load(self) -> None:
        """Read the first table. If that fails, the session goes on without it."""
        try:
            self.workspace.table()
        except Exception:
            self.workspace.pending = self._transcript.data = None
            raise

    def run(self, script: str, line: int = 1) -> None:
        """A statement that fails does not stop those after it. `quit` raises EOFError."""
        try:
            pieces = split(script, None, line)
        except Error as error:
            self._fail(f"Error: {error}")
            return
        for piece in pieces:
            if isinstance(piece, Source) and is_quit(piece.text) and piece.text not in self.workspace.models:
                raise EOFError
            try:
                self._run(piece)
            except Error as error:
                self._fail(f"Error: {error}")
            except BrokenPipeError:
                raise
            except Exception:  # a bug of ours must not cost the user their work
                self._fail(
                    f"{traceback.format_exc()}Error: This is a bug in modelspec. Your tables and models are kept."
                )

    def _run(self, piece: Source | Prose) -> None:
        if isinstance(piece, Prose):
            self._transcript.add(piece)
        elif _SAVE.match(piece.text) and piece.text not in self.workspace.models:
            show(self._transcript.save(parse(piece, ["save"])), sys.stdout)
        else:
            piece = piece._replace(text=re.sub(r"^\?+\s*", "help ", piece.text).rstrip())  # as in R
            statement = parse(piece, verbs(), self.workspace)
            output = self._session._execute(piece)
            self._transcript.add(statement)
            if output and (text := str(Result(output))):
                show(text, sys.stdout)
            for figure in output.figures if output and "file" not in statement.options else ():
                show(figures.present(figure, self._view), sys.stdout)

    def _fail(self, message: str) -> None:
        self.failed = True
        show(message, sys.stderr)
