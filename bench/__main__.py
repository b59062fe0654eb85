"""Times imports from real Kafka beside DuckDB loading the same rows from local files. Exits 1 on a missed target."""

import argparse
import fcntl
import os
import sys
from dataclasses import replace

from bench import generate
from bench.race import compare, race
from bench.report import report
from bench.workloads import WORKLOADS, Workload
from tests.harness.paths import CACHE
from tests.harness.registry import Registry
from tests.harness.secured.sasl_ssl import SaslSslBroker

FOLDER = CACHE / "bench"


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _options() -> argparse.Namespace:
    epilog = f"The generated data is kept in {FOLDER}; delete that folder to free the space."
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__, epilog=epilog)
    names = [workload.name for workload in WORKLOADS]
    parser.add_argument("--records", type=_positive, help="in place of each workload's own count")
    parser.add_argument("--repeats", type=_positive, default=3, help="runs to take the median of (default: 3)")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="workloads to run (default: all)")
    parser.add_argument("--generate-only", action="store_true", help="make the data, and measure nothing")
    return parser.parse_args()


def _resized(workload: Workload, records: int | None) -> Workload:
    return replace(workload, dataset=replace(workload.dataset, records=records or workload.dataset.records))


def main() -> int:
    options = _options()
    workloads = [_resized(workload, options.records) for workload in WORKLOADS if workload.name in options.only]
    # The tests' broker never compiles hot code fully, which makes its TLS several times slower than a real one's.
    os.environ["_JAVA_OPTIONS"] = "-XX:TieredStopAtLevel=4"
    outcomes = []
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit(f"Another benchmark is using {FOLDER}.")
        with SaslSslBroker(FOLDER / "broker") as broker:
            os.environ.update(broker.environment)
            for workload in workloads:
                with Registry() as registry:
                    workload.messages.register(workload.dataset, registry)
                    file = generate.local_file(workload.dataset, workload.baseline, FOLDER)
                    topic = generate.filled_topic(workload, broker, registry)
                    if not options.generate_only:
                        outcomes.append(race(workload, topic, registry.url, file, options.repeats))
            broker.stop()
    if outcomes:
        print(f"{os.cpu_count()} cores, shared with the broker; medians of {options.repeats}.\n\n{report(outcomes)}")
    met = [outcome.meets_targets for outcome in outcomes] + [each.meets_targets for each in compare(outcomes)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
