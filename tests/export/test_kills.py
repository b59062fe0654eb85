"""Whenever an export ends, readers see whole files and no record twice, and the next export completes the folder."""

import json
import random
import resource
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.harness.export import Lake
from tests.harness.producer import Record, produce
from tests.harness.waiting import DEADLINE_SECONDS, wait_until


@contextmanager
def paused_export(world, backlog):
    lake = Lake(world, COLUMNS="body VARCHAR")
    lake.export(MAX_RECORDS_PER_RUN=2000)
    backlog.close_gate()
    command = lake.command("--file-size=100kB")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            backlog.await_pause()
            yield lake, process
        finally:
            process.kill()
    backlog.resume()


def count_rows(lake):
    return lake.query("SELECT count(*), count(DISTINCT (kafka_partition, kafka_offset)) FROM lake")[0]


def test_a_running_export_shows_nothing_and_keeps_others_out(world, backlog):
    with paused_export(world, backlog) as (lake, process):
        wait_until(lambda: stage_of(lake) == "writing", "a file in staging", 20)
        assert count_rows(lake) == (8000, 8000)
        assert lake.table().num_rows == 8000
        other = world.program.invoke(*lake.arguments())
        assert (other.returncode, "another export" in other.stderr) == (75, True)

        with subprocess.Popen(lake.command("--lock-timeout=80s"), stdout=subprocess.DEVNULL) as waiting:
            backlog.resume()
            assert (process.wait(DEADLINE_SECONDS), waiting.wait(DEADLINE_SECONDS)) == (0, 0)
    assert count_rows(lake) == (backlog.RECORDS, backlog.RECORDS)


def test_sigterm_commits_nothing(world, backlog):
    with paused_export(world, backlog) as (lake, process):
        process.terminate()

        assert process.wait(DEADLINE_SECONDS) == 1
        assert "interrupted" in process.stderr.read()
        assert count_rows(lake) == (8000, 8000)


def test_a_failed_write_commits_nothing(events, lake):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    events.write(5000)

    done = subprocess.run(lake.command(), preexec_fn=limit_file_size, capture_output=True, text=True)

    assert (done.returncode, lake.contents()) == (1, {})
    assert "File too large" in done.stderr


def test_a_commit_that_was_not_published_is_completed_without_a_broker(world, lake):
    produce(world.topic, [Record(b'{"n":%d,"shop":"%s"}' % (n, shop)) for n, shop in enumerate([b"a", b"b"])])
    lake.folder.mkdir()
    obstacle = lake.folder / "shop=b"
    obstacle.touch()
    done = world.program.invoke(*lake.arguments("--partition-by=shop"))
    assert "The records are committed" in done.stderr
    obstacle.unlink()

    done = world.program.invoke(*lake.arguments(BOOTSTRAP_SERVERS=world.closed_port, STALL_TIMEOUT_MS=200))

    assert done.returncode == 75
    lake.assert_numbers([0, 1])
    assert lake.export()[0]["rows_imported"] == 0


def stage_of(lake):
    if lake.manifest["unpublished"]:
        return "publishing"
    return "writing" if any((lake.bookkeeping / "staging").iterdir()) else "reading"


@pytest.mark.parametrize("kills", [15, pytest.param(200, marks=pytest.mark.slow)])
def test_killed_at_random_it_holds_each_record_once(world, lake, kills):
    topic, dice, written, stages = world.new_topic(3), random.Random(kills), 0, Counter()
    lake.properties |= {"MAX_RECORDS_PER_RUN": 20, "REJECT_LIMIT": "unlimited"}
    options = ["--until-caught-up", "--partition-by=shop"]

    def write(count):
        nonlocal written
        values = {n: json.dumps({"n": n, "shop": n % 4}) if n % 50 else "junk" for n in range(written, written + count)}
        produce(topic, [Record(value.encode(), partition=n % 3) for n, value in values.items()])
        written += count

    write(300)
    started = time.monotonic()
    lake.export(*options)
    seconds = time.monotonic() - started
    while stages.total() < kills:
        if sum(each["next_offset"] for each in lake.manifest["state"]["checkpoints"]) > written - 200:
            write(300)
        with subprocess.Popen(lake.command(*options), stdout=subprocess.DEVNULL) as process:
            # Half at any moment, and half just after the manifest is replaced, which chance would seldom hit.
            commit, deadline = lake.manifest["commit"], time.monotonic() + dice.uniform(0, seconds)
            aims_at_commit = dice.random() < 0.5
            while process.poll() is None and (
                lake.manifest["commit"] == commit if aims_at_commit else time.monotonic() < deadline
            ):
                time.sleep(0.0002)
            process.kill()
        assert process.returncode in (0, -signal.SIGKILL)
        if process.returncode:
            stages[stage_of(lake)] += 1
        [(rows, different)] = lake.query("SELECT count(*), count(DISTINCT n) FROM lake")
        assert rows == different

    lake.export(*options)

    print(f"{written} records in {len(lake.files)} files; killed while {dict(stages)}")
    lake.assert_numbers([n for n in range(written) if n % 50])
    bad = len(range(0, written, 50))
    assert lake.query("SELECT count(*), count(DISTINCT (kafka_partition, kafka_offset)) FROM rejected") == [(bad, bad)]
    assert stage_of(lake) == "reading"
    assert kills < 100 or len(stages) == 3, "some stage of an export was never hit"
