"""One Session, behind all three doors: the API, the command line and the REPL."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from modelspec.data import files, readers
from modelspec.errors import DataError, Error, Source, SpecError, suggest
from modelspec.planner.analysis import Analysis
from modelspec.result import Report, Result
from modelspec.results.blocks import Output
from modelspec.syntax.nodes import Formula, Name, Statement
from modelspec.syntax.parser import parse
from modelspec.syntax.script import Prose, split
from modelspec.verbs.declare import Answer, verbs
from modelspec.verbs.workspace import Workspace


class Session:
    """Remembers tables, named specs and defaults between statements. `data` is a frame, a path or nothing."""

    def __init__(self, data: Any = None) -> None:
        self._workspace = Workspace()
        if isinstance(data, str | os.PathLike):
            self._workspace.pending = partial(readers.load, data)  # a syntax error need not wait for the file
        elif data is not None:
            self._workspace.tables["data"] = readers.load(data)

    def run(self, spec: str) -> Result:
        """Run one statement or many, and give the last result. It is empty if none has one, as `let` has not."""
        results = [part for part in self._steps(spec) if isinstance(part, Result)]
        return results[-1] if results else Result(Output(spec, "none"))

    def run_file(self, path: str | os.PathLike[str]) -> Report:
        """Run a spec file. Paths within it start from its folder."""
        return Report(list(self._file_steps(Path(path))))

    def _file_steps(self, path: Path) -> Iterator[Result | Prose]:
        script, before = files.read_text(path), self._workspace.folder
        self._workspace.folder = path.parent
        try:
            yield from self._steps(script, str(path))
        finally:
            self._workspace.folder = before

    def _steps(self, script: str, file: str | None = None) -> Iterator[Result | Prose]:
        if not isinstance(script, str):
            raise SpecError(
                f"A spec is text, not {type(script).__name__}.", 'The spec comes first: run("y ~ x", data).'
            )
        for part in split(script, file):
            if isinstance(part, Prose):
                yield part
            elif output := self._execute(part):
                yield Result(output)

    def _execute(self, source: Source) -> Output | None:
        workspace = self._workspace
        statement = parse(source, verbs(), workspace)
        try:
            answer = verbs()[statement.verb].run(statement, workspace) if statement.verb else self._spec(statement)
        except Error as error:
            raise error.at(statement.span) from None
        except MemoryError:
            raise DataError("This ran out of memory.", "Use fewer rows, terms or levels.", statement.span) from None
        if not isinstance(answer, Analysis):
            return answer
        workspace.last = answer
        if statement.name:
            workspace.models[statement.name] = answer
        return answer.output

    def _spec(self, statement: Statement) -> Answer:
        subject, *others = statement.subjects
        if others:
            mend = "Join terms with +, give an option as name=value, and put each spec on its own line."
            raise SpecError("A spec has one formula, and then options.", mend, others[0].span)
        if not isinstance(subject, Formula) and subject.label not in self._workspace.models:
            if statement.name and all(name in self._workspace for name in subject.names):
                text = subject.span.text
                mend = f"For a spec, write {statement.name} ~ {text}; for a column, let {statement.name} = {text}"
                raise SpecError("`=` names a spec, and this has no ~.", mend, statement.span)
            unknown = isinstance(subject, Name) and subject.name not in self._workspace
            if unknown and (mend := suggest(subject.label, [*verbs(), *self._workspace.models])):
                raise SpecError(f"`{subject.label}` is neither a verb nor a named spec.", mend, subject.span)
        return self._workspace.analysis(subject, statement.options, statement.text, whole=False)


def run(spec: str, data: Any = None) -> Result:
    """Run one statement or many on `data` (a frame, a path or nothing), and give the last result."""
    return Session(data).run(spec)


def run_file(path: str | os.PathLike[str], data: Any = None) -> Report:
    """Run a spec file, and give all its results in order."""
    return Session(data).run_file(path)
