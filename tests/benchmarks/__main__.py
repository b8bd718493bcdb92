"""Print a Markdown table of ratios, the worst against its target first.

Words on the command line choose the jobs whose names hold any of them. The jobs that come in each size run on data
with ties and missing values under --rough, and on skewed data under --skewed. Their peers give no side tables, so ours
are read only with --finished; in every other job they always are.
"""

import math
import pkgutil
import sys
import warnings
from importlib import import_module
from pathlib import Path

from tests.benchmarks.harness import JOBS, SWEPT, roughened, skewed, time_ours, time_peer


def run(name, race, target, finished):
    """The ratio over its target, and the row of the table."""
    ms, answer = time_ours(race, finished or name not in SWEPT)
    peers = {peer: timed for peer, work in race.peers.items() if (timed := time_peer(work, race.data))}
    if not peers:
        return math.inf, f"| {name} | {ms:,.3f} | none installed | | | {target:g}x | |"
    best = min(peers, key=lambda peer: peers[peer][0])
    ratio = peers[best][0] / ms
    remarks = ["missed"] * (ratio < target) + [f"{peer} not installed" for peer in race.peers if peer not in peers]
    for peer, (_, value) in peers.items():
        if not math.isclose(value, answer, rel_tol=race.tolerance):
            remarks.append(f"{peer} gives {value:.6g}, not {answer:.6g}")
    times = f"{ms:,.3f} | {best} | {peers[best][0]:,.3f}"
    return ratio / target, f"| {name} | {times} | {ratio:.2f}x | {target:g}x | {'; '.join(remarks)} |"


def main(words):
    warnings.simplefilter("ignore")
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.name != "__main__":
            import_module(f"tests.benchmarks.{module.name}")
    flags, words = {word for word in words if word[:2] == "--"}, [word.lower() for word in words if word[:2] != "--"]
    alter, rows = roughened if "--rough" in flags else skewed if "--skewed" in flags else lambda race: race, []
    for name in SWEPT if flags else JOBS:
        if not words or any(word in name.lower() for word in words):
            target, make = JOBS[name]
            rows.append(run(name, alter(make()), target, "--finished" in flags))
            print(rows[-1][1], file=sys.stderr)
    print("| job | modelspec, ms | fastest peer | its ms | ratio | target | |\n|---|--:|---|--:|--:|--:|---|")
    print(*(row for _, row in sorted(rows)), sep="\n")


main(sys.argv[1:])
