"""Builds SQL text."""

from collections.abc import Mapping

ENDLESS = "SELECT count(*) FROM range(1_000_000_000_000_000) WHERE hash(range) = 0"
OFFSET_COLUMNS = "kafka_partition INTEGER, kafka_offset BIGINT"


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def arguments(properties: Mapping[str, object], separator: str = ", ") -> str:
    return separator.join(f"{name} = {literal(value)}" for name, value in properties.items())


def export(source: str, properties: Mapping[str, object]) -> str:
    return f"EXPORT {source} INTO SCRIPT KAFKA_PRODUCER WITH {arguments(properties, ' ')}"


def import_into(target: str, properties: Mapping[str, object]) -> str:
    return f"IMPORT INTO {target} FROM SCRIPT KAFKA_CONSUMER WITH {arguments(properties, ' ')}"
