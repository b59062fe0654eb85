"""Compares a table with what was acknowledged, and with what the Java consumer read."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import duckdb

from tests.chaos.producers import Entry


@dataclass(frozen=True)
class Target:
    table: str
    topic: str
    has_offsets: bool = True
    is_compacted: bool = False
    # Made by `CREATE_TABLE`, and mostly imported with `--until-caught-up`.
    is_created: bool = False


class Checker:
    def __init__(self, target: Target, acknowledged: Mapping[Entry, bytes], consumed: Sequence[Entry]) -> None:
        self.target = target
        keys = {entry.n: key for entry, key in acknowledged.items() if entry.topic == target.topic}
        self._acknowledged = {entry.n: entry for entry in acknowledged if entry.topic == target.topic}
        self._consumed = {entry.n: entry for entry in consumed if entry.topic == target.topic}
        newest = {(entry.partition, keys.get(n)): entry.offset for n, entry in self._consumed.items()}
        # Only a record that is gone from the log, with a later one of its key there, may have escaped the import.
        self.compacted_away = {
            n
            for n, entry in self._acknowledged.items()
            if target.is_compacted
            and n not in self._consumed
            and newest.get((entry.partition, keys[n]), -1) > entry.offset
        }

    def differences(self, connection: duckdb.DuckDBPyConnection) -> list[str]:
        place = "kafka_partition, kafka_offset" if self.target.has_offsets else "NULL, NULL"
        rows = connection.execute(f"SELECT n, {place} FROM {self.target.table}").fetchall()
        stored = Counter(n for n, _, _ in rows)
        found: dict[str, Collection[int]] = {
            "repeated": [n for n, times in stored.items() if times > 1],
            "acknowledged but lost": self._acknowledged.keys() - stored.keys() - self.compacted_away,
            "stored but aborted or never acknowledged": stored.keys() - self._acknowledged.keys(),
            "read by Java but lost": self._consumed.keys() - stored.keys(),
            "stored but not read by Java": stored.keys() - self._consumed.keys() - self.compacted_away,
            "stored with another offset": [
                n
                for n, partition, offset in rows
                if self.target.has_offsets
                and (entry := self._consumed.get(n))
                and (entry.partition, entry.offset) != (partition, offset)
            ],
        }
        return [
            f"{self.target.table}: {len(numbers)} {what}: {sorted(numbers)[:10]}"
            for what, numbers in found.items()
            if numbers
        ]

    def overlooked_plants(self, connection: duckdb.DuckDBPyConnection) -> list[str]:
        """Plants a loss, then a duplicate, in a table that is right. Each must be found, and is then undone."""
        table, n = self.target.table, sorted(self._consumed)[len(self._consumed) // 2]
        plants = {
            f"DELETE FROM {table} WHERE n = {n}": ["acknowledged but lost", "read by Java but lost"],
            f"INSERT INTO {table} FROM {table} WHERE n = {n}": ["repeated"],
        }
        overlooked = []
        for plant, findings in plants.items():
            connection.execute(f"BEGIN; {plant}")
            if self.differences(connection) != [f"{table}: 1 {what}: [{n}]" for what in findings]:
                overlooked.append(f"the checker overlooked: {plant}")
            connection.execute("ROLLBACK")
        return overlooked
