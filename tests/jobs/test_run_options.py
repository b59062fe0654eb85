"""What `run` offers a job: backfills, parameters, lock waits and group offsets."""

import signal
import subprocess
from contextlib import closing

import duckdb
import pytest
from confluent_kafka import OFFSET_INVALID, Consumer, TopicPartition

from tests.harness.clients import parse_rows
from tests.harness.counting import assert_each_record_once
from tests.harness.producer import Record, Transaction
from tests.harness.sql import arguments, import_into, literal
from tests.harness.waiting import DEADLINE_SECONDS

BACKFILL = ["--until-caught-up", "--commit-every", "100"]


def command(world, sql, *options):
    return [world.program.executable, "run", world.database, "-c", sql, "--format", "json", *options]


def run(world, sql, *options):
    return world.program.invoke(*command(world, sql, *options)[1:])


def started(world, sql, *options):
    return subprocess.Popen(command(world, sql, *options), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_a_backfill_commits_evenly_and_keeps_the_end_that_it_began_with(world, scheduler, events):
    events.write(1000)
    log = "CREATE TABLE IF NOT EXISTS log AS SELECT 0 AS a, 0 AS b LIMIT 0"
    progress = "INSERT INTO log SELECT count(*) FILTER (n % 2 = 0), count(*) FILTER (n % 2 = 1) FROM t"
    with started(world, f"{log}; BEGIN; {events.script()} {progress}; COMMIT", *BACKFILL) as process:
        assert "900 records left" in process.stderr.readline()
        events.write(10)
        report, notices = process.communicate(timeout=DEADLINE_SECONDS)

    assert process.returncode == 0, notices
    assert "a second, about" in notices
    assert [row["rows_imported"] for row in parse_rows(report)] == [500, 500]
    assert world.program.run("FROM log") == [{"a": n, "b": n} for n in range(50, 501, 50)]
    assert scheduler.status()["main.t"]["rows_imported"] == 1000


def test_a_killed_backfill_keeps_its_commits(world, scheduler, events):
    events.write(1000)
    with started(world, events.script(), *BACKFILL) as process:
        for _ in range(2):
            assert "committed" in process.stderr.readline()
        process.kill()

    [kept] = world.program.run("SELECT count(*) AS n FROM t")
    assert (kept["n"] >= 200, kept["n"] % 100) == (True, 0)
    assert scheduler.status()["main.t"]["rows_imported"] >= 100
    report = parse_rows(run(world, events.script(), "--until-caught-up").stdout)
    assert sum(row["rows_imported"] for row in report) == 1000 - kept["n"]
    assert_each_record_once(world.program, 1000)


def test_a_backfill_notices_that_its_topic_was_made_again(world, events):
    events.write(1000)
    with started(world, events.script(), *BACKFILL) as process:
        assert "committed" in process.stderr.readline()
        process.send_signal(signal.SIGSTOP)
        try:
            events.topic.delete()
            events.topic.create(2)
            events.write(2000)
        finally:
            process.send_signal(signal.SIGCONT)
        _, errors = process.communicate(timeout=DEADLINE_SECONDS)

    assert (process.returncode, "deleted and made again" in errors) == (1, True), errors
    assert world.program.run("FROM t WHERE n >= 1000") == []


def test_a_backfill_does_not_cache_what_it_wrote_and_keeps_the_memory_limit(world, events):
    events.write(1000)
    # Each commit also writes 4 MB that cannot be compressed.
    grow = "INSERT INTO big SELECT hash(range, random()) FROM range(500_000)"
    cached = "SELECT memory_usage_bytes AS bytes FROM duckdb_memory() WHERE tag = 'BASE_TABLE'"
    limit = "SELECT current_setting('memory_limit') AS limit"
    set_up = "SET memory_limit = '1.35GiB'; CREATE TABLE big (n UBIGINT)"
    done = run(world, f"{set_up}; BEGIN; {events.script()} {grow}; COMMIT; {cached}; {limit}", *BACKFILL)

    *_, cache, setting = parse_rows(done.stdout)
    assert cache["bytes"] < world.database.stat().st_size / 2
    assert setting == {"limit": "1.3 GiB"}


@pytest.mark.parametrize("pragma", ["kafka_consumer", "kafka_sql"])
def test_a_backfill_repeats_a_pragma_too(world, events, pragma):
    events.write(250)
    world.program.run(events.script(END_AT="0:0,1:0"))
    own = {**world.source(), "RECORD_VALUE_FORMAT": "json", "MAX_RECORDS_PER_RUN": 10}
    given = {"kafka_consumer": f"TABLE_NAME = 't' || '', {arguments(own)}", "kafka_sql": literal(import_into("t", own))}

    done = run(world, f"PRAGMA {pragma}({given[pragma]})", *BACKFILL)

    assert [(row["rows_imported"], row["lag"]) for row in parse_rows(done.stdout)] == [(125, 0), (125, 0)], done.stderr
    assert_each_record_once(world.program, 250)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("BEGIN; {script} ROLLBACK", "rolled back"),
        ("BEGIN; DROP TABLE IF EXISTS t; {script} COMMIT", "no further; 150 records are left"),
        ("PRAGMA kafka_stage(TABLE_NAME = 't'); PRAGMA kafka_apply(RUN = getvariable('kafka_run'))", "two pragmas"),
    ],
)
def test_a_backfill_that_cannot_catch_up_fails(world, events, script, message):
    events.write(250)

    done = run(world, script.format(script=events.script()), *BACKFILL)

    assert (done.returncode, message in done.stderr) == (1, True), done.stderr


