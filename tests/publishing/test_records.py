"""Keys, headers, times, schemas and the order of records."""

import json
from decimal import Decimal

import pytest
from confluent_kafka.serialization import IntegerDeserializer, MessageField

from tests.harness.clients import SqlError
from tests.publishing.witnesses import avro_values, in_java, json_values


def test_keys_go_where_java_would_send_them_in_the_order_of_the_query(world):
    topic = world.new_topic(7)
    world.program.run("CREATE TABLE t AS SELECT 'k' || range % 1000 AS k, range AS n FROM range(300_000)")
    source = "(FROM t WHERE n % 10 = 0 ORDER BY n DESC)"

    [report] = world.program.run("SET preserve_insertion_order = false; " + world.export(source, KEY_COLUMNS="k"))

    assert report == {"topic": topic.name, "rows_exported": 30_000, "commits": 1, "cursor": None}
    lines = in_java(world, {topic: "json"})
    assert len(lines) == 30_000
    assert all(line["partition"] == line["own_partition"] for line in lines)
    for partition in range(7):
        numbers = [json.loads(line["value"])["n"] for line in lines if line["partition"] == partition]
        assert numbers == sorted(numbers, reverse=True) != []


def test_a_table_of_several_row_groups_goes_out_in_its_own_order(world):
    world.program.run("CREATE TABLE t AS SELECT range::INT AS n FROM range(300_000)")

    world.program.run(world.export("t", RECORD_VALUE_FORMAT="integer"))

    assert [IntegerDeserializer()(message.value()) for message in world.topic.committed()] == list(range(300_000))


def test_columns_give_the_key_headers_time_and_tombstone(world):
    rows = """(FROM (VALUES
        (1, 'x', 'web', MAP {'a': '1', 'b': NULL}, TIMESTAMP '2024-01-01 00:00:00.0019', false),
        (2, NULL, NULL, NULL, TIMESTAMP '2024-01-02', true)) AS t(id, v, origin, more, made, gone))"""
    roles = {"HEADER_COLUMNS": "origin, more", "TIMESTAMP_COLUMN": "made", "TOMBSTONE_COLUMN": "gone"}
    world.new_topic(config={"retention.ms": "-1"})

    world.program.run(world.export(rows, KEY_COLUMNS="ID", VALUE_COLUMNS="id, v", **roles))

    assert [(each.key(), each.value(), each.headers(), each.timestamp()[1]) for each in world.topic.committed()] == [
        (b"1", b'{"id":1,"v":"x"}', [("origin", b"web"), ("a", b"1"), ("b", None)], 1704067200001),
        (b"2", None, None, 1704153600000),
    ]


@pytest.mark.parametrize(
    ("columns", "properties", "value"),
    [
        ("'é' AS v", {"RECORD_VALUE_FORMAT": "string"}, "é".encode()),
        ("'' AS v", {"RECORD_VALUE_FORMAT": "string"}, b""),
        ("1 AS k, unhex('00ff') AS v", {"RECORD_VALUE_FORMAT": "bytes", "KEY_COLUMNS": "k"}, b"\0\xff"),
        ("1, 'a,\"b', '', NULL", {"RECORD_VALUE_FORMAT": "csv"}, b'1,"a,""b","",'),
        ("1 AS a, 2 AS b", {"RECORD_VALUE_FORMAT": "csv", "CSV_HEADER": "true", "CSV_SEPARATOR": ";"}, b"a;b\n1;2"),
    ],
)
def test_plain_formats(world, columns, properties, value):
    world.program.run(world.export(f"(SELECT {columns})", **properties))

    assert [message.value() for message in world.topic.committed()] == [value]


def test_an_avro_key_gets_a_subject_of_its_own(world):
    formats = {"RECORD_KEY_FORMAT": "avro", "RECORD_VALUE_FORMAT": "avro"}

    world.program.run(world.export("(SELECT 1 AS a, 'x' AS b, 2 AS c)", KEY_COLUMNS="a, b", **formats))

    assert avro_values(world, field=MessageField.KEY) == [{"a": 1, "b": "x"}]


@pytest.fixture
def subject(world):
    price = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 3}
    fields = [
        {"name": "id", "type": "int"},
        {"name": "price", "type": price},
        {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["new", "paid"]}, "default": "paid"},
    ]
    schema = json.dumps({"type": "record", "name": "Order", "fields": fields})
    world.registry.store.register(f"{world.topic.name}-value", {"schema": schema})


@pytest.mark.usefixtures("subject")
def test_the_schema_of_an_existing_subject_is_used(world):
    world.program.run(world.export("(SELECT 1.5 AS PRICE, 7::BIGINT AS id)", RECORD_VALUE_FORMAT="avro"))

    assert avro_values(world) == [{"id": 7, "price": Decimal("1.500"), "state": "paid"}]


@pytest.mark.usefixtures("subject")
@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("NULL::INT AS id, 1 AS price", "row 1, column id cannot be exported: it is NULL"),
        ("2147483648 AS id, 1 AS price", "column id .* exactly"),
        ("1 AS id, 1.0001 AS price", "column price .* exactly"),
        ("1 AS id, 1000 AS price", "column price .* exactly"),
        ("1 AS id, 1 AS price, 'lost' AS state", 'column state .* no "lost"'),
        ("1 AS id", '"price" has no default'),
        ("1 AS id, 1 AS price, 1 AS more", 'no field for "more"'),
    ],
)
def test_rows_that_do_not_fit_the_subject_are_refused(world, columns, cause):
    with pytest.raises(SqlError, match=cause):
        world.program.run(world.export(f"(SELECT {columns})", RECORD_VALUE_FORMAT="avro"))

    assert world.topic.committed() == []


def test_a_new_column_registers_a_new_version_when_asked(world):
    world.program.run(world.export("(SELECT 1 AS a)", RECORD_VALUE_FORMAT="avro"))

    world.program.run(world.export("(SELECT 2 AS a, 3 AS b)", RECORD_VALUE_FORMAT="avro", ON_NEW_FIELD="add"))

    assert avro_values(world) == [{"a": 1}, {"a": 2, "b": 3}]


def test_names_and_texts_stay_text(world):
    world.program.run("""CREATE TABLE "a'); --" AS SELECT 1 AS "b""c", '$$' AS "d'e" """)
    properties = {"KEY_COLUMNS": '"d\'e"', "CURSOR_COLUMN": '"b""c"', "EXPORT_NAME": world.topic.name}

    world.program.run(world.export("""\"a'); --\" ("b""c", "d'e")""", **properties))

    assert json_values(world.topic) == [{'b"c': 1, "d'e": "$$"}]
