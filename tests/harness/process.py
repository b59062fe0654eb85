"""Servers that are fetched when a test first needs them."""

import os
import subprocess
from collections.abc import Callable, Mapping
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


def write_properties(path: Path, properties: Mapping[str, object]) -> Path:
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    return path


def with_jars(libs: Path, main_class: str, *arguments: object) -> list[str]:
    """A command. `main_class` may be a source file."""
    command = java_command(main_class, *map(str, arguments))
    command[command.index("-cp") + 1] = f"{libs}/*"
    return command


class ServerProcess:
    def __init__(self, command: list[str], log: Path) -> None:
        self._command = command
        self.log = log
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, is_ready: Callable[[], object]) -> None:
        with self.log.open("wb") as log:
            process = self._process = subprocess.Popen(self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def has_started() -> object:
            assert process.poll() is None, self.log.read_text()[-4000:]
            return is_ready()

        wait_until(has_started, f"a server to start (see {self.log})")

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()


class JavaServer(ServerProcess):
    def __init__(self, libs: Path, main_class: str, *arguments: object, log: Path) -> None:
        super().__init__(with_jars(libs, main_class, *arguments), log)
