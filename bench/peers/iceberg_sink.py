"""Iceberg's sink for Kafka Connect, with a task for each core."""

import os
import tempfile
import time
from pathlib import Path

import duckdb
from confluent_kafka import ConsumerGroupState, KafkaException

from bench.contenders import Course
from tests.harness.iceberg.table import IcebergLake
from tests.harness.measure import Usage
from tests.harness.ports import LOOPBACK, free_ports
from tests.harness.process import ServerProcess, jars, with_jars, write_properties
from tests.harness.topic import Topic

_LONGEST_SECONDS = 1800


def run(course: Course, lake: IcebergLake) -> Usage:
    """The time runs from when its tasks have their partitions to the commit of the last record. It measures no more."""
    broker, dataset, tasks = course.topic.broker, course.workload.dataset, os.cpu_count() or 1
    name = lake.name.partition(".")[0]
    with duckdb.connect() as connection:
        columns = ", ".join(f"NULL::{field.column_type} AS {field.name}" for field in dataset.fields)
        lake.rest().create_namespace(name)
        table = lake.rest().create_table(lake.name, connection.sql(f"SELECT {columns}").to_arrow_table().schema)

    def has_partitions() -> bool:
        try:
            [described] = broker.admin.describe_consumer_groups([f"connect-{name}"]).values()
            group = described.result()
        except KafkaException:
            return False
        return bool(group.state == ConsumerGroupState.STABLE and len(group.members) == tasks)

    def rows() -> int:
        snapshot = table.refresh().current_snapshot()
        return int(snapshot.summary["total-records"] or 0) if snapshot and snapshot.summary else 0

    with tempfile.TemporaryDirectory(dir=course.folder) as scratch:
        sink = _connect(course, lake, Topic(broker, f"control-{name}").create(), tasks, Path(scratch))
        try:
            sink.start(has_partitions)
            started = time.perf_counter()
            while rows() < dataset.records and time.perf_counter() < started + _LONGEST_SECONDS:
                time.sleep(0.5)
            seconds = time.perf_counter() - started
        finally:
            sink.kill()
        if rows() != dataset.records:
            raise RuntimeError(f"the sink wrote {rows()} rows of {dataset.records}: {sink.log.read_text()[-4000:]}")
    lake.disk.delete_dir(lake.root)
    return Usage(seconds, 0, 0)


def _connect(course: Course, lake: IcebergLake, control: Topic, tasks: int, folder: Path) -> ServerProcess:
    assert lake.minio
    address = course.topic.broker.address
    worker: dict[str, object] = {
        "bootstrap.servers": address,
        "listeners": f"http://{LOOPBACK}:{free_ports(1)[0]}",
        "key.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter.schemas.enable": "false",
        "offset.storage.file.filename": folder / "offsets",
        "offset.flush.interval.ms": 1000,
        "plugin.discovery": "service_load",
    }
    connector: dict[str, object] = {
        "name": lake.name.partition(".")[0],
        "connector.class": "org.apache.iceberg.connect.IcebergSinkConnector",
        "tasks.max": tasks,
        "topics": course.topic.name,
        "iceberg.tables": lake.name,
        "iceberg.control.topic": control.name,
        "iceberg.control.commit.interval-ms": 5000,
        "iceberg.kafka.bootstrap.servers": address,
        "iceberg.catalog.type": "rest",
        "iceberg.catalog.uri": lake.catalog_url,
        # The same level as ours.
        "iceberg.tables.write-props.write.parquet.compression-level": 1,
        **{f"iceberg.catalog.{name}": value for name, value in lake.minio.properties.items()},
    }
    files = [write_properties(folder / f"{n}.properties", each) for n, each in enumerate([worker, connector])]
    command = with_jars(jars("iceberg-sink"), "org.apache.kafka.connect.cli.ConnectStandalone", *files)
    roomy = {"-Xmx1g": "-Xmx4g", "-XX:+UseSerialGC": "-XX:+UseParallelGC"}
    return ServerProcess([roomy.get(word, word) for word in command], folder / "connect.log")
