"""The Spark source, on a cluster with two executor processes."""

import importlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from unittest import mock
from uuid import UUID

import pytest

from tests.harness.export import Lake
from tests.harness.package import lay_out_package
from tests.harness.producer import Record, Transaction, produce
from tests.harness.secured.planted import assert_no_secret
from tests.harness.secured.sasl_ssl import SaslSslBroker
from tests.harness.spark import environment, spark_cluster
from tests.harness.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def connections_file(tmp_path_factory):
    return tmp_path_factory.mktemp("spark-connections") / "connections.json"


@pytest.fixture(scope="module")
def spark(tmp_path_factory, connections_file):
    folder = tmp_path_factory.mktemp("spark")
    site = lay_out_package(folder / "site")
    variables = {**environment(site), "KAFKA_IMPORT_CONNECTIONS": str(connections_file)}
    with (
        pytest.MonkeyPatch.context() as patch,
        mock.patch.dict(os.environ, variables),
        spark_cluster(folder) as cluster,
    ):
        patch.syspath_prepend(site)
        importlib.import_module("kafka_import.spark").register(cluster.session)
        yield cluster


class Stream:
    """Each run starts the query again from its checkpoint, and appends to one folder."""

    def __init__(self, spark, world, **options):
        self.session = spark.session
        self.options = {**world.source(), **options}
        self.output, self.checkpoint = world.folder / "output", world.folder / "checkpoint"

    def run(self, **options):
        rows = self.session.readStream.format("kafka_import").options(**self.options, **options).load()
        writer = rows.writeStream.option("checkpointLocation", str(self.checkpoint)).trigger(availableNow=True)
        writer.start(str(self.output), "parquet").awaitTermination()

    def rows(self):
        return self.session.read.parquet(str(self.output))


def read(spark, world, schema=None, **options):
    return spark.session.read.load(format="kafka_import", schema=schema, **{**world.source(), **options})


def numbers(rows):
    return sorted(row.n for row in rows.collect())


def run_and_kill_an_executor(spark, world, backlog, job):
    """The executor dies once some tasks are done, while it and the other are each in the middle of one."""
    backlog.close_gate()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(job)
        try:
            wait_until(lambda: running.done() or world.registry.requests.count("/schemas/ids/1") >= 2, "two tasks", 240)
            assert not running.done(), running.result()
            lost_before = spark.logs().count("ExecutorLostFailure")
            spark.kill_an_executor()
        finally:
            backlog.resume()
        running.result()
    wait_until(lambda: spark.logs().count("ExecutorLostFailure") > lost_before, "Spark to log the lost task")


def assert_each_record_once(rows, records):
    places = rows.select("kafka_partition", "kafka_offset").toArrow().to_pydict().values()
    assert (len(found := list(zip(*places, strict=True))), len(set(found))) == (records, records)


def test_a_batch_gives_each_record_once_though_an_executor_is_killed(spark, world, backlog):
    rows = read(spark, world, SPLIT_RECORDS=10_000, STALL_TIMEOUT_MS=200_000)
    output = str(world.folder / "output")

    run_and_kill_an_executor(spark, world, backlog, lambda: rows.write.parquet(output))

    assert rows.rdd.getNumPartitions() == 12
    assert_each_record_once(spark.session.read.parquet(output), backlog.RECORDS)


def test_a_stream_gives_each_record_once_though_an_executor_is_killed(spark, world, backlog):
    stream = Stream(spark, world, MAX_RECORDS_PER_RUN=12_000, STALL_TIMEOUT_MS=200_000)

    run_and_kill_an_executor(spark, world, backlog, stream.run)

    assert sorted(file.name for file in (stream.checkpoint / "commits").glob("[0-9]*")) == ["0", "1", "2"]
    assert_each_record_once(stream.rows(), backlog.RECORDS)


def test_a_stream_replays_resumes_and_reports_loss(spark, world, events):
    events.write(2)
    stream = Stream(spark, world, RECORD_VALUE_FORMAT="json", START_AT="0:1,1:0")
    stream.run()
    # As if the driver had died before it wrote anything of the micro-batch that it had planned.
    for file in [*(stream.checkpoint / "commits").iterdir(), *(stream.output / "_spark_metadata").iterdir()]:
        file.unlink()
    events.write(2)
    events.topic.grow(3)
    produce(events.topic, [Record(b'{"n":100}', partition=2)])
    Transaction(events.topic, [Record(b'{"n":-1}', partition=1)]).abort()
    stream.run()
    assert numbers(stream.rows()) == [1, 2, 3, 100]

    events.write(4)
    events.topic.expire(0, before=3)
    with pytest.raises(Exception, match="partition 0: offset 2 expired before being read"):
        stream.run()
    stream.run(AUTO_OFFSET_RESET="earliest")
    assert numbers(stream.rows()) == [1, 2, 3, 5, 6, 7, 100]

    events.topic.delete()
    events.topic.create(3)
    events.write(20)
    with pytest.raises(Exception, match="deleted and made again"):
        stream.run()


def test_a_restarted_stream_shifts_no_value(spark, world):
    produce(world.topic, [world.avro_writer(a="string", b="string").record({"a": "a1", "b": "b1"})])
    stream = Stream(spark, world, COLUMNS="x VARCHAR, y VARCHAR")
    stream.run()
    produce(world.topic, [world.avro_writer(b="string", c="string").record({"b": "b2", "c": "c2"})])

    stream.run()

    assert [(row.x, row.y) for row in stream.rows().sort("kafka_offset").collect()] == [("a1", "b1"), (None, "b2")]


