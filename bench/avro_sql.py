"""Avro's binary encoding as SQL, so that DuckDB makes millions of messages in seconds."""


def _varint(number: str) -> str:
    """Seven bits a byte, lowest first, for a number below 2^56."""
    group = "((({0} >> {1}) & 127 | ({0} >> {1} > 127)::UBIGINT * 128::UBIGINT)::UHUGEINT << {2})"
    spread = " + ".join(group.format(number, 7 * index, 8 * (7 - index)) for index in range(8))
    length = "1 + " + " + ".join(f"({number} >= {1 << 7 * index})::INTEGER" for index in range(1, 8))
    return f"unhex(left(lpad(hex({spread}), 16, '0'), 2 * ({length})))"


def _little_endian(digits: str) -> str:
    return "unhex(" + " || ".join(f"substr({digits}, {start}, 2)" for start in range(15, 0, -2)) + ")"


MACROS = f"""
    CREATE MACRO varint(u) AS {_varint("u")};
    CREATE MACRO avro_long(v) AS varint(xor(v::BIGINT * 2, v::BIGINT >> 63)::UBIGINT);
    CREATE MACRO avro_bytes(b) AS avro_long(octet_length(b)) || b;
    CREATE MACRO avro_double(d) AS {_little_endian("lpad(hex(d::BIT::UBIGINT), 16, '0')")};
    -- For numbers that are not negative: the leading zero digit keeps the sign bit clear.
    CREATE MACRO avro_decimal(unscaled) AS avro_bytes(unhex('0' || hex(unscaled::BIGINT)));
"""


def encoded(value: str, avro_type: object) -> str:
    """SQL for the bytes of `value`."""
    match avro_type:
        case "boolean":
            return f"if({value}, unhex('01'), unhex('00'))"
        case "int" | "long":
            return f"avro_long({value})"
        case "double":
            return f"avro_double({value})"
        case "string":
            return f"avro_bytes(encode({value}))"
        case {"logicalType": "decimal", "scale": int(scale)}:
            return f"avro_decimal({value} * {10**scale})"
        case {"logicalType": "timestamp-micros"}:
            return f"avro_long(epoch_us({value}))"
        case ["null", present]:
            return f"if({value} IS NULL, unhex('00'), unhex('02') || {encoded(value, present)})"
    raise NotImplementedError(f"no SQL encodes the Avro type {avro_type}")
