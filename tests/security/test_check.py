"""`kafka-import check`."""

import os
from pathlib import Path

import pytest

from tests.harness.clients import parse_rows
from tests.harness.producer import Record, produce
from tests.harness.secured.user import TABLE, create_connection
from tests.harness.sql import OFFSET_COLUMNS, arguments, literal
from tests.security.cases import OUTAGES, REFUSALS, sasl, tls

STEPS = ["properties", "name look-up", "TCP", "TLS", "login", "brokers", "topic", "registry", "sample", "resume"]


def check(user, script, exit_code=0):
    done = user.invoke("check", script)
    assert done.returncode == exit_code, done.stdout + done.stderr
    return parse_rows(done.stdout)


def with_status(rows, status):
    return [row for row in rows if row["status"] == status]


def test_a_new_job_is_checked_step_by_step_and_nothing_is_made(user, cluster):
    rows = check(user, user.script(sasl(cluster), SCHEMA_REGISTRY_URL=user.world.registry.url))

    assert [(row["line"], row["step"], row["status"]) for row in rows] == [(3, step, "ok") for step in STEPS]
    assert rows[-2]["detail"] == "all 3 fit the table"
    assert rows[-1]["detail"].startswith("at 0:0,")
    assert list(user.world.folder.iterdir()) == []
    assert list(Path(os.environ["KAFKA_IMPORT_CONNECTIONS"]).parent.iterdir()) == []


def test_an_existing_database_and_its_connections_stay_as_they_are(user, cluster):
    user.imports(user.script(sasl(cluster)))
    produce(user.world.topic, [Record(b"four")])
    files = [user.world.database, Path(os.environ["KAFKA_IMPORT_CONNECTIONS"])]
    before = [file.read_bytes() for file in files]
    listed = set(user.world.folder.iterdir())
    script = f"""{user.statement()}
        COMMIT; COPY t TO 'copy.csv'; ATTACH 'new.duckdb'; INSERT INTO t (body) VALUES ('x'); CHECKPOINT;
        CREATE OR REPLACE TABLE t (body VARCHAR, {OFFSET_COLUMNS}); COMMIT;
        {user.statement()}
        DROP CONNECTION c; DROP TABLE t"""

    rows = check(user, script)

    assert [row["detail"][:6] for row in rows if row["step"] == "resume"] == ["at 0:3", "at 0:0"]
    assert [file.read_bytes() for file in files] == before
    assert set(user.world.folder.iterdir()) == listed


@pytest.mark.parametrize("name", [*REFUSALS, *OUTAGES])
def test_a_failure_is_shown_at_its_step_as_an_import_would_explain_it(user, cluster, name):
    connection, step, cause = (REFUSALS | OUTAGES)[name]

    rows = check(user, user.script(connection(cluster), CLIENT_SETTINGS="debug=all"), 75 if name in OUTAGES else 1)

    [failure] = with_status(rows, "failed")
    assert failure["step"] == step
    assert cause in f"{failure['detail']} {failure['hint']}"
    assert failure["hint"]


def test_a_name_that_cannot_be_looked_up(user):
    # No name server is asked for a name with an empty label.
    [failure] = with_status(check(user, user.script({"BOOTSTRAP_SERVERS": "a..invalid:9092"}), 75), "failed")
    assert failure["step"] == "name look-up"


def test_a_missing_read_right_shows_on_an_empty_topic(user, cluster):
    script = user.script(sasl(cluster, SASL_USERNAME="describer"), TOPIC_NAME=user.world.topic.name)
    assert [row["step"] for row in with_status(check(user, script, 1), "failed")] == ["topic"]


def test_spare_addresses_that_are_down_are_warnings(user, cluster):
    servers = f"{cluster.closed_address},{user.addresses['TLS']}"
    registries = f"{user.world.registry.url},http://{cluster.closed_address}"
    rows = check(user, user.script(tls(cluster, BOOTSTRAP_SERVERS=servers), SCHEMA_REGISTRY_URL=registries))
    assert [row["step"] for row in with_status(rows, "warning")] == ["TCP", "registry"]


def test_a_registry_that_refuses(user, cluster):
    user.world.registry.fail(401)
    rows = check(user, user.script(tls(cluster), SCHEMA_REGISTRY_URL=user.world.registry.url), 1)
    assert [row["step"] for row in with_status(rows, "failed")] == ["registry"]


def test_every_import_is_checked_whatever_its_form_and_the_ones_before(user, cluster):
    statement = user.statement()
    source = {"CONNECTION_NAME": "c", "TOPIC_NAME": user.topic, "RECORD_VALUE_FORMAT": "string"}
    lines = [
        create_connection(tls(cluster)) + f"CREATE SCHEMA s; OPEN SCHEMA s; {TABLE} CREATE TABLE n (n DOUBLE);",
        statement.replace("INTO t", "INTO missing"),
        user.statement(RESUME_FROM="checkpoint").replace("INTO t", "INTO n"),
        statement.replace("INTO t", "INTO (n DOUBLE)"),
        statement.replace("INTO t", "INTO (body VARCHAR)"),
        user.statement(CREATE_TABLE=True).replace("INTO t", "INTO made"),
        f"PRAGMA kafka_consumer(TABLE_NAME = 't', {arguments(source)});",
        f"PRAGMA kafka_sql({literal(statement)});",
    ]

    samples = [row for row in check(user, "\n".join(lines), 1) if row["step"] == "sample"]

    assert [(row["line"], row["status"]) for row in samples] == list(enumerate(3 * ["failed"] + 4 * ["ok"], 2))
    assert "missing" in samples[0]["detail"]
    assert "offset 0" in samples[1]["detail"]
    assert "offset 0" in samples[2]["detail"]
    assert samples[3]["detail"] == "all 3 fit the columns"


def test_a_table_that_cannot_resume(user, cluster):
    user.imports(user.script(tls(cluster)))
    user.run("DELETE FROM t WHERE kafka_offset = 2")

    [failure] = with_status(check(user, user.statement(), 1), "failed")
    assert failure["step"] == "resume"
    assert "RESUME_FROM" in failure["hint"]


def test_types_that_are_wider_in_exasol_get_a_warning(user, cluster):
    produce(user.world.topic, [Record(b'{"a": 1, "b": 1, "c": 1, "d": 1}')])
    table = f"CREATE TABLE t (a INT, b FLOAT, c DECIMAL(18, 0), d BIGINT, {OFFSET_COLUMNS});"
    statement = user.statement(TOPIC_NAME=user.world.topic.name, RECORD_VALUE_FORMAT="json")

    warnings = with_status(check(user, create_connection(tls(cluster)) + table + statement), "warning")

    assert [row["detail"] for row in warnings] == [
        '"a": INTEGER has 32 bits in DuckDB, but is DECIMAL(18, 0) in Exasol',
        '"d": BIGINT has 64 bits in DuckDB, but is DECIMAL(36, 0) in Exasol',
        '"b": FLOAT has 32 bits in DuckDB, but is DOUBLE in Exasol',
    ]


def test_for_reading_each_step_is_a_line_and_a_failure_has_its_hint(user, cluster):
    script = user.write("job.sql", user.script(tls(cluster, "EXPIRED")))
    done = user.world.program.invoke("check", user.world.database, script)

    assert [line.split()[:2] for line in done.stdout.splitlines()] == [
        ["Line", "3"],
        ["ok", "properties"],
        ["ok", "name"],
        ["ok", "TCP"],
        ["failed", "TLS"],
        ["Hint:", "Have"],
        ["ok", "registry"],
    ]
    assert done.stderr == "Error: the check failed at: TLS (line 3)\n"
