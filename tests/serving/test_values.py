"""Each type reaches a reader as its value, in text and in binary, and comes back as a parameter."""

import math
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import psycopg
import pytest

ID = UUID("12345678-9abc-def0-1234-56789abcdef0")
AWKWARD = ['a "b"', "c,d", "{e}", "NULL", "", " f\\g ", None, "ü\n😀", "1", "t"]
VALUES = {
    "true": True,
    "(-128)::TINYINT": -128,
    "65535::USMALLINT": 65535,
    "4294967295::UINTEGER": 2**32 - 1,
    "(-9223372036854775808)::BIGINT": -(2**63),
    "18446744073709551615::UBIGINT": Decimal(2**64 - 1),
    "sum(9223372036854775807) * 4": Decimal(4 * (2**63 - 1)),
    "1.5::FLOAT": 1.5,
    "0.1::DOUBLE + 0.2": 0.1 + 0.2,
    "'-inf'::DOUBLE": -math.inf,
    "-0.00012300::DECIMAL(18, 8)": Decimal("-0.00012300"),
    "0::DECIMAL(5, 2)": Decimal("0.00"),
    "0.5::DECIMAL(1, 1)": Decimal("0.5"),
    "10000000000::DECIMAL(38, 0)": Decimal(10**10),
    "'it''s ü'": "it's ü",
    "'b'::ENUM('a', 'b')": "b",
    r"'\x00a\x5Cx41\xFF'::BLOB": b"\0a\\x41\xff",
    "DATE '1969-12-31'": date(1969, 12, 31),
    "TIME '23:59:59.000001'": time(23, 59, 59, 1),
    "TIMETZ '10:00:00-05:30'": time(10, tzinfo=timezone(-timedelta(hours=5, minutes=30))),
    "TIMESTAMP '1999-12-31 23:59:59.5'": datetime(1999, 12, 31, 23, 59, 59, 500_000),
    "TIMESTAMP_NS '2026-01-01 00:00:00.123456789'": datetime(2026, 1, 1, 0, 0, 0, 123_456),
    "TIMESTAMPTZ '2026-07-01 12:00:00+02'": datetime(2026, 7, 1, 10, tzinfo=UTC),
    "INTERVAL '-3 days 04:05:06.5'": timedelta(days=-3, hours=4, minutes=5, seconds=6.5),
    "INTERVAL '2 months' - INTERVAL '30 hours'": timedelta(days=60, hours=-30),
    f"UUID '{ID}'": ID,
    """'{"a": [1, null]}'::JSON""": {"a": [1, None]},
    "[1, NULL, 3]": [1, None, 3],
    "[1.5, 2]::DOUBLE[2]": [1.5, 2.0],
    "[]::DATE[]": [],
    "[TIMESTAMP '2026-01-01']": [datetime(2026, 1, 1)],
    "[[1], [2, 3]]": [[1], [2, 3]],
    "{a: 1, b: ['x']}": {"a": 1, "b": ["x"]},
    "[{a: true}]": [{"a": True}],
    "MAP {'k': 1.5}": {"k": 1.5},
    "union_value(text := 'u')": "u",
    "NULL": None,
    "NULL::INTEGER[]": None,
}


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu"])
def test_results_are_typed(shop, binary, zone):
    with shop.reader(options=f"-c TimeZone={zone}") as reader:
        found = {sql: reader.execute(f"SELECT {sql}", binary=binary).fetchone()[0] for sql in VALUES}

    assert found == VALUES
    assert [type(value) for value in found.values()] == [type(value) for value in VALUES.values()]
    assert str(found["-0.00012300::DECIMAL(18, 8)"]) == "-0.00012300"


@pytest.mark.parametrize("placeholder", ["%s", "%t", "%b"])
def test_parameters_come_back_as_they_were_sent(shop, placeholder):
    def is_plain(value):
        return not isinstance(value, dict | list) or value in ([1, None, 3], [1.5, 2.0])

    sent = [
        *filter(is_plain, VALUES.values()),
        "'; DROP TABLE orders; --",
        Decimal("1E+20"),
        Decimal("1E-20"),
        [b"\\", b""],
    ]
    with shop.reader() as reader:
        assert [reader.execute(f"SELECT {placeholder}", [value]).fetchone()[0] for value in sent] == sent


@pytest.mark.parametrize("binary", [False, True])
def test_a_list_of_awkward_texts_goes_both_ways(shop, binary):
    with shop.reader() as reader:
        found = reader.execute(
            "SELECT list(word) FROM (SELECT unnest(%b) AS word)", [AWKWARD], binary=binary
        ).fetchall()
        assert found == [(AWKWARD,)]
        assert reader.execute("SELECT 'c,d' = ANY(%s), 'c' = ANY(%s)", [AWKWARD, AWKWARD[:6]]).fetchall() == [
            (True, False)
        ]


def test_a_text_parameter_takes_the_type_that_it_meets(shop):
    sql = "SELECT id FROM orders WHERE placed >= %s AND price < %s AND id = ANY(%s) AND (%s IS NULL) LIMIT %s"
    with shop.reader() as reader:
        assert reader.execute(sql, ["2026-01-01 03:00", "6.26", [1, 5, 6], None, 9]).fetchall() == [(5,)]


def test_what_python_cannot_hold_is_written_as_postgresql_writes_it(shop):
    done = shop.psql(
        "SELECT DATE '0044-03-15 (BC)', 'infinity'::TIMESTAMP, 'nan'::DOUBLE, INTERVAL '14 months', [true]"
    )

    assert done.stdout.splitlines()[1] == "0044-03-15 BC|infinity|NaN|1 year 2 mons|{t}"


def test_a_value_without_a_binary_form_is_an_error(shop):
    with shop.reader() as reader, pytest.raises(psycopg.errors.NumericValueOutOfRange, match="only as text"):
        reader.execute("SELECT DATE '12345-01-01'", binary=True)


def test_the_catalog_gives_each_column_the_type_that_its_results_have(shop):
    shop.program.run("CREATE TABLE every_type AS FROM test_all_types()")
    with shop.reader() as reader:
        result = reader.execute("FROM every_type").pgresult
        listed = reader.execute(
            "SELECT attname, atttypid, atttypmod FROM pg_attribute WHERE attrelid = 'every_type'::regclass"
            " ORDER BY attnum"
        ).fetchall()
    shop.program.run("DROP TABLE every_type")

    columns = [(result.fname(n).decode(), result.ftype(n), result.fmod(n)) for n in range(result.nfields)]
    assert (len(listed) > 50, result.ntuples) == (True, 3)
    assert listed == columns
