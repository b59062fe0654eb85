"""What is measured, and the targets. To measure more, add a line here."""

from dataclasses import dataclass

from bench.datasets import ORDERS, READINGS, Dataset, invoices
from bench.formats import JSON_LINES, PARQUET, Avro, FileFormat, Json, MessageFormat, Protobuf, WideAvro


@dataclass(frozen=True)
class Workload:
    name: str
    dataset: Dataset
    messages: MessageFormat
    baseline: FileFormat
    max_time_ratio: float | None
    max_extra_mib: float = 256
    # The last of every so many records has a byte too many, and is rejected.
    bad_every: int | None = None
    # Through the broker's SASL_SSL listener.
    is_secured: bool = False

    @property
    def bad_records(self) -> int:
        return self.dataset.records // self.bad_every if self.bad_every else 0

    @property
    def is_bad(self) -> str:
        """SQL for whether a row's record is bad."""
        return f"({self.dataset.fields[0].name} + 1) % {self.bad_every} = 0" if self.bad_every else "false"


@dataclass(frozen=True)
class Comparison:
    """Targets for one workload's import against another's."""

    workload: str
    against: str
    max_time_ratio: float | None = None
    max_memory_ratio: float | None = None


WORKLOADS = (
    Workload("avro", ORDERS, Avro(), PARQUET, max_time_ratio=2.0),
    Workload("avro-rejects", ORDERS, Avro(), PARQUET, max_time_ratio=2.0 * 1.3, bad_every=100),
    Workload("avro-sasl-ssl", ORDERS, Avro(), PARQUET, max_time_ratio=None, is_secured=True),
    Workload("json", ORDERS, Json(), JSON_LINES, max_time_ratio=1.4),
    Workload("protobuf", ORDERS, Protobuf(), PARQUET, max_time_ratio=2.0),
    Workload("nested-2kB", invoices(300_000, lines=25), Avro(), PARQUET, max_time_ratio=2.0),
    Workload("300-columns", READINGS, WideAvro(), PARQUET, max_time_ratio=2.0),
    Workload("size-2kB", invoices(40_000, lines=25), Avro(), PARQUET, max_time_ratio=2.0),
    Workload("size-20kB", invoices(40_000, lines=250), Avro(), PARQUET, max_time_ratio=2.0),
)

COMPARISONS = (
    Comparison("avro-rejects", against="avro", max_time_ratio=1.3),
    Comparison("avro-sasl-ssl", against="avro"),
    Comparison("size-20kB", against="size-2kB", max_time_ratio=10, max_memory_ratio=10),
)
