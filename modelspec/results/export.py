"""Tables as plain records and as pandas frames, at full precision."""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from modelspec.results.blocks import Output, Strata, Table

if TYPE_CHECKING:
    import pandas as pd


def to_dict(output: Output) -> dict[str, Any]:
    """The JSON form: what is undefined is null, and an open bound is "-Inf" or "Inf"."""
    return {
        "spec": output.spec,
        "method": output.method,
        "title": output.title,
        "why": output.why,
        "n": output.n,
        "dropped": output.dropped,
        "missing": dict(output.missing),
        "facts": dict(output.facts),
        "notes": list(output.notes),
        "tables": {table.name: records(table, output.strata) for table in output.blocks},
        **output.listings,
    }


def records(table: Table, strata: Strata | None) -> list[dict[str, Any]]:
    columns = {name: [_plain(cell) for cell in cells(column)] for name, column in table.columns.items()}
    if strata and table.stratum is not None:
        columns = {"stratum": [strata.of(stratum) for stratum in table.stratum], **columns}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def cells(column: Any) -> list[Any]:
    """A column as Python values."""
    if isinstance(column, np.ndarray):
        column = column.tolist()
    return [cell.item() if isinstance(cell, np.generic) else cell for cell in column]


def _plain(cell: Any) -> Any:
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else "Inf" if cell > 0 else "-Inf"
    return cell


def stratum_columns(table: Table, strata: Strata | None) -> dict[str, Any]:
    """A column of labels for each variable after the bar, renamed where the table has that name already."""
    if not strata or table.stratum is None:
        return {}
    return {
        f"stratum.{name}" if name in table.columns else name: np.array(levels, dtype=object)[codes]
        for name, levels, codes in zip(strata.names, strata.levels, strata.cells[table.stratum].T, strict=True)
    }


class Frames(Mapping[str, "pd.DataFrame"]):
    """A result's tables by name, each made into a frame when asked for."""

    def __init__(self, output: Output) -> None:
        self._tables = {table.name: table for table in output.blocks}
        self._strata = output.strata

    def __getitem__(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        table = self._tables[name]
        return pd.DataFrame({**stratum_columns(table, self._strata), **table.columns})

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __repr__(self) -> str:
        return f"<tables: {', '.join(self)}>"
