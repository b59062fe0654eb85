"""A topic of very many tiny records, made cheaply: one batch is built once and sent again and again."""

import socket
import struct

from tests.harness.broker import Broker
from tests.harness.producer import Record, produce
from tests.harness.topic import Topic
from tests.harness.waiting import DEADLINE_SECONDS

PARTITIONS = 4
_BATCH_RECORDS = 10_000
# A partition's share is a whole number of batches.
STEP = PARTITIONS * _BATCH_RECORDS


def filled_topic(broker: Broker, records: int) -> Topic:
    topic = Topic(broker, f"tiny-{records}").create(PARTITIONS)
    batches = _sample_batches(broker)
    host, port = broker.address.split(":")
    with (
        socket.create_connection((host, int(port)), DEADLINE_SECONDS) as connection,
        connection.makefile("rb") as replies,
    ):
        requests = [_produce_request(topic.name, part, batch) for part in range(PARTITIONS) for batch in batches]
        for _ in range(records // STEP):
            for request in requests:
                connection.sendall(request)
                replies.read(int.from_bytes(replies.read(4)))
    if (found := sum(topic.end_offsets())) != records:
        raise RuntimeError(f"the broker took {found:,} of {records:,} records")
    return topic


def _sample_batches(broker: Broker) -> list[bytes]:
    """What an ordinary producer writes, as the broker stored it."""
    sample = Topic(broker, "tiny-sample")
    if not sample.exists():
        produce(sample.create(), (Record(b'{"n":%d}' % n) for n in range(_BATCH_RECORDS)), "lz4")
    [segment] = broker.partition_folder(sample.name, 0).glob("*.log")
    log, batches = segment.read_bytes(), []
    while log:
        # A batch starts with its first offset, which a producer gives as 0, and the length of the rest.
        end = 12 + int.from_bytes(log[8:12])
        batches.append(bytes(8) + log[8:end])
        log = log[end:]
    return batches


def _produce_request(topic: str, partition: int, batch: bytes) -> bytes:
    """Version 3, acknowledged by the leader."""
    request = struct.pack(">hhih", 0, 3, 1, -1) + struct.pack(">hhi", -1, 1, 30_000)
    request += (
        struct.pack(">ih", 1, len(topic)) + topic.encode() + struct.pack(">iii", 1, partition, len(batch)) + batch
    )
    return struct.pack(">i", len(request)) + request
