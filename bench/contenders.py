"""A workload's import, its scan alone, and DuckDB's load of the same rows from a file."""

import tempfile
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import duckdb

from bench import generate
from bench.formats import PARQUET
from bench.race import Contender
from bench.workloads import Workload
from tests.harness import paths
from tests.harness.measure import Usage, measure
from tests.harness.registry import Registry
from tests.harness.secured.sasl_ssl import SaslSslBroker
from tests.harness.sql import arguments, import_into
from tests.harness.topic import Topic


@dataclass(frozen=True)
class Course:
    """A workload whose topic is ready."""

    workload: Workload
    topic: Topic
    registry: Registry
    # For files and scratch space. The system's temporary folder may be in memory.
    folder: Path

    @property
    def properties(self) -> dict[str, str]:
        workload = self.workload
        brokers = {"BOOTSTRAP_SERVERS": self.topic.broker.address}
        return {
            **({"CONNECTION_NAME": SaslSslBroker.CONNECTION_NAME} if workload.is_secured else brokers),
            **({"REJECT_LIMIT": "unlimited"} if workload.bad_every else {}),
            "SCHEMA_REGISTRY_URL": self.registry.url,
            "TOPIC_NAME": self.topic.name,
            "RECORD_VALUE_FORMAT": workload.messages.name,
            "FETCH_CLIENT": workload.fetch_client,
            "CONSUME_ALL_OFFSETS": "true",
        }

    @cached_property
    def expected(self) -> tuple[int, int]:
        """The count and checksum of the rows, straight from their definition."""
        dataset = self.workload.dataset
        with generate.connect() as connection:
            rows = f"SELECT *, {dataset.position} FROM ({dataset.rows}) WHERE NOT {self.workload.is_bad}"
            typed = "kafka_partition::INTEGER AS kafka_partition"
            return _checksum(connection, f"(SELECT * REPLACE ({typed}) FROM ({rows}))")

    def check(self, connection: duckdb.DuckDBPyConnection, rows: str) -> None:
        if (found := _checksum(connection, rows)) != self.expected:
            raise RuntimeError(f"{self.workload.name}: (count, checksum) is {found}, and not {self.expected}")

    def contender(self, suffix: str, run: partial[Usage], records: int | None = None) -> Contender:
        name = f"{self.workload.name}/{suffix}" if suffix else self.workload.name
        return Contender(name, records or self.workload.dataset.records, run)


def imports_and_loads(course: Course) -> list[Contender]:
    dataset, baseline = course.workload.dataset, course.workload.baseline
    statements = {"": import_into(dataset.name, course.properties)}
    if baseline:
        rows = baseline.reader(dataset, generate.local_file(dataset, baseline, course.folder))
        statements["file"] = (
            f"SET preserve_insertion_order = false; INSERT INTO {dataset.name} SELECT *, {dataset.position} FROM {rows}"
        )
    return [course.contender(suffix, partial(fill, course, sql)) for suffix, sql in statements.items()]


def made_table(course: Course) -> list[Contender]:
    """The import makes the table, and so watches for new fields and for values that need a wider type."""
    statement = import_into("made", {**course.properties, "CREATE_TABLE": "true"})
    return [course.contender("create-table", partial(fill, course, statement, "made"))]


def filtered_insert(course: Course) -> list[Contender]:
    """The filter reads two columns and lets every row pass, so that as many are written as by the plain import."""
    name = course.workload.dataset.name
    records = import_into(f"(LIKE {name})", course.properties)
    statement = f"INSERT INTO {name} FROM ({records}) WHERE quantity > 0 AND currency <> 'XTS'"
    return [course.contender("filtered-insert", partial(fill, course, statement))]


def scans(course: Course) -> list[Contender]:
    """Every column is decoded, and nothing is stored."""
    dataset = course.workload.dataset
    topic = f"kafka_import({arguments(course.properties)})"
    file = PARQUET.reader(dataset, generate.local_file(dataset, PARQUET, course.folder))

    def scan(rows: str, threads: int) -> partial[Usage]:
        # Unlike a count, the last value of a column cannot come from a file's statistics.
        read = f"SELECT count(*) AS records, last(COLUMNS(*)) FROM {rows}"
        check = f"SELECT if(records = {dataset.records}, 0, error('a wrong count')), * FROM ({read})"
        return partial(measure, [str(paths.program()), "run", ":memory:", "-c", f"SET threads = {threads}; {check}"])

    return [
        course.contender("scan-1-thread", scan(topic, 1)),
        course.contender("scan-2-threads", scan(topic, 2)),
        course.contender("scan-file", scan(f"(SELECT *, {dataset.position} FROM {file})", 2)),
    ]


def fill(course: Course, statement: str, other_table: str | None = None) -> Usage:
    dataset = course.workload.dataset
    with tempfile.TemporaryDirectory(dir=course.folder) as scratch:
        database = Path(scratch) / "bench.duckdb"
        script = f"{dataset.create_table}; {statement}; CHECKPOINT"
        usage = measure([str(paths.program()), "run", str(database), "-c", script])
        with duckdb.connect(database) as connection:
            connection.execute("SET enable_progress_bar = false")
            if other_table:
                connection.execute(f"INSERT INTO {dataset.name} BY NAME FROM {other_table}")
            course.check(connection, dataset.name)
    return usage


def _checksum(connection: duckdb.DuckDBPyConnection, rows: str) -> tuple[int, int]:
    [(count, checksum)] = connection.execute(f"SELECT count(*), sum(hash(each)) FROM {rows} AS each").fetchall()
    return count, checksum
