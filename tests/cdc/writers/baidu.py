from typing import ClassVar

from tests.cdc.writers.base import Message, Writer, as_text, plain_json


class Baidu(Writer):
    properties: ClassVar = {"CDC_FORMAT": "baidu_dts"}
    has_order = False
    partitions = 1
    topics = ("dts",)

    def transaction(self, operations):
        return [Message("dts", plain_json([_element(operation) for operation in operations]))]


def _element(operation):
    images = {"OLD_VALUES": operation.before, "NEW_VALUES": operation.after}
    return {
        "TIME": "20240301101500",
        # It need not sort.
        "GLOBAL_ID": str(operation.position)[::-1],
        "DATABASE": "SHOP",
        "TABLE": operation.table,
        "TYPE": operation.code,
        **{name: as_text(image) for name, image in images.items() if image},
    }
