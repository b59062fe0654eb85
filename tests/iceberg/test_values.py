"""Types, partitions and statistics, as pyiceberg and Java read them."""

import json
import random
import struct
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pyarrow.parquet
import pytest

from tests.harness.iceberg.table import plain
from tests.harness.producer import Record, produce

ID = UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")
# The column's type, its values in JSON, and what they stand for.
TYPES = {
    "flag": ("BOOLEAN", {"true": True, "false": False}),
    "small": ("INTEGER", {"-2147483600": -2147483600, "-1": -1, "2147483647": 2**31 - 1}),
    "big": ("BIGINT", {"-9223372036854775000": -9223372036854775000, "34": 34, "9223372036854775807": 2**63 - 1}),
    "digit": ("DECIMAL(1,0)", {"-5": Decimal(-5), "9": Decimal(9)}),
    "price": ("DECIMAL(9,2)", {"-1234567.89": Decimal("-1234567.89"), "1.28": Decimal("1.28")}),
    "total": ("DECIMAL(18,3)", {"999999999999999.999": Decimal("999999999999999.999"), "-0.129": Decimal("-0.129")}),
    "exact": ("DECIMAL(38,18)", {text: Decimal(text) for text in ("-1.234567890123456789", f"{'9' * 20}.{'0' * 18}")}),
    "single": ("FLOAT", {"0.1": struct.unpack("f", struct.pack("f", 0.1))[0], "-2": -2.0}),
    "real": ("DOUBLE", {"0.1": 0.1, "-1e300": -1e300, '"NaN"': float("nan")}),
    "text": ("VARCHAR", {json.dumps(text): text for text in ("", "a\0é/=", "🙂日本語" * 30, "\uffff" * 40)}),
    "blob": ("BLOB", {'"abcdef"': b"abcdef", '""': b""}),
    "id": ("UUID", {f'"{each}"': each for each in (ID, UUID(int=1))}),
    "day": ("DATE", {f'"{each}"': each for each in (date(1969, 12, 31), date(1, 1, 1), date(2400, 2, 29))}),
    "clock": ("TIME", {f'"{each}"': each for each in (time(23, 59, 59, 999999), time())}),
    "seen": ("TIMESTAMP", {f'"{each}"': each for each in (datetime(1969, 12, 31, 23, 59, 59, 999999), datetime.max)}),
    "sent": ("TIMESTAMPTZ", {'"2025-03-01T00:00:00+02:00"': datetime(2025, 2, 28, 22, tzinfo=UTC)}),
    "doc": ("JSON", {'{"a":[1.10]}': '{"a":[1.10]}', '"word"': '"word"'}),
    "tags": ("MAP(VARCHAR, INTEGER[])", {'{"a":[1,null],"b":null,"c":[]}': [("a", [1, None]), ("b", None), ("c", [])]}),
    "lines": ("STRUCT(id UUID, n BIGINT)[]", {f'[{{"id":"{ID}"}},null]': [{"id": ID, "n": None}, None], "[]": []}),
    "place": ("STRUCT(city VARCHAR, zip INTEGER)", {'{"city":"Bonn"}': {"city": "Bonn", "zip": None}}),
}
PRIMITIVES = list(TYPES)[:16]


def produce_every_type(world, lake):
    """Each value once, and then a null."""
    lake.properties["COLUMNS"] = ", ".join(f"{name} {kind}" for name, (kind, _) in TYPES.items())
    rows = [{name: list(values.items())[n] for name, (_, values) in TYPES.items() if n < len(values)} for n in range(5)]
    # pyiceberg 0.12 turns a null list of structs into an empty one, so that has a test of its own.
    rows = [{"lines": ("[]", [])} | row for row in rows]
    texts = (",".join(f'"{name}":{text}' for name, (text, _) in row.items()) for row in rows)
    produce(world.topic, [Record(f"{{{text}}}".encode()) for text in texts])
    return plain([{name: row.get(name, (None, None))[1] for name in TYPES} for row in rows])


@pytest.mark.parametrize(
    "partition_by",
    [
        "",
        ",".join(name for name in PRIMITIVES if name != "id") + ",place.city",
        "id",
        ",".join(f"bucket(1000003, {name})" for name in PRIMITIVES if name not in ("flag", "single", "real")),
        ",".join(
            f"truncate(5, {name})" for name in ("small", "big", "digit", "price", "total", "exact", "text", "blob")
        ),
        "year(day),month(seen),day(sent)",
        "month(day),day(seen),hour(sent)",
        "day(day),hour(seen),years(sent)",
    ],
    ids=["none", "identity", "uuid", "bucket", "truncate", "times-1", "times-2", "times-3"],
)
def test_every_type_and_transform_reads_back(world, lake, partition_by):
    expected = produce_every_type(world, lake)

    lake.export(*[f"--partition-by={partition_by}"] * bool(partition_by))

    assert lake.rows() == expected
    assert len(lake.table().spec().fields) == (partition_by.count("(") or partition_by.count(",") + bool(partition_by))
    assert lake.java("audit") > 50


