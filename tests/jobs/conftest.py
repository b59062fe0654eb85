import pytest

from tests.harness.producer import Record, produce
from tests.harness.scheduler import Scheduler
from tests.harness.sql import OFFSET_COLUMNS


class Events:
    """A topic of JSON numbers, and the script that imports it."""

    def __init__(self, world):
        self.world = world
        self.topic = world.new_topic(2)
        self.written = 0

    def write(self, records, **fields):
        numbers = range(self.written, self.written + records)
        produce(self.topic, (Record(b'{"n":%d}' % n, partition=n % 2, **fields) for n in numbers))
        self.written += records

    def write_bad_record(self):
        produce(self.topic, [Record(b'{"n":"many"}')])

    def script(self, table="t", columns=f"n BIGINT, {OFFSET_COLUMNS}", **properties):
        statement = self.world.import_into(table, RECORD_VALUE_FORMAT="json", **properties)
        return f"CREATE TABLE IF NOT EXISTS {table} ({columns}); {statement};"


@pytest.fixture
def events(world):
    return Events(world)


@pytest.fixture
def scheduler(world):
    return Scheduler(world.program)
