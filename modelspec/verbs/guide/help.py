"""`help`."""

import re
import textwrap
from collections.abc import Iterator

from modelspec.errors import SpecError, suggest
from modelspec.render.text import WIDTH
from modelspec.results.blocks import Output
from modelspec.syntax.nodes import Formula, Group, Node, word
from modelspec.verbs.declare import Request, verb
from modelspec.verbs.guide import manual
from modelspec.verbs.guide.manual import Entries, Page

_LABEL = 26  # a longer one stands on a line of its own


@verb("help", "help y ~ g", passes=None, fits="nothing")
def help_(request: Request) -> Output:
    """Explains a verb, option, method or function; or, given a spec, the method that it gets and the options it takes.

    Alone, it shows how to start. `help verbs`, `help options`, `help methods` and `help functions` list them all.
    """
    workspace, subject = request.workspace, next(iter(request.subjects), None)
    subject = subject.inner if isinstance(subject, Group) else subject  # help(ci)
    if subject and (isinstance(subject, Formula) or subject.label in workspace.models):
        pages = [manual.of_plan(workspace.plan(subject, request.options, whole=False))]
    elif subject and request.options:
        raise SpecError("`help` takes one topic.", "Options go with a spec, as in help y ~ g, robust=rank.")
    elif subject:
        pages = _pages(word(subject) or subject.label, subject)
    else:
        pages = [page for name, keyword in request.options.items() for page in _pages(name, keyword)]
    text = "\n\n\n".join("\n".join(_lines(page)) for page in pages or [manual.start()])
    return Output(request.statement.text, "help", listings={"text": text})


def _pages(topic: str, node: Node) -> list[Page]:
    if pages := manual.look_up(topic if topic in manual.topics() else topic.casefold()):
        return pages
    mend = suggest(topic, manual.topics()) or "Try help verbs, help options, help methods or help functions."
    raise SpecError(f"There is no help on `{topic}`.", mend, node.span)


def _lines(page: Page) -> Iterator[str]:
    yield from (page.title, "=" * min(len(page.title), WIDTH))
    for part in page.parts:
        yield ""
        if isinstance(part, Entries):
            yield from _entries(part)
        else:
            usage = re.fullmatch("`([^`]+)`", part)
            yield from _wrap(usage[1], "  ") if usage else _wrap(part, "")


def _entries(entries: Entries) -> Iterator[str]:
    if entries.title:
        yield f"{entries.title}:"
    width = max((len(label) for label, _ in entries.rows if len(label) <= _LABEL), default=0) + 4
    for label, meaning in entries.rows:
        if len(label) > _LABEL:
            yield f"  {label}"
        yield from _wrap(meaning.replace("`", ""), (f"  {label}" if len(label) <= _LABEL else "").ljust(width))


def _wrap(text: str, lead: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False)
