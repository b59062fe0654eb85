"""Runs imports and scripts on a connection. The extension parses them, and says which statements to run."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Report = list[dict[str, Any]]


class Step(TypedDict):
    direct: list[str]
    staged: list[str] | None
    reports: bool
    is_commit: bool
    connection: int | None


def ask(connection: DuckDBPyConnection, kind: str, **details: object) -> list[Step]:
    """The question is a parameter, so that no error or log quotes a secret in it."""
    question = json.dumps({kind: details})
    [(answer,)] = connection.execute("SELECT kafka_external('host', NULL, ?)", [question]).fetchall()
    steps: list[Step] = json.loads(answer)
    return steps


def run_script(connection: DuckDBPyConnection, script: str, steps: Sequence[Step]) -> Report:
    """Leaves no transaction open that the script began."""
    import duckdb

    was_in_transaction, report = _is_in_transaction(connection), []
    try:
        for step in steps:
            if step["connection"] is not None:
                ask(connection, "connection", script=script, place=step["connection"])
            # Exasol's users write COMMIT outside a transaction too.
            elif not step["is_commit"] or _is_in_transaction(connection):
                report += run_step(connection, step)
    except BaseException:
        if not was_in_transaction:
            _roll_back(connection)
        raise
    if not was_in_transaction and _roll_back(connection):
        raise duckdb.TransactionException("the script ended inside a transaction, which was rolled back")
    return report


def run_step(connection: DuckDBPyConnection, step: Step) -> Report:
    import duckdb

    staged = step["staged"]
    if staged and _is_in_transaction(connection):
        return _run(connection, staged, step["reports"])
    try:
        return _run(connection, step["direct"], step["reports"])
    except duckdb.InvalidInputException as error:
        if not staged or not _needs_staging(connection, error):
            raise
    return _run(connection, staged, step["reports"])


def _run(connection: DuckDBPyConnection, statements: Sequence[str], reports: bool) -> Report:
    """A statement that has given a report needs no second one, as under DRY_RUN."""
    for sql in statements:
        names = [column[0] for column in connection.execute(sql).description or []]
        if reports and names not in ([], ["Success"], ["Count"]):
            return [dict(zip(names, row, strict=True)) for row in connection.fetchall()]
        # DuckDB runs a query only as far as its rows are fetched.
        while connection.fetchmany(2048):
            pass
    return []


def _needs_staging(connection: DuckDBPyConnection, error: Exception) -> bool:
    message = str(error).removeprefix("Invalid Input Error: ").partition("\n\nLINE ")[0]
    [(own,)] = connection.execute("SELECT kafka_external('error', NULL, ?)", [message]).fetchall()
    return bool((json.loads(own) or {}).get("kind") == "NeedsStaging")


def _is_in_transaction(connection: DuckDBPyConnection) -> bool:
    first, second = (connection.execute("SELECT current_transaction_id()").fetchall() for _ in range(2))
    return first == second


def _roll_back(connection: DuckDBPyConnection) -> bool:
    """Whether there was a transaction."""
    import duckdb

    try:
        connection.execute("ROLLBACK")
    except duckdb.TransactionException:
        return False
    return True
