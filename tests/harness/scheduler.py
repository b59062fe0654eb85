"""`kafka-import schedule` and the commands that watch it."""

import json
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from tests.harness.clients import Program, Row, parse_rows
from tests.harness.ports import LOOPBACK
from tests.harness.waiting import DEADLINE_SECONDS, wait_until


def toml_value(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml_value(each)}" for key, each in value.items()) + "}"
    return json.dumps(value)


class Scheduler:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.folder = program.database.parent
        self.jobs_file = self.folder / "jobs.toml"
        self.status_file = Path(f"{program.database}.status.json")
        self._log = self.folder / "scheduler.log"
        self._jobs = 0

    def add(self, name: str, sql: str, **settings: object) -> Path:
        """Returns the job's script."""
        self._jobs += 1
        script = self.folder / f"job-{self._jobs}.sql"
        script.write_text(sql)
        timing = {} if "cron" in settings or "follow" in settings else {"every": "200ms"}
        pairs = {"name": name, "script": script.name, **timing, **settings}
        with self.jobs_file.open("a") as file:
            file.write("[[job]]\n" + "".join(f"{key} = {toml_value(value)}\n" for key, value in pairs.items()))
        return script

    @contextmanager
    def running(self, *options: str) -> Iterator[subprocess.Popen[bytes]]:
        with self._started("scheduled: ", "schedule", self.program.database, self.jobs_file, *options) as process:
            yield process

    @contextmanager
    def serving_status(self, *options: str) -> Iterator[None]:
        with self._started("listening on", "status", self.program.database, "--listen", "0", *options):
            yield

    @property
    def log(self) -> str:
        return self._log.read_text()

    @property
    def port(self) -> int:
        return int(re.findall(rf"listening on http://{LOOPBACK}:(\d+)", self.log)[0])

    def request(self, path: str, method: str = "GET", **headers: str) -> tuple[int, str]:
        connection = HTTPConnection(LOOPBACK, self.port, timeout=DEADLINE_SECONDS)
        try:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def status(self, *options: str) -> dict[str, Row]:
        """By name."""
        done = self.program.invoke("status", self.program.database, "--format", "json", *options)
        assert done.returncode == 0, done.stderr
        return {row["name"]: row for row in parse_rows(done.stdout)}

    def job(self, name: str) -> dict[str, Any]:
        """From the status file, which is cheaper to poll than the command."""
        jobs: list[dict[str, Any]] = json.loads(self.status_file.read_text())["jobs"]
        return next(job for job in jobs if job["name"] == name)

    def await_runs(self, name: str, more: int = 1) -> None:
        """Until that many runs have started and ended."""
        job = self.job(name)
        wanted = job["runs"] + job["running"] + more
        wait_until(lambda: self.job(name)["runs"] >= wanted, f"job {name} to run (see {self._log})")

    def await_first_runs(self, *names: str) -> None:
        wait_until(lambda: all(self.job(name)["runs"] for name in names), f"{names} to run (see {self._log})")

    @contextmanager
    def _started(self, sign: str, *arguments: str | Path) -> Iterator[subprocess.Popen[bytes]]:
        # Python ignores SIGXFSZ. With that inherited, a write past a limit fails as one to a full disk does.
        command = [self.program.executable, *arguments]
        with (
            self._log.open("wb") as log,
            subprocess.Popen(
                command, env=self.program.environment, stdout=subprocess.DEVNULL, stderr=log, restore_signals=False
            ) as process,
        ):
            try:
                wait_until(lambda: sign in self.log or process.poll() is not None, "the program to start")
                assert process.poll() is None, self.log
                yield process
            finally:
                process.terminate()
                try:
                    process.wait(DEADLINE_SECONDS)
                finally:
                    process.kill()
