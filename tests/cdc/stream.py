"""A writer's topics, filled as a connector that restarts would fill them, and imported."""

from itertools import dropwhile
from random import Random
from zlib import crc32

from confluent_kafka import Producer

from tests.cdc.source import COLUMNS, KEYS
from tests.harness.sql import import_into, literal
from tests.harness.waiting import DEADLINE_SECONDS


def import_changes(client, target, properties):
    """In a stock client. Gives the report."""
    client.run(f"PRAGMA kafka_stage({literal(import_into(target, properties))})")
    return client.run("PRAGMA kafka_apply(RUN = getvariable('kafka_run'))")


def replay(messages):
    """A connector sends a tombstone again only with the delete before it."""
    return [(message, None) for message in dropwhile(lambda message: message.value is None, messages)]


def with_repeats(messages, random: Random, has_order: bool):
    """Each with a partition if it is a stray copy. Only positions can tell such a copy from a new change."""
    sent = []
    for place, message in enumerate(messages, 1):
        sent.append((message, None))
        # Nothing comes between a delete and its tombstone.
        if has_order and any(later.value is None for later in messages[place : place + 1]):
            continue
        if random.random() < 0.04:
            sent += replay(messages[max(0, place - random.randint(1, 20)) : place])
        if has_order and random.random() < 0.05 and (stray := random.choice(messages[:place])).has_position:
            sent.append((stray, random.randrange(100)))
    return sent


class Stream:
    def __init__(self, world, writer):
        self._world = world
        self._prefix = writer.prefix
        self.properties = {**writer.properties, **writer.prepare(), "TOPIC_PATTERN": f"{writer.prefix}.*"}
        self._partitions = dict.fromkeys(writer.topics, writer.partitions)
        if writer.transaction_topic:
            self._partitions[writer.transaction_topic] = 1
        for name, partitions in self._partitions.items():
            world.new_topic(partitions, name=writer.prefix + name)
        self.servers = {name: value for name, value in world.source().items() if name != "TOPIC_NAME"}
        self._producer = Producer({**world.topic.broker.client_settings(), "max.in.flight": 1})
        self._producer.list_topics(timeout=DEADLINE_SECONDS)

    def send(self, placed_messages):
        for message, stray in placed_messages:
            partition = (crc32(message.key or b"") if stray is None else stray) % self._partitions[message.topic]
            name = self._prefix + message.topic
            self._producer.produce(
                name, message.value, message.key, partition, timestamp=message.timestamp, headers=message.headers
            )
        assert self._producer.flush(DEADLINE_SECONDS) == 0

    def take(self, **more):
        return import_changes(self._world.stock_duckdb, "SCHEMA vet", self.servers | self.properties | more)

    def tables(self):
        run = self._world.stock_duckdb.run
        return {table: run(f"FROM vet.{table} ORDER BY {', '.join(KEYS[table])}") for table in COLUMNS}
