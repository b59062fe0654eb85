import json
from io import BytesIO
from typing import ClassVar
from xml.dom.minidom import Document

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form

from tests.cdc.source import COLUMNS, KEYS, Abilities
from tests.cdc.writers.base import Message, Writer, as_text, column_types, map_decimals, plain_json
from tests.harness.avro import record_schema
from tests.harness.producer import Record, produce

_TIME = "2024-03-01 10:15:00.000000"
_METADATA = {
    **dict.fromkeys(["table", "op_type", "op_ts", "current_ts", "pos"], "string"),
    "primary_keys": {"type": "array", "items": "string"},
    "tokens": {"type": "map", "values": "string"},
}


def _metadata(operation, code=None):
    indicator = [[1, 2], [0, 3]][operation.number == 1][operation.is_last]
    return {
        "table": f"SHOP.{operation.table}",
        "op_type": code or operation.code,
        "op_ts": _TIME,
        "current_ts": _TIME.replace(" ", "T"),
        # More than 64 bits.
        "pos": f"9{operation.position:019}",
        "primary_keys": list(KEYS[operation.table]),
        "tokens": {"xid": f"7.{operation.transaction}", "txind": str(indicator), "opseqno": str(operation.number)},
    }


def _logged_images(operation):
    """By default only the key and what changed."""
    if operation.code in "IT":
        return {"after": operation.after} if operation.after else {}
    images = {"before": operation.key(operation.before)}
    if operation.after:
        images["after"] = operation.key() | {name: operation.after[name] for name in operation.changed}
    return images


def _binary(schema, datum):
    out = BytesIO()
    fastavro.schemaless_writer(out, schema, datum)
    return out.getvalue()


class Json(Writer):
    properties: ClassVar = {"CDC_FORMAT": "goldengate"}
    abilities = Abilities(truncates=True)

    def messages(self, operation):
        return [self.message(operation, operation.row, self.encode(operation))]

    def message(self, operation, row, value):
        key = row and "_".join(map(str, operation.key(row).values())).encode()
        return Message(f"SHOP.{operation.table}", value, key)

    def encode(self, operation):
        return plain_json(_metadata(operation) | _logged_images(operation), indent=1)


class TransactionMode(Json):
    """One topic, and a message for each transaction."""

    partitions = 1
    topics = ("trail",)

    def transaction(self, operations):
        return [Message("trail", b"".join(message.value for message in super().transaction(operations)))]


class JsonTransactions(TransactionMode):
    pass


class JsonRow(Json):
    """Whole rows, and a key change as a delete and an insert."""

    def messages(self, operation):
        halves = [("D", operation.before), ("I", operation.after)] if operation.moves else [(None, operation.row)]
        return [
            self.message(operation, row, self.encode_row(operation.table, _metadata(operation, code), row))
            for code, row in halves
        ]

    def encode_row(self, table, metadata, row):
        return plain_json(metadata | (row or {}))


class AvroOp(Json):
    def prepare(self):
        for table in COLUMNS:
            (self.world.folder / f"{table}.avsc").write_text(json.dumps(self.schema(table)))
        return {"VALUE_SCHEMA_FILE": self.world.folder}

    def schema(self, table):
        columns = {}
        for name, avro_type in column_types(table, "string").items():
            columns |= {name: avro_type, f"{name}_isMissing": "boolean"}
        images = {"before": ["null", record_schema(columns, "columns")], "after": ["null", "columns"]}
        return {**record_schema(_METADATA | images, table), "namespace": "SHOP"}

    def encode(self, operation):
        images = {"before": None, "after": None}
        for side, image in _logged_images(operation).items():
            flags = {f"{name}_isMissing": name not in image for name in COLUMNS[operation.table]}
            images[side] = dict.fromkeys(COLUMNS[operation.table]) | map_decimals(image, str) | flags
        return self.binary(operation.table, _metadata(operation) | images)

    def binary(self, table, datum):
        return _binary(self.schema(table), datum)


