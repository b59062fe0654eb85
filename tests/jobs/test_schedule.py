"""`schedule`, `pause` and `resume`."""

import json
import re
import sys
import threading
from contextlib import closing
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb
import pytest

from tests.harness.ports import LOOPBACK
from tests.harness.sql import ENDLESS, arguments
from tests.harness.waiting import DEADLINE_SECONDS, wait_until

APPEND_INPUT = [sys.executable, "-Sc", "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())"]


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.refusals.pop() if server.refusals else 204
            server.calls.append((status, event["event"]))
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with HTTPServer((LOOPBACK, 0), Handler) as server:
        server.calls, server.refusals = [], []
        server.url = f"http://{LOOPBACK}:{server.server_port}/hunter2"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_job_keeps_importing_beside_one_that_fails(world, scheduler, events):
    scheduler.add("broken", "SELECT error('out of tea')")
    scheduler.add("events", events.script())
    with scheduler.running() as process:
        for _ in range(2):
            events.write(10)
            scheduler.await_runs("events")
        status = scheduler.status()
        # The database is closed between runs.
        sql = "SELECT count(*) AS n, count(DISTINCT n) AS different FROM t"
        found = world.program.invoke("run", world.database, "-c", sql, "--format=csv", "--lock-timeout=1m")

    assert (process.returncode, found.stdout) == (0, "n,different\n20,20\n")
    assert (status["broken"]["state"], status["broken"]["last_success"]) == ("failing", None)
    assert "out of tea" in status["broken"]["last_error"]
    assert [status[name]["rows_imported"] for name in ("events", "main.t")] == [20, 20]
    assert scheduler.status()["events"]["state"] == "stopped"


def test_a_job_that_outlasts_its_interval_never_overlaps_itself(scheduler):
    scheduler.add("busy", "CREATE TABLE IF NOT EXISTS t (n INTEGER); INSERT INTO t VALUES (1)", every="1ms")
    # An overlap would fail on the lock.
    with scheduler.running("--lock-timeout", "0s"):
        scheduler.await_runs("busy", 4)
    assert scheduler.job("busy")["failed_runs"] == 0


def test_cron_runs_in_its_time_zone(scheduler):
    scheduler.add("each-second", "SELECT 1", cron="* * * * * *")
    scheduler.add("new-year", "SELECT 1", cron="15 6 1 JAN *", time_zone="Asia/Kathmandu")
    with scheduler.running():
        scheduler.await_runs("each-second", 2)
        due = datetime.fromisoformat(scheduler.status()["new-year"]["next_run"])
    assert f"{due.astimezone(ZoneInfo('Asia/Kathmandu')):%m-%d %H:%M:%S}" == "01-01 06:15:00"


def test_only_a_retryable_failure_is_tried_again_early_and_it_backs_off(world, scheduler, events):
    scheduler.add("mistake", "SELECT error('no')", every="1h")
    scheduler.add("outage", events.script(BOOTSTRAP_SERVERS=world.closed_port, STALL_TIMEOUT_MS=100), every="1h")
    with scheduler.running():
        wait_until(lambda: scheduler.job("outage")["runs"] >= 3, "two retries")

    waits = re.findall(r"job outage failed, and runs again in ([\d.]+) s", scheduler.log)
    assert waits[:3] == ["1.0", "2.0", "4.0"]
    assert scheduler.job("mistake")["runs"] == 1


def test_a_run_waits_for_a_lock(world, scheduler):
    scheduler.add("patient", "CREATE TABLE t AS SELECT 1", every="1h")
    with closing(duckdb.connect(world.database)) as holder, scheduler.running("--lock-timeout", "5m"):
        wait_until(lambda: scheduler.status()["patient"]["state"] == "running", "the run to start")
        # Long enough for a run that does not wait to fail.
        assert world.program.invoke("run", world.database, "-c", "SELECT 1", "--lock-timeout=1s").returncode == 75
        holder.close()
        scheduler.await_first_runs("patient")
    assert scheduler.job("patient")["failed_runs"] == 0


def test_a_command_is_called_once_for_each_change_of_state_even_across_a_restart(world, scheduler):
    alerts = world.folder / "alerts; $(touch shell) *"
    hook = [*APPEND_INPUT, alerts.name]
    script = scheduler.add("flaky", "SELECT error('out of tea')", on_failure=hook, on_recovery=hook)
    for _ in range(2):
        with scheduler.running():
            scheduler.await_runs("flaky", 2)
    script.write_text("SELECT 1")
    with scheduler.running():
        scheduler.await_runs("flaky", 2)

    failure, recovery = map(json.loads, alerts.read_text().splitlines())
    assert (failure["event"], failure["job"], failure["retryable"]) == ("failure", "flaky", False)
    assert "out of tea" in failure["error"]
    assert (recovery["event"], recovery["error"]) == ("recovery", None)
    assert not (world.folder / "shell").exists()


