"""A topic whose import can be paused halfway, so that a test can act at a known moment."""

from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import PIPE, Popen

from tests.harness.clients import Stream
from tests.harness.producer import produce
from tests.harness.sql import OFFSET_COLUMNS
from tests.harness.waiting import wait_until
from tests.harness.world import World

_RARE_SCHEMA = "/schemas/ids/1"


class PausableBacklog:
    """One record in each partition has a schema of its own. The registry keeps the import waiting for that schema."""

    PARTITIONS = 4
    # More than a client prefetches, one batch at a time, so the import still needs the broker after the pause.
    RECORDS_PER_PARTITION = 30_000
    RECORDS = PARTITIONS * RECORDS_PER_PARTITION
    # Short of the middle, where a second worker starts on the partition.
    _BEFORE_GATE = 14_000

    def __init__(self, world: World) -> None:
        self._world = world
        topic = world.topic
        topic.grow(self.PARTITIONS)
        rare, usual = world.avro_writer(body=["string"]), world.avro_writer(body="string")
        for partition in range(self.PARTITIONS):
            gate = rare.record({"body": "gate"}, partition)
            records = [usual.record({"body": "x" * 200}, partition)] * self.RECORDS_PER_PARTITION
            records[self._BEFORE_GATE] = gate
            produce(topic, records, "lz4")
        world.program.run(f"CREATE TABLE t (body VARCHAR, {OFFSET_COLUMNS})")

    def close_gate(self) -> None:
        self._world.registry.requests.clear()
        self._world.registry.fail("silence", path=_RARE_SCHEMA)

    def await_pause(self) -> None:
        wait_until(lambda: _RARE_SCHEMA in self._world.registry.requests, "the import to pause")

    def resume(self) -> None:
        self._world.registry.recover()

    @contextmanager
    def paused_import(self, stderr: Stream = PIPE, **properties: object) -> Iterator[Popen[str]]:
        self.close_gate()
        # With fewer threads than partitions, some partitions have not been started at the pause.
        script = f"SET threads = 2; {self._world.import_into('t', FETCH_MAX_BYTES=1, **properties)}"
        with self._world.program.running(script, stderr) as process:
            self.await_pause()
            yield process
        self.resume()
