"""Exports to Iceberg on MinIO, beside Iceberg's sink for Kafka Connect. Exits 3 on a missed target."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import generate, to_parquet
from bench.contenders import Course
from bench.figures import Figure, show
from bench.peers import iceberg_sink
from bench.race import race
from bench.workloads import WORKLOADS
from tests.harness.broker import Broker
from tests.harness.events import Events
from tests.harness.iceberg.servers import Catalog, Minio
from tests.harness.iceberg.table import IcebergLake
from tests.harness.measure import Usage, measure
from tests.harness.paths import CACHE
from tests.harness.registry import Registry
from tests.harness.world import World

# Upkeep comes once in about this many commits, so each window has its share of it.
_WINDOW = 20

NewLake = Callable[[bool], IcebergLake]


def _export(course: Course, world: World, lake: IcebergLake) -> Usage:
    properties = map("=".join, to_parquet.properties(course).items())
    keys = [f"{name}={value}" for name, value in world.program.environment.items() if name.startswith("AWS_")]
    usage = measure(["env", *keys, str(world.program.executable), "export", lake.name, lake.option, *properties])
    with generate.connect() as connection:
        connection.register("exported", lake.table().scan().to_arrow_batch_reader())
        course.check(connection, "exported")
    lake.disk.delete_dir(lake.root)
    return usage


def large(course: Course, world: World, new_lake: NewLake, repeats: int) -> Iterator[Figure]:
    name = course.workload.name
    contenders = [
        to_parquet.contenders(course)[0],
        course.contender("bucket", partial(lambda: _export(course, world, new_lake(False)))),
        course.contender("catalog", partial(lambda: _export(course, world, new_lake(True)))),
    ]
    # Connect has no converter for Confluent's Avro but Confluent's own, which is not on Maven Central.
    if name == "json":
        contenders.append(course.contender("sink", partial(lambda: iceberg_sink.run(course, new_lake(True)))))
    used = {run.partition("/")[2]: result.usage for run, result in race(contenders, repeats).items()}
    for run, usage in used.items():
        yield Figure(f"{name}, {run}: seconds", usage.wall_seconds)
    for run in "bucket", "catalog":
        yield Figure(
            f"{name}, {run}: against a local export", used[run].wall_seconds / used["export"].wall_seconds, 1.3
        )
    yield Figure(f"{name}, catalog: peak MiB", used["catalog"].peak_mib)
    if "sink" in used:
        yield Figure(
            f"{name}, catalog: against the sink", used["catalog"].wall_seconds / used["sink"].wall_seconds, 0.2
        )


def small(world: World, new_lake: Callable[[], IcebergLake], kind: str, commits: int, repeats: int) -> Iterator[Figure]:
    """An old table and a new one take turns. Each commit is a process of its own, as in a job, with two records."""
    old = new_lake()
    Events(world).write(2 * (commits + repeats * _WINDOW))

    def age(up_to: int) -> int:
        """Gives the most files that the table had."""
        counts = []
        for end in [*range(max(up_to - 2 * _WINDOW, 1), up_to, 4), up_to]:
            old.export("--until-caught-up", MAX_RECORDS_PER_RUN=1, END_AT=f"0:{end},1:{end}")
            counts.append(len(old.files()))
        return max(counts)

    def commit(lake: IcebergLake) -> float:
        started = time.perf_counter()
        assert sum(row["rows_imported"] for row in lake.export(MAX_RECORDS_PER_RUN=1)) == 2
        return 1000 * (time.perf_counter() - started)

    earlier, later, ratios, means = age(commits // 4), age(commits - _WINDOW // 2), [], []
    for _ in range(repeats):
        young = new_lake()
        commit(young)
        times = [(commit(young), commit(old)) for _ in range(_WINDOW)]
        means.append([statistics.mean(each) for each in zip(*times, strict=True)])
        ratios.append(means[-1][1] / means[-1][0])
    for place, which in enumerate(["10th", f"{commits:,}th"]):
        yield Figure(f"{kind}, around the {which} commit: ms", statistics.median(each[place] for each in means))
    yield Figure(f"{kind}, the later against the earlier", statistics.median(ratios), 1.5)
    yield Figure(f"{kind}, most files around commit {commits // 4:,}", earlier)
    yield Figure(f"{kind}, most files around commit {commits:,}", later, round(1.2 * earlier))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.iceberg", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=["avro", "json", "small"], default=["avro", "json", "small"])
    parser.add_argument("--records", type=int, help="in place of ten million")
    parser.add_argument("--commits", type=int, default=1000, help="the age of the old table (default: 1000)")
    parser.add_argument("--repeats", type=int, default=3, help="runs to take the median of (default: 3)")
    options = parser.parse_args()
    # The tests' servers never compile hot code fully.
    os.environ["_JAVA_OPTIONS"] = "-XX:TieredStopAtLevel=4"
    figures: list[Figure] = []
    (CACHE / "bench").mkdir(parents=True, exist_ok=True)
    with ExitStack() as servers:
        folder = Path(servers.enter_context(tempfile.TemporaryDirectory(dir=CACHE / "bench")))
        broker, minio = servers.enter_context(Broker(folder / "broker")), servers.enter_context(Minio(folder))
        catalog = servers.enter_context(Catalog(folder, minio))
        world = World(folder, servers, lambda: broker, lambda: broker)

        def new_lake(in_catalog: bool) -> IcebergLake:
            return IcebergLake(world, None, minio, catalog if in_catalog else None)

        for workload in (each for each in WORKLOADS if each.name in options.only):
            sized = replace(
                workload, dataset=replace(workload.dataset, records=options.records or workload.dataset.records)
            )
            registry = servers.enter_context(Registry())
            workload.messages.register(sized.dataset, registry)
            course = Course(sized, generate.filled_topic(sized, broker, registry), registry, folder)
            figures += large(course, world, new_lake, options.repeats)
        for kind in ["bucket", "catalog"] if "small" in options.only else []:
            figures += small(world, partial(new_lake, kind == "catalog"), kind, options.commits, options.repeats)
    return show(figures)


if __name__ == "__main__":
    sys.exit(main())
