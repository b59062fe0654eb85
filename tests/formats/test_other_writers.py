"""What Confluent's serializers, fastavro and Google's protobuf write arrives as those libraries read it back."""

import io
import json
import random
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import fastavro
import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    topic_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer, decimal_to_protobuf, protobuf_to_decimal
from confluent_kafka.serialization import DoubleSerializer, IntegerSerializer, MessageField, SerializationContext
from google.protobuf import descriptor_pb2, duration_pb2, json_format, struct_pb2, timestamp_pb2, wrappers_pb2
from google.type import date_pb2, money_pb2

from tests.harness.avro import FRAMINGS, record_schema
from tests.harness.producer import Record, produce
from tests.harness.protobuf import field, message_class, proto_file
from tests.harness.sql import OFFSET_COLUMNS, arguments
from tests.harness.srfake import running_srfake

BY_TOPIC = {"subject.name.strategy": topic_subject_name_strategy}


@pytest.fixture(params=["own", pytest.param("srfake", marks=pytest.mark.slow)])
def registry_url(request, world):
    if request.param == "own":
        yield world.registry.url
    else:
        with running_srfake() as url:
            yield url


@pytest.fixture
def client(registry_url):
    with SchemaRegistryClient({"url": registry_url}) as opened:
        yield opened


def context(world, headers=None):
    return SerializationContext(world.topic.name, MessageField.VALUE, headers)


def serialized(world, serializer, data):
    def record(datum):
        headers = []
        return Record(serializer(datum, context(world, headers)), headers=headers)

    return [record(datum) for datum in data]


def imported(world, records, columns, **properties):
    produce(world.topic, records)
    database = world.stock_duckdb
    database.run(f"SET TimeZone = 'UTC'; CREATE TABLE t ({columns}, {OFFSET_COLUMNS})")
    database.run(world.import_into("t", **properties))
    return database.run("SELECT * EXCLUDE (kafka_partition, kafka_offset) FROM t ORDER BY kafka_offset")


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def moment(rng):
    return datetime(1970, 1, 1) + timedelta(microseconds=rng.randrange(-(10**15), 10**16))


def words(rng):
    return "".join(rng.choices('az "\\\né€🌍', k=rng.randrange(6)))


LINE = record_schema({"sku": "string", "counts": {"type": "map", "values": ["null", "int"]}}, "Line")
# Each field's Avro type, its column type, and how to draw a value.
AVRO_FIELDS = {
    "flag": ("boolean", "BOOLEAN", lambda rng: rng.random() < 0.5),
    "small": ("int", "INTEGER", lambda rng: rng.randrange(-(2**31), 2**31)),
    "big": ("long", "BIGINT", lambda rng: rng.randrange(-(2**63), 2**63)),
    "single": ("float", "FLOAT", lambda rng: rng.uniform(-1e30, 1e30)),
    "wide": ("double", "DOUBLE", lambda rng: rng.gauss(0, 1e-100)),
    "words": (["null", "string"], "VARCHAR", lambda rng: rng.choice([None, words(rng)])),
    "raw": ("bytes", "BLOB", lambda rng: rng.randbytes(rng.randrange(9))),
    "code": ({"type": "fixed", "name": "Code", "size": 3}, "BLOB", lambda rng: rng.randbytes(3)),
    "suit": ({"type": "enum", "name": "Suit", "symbols": ["A", "B"]}, "ENUM('B', 'A')", lambda rng: rng.choice("AB")),
    "price": (
        logical("bytes", "decimal", precision=28, scale=18),
        "DECIMAL(38, 18)",
        lambda rng: Decimal(rng.randrange(-(10**27), 10**27)).scaleb(-18),
    ),
    "id": (logical("string", "uuid"), "UUID", lambda rng: uuid.UUID(bytes=rng.randbytes(16))),
    "day": (logical("int", "date"), "DATE", lambda rng: moment(rng).date()),
    "time_ms": (logical("int", "time-millis"), "TIME", lambda rng: moment(rng).time()),
    "time_us": (logical("long", "time-micros"), "TIME", lambda rng: moment(rng).time()),
    "at_ms": (logical("long", "timestamp-millis"), "TIMESTAMPTZ", lambda rng: moment(rng).replace(tzinfo=UTC)),
    "at_us": (logical("long", "timestamp-micros"), "TIMESTAMPTZ", lambda rng: moment(rng).replace(tzinfo=UTC)),
    "local": (logical("long", "local-timestamp-micros"), "TIMESTAMP", moment),
    "lines": (
        {"type": "array", "items": LINE},
        "STRUCT(sku VARCHAR, counts MAP(VARCHAR, INTEGER))[]",
        lambda rng: [{"sku": words(rng), "counts": {words(rng): n, "none": None}} for n in range(rng.randrange(3))],
    ),
    "either": (["long", "string"], "UNION(n BIGINT, s VARCHAR)", lambda rng: rng.choice([7, "7", "x"])),
}
AVRO_SCHEMA = record_schema({name: avro_type for name, (avro_type, _, _) in AVRO_FIELDS.items()})
AVRO_COLUMNS = ", ".join(f'"{name}" {column}' for name, (_, column, _) in AVRO_FIELDS.items())


