"""Kafka Connect with one of Debezium's connectors."""

from tests.harness.ports import LOOPBACK, free_ports
from tests.harness.process import JavaServer, jars, write_properties
from tests.harness.waiting import wait_until

# Connect brings its own.
_PROVIDED = ("kafka-clients", "connect-", "slf4j-api")


class Connect(JavaServer):
    def __init__(self, folder, broker, source, prefix):
        self._offsets, self._source = folder / "offsets", source
        libs, own_settings = source.connector(folder)
        plugin = folder / "plugins" / libs
        plugin.mkdir(parents=True)
        for jar in jars(libs).glob("*.jar"):
            if not jar.name.startswith(_PROVIDED):
                (plugin / jar.name).symlink_to(jar)
        worker = {
            "bootstrap.servers": broker.address,
            "listeners": f"http://{LOOPBACK}:{free_ports(1)[0]}",
            "key.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
            "offset.storage.file.filename": self._offsets,
            # Seldom enough that a kill is followed by repeats.
            "offset.flush.interval.ms": 3000,
            "plugin.path": plugin.parent,
            "plugin.discovery": "service_load",
        }
        connector = {
            "name": prefix,
            **own_settings,
            "database.hostname": LOOPBACK,
            "database.port": source.port,
            "topic.prefix": prefix,
            "provide.transaction.metadata": "true",
            "skipped.operations": "none",
            "poll.interval.ms": 20,
            # Small, so that imports and kills fall inside transactions.
            "max.batch.size": 7,
            "topic.creation.default.partitions": 3,
            "topic.creation.default.replication.factor": 1,
            "topic.creation.groups": "ends",
            "topic.creation.ends.include": f"{prefix}(.transaction)?",
            "topic.creation.ends.partitions": 1,
        }
        files = [
            write_properties(folder / "worker.properties", worker),
            write_properties(folder / "connector.properties", connector),
        ]
        super().__init__(
            jars("connect"), "org.apache.kafka.connect.cli.ConnectStandalone", *files, log=folder / "connect.log"
        )

    def stored_offsets(self):
        return self._offsets.read_bytes() if self._offsets.exists() else b""

    def crash(self):
        """Without stored offsets from after the snapshot it would take another, and never send some deletes."""
        stored = b""

        def is_past_snapshot():
            nonlocal stored
            stored = self.stored_offsets()
            return self._source.offset_mark in stored

        wait_until(is_past_snapshot, "Connect to store its offsets")
        self.kill()
        # It rewrites the file in place.
        if not self._offsets.read_bytes():
            self._offsets.write_bytes(stored)

    def start_streaming(self):
        self.start(lambda: self._source.streaming_mark in self.log.read_bytes())
