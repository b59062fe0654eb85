"""Times imports from real Kafka beside DuckDB's own loads and other products. Exits 3 on a missed target."""

import argparse
import fcntl
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from bench import MISSED_TARGET, generate, peers, to_parquet
from bench.chart import chart
from bench.contenders import Course, filtered_insert, imports_and_loads, made_table, scans
from bench.distance import FarCluster, far_cluster
from bench.race import Contender, race
from bench.report import report
from bench.targets import compare
from bench.workloads import WORKLOADS
from tests.harness.paths import CACHE
from tests.harness.registry import Registry

FOLDER = CACHE / "bench"


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _options() -> argparse.Namespace:
    epilog = f"The generated data is kept in {FOLDER}; delete that folder to free the space."
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__, epilog=epilog)
    parser.add_argument("--records", type=_positive, help="in place of each workload's own count")
    parser.add_argument("--repeats", type=_positive, default=3, help="runs to take the median of (default: 3)")
    parser.add_argument("--only", nargs="+", default=["*"], help="runs, such as avro, avro/file or 'avro/*'")
    parser.add_argument("--generate-only", action="store_true", help="make the data, and measure nothing")
    parser.add_argument("--chart", type=Path, help="write the README's chart to this SVG file")
    return parser.parse_args()


def _contenders(options: argparse.Namespace, cluster: FarCluster, servers: ExitStack) -> Iterator[Contender]:
    # What else runs on a workload's topic, besides its import.
    extras: dict[str, list[Callable[[Course], list[Contender]]]] = {
        "avro": [made_table, filtered_insert, scans, cluster.contenders, peers.contenders, to_parquet.contenders],
        "json": [made_table, to_parquet.contenders],
    }
    for workload in WORKLOADS:
        if any(fnmatchcase(workload.name, pattern.split("/")[0]) for pattern in options.only):
            dataset = replace(workload.dataset, records=options.records or workload.dataset.records)
            sized, registry = replace(workload, dataset=dataset), servers.enter_context(Registry())
            workload.messages.register(dataset, registry)
            course = Course(sized, generate.filled_topic(sized, cluster.broker, registry), registry, FOLDER)
            for make in [imports_and_loads, *extras.get(workload.name, [])]:
                yield from make(course)


def main() -> int:
    options = _options()
    # The tests' broker never compiles hot code fully, which makes its TLS several times slower than a real one's.
    os.environ["_JAVA_OPTIONS"] = "-XX:TieredStopAtLevel=4"
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / "lock").open("w") as lock, ExitStack() as servers:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit(f"Another benchmark is using {FOLDER}.")
        cluster = servers.enter_context(far_cluster(FOLDER / "broker"))
        os.environ.update(cluster.environment)
        everyone = _contenders(options, cluster, servers)
        chosen = [each for each in everyone if any(fnmatchcase(each.name, pattern) for pattern in options.only)]
        if not chosen:
            sys.exit("--only names no run.")
        results = {} if options.generate_only else race(chosen, options.repeats)
    if results:
        print(f"{os.cpu_count()} cores, shared with the broker; medians of {options.repeats}.\n\n{report(results)}")
    if options.chart:
        options.chart.write_text(chart(results))
    return 0 if all(each.is_met for each in compare(results)) else MISSED_TARGET


if __name__ == "__main__":
    sys.exit(main())
