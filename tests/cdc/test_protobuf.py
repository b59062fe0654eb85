"""Debezium's envelope in the shape that Confluent's Protobuf converter gives it, written by Confluent's serializer."""

from decimal import Decimal

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer, decimal_to_protobuf
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import wrappers_pb2

from tests.harness.producer import Record, produce
from tests.harness.protobuf import field, message_class, proto_file

FILE = proto_file(
    "pets.proto",
    f"""
    message_type {{
        name: 'Envelope' {field("before", 1, "Value")} {field("after", 2, "Value")} {field("source", 3, "Source")}
        {field("op", 4, "string")} {field("ts_ms", 5, "int64")}
        nested_type {{
            name: 'Value' {field("id", 1, "int32")} {field("n", 2, "int32")}
            {field("name", 3, ".google.protobuf.StringValue")} {field("price", 4, ".confluent.type.Decimal")}
        }}
        nested_type {{
            name: 'Source' {field("connector", 1, "string")} {field("ts_ms", 2, "int64")}
            {field("snapshot", 3, "string")} {field("sequence", 4, "string")}
            {field("schema", 5, "string")} {field("table", 6, "string")}
        }}
    }}
    message_type {{ name: 'Key' {field("id", 1, "int32")} }}
    """,
    [wrappers_pb2.DESCRIPTOR, decimal_pb2.DESCRIPTOR],
)
Envelope, Key = message_class(FILE, "Envelope"), message_class(FILE, "Key")


def test_zeros_are_values_wrappers_may_be_null_and_a_replay_is_skipped(world):
    def record(client, operation, commit, **row):
        source = {"connector": "postgresql", "schema": "public", "table": "pets", "sequence": f'["{commit}","1"]'}
        value = Envelope(op=operation, source=source, **{"before" if operation == "d" else "after": row})
        sides = [(value, MessageField.VALUE), (Key(id=row["id"]), MessageField.KEY)]
        written = (
            ProtobufSerializer(type(message), client)(message, SerializationContext(world.topic.name, side))
            for message, side in sides
        )
        return Record(*written)

    price = decimal_to_protobuf(Decimal("12.50"), 2)
    with SchemaRegistryClient({"url": world.registry.url}) as client:
        first = record(client, "c", 1, id=0, n=5, name={"value": "a"})
        later = [
            record(client, "u", 2, id=0, n=0, name={"value": ""}, price={"value": price.value, "scale": price.scale}),
            record(client, "c", 3, id=1, n=1),
            record(client, "c", 4, id=2),
            record(client, "d", 5, id=2),
        ]
    produce(world.topic, [first, *later, Record(None, later[-1].key), first])

    [report] = world.program.run(world.import_into("SCHEMA s", CDC_FORMAT="debezium", CREATE_TABLE="true"))

    assert [report[name] for name in ("inserts", "updates", "deletes", "duplicates")] == [3, 1, 1, 1]
    assert world.program.run("SELECT id, n, name, price::DECIMAL(4, 2)::VARCHAR AS price FROM s.pets ORDER BY id") == [
        {"id": 0, "n": 0, "name": "", "price": "12.50"},
        {"id": 1, "n": 1, "name": None, "price": None},
    ]
