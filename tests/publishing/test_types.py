"""Every type, as Java, Confluent's Python deserializers and an import read it back."""

import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from random import Random
from typing import NamedTuple
from uuid import UUID

import pytest

from tests.harness.clients import SqlError
from tests.harness.sql import OFFSET_COLUMNS, literal
from tests.publishing.witnesses import avro_values, in_java

SAME = object()
ID = "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"


class Case(NamedTuple):
    sql: str
    json: object
    python: object = SAME
    # Java's text for what Avro's library reads, and for what Connect's converter does.
    java: object = SAME
    connect: object = SAME


def number(type_name, digits, as_decimal=False):
    return Case(f"'{digits}'::{type_name}", digits, Decimal(digits) if as_decimal else digits, str(digits))


CASES = [
    Case("true", True, java="true"),
    *(
        number(name, -(2 ** (bits - 1)))
        for name, bits in [("TINYINT", 8), ("SMALLINT", 16), ("INT", 32), ("BIGINT", 64)]
    ),
    *(number(name, 2**bits - 1) for name, bits in [("UTINYINT", 8), ("USMALLINT", 16), ("UINTEGER", 32)]),
    number("UBIGINT", 2**64 - 1, True),
    number("HUGEINT", -(2**127), True),
    number("UHUGEINT", 2**128 - 1, True),
    Case(f"'{-(10**50)}'::BIGNUM", -(10**50), str(-(10**50)), str(-(10**50))),
    *(
        Case(f"'{text}'::DECIMAL({size})", Decimal(text), java=text)
        for text, size in [
            ("-1.20", "4, 2"),
            ("0.001", "9, 3"),
            ("123456789012.5", "18, 1"),
            ("9" * 28 + "." + "9" * 10, "38, 10"),
        ]
    ),
    Case("1.5::FLOAT", 1.5, java="1.5"),
    Case("0.1::DOUBLE + 0.2::DOUBLE", Decimal("0.30000000000000004"), 0.30000000000000004, "0.30000000000000004"),
    Case("'a \"b\"\\ é😀' || chr(10) || chr(0)", 'a "b"\\ é😀\n\0'),
    Case("''", ""),
    Case("""'{"a": [1]}'::JSON""", {"a": [1]}, '{"a": [1]}', '{"a": [1]}'),
    Case(r"'\x00\xFF'::BLOB", "AP8=", b"\0\xff", "00ff"),
    Case("'0101101011'::BIT", "0101101011"),
    Case(f"'{ID}'::UUID", ID, UUID(ID)),
    Case("'b'::ENUM('a', 'b')", "b"),
    Case("DATE '1969-12-31'", "1969-12-31", date(1969, 12, 31), connect="1969-12-31T00:00:00Z"),
    Case("TIME '23:59:59.000001'", "23:59:59.000001", time(23, 59, 59, 1), connect="86399000001"),
    Case("'01:02:03.000000004'::TIME_NS", "01:02:03.000000004", connect="3723000000004"),
    Case("TIMETZ '01:02:03-05:30'", "01:02:03-05:30"),
    Case(
        "'2024-02-29 01:02:03'::TIMESTAMP_S",
        "2024-02-29T01:02:03",
        datetime(2024, 2, 29, 1, 2, 3),
        connect="2024-02-29T01:02:03Z",
    ),
    Case(
        "'1969-12-31 23:59:59.999'::TIMESTAMP_MS",
        "1969-12-31T23:59:59.999",
        datetime(1969, 12, 31, 23, 59, 59, 999000),
        connect="1969-12-31T23:59:59.999Z",
    ),
    Case(
        "TIMESTAMP '1970-01-01 00:00:01.000002'",
        "1970-01-01T00:00:01.000002",
        datetime(1970, 1, 1, 0, 0, 1, 2),
        connect="1000002",
    ),
    Case(
        "'1970-01-01 00:00:01.000000002'::TIMESTAMP_NS",
        "1970-01-01T00:00:01.000000002",
        1_000_000_002,
        connect="1000000002",
    ),
    Case(
        "TIMESTAMPTZ '2024-02-29 03:02:03.000004+02'",
        "2024-02-29T01:02:03.000004Z",
        datetime(2024, 2, 29, 1, 2, 3, 4, UTC),
    ),
    Case("INTERVAL '14 months 3 days 4.5 seconds'", "P14M3DT4.5S"),
    Case("[1, NULL, 3]", [1, None, 3], java=["1", None, "3"]),
    Case("['a', 'b']::VARCHAR[2]", ["a", "b"]),
    Case("MAP {'a': 'x', 'b': NULL}", {"a": "x", "b": None}),
    Case("MAP {1: 'x'}", [{"key": 1, "value": "x"}], java=[{"key": "1", "value": "x"}], connect={"1": "x"}),
    Case("{a: [{b: 'x'}, NULL], c: NULL::INT}", {"a": [{"b": "x"}, None], "c": None}),
    Case("NULL", None),
]
ROW = ", ".join(f"{case.sql} AS c{place}" for place, case in enumerate(CASES))
# A row of values, and one of NULLs.
ROWS = f"(FROM (SELECT {ROW}) POSITIONAL JOIN range(2) SELECT * EXCLUDE (range))"


