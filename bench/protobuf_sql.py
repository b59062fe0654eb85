"""Protobuf's binary encoding as SQL, on top of the macros of `avro_sql`. Numbers must not be negative."""


def _tag(number: int, wire_type: int) -> str:
    assert number < 16, "a larger field number takes a second byte"
    return f"unhex('{number << 3 | wire_type:02x}')"


def _number(number: int, value: str) -> str:
    return f"{_tag(number, 0)} || varint(({value})::UBIGINT)"


def _sized(number: int, value: str) -> str:
    """For fewer than 128 bytes."""
    return f"{_tag(number, 2)} || encode(chr(octet_length({value})::INTEGER)) || {value}"


def encoded(number: int, value: str, avro_type: object) -> tuple[str, str]:
    """The Protobuf type that stands for an Avro type, and SQL for the bytes of a field of it."""
    match avro_type:
        case "boolean":
            return "bool", _number(number, value)
        case "int" | "long":
            return ("int32" if avro_type == "int" else "int64"), _number(number, value)
        case "double":
            return "double", f"{_tag(number, 1)} || avro_double({value})"
        case "string":
            return "string", _sized(number, f"encode({value})")
        case {"logicalType": "decimal", "scale": int(scale)}:
            unscaled = _sized(1, f"unhex('0' || hex(({value} * {10**scale})::BIGINT))")
            return ".confluent.type.Decimal", _sized(number, f"{unscaled} || unhex('18{scale:02x}')")
        case {"logicalType": "timestamp-micros"}:
            seconds, nanos = f"epoch_us({value}) // 1000000", f"epoch_us({value}) % 1000000 * 1000"
            return ".google.protobuf.Timestamp", _sized(number, f"{_number(1, seconds)} || {_number(2, nanos)}")
        case ["null", present]:
            kind, sql = encoded(number, value, present)
            return kind, f"if({value} IS NULL, ''::BLOB, {sql})"
    raise NotImplementedError(f"no SQL encodes the Avro type {avro_type} as Protobuf")
