"""IBM's formats, and the keyed topic that its plain rows are a case of."""

from typing import ClassVar

from tests.cdc.writers.base import Message, Writer, column_types, key_schema, map_decimals, plain_json
from tests.harness.avro import record_schema

_JOURNAL = dict.fromkeys(["A_ENTTYP", "A_CCID", "A_TIMSTAMP"], "string")


class PlainAvro(Writer):
    properties: ClassVar = {"CDC_FORMAT": "ibm_cdc"}
    has_order = False
    topics = ("sub.sourcedb.SHOP.PET", "sub.sourcedb.SHOP.VISIT")
    encode = Writer.confluent_avro

    def messages(self, operation):
        gone = [self.message(operation, operation.before, None)] if operation.code == "D" or operation.moves else []
        return gone + ([self.message(operation, operation.after, operation.after)] if operation.after else [])

    def message(self, operation, row, datum):
        schema = record_schema(self.types(column_types(operation.table, "string")))
        value = datum and self.encode(schema, map_decimals(datum, str))
        key = self.encode(key_schema(operation.table), operation.key(row))
        return Message(next(name for name in self.topics if name.endswith(operation.table)), value, key)

    def types(self, columns):
        return columns


class PlainJson(PlainAvro):
    encode = Writer.avro_json


class Upsert(PlainAvro):
    properties: ClassVar = {"CDC_FORMAT": "upsert"}
    topics = Writer.topics

    def encode(self, _, datum):
        return plain_json(datum)


def _journal(operation, code):
    """The first transactions are a refresh."""
    code = "RR" if code == "PT" and operation.transaction < 3 else code
    time = f"2024-03-01 10:15:00.{operation.position:06}000000"
    return {"A_ENTTYP": code, "A_CCID": str(operation.transaction), "A_TIMSTAMP": time}


class MultiRowAvro(PlainAvro):
    def messages(self, operation):
        codes = {"I": (None, "PT"), "U": ("UB", "UP"), "D": ("DL", None)}[operation.code]
        images = zip(codes, (operation.before, operation.after), strict=True)
        return [self.message(operation, row, row | _journal(operation, code)) for code, row in images if code]

    def types(self, columns):
        return columns | _JOURNAL


class MultiRowJson(MultiRowAvro):
    encode = Writer.avro_json


class SingleRowAvro(PlainAvro):
    # A record with two keys has no one partition.
    partitions = 1

    def messages(self, operation):
        nulls = dict.fromkeys(operation.row)
        before = {f"B_{name}": value for name, value in (operation.before or nulls).items()}
        journal = _journal(operation, {"I": "PT", "U": "UP", "D": "DL"}[operation.code])
        return [self.message(operation, operation.row, (operation.after or nulls) | before | journal)]

    def types(self, columns):
        return columns | {f"B_{name}": avro_type for name, avro_type in columns.items()} | _JOURNAL


class SingleRowJson(SingleRowAvro):
    encode = Writer.avro_json
