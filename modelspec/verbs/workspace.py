"""What a session remembers between statements."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from modelspec.data.columns import Column
from modelspec.data.dataset import Dataset
from modelspec.design.scope import DEFAULT_SEED, Scope
from modelspec.errors import Error, SpecError, suggest
from modelspec.methods.options import SEED, read
from modelspec.planner.analysis import Analysis, analyse
from modelspec.planner.plan import Plan, plan
from modelspec.results.blocks import Output
from modelspec.syntax.nodes import Formula, Keyword, Name, Node, word
from modelspec.values import changed


@dataclass
class Workspace:
    """A statement changes it only once it has succeeded."""

    folder: Path = Path()  # where paths start
    tables: dict[str, Dataset] = field(default_factory=dict)
    current: str = "data"  # the name of the current table; one loaded without a name is called `data`
    pending: Callable[[], Dataset] | None = None  # loads the first table, when a statement needs it
    models: dict[str, Analysis] = field(default_factory=dict)
    last: Analysis | None = None
    outputs: dict[str, Output] = field(default_factory=dict)  # the named results of verbs that give no model
    shown: Output | None = None  # the last result of any statement
    defaults: dict[str, Keyword] = field(default_factory=dict)
    parameters: Mapping[str, Column] = field(default_factory=dict)

    def table(self, node: Node | None = None) -> Dataset | None:
        """The table that `data=` names, or the current one."""
        name = self.current if node is None else word(node) or node.label
        if name == "data" and name not in self.tables and self.pending:
            self.tables[name] = self.pending()
        if node is not None and name not in self.tables:
            mend = suggest(name, self.tables, "The tables are") or f'Load it first: {name} = data "file.csv"'
            raise SpecError(f"There is no table `{name}`.", mend, node.span)
        return self.tables.get(name)

    def __contains__(self, column: object) -> bool:
        return column in (self.table() or ())

    def scope(self, options: Mapping[str, Keyword]) -> Scope:
        data = self.table(options["data"].value if "data" in options else None)
        return Scope(data, self.parameters, self.seed(options))

    def seed(self, options: Mapping[str, Keyword]) -> int:
        seed = options.get("seed") or self.defaults.get("seed")
        return int(read(SEED, seed, Scope(None, self.parameters))) if seed else DEFAULT_SEED

    def plan(self, subject: Node, options: Mapping[str, Keyword], whole: bool = True) -> Plan:
        """The plan of a formula, or of a named spec on its own table with any further options.

        Its frame holds every row, unless `whole` is false and the data are large enough to stream.
        """
        try:
            if isinstance(subject, Formula):
                return plan(subject, options, self.defaults, self.scope(options), whole)
            return self.replan(self.named(subject).plan, options, whole)
        except Error as error:
            raise error.at(subject.span) from None

    def replan(self, earlier: Plan, options: Mapping[str, Keyword], whole: bool = True) -> Plan:
        if not options and not (whole and earlier.frame.batches):
            return earlier
        own = earlier.frame.scope
        data = self.table(options["data"].value) if "data" in options else own.data
        scope = Scope(data, {**self.parameters, **own.parameters}, own.seed)
        return plan(earlier.formula, {**earlier.options, **options}, {}, scope, whole)

    def analysis(self, subject: Node, options: Mapping[str, Keyword], spec: str = "", whole: bool = True) -> Analysis:
        """A named spec can stand wherever a spec can."""
        if not isinstance(subject, Formula) and not options:
            return self.in_memory(self.named(subject)) if whole else self.named(subject)
        spec = spec or ", ".join(node.span.text for node in (subject, *options.values()))
        return analyse(self.plan(subject, options, whole), spec)

    def in_memory(self, analysis: Analysis) -> Analysis:
        """A streamed fit holds a sample of its rows, and a verb needs them all."""
        return (
            analyse(self.replan(analysis.plan, {}), analysis.output.spec) if analysis.plan.frame.batches else analysis
        )

    def snapshot(self) -> "Workspace":
        """As it is now, for `plot` to read later. It holds no results, so no chain of them stays alive."""
        return changed(self, tables={**self.tables}, models={**self.models}, outputs={}, shown=None)

    def keep(self, name: str | None, answer: Analysis | Output) -> Output:
        """Remember a statement's result as the last one, and under its name."""
        if name:
            self.models.pop(name, None)
            self.outputs.pop(name, None)
        if isinstance(answer, Analysis):
            self.last, self.shown = answer, answer.output
            self.models.update({name: answer} if name else {})
            return answer.output
        self.outputs.update({name: answer} if name else {})
        if not answer.figures and answer.method not in ("help", "list"):  # `plot` after these is of the same result
            self.shown = answer
        return answer

    def named(self, node: Node) -> Analysis:
        name = node.name if isinstance(node, Name) else None
        if name in self.models:
            return self.models[name]
        if name in self.outputs:
            cause = f"`{name}` is the result of `{self.outputs[name].method}`, not a spec."
            raise SpecError(cause, "It can be shown again by its name, or plotted.", node.span)
        if name is None or name in self:
            mend = f"A spec has a ~, as in y ~ x. For a value, write: show {node.span.text}"
            raise SpecError(f"`{node.span.text}` is not a spec.", mend, node.span)
        mend = suggest(name, self.models, "The named specs are") or f"Name one first: {name} = y ~ x"
        raise SpecError(f"No spec is named `{name}`.", mend, node.span)
