"""`let`, `set` and `show`."""

from dataclasses import replace

from modelspec.data.columns import Labels, as_labels
from modelspec.data.dataset import Dataset, Derived
from modelspec.design.evaluate import evaluate
from modelspec.design.scope import Basis, Scope, column, stretch
from modelspec.design.stream import with_derived
from modelspec.errors import SpecError, suggest
from modelspec.methods.options import SEED, Option, pick, read
from modelspec.methods.registry import methods
from modelspec.planner import resample, routing
from modelspec.results.blocks import Output, Table
from modelspec.syntax.nodes import Keyword, Node
from modelspec.verbs.declare import Request, verb, verbs

NEVER_DEFAULTS = ("data", "id", "event")  # each belongs to one spec


@verb("let", "let km = altitude / 1000", subjects=(0, 0), passes=None, fits="nothing")
def let(request: Request) -> None:
    """Adds a column to the current table, or replaces one. The caller's frame and file never change."""
    workspace = request.workspace
    scope = workspace.scope({})
    if not request.options:
        raise SpecError("`let` needs a name and a value.", "Write: let km = altitude / 1000")
    if (table := scope.data) is None:
        raise SpecError(
            "`let` adds a column, and there is no table.", 'Load one with data "f.csv", or data empty(100).'
        )
    for name, keyword in request.options.items():
        history = (*table.history, Derived(name, keyword.value, scope.parameters))
        derived = with_derived(table, name, keyword.value, scope)
        table = _with_value(table, name, keyword.value, scope) if derived is None else derived
        table.history = history
    workspace.tables[workspace.current] = table


def _with_value(table: Dataset, name: str, node: Node, scope: Scope) -> Dataset:
    value = column(evaluate(node, replace(scope, data=table)), node)
    if len(value) not in (1, table.rows):
        cause = f"This has {len(value):,} values, and the table has {table.rows:,} rows."
        raise SpecError(cause, "Give one value, or one for each row; n() is their number.", node.span)
    return table.with_column(name, stretch(value, table.rows), node.names)


@verb("set", "set ci=0.9, seed=7", subjects=(0, 0), passes=None, fits="nothing")
def set_defaults(request: Request) -> None:
    """Sets defaults from here on, for the methods and verbs that take them. NA takes a default away."""
    if not request.options:
        raise SpecError("`set` needs an option.", "Write: set ci=0.9")
    defaults = {**request.workspace.defaults, **request.options}
    for name, keyword in request.options.items():
        if keyword.value.label == "NA":
            del defaults[name]
        else:
            _check_default(request, keyword)
    request.workspace.defaults = defaults


def _check_default(request: Request, keyword: Keyword) -> None:
    """Some method or verb must be able to take it, or it would be ignored ever after."""
    name = keyword.name
    if name in NEVER_DEFAULTS:
        raise SpecError(f"`{name}=` belongs to one spec and cannot be a default.", "Give it with each.", keyword.span)
    if name in ("where", "freq", *routing.COLUMNS):
        return
    declared = [
        resample.OPTIONS,
        *(m.parameters for m in methods().values()),
        *(v.parameters for v in verbs().values()),
    ]
    options = [SEED] if name == "seed" else [each[name].option for each in declared if name in each]
    if words := routing.selectors().get(name):
        bare = Option("", lambda node, scope: pick(node, scope, words), ())
        options += [] if keyword.value.children and options else [bare]
    if not options:
        known = {*routing.known_options(), *(option for each in declared for option in each)}
        raise SpecError(f"There is no option `{name}`.", suggest(name, sorted(known), "The options are"), keyword.span)
    faults = []
    for option in options:
        try:
            read(option, keyword, request.workspace.scope({}))
        except SpecError as fault:
            faults.append(fault)
    if len(faults) == len(options):
        raise faults[-1]


@verb("show", "show qnorm(0.9)", subjects=(1, 20), passes=("data", "seed"), fits="nothing")
def show(request: Request) -> Output:
    """Gives the value of an expression."""
    tables = []
    for place, node in enumerate(request.subjects):
        value = evaluate(node, request.scope)
        if isinstance(value, Basis):
            columns = {f"value{suffix}": values for suffix, values in zip(value.suffixes, value.values.T, strict=True)}
        elif isinstance(value, Labels) or value.kind == "date":
            columns = {"value": as_labels(value).strings()}
        elif value.kind == "logical":
            columns = {"value": [None if x != x else bool(x) for x in value.values.tolist()]}
        else:
            columns = {"value": value.values}
        lines = ("{value}",) if len(request.subjects) == 1 and "value" in columns else ()
        tables.append(Table(f"value{place + 1 if place else ''}", columns, lines=lines, headers={"value": node.label}))
    return Output(request.statement.text, "show", blocks=tuple(tables))
