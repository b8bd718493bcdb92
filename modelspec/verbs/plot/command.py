"""`plot`: read the subject, choose the kind, and save the picture."""

from dataclasses import replace
from functools import cache
from pathlib import PurePath
from typing import Annotated

from modelspec.data import files
from modelspec.design import grid
from modelspec.design.scope import Scope
from modelspec.errors import SpecError, listing, suggest
from modelspec.methods.options import Option, choice, integer, text
from modelspec.planner.analysis import Analysis, analyse
from modelspec.render.plots.charts import FORMATS, Axis, Chart
from modelspec.results.blocks import Output
from modelspec.syntax.nodes import Formula, Name, Node
from modelspec.syntax.terms import expand
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.models.fitted import fitted, need_model
from modelspec.verbs.models.focus import At, distinct_inputs
from modelspec.verbs.plot import effects
from modelspec.verbs.plot.menus import Subject, of_spec, of_variables
from modelspec.verbs.plot.parts import Sheet, left_out
from modelspec.verbs.plot.results import of_output
from modelspec.verbs.samples.variables import PASSES, is_model, variables_of

KINDS = "histogram density ecdf box qq pp bar pie scatter pairs forest likelihood power diagnostics effects"


def _file(node: Node, scope: Scope) -> str:
    if _format(name := text(node, scope)) not in FORMATS:
        cause = f"A plot is saved as {listing((f'.{each}' for each in FORMATS), 'or')}."
        raise SpecError(cause, 'End the name with one, as in "fit.png".', node.span)
    return name


def _format(name: str) -> str:
    return PurePath(name).suffix[1:].lower()


PlotKind = Annotated[str | None, choice("The kind of plot, where the subject's own is not wanted.", *KINDS.split())]
File = Annotated[str | None, Option("A .png, .svg or .pdf to write, inside the spec's folder.", _file, ('"fit.png"',))]
Bins = Annotated[int | None, Option("The number of bars in a histogram.", integer(1, 1000), ("20",))]
Title = Annotated[str | None, Option("A heading above the plot.", text, ('"Growth by diet"',))]
Across = Annotated[str | None, Option("The label of the horizontal axis.", text, ('"Age in years"',))]
Up = Annotated[str | None, Option("The label of the vertical axis.", text, ('"Weight in grams"',))]


@verb("plot", "plot m ~ x | g", passes=None)
def plot(
    request: Request,
    *,
    kind: PlotKind = None,
    file: File = None,
    at: At = None,
    bins: Bins = None,
    title: Title = None,
    xlab: Across = None,
    ylab: Up = None,
) -> Output:
    """Draws a variable (plot x), the data with their fit (plot y ~ x | g), a model's diagnostics (plot m), an effect
    with its band (plot m ~ x | g), or, with no subject, the last result."""
    path = files.output_path(request.workspace.folder, file) if file else None
    subject, kind = choose(request, kind)
    sheet = Sheet(bins, at)
    chart = subject.menu[kind](sheet)
    sheet.captions += _key(chart, weighted=bool(subject.frame and subject.frame.weights is not None))
    chart = _finished(chart, sheet, title, xlab, ylab)
    if file and path:
        files.write(path, chart(_format(file)))
        sheet.notes.append(f"Saved as {file}.")
    output = Output(request.statement.text, "plot", figures=(chart.figure(),))
    if frame := subject.frame:
        sheet.notes[:0] = [*left_out(frame), *frame.notes]
        output = replace(output, dropped=frame.dropped, missing=frame.missing)
    return replace(output, notes=tuple(dict.fromkeys(sheet.notes)))


def choose(request: Request, kind: str | None) -> tuple[Subject, str]:
    """What to draw and as which kind, with the options checked against both. Nothing is drawn yet."""
    given = request.statement.options
    subject = _subject(request)
    if "kind" in given and kind not in subject.menu:
        kinds = listing(filter(None, subject.menu), "or", most=20)
        mend = f"Choose {kinds}." if kinds else "Leave kind= out."
        raise SpecError(f"kind={kind} does not suit {subject.what}.", mend, given["kind"].span)
    kind = kind if kind in subject.menu else next(iter(subject.menu))  # one from `set` holds where it suits
    assert kind is not None
    if "bins" in given and kind != "histogram":
        raise SpecError("`bins=` applies to a histogram.", "Remove it, or add kind=histogram.", given["bins"].span)
    if "at" in given and subject.menu[kind] is not subject.menu.get("effects"):
        mend = "Remove it, or plot an effect: plot m ~ x"
        raise SpecError("`at=` sets a model's variables in a plot of its effects.", mend, given["at"].span)
    return subject, kind


