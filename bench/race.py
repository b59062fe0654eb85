"""Runs contenders in turns, so that a busy moment weighs on all alike."""

import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tests.harness.measure import Usage


@dataclass(frozen=True)
class Contender:
    name: str
    records: int
    # Raises unless the run left the right result.
    run: Callable[[], Usage]


@dataclass(frozen=True)
class Result:
    records: int
    usage: Usage

    @property
    def rate(self) -> float:
        return self.records / self.usage.wall_seconds


def race(contenders: Sequence[Contender], repeats: int) -> dict[str, Result]:
    """The median of each figure, by the contender's name."""
    # A broker that has just started spends its first run compiling, on the same cores.
    contenders[0].run()
    runs: dict[Contender, list[Usage]] = {contender: [] for contender in contenders}
    for repeat in range(1, repeats + 1):
        for contender, usages in runs.items():
            usages.append(contender.run())
            print(f"{repeat}/{repeats} {contender.name}: {usages[-1].wall_seconds:.2f} s", file=sys.stderr)
    return {contender.name: Result(contender.records, _median(usages)) for contender, usages in runs.items()}


def _median(runs: list[Usage]) -> Usage:
    return Usage(
        statistics.median(run.wall_seconds for run in runs),
        statistics.median(run.cpu_seconds for run in runs),
        statistics.median(run.peak_mib for run in runs),
    )
