-- Keeps the clicks of the last seven days.
--
--   kafka-import run shop.duckdb sql/recipes/retain.sql --set brokers=localhost:9092

CREATE TABLE IF NOT EXISTS recent_clicks (
  id BIGINT, page VARCHAR, "at" TIMESTAMP, kafka_partition INTEGER, kafka_offset BIGINT
);

IMPORT INTO recent_clicks FROM SCRIPT KAFKA_CONSUMER WITH
  BOOTSTRAP_SERVERS   = '${brokers}'
  TOPIC_NAME          = 'clicks'
  RECORD_VALUE_FORMAT = 'json'
  RETENTION           = '7 days'
  RETENTION_COLUMN    = 'at';