def _key(chart: Chart, weighted: bool) -> list[str]:
    """What the look of a point means, if anything."""
    masses = [each.mass for each in chart.points if each.mass is not None and len(each.mass)]
    if not masses or max(map(max, masses)) <= 1.5 * min(map(min, masses)):
        return []
    look = "Darker" if any(each.crowd for each in chart.points) else "Larger"
    return [f"{look} points stand for more {'weight' if weighted else 'cases'}."]


def _finished(chart: Chart, sheet: Sheet, title: str | None, xlab: str | None, ylab: str | None) -> Chart:
    def labelled(axis: Axis, label: str | None) -> Axis:
        return axis if label is None or axis.scale == "hidden" else replace(axis, label=label)

    panels = [replace(each, x=labelled(each.x, xlab), y=labelled(each.y, ylab)) for each in chart.panels]
    caption = " ".join(dict.fromkeys(filter(None, [chart.caption, *sheet.captions])))
    return replace(chart, panels=panels, caption=caption, title=chart.title if title is None else title)


def result_of(request: Request) -> Output | None:
    """The subject, if it is the result of a verb: named, or the last one."""
    workspace = request.workspace
    if not request.subjects:
        return None if workspace.last and workspace.shown is workspace.last.output else workspace.shown
    node = request.subjects[0]
    if not isinstance(node, Name) or node.name in (request.scope.data or ()):  # a column hides a name
        return None
    return workspace.outputs.get(node.name)


def _subject(request: Request) -> Subject:
    if output := result_of(request):
        _refuse_others(request, (), f"the result of `{output.method}`")
        return of_output(output)
    if not request.subjects and request.workspace.shown is None:
        raise SpecError("There is no result to plot yet.", "Say what to plot: plot x, or plot y ~ x")
    if request.subjects and isinstance(formula := request.subjects[0], Formula):
        return _of_formula(request, formula)
    if not is_model(request):
        _refuse_others(request, (*PASSES, "weights"), "a variable")
        return of_variables(variables_of(request))
    analysis = request.analysis()
    return of_spec(analysis.plan, lambda: analysis)


def _refuse_others(request: Request, passes: tuple[str, ...], what: str) -> None:
    known = ["kind", "file", "bins", "title", "xlab", "ylab", *passes]
    for name, keyword in request.options.items():
        if name not in passes:
            raise SpecError(f"A plot of {what} has no option `{name}`.", suggest(name, known, "It takes"), keyword.span)


def _of_formula(request: Request, formula: Formula) -> Subject:
    """With a model's name before the ~, it is an effect of that model. A column hides a name."""
    workspace, left = request.workspace, formula.response
    if isinstance(left, Name) and left.name in workspace.models and left.name not in (request.scope.data or ()):
        return _of_effect(workspace.analysis(left, request.options), formula)
    plan = workspace.plan(formula, request.options)
    spec = ", ".join(node.span.text for node in (formula, *request.options.values()))
    return of_spec(plan, cache(lambda: analyse(plan, spec)), written=True)


def _of_effect(analysis: Analysis, formula: Formula) -> Subject:
    """`m ~ x + z` gives each a panel; `m ~ x * g` is `m ~ x | g`. The model's own strata may be named after the bar."""
    need_model(analysis.plan, "plot")
    frame = analysis.plan.frame
    terms = expand(formula.terms, tuple(grid.inputs(frame)))
    bar = [node for node in formula.strata if not (frame.strata and node.label in frame.strata.names)]
    names = distinct_inputs([*(terms.variables or [formula.terms]), *bar], frame)
    drawn = 1 if any(len(term) > 1 for term in terms.terms) else len(terms.variables)

    def draw(sheet: Sheet) -> Chart:
        return effects.chart(fitted(analysis, "plot"), names[:drawn], names[drawn:], sheet)

    return Subject("an effect of a model", {"effects": draw, "scatter": draw}, frame)
