"""R that makes `data`: the columns that a spec rests on, read as we read them, and then each `let`."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from modelspec.data import files, numerals, readers
from modelspec.data.batched import Batched
from modelspec.data.columns import Labels
from modelspec.data.dataset import Dataset, Derived, Grid, Loaded
from modelspec.design.scope import Scope, column, stretch
from modelspec.verbs.r_code import literals
from modelspec.verbs.r_code.expressions import Translator, is_random
from modelspec.verbs.r_code.literals import comment, member, number, string, strings, vector

_TYPED = {
    **dict.fromkeys(readers.PARQUET, "nanoparquet::read_parquet({})"),
    **dict.fromkeys(readers.FEATHER, "arrow::read_feather({})"),
    **dict.fromkeys((".sav", ".zsav"), "haven::read_sav({})"),
    ".por": "haven::read_por({})",
    ".dta": "haven::read_dta({})",
    ".sas7bdat": "haven::read_sas({})",
    ".xpt": "haven::read_xpt({})",
    ".rds": "readRDS({})",
    ".json": "as.data.frame(jsonlite::fromJSON({}, flatten = TRUE), optional = TRUE)",
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonlite::flatten(jsonlite::stream_in(file({}), verbose = FALSE))"),
}
FROM_PYTHON = (
    "The data came from Python. Save them as CSV in the folder where R runs. "
    'With pandas: frame.to_csv("frame_for_r.csv", index=False)'
)


def load(scope: Scope, names: Iterable[str]) -> tuple[list[str], Dataset, list[Derived]]:
    """The lines; the table that they make, or its first rows if it is past memory; and the `let`s among them."""
    assert scope.data is not None
    origin, *history = scope.data.history
    assert isinstance(origin, Loaded)
    wanted, lets = dict.fromkeys(names), list[Derived]()
    for let in reversed(history):
        if isinstance(let, Derived) and let.name in wanted:
            del wanted[let.name]
            wanted |= dict.fromkeys(name for name in let.node.names if name not in let.parameters)
            lets.insert(0, let)
    table = scope.data.as_loaded([name for name in scope.data if name in wanted])
    if table:
        lines = [*_cells(origin, table, scope.data)]
        lines += ["data <- data.frame(row.names = seq_len(nrow(cells)))"]
        lines += [f"{member('data', name)} <- {_column(origin, table, name)}" for name in table]
    else:
        lines = [f"data <- data.frame(row.names = seq_len({scope.data.rows}))"]
    for let in lets:
        translator = Translator(Scope(table, let.parameters, scope.seed))
        lines.append(f"{member('data', let.name)} <- {translator.code(let.node)}")
        table = table.with_column(let.name, stretch(column(translator.value(let.node), let.node), table.rows))
    return lines, table, lets


def needs_saving(scope: Scope, table: Dataset, lets: list[Derived]) -> bool:
    """Whether some column came in a frame from Python."""
    assert scope.data is not None
    made = {let.name for let in lets if let.name not in let.node.names}
    return scope.data.history[0][:2] == (None, None) and bool(set(table) - made)


def draws(lets: list[Derived]) -> bool:
    return any(is_random(let.node) for let in lets)


def _suffix(path: Path | None) -> str:
    """That of what a compressed file holds."""
    if path is None:
        return ".csv"
    return (Path(path.stem) if path.suffix.lower() in files.PACKED else path).suffix.lower()


def _cells(origin: Loaded, table: Dataset, whole: Dataset) -> Iterator[str]:
    batched = isinstance(whole, Batched)
    if origin.path is None and origin.inline is None:
        yield comment(FROM_PYTHON)
        yield (
            'cells <- read.csv("frame_for_r.csv", colClasses = "character", na.strings = "",\n'
            '  check.names = FALSE, blank.lines.skip = FALSE, encoding = "UTF-8")'
        )
        return
    paths = [os.path.abspath(each) for each in files.matches(origin.path) or [origin.path]] if origin.path else []
    if origin.inline is not None:
        yield "lines <- c(\n  " + ",\n  ".join(map(string, re.split(r"\r\n?|\n", origin.inline))) + "\n)"
    else:
        yield f"path <- {strings(paths)}"
    reader = _reader(origin, table.grid, whole.facts.get("Sheet", ""), batched)
    if len(paths) > 1:
        yield f"cells <- do.call(rbind, lapply(path, function(path) {reader}))"
        return
    yield f"cells <- {reader}"
    if (grid := table.grid) and not batched and len(grid.rows):
        gaps = np.setdiff1d(np.arange(grid.rows[0], grid.rows[-1]), grid.rows) - grid.rows[0] + 1
        if len(gaps):
            yield f"cells <- cells[-{vector(map(number, gaps))}, , drop = FALSE]  # empty rows, and omit="


def _by_name(origin: Loaded, grid: Grid | None) -> bool:
    """Whether R can take the names from the first row. Else columns are found by their places."""
    if grid is None:
        return True
    simple = all(map(literals.is_plain, grid.header)) and len(set(grid.header)) == len(grid.header)
    return simple and bool(grid.sep) and grid.rows[0] == 2 and origin.settings.header is not False


def _reader(origin: Loaded, grid: Grid | None, title: str, batched: bool) -> str:
    suffix, settings = _suffix(origin.path), origin.settings
    if grid is None:
        if suffix in (".rda", ".rdata"):
            found = "mget(load(path))"
            return member(found, str(settings.sheet)) if settings.sheet else f"Filter(is.data.frame, {found})[[1]]"
        return _TYPED[suffix].format("path" + f", encoding = {string(settings.encoding or '')}" * _recoded(origin))
    first, last, width = int(grid.rows[0]), int(grid.rows[-1]), len(grid.header)
    if not grid.sep:
        sheet = f"path, sheet = {string(title)}, col_names = FALSE"
        if suffix == ".ods":
            area = f'range = "A{first}:{_letters(width)}{last}", col_types = NA'
            return f'readODS::read_ods({sheet},\n  {area}, .name_repair = "unique_quiet")'
        area = f"range = readxl::cell_limits(c({first}, 1), c({last}, {width}))"
        return f'readxl::read_excel({sheet},\n  {area},\n  col_types = "text", .name_repair = "unique_quiet")'

    source = "text = lines" if origin.path is None else "path"
    if origin.path and origin.path.suffix.lower() == ".zip":
        source = "unzip(path, exdir = tempdir())[1]"
    layout = [source] + [f"sep = {string(grid.sep.strip(' '))}"] * (grid.sep != ",")
    if not _by_name(origin, grid):
        layout += ["header = FALSE", f"skip = {first - 1}", f'col.names = paste0("V", 1:{width})']
    if not batched:
        layout += [f"nrows = {last - first + 1}", "blank.lines.skip = FALSE"]
    utf8 = grid.encoding in ("utf-8", "ascii")
    encoding = {"utf-8-sig": "UTF-8-BOM"}.get(grid.encoding, grid.encoding.upper().replace("ISO8859", "ISO-8859"))
    encoding = encoding.replace("-LE", "LE").replace("-BE", "BE")
    spelling = 'encoding = "UTF-8"' if utf8 else f"fileEncoding = {string(encoding)}"
    return f'read.csv({", ".join(layout)},\n  colClasses = "character", na.strings = "", {spelling})'


def _recoded(origin: Loaded) -> bool:
    return bool(origin.settings.encoding) and _suffix(origin.path) in (".sav", ".zsav", ".dta", ".sas7bdat")


def _letters(place: int) -> str:
    return "" if place == 0 else _letters((place - 1) // 26) + chr(65 + (place - 1) % 26)


def _column(origin: Loaded, table: Dataset, name: str) -> str:
    found, grid, settings = table[name], table.grid, origin.settings
    cells = f"cells[[{grid.places[name] + 1}]]" if grid and not _by_name(origin, grid) else member("cells", name)
    if isinstance(found, Labels):
        if found.kind != "text":
            if _suffix(origin.path) in readers.LABELLED:
                cells = f"haven::as_factor({cells})"
            if origin.path is None and all(numerals.PLAIN.fullmatch(level) for level in found.levels):
                codes = vector(number(float(level)) for level in found.levels)  # pandas may write 1 as 1.0
                cells = f"{strings(found.levels)}[match(as.numeric({cells}), {codes})]"
            return literals.factor(cells, found)
        missing = ("", *(settings.na if settings.na is not None else ("NA",) if grid else ()))
        return f"as_text({f'trimws({cells})' if grid else cells}, na = {strings(missing)})"
    if found.kind == "logical":
        return f"as.logical(toupper(trimws({cells})))"
    if found.kind == "date":
        if grid and not grid.sep:
            return f"sheet_days({cells})"
        return f"days({cells}{f', {string(settings.dates)}' if settings.dates else ''})"
    comma = grid and (grid.decimal == "," or any("decimal comma" in note for note in table.notes_on([name])))
    mark = "," if comma else "."
    spelled = (numerals.number(word, "." if numerals.PLAIN.fullmatch(word) else mark) for word in settings.na or ())
    codes = vector(number(value) for value in spelled if value is not None)
    more = ', decimal = ","' * bool(comma and grid and grid.sep) + f", na = {codes}" * (codes != "c()")
    return f"as_number({cells}{more})"
