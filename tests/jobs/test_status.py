"""`status`, and the file that plain runs keep for it."""

import json
import time
from contextlib import closing

import duckdb
import pytest

from tests.harness.clients import SqlError
from tests.harness.sql import arguments


def status(world, *options):
    return world.program.invoke("status", world.database, *options)


def test_plain_runs_add_up_and_show_while_the_database_is_locked(world, scheduler, events):
    events.write(10)
    world.program.run(events.script())
    events.write_bad_record()
    events.write(10)
    world.program.run(events.script(REJECT_LIMIT=1, MAX_RECORDS_PER_RUN=4))
    events.write(100)

    with closing(duckdb.connect(world.database)):
        [row] = scheduler.status().values()
        assert scheduler.status("--live")["main.t"]["lag_records"] == 103
        assert "main.t" in status(world).stdout
    expected = {"name": "main.t", "state": "ok", "rows_imported": 17, "rows_rejected": 1, "lag_records": 3}
    assert row.items() >= expected.items()


def test_a_failure_shows_on_its_table_until_the_next_success(world, scheduler, events):
    world.program.run(events.script() + events.script("other"))
    events.write_bad_record()
    with pytest.raises(SqlError):
        world.program.run(events.script())

    rows = scheduler.status()
    assert [rows[name]["state"] for name in ("main.t", "main.other")] == ["failing", "ok"]
    assert "partition 0, offset 0" in rows["main.t"]["last_error"]
    assert "table main.t is failing" in status(world, "--max-lag", "1d").stderr
    world.program.run(events.script(REJECT_LIMIT=1))
    assert status(world, "--max-lag", "1d").returncode == 0


def test_max_lag_in_time_and_in_records(world, scheduler, events):
    events.write(10, timestamp=int(time.time() - 7200) * 1000)
    world.program.run(events.script(MAX_RECORDS_PER_RUN=2))

    assert 7200 <= float(scheduler.status()["main.t"]["lag_seconds"]) < 10_800
    assert [status(world, "--max-lag", lag).returncode for lag in ("3h", "1h", "6", "5", "soon")] == [0, 1, 0, 1, 2]
    assert "table main.t is 6 records behind, more than 5" in status(world, "--max-lag", "5").stderr
    world.program.run(events.script())
    # With no further import, time alone puts it behind.
    assert [status(world, "--max-lag", lag).returncode for lag in ("1h", "0", "1us")] == [0, 0, 1]


def test_what_was_rolled_back_is_not_counted_and_a_dropped_table_goes(world, scheduler, events):
    events.write(4)
    world.program.run(events.script() + events.script("other"))
    events.write(4)
    world.program.run(f"DROP TABLE other; BEGIN; {events.script()} ROLLBACK")
    assert {name: row["rows_imported"] for name, row in scheduler.status().items()} == {"main.t": 4}


def test_pragmas_and_attached_databases_are_shown(world, scheduler, events):
    events.write(4)
    source = arguments({**world.source(), "RECORD_VALUE_FORMAT": "json", "CREATE_TABLE": "true"})
    world.program.run(f"ATTACH 'more.duckdb'; USE more; PRAGMA kafka_consumer(TABLE_NAME = 't', {source})")
    world.program.run(events.script())
    assert {name: row["rows_imported"] for name, row in scheduler.status().items()} == {"main.t": 4, "more.main.t": 4}


def test_only_an_import_into_a_file_leaves_a_status(world, events):
    world.program.run("CREATE TABLE plain AS SELECT 1")
    assert world.program.invoke("run", ":memory:", "-c", events.script()).returncode == 0

    assert [file.name for file in world.folder.iterdir()] == [world.database.name]
    missing = status(world)
    assert (missing.returncode, "there is no status" in missing.stderr) == (1, True)


def test_the_file_quotes_no_sql_and_is_as_private_as_the_database(world, scheduler, events):
    world.program.run(events.script())
    world.database.chmod(0o640)
    with pytest.raises(SqlError):
        world.program.run(events.script() + "SELECT no_such_function('hunter2')")

    assert "no_such_function" in scheduler.status()["main.t"]["last_error"]
    assert "hunter2" not in scheduler.status_file.read_text()
    assert scheduler.status_file.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(("text", "expected"), [(json.dumps({"version": 2}), "has version 2"), ("{", "is damaged")])
def test_an_unreadable_file_is_left_alone_and_fails_no_import(world, scheduler, events, text, expected):
    scheduler.status_file.write_text(text)
    events.write(2)

    assert sum(row["rows_imported"] for row in world.program.run(events.script())) == 2
    assert expected in world.program.stderr
    assert expected in status(world).stderr
    assert scheduler.status_file.read_text() == text


def test_the_history_of_runs_is_bounded(world, scheduler, events):
    world.program.run(events.script())
    world.program.run(
        """INSERT INTO _kafka.runs SELECT runs.* REPLACE (run || n AS run, started_at - to_minutes(n) AS started_at)
           FROM _kafka.runs, range(1, 1200) AS earlier(n)"""
    )
    scheduler.status_file.unlink()
    events.write(2)
    world.program.run(events.script())

    found = world.program.run("SELECT count(*) AS runs, arg_max(rows_imported, started_at) AS last FROM _kafka.runs")
    assert found == [{"runs": 1000, "last": 2}]
    assert len(json.loads(scheduler.status_file.read_text())["tables"][0]["history"]) == 120
