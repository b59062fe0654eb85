"""What real Debezium wrote, against the rows that its source ended with. No result may depend on the cuts."""

import json
from datetime import date, timedelta
from decimal import Decimal

import pytest

from tests.cdc.capture import FOLDER, Capture
from tests.harness.clients import SqlError

# How many records come before each `-- import here`.
MARKS = {
    "mongo": [3],
    "mysql-compress": [1],
    "mysql-failover": [6],
    "mysql-flat-noschema": [2],
    "mysql-flat-rewrite": [3],
    "mysql-newpk": [4],
    "mysql-nopk": [3],
    "mysql-rencol": [4],
    "mysql-rentab": [5],
    "mysql-transaction-truncate": [11, 16],
    "mysql-types": [30],
    "mysql-widenfl": [1],
    "mysql-widenint": [2],
    "pg-added-default": [2],
    "pg-flat-toast": [2],
    "pg-incremental": [4],
    "pg-other-key": [2],
    "pg-second-snapshot": [2],
    "pg-waited-insert": [2],
}
WITH_TESTS_OF_THEIR_OWN = {"mongo", "mysql-flat-noschema", "mysql-types", "pg-second-snapshot"}


@pytest.fixture(params=["whole", "marks", "records"])
def replay(request, world):
    def run(name, *, with_ddl=True, **properties):
        capture = Capture(world, name, with_ddl=with_ddl)
        left_out = len(Capture.read(name, with_ddl=True)) - len(capture.records)
        marks = [mark - min(left_out, 2) for mark in MARKS[name]]
        cuts = {"whole": [], "marks": marks, "records": range(1, len(capture.records))}[request.param]
        return capture, capture.replay(cuts, **properties)

    return run


def as_the_source_prints(value, like):
    """`like` is the source's value, which says how a number is written."""
    match value:
        case bytes():
            return f"hex:{value.hex()}"
        case date() | timedelta():
            return str(value)
        case Decimal():
            return like if like is not None and Decimal(like) == value else value
    return value


def tables(world):
    run = world.stock_duckdb.run
    found = {}
    for row in run("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'replica'"):
        name = f"replica.{row['table_name']}"
        # Python would print a FLOAT with the digits of a DOUBLE.
        casts = {"FLOAT": "{0}::VARCHAR::DOUBLE AS {0}", "TIMESTAMP WITH TIME ZONE": "timezone('UTC', {0}) AS {0}"}
        columns = [casts.get(each["column_type"], "{0}").format(each["column_name"]) for each in run(f"DESC {name}")]
        found[row["table_name"]] = run(f"SELECT {', '.join(columns)} FROM {name} ORDER BY ALL")
    return found


def assert_equal(ours, theirs):
    assert ours.keys() == theirs.keys()
    for table, rows in theirs.items():
        expected = sorted(rows, key=lambda row: list(row.values())[:2])
        printed = [
            {name: as_the_source_prints(value, like.get(name)) for name, value in row.items()}
            for row, like in zip(ours[table], expected, strict=True)
        ]
        assert printed == expected, table


def notes(report):
    return " ".join(row["note"] or "" for row in report)


def test_every_capture_is_tested():
    assert set(MARKS) == {path.name for path in FOLDER.iterdir() if path.is_dir()}


@pytest.mark.parametrize("name", sorted(set(MARKS) - WITH_TESTS_OF_THEIR_OWN))
def test_the_replica_ends_equal_to_its_source(world, replay, name):
    capture, report = replay(name)

    assert_equal(tables(world), capture.final)
    assert "diverged" not in notes(report)
    assert sum(row["rows_imported"] for row in capture.take()) == 0


@pytest.mark.parametrize("name", ["mysql-flat-rewrite", "pg-flat-toast"])
def test_flattened_rows_are_debeziums_under_the_name_upsert_too(world, replay, name):
    capture, _ = replay(name, CDC_FORMAT="upsert")

    assert_equal(tables(world), capture.final)


@pytest.mark.parametrize("name", ["debezium", "upsert"])
def test_flattened_rows_without_a_schema_fill_a_table_that_gives_the_types(world, replay, name):
    world.stock_duckdb.run("""
        CREATE SCHEMA replica;
        CREATE TABLE replica.t (
            id INTEGER, name VARCHAR, price DECIMAL(10, 2), born DATE,
            seen TIMESTAMP, made TIMESTAMP, ts TIMESTAMPTZ, b BLOB
        )
    """)

    capture, _ = replay(
        "mysql-flat-noschema", CDC_FORMAT=name, DECIMAL_ENCODING="unscaled", EPOCH_UNITS="seen = us, made = ms"
    )

    assert_equal(tables(world), capture.final)


def test_mongodb_gives_whole_documents(world, replay):
    capture, _ = replay("mongo")

    documents = {row["_id"]: json.loads(row["document"]) for row in tables(world)["pets"]}
    assert documents == {str(document["_id"]): document for document in capture.final["pets"]}


