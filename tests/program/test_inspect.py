"""`kafka-import inspect` prints a script that runs as printed."""

import pytest

from tests.harness.producer import Record, produce


def inspect(world, **properties):
    return world.program.invoke("inspect", *(f"{name}={value}" for name, value in properties.items()))


def rows_after_running(world, printed):
    assert printed.returncode == 0, printed.stderr
    world.program.run(printed.stdout)
    table = world.topic.name.replace("-", "_")
    return world.program.run(f"SELECT * EXCLUDE (kafka_partition, kafka_offset) FROM {table} ORDER BY kafka_offset")


def test_with_only_a_broker_it_lists_the_topics(world):
    printed = inspect(world, bootstrap_servers=world.topic.broker.address)

    assert printed.returncode == 0, printed.stderr
    assert world.topic.name in printed.stdout


def test_avro(world):
    writer = world.avro_writer(select="string", n=["null", "long"])
    produce(world.topic, [writer.record({"select": "line\nDROP TABLE x; --", "n": 1})])

    printed = inspect(world, **world.source())

    assert "-- Value format: avro" in printed.stdout
    assert r"line\nDROP TABLE x" in printed.stdout
    assert rows_after_running(world, printed) == [{"select": "line\nDROP TABLE x; --", "n": 1}]


@pytest.mark.parametrize(
    ("value", "detected", "row"),
    [
        (b'{"a": 1, "b": {"c": [true]}}', "json", {"a": 1, "b": {"c": [True]}}),
        (b'{"name": "Ada"}', "json", {"name": "Ada"}),
        (b'{"id": 1, "ID": 2, "kafka_offset": 3}', "json", {"id": 1, "ID_1": 2, "kafka_offset_1": 3}),
        (b"plain words", "string", {"value": "plain words"}),
    ],
    ids=["nested", "one-text-field", "names-that-clash", "text"],
)
def test_the_format_is_detected_and_each_field_finds_its_column(world, value, detected, row):
    produce(world.topic, [Record(value, b"key")] * 2)

    printed = inspect(world, BOOTSTRAP_SERVERS=world.topic.broker.address, TOPIC_NAME=world.topic.name)

    assert f"-- Value format: {detected}\n-- Key format: string" in printed.stdout
    assert rows_after_running(world, printed) == [row] * 2


def test_framed_records_ask_for_the_registry(world):
    produce(world.topic, [world.avro_writer(n="int").record({"n": 1})])

    printed = inspect(world, BOOTSTRAP_SERVERS=world.topic.broker.address, TOPIC_NAME=world.topic.name)

    assert (printed.returncode, printed.stdout) == (1, "")
    assert "SCHEMA_REGISTRY_URL" in printed.stderr


def test_an_empty_topic_says_so(world):
    printed = inspect(world, **world.source())

    assert printed.returncode == 1
    assert "no record" in printed.stderr
