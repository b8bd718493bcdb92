"""What an expression can see, and the values it can take."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Any, TypeVar

import numpy as np

from modelspec import limits
from modelspec.arrays import Floats, Mask, Rows
from modelspec.data.columns import Column, Labels, Numbers
from modelspec.data.dataset import Dataset
from modelspec.errors import DataError, SpecError, listing, suggest
from modelspec.syntax.nodes import Name, Node, quote
from modelspec.values import frozen

T = TypeVar("T")
DEFAULT_SEED = 1
_CONSTANTS = {"pi": np.pi, "Inf": np.inf}


@frozen
class Basis:
    """Several columns that form one variable, such as poly(x, 3). A suffix ends the name of each."""

    values: Floats
    suffixes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> "Basis":
        return Basis(self.values[rows], self.suffixes)

    def missing(self) -> Mask:
        return np.asarray(np.isnan(self.values).any(axis=1))


Value = Numbers | Labels | Basis


@frozen
class Scope:
    data: Dataset | None = None
    parameters: Mapping[str, Column] = field(default_factory=dict)
    seed: int = DEFAULT_SEED
    kept: Mask | None = None  # the rows that where= keeps
    counts: Floats | None = None  # freq=
    learned: dict[str, Any] | None = None  # what functions took from the data, so that new rows are coded alike
    replay: bool = False  # these are such new rows

    def __reduce__(self) -> tuple[Any, ...]:
        # A frame travels to a worker without the table that it was made from.
        return Scope, (None, self.parameters, self.seed, None, None, self.learned, self.replay)

    def lookup(self, node: Name) -> Column:
        name = node.name
        if self.data is not None and name in self.data:
            if name in self.parameters:
                raise SpecError(f"`{name}` is both a column and a parameter.", "Rename the parameter.", node.span)
            return self.data[name]
        if name in self.parameters:
            return self.parameters[name]
        if name in _CONSTANTS:
            return Numbers(np.array([_CONSTANTS[name]]))
        if self.data is None:
            mend = 'Load a table first, with data "file.csv" or --data.'
            raise SpecError(f"There is no column `{name}`, for there are no data.", mend, node.span)
        if name.upper() in ("TRUE", "FALSE", "NA", "T", "F") and name.upper() not in self.data:
            raise SpecError(f"There is no column `{name}`.", "The constants are TRUE, FALSE and NA.", node.span)
        mend = suggest(name, [*self.data, *self.parameters], "The columns are")
        if name in mend and (spaced := [each for each in self.data if name in each.split()]):
            mend = f"A name with spaces goes in backticks: {quote(spaced[0])}."
        line = node.span.source.text
        if line[node.span.end :].lstrip().startswith("<-"):
            mend = f"A spec is named with =, as in {quote(name)} = y ~ x."
        elif line[: node.span.start].rstrip().endswith(("==", "!=")):
            mend = f'Text goes in quotes: "{name}". {mend}'
        raise SpecError(f"There is no column `{name}`.", mend, node.span)

    def learn(self, node: Node, compute: Callable[[], T]) -> T:
        """What the call at `node` takes from the data: computed once, and remembered for new rows."""
        if self.learned is None:
            return compute()
        if node.label not in self.learned:
            self.learned[node.label] = compute()
        return self.learned[node.label]  # type: ignore[no-any-return]

    def cases(self, values: Floats, kept_only: bool = False) -> Floats:
        """A column's values, one for each case under freq=."""
        if self.data is None or len(values) != self.data.rows:
            return values
        rows = self.kept if kept_only and self.kept is not None else slice(None)
        if self.counts is None:
            return values[rows]
        counts = np.nan_to_num(self.counts[rows]).clip(0)
        limits.ROWS.check(counts.sum())
        return np.repeat(values[rows], counts.astype(np.intp))


def generator(seed: int, *labels: str) -> np.random.Generator:
    """A stream of its own for each seed and labels, so that nothing else that runs can change its draws."""
    digest = hashlib.blake2b("\0".join(labels).encode(errors="replace"), digest_size=16).digest()
    return np.random.default_rng([seed, int.from_bytes(digest)])


def numbers(value: Value, node: Node) -> Floats:
    if isinstance(value, Numbers):
        return value.values
    if isinstance(value, Basis):
        if len(value.suffixes) == 1:
            return value.values[:, 0]
        raise SpecError(f"`{node.label}` has several columns, where one is needed.", "Use it as a term.", node.span)
    examples = listing((repr(level) for level in value.levels), most=3)
    mend = "Compare it with == or %in%; as.numeric() reads text that spells numbers."
    raise DataError(f"`{node.label}` holds labels ({examples}), where numbers are needed.", mend, node.span)


def logical(value: Value, node: Node) -> Floats:
    """A condition as 1, 0 and NaN. Numbers count only if they are 0 or 1: `g == 1 | 2` is a slip, not always true."""
    if isinstance(value, Numbers) and (
        value.kind == "logical" or np.isin(value.values[~value.missing()], (0, 1)).all()
    ):
        return value.values
    mend = 'Write a comparison, such as x > 0, g == "a" or g %in% c(1, 2).'
    raise SpecError(f"`{node.label}` is not TRUE or FALSE.", mend, node.span)


def column(value: Value, node: Node) -> Column:
    return Numbers(numbers(value, node)) if isinstance(value, Basis) else value


def common_length(*values: Value | Floats) -> int:
    """The length that single values are stretched to. Unlike R, no other length is recycled."""
    lengths = sorted({len(value) for value in values} - {1})
    if len(lengths) > 1:
        mend = "To match any of several values, use %in%."
        raise SpecError(f"These have different lengths: {listing(f'{n:,}' for n in lengths)}.", mend)
    return lengths[0] if lengths else 1


V = TypeVar("V", bound=Value)


def stretch(value: V, length: int) -> V:
    return value if len(value) == length else value.take(np.zeros(length, dtype=np.intp))  # type: ignore[return-value]
