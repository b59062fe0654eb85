"""Whatever DuckDB's optimiser makes of a statement, an import in it gives what a table of the new records would."""

import pytest

from tests.harness.clients import SqlError
from tests.harness.producer import Record, produce
from tests.harness.sql import import_into, literal
from tests.harness.topic import Topic

RECORDS = 300_000
SET_UP = f"""
    CREATE TABLE records AS SELECT range AS n, range % 1000 AS k FROM range({RECORDS});
    CREATE TABLE keys AS SELECT range * 2 AS k, range AS v FROM range(400);
    CREATE TABLE large AS SELECT range * 3 AS n FROM range(400000);
    CREATE TABLE nothing (k BIGINT);
    CREATE TABLE t (a BIGINT, b BIGINT);
    CREATE TABLE expected (a BIGINT, b BIGINT)"""
DIGEST = "SELECT count(*) AS rows, sum(hash(a, b))::VARCHAR AS digest FROM {} WHERE random() >= 0"

# `{}` is the import, or the table that stands in for it.
QUERIES = {
    "all": "FROM {}",
    "no column": "SELECT count(*), 0 FROM {}",
    "filter": "FROM {} WHERE k IN (1, 5) OR n IS NULL",
    "failing on null": "FROM {} WHERE CASE WHEN n IS NULL THEN error('a row that is no record') ELSE k < 5 END",
    "join": "SELECT n, v FROM {} JOIN keys USING (k)",
    "large join": "SELECT n, k FROM large JOIN {} USING (n)",
    "left join": "SELECT n, v FROM {} LEFT JOIN keys USING (k)",
    "unused right side": "SELECT k, v FROM keys LEFT JOIN (SELECT DISTINCT k FROM {}) USING (k)",
    "anti join": "FROM {} WHERE n NOT IN (FROM large)",
    "empty table": "SELECT n, k FROM {} JOIN nothing USING (k)",
    "emptied side": "FROM {} WHERE k IN (SELECT k FROM keys WHERE v % 2 = 7)",
    "any at all": "FROM keys WHERE EXISTS (FROM {})",
    "correlated": "SELECT k, (SELECT max(n) FROM {} AS new WHERE new.k = keys.k) FROM keys",
    "exists": "FROM keys WHERE EXISTS (FROM {} AS new WHERE new.n = keys.k * 500)",
    "window": "SELECT n, count(*) OVER (PARTITION BY k) FROM {}",
    "window filter": "FROM {} QUALIFY n = max(n) OVER (PARTITION BY k)",
    "two windows": "SELECT sum(n) OVER (PARTITION BY k), count(*) OVER () FROM {}",
    "first of each": "FROM {} QUALIFY row_number() OVER (PARTITION BY k ORDER BY n DESC) = 1",
    "distinct on": "SELECT DISTINCT ON (k) n, k FROM {} ORDER BY k, n",
    "distinct counts": "SELECT count(DISTINCT n), count(DISTINCT k) + sum(n) FROM {}",
    "grouping sets": "SELECT k, count(*) FROM {} GROUP BY ROLLUP (k, n % 2)",
    "named twice": "WITH new AS (FROM {}) FROM new WHERE k = 1 UNION ALL SELECT count(*), max(n) FROM new",
    "self join": "WITH new AS (FROM {}) SELECT one.n, other.k FROM new one JOIN new other ON one.n = other.n + 1",
    "recursive": "WITH RECURSIVE new AS MATERIALIZED (FROM {}), chain(n) AS "
    "(SELECT 1::BIGINT UNION ALL SELECT new.n FROM chain JOIN new ON new.n = chain.n * 50) SELECT n, 0 FROM chain",
}
DOUBTFUL = {
    "empty table": "WITH new AS (FROM {}) SELECT n, k FROM new JOIN nothing USING (k)",
    "inlined": "WITH new AS NOT MATERIALIZED (FROM {}) FROM new WHERE k = 1 UNION ALL SELECT count(*), 0 FROM new",
    "recursive": "WITH RECURSIVE chain(n) AS "
    "(SELECT 1::BIGINT UNION ALL SELECT new.n FROM chain JOIN {} new ON new.n = chain.n * 50) SELECT n, 0 FROM chain",
}


@pytest.fixture(scope="module")
def subquery(broker):
    topic = Topic(broker, "for-the-optimiser").create(3)
    produce(topic, (Record(b'{"n": %d, "k": %d}' % (n, n % 1000), partition=n % 3) for n in range(RECORDS)), "lz4")
    source = {"BOOTSTRAP_SERVERS": broker.address, "TOPIC_NAME": topic.name, "RECORD_VALUE_FORMAT": "json"}
    return f"({import_into('(n BIGINT, k BIGINT)', source)})"


def assert_as_from_a_table(client, query, report):
    client.run(f"INSERT INTO expected {query.format('records')}")
    assert sum(line["rows_imported"] for line in report) == RECORDS
    assert client.run(DIGEST.format("t")) == client.run(DIGEST.format("expected"))


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_each_record_is_seen_once(world, subquery, query):
    client = world.stock_duckdb
    client.run(SET_UP)

    assert_as_from_a_table(client, query, client.run(f"INSERT INTO t {query.format(subquery)}"))


@pytest.mark.parametrize("query", DOUBTFUL.values(), ids=DOUBTFUL)
def test_a_second_or_a_short_read_is_made_right_or_refused(world, subquery, query):
    client = world.stock_duckdb
    client.run(SET_UP)
    before = client.contents()

    try:
        report = client.run(f"INSERT INTO t {query.format(subquery)}")
    except SqlError as error:
        report = str(error)

    if isinstance(report, str):
        assert "so nothing was stored" in report
        assert client.contents() == before
    else:
        assert_as_from_a_table(client, query, report)


VERBS = ["INSERT INTO t FROM {}", "MERGE INTO t USING {} ON a = n WHEN NOT MATCHED THEN INSERT"]
NO_ROW = "SELECT range AS a, range AS b FROM range(1) LIMIT 0"


@pytest.mark.parametrize("verb", VERBS)
def test_duckdb_hides_no_row_of_a_table_that_was_just_made(world, subquery, verb):
    script = f"BEGIN; CREATE TABLE t AS {NO_ROW}; PRAGMA kafka_sql({literal(verb.format(subquery))}); COMMIT"

    rows = world.stock_duckdb.run(f"{script}; SELECT count(*) AS rows FROM t WHERE random() >= 0")

    assert rows == [{"rows": RECORDS}]


@pytest.mark.parametrize("verb", VERBS)
def test_rows_that_duckdb_would_hide_are_not_committed(world, subquery, verb):
    world.program.run("CREATE TABLE t (a BIGINT NOT NULL, b BIGINT)")

    with pytest.raises(SqlError, match="would hide the new rows"):
        world.program.run(f"BEGIN; INSERT INTO t {NO_ROW}; {verb.format(subquery)}; COMMIT")

    assert sum(line["rows_imported"] for line in world.program.run(verb.format(subquery))) == RECORDS


@pytest.mark.parametrize("client", ["program", "stock_duckdb"])
@pytest.mark.parametrize("verb", VERBS)
def test_duckdb_hides_no_row_of_a_table_that_takes_no_placeholder(world, subquery, verb, client):
    client = getattr(world, client)
    client.run("CREATE TABLE t (a BIGINT NOT NULL, b BIGINT)")

    client.run(verb.format(subquery))

    assert client.run("SELECT count(*) AS rows FROM t WHERE random() >= 0") == [{"rows": RECORDS}]
