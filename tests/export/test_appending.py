"""Where an export starts and ends, and what stops it."""

import json

import pyarrow.parquet
import pytest
from confluent_kafka import ConsumerGroupTopicPartitions

from tests.harness.producer import Record, Transaction, produce


def column(report, name):
    return [line[name] for line in report]


def test_each_export_takes_only_the_new_records(events, lake):
    events.write(10)
    first = lake.export()
    events.write(4)
    second = lake.export()
    before = lake.contents()

    assert column(lake.export(), "rows_imported") == [0, 0]
    assert lake.contents() == before
    assert column(first, "rows_imported") == [5, 5]
    assert second[1] == {
        "topic": events.topic.name,
        "partition": 1,
        "rows_imported": 2,
        "rows_rejected": 0,
        "first_offset": 5,
        "next_offset": 7,
        "lag": 0,
        "note": None,
    }
    lake.assert_numbers(list(range(14)))
    assert pyarrow.parquet.read_metadata(lake.files[0]).row_group(0).column(0).compression == "ZSTD"


def test_a_start_at_the_end_is_kept_before_any_row_has_come(events, lake):
    events.write(4)
    lake.export(START_AT="latest")
    assert lake.files == []
    events.write(2)

    lake.export(START_AT="latest")

    lake.assert_numbers([4, 5])


def test_a_cap_is_reported_as_lag_and_catching_up_commits_in_steps(events, lake):
    events.write(20)

    capped = lake.export(MAX_RECORDS_PER_RUN=3)
    rest = lake.export("--until-caught-up", MAX_RECORDS_PER_RUN=3)

    assert column(capped, "lag") == [7, 7]
    assert "MAX_RECORDS_PER_RUN" in capped[0]["note"]
    assert [(line["rows_imported"], line["lag"], line["note"]) for line in rest] == [(7, 0, None)] * 2
    assert lake.manifest["commit"] == 4
    lake.assert_numbers(list(range(20)))


def test_aborted_records_are_left_out_and_an_open_transaction_is_the_end(events, lake):
    events.write(2)
    Transaction(events.topic, [Record(b'{"n":100}')]).abort()
    pending = Transaction(events.topic, [Record(b'{"n":2}')])

    assert column(lake.export(), "lag") == [1, 0]
    lake.assert_numbers([0, 1])
    pending.commit()
    lake.export()
    lake.assert_numbers([0, 1, 2])


def test_expired_records_stop_it_until_the_user_goes_on(events, lake):
    events.write(2)
    lake.export()
    events.write(6)
    events.topic.expire(0, before=3)

    error = str(lake.failure())
    report = lake.export(AUTO_OFFSET_RESET="earliest")

    assert "partition 0: offsets 1 to 2 expired" in error
    assert "kafka_reset" not in error
    assert "offsets 1 to 2 expired" in report[0]["note"]
    assert column(lake.export(), "note") == [None, None]
    lake.assert_numbers([0, 1, 3, 5, 6, 7])


def test_a_topic_that_was_made_again_stops_it(events, lake):
    events.write(2)
    lake.export()
    events.topic.delete()
    events.topic.create(2)
    events.write(6)

    assert "deleted and made again" in str(lake.failure())


def test_a_folder_takes_another_topic_only_with_a_topic_column(world, events, lake):
    events.write(2)
    lake.export()
    other = world.new_topic()
    produce(other, [Record(b'{"n":2}')])
    both = f"{events.topic.name},{other.name}"

    assert "place of its own" in str(lake.failure())
    assert "no kafka_topic column" in str(lake.failure(TOPIC_NAME=both))
    lake.folder = world.folder / "both"
    lake.export(TOPIC_NAME=both)
    lake.export(TOPIC_NAME=both)
    assert lake.query("SELECT count(*), count(DISTINCT kafka_topic) FROM lake") == [(3, 2)]


def test_a_bad_record_fails_it_or_is_kept_once_with_its_bytes(events, lake):
    events.write(4)
    events.write_bad_record()
    lake.properties["COLUMNS"] = "n BIGINT"

    error = lake.failure()
    done = events.world.program.invoke(*lake.arguments("--fail-on-rejects", REJECT_LIMIT=1))
    lake.export(REJECT_LIMIT=1)

    assert "partition 0, offset 2: value.n" in str(error)
    assert (error.exit_code, done.returncode) == (1, 1)
    assert "records were rejected: 1" in done.stderr
    assert lake.query("SELECT kafka_offset, field, value FROM rejected") == [(2, "value.n", b'{"n":"many"}')]
    lake.assert_numbers([0, 1, 2, 3])


def test_an_outage_may_be_retried_and_rejects_nothing(world, lake):
    lake.properties = {"REJECT_LIMIT": "unlimited", "STALL_TIMEOUT_MS": 500}
    produce(world.topic, [world.avro_writer(n="long").record({"n": 1})])
    world.registry.fail("silence")

    assert lake.failure().exit_code == 75


def test_published_files_may_be_moved_away(events, lake):
    events.write(2)
    lake.export()
    lake.files[0].unlink()
    events.write(2)

    lake.export()

    lake.assert_numbers([2, 3])


