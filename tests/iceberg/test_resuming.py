"""Where an export goes on, whatever other engines have done to its table."""

import json
import shutil
import subprocess

import pytest

from tests.harness.export import Lake
from tests.harness.server import Server
from tests.harness.waiting import DEADLINE_SECONDS, wait_until


def export_in_steps(events, lake, steps=3, **properties):
    """Four records in each. Gives the snapshots' ids."""
    for _ in range(steps):
        events.write(4)
        lake.export(**properties)
    return [snapshot.snapshot_id for snapshot in lake.table().snapshots()]


def test_it_goes_on_where_it_ended_and_commits_nothing_when_idle(events, lake):
    export_in_steps(events, lake)
    before = lake.files()

    assert [row["rows_imported"] for row in lake.export()] == [0, 0]

    assert (lake.numbers(), lake.files()) == (list(range(12)), before)


def test_a_rollback_takes_the_checkpoint_back(events, shared):
    first, *_ = export_in_steps(events, shared)
    shared.java("roll-back", snapshot=first)
    shared.java("touch")

    assert sum(row["rows_imported"] for row in shared.export()) == 8

    assert shared.numbers() == list(range(12))


@pytest.mark.parametrize("others", [["compact"], ["compact", "rewrite-manifests", "touch"]], ids=["next", "far"])
def test_the_checkpoint_outlives_its_snapshot(events, shared, others):
    export_in_steps(events, shared)
    for action in others:
        shared.java(action)
    shared.java("expire", keep=1)

    export_in_steps(events, shared, 2)

    assert shared.numbers() == list(range(20))


@pytest.mark.parametrize(("way", "expected"), [("table", range(16)), ("checkpoint", [0, 1, 2, 3, 12, 13, 14, 15])])
def test_a_rollback_whose_traces_have_expired_stops_each_partition(events, shared, way, expected):
    first, *_ = export_in_steps(events, shared)
    shared.java("roll-back", snapshot=first)
    shared.java("compact")
    shared.java("expire", keep=1)
    events.write(4)

    for partition in 0, 1:
        error = shared.failure(PARTITIONS=partition)
        assert "may have been rolled back" in error
        assert f"partition {partition}; now it is 1" in error
        shared.export(PARTITIONS=partition, RESUME_FROM=way)
    shared.export()

    assert shared.numbers() == list(expected)


def test_without_offset_columns_a_broken_line_of_snapshots_stops(events, in_folder):
    export_in_steps(events, in_folder, 1)
    in_folder.java("drop", column="kafka_offset")
    for action in "touch", "touch":
        in_folder.java(action)
    in_folder.java("expire", keep=1)
    assert "no kafka_partition and kafka_offset to tell by" in in_folder.failure()

    in_folder.export(RESUME_FROM="checkpoint")
    export_in_steps(events, in_folder, 1)

    assert in_folder.numbers() == list(range(8))


@pytest.mark.parametrize(("way", "expected"), [("table", range(12)), ("checkpoint", range(8, 12))])
def test_an_emptied_table_stops(events, shared, way, expected):
    export_in_steps(events, shared, 2)
    shared.java("empty")
    assert "was emptied since" in shared.failure()

    shared.export(RESUME_FROM=way)
    export_in_steps(events, shared, 1)

    assert shared.numbers() == list(expected)


def test_rows_without_a_checkpoint_say_where_to_go_on(events, in_folder):
    export_in_steps(events, in_folder)
    in_folder.java("compact")
    in_folder.java("expire", keep=1)
    name = max(in_folder.files("metadata"), key=lambda name: (name.endswith(".json"), len(name), name))
    in_folder.write_file(name, json.dumps(json.loads(in_folder.read_file(name)) | {"properties": {}}).encode())
    in_folder.disk.delete_file(f"{in_folder.root}/metadata/.{name.partition('/')[2]}.crc")
    events.write(4)

    in_folder.export(PARTITIONS=0)
    in_folder.export(PARTITIONS=1)

    assert in_folder.numbers() == list(range(16))


