"""Logins, and the limits that keep readers from stalling imports."""

import socket
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from psycopg import errors

from tests.harness.ports import LOOPBACK
from tests.harness.server import PASSWORD
from tests.harness.sql import ENDLESS
from tests.harness.waiting import wait_until

MIB = 1 << 20
JOB = '[[job]]\nscript = "job.sql"\n'


@pytest.mark.parametrize(
    ("password", "jobs", "options", "expected"),
    [
        ("", JOB + "follow = true", [], "KAFKA_IMPORT_SQL_PASSWORD"),
        (PASSWORD, JOB + "follow = true", ["--sql", "0.0.0.0:0"], "without TLS"),
        (PASSWORD, JOB + "follow = true", ["--tls-certificate", "job.sql", "--tls-key", "job.sql"], "must be PEM"),
        (PASSWORD, 'folders = ["gone"]\n' + JOB + "follow = true", [], "line 1: there is no folder"),
        (PASSWORD, JOB + 'follow = true\ncron = "@daily"', [], "takes no cron"),
        (PASSWORD, JOB + 'every = "1s"\nmin_interval = "1s"', [], "but no follow = true"),
        (PASSWORD, '[[job]]\nexport = "x"\nfollow = true\nproperties = { TOPIC_NAME = "t" }', [], "cannot follow"),
    ],
)
def test_it_does_not_start_with(world, server, password, jobs, options, expected):
    (world.folder / "job.sql").write_text("SELECT 1")
    server.jobs_file.write_text(jobs)
    world.program.environment["KAFKA_IMPORT_SQL_PASSWORD"] = password
    done = world.program.invoke(
        "serve", world.database, server.jobs_file, *(options if "--sql" in options else ["--sql", "0", *options])
    )

    assert (done.returncode, expected in done.stderr, world.database.exists()) == (1, True, False), done.stderr


def test_a_login_takes_scram_and_the_password(shop):
    with pytest.raises(psycopg.OperationalError, match="assword authentication failed"):
        shop.reader(password="wrong")
    with shop.reader(user="Zoë", dbname="a b", require_auth="scram-sha-256") as reader:
        assert reader.execute("SELECT 1").fetchall() == [(1,)]
    assert PASSWORD not in shop.log


def test_with_a_certificate_readers_must_use_tls(server):
    key, certificate = server.folder / "key.pem", server.folder / "certificate.pem"
    request = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=shop",
        "-keyout",
        key,
        "-out",
        certificate,
    ]
    subprocess.run([*request, "-addext", f"subjectAltName=IP:{LOOPBACK}"], check=True, capture_output=True)
    # As an editor on Windows saves it.
    certificate_as_saved = server.folder / "saved.pem"
    certificate_as_saved.write_text(certificate.read_text(), "utf-8-sig", newline="\r\n")
    with server.running("--tls-certificate", certificate_as_saved, "--tls-key", key):
        with pytest.raises(psycopg.OperationalError, match="needs TLS"):
            server.reader(sslmode="disable")
        with server.reader(sslmode="verify-full", sslrootcert=str(certificate), channel_binding="require") as reader:
            assert reader.execute("SELECT count(*) FROM range(3)").fetchall() == [(3,)]


def test_readers_are_limited_and_idle_strangers_shut_nobody_out(server):
    with server.running("--max-readers", "2") as process, ExitStack() as open_ones:
        for _ in range(600):
            open_ones.enter_context(socket.create_connection((LOOPBACK, server.sql_port)))
        first, _ = (open_ones.enter_context(server.reader()) for _ in range(2))
        assert len(list(Path(f"/proc/{process.pid}/fd").iterdir())) < 200
        with pytest.raises(psycopg.OperationalError, match="too many readers"):
            server.reader()
        first.close()
        wait_until(lambda: server.psql("SELECT 1").returncode == 0, "the seat to be free")


