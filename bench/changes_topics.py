"""Topics of Debezium's Avro changes to a table of orders, as its PostgreSQL connector writes them."""

import hashlib
import json
import sys
from dataclasses import dataclass

import duckdb
from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer

from bench import avro_sql
from tests.harness.avro import record_schema
from tests.harness.broker import Broker
from tests.harness.producer import Record, produce
from tests.harness.registry import Registry
from tests.harness.topic import Topic

PARTITIONS = 8
_DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
# Name: Avro type, and SQL for the value in change number `n`.
COLUMNS: dict[str, tuple[object, str]] = {
    "order_id": ("long", "id"),
    "customer_id": ("int", "(hash(n) % 1000000)::INTEGER"),
    "sku": ("string", "'SKU-' || hash(n, 1) % 50000"),
    "currency": ("string", "['EUR', 'USD', 'GBP'][1 + n % 3]"),
    "quantity": ("int", "(1 + hash(n, 2) % 20)::INTEGER"),
    "price": (_DECIMAL, "((hash(n, 3) % 100000)::INTEGER * 0.01)::DECIMAL(12, 2)"),
    "paid": ("boolean", "n % 5 > 0"),
    "note": (["null", "string"], "if(n % 10 = 0, 'ring twice at door ' || n, NULL)"),
    "created_at": ({"type": "long", "logicalType": "timestamp-micros"}, "make_timestamp(1709288100000000 + n * 997)"),
}
_SOURCE: dict[str, tuple[object, str]] = {
    "version": ("string", "'3.7.1.Final'"),
    "connector": ("string", "'postgresql'"),
    "name": ("string", "'shop'"),
    "ts_ms": ("long", "1709288100000"),
    "snapshot": (["null", "string"], "'false'"),
    "db": ("string", "'postgres'"),
    "sequence": (["null", "string"], "'[null,\"' || lsn || '\"]'"),
    "ts_us": (["null", "long"], "1709288100000000"),
    "schema": ("string", "'public'"),
    "table": ("string", "'orders'"),
    "txId": (["null", "long"], "728"),
    "lsn": (["null", "long"], "lsn"),
    "xmin": (["null", "long"], "NULL::BIGINT"),
}


def register(registry: Registry) -> None:
    """As schemas 1 and 2 of an empty registry."""
    row, source = ({name: kind for name, (kind, _) in fields.items()} for fields in (COLUMNS, _SOURCE))
    envelope = {
        "before": ["null", record_schema(row, "Value")],
        "after": ["null", "Value"],
        "source": record_schema(source, "Source"),
        "op": "string",
        "ts_ms": "long",
    }
    for name, fields in (("Envelope", envelope), ("Key", {"order_id": "long"})):
        registry.store.register(name, {"schema": json.dumps(record_schema(dict(fields), name))})


def topic_of_tables(broker: Broker, tables: int) -> Topic:
    """One insert into each of so many tables. Made once."""
    topic = Topic(broker, f"tables-{tables}")
    if topic.exists():
        topic.partitions = 1
        topic.await_leaders()
        return topic

    def insert(number: int) -> Record:
        source = {"table": f"t{number}", "sequence": f'["1","{number}"]'}
        change = {"op": "c", "after": {"id": 1, **dict.fromkeys("abcdefgh", "x")}, "source": source}
        return Record(json.dumps(change).encode(), b'{"id": 1}')

    produce(topic.create(), map(insert, range(tables)))
    return topic


@dataclass(frozen=True)
class Changes:
    """Numbers below `keys` insert a row each, and the others update rows all over the table."""

    keys: int
    numbers: range

    @property
    def rows(self) -> str:
        key = f"if(n < {self.keys}, n, n * 7919 % {self.keys})"
        numbers = f"SELECT n, {key} AS id FROM range({self.numbers.start}, {self.numbers.stop}) AS numbers(n)"
        columns = ", ".join(f"{value} AS {name}" for name, (_, value) in COLUMNS.items())
        return f"SELECT n, 22000000 + n * 120 AS lsn, {columns} FROM ({numbers})"

    def topic(self, broker: Broker, registry: Registry) -> Topic:
        """Made once. Its name carries a digest of what made it."""
        query = f"{self._messages()} -- {duckdb.__version__}"
        topic = Topic(broker, f"changes-{len(self.numbers)}-{hashlib.sha256(query.encode()).hexdigest()[:8]}")
        topic.partitions = PARTITIONS
        if topic.exists():
            topic.await_leaders()
            if sum(topic.end_offsets()) == len(self.numbers):
                return topic
            topic.delete()
        print(f"Producing {len(self.numbers):,} changes to {topic.name}", file=sys.stderr)
        topic.create(PARTITIONS)
        settings = {"compression.type": "lz4", "enable.idempotence": True, "queue.buffering.max.messages": 0}
        producer = Producer({**broker.client_settings(), **settings, "linger.ms": 60_000})
        with duckdb.connect() as connection, SchemaRegistryClient({"url": registry.url}) as client:
            connection.execute(f"SET enable_progress_bar = false; {avro_sql.MACROS}")
            for batch in connection.sql(query).to_arrow_reader(10_000):
                for value, key, partition in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    producer.produce(topic.name, value, key, partition)
                producer.poll(0)
            producer.flush()
            # An independent reader refuses what is not Avro of that schema.
            AvroDeserializer(client)(value)
        return topic

    def _messages(self) -> str:
        after = [avro_sql.encoded(name, kind) for name, (kind, _) in COLUMNS.items()]
        source = [avro_sql.encoded(value, kind) for kind, value in _SOURCE.values()]
        operation = avro_sql.encoded(f"if(n < {self.keys}, 'c', 'u')", "string")
        # The schema's id, no before image, and an after image.
        value = " || ".join(["unhex('00000000010002')", *after, *source, operation, "avro_long(1709288100250)"])
        return f"SELECT {value}, unhex('0000000002') || avro_long(order_id), order_id % {PARTITIONS} FROM ({self.rows})"
