"""Single figures, of which some have a target."""

import os
from dataclasses import dataclass

from bench import MISSED_TARGET


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    at_most: float | None = None

    @property
    def is_met(self) -> bool:
        return self.at_most is None or self.value <= self.at_most


def _line(figure: Figure) -> str:
    target = "" if figure.at_most is None else f"<= {figure.at_most:g}: {'met' if figure.is_met else 'MISSED'}"
    return f"| {figure.what} | {round(figure.value, 3):g} | {target} |"


def show(figures: list[Figure]) -> int:
    """Prints them as a table, and gives the exit status."""
    print(f"{os.cpu_count()} cores, shared with the broker.\n\n| Figure | Value | Target |\n|---|---|---|")
    print("\n".join(map(_line, figures)))
    return 0 if all(figure.is_met for figure in figures) else MISSED_TARGET
