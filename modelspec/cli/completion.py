"""What can be typed at a place in a statement."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from modelspec.cli.advice import Adviser, last_statement
from modelspec.cli.tokens import Place, Token, quoted
from modelspec.data.batched import Batched
from modelspec.data.columns import Labels, as_labels
from modelspec.data.dataset import Dataset
from modelspec.design.functions import FUNCTIONS
from modelspec.errors import Error, plural
from modelspec.numerics.power import DESIGNS
from modelspec.planner.plan import Plan
from modelspec.syntax.nodes import quote
from modelspec.verbs.declare import verbs
from modelspec.verbs.guide import inventory, manual, offers
from modelspec.verbs.guide.offers import Offer
from modelspec.verbs.spelling import OVER_COLUMNS
from modelspec.verbs.values import NEVER_DEFAULTS

_MOST = 200  # in a menu
_FEW = 30  # a numeric column with more values than this has no levels to offer
_SMALL = 100_000  # rows of a table whose columns are converted just to describe them in the menu
_NOTE = 48
_EXPRESSIONS = (*OVER_COLUMNS, "hypothesis")


class Candidate(NamedTuple):
    text: str
    note: str = ""
    replaces: int = 0  # characters before the cursor


def complete(script: str, adviser: Adviser, asked: bool = True) -> list[Candidate]:
    """Unless `asked` with Tab, there is a menu only where a word is begun or the choice is short."""
    place = adviser.place(last_statement(script))
    word = place.word
    if word and (word.kind == "comment" or word.text.startswith('"""')):
        return []
    if (
        place.verb in ("data", "save")
        and not place.body
        and not (word and word.kind == "name" and place.verb == "data")
    ):
        found: Iterable[Candidate] = _paths(word)
    else:
        found = _Menu(place, adviser, everything=asked or word is not None).candidates()
    typed = word.text if word else ""
    shown = {each.text: each for each in islice(found, _MOST) if each.text.isprintable()}
    if not asked and typed in shown:  # it is finished, and a menu would be in the way
        return []
    return [Candidate(each.text, _short(each.note), len(typed)) for each in shown.values()]


def _short(note: str) -> str:
    note = "".join(c for c in note if c.isprintable()).rstrip(".")
    return note if len(note) <= _NOTE else note[: _NOTE - 3] + "..."


def _paths(word: Token | None) -> Iterator[Candidate]:
    typed, mark = (word.value, word.text[0] if word.kind == "text" else '"') if word else ("", '"')
    start = os.path.basename(typed)
    folder = typed.removesuffix(start)
    with suppress(OSError, ValueError):
        for path in sorted(Path(os.path.expanduser(folder)).iterdir()):
            if path.name.casefold().startswith(start.casefold()) and (start or not path.name.startswith(".")):
                text = quoted(folder + path.name, mark)
                yield Candidate(text[:-1] + "/" if os.path.isdir(path) else text)


