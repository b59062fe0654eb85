"""Baidu DTS writes only to Kafka 0.9 and 0.10."""

import pytest

from tests.cdc.servers.old_broker import old_broker, produce_lines
from tests.cdc.source import COLUMNS, CREATE_TABLES, Source
from tests.cdc.writers.baidu import Baidu
from tests.harness.sql import import_into

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("version", ["0.10", "0.9"])
def test_a_baidu_topic_imports(world, version):
    source = Source(7, Baidu.abilities)
    lines = [message.value for operations in source.transactions for message in Baidu(world).transaction(operations)]
    world.program.run(CREATE_TABLES)
    reports = []

    with old_broker(world.folder, version) as address:
        properties = {"BOOTSTRAP_SERVERS": address, "TOPIC_NAME": "dts", "CDC_FORMAT": "baidu_dts"}
        for start, end, compression in [(0, 20, "none"), (15, 40, "gzip"), (35, 60, "snappy")]:
            produce_lines(version, address, "dts", lines[start:end], compression)
            # The first ends inside a compressed set of messages.
            for most in (7, 1000):
                reports += world.program.run(import_into("SCHEMA vet", {**properties, "MAX_RECORDS_PER_RUN": most}))

    tables = {table: world.stock_duckdb.run(f"FROM vet.{table} ORDER BY ALL") for table in COLUMNS}
    assert tables == source.states[-1]
    assert sum(row["duplicates"] for row in reports) == sum(
        map(len, source.transactions[15:20] + source.transactions[35:40])
    )
    print(reports[0]["note"])
    assert "topic id" in reports[0]["note"]
