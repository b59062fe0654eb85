"""How rows become Kafka messages, and the local files that DuckDB loads for comparison."""

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.protobuf import protobuf_to_decimal
from google.protobuf import timestamp_pb2  # type: ignore[import-untyped]

from bench import avro_sql, protobuf_sql
from bench.datasets import Dataset
from tests.harness import protobuf
from tests.harness.registry import Registry
from tests.harness.sql import literal

Row = dict[str, object]


class MessageFormat(Protocol):
    name: str

    def register(self, dataset: Dataset, registry: Registry) -> None:
        """Puts what a reader needs into an empty registry."""

    def message(self, dataset: Dataset) -> str:
        """SQL for the message of a row of the relation `source`."""

    def agrees(self, dataset: Dataset, message: bytes, row: Row, registry: Registry) -> bool:
        """Whether an independent reader finds `row` in `message`."""


class Avro:
    name = "avro"

    @staticmethod
    def schema(dataset: Dataset) -> dict[str, object]:
        fields = [{"name": field.name, "type": field.avro_type} for field in dataset.fields]
        return {"type": "record", "name": dataset.name, "fields": fields}

    @staticmethod
    def datum(dataset: Dataset) -> str:
        return " || ".join(avro_sql.encoded(field.name, field.avro_type) for field in dataset.fields)

    def register(self, dataset: Dataset, registry: Registry) -> None:
        registry.store.register(f"{dataset.name}-value", {"schema": json.dumps(self.schema(dataset))})

    def message(self, dataset: Dataset) -> str:
        first_schema_id = "unhex('0000000001')"
        return f"{first_schema_id} || {self.datum(dataset)}"

    def agrees(self, dataset: Dataset, message: bytes, row: Row, registry: Registry) -> bool:
        with SchemaRegistryClient({"url": registry.url}) as client:
            decoded = AvroDeserializer(client)(message)
        assert isinstance(decoded, dict)
        return row == {
            name: value.replace(tzinfo=None) if isinstance(value, datetime) else value
            for name, value in decoded.items()
        }


class WideAvro(Avro):
    """For a row number followed by many small values."""

    def message(self, dataset: Dataset) -> str:
        first = super().message(replace(dataset, fields=dataset.fields[:1]))
        rest = [avro_sql.encoded_small(field.name, field.avro_type) for field in dataset.fields[1:]]
        # Not a chain of `||`, whose depth is slow to plan too.
        return f"{first} || unhex(concat({', '.join(f'hex({part})' for part in rest)}))"


class Protobuf:
    name = "protobuf"
    # Schema 1, and the first message of its file.
    _PREFIX = bytes([0, 0, 0, 0, 1, 0])

    def register(self, dataset: Dataset, registry: Registry) -> None:
        schema = base64.b64encode(self._file(dataset).serialized_pb).decode()
        registry.store.register(f"{dataset.name}-value", {"schema": schema, "schemaType": "PROTOBUF"})

    def message(self, dataset: Dataset) -> str:
        parts = (protobuf_sql.encoded(n, field.name, field.avro_type)[1] for n, field in enumerate(dataset.fields, 1))
        return " || ".join([f"unhex('{self._PREFIX.hex()}')", *parts])

    def agrees(self, dataset: Dataset, message: bytes, row: Row, registry: Registry) -> bool:
        decoded = protobuf.message_class(self._file(dataset), "Row").FromString(message.removeprefix(self._PREFIX))
        readers: dict[str, Callable[[Any], object]] = {
            "Decimal": protobuf_to_decimal,
            "Timestamp": lambda value: value.ToDatetime(),
        }
        found = {
            field.name: readers[field.message_type.name](value) if field.message_type else value
            for field, value in decoded.ListFields()
        }
        return found == {name: value for name, value in row.items() if value is not None}

    def _file(self, dataset: Dataset) -> Any:
        """Every field is `optional`, so that a zero and a NULL stay apart."""
        parts = []
        for number, field in enumerate(dataset.fields, 1):
            kind, _ = protobuf_sql.encoded(number, field.name, field.avro_type)
            parts.append(protobuf.field(field.name, number, kind, f"proto3_optional: true oneof_index: {number - 1}"))
            parts.append(f"oneof_decl {{ name: '_{field.name}' }}")
        body = f"message_type {{ name: 'Row' {' '.join(parts)} }}"
        return protobuf.proto_file("row.proto", body, [decimal_pb2.DESCRIPTOR, timestamp_pb2.DESCRIPTOR])


class Json:
    name = "json"

    def register(self, dataset: Dataset, registry: Registry) -> None:
        """Plain JSON has no schema."""

    def message(self, dataset: Dataset) -> str:
        return "encode(to_json(source)::VARCHAR)"

    def agrees(self, dataset: Dataset, message: bytes, row: Row, registry: Registry) -> bool:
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