class _Menu:
    """The candidates for one place. Each method gives those of one sort that begin as the typed word does."""

    def __init__(self, place: Place, adviser: Adviser, everything: bool) -> None:
        self.place, self.adviser, self.workspace, self.everything = place, adviser, adviser.workspace, everything
        self.start = place.word.value.casefold() if place.word else ""
        self.mark = place.word.text[0] if place.word and place.word.text[0] in "\"'`" else ""
        self.table = self._table()

    def _table(self) -> Dataset | None:
        """That of data=, or of the model that the line begins with, or the current one."""
        body, workspace = self.place.body, self.workspace
        for name, sign, value in zip(body, body[1:], body[2:], strict=False):
            if (name.text, sign.text) == ("data", "=") and value.value in workspace.tables:
                return workspace.tables[value.value]
        if body and body[0].value in workspace.models and (self.place.verb or body[0].value not in workspace):
            return workspace.models[body[0].value].plan.frame.scope.data
        return workspace.table()

    def candidates(self) -> Iterator[Candidate]:
        place = self.place
        if (column := self._compared()) is not None and (levels := self._levels(column)) is not None:
            yield from levels
        elif place.option and place.verb != "let" and place.option not in _EXPRESSIONS:
            yield from self._values(place.option)
        elif not place.item and (place.settled or place.verb in ("set", "let")):
            yield from self._options()
        elif not place.item and place.verb:
            yield from self._subjects(place.verb)
        elif not place.item and self.everything:
            yield from self._words({name: manual.summary(verb.help) for name, verb in verbs().items()})
            yield from self._words({name: manual.summary(help) for name, (_, help) in manual.COMMANDS.items()})
            yield from (*self._models(), *self._expression())
        elif self.everything:
            yield from self._expression()

    def _words(self, notes: Mapping[str, str], end: str = "") -> Iterator[Candidate]:
        for word, note in notes.items():
            if word.casefold().startswith(self.mark + self.start):
                yield Candidate(word + end, note)

    def _begins(self, name: str) -> bool:
        return self.mark in ("", "`") and name.casefold().startswith(self.start)

    def _models(self) -> Iterator[Candidate]:
        outputs = {name: each.output for name, each in self.workspace.models.items()} | self.workspace.outputs
        return (Candidate(quote(name), each.title) for name, each in outputs.items() if self._begins(name))

    def _tables(self) -> Iterator[Candidate]:
        tables = self.workspace.tables.items()
        return (Candidate(quote(name), plural(len(table), "column")) for name, table in tables if self._begins(name))

    def _columns(self) -> Iterator[Candidate]:
        table = self.table
        for name in filter(self._begins, table or ()):
            assert table is not None
            note = "column"
            if not isinstance(table, Batched) and table.rows <= _SMALL and not table.costly(name):
                with suppress(Error):
                    note = f"{inventory.kind_of(table[name])}: {inventory.values_of(table[name])}"
            yield Candidate(quote(name), note)

    def _expression(self) -> Iterator[Candidate]:
        place = self.place
        last = place.item[-1] if place.item else None
        if last and (last.kind != "sign" or last.text in ")]") and last.text not in ("and", "or", "not", "in", "of"):
            return  # an operator comes next
        yield from self._columns()
        if place.calls and place.calls[-1][0] in FUNCTIONS and last and last.text == ",":
            names = FUNCTIONS[place.calls[-1][0]].parameters
            yield from self._words({name: "argument" for name in names if name not in ("site", "x")}, "=")
        if self.start and not (place.word and place.word.kind == "number"):
            notes = {name: manual.summary(each.help) for name, each in FUNCTIONS.items() if self._begins(name)}
            yield from self._words(dict(sorted(notes.items())), "(")

    def _subjects(self, verb: str) -> Iterator[Candidate]:
        if verb == "help":
            yield from self._words(manual.topics()) if self.everything else ()
            yield from (*self._models(), *self._columns()) if self.start else ()
        elif verb == "list":
            yield from (*self._words(dict.fromkeys(inventory.PARTS, "")), *self._tables())
        elif verb == "power":
            yield from self._words(dict.fromkeys(DESIGNS, "design"))
        elif verb == "data":
            yield from (*self._tables(), *self._words({"empty(": "rows and no columns"}), *_paths(self.place.word))
        elif verb in verbs() and self.everything:
            yield from self._models() if verbs()[verb].passes is None else ()
            yield from self._expression()

    def _offers(self) -> dict[str, Offer]:
        place = self.place
        if place.verb == "set":
            return {name: each for name, each in offers.every().items() if name not in NEVER_DEFAULTS}
        if place.verb in manual.COMMANDS:
            return {"overwrite": Offer("Replace the file if it exists.", {"TRUE": ""})} if place.verb == "save" else {}
        verb = verbs().get(place.verb or "")
        own = offers.of_verb(verb) if verb else {}
        if verb and (verb.passes is not None or verb.name == "let"):
            return own
        plan = self.adviser.plan(place.settled) if place.settled else None
        # With no method yet, perhaps because it waits for an option, those of every spec are left.
        more = offers.of_plan(plan) if isinstance(plan, Plan) else {} if verb else offers.users()[0][1]
        return own | {name: each for name, each in more.items() if name not in own}

    def _options(self) -> Iterator[Candidate]:
        body, verb = self.place.body, verbs().get(self.place.verb or "")
        given = {name.text for name, sign in pairwise(body) if sign.text == "="}
        if verb and verb.subjects[1] > 1 and not given:
            yield from self._models() if verb.passes is None else self._expression()
        yield from self._words({name: each.help for name, each in self._offers().items() if name not in given}, "=")

    def _values(self, option: str) -> Iterator[Candidate]:
        calls, item = self.place.calls, self.place.item
        if option == "data":
            yield from self._tables()
        elif calls and calls[-1][0] == "grid":
            yield from (each._replace(text=f"{each.text}=") for each in self._columns() if item[-1].text in "(,")
        elif calls and calls[-1][0] == "cluster":
            yield from self._columns()
        elif item[-1].text in "=[," and (offer := self._offers().get(option)):
            # The column in `cluster(g)` and `grid(x=...)` is only an example.
            names = ("cluster", "grid")
            values = {f"{offers.bare(v)}(" if offers.bare(v) in names else v: n for v, n in offer.values.items()}
            yield from self._words({v: note or "default" * (v == offer.default) for v, note in values.items()})

    def _compared(self) -> str | None:
        """The column whose level is wanted: after `g ==`, `g %in% [`, `event=`, `relevel(g,` or `grid(g=`."""
        place = self.place
        texts = [token.text for token in place.item]
        if place.option == "event" and len(texts) == 2:
            return place.body[0].value
        if place.calls and place.calls[-1][0] in ("", "c") and texts[-1] in "([,":  # go back to before the list
            del texts[len(texts) - len(place.calls[-1][1]) - 1 - (place.calls[-1][0] == "c") :]
        if texts[-2:] == ["not", "in"]:
            texts[-2:] = ["in"]
        within = dict(place.calls)
        if len(texts) > 1 and (texts[-1] in ("==", "!=", "%in%", "in") or (texts[-1] == "=" and "grid" in within)):
            return place.item[len(texts) - 2].value
        inside = within.get("relevel") or within.get("factor") or within.get("ordered")
        if inside and (texts[-2:] in (["ref", "="], ["levels", "="]) or ("relevel" in within and texts[-1] == ",")):
            return inside[0].value
        return None

    def _levels(self, name: str) -> list[Candidate] | None:
        """None if it has none."""
        if self.table is None or name not in self.table or self.table.costly(name):
            return None
        column = inventory.glimpse(self.table, [name])[name]
        is_text = isinstance(column, Labels) or column.kind == "date"
        if not isinstance(column, Labels) and len(np.unique(column.values[:1000])) > _FEW:
            return None
        levels = (level for level in as_labels(column).used().levels if level.casefold().startswith(self.start))
        mark = "'" if self.mark == "'" else '"'
        return [Candidate(quoted(level, mark) if is_text else level, name) for level in islice(levels, _MOST)]
