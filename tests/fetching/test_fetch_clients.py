"""Direct fetching and librdkafka read the same log alike. With `direct`, nothing falls back to librdkafka."""

import json
import random

import pytest

from tests.harness.backlog import PausableBacklog
from tests.harness.clients import SqlError
from tests.harness.counting import assert_each_record_once
from tests.harness.producer import Record, Transaction, produce, produce_with_java
from tests.harness.sql import OFFSET_COLUMNS
from tests.harness.waiting import DEADLINE_SECONDS, wait_until

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
COLUMNS = f"k BLOB, v BLOB, t BIGINT, h STRUCT(name VARCHAR, value BLOB)[], {OFFSET_COLUMNS}"
EVERYTHING = {
    "RECORD_KEY_FORMAT": "bytes",
    "RECORD_VALUE_FORMAT": "bytes",
    "RECORD_FIELDS": "key,value,timestamp,headers",
}


def some_records(chance, count):
    def part():
        return chance.choice([None, b"", chance.randbytes(chance.randrange(50)), b"x" * chance.randrange(5000)])

    def record():
        headers = [(chance.choice(["a", "é", ""]), part()) for _ in range(chance.choice([0, 0, 1, 3]))]
        return Record(part(), part(), timestamp=chance.randrange(1, 2**41), headers=headers)

    return [record() for _ in range(count)]


def assert_read_alike(world, **properties):
    """Returns the offsets that were read."""
    found = []
    for client in ["direct", "librdkafka"]:
        statement = world.import_into(client, FETCH_CLIENT=client, **EVERYTHING, **properties)
        digests = f"SELECT kafka_offset, hash({client}) FROM {client} ORDER BY ALL"
        report, *rows = world.program.run(f"CREATE OR REPLACE TABLE {client} ({COLUMNS}); {statement}; {digests}")
        found.append((report, [tuple(row.values()) for row in rows]))
    assert found[0] == found[1]
    return [offset for offset, _ in found[0][1]]


@pytest.mark.parametrize(("seed", "timestamps"), [(1, "CreateTime"), (2, "LogAppendTime")])
def test_codecs_transactions_and_large_batches(world, seed, timestamps):
    chance = random.Random(seed)
    topic = world.new_topic(config={"message.timestamp.type": timestamps, "message.timestamp.after.max.ms": str(2**62)})
    for codec in chance.sample(CODECS, len(CODECS)):
        produce(topic, some_records(chance, 150), codec)
        transaction = Transaction(topic, some_records(chance, 20))
        produce(topic, [Record(chance.randbytes(400_000))], codec)
        (transaction.commit if codec in ("gzip", "lz4") else transaction.abort)()
    Transaction(topic, some_records(chance, 5)).abort()
    Transaction(topic, some_records(chance, 5))
    committed = list(topic.read())

    assert assert_read_alike(world) == committed
    for fetch_bytes in [1, 30_000]:
        start = chance.choice(committed)
        read = assert_read_alike(world, START_AT=f"0:{start}", FETCH_MAX_BYTES=fetch_bytes, MAX_RECORDS_PER_RUN=400)
        assert read == [offset for offset in committed if offset >= start][:400]


@pytest.mark.parametrize("codec", CODECS[1:])
def test_batches_of_the_java_producer(world, codec):
    produce_with_java(world.topic, (f"record {number}" * (number % 50) for number in range(3000)), codec)

    assert assert_read_alike(world) == list(range(3000))


def test_a_compacted_log(world):
    chance = random.Random(3)
    topic = world.new_topic(config={"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"})
    for index, codec in enumerate([*CODECS, "none"]):
        keys = [b"%d" % chance.randrange(60) for _ in range(40)] if index < len(CODECS) else [b"last"]
        produce(topic, [Record(b"value" * 20, key, timestamp=1000 * (index + 1)) for key in keys], codec)
    wait_until(lambda: len(topic.read()) <= 61, "compaction")

    assert assert_read_alike(world) == list(topic.read())


def test_a_damaged_batch_is_the_same_error_as_from_librdkafka(world):
    for body in [b"one", b"22222", b"three"]:
        produce(world.topic, [Record(body)])
    world.topic.damage_log(0, b"22222", b"22922")
    world.program.run(f"CREATE TABLE t ({COLUMNS})")

    errors = {}
    for client in ["auto", "librdkafka", "direct"]:
        with pytest.raises(SqlError, match="CRC") as raised:
            world.program.run(world.import_into("t", FETCH_CLIENT=client, **EVERYTHING))
        errors[client] = str(raised.value)

    assert errors["auto"] == errors["librdkafka"] != errors["direct"]


