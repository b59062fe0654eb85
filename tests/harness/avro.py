"""Avro messages, made by Confluent's own serializer."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
    topic_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.harness.producer import Headers, Record
from tests.harness.registry import Registry


def record_schema(fields: Mapping[str, object], name: str = "Event") -> dict[str, object]:
    return {"type": "record", "name": name, "fields": [{"name": key, "type": value} for key, value in fields.items()]}


def _guid_in_prefix(payload: bytes, _: SerializationContext, schema_id: Any) -> bytes:
    return bytes(schema_id.guid_to_bytes()) + payload


def _id_in_header(payload: bytes, context: SerializationContext, schema_id: Any) -> bytes:
    assert isinstance(context.headers, list)
    context.headers.append((f"__{context.field.value}_schema_id", schema_id.id_to_bytes()))
    return payload


# Python's serializer comes with the first and the last; it takes the others as functions.
FRAMINGS = {
    "id-in-prefix": prefix_schema_id_serializer,
    "guid-in-prefix": _guid_in_prefix,
    "id-in-header": _id_in_header,
    "guid-in-header": header_schema_id_serializer,
}


class AvroWriter:
    """Registers `schema` under the topic's subject when it writes its first message."""

    def __init__(
        self,
        registry: Registry,
        topic: str,
        schema: object,
        *,
        side: str = "value",
        framing: str = "id-in-prefix",
        references: Sequence[SchemaReference] = (),
    ) -> None:
        self._topic = topic
        self._side = MessageField(side)
        self._serializer = AvroSerializer(
            SchemaRegistryClient({"url": registry.url}),
            Schema(json.dumps(schema), "AVRO", list(references)),
            conf={"schema.id.serializer": FRAMINGS[framing], "subject.name.strategy": topic_subject_name_strategy},
        )

    def encode(self, datum: object, headers: Headers) -> bytes | None:
        """Adds to `headers` if the framing asks for it."""
        message: bytes | None = self._serializer(datum, SerializationContext(self._topic, self._side, headers))
        return message

    def record(self, datum: object, partition: int = 0) -> Record:
        headers: Headers = []
        return Record(self.encode(datum, headers), partition=partition, headers=headers)
