"""Exports with a cursor."""

import json
import random

import pytest
from confluent_kafka import Producer

from tests.harness.clients import SqlError
from tests.harness.server import Server
from tests.harness.topic import Topic
from tests.harness.waiting import wait_until
from tests.publishing.witnesses import json_values


def statement(world, source="t", **more):
    return world.export(source, **{"EXPORT_NAME": world.topic.name, "CURSOR_COLUMN": "n", **more})


def numbers(world):
    return [value["n"] for value in json_values(world.topic)]


def cursor_topic(world):
    topic = Topic(world.topic.broker, f"__kafka-import-{world.topic.name}")
    topic.partitions = 1
    return topic


@pytest.fixture
def run(world):
    world.program.run("CREATE TABLE t AS SELECT 10 * range AS n FROM range(1, 4) ORDER BY n DESC")
    return lambda before="", **more: world.program.run(f"{before}; {statement(world, **more)}")[-1]


def test_each_run_sends_only_new_rows(world, run):
    reports = [run(), run(), run("INSERT INTO t VALUES (50), (40), (40)"), run("DELETE FROM t WHERE n < 45")]

    assert [(each["rows_exported"], each["cursor"]) for each in reports] == [(3, "30"), (0, "30"), (3, "50"), (0, "50")]
    assert numbers(world) == [10, 20, 30, 40, 40, 50]


def test_rows_with_one_value_keep_their_order(world):
    world.program.run(statement(world, "(SELECT range % 2 AS n, range AS place FROM range(6000))"))

    assert [value["place"] for value in json_values(world.topic)] == [*range(0, 6000, 2), *range(1, 6000, 2)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("INSERT INTO t VALUES (30), (40)", "at or below the cursor, which is at n = 30"),
        ("INSERT INTO t VALUES (5)", "at or below the cursor"),
        ("DELETE FROM t WHERE n = 10; INSERT INTO t VALUES (25)", "The first has n = 25"),
        ("DELETE FROM t WHERE n < 30; INSERT INTO t VALUES (15)", "The first has n = 15"),
        ("UPDATE t SET n = 19 WHERE n = 20", "The first has n = 19"),
        ("UPDATE t SET n = 20 WHERE n = 10", "The first has n = 20"),
        ("INSERT INTO t VALUES (NULL)", "NULL in the cursor column"),
        ("DELETE FROM t; INSERT INTO t VALUES (1)", "every row lies below the cursor"),
        ("ALTER TABLE t ALTER n TYPE DECIMAL(9, 1)", "was BIGINT"),
    ],
)
def test_a_row_that_the_cursor_would_pass_over_stops_every_run(world, run, change, cause):
    run()
    world.program.run(change)

    for _ in range(2):
        with pytest.raises(SqlError, match=cause):
            run()

    assert numbers(world) == [10, 20, 30]


def test_late_rows_can_be_left_out_on_request(world, run):
    run()

    run("INSERT INTO t VALUES (15), (40)", RESUME_FROM="checkpoint")
    run("DELETE FROM t WHERE n = 10; INSERT INTO t VALUES (50)")

    assert numbers(world) == [10, 20, 30, 40, 50]


def test_a_deleted_row_that_comes_back_is_late(run):
    run()
    run("DELETE FROM t WHERE n = 10")

    with pytest.raises(SqlError, match="3 rows lie there, and 2 did after the last run"):
        run("INSERT INTO t VALUES (10)")


