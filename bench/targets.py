"""Which contenders are compared, and what the first must reach."""

from collections.abc import Mapping
from dataclasses import dataclass

from bench.race import Result


@dataclass(frozen=True)
class Target:
    subject: str
    against: str
    max_time_ratio: float | None = None
    max_extra_mib: float | None = None
    max_memory_ratio: float | None = None
    # The time is the processors', not the clock's.
    counts_cpu: bool = False


@dataclass(frozen=True)
class Compared:
    target: Target
    time_ratio: float
    extra_mib: float
    memory_ratio: float

    @property
    def is_met(self) -> bool:
        limits = self.target.max_time_ratio, self.target.max_extra_mib, self.target.max_memory_ratio
        figures = self.time_ratio, self.extra_mib, self.memory_ratio
        return all(limit is None or figure <= limit for figure, limit in zip(figures, limits, strict=True))


TARGETS = (
    Target("avro", "avro/file", 1.15, max_extra_mib=128),
    Target("json", "json/file", 0.75, max_extra_mib=128),
    Target("avro/create-table", "avro", 1.15),
    Target("json/create-table", "json", 1.15),
    Target("avro/filtered-insert", "avro", 1.1),
    Target("avro", "avro/clickhouse", 0.85),
    Target("avro", "avro/python"),
    Target("avro/export", "avro/spark", 1 / 7),
    Target("json/export", "json/spark", 1 / 7),
    Target("avro/spark-kafka-import", "avro/spark", 0.7),
    Target("json/spark-kafka-import", "json/spark", 1 / 1.5),
    Target("avro-librdkafka", "avro/file"),
    Target("protobuf", "avro/file", 1.5, max_extra_mib=128),
    Target("nested-2kB", "nested-2kB/file", 2.0, max_extra_mib=128),
    Target("300-columns", "300-columns/file", 1.5, max_extra_mib=128),
    Target("avro-rejects", "avro", 1.3),
    Target("avro-sasl-ssl", "avro", 1.25),
    Target("avro-1-partition", "avro", 1.2),
    Target("avro-200-partitions", "avro", 1.2),
    Target("avro-200-partitions", "avro/file", max_extra_mib=128),
    Target("avro/scan-2-threads", "avro/scan-1-thread", 0.65),
    Target("avro/scan-2-threads", "avro/scan-file", 1.5, counts_cpu=True),
    Target("avro/50-topics-100ms", "avro/1-topic-100ms", 1.5),
    Target("avro/scram-50ms", "avro/scram", 1.3),
    Target("avro/oauth-50ms", "avro/oauth", 1.3),
    Target("avro/scram-50ms", "avro/file", max_extra_mib=128),
    Target("size-20kB", "size-2kB", 10, max_memory_ratio=10),
    Target("size-20kB/file", "size-2kB/file"),
)


def compare(results: Mapping[str, Result]) -> list[Compared]:
    """Each target of which both contenders ran. Time is compared for each record."""
    return [
        Compared(
            target,
            one.usage.cpu_seconds / other.usage.cpu_seconds if target.counts_cpu else other.rate / one.rate,
            one.usage.peak_mib - other.usage.peak_mib,
            one.usage.peak_mib / other.usage.peak_mib,
        )
        for target in TARGETS
        if (one := results.get(target.subject)) and (other := results.get(target.against))
    ]