def avro_data():
    rng = random.Random(1)
    return [{name: draw(rng) for name, (_, _, draw) in AVRO_FIELDS.items()} for _ in range(100)]


def test_confluent_avro_with_a_reference(world, client, registry_url):
    client.register_schema("line", Schema(json.dumps(LINE), "AVRO"))
    text = json.dumps(AVRO_SCHEMA).replace(json.dumps(LINE), '"Line"')
    serializer = AvroSerializer(client, Schema(text, "AVRO", [SchemaReference("Line", "line", 1)]), conf=BY_TOPIC)
    records = serialized(world, serializer, avro_data())
    read_back = AvroDeserializer(client, conf=BY_TOPIC)

    rows = imported(world, records, AVRO_COLUMNS, SCHEMA_REGISTRY_URL=registry_url)

    assert rows == [read_back(record.value, context(world)) for record in records]


@pytest.mark.parametrize("encoding", ["bare", "single-object"])
def test_fastavro_with_a_schema_file(world, encoding):
    def write(datum):
        out = io.BytesIO()
        fastavro.schemaless_writer(out, AVRO_SCHEMA, datum)
        return out.getvalue()

    bodies = [write(datum) for datum in avro_data()]
    fingerprint = fastavro.schema.fingerprint(fastavro.schema.to_parsing_canonical_form(AVRO_SCHEMA), "CRC-64-AVRO")
    prefix = b"" if encoding == "bare" else b"\xc3\x01" + bytes.fromhex(fingerprint)
    file = world.folder / "event.avsc"
    file.write_text(json.dumps(AVRO_SCHEMA))

    rows = imported(world, [Record(prefix + body) for body in bodies], AVRO_COLUMNS, VALUE_SCHEMA_FILE=file)

    assert rows == [fastavro.schemaless_reader(io.BytesIO(body), AVRO_SCHEMA) for body in bodies]


def test_confluent_json_schema(world, client, registry_url):
    schema = json.dumps({"title": "Event", "type": "object", "properties": {"id": {"type": "integer"}}})
    rng = random.Random(2)
    data = [{"id": n * 2**56, "name": words(rng), "scores": [rng.random(), None]} for n in range(100)]
    records = serialized(world, JSONSerializer(schema, client, conf=BY_TOPIC), data)
    read_back = JSONDeserializer(schema, schema_registry_client=client, conf=BY_TOPIC)

    columns = "id BIGINT, name VARCHAR, scores DOUBLE[]"
    rows = imported(world, records, columns, SCHEMA_REGISTRY_URL=registry_url, RECORD_VALUE_FORMAT="json")

    assert rows == [read_back(record.value, context(world)) for record in records]


