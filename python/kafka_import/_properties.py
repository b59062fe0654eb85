"""Python values as an import's properties."""

from collections.abc import Mapping
from datetime import date

Value = str | int | float | bool | date


def named_arguments(properties: Mapping[str, Value | None]) -> tuple[str, list[str]]:
    """A function's arguments in SQL, and their values. Values are parameters, so that no error quotes one."""
    given = as_texts(properties)
    return ", ".join(f"{identifier(name)} = ?" for name in given), list(given.values())


def as_texts(properties: Mapping[str, Value | None]) -> dict[str, str]:
    """Those that are not None."""
    return {name: _text(name, value) for name, value in properties.items() if value is not None}


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text(name: str, value: object) -> str:
    if not isinstance(value, Value):
        raise TypeError(f"{name} must be text, a number, a boolean or a time, not {type(value).__name__}")
    return value.isoformat() if isinstance(value, date) else str(value)
