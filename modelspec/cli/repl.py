"""The REPL: a prompt on a terminal, and plain statements from a pipe."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from modelspec.syntax.script import is_complete


def repl(data: str | None, client: object = None) -> int:
    if sys.stdin.isatty():
        from modelspec.cli.prompt import converse

        return converse(data, client)
    from modelspec.cli.console import Console

    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    console = Console(data, client, view=False)
    console.load()
    with suppress(EOFError):
        for line, script in _scripts(sys.stdin):
            console.run(script, line)
    return int(console.failed)


def _scripts(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each statement as soon as it is whole, with the number of its first line."""
    held: list[str] = []
    first, inline = 1, False
    for line in lines:
        held.append(line)
        if inline and '"""' not in line:  # long inline data are not scanned again for each row
            continue
        script = "".join(held)
        if is_complete(script):
            yield first, script
            first, held = first + len(held), []
        inline = bool(held) and script.count('"""') % 2 == 1
    yield first, "".join(held)
