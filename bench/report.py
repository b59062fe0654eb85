"""The figures as Markdown tables."""

from collections.abc import Sequence

from bench.race import Outcome, compare
from tests.harness.measure import Usage


def report(outcomes: Sequence[Outcome]) -> str:
    figures = [["Workload", "Source", "Records", "Wall s", "CPU s", "Peak MiB", "Records/s"]]
    ratios = [["Workload", "Time ratio", "Target", "Extra MiB", "Target", "Result"]]
    for outcome in outcomes:
        workload = outcome.workload
        records = workload.dataset.records
        figures.append([workload.name, "Kafka", *_figures(records, outcome.imported)])
        figures.append([workload.name, f"{workload.baseline.name} file", *_figures(records, outcome.loaded)])
        ratios.append(
            [
                workload.name,
                f"{outcome.time_ratio:.2f}",
                _target(workload.max_time_ratio),
                f"{outcome.extra_mib:+.0f}",
                f"<= {workload.max_extra_mib}",
                "met" if outcome.meets_targets else "MISSED",
            ]
        )
    comparisons = [["Import", "Against", "Time ratio", "Target", "Memory ratio", "Target", "Result"]]
    for compared in compare(outcomes):
        comparison = compared.comparison
        comparisons.append(
            [
                comparison.workload,
                comparison.against,
                f"{compared.time_ratio:.2f}",
                _target(comparison.max_time_ratio),
                f"{compared.memory_ratio:.2f}",
                _target(comparison.max_memory_ratio),
                "met" if compared.meets_targets else "MISSED",
            ]
        )
    return "\n\n".join(_table(rows) for rows in (figures, ratios, comparisons) if len(rows) > 1)


def _target(most: float | None) -> str:
    return f"<= {most}" if most else ""


def _figures(records: int, usage: Usage) -> list[str]:
    return [
        f"{records:,}",
        f"{usage.wall_seconds:.2f}",
        f"{usage.cpu_seconds:.2f}",
        f"{usage.peak_mib:.0f}",
        f"{records / usage.wall_seconds:,.0f}",
    ]


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
