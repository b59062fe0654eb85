"""What is measured, and the targets. To measure more, add a line here."""

from dataclasses import dataclass

from bench.datasets import ORDERS, Dataset
from bench.formats import JSON_LINES, PARQUET, Avro, FileFormat, Json, MessageFormat


@dataclass(frozen=True)
class Workload:
    name: str
    dataset: Dataset
    messages: MessageFormat
    baseline: FileFormat
    max_time_ratio: float
    max_extra_mib: float = 256


WORKLOADS = (
    Workload("avro", ORDERS, Avro(), PARQUET, max_time_ratio=2.0),
    Workload("json", ORDERS, Json(), JSON_LINES, max_time_ratio=1.4),
)
