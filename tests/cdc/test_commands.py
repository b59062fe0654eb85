"""`inspect`, `status`, `check` and `--until-caught-up` on change streams."""

import pytest

from tests.cdc.capture import Capture
from tests.cdc.source import CREATE_TABLES, Source
from tests.cdc.stream import Stream
from tests.cdc.writers import WRITERS
from tests.harness.clients import parse_rows
from tests.harness.paths import REPOSITORY
from tests.harness.scheduler import Scheduler
from tests.harness.sql import import_into


def filled_stream(world, name, transactions=10):
    writer = WRITERS[name](world)
    source, stream = Source(1, writer.abilities, transactions), Stream(world, writer)
    messages = [(message, None) for each in source.transactions for message in writer.transaction(each)]
    return source, stream, messages


def inspect(world, stream):
    properties = {**stream.servers, "TOPIC_PATTERN": stream.properties["TOPIC_PATTERN"]}
    printed = world.program.invoke("inspect", *(f"{name}={value}" for name, value in properties.items()))
    assert printed.returncode == 0, printed.stderr
    return printed.stdout


@pytest.mark.parametrize("name", WRITERS)
def test_inspect_recognises_the_format(world, name):
    _, stream, messages = filled_stream(world, name, transactions=30)
    stream.send(messages)

    assert f"CDC_FORMAT = '{name.split('-')[0]}'" in inspect(world, stream)


def test_what_inspect_prints_runs(world):
    source, stream, messages = filled_stream(world, "debezium-avro")
    stream.send(messages)

    world.program.run(inspect(world, stream))

    assert world.stock_duckdb.run("FROM replica.PET ORDER BY ID") == source.states[-1]["PET"]


def status(world, *options):
    done = world.program.invoke("status", world.database, "--format", "json", *options)
    return done, {row["name"]: row for row in parse_rows(done.stdout)}


def test_status_adds_up_the_counts_of_each_table_and_shows_what_is_held(world):
    _, stream, messages = filled_stream(world, "debezium-json")
    statement = import_into("SCHEMA vet", stream.servers | stream.properties | {"CONSISTENCY": "transaction"})
    stream.send(messages[:20])
    reports = world.program.run(f"{CREATE_TABLES}; {statement}")
    stream.send(messages[:-1])
    reports += world.program.run(statement)

    done, rows = status(world, "--max-lag", "0")

    assert (done.returncode, "records behind" in done.stderr) == (1, True), done.stderr
    for table in ("PET", "VISIT"):
        for column in ("inserts", "updates", "deletes", "duplicates"):
            assert rows[f"vet.{table}"][column] == sum(row[column] for row in reports if row["table_name"] == table)
    whole = rows['vet."*"']
    assert whole["inserts"] == rows["vet.PET"]["inserts"] + rows["vet.VISIT"]["inserts"] > 0
    assert (whole["kind"], whole["state"]) == ("schema", "ok")
    assert whole["held_changes"] > 0
    assert whole["held_seconds"] >= 0
    assert status(world, "--max-lag", "1000")[0].returncode == 0


def test_status_raises_an_alarm_for_a_table_that_has_diverged(world):
    _, stream, messages = filled_stream(world, "upsert")
    stream.send(messages)
    properties = {"TOPIC_PATTERN": stream.properties["TOPIC_PATTERN"] + "PET", "REJECT_LIMIT": "unlimited"}
    world.program.run("CREATE TABLE t (id UTINYINT PRIMARY KEY, name INTEGER)")
    world.program.run(import_into("t", stream.servers | stream.properties | properties))

    done, rows = status(world, "--max-lag", "1d")

    assert rows["main.t"]["state"] == "diverged"
    assert (done.returncode, "main.t has diverged" in done.stderr) == (1, True)


def test_health_and_metrics_show_counts_held_changes_and_divergence(world):
    capture, scheduler = Capture(world, "pg-second-snapshot"), Scheduler(world.program)
    capture.send(capture.records)
    statement = import_into("SCHEMA replica", capture.properties)
    world.program.run(statement)
    _, stream, messages = filled_stream(world, "debezium-json")
    stream.send(messages[:-1])
    whole = stream.servers | stream.properties | {"CONSISTENCY": "transaction", "CREATE_TABLE": "true"}
    world.program.run(import_into("SCHEMA vet", whole))
    held = status(world)[1]['vet."*"']["held_changes"]

    with scheduler.serving_status():
        (code, health), (_, metrics) = scheduler.request("/health"), scheduler.request("/metrics")
        world.program.run(f"{statement} REMOVE_STALE_ROWS = 'true'")
        assert scheduler.request("/health") == (200, f'ok\ntable vet."*" holds back {held} changes\n')

    assert (code, "has diverged from its source, in replica.resnap" in health) == (503, True)
    assert {
        'kafka_import_changes_total{table="replica.resnap",kind="insert"} 3',
        'kafka_import_diverged{table="replica.resnap"} 1',
        'kafka_import_diverged{table="vet.PET"} 0',
        rf'kafka_import_held_changes{{table="vet.\"*\""}} {held}',
    } <= set(metrics.splitlines())


def test_check_rehearses_and_a_backfill_commits_whole_transactions(world):
    source, stream, messages = filled_stream(world, "debezium-json")
    stream.send(messages)
    world.program.run(CREATE_TABLES)
    script = world.folder / "job.sql"
    script.write_text(import_into("SCHEMA vet", stream.servers | stream.properties | {"CONSISTENCY": "transaction"}))

    checked = world.program.invoke("check", world.database, script)
    done = world.program.invoke("run", world.database, script, "--until-caught-up", "--commit-every", "20")

    assert "changes fit their tables" in checked.stdout, checked.stdout + checked.stderr
    assert done.returncode == 0, done.stderr
    assert "committed" in done.stderr
    assert stream.tables() == source.states[-1]


def test_the_example_runs_and_a_second_run_adds_nothing(world):
    source, stream, messages = filled_stream(world, "debezium-avro")
    stream.send(messages)
    script = (REPOSITORY / "sql" / "changes" / "replica.sql").read_text()
    script = script.replace("localhost:9092", stream.servers["BOOTSTRAP_SERVERS"])
    script = script.replace("http://localhost:8081", world.registry.url)
    script = script.replace(r"'shop(\..*)?'", f"'{stream.properties['TOPIC_PATTERN']}'")
    assert "localhost" not in script

    world.program.run(script)

    assert [row["rows_imported"] for row in world.program.run(script)] == [0, 0]
    assert world.stock_duckdb.run("FROM replica.VISIT ORDER BY ALL") == source.states[-1]["VISIT"]
