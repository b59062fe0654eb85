"""Jobs in a server: followers, and jobs side by side."""

import json
import signal

import pytest
from confluent_kafka import Producer

from tests.harness.producer import Record, produce
from tests.harness.scheduler import toml_value
from tests.harness.sql import ENDLESS, OFFSET_COLUMNS, arguments
from tests.harness.waiting import DEADLINE_SECONDS, wait_until

COUNT = "SELECT count(*), count(DISTINCT n) FROM t"


def runs_of(server, job):
    # Asking for the status has the server write it.
    server.status()
    return server.job(job)["runs"]


@pytest.mark.parametrize("client", ["auto", "librdkafka"])
def test_a_follower_runs_when_records_arrive_and_only_then(server, events, client):
    events.write(3)
    server.add("events", events.script(FETCH_CLIENT=client), follow=True)
    server.add("clock", "SELECT 1", every="100ms")
    for _ in range(2):
        with server.running() as process:
            for _ in range(3):
                events.write(5)
                server.await_rows(COUNT, [(events.written,) * 2])
            server.await_runs("clock", 3)
            runs = runs_of(server, "events")
            server.await_runs("clock", 8)
            assert runs_of(server, "events") == runs
        assert process.returncode == 0

    status = server.status()["main.t"]
    assert (status["rows_imported"], status["lag_records"], server.job("events")["failed_runs"]) == (33, 0, 0)
    left = {file.name for file in server.folder.glob("shop.duckdb*")}
    assert left == {"shop.duckdb", "shop.duckdb.status.json", "shop.duckdb.schedule.lock"}


def test_a_follower_keeps_to_its_least_interval(server, events):
    events.write(1)
    server.add("events", events.script(), follow=True, min_interval="1h")
    server.add("clock", "SELECT 1", every="100ms")
    with server.running():
        server.await_rows(COUNT, [(1, 1)])
        events.write(1)
        server.await_runs("clock", 8)
        assert server.query(COUNT) == [(1, 1)]


