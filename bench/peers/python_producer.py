"""The producer that one would write in Python: Arrow batches from DuckDB, fastavro and confluent-kafka."""

import io
import json
import sys
from typing import Any

import duckdb
import fastavro
from confluent_kafka import Producer

_BATCH_ROWS = 50_000


def main(job: Any) -> None:
    schema, prefix = fastavro.parse_schema(job["avro_schema"]), job["schema_id"].to_bytes(5)
    settings = {"transactional.id": job["topic"], "transaction.timeout.ms": 600_000, "linger.ms": 20}
    producer = Producer({"bootstrap.servers": job["servers"], "compression.type": "lz4", **settings})
    producer.init_transactions()
    producer.begin_transaction()
    with duckdb.connect(job["database"], read_only=True) as connection:
        for batch in connection.sql(f"FROM orders LIMIT {job['records']}").to_arrow_reader(_BATCH_ROWS):
            for row in batch.to_pylist():
                value = io.BytesIO()
                value.write(prefix)
                fastavro.schemaless_writer(value, schema, row)
                producer.produce(job["topic"], value.getvalue(), str(row["order_id"]))
            producer.poll(0)
    producer.commit_transaction()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
