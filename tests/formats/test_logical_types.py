"""Connect's and Debezium's logical types give the same column and value in every format that has them."""

import base64
import json

import pytest

from tests.harness.avro import AvroWriter, record_schema
from tests.harness.producer import Record, produce

AVRO_TYPES = {"int32": "int", "int64": "long", "string": "string", "bytes": "bytes"}
CONNECT, DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium."
ID = "123e4567-e89b-12d3-a456-426614174000"

# The name, its carrier and parameters, a value as it is sent, and the column's type and text.
TYPES = [
    (CONNECT + "Date", "int32", {}, 19783, "DATE", "2024-03-01"),
    (CONNECT + "Time", "int32", {}, 3_600_001, "TIME", "01:00:00.001"),
    (CONNECT + "Timestamp", "int64", {}, 1_709_288_100_001, "TIMESTAMP", "2024-03-01 10:15:00.001"),
    (CONNECT + "Decimal", "bytes", {"scale": "2"}, b"\x32\x32", "DECIMAL(38,2)", "128.50"),
    (DEBEZIUM + "time.Date", "int32", {}, 19783, "DATE", "2024-03-01"),
    (DEBEZIUM + "time.Time", "int32", {}, 3_600_001, "TIME", "01:00:00.001"),
    (DEBEZIUM + "time.MicroTime", "int64", {}, 3_600_000_001, "TIME", "01:00:00.000001"),
    (DEBEZIUM + "time.Timestamp", "int64", {}, 1_709_288_100_001, "TIMESTAMP", "2024-03-01 10:15:00.001"),
    (DEBEZIUM + "time.MicroTimestamp", "int64", {}, 1_709_288_100_000_001, "TIMESTAMP", "2024-03-01 10:15:00.000001"),
    (DEBEZIUM + "time.NanoTimestamp", "int64", {}, 1, "TIMESTAMP_NS", "1970-01-01 00:00:00.000000001"),
    (DEBEZIUM + "time.MicroDuration", "int64", {}, 90_000_000, "INTERVAL", "00:01:30"),
    (DEBEZIUM + "time.IsoDate", "string", {}, "2024-03-01Z", "DATE", "2024-03-01"),
    (DEBEZIUM + "time.IsoTimestamp", "string", {}, "2024-03-01T10:15:00Z", "TIMESTAMP", "2024-03-01 10:15:00"),
    (DEBEZIUM + "time.ZonedTime", "string", {}, "10:15:00Z", "TIME WITH TIME ZONE", "10:15:00+00"),
    (
        DEBEZIUM + "time.ZonedTimestamp",
        "string",
        {},
        "2024-03-01T10:15:00+01:00",
        "TIMESTAMP WITH TIME ZONE",
        "2024-03-01 09:15:00+00",
    ),
    (DEBEZIUM + "time.Interval", "string", {}, "P0Y0M1DT2H0M0S", "INTERVAL", "1 day 02:00:00"),
    (DEBEZIUM + "data.Bits", "bytes", {"length": "4"}, b"\x05", "VARCHAR", "0101"),
    (DEBEZIUM + "data.Uuid", "string", {}, ID, "UUID", ID),
    (DEBEZIUM + "data.Json", "string", {}, '{"a":1}', "JSON", '{"a":1}'),
    (DEBEZIUM + "data.Json", "string", {}, "5", "JSON", "5"),
]
COLUMNS = {f"c{place}": case for place, case in enumerate(TYPES)}
ROW = {"id": 1} | {column: case[3] for column, case in COLUMNS.items()}
SOURCE = {"table": "t"}


def avro_record(world, is_change):
    fields = {
        column: {"type": AVRO_TYPES[carrier], "connect.name": name, "connect.parameters": parameters}
        for column, (name, carrier, parameters, *_) in COLUMNS.items()
    }
    schema, datum = record_schema({"id": "int"} | fields, "Value"), ROW
    if is_change:
        schema = record_schema(
            {"op": "string", "after": schema, "source": record_schema({"table": "string"}, "Source")}
        )
        datum = {"op": "c", "after": ROW, "source": SOURCE}
    return AvroWriter(world.registry, world.topic.name, schema).record(datum)


def json_record(_, is_change):
    fields = [
        {"field": column, "type": carrier, "name": name, "parameters": parameters}
        for column, (name, carrier, parameters, *_) in COLUMNS.items()
    ]
    schema, payload = {"type": "struct", "fields": [{"field": "id", "type": "int32"}, *fields]}, ROW
    if is_change:
        source = {"field": "source", "type": "struct", "fields": [{"field": "table", "type": "string"}]}
        schema = {"type": "struct", "fields": [{"field": "op", "type": "string"}, schema | {"field": "after"}, source]}
        payload = {"op": "c", "after": ROW, "source": SOURCE}
    text = json.dumps({"schema": schema, "payload": payload}, default=lambda raw: base64.b64encode(raw).decode())
    return Record(text.encode())


@pytest.mark.parametrize(
    ("record", "properties"),
    [
        (avro_record, {}),
        (json_record, {"RECORD_VALUE_FORMAT": "connect-json"}),
        (avro_record, {"CDC_FORMAT": "debezium", "KEY_COLUMNS": "id"}),
        (json_record, {"CDC_FORMAT": "debezium", "KEY_COLUMNS": "id"}),
    ],
)
def test_a_new_table_has_the_same_types_and_values(world, record, properties):
    produce(world.topic, [record(world, "CDC_FORMAT" in properties)])
    world.program.run(world.import_into("t", CREATE_TABLE="true", **properties))

    cells = ", ".join(f"[typeof({column}), {column}::VARCHAR] AS {column}" for column in COLUMNS)
    [row] = world.stock_duckdb.run(f"SET TimeZone = 'UTC'; SELECT {cells} FROM t")

    assert row == {column: list(case[4:]) for column, case in COLUMNS.items()}
