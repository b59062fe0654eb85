"""What happens to an import that is halfway when the user, the topic or the broker acts."""

import fcntl
import os
import pty
import re
import signal
import struct
import termios
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.harness.backlog import PausableBacklog
from tests.harness.clients import SqlError, parse_rows
from tests.harness.counting import assert_each_record_once
from tests.harness.producer import produce
from tests.harness.waiting import DEADLINE_SECONDS, wait_until

# Beyond every deadline here: an import that ends with this limit did not end by stalling.
NEVER_STALL = {"STALL_TIMEOUT_MS": 600_000}
PROMPTLY = 15


def test_records_that_arrive_meanwhile_are_left_for_the_next_import(world, backlog):
    late = world.avro_writer(body="string")
    with backlog.paused_import() as process:
        produce(world.topic, [late.record({"body": "late"}, partition) for partition in range(backlog.PARTITIONS)])
        backlog.resume()
        report, errors = process.communicate(timeout=DEADLINE_SECONDS)

    assert process.returncode == 0, errors
    assert {row["next_offset"] for row in parse_rows(report)} == {backlog.RECORDS_PER_PARTITION}
    assert_each_record_once(world.program, backlog.RECORDS)
    assert {row["rows_imported"] for row in world.program.run(world.import_into("t"))} == {1}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "sigterm"])
def test_a_signal_rolls_back_promptly(world, backlog, stop):
    before = world.program.contents()
    with backlog.paused_import(**NEVER_STALL) as process:
        process.send_signal(stop)
        report, errors = process.communicate(timeout=PROMPTLY)

    assert (process.returncode, report) == (1, "")
    assert "interrupted" in errors
    assert world.program.contents() == before
    world.program.run(world.import_into("t"))
    assert_each_record_once(world.program, backlog.RECORDS)


@pytest.mark.parametrize("silent", ["registry", "broker"])
def test_an_interrupt_in_stock_duckdb_rolls_back_and_the_next_query_works(world, backlog, silent):
    host = world.stock_duckdb
    backlog.close_gate()
    with ThreadPoolExecutor() as pool:
        try:
            importing = pool.submit(host.run, world.import_into("t", **NEVER_STALL))
            backlog.await_pause()
            if silent == "broker":
                world.topic.broker.freeze()
                backlog.resume()
            host.connection.interrupt()
            with pytest.raises(SqlError, match=r"(?i)interrupt"):
                importing.result(PROMPTLY)
        finally:
            world.topic.broker.start()
            backlog.resume()

    assert_each_record_once(host, 0)
    host.run(world.import_into("t"))
    assert_each_record_once(host, backlog.RECORDS)


@pytest.fixture
def terminal():
    """The end that a program writes to, and a function that gives all it has written."""
    screen, line = pty.openpty()
    fcntl.ioctl(line, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 100, 0, 0))
    os.set_blocking(screen, False)
    written = bytearray()

    def shown():
        with suppress(BlockingIOError):
            written.extend(os.read(screen, 1 << 16))
        return written.decode(errors="replace")

    yield line, shown
    os.close(line)
    os.close(screen)


def test_a_terminal_shows_how_far_the_import_is(world, backlog, terminal):
    line, shown = terminal
    world.program.environment["TERM"] = "xterm"
    with backlog.paused_import(stderr=line) as process:
        wait_until(lambda: re.search(r"(?<!\d)[1-9]\d?%", shown()), "a bar between 1% and 99%", PROMPTLY)
        backlog.resume()
        wait_until(lambda: shown() and process.poll() is not None, "the import to end")
        report, _ = process.communicate()

    assert process.returncode == 0
    assert sum(row["rows_imported"] for row in parse_rows(report)) == backlog.RECORDS


def failure_after(world, backlog, event, **properties):
    """The exit code and error of an import during which `event` happens. The database must be as it was."""
    before = world.program.contents()
    with backlog.paused_import(**properties) as process:
        event()
        backlog.resume()
        _, errors = process.communicate(timeout=DEADLINE_SECONDS)
    assert world.program.contents() == before
    return process.returncode, errors


def test_a_topic_deleted_meanwhile_is_an_error(world, backlog):
    exit_code, errors = failure_after(world, backlog, world.topic.delete, STALL_TIMEOUT_MS=3000)

    assert exit_code in (1, 75)
    assert world.topic.name in errors
    assert not world.topic.exists()


def test_a_topic_made_again_meanwhile_is_an_error(world, backlog):
    writer = world.avro_writer(body="string")

    def replace_topic():
        world.topic.delete()
        world.topic.create(backlog.PARTITIONS)
        for partition in range(backlog.PARTITIONS):
            produce(world.topic, [writer.record({"body": "impostor"}, partition)] * backlog.RECORDS_PER_PARTITION)

    exit_code, errors = failure_after(world, backlog, replace_topic)

    assert exit_code == 1
    assert world.topic.name in errors
    assert "deleted" in errors


def test_records_that_expire_meanwhile_are_an_error(world, backlog):
    def expire_nearly_all():
        for partition in range(backlog.PARTITIONS):
            world.topic.expire(partition, before=backlog.RECORDS_PER_PARTITION - 1)

    exit_code, errors = failure_after(world, backlog, expire_nearly_all)

    assert exit_code == 1
    assert re.search(r"partition \d", errors)
    assert "expired" in errors


def test_a_broker_that_falls_silent_meanwhile_fails_at_the_stall_limit(world, backlog):
    exit_code, errors = failure_after(world, backlog, world.topic.broker.freeze, STALL_TIMEOUT_MS=1500)

    assert exit_code == 75
    assert "STALL_TIMEOUT_MS" in errors


def test_a_broker_that_restarts_meanwhile_repeats_no_record(world):
    topic = world.move_to_spare_cluster()
    backlog = PausableBacklog(world)
    with backlog.paused_import(**NEVER_STALL) as process:
        topic.broker.stop()
        backlog.resume()
        topic.broker.start()
        _, errors = process.communicate(timeout=DEADLINE_SECONDS)

    assert process.returncode == 0, errors
    assert_each_record_once(world.program, backlog.RECORDS)
