"""Kafka topics as DuckDB tables and as Arrow batches, through the kafka_import extension."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike, fspath
from typing import TYPE_CHECKING

from kafka_import import _files
from kafka_import._properties import Value, named_arguments

# Imported on first use, so that the `kafka-import` command does not wait for them.
if TYPE_CHECKING:
    import duckdb
    import pyarrow  # type: ignore[import-untyped]

__all__ = ["connect", "read"]

_BATCH_ROWS = 65_536


def connect(
    path: str | PathLike[str] = ":memory:",
    *,
    read_only: bool = False,
    config: Mapping[str, str | bool | int | float] | None = None,
) -> duckdb.DuckDBPyConnection:
    """Opens a DuckDB database, as `duckdb.connect` does, with the extension loaded."""
    import duckdb

    needed = _files.duckdb_version()
    if duckdb.__version__ != needed:
        raise ImportError(
            f"kafka_import works only with DuckDB {needed}, and {duckdb.__version__} is installed: "
            f"pip install duckdb=={needed}"
        )
    # Only DuckDB's makers can sign an extension.
    connection = duckdb.connect(fspath(path), read_only, {**(config or {}), "allow_unsigned_extensions": True})
    try:
        connection.load_extension(str(_files.EXTENSION))
    except BaseException:
        connection.close()
        raise
    return connection


def read(**properties: Value | None) -> pyarrow.RecordBatchReader:
    """Streams a topic up to its present end, in no fixed order. It takes the properties of `kafka_import()`."""
    arguments, values = named_arguments(properties)
    connection = connect()
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    # The reader keeps the connection open.
    return connection.sql(f"FROM kafka_import({arguments})", params=values).to_arrow_reader(_BATCH_ROWS)
