"""`kafka-import export`, and its folder as other people's readers see it."""

import json
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet  # type: ignore[import-untyped]
import pytest

from tests.harness.clients import Row, SqlError, parse_rows
from tests.harness.sql import literal
from tests.harness.world import World


class Lake:
    def __init__(self, world: World, **properties: object) -> None:
        self._world = world
        self.properties = properties
        self.folder = world.folder / "lake"
        self.bookkeeping = self.folder / "_kafka"

    def arguments(self, *options: str, **properties: object) -> list[str]:
        given = {**self._world.source(), **self.properties, **properties}
        return ["export", str(self.folder), "--format=json", *options, *(f"{n}={v}" for n, v in given.items())]

    def command(self, *options: str, **properties: object) -> list[str]:
        return [str(self._world.program.executable), *self.arguments(*options, **properties)]

    def export(self, *options: str, **properties: object) -> list[Row]:
        """The report."""
        done = self._world.program.invoke(*self.arguments(*options, **properties))
        if done.returncode != 0:
            raise SqlError(done.stderr, done.returncode)
        return parse_rows(done.stdout)

    def failure(self, *options: str, **properties: object) -> SqlError:
        """The error of an export that must fail, and leave the folder as it was."""
        before = self.contents()
        with pytest.raises(SqlError) as failed:
            self.export(*options, **properties)
        assert self.contents() == before, f"the folder changed, though the export said: {failed.value}"
        return failed.value

    @property
    def files(self) -> list[Path]:
        return sorted(self.folder.glob("**/*.parquet"))

    @property
    def manifest(self) -> Any:
        return json.loads((self.bookkeeping / "manifest.json").read_text())

    def contents(self) -> dict[Path, bytes]:
        return {file: file.read_bytes() for file in self.folder.rglob("*") if file.is_file() and file.name != "lock"}

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        """Without the extension. `lake` is the rows, and `rejected` the records that were set aside."""
        rows, rejected = literal(self.folder / "**/*.parquet"), literal(self.bookkeeping / "rejected/*")
        sources = (
            f"lake AS (FROM read_parquet({rows}, union_by_name = true)), rejected AS (FROM read_parquet({rejected}))"
        )
        with duckdb.connect() as connection:
            return connection.execute(f"SET enable_progress_bar = false; WITH {sources} {sql}").fetchall()

    def table(self) -> Any:
        return pyarrow.parquet.read_table(self.folder)

    def assert_numbers(self, expected: list[int]) -> None:
        """Column `n` holds just these, for both readers."""
        assert [n for (n,) in self.query("SELECT n FROM lake ORDER BY n")] == expected
        assert sorted(self.table()["n"].to_pylist()) == expected
