"""Servers that are fetched only for the slow suites."""

import os
import subprocess
from pathlib import Path

from tests.harness.java import java_command
from tests.harness.paths import CACHE, REPOSITORY
from tests.harness.waiting import wait_until


def run_script(name: str, *arguments: str) -> None:
    environment = {**os.environ, "KAFKA_IMPORT_CACHE": str(CACHE)}
    subprocess.run([f"scripts/{name}", *arguments], cwd=REPOSITORY, env=environment, check=True)


def jars(name: str) -> Path:
    """The folder with what `tests/servers/NAME/pom.xml` lists."""
    run_script("fetch-jars.sh", name)
    return CACHE / f"{name}-libs"


def write_properties(path: Path, properties: dict) -> Path:
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    return path


class JavaServer:
    def __init__(self, libs: Path, main_class: str, *arguments: Path, log: Path):
        self._command = java_command(main_class, *map(str, arguments))
        self._command[self._command.index("-cp") + 1] = f"{libs}/*"
        self.log = log
        self._process = None

    def start(self, is_ready):
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def has_started():
            assert self._process.poll() is None, self.log.read_text()[-4000:]
            return is_ready()

        wait_until(has_started, f"a server to start (see {self.log})")

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
