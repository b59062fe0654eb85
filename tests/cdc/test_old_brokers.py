"""Baidu DTS writes only to Kafka 0.9 and 0.10, of which 0.10 can be read."""

import pytest

from tests.cdc.servers.old_broker import old_broker, produce_lines
from tests.cdc.source import COLUMNS, CREATE_TABLES, Source
from tests.cdc.writers.baidu import Baidu
from tests.harness.clients import SqlError
from tests.harness.sql import arguments, export, import_into

pytestmark = pytest.mark.slow


def statement(address, **more):
    properties = {"BOOTSTRAP_SERVERS": address, "TOPIC_NAME": "dts", "CDC_FORMAT": "baidu_dts"}
    return import_into("SCHEMA vet", properties | more)


def test_a_baidu_topic_imports_from_0_10(world):
    source = Source(7, Baidu.abilities)
    lines = [message.value for operations in source.transactions for message in Baidu(world).transaction(operations)]
    world.program.run(CREATE_TABLES)
    reports = []

    with old_broker(world.folder) as address:
        for start, end, compression in [(0, 20, "none"), (15, 40, "gzip"), (35, 60, "snappy")]:
            produce_lines(address, "dts", lines[start:end], compression)
            # The first ends inside a compressed set of messages.
            reports += world.program.run(statement(address, MAX_RECORDS_PER_RUN=7, FETCH_CLIENT="librdkafka"))
            reports += world.program.run(statement(address))

    tables = {table: world.stock_duckdb.run(f"FROM vet.{table} ORDER BY ALL") for table in COLUMNS}
    assert tables == source.states[-1]
    repeated = source.transactions[15:20] + source.transactions[35:40]
    assert sum(row["duplicates"] for row in reports) == sum(map(len, repeated))
    assert "no topic id or leader epoch" in reports[0]["note"]


def test_0_10_is_not_made_to_create_a_mistyped_topic(world):
    with old_broker(world.folder) as address:
        produce_lines(address, "dts", [b"[]"], "none")

        with pytest.raises(SqlError, match="dts"):
            world.program.run(statement(address, CREATE_TABLE="true", TOPIC_NAME="dst"))

    assert [folder.name for folder in (world.folder / "data").glob("*-0")] == ["dts-0"]


def test_0_10_takes_an_export_only_at_least_once(world):
    with old_broker(world.folder) as address:
        produce_lines(address, "dts", [b"first"], "none")
        source = {"BOOTSTRAP_SERVERS": address, "TOPIC_NAME": "dts", "RECORD_VALUE_FORMAT": "string"}

        with pytest.raises(SqlError, match="at-least-once"):
            world.program.run(export("(SELECT 'never')", source | {"STALL_TIMEOUT_MS": 3000}))
        world.program.run(export("(SELECT 'second')", source | {"DELIVERY": "at-least-once"}))

        rows = world.program.run(f"FROM kafka_import({arguments(source)})")
    assert [next(iter(row.values())) for row in rows] == ["first", "second"]
