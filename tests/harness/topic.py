"""A topic, and what an administrator can do to it."""

import shutil
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Self

from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewPartitions, NewTopic

from tests.harness.broker import Broker
from tests.harness.waiting import DEADLINE_SECONDS, wait_until

# What Kafka cannot rebuild. The indexes are left out: a running broker's are padded, and look corrupt.
_LOG_FILES = ("*.log", "leader-epoch-checkpoint", "partition.metadata")


class Topic:
    def __init__(self, broker: Broker, name: str) -> None:
        self.broker = broker
        self.name = name
        self.partitions = 0

    def create(self, partitions: int = 1, config: Mapping[str, str] | None = None) -> Self:
        request = NewTopic(self.name, partitions, 1, config=dict(config or {}))
        self.broker.admin.create_topics([request])[self.name].result(DEADLINE_SECONDS)
        self.partitions = partitions
        self.await_leaders()
        return self

    def grow(self, partitions: int) -> None:
        self.broker.admin.create_partitions([NewPartitions(self.name, partitions)])[self.name].result(DEADLINE_SECONDS)
        self.partitions = partitions
        self.await_leaders()

    def delete(self) -> None:
        self.broker.admin.delete_topics([self.name])[self.name].result(DEADLINE_SECONDS)
        wait_until(lambda: not self.exists(), f"topic {self.name} to go")

    def exists(self) -> bool:
        return self.name in self.broker.admin.list_topics(timeout=DEADLINE_SECONDS).topics

    def expire(self, partition: int, before: int) -> None:
        """Removes the oldest records, as retention would."""
        for future in self.broker.admin.delete_records([TopicPartition(self.name, partition, before)]).values():
            future.result(DEADLINE_SECONDS)

    def end_offsets(self, isolation: IsolationLevel = IsolationLevel.READ_UNCOMMITTED) -> list[int]:
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        wanted = {TopicPartition(self.name, partition): latest for partition in range(self.partitions)}
        futures = self.broker.admin.list_offsets(wanted, isolation_level=isolation, request_timeout=5)
        return [futures[partition].result().offset for partition in wanted]

    def await_leaders(self) -> None:
        def all_answer() -> bool:
            try:
                # Refreshes the client's cache, which knows nothing of added partitions.
                self.broker.admin.list_topics(self.name, timeout=5)
                return min(self.end_offsets()) >= 0
            except KafkaException:
                return False

        wait_until(all_answer, f"every partition of {self.name} to have a leader")

    def await_transactions(self) -> None:
        """The broker acknowledges a commit or an abort before it has written the markers."""
        wait_until(lambda: self.end_offsets(IsolationLevel.READ_COMMITTED) == self.end_offsets(), "the markers")

    def read(self, partition: int = 0, limit: int | None = None) -> dict[int, bytes | None]:
        """The committed values by offset, as another client sees them."""
        return {message.offset() or 0: message.value() for message in self.messages(partition, limit)}

    def messages(self, partition: int = 0, limit: int | None = None) -> list[Message]:
        settings = {"group.id": "harness", "enable.auto.commit": False, "enable.partition.eof": True}
        messages: list[Message] = []
        with closing(Consumer({**self.broker.client_settings(), **settings, "fetch.wait.max.ms": 10})) as consumer:
            consumer.assign([TopicPartition(self.name, partition, 0)])
            while len(messages) != limit:
                message = consumer.poll(DEADLINE_SECONDS)
                if message is None:
                    raise TimeoutError(f"no answer from partition {partition} of {self.name}")
                if error := message.error():
                    if error.code() == KafkaError._PARTITION_EOF:
                        break
                    raise KafkaException(error)
                messages.append(message)
        return messages

    def committed(self) -> list[Message]:
        """Of all partitions, once every transaction has ended."""
        self.await_transactions()
        return [message for partition in range(self.partitions) for message in self.messages(partition)]

    def damage_log(self, partition: int, old: bytes, new: bytes) -> None:
        """Changes stored bytes behind the broker's back, as a bad disk would."""
        [segment] = self.broker.partition_folder(self.name, partition).glob("*.log")
        with segment.open("r+b") as file:
            file.seek(file.read().index(old))
            file.write(new)

    def save_log(self, partition: int, copy: Path) -> None:
        copy.mkdir(parents=True)
        for pattern in _LOG_FILES:
            for file in self.broker.partition_folder(self.name, partition).glob(pattern):
                shutil.copy(file, copy)

    def restore_log(self, partition: int, copy: Path) -> None:
        """Cuts the log back to the copy, as an unclean leader election would. Restarts the broker."""
        folder = self.broker.partition_folder(self.name, partition)
        self.broker.stop()
        shutil.rmtree(folder)
        shutil.copytree(copy, folder)
        self.broker.start()
        self.await_leaders()
