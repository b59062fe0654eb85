"""`kafka-import export` to an Iceberg table, and that table as pyiceberg and Java see it."""

import json
import struct
import uuid
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import pyarrow.fs  # type: ignore[import-untyped]
import pyarrow.parquet  # type: ignore[import-untyped]
import pytest
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import StaticTable, Table

from tests.harness.clients import Row, SqlError, parse_rows
from tests.harness.iceberg.servers import ACCESS_KEY, BUCKET, SECRET_KEY, Catalog, Java, Minio
from tests.harness.world import World

_MICROSECOND = timedelta(microseconds=1)


def plain(value: object) -> Any:
    """A form in which JSON carries every value exactly."""
    match value:
        case dict():
            return {name: plain(member) for name, member in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case bytes():
            return value.hex()
        case Decimal():
            return f"{value:f}"
        case float():
            return f"bits {struct.unpack('q', struct.pack('d', value))[0]}"
        case datetime():
            epoch = datetime(1970, 1, 1, tzinfo=UTC if value.tzinfo else None)
            return f"{'instant' if value.tzinfo else 'local'} {(value - epoch) // _MICROSECOND}"
        case time():
            return f"time {(datetime.combine(date.min, value) - datetime.min) // _MICROSECOND}"
        case date() | uuid.UUID():
            return str(value)
    return value


class IcebergLake:
    """In a folder; with `minio`, in a bucket; with `catalog` too, in that."""

    def __init__(
        self, world: World, engine: Java | None, minio: Minio | None = None, catalog: Catalog | None = None
    ) -> None:
        self._world, self._engine, self.minio, self.catalog = world, engine, minio, catalog
        self.properties: dict[str, object] = {"RECORD_VALUE_FORMAT": "json"}
        self.catalog_url = catalog.url if catalog else None
        self._store = minio.properties if minio else {}
        self.disk = minio.files if minio else pyarrow.fs.LocalFileSystem()
        unique = f"t{uuid.uuid4().hex[:8]}"
        self.name = f"{unique}.sales" if catalog else f"s3://{BUCKET}/{unique}" if minio else str(world.folder / "lake")
        self.location = f"s3://{BUCKET}/warehouse/{unique}/sales" if catalog else self.name
        self.root = self.location.removeprefix("s3://")
        if minio:
            keys = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
            world.program.environment.update(keys, AWS_ENDPOINT_URL=minio.url)

    @property
    def option(self) -> str:
        return f"--catalog={self.catalog_url}" if self.catalog else "--table-format=iceberg"

    def arguments(self, *options: str, **properties: object) -> list[str]:
        given = {**self._world.source(), **self.properties, **properties}
        return ["export", self.name, self.option, "--format=json", *options, *(f"{n}={v}" for n, v in given.items())]

    def export(self, *options: str, **properties: object) -> list[Row]:
        """The report. It fails at any notice, such as that of upkeep that went wrong."""
        done = self._world.program.invoke(*self.arguments(*options, **properties))
        if done.returncode != 0 or done.stderr:
            raise SqlError(done.stderr, done.returncode)
        return parse_rows(done.stdout)

    def failure(self, *options: str, **properties: object) -> str:
        """The error of an export that must fail, and leave no file of its own."""
        before = self.files("data") | self.files("_kafka/staging")
        with pytest.raises(SqlError) as failed:
            self.export(*options, **properties)
        assert failed.value.exit_code != 0
        assert self.files("data") | self.files("_kafka/staging") == before, failed.value
        return str(failed.value)

    def files(self, folder: str = "") -> set[str]:
        """Relative to the table."""
        found = pyarrow.fs.FileSelector(f"{self.root}/{folder}".rstrip("/"), allow_not_found=True, recursive=True)
        return {file.path.removeprefix(f"{self.root}/") for file in self.disk.get_file_info(found) if file.is_file}

    def read_file(self, name: str) -> bytes:
        with self.disk.open_input_stream(f"{self.root}/{name}") as file:
            return bytes(file.read())

    def write_file(self, name: str, content: bytes) -> None:
        if not self.minio:
            self.disk.create_dir(f"{self.root}/{name}".rpartition("/")[0])
        with self.disk.open_output_stream(f"{self.root}/{name}") as file:
            file.write(content)

    def rest(self) -> RestCatalog:
        assert self.catalog
        return RestCatalog("tests", uri=self.catalog.url, **self._store)

    def table(self) -> Table:
        return (
            self.rest().load_table(self.name) if self.catalog else StaticTable.from_metadata(self.location, self._store)
        )

    def set_properties(self, properties: Mapping[str, object]) -> None:
        """pyiceberg cannot commit to a table without a catalog, so that one gets its next version by hand."""
        texts = {name: str(value) for name, value in properties.items()}
        if self.catalog:
            self.table().transaction().set_properties(texts).commit_transaction()
            return
        version = int(self.read_file("metadata/version-hint.text"))
        metadata = json.loads(self.read_file(f"metadata/v{version}.metadata.json"))
        metadata["properties"].update(texts)
        self.write_file(f"metadata/v{version + 1}.metadata.json", json.dumps(metadata).encode())
        self.write_file("metadata/version-hint.text", b"%d" % (version + 1))

    def java(self, action: str, **details: object) -> Any:
        """It only reads a bucket's table that has no catalog."""
        assert self._engine
        catalog = {"uri": self.catalog.url, **self._store} if self.catalog else None
        table = self.table().metadata_location if self.minio and not catalog else self.name
        return self._engine.ask(do=action, table=table, catalog=catalog, store=self._store, **details)

    def rows(self) -> list[Row]:
        """In the order of their records, without the `kafka_*` columns. Both readers must agree on them."""
        by_pyiceberg, by_java = plain(self.table().scan().to_arrow().to_pylist()), self.java("read")
        for row in by_java:
            # It adds this where there are delete files.
            row.pop("_pos", None)
        for rows in by_pyiceberg, by_java:
            rows.sort(key=lambda row: (row.get("kafka_partition"), row.get("kafka_offset"), str(row)))
        assert len(by_pyiceberg) == len(by_java)
        for one, other in zip(by_pyiceberg, by_java, strict=True):
            assert one == other, {name: (one[name], other[name]) for name in one if one[name] != other[name]}
        return [{name: value for name, value in row.items() if not name.startswith("kafka_")} for row in by_java]

    def numbers(self) -> list[int]:
        return sorted(row["n"] for row in self.rows())

    def rejected(self) -> list[Row]:
        files = [f"{self.root}/{name}" for name in self.files("_kafka/rejected")]
        return [row for file in files for row in pyarrow.parquet.read_table(file, filesystem=self.disk).to_pylist()]

    def needed_files(self, with_deleted: bool = False) -> set[str]:
        """The lists, manifests and data of all snapshots. A manifest also names what its snapshot deleted."""
        table = self.table()
        manifests = {
            each.manifest_path: each for snapshot in table.snapshots() for each in snapshot.manifests(table.io)
        }
        data = {
            entry.data_file.file_path
            for each in manifests.values()
            for entry in each.fetch_manifest_entry(table.io, not with_deleted)
        }
        lists = {snapshot.manifest_list for snapshot in table.snapshots()}
        return {file.partition(f"{self.root}/")[2] for file in lists | set(manifests) | data}
