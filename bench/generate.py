"""Makes a workload's file and topic, once. Their names carry a digest of what made them, so none goes stale."""

import hashlib
import sys
from pathlib import Path

import duckdb
import fastavro
from confluent_kafka import KafkaError, KafkaException, Producer

from bench import avro_sql
from bench.datasets import DRAW_MACRO, Dataset
from bench.formats import Avro, FileFormat
from bench.workloads import Workload
from tests.harness.broker import Broker
from tests.harness.registry import Registry
from tests.harness.sql import literal
from tests.harness.topic import Topic

_SAMPLE_SIZE = 50


def local_file(dataset: Dataset, file_format: FileFormat, folder: Path) -> Path:
    file = folder / f"{_name(dataset)}.{file_format.name}"
    if not file.exists():
        print(f"Writing {file}", file=sys.stderr)
        unfinished = file.with_suffix(".unfinished")
        with connect() as connection:
            connection.execute(f"COPY ({dataset.rows}) TO {literal(unfinished)} (FORMAT {file_format.name})")
        unfinished.rename(file)
    return file


def avro_file(dataset: Dataset, folder: Path) -> Path:
    """The topic's records in an Avro container, uncompressed, which is the fastest to read."""
    file = folder / f"{_name(dataset)}.avro"
    if not file.exists():
        print(f"Writing {file}", file=sys.stderr)
        unfinished, marker = file.with_suffix(".unfinished"), bytes(range(16))
        with connect() as connection, unfinished.open("wb") as out:
            fastavro.writer(out, Avro.schema(dataset), [], sync_marker=marker)
            datums = connection.sql(f"SELECT {Avro.datum(dataset)} FROM ({dataset.rows}) AS source")
            for batch in datums.to_arrow_reader(10_000):
                fastavro.schemaless_writer(out, "long", len(batch))
                fastavro.schemaless_writer(out, "bytes", b"".join(batch[0].to_pylist()))
                out.write(marker)
        unfinished.rename(file)
    return file


def filled_topic(workload: Workload, broker: Broker, registry: Registry, suffix: str = "") -> Topic:
    dataset = workload.dataset
    message = workload.messages.message(dataset)
    if workload.bad_every:
        message += f" || if({workload.is_bad}, unhex('00'), ''::BLOB)"
    topic = Topic(broker, f"{workload.messages.name}-{_name(dataset, message)}{suffix}")
    topic.partitions = dataset.partitions
    if topic.exists():
        topic.await_leaders()
        if sum(topic.end_offsets()) == dataset.records:
            return topic
        topic.delete()
    print(f"Producing {dataset.records:,} records to {topic.name}", file=sys.stderr)
    topic.create(dataset.partitions)
    try:
        _produce(f"SELECT {message}, {dataset.position} FROM ({dataset.rows}) AS source", topic)
        _check_sample(workload, topic, registry)
    except BaseException:
        topic.delete()
        raise
    return topic


def _name(dataset: Dataset, encoding: str = "") -> str:
    # DuckDB's version counts because its hash function draws the values.
    recipe = repr((dataset, encoding, DRAW_MACRO, duckdb.__version__))
    return f"{dataset.name}-{dataset.records}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"


def connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect().execute(f"SET enable_progress_bar = false; {DRAW_MACRO}; {avro_sql.MACROS}")


def _produce(messages_query: str, topic: Topic) -> None:
    def raise_failure(error: KafkaError, _: object) -> None:
        raise KafkaException(error)

    settings = {
        "compression.type": "lz4",
        "enable.idempotence": True,
        # Never reached, so batches are as full as the client's defaults allow, however fast this machine is.
        "linger.ms": 60_000,
        "queue.buffering.max.messages": 0,
        "delivery.report.only.error": True,
        "on_delivery": raise_failure,
    }
    producer = Producer({**topic.broker.client_settings(), **settings})
    produce, name = producer.produce, topic.name
    with connect() as connection:
        for batch in connection.sql(messages_query).to_arrow_reader(10_000):
            for message, partition in zip(batch[0].to_pylist(), batch[1].to_pylist(), strict=True):
                produce(name, message, None, partition)
            producer.poll(0)
    producer.flush()


def _check_sample(workload: Workload, topic: Topic, registry: Registry) -> None:
    messages = topic.read(0, limit=_SAMPLE_SIZE)
    with connect() as connection:
        rows = connection.sql(f"{workload.dataset.rows} LIMIT {len(messages)}").to_arrow_table().to_pylist()
    for message, row in zip(messages.values(), rows, strict=True):
        if message is None or not workload.messages.agrees(workload.dataset, message, row, registry):
            raise RuntimeError(f"the message {message!r} does not hold {row}")
