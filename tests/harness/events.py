"""A topic that a test fills a little at a time."""

from typing import Any

from tests.harness.producer import Record, produce
from tests.harness.sql import OFFSET_COLUMNS
from tests.harness.world import World


class Events:
    """A topic of JSON numbers, and the script that imports it."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.topic = world.new_topic(2)
        self.written = 0

    def write(self, records: int, **fields: Any) -> None:
        numbers = range(self.written, self.written + records)
        produce(self.topic, (Record(b'{"n":%d}' % n, partition=n % 2, **fields) for n in numbers))
        self.written += records

    def write_bad_record(self) -> None:
        produce(self.topic, [Record(b'{"n":"many"}')])

    def script(self, table: str = "t", columns: str = f"n BIGINT, {OFFSET_COLUMNS}", **properties: object) -> str:
        statement = self.world.import_into(table, RECORD_VALUE_FORMAT="json", **properties)
        return f"CREATE TABLE IF NOT EXISTS {table} ({columns}); {statement};"
