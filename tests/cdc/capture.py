"""A stream that a real connector wrote, sent to topics of a test's own."""

import json
from heapq import merge
from itertools import groupby, pairwise
from pathlib import Path
from uuid import uuid4

from tests.cdc.stream import import_changes
from tests.harness.producer import Record, produce

FOLDER = Path(__file__).parent / "captures"


def _bytes(text):
    return None if text is None else text.encode()


class Capture:
    def __init__(self, world, name, *, with_ddl=True):
        self._world, self._prefix = world, f"c{uuid4().hex[:8]}"
        self.records = self.read(name, with_ddl=with_ddl)
        self.final = {
            table.rpartition(".")[2]: rows
            for table, rows in json.loads((FOLDER / name / "final.json").read_text()).items()
        }
        self._topics = {
            # Without Kafka's retention, which would remove records as old as these.
            topic: world.new_topic(config={"retention.ms": "-1"}, name=self._prefix + topic)
            for topic in {record["topic"] for record in self.records}
        }
        self.properties = {
            "BOOTSTRAP_SERVERS": world.topic.broker.address,
            "TOPIC_PATTERN": f"{self._prefix}.*",
            "CDC_FORMAT": "debezium",
            "CREATE_TABLE": "true",
        }

    @staticmethod
    def read(name, *, with_ddl):
        """In the order of their timestamps, but never out of their topic's."""
        by_topic = {}
        for file in ["records.jsonl", *(["ddl-topic.jsonl"] if with_ddl else [])]:
            path = FOLDER / name / file
            for record in map(json.loads, path.read_text().splitlines() if path.exists() else []):
                by_topic.setdefault(record["topic"], []).append(record)
        return list(merge(*by_topic.values(), key=lambda record: record["timestamp"]))

    def send(self, records):
        for topic, own in groupby(records, lambda record: record["topic"]):
            produce(self._topics[topic], map(self._record, own))

    @staticmethod
    def _record(record):
        headers = [(name, value) for name, value in record["headers"] or []]
        return Record(_bytes(record["value"]), _bytes(record["key"]), 0, record["timestamp"], headers)

    def take(self, **more):
        return import_changes(self._world.stock_duckdb, "SCHEMA replica", self.properties | more)

    def replay(self, cuts, **more):
        """Imports after so many records, and at the end. Gives the last report."""
        for start, end in pairwise([0, *cuts, len(self.records)]):
            self.send(self.records[start:end])
            report = self.take(**more)
        return report
