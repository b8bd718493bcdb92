"""One Session, behind all three doors: the API, the command line and the REPL."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from modelspec.data import files, readers
from modelspec.data.dataset import Loaded
from modelspec.data.digests import digest_of, digest_of_files
from modelspec.data.frames import parameter
from modelspec.errors import DataError, Error, Source, SpecError
from modelspec.numerics import workers
from modelspec.render.apa import Estimate
from modelspec.report import Part, Provenance, Report
from modelspec.result import Result
from modelspec.results.blocks import Output
from modelspec.syntax import documents
from modelspec.syntax.nodes import Statement
from modelspec.syntax.parser import parse
from modelspec.syntax.script import Prose, split
from modelspec.verbs import check
from modelspec.verbs.declare import spec_subject, verbs
from modelspec.verbs.spelling import respelled
from modelspec.verbs.workspace import Workspace

__all__ = ["Estimate", "Report", "Result", "Session", "run", "run_file"]


class Session:
    """Remembers tables, named specs and defaults between statements.

    `data` is a frame, a path or nothing. With a Dask `client`, large data and resampling are spread over its cluster.
    """

    def __init__(self, data: Any = None, *, client: Any = None) -> None:
        self._workspace, self._client, self._provenance = Workspace(), client, Provenance()
        if data is not None:
            self._open(data, lasting=True)

    def run(self, spec: str, /, **parameters: Any) -> Result:
        """Run one statement or many, and give the last result. It is empty if none has one, as `let` has not.

        A parameter is a value that the spec can use by name, or a frame that `data=` can name.
        """
        if not isinstance(spec, str):
            raise SpecError(f"A spec is text, not {type(spec).__name__}.", 'It comes first: run("y ~ x", data).')
        if parameters:
            with self._in_force(self._workspace.folder, parameters):
                return self.run(spec)
        last = None
        for piece in split(spec):
            last = (isinstance(piece, Source) and self._execute(piece)) or last
        return Result(last or Output(spec, "none"))

    def run_file(self, path: str | os.PathLike[str], /, **parameters: Any) -> Report:
        """Run a spec file, or the `modelspec` blocks of a Markdown document. Paths within start from its folder."""
        return self._report(list(self._parts(Path(path), parameters)), Path(path))

    def _open(self, data: Any, lasting: bool) -> None:
        if readers.is_path(data):
            files.protect(Path(data))
            self._workspace.pending = partial(readers.load, data)  # a syntax error need not wait for the file
            self._provenance.digests[Path(data).name] = partial(digest_of_files, Path(data))
        else:
            self._add_table("data", data, lasting)

    def _add_table(self, name: str, data: Any, lasting: bool = True) -> None:
        self._workspace.tables[name] = table = readers.load(data, lasting)
        self._provenance.digests[f"the values of `{name}`"] = partial(digest_of, table)

    def _report(self, parts: Sequence[Part], path: Path | None = None) -> Report:
        record = Provenance([*self._provenance.seeds], {**self._provenance.digests})
        return Report(parts, record, path.stem if path else "modelspec")

    def _read(self, script: str | Path) -> tuple[Path, Sequence[Source | Prose]]:
        """The folder from which the paths of a text or a file start, and its pieces."""
        if isinstance(script, str):
            return self._workspace.folder, split(script)
        cut = documents.split_document if script.suffix.lower() in documents.SUFFIXES else split
        return script.parent, tuple(cut(files.read_text(script), str(script)))

    @contextmanager
    def _in_force(self, folder: Path, parameters: Mapping[str, Any]) -> Iterator[None]:
        workspace = self._workspace
        values = {name: parameter(name, value) for name, value in parameters.items() if not is_table(value)}
        for name in parameters.keys() - values.keys():
            self._add_table(name, parameters[name])
        before = workspace.folder, workspace.parameters
        workspace.folder, workspace.parameters = folder, values
        try:
            yield
        finally:
            workspace.folder, workspace.parameters = before

    def _parts(self, script: str | Path, parameters: Mapping[str, Any] | None = None) -> Iterator[Part]:
        folder, pieces = self._read(script)
        with self._in_force(folder, parameters or {}):
            for piece in pieces:
                yield piece
                if isinstance(piece, Source) and (output := self._execute(piece)):
                    yield Result(output)

    def _faults(self, script: str | Path) -> list[Error]:
        folder, pieces = self._read(script)
        with self._in_force(folder, {}):
            return list(check.faults((piece for piece in pieces if isinstance(piece, Source)), self._workspace))

    def _execute(self, source: Source) -> Output | None:
        workspace = self._workspace
        statement = parse(source, verbs(), workspace)
        token = workers.CLIENT.set(self._client)
        try:
            statement = respelled(statement, workspace)
            if statement.verb:
                answer = verbs()[statement.verb].run(statement, workspace)
            else:
                subject = spec_subject(statement, workspace)
                again = None if statement.options else workspace.outputs.get(subject.label)
                answer = again or workspace.analysis(subject, statement.options, statement.text, whole=False)
        except Error as error:
            raise error.at(statement.span) from None
        except MemoryError:
            raise DataError("This ran out of memory.", "Use fewer rows, terms or levels.", statement.span) from None
        finally:
            workers.CLIENT.reset(token)
        self._record(statement)
        name = None if statement.verb == "data" else statement.name  # a table keeps its own name
        return None if answer is None else workspace.keep(name, answer)

    def _record(self, statement: Statement) -> None:
        workspace, record = self._workspace, self._provenance
        if statement.verb not in ("data", "set"):
            record.seeds.append(workspace.seed({} if statement.verb == "let" else statement.options))
        elif statement.verb == "data" and (table := workspace.tables.get(workspace.current)):
            origin = table.history[0]
            if isinstance(origin, Loaded) and origin.path:
                record.digests[origin.path.name] = partial(digest_of_files, origin.path)
            else:
                record.digests[f"the values of `{workspace.current}`"] = partial(digest_of, table)


def is_table(value: Any) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "columns")


def run(spec: str, data: Any = None, *, client: Any = None, **parameters: Any) -> Result:
    """Run one statement or many on `data` (a frame, a path or nothing), and give the last result.

    Pass Python values by name, never by pasting: `run("y ~ x, where=age > least", data, least=40)`.
    """
    session = Session(client=client)
    if data is not None:
        session._open(data, lasting=False)
    return session.run(spec, **parameters)


def run_file(path: str | os.PathLike[str], data: Any = None, *, client: Any = None, **parameters: Any) -> Report:
    """Run a spec file, and give all its results in order."""
    return Session(data, client=client).run_file(path, **parameters)
