"""A PostgreSQL server on loopback, with logical replication."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.harness.ports import LOOPBACK, free_ports
from tests.harness.waiting import DEADLINE_SECONDS, wait_until


class Postgres:
    def __init__(self):
        programs = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
        if not any(programs):
            raise FileNotFoundError("This suite needs PostgreSQL: apt-get install postgresql")
        self.programs = Path(next(filter(None, programs))).resolve().parent
        [self.port] = free_ports(1)

    def _psql(self, script):
        command = [self.programs / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-h", LOOPBACK, "-p", str(self.port)]
        return subprocess.run(
            [*command, "-U", "postgres"], input=script, capture_output=True, encoding="utf-8", timeout=DEADLINE_SECONDS
        )

    def run(self, script):
        done = self._psql(script)
        assert done.returncode == 0, done.stderr
        return done.stdout

    @contextmanager
    def running(self):
        # It refuses to run as root, and no other user can enter pytest's folders.
        user = "postgres" if os.geteuid() == 0 else None
        with tempfile.TemporaryDirectory() as data:
            if user:
                shutil.chown(data, user)
            options = {"user": user, "cwd": data, "stdout": subprocess.DEVNULL}
            initdb = [
                self.programs / "initdb",
                "-A",
                "trust",
                "-U",
                "postgres",
                "-E",
                "UTF8",
                "--no-locale",
                "-N",
                data,
            ]
            subprocess.run(initdb, check=True, **options)
            settings = ["-h", LOOPBACK, "-p", str(self.port), "-k", "", "-F", "--wal_level=logical", "--timezone=UTC"]
            settings.append("--log_min_messages=panic")
            with subprocess.Popen([self.programs / "postgres", "-D", data, *settings], **options) as server:
                try:
                    wait_until(lambda: self._psql("SELECT 1").returncode == 0, "PostgreSQL to start")
                    yield self
                finally:
                    server.terminate()
