"""What the wheel holds of `make dist`."""

from pathlib import Path

_DIST = Path(__file__).resolve().parent / "_dist"
PROGRAM = _DIST / "bin" / "kafka-import"
EXTENSION = _DIST / "lib" / "kafka_import.duckdb_extension"


def duckdb_version() -> str:
    """The one release that the extension fits, from the sixth of the 32-byte fields in its 512-byte footer."""
    with EXTENSION.open("rb") as file:
        file.seek(-512 + 5 * 32, 2)
        return file.read(32).rstrip(b"\0").decode().removeprefix("v")
