"""Imports under injected faults, and checks that nothing is lost or repeated. Exits 1 if anything is."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.chaos.cluster import Cluster
from tests.chaos.trial import Verdict, fetch_client, run_trial


def _describe(title: str, verdict: Verdict) -> str:
    counts = {"faults": verdict.faults, "imports": verdict.endings, "records": verdict.records}
    lines = [f"{title}: {verdict.faults.total()} faults, {len(verdict.problems)} problems"]
    lines += [
        f"  {name}: " + ", ".join(f"{count} {what.replace('_', ' ')}" for what, count in sorted(counted.items()))
        for name, counted in counts.items()
    ]
    return "\n".join(lines + [f"  PROBLEM: {problem}" for problem in verdict.problems])


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[1, 2, 3, 4], help="of plain runs (default: 1 to 4)")
    parser.add_argument("--served-seeds", type=int, nargs="*", default=[5, 6], help="of a server (default: 5 and 6)")
    parser.add_argument("--faults", type=int, default=130, help="for each seed (default: 130)")
    options = parser.parse_args()
    total = Verdict()
    trials = [(seed, False) for seed in options.seeds] + [(seed, True) for seed in options.served_seeds]
    for seed, is_served in trials:
        folder = Path(tempfile.mkdtemp(prefix=f"kafka-import-chaos-{seed}-"))
        print(f"seed {seed}: logs and data are in {folder}, and stay there if it fails", file=sys.stderr)
        with Cluster(folder) as cluster:
            verdict = run_trial(
                cluster, folder, seed, options.faults, lambda line: print(line, file=sys.stderr), is_served
            )
        print(_describe(f"Seed {seed}{', served' * is_served}, FETCH_CLIENT {fetch_client(seed)}", verdict), flush=True)
        if not verdict.problems:
            shutil.rmtree(folder)
        total.faults += verdict.faults
        total.endings += verdict.endings
        total.records += verdict.records
        total.problems += verdict.problems
    if len(trials) > 1:
        print(_describe("In all", total))
    return 1 if total.problems else 0


if __name__ == "__main__":
    sys.exit(main())
