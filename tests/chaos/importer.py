"""Starts imports, and judges how each one ends."""

import signal
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tests.chaos.checker import Target
from tests.harness import paths
from tests.harness.sql import import_into
from tests.harness.waiting import DEADLINE_SECONDS

_ENDINGS = {0: "succeeded", 75: "asked for a retry", -signal.SIGKILL: "killed"}


class Importer:
    def __init__(self, database: Path, servers: str, registry_url: str, fetch_client: str) -> None:
        self.database = database
        self.endings: Counter[str] = Counter()
        # No fault may raise a false alarm, such as a loss, or an error that tells a scheduler to give up.
        self.wrong_errors: list[str] = []
        self._source = {"BOOTSTRAP_SERVERS": servers, "SCHEMA_REGISTRY_URL": registry_url, "FETCH_CLIENT": fetch_client}

    def statement(self, target: Target, stall_timeout_ms: int = 3000) -> str:
        own = {"TOPIC_NAME": target.topic, "STALL_TIMEOUT_MS": stall_timeout_ms}
        own.update({"CREATE_TABLE": "true"} if target.is_created else {})
        own.update({"RETENTION": "7 days", "RETENTION_COLUMN": "ts"} if target.expires else {})
        if target.statement:
            columns = "(n BIGINT, padding VARCHAR, ts TIMESTAMP)"
            return target.statement.format(import_into(columns, {**self._source, **own}))
        return import_into(target.table, {**self._source, **own})

    @contextmanager
    def running(
        self, script: str, options: Sequence[str] = (), file_size_limit: int | None = None
    ) -> Iterator[subprocess.Popen[str]]:
        """Waits for the process at the end of the block."""
        limit = [] if file_size_limit is None else ["prlimit", f"--fsize={file_size_limit}"]
        command = [*limit, str(paths.program()), "run", str(self.database), "-c", script, "--format", "json", *options]
        # Python ignores SIGXFSZ. With that inherited, a write past the limit fails as one to a full disk does.
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, restore_signals=False
        ) as process:
            try:
                yield process
                _, errors = process.communicate(timeout=DEADLINE_SECONDS)
            finally:
                process.kill()
        if process.returncode in _ENDINGS:
            self.endings[_ENDINGS[process.returncode]] += 1
        elif limit and process.returncode == 1 and "File too large" in errors:
            self.endings["reported the full disk"] += 1
        else:
            self.wrong_errors.append(f"exit {process.returncode}: {errors}")

    def succeeds(self, script: str) -> bool:
        with self.running(script) as process:
            pass
        return process.returncode == 0