def test_a_webhook_is_called_until_it_accepts_and_its_url_stays_secret(scheduler, webhook):
    webhook.refusals.append(503)
    scheduler.jobs_file.write_text(f'on_failure = "{webhook.url}"\non_recovery = "{webhook.url}"\n')
    script = scheduler.add("flaky", "SELECT error('no')")
    with scheduler.running():
        scheduler.await_runs("flaky", 3)
        script.write_text("SELECT 1")
        scheduler.await_runs("flaky", 2)

    assert webhook.calls == [(503, "failure"), (204, "failure"), (204, "recovery")]
    assert "answered with status 503" in scheduler.log
    assert "hunter2" not in scheduler.log + scheduler.status_file.read_text()


def test_sigterm_rolls_back_an_import_and_is_no_failure(world, scheduler, backlog):
    before = world.program.contents()
    scheduler.add("stuck", world.import_into("t", STALL_TIMEOUT_MS=3_600_000), on_failure=["touch", "alarm"])
    backlog.close_gate()
    with scheduler.running() as process:
        backlog.await_pause()
        process.terminate()
        assert process.wait(DEADLINE_SECONDS) == 0

    assert world.program.contents() == before
    assert (scheduler.job("stuck")["failed_runs"], (world.folder / "alarm").exists()) == (0, False)


def test_a_timeout_frees_the_database_for_other_jobs(scheduler):
    scheduler.add("endless", ENDLESS, timeout="500ms")
    scheduler.add("other", "SELECT 1")
    with scheduler.running():
        scheduler.await_first_runs("endless", "other")
    assert "stopped at its timeout of 0.5 s" in scheduler.job("endless")["last_error"]["message"]
    assert scheduler.job("other")["failed_runs"] == 0


def test_jobs_on_a_dead_broker_hold_up_no_other(world, scheduler, events):
    dead = {"BOOTSTRAP_SERVERS": world.closed_port, "TOPIC_NAME": "t", "STALL_TIMEOUT_MS": 3_600_000}
    scheduler.add("import", events.script("a", **dead))
    scheduler.add(
        "pragma", f"PRAGMA kafka_consumer({arguments({**dead, 'TABLE_NAME': 'a', 'RECORD_VALUE_FORMAT': 'json'})})"
    )
    scheduler.add("healthy", events.script())
    with scheduler.running() as process:
        scheduler.await_runs("healthy", 3)
    assert (process.returncode, scheduler.job("healthy")["failed_runs"], scheduler.job("import")["runs"]) == (0, 0, 0)


def test_what_comes_before_an_import_from_a_dead_broker_still_runs(world, scheduler, events):
    events.write(2)
    dead = events.script("u", BOOTSTRAP_SERVERS=world.closed_port, STALL_TIMEOUT_MS=100)
    scheduler.add("both", f"{events.script()}\n{dead}", every="1h")
    with scheduler.running():
        scheduler.await_first_runs("both")
    error = scheduler.job("both")["last_error"]
    assert (error["retryable"], error["message"].startswith("line 2: ")) == (True, True)
    assert world.program.run("SELECT count(*) AS n FROM t") == [{"n": 2}]


def test_a_killed_scheduler_takes_its_run_along(world, scheduler):
    scheduler.add("endless", f"COPY (SELECT 1) TO 'begun'; {ENDLESS}")
    with scheduler.running() as process:
        wait_until((world.folder / "begun").exists, "the run to begin")
        process.kill()
    assert world.program.invoke("run", world.database, "-c", "SELECT 1", "--lock-timeout=30s").returncode == 0


@pytest.mark.parametrize("damage", [b"", b"\0" * 4096, b'{"version":1,"jobs":7}'])
def test_a_damaged_status_file_is_set_aside(scheduler, damage):
    scheduler.add("only", "SELECT 1")
    scheduler.status_file.write_bytes(damage)
    with scheduler.running():
        scheduler.await_first_runs("only")
    assert "pauses and counts start afresh" in scheduler.log
    assert Path(f"{scheduler.status_file}.damaged").read_bytes() == damage


