"""The kafka-import program around an import: its streams, formats, exit codes and folder."""

import csv
import shutil
from contextlib import closing

import pytest

from tests.harness import paths
from tests.harness.clients import Program, SqlError, StockDuckDB
from tests.harness.counting import assert_each_record_once
from tests.harness.producer import Record, produce
from tests.harness.sql import OFFSET_COLUMNS

REPORT_COLUMNS = ["topic", "partition", "rows_imported", "rows_rejected", "first_offset", "next_offset", "lag", "note"]


@pytest.fixture
def statement(world):
    """An import of two records into the table `t`."""
    produce(world.topic, [Record(b"a"), Record(b"b")])
    world.program.run(f"CREATE TABLE t (body VARCHAR, {OFFSET_COLUMNS})")
    return world.import_into("t", RECORD_VALUE_FORMAT="string")


def test_the_report_goes_to_stdout_and_nothing_else_is_said(world, statement):
    done = world.program.invoke("run", world.database, "-c", statement, "--format", "csv")

    assert (done.returncode, done.stderr) == (0, "")
    assert list(csv.reader(done.stdout.splitlines())) == [
        REPORT_COLUMNS,
        [world.topic.name, "0", "2", "0", "0", "2", "0", ""],
    ]


def test_the_report_is_a_table_by_default(world, statement):
    header, _, row, *_ = world.program.invoke("run", world.database, "-c", statement).stdout.splitlines()

    assert [cell.strip() for cell in header.split("|")] == REPORT_COLUMNS
    assert row.startswith(world.topic.name)


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "fly",
        "run",
        "run shop.duckdb",
        "run shop.duckdb job.sql -c SELECT",
        "run shop.duckdb -c SELECT --format xml",
    ],
)
def test_bad_usage_exits_2(world, arguments):
    done = world.program.invoke(*arguments.split())

    assert (done.returncode, done.stdout) == (2, "")
    assert "--help" in done.stderr
    assert not world.database.exists()


def test_a_missing_script_exits_1(world):
    done = world.program.invoke("run", world.database, "absent.sql")

    assert done.returncode == 1
    assert "absent.sql" in done.stderr


def test_a_script_stops_at_its_first_error_and_keeps_what_was_committed(world, statement):
    with pytest.raises(SqlError, match="halt") as failure:
        world.program.run(f"{statement}; SELECT error('halt'); DROP TABLE t")

    assert failure.value.exit_code == 1
    assert_each_record_once(world.program, 2)


def test_a_syntax_error_anywhere_stops_the_script_before_any_of_it_runs(world, statement):
    with pytest.raises(SqlError, match="line 2") as failure:
        world.program.run(f"{statement};\nIMPORT INTO t FROM SCRIPT KAFKA_CONSUMER WITH TOPIC_NAME 'x'")

    assert failure.value.exit_code == 1
    assert_each_record_once(world.program, 0)


@pytest.mark.usefixtures("statement")
def test_a_mistyped_topic_is_an_error_and_is_not_created(world):
    mistyped = f"{world.topic.name}x"
    with pytest.raises(SqlError, match=mistyped) as failure:
        world.program.run(world.import_into("t", RECORD_VALUE_FORMAT="string", TOPIC_NAME=mistyped))

    assert failure.value.exit_code == 1
    assert "Hint:" in str(failure.value)
    # Kafka makes topics in the order asked, so once a later one is there, the mistyped one would be too.
    assert mistyped not in world.new_topic().broker.admin.list_topics().topics


@pytest.mark.usefixtures("statement")
def test_no_group_is_joined_and_no_offset_committed(world):
    world.program.run(world.import_into("t", RECORD_VALUE_FORMAT="string", GROUP_ID="watched"))

    groups = world.topic.broker.admin.list_consumer_groups().result().valid
    assert "watched" not in [group.group_id for group in groups]
    assert_each_record_once(world.program, 2)


@pytest.mark.usefixtures("statement")
@pytest.mark.parametrize("client", ["program", "stock_duckdb"])
def test_a_dry_run_changes_nothing_and_prints_sql_that_does_the_import(world, client):
    before = world.program.contents()
    dry_run = world.import_into("t", RECORD_VALUE_FORMAT="string", GROUP_ID="it's; -- odd", DRY_RUN="true")

    printed = world.program.invoke("run", world.database, "-c", dry_run).stdout

    assert [row["sql"].strip() for row in world.program.run(dry_run)] == [printed.strip()]
    assert world.program.contents() == before
    runner = getattr(world, client)
    assert runner.run(printed)[-1]["rows_imported"] == 2
    produce(world.topic, [Record(b"c")])
    assert runner.run(printed)[-1]["rows_imported"] == 1
    assert_each_record_once(runner, 3)


def test_the_dist_folder_works_wherever_it_is_copied(world, statement):
    elsewhere = shutil.copytree(paths.DIST, world.folder / "it's somewhere else")
    program = Program(world.database, elsewhere)
    program.environment = {}

    program.run(statement)

    assert_each_record_once(program, 2)
    with closing(StockDuckDB(world.database, elsewhere)) as host:
        assert host.run(statement)[0]["first_offset"] == 2
    # Were it using the original's files, it would not miss its own.
    paths.extension(elsewhere).unlink()
    with pytest.raises(SqlError, match="duckdb_extension"):
        program.run(statement)
    shutil.rmtree(elsewhere)


def test_fail_on_rejects_commits_and_then_exits_1(world):
    produce(world.topic, [Record(b'{"n":1}'), Record(b"junk")])
    statement = world.import_into("t", RECORD_VALUE_FORMAT="json", REJECT_LIMIT=1)
    script = f"CREATE TABLE IF NOT EXISTS t (n INTEGER); {statement}; CREATE OR REPLACE TABLE later AS FROM t"

    first, second = (world.program.invoke("run", world.database, "-c", script, "--fail-on-rejects") for _ in range(2))

    assert (first.returncode, second.returncode) == (1, 0)
    assert "_kafka.rejected" in first.stderr
    assert world.program.run("FROM later") == [{"n": 1}]


def test_a_query_with_the_columns_of_a_report_has_rejected_nothing(world):
    query = "SELECT 0 AS rows_imported, 3 AS rows_rejected"

    assert world.program.invoke("run", world.database, "-c", query, "--fail-on-rejects").returncode == 0
