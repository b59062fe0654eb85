"""What a server holds over many commits, while readers keep transactions open."""

import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psycopg
from confluent_kafka import Producer

from bench.figures import Figure
from bench.steady_state import json_import, resources
from tests.harness.broker import Broker
from tests.harness.clients import Program
from tests.harness.server import Server
from tests.harness.sql import OFFSET_COLUMNS
from tests.harness.topic import Topic

_JOBS = 2


def served_commits(broker: Broker, folder: Path, commits: int) -> list[Figure]:
    """Compares the second fifth of the commits with the last. Two readers' snapshots overlap all the time."""
    server, topic = Server(Program(folder / "served.duckdb")), Topic(broker, "soak").create(2)
    names = [f"t{number}" for number in range(_JOBS)]
    for name in names:
        server.program.run(f"CREATE TABLE {name} (n BIGINT, {OFFSET_COLUMNS})")
        server.add(name, json_import(topic, name), follow=True, min_interval="1ms")
    has_ended, log = threading.Event(), Path(f"{server.program.database}.wal")

    def write() -> int:
        producer, written = Producer({**broker.client_settings(), "enable.idempotence": True}), 0
        while not has_ended.wait(0.01):
            producer.produce(topic.name, b'{"n":%d}' % written, partition=written % 2)
            producer.poll(0)
            written += 1
        producer.flush()
        return written

    def read() -> None:
        while not has_ended.is_set():
            with server.reader(autocommit=False) as reader, suppress(psycopg.errors.SerializationFailure):
                reader.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
                reader.execute("SELECT count(*) FROM t0")
                has_ended.wait(1)

    early: list[tuple[float, ...]] = []
    late: list[tuple[float, ...]] = []
    with server.running() as process, ThreadPoolExecutor() as threads:
        writer, readers = threads.submit(write), [threads.submit(read)]
        time.sleep(0.5)
        readers.append(threads.submit(read))
        try:
            while (done := sum(server.job(name)["runs"] for name in names)) < commits or not (early and late):
                time.sleep(0.2)
                log_mib = 0.0
                with suppress(FileNotFoundError):
                    log_mib = log.stat().st_size / 2**20
                if done >= commits // 5 and (not early or done < 2 * commits // 5):
                    early.append((*resources(process.pid)[:3], log_mib))
                elif done >= commits - commits // 5:
                    late.append((*resources(process.pid)[:3], log_mib))
        finally:
            has_ended.set()
        for reader in readers:
            reader.result()
        for name in names:
            server.await_rows(f"SELECT count(*), count(DISTINCT n) FROM {name}", [(writer.result(),) * 2])

    figures = [
        Figure(f"Failures in {commits:,} served commits", sum(server.job(name)["failed_runs"] for name in names), 0)
    ]
    for place, name in enumerate(["Server's MiB", "Server's threads", "Server's open files"]):
        first, last = (statistics.median_high([sample[place] for sample in samples]) for samples in (early, late))
        figures += [
            Figure(f"{name}, early", first),
            Figure(f"{name}, late", last),
            Figure(f"{name}, late to early", last / first, 1.2),
        ]
    return [*figures, Figure("Largest write-ahead log, MiB", max(sample[3] for sample in early + late), 136)]
