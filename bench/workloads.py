"""The topics that are imported. To measure another, add a line here and one in `targets.py`."""

from dataclasses import dataclass, replace

from bench.datasets import ORDERS, READINGS, Dataset, invoices
from bench.formats import JSON_LINES, PARQUET, Avro, FileFormat, Json, MessageFormat, Protobuf, WideAvro


@dataclass(frozen=True)
class Workload:
    name: str
    dataset: Dataset
    messages: MessageFormat
    # DuckDB loads the same rows from such a file.
    baseline: FileFormat | None = None
    # The last of every so many records has a byte too many, and is rejected.
    bad_every: int | None = None
    # Through the broker's SASL_SSL listener.
    is_secured: bool = False
    fetch_client: str = "auto"

    @property
    def is_bad(self) -> str:
        """SQL for whether a row's record is bad."""
        return f"({self.dataset.fields[0].name} + 1) % {self.bad_every} = 0" if self.bad_every else "false"


WORKLOADS = (
    Workload("avro", ORDERS, Avro(), PARQUET),
    Workload("avro-1-partition", replace(ORDERS, partitions=1), Avro()),
    Workload("avro-200-partitions", replace(ORDERS, partitions=200), Avro()),
    Workload("avro-rejects", ORDERS, Avro(), bad_every=100),
    Workload("avro-sasl-ssl", ORDERS, Avro(), is_secured=True),
    Workload("avro-librdkafka", ORDERS, Avro(), fetch_client="librdkafka"),
    Workload("protobuf", ORDERS, Protobuf()),
    Workload("json", ORDERS, Json(), JSON_LINES),
    Workload("nested-2kB", invoices(300_000, lines=25), Avro(), PARQUET),
    Workload("300-columns", READINGS, WideAvro(), PARQUET),
    Workload("size-2kB", invoices(40_000, lines=25), Avro(), PARQUET),
    Workload("size-20kB", invoices(40_000, lines=250), Avro(), PARQUET),
)
