-- Picks fields out of JSON records such as {"user_id": 1, "page": "/x", "at": 1700000000000}.
--   kafka-import run web.duckdb sql/json-fields.sql

CREATE TABLE IF NOT EXISTS clicks (
  user_id         BIGINT,
  page            VARCHAR,
  clicked_at_ms   BIGINT,
  produced_at     TIMESTAMP,
  kafka_partition INTEGER,
  kafka_offset    BIGINT
);

-- The fields fill the columns in order. `timestamp` is the Kafka record's own.
IMPORT INTO clicks
FROM SCRIPT KAFKA_CONSUMER WITH
  BOOTSTRAP_SERVERS   = 'localhost:9092'
  TOPIC_NAME          = 'clicks'
  RECORD_VALUE_FORMAT = 'json'
  RECORD_FIELDS       = 'value.user_id, value.page, value.at, timestamp';

SELECT page, count(DISTINCT user_id) AS visitors, epoch_ms(max(clicked_at_ms)) AS last_click
FROM clicks
GROUP BY page
ORDER BY visitors DESC, page
LIMIT 10;
