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
    # How `dump` writes, for DuckDB's `read_csv`.
    dump_options = "delim = ','"
    streaming_mark = b"Processing messages"
    # A stored offset has this once the snapshot is over.
    offset_mark = b'"lsn_commit"'

    def __init__(self):
        programs = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
        if not any(programs):
            raise FileNotFoundError("This suite needs PostgreSQL: apt-get install postgresql")
        self.programs = Path(next(filter(None, programs))).resolve().parent
        [self.port] = free_ports(1)

    def _psql(self, script, *options):
        command = [self.programs / "psql", "-XqAt", *options, "-h", LOOPBACK, "-p", str(self.port)]
        return subprocess.run(
            [*command, "-U", "postgres"], input=script, capture_output=True, encoding="utf-8", timeout=DEADLINE_SECONDS
        )

    def run(self, script):
        done = self._psql(script, "-v", "ON_ERROR_STOP=1")
        assert done.returncode == 0, done.stderr
        return done.stdout

    def succeeds(self, script):
        return self._psql(script, "-v", "ON_ERROR_STOP=1").returncode == 0

    def race(self, script):
        """Goes on after a transaction that loses to another client's:."""
        errors = self._psql(script, "-v", "VERBOSITY=sqlstate").stderr.splitlines()
        assert all(error.endswith(("40001", "40P01", "23503", "23505", "25P02")) for error in errors), errors

    def tables(self):
        return self.run("SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'signal'").split()

    def dump(self, table):
        return self.run(f"COPY {table} TO STDOUT (FORMAT csv, HEADER)")

    def connector(self, _):
        return "debezium", {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.user": "postgres",
            "database.dbname": "postgres",
            "signal.data.collection": "public.signal",
            "incremental.snapshot.chunk.size": 7,
        }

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
                    wait_until(lambda: self.succeeds("SELECT 1"), "PostgreSQL to start")
                    yield self
                finally:
                    server.terminate()
