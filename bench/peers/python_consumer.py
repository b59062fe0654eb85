"""The consumer that one would write in Python: confluent-kafka, fastavro, and Arrow batches into DuckDB."""

import io
import json
import sys
from functools import cache
from typing import Any

import duckdb
import fastavro
import pyarrow  # type: ignore[import-untyped]
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient

_BATCH_RECORDS = 50_000


def main(folder: str, records: str, settings: str, registry_url: str, topic: str, create: str, table: str) -> None:
    registry = SchemaRegistryClient({"url": registry_url})

    @cache
    def schema(prefix: bytes) -> Any:
        return fastavro.parse_schema(json.loads(registry.get_schema(int.from_bytes(prefix)).schema_str or ""))

    def row(message: Any) -> dict[str, object]:
        value = io.BytesIO(message.value())
        fields: Any = fastavro.schemaless_reader(value, schema(value.read(5)), None)
        return {**fields, "kafka_partition": message.partition(), "kafka_offset": message.offset()}

    consumer = Consumer({**json.loads(settings), "enable.auto.commit": False, "fetch.queue.backoff.ms": 10})
    partitions = consumer.list_topics(topic).topics[topic].partitions
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in partitions])
    with duckdb.connect(f"{folder}/python.duckdb") as connection:
        connection.execute(f"{create}; BEGIN")
        left = int(records)
        while left:
            messages = consumer.consume(min(left, _BATCH_RECORDS), timeout=30)
            if not messages:
                sys.exit(f"{left} records did not come")
            connection.from_arrow(pyarrow.Table.from_pylist([row(message) for message in messages])).insert_into(table)
            left -= len(messages)
        connection.execute("COMMIT; CHECKPOINT")
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
