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


def encoded_small(value: str, avro_type: object) -> str:
    """Like `encoded`, for numbers from 0 to 8191 and text under 64 bytes.

    The macros expand so much that DuckDB takes minutes to plan hundreds of them.
    """
    match avro_type:
        case "int" | "long":
            two_bytes = f"printf('%02x%02x', {value} % 64 * 2 + 128, {value} // 64)"
            return f"unhex(if({value} < 64, printf('%02x', {value} * 2), {two_bytes}))"
        case "string":
            return f"encode(chr(2 * strlen({value})::INTEGER) || {value})"
        case ["null", present]:
            return f"if({value} IS NULL, unhex('00'), unhex('02') || {encoded_small(value, present)})"
    raise NotImplementedError(f"no SQL encodes small values of the Avro type {avro_type}")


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
        case {"type": "record", "fields": list(fields)}:
            return " || ".join(encoded(f"struct_extract({value}, '{each['name']}')", each["type"]) for each in fields)
        case {"type": "array", "items": item_type}:
            # One block, so the list must not be empty.
            items = f"list_transform({value}, lambda item: hex({encoded('item', item_type)}))"
            return f"avro_long(len({value})) || unhex(array_to_string({items}, '')) || unhex('00')"
    raise NotImplementedError(f"no SQL encodes the Avro type {avro_type}")
