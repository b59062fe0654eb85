"""Writes records to a topic."""

import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field

from confluent_kafka import KafkaError, KafkaException, Producer

from tests.harness.java import java_command
from tests.harness.topic import Topic
from tests.harness.waiting import DEADLINE_SECONDS

Headers = list[tuple[str, str | bytes | None]]


@dataclass
class Record:
    value: bytes | None
    key: bytes | None = None
    partition: int = 0
    # Epoch milliseconds; 0 means now.
    timestamp: int = 0
    headers: Headers = field(default_factory=list)


def produce(topic: Topic, records: Iterable[Record], compression: str = "none") -> None:
    _send(_producer(topic, {"compression.type": compression}), topic, records)


def produce_with_java(topic: Topic, lines: Iterable[str], compression: str) -> None:
    """Kafka's own producer frames some codecs differently from librdkafka."""
    arguments = ["--bootstrap-server", topic.broker.address, "--topic", topic.name, "--compression-codec", compression]
    command = java_command("org.apache.kafka.tools.ConsoleProducer", *arguments)
    text = "".join(f"{line}\n" for line in lines)
    subprocess.run(command, input=text, text=True, capture_output=True, check=True, timeout=DEADLINE_SECONDS)


class Transaction:
    """Writes its records at once, and stays open until it is told how to end."""

    def __init__(self, topic: Topic, records: Iterable[Record]) -> None:
        self._topic = topic
        self._producer = _producer(topic, {"transactional.id": topic.name, "transaction.timeout.ms": 600_000})
        self._producer.init_transactions(DEADLINE_SECONDS)
        self._producer.begin_transaction()
        _send(self._producer, topic, records)

    def commit(self) -> None:
        self._producer.commit_transaction(DEADLINE_SECONDS)
        self._topic.await_transactions()

    def abort(self) -> None:
        self._producer.abort_transaction(DEADLINE_SECONDS)
        self._topic.await_transactions()


def _producer(topic: Topic, settings: dict[str, object]) -> Producer:
    def raise_failure(error: KafkaError, _: object) -> None:
        raise KafkaException(error)

    producer = Producer(
        {
            **topic.broker.client_settings(),
            # With one request at a time, a retry cannot reorder records.
            "max.in.flight.requests.per.connection": 1,
            "queue.buffering.max.messages": 0,
            "delivery.report.only.error": True,
            "on_delivery": raise_failure,
            **settings,
        }
    )
    # Left to itself, the client looks a new topic up only at its next one-second tick.
    producer.list_topics(topic.name, DEADLINE_SECONDS)
    return producer


def _send(producer: Producer, topic: Topic, records: Iterable[Record]) -> None:
    for record in records:
        producer.produce(
            topic.name, record.value, record.key, record.partition, timestamp=record.timestamp, headers=record.headers
        )
    if producer.flush(DEADLINE_SECONDS):
        raise TimeoutError(f"the broker did not take every record for {topic.name}")
