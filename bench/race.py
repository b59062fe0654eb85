"""Runs a workload's import and its file load in turn, and checks that they leave the same rows."""

import math
import statistics
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from bench.workloads import COMPARISONS, Comparison, Workload
from tests.harness import paths
from tests.harness.measure import Usage, measure
from tests.harness.secured.sasl_ssl import SaslSslBroker
from tests.harness.sql import import_into
from tests.harness.topic import Topic


@dataclass(frozen=True)
class Outcome:
    workload: Workload
    imported: Usage
    loaded: Usage

    @property
    def time_ratio(self) -> float:
        return self.imported.wall_seconds / self.loaded.wall_seconds

    @property
    def extra_mib(self) -> float:
        return self.imported.peak_mib - self.loaded.peak_mib

    @property
    def meets_targets(self) -> bool:
        most_time = self.workload.max_time_ratio or math.inf
        return self.time_ratio <= most_time and self.extra_mib <= self.workload.max_extra_mib


@dataclass(frozen=True)
class Compared:
    comparison: Comparison
    time_ratio: float
    memory_ratio: float

    @property
    def meets_targets(self) -> bool:
        most_memory = self.comparison.max_memory_ratio or math.inf
        return self.time_ratio <= (self.comparison.max_time_ratio or math.inf) and self.memory_ratio <= most_memory


def compare(outcomes: Sequence[Outcome]) -> list[Compared]:
    """Each comparison of which both workloads were run."""
    used = {outcome.workload.name: outcome.imported for outcome in outcomes}
    return [
        Compared(each, one.wall_seconds / other.wall_seconds, one.peak_mib / other.peak_mib)
        for each in COMPARISONS
        if (one := used.get(each.workload)) and (other := used.get(each.against))
    ]


def race(workload: Workload, topic: Topic, registry_url: str, file: Path, repeats: int) -> Outcome:
    dataset = workload.dataset
    load = (
        "SET preserve_insertion_order = false; "
        f"INSERT INTO {dataset.name} SELECT *, {dataset.position} FROM {workload.baseline.reader(dataset, file)} "
        f"WHERE NOT {workload.is_bad}"
    )
    properties = {
        "BOOTSTRAP_SERVERS": topic.broker.address,
        "SCHEMA_REGISTRY_URL": registry_url,
        "TOPIC_NAME": topic.name,
        "RECORD_VALUE_FORMAT": workload.messages.name,
        "CONSUME_ALL_OFFSETS": "true",
    }
    if workload.bad_every:
        properties["REJECT_LIMIT"] = "unlimited"
    if workload.is_secured:
        del properties["BOOTSTRAP_SERVERS"]
        properties["CONNECTION_NAME"] = SaslSslBroker.CONNECTION_NAME
    loads, imports = [], []
    for repeat in range(1, repeats + 1):
        loaded, expected = _fill_fresh_database(workload, load, file.parent)
        imported, actual = _fill_fresh_database(workload, import_into(dataset.name, properties), file.parent)
        if actual != expected or actual[0] != dataset.records - workload.bad_records:
            raise RuntimeError(f"{workload.name}: (count, checksum) is {actual} from Kafka, {expected} from the file")
        times = f"import {imported.wall_seconds:.2f} s, file {loaded.wall_seconds:.2f} s"
        print(f"{workload.name} {repeat}/{repeats}: {times}", file=sys.stderr)
        loads.append(loaded)
        imports.append(imported)
    return Outcome(workload, _median(imports), _median(loads))


def _fill_fresh_database(workload: Workload, statement: str, folder: Path) -> tuple[Usage, tuple[int, int]]:
    """What the statement used, and the count and checksum of the rows it left."""
    # Beside the data, because the system's temporary folder may be in memory.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        database = Path(scratch) / "bench.duckdb"
        script = f"{workload.dataset.create_table}; {statement}; CHECKPOINT"
        usage = measure([str(paths.program()), "run", str(database), "-c", script])
        with duckdb.connect(database, read_only=True) as connection:
            connection.execute("SET enable_progress_bar = false")
            [(count, checksum)] = connection.execute(
                f"SELECT count(*), sum(hash(each)) FROM {workload.dataset.name} AS each"
            ).fetchall()
    return usage, (count, checksum)


def _median(runs: list[Usage]) -> Usage:
    return Usage(
        statistics.median(run.wall_seconds for run in runs),
        statistics.median(run.cpu_seconds for run in runs),
        statistics.median(run.peak_mib for run in runs),
    )
