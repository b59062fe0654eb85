"""DuckDB 2.0.0 can hide a large first insert. Each test reads values in the process that imported them."""

import pytest

from tests.harness.clients import SqlError, parse_rows
from tests.harness.producer import Record, produce
from tests.harness.sql import import_into, literal
from tests.harness.topic import Topic

RECORDS = 300_000
EMPTY = "SELECT range AS n FROM range(1) LIMIT 0"
VALUES = "SELECT count(n) AS rows, sum(n)::BIGINT AS total FROM t"


def numbers(broker, name, count):
    topic = Topic(broker, name).create()
    produce(topic, (Record(b'{"n": %d}' % n) for n in range(count)))
    return {"BOOTSTRAP_SERVERS": broker.address, "TOPIC_NAME": name, "RECORD_VALUE_FORMAT": "json"}


def each_once(count):
    return {"rows": count, "total": sum(range(count))}


@pytest.fixture(scope="module")
def source(broker):
    return numbers(broker, "past-a-row-group", RECORDS)


@pytest.mark.parametrize("client", ["program", "stock_duckdb"])
@pytest.mark.parametrize(
    ("script", "into", "own"),
    [
        ("{}", "t", {"CREATE_TABLE": "true"}),
        (f"BEGIN; CREATE TABLE t AS {EMPTY}; {{}}; COMMIT", "t", {}),
        (f"CREATE TABLE t (n BIGINT); BEGIN; INSERT INTO t {EMPTY}; {{}}; COMMIT", "t", {}),
        (
            "CREATE TABLE t (n BIGINT); BEGIN; CREATE TABLE s AS FROM t LIMIT 0; {}; INSERT INTO t FROM s; COMMIT",
            "s",
            {"TABLE_NAME": "t"},
        ),
        (
            f"BEGIN; CREATE TABLE t AS {EMPTY}; CREATE TABLE s AS {EMPTY}; {{}}; INSERT INTO t FROM s; COMMIT",
            "s",
            {"TABLE_NAME": "t"},
        ),
    ],
    ids=["CREATE_TABLE", "CREATE TABLE AS", "empty INSERT", "staging", "staging into a new table"],
)
def test_imported_rows_can_be_read_changed_and_copied(world, source, client, script, into, own):
    def statement(target, properties):
        text = import_into(target, {**source, **properties})
        return text if client == "program" else f"PRAGMA kafka_sql({literal(text)})"

    file = literal(world.folder / "copy.parquet")
    use = f"UPDATE t SET n = n + 1; COPY t TO {file}; UPDATE t SET n = n - 1; {statement('t', {})}"
    copied = f"SELECT *, (SELECT sum(n - 1)::BIGINT FROM {file}) AS copied FROM ({VALUES})"

    rows = getattr(world, client).run(f"{script.format(statement(into, own))}; {use}; {copied}")

    assert rows[-1] == {**each_once(RECORDS), "copied": sum(range(RECORDS))}


def test_the_readmes_import_catches_up_on_more_than_one_run_takes(world, broker):
    count = 1_200_000
    statement = import_into("t", {**numbers(broker, "past-the-cap", count), "CREATE_TABLE": "true"})

    for _ in range(2):
        done = world.program.invoke(
            "run", world.database, "-c", f"{statement}; {VALUES}", "--until-caught-up", "--format=json"
        )
        assert parse_rows(done.stdout)[-1] == each_once(count), done.stderr


def test_rows_that_the_users_own_sql_has_hidden_stop_the_import(world, source):
    client, statement = world.stock_duckdb, import_into("t", {**source, "START_AT": "latest"})
    client.run(f"CREATE TABLE old AS SELECT range AS n FROM range({RECORDS})")
    client.run(f"BEGIN; CREATE TABLE t AS {EMPTY}; INSERT INTO t FROM old; COMMIT")

    with pytest.raises(SqlError, match=r"(?s)DuckDB hides rows of main\.t.*CHECKPOINT"):
        client.run(statement)
    client.run("CHECKPOINT")
    client.run(statement)
    assert client.run(VALUES) == [each_once(RECORDS)]


@pytest.mark.parametrize("before", ["", f"BEGIN; INSERT INTO t {EMPTY};"], ids=["alone", "after an empty INSERT"])
@pytest.mark.parametrize("is_one_call", [False, True])
def test_a_prepared_import_hides_no_rows(world, source, before, is_one_call):
    client = world.stock_duckdb
    client.run(f"CREATE TABLE t (n BIGINT); PRAGMA kafka_prepare({literal(import_into('t', source))})")
    rest = [before, "PRAGMA kafka_apply(RUN = getvariable('kafka_run'));", before and "COMMIT;"]

    for sql in ["".join(rest)] if is_one_call else filter(None, rest):
        client.run(sql)

    assert client.run(VALUES) == [each_once(RECORDS)]