@pytest.mark.parametrize("start", [{}, {"START_AT": "0:1,1:1"}, {"START_AT": "latest"}])
def test_files_without_a_manifest_are_refused(events, lake, start):
    events.write(2)
    lake.export()
    (lake.bookkeeping / "manifest.json").unlink()
    events.write(2)

    assert "has Parquet files but no manifest" in str(lake.failure(**start))
    lake.assert_numbers([0, 1])


def test_another_cluster_is_refused_until_it_replaces_the_old_one(world, lake):
    produce(world.topic, [Record(b'{"n": 0}')])
    lake.export()
    mirror = world.move_to_spare_cluster()
    produce(mirror, [Record(b'{"n": 0}'), Record(b'{"n": 1}')])

    assert f"REPLACE_SOURCE = '{mirror.broker.cluster_id}'" in str(lake.failure(START_AT="0:1"))
    lake.export(REPLACE_SOURCE=mirror.broker.cluster_id, START_AT="0:1")
    lake.export()
    lake.assert_numbers([0, 1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: json.dumps({"version": 2}), "has version 2"),
        (lambda manifest: "", "is damaged"),
        (lambda manifest: json.dumps({**manifest, "state": {}}), "is damaged"),
        (lambda manifest: json.dumps({**manifest, "unpublished": ["../a.parquet"]}), "outside the folder"),
        (lambda manifest: json.dumps({**manifest, "unpublished": ["a.parquet"]}), "a.parquet was committed"),
    ],
)
def test_a_manifest_that_cannot_be_followed_stops_it(events, lake, change, message):
    events.write(2)
    lake.export()
    (lake.bookkeeping / "manifest.json").write_text(change(lake.manifest))

    assert message in str(lake.failure())


@pytest.mark.parametrize(
    ("options", "properties", "message"),
    [
        ([], {"TABLE_NAME": "t"}, "TABLE_NAME does not apply to an export"),
        ([], {"ON_NEW_FIELD": "add"}, "does not apply to an export"),
        ([], {"SASL_PASSWORD": "x"}, "connection"),
        ([], {"TOPIC": "x"}, "Did you mean TOPIC_NAME?"),
        ([], {"COLUMNS": "n NUMBERISH"}, "NUMBERISH"),
        ([], {"COLUMNS": "n HUGEINT[]"}, "Make it DECIMAL(38,0)[]"),
        (["--file-size=5"], {}, "with its unit"),
    ],
)
def test_what_cannot_work_is_refused_before_the_folder_is_made(lake, options, properties, message):
    assert message in str(lake.failure(*options, **properties))
    assert not lake.folder.exists()


def test_positions_are_copied_to_a_group_on_request(events, lake):
    events.write(5)

    lake.export(COMMIT_GROUP_OFFSETS="true", GROUP_ID=events.topic.name)

    [asked] = events.topic.broker.admin.list_consumer_group_offsets(
        [ConsumerGroupTopicPartitions(events.topic.name)]
    ).values()
    assert {each.partition: each.offset for each in asked.result().topic_partitions} == {0: 3, 1: 2}


def test_a_scheduled_export_keeps_up_and_shows_in_the_status(world, events, lake, scheduler):
    events.write(4)
    scheduler.jobs_file.write_text(f"""
        [[job]]
        export = "lake"
        every = "200ms"
        partition_by = ["kafka_date"]
        file_size = "1MB"
        [job.properties]
        BOOTSTRAP_SERVERS = "{events.topic.broker.address}"
        TOPIC_NAME = "{events.topic.name}"
        RECORD_VALUE_FORMAT = "json"
        REJECT_LIMIT = 5
    """)

    with scheduler.running():
        scheduler.await_first_runs("lake")
        events.write(2)
        scheduler.await_runs("lake")
    events.write(3)

    lake.assert_numbers(list(range(6)))
    assert lake.files[0].parent.name.startswith("kafka_date=")
    status = scheduler.status("--live", "--max-lag=3")
    assert (status["lake"]["rows_imported"], status["parquet.export.lake"]["lag_records"]) == (6, 3)
    scheduler.jobs_file.unlink()
    scheduler.add("other", "SELECT 1")
    with scheduler.running():
        assert list(scheduler.status()) == ["other"]


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ('export = "lake"\nproperties = { SASL_PASSWORD = "hunter2" }', "line 1: SASL_PASSWORD cannot be set"),
        ('export = "lake"', "takes properties"),
        ('export = "lake"\nscript = "jobs.toml"', "exactly one of script and export"),
        ('script = "jobs.toml"\nfile_size = "1MB"', "are for an export"),
    ],
)
def test_a_wrong_export_job_stops_the_scheduler_at_its_start(world, scheduler, job, message):
    scheduler.jobs_file.write_text(f'[[job]]\nevery = "1s"\n{job}')

    done = world.program.invoke("schedule", world.database, scheduler.jobs_file)

    assert done.returncode == 1
    assert message in done.stderr
    assert "hunter2" not in done.stderr
