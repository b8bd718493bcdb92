"""Run a method again on many samples, laid out as the strata of one frame."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Ints
from modelspec.data.columns import Numbers
from modelspec.design.frame import Frame, Kind, Variable
from modelspec.errors import DataError
from modelspec.methods.declare import Method
from modelspec.methods.findings import Findings
from modelspec.methods.models.model import Model
from modelspec.methods.shapes import Regression
from modelspec.planner.absent import blank_inestimable
from modelspec.results.blocks import VOCABULARY, Strata, Table
from modelspec.values import frozen

Reader = Callable[[Findings, int], Floats]  # from the findings of so many samples, a row of numbers for each


def as_strata(frame: Frame, rows: Ints, lengths: Ints | None = None) -> Frame:
    """A stratum for each sample of the frame's rows: `rows` is (samples, n), or flat with each sample's length."""
    lengths = np.full(len(rows), rows.shape[1]) if lengths is None else lengths
    samples = np.arange(len(lengths))
    strata = Strata(("sample",), (samples.astype(str).tolist(),), samples[:, None])
    return replace(frame.pooled().take(rows.ravel()), strata=strata, stratum=np.repeat(samples, lengths))


def with_values(variable: Variable | None, values: Floats) -> Variable:
    assert variable
    return Variable(variable.node, Kind.NUMERIC, Numbers(values.ravel()))


def with_response(frame: Frame, y: Floats) -> Frame:
    """A stratum for each row of y (samples, n), all with the frame's other variables."""
    copies = as_strata(frame, np.broadcast_to(np.arange(frame.size), y.shape))
    return replace(copies, response=with_values(frame.response, y))


def terms_of(table: Table) -> list[str]:
    return np.atleast_2d(np.asarray(table.columns.get("term", [""]), dtype=object))[0].tolist()  # type: ignore[no-any-return]


def column(table: Table | None, name: str, terms: Sequence[str], samples: int = 1) -> Floats:
    """(samples, terms), with NaN for whatever the table lacks."""
    if table is None or name not in table.columns:
        return np.full((samples, len(terms)), np.nan)
    present = terms_of(table)
    values = np.broadcast_to(np.asarray(table.columns[name], dtype=float), (samples, len(present)))
    return aligned(values, present, terms)


def aligned(values: Floats, present: Sequence[str], terms: Sequence[str]) -> Floats:
    """From a value for each term `present`, along the last axis, to one for each of `terms`; NaN for the others."""
    if present == terms:
        return values
    places = {term: place for place, term in enumerate(present)}
    padded = np.concatenate([values, np.full((*values.shape[:-1], 1), np.nan)], axis=-1)
    return padded[..., [places.get(term, -1) for term in terms]]


def revised(findings: Findings, table: Table, columns: Mapping[str, Any]) -> Findings:
    """With new columns in one of its tables; None takes a column out."""
    merged = {**table.columns, **columns}
    names = [*(name for name in VOCABULARY if name in merged), *merged]
    kept = {name: merged[name] for name in names if merged[name] is not None}
    lines = tuple(line for line in table.lines if not any(f"{{{name}}}" in line for name in merged.keys() - kept))
    new = replace(table, columns=kept, lines=lines)
    return replace(findings, tables=[new if each.name == table.name else each for each in findings.tables])


@frozen
class Trial:
    """A method as the spec set it up, one stratum's rows, and what it found there."""

    method: Method
    arguments: Mapping[str, Any]
    frame: Frame
    findings: Findings
    random: Callable[[str], np.random.Generator]  # a stream for each purpose

    @property
    def model(self) -> Model | None:
        """The fitted model, where the estimates are its coefficients."""
        return self.findings.model if issubclass(self.method.shape, Regression) else None

    def seed(self, purpose: str) -> int:
        return int(self.random(purpose).integers(2**63))

    def on(self, frame: Frame) -> "Trial":
        return replace(self, frame=frame, findings=self._run(frame))

    def again(self, samples: Frame, read: Reader) -> Floats:
        """What `read` takes from each stratum of `samples`; NaN where the method cannot fit one."""
        if self.method.shape.stacked and samples.width > 1:
            try:
                findings = self._run(samples)
            except DataError:
                pass  # one sample has spoilt the batch: the loop below finds which
            else:
                values = np.array(read(findings, samples.width))
                for refusal in findings.refusals:
                    values[refusal.where] = np.nan
                return values
        return np.concatenate([self._one(sample, read) for sample in samples.split()])

    def _one(self, sample: Frame, read: Reader) -> Floats:
        try:
            return read(self._run(sample), 1)
        except DataError:
            return read(Findings(()), 1)

    def _run(self, frame: Frame) -> Findings:
        findings = self.method.run(frame, self.arguments, partial(self.random, "again"))
        return blank_inestimable(findings, frame, self.frame) if issubclass(self.method.shape, Regression) else findings