def expected(*readers):
    """What the first of these readers that has a value of its own should get."""
    values = (next(value for name in readers if (value := getattr(case, name)) is not SAME) for case in CASES)
    row = {f"c{place}": value for place, value in enumerate(values)}
    return [row, dict.fromkeys(row)]


def test_java_and_python_read_every_type_exactly(world):
    topics = {}
    for name in "json", "connect-json", "avro":
        topics[world.new_topic()] = name
        world.program.run("SET TimeZone = 'Asia/Tokyo'; " + world.export(ROWS, RECORD_VALUE_FORMAT=name))

    values = [line["value"] for line in in_java(world, topics)]

    assert [json.loads(text, parse_float=Decimal) for text in values[:2]] == expected("json")
    assert values[2:4] == expected("connect", "java", "json")
    assert values[4:] == expected("java", "json")
    assert avro_values(world) == expected("python", "json")


def _whole(bits, signed=True):
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    return lambda random: literal(random.choice([low, high, 0, random.randint(low, high), random.randint(0, 100)]))


def _text(random):
    pieces = ["a", "é", "😀", '"', ",", ";", "\n", "\r", " ", "\t", "\\", "null", "NULL", "'", "\ufeff", "1", "x" * 20]
    return literal("".join(random.choices(pieces, k=random.randint(0, 5))))


def _real(random):
    return literal(
        random.choice([random.uniform(-1, 1) * 10 ** random.randint(-30, 30), "nan", "inf", "-inf", "-0.0", 0])
    )


def _moment(digits, suffix=""):
    def value(random):
        whole = datetime.fromtimestamp(random.randint(-(9 * 10**9), 9 * 10**9), UTC).replace(tzinfo=None)
        return literal(f"{whole}.{random.randrange(10**digits):0{digits}}{suffix}")

    return value


def _clock(digits, suffixes=("",)):
    def value(random):
        whole = time(random.randrange(24), random.randrange(60), 7)
        return literal(f"{whole}.{random.randrange(10**digits):0{digits}}{random.choice(suffixes)}")

    return value


LEAVES = {
    "BOOLEAN": lambda random: random.choice(["true", "false"]),
    **{name: _whole(8 << place) for place, name in enumerate(["TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT"])},
    **{
        name: _whole(8 << place, False)
        for place, name in enumerate(["UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT", "UHUGEINT"])
    },
    "BIGNUM": _whole(200),
    **{
        f"DECIMAL({size}, {scale})": lambda random, size=size, scale=scale: literal(
            format(Decimal(f"{random.randint(1 - 10**size, 10**size - 1)}e-{scale}"), "f")
        )
        for size, scale in [(4, 4), (9, 0), (18, 5), (38, 20)]
    },
    "FLOAT": _real,
    "DOUBLE": _real,
    "VARCHAR": _text,
    "BLOB": lambda random: f"unhex('{random.randbytes(random.randint(0, 20)).hex()}')",
    "BIT": lambda random: literal(f"{random.getrandbits(20):0{random.randint(1, 30)}b}"),
    "UUID": lambda random: literal(UUID(int=random.getrandbits(128))),
    "ENUM('a', 'b c')": lambda random: literal(random.choice(["a", "b c"])),
    "DATE": lambda random: f"(DATE '1970-01-01' + {random.randint(-719_162, 2_932_896)})",
    "TIME": _clock(6),
    "TIME_NS": _clock(9),
    "TIMETZ": _clock(6, ["+00", "-11:30", "+02"]),
    "TIMESTAMP_S": _moment(0),
    "TIMESTAMP_MS": _moment(3),
    "TIMESTAMP": _moment(6),
    "TIMESTAMP_NS": _moment(9),
    "TIMESTAMPTZ": _moment(6, "+03"),
    "INTERVAL": lambda random: literal(
        f"{random.randint(-50, 50)} months {random.randint(-50, 50)} days {random.randint(-(10**12), 10**12)} us"
    ),
}


