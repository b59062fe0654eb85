"""What a `$` step can do. `$ add-partitions total=3` calls `Actions.add_partitions(total="3")`."""

import json
from collections.abc import Sequence
from typing import cast

from confluent_kafka.schema_registry import SchemaReference

from tests.harness.avro import AvroWriter
from tests.harness.producer import Transaction, produce, produce_with_java
from tests.harness.registry import Fault
from tests.harness.scenario.records import PLAIN_ENCODERS, Encoder, avro_encoder, parse_headers, to_record
from tests.harness.waiting import wait_until
from tests.harness.world import World


class Actions:
    """The lines under a step arrive as `lines`."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._schemas: dict[str, tuple[object, list[SchemaReference]]] = {}
        self._open_transaction: Transaction | None = None
        self.variables: dict[str, str] = {}
        self.uses_stock_duckdb = False

    def set(self, name: str, *, lines: Sequence[str]) -> None:
        """Makes `${name}` stand for the lines."""
        self.variables[name] = "\n".join(lines)

    def use_stock_duckdb(self) -> None:
        """Runs the SQL from here on in one connection of Python's DuckDB, in place of the program."""
        self.uses_stock_duckdb = True

    def time_zone(self, name: str) -> None:
        """Sets the time zone of the machine, as the program sees it."""
        self._world.program.environment["TZ"] = name

    def file(self, name: str, *, lines: Sequence[str], encoding: str = "utf-8", line_end: str = "lf") -> None:
        """Writes the lines to a file in `${folder}`."""
        path = self._world.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        end = {"lf": "\n", "crlf": "\r\n", "cr": "\r"}[line_end]
        path.write_bytes("".join(line + end for line in lines).encode(encoding))

    def register(self, language: str, *, lines: Sequence[str]) -> None:
        """Registers a schema's text for the topic's values. The first gets the id 1."""
        schema = {"schema": "\n".join(lines), "schemaType": language.upper()}
        self._world.registry.store.register(f"{self._world.topic.name}-value", schema)

    def topic(self, partitions: str = "1", **config: str) -> None:
        """Makes a new topic, which `${topic}` means from here on."""
        self._world.new_topic(int(partitions), config)

    def named_topic(self, name: str, partitions: str = "1") -> None:
        """Makes `${topic}` mean the topic called `${prefix}` and `name`, which is made if it is new."""
        self._world.named_topic(name, int(partitions))

    def delete_topic(self) -> None:
        self._world.topic.delete()

    def move_to_spare_cluster(self) -> None:
        """Makes a topic of the same name on the second cluster, whose broker may be stopped."""
        self._world.move_to_spare_cluster()

    def recreate_topic(self) -> None:
        topic = self._world.topic
        topic.delete()
        topic.create(topic.partitions)

    def add_partitions(self, total: str) -> None:
        self._world.topic.grow(int(total))

    def expire(self, before: str, partition: str = "0") -> None:
        self._world.topic.expire(int(partition), int(before))

    def await_compaction(self, leaving: str) -> None:
        """Waits until the committed offsets of partition 0 are those listed."""
        offsets = [int(offset) for offset in leaving.split(",")]
        wait_until(lambda: list(self._world.topic.read()) == offsets, f"compaction to leave offsets {leaving}")

    def save_log(self) -> None:
        self._world.topic.save_log(0, self._world.folder / "saved-log")

    def cut_log_back(self) -> None:
        """Restarts the broker with partition 0 as it was at `save-log`."""
        self._world.topic.restore_log(0, self._world.folder / "saved-log")

    def damage_log(self, old: str, new: str) -> None:
        self._world.topic.damage_log(0, old.encode(), new.encode())

    def broker(self, verb: str) -> None:
        topic = self._world.topic
        {"stop": topic.broker.stop, "freeze": topic.broker.freeze, "start": topic.broker.start}[verb]()
        if verb == "start":
            topic.await_leaders()

    def registry_fails(self, fault: str, times: str | None = None) -> None:
        parsed = int(fault) if fault.isdecimal() else cast(Fault, fault)
        self._world.registry.fail(parsed, times=int(times) if times else None)

    def registry_recovers(self) -> None:
        self._world.registry.recover()

    def schema(self, name: str, *, lines: Sequence[str], references: str | None = None) -> None:
        """Names an Avro record for `produce`. Each line is a field's name, then its type as JSON.

        `new/old` is a field with an alias.
        """
        referenced = [SchemaReference(references, references, 1)] if references else []
        self._schemas[name] = _record_of(lines, "Event"), referenced

    def whole_schema(self, name: str, *, lines: Sequence[str]) -> None:
        """Names any Avro schema for `produce`."""
        self._schemas[name] = json.loads("\n".join(lines)), []

    def shared_schema(self, name: str, *, lines: Sequence[str]) -> None:
        """Registers a record under a subject of its own name, for another schema to refer to."""
        self._world.registry.store.register(name, {"schema": json.dumps(_record_of(lines, name))})

    def produce(
        self,
        value: str = "text",
        *,
        lines: Sequence[str],
        key: str = "text",
        framing: str = "id-in-prefix",
        partition: str = "0",
        timestamp: str = "0",
        repeat: str = "1",
        compression: str = "none",
        transaction: str | None = None,
        headers: str = "",
    ) -> None:
        """`value` and `key` are a plain encoder's or a schema's name; `transaction` is `commit`, `abort` or `open`.

        `headers` is like `a:1,b:2,c`, where `c` has no value.
        """
        encoders = self._encoder(key, "key", framing), self._encoder(value, "value", framing)
        records = [to_record(line, *encoders, int(partition), int(timestamp)) for line in _repeated(lines, repeat)]
        for record in records:
            record.headers.extend(parse_headers(headers))
        if transaction is None:
            produce(self._world.topic, records, compression)
            return
        self._open_transaction = Transaction(self._world.topic, records)
        if transaction != "open":
            self.end_transaction(transaction)

    def produce_with_java(self, compression: str, *, lines: Sequence[str], repeat: str = "1") -> None:
        produce_with_java(self._world.topic, _repeated(lines, repeat), compression)

    def end_transaction(self, verb: str) -> None:
        assert self._open_transaction is not None, "no transaction is open"
        {"commit": self._open_transaction.commit, "abort": self._open_transaction.abort}[verb]()
        self._open_transaction = None

    def _encoder(self, name: str, side: str, framing: str) -> Encoder:
        if name in PLAIN_ENCODERS:
            return PLAIN_ENCODERS[name]
        schema, references = self._schemas[name]
        world = self._world
        return avro_encoder(
            AvroWriter(world.registry, world.topic.name, schema, side=side, framing=framing, references=references)
        )


def _record_of(lines: Sequence[str], name: str) -> object:
    fields = (line.split(maxsplit=1) for line in lines)
    described = []
    for names, avro_type in fields:
        field, *aliases = names.split("/")
        described.append({"name": field, "type": json.loads(avro_type)} | ({"aliases": aliases} if aliases else {}))
    return {"type": "record", "name": name, "fields": described}


def _repeated(lines: Sequence[str], times: str) -> list[str]:
    return [line.replace("<n>", str(number)) for number in range(int(times)) for line in lines]
