from collections import Counter
from typing import ClassVar

from tests.cdc.source import COLUMNS, Abilities
from tests.cdc.writers.base import Message, Writer, column_types
from tests.harness.avro import record_schema

_LEADING = {"XID": "string", "TYPE": "string", "CHANGE_ID": "long"}
_COUNT = record_schema({"SCHEMA_NAME": "string", "CHANGE_COUNT": "int"}, "Count")
_META = record_schema({"XID": "string", "SCHEMA_CHANGE_COUNT_ARRAY": {"type": "array", "items": _COUNT}}, "META")


class AvroRows(Writer):
    properties: ClassVar = {"CDC_FORMAT": "dbvisit", "NULL_IN_UPDATE": "null"}
    abilities = Abilities(key_changes=False)
    partitions = 1
    transaction_topic = "TX.META"
    scale = 130
    encode = Writer.connect_avro

    def transaction(self, operations):
        counts = Counter(f"SHOP.{operation.table}" for operation in operations)
        array = [{"SCHEMA_NAME": name, "CHANGE_COUNT": count} for name, count in counts.items()]
        meta = self.encode(_META, {"XID": _xid(operations[0]), "SCHEMA_CHANGE_COUNT_ARRAY": array})
        return [*super().transaction(operations), Message("TX.META", meta)]

    def messages(self, operation):
        kind = {"I": "INSERT", "U": "UPDATE", "D": "DELETE"}[operation.code]
        types, values = self.body(operation, column_types(operation.table, self.connect_decimal()))
        datum = {"XID": _xid(operation), "TYPE": kind, "CHANGE_ID": 12 * 10**9 + operation.position, **values}
        value, made = (
            self.encode(record_schema(_LEADING | types, "Row"), datum),
            self.started_ms + operation.transaction,
        )
        return [Message(f"SHOP.{operation.table}", value, timestamp=made, has_position=operation.transaction > 2)]

    def body(self, operation, types):
        return types, operation.row


class JsonRows(AvroRows):
    encode = Writer.connect_json


class AvroSets(AvroRows):
    properties: ClassVar = {"CDC_FORMAT": "dbvisit", "NULL_IN_UPDATE": "keep"}
    abilities = Abilities(updates_to_null=False)

    def body(self, operation, types):
        def only(names, row):
            return {name: row[name] if name in names else None for name in COLUMNS[operation.table]}

        sets = {"NEW": operation.after} if operation.code == "I" else {"KEY": only(operation.key(), operation.before)}
        if operation.code == "U":
            sets["NEW"] = only(set(operation.changed) - {"BIO"}, operation.after)
            sets["LOB"] = only(set(operation.changed) & {"BIO"}, operation.after)
        return {"CHANGE_DATA": {"type": "map", "values": record_schema(types, "CHANGE_SET")}}, {"CHANGE_DATA": sets}


class JsonSets(AvroSets):
    encode = Writer.connect_json


def _xid(operation):
    """The first transactions are a LOAD."""
    return f"{0 if operation.transaction < 3 else 2:04}.00a.{operation.transaction:08x}"
