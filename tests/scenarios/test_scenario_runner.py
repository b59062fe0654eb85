"""The scenario runner can fail: otherwise a green suite would mean nothing."""

import pytest

from tests.harness.scenario.expectations import UnmetExpectationError
from tests.harness.scenario.runner import Runner
from tests.harness.scenario.syntax import ScenarioSyntaxError, parse

UNMET = {
    "wrong value": "> SELECT 1 AS a\na\n2",
    "missing row": "> SELECT 1 AS a\na\n1\n1",
    "extra row": "> SELECT 1 AS a FROM range(2)\na\n1",
    "missing column": "> SELECT 1 AS a\nb\n1",
    "header alone": "> SELECT 1 AS a LIMIT 0\na",
    "unwanted rows": "> SELECT 1\n(no rows)",
    "text for NULL": "> SELECT 'NULL' AS a\na\nNULL",
    "missing fragment": "> SELECT 'one' AS a\na\n~one ~two",
    "no error": "! SELECT 1\nanything",
    "another error": "! SELECT error('this')\nthat",
    "part of a number": "! SELECT error('offset 31')\noffset 3",
    "only in the quoted statement": "! SELECT absent, 'quoted'\nquoted",
    "forbidden text": "! SELECT error('secret')\nnot secret",
    "wrong exit code": "! SELECT error('this')\nexit 75",
    "changed database": "! CREATE TABLE t (a INTEGER); SELECT error('late')\nlate",
}


@pytest.mark.parametrize("step", UNMET.values(), ids=UNMET)
def test_an_unmet_expectation_fails(world, step):
    [scenario] = parse(f"=== title\n{step}")

    with pytest.raises(UnmetExpectationError):
        Runner(world).run(scenario.steps[0])


@pytest.mark.parametrize("text", ["", "=== no expectation\n> SELECT 1", "=== any error\n! SELECT", "=== stray\ntext"])
def test_a_scenario_that_checks_nothing_is_refused(text):
    with pytest.raises(ScenarioSyntaxError):
        parse(text)
