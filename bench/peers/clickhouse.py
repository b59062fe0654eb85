"""ClickHouse, embedded as chDB, loads a local Avro file into a MergeTree table. It fetches nothing."""

import sys

from chdb import session

_COLUMNS = (
    "order_id Int64, customer_id Int32, sku String, currency String, quantity Int32, price Decimal(12, 2), paid Bool, "
    "discount Nullable(Float64), note Nullable(String), created_at DateTime64(6, 'UTC')"
)


def main(folder: str, records: str, file: str) -> None:
    database = session.Session(folder)
    database.query(f"CREATE TABLE orders ({_COLUMNS}) ENGINE = MergeTree ORDER BY tuple()")
    database.query("INSERT INTO orders SELECT * FROM file({file:String}, Avro)", params={"file": file})
    stored = str(database.query("SELECT count() FROM orders", "CSV")).strip()
    database.close()
    if stored != records:
        sys.exit(f"ClickHouse stored {stored} rows of {records}")


if __name__ == "__main__":
    main(*sys.argv[1:])