def test_a_documents_members_fill_the_columns_of_their_names(world, replay):
    world.stock_duckdb.run("CREATE SCHEMA replica; CREATE TABLE replica.pets (_id INTEGER, n INTEGER, document JSON)")

    replay("mongo")

    assert [(row["_id"], row["n"]) for row in tables(world)["pets"]] == [(1, 10), (3, None), (4, 4)]


def test_each_of_mysqls_types(world, replay):
    # Debezium's defaults have changed the values of these before they reach Kafka.
    capture, _ = replay("mysql-types", EXCLUDE_TABLES="dflt|ubig|zero")
    ours, theirs = (
        tables(world),
        {name: capture.final[name] for name in capture.final.keys() - {"dflt", "ubig", "zero"}},
    )

    for row in ours["misc"] + theirs["misc"]:
        # And of the year 0.
        row.update(j=json.loads(row["j"]), y=None if row["id"] % 10 == 3 else row["y"])
    for row in ours["bits"]:
        row.update({name: int(row[name], 2).to_bytes(-(-len(row[name]) // 8)) for name in ("b5", "b12", "b64")})
        row["b1"] = bytes([row["b1"]])
    for row in ours["decs"]:
        row.update({name: Decimal(row[name]) for name in ("c", "e")})
    for row in ours["geo"]:
        row.update(
            {name: (row[name]["srid"] or 0).to_bytes(4, "little") + row[name]["wkb"] for name in ("g", "p", "ls")}
        )
    for row in theirs["vec"]:
        row["v"] = json.loads(row["v"])
    assert_equal(ours, theirs)


def test_a_second_snapshot_diverges_the_table_until_one_statement_has_removed_the_stale_row(world, replay):
    capture, report = replay("pg-second-snapshot")
    assert "resnap has diverged" in notes(report)
    assert "resnap has diverged" in notes(capture.take())

    [removed] = capture.take(REMOVE_STALE_ROWS="true")

    assert_equal(tables(world), capture.final)
    assert removed["deletes"] == 1
    assert "diverged" not in notes([removed, *capture.take()])


def test_a_key_that_the_before_image_does_not_have_is_refused(world, replay):
    world.stock_duckdb.run("CREATE SCHEMA replica; CREATE TABLE replica.users (id INTEGER, email TEXT PRIMARY KEY)")

    with pytest.raises(SqlError, match="REPLICA IDENTITY FULL"):
        replay("pg-other-key")


def test_a_table_of_the_users_does_not_follow_a_key_that_gains_a_column(world, replay):
    world.stock_duckdb.run(
        "CREATE SCHEMA replica; CREATE TABLE replica.t (id INTEGER PRIMARY KEY, v INTEGER, n INTEGER)"
    )

    with pytest.raises(SqlError, match=r"is \(id\), and its source now has \(id, v\)"):
        replay("mysql-newpk")


@pytest.mark.parametrize(("name", "narrow"), [("mysql-widenfl", "FLOAT"), ("mysql-widenint", "INTEGER")])
def test_a_table_of_the_users_stops_when_its_source_widens(world, replay, name, narrow):
    world.stock_duckdb.run(f"CREATE SCHEMA replica; CREATE TABLE replica.t (id INTEGER, n {narrow})")

    with pytest.raises(SqlError, match="ALTER TABLE"):
        replay(name, CREATE_TABLE="false")


def test_without_its_ddl_a_renamed_column_is_reported(replay):
    _, report = replay("mysql-rencol", with_ddl=False)

    assert "t has diverged from its source: column s went as s2 came" in notes(report)


def test_without_its_ddl_a_renamed_table_is_reported(replay):
    _, report = replay("mysql-rentab", with_ddl=False)

    assert "u has diverged from its source: it may be t under a new name" in notes(report)


def test_a_rename_is_mended_when_its_ddl_is_read_last(world):
    capture = Capture(world, "mysql-rentab")
    for is_ddl in (False, True):
        capture.send(record for record in capture.records if ("." not in record["topic"]) == is_ddl)
        report = capture.take()

    assert_equal(tables(world), capture.final)
    assert "diverged" not in notes(report)


def test_a_truncate_is_a_transaction_of_its_own(world, replay):
    capture, report = replay("mysql-transaction-truncate", CONSISTENCY="transaction")

    assert_equal(tables(world), capture.final)
    assert "held back" not in notes(report)


@pytest.mark.parametrize(
    ("name", "changes"),
    [("mysql-compress", 7), ("mysql-failover", 6), ("mysql-nopk", 5), ("pg-incremental", 11), ("pg-waited-insert", 5)],
)
def test_a_history_has_each_change_once(world, replay, name, changes):
    capture, _ = replay(name, CDC_MODE="history")
    capture.send(capture.records)
    capture.take(CDC_MODE="history")

    [rows] = tables(world).values()
    assert sorted(row["cdc_sequence"] for row in rows) == list(range(1, changes + 1))
