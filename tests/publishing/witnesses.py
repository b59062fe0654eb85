"""Other people's readers of what an export has written."""

import json
import subprocess

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.harness.java import java_command
from tests.harness.paths import KAFKA_LIBS, REPOSITORY
from tests.harness.process import jars
from tests.harness.waiting import DEADLINE_SECONDS


def in_java(world, formats):
    """`formats` has each topic's. Avro's own library is among Iceberg's jars."""
    for topic in formats:
        topic.await_transactions()
    wanted = [f"{topic.name}={name}" for topic, name in formats.items()]
    source = str(REPOSITORY / "tests" / "publishing" / "Witness.java")
    command = java_command(source, world.topic.broker.address, world.registry.url, *wanted)
    [avro] = jars("iceberg").glob("avro-1*.jar")
    command[command.index("-cp") + 1] = f"{KAFKA_LIBS}/*:{avro}"
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=DEADLINE_SECONDS)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.split("\n") if line.startswith("{")]


def avro_values(world, messages=None, field=MessageField.VALUE):
    read = AvroDeserializer(SchemaRegistryClient({"url": world.registry.url}))
    context = SerializationContext(world.topic.name, field)
    return [read(getattr(message, field.value)(), context) for message in messages or world.topic.committed()]


def json_values(topic):
    return [message.value() and json.loads(message.value()) for message in topic.committed()]
