"""Everything one test works with: a topic, a registry, a database file and clients. Each is made on first use."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import count
from pathlib import Path
from string import ascii_lowercase

from tests.harness.avro import AvroWriter, record_schema
from tests.harness.broker import Broker
from tests.harness.clients import Program, StockDuckDB
from tests.harness.ports import ClosedPort
from tests.harness.registry import Registry
from tests.harness.sql import export, import_into
from tests.harness.topic import Topic

# Letters, so that a number expected in an error is never found in a topic's name.
_DIGITS_AS_LETTERS = str.maketrans("0123456789", ascii_lowercase[:10])
_TOPIC_NAMES = (f"events-{number}".translate(_DIGITS_AS_LETTERS) for number in count())


class World:
    def __init__(
        self, folder: Path, cleanup: ExitStack, broker: Callable[[], Broker], spare_broker: Callable[[], Broker]
    ) -> None:
        self.folder = folder
        self.database = folder / "shop.duckdb"
        self._cleanup = cleanup
        self._broker = broker
        self._spare_broker = spare_broker
        self._topic: Topic | None = None

    @cached_property
    def registry(self) -> Registry:
        return self._cleanup.enter_context(Registry())

    @cached_property
    def program(self) -> Program:
        return Program(self.database)

    @cached_property
    def stock_duckdb(self) -> StockDuckDB:
        """It locks the database file, so the program cannot open it afterwards."""
        return self._cleanup.enter_context(closing(StockDuckDB(self.database)))

    @cached_property
    def closed_port(self) -> str:
        return self._cleanup.enter_context(closing(ClosedPort())).address

    @property
    def topic(self) -> Topic:
        return self._topic or self.new_topic()

    def new_topic(self, partitions: int = 1, config: Mapping[str, str] | None = None, name: str = "") -> Topic:
        broker = self._broker()
        self._topic = Topic(broker, name or next(_TOPIC_NAMES)).create(partitions, config)
        # Whatever the test does to the broker, the next test finds it running.
        self._cleanup.callback(broker.start)
        return self._topic

    @cached_property
    def prefix(self) -> str:
        """Starts the names of this test's named topics, and no other's."""
        return f"{next(_TOPIC_NAMES)}."

    def named_topic(self, name: str, partitions: int = 1) -> Topic:
        self._topic = Topic(self._broker(), self.prefix + name)
        return self._topic if self._topic.exists() else self.new_topic(partitions, name=self._topic.name)

    def use_topic(self, topic: Topic) -> None:
        """For one that something else has made."""
        self._topic = topic

    def use_broker(self, broker: Broker) -> None:
        """For the topics made from now on."""
        self._broker = lambda: broker

    def move_to_spare_cluster(self) -> Topic:
        """The spare broker holds few topics, so it restarts quickly."""
        self._broker = self._spare_broker
        return self.new_topic(name=self._topic.name if self._topic else "")

    def avro_writer(self, **fields: object) -> AvroWriter:
        return AvroWriter(self.registry, self.topic.name, record_schema(fields))

    def source(self) -> dict[str, str]:
        return {
            "BOOTSTRAP_SERVERS": self.topic.broker.address,
            "SCHEMA_REGISTRY_URL": self.registry.url,
            "TOPIC_NAME": self.topic.name,
        }

    def import_into(self, target: str, **properties: object) -> str:
        return import_into(target, {**self.source(), **properties})

    def export(self, source: str, **properties: object) -> str:
        return export(source, {**self.source(), "RECORD_VALUE_FORMAT": "json", **properties})