def random_type(random, depth, leaf=None):
    """Its SQL, and what makes a value of it."""
    kind = random.choice(["list", "array", "struct", "map"]) if depth else "leaf"
    if kind == "leaf":
        name = leaf or random.choice(list(LEAVES))
        make = LEAVES[name]
    else:
        (inner, item), (other, second) = (random_type(random, random.randrange(depth)) for _ in range(2))
        key = random.choice(["VARCHAR", "INTEGER"])
        name, make = {
            "list": (f"{inner}[]", lambda random: f"[{', '.join(item(random) for _ in range(random.randint(0, 3)))}]"),
            "array": (f"{inner}[2]", lambda random: f"[{item(random)}, {item(random)}]"),
            "struct": (f"STRUCT(a {inner}, b {other})", lambda random: f"{{a: {item(random)}, b: {second(random)}}}"),
            "map": (f"MAP({key}, {inner})", lambda random: f"MAP {{'1': {item(random)}, '2': {item(random)}}}"),
        }[kind]
    return name, lambda random: f"({'NULL' if random.random() < 0.15 else make(random)})::{name}"


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ["json", "avro", "connect-json", "csv"])
def test_random_tables_come_back_unchanged(world, name, seed):
    random, run = Random(f"{name} {seed}"), world.stock_duckdb.run
    types = [random_type(random, 0, leaf) for leaf in LEAVES]
    types += [random_type(random, random.randint(1, 2)) for _ in range(0 if name == "csv" else 12)]
    columns = ", ".join(f"c{place} {sql}" for place, (sql, _) in enumerate(types))
    rows = ", ".join(f"({', '.join(make(random) for _, make in types)})" for _ in range(25))
    run(f"CREATE TABLE sent ({columns}); CREATE TABLE back ({columns}, {OFFSET_COLUMNS})")
    run(f"INSERT INTO sent VALUES {rows}")
    # Past the end of a vector.
    run("INSERT INTO sent SELECT sent.* FROM sent, range(90)")
    text = {"BINARY_ENCODING": "base64"} if name in ("json", "csv") else {}

    run(world.export("sent", RECORD_VALUE_FORMAT=name))
    world.topic.await_transactions()
    run(world.import_into("back", RECORD_VALUE_FORMAT=name, **text))

    as_text = "SELECT COLUMNS('^c\\d')::VARCHAR FROM"
    back, sent = run(f"{as_text} back ORDER BY kafka_offset"), run(f"{as_text} sent")
    assert len(back) == len(sent)
    for ours, theirs in zip(back, sent, strict=True):
        assert ours == theirs


@pytest.mark.parametrize(
    ("value", "name", "cause"),
    [
        ("'infinity'::DATE", "avro", "infinite"),
        ("TIME '24:00:00'", "avro", "time"),
        ("'[NaN]'::JSON", "json", "not JSON"),
        ("2 ** 31", "integer", "takes an integer"),
        ("2147483648", "integer", "does not fit in 4 bytes"),
        ("union_value(a := 1)", "json", "Cast it"),
        ("1::VARIANT", "json", "Cast it"),
    ],
)
def test_a_value_that_the_format_cannot_hold_is_refused(world, value, name, cause):
    with pytest.raises(SqlError, match=cause):
        world.program.run(world.export(f"(SELECT {value} AS v)", RECORD_VALUE_FORMAT=name))

    assert world.topic.committed() == []
