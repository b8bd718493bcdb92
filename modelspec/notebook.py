"""The `%%modelspec` cell magic. `%load_ext modelspec` turns it on."""

import re
from numbers import Real
from typing import Any

from modelspec.errors import Error, suggest
from modelspec.result import Result
from modelspec.session import Session, is_table


def register(shell: Any) -> None:
    from IPython.core.error import UsageError
    from IPython.display import display

    session = Session()

    def modelspec(line: str, cell: str) -> None:
        """Run modelspec statements. `%%modelspec df` makes the frame `df` current; `data=other` names another.

        Named specs and defaults carry over between cells. A number, text, list or array in the notebook can be used
        by name, unless a table has a column of that name.
        """
        names, current = shell.user_ns, line.strip()
        if current and not is_table(names.get(current)):
            frames = [name for name, value in names.items() if hasattr(value, "columns") and name[0] != "_"]
            raise UsageError(f"There is no frame `{current}`. {suggest(current, frames, 'The frames are')}")
        workspace = session._workspace
        used = {name: names[name] for name in re.findall(r"\w+", cell) if name in names}
        try:
            # Frames are read afresh, so changes made in Python are seen. But while a cell names none, the current
            # table stays as it is, with the columns that `let` gave it.
            for name in {*used} - {workspace.current} | {current} - {""}:
                if hasattr(names[name], "columns") or name == current:
                    session._add_table(name, names[name])
            workspace.current = current or workspace.current
            taken = {name for table in workspace.tables.values() for name in table}
            taken |= set(re.findall(r"let\s+(\w+)", cell))
            values = {name: value for name, value in used.items() if _is_plain(value) and name not in taken}
            for part in session._parts(cell, values):
                if isinstance(part, Result):
                    display(part)
        except Error as error:
            raise UsageError(str(error)) from None  # shown without a traceback, and it stops "run all"

    shell.register_magic_function(modelspec, "cell")


def _is_plain(value: Any) -> bool:
    if getattr(value, "ndim", 0) == 1 and hasattr(value, "tolist"):  # an array or a series
        value = value.tolist()
    members = value if isinstance(value, list | tuple) else [value]
    return any(all(isinstance(each, kind) for each in members) for kind in (Real, str))
