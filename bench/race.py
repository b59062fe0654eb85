"""Runs a workload's import and its file load in turn, and checks that they leave the same rows."""

import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import duckdb

from bench.workloads import Workload
from tests.harness import paths
from tests.harness.measure import Usage, measure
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
        return self.time_ratio <= self.workload.max_time_ratio and self.extra_mib <= self.workload.max_extra_mib


def race(workload: Workload, topic: Topic, registry_url: str, file: Path, repeats: int) -> Outcome:
    dataset = workload.dataset
    load = (
        "SET preserve_insertion_order = false; "
        f"INSERT INTO {dataset.name} SELECT *, {dataset.position} FROM {workload.baseline.reader(dataset, file)}"
    )
    properties = {
        "BOOTSTRAP_SERVERS": topic.broker.address,
        "SCHEMA_REGISTRY_URL": registry_url,
        "TOPIC_NAME": topic.name,
        "RECORD_VALUE_FORMAT": workload.messages.name,
        "CONSUME_ALL_OFFSETS": "true",
    }
    loads, imports = [], []
    for repeat in range(1, repeats + 1):
        loaded, expected = _fill_fresh_database(workload, load, file.parent)
        imported, actual = _fill_fresh_database(workload, import_into(dataset.name, properties), file.parent)
        if actual != expected or actual[0] != dataset.records:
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
