"""The three costs that must not grow with time or size. Each measurement returns its figures and its checks."""

import statistics
import time
from pathlib import Path

from bench.figures import Figure
from bench.steady_topic import PARTITIONS
from tests.harness.clients import Program
from tests.harness.measure import Usage, measure
from tests.harness.producer import Record, produce
from tests.harness.scheduler import Scheduler
from tests.harness.sql import OFFSET_COLUMNS, import_into
from tests.harness.topic import Topic

_CREATE = f"CREATE TABLE IF NOT EXISTS t (n BIGINT, {OFFSET_COLUMNS})"


def json_import(topic: Topic, table: str = "t") -> str:
    source = {"BOOTSTRAP_SERVERS": topic.broker.address, "TOPIC_NAME": topic.name, "RECORD_VALUE_FORMAT": "json"}
    return import_into(table, source)


def _run(program: Program, sql: str, *options: str) -> Usage:
    return measure([str(program.executable), "run", str(program.database), "-c", sql, *options])


def _check_rows(program: Program, expected: int) -> None:
    if (found := program.run("SELECT count(*) AS n FROM t")[0]["n"]) != expected:
        raise RuntimeError(f"{program.database} has {found:,} rows instead of {expected:,}")


def backfills_then_idle_runs(topics: dict[int, Topic], folder: Path, repeats: int) -> list[Figure]:
    """`topics` has a small and a large one, by their counts. The idle runs use the tables that the backfills fill."""
    programs = {records: Program(folder / f"rows-{records}.duckdb") for records in topics}
    small, large = sorted(topics)
    backfill = {}
    for records, program in programs.items():
        backfill[records] = _run(program, f"{_CREATE}; {json_import(topics[records])}", "--until-caught-up")
        _check_rows(program, records)

    # In turns, so that a busy moment weighs on all three alike.
    runs = [(programs[small], json_import(topics[small])), (programs[large], json_import(topics[large]))]
    runs.append((programs[large], "SELECT 1"))
    rounds = [[_run(program, sql).wall_seconds for program, sql in runs] for _ in range(repeats)]
    idle_small, idle_large, select = map(statistics.median, zip(*rounds, strict=True))
    _check_rows(programs[large], large)
    return [
        *(Figure(f"Backfill of {records:,}: seconds", usage.wall_seconds) for records, usage in backfill.items()),
        *(Figure(f"Backfill of {records:,}: peak MiB", usage.peak_mib) for records, usage in backfill.items()),
        Figure("Backfill, large to small: time", backfill[large].wall_seconds / backfill[small].wall_seconds, 11),
        Figure("Backfill, large to small: memory", backfill[large].peak_mib / backfill[small].peak_mib, 1.2),
        Figure(f"Idle run on {small:,} rows: seconds", idle_small),
        Figure(f"Idle run on {large:,} rows: seconds", idle_large),
        Figure("SELECT 1: seconds", select),
        Figure("Idle run, large to small: time", idle_large / idle_small, 1.5),
        Figure("Idle run on the large table, less SELECT 1: seconds", idle_large - select, 0.3),
    ]


def resources(pid: int) -> tuple[float, int, int, float]:
    """The scheduler's MiB, threads and open files, and the peak MiB so far of the run that it has going."""

    def status(process: int | str) -> dict[str, str]:
        return dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())

    def mib(kibibytes: str) -> float:
        return int(kibibytes.split()[0]) / 1024

    own = status(pid)
    try:
        children = [
            child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
        ]
        run = max((mib(status(child).get("VmHWM", "0")) for child in children), default=0)
    except OSError:
        run = 0
    return mib(own["VmRSS"]), int(own["Threads"]), len(list(Path(f"/proc/{pid}/fd").iterdir())), run


def scheduled_runs(topic: Topic, folder: Path, runs: int) -> list[Figure]:
    """Compares the second tenth of the runs with the last. Records keep coming, and the metrics are scraped."""
    scheduler = Scheduler(Program(folder / "scheduled.duckdb"))
    scheduler.add("steady", f"{_CREATE}; {json_import(topic)}", every="1ms")
    early, late, written = [], [], 0
    with scheduler.running("--listen", "0") as process:
        while (done := scheduler.job("steady")["runs"]) < runs:
            if written < 10 * done:
                produce(topic, (Record(b'{"n":%d}' % n, partition=n % PARTITIONS) for n in range(50)))
                written += 50
                scheduler.request("/metrics")
            time.sleep(0.05)
            if runs // 10 <= done < runs // 5:
                early.append(resources(process.pid))
            elif done >= runs - runs // 10:
                late.append(resources(process.pid))
        scheduler.await_runs("steady")
    _check_rows(scheduler.program, written)

    figures = [Figure(f"Failures in {runs:,} scheduled runs", scheduler.job("steady")["failed_runs"], 0)]
    measures = [
        ("Scheduler's MiB", 1.1),
        ("Scheduler's threads", 1),
        ("Scheduler's open files", 1),
        ("A run's MiB", 1.2),
    ]
    for place, (name, limit) in enumerate(measures):
        # The scheduler's figures vary with the moment within a run, and a run's peak comes at its end.
        typical = max if name == "A run's MiB" else statistics.median_high
        first, last = (typical([sample[place] for sample in samples]) for samples in (early, late))
        figures += [Figure(f"{name}, early", first), Figure(f"{name}, late", last)]
        figures.append(Figure(f"{name}, late to early", last / first, limit))
    return figures
