"""The statements that succeeded, and `save`, which writes them as a spec file."""

import os
from pathlib import Path

from modelspec.cli.tokens import quoted
from modelspec.data import files
from modelspec.design.scope import Scope
from modelspec.errors import Error, SpecError, plural
from modelspec.methods.options import boolean
from modelspec.syntax.nodes import Statement, Text
from modelspec.syntax.script import Prose

_USAGE = 'Write: save "analysis.mspec"'


class Transcript:
    def __init__(self, data: str | None) -> None:
        self.data = data  # the table that the session began with
        self._entries: list[Statement | Prose] = []

    def add(self, entry: Statement | Prose) -> None:
        if isinstance(entry, Prose) or entry.verb not in ("help", "list"):
            self._entries.append(entry)

    def save(self, command: Statement) -> str:
        """Carry out `save`, and say what was done."""
        path = _target(command)
        statements = sum(isinstance(entry, Statement) for entry in self._entries)
        if not statements:
            raise Error("No statement has succeeded yet, so there is nothing to save.")
        lines = [f"data {quoted(_input_from(path.parent, self.data))}"] if self.data else []
        lines += [_written(entry, path.parent) for entry in self._entries]
        files.write(path, "".join(f"{line}\n" for line in lines).encode(errors="replace"))
        return f"Saved {plural(statements + bool(self.data), 'statement')} in {path}"


def _target(command: Statement) -> Path:
    match command.subjects:
        case (Text(value=name) as subject,) if Path(name).name and "\0" not in name:
            path = Path(os.path.expanduser(name if Path(name).suffix else f"{name}.mspec"))
        case _:
            raise SpecError("`save` needs the name of a file, in quotes.", _USAGE, command.span)
    if path.suffix.lower() != ".mspec":
        mend = f"{_USAGE}. For a report, then run: modelspec run analysis.mspec -o report.html"
        raise SpecError("`save` writes a spec file, whose name ends in .mspec.", mend, subject.span)
    for name, keyword in command.options.items():
        if name != "overwrite":
            raise SpecError(f"`save` has no option `{name}`.", "It takes overwrite=TRUE.", keyword.span)
    overwrite = any(boolean(keyword.value, Scope()) for keyword in command.options.values())
    if os.path.lexists(path) and not overwrite:
        raise SpecError(f"{path} exists.", "Choose another name, or add: , overwrite=TRUE", subject.span)
    return path


def _written(entry: Statement | Prose, folder: Path) -> str:
    """As it was typed, with any path as seen from `folder`."""
    if isinstance(entry, Prose):
        return "\n".join(f"#' {line}".rstrip() for line in entry.text.split("\n"))
    if entry.verb == "data":
        node, moved = entry.subjects[0], _input_from
    elif "file" in entry.options and entry.verb == "plot":
        node, moved = entry.options["file"].value, _output_from
    else:
        return entry.text
    if not isinstance(node, Text) or node.span.text.startswith('"""'):
        return entry.text
    return entry.text[: node.span.start] + quoted(moved(folder, node.value)) + entry.text[node.span.end :]


def _input_from(folder: Path, name: str) -> str:
    if os.path.isabs(os.path.expanduser(name)):
        return name
    # Links among the folders are resolved, since `..` follows them. The file keeps its name, which picks the reader.
    path, home = Path(name).parent.resolve() / Path(name).name, folder.resolve()
    if path.drive != home.drive:
        return path.as_posix()
    relative = Path(os.path.relpath(path, home)).as_posix()
    return f"./{relative}" if relative.startswith("~") else relative


def _output_from(folder: Path, name: str) -> str:
    """A spec file writes only inside its own folder."""
    relative = _input_from(folder, name)
    return Path(name).name if relative.startswith("../") or os.path.isabs(relative) else relative
