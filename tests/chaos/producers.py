"""Two producers of numbered Avro records, one of them in transactions, and the ledger of what Kafka acknowledged."""

import io
import json
import random
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from typing import Self

import fastavro
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from tests.chaos.cluster import Cluster
from tests.harness.avro import record_schema
from tests.harness.registry import Registry
from tests.harness.waiting import DEADLINE_SECONDS, wait_until

_SCHEMA = record_schema({"n": "long", "padding": "string", "ts": {"type": "long", "logicalType": "timestamp-millis"}})
_PAUSE_SECONDS = 0.3
# More than a row group of DuckDB's.
_BACKLOG = 130_000


@dataclass(frozen=True)
class Entry:
    """A record, and its place in the log."""

    topic: str
    partition: int
    offset: int
    n: int


def arrives_expired(n: int) -> bool:
    """Whether the record's `ts` is in 1970, and not in 2096."""
    return n % 5 > 2


class Producers:
    def __init__(self, cluster: Cluster, registry: Registry, partitions: dict[str, int], seed: int) -> None:
        """`partitions` has each topic's count, which the caller may raise."""
        # Each with its key.
        self.acknowledged: dict[Entry, bytes] = {}
        self.aborted_records = 0
        self._cluster, self._partitions, self._seed = cluster, partitions, seed
        self._numbers = count()
        self._schema = fastavro.parse_schema(_SCHEMA)
        ids = {registry.store.register(f"{topic}-value", {"schema": json.dumps(_SCHEMA)})["id"] for topic in partitions}
        self._prefix = b"\0" + int(ids.pop()).to_bytes(4)
        self._stop = threading.Event()
        self._threads = ThreadPoolExecutor(2)

    def __enter__(self) -> Self:
        self._running = [self._threads.submit(work) for work in (self._write_plainly, self._write_transactions)]
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._threads.shutdown()

    def write_backlog(self, topic: str) -> None:
        producer = self._producer({"compression.type": "lz4", "queue.buffering.max.messages": _BACKLOG})
        for at in range(_BACKLOG):
            self._write(producer, topic, at % self._partitions[topic], None, self.acknowledged)
        _flush(producer)

    def await_both_outcomes(self) -> None:
        wait_until(lambda: self.aborted_records or any(each.done() for each in self._running), "an aborted transaction")

    def finish(self) -> set[int]:
        """Waits until every record's fate is known, then ends each partition with a record. Returns their numbers."""
        self._stop.set()
        for running in self._running:
            running.result()
        producer, last = self._producer({}), set()
        for topic, partitions in self._partitions.items():
            for partition in range(partitions):
                last.add(self._write(producer, topic, partition, None, self.acknowledged))
        _flush(producer)
        return last

    def _write_plainly(self) -> None:
        chance, producer = random.Random(f"plain {self._seed}"), self._producer({"compression.type": "lz4"})
        while not self._stop.wait(_PAUSE_SECONDS):
            self._write_some(producer, chance, self.acknowledged)
            _flush(producer)

    def _write_transactions(self) -> None:
        chance = random.Random(f"transactions {self._seed}")
        producer = self._producer({"transactional.id": f"chaos-{self._seed}", "transaction.timeout.ms": 600_000})
        _until_decided(producer.init_transactions)
        while not self._stop.is_set():
            written: dict[Entry, bytes] = {}
            producer.begin_transaction()
            self._write_some(producer, chance, written)
            _flush(producer)
            # Imports meet the open transaction, with later plain records behind it.
            self._stop.wait(_PAUSE_SECONDS)
            if chance.random() < 0.6 and _until_decided(producer.commit_transaction):
                self.acknowledged.update(written)
            else:
                _until_decided(producer.abort_transaction)
                self.aborted_records += len(written)

    def _producer(self, settings: dict[str, object]) -> Producer:
        # It never gives up on a record, so none is left in doubt.
        patient = {"enable.idempotence": True, "message.timeout.ms": 0, "retry.backoff.ms": 100, "linger.ms": 50}
        return Producer({**self._cluster.client_settings(), **patient, **settings})

    def _write_some(self, producer: Producer, chance: random.Random, ledger: dict[Entry, bytes]) -> None:
        for topic, partitions in list(self._partitions.items()):
            partitions = self._known_partitions(producer, topic, partitions)
            for _ in range(chance.randint(1, 120) if partitions else 0):
                # Compaction removes all but the last record of a shared key.
                key = b"shared-%d" % chance.randrange(3) if chance.random() < 0.3 else None
                self._write(producer, topic, chance.randrange(partitions), key, ledger)

    @staticmethod
    def _known_partitions(producer: Producer, topic: str, partitions: int) -> int:
        """The client refuses a record for a partition that it has not heard of."""
        try:
            return min(partitions, len(producer.list_topics(topic, 1).topics[topic].partitions))
        except KafkaException:
            return 0

    def _write(self, producer: Producer, topic: str, part: int, key: bytes | None, ledger: dict[Entry, bytes]) -> int:
        n = next(self._numbers)
        own_key = key or b"%d" % n

        def note(error: KafkaError | None, message: Message) -> None:
            if error is None:
                offset = message.offset()
                # A retry that the broker recognises as a repeat may be acknowledged without an offset.
                ledger[Entry(topic, part, -1 if offset is None else offset, n)] = own_key
            elif error.code() != KafkaError._UNKNOWN_PARTITION:
                raise KafkaException(error)

        value = io.BytesIO()
        fastavro.schemaless_writer(
            value, self._schema, {"n": n, "ts": 0 if arrives_expired(n) else 4 * 10**12, "padding": "x" * (n % 200)}
        )
        try:
            producer.produce(
                topic, self._prefix + value.getvalue(), own_key, part, on_delivery=note, headers={topic: str(n)}
            )
        except KafkaException as refusal:
            # A broker with older metadata can make the client forget a new partition. Nothing was sent.
            if refusal.args[0].code() != KafkaError._UNKNOWN_PARTITION:
                raise
        return n


def _flush(producer: Producer) -> None:
    if producer.flush(2 * DEADLINE_SECONDS):
        raise TimeoutError("the brokers did not take every record")


def _until_decided(step: Callable[[float], object]) -> bool:
    """False if the transaction has to be aborted."""
    for _ in range(10):
        try:
            step(30)
        except KafkaException as failure:
            if failure.args[0].txn_requires_abort():
                return False
            if not failure.args[0].retriable():
                raise
        else:
            return True
    raise TimeoutError("the transaction coordinator did not answer")
