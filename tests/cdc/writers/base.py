"""What the writers share."""

import json
import time
from base64 import b64encode
from dataclasses import dataclass, field
from decimal import Decimal
from io import StringIO
from typing import ClassVar
from uuid import uuid4

import fastavro

from tests.cdc.source import COLUMNS, KEYS, Abilities
from tests.harness.avro import AvroWriter, record_schema


@dataclass
class Message:
    # After the writer's prefix.
    topic: str
    value: bytes | None
    key: bytes | None = None
    headers: list = field(default_factory=list)
    # Epoch milliseconds; 0 means now.
    timestamp: int = 0
    # A row of a load or a tombstone has none, so nothing could tell a stray copy of it from a new change.
    has_position: bool = True


class Writer:
    properties: ClassVar[dict] = {}
    abilities = Abilities()
    # Whether a change says where it stands in the source's log.
    has_order = True
    partitions = 3
    topics = ("SHOP.PET", "SHOP.VISIT")
    # One partition, whatever `partitions` says.
    transaction_topic = None

    def __init__(self, world):
        self.world = world
        self.prefix = f"p{uuid4().hex[:8]}-"
        self.started_ms = int(time.time() * 1000)
        self._serializers = {}

    def prepare(self):
        """Publishes schemas, and gives the properties that find them."""
        return {}

    def transaction(self, operations):
        return [message for operation in operations for message in self.messages(operation)]

    def messages(self, operation):
        raise NotImplementedError

    def confluent_avro(self, schema, datum):
        text = json.dumps(schema)
        if text not in self._serializers:
            self._serializers[text] = AvroWriter(self.world.registry, f"subject{len(self._serializers)}", schema)
        return self._serializers[text].encode(datum, [])

    def connect_json(self, schema, datum):
        envelope = {"schema": _connect_schema(schema, {}), "payload": datum}
        return json.dumps(envelope, separators=(",", ":"), default=self.base64_decimal).encode()

    def avro_json(self, schema, datum):
        text = StringIO()
        fastavro.json_writer(text, schema, [datum])
        return text.getvalue().encode()

    scale = 2

    def base64_decimal(self, number):
        return b64encode(self.unscaled(number)).decode()

    def unscaled(self, number):
        whole = int(number * 100) * 10 ** (self.scale - 2)
        return whole.to_bytes(whole.bit_length() // 8 + 1, signed=True)

    def connect_decimal(self):
        name = "org.apache.kafka.connect.data.Decimal"
        return {"type": "bytes", "connect.name": name, "connect.parameters": {"scale": str(self.scale)}}

    def connect_avro(self, schema, datum):
        return self.confluent_avro(schema, map_decimals(datum, self.unscaled))


def column_types(table, decimal):
    return {
        name: ["null", "int" if name in KEYS[table] else decimal if name == "PRICE" else "string"]
        for name in COLUMNS[table]
    }


def key_schema(table):
    return record_schema(dict.fromkeys(KEYS[table], "int"), "Key")


def map_decimals(value, convert):
    if isinstance(value, dict):
        return {name: map_decimals(member, convert) for name, member in value.items()}
    return convert(value) if isinstance(value, Decimal) else value


def plain_json(value, **options):
    """A float prints the model's decimals digit for digit."""
    return json.dumps(value, default=float, **options).encode()


def as_text(row):
    return {name: None if value is None else str(value) for name, value in row.items()}


def _connect_schema(avro, named):
    match avro:
        case ["null", present]:
            return {**_connect_schema(present, named), "optional": True}
        case {"type": "record"}:
            fields = [{**_connect_schema(each["type"], named), "field": each["name"]} for each in avro["fields"]]
            return named.setdefault(avro["name"], {"type": "struct", "fields": fields, "name": avro["name"]})
        case {"type": "array"}:
            return {"type": "array", "items": _connect_schema(avro["items"], named)}
        case {"type": "map"}:
            return {"type": "map", "keys": {"type": "string"}, "values": _connect_schema(avro["values"], named)}
        case {"connect.name": name}:
            return {"type": avro["type"], "name": name, "parameters": avro["connect.parameters"]}
    return named.get(avro) or {"type": {"int": "int32", "long": "int64"}.get(avro, avro)}
