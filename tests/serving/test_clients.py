"""psql, psycopg, JDBC, SQLAlchemy with pandas, and the queries that Grafana sends."""

import itertools
import subprocess
import threading
from datetime import datetime
from pathlib import Path

import pandas
import psycopg
import pytest
import sqlalchemy
from psycopg import errors

from tests.harness.paths import JDBC_LIBS
from tests.harness.ports import LOOPBACK
from tests.harness.server import PASSWORD
from tests.harness.sql import ENDLESS
from tests.harness.waiting import DEADLINE_SECONDS


def lines(done):
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout.splitlines()


def test_psql_lists_and_describes(shop):
    assert lines(shop.psql(r"\dt"))[2:-1] == ["main|orders|table|owner"]
    assert lines(shop.psql(r"\dt stock.*"))[2:-1] == ["stock|Shelf 1|table|owner"]
    assert lines(shop.psql(r"\dn"))[2:-1] == ["main|owner", "stock|owner"]
    assert lines(shop.psql(r"\d orders"))[2:] == [
        "id|bigint||not null|",
        "item|text||not null|'tea'",
        "price|numeric(12,2)|||",
        "placed|timestamp without time zone|||",
        "tags|text[]|||",
        "address|json|||",
        "Indexes:",
        '    "orders_id_pkey" PRIMARY KEY, art (id)',
    ]
    more = shop.psql(
        r"\pset format aligned", r"\d+ orders", r"\d+ dear", r"\d", r"\dt+", r"\dv", r"\l", r'\d stock."Shelf 1"'
    )
    assert all(
        text in "\n".join(lines(more)) for text in ("What was sold", "PRIMARY KEY, art (id)", "price > 100", " shop ")
    )


def test_psql_runs_duckdbs_sql(shop):
    done = shop.psql(
        "FROM dear SELECT count(*) AS n; SELECT ';' AS s -- ;",
        "SHOW TABLES",
        "DESCRIBE dear",
        "SUMMARIZE dear",
        "EXPLAIN FROM dear",
    )

    assert lines(done)[:6] == ["n", "19", "(1 row)", "s", ";", "(1 row)"]
    assert lines(done)[7:10] == ["main|dear", "main|orders", "stock|Shelf 1"]


def test_jdbc(shop):
    assert any(JDBC_LIBS.glob("*.jar")), f"the driver is not in {JDBC_LIBS}: `make test` fetches it"
    java = ["java", "-XX:TieredStopAtLevel=1", "-Duser.timezone=GMT+02:00", "-cp", f"{JDBC_LIBS}/*"]
    command = [
        *java,
        Path(__file__).with_name("Reader.java"),
        f"jdbc:postgresql://{LOOPBACK}:{shop.sql_port}/x",
        PASSWORD,
    ]

    assert lines(subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE_SECONDS)) == [
        "tables: main orders TABLE; stock Shelf 1 TABLE; main dear VIEW",
        "columns: id int8 NO; item text NO; price numeric YES; placed timestamp YES; tags _text YES; address json YES",
        "price: 12 2",
        "key: id 1",
        "schemas: main; pg_catalog; stock",
        "catalogs: shop",
        "isolation: true",
        "zone: 2",
        *['row: 3 3.75 2026-01-01 03:00:00.0 {"city":"Bonn","zip":53111}'] * 8,
        "tags: [a, b]",
        "described: int8 2",
        f"streamed: {sum(range(10_000))}",
        "error: 57014",
        "error: 25006",
        "valid: true",
    ]


def test_sqlalchemy_reflects_and_pandas_reads(shop):
    engine = sqlalchemy.create_engine(shop.url.replace("postgresql:", "postgresql+psycopg:"))
    inspector = sqlalchemy.inspect(engine)
    orders = sqlalchemy.Table("orders", sqlalchemy.MetaData(), autoload_with=engine)
    with engine.connect().execution_options(stream_results=True) as connection:
        chunks = list(pandas.read_sql(sqlalchemy.select(orders).where(orders.c.id < 50), connection, chunksize=20))

    assert (inspector.get_schema_names(), inspector.get_table_names(), inspector.get_view_names()) == (
        ["main", "stock"],
        ["orders"],
        ["dear"],
    )
    assert [str(column.type) for column in orders.columns] == [
        "BIGINT",
        "TEXT",
        "NUMERIC(12, 2)",
        "TIMESTAMP",
        "ARRAY",
        "JSON",
    ]
    assert (orders.primary_key.columns.keys(), orders.c.item.comment) == (["id"], "What was sold")
    assert [len(chunk) for chunk in chunks] == [20, 20, 10]
    assert chunks[0].iloc[1].tolist() == [
        1,
        "item 1",
        1.25,
        datetime(2026, 1, 1, 1),
        ["a", "b"],
        {"city": "Bonn", "zip": 53111},
    ]
    assert pandas.read_sql_table("Shelf 1", engine, schema="stock").to_numpy().tolist() == [["tea", 7]]
    engine.dispose()


def test_what_grafana_asks(shop):
    on_the_path = """quote_ident(table_schema) IN (
        SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
        FROM generate_series(
            array_lower(string_to_array(current_setting('search_path'), ','), 1),
            array_upper(string_to_array(current_setting('search_path'), ','), 1)
        ) AS i, string_to_array(current_setting('search_path'), ',') s)"""
    tables = f"""SELECT CASE WHEN {on_the_path} THEN quote_ident(table_name)
        ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
        FROM information_schema.tables
        WHERE quote_ident(table_schema) NOT IN ('information_schema', 'pg_catalog') ORDER BY 1"""
    name = """parse_ident('stock."Shelf 1"')"""
    columns = f"""SELECT quote_ident(column_name) FROM information_schema.columns
        WHERE CASE WHEN array_length({name}, 1) = 2 THEN table_schema = ({name})[1] AND table_name = ({name})[2] END"""

    assert shop.query("SELECT current_setting('server_version_num')::int / 100") == [(1600,)]
    assert shop.query("SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'") == []
    assert shop.query(tables) == [("dear",), ("orders",), ('stock."Shelf 1"',)]
    assert shop.query(columns) == [("item",), ("count",)]


