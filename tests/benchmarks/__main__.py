"""Print a Markdown table of ratios. Words on the command line choose the jobs whose names hold any of them."""

import math
import pkgutil
import sys
import warnings
from importlib import import_module
from pathlib import Path

from tests.benchmarks.harness import JOBS, time_ours, time_peer


def main(words):
    warnings.simplefilter("ignore")
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.name != "__main__":
            import_module(f"tests.benchmarks.{module.name}")
    print("| job | modelspec, ms | fastest peer | its ms | ratio | target | |\n|---|--:|---|--:|--:|--:|---|")
    for name, (target, make) in JOBS.items():
        if words and not any(word.lower() in name.lower() for word in words):
            continue
        race = make()
        ms, answer = time_ours(race)
        peers = {peer: timed for peer, work in race.peers.items() if (timed := time_peer(work, race.data))}
        if not peers:
            print(f"| {name} | {ms:,.2f} | none installed | | | {target:g}x | |", flush=True)
            continue
        best = min(peers, key=lambda peer: peers[peer][0])
        ratio = peers[best][0] / ms
        remarks = ["missed"] * (ratio < target) + [f"{peer} not installed" for peer in race.peers if peer not in peers]
        for peer, (_, value) in peers.items():
            if not math.isclose(value, answer, rel_tol=race.tolerance):
                remarks.append(f"{peer} gives {value:.6g}, not {answer:.6g}")
        cells = [
            name,
            f"{ms:,.2f}",
            best,
            f"{peers[best][0]:,.2f}",
            f"{ratio:.1f}x",
            f"{target:g}x",
            "; ".join(remarks),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


main(sys.argv[1:])