ADDRESS_FILE = proto_file("shop/address.proto", f"message_type {{ name: 'Address' {field('city', 1, 'string')} }}")
BUILT_IN = (timestamp_pb2, duration_pb2, wrappers_pb2, struct_pb2, decimal_pb2, date_pb2, money_pb2)
ORDER_FILE = proto_file(
    "shop/order.proto",
    f"""
    message_type {{ name: 'Unused' {field("text", 1, "string")} }}
    message_type {{
      name: 'Events'
      nested_type {{ name: 'Cancelled' {field("reason", 1, "string")} }}
      nested_type {{
        name: 'Order'
        {field("id", 1, "uint64")} {field("change", 2, "sint32")} {field("weight", 3, "float")}
        {field("raw", 4, "bytes")} {field("state", 5, "State")} {field("sizes", 6, "int64", repeated=True)}
        {field("stops", 7, ".shop.Address", repeated=True)} {field("tags", 8, "TagsEntry", repeated=True)}
        {field("card", 9, "string", "oneof_index: 0")} {field("cash", 10, ".google.type.Money", "oneof_index: 0")}
        {field("note", 11, "string", "oneof_index: 1 proto3_optional: true")}
        {field("placed", 12, ".google.protobuf.Timestamp")} {field("took", 13, ".google.protobuf.Duration")}
        {field("count", 14, ".google.protobuf.Int32Value")} {field("extra", 15, ".google.protobuf.Struct")}
        {field("price", 16, ".confluent.type.Decimal")} {field("due", 17, ".google.type.Date")}
        oneof_decl {{ name: 'payment' }} oneof_decl {{ name: '_note' }}
        enum_type {{ name: 'State' value {{ name: 'NEW' number: 0 }} value {{ name: 'PAID' number: 1 }} }}
        nested_type {{
          name: 'TagsEntry' {field("key", 1, "string")} {field("value", 2, "int32")} options {{ map_entry: true }}
        }}
      }}
    }}""",
    [ADDRESS_FILE, *(module.DESCRIPTOR for module in BUILT_IN)],
)
ADDRESS_TEXT = 'syntax = "proto3"; package shop; message Address { string city = 1; }'
ORDER_TEXT = f"""syntax = "proto3";
package shop;
{"".join(f'import "{file.name}";' for file in ORDER_FILE.dependencies)}
import "confluent/meta.proto";
message Unused {{ string text = 1; }}
message Events {{
  message Cancelled {{ string reason = 1; }}
  message Order {{
    enum State {{ NEW = 0; PAID = 1; }}
    uint64 id = 1; sint32 change = 2; float weight = 3; bytes raw = 4; State state = 5; repeated int64 sizes = 6;
    repeated Address stops = 7; map<string, int32> tags = 8;
    oneof payment {{ string card = 9; google.type.Money cash = 10; }}
    optional string note = 11; google.protobuf.Timestamp placed = 12; google.protobuf.Duration took = 13;
    google.protobuf.Int32Value count = 14; google.protobuf.Struct extra = 15;
    confluent.type.Decimal price = 16 [(confluent.field_meta) = {{
      params: [{{key: "precision", value: "12"}}, {{key: "scale", value: "2"}}] }}];
    google.type.Date due = 17;
  }}
}}"""
Order = message_class(ORDER_FILE, "Events.Order")
ORDER_COLUMNS = """id UBIGINT, change INTEGER, weight FLOAT, raw BLOB, state VARCHAR, sizes BIGINT[],
    stops STRUCT(city VARCHAR)[], tags MAP(VARCHAR, INTEGER), card VARCHAR,
    cash STRUCT(currency_code VARCHAR, units BIGINT, nanos INTEGER), note VARCHAR, placed TIMESTAMP, took INTERVAL,
    count INTEGER, extra JSON, price DECIMAL(12, 2), due DATE"""


def orders():
    rng = random.Random(3)
    for _ in range(100):
        values = {
            "id": rng.randrange(2**64),
            "change": rng.randrange(-(2**31), 2**31),
            "weight": rng.random(),
            "raw": rng.randbytes(3),
            "state": rng.randrange(2),
            "sizes": [rng.randrange(-(2**63), 2**63), 0],
            "stops": [{"city": words(rng)}, {}],
            "tags": {"same": rng.randrange(-1, 2), words(rng): 1},
            **rng.choice([{"card": words(rng)}, {"cash": {"units": 3}}, {"cash": {"currency_code": "EUR"}}]),
            "note": words(rng),
            "placed": moment(rng),
            "took": timedelta(microseconds=rng.randrange(10**10)),
            "count": {"value": rng.randrange(2)},
            "extra": {words(rng): [1.5, None, True, {"deep": words(rng)}]},
            "price": {"value": decimal_to_protobuf(Decimal(rng.randrange(-(10**9), 10**9)) / 100, 2).value, "scale": 2},
            "due": {"year": rng.randrange(1, 9999), "month": 2, "day": 28},
        }
        yield Order(**{name: value for name, value in values.items() if rng.random() < 0.7})
    yield Order()


