"""A scenario file's text as scenarios and steps."""

from dataclasses import dataclass, field
from enum import Enum

_TITLE = "=== "


class Kind(Enum):
    ACTION = "$ "
    QUERY = "> "
    FAILURE = "! "


@dataclass
class Step:
    kind: Kind
    line: int
    command: str
    body: list[str] = field(default_factory=list)


@dataclass
class Scenario:
    title: str
    line: int
    steps: list[Step]


class ScenarioSyntaxError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def parse(text: str) -> list[Scenario]:
    """Steps before the first title open every scenario of the file."""
    opening: list[Step] = []
    scenarios: list[Scenario] = []
    steps = opening
    for number, line in enumerate(text.split("\n"), 1):
        kind = next((kind for kind in Kind if line.startswith(kind.value)), None)
        if not line.strip() or line.startswith("#"):
            continue
        if line.startswith(_TITLE):
            steps = []
            scenarios.append(Scenario(line.removeprefix(_TITLE), number, steps))
        elif kind:
            steps.append(Step(kind, number, line.removeprefix(kind.value)))
        elif not steps:
            raise ScenarioSyntaxError(number, "a step starts with $, > or !")
        elif line.startswith(" ") and not steps[-1].body:
            steps[-1].command += f"\n{line}"
        else:
            steps[-1].body.append(line)
    if not scenarios:
        raise ScenarioSyntaxError(1, "the file has no scenario")
    for scenario in scenarios:
        _require_expectations(scenario)
        scenario.steps[:0] = opening
    return scenarios


def _require_expectations(scenario: Scenario) -> None:
    for step in scenario.steps:
        if step.kind is Kind.FAILURE and not step.body:
            raise ScenarioSyntaxError(step.line, "say what the error must contain")
    if not any(step.body for step in scenario.steps if step.kind is not Kind.ACTION):
        raise ScenarioSyntaxError(scenario.line, "the scenario expects nothing")
