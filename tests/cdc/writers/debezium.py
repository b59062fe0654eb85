import json
from collections import Counter
from typing import ClassVar

from tests.cdc.source import Abilities
from tests.cdc.writers.base import Message, Writer, column_types, key_schema, plain_json
from tests.harness.avro import record_schema

_SOURCE = {
    **dict.fromkeys(["connector", "db", "schema", "table", "sequence"], "string"),
    **dict.fromkeys(["lsn", "ts_ms"], "long"),
}
_COUNT = record_schema({"data_collection": "string", "event_count": "long"}, "Count")
_END = record_schema({"status": "string", "id": "string", "data_collections": {"type": "array", "items": _COUNT}})


class Avro(Writer):
    """As for PostgreSQL's default replica identity, where BIO is a large column."""

    properties: ClassVar = {"CDC_FORMAT": "debezium"}
    abilities = Abilities(truncates=True)
    transaction_topic = "transaction"
    encode = Writer.connect_avro

    def transaction(self, operations):
        self._counts = Counter()
        messages = super().transaction(operations)
        counts = [{"data_collection": f"SHOP.{table}", "event_count": count} for table, count in self._counts.items()]
        last = operations[-1]
        end = {"status": "END", "id": f"{last.transaction}:{last.position + 1}", "data_collections": counts}
        return [*messages, Message("transaction", self.encode(_END, end))]

    def messages(self, operation):
        if operation.code == "T":
            return [self._event(operation, "t", None)]
        after = operation.after
        if operation.code == "U" and "BIO" not in operation.changed and after["BIO"]:
            after = {**after, "BIO": "__debezium_unavailable_value"}
        if operation.code != "D" and not operation.moves:
            return [self._event(operation, "c" if operation.code == "I" else "u", operation.key(), after=after)]
        old = operation.key(operation.before)
        delete = self._event(operation, "d", old, before=dict.fromkeys(operation.before) | old)
        messages = [delete, Message(delete.topic, None, delete.key, has_position=False)]
        if operation.moves:
            messages.append(self._event(operation, "c", operation.key(), after=after))
            delete.headers.append(("__debezium.newkey", plain_json(operation.key())))
            messages[-1].headers.append(("__debezium.oldkey", plain_json(old)))
        return messages

    def _event(self, operation, code, key, before=None, after=None):
        table = operation.table
        self._counts[table] += 1
        schema = {
            "before": ["null", record_schema(column_types(table, self.connect_decimal()), "Value")],
            "after": ["null", "Value"],
            "source": record_schema(_SOURCE, "Source"),
            "transaction": ["null", record_schema({"id": "string", "total_order": "long"}, "Block")],
            "op": "string",
        }
        # A transaction that commits later may have made its changes earlier.
        lsn = operation.position + (10**6 if operation.transaction % 2 else 0)
        sequence = json.dumps([str(operation.transaction), str(lsn)], separators=(",", ":"))
        source = ["postgresql", "postgres", "SHOP", table, sequence, lsn, 1_709_288_100_000]
        event = {
            "before": before,
            "after": after,
            "source": dict(zip(_SOURCE, source, strict=True)),
            "transaction": {"id": f"{operation.transaction}:{operation.position}", "total_order": self._counts.total()},
            "op": code,
        }
        value = self.encode(*self.transform(schema, event))
        return Message(f"SHOP.{table}", value, key and self.encode(key_schema(table), key))

    def transform(self, fields, event):
        return record_schema(fields, "Envelope"), event


class Json(Avro):
    encode = Writer.connect_json


class Schemaless(Avro):
    properties: ClassVar = {**Avro.properties, "DECIMAL_ENCODING": "unscaled"}

    def encode(self, _, datum):
        return json.dumps(datum, default=self.base64_decimal).encode()


class Flattened(Json):
    """`ExtractNewRecordState`, with `delete.tombstone.handling.mode=rewrite-with-tombstone` and some `add.fields`."""

    abilities = Abilities()

    def transform(self, fields, event):
        columns = {each["name"]: each["type"] for each in fields["before"][1]["fields"]}
        added = {
            "__deleted": str(event["op"] == "d").lower(),
            "__op": event["op"],
            "__source_sequence": event["source"]["sequence"],
        }
        return record_schema(columns | dict.fromkeys(added, "string")), (event["after"] or event["before"]) | added
