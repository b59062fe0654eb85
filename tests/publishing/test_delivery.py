"""A statement is sent whole or not at all."""

import duckdb
import pytest

from tests.harness import paths
from tests.harness.clients import SqlError
from tests.harness.sql import export, literal
from tests.harness.topic import Topic
from tests.harness.waiting import wait_until
from tests.publishing.witnesses import json_values


def copy(world, source, more=""):
    options = f"BOOTSTRAP_SERVERS {literal(world.topic.broker.address)}, RECORD_VALUE_FORMAT 'json'{more}"
    return f"COPY {source} TO '{world.topic.name}' (FORMAT kafka, {options})"


def test_copy_works_in_stock_duckdb_and_in_the_program(world):
    world.program.run(copy(world, "(SELECT 1 AS n)"))

    assert world.stock_duckdb.run(copy(world, "(SELECT 2 AS n)", ", KEY_COLUMNS 'n'")) == [{"Count": 1}]
    assert json_values(world.topic) == [{"n": 1}, {"n": 2}]


def test_check_names_each_export_that_it_passes_over_and_sends_nothing(world):
    statement = world.export("(SELECT 1 AS n)")
    script = f"{statement};\nPRAGMA kafka_sql({literal(statement)});\n{copy(world, '(SELECT 1 AS n)')}"

    checked = world.program.invoke("check", world.database, "-c", script)

    assert (checked.returncode, checked.stderr.count("an export is not checked")) == (0, 3)
    assert world.topic.end_offsets() == [0]


def test_a_file_with_the_name_of_the_topic_is_left_alone(world):
    (file := world.folder / world.topic.name).write_text("mine")

    with pytest.raises(SqlError, match="for a file or a folder"):
        world.program.run(copy(world, "(SELECT 1 AS n)"))
    world.program.run(world.export("(SELECT 2 AS n)"))

    assert (file.read_text(), json_values(world.topic)) == ("mine", [{"n": 2}])


def test_no_rows_and_an_explain_send_nothing(world):
    assert world.program.run(world.export("(FROM range(0))"))[0]["rows_exported"] == 0
    world.stock_duckdb.run("EXPLAIN " + copy(world, "(SELECT 1 AS n)"))

    assert world.topic.end_offsets() == [0]


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (
            "repeat('x', 2_000_000)",
            r"(?s)row 200000, column body cannot be exported: its record has.*Nothing was committed",
        ),
        ("error('a fault in the query')", "a fault in the query"),
    ],
)
def test_a_late_failure_leaves_nothing_and_holds_no_reader_up(world, last, cause):
    rows = f"(SELECT range AS n, if(range = 199_999, {last}, 'x') AS body FROM range(200_000))"

    with pytest.raises(SqlError, match=cause):
        world.stock_duckdb.run(world.export(rows))

    assert world.topic.end_offsets() != [0]
    assert world.topic.committed() == []


def test_an_interrupted_export_is_aborted(world):
    with world.program.running(world.export("(FROM range(1_000_000_000))")) as process:
        wait_until(lambda: world.topic.end_offsets() != [0], "the first records")
        process.terminate()
        assert "interrupted" in process.communicate()[1]

    assert world.topic.committed() == []


def test_a_record_that_the_broker_refuses_fails_the_export(world):
    world.new_topic(config={"cleanup.policy": "compact"})

    with pytest.raises(SqlError, match="needs a key"):
        world.program.run(world.export("(FROM range(3))"))

    assert world.topic.committed() == []


def test_a_mistyped_topic_is_not_made(world):
    name = world.topic.name + "x"

    with pytest.raises(SqlError, match="does not exist"):
        world.program.run(world.export("(SELECT 1)", TOPIC_NAME=name))

    assert not Topic(world.topic.broker, name).exists()


@pytest.mark.parametrize("is_copy", [False, True])
def test_a_transaction_that_has_written_cannot_export(world, is_copy):
    statement = copy(world, "t") if is_copy else world.export("t")
    world.program.run("CREATE TABLE t AS SELECT 1 AS n")

    with pytest.raises(SqlError, match="cannot both write to the database and export"):
        world.program.run(f"BEGIN; INSERT INTO t VALUES (2); {statement}; COMMIT")
    world.program.run(f"BEGIN; FROM t; {statement}; COMMIT; INSERT INTO t VALUES (3)")

    assert json_values(world.topic) == [{"n": 1}]


def test_stock_duckdb_refuses_it_too(world):
    world.stock_duckdb.run("BEGIN; CREATE TABLE t AS SELECT 1 AS n")

    with pytest.raises(SqlError, match="Kafka, whose commit cannot be rolled back"):
        world.stock_duckdb.run(world.export("t"))

    assert world.topic.end_offsets() == [0]


def test_at_least_once_uses_no_transaction(world):
    world.program.run(world.export("(FROM range(3))", DELIVERY="at-least-once"))

    assert (world.topic.end_offsets(), len(world.topic.committed())) == ([3], 3)


def test_a_dead_broker_is_worth_a_retry(world):
    properties = {"BOOTSTRAP_SERVERS": world.closed_port, "TOPIC_NAME": "t", "RECORD_VALUE_FORMAT": "json"}

    with pytest.raises(SqlError) as failure:
        world.program.run(export("(SELECT 1)", {**properties, "STALL_TIMEOUT_MS": 500}))

    assert failure.value.exit_code == 75


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"KEY_COLUMNS": "nn"}, "Did you mean n"),
        ({"START_AT": "earliest"}, "START_AT does not apply to EXPORT"),
        ({"CURSOR_COLUMN": "n"}, "go together"),
        ({"TOMBSTONE_COLUMN": "n"}, "KEY_COLUMNS"),
        ({"TOPIC_NAME": "a,b"}, "one topic"),
        ({"SASL_PASSWORD": "hunter2"}, "connection"),
        ({"RECORD_VALUE_FORMAT": "protobuf"}, "cannot be written"),
    ],
)
def test_wrong_properties_are_named(world, properties, cause):
    with pytest.raises(SqlError, match=cause) as failure:
        world.program.run(world.export("(SELECT 1 AS n)", **properties))

    assert "hunter2" not in str(failure.value)


def test_a_read_only_database_exports(world):
    world.program.run("CREATE TABLE t AS SELECT 1 AS n")
    statement = f"LOAD {literal(paths.extension())}; PRAGMA kafka_sql({literal(world.export('t'))})"

    with duckdb.connect(world.database, read_only=True, config={"allow_unsigned_extensions": True}) as connection:
        connection.execute(statement)

    assert json_values(world.topic) == [{"n": 1}]


def test_parameters_stay_text(world):
    statement = world.export("(SELECT getvariable('word') AS word)", TOPIC_NAME="${topic}")
    settings = ["--set", f"topic={world.topic.name}", "--set", "word=it's"]

    done = world.program.invoke("run", world.database, "-c", statement, *settings)

    assert done.returncode == 0, done.stderr
    assert json_values(world.topic) == [{"word": "it's"}]
