"""A Spark data source, for batches and streams. It needs Spark 4.2 or later, and this package on every machine.

The extension plans on the driver and reads on the executors. This module only carries its JSON between them.
"""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import duckdb
import pyarrow  # type: ignore[import-untyped]
from pyspark.sql import SparkSession
from pyspark.sql.datasource import DataSource, DataSourceReader, DataSourceStreamReader, InputPartition
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from kafka_import import connect
from kafka_import._properties import identifier

try:
    from pyspark.sql.streaming.datasource import ReadAllAvailable, ReadLimit, ReadMaxRows, SupportsTriggerAvailableNow
except ImportError as error:
    raise ImportError("kafka_import.spark needs Spark 4.2 or later") from error

__all__ = ["KafkaImport", "register"]

_Json = dict[str, Any]

_BATCH_ROWS = 16_384
_DEFAULT_SPLIT_RECORDS = 1_000_000
_log = logging.getLogger(__name__)


def register(spark: SparkSession) -> None:
    """Makes `format("kafka_import")` known to the session."""
    spark.dataSource.register(KafkaImport)


class KafkaImport(DataSource):
    """Takes an import's properties as options, and SPLIT_RECORDS: the most offsets that one task reads."""

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(dict(options))
        self._properties = {name.upper(): value for name, value in options.items()}
        self._split_records = _positive("SPLIT_RECORDS", self._properties.pop("SPLIT_RECORDS", _DEFAULT_SPLIT_RECORDS))
        self._source: _Json | None = None

    @classmethod
    def name(cls) -> str:
        return "kafka_import"

    def schema(self) -> StructType:
        self._source = _ask("source", self._properties)
        with _connect() as connection:
            return from_arrow_schema(_scan(connection, self._source, None).schema, prefer_timestamp_ntz=True)

    def reader(self, schema: StructType) -> DataSourceReader:
        return _BatchReader(self._source_for(schema), schema, self._split_records)

    def streamReader(self, schema: StructType) -> DataSourceStreamReader:
        return _StreamReader(self._source_for(schema), schema, self._split_records)

    def _source_for(self, schema: StructType) -> _Json:
        if self._source is not None:
            return self._source
        if "COLUMNS" in self._properties:
            raise ValueError("both a schema and COLUMNS are given: keep one of them")
        with _connect() as connection:
            table = connection.from_arrow(to_arrow_schema(schema, timezone="UTC").empty_table())
            columns = ", ".join(f"{identifier(name)} {ty}" for name, ty in zip(schema.names, table.types, strict=True))
        return _ask("source", {**self._properties, "COLUMNS": columns})


@dataclass
class _Split(InputPartition):
    value: _Json


@dataclass
class _Reader:
    source: _Json
    schema: StructType
    split_records: int

    def read(self, partition: InputPartition | None) -> Iterator[pyarrow.RecordBatch]:
        # Where there is nothing to read, Spark still runs one task.
        if partition is None:
            return
        wanted = to_arrow_schema(self.schema, timezone="UTC")
        with _connect() as connection:
            for batch in _scan(connection, self.source, partition.value):
                yield batch.select(wanted.names).cast(wanted)

    def _advance(self, start: _Json | None, cap: int | None, ends: _Json | None = None) -> _Json:
        about = {"source": self.source, "start": start, "cap": cap, "ends": ends}
        answer = _ask("advance", about, is_repeated=isinstance(self, DataSourceStreamReader))
        for note in answer["notes"]:
            _log.warning("kafka_import: %s", note)
        position: _Json = answer["position"]
        return position

    def _splits(self, start: _Json | None, end: _Json) -> list[InputPartition]:
        answer = _ask("splits", {"start": start, "end": end, "most": self.split_records})
        return [_Split(split) for split in answer["splits"]]


class _BatchReader(_Reader, DataSourceReader):
    def partitions(self) -> Sequence[InputPartition]:
        return self._splits(None, self._advance(None, self.source["batch_cap"]))


class _StreamReader(_Reader, DataSourceStreamReader, SupportsTriggerAvailableNow):
    _ends: _Json | None = None

    def initialOffset(self) -> _Json:
        # Spark does not store this one, so it must not depend on the time or the topic.
        return {}

    def getDefaultReadLimit(self) -> ReadLimit:
        cap = self.source["stream_cap"]
        return ReadAllAvailable() if cap is None else ReadMaxRows(cap)

    def prepareForTriggerAvailableNow(self) -> None:
        self._ends = _ask("ends", self.source, is_repeated=True)

    def latestOffset(self, start: _Json, limit: ReadLimit) -> _Json:
        return self._advance(start or None, limit.max_rows if isinstance(limit, ReadMaxRows) else None, self._ends)

    def partitions(self, start: _Json, end: _Json) -> Sequence[InputPartition]:
        return self._splits(start or None, end)


def _connect() -> duckdb.DuckDBPyConnection:
    # A task has one core.
    return connect(config={"threads": 1}).execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


@cache
def _lasting_connection() -> duckdb.DuckDBPyConnection:
    """It stays connected to the brokers. Spark plans a stream in a process of its own, which ends with the query."""
    return _connect().execute("SELECT kafka_external('keep clients', NULL, 'true')")


def _ask(question: str, about: _Json, *, is_repeated: bool = False) -> _Json:
    with _lasting_connection().cursor() if is_repeated else _connect() as connection:
        [(answer,)] = connection.execute("SELECT kafka_external(?, NULL, ?)", [question, json.dumps(about)]).fetchall()
    parsed: _Json = json.loads(answer)
    return parsed


def _scan(connection: duckdb.DuckDBPyConnection, source: _Json, split: _Json | None) -> pyarrow.RecordBatchReader:
    task = json.dumps({"source": source, "split": split})
    return connection.sql("FROM kafka_import(SPARK_TASK = ?)", params=[task]).to_arrow_reader(_BATCH_ROWS)


def _positive(name: str, value: object) -> int:
    text = str(value).strip()
    if not text.isdecimal() or not 0 < int(text) < 2**63:
        raise ValueError(f"{name} cannot be {value!r}: it must be a whole number, 1 or more")
    return int(text)
