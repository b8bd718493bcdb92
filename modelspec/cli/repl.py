"""The REPL."""

import sys
from collections.abc import Callable

from modelspec import __version__
from modelspec.errors import Error
from modelspec.session import Session
from modelspec.syntax.script import is_complete


def _reader() -> Callable[[str], str]:
    if not sys.stdin.isatty():
        return lambda _: input()
    from prompt_toolkit import PromptSession

    print(f"modelspec {__version__}. Type a spec such as y ~ x; Ctrl-D leaves.")
    return PromptSession[str]().prompt


def repl(data: str | None, client: object = None) -> int:
    session, read = Session(data, client=client), _reader()
    while True:
        try:
            script = read("> ")
            while not is_complete(script):
                script += "\n" + read("+ ")
            if shown := str(session.run(script)):
                print(shown, end="\n\n")
        except Error as error:
            print(f"Error: {error}", file=sys.stderr)
        except KeyboardInterrupt:
            continue
        except EOFError:
            return 0
