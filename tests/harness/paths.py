"""Where the build and the downloads are."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
DIST = Path(os.environ.get("KAFKA_IMPORT_DIST") or REPOSITORY / "dist").resolve()
CACHE = Path(
    os.environ.get("KAFKA_IMPORT_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kafka-import"
).resolve()
KAFKA_LIBS = CACHE / "kafka-libs"
JDBC_LIBS = CACHE / "jdbc-libs"
SPARK_LIBS = CACHE / "spark-libs"


def program(dist: Path = DIST) -> Path:
    return _built(dist / "bin" / "kafka-import")


def extension(dist: Path = DIST) -> Path:
    return _built(dist / "lib" / "kafka_import.duckdb_extension")


def _built(path: Path) -> Path:
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run `make dist`, or set KAFKA_IMPORT_DIST")
    return path