def test_pause_works_while_the_database_is_locked_and_outlasts_a_restart(world, scheduler):
    scheduler.add("first", "SELECT 1")
    scheduler.add("second", "SELECT 1")
    with scheduler.running():
        scheduler.await_first_runs("first")
    with closing(duckdb.connect(world.database)):
        assert world.program.invoke("pause", world.database, "first").returncode == 0
        assert scheduler.status()["first"]["state"] == "paused"
    mistyped = world.program.invoke("pause", world.database, "frist")
    assert (mistyped.returncode, "Did you mean first?" in mistyped.stderr) == (1, True)

    runs = scheduler.job("first")["runs"]
    with scheduler.running():
        scheduler.await_runs("second", 2)
        assert scheduler.job("first")["runs"] == runs
        world.program.invoke("pause", world.database, "second")
        wait_until(lambda: not scheduler.job("second")["running"], "the last run to end")
        runs = scheduler.job("second")["runs"]
        world.program.invoke("resume", world.database, "first")
        scheduler.await_runs("first", 3)
        assert scheduler.job("second")["runs"] == runs


def test_a_second_scheduler_is_refused(world, scheduler):
    scheduler.add("only", "SELECT 1", every="1h")
    with scheduler.running():
        second = world.program.invoke("schedule", world.database, scheduler.jobs_file)
    assert (second.returncode, "another scheduler is running" in second.stderr) == (75, True)


def test_a_jobs_parameters_stay_text(world, scheduler):
    value = "--x '); DROP TABLE t; -- $(id) ${other}"
    scheduler.add("typed", "CREATE TABLE t AS SELECT getvariable('v') AS v", every="1h", set={"v": value})
    with scheduler.running():
        scheduler.await_first_runs("typed")
    assert world.program.run("FROM t") == [{"v": value}]


JOB = '[[job]]\nscript = "job.sql"\n'
MISTAKES = {
    "": "there is no job",
    JOB: "line 1: job job needs exactly one of every and cron",
    JOB + 'every = "1s"\ncron = "* * * * *"': "exactly one of every and cron",
    JOB + "every = 60": "line 3: write a duration with its unit",
    JOB + 'every =\N{NO-BREAK SPACE}"1s"': "no-break space",
    JOB + "every = \u201c1s\u201d": "curly quotes",
    "```toml\n" + JOB: "Markdown",
    JOB + "follow = true": "kafka-import serve",
    JOB + 'every = "0s"': "above zero",
    JOB + 'evry = "1s"': "line 3: unknown field `evry`",
    JOB + 'cron = "61 * * * *"': 'cron cannot be "61 * * * *"',
    JOB + 'cron = "0 0 30 2 *"': "never comes",
    JOB + 'cron = "0 0 * * *"\ntime_zone = "Mars/Olympus"': 'no time zone "Mars/Olympus"',
    JOB + 'every = "1s"\non_failure = "mail -s hunter2 ops"': "line 4: write a command as a list",
    JOB + 'every = "1s"\non_failure = "https://localhost/hunter2': "line 4: ",
    JOB + 'every = "1s"\nset = { "a=b" = "hunter2" }': 'cannot set "a=b"',
    (JOB + 'every = "1s"\n') * 2: "line 4: two jobs are called job",
    '[[job]]\nscript = "gone.sql"\nevery = "1s"': "there is no script",
    "#" * (1 << 20) + "\n": "larger than the limit of 1 MiB",
}


@pytest.mark.parametrize(("text", "expected"), MISTAKES.items(), ids=range(len(MISTAKES)))
def test_a_mistake_in_the_jobs_file_is_named_before_anything_runs(world, scheduler, text, expected):
    (world.folder / "job.sql").write_text("SELECT 1")
    scheduler.jobs_file.write_text(text)
    done = world.program.invoke("schedule", world.database, scheduler.jobs_file)

    assert done.returncode == 1
    assert expected in done.stderr
    assert "hunter2" not in done.stderr
    assert sorted(file.name for file in world.folder.iterdir()) == ["job.sql", "jobs.toml"]


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")])
def test_a_jobs_file_is_read_as_editors_save_it(world, scheduler, encoding, line_end):
    (world.folder / "job.sql").write_text("SELECT 1")
    scheduler.jobs_file.write_text(JOB + 'name = "Größe"\ncron = "@yearly"\n', encoding, newline=line_end)
    with scheduler.running():
        assert list(scheduler.status()) == ["Größe"]
