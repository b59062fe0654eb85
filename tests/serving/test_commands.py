"""`run`, `check`, `verify` and `status` on a database that is served."""

import stat
import threading
from contextlib import contextmanager

import pytest

from tests.harness.clients import Program, SqlError, parse_rows
from tests.harness.server import Server
from tests.harness.sql import ENDLESS
from tests.harness.waiting import DEADLINE_SECONDS, wait_until

COUNT = "SELECT count(*), count(DISTINCT n) FROM t"


@contextmanager
def steadily_writing(events):
    has_ended = threading.Event()

    def write():
        while not has_ended.wait(0.01):
            events.write(2)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        has_ended.set()
        writer.join()


def test_ddl_a_backup_and_checks_need_no_stop_beside_a_busy_follower(world, server, events):
    (server.folder / "backups").mkdir()
    server.jobs_file.write_text('folders = ["backups"]\n')
    sql = events.script(MATCH_COLUMNS="name")
    script = server.add("events", sql, follow=True, min_interval="1ms")
    with server.running():
        server.await_rows(COUNT, [(0, 0)])
        with steadily_writing(events):
            for number in range(4):
                world.program.run(f"ALTER TABLE t ADD COLUMN extra_{number} INTEGER DEFAULT 1; {sql}")
            world.program.run("ALTER TABLE t DROP COLUMN extra_3")
            world.program.run("ATTACH 'backups/copy.duckdb'; COPY FROM DATABASE shop TO copy")
            verified = world.program.invoke("verify", world.database, "--format=json")
            checked = world.program.invoke("check", world.database, script)
        server.await_rows(COUNT, [(events.written,) * 2])
        assert server.status()["main.t"]["rows_imported"] == events.written

    assert (verified.returncode, checked.returncode, server.job("events")["failed_runs"]) == (0, 0, 0), server.log
    assert {(row["missing"], row["repeated"]) for row in parse_rows(verified.stdout)} == {(0, 0)}
    assert "ok       sample" in checked.stdout
    # The copy's rows and checkpoint are of one moment, so an import goes on from it.
    copy = Program(server.folder / "backups" / "copy.duckdb")
    assert copy.run(f"{sql} SELECT count(*) AS n FROM t")[-1] == {"n": events.written}


def test_a_reset_and_a_retry_take_effect_at_once(world, server, events):
    events.write(4)
    events.write_bad_record()
    server.add("events", events.script(REJECT_LIMIT=5), follow=True)
    with server.running():
        server.await_rows(COUNT, [(4, 4)])
        world.program.run("BEGIN; DELETE FROM t; PRAGMA kafka_reset(TABLE_NAME = 't', START_AT = 'earliest'); COMMIT")
        server.await_rows(COUNT, [(4, 4)])
        world.program.run("ALTER TABLE t ALTER n TYPE VARCHAR; PRAGMA kafka_retry_rejected(TABLE_NAME = 't')")
        assert server.query(COUNT) == [(5, 5)]


def test_a_command_behaves_as_without_a_server(world, server, events):
    events.write(4)
    events.write_bad_record()
    commands = [
        [
            "-c",
            "SELECT getvariable('v') AS v, [{a: 1.50}] AS nested; FROM range(5000)",
            "--set",
            "v=it's",
            "--format=json",
        ],
        ["-c", "SELECT 1;\nSELECT error('no')"],
        ["-c", "BEGIN; CREATE TABLE never (n INTEGER)"],
        [
            "-c",
            "DROP TABLE IF EXISTS t;" + events.script(REJECT_LIMIT=1),
            "--until-caught-up",
            "--commit-every=2",
            "--fail-on-rejects",
        ],
        ["-c", events.script("u", BOOTSTRAP_SERVERS=world.closed_port, STALL_TIMEOUT_MS=100)],
        [
            "-c",
            "CREATE OR REPLACE CONNECTION c TO '' USER '' IDENTIFIED BY 'GROUP_ID=x'; FROM kafka_connections()",
        ],
    ]

    def outcomes(database):
        done = [world.program.invoke("run", database, *command) for command in commands]
        return [(each.returncode, each.stdout, each.stderr.partition("Error: ")[2].partition("\n")[0]) for each in done]

    with server.running():
        served = outcomes(world.database)
    assert served == outcomes(world.folder / "plain.duckdb")
    assert [code for code, *_ in served] == [0, 1, 1, 1, 75, 0]


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_a_command_that_ends_is_rolled_back(world, server, stop):
    endless = f"CREATE TABLE t (n INTEGER); BEGIN; INSERT INTO t VALUES (1); SELECT 1 AS go; {ENDLESS}"
    with server.running(), world.program.running(endless) as command:
        assert command.stdout.readline() == '{"go":1}\n'
        getattr(command, stop)()
        assert command.wait(DEADLINE_SECONDS) != 0

        def has_no_transaction():
            try:
                return world.program.run("INSERT INTO t VALUES (2); CHECKPOINT") == []
            except SqlError:
                return False

        wait_until(has_no_transaction, "the transaction to end")
        assert server.query("SELECT DISTINCT n FROM t") == [(2,)]


def test_the_socket_is_private_and_is_found_by_a_long_path_or_a_link(world):
    folder = world.folder / ("deep" * 40)
    folder.mkdir()
    server = Server(Program(folder / "shop.duckdb"))
    with server.running():
        (world.folder / "link.duckdb").symlink_to(server.program.database)
        assert Program(world.folder / "link.duckdb").run("SELECT current_database() AS name") == [{"name": "shop"}]
        assert stat.S_IMODE((folder / "shop.duckdb.serve").stat().st_mode) == 0o700
        for command in (["schedule"], ["serve", "--sql", "0"]):
            second = server.program.invoke(*command, server.program.database, server.jobs_file)
            assert (second.returncode, "another scheduler is running" in second.stderr) == (75, True)
