"""How soon a reader of `serve` sees a record, and what idle followers cost. Exits 3 on a missed target."""

import argparse
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import duckdb
import pyarrow  # type: ignore[import-untyped]
from confluent_kafka import Producer

from bench.figures import Figure, show
from bench.steady_state import json_import
from tests.harness.broker import Broker
from tests.harness.clients import Program
from tests.harness.ports import ClosedPort
from tests.harness.server import Server
from tests.harness.sql import OFFSET_COLUMNS, import_into
from tests.harness.topic import Topic
from tests.harness.waiting import wait_until

_PARTITIONS = 4
_COLUMNS = f"n BIGINT, sent_at BIGINT, sku VARCHAR, price DECIMAL(12, 2), {OFFSET_COLUMNS}"
_WARM_UP_SECONDS = 3
_POLL_SECONDS = 0.02
_IDLE_TABLES = 50
# An idle follower still runs this often.
_IDLE_RUN_SECONDS = 600
_NUMBERS = count()


def _write(settings: dict[str, Any], topic: str, rate: int, seconds: float) -> int:
    """At random moments, with the client's default batching. Each record says when it was handed to the client."""
    producer, chance, written = Producer({**settings, "queue.buffering.max.messages": 0}), random.Random(1), 0
    producer.list_topics(topic)
    burst = max(1, rate // 500)
    due = started = time.monotonic()
    while due < started + seconds:
        time.sleep(max(0.0, due - time.monotonic()))
        value = b'{"n":%%d,"sent_at":%d,"sku":"SKU-%%d","price":12.5}' % (time.time_ns() // 1000)
        for n in range(written, written + burst):
            producer.produce(topic, value % (n, n % 50_000), partition=n % _PARTITIONS)
        producer.poll(0)
        written, due = written + burst, due + chance.expovariate(rate / burst)
    producer.flush()
    return written


def _server(folder: Path, topics: list[Topic], dead_broker: str | None) -> Server:
    server = Server(Program(folder / f"live-{next(_NUMBERS)}" / "live.duckdb"))
    server.folder.mkdir()
    for number, topic in enumerate(topics):
        server.add(
            f"t{number}",
            f"CREATE TABLE IF NOT EXISTS t{number} ({_COLUMNS}); {json_import(topic, f't{number}')}",
            follow=True,
        )
    if dead_broker:
        source = {"BOOTSTRAP_SERVERS": dead_broker, "TOPIC_NAME": "gone", "RECORD_VALUE_FORMAT": "json"}
        server.add("dead", f"CREATE TABLE IF NOT EXISTS dead ({_COLUMNS}); {import_into('dead', source)}", follow=True)
    return server


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def delays(broker: Broker, folder: Path, rate: int, seconds: float, dead_broker: str | None) -> Iterator[Figure]:
    """From the producer's call until the answer of the first query that has the record."""
    topic = Topic(broker, f"live-{next(_NUMBERS)}").create(_PARTITIONS)
    server, reached = _server(folder, [topic], dead_broker), dict.fromkeys(range(_PARTITIONS), -1)
    sightings: list[dict[str, int]] = []
    with server.running(), server.reader() as reader, ProcessPoolExecutor(1, get_context("spawn")) as processes:
        server.await_rows("SELECT count(*) FROM t0", [(0,)])
        writer = processes.submit(_write, broker.client_settings(), topic.name, rate, _WARM_UP_SECONDS + seconds)

        def has_seen_all() -> bool:
            newest = "SELECT kafka_partition, max(kafka_offset) FROM t0 WHERE kafka_offset > %s GROUP BY ALL"
            found, now = reader.execute(newest, [min(reached.values())]).fetchall(), time.time_ns() // 1000
            sightings.extend(
                {"part": part, "last": last, "seen_at": now} for part, last in found if last > reached[part]
            )
            reached.update(found)
            return writer.done() and sum(reached.values()) + _PARTITIONS == writer.result()

        while not (writer.done() or has_seen_all()):
            time.sleep(_POLL_SECONDS)
        wait_until(has_seen_all, "the last records")
    with duckdb.connect(server.program.database, read_only=True) as connection:
        connection.register("sightings", pyarrow.Table.from_pylist(sightings))
        [(rows, different)] = connection.execute("SELECT count(*), count(DISTINCT n) FROM t0").fetchall()
        [(measured, (median, late))] = connection.execute(f"""
            SELECT count(*), quantile_disc((seen_at - sent_at) / 1000, [0.5, 0.95])
            FROM t0 ASOF JOIN sightings ON kafka_partition = part AND kafka_offset <= "last"
            WHERE sent_at > (SELECT min(sent_at) + {_WARM_UP_SECONDS * 10**6} FROM t0)""").fetchall()
    if (rows, different) != (writer.result(),) * 2:
        raise RuntimeError(f"{writer.result()} records became {rows} rows, of which {different} differ")
    what = f"{rate:,} records a second{', beside a dead broker' if dead_broker else ''}"
    yield Figure(f"{what}: rate reached", round(measured / seconds))
    yield Figure(f"{what}: median ms until visible", median)
    yield Figure(f"{what}: 95% visible within ms", late, 250)


def idle_cost(folder: Path, topics: list[Topic], seconds: float, dead_broker: str | None) -> Figure:
    """It adds the share of the runs that idle followers make now and then, which a command prompts here."""
    server, names = _server(folder, topics, dead_broker), [f"t{number}" for number in range(len(topics))]

    def runs() -> list[int]:
        return [server.job(name)["runs"] for name in names]

    with server.running() as process:
        server.await_first_runs(*names)
        time.sleep(_WARM_UP_SECONDS)
        before, started = runs(), _cpu_seconds(process.pid)
        time.sleep(seconds)
        waited = _cpu_seconds(process.pid)
        server.program.run("SELECT 1")
        wait_until(lambda: all(now > then for now, then in zip(runs(), before, strict=True)), "each job to run")
        share = (waited - started) / seconds + (_cpu_seconds(process.pid) - waited) / _IDLE_RUN_SECONDS
    if failures := sum(server.job(name)["failed_runs"] for name in names):
        raise RuntimeError(f"{failures} runs failed: {server.log}")
    return Figure(
        f"{len(topics)} idle tables{', beside a dead broker' if dead_broker else ''}: % of a core", 100 * share, 3
    )


def duckdbs_commit(folder: Path, rows: int) -> Figure:
    with duckdb.connect(folder / f"own-{rows}.duckdb") as connection:
        connection.execute(f"CREATE TABLE t ({_COLUMNS})")

        def milliseconds() -> float:
            started = time.perf_counter()
            connection.execute(
                f"INSERT INTO t SELECT n, n, 'SKU-' || n, 12.5, n % 4, n FROM range({rows}) AS numbers(n)"
            )
            return 1000 * (time.perf_counter() - started)

        return Figure(
            f"DuckDB's own insert and commit of {rows:,}: ms", statistics.median(milliseconds() for _ in range(101))
        )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.live", description=__doc__)
    parser.add_argument("--only", choices=["delay", "idle"], help="one of the two parts")
    parser.add_argument("--seconds", type=float, default=30, help="of each measurement (default: 30)")
    options = parser.parse_args()
    # The tests' broker never compiles hot code fully.
    os.environ["_JAVA_OPTIONS"] = "-XX:TieredStopAtLevel=4"
    figures: list[Figure] = []
    with (
        tempfile.TemporaryDirectory(prefix="kafka-import-live-") as name,
        Broker(Path(name) / "broker") as broker,
        closing(ClosedPort()) as closed,
    ):
        folder = Path(name)
        if options.only != "idle":
            for rate in (10, 100_000):
                for dead_broker in (None, closed.address):
                    figures += delays(broker, folder, rate, options.seconds, dead_broker)
                figures.append(duckdbs_commit(folder, rate // 10))
        if options.only != "delay":
            topics = [Topic(broker, f"idle-{number}").create(_PARTITIONS) for number in range(_IDLE_TABLES)]
            figures += [
                idle_cost(folder, topics, options.seconds, dead_broker) for dead_broker in (None, closed.address)
            ]
    return show(figures)


if __name__ == "__main__":
    sys.exit(main())
