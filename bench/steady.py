"""Shows that idle runs, backfills and long-running jobs do not grow costly. Exits 3 on a missed target."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench.figures import show
from bench.soak import served_commits
from bench.steady_state import backfills_then_idle_runs, scheduled_runs
from bench.steady_topic import PARTITIONS, STEP, filled_topic
from tests.harness.broker import Broker
from tests.harness.topic import Topic


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.steady", description=__doc__)
    parser.add_argument("--only", choices=["size", "schedule", "serve"], help="one of the parts")
    parser.add_argument("--records", type=int, default=10_000_000, help="the small count; the large is ten times it")
    parser.add_argument("--repeats", type=int, default=15, help="idle runs to take the median of (default: 15)")
    parser.add_argument(
        "--runs", type=int, default=2000, help="scheduled runs, and a tenth of the served commits (default: 2000)"
    )
    options = parser.parse_args()
    if options.records < STEP or options.records % STEP or options.repeats < 1 or options.runs < 20:
        parser.error(f"--records must be a multiple of {STEP}, --repeats at least 1 and --runs at least 20")
    return options


def main() -> int:
    options = _options()
    figures = []
    with tempfile.TemporaryDirectory(prefix="kafka-import-steady-") as name, Broker(Path(name) / "broker") as broker:
        if options.only in (None, "size"):
            topics = {records: filled_topic(broker, records) for records in (options.records, 10 * options.records)}
            figures += backfills_then_idle_runs(topics, Path(name), options.repeats)
        if options.only in (None, "schedule"):
            figures += scheduled_runs(Topic(broker, "trickle").create(PARTITIONS), Path(name), options.runs)
        if options.only in (None, "serve"):
            figures += served_commits(broker, Path(name), 10 * options.runs)
    return show(figures)


if __name__ == "__main__":
    sys.exit(main())
