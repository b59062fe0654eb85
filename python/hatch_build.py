"""Builds the wheel around what `make` builds. KAFKA_IMPORT_PREBUILT names a dist folder to take instead."""

import os
import platform
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

_SHIPPED = (
    "bin/kafka-import",
    "lib/kafka_import.duckdb_extension",
    "lib/libduckdb.so",
    "LICENSE.duckdb",
    "LICENSE.third-party",
)


class Dependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        pins = Path(self.root, "scripts/duckdb-version.sh").read_text()
        [version] = re.findall(r"(?m)^duckdb_version=(\S+)$", pins)
        # DuckDB's client needs pytz to return a TIMESTAMPTZ.
        metadata["dependencies"] = [f"duckdb=={version}", "pyarrow>=18", "pytz"]


class NativeFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("kafka-import cannot be installed as editable: leave out -e")
        self._scratch = TemporaryDirectory()
        dist = Path(os.environ.get("KAFKA_IMPORT_PREBUILT") or self._build()).resolve()
        build_data["force_include"] |= {str(dist / file): f"kafka_import/_dist/{file}" for file in _SHIPPED}
        # No module is compiled against Python.
        build_data |= {"pure_python": False, "tag": f"py3-none-linux_{platform.machine()}"}

    def _build(self) -> str:
        subprocess.run(["make", "folder", f"DIST={self._scratch.name}"], cwd=self.root, check=True)
        return self._scratch.name
