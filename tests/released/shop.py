"""A small shop with one of everything that a user stores. To keep what a release writes, run with its build:

KAFKA_IMPORT_DIST=path/to/dist python -m tests.released.shop tests/released/version-1.tar.xz
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.harness.broker import Broker
from tests.harness.clients import Program, Row, parse_rows
from tests.harness.producer import Record, produce
from tests.harness.sql import OFFSET_COLUMNS, import_into
from tests.harness.topic import Topic

# Kafka rebuilds these, and they are large.
_LEFT_OUT = (".index", ".timeindex", "broker.log", "server.properties")


class Shop:
    def __init__(self, folder: Path, broker: Broker) -> None:
        self.folder, self.broker = folder, broker
        self.program = Program(folder / "shop.duckdb")
        self.program.environment["KAFKA_IMPORT_CONNECTIONS"] = str(folder / "connections.json")
        self.sales, self.changes = Topic(broker, "sales"), Topic(broker, "changes")
        self.audit = Topic(broker, "audit")

    def sell(self, *numbers: object) -> None:
        produce(self.sales, [Record(json.dumps({"n": n}).encode(), partition=at % 2) for at, n in enumerate(numbers)])

    def change(self, transaction: int, lsn: int, key: int, name: str) -> None:
        source, member = {"table": "pets", "ts_ms": 1000, "lsn": lsn}, {"id": f"{transaction}:{lsn}"}
        change = {"op": "u", "source": source, "transaction": member, "after": {"id": key, "name": name}}
        produce(self.changes, [Record(json.dumps(change).encode(), partition=1)])

    def end_transaction(self, transaction: int, lsn: int) -> None:
        counts = [{"data_collection": "pets", "event_count": 1}]
        end = {"status": "END", "id": f"{transaction}:{lsn}", "data_collections": counts}
        produce(self.changes, [Record(json.dumps(end).encode())])

    def audit_changes(self, *places: int) -> None:
        changes = (
            {"op": "u", "source": {"table": "pets", "ts_ms": 1000, "lsn": lsn}, "after": {"id": 1, "name": f"at {lsn}"}}
            for lsn in places
        )
        produce(self.audit, [Record(json.dumps(change).encode()) for change in changes])

    def keep_history(self) -> list[Row]:
        source = {"BOOTSTRAP_SERVERS": self.broker.address, "TOPIC_NAME": "audit", "CDC_FORMAT": "debezium"}
        how = {"CREATE_TABLE": "true", "KEY_COLUMNS": "id", "CDC_MODE": "history"}
        return self.program.run(import_into("history", {**source, **how}))

    def import_sales(self, table: str, **properties: object) -> list[Row]:
        return self.program.run(import_into(table, {**self._sales_source(), **properties}))

    def replicate(self) -> list[Row]:
        source = {"BOOTSTRAP_SERVERS": self.broker.address, "TOPIC_NAME": "changes", "CDC_FORMAT": "debezium"}
        how = {"CREATE_TABLE": "true", "KEY_COLUMNS": "id", "CONSISTENCY": "transaction"}
        return self.program.run(import_into("SCHEMA replica", {**source, **how}))

    def export(self) -> list[Row]:
        properties = [f"{name}={value}" for name, value in {**self._sales_source(), "COLUMNS": "n BIGINT"}.items()]
        return self.command("export", "lake", *properties)

    def command(self, *arguments: str) -> list[Row]:
        done = self.program.invoke(*arguments, "--format=json")
        assert done.returncode == 0, done.stderr
        return parse_rows(done.stdout)

    def _sales_source(self) -> dict[str, object]:
        return {"BOOTSTRAP_SERVERS": self.broker.address, "TOPIC_NAME": "sales", "CONNECTION_NAME": "lenient_json"}

    def fill(self) -> None:
        self.sales.create(2)
        self.changes.create(2)
        self.program.run(
            "CREATE CONNECTION lenient_json TO '' USER '' IDENTIFIED BY 'RECORD_VALUE_FORMAT=json;REJECT_LIMIT=5';"
            f"CREATE TABLE sales (n TINYINT, {OFFSET_COLUMNS}); CREATE TABLE final AS FROM sales;"
            "CREATE TABLE staging AS FROM sales; CREATE TABLE plain (n BIGINT); CREATE TABLE plain_new (n BIGINT);"
            "CREATE TABLE rewound (n BIGINT)"
        )
        self.sell(1, 2)
        self.import_sales("plain")
        self.sell(3, 1000)
        for table in ("sales", "plain_new", "rewound"):
            self.import_sales(table)
        self.import_sales("staging", TABLE_NAME="final")
        self.program.run(
            "INSERT INTO final FROM staging; TRUNCATE staging;"
            "PRAGMA kafka_reset(TABLE_NAME = 'rewound', START_AT = '0:1')"
        )
        self.export()
        self.change(7, 20, 1, "applied")
        self.end_transaction(7, 21)
        self.change(8, 30, 2, "held")
        self.replicate()
        self.audit.create()
        self.audit_changes(20, 30)
        self.keep_history()


def main(archive: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with Broker(folder / "broker") as broker:
            Shop(folder, broker).fill()
            broker.stop()
        with tarfile.open(archive, "w:xz") as files:
            files.add(folder, ".", filter=lambda file: None if file.name.endswith(_LEFT_OUT) else file)


if __name__ == "__main__":
    main(*sys.argv[1:])