def test_records_that_expire_after_planning_fail_the_task(spark, world, events):
    events.write(4)
    planned = read(spark, world, RECORD_VALUE_FORMAT="json").rdd
    assert planned.getNumPartitions() == 2
    events.topic.expire(0, before=1)

    with pytest.raises(Exception, match="offset 0 expired before being read"):
        planned.collect()


def test_avro_types_arrive_exactly(spark, world):
    writer = world.avro_writer(
        price={"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 18},
        day={"type": "int", "logicalType": "date"},
        seen={"type": "long", "logicalType": "timestamp-micros"},
        id={"type": "string", "logicalType": "uuid"},
        raw="bytes",
        tags={"type": "map", "values": {"type": "array", "items": ["null", "int"]}},
        shop={"type": "record", "name": "Shop", "fields": [{"name": "open", "type": "boolean"}]},
    )
    seen = datetime(2025, 3, 1, 1, 2, 3, 456789)
    row = {"price": Decimal("1.234567890123456789"), "day": date(1960, 1, 1), "raw": b"\0\xff"}
    row |= {"tags": {"a": [1, None]}, "shop": {"open": True}}
    produce(world.topic, [writer.record({**row, "seen": seen.replace(tzinfo=UTC), "id": UUID(int=7)})])

    [found] = read(spark, world).collect()

    expected = {**row, "seen": seen, "id": str(UUID(int=7)), "kafka_partition": 0, "kafka_offset": 0}
    assert found.asDict(recursive=True) == expected


def test_a_schema_leads_and_a_bad_record_fails_or_is_logged(spark, world):
    values = [{"n": 1, "at": "2025-03-01T01:00:00+01:00", "items": [{"a": 1}]}, {"n": 300}]
    produce(world.topic, [Record(json.dumps(value).encode()) for value in values])
    options = {"schema": "n TINYINT, at TIMESTAMP, items ARRAY<STRUCT<a: INT>>", "RECORD_VALUE_FORMAT": "json"}

    with pytest.raises(Exception, match=r"partition 0, offset 1: value\.n"):
        read(spark, world, **options).collect()
    rows = read(spark, world, **options, REJECT_LIMIT=1).selectExpr("n", "string(at)", "items[0].a").collect()

    assert rows == [(1, "2025-03-01 00:00:00", 1)]
    assert f'topic "{world.topic.name}", partition 0: offset 1 was rejected: value.n' in spark.logs()


def test_an_empty_topic_gives_no_rows(spark, world):
    assert read(spark, world, COLUMNS="n BIGINT", RECORD_VALUE_FORMAT="json").collect() == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"topic": "t"}, "Did you mean TOPIC_NAME"),
        ({"SASL_PASSWORD": "hunter2"}, "Put it into a connection"),
        ({"COLUMNS": "n UBIGINT"}, r"Make it DECIMAL\(20,0\)"),
        ({"SPLIT_RECORDS": 0}, "SPLIT_RECORDS cannot be"),
    ],
)
def test_a_wrong_option_is_refused_before_there_is_a_plan(spark, world, options, message):
    with pytest.raises(Exception, match=message) as refused:
        read(spark, world, **options)

    assert "hunter2" not in str(refused.value) + spark.logs()


@pytest.fixture(scope="module")
def secured_broker(tmp_path_factory):
    with SaslSslBroker(tmp_path_factory.mktemp("sasl-ssl")) as broker:
        yield broker


def test_a_password_stays_out_of_plans_logs_and_checkpoints(spark, world, secured_broker, connections_file):
    world.use_broker(secured_broker)
    produce(world.topic, [Record(b'{"n":1}')])
    [pairs] = secured_broker.environment.values()
    world.program.environment["KAFKA_IMPORT_CONNECTIONS"] = str(connections_file)
    world.program.run(f"CREATE CONNECTION shop TO '' USER '' IDENTIFIED BY '{pairs}'")
    stream = Stream(spark, world)
    stream.options = {"CONNECTION_NAME": "shop", "TOPIC_NAME": world.topic.name, "RECORD_VALUE_FORMAT": "json"}

    stream.run()

    assert numbers(stream.rows()) == [1]
    assert "kafka_import" in spark.logs()
    assert_no_secret(spark.logs(), "Spark's logs")
    for file in filter(lambda path: path.is_file(), stream.checkpoint.rglob("*")):
        assert_no_secret(file.read_bytes(), str(file))


def test_spark_duckdb_and_pyarrow_read_the_same_from_an_export(spark, world):
    types = {"id": ("string", "uuid"), "clock": ("long", "time-micros"), "moment": ("long", "timestamp-nanos")}
    logical = {name: {"type": plain, "logicalType": meaning} for name, (plain, meaning) in types.items()}
    writer, cities = world.avro_writer(city="string", **logical), ["München", "a b/c", "名" * 29]
    values = {"id": UUID(int=1), "clock": 1, "moment": 1}
    produce(world.topic, [writer.record({"city": city, **values}) for city in cities])
    lake = Lake(world)

    lake.export("--partition-by=city")

    texts = str(UUID(int=1)), "00:00:00.000001", "1970-01-01T00:00:00.000000001Z"
    expected, names = {(city, *texts) for city in cities}, ["city", *types]
    assert set(map(tuple, spark.session.read.parquet(str(lake.folder)).select(*names).collect())) == expected
    assert set(lake.query(f"SELECT {', '.join(names)} FROM lake")) == expected
    assert {tuple(row.values()) for row in lake.table().select(names).to_pylist()} == expected
