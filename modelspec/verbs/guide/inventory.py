"""`list`: what the session holds."""

from collections.abc import Callable, Iterable
from math import nan

from modelspec.data.batched import Batched
from modelspec.data.columns import Column, Labels, label_of
from modelspec.data.dataset import Dataset
from modelspec.design.variables import kind
from modelspec.errors import DataError, SpecError, plural, suggest
from modelspec.render.numbers import number
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import quote, word
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.workspace import Workspace

_WIDE = 40  # characters of a column's levels, or of a spec


def glimpse(table: Dataset, names: Iterable[str]) -> Dataset:
    """The table; or only its first rows, where these columns are too large to hold."""
    used = [name for name in names if name in table]
    return table.head(used) if isinstance(table, Batched) and used and table.streams(used) else table


def rows_of(table: Dataset) -> float:
    """NaN where counting would take a pass over the file."""
    return nan if isinstance(table, Batched) and not table.counted else table.rows


def kind_of(column: Column) -> str:
    """As the planner sees it."""
    return str(kind(column.used() if isinstance(column, Labels) else column).name).lower()


def values_of(column: Column) -> str:
    """The first levels, or the range."""
    if isinstance(column, Labels):
        levels = column.used().levels
        shown = (" < " if column.kind == "ordered" else ", ").join(levels[:_WIDE])
        return shown if len(shown) <= _WIDE else _cut(f"{plural(len(levels), 'level')}: {shown}")
    known = column.values[~column.missing()]
    ends = dict.fromkeys([known.min(), known.max()] if len(known) else [])
    texts = (number(end) if column.kind == "number" else label_of(end, column.kind) for end in ends)
    return (", " if kind_of(column) == "binary" else " to ").join(texts)


def _cut(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _WIDE else text[: _WIDE - 3] + "..."


def _table(name: str, title: str, headers: str, rows: Iterable[tuple[object, ...]]) -> Table:
    found = list(rows)
    columns = {header: [row[place] for row in found] for place, header in enumerate(headers.split())}
    return Table(name, columns, title, blanks=True, most_rows=max(len(found), 1))


def _column(table: Dataset, name: str) -> tuple[object, ...]:
    try:
        if table.costly(name):
            return quote(name), "factor", nan, "many levels"
        column = (part := glimpse(table, [name]))[name]
    except DataError:
        return quote(name), "unreadable", nan, "a spec that uses it says why"
    if part is not table:
        return quote(name), kind_of(column), nan, f"first rows: {values_of(column)}"
    return quote(name), kind_of(column), int(column.missing().sum()), values_of(column)


def _columns(workspace: Workspace, name: str | None = None) -> Table:
    table = workspace.tables.get(name := name or workspace.current)
    rows = () if table is None else (_column(table, each) for each in table)
    return _table("columns", f"Columns of {name}", "column kind missing values", rows)


def _tables(workspace: Workspace) -> Table:
    rows = ((name, rows_of(t), len(t), "yes" * (name == workspace.current)) for name, t in workspace.tables.items())
    return _table("tables", "Tables", "table rows columns current", rows)


def _models(workspace: Workspace) -> Table:
    outputs = {name: each.output for name, each in workspace.models.items()} | workspace.outputs
    specs = {name: " ".join(each.spec.split()) for name, each in outputs.items()}
    rows = ((name, outputs[name].method, _unnamed(name, spec)) for name, spec in specs.items())
    return _table("models", "Named models", "name method spec", rows)


def _unnamed(name: str, spec: str) -> str:
    head, _, rest = spec.partition("=")
    return rest.strip() if head.strip() == quote(name) else spec


def _defaults(workspace: Workspace) -> Table:
    rows = ((name, keyword.value.span.text) for name, keyword in workspace.defaults.items())
    return _table("defaults", "Defaults", "option value", rows)


PARTS: dict[str, Callable[[Workspace], Table]] = {
    "tables": _tables,
    "columns": _columns,
    "models": _models,
    "defaults": _defaults,
}


@verb("list", "list models", fits="nothing")
def list_(request: Request) -> Output:
    """Lists the tables, the current table's columns with their kinds, the named models and the defaults.

    For one part, write `list tables`, `list columns`, `list models` or `list defaults`; for another table's columns,
    give its name.
    """
    workspace = request.workspace
    workspace.table()  # the first one is loaded when it is needed
    name = next((word(node) or node.label for node in request.subjects), None)
    if name is None or name in PARTS:
        tables = [part(workspace) for each, part in PARTS.items() if name in (None, each)]
    elif name in workspace.tables:
        tables = [_columns(workspace, name)]
    else:
        mend = suggest(name, [*PARTS, *workspace.tables], "It can list")
        raise SpecError(f"`list` knows no `{name}`.", mend, request.subjects[0].span)
    nothing = f"There are no {name if name in PARTS else 'columns' if name else 'tables'} yet."
    notes = () if any(map(len, tables)) else (nothing + ' Load one with data "file.csv".' * (name in (None, "tables")),)
    return Output(request.statement.text, "list", blocks=tuple(tables), notes=notes)
