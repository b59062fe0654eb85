"""How rows become Kafka messages, and the local files that DuckDB loads for comparison."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Protocol

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer

from bench import avro_sql
from bench.datasets import Dataset
from tests.harness.registry import Registry
from tests.harness.sql import literal

Row = dict[str, object]


class MessageFormat(Protocol):
    name: str

    def register(self, dataset: Dataset, registry: Registry) -> None:
        """Puts what a reader needs into an empty registry."""

    def message(self, dataset: Dataset) -> str:
        """SQL for the message of a row of the relation `source`."""

    def agrees(self, message: bytes, row: Row, registry: Registry) -> bool:
        """Whether an independent reader finds `row` in `message`."""


class Avro:
    name = "avro"

    def register(self, dataset: Dataset, registry: Registry) -> None:
        fields = [{"name": field.name, "type": field.avro_type} for field in dataset.fields]
        schema = json.dumps({"type": "record", "name": dataset.name, "fields": fields})
        registry.store.register(f"{dataset.name}-value", {"schema": schema})

    def message(self, dataset: Dataset) -> str:
        first_schema_id = "unhex('0000000001')"
        parts = [avro_sql.encoded(field.name, field.avro_type) for field in dataset.fields]
        return " || ".join([first_schema_id, *parts])

    def agrees(self, message: bytes, row: Row, registry: Registry) -> bool:
        with SchemaRegistryClient({"url": registry.url}) as client:
            decoded = AvroDeserializer(client)(message)
        assert isinstance(decoded, dict)
        return row == {
            name: value.replace(tzinfo=None) if isinstance(value, datetime) else value
            for name, value in decoded.items()
        }


class Json:
    name = "json"

    def register(self, dataset: Dataset, registry: Registry) -> None:
        """Plain JSON has no schema."""

    def message(self, dataset: Dataset) -> str:
        return "encode(to_json(source)::VARCHAR)"

    def agrees(self, message: bytes, row: Row, registry: Registry) -> bool:
        return list(json.loads(message)) == list(row)


@dataclass(frozen=True)
class FileFormat:
    name: str
    # SQL that reads the dataset from a file.
    reader: Callable[[Dataset, Path], str]


def _read_json_lines(dataset: Dataset, file: Path) -> str:
    # With the types given, DuckDB spends nothing on guessing them.
    columns = ", ".join(f"{field.name}: {literal(field.column_type)}" for field in dataset.fields)
    return f"read_json({literal(file)}, format = 'newline_delimited', columns = {{{columns}}})"


PARQUET = FileFormat("parquet", lambda _, file: f"read_parquet({literal(file)})")
JSON_LINES = FileFormat("json", _read_json_lines)
