"""A table of orders to Kafka as Avro: by EXPORT, by Python and by Spark's sink. Exits 3 on a missed target."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from bench import generate
from bench.datasets import DRAW_MACRO, ORDERS
from bench.figures import Figure, show
from bench.formats import Avro
from bench.race import Contender, race
from bench.to_parquet import spark_command
from tests.harness import paths
from tests.harness.broker import Broker
from tests.harness.measure import Usage, measure
from tests.harness.sql import arguments, literal
from tests.harness.world import World

# All ten million would take Python minutes, so its rate is measured on a part.
_PYTHON_SHARE = 10
_CHECKSUM = "SELECT count(*), sum(hash(each))::VARCHAR FROM ({}) AS each"
# DuckDB keeps the blocks that it has read while there is room, which is no need of the export's.
_CACHE_LIMIT = "SET memory_limit = '32MB'"

_Command = Callable[[World, dict[str, Any]], list[str]]


def _export(world: World, job: dict[str, Any], before: str = "", **more: str) -> list[str]:
    more |= {"EXPORT_NAME": job["topic"]} if more else {}
    statement = world.export("orders", RECORD_VALUE_FORMAT="avro", KEY_COLUMNS="order_id", **more)
    return [str(paths.program()), "run", job["database"], "-c", f"{before}; {statement}"]


def _python(_: World, job: dict[str, Any]) -> list[str]:
    return [sys.executable, str(Path(__file__).parent / "peers" / "python_producer.py"), json.dumps(job)]


def _spark(world: World, job: dict[str, Any]) -> list[str]:
    scratch = Path(tempfile.mkdtemp(dir=world.folder))
    return spark_command("sink", Path(job["database"]).with_suffix(".parquet"), job, scratch)


def _database(folder: Path, records: int) -> Path:
    """With the same rows as Parquet beside it."""
    path = folder / f"orders-{records}.duckdb"
    if not path.exists():
        with duckdb.connect(path) as connection:
            connection.execute(f"SET enable_progress_bar = false; {DRAW_MACRO}")
            connection.execute(f"CREATE TABLE orders AS {replace(ORDERS, records=records).rows}")
            zoned = "SELECT * REPLACE (timezone('UTC', created_at) AS created_at) FROM orders"
            connection.execute(f"COPY ({zoned}) TO {literal(path.with_suffix('.parquet'))}")
    return path


def _run(world: World, command: _Command, records: int) -> Usage:
    topic, schema = world.new_topic(ORDERS.partitions), Avro.schema(ORDERS)
    registered = world.registry.store.register(f"{topic.name}-value", {"schema": json.dumps(schema)})
    job = {"servers": topic.broker.address, "topic": topic.name, "avro_schema": schema, "schema_id": registered["id"]}
    usage = measure(command(world, job | {"records": records, "database": str(_database(world.folder, records))}))

    topic.await_transactions()
    columns = ", ".join(f"{field.name} {field.column_type}" for field in ORDERS.fields)
    source = arguments({**world.source(), "COLUMNS": columns})
    [found] = world.program.run(
        _CHECKSUM.format(f"SELECT * EXCLUDE (kafka_partition, kafka_offset) FROM kafka_import({source})")
    )
    with generate.connect() as connection:
        expected = connection.execute(_CHECKSUM.format(replace(ORDERS, records=records).rows)).fetchone()
    if tuple(found.values()) != expected:
        raise RuntimeError(f"(count, checksum) is {found}, and not {expected}")
    topic.delete()
    return usage


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.publishing", description=__doc__)
    parser.add_argument("--records", type=int, default=ORDERS.records, help="in place of ten million")
    parser.add_argument("--repeats", type=int, default=3, help="runs to take the median of (default: 3)")
    options = parser.parse_args()
    # The tests' servers never compile hot code fully.
    os.environ["_JAVA_OPTIONS"] = "-XX:TieredStopAtLevel=4"
    records, limited = options.records, partial(_export, before=_CACHE_LIMIT)
    runs: dict[str, tuple[_Command, int]] = {
        "export": (_export, records),
        "incremental": (partial(_export, CURSOR_COLUMN="order_id"), records),
        "python": (_python, records // _PYTHON_SHARE),
        "spark": (_spark, records),
        "export, a quarter": (_export, records // 4),
        "limited": (limited, records),
        "limited, a quarter": (limited, records // 4),
    }
    (paths.CACHE / "bench").mkdir(parents=True, exist_ok=True)
    with ExitStack() as servers:
        folder = Path(servers.enter_context(tempfile.TemporaryDirectory(dir=paths.CACHE / "bench")))
        broker = servers.enter_context(Broker(folder / "broker", {"log.segment.delete.delay.ms": "0"}))
        world = World(folder, servers, lambda: broker, lambda: broker)
        contenders = [Contender(name, run[1], partial(_run, world, *run)) for name, run in runs.items()]
        results = race(contenders, options.repeats)
    figures = []
    for name, result in results.items():
        figures += [
            Figure(f"{name}: rows a second", round(result.rate, -3)),
            Figure(f"{name}: peak MiB", round(result.usage.peak_mib)),
        ]
    for peer, most in ("python", 0.2), ("spark", None):
        figures.append(
            Figure(f"export: time for a row against {peer}", results[peer].rate / results["export"].rate, most)
        )
    for name, most in ("export", None), ("limited", 1.2):
        growth = results[name].usage.peak_mib / results[f"{name}, a quarter"].usage.peak_mib
        figures.append(Figure(f"{name}: memory against a quarter of the rows", growth, most))
    return show(figures)


if __name__ == "__main__":
    sys.exit(main())