def test_direct_by_hand_does_not_fall_back(world):
    topic = world.move_to_spare_cluster()
    with PausableBacklog(world).paused_import(FETCH_CLIENT="direct") as process:
        topic.broker.stop()
        world.registry.recover()
        _, errors = process.communicate(timeout=DEADLINE_SECONDS)

    assert process.returncode == 75
    assert "librdkafka would take over" in errors


def test_a_client_over_its_quota_is_slowed_and_not_cut_short(world):
    chance = random.Random(4)
    produce(world.topic, [Record(chance.randbytes(100_000)) for _ in range(60)])
    world.topic.broker.limit_fetching("slowed", bytes_per_second=400_000)

    slowed = world.import_into("t", FETCH_CLIENT="direct", CLIENT_SETTINGS="client.id=slowed", **EVERYTHING)
    world.program.run(f"CREATE TABLE t ({COLUMNS}); {slowed}")

    assert_each_record_once(world.program, 60)


@pytest.mark.parametrize("client", ["direct", "librdkafka"])
def test_a_partition_read_in_pieces_gives_what_one_reader_does(world, client):
    """Aborted records and markers leave holes, so a cap's worth of offsets holds too few records."""
    for number in range(6):
        transaction = Transaction(world.topic, [Record(b"%d" % n) for n in range(22_000)])
        (transaction.abort if number in (1, 4) else transaction.commit)()
    committed = list(world.topic.read())

    for cap in [60_001, 88_000, 200_000]:
        found = []
        for threads in [1, 3]:
            statement = world.import_into("t", FETCH_CLIENT=client, MAX_RECORDS_PER_RUN=cap, **EVERYTHING)
            digest = "SELECT count(*) AS n, max(kafka_offset) AS highest, sum(hash(t))::TEXT AS digest FROM t"
            script = f"SET threads = {threads}; CREATE TABLE t ({COLUMNS}); {statement}; {digest}"
            world.database.unlink(missing_ok=True)
            found.append(world.program.run(script))
        assert found[0] == found[1]
        assert (found[1][-1]["n"], found[1][-1]["highest"]) == (len(committed[:cap]), committed[:cap][-1])


def test_a_quota_that_outlasts_the_stall_limit_is_named(world):
    chance = random.Random(5)
    produce(world.topic, [Record(chance.randbytes(100_000)) for _ in range(60)])
    world.topic.broker.limit_fetching("starved", bytes_per_second=20_000)

    starved = world.import_into("t", CLIENT_SETTINGS="client.id=starved", STALL_TIMEOUT_MS=1000, **EVERYTHING)
    with pytest.raises(SqlError, match="exceeding its quota") as raised:
        world.program.run(f"CREATE TABLE t ({COLUMNS}); {starved}")

    assert raised.value.exit_code == 75


@pytest.mark.parametrize("kind", ["avro", "json"])
def test_typed_rows_and_rejects_are_the_same(world, kind):
    """Only the direct reader has records decoded in runs."""
    chance = random.Random(6)
    avro = world.avro_writer(n=["null", "long"], x="double", s="string")

    def record():
        value = {
            "n": chance.choice([None, 7, -(2**31), 2**31] if chance.random() < 0.05 else [1]),
            "x": chance.random(),
        }
        value["s"] = "é" * chance.randrange(40)
        whole = avro.record(value).value if kind == "avro" else json.dumps(value, ensure_ascii=False).encode()
        return Record(whole[:-1] if chance.random() < 0.01 else whole)

    produce(world.topic, [record() for _ in range(20_000)], "lz4")
    found = []
    for client in ["direct", "librdkafka"]:
        world.database.unlink(missing_ok=True)
        statement = world.import_into("t", FETCH_CLIENT=client, RECORD_VALUE_FORMAT=kind, REJECT_LIMIT="unlimited")
        digests = "SELECT sum(hash(t))::TEXT FROM t; SELECT sum(hash(kafka_offset, error))::TEXT FROM _kafka.rejected"
        table = f"CREATE TABLE t (n INTEGER, x DOUBLE, s VARCHAR, {OFFSET_COLUMNS})"
        found.append(world.program.run(f"{table}; {statement}; {digests}"))

    assert found[0] == found[1]
    assert 300 < found[0][0]["rows_rejected"] < 600
