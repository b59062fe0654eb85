"""`verify`."""

import pytest

from tests.harness.clients import parse_rows
from tests.harness.producer import Record, Transaction, produce
from tests.harness.sql import OFFSET_COLUMNS, identifier


def verify(world, *options):
    done = world.program.invoke("verify", world.database, "--format", "json", *options)
    return done, parse_rows(done.stdout)


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_aborted_rejected_expired_and_unread_records_are_not_missing(world, events):
    events.write(10)
    Transaction(events.topic, [Record(b'{"n":-1}')]).abort()
    events.write_bad_record()
    produce(events.topic, [Record(None)])
    world.program.run(events.script(REJECT_LIMIT=1))
    events.topic.expire(1, before=2)
    events.write(10)
    before = world.program.contents()

    done, rows = verify(world)
    assert done.returncode == 0, done.stderr
    found = columns(rows, "first_offset", "next_offset", "records", "rejected", "missing", "repeated")
    assert found == [(0, 9, 7, 1, 0, 0), (2, 5, 3, 0, 0, 0)]
    assert world.program.contents() == before

    events.topic.expire(1, before=8)
    assert columns(verify(world)[1], "records") == [(7,), (0,)]


def test_a_loss_and_a_duplicate_are_found(world, events):
    table = identifier("it's ${odd}")
    events.write(20)
    world.program.run(events.script(table))
    world.program.run(f"DELETE FROM {table} WHERE n IN (0, 6, 18); INSERT INTO {table} FROM {table} WHERE n = 5")

    done, rows = verify(world, table)
    assert (done.returncode, "records missing: 3; stored more than once: 1" in done.stderr) == (1, True)
    assert columns(rows, "first_missing", "first_repeated") == [("0,3,9", None), (None, "2")]
    assert columns(verify(world, "--from-first-row")[1], "first_missing") == [("3,9",), (None,)]


def test_records_before_a_late_start_are_not_missing(world, events):
    events.write(10)
    world.program.run(events.script(START_AT="latest"))
    events.write(3)
    world.program.run(events.script(START_AT="latest"))

    done, rows = verify(world)
    assert (done.returncode, columns(rows, "first_offset", "records")) == (0, [(5, 2), (5, 1)])


def test_each_of_several_topics_is_compared(world, events):
    events.write(4)
    second = world.new_topic()
    produce(second, [Record(b'{"n":100}'), Record(b'{"n":101}')])
    both = f"{events.topic.name},{second.name}"
    world.program.run(events.script("t", f"n BIGINT, kafka_topic VARCHAR, {OFFSET_COLUMNS}", TOPIC_NAME=both))
    world.program.run("DELETE FROM t WHERE n = 100")

    missing = {(row["topic"], row["partition"]): row["missing"] for row in verify(world)[1]}
    assert missing == {(events.topic.name, 0): 0, (events.topic.name, 1): 0, (second.name, 0): 1}


def test_what_cannot_be_verified_is_said(world, events):
    assert "there is no database file" in verify(world)[0].stderr
    events.write(2)
    world.program.run(events.script("bare", "n BIGINT"))

    done, _ = verify(world)
    assert done.returncode == 1
    assert "cannot verify main.bare: it has no kafka_partition and kafka_offset columns" in done.stderr
    assert "Did you mean main.bare?" in verify(world, "bear")[0].stderr


def test_an_outage_asks_for_a_retry(world, events):
    world.program.run(events.script(STALL_TIMEOUT_MS=5000))
    events.topic.broker.freeze()
    assert verify(world)[0].returncode == 75


def test_a_renamed_table_is_verified_against_its_own_checkpoint(world, events):
    events.write(2)
    world.program.run(events.script())
    events.write(4)
    world.program.run(events.script("t_new", SKIP_OFFSETS="0:1") + "DROP TABLE t; ALTER TABLE t_new RENAME TO t")

    done = world.program.invoke("verify", world.database, "t", "--format=json")

    found = [(row["records"], row["rejected"], row["missing"]) for row in parse_rows(done.stdout)]
    assert (done.returncode, found) == (0, [(3, 1, 0), (3, 0, 0)]), done.stderr


