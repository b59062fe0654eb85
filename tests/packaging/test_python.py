"""The Python package's functions. `test_installing.py` covers its wheel."""

import gc
import importlib
import os
import sys
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from tests.harness.package import lay_out_package
from tests.harness.producer import Record, produce
from tests.harness.sales import produce_sales
from tests.harness.sql import arguments


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(lay_out_package(tmp_path_factory.mktemp("site")))
        yield importlib.import_module("kafka_import")
    for name in [name for name in sys.modules if name.partition(".")[0] == "kafka_import"]:
        del sys.modules[name]


def test_a_connection_imports_and_shares_its_file_with_another(package, world):
    produce_sales(world, ("tea", "1.20"))
    statement = f"PRAGMA kafka_consumer(TABLE_NAME = 't', CREATE_TABLE = true, {arguments(world.source())})"

    with package.connect(world.database) as first, package.connect(world.database) as second:
        first.execute(statement)
        second.execute(statement)

    with package.connect(world.database, read_only=True, config={"threads": 3}) as reader:
        assert reader.sql("SELECT price, current_setting('threads') FROM t").fetchall() == [(Decimal("1.20"), 3)]


def test_load_takes_two_statements_where_the_table_must_follow(package, world):
    source = {**world.source(), "RECORD_VALUE_FORMAT": "json", "CREATE_TABLE": True}
    with package.connect() as connection:
        for value, begins in [(b'{"n":1}', False), (b'{"n":2,"b":"x"}', False), (b'{"n":2.5}', True)]:
            produce(world.topic, [Record(value)])
            connection.execute("BEGIN" if begins else "SELECT 1")
            [line] = package.load(connection, '"it\'s"', **source)
            assert (line["topic"], line["rows_imported"]) == (world.topic.name, 1)
        connection.commit()

        assert connection.sql('SELECT sum(n), max(b) FROM "it\'s"').fetchall() == [(5.5, "x")]
        assert package.load(connection, "each.*", **source)[0]["rows_imported"] == 3
        with pytest.raises(duckdb.Error, match="cannot be 'x' ; --'"):
            package.load(connection, "t", **source, START_AT="x' ; --")
        with pytest.raises(duckdb.Error, match="not a table name"):
            package.load(connection, "t; DROP TABLE t", **source)
        with pytest.raises(duckdb.Error, match="cannot be set in a statement") as refused:
            package.load(connection, "t", **source, SASL_PASSWORD="hunter2")
        assert "hunter2" not in str(refused.value)


def test_run_takes_a_script_as_the_program_does(package, world):
    produce(world.topic, [Record(b'{"n":1}'), Record(b'{"n":2}')])
    source = (
        "FROM SCRIPT KAFKA_CONSUMER WITH CONNECTION_NAME = 'c' TOPIC_NAME = '${topic}' RECORD_VALUE_FORMAT = 'json'"
    )
    script = f"""
        CREATE OR REPLACE CONNECTION c TO '' USER '{world.topic.broker.address}';
        CREATE SCHEMA IF NOT EXISTS s; OPEN SCHEMA s; CREATE TABLE IF NOT EXISTS t (n BIGINT, tag VARCHAR); COMMIT;
        BEGIN;
        INSERT INTO t SELECT n, getvariable('tag') FROM (IMPORT {source} SKIP_OFFSETS = '0:1');
        PRAGMA kafka_retry_rejected(TABLE_NAME = 't');
        FROM t;
        COMMIT"""

    with package.connect() as connection:
        reports = [package.run(connection, script, topic=world.topic.name, tag="it's; ${x}") for _ in range(2)]

        assert [[line["rows_imported"] for line in report] for report in reports] == [[1, 1], [0]]
        assert connection.sql("FROM s.t ORDER BY n").fetchall() == [(1, "it's; ${x}"), (2, "it's; ${x}")]
        for ending in ["", "SELECT error('power cut'); COMMIT"]:
            with pytest.raises(duckdb.Error, match=r"inside a transaction|power cut"):
                package.run(connection, f"BEGIN; DELETE FROM t; {ending}")
            assert connection.sql("SELECT count(*) FROM t").fetchall() == [(2,)]


