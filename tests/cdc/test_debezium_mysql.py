"""Real MySQL, Debezium and Kafka Connect."""

import os
import re
from random import Random

import pytest

from tests.cdc import bank
from tests.cdc.pipeline import Pipeline
from tests.cdc.servers.mysql import MySql
from tests.harness.waiting import wait_until

pytestmark = pytest.mark.slow

SET_UP = f"""
    CREATE TABLE account (id INT PRIMARY KEY, balance DECIMAL(12, 2) NOT NULL);
    CREATE TABLE transfer (id INT AUTO_INCREMENT PRIMARY KEY, payer INT, amount DECIMAL(12, 2));
    CREATE TABLE seat (id INT PRIMARY KEY, holder INT);
    CREATE TABLE visit (seat INT, score INT);
    CREATE TABLE branch (id INT PRIMARY KEY, town VARCHAR(20), staff SMALLINT, share FLOAT);
    CREATE TABLE mark (id INT PRIMARY KEY, n INT);
    CREATE TABLE draft (id INT PRIMARY KEY);
    INSERT INTO account VALUES {", ".join(f"({n}, 1000)" for n in range(bank.ACCOUNTS))};
    INSERT INTO transfer VALUES (1, 1, 0); INSERT INTO seat VALUES (0, 0); INSERT INTO visit VALUES (0, 0), (0, 0);
    INSERT INTO branch VALUES (1, 'Oslo', 3, 0.5), (2, 'Bern', 4, 0.25), (3, 'Lima', 5, 0.25);
    INSERT INTO mark VALUES (1, 0); INSERT INTO draft VALUES (1);
"""
# Connect is down while each of these runs.
MIGRATIONS = [
    """
    ALTER TABLE transfer ADD memo VARCHAR(9) NOT NULL DEFAULT 'none', MODIFY amount DECIMAL(16, 4);
    ALTER TABLE branch RENAME COLUMN town TO city, MODIFY staff BIGINT, MODIFY share DOUBLE;
    UPDATE branch SET staff = 5000000000, share = 0.123456789012 WHERE id = 1;
    """,
    """
    RENAME TABLE branch TO office; UPDATE office SET id = 4 WHERE id = 2; ALTER TABLE office DROP share;
    TRUNCATE transfer; DROP TABLE draft;
    """,
    """
    CREATE TABLE _office_new LIKE office; ALTER TABLE _office_new CHANGE staff people BIGINT;
    INSERT INTO _office_new SELECT * FROM office;
    RENAME TABLE office TO _office_old, _office_new TO office; DROP TABLE _office_old;
    DELETE FROM office WHERE id = 3;
    """,
]


def transfers(random):
    """The balances change in one statement, so a transaction that loses a deadlock keeps the total too."""

    def one():
        (payer, payee), amount = random.sample(range(bank.ACCOUNTS), 2), random.randint(1, 50_000) / 100
        return f"""
            SET binlog_transaction_compression = {random.choice(["ON", "OFF"])}; BEGIN;
            UPDATE account SET balance = balance + IF(id = {payer}, -1, 1) * {amount} WHERE id IN ({payer}, {payee});
            INSERT INTO transfer (payer, amount) VALUES ({payer}, {amount});
            UPDATE transfer SET payer = {payee} WHERE id = LAST_INSERT_ID();
            COMMIT;
        """

    return "".join(one() for _ in range(6))


def seats(random):
    def one():
        seat, holder = random.randrange(bank.SEATS), random.randrange(3)
        return random.choice([
            f"BEGIN; UPDATE seat SET holder = -1 WHERE id = {seat}; DO SLEEP(0.01); "
            f"DELETE FROM seat WHERE id = {seat}; COMMIT;",
            f"REPLACE INTO seat VALUES ({seat}, {holder});",
            f"INSERT INTO visit VALUES ({seat}, {holder}), ({seat}, {holder});",
            f"UPDATE visit SET score = {holder} WHERE seat = {seat} LIMIT 2;",
            f"DELETE FROM visit WHERE seat = {seat} LIMIT 1;",
        ])  # fmt: skip

    return "\n".join(one() for _ in range(10))


@pytest.fixture
def pipeline(world, broker):
    with MySql().running() as mysql:
        pipeline = Pipeline(world, broker, mysql)
        try:
            yield pipeline
        finally:
            pipeline.connect.kill()


def renumber_the_log(pipeline):
    """As after a failover: the GTIDs go on, and the files start again from 1."""
    mysql, mark = pipeline.source, "UPDATE mark SET n = n + 1"
    # The connector stores the transactions before its last one, and reads that one again.
    before = mysql.run("SELECT @@gtid_executed").split()[1]
    mysql.run(mark)
    stored = re.compile(f'"gtids":"{before}"'.encode())
    pipeline.catch_up()
    wait_until(lambda: stored.search(pipeline.connect.stored_offsets()), "Connect to store its last offset")
    pipeline.connect.crash()
    mysql.run(f"RESET BINARY LOGS AND GTIDS; SET GLOBAL gtid_purged = '{before}'; {mark}; {mark}")
    pipeline.connect.start_streaming()


def test_a_bank_follows_its_ddl_through_kills_and_a_renumbered_log(pipeline):
    seed = int(os.environ.get("CHANGES_SEED", "0"))
    random, mysql = Random(seed), pipeline.source

    def take_some():
        for _ in range(8):
            for schema in ("bank", "eager"):
                pipeline.take(schema, MAX_RECORDS_PER_RUN=random.choice([20, 100, 100_000]))
            assert pipeline.duckdb.run("SELECT sum(balance) AS total FROM bank.account") == [{"total": bank.TOTAL}]

    mysql.run(f"FLUSH BINARY LOGS; FLUSH BINARY LOGS; {SET_UP}")
    pipeline.connect.start_streaming()
    pipeline.catch_up()
    with pipeline.clients(seed, transfers, transfers, seats, seats):
        for migration in MIGRATIONS:
            take_some()
            pipeline.connect.crash()
            mysql.run(migration)
            pipeline.connect.start_streaming()
        take_some()
    renumber_the_log(pipeline)
    with pipeline.clients(seed + 10, transfers, seats):
        take_some()

    for schema in ("bank", "eager", "afresh"):
        pipeline.catch_up(schema)
        pipeline.reports.clear()
        pipeline.take(schema)
        assert (pipeline.total("rows_imported"), pipeline.notes("diverged")) == (0, [])
    [counted] = pipeline.duckdb.run("SELECT count(*) AS n FROM _kafka.runs WHERE note NOT LIKE '%, 0 duplicates%'")
    assert counted["n"] > 0, "the run was too gentle to show anything"
