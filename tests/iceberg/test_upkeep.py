"""A table that is left alone stays small, and loses nothing that anyone needs."""

import time

from tests.harness.producer import Record, produce

KEEP = "history.expire.min-snapshots-to-keep"


def commit(events, lake, times, *options):
    events.write(2 * times)
    lake.export("--until-caught-up", *options, MAX_RECORDS_PER_RUN=1)


def table_files(lake):
    return {name for name in lake.files() if name.endswith((".avro", ".parquet"))}


def test_files_and_snapshots_stay_bounded_by_default(events, lake):
    commit(events, lake, 160, "--partition-by=kafka_partition")
    earlier = len(lake.files())

    commit(events, lake, 152)

    table = lake.table()
    assert len(lake.files()) < 1.1 * earlier
    assert 100 <= len(table.snapshots()) <= 121
    assert len(table.current_snapshot().manifests(table.io)) <= 20
    assert len(table.scan().plan_files()) <= 50
    assert lake.needed_files() <= table_files(lake) <= lake.needed_files(with_deleted=True)
    assert lake.numbers() == list(range(624))
    assert table.current_snapshot().summary["total-data-files"] == str(len(table.scan().plan_files()))


def test_a_tag_and_others_snapshots_and_files_stay(events, shared):
    commit(events, shared, 3)
    tagged = shared.table().current_snapshot().snapshot_id
    shared.java("tag", snapshot=tagged)
    commit(events, shared, 3)
    shared.java("compact")
    foreign = shared.table().current_snapshot().snapshot_id
    shared.set_properties({KEEP: 2, "kafka-import.orphan-age-ms": 0})

    commit(events, shared, 45)

    assert len(shared.table().snapshots()) <= 5
    assert [len(shared.java("read", snapshot=each)) for each in (tagged, foreign)] == [6, 12]
    assert table_files(shared) == shared.needed_files()
    assert shared.numbers() == list(range(102))


def test_compaction_brings_back_no_deleted_row(events, shared):
    commit(events, shared, 10)
    shared.java("hide", column="n", value=7)

    commit(events, shared, 35)

    assert shared.numbers() == [n for n in range(90) if n != 7]
    assert len(shared.table().scan().plan_files()) < 20
    assert "delete files" in shared.failure(RESUME_FROM="table")


def test_compaction_keeps_each_schema_and_spec(world, events, shared):
    commit(events, shared, 4)
    shared.java("bucket", column="n")
    commit(events, shared, 6)
    shared.java("rename", column="n", to="m")
    produce(events.topic, [Record(b'{"n":-1,"late":true}')])

    commit(events, shared, 20)

    rows = shared.rows()
    assert sorted(row["m"] for row in rows) == list(range(-1, 60))
    assert [row["m"] for row in rows if row["late"]] == [-1]
    assert "replace" in {snapshot.summary.operation.value for snapshot in shared.table().snapshots()}
    assert shared.java("audit")


def test_only_its_own_old_orphans_are_removed(events, lake):
    commit(events, lake, 1)
    [own] = lake.files("data")
    _, table, started, rest = own.split("-", 3)
    now, day = int(time.time() * 1000), 86_400_000
    orphans = {
        f"{folder}/kafka-{table}-{now - 2 * day - len(folder)}-{rest}"
        for folder in ("data", "metadata", "_kafka/staging")
    }
    others = {f"data/kafka-{table}-{started}-{'0' * 16}-1.parquet", f"data/kafka-{'0' * 12}-1-{rest}", "data/x.parquet"}
    for name in orphans | others:
        lake.write_file(name, b"x")
    lake.export()
    assert orphans <= lake.files()

    lake.set_properties({"kafka-import.swept-before-ms": now - 3 * day})
    lake.export()

    assert not orphans & lake.files()
    assert others <= lake.files()
    assert lake.numbers() == [0, 1]


def test_files_that_a_sweep_may_have_taken_are_never_committed(events, in_folder):
    commit(events, in_folder, 1)
    in_folder.set_properties({"kafka-import.swept-before-ms": int(time.time() * 1000) + 3_600_000})
    events.write(2)

    assert "old enough to be among them" in in_folder.failure()


def test_the_tables_own_settings_hold(events, in_folder):
    commit(events, in_folder, 1)
    for settings in (
        {KEEP: 1, "gc.enabled": "false"},
        {"gc.enabled": "true", "history.expire.max-snapshot-age-ms": 10**7},
    ):
        in_folder.set_properties(settings)
        before = table_files(in_folder)
        commit(events, in_folder, 25)
        assert before <= table_files(in_folder)
    in_folder.set_properties({"kafka-import.upkeep": "false"})
    files = len(in_folder.table().scan().plan_files())

    commit(events, in_folder, 25)

    assert len(in_folder.table().scan().plan_files()) == files + 25