def test_rivals_and_exports_of_other_partitions_share_a_table(world, events, lake):
    events.write(120)
    choices = [{"PARTITIONS": 0}, {"PARTITIONS": 1}, {}]
    commands = [lake.arguments("--until-caught-up", MAX_RECORDS_PER_RUN=2, **choice) for choice in choices]

    def run(commands):
        program = world.program
        started = [
            subprocess.Popen([program.executable, *each], env=program.environment, stdout=subprocess.DEVNULL)
            for each in commands
        ]
        return {process.wait(DEADLINE_SECONDS) for process in started}

    assert run(commands) <= {0, 75}
    events.write(120)
    assert run(commands[:2]) == {0}

    assert lake.numbers() == list(range(240))
    assert lake.needed_files() <= lake.files()


def test_loss_and_another_topic_stop(world, events, in_folder):
    export_in_steps(events, in_folder, 1)
    events.write(4)
    events.topic.expire(0, 3)
    assert "partition 0" in in_folder.failure()
    world.new_topic(2)
    assert "ADD_SOURCE" in in_folder.failure()


def test_rejected_records_are_published_once_even_after_a_kill(events, lake):
    events.write(2)
    lake.export()
    events.write_bad_record()
    assert "_kafka/rejected" in lake.failure("--fail-on-rejects", REJECT_LIMIT=1)
    [name] = lake.files("_kafka/rejected")
    lake.write_file(name.replace("rejected/", "staging/"), lake.read_file(name))
    lake.disk.delete_file(f"{lake.root}/{name}")

    lake.export()

    assert [row["value"] for row in lake.rejected()] == [b'{"n":"many"}']
    assert not lake.files("_kafka/staging")


def test_a_stale_hint_is_mended_and_never_believed(events, in_folder):
    export_in_steps(events, in_folder)
    in_folder.write_file("metadata/version-hint.text", b"2")

    in_folder.export()

    assert in_folder.numbers() == list(range(12))


def test_a_place_that_holds_something_else_is_refused(world, events, in_folder):
    export_in_steps(events, in_folder, 1)
    parquet = Lake(world, RECORD_VALUE_FORMAT="json")
    assert "Add --table-format iceberg" in str(parquet.failure())
    moved = parquet.folder.rename(world.folder / "moved")
    assert "was made in" in world.program.invoke("export", "moved", *in_folder.arguments()[2:]).stderr

    shutil.copytree(moved / "data", parquet.folder / "data")
    assert "has data files but no metadata" in in_folder.failure()
    in_folder.write_file("metadata/00001-abc.metadata.json", b"{}")
    assert "a catalog keeps" in in_folder.failure()
    shutil.rmtree(parquet.folder)
    parquet.export()
    assert "is a folder of Parquet files" in in_folder.failure()


def test_a_newer_release_s_checkpoint_is_refused(events, in_folder):
    export_in_steps(events, in_folder, 1)
    in_folder.set_properties({"kafka-import.checkpoints": '{"version": 2}'})

    assert "Upgrade kafka-import" in in_folder.failure()


@pytest.mark.parametrize(
    "timing", ['every = "200ms"', 'follow = true\nmin_interval = "100ms"'], ids=["every", "follow"]
)
def test_it_runs_as_a_job_and_shows_in_the_status(world, events, lake, timing):
    server = Server(world.program)
    place = f'catalog = "{lake.catalog_url}"' if lake.catalog else 'table_format = "iceberg"'
    server.jobs_file.write_text(f"""
        [[job]]
        name = "lake"
        export = "{lake.name}"
        {place}
        {timing}
        partition_by = ["bucket(2, n)"]
        [job.properties]
        BOOTSTRAP_SERVERS = "{events.topic.broker.address}"
        TOPIC_NAME = "{events.topic.name}"
        RECORD_VALUE_FORMAT = "json"
    """)
    name = f'iceberg.export."{lake.name}"'

    with server.running():
        server.await_first_runs("lake")
        for _ in range(3):
            events.write(4)
            wait_until(lambda: server.status()[name]["rows_imported"] == events.written, "the export to catch up")

    assert server.job("lake")["failed_runs"] == 0
    assert lake.numbers() == list(range(12))
    assert len(lake.table().spec().fields) == 1
