-- An import in plain DuckDB SQL. It runs with `kafka-import run`, and in any DuckDB client that allows unsigned
-- extensions, after LOAD 'dist/lib/kafka_import.duckdb_extension'.

CREATE TABLE IF NOT EXISTS sales (
  product         VARCHAR,
  price           DECIMAL(4, 2),
  sale_time       TIMESTAMP,
  kafka_partition INTEGER,
  kafka_offset    BIGINT
);

-- What the topic holds.
FROM kafka_metadata(BOOTSTRAP_SERVERS = 'localhost:9092', TOPIC_NAME = 'SALES-POSITIONS');

PRAGMA kafka_consumer(
  BOOTSTRAP_SERVERS   = 'localhost:9092',
  SCHEMA_REGISTRY_URL = 'http://localhost:8081',
  TOPIC_NAME          = 'SALES-POSITIONS',
  TABLE_NAME          = 'sales'
);

-- The same import in Exasol's words. It resumes where the one above stopped.
PRAGMA kafka_sql($$
  IMPORT INTO sales
  FROM SCRIPT KAFKA_CONSUMER WITH
    BOOTSTRAP_SERVERS   = 'localhost:9092'
    SCHEMA_REGISTRY_URL = 'http://localhost:8081'
    TOPIC_NAME          = 'SALES-POSITIONS'
$$);

SELECT count(*) AS sales FROM sales;
