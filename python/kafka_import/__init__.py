"""Kafka topics as DuckDB tables and as Arrow batches, through the kafka_import extension."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike, environ, fspath
from typing import TYPE_CHECKING

from kafka_import import _files, _scripts
from kafka_import._properties import Value, as_texts, named_arguments
from kafka_import._scripts import Report

# Imported on first use, so that the `kafka-import` command does not wait for them.
if TYPE_CHECKING:
    import duckdb
    import pyarrow  # type: ignore[import-untyped]

__all__ = ["connect", "define_connection", "load", "read", "run"]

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


def load(connection: duckdb.DuckDBPyConnection, table: str, /, **properties: Value | None) -> Report:
    """Imports the records that a table lacks, and returns the report. `'shop.*'` stands for a whole schema."""
    [step] = _scripts.ask(connection, "load", table=table, properties=list(as_texts(properties).items()))
    return _scripts.run_step(connection, step)


def run(connection: duckdb.DuckDBPyConnection, script: str, /, **parameters: Value | None) -> Report:
    """Runs a script as `kafka-import run` does, with `parameters` for `--set`. Returns its imports' reports as one."""
    steps = _scripts.ask(connection, "run", script=script, parameters=list(as_texts(parameters).items()))
    return _scripts.run_script(connection, script, steps)


def define_connection(name: str, /, **properties: Value | None) -> None:
    """Defines a connection for this process and its children. Nothing is written to a file."""
    pairs = {key.upper(): value for key, value in as_texts(properties).items()}
    separator = pairs.pop("CONNECTION_SEPARATOR", ";")
    if not name.isidentifier() or not pairs:
        raise ValueError("a connection needs a name of letters, digits and underscores, and a property")
    for key, value in pairs.items():
        if separator in value:
            raise ValueError(f"{key} holds the separator: give this call and the imports another CONNECTION_SEPARATOR")
    environ[f"KAFKA_IMPORT_CONNECTION_{name.upper()}"] = separator.join(map("=".join, pairs.items()))
