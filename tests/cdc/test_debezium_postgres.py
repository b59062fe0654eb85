"""Real PostgreSQL, Debezium and Kafka Connect."""

import os
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from tests.cdc import bank
from tests.cdc.pipeline import Pipeline
from tests.cdc.servers.postgres import Postgres
from tests.harness.topic import Topic
from tests.harness.waiting import DEADLINE_SECONDS, wait_until

pytestmark = pytest.mark.slow

BROKEN_RULES = f"""
    SELECT
        (SELECT sum(balance) - {bank.TOTAL} FROM bank.account),
        (SELECT count(*) - {bank.ACCOUNTS} FROM bank.account),
        (SELECT count(*) FROM bank.account WHERE customer NOT IN (SELECT id FROM bank.customer)),
        (SELECT count(*) FROM (SELECT unnest([payer, payee]) id FROM bank.transfer) ANTI JOIN bank.account USING (id))
"""


@pytest.fixture
def pipeline(world, broker):
    with Postgres().running() as postgres:
        pipeline = Pipeline(world, broker, postgres)
        try:
            yield pipeline
        finally:
            pipeline.connect.kill()


def race_for_seats(postgres):
    postgres.run(f"INSERT INTO seat SELECT n, 0 FROM generate_series(100, {99 + bank.SEATS}) AS n")
    with ThreadPoolExecutor() as pool:
        list(pool.map(postgres.race, map(bank.waited_inserts, (True, False))))
    assert int(postgres.run("SELECT count(*) FROM seat WHERE id >= 100")) > 0, "no insert waited for its delete"


def compact(pipeline, table, keep_writing):
    topic = Topic(pipeline.broker, f"{pipeline.prefix}.public.{table}")
    settings = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    entries = [ConfigEntry(*each, incremental_operation=AlterConfigOpType.SET) for each in settings.items()]
    resource = ConfigResource("topic", topic.name, incremental_configs=entries)
    pipeline.broker.admin.incremental_alter_configs([resource])[resource].result(DEADLINE_SECONDS)

    def has_lost_records():
        keep_writing()
        return all(len(values := topic.read(partition)) < max(values) / 2 for partition in range(3))

    wait_until(has_lost_records, f"{topic.name} to be compacted")


def test_a_bank_stays_consistent_through_kills_and_races_and_ends_equal(pipeline):
    seed = int(os.environ.get("CHANGES_SEED", "0"))
    random, postgres, checks = Random(seed), pipeline.source, []

    def check():
        checks.extend(pipeline.duckdb.connection.sql(BROKEN_RULES).fetchall())
        assert checks[-1] == (0, 0, 0, 0), pipeline.reports[-5:]

    def take_some():
        for _ in range(10):
            pipeline.take(MAX_RECORDS_PER_RUN=random.choice([20, 100, 100_000]))
            check()

    postgres.run(bank.SET_UP + bank.transactions(random, 10))
    pipeline.connect.start_streaming()
    # The snapshot is not a transaction.
    pipeline.catch_up()
    snapshot = (
        """INSERT INTO signal VALUES ('again', 'execute-snapshot', '{"data-collections": ["public.(seat|account)"]}')"""
    )
    with pipeline.clients(seed, bank.transactions, bank.transactions, bank.seats, bank.seats):
        for ddl in ("ALTER TABLE transfer ADD memo TEXT", "TRUNCATE transfer", "UPDATE transfer SET memo = id"):
            take_some()
            pipeline.connect.crash()
            pipeline.take()
            check()
            wait_until(lambda ddl=ddl: postgres.succeeds(ddl), "a statement to win its locks")
            pipeline.connect.start_streaming()
        postgres.run(snapshot)
        take_some()
        pipeline.take("late")
        race_for_seats(postgres)
        take_some()
    pipeline.catch_up(check=check)
    holds, duplicates = len(pipeline.notes("held back")), pipeline.total("duplicates")
    print(f"{len(checks)} imports checked, {holds} held changes back; {duplicates} duplicates")
    assert min(holds, duplicates) > 0, "the run was too gentle to show anything"
    seats = Topic(pipeline.broker, f"{pipeline.prefix}.public.seat")
    assert any(b'"snapshot":"incremental"' in (value or b"") for value in seats.read().values())

    # Compaction leaves only the tombstones of deletes that `late` has not read.
    postgres.run("DELETE FROM seat WHERE id % 2 = 0")
    compact(pipeline, "seat", lambda: postgres.run("UPDATE seat SET holder = holder + 1"))
    for schema in ("late", "afresh"):
        pipeline.catch_up(schema)
    assert pipeline.notes("diverged") == []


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
    pipeline.source.run(f"""
        CREATE TABLE typed (id INTEGER PRIMARY KEY, {columns}); INSERT INTO typed VALUES (1, {row});
        CREATE TABLE ends (id INTEGER PRIMARY KEY, a TIMESTAMP, b TIMESTAMP(3), c TIMESTAMPTZ, d DATE);
        {infinite.format(1, "")} {infinite.format(2, "-")}
    """)
    pipeline.connect.start_streaming()
    pipeline.source.run(f"""
        INSERT INTO typed VALUES (2, {row}); INSERT INTO typed VALUES (3);
        {infinite.format(3, "")} {infinite.format(4, "-")}
    """)

    pipeline.catch_up()

    assert pipeline.total("inserts") == 7
