"""Say why a statement does not parse, in the terms of the slip that was most likely made."""

import re

from modelspec.errors import Source, Span, SpecError

_QUOTED = re.compile(r'"""[\s\S]*?"""|"(?:[^"\\\n]|\\.)*+"|\'(?:[^\'\\\n]|\\.)*+\'|`[^`\n]*+`|#.*')
_CLOSERS = {"(": ")", "[": "]"}
_BACKTICKS = "A name with spaces or signs goes in backticks, as in `body mass`."

# What stands before the fault, what stands at it, the cause and the mend. The first match is taken.
_SLIPS = [
    ("", r"[“”„‘’]", "Curly quotes come from a word processor.", 'Use straight ones: "...".'),
    ("", r"[−–—]", "This dash is not a minus sign.", "Use the plain -."),
    ("", r"\$", "`$` is not needed: names are columns of the current table.", "Write x for d$x, and add data=d."),
    ("", r";", "A line holds one statement.", "Start a new line, or use a comma before an option."),
    ("", r"[\"'`]", "This quote is never closed.", "Close it on the same line."),
    ('""', r'"', 'This """ is never closed.', 'End the inline data with """.'),
    (r"\d", r"%", "Percentages are not numbers here.", "Write 0.95 for 95%."),
    ("", r"%", "This is not an operator.", "Those with a percent sign are %in%, %% and %/%."),
    (
        r"^[\w.]+\([^~]*",
        r"~",
        "A spec is not passed to a function.",
        "Write it alone: y ~ x, with options after commas.",
    ),
    ("", r"~", "A spec has one `~`, outside any brackets.", "Write response ~ terms, and name it with =."),
    (r"[^,(]", r"[\w.]+\s*=(?!=)", "A comma is missing before this option.", "Write y ~ x, ci=0.9."),
    (r"=[^,~]*", r"=", "`=` gives a name or an option its value.", "Compare with ==, as in where=g == 1."),
    (r"~[^,]*", r"=", "`=` cannot stand among the terms.", "Put a comma before an option; compare with ==."),
    (r"^[^~]*", r"=", "`=` cannot stand here.", "Write a spec with ~, as in log(y) ~ x; compare with ==."),
    (r"[<>=][^,]*", r"[<>]|[=!]=", "Comparisons cannot be chained.", "Write 1 < x & x < 5."),
    (r"[\w.)\]`]", r"\[", "Columns cannot be indexed.", "Choose rows with where=."),
    (r"[\w.)\]`\"']", r"[\w.`\"'(]", "An operator or a comma is missing before this.", _BACKTICKS),
    (r"^describe", r"\|", "Variables are missing before the bar.", "A dot stands for every column: describe . | g"),
    ("", r"[)\]]", "This bracket closes nothing, or a value is missing before it.", "Remove it, or fill the gap."),
    ("", r"[-+*/^:|&,=<>]", "A name or a value is missing before this.", "Add it, or remove the stray sign."),
]


def diagnose(source: Source, position: int) -> SpecError:
    """The error for a parse that stopped at `position`."""
    before, after = source.text[:position].rstrip(), source.text[position:]
    bracket = _open_bracket(before)
    unclosed = after.startswith("~") and _open_bracket(source.text) is not None
    if bracket is not None and (not after or "\n" in source.text[bracket:position] or after[0] in ")]" or unclosed):
        opener = source.text[bracket]
        if after[:1] != _CLOSERS[opener]:
            span = Span(source, bracket, bracket + 1)
            return SpecError(f"This `{opener}` is never closed.", f"Add the `{_CLOSERS[opener]}`.", span)
    if not after:
        mend = "Write y ~ 1 for one sample." if before.endswith("~") else "Finish it, or remove the last sign."
        return SpecError("The statement ends too soon.", mend, Span(source, position, position))

    token = re.match(r"[\w.]+|.", after, re.DOTALL)
    span = Span(source, position, position + (token.end() if token else 1))
    for left, right, cause, mend in _SLIPS:
        if re.match(right, after) and re.search(f"(?:{left})$", before[-200:]):
            return SpecError(cause, mend, span)
    return SpecError(f"{span.text!r} has no meaning here.", _BACKTICKS, span)


def _open_bracket(text: str) -> int | None:
    """Where the innermost bracket that `text` leaves open stands."""
    opened: list[int] = []
    for bracket in re.finditer(r"[][()]", _QUOTED.sub(lambda quoted: " " * len(quoted[0]), text)):
        opened = [*opened[-100:], bracket.start()] if bracket[0] in _CLOSERS else opened[:-1]
    return opened[-1] if opened else None
