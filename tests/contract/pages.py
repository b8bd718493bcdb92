"""Write the pages of the docs that come from the declarations: `python -m tests.contract.pages`."""

import re
from itertools import groupby
from pathlib import Path

from modelspec.design.frame import Kind
from modelspec.design.functions import FUNCTIONS
from modelspec.methods.declare import Layout
from modelspec.methods.registry import methods
from modelspec.planner import routing
from modelspec.planner.layouts import WORDS
from modelspec.verbs.declare import verbs
from modelspec.verbs.guide import manual, offers

DOCS = Path(__file__).parents[2] / "docs"
MARK = "<!-- The rest of this page is written by `python -m tests.contract.pages`. -->"
TERMS = {
    Layout.ONE_SAMPLE: "y ~ 1",
    Layout.TWO_GROUPS: "y ~ g",
    Layout.GROUPS: "y ~ g",
    Layout.FACTORIAL: "y ~ a * b",
    Layout.REGRESSION: "y ~ x + g",
    Layout.PAIRED: "y ~ time, id=s",
    Layout.REPEATED: "y ~ g * time, id=s",
}


def escaped(text):
    """Outside code, a sign must not become emphasis or a tag."""
    parts = text.split("`")
    return "`".join(part if place % 2 else re.sub(r"([*<])", r"\\\1", part) for place, part in enumerate(parts))


def table(headers, rows):
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def section(name, page, lead=""):
    blocks, parts = [f"### {name}"], page.parts
    if lead:  # a method's prose is one paragraph
        blocks.append(lead + escaped(" ".join(part for part in parts if isinstance(part, str))))
        parts = [part for part in parts if not isinstance(part, str)]
    for part in parts:
        if isinstance(part, str):
            blocks.append(escaped(part))
        elif part.title == "Options":  # each is described once, under its own heading
            links = (f"[`{label}`](#option-{label[:-1]})" for label, _ in part.rows)
            blocks.append(f"Options: {', '.join(links)}.")
        elif part.title == "Chosen by":
            ways = (
                f"{'By default' if label[0] == '(' else f'`{label}`'}. {escaped(text)}" for label, text in part.rows
            )
            blocks.append("\n".join(f"- {way}" for way in ways))
        else:
            rows = [(label if label[0] == "(" else f"`{label}`", escaped(text)) for label, text in part.rows]
            blocks.append(table([part.title.lower(), ""], rows))
    return blocks


def link(method):
    return f"[{method.title}](reference.md#{anchor(method)})"


def anchor(method):
    return method.name + "-1" * (method.name in verbs())


def reference():
    yield "## Verbs"
    yield ", ".join(f"[{name}](#{name})" for name in verbs())
    for name, verb in verbs().items():
        yield from section(name, manual.of_verb(verb))
    yield "## Methods"
    yield ", ".join(f"[{name}](#{anchor(method)})" for name, method in sorted(methods().items()))
    for name, method in sorted(methods().items()):
        yield from section(name, manual.of_method(method), f"**{method.title}.** ")
    yield "## Options"
    for name in sorted(offers.every()):
        yield from section(f"Option {name}=", manual.of_option(name))
    yield "## Functions"
    listed = sorted(FUNCTIONS.items(), key=lambda item: item[0].casefold())
    yield table(["function", "gives"], [(f"`{f.usage}`", escaped(f.help)) for _, f in listed])


def label(layout):
    return WORDS[layout] + (f": `{TERMS[layout]}`" if layout in TERMS else "")


def alternatives(response, layout, default):
    """One entry a method, each by the first value that chooses it."""
    found = {}
    for name, offer in offers.choices(response, layout, {}, {}).items():
        for value in offer.values if name != "robust" else ():
            method = routing.winners(response, layout, {name: offers.bare(value)}, {})[0].method
            shown = "family=" if name == "family" else f"{name}={value}"
            found.setdefault(method, f"[`{shown}`](reference.md#{anchor(method)})")
    return [text for method, text in found.items() if method is not default]


def rows_of(response, layouts):
    """What serves any terms is listed once, in a last row."""
    defaults = {each: next((way.method for way in routing.winners(response, each, {}, {})), None) for each in layouts}
    others = {each: alternatives(response, each, default) for each, default in defaults.items()}
    plain = [others[each] for each in layouts if each in Layout.ANY_TERMS]
    common = [text for text in plain[0] if all(text in each for each in plain)] if plain else []
    for layout, default in defaults.items():
        if (own := [text for text in others[layout] if text not in common]) or default:
            yield label(layout), link(default) if default else "none", ", ".join(own)
    if common:
        yield "any terms, without `id=`", "", ", ".join(common)


def methods_tables():
    for response, pairs in groupby(sorted(offers.situations(), key=lambda s: s[0] is Kind.NONE), lambda s: s[0]):
        rows = rows_of(response, [layout for _, layout in pairs])
        yield "## Association: `~ x + y`" if response is Kind.NONE else f"## {response.name.capitalize()} response"
        yield table(["variables" if response is Kind.NONE else "terms", "default", "alternatives"], rows)
    yield "## `robust=`"
    yield "An empty cell is refused, and the error names the principles that do apply."
    words, rows = routing.selectors()["robust"], []
    for response, layout in sorted(offers.situations(), key=lambda s: s[0] is Kind.NONE):
        ways = [routing.winners(response, layout, {"robust": word}, {}) for word in words]
        if any(ways):
            kind = "none" if response is Kind.NONE else response.name.lower()
            rows.append((kind, WORDS[layout], *(link(found[0].method) if found else "" for found in ways)))
    yield table(["response", "terms", *(f"`{word}`" for word in words)], rows)


PAGES = {"reference.md": reference, "methods.md": methods_tables}


def current(name):
    """The page's own introduction, and then what the declarations say today."""
    introduction = (DOCS / name).read_text("utf-8").partition(MARK)[0]
    return introduction + "\n\n".join([MARK, *PAGES[name]()]) + "\n"


if __name__ == "__main__":
    for name in PAGES:
        (DOCS / name).write_text(current(name), "utf-8", newline="\n")
