"""Checks that a table holds each record exactly once."""

from tests.harness.clients import Program, StockDuckDB


def assert_each_record_once(client: Program | StockDuckDB, records: int, table: str = "t") -> None:
    [found] = client.run(
        f"SELECT count(*) AS rows, count(DISTINCT (kafka_partition, kafka_offset)) AS different FROM {table}"
    )
    assert found == {"rows": records, "different": records}, f"expected {records} records once each, found {found}"