def test_a_notebook_defines_a_connection_without_a_file(package, world, monkeypatch):
    monkeypatch.setenv("KAFKA_IMPORT_CONNECTION_NOTEBOOK", "")
    produce(world.topic, [Record(b"a")])
    secret = {"BOOTSTRAP_SERVERS": world.topic.broker.address, "SCHEMA_REGISTRY_BEARER_TOKEN": "hunter;2"}
    with pytest.raises(ValueError, match="CONNECTION_SEPARATOR"):
        package.define_connection("notebook", **secret)

    package.define_connection("notebook", **secret, CONNECTION_SEPARATOR="|")

    own = {"CONNECTION_SEPARATOR": "|", "TOPIC_NAME": world.topic.name, "RECORD_VALUE_FORMAT": "string"}
    assert package.read(CONNECTION_NAME="notebook", **own).read_all()["value"].to_pylist() == ["a"]
    assert not Path(os.environ["KAFKA_IMPORT_CONNECTIONS"]).exists()


def test_read_streams_every_record_in_batches(package, world):
    produce(world.new_topic(2), [Record(b'{"n":%d}' % n, partition=n % 2) for n in range(150_000)])

    reader = package.read(**world.source(), record_value_format="json")
    gc.collect()
    batches = list(reader)

    assert reader.schema.names == ["n", "kafka_partition", "kafka_offset"]
    assert len(batches) > 1
    assert sorted(n for batch in batches for n in batch["n"].to_pylist()) == list(range(150_000))


def test_properties_are_python_values_and_never_sql(package, world):
    produce(world.topic, [Record(b'{"n":%d}' % n, timestamp=1000 * n) for n in range(1, 5)])
    source = {**world.source(), "RECORD_VALUE_FORMAT": "json"}
    start = datetime.fromtimestamp(2, UTC)

    table = package.read(**source, START_AT=start, MAX_RECORDS_PER_RUN=2, AS_JSON_DOC=False, END_AT=None).read_all()

    assert table["n"].to_pylist() == [2, 3]
    with pytest.raises(duckdb.Error, match="cannot be 'x'\\); --'"):
        package.read(**source, START_AT="x'); --")
    with pytest.raises(duckdb.Error, match="Invalid named parameter"):
        package.read(**source, **{'topic" = 1) --': "x"})
    with pytest.raises(TypeError, match="PARTITIONS must be"):
        package.read(**source, PARTITIONS=[0])


@pytest.mark.parametrize("name", ["SASL_PASSWORD", "SASL_PASWORD"])
def test_a_refused_secret_is_not_repeated(package, name):
    with pytest.raises(duckdb.Error) as refused:
        package.read(TOPIC_NAME="t", **{name: "hunter2"})

    assert "hunter2" not in str(refused.value)


def test_batches_come_before_the_end_is_read_and_a_late_bad_record_is_an_error(package, world):
    produce(world.topic, [*[Record(b'{"n":"%s"}' % (b"x" * 200))] * 400_000, Record(b"junk")], "lz4")
    reader = package.read(**world.source(), RECORD_VALUE_FORMAT="json")

    assert reader.read_next_batch().num_rows > 0
    with pytest.raises(OSError, match="offset 400000"):
        reader.read_all()


def test_another_duckdb_is_told_the_right_version(package, monkeypatch):
    right = duckdb.__version__
    monkeypatch.setattr(duckdb, "__version__", "1.0.0")

    with pytest.raises(ImportError, match=f"pip install duckdb=={right}"):
        package.connect()


@pytest.mark.slow
def test_polars_and_pandas_take_the_stream(package, world):
    import polars

    produce_sales(world, ("tea", "1.20"), ("cake", "3.50"))

    assert polars.DataFrame(package.read(**world.source()))["price"].sum() == Decimal("4.70")
    assert list(package.read(**world.source()).read_pandas()["product"]) == ["tea", "cake"]
