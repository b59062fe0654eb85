"""Compares a table with what was acknowledged, and with what the Java consumer read."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import duckdb

from tests.chaos.producers import Entry, arrives_expired
from tests.harness.sql import OFFSET_COLUMNS


@dataclass(frozen=True)
class Target:
    table: str
    topic: str
    has_offsets: bool = True
    is_compacted: bool = False
    # Made by `CREATE_TABLE`, and mostly imported with `--until-caught-up`.
    is_created: bool = False
    # The statement that the import stands in, if any. `{}` is its place.
    statement: str = ""
    is_filtered: bool = False
    # Each row has a list of numbers.
    is_roll_up: bool = False
    expires: bool = False

    @property
    def creation(self) -> str:
        columns = "bucket BIGINT, numbers BIGINT[]" if self.is_roll_up else "n BIGINT, padding VARCHAR, ts TIMESTAMP"
        return f"CREATE TABLE {self.table} ({columns}, {OFFSET_COLUMNS if self.has_offsets else ''})"

    def keeps(self, entry: Entry) -> bool:
        is_left_out = (self.is_filtered and entry.n % 3 == 0) or (self.expires and arrives_expired(entry.n))
        return entry.topic == self.topic and not is_left_out


class Checker:
    def __init__(self, target: Target, acknowledged: Mapping[Entry, bytes], consumed: Sequence[Entry]) -> None:
        self.target = target
        keys = {entry.n: key for entry, key in acknowledged.items() if target.keeps(entry)}
        self._acknowledged = {entry.n: entry for entry in acknowledged if target.keeps(entry)}
        self._consumed = {entry.n: entry for entry in consumed if target.keeps(entry)}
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
        number = "unnest(numbers)" if self.target.is_roll_up else "n"
        rows = connection.execute(f"SELECT {number}, {place} FROM {self.target.table}").fetchall()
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
        loss, duplicate = f"DELETE FROM {table} WHERE n = {n}", f"INSERT INTO {table} FROM {table} WHERE n = {n}"
        if self.target.is_roll_up:
            loss = f"UPDATE {table} SET numbers = [each FOR each IN numbers IF each <> {n}] WHERE {n} IN numbers"
            duplicate = f"INSERT INTO {table} VALUES (-1, [{n}])"
        plants = {loss: ["acknowledged but lost", "read by Java but lost"], duplicate: ["repeated"]}
        overlooked = []
        for plant, findings in plants.items():
            connection.execute(f"BEGIN; {plant}")
            if self.differences(connection) != [f"{table}: 1 {what}: [{n}]" for what in findings]:
                overlooked.append(f"the checker overlooked: {plant}")
            connection.execute("ROLLBACK")
        return overlooked