@pytest.mark.parametrize("item", ["", "kafka_item INTEGER,"], ids=["without kafka_item", "with it"])
def test_a_record_may_have_several_rows_or_none(world, item):
    produce(world.topic, [Record(value) for value in (b"[1, 2, 3]", b"[]", b'["bad"]', b"[4, 5]")])
    statement = world.import_into("t", RECORD_VALUE_FORMAT="json", UNNEST="value", REJECT_LIMIT=1)
    world.program.run(f"CREATE TABLE t (n INTEGER, {item} {OFFSET_COLUMNS}); {statement}")
    done, rows = verify(world)
    assert (done.returncode, columns(rows, "rejected", "missing", "repeated")) == (0, [(1, 0, 0)]), done.stderr

    world.program.run("DELETE FROM t WHERE n = 2; INSERT INTO t FROM t WHERE n = 5")
    assert columns(verify(world)[1], "first_missing", "first_repeated") == [("0", "3")]


@pytest.mark.parametrize("age", ["ts TIMESTAMP", "ts DATE", "ts TIMESTAMPTZ"])
def test_rows_that_retention_deleted_are_not_missing_and_others_are(world, events, age):
    seconds = [4 * 10**9 if n in (1, 2, 4) else 10**9 for n in range(7)]
    values = [b'{"n":%d,"ts":%d,"seen":0}' % (n, second - second % 86400) for n, second in enumerate(seconds)]
    produce(events.topic, [*map(Record, values), Record(b'{"n":7}'), Record(b"junk")])
    retention = {"RETENTION": "7 days", "RETENTION_COLUMN": "ts", "EPOCH_UNITS": "seen = days, ts = s"}
    world.program.run(events.script("t", f"n BIGINT, {age}, seen DATE, {OFFSET_COLUMNS}", **retention, REJECT_LIMIT=1))

    done, rows = verify(world)
    assert (done.returncode, columns(rows, "records", "rejected")[0]) == (0, (5, 1)), done.stderr

    world.program.run("DELETE FROM t WHERE n = 1")
    assert columns(verify(world)[1], "first_missing")[0] == ("1",)


def test_a_table_that_retention_left_empty_is_right(world, events):
    events.write(4)
    table = f"n BIGINT, loaded TIMESTAMP DEFAULT '2000-01-01', {OFFSET_COLUMNS}"
    world.program.run(events.script("t", table, RETENTION="1 day", RETENTION_COLUMN="loaded"))

    done, rows = verify(world)
    assert (done.returncode, columns(rows, "missing")) == (0, [(0,), (0,)]), done.stderr


def test_a_statements_table_is_searched_for_repeats_only(world, events):
    events.write(6)
    records = world.import_into(f"(n BIGINT, {OFFSET_COLUMNS})", RECORD_VALUE_FORMAT="json")
    world.program.run(f"CREATE TABLE t (n BIGINT, {OFFSET_COLUMNS}, copy BIGINT)")
    world.program.run(f"INSERT INTO t FROM ({records}), range(2) WHERE n > 1")

    done, rows = verify(world)
    assert (done.returncode, columns(rows, "missing", "repeated")) == (0, [(None, 0), (None, 0)]), done.stderr
    assert "its statement decides" in done.stderr

    world.program.run("INSERT INTO t FROM t WHERE n = 5")
    assert columns(verify(world)[1], "first_repeated") == [(None,), ("2",)]


def test_the_offsets_of_an_earlier_cluster_raise_no_alarm(world, events):
    events.write(10, timestamp=1000)
    world.program.run(events.script())
    events.topic, events.written = world.move_to_spare_cluster(), 6
    events.topic.grow(2)
    events.write(20, timestamp=1000)
    world.program.run(events.script(REPLACE_SOURCE=events.topic.broker.cluster_id, START_AT="checkpoint"))

    done, rows = verify(world)
    assert (done.returncode, columns(rows, "first_offset", "records")) == (0, [(2, 8), (2, 8)]), done.stderr
    assert "an earlier log" in done.stderr

    world.program.run("DELETE FROM t WHERE n < 10 OR n = 12; INSERT INTO t FROM t WHERE n = 25")
    assert columns(verify(world)[1], "first_missing", "first_repeated") == [("3", None), (None, "9")]
