"""A few bytes that claim much are one bad record, and their neighbours arrive."""

import json

import pytest

from tests.harness.avro import record_schema
from tests.harness.clients import SqlError
from tests.harness.producer import Record, produce
from tests.harness.sql import OFFSET_COLUMNS

AVRO = json.dumps(record_schema({"nulls": {"type": "array", "items": "null"}, "next": ["null", "Event"]}))
PROTO = 'syntax = "proto3"; message M { M next = 1; }'
PREFIX = b"\0\0\0\0\1"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def protobuf_chain(depth):
    body = b""
    for _ in range(depth):
        body = b"\x0a" + varint(len(body)) + body
    return PREFIX + b"\0" + body


def avro_chain(depth):
    return PREFIX + b"\0\2" * depth + b"\0\0"


def json_chain(depth):
    return b'{"next":' * depth + b"1" + b"}" * depth


# The format, a record just within the limits, a bad one, and its cause.
CASES = {
    "avro-items": ("avro", avro_chain(0), PREFIX + varint(2 * 10**9) + b"\0\0", "1000000000 items"),
    "avro-cut-before-union": ("avro", avro_chain(0), PREFIX + b"\0", "cut off"),
    "avro-left-over": ("avro", avro_chain(0), avro_chain(0) + b"\0", "left over"),
    "avro-depth": ("avro", avro_chain(198), avro_chain(5000), "200 levels"),
    "protobuf-length": ("protobuf", protobuf_chain(0), protobuf_chain(0) + b"\x0a" + varint(10**9), "cut off"),
    "protobuf-depth": ("protobuf", protobuf_chain(198), protobuf_chain(5000), "200 levels"),
    "json-depth": ("json", json_chain(198), json_chain(5000), "200 levels"),
    "csv-fields": ("csv", b"a,b", b"," * 100_000, "10000 CSV fields"),
}


@pytest.mark.parametrize(("record_format", "good", "bad", "cause"), CASES.values(), ids=CASES)
def test_one_bad_record(world, record_format, good, bad, cause):
    schema = {"schema": PROTO, "schemaType": "PROTOBUF"} if record_format == "protobuf" else {"schema": AVRO}
    world.registry.store.register(f"{world.topic.name}-value", schema)
    produce(world.topic, [Record(good), Record(bad), Record(good)])
    world.program.run(f"CREATE TABLE t (document JSON, {OFFSET_COLUMNS})")
    properties = {"RECORD_VALUE_FORMAT": record_format, "RECORD_FIELDS": "value"}

    with pytest.raises(SqlError, match=rf"(?s)offset 1\b.*{cause}"):
        world.program.run(world.import_into("t", **properties))
    world.program.run(world.import_into("t", **properties, REJECT_LIMIT=1))

    found = world.program.run(
        "SELECT list_sort(list(kafka_offset))::VARCHAR AS kept, count(DISTINCT document) AS n FROM t"
    )
    assert found == [{"kept": "[0, 2]", "n": 1}]
