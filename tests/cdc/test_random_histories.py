"""Seeded histories, with duplicates and cut into imports at random points, against a model of the source."""

import os
from itertools import pairwise
from random import Random
from zlib import crc32

import pytest

from tests.cdc.source import COLUMNS, CREATE_TABLES, KEYS, Source
from tests.cdc.stream import Stream, replay, with_repeats
from tests.cdc.writers import WRITERS

SEED = int(os.environ.get("CHANGES_SEED", "0"))
WITH_TRANSACTIONS = ["debezium-avro", "dbvisit-sets-json", "goldengate-json", "goldengate-avro_op-wrapped-tx"]


class Trial:
    def __init__(self, world, name):
        self.writer = WRITERS[name](world)
        self.random = Random(SEED + crc32(name.encode()))
        self.source = Source(self.random.getrandbits(32), self.writer.abilities)
        self.stream = Stream(world, self.writer)
        messages = [each for operations in self.source.transactions for each in self.writer.transaction(operations)]
        self.sent = with_repeats(messages, self.random, self.writer.has_order)
        # So that the stream always ends in a replay.
        self.sent += replay(messages[-10:])

    def imports(self, **properties):
        """Yields each report."""
        cuts = [0, *sorted(self.random.sample(range(len(self.sent)), 3)), len(self.sent)]
        for start, end in pairwise(cuts):
            self.stream.send(self.sent[start:end])
            yield self.stream.take(MAX_RECORDS_PER_RUN=self.random.randint(1, 20), **properties)
            if self.random.random() < 0.5:
                yield self.stream.take(MAX_RECORDS_PER_RUN=self.random.randint(10, 60), **properties)
        # A before image at the end of its partition waits for one more import.
        for _ in range(2):
            yield self.stream.take(**properties)


def total(reports, column):
    return sum(row[column] for report in reports for row in report)


@pytest.mark.parametrize("name", WRITERS)
def test_the_replica_ends_equal_to_the_source_and_a_replay_changes_nothing(world, name):
    trial = Trial(world, name)
    world.stock_duckdb.run(CREATE_TABLES)

    reports = list(trial.imports())

    assert trial.stream.tables() == trial.source.states[-1]
    assert total(reports, "duplicates") > 0 or name.startswith(("canal", "ibm", "upsert"))
    world.stock_duckdb.run("PRAGMA kafka_reset(TABLE_NAME = 'vet.*', START_AT = 'earliest')")
    again = [trial.stream.take(MAX_RECORDS_PER_RUN=15)]
    assert total(again, "rows_imported") == 0 < total(again, "duplicates")
    assert trial.stream.tables() == trial.source.states[-1]


@pytest.mark.parametrize("name", WITH_TRANSACTIONS)
def test_every_import_leaves_the_tables_as_some_transaction_did(world, name):
    trial = Trial(world, name)
    world.stock_duckdb.run(CREATE_TABLES)
    states, reached = trial.source.states, [0]

    for _ in trial.imports(CONSISTENCY="transaction"):
        assert trial.stream.tables() in states[reached[-1] :]
        reached.append(states.index(trial.stream.tables(), reached[-1]))

    assert len(set(reached)) > 2
    assert states[reached[-1]] == states[-1]
    assert world.stock_duckdb.run("FROM _kafka.held") == []


@pytest.mark.parametrize("name", [*WITH_TRANSACTIONS, "baidu_dts"])
def test_a_history_has_each_change_once_numbered_in_the_order_of_the_source(world, name):
    trial = Trial(world, name)
    keys = "; ".join(f"{table}: {', '.join(names)}" for table, names in KEYS.items())
    consistency = "transaction" if name in WITH_TRANSACTIONS else "row"

    list(trial.imports(CDC_MODE="history", CONSISTENCY=consistency, CREATE_TABLE="true", KEY_COLUMNS=keys))

    expected = []
    for operation in (each for operations in trial.source.transactions for each in operations):
        is_split = operation.moves and name.startswith("debezium")
        for code, row in [("D", operation.before), ("I", operation.after)] if is_split else [(operation.code, None)]:
            expected.append(
                (operation.table, code, None if code == "T" else operation.key(row)[KEYS[operation.table][0]])
            )
    selects = (
        f"SELECT cdc_sequence, '{table}', upper(replace(cdc_operation, 'snapshot', 'i')[1]), {KEYS[table][0]}::INTEGER "
        f"FROM vet.{table}"
        for table in COLUMNS
    )
    rows = world.stock_duckdb.connection.sql(" UNION ALL ".join(selects) + " ORDER BY 1").fetchall()
    assert rows == [(number, *change) for number, change in enumerate(expected, 1)]
