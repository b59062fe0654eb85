"""What release 9b1de6a stored goes on. The archive has its files and its broker's log, as `Shop.fill` left them."""

import shutil
import tarfile
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from tests.harness.broker import Broker
from tests.harness.clients import SqlError, StockDuckDB
from tests.harness.sql import import_into, literal
from tests.released.shop import Shop

OLD_SALES, NEW_SALES = [1, 2, 3, 1000], [5, 6]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("version-1.tar.xz")) as files:
        files.extractall(folder, filter="tar")
    with Broker(folder / "broker") as broker:
        shop = Shop(folder, broker)
        for topic, partitions in ((shop.sales, 2), (shop.changes, 2), (shop.audit, 1)):
            topic.partitions = partitions
            topic.await_leaders()
        shop.sell(*NEW_SALES)
        shop.end_transaction(8, 31)
        shop.change(9, 10, 1, "committed later")
        shop.end_transaction(9, 41)
        shop.audit_changes(20, 30, 10)
        yield shop


@pytest.fixture
def shop(released, tmp_path):
    shutil.copytree(released.folder, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("broker"))
    return Shop(tmp_path, released.broker)


def numbers(shop, table):
    return [row["n"] for row in shop.program.run(f"SELECT n FROM {table} ORDER BY n")]


@pytest.mark.parametrize(("table", "expected"), [("sales", [1, 2, 3, 5, 6]), ("plain", sorted(OLD_SALES + NEW_SALES))])
def test_a_table_goes_on_through_its_stored_connection(shop, table, expected):
    shop.import_sales(table)
    shop.program.run(f"ALTER TABLE {table} RENAME TO renamed")
    shop.import_sales("renamed")

    assert numbers(shop, "renamed") == expected


def test_a_one_statement_pragma_goes_on(shop):
    source = {"BOOTSTRAP_SERVERS": shop.broker.address, "TOPIC_NAME": "sales", "RECORD_VALUE_FORMAT": "json"}
    with closing(StockDuckDB(shop.program.database)) as client:
        for table in ("plain", "plain_new"):
            client.run(import_into(table, source))

    assert numbers(shop, "plain") == numbers(shop, "plain_new") == sorted(OLD_SALES + NEW_SALES)


def test_a_pending_reset_is_followed(shop):
    shop.import_sales("rewound")

    assert numbers(shop, "rewound") == [1, 2, 3, 3, 5, 6, 1000]


def test_a_swap_before_the_first_import_is_noticed(shop):
    shop.program.run("DROP TABLE plain; ALTER TABLE plain_new RENAME TO plain")

    with pytest.raises(SqlError, match=r"filled as main\.plain_new"):
        shop.import_sales("plain")


def test_rejected_records_are_retried(shop):
    shop.program.run("ALTER TABLE sales ALTER n TYPE BIGINT; PRAGMA kafka_retry_rejected(TABLE_NAME = 'sales')")
    shop.import_sales("sales")

    assert numbers(shop, "sales") == sorted(OLD_SALES + NEW_SALES)
    assert [row["missing"] for row in shop.command("verify", "shop.duckdb", "sales")] == [0, 0]


def test_a_retry_waits_until_an_import_has_shown_its_staging_table(shop):
    retry = "PRAGMA kafka_retry_rejected(TABLE_NAME = 'final')"
    with pytest.raises(SqlError, match="Run the import once"):
        shop.program.run(retry)
    shop.import_sales("staging", TABLE_NAME="final")
    shop.program.run(f"ALTER TABLE staging ALTER n TYPE BIGINT; {retry}")

    assert (numbers(shop, "staging"), numbers(shop, "final")) == ([5, 6, 1000], [1, 2, 3])


def test_a_replica_applies_its_held_change_and_no_stored_position_makes_it_skip_one(shop):
    [report] = shop.replicate()

    assert (report["rows_imported"], report["duplicates"]) == (2, 0)
    assert shop.program.run("FROM replica.pets ORDER BY id") == [
        {"id": 1, "name": "committed later"},
        {"id": 2, "name": "held"},
    ]


def test_a_history_knows_a_replay_by_its_own_rows(shop):
    [report] = shop.keep_history()

    assert (report["rows_imported"], report["duplicates"]) == (1, 2)
    assert [tuple(row.values()) for row in shop.program.run("SELECT cdc_sequence, name FROM history ORDER BY 1")] == [
        (1, "at 20"),
        (2, "at 30"),
        (3, "at 10"),
    ]


def test_a_folder_goes_on(shop):
    shop.export()

    rows = duckdb.sql(f"SELECT n FROM read_parquet({literal(shop.folder / 'lake/*.parquet')}) ORDER BY n").fetchall()
    assert [n for (n,) in rows] == sorted(OLD_SALES + NEW_SALES)


def test_the_status_keeps_its_counts(shop):
    def status(name):
        return next(row for row in shop.command("status", "shop.duckdb") if row["name"] == name)

    assert (status("main.sales")["rows_imported"], status('replica."*"')["held_changes"]) == (3, 1)
    shop.import_sales("sales")
    assert (status("main.sales")["rows_imported"], status("main.sales")["rows_rejected"]) == (5, 1)