def test_what_pools_send(shop):
    with shop.reader() as reader:
        for sql in (
            "SET datestyle = ISO",
            "SET extra_float_digits TO 3",
            "SET search_path = public, stock",
            "SET TIME ZONE 'Asia/Tokyo'",
        ):
            reader.execute(sql)
        assert reader.execute('SELECT count, hour(to_timestamp(0)) FROM "Shelf 1"').fetchall() == [(7, 9)]
        assert str(reader.info.timezone) == "Asia/Tokyo"
        assert shop.query("SELECT hour(to_timestamp(0))") == [(0,)]
        for sql in ("DEALLOCATE ALL", "DISCARD ALL", ""):
            reader.execute(sql)
        assert reader.execute("SHOW timezone").fetchall() == [("UTC",)]


@pytest.mark.parametrize(
    ("sql", "state"),
    [
        ("SELEC 1 2", "42601"),
        ("FROM nothing", "42P01"),
        ("FROM main.nothing", "42P01"),
        ("SELECT nothing FROM orders", "42703"),
        ("SELECT nothing(1)", "42883"),
        ("SELECT 'x'::INTEGER", "22P02"),
        ("SELECT 2147483647::INTEGER + id::INTEGER FROM orders", "22003"),
        ("SELECT 1 // id FROM orders", "22012"),
        ("SET datestyle = German", "0A000"),
        ("SET TimeZone = 'Mars'", "22023"),
    ],
)
def test_an_error_has_its_sqlstate_and_the_connection_goes_on(shop, sql, state):
    with shop.reader() as reader:
        with pytest.raises(psycopg.Error) as raised:
            reader.execute(sql)
        assert (raised.value.sqlstate, reader.execute("SELECT 1").fetchall()) == (state, [(1,)])


def test_a_failed_block_waits_for_its_rollback(shop):
    with shop.reader(autocommit=False) as reader:
        reader.execute("SET LOCAL TimeZone = 'Asia/Tokyo'")
        with pytest.raises(errors.UndefinedTable), reader.transaction():
            reader.execute("FROM nothing")
        assert reader.execute("SHOW TimeZone").fetchall() == [("Asia/Tokyo",)]
        with pytest.raises(errors.UndefinedTable):
            reader.execute("FROM nothing")
        with pytest.raises(errors.InFailedSqlTransaction):
            reader.execute("SELECT 1")
        reader.rollback()
        assert reader.execute("SHOW TimeZone").fetchall() == [("UTC",)]


def test_an_endless_result_streams_and_can_be_cancelled(shop):
    with shop.reader() as reader:
        rows = reader.cursor().stream("FROM range(1_000_000_000_000_000)")
        assert list(itertools.islice(rows, 5000))[-1] == (4999,)
        rows.close()

        has_ended = threading.Event()

        def cancel():
            while not has_ended.wait(0.1):
                reader.cancel_safe()

        canceller = threading.Thread(target=cancel)
        canceller.start()
        with pytest.raises(errors.QueryCanceled, match="user request"):
            reader.execute(ENDLESS)
        has_ended.set()
        canceller.join()

        reader.execute("SET statement_timeout = '100ms'")
        with pytest.raises(errors.QueryCanceled, match="statement timeout"):
            reader.execute(ENDLESS)


def test_a_cursor_goes_on_after_another_query_unless_it_is_too_large_to_keep(shop):
    with shop.reader(autocommit=False) as reader, reader.cursor("small") as small, reader.cursor("large") as large:
        small.execute("FROM range(%s)", [10_000])
        first = small.fetchmany(3)
        large.execute("FROM range(1_000_000_000)")
        assert reader.execute("SELECT 1").fetchall() == [(1,)]
        assert first + small.fetchall() == [(n,) for n in range(10_000)]
        with pytest.raises(errors.ProgramLimitExceeded, match="too large to keep"):
            large.fetchall()
        reader.rollback()


@pytest.mark.parametrize(("level", "seen"), [(None, 1), (psycopg.IsolationLevel.REPEATABLE_READ, 0)])
def test_each_query_sees_the_latest_commit_unless_a_snapshot_is_asked_for(shop, level, seen):
    with shop.reader(autocommit=False) as reader:
        reader.isolation_level = level
        reader.execute("SELECT 1")
        shop.program.run("INSERT INTO orders (id) VALUES (-1)")
        found = reader.execute("SELECT count(*) FROM orders WHERE id < 0").fetchall()
    shop.program.run("DELETE FROM orders WHERE id < 0")

    assert found == [(seen,)]


def test_a_prepared_query_sees_a_new_column(shop):
    shop.program.run("CREATE TABLE growing AS SELECT 1 AS a")
    with shop.reader() as reader:
        before = reader.execute("FROM growing", prepare=True).fetchall()
        shop.program.run("ALTER TABLE growing ADD COLUMN b VARCHAR DEFAULT 'new'")
        after = reader.execute("FROM growing", prepare=True).fetchall()
    shop.program.run("DROP TABLE growing")

    assert (before, after) == ([(1,)], [(1, "new")])
