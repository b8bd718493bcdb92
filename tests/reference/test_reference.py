"""Specs beside the numbers that R gives for them. README.md in this folder has the format."""

import json
import math
from pathlib import Path

import pytest

import modelspec

HERE = Path(__file__).parent
CASES = [
    pytest.param(case, id=f"{file.stem}/{case['name']}")
    for file in sorted((HERE / "cases").glob("*.json"))
    for case in json.loads(file.read_text(encoding="utf-8"))
]


def close(ours, theirs, tolerance):
    if not isinstance(ours, int | float) or not isinstance(theirs, int | float | list):
        return ours == theirs
    if isinstance(theirs, list):
        return theirs[0] <= ours <= theirs[1]
    return math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=0 if theirs else 1e-10)


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_the_reference(case):
    data = HERE / "data" / case["data"] if case.get("data") else None
    if "refuse" in case:
        with pytest.raises(modelspec.Error) as refusal:
            modelspec.run(case["spec"], data)
        assert [word for word in case["refuse"] if word.lower() not in str(refusal.value).lower()] == []
        return

    assert case.keys() & {"rows", "values", "notes"}, "a case must expect something"
    found, tolerance = modelspec.run(case["spec"], data).to_dict(), case.get("tolerance", 1e-6)
    rows = [row for table in found["tables"].values() for row in table]
    for count in case.keys() & {"n", "dropped"}:
        assert found[count] == case[count]
    for wanted in case.get("rows", []):
        misses = [{k: row.get(k) for k, v in wanted.items() if not close(row.get(k), v, tolerance)} for row in rows]
        assert min(misses, key=len) == {}, wanted
    for name, wanted in case.get("values", {}).items():
        assert any(close(cell, wanted, tolerance) for row in rows for cell in row.values()), name
    for word in case.get("notes", []):
        assert word.lower() in " ".join(found["notes"]).lower()
