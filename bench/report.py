"""The figures as Markdown tables."""

from collections.abc import Sequence

from bench.race import Outcome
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
                f"<= {workload.max_time_ratio}",
                f"{outcome.extra_mib:+.0f}",
                f"<= {workload.max_extra_mib}",
                "met" if outcome.meets_targets else "MISSED",
            ]
        )
    return f"{_table(figures)}\n\n{_table(ratios)}"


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
