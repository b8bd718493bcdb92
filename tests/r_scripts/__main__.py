"""python -m tests.r_scripts [PATTERN] runs the scripts whose spec or setup matches a regular expression."""

import re
import sys
import tempfile
from pathlib import Path

from modelspec.methods.registry import methods
from modelspec.verbs.r_code.recipes import WITHOUT_R
from tests.r_scripts import cases, compare


def main(pattern=""):
    if compare.RSCRIPT is None:
        print("Skipped: there is no Rscript. Put it on PATH, or name it in RSCRIPT.")
        return 0
    with tempfile.TemporaryDirectory() as folder:
        chosen = [case for case in cases.every(Path(folder)) if re.search(pattern, str(case))]
        outcomes = compare.check(chosen, Path(folder))
    for each in outcomes:
        if each.faults or each.skipped:
            print("SKIPPED" if each.skipped else "FAILED", each.method, each.case.spec, f"({each.case.setup[:30]!r})")
            print(*(f"    {line}" for line in each.faults or [each.skipped]), sep="\n")
    ran = [each for each in outcomes if not each.skipped]
    agreed = {each.method for each in ran if each.numbers} - {each.method for each in ran if each.faults}
    print(
        f"{len(ran)} scripts ran, {sum(bool(each.faults) for each in ran)} failed, {len(outcomes) - len(ran)} skipped."
    )
    print(f"{sum(each.numbers for each in ran):,} numbers compared. {len(agreed)} of {len(methods())} methods agree.")
    unchecked = set() if pattern else methods().keys() - agreed - WITHOUT_R.keys()
    if unchecked:
        print("Not confirmed:", *sorted(unchecked))
    return int(bool(unchecked) or any(each.faults for each in ran))


sys.exit(main(*sys.argv[1:]))
