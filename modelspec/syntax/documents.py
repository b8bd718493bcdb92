"""A Markdown document whose fenced `modelspec` blocks are a script."""

from collections.abc import Iterator

from modelspec.errors import Source
from modelspec.syntax.script import Prose, split

SUFFIXES = (".md", ".markdown", ".qmd")


def split_document(document: str, file: str) -> Iterator[Source | Prose]:
    from markdown_it import MarkdownIt

    lines, done = document.split("\n"), 0
    for token in MarkdownIt("commonmark").parse(document):
        if token.type == "fence" and token.map and token.info.strip("{} ").split()[:1] == ["modelspec"]:
            yield Prose("\n".join(lines[done : token.map[0]]), document=True)
            yield from split(token.content, file, token.map[0] + 2)
            done = token.map[1]
    yield Prose("\n".join(lines[done:]), document=True)
