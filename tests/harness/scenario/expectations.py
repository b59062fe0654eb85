"""Compares rows and errors with what a step expects."""

import json
import re

from tests.harness.clients import Row, SqlError

_NO_ROWS = "(no rows)"


class UnmetExpectationError(AssertionError):
    pass


def check_rows(expected: list[str], rows: list[Row]) -> None:
    """`expected` is a header that names the columns to compare, then every row in order."""
    if expected != [_NO_ROWS]:
        header, *wanted = (_cells(line) for line in expected)
        if not wanted:
            raise UnmetExpectationError(f"a header needs rows under it; for none, write {_NO_ROWS}")
        if len(wanted) == len(rows) and all(map(_row_matches, [header] * len(rows), wanted, rows)):
            return
    elif not rows:
        return
    found = [" | ".join(rows[0]), *(" | ".join(map(_shown, row.values())) for row in rows)] if rows else [_NO_ROWS]
    raise UnmetExpectationError("\n".join(["Expected:", *expected, "", "Got:", *found]))


def check_error(expected: list[str], error: SqlError) -> None:
    exit_code = 1
    for line in expected:
        if code := re.fullmatch(r"exit (\d+)", line):
            exit_code = int(code[1])
        elif line.startswith("not ") == _contains(str(error), line.removeprefix("not ")):
            raise UnmetExpectationError(f"Expected in the error: {line}\n\nGot:\n{error}")
    if error.exit_code not in (None, exit_code):
        raise UnmetExpectationError(f"Expected exit {exit_code}, got {error.exit_code}:\n{error}")


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")]


def _row_matches(header: list[str], cells: list[str], row: Row) -> bool:
    return all(name in row and _cell_matches(cell, row[name]) for name, cell in zip(header, cells, strict=True))


def _cell_matches(cell: str, value: object) -> bool:
    if cell.startswith("~"):
        return value is not None and all(_contains(_shown(value), part.strip()) for part in cell[1:].split("~"))
    return cell == _shown(value)


def _contains(text: str, fragment: str) -> bool:
    # Whole numbers only: "offset 3" is not in "offset 31", nor "5" in a port's number.
    before = r"(?<!\d)" if fragment[:1].isdigit() else ""
    after = r"(?!\d)" if fragment[-1:].isdigit() else ""
    return re.search(before + re.escape(fragment) + after, text) is not None


def _shown(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case "" | "NULL":
            return f"'{value}'"
        case bool() | list() | dict():
            return json.dumps(value)
    return str(value)
