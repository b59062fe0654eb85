"""A real database, Debezium in Kafka Connect, and a replica."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random
from threading import Event
from uuid import uuid4

from tests.cdc.servers.connect import Connect
from tests.cdc.stream import import_changes
from tests.harness.waiting import wait_until


class Pipeline:
    def __init__(self, world, broker, source):
        self.prefix = f"db{uuid4().hex[:8]}"
        self.source, self.broker, self.connect = source, broker, Connect(world.folder, broker, source, self.prefix)
        self.duckdb, self._folder = world.stock_duckdb, world.folder
        self.reports = []
        self._properties = {
            "BOOTSTRAP_SERVERS": broker.address,
            "TOPIC_PATTERN": rf"{self.prefix}(\..*)?",
            "CDC_FORMAT": "debezium",
            "CREATE_TABLE": "true",
            "EXCLUDE_TABLES": "signal",
        }

    def _has_topics(self):
        return any(name.startswith(self.prefix) for name in self.broker.admin.list_topics(timeout=5).topics)

    def take(self, schema="bank", **more):
        """The schema `bank` gets whole transactions, and any other what has been read."""
        wait_until(self._has_topics, "Connect to make its topics")
        consistency = {"CONSISTENCY": "transaction"} if schema == "bank" else {}
        self.reports += import_changes(self.duckdb, f"SCHEMA {schema}", self._properties | consistency | more)

    def _replicas(self, schema):
        columns = "list((column_name, data_type) ORDER BY column_index)"
        query = f"SELECT table_name, {columns} FROM duckdb_columns() WHERE schema_name = '{schema}' GROUP BY 1"
        return {table: dict(columns) for table, columns in self.duckdb.connection.sql(query).fetchall()}

    def differences(self, schema):
        """By table, the rows that only one side has. DuckDB casts the source's own text."""
        replicas, found = self._replicas(schema), {}
        for table in self.source.tables():
            file, columns = self._folder / f"{table}.csv", replicas.pop(table, {})
            file.write_text(self.source.dump(table))
            names = file.read_text().partition("\n")[0].replace("\t", ",").split(",")
            if set(names) != set(columns):
                found[table] = [names, columns]
                continue
            types = {name: columns[name] for name in names}
            theirs = f"FROM read_csv('{file}', header = true, {self.source.dump_options}, columns = {types})"
            ours = f"SELECT {', '.join(names)} FROM {schema}.{table}"
            query = f"({theirs} EXCEPT ALL {ours}) UNION ALL ({ours} EXCEPT ALL {theirs}) LIMIT 4"
            found[table] = self.duckdb.connection.sql(query).fetchall()
        return {table: rows for table, rows in (found | replicas).items() if rows}

    def catch_up(self, schema="bank", check=lambda: None):
        def is_equal():
            self.take(schema)
            check()
            return not self.differences(schema)

        try:
            wait_until(is_equal, "the replica to equal its source")
        except TimeoutError as error:
            error.add_note(f"{self.reports[-6:]}\n{self.differences(schema)}")
            raise

    def total(self, column):
        return sum(row[column] for row in self.reports)

    def notes(self, text):
        return [row["note"] for row in self.reports if text in (row["note"] or "")]

    @contextmanager
    def clients(self, seed, *scripts):
        """Each of `scripts` makes the work of one client, from a source of random numbers."""
        stop = Event()

        def work(script, random):
            while not stop.wait(0.2):
                self.source.race(script(random))

        with ThreadPoolExecutor(len(scripts)) as pool:
            working = [pool.submit(work, script, Random(seed + number)) for number, script in enumerate(scripts, 1)]
            try:
                yield
            finally:
                stop.set()
            for client in working:
                client.result()