def test_a_backfill_fills_an_emptied_table_without_offsets_again(world, events):
    events.write(250)
    statement = world.import_into("t", RECORD_VALUE_FORMAT="json")
    world.program.run(f"CREATE TABLE t (n BIGINT); {statement}; TRUNCATE t")

    done = run(world, f"{statement} RESUME_FROM = 'table'", *BACKFILL)

    assert done.returncode == 0, done.stderr
    assert world.program.run("SELECT count(n) AS rows, count(DISTINCT n) AS n FROM t") == [{"rows": 250, "n": 250}]


def test_a_backfill_gets_past_aborted_records_and_stops_at_an_open_transaction(world, events):
    Transaction(events.topic, [Record(b'{"n":-1}')] * 300).abort()
    events.write(4)
    still_open = Transaction(events.topic, [Record(b'{"n":-2}')])
    done = run(world, events.script(), *BACKFILL)
    still_open.abort()

    assert [(row["rows_imported"], row["lag"]) for row in parse_rows(done.stdout)] == [(2, 1), (2, 0)]


@pytest.mark.parametrize("value", ["007", "x'; DROP TABLE t; --", "${topic}", "a=b", ""])
def test_a_parameter_stays_text_in_sql(world, value):
    done = run(world, "SELECT getvariable('v') AS v", "--set", f"v={value}")
    assert parse_rows(done.stdout) == [{"v": value}]


def test_a_parameter_stays_text_in_an_import(world, events):
    events.write(2)
    script = events.script(TOPIC_NAME="${topic}")

    assert "parameter topic has no value" in run(world, script, "--set", "other=1").stderr
    escaping = run(world, script, "--set", f"topic={events.topic.name}' REJECT_LIMIT = '1")
    assert (escaping.returncode, "REJECT_LIMIT" in escaping.stderr) == (1, True)
    assert run(world, script, "--set", f"topic={events.topic.name}").returncode == 0
    assert_each_record_once(world.program, 2)


def test_a_run_waits_for_a_lock_only_when_asked(world):
    with closing(duckdb.connect(world.database)) as holder, started(world, "SELECT 1", "--lock-timeout=5m") as patient:
        statuses = [run(world, "SELECT 1", *options).returncode for options in ([], ["--lock-timeout=1s"])]
        holder.close()
        assert (statuses, patient.wait(DEADLINE_SECONDS)) == ([75, 75], 0)


def test_group_offsets_follow_commits_and_are_never_read_back(world, events):
    name = events.topic.name
    script = events.script(COMMIT_GROUP_OFFSETS="true", GROUP_ID=name)
    events.write(5)
    with closing(Consumer({**events.topic.broker.client_settings(), "group.id": name})) as group:

        def committed():
            return [
                each.offset for each in group.committed([TopicPartition(name, p) for p in (0, 1)], DEADLINE_SECONDS)
            ]

        world.program.run(events.script(GROUP_ID=name, MAX_RECORDS_PER_RUN=1))
        world.program.run(f"BEGIN; {script} ROLLBACK")
        assert committed() == [OFFSET_INVALID] * 2
        world.program.run(f"BEGIN; {script} COMMIT")
        assert committed() == [3, 2]

        group.commit(offsets=[TopicPartition(name, 0, 0)], asynchronous=False)
        events.write(2)
        world.program.run(script)
        assert committed() == [4, 3]
    assert_each_record_once(world.program, 7)
