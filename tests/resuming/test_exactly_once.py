"""Killed imports and competing imports leave each record exactly once."""

import copy
import random
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import pytest

from tests.harness.clients import SqlError, StockDuckDB
from tests.harness.counting import assert_each_record_once
from tests.harness.producer import Record, produce
from tests.harness.sql import OFFSET_COLUMNS, literal
from tests.harness.waiting import DEADLINE_SECONDS

PARTITIONS = 3
TABLES = {"offset-columns": f"n BIGINT, {OFFSET_COLUMNS}", "checkpoint-only": "n BIGINT"}


class Numbers:
    """A topic of the numbers from 0 up, so that a loss or a repeat shows without offset columns."""

    def __init__(self, world):
        self.topic = world.new_topic(PARTITIONS)
        self.statement = world.import_into("t", RECORD_VALUE_FORMAT="json")
        self.written = 0

    def write(self, records):
        numbers = range(self.written, self.written + records)
        produce(self.topic, (Record(b'{"n":%d}' % n, partition=n % PARTITIONS) for n in numbers), "lz4")
        self.written += records

    def assert_each_once(self, client):
        found = client.run("SELECT count(*) AS rows, count(DISTINCT n) AS different, max(n) AS highest FROM t")
        assert found == [{"rows": self.written, "different": self.written, "highest": self.written - 1}]


@pytest.fixture
def numbers(world):
    return Numbers(world)


@pytest.mark.parametrize("columns", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize(
    ("seed", "kills"), [(1, 12), *(pytest.param(seed, 60, marks=pytest.mark.slow) for seed in (2, 3))]
)
def test_imports_killed_at_random_moments(world, numbers, columns, seed, kills):
    chance = random.Random(seed)
    program = world.program
    program.run(f"CREATE TABLE t ({columns}); CREATE TABLE rehearsal ({columns})")
    numbers.write(20_000)
    # The moments span one whole import on this machine, from start-up to closing the file.
    started = time.monotonic()
    program.run(world.import_into("rehearsal", RECORD_VALUE_FORMAT="json"))
    span = time.monotonic() - started

    killed = 0
    for attempt in count():
        assert attempt < 20 * kills, "the imports end before they can be killed"
        with program.running(numbers.statement) as process:
            try:
                process.wait(chance.uniform(0.2, 1.1) * span)
            except subprocess.TimeoutExpired:
                process.kill()
            _, errors = process.communicate()
        assert process.returncode in (0, -signal.SIGKILL), errors
        killed += process.returncode != 0
        if killed == kills:
            break
        numbers.write(5_000)

    program.run(numbers.statement)
    numbers.assert_each_once(program)


def test_an_import_killed_halfway_leaves_nothing(world, backlog):
    before = world.program.contents()
    with backlog.paused_import() as process:
        process.kill()

    assert world.program.contents() == before
    world.program.run(world.import_into("t"))
    assert_each_record_once(world.program, backlog.RECORDS)


def test_a_second_process_is_told_to_retry(world, backlog):
    with backlog.paused_import() as first:
        with pytest.raises(SqlError, match="lock") as second:
            world.program.run(world.import_into("t"))
        backlog.resume()
        first.communicate(timeout=DEADLINE_SECONDS)

    assert (first.returncode, second.value.exit_code) == (0, 75)
    assert_each_record_once(world.program, backlog.RECORDS)


def another_connection(host: StockDuckDB):
    other = copy.copy(host)
    other.connection = host.connection.cursor()
    return other


def commits(client, *statements):
    try:
        for statement in statements:
            client.run(statement)
    except SqlError as error:
        if not any(sign in str(error).lower() for sign in ("conflict", "duplicate key")):
            raise
        return False
    return True


def prepare(world, numbers, columns, history):
    host = world.stock_duckdb
    host.run(f"CREATE TABLE t ({columns})")
    numbers.write(300)
    if history == "first-into-table":
        host.run(f"CREATE TABLE other ({columns})")
        host.run(world.import_into("other", RECORD_VALUE_FORMAT="json"))
    if history == "later":
        host.run(numbers.statement)
        numbers.write(300)
    return host, another_connection(host)


HISTORIES = ["first-into-database", "first-into-table", "later"]


@pytest.mark.parametrize("history", HISTORIES)
@pytest.mark.parametrize("overlap", ["both-uncommitted", "stale-snapshot"])
def test_of_two_overlapping_transactions_one_commits(world, numbers, history, overlap):
    first, second = prepare(world, numbers, TABLES["checkpoint-only"], history)
    for client in first, second:
        client.run("BEGIN; FROM t")

    first.run(numbers.statement)
    if overlap == "both-uncommitted":
        second_is_alive = commits(second, numbers.statement)
        first.run("COMMIT")
        assert not (second_is_alive and commits(second, "COMMIT"))
    else:
        first.run("COMMIT")
        assert not commits(second, numbers.statement, "COMMIT")

    numbers.assert_each_once(first)


@pytest.mark.parametrize("history", HISTORIES)
def test_two_imports_started_at_once(world, numbers, history):
    clients = prepare(world, numbers, TABLES["offset-columns"], history)
    together = threading.Barrier(len(clients))

    def compete(client):
        together.wait()
        return commits(client, numbers.statement)

    with ThreadPoolExecutor() as pool:
        for _ in range(3):
            numbers.write(3_000)
            assert any(list(pool.map(compete, clients)))
            numbers.assert_each_once(clients[0])


def test_imports_into_two_tables_do_not_hinder_each_other(world, numbers):
    first, second = prepare(world, numbers, TABLES["offset-columns"], "first-into-table")
    numbers.write(300)

    first.run("BEGIN")
    first.run(numbers.statement)
    second.run(world.import_into("other", RECORD_VALUE_FORMAT="json"))
    first.run("COMMIT")

    assert_each_record_once(first, numbers.written, "t")
    assert_each_record_once(first, numbers.written, "other")


@pytest.mark.parametrize("call", ["execute", "sql"])
def test_an_import_commits_though_its_report_is_never_fetched(world, call):
    numbers = Numbers(world)
    numbers.write(30)
    with closing(StockDuckDB(world.database)) as client:
        client.run("CREATE TABLE t (n BIGINT)")
        getattr(client.connection, call)(f"PRAGMA kafka_sql({literal(numbers.statement)})")

    numbers.assert_each_once(world.program)
    assert {row["rows_imported"] for row in world.program.run(numbers.statement)} == {0}


def test_an_error_after_the_insert_lets_no_commit_keep_the_rows(world):
    """A binder error does not by itself end a DuckDB transaction."""
    numbers = Numbers(world)
    numbers.write(30)
    with closing(StockDuckDB(world.database)) as client:
        client.run("CREATE TABLE t (n BIGINT)")
        client.run(numbers.statement)
        client.run("ALTER TABLE _kafka.rejected DROP COLUMN timestamp_ms")
        numbers.write(30)
        before = client.contents()

        client.run("BEGIN")
        with pytest.raises(SqlError, match="timestamp_ms"):
            client.run(numbers.statement)
        client.run("COMMIT")

        assert client.contents() == before
