"""Measures applying Debezium's changes: beside appending them, and at two sizes. Exits 3 on a missed target."""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import duckdb

from bench import KEPT_BROKER, MISSED_TARGET
from bench.changes_topics import COLUMNS, PARTITIONS, Changes, register, topic_of_tables
from tests.harness import paths
from tests.harness.broker import Broker
from tests.harness.measure import Usage, measure
from tests.harness.registry import Registry
from tests.harness.sql import import_into

FOLDER = paths.CACHE / "bench-changes"
SMALL_BATCH = 1000
MOST_AGAINST_APPENDING = 3.0
MOST_AGAINST_SMALL_TABLE = 2.0
MOST_MEMORY_OF_TEN_TIMES = 1.3
MOST_IDLE_TIME_OF_TEN_TIMES = 10.0
MEMORY_LIMIT = "512MB"

Figures = dict[str, list[Usage]]


class Bench:
    def __init__(self, broker: Broker, registry: Registry, scratch: Path, repeats: int) -> None:
        self._broker, self._registry, self._scratch, self._repeats = broker, registry, scratch, repeats
        self.figures: Figures = {}

    def _import(self, changes: Sequence[Changes], **more: object) -> str:
        properties = {
            "BOOTSTRAP_SERVERS": self._broker.address,
            "SCHEMA_REGISTRY_URL": self._registry.url,
            "TOPIC_NAME": ",".join(each.topic(self._broker, self._registry).name for each in changes),
            "CREATE_TABLE": "true",
        }
        return import_into("orders", {**properties, **more})

    def _run(self, name: str, database: Path, statement: str) -> None:
        usage = measure([str(paths.program()), "run", str(database), "-c", f"{statement}; CHECKPOINT"])
        print(f"{name}: {usage.wall_seconds:.2f} s", file=sys.stderr)
        self.figures.setdefault(name, []).append(usage)

    def backlog(self, changes: Changes) -> None:
        after = ", ".join(f"value.after.{name}" for name in COLUMNS)
        ways = {
            "append": {"CONSUME_ALL_OFFSETS": "true"},
            "append only the after images": {"CONSUME_ALL_OFFSETS": "true", "RECORD_FIELDS": after},
            "apply": {"CONSUME_ALL_OFFSETS": "true", "CDC_FORMAT": "debezium"},
        }
        database = self._scratch / "backlog.duckdb"
        for _ in range(self._repeats):
            for name, properties in ways.items():
                self._run(name, database, self._import([changes], **properties))
                if name == "apply":
                    _check_replica(database, changes)
                else:
                    _check(database, "SELECT count(*) FROM orders", f"SELECT {len(changes.numbers)}")
                database.unlink()

    def memory(self, name: str, changes: Changes) -> None:
        database = self._scratch / "memory.duckdb"
        statement = self._import([changes], CDC_FORMAT="debezium", CONSUME_ALL_OFFSETS="true")
        for _ in range(self._repeats):
            self._run(name, database, f"SET memory_limit = '{MEMORY_LIMIT}'; {statement}")
            _check_replica(database, changes)
            database.unlink()

    def idle(self, size: str, tables: int) -> None:
        properties = {"BOOTSTRAP_SERVERS": self._broker.address, "CDC_FORMAT": "debezium", "CREATE_TABLE": "true"}
        statement = import_into("SCHEMA s", {**properties, "TOPIC_NAME": topic_of_tables(self._broker, tables).name})
        database = self._scratch / f"{size}-schema.duckdb"
        self._run(f"make {size} schema", database, statement)
        for _ in range(self._repeats):
            self._run(f"idle run on {size} schema", database, statement)
        _check(database, "SELECT count(*) FROM duckdb_tables() WHERE schema_name = 's'", f"SELECT {tables}")

    def small_batches(self, size: str, load: Changes, batches: Changes) -> None:
        """The table is filled by an import, so it has a position for each key."""
        database = self._scratch / f"{size}.duckdb"
        self._run(
            f"fill {size} table", database, self._import([load], CDC_FORMAT="debezium", CONSUME_ALL_OFFSETS="true")
        )
        statement = self._import([load, batches], CDC_FORMAT="debezium", MAX_RECORDS_PER_RUN=SMALL_BATCH // PARTITIONS)
        starts = batches.numbers[::SMALL_BATCH]
        for _ in starts:
            self._run(f"apply to {size} table", database, statement)
        _check_replica(database, Changes(load.keys, range(batches.numbers.stop)))
        for start in starts:
            rows = f"SELECT {', '.join(COLUMNS)} FROM ({Changes(load.keys, range(start, start + SMALL_BATCH)).rows})"
            actions = "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"
            merge = f"MERGE INTO orders USING ({rows}) USING (order_id) {actions}"
            self._run(f"MERGE into {size} table", database, merge)


def _check(database: Path, actual: str, expected: str) -> None:
    with duckdb.connect(database, read_only=True) as connection:
        connection.execute("SET enable_progress_bar = false")
        found, wanted = (connection.execute(query).fetchall() for query in (actual, expected))
    if found != wanted:
        raise RuntimeError(f"{actual} gives {found}, not {wanted}")


def _check_replica(database: Path, changes: Changes) -> None:
    checksum = f"SELECT count(*), sum(hash({', '.join(COLUMNS).replace('created_at', 'epoch_us(created_at)')})) FROM"
    last = f"SELECT max(n) FROM ({changes.rows}) GROUP BY order_id"
    _check(database, f"{checksum} orders", f"{checksum} ({changes.rows}) WHERE n IN ({last})")


def _report(figures: Figures) -> bool:
    def median(name: str, figure: str = "wall_seconds") -> float:
        return float(statistics.median(getattr(usage, figure) for usage in figures[name]))

    print("| Run | Wall s | CPU s | Peak MiB |\n|---|---|---|---|")
    for name in figures:
        print(f"| {name} | {median(name):.2f} | {median(name, 'cpu_seconds'):.2f} | {median(name, 'peak_mib'):.0f} |")
    print("\n| Run | Against | Of | Ratio | Target | Result |\n|---|---|---|---|---|---|")
    is_met = True
    for name, other, figure, most in [
        ("apply", "append", "wall_seconds", MOST_AGAINST_APPENDING),
        ("apply", "append only the after images", "wall_seconds", None),
        ("apply to large table", "apply to small table", "wall_seconds", MOST_AGAINST_SMALL_TABLE),
        ("MERGE into large table", "MERGE into small table", "wall_seconds", None),
        ("ten changes to each key", "one change to each key", "peak_mib", MOST_MEMORY_OF_TEN_TIMES),
        # DuckDB keeps the blocks that it writes, until it reaches its limit.
        ("one change to ten times the keys", "one change to each key", "peak_mib", None),
        ("idle run on large schema", "idle run on small schema", "wall_seconds", MOST_IDLE_TIME_OF_TEN_TIMES),
    ]:
        ratio = median(name, figure) / median(other, figure)
        verdict = f"<= {most} | {'met' if ratio <= most else 'MISSED'}" if most else "|"
        print(f"| {name} | {other} | {figure} | {ratio:.2f} | {verdict} |")
        is_met &= not most or ratio <= most
    return is_met


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.changes", description=__doc__, epilog=f"Data: {FOLDER}")
    parser.add_argument("--thousands", type=int, default=1000, help="of keys in the small table (default: 1000)")
    parser.add_argument("--repeats", type=int, default=3, help="runs to take the median of (default: 3)")
    parser.add_argument("--generate-only", action="store_true", help="make the data, and measure nothing")
    options = parser.parse_args(arguments)
    keys, later = options.thousands * 1000, SMALL_BATCH * (2 * options.repeats + 1)
    backlog, large = Changes(keys, range(2 * keys)), Changes(10 * keys, range(10 * keys))
    tables = max(1, options.thousands // 5)
    in_limited_memory = {
        "one change to each key": Changes(keys, range(keys)),
        "ten changes to each key": Changes(keys, range(10 * keys)),
        "one change to ten times the keys": large,
    }
    batches = [Changes(load.keys, range(load.numbers.stop, load.numbers.stop + later)) for load in (backlog, large)]
    with (
        Broker(FOLDER / "broker", KEPT_BROKER) as broker,
        Registry() as registry,
        tempfile.TemporaryDirectory(dir=FOLDER) as scratch,
        ExitStack() as cleanup,
    ):
        # After a kill, its next start would have to wait and recover the logs.
        cleanup.callback(broker.stop)
        register(registry)
        for changes in (backlog, *in_limited_memory.values(), *batches):
            changes.topic(broker, registry)
        bench = Bench(broker, registry, Path(scratch), options.repeats)
        if not options.generate_only:
            bench.backlog(backlog)
            for name, changes in in_limited_memory.items():
                bench.memory(name, changes)
            bench.idle("small", tables)
            bench.idle("large", 10 * tables)
            bench.small_batches("small", backlog, batches[0])
            bench.small_batches("large", large, batches[1])
    if options.generate_only:
        return 0
    print(f"{2 * keys:,} changes to {keys:,} keys; then {SMALL_BATCH:,} to tables of {keys:,} and {10 * keys:,} rows.")
    print(f"Changes to each of {keys:,} keys, under a memory_limit of {MEMORY_LIMIT}.")
    print(f"Schemas of {tables:,} and {10 * tables:,} tables.")
    print(f"{os.cpu_count()} cores, shared with the broker; medians.\n")
    return 0 if _report(bench.figures) else MISSED_TARGET


if __name__ == "__main__":
    sys.exit(main())
