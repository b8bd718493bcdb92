"""The prompt. It imports nothing heavy, so it is there at once, and no keystroke waits for the data."""

import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FrameType

from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app, run_in_terminal
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.buffer import Buffer, CompletionState
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import has_focus
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.output import ColorDepth, create_output
from prompt_toolkit.styles import Style

from modelspec import __version__
from modelspec.cli import colours
from modelspec.cli.backstage import Backstage
from modelspec.cli.tokens import is_quit
from modelspec.syntax.script import is_complete


def converse(data: str | None, client: object) -> int:
    backstage = Backstage(data, client)
    completer = _Completer(backstage)
    screen = sys.stdout if sys.stdout.isatty() else sys.stderr  # results may be going to a file
    prompt = PromptSession[str](
        [("class:prompt", "> ")],
        multiline=True,
        prompt_continuation=[("class:prompt", "+ ")],
        key_bindings=_keys(completer),
        history=_history(),
        auto_suggest=AutoSuggestFromHistory() if colours.is_wanted(screen) else None,  # else it looks typed
        lexer=_Highlighter(backstage),
        completer=completer,
        complete_in_thread=True,
        reserve_space_for_menu=6,
        bottom_toolbar=lambda: _bottom_line(backstage),
        style=Style.from_dict(colours.STYLES),
        color_depth=None if colours.is_wanted(screen) else ColorDepth.DEPTH_1_BIT,
        output=None if screen is sys.stdout else create_output(screen),  # None also serves a dumb terminal
    )
    print(f"modelspec {__version__}. Type help to begin, Tab to complete, and quit to leave.", file=screen)
    prompt.app.after_render += lambda _: backstage.start(prompt.app.invalidate)
    prompt.app.after_render += lambda _: _report(backstage)
    signal.signal(signal.SIGINT, _interrupt)
    with suppress(EOFError):
        while True:
            _turn(prompt, backstage)
    if not backstage.finish():  # Python cannot stop a thread, and would crash in leaving one that reads a file
        sys.stdout.flush()
        os._exit(0)
    return 0


def _turn(prompt: PromptSession[str], backstage: Backstage) -> None:
    script = ""
    try:
        script = prompt.prompt(handle_sigint=False)
        if is_quit(script) and not backstage.ready.is_set():
            raise EOFError
        if script.strip():
            _run(script, backstage)
    except KeyboardInterrupt:
        if script:
            colours.show("\nStopped. Your tables and models are kept.", sys.stderr)


def _run(script: str, backstage: Backstage) -> None:
    with backstage.console() as console:
        backstage.report()
        console.run(script)


def _interrupt(_: int, frame: FrameType | None) -> None:
    """Stop only a running statement: a second Ctrl-C, within the handling of the first, would end the REPL."""
    if any(each.f_code is _run.__code__ for each, _ in traceback.walk_stack(frame)):
        raise KeyboardInterrupt


def _report(backstage: Backstage) -> None:
    """A fault in --data is printed above the prompt as soon as it is known."""
    if backstage.fault and not get_app().is_done:
        run_in_terminal(backstage.report)


def _bottom_line(backstage: Backstage) -> StyleAndTextTuples:
    buffer = get_app().layout.get_buffer_by_name("DEFAULT_BUFFER")
    lead, rest = backstage.hint(buffer.text if buffer else "")
    line = " ".join("".join(c if c.isprintable() else " " for c in rest).split())
    room = get_app().output.get_size().columns - len(lead) - 4
    return [
        ("class:method", f" {lead}  " if lead else " "),
        ("", line if len(line) <= room else f"{line[: room - 3]}..."),
    ]


def _go_on(buffer: Buffer) -> None:
    """After an option's name, a bracket or a folder, the next menu opens."""
    if buffer.document.char_before_cursor in "=(/":
        buffer.start_completion(complete_event=CompleteEvent(text_inserted=True))


def _keys(completer: Completer) -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=has_focus("DEFAULT_BUFFER"))
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        chosen = buffer.complete_state and buffer.complete_state.current_completion
        buffer.complete_state = None
        if chosen:  # this Enter picks from the menu
            _go_on(buffer)
            return
        # An empty line ends a statement that will not end by itself, but may belong to inline data.
        given_up = "\n" in buffer.text and buffer.text.endswith("\n") and buffer.text.count('"""') % 2 == 0
        if is_complete(buffer.text) or given_up:
            buffer.validate_and_handle()
        else:
            buffer.insert_text("\n")

    @keys.add("tab", filter=has_focus("DEFAULT_BUFFER"))
    def tab(event: KeyPressEvent) -> None:
        """Not in the background, as the menu is: what is typed after a Tab must come after what it completes."""
        buffer, state = event.current_buffer, event.current_buffer.complete_state
        if buffer.document.text_before_cursor.count('"""') % 2:
            buffer.insert_text("\t")  # inline data
            return
        if not (state and state.current_completion):
            found = list(completer.get_completions(buffer.document, CompleteEvent(completion_requested=True)))
            buffer.complete_state = None
            if len(found) == 1:
                buffer.apply_completion(found[0])
            elif found:
                buffer.complete_state = CompletionState(buffer.document, found)
            if len(found) == 1 or not (state and state.completions):  # a menu is seen before Tab moves in it
                return
        buffer.complete_next()

    @keys.add("escape", "enter", filter=has_focus("DEFAULT_BUFFER"))
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    return keys


class _History(FileHistory):
    def store_string(self, string: str) -> None:
        with suppress(OSError):  # a full disk must not cost the statement
            os.close(os.open(self.filename, os.O_CREAT | os.O_WRONLY, 0o600))
            super().store_string(string.encode(errors="replace").decode())


def _history() -> History:
    """Lines can hold data, so only their owner may read them."""
    try:
        path = Path(os.environ.get("MODELSPEC_HISTORY") or Path.home() / ".modelspec_history")
        path.touch(0o600)
        if path.is_file():
            path.chmod(0o600)
            return _History(path)
    except (OSError, RuntimeError):
        print("History is not kept: its file cannot be written.", file=sys.stderr)
    return InMemoryHistory()


class _Highlighter(Lexer):
    def __init__(self, backstage: Backstage) -> None:
        self._backstage = backstage

    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        lines = list(split_lines(list(colours.highlight(document.text, *self._backstage.names))))
        return lambda number: lines[number] if number < len(lines) else []

    def invalidation_hash(self) -> int:
        return id(self._backstage.names)


class _Completer(Completer):
    def __init__(self, backstage: Backstage) -> None:
        self._backstage = backstage

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        asked = complete_event.completion_requested
        for each in self._backstage.completions(document.text_before_cursor, asked):
            closed = each.text[-1] in "\"'`" and each.replaces and document.current_char == each.text[-1]
            yield Completion(each.text[:-1] if closed else each.text, -each.replaces, each.text, each.note)
