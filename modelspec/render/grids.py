"""A table as a grid of text."""

from collections.abc import Mapping, Sequence
from typing import Any

from modelspec.render import numbers
from modelspec.render.elements import Grid
from modelspec.results.blocks import Output, Table

_CRITERIA = ("aic", "bic", "log_likelihood")  # read by their differences
_OPTIONAL = ("df", "df2", "p_exact")  # where a test has none, nothing is missing
_SCALE = ("estimate", "se", "lower", "upper")  # columns in the same unit share their decimals
_HEADERS = {
    "term": "",
    "group": "",
    "estimate": "Estimate",
    "se": "Std. Error",
    "sd": "SD",
    "df_residual": "Res. df",
    "aic": "AIC",
    "bic": "BIC",
    "r_squared": "R-squared",
    "adj_r_squared": "Adj. R-squared",
    "winsorized_sd": "Winsorized SD",
}


def cell(value: Any, name: str = "", digits: int = 4) -> str:
    if numbers.is_number(value):
        return numbers.p_value(value, digits) if is_p(name) else numbers.number(value, digits)
    return numbers.MISSING if value is None else str(value).upper() if isinstance(value, bool) else str(value)


def is_p(name: str) -> bool:
    return name == "p" or name.startswith("p_") or name.endswith("_p")


def header(name: str, table: Table, output: Output) -> str:
    if name in table.headers:
        return table.headers[name]
    side, symbol = "two_sided" if table.two_sided else output.alternative, table.statistic
    match name:
        case "statistic":
            return f"{symbol} value" if len(symbol) == 1 else symbol
        case "p" if "statistic" in table.columns and symbol in ("t", "z"):
            return {"two_sided": f"Pr(>|{symbol}|)", "less": f"Pr(<{symbol})", "greater": f"Pr(>{symbol})"}[side]
        case "p":
            return "Pr(>F)" if symbol == "F" else "p-value"
        case "lower" | "upper" if side == "two_sided":
            return f"{numbers.percent((1 + output.level * (1 if name == 'upper' else -1)) / 2)} %"
        case "lower" | "upper":
            return f"{numbers.percent(output.level)}% {name}"
    return _HEADERS.get(name, name.replace("_", " "))


def grid(table: Table, columns: Mapping[str, Sequence[Any]], total: int, output: Output, strata: int = 0) -> Grid:
    """`columns` are the first rows of `total`, and the first `strata` of them label the strata."""
    rows = len(next(iter(columns.values())))
    values = {name: _as_numbers(column) for name, column in columns.items()}
    scale = [name for name in _SCALE if values.get(name) is not None]
    shared = _on_one_scale({name: values[name] or [] for name in scale})
    entries: list[tuple[str, Sequence[str], bool]] = []
    for place, (name, column) in enumerate(columns.items()):
        numeric = values[name]
        if place > strata and name not in ("estimate", "p") and all(each is None or each != each for each in column):
            continue
        if numeric is None:
            texts = [cell(value) for value in column]
        elif name in table.decimals:
            texts = numbers.fixed(numeric, table.decimals[name])
        elif name in scale:
            texts = shared[name]
        elif name in _CRITERIA:
            texts = numbers.fixed(numeric, 2)
        elif is_p(name):
            texts = [numbers.p_value(p) for p in numeric]
        elif name == "statistic":
            texts = numbers.fixed(numeric, 3)
        else:
            texts = numbers.column(numeric)
        if table.blanks or name in _OPTIONAL:
            texts = ["" if numeric and text == numbers.MISSING else text for text in texts]
        right = numeric is not None or name in table.formatted
        entries.append((name if place < strata else header(name, table, output), texts, right))
        if name == "p" and numeric and any(marks := [numbers.stars(p) for p in numeric]):
            entries.append(("", marks, False))
    footer = f"... and {total - rows:,} more rows, which JSON and result.tables hold." if total > rows else ""
    headers, cells, kinds = zip(*entries, strict=True)
    return Grid(table.title, headers, tuple(map(tuple, cells)), kinds, footer)


def _on_one_scale(columns: Mapping[str, Sequence[float]]) -> dict[str, list[str]]:
    """Rows share their decimals. Where that takes exponents they are in different units, and each has its own."""

    def texts(rows: Sequence[Sequence[float]]) -> list[str]:
        leading = [v for row in rows for name, v in zip(columns, row, strict=True) if name in ("estimate", "se")]
        return numbers.column([value for row in rows for value in row], leading=leading)

    rows = list(zip(*columns.values(), strict=True))
    found = texts(rows)
    if any("e" in text for text in found):
        own = [text for row in rows for text in texts([row])]
        found = found if any("e" in text for text in own) else own
    return {name: found[place :: len(columns)] for place, name in enumerate(columns)}


def _as_numbers(column: Sequence[Any]) -> list[float] | None:
    if all(value is None for value in column) or not all(v is None or numbers.is_number(v) for v in column):
        return None
    return [float("nan") if value is None else value for value in column]


def matrix(table: Table, columns: Mapping[str, Sequence[Any]]) -> Grid:
    """A long table spread by two of its columns."""
    assert table.matrix
    down, across, value = (columns[name] for name in table.matrix)
    texts = numbers.column(found, digits=3) if (found := _as_numbers(value)) else [cell(each) for each in value]
    if found and table.matrix[2] in table.decimals:
        texts = numbers.fixed(found, table.decimals[table.matrix[2]])
    cells = dict(zip(zip(down, across, strict=True), texts, strict=True))
    rows, heads = tuple(dict.fromkeys(down)), tuple(dict.fromkeys(across))
    body = tuple(tuple(cells.get((row, head), "") for row in rows) for head in heads)
    corner = table.headers.get(table.matrix[0], "")
    return Grid(
        table.title, (corner, *map(str, heads)), (tuple(map(str, rows)), *body), (False, *(True for _ in heads))
    )
