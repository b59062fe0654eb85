"""Canal and Maxwell, which read MySQL's binary log and send each table to one partition."""

from typing import ClassVar

from tests.cdc.source import COLUMNS, KEYS
from tests.cdc.writers.base import Message, Writer, as_text, plain_json

_TYPES = {"I": "insert", "U": "update", "D": "delete"}


def _old(operation):
    return {name: operation.before[name] for name in operation.changed}


class Canal(Writer):
    properties: ClassVar = {"CDC_FORMAT": "canal"}
    has_order = False
    partitions = 1

    def messages(self, operation):
        table, millis = operation.table, 1_709_288_100_000 + operation.position
        types = dict.fromkeys(COLUMNS[table], "text") | dict.fromkeys(KEYS[table], "int") | {"PRICE": "decimal(10,2)"}
        message = {
            "data": [as_text(operation.row)],
            "database": "SHOP",
            "es": millis,
            "isDdl": False,
            "mysqlType": types,
            "old": [as_text(_old(operation))] if operation.code == "U" else None,
            "pkNames": KEYS[table],
            "table": table,
            "ts": millis,
            "type": _TYPES[operation.code].upper(),
        }
        return [Message(f"SHOP.{table}", plain_json(message))]


class Maxwell(Writer):
    properties: ClassVar = {"CDC_FORMAT": "maxwell"}
    partitions = 1

    def messages(self, operation):
        names = {"database": "SHOP", "table": operation.table}
        message = {
            **names,
            "type": _TYPES[operation.code],
            "ts": 1_709_288_100,
            "position": f"binlog.000001:{operation.position}",
            "data": operation.row,
            **({"old": _old(operation)} if operation.code == "U" else {}),
        }
        key = names | {f"pk.{name}": value for name, value in operation.key().items()}
        return [Message(f"SHOP.{operation.table}", plain_json(message), plain_json(key))]