def test_every_type_outlives_compaction_with_its_partition(world, in_folder):
    expected = []
    partition_by = ",".join(name for name in PRIMITIVES)
    for _ in range(5):
        expected += produce_every_type(world, in_folder)

    in_folder.export("--until-caught-up", f"--partition-by={partition_by}", MAX_RECORDS_PER_RUN=1)

    assert len(in_folder.table().scan().plan_files()) == 10
    assert in_folder.rows() == expected
    assert in_folder.java("audit") > 50


def test_a_null_list_of_structs_stays_null(world, in_folder):
    produce(world.topic, [Record(b'{"lines":[{"n":1}]}'), Record(b'{"lines":[]}'), Record(b"{}")])

    in_folder.export()

    assert [row["lines"] for row in in_folder.java("read")] == [[{"n": 1}], [], None]


def test_statistics_let_readers_skip_files(world, lake):
    produce(world.topic, [Record(json.dumps({"n": n, "word": f"w{n:03}"}).encode()) for n in range(100)])

    lake.export("--until-caught-up", MAX_RECORDS_PER_RUN=10)

    for condition, files in {"n = 42": 1, "word >= 'w080'": 2, "n IS NULL": 0, "kafka_offset < 30": 3}.items():
        assert len(lake.table().scan(condition).plan_files()) == files
    assert lake.table().current_snapshot().summary["total-records"] == "100"


def test_inferred_types_are_ones_that_iceberg_and_spark_have(world, in_folder):
    in_folder.properties = {}
    writer = world.avro_writer(
        at={"type": "long", "logicalType": "timestamp-millis"},
        clock={"type": "int", "logicalType": "time-millis"},
        suit={"type": "enum", "name": "Suit", "symbols": ["HEARTS"]},
        either=["int", "string"],
        nothing="null",
    )
    at = datetime(2025, 3, 1, 1, 2, 3, 4000, tzinfo=UTC)
    for _ in range(2):
        produce(
            world.topic,
            [writer.record({"at": at, "clock": time(1, 2), "suit": "HEARTS", "either": "7", "nothing": None})],
        )
        in_folder.export()

    first, second = in_folder.rows()
    assert first == second
    assert (first["clock"], first["suit"], first["either"]) == ("01:02:00", "HEARTS", "7")
    assert first["at"].endswith(plain(at).split()[1])
    assert len(in_folder.table().schemas()) == 1


def test_large_files_end_near_their_size_and_use_only_plain_encodings(world, lake):
    chance = random.Random(1)
    produce(
        world.topic, [Record(json.dumps({"n": n, "noise": chance.randbytes(4000).hex()}).encode()) for n in range(6000)]
    )

    lake.export("--file-size=10MB")

    files = [task.file for task in lake.table().scan().plan_files()]
    assert len(files) >= 2
    assert sorted(lake.table().scan(selected_fields=("n",)).to_arrow()["n"].to_pylist()) == list(range(6000))
    for file in files:
        footer = pyarrow.parquet.read_metadata(file.file_path.removeprefix("s3://"), filesystem=lake.disk)
        assert (footer.num_rows, footer.num_row_groups) == (file.record_count, len(file.split_offsets))
        assert not any("DELTA" in str(footer.row_group(0).column(n).encodings) for n in range(footer.num_columns))


@pytest.mark.parametrize(
    ("partition_by", "message"),
    [
        ("dya(n)", "cannot partition by 'dya(n)'"),
        ("bucket(0, n)", "cannot partition by 'bucket(0, n)'"),
        ("bucket(4, n", "cannot partition by 'bucket(4, n'"),
        ("day(n)", 'day of column "n", which is BIGINT'),
        ("m", 'no column "m"'),
        ("n,N", "twice"),
        ("kafka_date", "RECORD_FIELDS = 'value.*, timestamp'"),
    ],
)
def test_a_wrong_partitioning_makes_no_table(events, in_folder, partition_by, message):
    events.write(1)

    assert message in in_folder.failure(f"--partition-by={partition_by}")
    assert not in_folder.files()


def test_the_first_rows_fix_the_partitions(events, in_folder):
    events.write(2, timestamp=1740787200000)
    in_folder.properties["RECORD_FIELDS"] = "value.*, timestamp"
    in_folder.export("--partition-by= Days( timestamp ), bucket(n, 4)")
    events.write(2, timestamp=1740787200000)

    assert "is partitioned by day(timestamp), bucket(4, n)" in in_folder.failure("--partition-by=n")
    in_folder.export()

    assert {task.file.partition[0] for task in in_folder.table().scan().plan_files()} == {20148}
    assert in_folder.numbers() == [0, 1, 2, 3]