def test_an_import_inside_a_statement_a_pragma_and_a_change_stream_follow(world, server, events):
    source = {**world.source(), "RECORD_VALUE_FORMAT": "json"}
    odd = world.import_into("(n BIGINT)", RECORD_VALUE_FORMAT="json", TABLE_NAME="odd")
    server.add(
        "inside",
        f"CREATE TABLE IF NOT EXISTS odd (n BIGINT); INSERT INTO odd FROM ({odd}) WHERE n % 2 = 1",
        follow=True,
    )
    create = f"CREATE TABLE IF NOT EXISTS t (n BIGINT, {OFFSET_COLUMNS})"
    server.add("pragma", f"{create}; PRAGMA kafka_consumer({arguments({**source, 'TABLE_NAME': 't'})})", follow=True)
    changes = world.new_topic()

    def change(op, lsn, name):
        value = {
            "op": op,
            "after": {"id": 1, "name": name},
            "source": {"connector": "postgresql", "table": "people", "lsn": lsn},
        }
        produce(changes, [Record(json.dumps(value).encode(), key=b'{"id":1}')])

    change("c", 1, "Ann")
    server.add(
        "changes",
        world.import_into("people", CDC_FORMAT="debezium", CREATE_TABLE="true", RECORD_VALUE_FORMAT="json"),
        follow=True,
    )
    with server.running():
        for lsn, name in ((2, "Anna"), (3, "Hanna")):
            events.write(4)
            change("u", lsn, name)
            server.await_rows(
                "SELECT (SELECT count(*) FROM t), count(*) FROM odd", [(events.written, events.written // 2)]
            )
            server.await_rows("SELECT name FROM people", [(name,)])
    assert [server.job(name)["failed_runs"] for name in ("inside", "pragma", "changes")] == [0, 0, 0]


def test_tables_that_an_import_makes_appear_with_their_first_records_and_grow(world, server):
    topic, properties = world.named_topic("pets"), {"RECORD_VALUE_FORMAT": "json", "CREATE_TABLE": "true"}
    server.add("table", world.import_into("t", **properties), follow=True)
    server.add("schema", world.import_into("SCHEMA raw", SOURCE_TOPIC_PREFIX=world.prefix, **properties), follow=True)
    with server.running():
        server.await_first_runs("table", "schema")
        for value, rows in ((b'{"n":1}', [(1,)]), (b'{"n":2.5,"name":"Rex"}', [(1, None), (2.5, "Rex")])):
            produce(topic, [Record(value)])
            for table in ("t", "raw.pets"):
                server.await_rows(f"SELECT COLUMNS('^(n|name)$') FROM {table} ORDER BY 1", rows)
    assert [server.job(name)["failed_runs"] for name in ("table", "schema")] == [0, 0], server.log


def test_a_transaction_shows_when_it_commits(world, server, events):
    server.add("events", events.script(), follow=True)
    producer = Producer({**events.topic.broker.client_settings(), "transactional.id": events.topic.name})
    producer.init_transactions(DEADLINE_SECONDS)
    with server.running():
        for n, end in enumerate([producer.abort_transaction, producer.commit_transaction]):
            producer.begin_transaction()
            producer.produce(events.topic.name, b'{"n":%d}' % n)
            producer.flush(DEADLINE_SECONDS)
            server.await_rows("SELECT n FROM t", [])
            end(DEADLINE_SECONDS)
        server.await_rows("SELECT n FROM t", [(1,)])


@pytest.mark.slow
def test_a_new_topic_is_noticed(world, server):
    produce(world.named_topic("one"), [Record(b'{"n":1}')])
    statement = world.import_into("t", TOPIC_NAME="", TOPIC_PATTERN=world.prefix + ".*", RECORD_VALUE_FORMAT="json")
    server.add("all", f"CREATE TABLE IF NOT EXISTS t (n BIGINT); {statement}", follow=True)
    with server.running():
        server.await_rows(COUNT, [(1, 1)])
        produce(world.named_topic("two"), [Record(b'{"n":2}')])
        server.await_rows(COUNT, [(2, 2)])


@pytest.mark.slow
def test_a_follower_outlasts_its_brokers_restart(world, server, events):
    events.topic = world.move_to_spare_cluster()
    server.add("events", events.script(STALL_TIMEOUT_MS=1000), follow=True)
    with server.running():
        server.await_rows(COUNT, [(0, 0)])
        events.topic.broker.stop()
        wait_until(lambda: server.status()["events"]["state"] == "failing", "the outage to show")
        events.topic.broker.start()
        produce(events.topic, [Record(b'{"n":1}')])
        server.await_rows(COUNT, [(1, 1)])
        wait_until(lambda: server.status()["events"]["state"] == "ok", "the recovery to show")


def test_a_dead_broker_delays_no_other_job_no_reader_and_no_stop(world, server, events):
    for name in ("one", "two", "three"):
        server.add(
            name, events.script(name, BOOTSTRAP_SERVERS=world.closed_port, STALL_TIMEOUT_MS=3_600_000), follow=True
        )
    server.add("events", events.script(), follow=True)
    with server.running() as process:
        events.write(4)
        server.await_rows(COUNT, [(4, 4)])
        assert server.program.run("CHECKPOINT") == []
    assert process.returncode == 0


def test_jobs_that_conflict_are_retried_and_no_record_lands_twice(server, events):
    log = "CREATE TABLE IF NOT EXISTS counter AS SELECT 0 AS runs; BEGIN; UPDATE counter SET runs = runs + 1;"
    names = ["one", "two", "three"]
    for name in names:
        server.add(name, f"{log} {events.script()} COMMIT", follow=True, min_interval="1ms")
    with server.running():
        for _ in range(10):
            events.write(3)
            server.await_rows(COUNT, [(events.written,) * 2])
    [counted] = server.program.run("SELECT runs, (SELECT count(*) FROM _kafka.runs) AS imports FROM counter")

    assert [server.job(name)["failed_runs"] for name in names] == [0, 0, 0], server.log
    assert counted["runs"] == counted["imports"]
    assert server.status()["main.t"]["rows_imported"] == 30


def test_a_killed_server_starts_again_with_all_that_readers_have_seen(server, events):
    server.add("events", events.script(), follow=True)
    for _ in range(2):
        with server.running() as process:
            events.write(4)
            server.await_rows(COUNT, [(events.written,) * 2])
            process.send_signal(signal.SIGKILL)
        assert server.program.run("SELECT count(*) AS n FROM t") == [{"n": events.written}]


def test_a_timeout_ends_a_run_and_a_pause_holds_a_follower(world, server, events):
    server.add("endless", ENDLESS, timeout="200ms", every="1h")
    server.add("events", events.script(), follow=True)
    with server.running():
        server.await_rows(COUNT, [(0, 0)])
        world.program.invoke("pause", world.database, "events")
        events.write(2)
        server.await_runs("endless")
        assert server.query(COUNT) == [(0, 0)]
        world.program.invoke("resume", world.database, "events")
        server.await_rows(COUNT, [(2, 2)])
    assert "stopped at its timeout of 0.2 s" in server.job("endless")["last_error"]["message"]


def test_jobs_use_only_their_folders_and_leave_nothing_attached(server, events):
    for folder in ("lookups", "private"):
        (server.folder / folder).mkdir()
        (server.folder / folder / "words.csv").write_text("word\ntea\n")
    server.jobs_file.write_text('folders = ["lookups"]\n')
    attach = """ATTACH 'lookups/more.duckdb'; SET TimeZone = 'Asia/Tokyo';
        CREATE OR REPLACE TABLE more.t AS FROM 'lookups/words.csv';"""
    server.add("allowed", attach)
    server.add("outside", "FROM 'private/words.csv'", every="1h")
    server.add("setting", "SET threads = 1", every="1h")
    server.add("no-import", "SELECT 1", follow=True)
    events.write(2)
    properties = {**events.world.source(), "RECORD_VALUE_FORMAT": "json"}
    with server.jobs_file.open("a") as file:
        file.write(f'[[job]]\nexport = "lake"\nevery = "1h"\nproperties = {toml_value(properties)}\n')
    with server.running():
        server.await_runs("allowed", 3)
        server.await_first_runs("outside", "setting", "no-import", "lake")
        zone = server.program.run("SELECT current_setting('TimeZone') AS zone")

    assert [server.job(name)["failed_runs"] for name in ("allowed", "lake")] == [0, 0], server.log
    assert zone != [{"zone": "Asia/Tokyo"}]
    assert "`folders` of its jobs file" in server.job("outside")["last_error"]["message"]
    assert "share a served database's settings" in server.job("setting")["last_error"]["message"]
    assert "no import to follow" in server.job("no-import")["last_error"]["message"]
