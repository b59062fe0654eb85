"""Someone with a topic of three records, a table for them and a connection. Each run is searched for secrets."""

import subprocess
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from tests.harness.broker import Broker
from tests.harness.clients import Row, parse_rows
from tests.harness.producer import Record, produce
from tests.harness.secured.planted import assert_no_secret
from tests.harness.sql import OFFSET_COLUMNS, import_into, literal
from tests.harness.world import World

BODIES = ["one", "two", "three"]
TABLE = f"CREATE TABLE IF NOT EXISTS t (body VARCHAR, {OFFSET_COLUMNS});"
# Longer than a test waits for the program: a refusal that was retried like an outage cannot pass.
NEVER_MS = 600_000

Pairs = Mapping[str, object]


def create_connection(pairs: Pairs, separator: str = ";", name: str = "c") -> str:
    text = separator.join(f"{key}={value}" for key, value in pairs.items())
    return f"CREATE OR REPLACE CONNECTION {name} TO '' USER '' IDENTIFIED BY {literal(text)};"


class User:
    def __init__(self, world: World, broker: Broker) -> None:
        self.world = world
        self.addresses = broker.addresses
        world.use_broker(broker)

    @cached_property
    def topic(self) -> str:
        produce(self.world.topic, [Record(body.encode()) for body in BODIES])
        return self.world.topic.name

    def write(self, name: str, text: str) -> Path:
        path = self.world.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def statement(self, **properties: object) -> str:
        usual = {"RECORD_VALUE_FORMAT": "string", "CONNECTION_NAME": "c", "STALL_TIMEOUT_MS": NEVER_MS}
        return import_into("t", {"TOPIC_NAME": properties.get("TOPIC_NAME") or self.topic, **usual, **properties}) + ";"

    def script(self, connection: Pairs, **properties: object) -> str:
        return "\n".join([create_connection(connection), TABLE, self.statement(**properties)])

    def invoke(self, command: str, script: str) -> subprocess.CompletedProcess[str]:
        database = self.world.database
        done = self.world.program.invoke(command, database, "-c", script, "--format", "json")
        assert_no_secret(done.stdout + done.stderr, f"the output of {command}")
        for file in database.parent.glob(f"{database.name}*"):
            assert_no_secret(file.read_bytes(), file.name)
        return done

    def run(self, script: str) -> list[Row]:
        done = self.invoke("run", script)
        assert done.returncode == 0, done.stderr
        return parse_rows(done.stdout)

    def imports(self, script: str) -> None:
        rows = self.run(f"{script}\nSELECT list(body ORDER BY kafka_offset) AS bodies FROM t")
        assert rows[-1] == {"bodies": BODIES}

    def fails(self, script: str, *expected: str, exit_code: int = 1) -> None:
        done = self.invoke("run", script)
        # The client's log may come before the error, and must not stand in for it.
        error = "".join(line for line in done.stderr.splitlines(keepends=True) if not line.startswith("librdkafka "))
        assert done.returncode == exit_code, error
        for text in expected:
            assert text in error, error
