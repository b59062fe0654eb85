"""`kafka-import serve`, and its readers."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg

from tests.harness.ports import LOOPBACK
from tests.harness.scheduler import Scheduler
from tests.harness.waiting import DEADLINE_SECONDS, wait_until

PASSWORD = "hunter2"


class Server(Scheduler):
    @contextmanager
    def running(self, *options: str | Path) -> Iterator[subprocess.Popen[bytes]]:
        self.program.environment["KAFKA_IMPORT_SQL_PASSWORD"] = PASSWORD
        if not self._jobs:
            self.add("idle", "SELECT 1", every="1h")
        arguments = ["serve", self.program.database, self.jobs_file, *([] if "--sql" in options else ["--sql", "0"])]
        with self._started("scheduled: ", *map(str, [*arguments, *options])) as process:
            yield process

    @property
    def sql_port(self) -> int:
        return int(re.findall(r"postgresql://[\d.]+:(\d+)", self.log)[0])

    @property
    def url(self) -> str:
        return f"postgresql://anyone:{PASSWORD}@{LOOPBACK}:{self.sql_port}/anything"

    def reader(self, **options: Any) -> psycopg.Connection[Any]:
        return psycopg.connect(self.url, **{"autocommit": True, **options})

    def query(self, sql: str) -> list[Any]:
        with self.reader() as reader:
            return reader.execute(sql).fetchall()

    def await_rows(self, sql: str, expected: list[Any]) -> None:
        """A table that is not there yet is waited for too."""

        def has_come() -> bool:
            try:
                return reader.execute(sql).fetchall() == expected
            except psycopg.errors.UndefinedTable:
                return False

        with self.reader() as reader:
            wait_until(has_come, f"{sql} to give {expected} (see {self._log})")

    def psql(self, *commands: str) -> subprocess.CompletedProcess[str]:
        arguments = [argument for command in commands for argument in ("--command", command)]
        return subprocess.run(
            ["psql", "--no-psqlrc", "--no-align", "--set=ON_ERROR_STOP=1", self.url, *arguments],
            capture_output=True,
            text=True,
            timeout=DEADLINE_SECONDS,
        )