@pytest.mark.parametrize("seed", [1, 2])
def test_no_deletion_or_update_hides_a_late_row(world, seed):
    """Rows get even values, and late ones odd values. Pruning has the list of sent rows written afresh."""
    chance, end, sent = random.Random(seed), 0, 0
    world.program.run("CREATE TABLE t (n BIGINT)")
    for added in (150_000, 3, 0, 9000, 1, 150_000, 0, 20):
        pruned = chance.choice([0, end // 10, end - 2000])
        world.program.run(
            f"""DELETE FROM t WHERE n < {pruned} OR (n < {end - 2} AND hash(n + {chance.randrange(999)}) % 5 = 0);
                INSERT INTO t SELECT {end} + 2 * range FROM range({added})"""
        )
        if end:
            late = chance.randrange(1, end - 2, 2)
            with pytest.raises(SqlError, match=f"The first has n = {late}\\."):
                world.program.run(f"INSERT INTO t VALUES ({late}); {statement(world)}")
            world.program.run(f"DELETE FROM t WHERE n = {late}")
        sent += world.program.run(statement(world))[0]["rows_exported"]
        end += 2 * added

    assert numbers(world) == list(range(0, end, 2))
    assert sent == end // 2


def test_the_list_of_sent_rows_shrinks_with_the_table(world, run):
    def stored_values():
        """How many the cursor counts, and the generations whose blocks compaction would leave."""
        newest = {message.key(): json.loads(message.value()) for message in cursor_topic(world).committed()}
        return newest[world.topic.name.encode()]["ledger"]["values"], {key[:2] for key in newest if b"/" in key}

    run("INSERT INTO t FROM range(100, 200_100)")
    sizes = [stored_values()]
    for start in (200_000, 400_000):
        run(f"DELETE FROM t WHERE n < {start}; INSERT INTO t FROM range({start + 100}, {start + 200_100})")
        sizes.append(stored_values())

    assert sizes == [(200_003, {b"0/"}), (200_100, {b"0/", b"1/"}), (200_100, {b"0/", b"1/"})]
    with pytest.raises(SqlError, match="The first has n = 399999"):
        run("DELETE FROM t WHERE n = 400_000; INSERT INTO t VALUES (399_999)")


def test_compaction_leaves_the_list_that_is_in_use(world, run):
    eager = {"segment.ms": "1", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"}
    topic = cursor_topic(world).create(config={"cleanup.policy": "compact", **eager})
    run()
    for late in (11, 12, 13):
        run(f"INSERT INTO t VALUES ({late}), ({10 * late})", RESUME_FROM="checkpoint")
    run("INSERT INTO t VALUES (200)")
    wait_until(lambda: [each.key() for each in topic.committed()].count(b"0/0") == 1, "compaction")

    assert run("DELETE FROM t WHERE n = 10; INSERT INTO t VALUES (210)")["rows_exported"] == 1
    with pytest.raises(SqlError, match="The first has n = 14"):
        run("DELETE FROM t WHERE n = 20; INSERT INTO t VALUES (14)")


def test_an_unchanged_table_costs_no_record(world, run):
    run()
    run("DELETE FROM t WHERE n = 10; INSERT INTO t VALUES (40)")
    before = len(cursor_topic(world).committed())

    assert run()["commits"] == 0
    assert len(cursor_topic(world).committed()) == before


def test_values_that_a_failed_run_has_listed_are_not_taken_as_sent(world, run):
    run(DELIVERY="at-least-once")
    # As a run without transactions leaves it, if it dies between a block of values and its cursor.
    producer = Producer({"bootstrap.servers": world.topic.broker.address})
    producer.produce(cursor_topic(world).name, key="0/1", value="[35]")
    assert producer.flush(30) == 0

    run("INSERT INTO t VALUES (40), (50)", DELIVERY="at-least-once")
    run("DELETE FROM t WHERE n = 10", DELIVERY="at-least-once")

    with pytest.raises(SqlError, match="The first has n = 35"):
        run("DELETE FROM t WHERE n = 20; INSERT INTO t VALUES (35)", DELIVERY="at-least-once")


def test_a_lost_list_of_sent_rows_stops_a_run_that_needs_it(world, run):
    cursor_topic(world).create(config={"cleanup.policy": "delete"})
    run()
    run("INSERT INTO t VALUES (40)")
    cursor_topic(world).expire(0, before=1)

    with pytest.raises(SqlError, match="has lost the list of the rows that were sent"):
        run("DELETE FROM t WHERE n = 10")
    run(RESUME_FROM="checkpoint")
    run("DELETE FROM t WHERE n = 20; INSERT INTO t VALUES (50)")

    assert numbers(world) == [10, 20, 30, 40, 50]


def test_a_name_belongs_to_one_topic(world, run):
    run()
    first = world.topic
    first.delete()
    first.create()

    with pytest.raises(SqlError, match="was made again"):
        run()
    world.new_topic()
    with pytest.raises(SqlError, match=f'writes to topic "{first.name}"'):
        run(EXPORT_NAME=first.name)


@pytest.mark.parametrize(
    "values",
    [
        ["TIMESTAMPTZ '2024-10-27 02:30:00.000001+02'", "TIMESTAMPTZ '2024-10-27 02:30:00.000002+02'"],
        ["'2024-01-01 00:00:00.000000001'::TIMESTAMP_NS", "'2024-01-01 00:00:00.000000002'::TIMESTAMP_NS"],
        ["DATE '1969-12-31'", "DATE '1970-01-01'"],
        ["-0.02", "-0.01"],
        [f"{2**126}::HUGEINT", f"{2**126 + 1}::HUGEINT"],
    ],
)
def test_a_cursor_keeps_every_digit(world, values):
    for count, zone in [(1, "Europe/Berlin"), (2, "Asia/Tokyo"), (2, "UTC")]:
        rows = f"(SELECT unnest([{', '.join(values[:count])}]) AS n)"
        world.program.run(f"SET TimeZone = '{zone}'; {statement(world, rows)}")

    assert len(set(numbers(world))) == len(numbers(world)) == 2


def test_a_long_export_commits_in_steps_and_goes_on_after_a_failure(world):
    def attempt(is_faulty):
        value = f"if(range = 899_000 AND {is_faulty}, '[NaN]', '1')::JSON"
        rows = f"(SELECT range // 3 AS n, {value} AS v FROM range(900_000))"
        return world.program.run(statement(world, rows, TRANSACTION_TIMEOUT_MS=1200))

    with pytest.raises(SqlError, match=r"The first \d+ rows were committed"):
        attempt(True)
    assert 0 < attempt(False)[0]["rows_exported"] < 900_000

    assert numbers(world) == [each // 3 for each in range(900_000)]


def test_a_killed_run_holds_the_next_one_up_no_longer(world):
    with world.program.running(statement(world, "(SELECT range AS n FROM range(3_000_000))")):
        wait_until(lambda: world.topic.end_offsets() != [0], "the first records")

    world.program.run(statement(world, "(SELECT range AS n FROM range(5))"))

    assert numbers(world) == list(range(5))


def test_a_scheduled_export_shows_in_the_status(world, scheduler, run):
    scheduler.add("publish", statement(world))
    name = f'kafka.export."{world.topic.name}"'

    with scheduler.running():
        scheduler.await_runs("publish", 2)

    line = scheduler.status("--live")[name]
    assert (line["rows_imported"], numbers(world)) == (3, [10, 20, 30])
    with pytest.raises(SqlError):
        run("INSERT INTO t VALUES (5)")
    assert "at or below the cursor" in str(scheduler.status()[name])


@pytest.mark.usefixtures("run")
def test_a_server_exports_beside_its_readers(world):
    server = Server(world.program)
    server.add("publish", statement(world))

    with server.running():
        server.await_runs("publish")
        world.program.run("ATTACH ':memory:' AS other; INSERT INTO t VALUES (40)")
        server.await_runs("publish")
        assert server.query("SELECT count(*) FROM t") == [(4,)]

    assert numbers(world) == [10, 20, 30, 40]
    assert server.status()[f'kafka.export."{world.topic.name}"']["rows_imported"] == 4
