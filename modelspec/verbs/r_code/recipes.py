"""The `.R` files beside this one, which hold the statistics.

A file is a series of sections, each under a line that starts with `#:`.

- `#: helper` holds definitions with a blank line between them. A script gets those that it mentions.
- `#: welch_t student_t | weights=no test=wald,lrt` holds lines of the function `analyse(d)`, for these methods, and
  where each setting after the bar has one of its words (`!=` for none of them). A method gets all of its sections, in
  the order of the files' names and lines, and they fill the list `out` with our tables. `regression` stands for every
  method with a model matrix, and `results` is what follows the function.
- A comment that starts with `#!`, and goes on in lines with `#` and two spaces, is a caveat. It is a note as well.

The script fills in FORMULA, MODEL (the formula, data and weights), BETWEEN and WITHIN.
"""

import re
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import NamedTuple

# The methods that have no R code, and why.
WITHOUT_R = {
    "deepest": "No usual package of R finds the deepest fit by this search",
    "gm": "No usual package of R has this GM-estimator, with Schweppe weights from an LTS start",
    "lta": "No usual package of R has least trimmed absolute values",
    "skipped": "No usual package of R has Theil-Sen regression without the bad leverage points",
}


class Section(NamedTuple):
    methods: list[str]
    conditions: list[str]
    code: str

    def holds(self, settings: Mapping[str, str]) -> bool:
        parts = (re.split("(!?=)", each) for each in self.conditions)
        return all((settings.get(name, "none") in words.split(",")) == (sign == "=") for name, sign, words in parts)


@cache
def sections() -> tuple[Section, ...]:
    found = []
    for file in sorted(resources.files("modelspec.verbs.r_code").iterdir(), key=lambda each: each.name):
        for text in re.split(r"(?m)^#:", file.read_text("ascii"))[1:] if file.name.endswith(".R") else ():
            head, _, code = text.partition("\n")
            methods, _, conditions = head.partition("|")
            found.append(Section(methods.split(), conditions.split(), code.strip("\n")))
    return tuple(found)


def recipe(name: str, settings: Mapping[str, str]) -> str:
    return "\n".join(each.code for each in sections() if name in each.methods and each.holds(settings))


@cache
def helpers() -> dict[str, str]:
    blocks = (block for each in sections() if each.methods == ["helper"] for block in each.code.split("\n\n"))
    return {re.findall(r"(?m)^(\w+) <-", block)[0]: block for block in blocks}


def mentioned(code: str) -> set[str]:
    """The names in some R, other than in text and comments, after a `$` or before an `=`."""
    bare = re.sub(r'"(?:[^"\\]|\\.)*"|#.*', "", code)
    return set(re.findall(r"(?<![\w.$:])[A-Za-z][\w.]*+(?! = )", bare))


def helpers_for(code: str) -> list[str]:
    needed: set[str] = set()
    while fresh := (mentioned(code) & helpers().keys()) - needed:
        needed |= fresh
        code = "\n".join(helpers()[name] for name in fresh)
    return [block for name, block in helpers().items() if name in needed]
