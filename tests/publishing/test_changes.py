"""Histories, relayed as Debezium's stream."""

import json

import pytest

from tests.cdc.source import COLUMNS, CREATE_TABLES, KEYS
from tests.cdc.stream import import_changes
from tests.cdc.test_random_histories import Trial
from tests.harness.clients import SqlError
from tests.harness.sql import export
from tests.harness.topic import Topic
from tests.publishing.witnesses import in_java, json_values

HISTORY = """CREATE TABLE h AS FROM (VALUES {})
    AS t(cdc_sequence, cdc_operation, cdc_transaction, cdc_position, cdc_unsent, id, before_id, v, before_v)"""


@pytest.mark.parametrize(
    ("vendor", "name"),
    [
        ("goldengate-json", "avro"),
        ("goldengate-avro_op-wrapped-tx", "connect-json"),
        ("dbvisit-sets-json", "avro"),
        ("debezium-avro", "json"),
    ],
)
def test_a_relayed_history_imports_as_the_source_is(world, vendor, name):
    trial, client = Trial(world, vendor), world.stock_duckdb
    servers, prefix = trial.stream.servers | {"RECORD_VALUE_FORMAT": name}, f"relay.{world.prefix}"
    topics = {table: world.new_topic(3, name=prefix + table) for table in COLUMNS}
    keys = "; ".join(f"{table}: {', '.join(names)}" for table, names in KEYS.items())
    client.run(CREATE_TABLES.replace("vet", "copy"))

    for _ in trial.imports(CDC_MODE="history", CONSISTENCY="transaction", CREATE_TABLE="true", KEY_COLUMNS=keys):
        made = {row["table_name"] for row in client.run("FROM duckdb_tables() WHERE schema_name = 'vet'")}
        for table in sorted(made):
            topic = topics[table.upper()]
            own = {"TOPIC_NAME": topic.name, "EXPORT_NAME": topic.name, "KEY_COLUMNS": ", ".join(KEYS[table.upper()])}
            client.run(
                export(f"vet.{table}", servers | own | {"CDC_FORMAT": "debezium", "TRANSACTION_TIMEOUT_MS": 50_000})
            )
    for table, topic in topics.items():
        marks = Topic(topic.broker, f"{topic.name}.transaction")
        marks.partitions = 1
        topic.await_transactions()
        marks.await_transactions()
        own = {"TOPIC_NAME": f"{topic.name},{marks.name}", "CDC_FORMAT": "debezium", "CONSISTENCY": "transaction"}
        report = import_changes(client, f"copy.{table}", servers | own | {"RECORD_KEY_FORMAT": name})

        assert sum(row["duplicates"] for row in report) == 0
        assert client.run(f"FROM copy.{table} ORDER BY {', '.join(KEYS[table])}") == trial.source.states[-1][table]


def relay(world, rows, **more):
    world.program.run(f"{HISTORY.format(rows)}; {world.export('h', CDC_FORMAT='debezium', KEY_COLUMNS='id', **more)}")


def test_envelopes_and_transactions_are_as_debezium_writes_them(world):
    relay(
        world,
        """(1, 'snapshot', 't0', 'p1', NULL, 1, NULL, 'a', NULL), (2, 'update', 't1', 'p2', NULL, 1, 1, 'b', 'a'),
        (3, 'update', 't1', 'p3', ['v'], 2, 1, NULL, NULL), (4, 'delete', 't2', 'p4', NULL, 2, 2, NULL, 'b'),
        (5, 'truncate', NULL, 'p5', NULL, NULL, NULL, NULL, NULL)""",
    )

    def shown(message):
        value = json.loads(message.value() or "null")
        order = value and value["transaction"] and (value["transaction"]["id"], value["transaction"]["total_order"])
        return json.loads(message.key() or "null"), value and (value["op"], value["before"], value["after"], order)

    one, two = {"id": 1}, {"id": 2}
    assert [shown(message) for message in world.topic.committed()] == [
        (one, ("r", None, one | {"v": "a"}, None)),
        (one, ("u", one | {"v": "a"}, one | {"v": "b"}, ("t1#2", 1))),
        (one, ("d", one | {"v": "b"}, None, ("t1#2", 2))),
        (one, None),
        (two, ("c", None, two | {"v": "b"}, ("t1#2", 3))),
        (two, ("d", two | {"v": "b"}, None, ("t2#4", 1))),
        (two, None),
        (None, ("t", None, None, None)),
    ]
    marks = Topic(world.topic.broker, f"{world.topic.name}.transaction")
    marks.partitions = 1
    assert [(mark["status"], mark["id"], mark["event_count"]) for mark in json_values(marks)] == [
        ("BEGIN", "t1#2", None),
        ("END", "t1#2", 3),
        ("BEGIN", "t2#4", None),
        ("END", "t2#4", 1),
    ]


def test_a_value_that_debezium_left_out_follows_its_row_to_a_new_key(world):
    relay(
        world,
        """(1, 'insert', NULL, 'p1', NULL, 1, NULL::INT, 'long', NULL::VARCHAR),
        (2, 'delete', NULL, 'p2', NULL, 1, NULL, NULL, NULL), (3, 'insert', NULL, 'p2', ['v'], 2, NULL, NULL, NULL),
        (4, 'update', NULL, 'p3', ['v'], 2, NULL, NULL, NULL), (5, 'update', NULL, 'p4', ['v'], 9, NULL, NULL, NULL)""",
    )

    images = [value["after"]["v"] for value in json_values(world.topic) if value and value["after"]]
    assert images == ["long", "long", "long", "__debezium_unavailable_value"]


def test_a_value_that_no_change_has_and_no_placeholder_fits_stops_the_export(world):
    with pytest.raises(SqlError, match='change 1 lacks column "v"'):
        relay(world, "(1, 'update', NULL, NULL, ['v'], 1, 1, NULL::INT, NULL::INT)")

    assert world.topic.committed() == []


def test_java_reads_the_envelopes(world):
    topics = {}
    for name in "avro", "connect-json":
        topics[world.new_topic()] = name
        world.program.run("DROP TABLE IF EXISTS h")
        relay(world, "(1, 'update', 't', 'p', NULL, 1, 1, 'b', 'a')", RECORD_VALUE_FORMAT=name)

    values = [line["value"] for line in in_java(world, topics)]

    assert [(value["op"], value["before"]["v"], value["after"]["v"]) for value in values] == [("u", "a", "b")] * 2
