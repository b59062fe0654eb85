"""Real PostgreSQL, Debezium and Kafka Connect."""

import os
from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import Event
from uuid import uuid4

import pytest

from tests.cdc import bank
from tests.cdc.servers.connect import Connect
from tests.cdc.servers.postgres import Postgres
from tests.cdc.stream import import_changes
from tests.harness.waiting import wait_until

pytestmark = pytest.mark.slow

BROKEN_RULES = f"""
    SELECT
        (SELECT sum(balance) - {bank.TOTAL} FROM bank.account),
        (SELECT count(*) - {bank.ACCOUNTS} FROM bank.account),
        (SELECT count(*) FROM bank.account WHERE customer NOT IN (SELECT id FROM bank.customer)),
        (SELECT count(*) FROM (SELECT unnest([payer, payee]) id FROM bank.transfer) ANTI JOIN bank.account USING (id))
"""


class Pipeline:
    def __init__(self, world, broker, postgres):
        prefix = f"pg{uuid4().hex[:8]}"
        self.postgres, self.connect = postgres, Connect(world.folder, broker, postgres, prefix)
        self.duckdb, self._folder = world.stock_duckdb, world.folder
        self.reports = []
        self._properties = {
            "BOOTSTRAP_SERVERS": broker.address,
            "TOPIC_PATTERN": rf"{prefix}\..*",
            "CDC_FORMAT": "debezium",
            "CONSISTENCY": "transaction",
            "CREATE_TABLE": "true",
            "ON_NEW_FIELD": "add",
        }
        self._has_topics = lambda: any(name.startswith(prefix) for name in broker.admin.list_topics(timeout=5).topics)

    def take(self, **more):
        wait_until(self._has_topics, "Connect to make its topics")
        self.reports += import_changes(self.duckdb, "SCHEMA bank", self._properties | more)

    def differences(self, table):
        """The rows that only one side has. DuckDB casts PostgreSQL's own text."""
        connection = self.duckdb.connection
        file = self._folder / f"{table}.csv"
        file.write_text(self.postgres.run(f"COPY {table} TO STDOUT (FORMAT csv, HEADER)"))
        columns = connection.sql(
            f"SELECT column_name, data_type FROM duckdb_columns() WHERE schema_name = 'bank' AND table_name = '{table}'"
        ).fetchall()
        if [name for name, _ in columns] != file.read_text().partition("\n")[0].split(","):
            return [columns]
        theirs, ours = f"FROM read_csv('{file}', header = true, columns = {dict(columns)})", f"FROM bank.{table}"
        return connection.sql(f"({theirs} EXCEPT ALL {ours}) UNION ALL ({ours} EXCEPT ALL {theirs})").fetchall()

    def catch_up(self, tables, check=lambda: None):
        def is_equal():
            self.take()
            check()
            return not any(map(self.differences, tables))

        try:
            wait_until(is_equal, "the replica to equal its source")
        except TimeoutError as error:
            error.add_note(f"{self.reports[-4:]}\n{[self.differences(table)[:4] for table in tables]}")
            raise


@pytest.fixture
def pipeline(world, broker):
    with Postgres().running() as postgres:
        pipeline = Pipeline(world, broker, postgres)
        try:
            yield pipeline
        finally:
            pipeline.connect.kill()


def test_a_bank_stays_consistent_through_kills_and_ends_equal(pipeline):
    seed = int(os.environ.get("CHANGES_SEED", "0"))
    random, postgres, checks = Random(seed), pipeline.postgres, []

    def check():
        checks.extend(pipeline.duckdb.connection.sql(BROKEN_RULES).fetchall())
        assert checks[-1] == (0, 0, 0, 0), pipeline.reports[-3:]

    def work(stop, own_random):
        while not stop.wait(0.2):
            postgres.run(bank.transactions(own_random, 8))

    def take_some():
        for _ in range(10):
            pipeline.take(MAX_RECORDS_PER_RUN=random.choice([20, 100, 100_000]))
            check()

    postgres.run(bank.SET_UP + bank.transactions(random, 10))
    pipeline.connect.start_streaming()
    # The snapshot is not a transaction.
    pipeline.catch_up(bank.TABLES)
    stop = Event()
    with ThreadPoolExecutor() as pool:
        working = pool.submit(work, stop, Random(seed + 1))
        try:
            for ddl in ("ALTER TABLE transfer ADD memo TEXT", "TRUNCATE transfer", "UPDATE transfer SET memo = id"):
                take_some()
                pipeline.connect.crash()
                pipeline.take()
                check()
                postgres.run(ddl)
                pipeline.connect.start_streaming()
            take_some()
        finally:
            stop.set()
        working.result()
    pipeline.catch_up(bank.TABLES, check)

    totals = {name: sum(row[name] for row in pipeline.reports) for name in ("rows_imported", "duplicates")}
    holds = sum("held back" in (row["note"] or "") for row in pipeline.reports)
    print(f"{len(checks)} imports checked, {holds} held changes back; {totals}")
    assert min(holds, totals["duplicates"]) > 0, "the run was too gentle to show anything"


def test_each_type_arrives_as_postgres_has_it(pipeline):
    values = {
        "SMALLINT": "-32768",
        "BIGINT": "9223372036854775807",
        "BOOLEAN": "t",
        "REAL": "1.1",
        "DOUBLE PRECISION": "-1e-300",
        "NUMERIC(30, 10)": "-12345678901234567890.0123456789",
        "NUMERIC": "1234.56",
        "CHAR(4)": "é",
        "UUID": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
        "JSONB": '{"a": [1, null]}',
        "BYTEA": "\\x41",
        "BIT(10)": "0100000011",
        "DATE": "1066-10-14",
        "TIME": "23:59:59.999999",
        "TIME(0)": "01:02:03",
        "TIMESTAMP": "1969-12-31 23:59:59.123456",
        "TIMESTAMP(3)": "2024-03-01 10:15:00.123",
        "TIMESTAMPTZ": "2024-03-01 10:15:00.123456+08",
        "INTERVAL": "04:05:06.7",
    }
    columns = ", ".join(f"c{place} {name}" for place, name in enumerate(values))
    row = ", ".join(f"'{value}'" for value in values.values())
    infinite = "INSERT INTO ends VALUES ({0}, '{1}infinity', '{1}infinity', '{1}infinity', '{1}infinity');"
    pipeline.postgres.run(f"""
        CREATE TABLE typed (id INTEGER PRIMARY KEY, {columns}); INSERT INTO typed VALUES (1, {row});
        CREATE TABLE ends (id INTEGER PRIMARY KEY, a TIMESTAMP, b TIMESTAMP(3), c TIMESTAMPTZ, d DATE);
        {infinite.format(1, "")} {infinite.format(2, "-")}
    """)
    pipeline.connect.start_streaming()
    pipeline.postgres.run(f"""
        INSERT INTO typed VALUES (2, {row}); INSERT INTO typed VALUES (3);
        {infinite.format(3, "")} {infinite.format(4, "-")}
    """)

    pipeline.catch_up(["typed", "ends"])

    assert sum(line["inserts"] for line in pipeline.reports) == 7
