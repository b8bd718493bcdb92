"""`data`: load a table and make it current."""

from typing import Annotated

from modelspec import limits
from modelspec.data import readers
from modelspec.data.columns import Labels
from modelspec.data.dataset import Dataset, of_columns
from modelspec.design.scope import Scope
from modelspec.errors import SpecError, plural
from modelspec.methods.options import Option, argument, integer, text, texts
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import Call, Name, Text
from modelspec.verbs.declare import Request, verb

Missing = Annotated[tuple[str, ...], Option("The words for a missing value.", texts, ('["-99", "NA"]',))]


@verb("data", 'data "file.csv"', subjects=(1, 1), nameable=True)
def data(request: Request, *, na: Missing = ("NA",)) -> Output:
    """Loads a table and makes it current: from a file, from CSV between triple quotes, or empty(n) rows."""
    workspace, subject = request.workspace, request.subjects[0]
    scope, name = Scope(None, workspace.parameters), request.statement.name or "data"
    table: Dataset | None
    match subject:
        case Call(name="empty"):
            if (rows := argument(subject)) is None:
                raise SpecError("empty() needs the number of rows.", "Write data empty(1000).", subject.span)
            table = of_columns({}, integer(1, limits.ROWS)(rows, scope))
        case Text() if subject.span.text.startswith('"""'):
            table = readers.read_inline(subject.value, na)
        case Name() if subject.name in workspace.tables:
            table, name = workspace.table(subject), request.statement.name or subject.name
        case _:
            table = readers.read(workspace.folder / text(subject, scope), na)
    assert table is not None
    output = _summary(request, table)
    workspace.tables[name], workspace.current = table, name
    return output


def _summary(request: Request, table: Dataset) -> Output:
    kinds = [f"{c.kind}, {plural(len(c.levels), 'level')}" if isinstance(c, Labels) else c.kind for c in table.values()]
    columns = {"column": list(table), "kind": kinds, "missing": [int(c.missing().sum()) for c in table.values()]}
    title = f"Data: {plural(table.rows, 'row')}, {plural(len(table), 'column')}"
    return Output(request.statement.text, "data", title, (Table("columns", columns),), table.notes)
