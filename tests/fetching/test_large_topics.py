"""Topics far larger than a client's buffers. Speed is the benchmark's business; these check rows and memory."""

import random

import pytest

from tests.harness.counting import assert_each_record_once
from tests.harness.measure import measure
from tests.harness.producer import Record, Transaction, produce
from tests.harness.sql import OFFSET_COLUMNS, arguments

DEFAULT_CAP = 1_000_000
MEMORY_BUDGET_MIB = 256


def test_a_backlog_of_small_records_beyond_the_default_cap(world):
    produce(world.topic, [Record(b"x")] * (DEFAULT_CAP + 7), "lz4")
    statement = world.import_into("t", RECORD_VALUE_FORMAT="string")
    scan = f"kafka_import({arguments(world.source())}, RECORD_VALUE_FORMAT = 'string')"

    [capped] = world.program.run(f"CREATE TABLE t (body VARCHAR, {OFFSET_COLUMNS}); {statement}")
    assert (capped["rows_imported"], capped["lag"]) == (DEFAULT_CAP, 7)
    assert "CONSUME_ALL_OFFSETS" in capped["note"]
    world.program.run(statement)
    assert_each_record_once(world.program, DEFAULT_CAP + 7)
    # A bare scan has no report in which to say that it was cut short.
    assert_each_record_once(world.program, DEFAULT_CAP + 7, scan)


def test_limit_stops_the_scan(world, backlog):
    # A scan that went on to the middle of a partition would wait there until the harness gave up.
    backlog.close_gate()

    rows = world.program.run(f"FROM kafka_import({arguments(world.source())}, STALL_TIMEOUT_MS = 600000) LIMIT 5")

    assert len(rows) == 5


@pytest.mark.parametrize(("partitions", "megabytes_each"), [(200, 3), (1, 600)], ids=["200-partitions", "1-partition"])
def test_memory_is_bounded_after_decompression(world, partitions, megabytes_each):
    topic = world.new_topic(partitions)
    # A megabyte of these is some hundred bytes in zstd, so a single fetch can hold a whole partition.
    padded = b'{"n":1,"padding":"%s"}' % (b"x" * 100_000)
    records = [Record(padded, partition=each) for each in range(partitions) for _ in range(10 * megabytes_each)]
    for start in range(0, len(records), 1000):
        produce(topic, records[start : start + 1000], "zstd")
    world.program.run(f"CREATE TABLE t (n INTEGER, {OFFSET_COLUMNS})")
    run = [str(world.program.executable), "run", str(world.database), "-c"]

    idle = measure([*run, "SELECT 1"])
    for client in ["direct", "librdkafka"]:
        statement = world.import_into("t", RECORD_VALUE_FORMAT="json", FETCH_CLIENT=client, RESUME_FROM="table")
        importing = measure([*run, f"SET threads = 8; DELETE FROM t; {statement}"])

        assert_each_record_once(world.program, len(records))
        assert importing.peak_mib - idle.peak_mib < MEMORY_BUDGET_MIB, client


def test_aborted_records_do_not_enlarge_later_fetches(world):
    chance = random.Random(1)
    # Each of these takes about a kilobyte in zstd, and many fetches find only aborted ones.
    padded = [Record(b'{"n":1,"padding":"%s"}' % (chance.randbytes(1000).hex().encode() * 50)) for _ in range(6000)]
    Transaction(world.topic, [Record(chance.randbytes(100_000)) for _ in range(60)]).abort()
    for start in range(0, len(padded), 1000):
        produce(world.topic, padded[start : start + 1000], "zstd")
    world.program.run(f"CREATE TABLE t (n INTEGER, {OFFSET_COLUMNS})")
    run = [str(world.program.executable), "run", str(world.database), "-c"]

    statement = world.import_into("t", RECORD_VALUE_FORMAT="json", FETCH_CLIENT="librdkafka")
    idle, importing = measure([*run, "SELECT 1"]), measure([*run, f"SET threads = 1; {statement}"])

    assert_each_record_once(world.program, len(padded))
    assert importing.peak_mib - idle.peak_mib < MEMORY_BUDGET_MIB
