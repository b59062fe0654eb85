"""The two ways to run SQL: the kafka-import program, and stock DuckDB with the extension loaded."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import duckdb

from tests.harness import paths
from tests.harness.sql import identifier, literal
from tests.harness.waiting import DEADLINE_SECONDS

Row = dict[str, Any]
Stream = int | IO[bytes]

# DuckDB would otherwise go to the internet for an extension that a test names by mistake.
_OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "allow_unsigned_extensions": True}


class SqlError(Exception):
    def __init__(self, message: str, exit_code: int | None = None) -> None:
        # DuckDB quotes the failed statement, in which a test would find any property's name.
        super().__init__(re.sub(r"(?m)^LINE \d+:.*$", "", message))
        self.exit_code = exit_code


class Program:
    """Each call is one process, on the same database file."""

    def __init__(self, database: Path, dist: Path = paths.DIST) -> None:
        self.database = database
        self.executable = paths.program(dist)
        self.environment = dict(os.environ)
        # Of the last `run`.
        self.stderr = ""

    def invoke(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.executable, *arguments],
            env=self.environment,
            cwd=self.database.parent,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=DEADLINE_SECONDS,
        )

    def run(self, script: str | Path) -> list[Row]:
        """The rows of every statement of a text or a file. Fractions stay text, to keep their digits."""
        source = [script] if isinstance(script, Path) else ["-c", script]
        done = self.invoke("run", self.database, *source, "--format", "json")
        self.stderr = done.stderr
        if done.returncode != 0:
            raise SqlError(done.stderr, done.returncode)
        return parse_rows(done.stdout)

    @contextmanager
    def running(self, sql: str, stderr: Stream = subprocess.PIPE) -> Iterator[subprocess.Popen[str]]:
        with subprocess.Popen(
            [self.executable, "run", self.database, "-c", sql, "--format", "json"],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            encoding="utf-8",
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def contents(self) -> dict[str, object]:
        if not self.database.exists():
            return {}
        with duckdb.connect(self.database, read_only=True, config=_OFFLINE) as connection:
            return _contents(connection)


class StockDuckDB:
    """One connection of the `duckdb` package, which stays open from call to call."""

    def __init__(self, database: Path | str, dist: Path = paths.DIST) -> None:
        self.connection = duckdb.connect(database, config=_OFFLINE)
        self.connection.execute(f"LOAD {literal(paths.extension(dist))}; SET enable_progress_bar = false")

    def run(self, sql: str) -> list[Row]:
        """The rows of the last statement. An IMPORT or an EXPORT goes through `kafka_sql`."""
        if re.match("IMPORT |EXPORT (?!DATABASE)", sql) or ("(IMPORT " in sql and "PRAGMA" not in sql):
            sql = f"PRAGMA kafka_sql({literal(sql)})"
        try:
            result = self.connection.execute(sql)
            names = [column[0] for column in result.description]
            return [dict(zip(names, values, strict=True)) for values in result.fetchall()]
        except duckdb.Error as error:
            raise SqlError(str(error)) from error

    def contents(self) -> dict[str, object]:
        return _contents(self.connection)

    def close(self) -> None:
        self.connection.close()


def parse_rows(json_lines: str) -> list[Row]:
    return [json.loads(line, parse_float=str) for line in json_lines.split("\n") if line]


def _contents(connection: duckdb.DuckDBPyConnection) -> dict[str, object]:
    """A count and checksum for every table, bookkeeping included."""
    tables = connection.execute(
        "SELECT database_name, schema_name, table_name FROM duckdb_tables() WHERE NOT temporary"
    ).fetchall()
    names = [".".join(map(identifier, parts)) for parts in tables]
    return {name: connection.execute(f"SELECT count(*), sum(hash(_row)) FROM {name} _row").fetchall() for name in names}
