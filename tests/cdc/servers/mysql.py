"""A MySQL server on loopback, with GTIDs."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.harness.paths import CACHE
from tests.harness.ports import LOOPBACK, free_ports
from tests.harness.process import run_script
from tests.harness.waiting import DEADLINE_SECONDS, wait_until


class MySql:
    # How `dump` writes, for DuckDB's `read_csv`.
    dump_options = r"delim = '\t', quote = '', nullstr = 'NULL'"

    def __init__(self):
        run_script("fetch-conda.sh", "mysql", "mysql-server=9.6", "mysql-client=9.6")
        self.programs = CACHE / "mysql" / "bin"
        [self.port] = free_ports(1)

    def _mysql(self, script, *options):
        command = [self.programs / "mysql", "--no-defaults", "-B", "-h", LOOPBACK, "-P", str(self.port), "-u", "root"]
        return subprocess.run(
            [*command, *options], input=script, capture_output=True, encoding="utf-8", timeout=DEADLINE_SECONDS
        )

    def run(self, script):
        done = self._mysql(script, "bank")
        assert done.returncode == 0, done.stderr
        return done.stdout

    def race(self, script):
        """Goes on after a statement that loses to another client's."""
        errors = self._mysql(script, "--force", "bank").stderr.splitlines()
        assert all("Deadlock" in error or "definition has changed" in error for error in errors), errors

    def tables(self):
        return self.run("SHOW TABLES").split()[1:]

    def dump(self, table):
        names = (line.split("\t")[0] for line in self.run(f"DESCRIBE {table}").splitlines()[1:])
        return self.run(f"SELECT * FROM {table}") or "\t".join(names) + "\n"

    def connector(self, folder):
        return "debezium-mysql", {
            "connector.class": "io.debezium.connector.mysql.MySqlConnector",
            "database.user": "root",
            "database.password": "",
            "database.server.id": 7,
            "database.include.list": "bank",
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": folder / "schema-history",
        }

    streaming_mark = b"Keepalive thread is running"
    # A stored offset has this once the snapshot is over.
    offset_mark = b'"event":'

    @contextmanager
    def running(self):
        with tempfile.TemporaryDirectory() as folder:
            command = [self.programs / "mysqld", "--no-defaults", f"--datadir={Path(folder) / 'data'}"]
            command += ["--user=root"] if os.geteuid() == 0 else []
            subprocess.run([*command, "--initialize-insecure"], check=True, capture_output=True)
            command += [
                f"--bind-address={LOOPBACK}",
                f"--port={self.port}",
                f"--socket={folder}/socket",
                "--mysqlx=OFF",
            ]
            command += ["--gtid-mode=ON", "--enforce-gtid-consistency", "--default-time-zone=+00:00", "--sync-binlog=0"]
            with subprocess.Popen([*command, "--performance-schema=OFF"], stderr=subprocess.DEVNULL) as server:
                try:
                    wait_until(lambda: self._mysql("CREATE DATABASE bank").returncode == 0, "MySQL to start")
                    yield self
                finally:
                    server.kill()