@pytest.mark.parametrize(
    ("sql", "limit"),
    [
        (f"SELECT '{'x' * 3 * MIB}'", "1 MiB"),
        (f"SELECT {'(' * 65}1{')' * 65}", "64 levels"),
        (f"SELECT 1{',1' * 60_000}", "100000 words"),
        (f"SELECT 1{'+1' * 20_000}", "depth"),
        (f"SELECT {'NOT ' * 40_000} true", "depth"),
        (f"SELECT {'CASE WHEN true THEN ' * 10_000} 1 {'END ' * 10_000}", "depth"),
        ("SELECT len(RANGE(2_000_000))", "1000000 items"),
        ("FROM unnest(generate_series(1, 2e6::BIGINT))", "1000000 items"),
        ("SELECT repeat(item, 2000000) FROM orders LIMIT 1", "1000000 items"),
    ],
    ids=["size", "brackets", "words", "a sum", "negations", "cases", "a list", "an unnested list", "a text"],
)
def test_a_statement_past_a_limit_is_refused(shop, sql, limit):
    with pytest.raises(psycopg.Error, match=limit):
        shop.query(sql)
    assert shop.query(f"SELECT {'(' * 60}1{'+1' * 300}{')' * 60}, length('{'x' * (MIB - 2000)}')") == [
        (301, MIB - 2000)
    ]


def test_nothing_that_a_reader_holds_outlasts_the_timeout(server):
    server.program.run("CREATE TABLE t AS SELECT 1 AS n")
    with server.running("--query-timeout", "1s"), ExitStack() as readers:
        snapshot, cursor, plain, deaf = (readers.enter_context(server.reader(autocommit=False)) for _ in range(4))
        snapshot.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        snapshot.execute("FROM t")
        plain.execute("FROM t")
        cursor.execute("DECLARE c CURSOR FOR FROM t, range(1_000_000_000_000)")
        deaf.pgconn.send_query(b"FROM t, range(1_000_000_000_000)")
        server.program.run("UPDATE t SET n = 2")
        with pytest.raises(errors.QueryCanceled, match="longer than the limit"):
            server.query(ENDLESS)
        # It fails while an older transaction is open.
        wait_until(
            lambda: server.program.invoke("run", server.program.database, "-c", "CHECKPOINT").returncode == 0,
            "a checkpoint",
        )

        assert plain.execute("FROM t").fetchall() == [(2,)]
        for reader, sql in ((snapshot, "FROM t"), (cursor, "FETCH 1 FROM c")):
            with pytest.raises(errors.QueryCanceled, match="longer than the limit"):
                reader.execute(sql)
            reader.rollback()
            assert reader.execute("FROM t").fetchall() == [(2,)]
        deaf.close()


def test_a_reader_that_keeps_the_log_from_being_emptied_loses_its_snapshot(server):
    server.program.run("CREATE TABLE t AS SELECT 0 AS n, '' AS text")
    server.add("writer", f"UPDATE t SET n = n + 1, text = repeat('x', {8 * MIB})", every="50ms")
    log, sizes = Path(f"{server.program.database}.wal"), []
    with server.running("--query-timeout", "1h"), server.reader(autocommit=False) as reader:
        reader.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ

        def has_lost_it():
            try:
                reader.execute("SELECT n FROM t")
                sizes.append(log.stat().st_size)
            except FileNotFoundError:
                pass
            except errors.SerializationFailure:
                return True
            return False

        wait_until(has_lost_it, "the snapshot to be taken away")
        reader.rollback()
        server.await_runs("writer", 2)
        wait_until(lambda: sum(file.stat().st_size for file in server.folder.glob("*.wal")) < 64 * MIB, "a short log")

    assert 64 * MIB < max(sizes) < 256 * MIB
    assert server.job("writer")["failed_runs"] == 0


def test_a_reader_that_takes_too_much_memory_is_stopped_and_imports_go_on(server, events):
    server.add("events", events.script(), follow=True)
    with server.running("--memory-limit", "400MB"):
        with pytest.raises(errors.OutOfMemory):
            server.query("SELECT len(list(range::VARCHAR)) FROM range(1_000_000_000)")
        # A sort goes to disk instead.
        assert server.query(
            "SELECT max(place) FROM (SELECT row_number() OVER (ORDER BY hash(range)) AS place FROM range(8_000_000))"
        ) == [(8_000_000,)]
        events.write(2)
        server.await_rows("SELECT count(*) FROM t", [(2,)])


def test_a_stop_ends_running_queries_and_says_so(server):
    with server.running() as process, server.reader() as reader:
        threading.Timer(0.3, process.terminate).start()
        with pytest.raises(errors.AdminShutdown):
            reader.execute(ENDLESS)
    assert process.returncode == 0