def as_row(order):
    optional = {
        "card": lambda: order.card,
        "cash": lambda: {name: getattr(order.cash, name) for name in ("currency_code", "units", "nanos")},
        "note": lambda: order.note,
        "placed": order.placed.ToDatetime,
        "took": order.took.ToTimedelta,
        "count": lambda: order.count.value,
        "extra": lambda: json_format.MessageToDict(order.extra),
        "price": lambda: protobuf_to_decimal(order.price),
        "due": lambda: date(order.due.year, order.due.month, order.due.day),
    }
    return {
        **{name: getattr(order, name) for name in ("id", "change", "weight", "raw")},
        "state": Order.State.Name(order.state),
        "sizes": list(order.sizes),
        "stops": [{"city": stop.city} for stop in order.stops],
        "tags": dict(order.tags),
        **{name: value() if order.HasField(name) else None for name, value in optional.items()},
    }


def check_orders(world, records, bodies, **properties):
    rows = imported(world, records, ORDER_COLUMNS, **properties)
    parsed = [{**row, "extra": row["extra"] and json.loads(row["extra"])} for row in rows]
    assert parsed == [as_row(Order.FromString(body)) for body in bodies]


@pytest.mark.parametrize("framing", ["id-in-prefix", "id-in-header"])
def test_confluent_protobuf_for_a_message_that_is_not_the_first(world, client, registry_url, framing):
    serializer = ProtobufSerializer(Order, client, {**BY_TOPIC, "schema.id.serializer": FRAMINGS[framing]})
    records = serialized(world, serializer, orders())

    bodies = [order.SerializeToString() for order in orders()]
    check_orders(world, records, bodies, SCHEMA_REGISTRY_URL=registry_url, RECORD_VALUE_FORMAT="protobuf")


def test_protobuf_registered_as_text(world, client, registry_url):
    client.register_schema("address", Schema(ADDRESS_TEXT, "PROTOBUF"))
    schema = Schema(ORDER_TEXT, "PROTOBUF", [SchemaReference(ADDRESS_FILE.name, "address", 1)])
    schema_id = client.register_schema(f"{world.topic.name}-value", schema)
    prefix = b"\0" + schema_id.to_bytes(4) + bytes([4, 2, 2])
    bodies = [order.SerializeToString() for order in orders()]

    records = [Record(prefix + body) for body in bodies]
    check_orders(world, records, bodies, SCHEMA_REGISTRY_URL=registry_url, RECORD_VALUE_FORMAT="protobuf")


@pytest.mark.parametrize("file", ["shop/order.proto", "shop/order.desc"])
def test_google_protobuf_merged_with_a_schema_file(world, file):
    (world.folder / "shop").mkdir()
    (world.folder / "shop/address.proto").write_text(ADDRESS_TEXT)
    (world.folder / "shop/order.proto").write_text(ORDER_TEXT)
    files = [descriptor_pb2.FileDescriptorProto.FromString(each.serialized_pb) for each in (ADDRESS_FILE, ORDER_FILE)]
    (world.folder / "shop/order.desc").write_bytes(descriptor_pb2.FileDescriptorSet(file=files).SerializeToString())
    # Two messages in a row are one message, merged.
    single = [order.SerializeToString() for order in orders()]
    bodies = single + [first + second for first, second in zip(single, reversed(single), strict=True)]

    records = [Record(body) for body in bodies]
    check_orders(world, records, bodies, VALUE_SCHEMA_FILE=world.folder / file, VALUE_MESSAGE_NAME="Order")


def test_a_protobuf_schema_gives_the_column_types(world):
    (world.folder / "shop").mkdir()
    (world.folder / "shop/address.proto").write_text(ADDRESS_TEXT)
    (world.folder / "shop/order.proto").write_text(ORDER_TEXT)
    properties = {**world.source(), "VALUE_SCHEMA_FILE": "shop/order.proto", "VALUE_MESSAGE_NAME": "Events.Order"}

    found = world.program.run(f"DESCRIBE FROM kafka_import({arguments(properties)})")
    wanted = world.program.run(f"CREATE TABLE t ({ORDER_COLUMNS}, {OFFSET_COLUMNS}); DESCRIBE t")

    assert [row["column_type"] for row in found] == [row["column_type"] for row in wanted]


def test_confluent_number_serializers(world):
    pairs = [(-(2**31), 0.1), (2**31 - 1, -1e300), (0, float("inf"))]
    records = [Record(DoubleSerializer()(value), IntegerSerializer()(key)) for key, value in pairs]

    formats = {"RECORD_KEY_FORMAT": "integer", "RECORD_VALUE_FORMAT": "double"}
    rows = imported(world, records, "k INTEGER, v DOUBLE", RECORD_FIELDS="key, value", **formats)

    assert [(row["k"], row["v"]) for row in rows] == pairs
