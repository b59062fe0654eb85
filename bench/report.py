"""The figures as Markdown tables."""

from collections.abc import Mapping

from bench.race import Result
from bench.targets import compare


def report(results: Mapping[str, Result]) -> str:
    figures = [["Run", "Records", "Wall s", "CPU s", "Peak MiB", "Records/s"]]
    for name, result in results.items():
        usage = result.usage
        used = [f"{usage.wall_seconds:.2f}", f"{usage.cpu_seconds:.2f}", f"{usage.peak_mib:.0f}"]
        figures.append([name, f"{result.records:,}", *used, f"{result.rate:,.0f}"])
    ratios = [["Run", "Against", "Time", "Memory", "Result"]]
    for compared in compare(results):
        target = compared.target
        if target.max_memory_ratio:
            memory = _beside(f"{compared.memory_ratio:.2f}", target.max_memory_ratio)
        else:
            memory = _beside(f"{compared.extra_mib:+.0f} MiB", target.max_extra_mib)
        time = _beside(f"{compared.time_ratio:.2f}{' in CPU' if target.counts_cpu else ''}", target.max_time_ratio)
        has_limit = target.max_time_ratio or target.max_extra_mib
        verdict = "" if not has_limit else "met" if compared.is_met else "MISSED"
        ratios.append([target.subject, target.against, time, memory, verdict])
    return "\n\n".join(_table(rows) for rows in (figures, ratios) if len(rows) > 1)


def _beside(figure: str, most: float | None) -> str:
    return f"{figure} (<= {most:.3g})" if most else figure


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
