"""Runs every scenario in this folder."""

import re
from pathlib import Path

import pytest

from tests.harness.clients import SqlError
from tests.harness.scenario.expectations import UnmetExpectationError
from tests.harness.scenario.runner import Runner
from tests.harness.scenario.syntax import ScenarioSyntaxError, parse


def scenarios():
    for file in sorted(Path(__file__).parent.glob("*.scenario")):
        try:
            parsed = parse(file.read_text(encoding="utf-8"))
        except ScenarioSyntaxError as error:
            error.add_note(f"in {file}")
            raise
        for scenario in parsed:
            title = "_".join(re.findall(r"\w+", scenario.title.lower()))
            yield pytest.param(file, scenario, id=f"{file.stem}/{title}")


@pytest.mark.parametrize(("file", "scenario"), list(scenarios()))
def test_scenario(world, file, scenario):
    runner = Runner(world)
    for step in scenario.steps:
        place = f"{file}:{step.line}\n{step.kind.value}{step.command}"
        try:
            runner.run(step)
        except (SqlError, UnmetExpectationError) as error:
            raise pytest.fail.Exception(f"{place}\n\n{error}", pytrace=False) from None
        except Exception as error:
            error.add_note(place)
            raise