class Wrapped(AvroOp):
    def prepare(self):
        topic = self.world.new_topic()
        produce(topic, [Record(json.dumps(self.schema(table)).encode()) for table in COLUMNS])
        return {"SCHEMA_TOPIC": topic.name}

    def binary(self, table, datum):
        wrapper = record_schema({"table_name": "string", "id": "long", "payload": "bytes"})
        wrapped = {"table_name": f"SHOP.{table}", "id": self.schema_id(table), "payload": super().binary(table, datum)}
        return _binary(wrapper, wrapped)

    def schema_id(self, table):
        digits = fingerprint(to_parsing_canonical_form(self.schema(table)), "CRC-64-AVRO")
        return int.from_bytes(bytes.fromhex(digits), "little", signed=True)


class WrappedAvroOp(TransactionMode, Wrapped):
    pass


class AvroRow(JsonRow, AvroOp):
    properties: ClassVar = {**Json.properties, "NULL_IN_UPDATE": "null"}

    def schema(self, table):
        return {**record_schema(_METADATA | column_types(table, "string"), table), "namespace": "SHOP"}

    def encode_row(self, table, metadata, row):
        return self.binary(table, metadata | map_decimals(row or dict.fromkeys(COLUMNS[table]), str))


class WrappedAvroRow(AvroRow, Wrapped):
    def schema_id(self, table):
        """Java's `String.hashCode`."""
        text = json.dumps(self.schema(table))
        code = sum(ord(letter) * pow(31, place, 2**32) for place, letter in enumerate(reversed(text)))
        return (code + 2**31) % 2**32 - 2**31


class Xml(Json):
    def encode(self, operation):
        document, metadata, images = Document(), _metadata(operation), _logged_images(operation)

        def add(parent, tag, text=None, **attributes):
            element = parent.appendChild(document.createElement(tag))
            for name, value in attributes.items():
                element.setAttribute(name, value)
            if text is not None:
                element.appendChild(document.createCDATASection(text))
            return element

        root = add(document, "operation", table=metadata["table"], type=operation.code, ts=_TIME, pos=metadata["pos"])
        for index, name in enumerate(COLUMNS[operation.table] if images else ()):
            column = add(root, "col", name=name, index=str(index))
            for side in ("before", "after"):
                image = as_text(images.get(side, {}))
                flag = {"missing": "true"} if name not in image else {"isNull": "true"} if image[name] is None else {}
                add(column, side, image.get(name), **flag)
        tokens = add(root, "tokens")
        for name, value in metadata["tokens"].items():
            token = add(tokens, "token")
            add(token, "Name", name)
            add(token, "Value", value)
        return document.toprettyxml(encoding="UTF-8")


class Delimited(JsonRow):
    properties: ClassVar = {
        **Json.properties,
        "GOLDENGATE_FORMAT": "delimitedtext",
        "DELIMITED_COLUMNS": "; ".join(f"{table}: {', '.join(names)}" for table, names in COLUMNS.items()),
    }

    def encode_row(self, table, metadata, row):
        fields = [metadata[name] for name in ("op_type", "table", "op_ts", "current_ts", "pos")]
        fields += [as_text(row)[name] or "NULL" for name in COLUMNS[table]] if row else []
        return "\x01".join(fields).encode() + b"\n"


class ConnectOp(Json):
    def encode(self, operation):
        row = record_schema(column_types(operation.table, self.connect_decimal()), "row")
        schema = record_schema(_METADATA | {"before": ["null", row], "after": ["null", "row"]})
        return self.connect_json(schema, _metadata(operation) | {"before": operation.before, "after": operation.after})


class ConnectRow(JsonRow):
    properties = AvroRow.properties

    def encode_row(self, table, metadata, row):
        schema = record_schema(_METADATA | column_types(table, self.connect_decimal()))
        return self.connect_avro(schema, metadata | (row or dict.fromkeys(COLUMNS[table])))
