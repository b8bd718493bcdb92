"""`data`: load a table and make it current."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from modelspec import limits
from modelspec.data import files, readers
from modelspec.data.batched import Batched
from modelspec.data.columns import Column, Labels
from modelspec.data.dataset import Dataset, of_columns
from modelspec.data.settings import Settings
from modelspec.design.evaluate import evaluate
from modelspec.design.scope import Scope
from modelspec.errors import DataError, SpecError, plural
from modelspec.methods.options import Option, argument, boolean, choice, integer, spelled, text, texts, vector
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import Call, Name, Node, Text
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.guide.inventory import kind_of

_CHARACTERS = {"tab": "\t", "\\t": "\t", "space": " ", "": " ", "comma": ",", "semicolon": ";", "point": "."}


def _character(node: Node, scope: Scope) -> str:
    found = spelled(node, scope) or text(node, scope)
    return _CHARACTERS.get(found.lower(), found)


def _separator(node: Node, scope: Scope) -> str:
    if len(found := _character(node, scope)) != 1 or found in '"\r\n\0':
        raise SpecError("A separator is one character, and no quote.", 'Write sep=";", sep=tab or sep=space.')
    return found


def _decimal(node: Node, scope: Scope) -> str:
    if (found := _character(node, scope)) not in (".", ","):
        raise SpecError("The decimal mark is a point or a comma.", 'Write decimal="." or decimal=",".')
    return found


def _encoding(node: Node, scope: Scope) -> str:
    found = spelled(node, scope) or text(node, scope)
    try:
        b"text".decode(found, "replace")
    except (LookupError, ValueError):
        raise SpecError(f"{found!r} is not an encoding.", 'Usual ones are "utf-8" and "windows-1252".') from None
    return found


def _sheet(node: Node, scope: Scope) -> str | int:
    return text(node, scope) if isinstance(evaluate(node, scope), Labels) else integer(1)(node, scope)


def _rows(node: Node, scope: Scope) -> tuple[int, ...]:
    rows = vector(node, scope)
    if not ((rows >= 1) & (rows < 2**53) & (rows == np.floor(rows))).all():
        raise SpecError("Rows are whole numbers from 1.", "Write omit=[2, 42], counting as a spreadsheet does.")
    return tuple(map(int, rows))


def _names(node: Node, scope: Scope) -> tuple[str, ...]:
    return (node.name,) if isinstance(node, Name) and node.name not in scope.parameters else texts(node, scope)


Missing = Annotated[tuple[str, ...] | None, Option("The words for missing, in place of NA.", texts, ('["-99", "NA"]',))]
Separator = Annotated[str | None, Option("The character between cells.", _separator, ('","', "tab", "space", '";"'))]
Decimal = Annotated[str | None, Option("The decimal mark.", _decimal, ('"."', '","'))]
Encoding = Annotated[str | None, Option("The encoding of a text file.", _encoding, ('"utf-8"', '"windows-1252"'))]
Skip = Annotated[int | None, Option("The number of rows above the header.", integer(0, 1_000_000), ("2",))]
Header = Annotated[bool | None, Option("FALSE if no row has names: they become V1, V2...", boolean, ("FALSE",))]
Omit = Annotated[tuple[int, ...] | None, Option("Rows of the file to leave out, such as totals.", _rows, ("[2, 42]",))]
Sheet = Annotated[str | int | None, Option("A sheet's name or place, or an R data frame's name.", _sheet, ('"2020"',))]
Dates = Annotated[str | None, choice("The order of day, month and year in 01/02/03.", "dmy", "mdy", "ymd")]
AsText = Annotated[
    tuple[str, ...] | None, Option("Columns to keep as labels.", _names, ('["zip", "dose"]',), ("text",))
]


@verb("data", 'data "file.csv"', subjects=(1, 1), fits="nothing")
def data(
    request: Request,
    *,
    na: Missing = None,
    sep: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    skip: Skip = None,
    header: Header = None,
    omit: Omit = None,
    sheet: Sheet = None,
    dates: Dates = None,
    labels: AsText = None,
) -> Output:
    """Loads a table and makes it current: from a file, from CSV between triple quotes, or empty(n) rows.

    It prints each column's kind and every guess. A damaged column is an error only when a spec uses it.
    """
    workspace, subject = request.workspace, request.subjects[0]
    scope, name = Scope(None, workspace.parameters), request.statement.name or "data"
    settings = Settings(na, sep, decimal, encoding, skip, header, omit, sheet, dates, labels)
    table: Dataset | None
    match subject:
        case Call(name="empty"):
            settings.only("empty()")
            if (rows := argument(subject)) is None:
                raise SpecError("empty() needs the number of rows.", "Write data empty(1000).", subject.span)
            table = of_columns({}, integer(1, limits.ROWS)(rows, scope))
        case Text() if subject.span.text.startswith('"""'):
            table = readers.read_inline(subject.value, settings)
        case Name() if subject.name in workspace.tables or (subject.name == "data" and workspace.pending):
            settings.only("a table that is already loaded")
            table, name = workspace.table(subject), request.statement.name or subject.name
        case _:
            table = readers.read(files.input_path(workspace.folder, text(subject, scope)), settings)
    assert table is not None
    output = _summary(request, table)
    workspace.tables[name], workspace.current = table, name
    return output


def _kind(column: Column) -> str:
    """As the planner sees it, and as `list` names it."""
    kind = kind_of(column)
    if isinstance(column, Labels) and kind != "binary":
        return f"{kind}, {plural(len(column.used().levels), 'level')}"
    return f"{kind} (date)" if column.kind == "date" else kind


def _summary(request: Request, table: Dataset) -> Output:
    if (head := table.preview()) is not None:
        batched = isinstance(table, Batched)
        rows = "" if isinstance(table, Batched) and not table.counted else f"{plural(table.rows, 'row')}, "
        how = "The data are read in batches" if batched else "A column is read in full when a spec uses it"
        note = f"{how}. These kinds and counts are those of the first {head.rows:,} rows."
        summary = _summary(request, head)
        return replace(summary, title=f"Data: {rows}{plural(len(table), 'column')}", notes=(note, *summary.notes))
    kinds: list[str] = []
    missing: list[float] = []
    faults = []
    for name in table:
        kind, count = "factor, many levels", np.nan
        try:
            if not table.costly(name):
                column = table[name]
                kind, count = _kind(column), int(np.count_nonzero(column.missing()))
        except DataError as fault:
            kind = "unreadable"
            faults.append(f"{fault.cause} {fault.mend}")
        kinds.append(kind)
        missing.append(count)
    title = f"Data: {plural(table.rows, 'row')}, {plural(len(table), 'column')}"
    columns = Table("columns", {"column": list(table), "kind": kinds, "missing": missing})
    notes = tuple(dict.fromkeys([*table.notes_on(table), *faults]))
    return Output(request.statement.text, "data", title, (columns,), notes, facts=table.facts)
