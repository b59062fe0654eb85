"""The rows that the benchmark moves. Each value is a function of its row's number, so every run gets the same."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Field:
    name: str
    column_type: str
    avro_type: object
    # SQL over the row number `n`. `draw(n, stream, count)` is a repeatable pick from 0 to count - 1.
    value: str


@dataclass(frozen=True)
class Dataset:
    """The first field must be the row number: a row's partition and offset follow from it."""

    name: str
    fields: tuple[Field, ...]
    records: int
    partitions: int = 8

    @property
    def records_per_partition(self) -> int:
        return -(-self.records // self.partitions)

    @property
    def position(self) -> str:
        """SQL for a row's partition and offset."""
        number, size = self.fields[0].name, self.records_per_partition
        return f"{number} // {size} AS kafka_partition, {number} % {size} AS kafka_offset"

    @property
    def create_table(self) -> str:
        columns = ", ".join(f"{field.name} {field.column_type}" for field in self.fields)
        return f"CREATE TABLE {self.name} ({columns}, kafka_partition INTEGER, kafka_offset BIGINT)"

    @property
    def rows(self) -> str:
        values = ", ".join(f"({field.value})::{field.column_type} AS {field.name}" for field in self.fields)
        return f"SELECT {values} FROM range({self.records}) AS numbers(n)"


DRAW_MACRO = "CREATE MACRO draw(n, stream, count) AS (hash(n * 1000 + stream) % count::UBIGINT)::BIGINT"

_PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
_MICROSECONDS = {"type": "long", "logicalType": "timestamp-micros"}
_NOTE = "['leave at the door', 'gift wrap, please', 'call before delivery'][1 + draw(n, 9, 3)]"

ORDERS = Dataset(
    name="orders",
    records=10_000_000,
    fields=(
        Field("order_id", "BIGINT", "long", "n"),
        Field("customer_id", "INTEGER", "int", "draw(n, 1, 1000000)"),
        Field("sku", "VARCHAR", "string", "'SKU-' || (100000 + draw(n, 2, 50000))"),
        Field("currency", "VARCHAR", "string", "['EUR', 'USD', 'GBP', 'JPY'][1 + draw(n, 3, 4)]"),
        Field("quantity", "INTEGER", "int", "1 + draw(n, 4, 20)"),
        Field("price", "DECIMAL(12, 2)", _PRICE, "draw(n, 5, 500000) * 0.01"),
        Field("paid", "BOOLEAN", "boolean", "draw(n, 6, 10) > 0"),
        Field("discount", "DOUBLE", ["null", "double"], "if(draw(n, 7, 2) = 0, draw(n, 8, 50) / 100, NULL)"),
        Field("note", "VARCHAR", ["null", "string"], f"if(draw(n, 10, 2) = 0, {_NOTE} || ', ref ' || n % 997, NULL)"),
        Field(
            "created_at", "TIMESTAMP", _MICROSECONDS, "make_timestamp(1700000000000000 + n * 1000 + draw(n, 11, 1000))"
        ),
    ),
)


def _record(name: str, /, **fields: object) -> object:
    return {"type": "record", "name": name, "fields": [{"name": key, "type": value} for key, value in fields.items()]}


def invoices(records: int, lines: int) -> Dataset:
    """A struct and a list of structs. As Avro, each line takes about 80 bytes."""
    customer = (
        "{'name': 'Customer ' || draw(n, 1, 100000), 'city': 'City ' || draw(n, 2, 500), 'zip': draw(n, 3, 99999)}"
    )
    pick = "draw(n * 1000 + line, {}, {})".format
    line = (
        f"{{'sku': 'SKU-' || (100000 + {pick(1, 50000)}), 'quantity': 1 + {pick(2, 20)}, "
        f"'price': {pick(3, 500000)} * 0.01, "
        f"'text': 'Article ' || md5({pick(1, 50000)}::VARCHAR) || ', in a box of its own'}}"
    )
    return Dataset(
        name=f"invoices_of_{lines}",
        records=records,
        fields=(
            Field("invoice_id", "BIGINT", "long", "n"),
            Field(
                "customer",
                "STRUCT(name VARCHAR, city VARCHAR, zip INTEGER)",
                _record("Customer", name="string", city="string", zip="int"),
                customer,
            ),
            Field(
                "lines",
                "STRUCT(sku VARCHAR, quantity INTEGER, price DECIMAL(12, 2), text VARCHAR)[]",
                {"type": "array", "items": _record("Line", sku="string", quantity="int", price=_PRICE, text="string")},
                f"list_transform(range({lines}), lambda line: {line})",
            ),
        ),
    )


def _reading(place: int) -> Field:
    name = f"reading_{place}"
    return (
        Field(name, "INTEGER", "int", f"draw(n, {place}, 8000)"),
        Field(name, "VARCHAR", "string", f"'state ' || draw(n, {place}, 50)"),
        Field(name, "BIGINT", ["null", "long"], f"nullif(draw(n, {place}, 4), 0) * (n % 2000)"),
    )[place % 3]


READINGS = Dataset(
    name="readings", records=300_000, fields=(Field("id", "BIGINT", "long", "n"), *map(_reading, range(1, 300)))
)
