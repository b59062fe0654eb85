"""Runs the steps of one scenario."""

import re
import shlex
from collections.abc import Callable

from tests.harness.clients import Program, SqlError, StockDuckDB
from tests.harness.scenario.actions import Actions
from tests.harness.scenario.expectations import UnmetExpectationError, check_error, check_rows
from tests.harness.scenario.syntax import Kind, Step
from tests.harness.sql import OFFSET_COLUMNS, arguments
from tests.harness.world import World

_VARIABLES: dict[str, Callable[[World], str]] = {
    "broker": lambda world: world.topic.broker.address,
    "cluster": lambda world: world.topic.broker.cluster_id,
    "registry": lambda world: world.registry.url,
    "topic": lambda world: world.topic.name,
    "prefix": lambda world: world.prefix,
    "closed_port": lambda world: world.closed_port,
    "folder": lambda world: str(world.folder),
    "offsets": lambda _: OFFSET_COLUMNS,
    "source": lambda world: arguments(world.source()),
    "from_topic": lambda world: f"FROM SCRIPT KAFKA_CONSUMER WITH {arguments(world.source(), ' ')}",
}


class Runner:
    def __init__(self, world: World) -> None:
        self._world = world
        self._actions = Actions(world)

    def run(self, step: Step) -> None:
        if step.kind is Kind.ACTION:
            self._act(self._expand(step.command), step.body)
            return
        sql, expected = self._expand(step.command), [self._expand(line) for line in step.body]
        if step.kind is Kind.FAILURE:
            self._expect_failure(sql, expected)
            return
        rows = self._client.run(sql)
        if expected:
            check_rows(expected, rows)

    @property
    def _client(self) -> Program | StockDuckDB:
        return self._world.stock_duckdb if self._actions.uses_stock_duckdb else self._world.program

    def _act(self, command: str, body: list[str]) -> None:
        name, *words = shlex.split(command)
        positional = [word for word in words if "=" not in word]
        named = dict(word.split("=", 1) for word in words if "=" in word)
        # A variable's own variables are replaced when it is used, since the topic may be another by then.
        expanded = body if name == "set" else [each for line in body for each in self._expand(line).split("\n")]
        lines = {"lines": expanded} if body else {}
        getattr(self._actions, name.replace("-", "_"))(*positional, **named, **lines)

    def _expect_failure(self, sql: str, expected: list[str]) -> None:
        before = self._client.contents()
        try:
            rows = self._client.run(sql)
        except SqlError as error:
            check_error(expected, error)
        else:
            raise UnmetExpectationError(f"Expected an error, got: {rows}")
        if (after := self._client.contents()) != before:
            raise UnmetExpectationError(f"The failed statement changed the database.\nBefore: {before}\nAfter: {after}")

    def _expand(self, text: str) -> str:
        return re.sub(r"\$\{(\w+)\}", lambda found: self._value_of(found[1]), text)

    def _value_of(self, name: str) -> str:
        if name in self._actions.variables:
            return self._expand(self._actions.variables[name])
        return _VARIABLES[name](self._world)
