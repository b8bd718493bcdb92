"""The subject `x + y | g` of a verb on variables: a frame for each, and their findings as one output."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from modelspec.design.build import model_frame
from modelspec.design.frame import Frame
from modelspec.design.scope import Scope
from modelspec.design.stream import places, stream_frame
from modelspec.errors import DataError, SpecError, listing
from modelspec.methods.findings import Findings
from modelspec.planner import stack
from modelspec.results.blocks import Output, Strata, Table
from modelspec.syntax.nodes import Call, Formula, Group, Keyword, Name, Node, Number, items, summands
from modelspec.syntax.parser import split_strata
from modelspec.values import frozen
from modelspec.verbs.declare import Request, verbs

PASSES = ("where", "freq", "data")  # for `verb(passes=)`


@frozen
class Variables:
    nodes: tuple[Node, ...]
    strata: tuple[Node, ...]
    options: Mapping[str, Keyword]  # as given, and the defaults from `set` that apply
    scope: Scope

    def frame(self, node: Node, whole: bool = True) -> Frame:
        """The frame of `node ~ 1 | strata`: each variable has its own complete rows, and so its own strata.

        It holds every row, unless `whole` is false and the data are large enough to stream.
        """
        frame = (model_frame if whole else stream_frame)(_alone(node, self.strata), self.options, self.scope)
        if frame.trials is not None:
            mend = f"Give one column; or for the proportion, write {node.span.text} ~ 1"
            raise SpecError("Counts of a total are not one variable.", mend, node.span)
        return frame

    def frames(self) -> list[Frame]:
        return [self.frame(node) for node in self.nodes]

    def gaps(self, node: Node) -> Frame:
        """The frame of `is.na(node) ~ 1 | strata`, whose strata are those of every variable."""
        return self.frame(Call(node.span, "is.na", (node,)), whole=False)


@lru_cache(maxsize=512)  # so that what is remembered of a formula is found again
def _alone(node: Node, strata: tuple[Node, ...]) -> Formula:
    response = Group(node.span, node) if items(node) != (node,) else node  # a list here is values, not columns
    return Formula(node.span, response, Number(node.span, 1), strata)


def is_model(request: Request) -> bool:
    """Whether the subject is a spec, written out or named, or left out for the last one. A column hides a name."""
    if not request.subjects or isinstance(subject := request.subjects[0], Formula):
        return True
    named = isinstance(subject, Name) and subject.name in request.workspace.models
    return named and not any(name in (request.scope.data or ()) for name in subject.names)


def refuse_spec_options(request: Request) -> None:
    """For a verb that takes a spec or variables, and was given variables."""
    own = verbs()[request.statement.verb or ""]
    for name, keyword in request.options.items():
        if name not in PASSES:
            mend = f"It takes {listing((*own.parameters, *PASSES))}."
            raise SpecError(f"`{own.name}` has no option `{name}`.", mend, keyword.span)


def variables_of(request: Request, inherits: Sequence[str] = ("where", "freq")) -> Variables:
    """No subject, or `.`, means every column not used otherwise. `inherits` are the options that `set` may give."""
    scope, defaults, span = request.scope, request.workspace.defaults, request.statement.span
    options = {**{name: defaults[name] for name in inherits if name in defaults}, **request.options}
    subject = request.subjects[0] if request.subjects else Name(span, ".")
    if isinstance(subject, Formula):
        mend = f"Join variables with +, and put groups after a bar: {request.statement.verb} x + y | g"
        raise SpecError(f"`{request.statement.verb}` takes variables, not a formula.", mend, subject.span)
    terms, strata = split_strata(subject)
    nodes: list[Node] = []
    for node in (each for part in summands(terms) for each in _listed(part)):
        if node.label != ".":
            nodes.append(node)
        elif scope.data is None:
            raise SpecError("There are no data.", 'Load a table first, with data "file.csv" or --data.', span)
        else:
            roles = [*strata, *(options[name].value for name in ("freq", "weights") if name in options)]
            taken = {each.name for each in roles if isinstance(each, Name)}
            nodes += [Name(node.span, name) for name in scope.data if name not in taken]
    if not nodes:
        raise DataError("The table has no columns to use.", "Add one with let.", span)
    return Variables(tuple({node.label: node for node in nodes}.values()), strata, options, scope)


def _listed(node: Node) -> tuple[Node, ...]:
    """`[x, y]` is two variables, and `[1, 2]` is one."""
    return items(node) if items(node) and all(each.names for each in items(node)) else (node,)


def each_variable(
    request: Request, compute: Callable[[Frame, str], Findings], title: str, level: float = 0.95
) -> Output:
    """Run `compute` on each variable within each stratum, whose frame and label it gets, and stack the tables.

    With several variables, each table begins with a column `variable`.
    """
    variables = variables_of(request)
    output = Output(request.statement.text, request.statement.verb or "", title, level=level)
    if len(variables.nodes) == 1:
        frame = variables.frame(variables.nodes[0])
        return stack.looped(compute, frame).under(output, frame)

    done, faults = [], []
    for node in variables.nodes:
        try:
            done.append((node, frame := variables.frame(node), stack.looped(compute, frame)))
        except DataError as error:  # as with strata, the others go on
            faults.append((node.label, error.at(node.span)))
    if not done:
        raise faults[0][1]
    strata = variables.gaps(done[0][0]).strata if variables.strata else None
    pieces: dict[str, list[Table]] = {}
    notes: dict[str, list[str]] = {}
    for node, frame, found in done:
        for table in found.tables:
            if table.name != "sizes":
                pieces.setdefault(table.name, []).append(_labelled(table, node, frame, strata))
        left_out = [f"Rows left out for a missing value: {frame.dropped:,}."] * bool(frame.dropped)
        for note in (*left_out, *frame.notes, *found.notes):
            notes.setdefault(note, []).append(f"`{node.label}`")
    said = [note if len(who) == len(done) else f"{', '.join(who)}: {note}" for note, who in notes.items()]
    said += [f"`{label}` is left out. {error.cause}" for label, error in faults]
    return replace(output, blocks=tuple(map(stack.joined, pieces.values())), notes=tuple(said), strata=strata)


def _labelled(table: Table, node: Node, frame: Frame, strata: Strata | None) -> Table:
    if frame.strata and strata and table.stratum is not None:
        table = replace(table, stratum=places(frame.strata, strata)[table.stratum])
    columns = {"variable": [node.label] * len(table), **table.columns}
    return replace(table, columns=columns, shown=table.shown and ("variable", *table.shown))
