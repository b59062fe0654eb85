-- Keeps one row for each id, however often a producer sent it.
--
--   kafka-import run shop.duckdb sql/recipes/deduplicate.sql --set brokers=localhost:9092

CREATE TABLE IF NOT EXISTS unique_clicks (id BIGINT PRIMARY KEY, page VARCHAR, "at" TIMESTAMP);

INSERT INTO unique_clicks
FROM (
  IMPORT INTO (LIKE unique_clicks) FROM SCRIPT KAFKA_CONSUMER WITH
    BOOTSTRAP_SERVERS   = '${brokers}'
    TOPIC_NAME          = 'clicks'
    RECORD_VALUE_FORMAT = 'json'
)
ON CONFLICT DO NOTHING;
